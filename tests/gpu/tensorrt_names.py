"""Find the TensorRT names that source files use, and print those that the real bindings lack.

A name is found if it hangs from the module (`trt` or `tensorrt`), from a variable annotated with one of its classes, or
is a method of a class derived from one. Run with the bindings' folder on PYTHONPATH.
"""

import ast
import inspect
import json
import re
import sys
from pathlib import Path

MODULE = ("trt", "tensorrt")


def uses(source):
    """Pairs of a dotted name and the number of arguments that it is called with, or None if it is not called."""
    tree = ast.parse(source)
    classes = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.AnnAssign | ast.arg) and node.annotation:
            variable = node.arg if isinstance(node, ast.arg) else ast.unparse(node.target)
            if match := re.match(r"tensorrt\.(\w+)", ast.unparse(node.annotation)):
                classes[variable] = match[1]
    calls = {node.func: len(node.args) + len(node.keywords) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            root, _, rest = ast.unparse(node).partition(".")
            if root in MODULE and not re.search(r"\(|__\.", rest):  # not the methods of a result or of __version__
                yield rest, calls.get(node)
            elif (owner := ast.unparse(node.value)) in classes:
                yield f"{classes[owner]}.{node.attr}", calls.get(node)
        if isinstance(node, ast.ClassDef) and node.bases and ast.unparse(node.bases[0]).startswith("trt."):
            for method in node.body:
                if isinstance(method, ast.FunctionDef) and method.name[0] != "_":
                    yield f"{node.bases[0].attr}.{method.name}", len(method.args.args) - 1


def fault(module, name, arguments):
    found = module
    for part in name.split("."):
        if not hasattr(found, part):
            return f"{name} is missing"
        found = getattr(found, part)
    if arguments is None or name.endswith("__init__"):
        return None
    if inspect.isfunction(found):
        return None if len(inspect.signature(found).parameters) == arguments else f"{name} takes other arguments"
    # pybind11 gives a signature only in the docstring, a line for each overload.
    function = found.__init__ if inspect.isclass(found) else found
    for listed in re.findall(rf"^(?:\d+\. )?{function.__name__}\((self: .*)\) ->", function.__doc__, re.MULTILINE):
        most = len(re.findall(r", \w+: ", listed))
        if most - listed.count(" = ") <= arguments <= most:
            return None
    return f"{name} takes other arguments"


if __name__ == "__main__":
    import tensorrt_bindings

    used = {use for path in sys.argv[1:] for use in uses(Path(path).read_text())}
    faults = {fault(tensorrt_bindings, *use) for use in used} - {None}
    print(json.dumps({"version": tensorrt_bindings.__version__, "faults": sorted(faults)}))

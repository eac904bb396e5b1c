"""FP16: the layers and what lies between them. Box decoding, the last sigmoid and sampling grids stay in FP32."""

from collections.abc import Collection

import numpy as np
import onnx
from onnx import TensorProto

from edgeweed.graphs.editor import Editor
from edgeweed.graphs.health import learned_layers

# Their float inputs after the first are sizes, which must stay FP32.
_SIZED = frozenset({"Resize", "Upsample"})
_ALWAYS_FP32 = frozenset({"Cast", "Constant", "ConstantOfShape", "Range", "GridSample"})


def to_fp16(source: onnx.ModelProto, keep_float: Collection[str]) -> onnx.ModelProto:
    """A node that reads or writes a tensor named in `keep_float` stays FP32, with casts around it."""
    editor = Editor(source, "half")
    layers = learned_layers(editor)
    body = editor.ancestors(layer.output[0] for layer in layers)
    # Whatever comes before the first layer stays too, so that pixel values are rounded only once.
    body -= set.intersection(*(editor.ancestors(layer.input[:1]) for layer in layers)) if layers else body
    body -= _grid_arithmetic(editor, {layer.output[0] for layer in layers})
    is_float = {name for name in editor.producer.keys() | editor.readers.keys() if _is_float(editor, name)}
    kept = set(keep_float)
    half: dict[str, str] = {}
    for node in editor.nodes:
        if node.op_type in _ALWAYS_FP32 or not body.intersection(node.output) or kept & {*node.input, *node.output}:
            continue
        for index, name in enumerate(node.input[:1] if node.op_type in _SIZED else node.input):
            if name in is_float:
                if name not in half and editor.is_constant(name):
                    half[name] = editor.constant(editor.value(name), np.float16)
                elif name not in half:
                    half[name] = editor.add("Cast", name, to=TensorProto.FLOAT16)
                node.input[index] = half[name]
        for index, name in enumerate(node.output):
            if name in is_float:
                node.output[index] = half[name] = f"{name}_fp16"
                editor.add("Cast", half[name], to=TensorProto.FLOAT)  # `finish` drops it if nothing reads the FP32 form
                editor.graph.node[-1].output[0] = name
    return editor.finish()


def _grid_arithmetic(editor: Editor, layers: set[str]) -> set[str]:
    """What lies between the layers and a GridSample's grid. FP16 would misplace the samples on a large map."""
    found, pending = set(), [node.input[1] for node in editor.nodes if node.op_type == "GridSample"]
    while pending:
        if (name := pending.pop()) not in found and name not in layers and name in editor.producer:
            found.update(editor.producer[name].output)
            pending += editor.producer[name].input
    return found


def _is_float(editor: Editor, name: str) -> bool:
    return editor.element_type(name) == TensorProto.FLOAT

"""Run a graph a few nodes at a time on several photos, so that a layer can be changed after its input is seen."""

from collections.abc import Iterable

import numpy as np
from onnx import NodeProto, helper, numpy_helper

from edgeweed.backends.onnxruntime_cpu import make_session
from edgeweed.graphs.editor import Editor, node_inputs
from edgeweed.graphs.fuse_input import PIXELS


class Stepper:
    """It holds only the tensors that a node still has to read, on the way to the `wanted` ones."""

    def __init__(self, editor: Editor, wanted: Iterable[str], pixels: list[np.ndarray]) -> None:
        self._editor, self._values = editor, {PIXELS: pixels}
        needed = editor.ancestors(wanted)
        self._waiting = [node for node in editor.nodes if needed.intersection(node.output)]

    def compute(self, name: str) -> list[np.ndarray]:
        """A tensor's value for each photo. A node that has not run must read it."""
        needed = self._editor.ancestors([name])
        nodes = [node for node in self._waiting if needed.intersection(node.output)]
        self._waiting = [node for node in self._waiting if not needed.intersection(node.output)]
        still_read = {read for node in self._waiting for read in node_inputs(node)}
        if nodes:
            self._run(nodes, [made for node in nodes for made in node.output if made in still_read])
        self._values = {held: values for held, values in self._values.items() if held in still_read}
        return self._values[name]

    def _run(self, nodes: list[NodeProto], outputs: list[str]) -> None:
        editor = self._editor
        made = {name for node in nodes for name in node.output}
        read = dict.fromkeys(name for node in nodes for name in node_inputs(node) if name not in made)
        feeds = {name: self._values[name] for name in read if name in self._values}
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(first.dtype), first.shape)
            for name, (first, *_) in feeds.items()
        ]
        constants = [name for name in read if name not in feeds and editor.is_constant(name)]
        weights = [numpy_helper.from_array(editor.value(name), name) for name in constants]
        graph = helper.make_graph(
            nodes, "step", inputs, list(map(helper.make_empty_tensor_value_info, outputs)), weights
        )
        model = helper.make_model(graph, opset_imports=editor.model.opset_import, ir_version=editor.model.ir_version)
        session = make_session(model.SerializeToString())
        results = []
        for photo in range(len(next(iter(self._values.values())))):
            found = session.run(None, {name: values[photo] for name, values in feeds.items()})
            results.append([values.copy() for values in found])  # or each would keep the session's memory alive
        self._values.update(zip(outputs, map(list, zip(*results, strict=True)), strict=True))

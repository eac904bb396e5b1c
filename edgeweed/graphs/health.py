"""An extra output that shows NaN or infinity inside a network.

ArgMax, TopK and NMS all swallow NaN, and what comes out looks like a clean field. So the mean size of what each last
layer gives, and of what goes into each such choice, is passed out beside the result.
"""

import onnx
from onnx import NodeProto, TensorProto

from edgeweed.graphs.editor import Editor

_CHOICES = frozenset({"ArgMax", "TopK", "ReduceMax", "Max", "Greater"})
_FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16)


def learned_layers(editor: Editor) -> list[NodeProto]:
    """The convolutions, except the fixed one that turns YOLO's distribution over distances into a distance."""

    def takes_a_distribution(conv: NodeProto) -> bool:
        source = editor.producer.get(conv.input[0])
        if source and source.op_type == "Transpose":
            source = editor.producer.get(source.input[0])
        return source is not None and source.op_type == "Softmax"

    return [
        node for node in editor.nodes if node.op_type in ("Conv", "ConvTranspose") and not takes_a_distribution(node)
    ]


def last_layers(editor: Editor) -> list[NodeProto]:
    layers = learned_layers(editor)
    inner = editor.ancestors(layer.input[0] for layer in layers)
    return [layer for layer in layers if layer.output[0] not in inner]


def _chosen_from(editor: Editor) -> list[str]:
    """What the first choices after the layers read. A tensor of varying size is left out, as it may be empty."""
    body = editor.ancestors(layer.output[0] for layer in learned_layers(editor))
    choices = [node for node in editor.nodes if node.op_type in _CHOICES and node.output[0] not in body]
    made = {name for node in choices for name in node.output}
    return [
        name
        for name in dict.fromkeys(name for node in choices for name in node.input)
        if name in editor.producer and not made & editor.ancestors([name])
        if editor.element_type(name) in _FLOATS and editor.shape(name) and None not in editor.shape(name)
    ]


def add_health(source: onnx.ModelProto) -> onnx.ModelProto:
    """The new output is the last, and the only one with one axis. A graph with nothing to watch gets none."""
    editor = Editor(source, "health")
    sizes = []
    for name in [layer.output[0] for layer in last_layers(editor)] + _chosen_from(editor):
        size = editor.add("Abs", editor.add("Cast", name, to=TensorProto.FLOAT))
        sizes.append(editor.add("Reshape", editor.add("ReduceMean", size), [1]))
    if sizes:
        editor.output(editor.add("Concat", *sizes, axis=0), TensorProto.FLOAT, [len(sizes)])
    return editor.finish()

"""Choose the candidates inside the graph, so that only a small result leaves the device."""

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np
import onnx
from onnx import TensorProto

from edgeweed.core.vision.manifest import Layout
from edgeweed.graphs.editor import Editor, attribute

DEFAULT_TOP_K = 1024
_MAX_COMPARED_CLASSES = 8


def main_output(editor: Editor) -> onnx.ValueInfoProto:
    """The detections or the class map: not the mask prototypes, which have more axes."""
    return min(editor.graph.output, key=lambda value: len(editor.shape(value.name)))


def select_candidates(source: onnx.ModelProto, layout: Layout, classes: int, top_k: int) -> onnx.ModelProto:
    """A raw or v5 output becomes the `top_k` best rows of x1, y1, x2, y2, score, class and mask coefficients."""
    editor = Editor(source, "select")
    output = main_output(editor)
    shape = editor.shape(output.name)
    rows = editor.add("Cast", output.name, to=TensorProto.FLOAT)
    if layout == "raw":
        rows, shape = editor.add("Transpose", rows, perm=[0, 2, 1]), [shape[0], shape[2], shape[1]]
    _, anchors, width = shape
    assert anchors
    assert width
    first_class = 4 if layout == "raw" else 5

    def columns(name: str, start: int, stop: int) -> str:
        return editor.add("Slice", name, [start], [stop], [2])

    def scores(name: str) -> str:
        by_class = columns(name, first_class, first_class + classes)
        return by_class if layout == "raw" else editor.add("Mul", by_class, columns(name, 4, 5))

    top_k = min(top_k, anchors)
    best, indices = editor.add_many("TopK", 2, editor.reduce("ReduceMax", scores(rows), [2]), [top_k], axis=1)
    chosen = editor.add("Gather", rows, editor.add("Reshape", indices, [top_k]), axis=1)
    centres, halves = columns(chosen, 0, 2), editor.add("Mul", columns(chosen, 2, 4), np.float32(0.5))
    fields = [
        editor.add("Sub", centres, halves),
        editor.add("Add", centres, halves),
        editor.add("Reshape", best, [1, top_k, 1]),
        editor.add("Cast", editor.add("ArgMax", scores(chosen), axis=2), to=TensorProto.FLOAT),
    ]
    if coefficients := width - first_class - classes:
        fields.append(columns(chosen, width - coefficients, width))
    editor.graph.output.remove(output)
    editor.output(editor.add("Concat", *fields, axis=2), TensorProto.FLOAT, [1, top_k, 6 + coefficients])
    return editor.finish()


def select_classes(source: onnx.ModelProto, size: tuple[int, int], crops: Sequence[int] = ()) -> onnx.ModelProto:
    """A semantic output becomes a class map, made in a way that is quick on a CPU and that TensorRT 10.3 allows.

    With `crops`, a second map holds the probability of those classes together, in 255ths.
    """
    editor = Editor(source, "classes")
    logits = editor.graph.output[0].name
    if len(editor.shape(logits)) == 3:
        node = editor.producer[logits]
        node = editor.producer[node.input[0]] if node.op_type == "Cast" else node
        if node.op_type != "ArgMax" or attribute(node, "axis") != 1 or attribute(node, "select_last_index"):
            return source
        logits = node.input[0]
    if (last := editor.producer.get(logits)) and last.op_type == "Softmax" and attribute(last, "axis") == 1:
        logits = last.input[0]  # or crop's probability would come from a softmax of a softmax
    shape = editor.shape(logits)
    if len(shape) != 4 or not (classes := shape[1]) or classes > 256 or editor.opset < 13:
        return source
    shuffle = editor.producer[logits]
    if shuffle.op_type == "DepthToSpace":  # it tells finer classes itself, so its map is not enlarged
        size = shape[2] or 0, shape[3] or 0
    if 1 < classes <= _MAX_COMPARED_CLASSES and (leads := _leads_over_first(editor, shuffle, classes)):
        maps = _compare(editor, [np.float32(0), *leads], crops)
        maps = [
            editor.add("DepthToSpace", each, blocksize=attribute(shuffle, "blocksize"), mode="CRD") for each in maps
        ]
    else:
        logits = editor.add("Cast", logits, to=TensorProto.FLOAT)
        if shape[2:] != list(size):
            logits = editor.add("Resize", logits, "", "", [1, classes, *size], mode="linear")
        if classes == 1:
            maps = _compare(editor, [np.float32(0), logits], ())
        elif classes > _MAX_COMPARED_CLASSES:
            maps = [editor.add("Cast", editor.add("ArgMax", logits, axis=1), to=TensorProto.FLOAT)]
            if crops:
                shares = editor.add("Gather", editor.add("Softmax", logits, axis=1), list(crops), axis=1)
                maps.append(editor.add("Mul", editor.add("ReduceSum", shares, [1]), np.float32(255)))
        else:
            maps = _compare(editor, editor.add_many("Split", classes, logits, [1] * classes, axis=1), crops)
    del editor.graph.output[:]
    for each in maps:
        in_bytes = editor.add("Cast", editor.add("Reshape", each, [1, -1, size[1]]), to=TensorProto.UINT8)
        editor.output(in_bytes, TensorProto.UINT8, [1, *size])
    return editor.finish()


def _compare(editor: Editor, planes: Sequence[str | np.float32], crops: Sequence[int]) -> list[str]:
    """The number of the highest plane and, with `crops`, their probability.

    ArgMax and Softmax across planes would walk memory in the worst order.
    """
    winner, best = "", planes[0]
    for index, plane in enumerate(planes[1:], 1):
        higher = editor.add("Cast", editor.add("Greater", plane, best), to=TensorProto.FLOAT)
        claim = editor.add("Mul", higher, np.float32(index))
        winner = editor.add("Max", winner, claim) if winner else claim
        best = editor.add("Max", plane, best)
    if not crops:
        return [winner]
    odds = [editor.add("Exp", editor.add("Sub", plane, best)) for plane in planes]
    of_crop, of_all = (reduce(partial(editor.add, "Add"), terms) for terms in ([odds[i] for i in crops], odds))
    return [winner, editor.add("Mul", editor.add("Div", of_crop, of_all), np.float32(255))]


def _leads_over_first(editor: Editor, shuffle: onnx.NodeProto, classes: int) -> list[str]:
    """For a convolution and a pixel shuffle: one for each later class, which gives its lead over the first.

    Classes can then be compared before the shuffle, which has one plane to move, and nothing is split.
    """
    conv = editor.producer.get(shuffle.input[0])
    if shuffle.op_type != "DepthToSpace" or attribute(shuffle, "mode") != b"CRD" or not conv or conv.op_type != "Conv":
        return []
    if len(conv.input) < 3 or not all(map(editor.is_constant, conv.input[1:])) or attribute(conv, "group", 1) != 1:
        return []
    kernels, biases = (np.split(editor.value(name), classes) for name in conv.input[1:])
    if kernels[0].dtype != np.float32:
        return []
    settings = {each.name: onnx.helper.get_attribute_value(each) for each in conv.attribute}
    return [
        editor.add("Conv", conv.input[0], kernel - kernels[0], bias - biases[0], **settings)
        for kernel, bias in zip(kernels[1:], biases[1:], strict=True)
    ]

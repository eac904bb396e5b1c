"""Replace SiLU by a fitted HardSwish.

Once the sums are INT8, SiLU's exponential is a quarter of a small YOLO's time on a CPU. HardSwish has none. Stretched
and shifted to fit what a layer really gives, its error is near that of rounding to INT8.
"""

import itertools
from collections.abc import Mapping

import numpy as np
import onnx
from onnx import NodeProto

from edgeweed.graphs.editor import Editor
from edgeweed.graphs.quantise import Range

_STRETCHES = np.arange(0.8, 1.5, 0.025)
_SHIFTS = np.arange(-0.5, 0.5, 0.025)


def to_hard_swish(source: onnx.ModelProto, ranges: Mapping[str, Range]) -> onnx.ModelProto:
    """`ranges` has the output of each convolution to change."""
    editor = Editor(source, "swish")
    for name, seen in ranges.items():
        conv = editor.producer[name]
        if (silu := silu_after(editor, conv)) is None:
            continue
        # One point from beyond the last quantile keeps the fit from flattening the strongest responses.
        stretch, shift, gain, offset = _fit(np.array([*seen.quantiles, (seen.quantiles[-1] + seen.limit) / 2]))
        bias = editor.value(conv.input[2]) if len(conv.input) > 2 else np.zeros(editor.shape(conv.input[1])[0] or 0)
        conv.input[1:] = [
            editor.constant(editor.value(conv.input[1]) * stretch, np.float32),
            editor.constant(bias * stretch + shift, np.float32),
        ]
        scaled = editor.add("Mul", editor.add("HardSwish", name), np.float32(gain))
        silu.op_type, silu.input[:] = "Add", [scaled, editor.constant(offset, np.float32)]
    return editor.finish()


def silu_after(editor: Editor, conv: NodeProto) -> NodeProto | None:
    """The Mul that ends a SiLU, if that is all that reads this convolution."""
    readers = {node.op_type: node for node in editor.readers[conv.output[0]]}
    if len(editor.readers[conv.output[0]]) != 2 or readers.keys() != {"Sigmoid", "Mul"}:
        return None
    return readers["Mul"] if editor.readers[readers["Sigmoid"].output[0]] == [readers["Mul"]] else None


def _fit(x: np.ndarray) -> tuple[float, float, float, float]:
    """The least squares fit of gain * HardSwish(stretch * x + shift) + offset."""
    target = x * (1 + np.tanh(x / 2)) / 2
    pairs = np.array(list(itertools.product(_STRETCHES, _SHIFTS)))
    moved = pairs[:, :1] * x + pairs[:, 1:]
    curves = moved * (moved + 3).clip(0, 6) / 6
    centred, wanted = curves - curves.mean(axis=1, keepdims=True), target - target.mean()
    gains = centred @ wanted / np.maximum((centred**2).sum(axis=1), 1e-12)
    best = ((gains[:, None] * centred - wanted) ** 2).sum(axis=1).argmin()
    return pairs[best, 0], pairs[best, 1], gains[best], target.mean() - gains[best] * curves[best].mean()

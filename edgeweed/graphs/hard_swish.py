"""Replace SiLU by a fitted HardSwish.

Once the sums are INT8, SiLU's exponential is a quarter of a small YOLO's time on a CPU. HardSwish has none, but alone
it is several times as far off as rounding is. A LeakyRelu before it draws out the negative tail, and one after it
straightens the knee. OpenVINO runs all three inside the convolution.
"""

from collections.abc import Mapping
from dataclasses import astuple, dataclass

import numpy as np
import onnx
from onnx import NodeProto

from edgeweed.graphs.editor import Editor
from edgeweed.graphs.quantise import NORMAL_SCORES, Range

_TAIL_WEIGHT = 1.3  # values count as if their spread were this much wider, since the strong responses are the plants
_STEPS = 30
_NUDGE = 1e-5


@dataclass(frozen=True)
class Curve:
    """gain * leaky(hard_swish(leaky(stretch * x + shift) + inner_shift) + outer_shift) + offset"""

    stretch: float
    shift: float
    inner_slope: float
    inner_shift: float
    outer_shift: float
    outer_slope: float
    gain: float
    offset: float


_START = Curve(1.41, 2.12, 0.35, -1.92, -3.03, 0.86, 0.72, 1.82)  # a fit from -9 to 16


def to_hard_swish(source: onnx.ModelProto, curves: Mapping[str, Curve]) -> onnx.ModelProto:
    """`curves` goes by the output of each convolution to change, which takes the stretch and the shift on itself."""
    editor = Editor(source, "swish")
    for name, curve in curves.items():
        conv = editor.producer[name]
        if (silu := silu_after(editor, conv)) is None:
            continue
        bias = editor.value(conv.input[2]) if len(conv.input) > 2 else np.zeros(editor.shape(conv.input[1])[0] or 0)
        conv.input[1:] = [
            editor.constant(editor.value(conv.input[1]) * curve.stretch, np.float32),
            editor.constant(bias * curve.stretch + curve.shift, np.float32),
        ]
        bent = editor.add("Add", editor.add("LeakyRelu", name, alpha=curve.inner_slope), np.float32(curve.inner_shift))
        swished = editor.add("Add", editor.add("HardSwish", bent), np.float32(curve.outer_shift))
        scaled = editor.add("Mul", editor.add("LeakyRelu", swished, alpha=curve.outer_slope), np.float32(curve.gain))
        silu.op_type, silu.input[:] = "Add", [scaled, editor.constant(curve.offset, np.float32)]
    return editor.finish()


def silu_after(editor: Editor, conv: NodeProto) -> NodeProto | None:
    """The Mul that ends a SiLU, if that is all that reads this convolution."""
    readers = {node.op_type: node for node in editor.readers[conv.output[0]]}
    if len(editor.readers[conv.output[0]]) != 2 or readers.keys() != {"Sigmoid", "Mul"}:
        return None
    return readers["Mul"] if editor.readers[readers["Sigmoid"].output[0]] == [readers["Mul"]] else None


def fit_curve(seen: Range) -> Curve:
    """The curve nearest to SiLU over what a convolution gave, by Levenberg-Marquardt."""
    x, weights = np.array(seen.quantiles), np.exp(-((NORMAL_SCORES / _TAIL_WEIGHT) ** 2) / 4)
    silu = x * (1 + np.tanh(x / 2)) / 2

    def errors(values: np.ndarray) -> np.ndarray:
        return (_evaluate(values, x) - silu) * weights

    best, damping = np.array(astuple(_START)), 1e-2
    identity = np.eye(len(best))
    for _ in range(_STEPS):
        error = errors(best)
        slopes = (errors(best + _NUDGE * identity) - error) / _NUDGE
        trial = best - np.linalg.solve(slopes @ slopes.T + damping * identity, slopes @ error)
        if np.linalg.norm(errors(trial)) < np.linalg.norm(error):
            best, damping = trial, max(damping / 4, 1e-6)
        else:
            damping *= 6
    return Curve(*best.tolist())


def _evaluate(values: np.ndarray, x: np.ndarray) -> np.ndarray:
    """`values` has a curve's fields, or a row of them for each of several curves."""
    stretch, shift, inner_slope, inner_shift, outer_shift, outer_slope, gain, offset = values.T[..., None]
    x = stretch * x + shift
    x = np.where(x > 0, x, inner_slope * x) + inner_shift
    x = x * (x + 3).clip(0, 6) / 6 + outer_shift
    return gain * np.where(x > 0, x, outer_slope * x) + offset

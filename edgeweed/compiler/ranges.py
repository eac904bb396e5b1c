"""Calibration: how large each tensor gets on real photos."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
import onnx
from onnx import TensorProto

from edgeweed.compiler.photos import choose_views, view_of
from edgeweed.compiler.probe import Probe
from edgeweed.compiler.progress import progress
from edgeweed.core.errors import InputError
from edgeweed.core.vision.manifest import Manifest
from edgeweed.graphs.editor import Editor
from edgeweed.graphs.health import learned_layers
from edgeweed.graphs.quantise import NORMAL_SCORES, Range

_KEPT_PERCENT = 99.99
_SPAN_SHARE = 0.9  # of the pictures, whose every value fits a tensor's span
_QUANTILE_SHARES = [NormalDist().cdf(score) for score in NORMAL_SCORES]
_SAMPLES = 4000  # of each tensor, from each picture
_FEWEST_PICTURES, _MOST_PICTURES = 32, 120


def body_tensors(model: onnx.ModelProto) -> list[str]:
    editor = Editor(model, "")
    body = editor.ancestors(layer.output[0] for layer in learned_layers(editor))
    return [name for name in editor.producer if name in body and editor.element_type(name) == TensorProto.FLOAT]


def measure_ranges(model: onnx.ModelProto, images: Sequence[np.ndarray], manifest: Manifest) -> dict[str, Range]:
    if not (names := body_tensors(model)):
        raise InputError("it has no convolution or linear layer to lower; build it with --precision fp32")
    probe, random = Probe(model, names, manifest), np.random.default_rng(0)
    ends: list[list[tuple[float, float]]] = [[] for _ in names]
    samples: list[list[np.ndarray]] = [[] for _ in names]
    means: list[list[np.ndarray]] = [[] for _ in names]
    views = choose_views(len(images), min(max(len(images), _FEWEST_PICTURES), _MOST_PICTURES))
    for photo, view in progress(views, "calibrating"):
        spots = random.random(_SAMPLES)
        for index, values in enumerate(probe(view_of(images[photo], view))):
            flat = values.reshape(-1)
            mean = values.reshape(values.shape[1] if values.ndim == 4 else 1, -1).mean(axis=1)
            if not np.isfinite(mean).all():
                raise InputError(f"it gives NaN or infinity at {names[index]}, even in FP32; train or export it again")
            ends[index].append((flat.min(), flat.max()))
            samples[index].append(flat[(spots * flat.size).astype(int)])
            means[index].append(mean)
    return dict(zip(names, map(_summarise, ends, samples, means), strict=True))


def _summarise(ends: list[tuple[float, float]], samples: list[np.ndarray], means: list[np.ndarray]) -> Range:
    values, peaks = np.concatenate(samples), np.abs(ends).max(axis=1).astype(float)
    # Between a high percentile, which clips the strongest responses, and the usual peak, which wastes levels.
    limit = float(np.sqrt(np.percentile(np.abs(values), _KEPT_PERCENT) * peaks.mean()))
    lows, highs = np.transpose(ends)
    span = float(np.quantile(lows, 1 - _SPAN_SHARE)), float(np.quantile(highs, _SPAN_SHARE))
    channel_means, quantiles = (
        part.astype(float).round(5).tolist() for part in (np.mean(means, axis=0), np.quantile(values, _QUANTILE_SHARES))
    )
    return Range(limit, float(peaks.max()), channel_means, quantiles, span)

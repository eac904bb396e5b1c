"""Name a model's output layout from the shapes that it really returns. Anything unclear is refused."""

from collections.abc import Sequence

import numpy as np

from edgeweed.core.errors import InputError
from edgeweed.core.vision.manifest import Layout, Manifest

_HEAD_STRIDES = ((8, 16, 32), (4, 8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32, 64), (16, 32), (4, 8, 16))
_V5_ANCHORS_A_CELL = 3


def identify_layout(outputs: Sequence[np.ndarray], manifest: Manifest, height_px: int, width_px: int) -> Layout:
    outputs = sorted(outputs, key=np.ndim)  # detections before mask prototypes, whichever the exporter put first
    shapes = [output.shape for output in outputs]
    classes = len(manifest.classes)
    fitting = _fitting_layouts(outputs, manifest, height_px, width_px)
    described = " and ".join(str(list(shape)) for shape in shapes)
    if manifest.layout:
        if manifest.layout not in fitting:
            raise InputError(
                f"its output {described} is not the {manifest.layout!r} layout for {classes} classes; "
                "check classes and layout, or export it again"
            )
        return manifest.layout

    # Nothing states the layout, so the number of rows must bear it out too.
    cells = {sum(-(-height_px // s) * -(-width_px // s) for s in strides) for strides in _HEAD_STRIDES}
    if "raw" in fitting and shapes[0][2] in cells:
        return "raw"
    if "v5" in fitting and shapes[0][1] / _V5_ANCHORS_A_CELL in cells:
        return "v5"
    # An older YOLOv10 export states nothing. With two classes an older RT-DETR has the same shape, and a transposed raw
    # output has a row for each cell.
    if "final" in fitting and classes != 2 and shapes[0][1] not in cells and not _is_normalised(outputs[0]):
        return "final"
    if fitting:
        raise InputError(
            f"its output {described} is ambiguous, and its metadata does not say what it holds; export it again with a "
            f"current Ultralytics or, if you are sure, set layout (--layout) to {' or '.join(fitting)}"
        )
    raise InputError(
        f"its output {described} is no YOLO detect, segment, semantic or pose layout for {classes} classes; "
        "export one of those (OBB, classify and RT-DETR models cannot be used)"
    )


def _fitting_layouts(outputs: Sequence[np.ndarray], manifest: Manifest, height_px: int, width_px: int) -> list[Layout]:
    classes, keypoints = len(manifest.classes), manifest.keypoints
    first, *rest = (output.shape for output in outputs)
    if first[:1] != (1,) or len(rest) > 1 or any(len(shape) != 4 for shape in rest):
        return []
    if keypoints and (rest or outputs[0].dtype.kind != "f" or len(first) != 3):
        return []
    is_float = outputs[0].dtype.kind == "f"
    class_map = len(first) == 3 and not is_float
    logits = len(first) == 4 and first[1] == classes and is_float
    if class_map or logits:
        return ["semantic"] if not rest and first[-2] * width_px == first[-1] * height_px else []
    if len(first) != 3:
        return []
    coefficients = rest[0][1] if rest else keypoints.columns if keypoints else 0
    fits: dict[Layout, bool] = {
        "raw": first[1] == 4 + classes + coefficients,
        "v5": first[2] == 5 + classes + coefficients,
        "final": first[2] == 6 + coefficients,
    }
    return [layout for layout, fit in fits.items() if fit]


def _is_normalised(rows: np.ndarray) -> bool:
    """RT-DETR's boxes are shares of the image; YOLO's are pixels."""
    return 0 < float(np.abs(rows[0, :, :4]).max(initial=0)) <= 2

"""Turn an Ultralytics export's input and metadata into a manifest, or refuse it by name."""

import ast
import json
from collections.abc import Sequence
from typing import Any

import onnx

from edgeweed.core.errors import InputError
from edgeweed.core.vision.manifest import MAX_KEYPOINTS, MAX_SIDE_PX, Keypoints, Layout, Manifest
from edgeweed.core.vision.roles import class_key
from edgeweed.graphs.built import stamped_manifest
from edgeweed.graphs.read import dimensions, image_input

_TASKS = ("detect", "segment", "semantic", "pose")
_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16)
_MAX_VALUE_CHARS = 200_000
_DEFAULT_SIDE_PX = 640  # Ultralytics' own, for a dynamic file that states no size


def read_manifest(model: onnx.ModelProto, classes: Sequence[str] = (), layout: Layout | None = None) -> Manifest:
    """`classes` and `layout` come from the user, for a file that does not state them."""
    if stamped := stamped_manifest(model):
        refuse_restating(classes, layout)
        return stamped
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    _refuse_other_kinds(metadata)
    height, width = _input_size(model)
    stride = None
    if height is None or width is None:
        size = _literal(metadata, "imgsz", _DEFAULT_SIDE_PX)
        size = size if isinstance(size, list | tuple) else [size, size]
        stride = _literal(metadata, "stride", 32)
        if len(size) != 2 or not all(type(n) is int and 0 < n <= MAX_SIDE_PX for n in (*size, stride)):
            raise InputError(f"its metadata gives the size {size} and the stride {stride}; export it again")
        stride = None if height or width else stride
        height, width = height or size[0], width or size[1]
    return Manifest(
        classes=_classes(metadata, classes),
        height_px=height,
        width_px=width,
        stride_px=stride,
        layout=_layout(metadata, layout),
        keypoints=_keypoints(metadata),
    )


def refuse_restating(classes: Sequence[str], layout: Layout | None) -> None:
    if classes or layout:
        raise InputError("edgeweed wrote it, so it states its own classes and layout; leave those out")


def _refuse_other_kinds(metadata: dict[str, str]) -> None:
    task = metadata.get("task", "detect")
    if task not in _TASKS:
        raise InputError(
            f"its task is {task!r}, which edgeweed cannot use; export a detect, segment, semantic or pose model"
        )
    if "rtdetr" in (metadata.get("head", "") + metadata.get("description", "")).lower().replace("-", ""):
        raise InputError("it is an RT-DETR model, which edgeweed cannot use; export a YOLO model")


def _input_size(model: onnx.ModelProto) -> tuple[int | None, int | None]:
    image = image_input(model)
    shape = dimensions(image)
    if len(shape) != 4 or shape[1] not in (3, None) or image.type.tensor_type.elem_type not in _FLOATS:
        found = onnx.helper.printable_type(image.type)
        raise InputError(f"its input is {found}; export it to take float RGB images, as [1, 3, height, width]")
    if shape[0] not in (1, None):
        raise InputError(f"it takes a batch of {shape[0]} images; export it with batch=1")
    if max(shape[2] or 0, shape[3] or 0) > MAX_SIDE_PX:
        raise InputError(
            f"its input of {shape[2]}x{shape[3]} is over the limit of {MAX_SIDE_PX} a side; export it smaller"
        )
    return shape[2], shape[3]


def _classes(metadata: dict[str, str], given: Sequence[str]) -> tuple[str, ...]:
    names = _literal(metadata, "names", None)
    if names is None:
        if not given:
            raise InputError("it does not name its classes; list them in order with classes (--classes)")
        return tuple(given)
    if isinstance(names, dict):
        by_index = {str(index): name for index, name in names.items()}
        names = [by_index.get(str(index)) for index in range(len(names))]
    if not isinstance(names, list | tuple) or not names or not all(isinstance(name, str | int) for name in names):
        raise InputError("its metadata does not name each class from 0 up; export it again")
    if given and len(given) != len(names):
        raise InputError(f"it has {len(names)} classes, but classes lists {len(given)}; list them all, in order")
    return tuple(given or map(str, names))


def _keypoints(metadata: dict[str, str]) -> Keypoints | None:
    """The stem is the keypoint of that name, or else the first."""
    if metadata.get("task") != "pose" and "kpt_shape" not in metadata:
        return None
    match _literal(metadata, "kpt_shape", None):
        case [int(count), 2 | 3 as values] if 0 < count <= MAX_KEYPOINTS:
            pass
        case _:
            raise InputError("it is a pose model, but its metadata has no usable kpt_shape; export it again")
    by_class = _literal(metadata, "kpt_names", None)
    lists = [each for each in by_class.values() if isinstance(each, list)] if isinstance(by_class, dict) else []
    stems = {index for names in lists for index, name in enumerate(names[:count]) if class_key(str(name)) == "stem"}
    if len(stems) > 1:
        raise InputError("its kpt_names put the stem at different keypoints; give it the same one in every class")
    return Keypoints(count=count, values=values, stem=min(stems, default=0))


def _layout(metadata: dict[str, str], given: Layout | None) -> Layout | None:
    arguments = _literal(metadata, "args", {})
    stated: Layout | None = None
    if metadata.get("task") == "semantic":
        stated = "semantic"
    elif metadata.get("end2end") == "True" or (isinstance(arguments, dict) and arguments.get("nms") is True):
        stated = "final"
    if given and stated and given != stated:
        raise InputError(f"its metadata says that the layout is {stated!r}, not {given!r}; leave layout out")
    return stated or given


def _literal(metadata: dict[str, str], key: str, default: Any) -> Any:
    """Values are Python literals, not JSON."""
    if key not in metadata:
        return default
    if len(metadata[key]) > _MAX_VALUE_CHARS:
        raise InputError(f"its metadata {key!r} is over the limit of {_MAX_VALUE_CHARS} characters; export it again")
    try:
        value = ast.literal_eval(metadata[key])
        json.dumps(value, ensure_ascii=False, default=repr).encode()  # a literal can hold what cannot be printed
        return value
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        raise InputError(f"its metadata {key!r} is not a plain value; export it again") from None

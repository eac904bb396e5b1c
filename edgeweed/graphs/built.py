"""The manifest inside a file that `edgeweed export` or `edgeweed build` wrote."""

import json

import onnx

from edgeweed.core.errors import InputError
from edgeweed.core.vision.manifest import MANIFEST_VERSION, Manifest

_KEY = "edgeweed"


def stamp(model: onnx.ModelProto, manifest: Manifest) -> None:
    """The trainer's licence and credit stay. Its description of the outputs goes, as it is no longer true."""
    kept = {
        entry.key: entry.value for entry in model.metadata_props if entry.key in ("author", "license", "description")
    }
    current = manifest.model_copy(update={"version": MANIFEST_VERSION})  # it may have come from an older export
    onnx.helper.set_model_props(model, kept | {_KEY: current.model_dump_json()})


def may_replace(model: onnx.ModelProto, verb: str) -> bool:
    """Whether "export" or "build" wrote this file. Either may replace one of ours whose manifest cannot be read."""
    try:
        manifest = stamped_manifest(model)
    except InputError:
        return True
    return manifest is not None and verb == ("build" if manifest.build else "export")


def stamped_manifest(model: onnx.ModelProto) -> Manifest | None:
    if (text := next((entry.value for entry in model.metadata_props if entry.key == _KEY), None)) is None:
        return None
    try:
        is_newer = (version := json.loads(text)["version"]) > MANIFEST_VERSION
        manifest = None if is_newer else Manifest.model_validate_json(text)
    except (ValueError, KeyError, TypeError, RecursionError):
        is_newer, manifest = False, None
    if is_newer:
        raise InputError(f"its manifest is of version {version}, from a newer edgeweed; upgrade edgeweed")
    if not (manifest and manifest.layout):
        raise InputError("its manifest is damaged; export or build it again")
    return manifest

"""Find the teacher's files. This needs no torch, so that a refusal comes at once."""

import importlib.util
import json
import logging
import re
from pathlib import Path

from edgeweed.core.errors import InputError, first_line

log = logging.getLogger(__name__)

DEFAULT_TEACHER = "facebook/dinov2-with-registers-small"
CONFIG_FILE, WEIGHTS_FILE = "config.json", "model.safetensors"
_KINDS = ("dinov2", "dinov2_with_registers")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_OFFLINE_MEND = f"go online once, or give --teacher a folder that holds its {CONFIG_FILE} and {WEIGHTS_FILE}"


def check_installed() -> None:
    for name in ("torch", "safetensors", "transformers", "huggingface_hub"):
        if not importlib.util.find_spec(name):
            raise InputError(f"this needs {name}; in edgeweed's folder, run: pip install -e '.[train]'")


def teacher_folder(teacher: str) -> Path:
    """`teacher` is a folder, or a name on Hugging Face. The network is used only if the cache lacks it."""
    folder = Path(teacher) if Path(teacher).exists() or not _HUB_NAME.fullmatch(teacher) else _fetch(teacher)
    if missing := [name for name in (CONFIG_FILE, WEIGHTS_FILE) if not (folder / name).is_file()]:
        raise InputError(f"{teacher} has no {missing[0]}; give a teacher's folder, or a name like {DEFAULT_TEACHER}")
    try:
        kind = json.loads((folder / CONFIG_FILE).read_bytes())["model_type"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"cannot read {folder / CONFIG_FILE}: {first_line(error)}; copy it again") from None
    if kind not in _KINDS:
        raise InputError(f"{teacher} is a {kind} model; the teacher must be a DINOv2, such as {DEFAULT_TEACHER}")
    return folder


def _fetch(name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        if all(isinstance(found := try_to_load_from_cache(name, file), str) for file in (CONFIG_FILE, WEIGHTS_FILE)):
            return Path(str(found)).parent
        size = " (88 MB)" if name == DEFAULT_TEACHER else ""
        log.info("downloading the teacher, %s%s, from Hugging Face. This happens once, and sends no photo", name, size)
        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # it warns of each retry, and of having no token
        hf_hub_download(name, CONFIG_FILE)
        return Path(hf_hub_download(name, WEIGHTS_FILE)).parent
    except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
        raise InputError(f"cannot fetch the teacher {name} ({first_line(error)}); {_OFFLINE_MEND}") from None

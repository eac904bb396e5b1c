"""The optional parts of an installation."""

import importlib

from edgeweed.core.errors import InputError, first_line


def need_torch() -> None:
    """Call this before importing anything that imports PyTorch."""
    for name in ("torch", "safetensors"):
        try:
            importlib.import_module(name)
        except ImportError as error:
            raise InputError(
                f"this needs PyTorch ({first_line(error)}); in edgeweed's folder, run: pip install -e '.[train]'"
            ) from None

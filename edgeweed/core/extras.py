"""The optional parts of an installation."""

import importlib

from edgeweed.core.errors import InputError, first_line


def need_torch() -> None:
    """Call this before importing anything that imports PyTorch."""
    _need(("torch", "safetensors"), "PyTorch", "train")


def need_boom() -> None:
    """Call this before importing Zenoh, or the library that makes its keys."""
    _need(("zenoh", "cryptography"), "Zenoh and cryptography", "boom")


def _need(modules: tuple[str, ...], what: str, extra: str) -> None:
    for name in modules:
        try:
            importlib.import_module(name)
        except ImportError as error:
            raise InputError(
                f"this needs {what} ({first_line(error)}); in edgeweed's folder, run: pip install -e '.[{extra}]'"
            ) from None

"""Loops that OpenCV cannot do fast, compiled by Numba on first use."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(loop: Callable[..., Any]) -> Any:
    options = {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(loop, cache=True, **options)
    except RuntimeError:  # nowhere to write the cache, as for a service user with no home
        return numba.njit(loop, **options)

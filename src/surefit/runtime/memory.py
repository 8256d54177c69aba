"""Arrays laid out for vector loads."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from surefit.runtime.kernel import Array

LINE_BYTES = 64


def aligned(shape: tuple[int, ...], dtype: Any, make: Callable[..., Array] = np.zeros) -> Array:
    """An array that starts on a cache line, so that no vector straddles two."""
    size, cell_bytes = math.prod(shape), np.dtype(dtype).itemsize
    room = make(size + LINE_BYTES // cell_bytes, dtype)
    first = -room.ctypes.data % LINE_BYTES // cell_bytes
    return room[first : first + size].reshape(shape)

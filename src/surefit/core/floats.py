"""Changing a number's size without rounding it."""

from typing import Any

import numpy as np


def power_of_two_near(size: Any) -> Any:
    """The largest power of two up to each size, and 1/2 for 0. Dividing by it loses no digit."""
    return np.ldexp(0.5, np.frexp(size)[1])

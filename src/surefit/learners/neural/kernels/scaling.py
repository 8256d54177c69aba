"""Numbers brought to the size that a network takes."""

import math
from typing import NamedTuple

import numpy as np

from surefit.runtime.kernel import Array, Strided, kernel, unsigned

# Scaled values are left as they are up to this size, and grow like a logarithm beyond it.
_LINEAR_RANGE = np.float32(3)
_LARGEST_INPUT = np.float32(10)
LARGEST_RAW_INPUT = 1e15


class Scaling(NamedTuple):
    centres: Array
    factors: Array
    compresses: bool


@kernel
def scale_rows(matrix: Strided, start: int, stop: int, scaling: Scaling, result: Array) -> bool:
    """Write rows `start` to `stop` from the beginning of `result`. False if one is out of range."""
    centres, factors, width = scaling.centres, scaling.factors, len(scaling.centres)
    limit = _LINEAR_RANGE if scaling.compresses else np.float32(LARGEST_RAW_INPUT)
    for row in range(start, stop):
        given, scaled = matrix.cells[row * matrix.row_step :], result[(row - start) * width :]
        has_far_value = False
        for term in range(unsigned(width)):
            offset = given[term * unsigned(matrix.column_step)] - centres[term]
            scaled[term] = offset * factors[term]
            has_far_value |= abs(scaled[term]) > limit
        if has_far_value and not scaling.compresses:
            return False
        for term in range(unsigned(width * has_far_value)):
            if abs(scaled[term]) > limit:
                size = limit + math.log(abs(scaled[term]) - limit + np.float32(1))
                scaled[term] = math.copysign(min(size, _LARGEST_INPUT), scaled[term])
    return True

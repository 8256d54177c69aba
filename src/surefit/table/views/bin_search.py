"""Finding each value's bin among its column's edges.

The search compares a value with a vector of edges at once: first with the last of each group of
edges, and then with those of its own group. It does so in float32, of which a vector holds more.
Rounding can only leave a value too low, and the exact edges then put that right.
"""

from typing import Any, NamedTuple

import numpy as np

from surefit.runtime.kernel import Array, Strided, kernel, unsigned
from surefit.runtime.simd import bits_of, count_bits, load

# The square root of `bin_edges.EDGE_SLOTS`.
_GROUP = 16
# This many rows stay in cache while their columns are visited in turn.
_ROWS_PER_BLOCK = 256


class BinSearch(NamedTuple):
    """Each has a row for each column."""

    edges: Array
    rounded: Array
    group_ends: Array


def bin_search(edges: Array) -> BinSearch:
    with np.errstate(over="ignore"):
        rounded = edges.astype(np.float32)
    return BinSearch(edges, rounded, rounded[:, _GROUP - 1 :: _GROUP].copy())


@kernel(inline=True)
def _count_set(mask: Any) -> Any:
    return unsigned(count_bits(bits_of(mask)))


@kernel
def bin_rows(matrix: Strided, start: int, stop: int, search: BinSearch, bins: Array) -> None:
    """Write the bins of rows `start` to `stop` to `bins[column, row]`, which must hold zeros.

    A value equal to an edge falls in the lower bin.
    """
    step = unsigned(matrix.row_step)
    for first in range(start, stop, _ROWS_PER_BLOCK):
        rows = range(unsigned(first), unsigned(min(first + _ROWS_PER_BLOCK, stop)))
        for column in range(len(search.edges)):
            edges, rounded, found = search.edges[column], search.rounded[column], bins[column]
            cells = matrix.cells[column * matrix.column_step :]
            # Two short loops overlap better in the processor than one long one.
            if search.group_ends[column, 0] < np.inf:
                group_ends = load(search.group_ends[column], 0, _GROUP)
                for row in rows:
                    found[row] = unsigned(_GROUP) * _count_set(group_ends < cells[row * step])
            for row in rows:
                value = cells[row * step]
                n_below = found[row] + _count_set(load(rounded, found[row], _GROUP) < value)
                while edges[n_below] < value:
                    n_below += unsigned(1)
                # NaN is above no edge and unequal to itself, which leaves it in bin 0.
                found[row] = n_below + unsigned(value == value)

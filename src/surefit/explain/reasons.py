"""The columns that push each row furthest toward a class, or up, or down."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.special import softmax

from surefit.explain.result import Contributions
from surefit.runtime.kernel import Array, kernel, read_only

NO_REASON = -1
# A push this small beside the row's others is rounding, and may as well point the other way.
_NEGLIGIBLE = 1e-12


class Reasons(NamedTuple):
    """(rows, n), strongest first. A row with fewer has NO_REASON and a push of 0 for the rest."""

    players: Array
    pushes: Array


def top_reasons(found: Contributions, n: int, toward: int | Array) -> Reasons:
    """Up to `n` columns for each row that move it `toward` a class, and never one that does not.

    toward: a class number, or one for each row. For one amount, 1 is higher and 0 is lower.
    """
    pushes = _pushes(found, np.broadcast_to(toward, found.values[0].shape[:1]))
    n_rows, n_columns = pushes.shape
    is_sparse = scipy.sparse.issparse(pushes)
    if is_sparse:
        pushes = pushes.tocsr().sorted_indices()
        cells, starts = pushes.data, pushes.indptr.astype(np.int64)
    else:
        cells, starts = pushes.ravel(), np.arange(n_rows + 1) * n_columns
    chosen, sizes = np.full((n_rows, n), NO_REASON), np.zeros((n_rows, n))
    _find_largest(read_only(cells), starts, chosen, sizes)
    listed = chosen != NO_REASON
    chosen[listed] = pushes.indices[chosen[listed]] if is_sparse else chosen[listed] % n_columns
    return Reasons(chosen, sizes)


def _pushes(found: Contributions, toward: Array) -> Any:
    if len(found.values) == 1:
        return found.values[0] * (2.0 * toward[:, None] - 1)
    is_chosen = toward[:, None] == np.arange(len(found.values))
    weights = is_chosen.astype(np.float64)
    if found.scale != "probability":
        # Raising a class's score helps it only if its rivals' scores rise less. These weights are
        # the slopes of the class's log-odds.
        weights -= softmax(np.where(is_chosen, -np.inf, found.totals), axis=1)
    terms = (values * weights[:, [output]] for output, values in enumerate(found.values))
    return sum(terms, next(terms))


@kernel
def _find_largest(cells: Array, starts: Array, chosen: Array, sizes: Array) -> None:
    """The positions and sizes of each row's largest positive cells. The earlier wins a tie."""
    last = chosen.shape[1] - 1
    for row in range(len(chosen)):
        floor = 0.0
        for cell in range(starts[row], starts[row + 1]):
            floor = max(floor, _NEGLIGIBLE * abs(cells[cell]))
        for cell in range(starts[row], starts[row + 1]):
            if last < 0 or cells[cell] <= max(floor, sizes[row, last]):
                continue
            place = last
            while place and sizes[row, place - 1] < cells[cell]:
                chosen[row, place] = chosen[row, place - 1]
                sizes[row, place] = sizes[row, place - 1]
                place -= 1
            chosen[row, place], sizes[row, place] = cell, cells[cell]

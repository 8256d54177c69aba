"""One symmetric system, solved with each of many amounts added to its diagonal."""

import numpy as np
from scipy.linalg import lapack

from surefit.runtime.kernel import Array

_WORK_PER_LINE = 64


def shifted_solutions(matrix: Array, lines: Array, shifts: Array) -> Array:
    """(shifts, lines, size): each of the `lines` divided by `matrix` + shift × identity.

    One rotation makes every such matrix tridiagonal, for a third of the cost of eigenvectors.
    SciPy holds the GIL for it, so folds on several threads take turns.
    """
    n_lines, size = lines.shape
    if size < 2:
        return np.asarray(lines / (matrix.diagonal() + shifts[:, None, None]))
    packed, diagonal, beside, factors, _ = lapack.dsytrd(
        matrix.T, lower=True, lwork=_WORK_PER_LINE * size
    )

    def rotated(columns: Array, transpose: str) -> Array:
        work = _WORK_PER_LINE * (columns.shape[1] + _WORK_PER_LINE + 1)
        rest = lapack.dormqr("L", transpose, packed[1:, :-1], factors, columns[1:], work)[0]
        return np.vstack([columns[:1], rest])

    # The systems lie end to end, uncoupled, so that one call solves them all.
    couplings = np.tile(np.append(beside, 0), len(shifts))[:-1]
    goals = np.tile(rotated(lines.T, "T"), (len(shifts), 1))
    while True:
        diagonals = (diagonal + shifts[:, None]).ravel()
        *_, solved, fault = lapack.dptsv(diagonals, couplings, goals)
        if not fault:
            break
        # Rounding has left the matrix short of definite, by more than the least shifts.
        shifts = np.maximum(shifts, 10 * shifts[(fault - 1) // size] + np.finfo(float).tiny)
    by_cell = solved.reshape(len(shifts), size, n_lines).transpose(1, 0, 2).reshape(size, -1)
    return rotated(by_cell, "N").T.reshape(len(shifts), n_lines, size)

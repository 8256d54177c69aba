"""Dividing by a symmetric matrix, of which only the lower triangle is read."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from surefit.runtime.kernel import Array

Inverse = Callable[[Array], Array]

_BOOSTS = [10.0**power for power in range(-13, 40, 3)]


def cholesky_inverse(matrix: Array, extra_diagonal: Any) -> Inverse:
    """Solves with the matrix, raising its diagonal as little as makes it definite."""
    diagonal = matrix.diagonal() + extra_diagonal
    diagonal[~(diagonal > 0)] = 1
    for boost in _BOOSTS:
        raised = matrix.copy()
        raised.ravel()[:: len(raised) + 1] = diagonal * (1 + boost)
        triangle, fault = lapack.dpotrf(raised.T, overwrite_a=True, clean=False)
        if not fault:
            break

    def solve(lines: Array) -> Array:
        if lines.size > len(triangle):
            return np.asarray(lapack.dpotrs(triangle, lines.T)[0].T)
        halfway = blas.dtrsv(triangle, lines.ravel(), trans=True)
        return np.asarray(blas.dtrsv(triangle, halfway).reshape(lines.shape))

    return solve


def inverse_root(matrix: Array) -> Array | None:
    """The upper triangle F with F @ F.T the inverse of `matrix`; None if it has no such root."""
    if not len(matrix):
        return matrix.copy()
    triangle, fault = lapack.dpotrf(matrix.T)
    return None if fault else lapack.dtrtri(triangle, overwrite_c=True)[0]

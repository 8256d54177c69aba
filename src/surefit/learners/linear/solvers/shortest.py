"""With more terms than rows many solutions fit alike, and the shortest predicts best.

Length is measured as a ridge penalty would measure it, without the intercept.
"""

from functools import partial

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from surefit.learners.linear.problem import MOST_UNEVEN, Found, Problem
from surefit.learners.linear.solvers.conjugate import conjugate_gradients
from surefit.learners.linear.solvers.curvature import divided_about_means
from surefit.learners.linear.solvers.exact import QR_BLOCK, independent_columns, raw_sizes
from surefit.learners.linear.solvers.objective import Objective
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run


def shortest_by_factors(problem: Problem, run: Run) -> tuple[Array, Array]:
    """The coefficients in the user's units, and the first terms that span all the others."""
    terms, scale, roots = problem.terms, problem.penalty_scale[1:], np.sqrt(problem.data.weights)
    block = terms.block(np.arange(terms.n_rows), roots)
    sizes = raw_sizes(terms, np.einsum("ij,ij->j", block, block))
    kept = independent_columns(block, sizes, run).kept
    means = block[:, 0] @ block[:, 1:] / problem.total_weight
    centred = block[:, 1:] - np.outer(roots, means)
    centred /= scale
    slopes = _shortest(centred, problem.targets * roots[:, None]).T / scale
    return problem.in_user_units(np.column_stack([-slopes @ means, slopes])), kept


def _shortest(matrix: Array, targets: Array) -> Array:
    """The wide `matrix` is first rotated into a triangle, on which the SVD has far less to do."""
    n_rows, n_columns = matrix.shape
    factored, blocks, _ = lapack.dgeqrt(min(QR_BLOCK, n_rows), matrix.T, overwrite_a=True)
    rotated = np.zeros((n_columns, targets.shape[1]))
    rotated[:n_rows] = scipy.linalg.lstsq(np.triu(factored[:n_rows]).T, targets, cond=1e-12)[0]
    return np.asarray(lapack.dgemqrt(factored, blocks, rotated)[0])


def shortest_by_passes(problem: Problem, tol: float, max_iter: int, run: Run) -> Found:
    """Steps from zero that are combinations of the centred rows can end nowhere else.

    That rules out dividing by the terms' own curvatures, which would get there sooner. Only a term
    far larger than the rest is scaled down, since its coefficient has next to no length anyway.
    """
    objective, terms = Objective.of(problem, run), problem.terms
    means = objective.curvature_sums()[1][1:] * terms.has_intercept
    squares = problem.penalised_mean_squares(run)
    most = MOST_UNEVEN * np.median(squares[squares > 0]) if squares.any() else 1.0
    factors = problem.penalty_scale[1:] ** -2 * (most / np.maximum(squares, most))
    divide = partial(divided_about_means, first=0, means=means, factors=factors)
    start, no_penalty = objective.null_solution(), np.zeros(terms.count)
    return conjugate_gradients(objective, start, no_penalty, divide, tol, max_iter)

"""Least squares by factorising: the Gram matrix where that is safe, and the rows' QR elsewhere."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from surefit.learners.linear.problem import Problem
from surefit.learners.linear.solvers.cholesky import inverse_root
from surefit.learners.linear.solvers.refinement import refine
from surefit.learners.linear.terms import Terms
from surefit.learners.linear.tiles import numbers_of, tiles_of
from surefit.runtime.kernel import Array
from surefit.runtime.parts import summed
from surefit.runtime.run import Run
from surefit.runtime.shards import merge_shards

QR_BLOCK = 32
_MOST_TERMS, _MOST_SPARSE_TERMS = 5000, 2000
# The Gram matrix squares the condition number. Up to the first of these it leaves ten digits. Up
# to the second it is still a sound start for refinement, though not for standard errors.
_SAFE_CONDITION, _REFINABLE_CONDITION = 1e3, 1e6
# A combination of columns is zero if it is below this share of the values that it combines.
_ROUNDING = 1e-13
_MOST_CELLS_ALWAYS_REFINED = 5000
# Below this share of the target's own, a sum of squared errors is lost in the Gram matrix.
_LEAST_ERROR_SHARE = 1e-4


class Factor(NamedTuple):
    """The `kept` terms times `inverse` are orthonormal; targets have `projections` on them."""

    kept: Array
    inverse: Array
    projections: Array
    is_accurate: bool


class Exact(NamedTuple):
    """Coefficients in the user's units, the factor behind them, and standardised squares."""

    coefficients: Array
    factor: Factor
    squared_errors: Array
    squared_targets: Array


def can_factorise(terms: Terms) -> bool:
    return terms.count <= _MOST_TERMS and terms.count - terms.first_sparse <= _MOST_SPARSE_TERMS


def solve_exactly(problem: Problem, alpha: float, run: Run, gram: Array | None = None) -> Exact:
    """Minimise the squared errors + alpha * squared coefficients. Aliased terms get 0."""
    terms, weights, targets = problem.terms, problem.data.weights, problem.target_terms
    gram = terms.gram(weights, run, targets) if gram is None else gram
    damping = np.sqrt(alpha) * problem.penalty_scale
    factor = factorise(terms, weights, gram, run, targets, damping)
    solution = np.zeros((problem.n_outputs, terms.count))
    solution[:, factor.kept] = (factor.inverse @ factor.projections).T
    coefficients, totals = problem.in_user_units(solution), gram.diagonal()[terms.count :]
    errors = totals - np.sum(factor.projections**2, axis=0)
    is_small = not alpha and terms.n_rows * terms.count <= _MOST_CELLS_ALWAYS_REFINED
    if is_small or not factor.is_accurate:
        for output, own in enumerate(coefficients):
            errors[output] = refine(problem, output, own, factor.kept, factor.inverse, damping, run)
    elif not alpha and (errors < _LEAST_ERROR_SHARE * totals).any():
        errors = _squared_errors(terms, solution, problem.targets, weights, run)
    return Exact(coefficients, factor, errors, totals.copy())


@summed(by_row=["targets", "weights"])
def _squared_errors(
    terms: Terms, solution: Array, targets: Array, weights: Array, run: Run
) -> Array:
    def answer(rows: slice) -> Array:
        return (terms.times(rows, solution) - targets[rows].T) ** 2 @ weights[rows]

    return merge_shards(run, terms.shards(len(solution)), answer)


def factorise(
    terms: Terms,
    weights: Array,
    gram: Array,
    run: Run,
    targets: Terms | None = None,
    damping: Array | None = None,
) -> Factor:
    """Factorise the terms, leaving out each one that those before it add up to."""
    count = terms.count
    damping = np.zeros(count) if damping is None else damping
    squares = gram.diagonal()[:count]
    sizes = raw_sizes(terms, squares) * (damping == 0)
    kept = np.flatnonzero(squares > 0)
    norms = np.sqrt(squares + damping**2)[kept]
    scaled = gram[np.ix_(kept, kept)] / norms / norms[:, None]
    np.fill_diagonal(scaled, 1)
    inverse = inverse_root(scaled)
    if inverse is not None:
        condition = np.sqrt(np.abs(scaled).sum(axis=0).max(initial=0)) * np.linalg.norm(inverse)
        inverse /= norms[:, None]
        limit = _REFINABLE_CONDITION if damping.any() else _SAFE_CONDITION
        if condition <= limit and (_ROUNDING * sizes[kept] @ np.abs(inverse) < 1).all():
            projections = inverse.T @ gram[kept, count:]
            return Factor(kept, inverse, projections, condition <= _SAFE_CONDITION)
    triangle = _triangle(terms, weights, targets, run)
    if damping.any():
        triangle = np.vstack([triangle, np.eye(count, triangle.shape[1]) * damping[:, None]])
    return independent_columns(triangle, sizes, run)


def raw_sizes(terms: Terms, squares: Array) -> Array:
    """Each term's norm before centring, which is what its rounding errors scale with."""
    offsets = terms.widen(terms.centre / terms.scale, 0, 0)
    return np.hypot(np.sqrt(squares), offsets * np.sqrt(squares[0]))


def _shrunk(*blocks: Array) -> Array:
    stacked = np.vstack(blocks)
    factored = lapack.dgeqrt(min(QR_BLOCK, *stacked.shape), stacked)[0]
    return np.triu(factored[: stacked.shape[1]])


@summed(_shrunk, by_row=["weights"])
def _triangle(terms: Terms, weights: Array, targets: Terms | None, run: Run) -> Array:
    """Each shard shrinks to the R factor of its terms and targets; those stack and shrink too."""

    def answer(shard: slice) -> Array:
        rows, roots = numbers_of(shard), np.sqrt(weights[shard])
        triangles: list[Array] = []
        for part in tiles_of(len(rows), terms.count, run):
            triangles = [_shrunk(*triangles, terms.block(rows[part], roots[part], targets))]
        return triangles[0]

    return merge_shards(run, terms.shards_for_squares(terms.count), answer, _shrunk)


def independent_columns(matrix: Array, sizes: Array, run: Run) -> Factor:
    """Gram-Schmidt on the first `len(sizes)` columns in order. The rest are targets.

    Pivoting would choose among collinear columns by accident; this keeps the user's first.
    """
    most = min(len(matrix), len(sizes))
    basis, inverse = np.zeros((most, len(matrix))), np.zeros((most, most))
    kept, rank = np.zeros(most, np.int64), 0
    for position, column in enumerate(matrix.T[: len(sizes)]):
        if rank == most:
            break
        run.check()
        known = basis[:rank]
        shares = known @ column
        rest = column - shares @ known
        # Twice is enough to make it orthogonal to working precision.
        again = known @ rest
        rest -= again @ known
        recipe, length = inverse[:rank, :rank] @ (shares + again), np.linalg.norm(rest)
        if length > _ROUNDING * (sizes[position] + np.abs(recipe) @ sizes[kept[:rank]]):
            basis[rank], kept[rank] = rest / length, position
            inverse[:rank, rank], inverse[rank, rank] = -recipe / length, 1 / length
            rank += 1
    projections = basis[:rank] @ matrix[:, len(sizes) :]
    return Factor(kept[:rank], inverse[:rank, :rank], projections, False)


def aliased_terms(kept: Array, count: int) -> tuple[int, ...]:
    """As a model numbers them, without the constant."""
    is_aliased = np.ones(count, bool)
    is_aliased[kept] = False
    return tuple(np.flatnonzero(is_aliased[1:]).tolist())

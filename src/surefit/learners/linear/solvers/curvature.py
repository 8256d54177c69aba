"""Estimates of the Hessian. They set how fast the solver gets there, never where it ends."""

from typing import Any, Protocol

import numpy as np

from surefit.learners.linear.solvers.cholesky import Inverse, cholesky_inverse
from surefit.learners.linear.solvers.objective import Objective
from surefit.runtime.kernel import Array, kernel, unsigned

_MOST_CELLS_IN_FULL, _MOST_TERMS_BY_CLASS = 600, 40
_MOST_DENSE_TERMS_IN_BLOCK, _MOST_BLOCK_GROWTHS, _TRUST_IF_WIDE = 1200, 8, 0.01
_ROWS_PER_CELL, _SHARE_OF_PASS, _FEWEST_ROWS, _GROWTH = 5, 0.15, 1500, 1.4
_LEAST_CLASS_SHARE = 0.1
# What a pass spends on a row's output, and on a cell, in the multiplications of a matrix product.
_OUTPUT_COST, _CELL_COST, _CALL_COST = 150, 14, 2_000_000


class Curvature(Protocol):
    """cost: what measuring it again would take, in passes over the rows."""

    cost: float
    is_exact: bool

    def inverse(self, l2: Array) -> Inverse:
        """Divides a gradient by this curvature plus that of the penalty."""


def _pass_cost(objective: Objective) -> float:
    terms, n_outputs = objective.terms, objective.n_outputs
    per_row = terms.cells_per_row * (_CELL_COST + 4 * n_outputs) + _OUTPUT_COST * n_outputs
    return terms.n_rows * per_row + _CALL_COST


def _row_cost(width: int) -> float:
    return width * (width / 3 + 3 * _CELL_COST)


def _cost_in_passes(objective: Objective, n_rows: float, width: int, size: int) -> float:
    products = min(n_rows, objective.terms.n_rows) * _row_cost(width) + size**3 / 3
    return (products + _CALL_COST) / _pass_cost(objective)


def sample_size(objective: Objective, n_cells: int, n_earlier: int) -> float:
    """It grows with each measurement, so a misleading sample is outgrown."""
    # A sample would miss the rare terms of a sparse block, which is cheap to take whole.
    if objective.terms.has_sparse:
        return np.inf
    affordable = _SHARE_OF_PASS * _pass_cost(objective) / _row_cost(n_cells)
    return max(affordable, _ROWS_PER_CELL * n_cells, _FEWEST_ROWS) * _GROWTH ** min(n_earlier, 60)


def measure_curvature(objective: Objective, n_earlier: int) -> Curvature:
    n_cells = objective.n_outputs * objective.terms.count
    is_narrow = objective.terms.count <= _MOST_TERMS_BY_CLASS
    if n_cells > _MOST_CELLS_IN_FULL and objective.couples_outputs and is_narrow:
        return ClassCurvature(objective)
    if n_cells > _MOST_CELLS_IN_FULL or (objective.is_quadratic and objective.n_outputs > 1):
        return SharedCurvature(objective, n_earlier)
    return FullCurvature(objective, sample_size(objective, n_cells, n_earlier))


class FullCurvature:
    """The whole Hessian, from about `n_rows` rows, in all cells or the `free` terms only."""

    def __init__(self, objective: Objective, n_rows: float, free: Array | None = None) -> None:
        terms, n_outputs = objective.terms, objective.n_outputs
        size, step = n_outputs * terms.count, objective.sampling_step(n_rows)
        self.matrix = objective.hessian(np.arange(size), step, objective.run)
        self.is_exact = not step
        width = size if n_outputs > 1 else terms.cells_per_row
        self.cost = _cost_in_passes(objective, n_rows, width, size)
        positions = np.arange(terms.count) if free is None else free
        self._cells = (terms.count * np.arange(n_outputs)[:, None] + positions).ravel()
        # A term that the sample missed must not look flat.
        self._doubt, self._n_outputs = step / (4 * n_outputs), n_outputs

    def inverse(self, l2: Array) -> Inverse:
        cells, n_outputs = self._cells, self._n_outputs
        is_whole = len(cells) == len(self.matrix)
        matrix = self.matrix.copy() if is_whole else self.matrix[np.ix_(cells, cells)]
        if n_outputs > 1:
            # Adding the same to every class changes nothing. Stiffen that way, so none is taken.
            own = np.arange(len(cells) // n_outputs)
            stiffness = matrix.diagonal().reshape(n_outputs, -1).mean(axis=0) / n_outputs
            by_class = matrix.reshape(n_outputs, len(own), n_outputs, len(own))
            by_class[:, own, :, own] += stiffness[:, None, None]
        solve = cholesky_inverse(matrix, l2[cells % len(l2)] + self._doubt)

        def divide(gradient: Array) -> Array:
            result = np.zeros(gradient.size)
            result[cells] = solve(gradient.ravel()[cells])
            return result.reshape(gradient.shape)

        return divide


class ClassCurvature:
    """For many classes and few terms: each class's own block of the Hessian, from all rows."""

    is_exact = False

    def __init__(self, objective: Objective) -> None:
        self._blocks = objective.class_grams(objective.run)
        products = objective.terms.n_rows * self._blocks.size
        self.cost = 1 + products / _pass_cost(objective)

    def inverse(self, l2: Array) -> Inverse:
        average = self._blocks.mean(axis=0)
        solve_shared = cholesky_inverse(average, l2)
        # A class that these rows lack, or that is far from all others, must not look flat.
        least = l2 + _LEAST_CLASS_SHARE * average.diagonal()
        inverses = np.linalg.inv(self._blocks + np.diag(np.where(least > 0, least, 1)))

        def divide(gradient: Array) -> Array:
            # Adding the same to every class changes no loss, so the blocks must not bring that in.
            common = gradient.mean(axis=0, keepdims=True)
            own = np.einsum("kij,kj->ki", inverses, gradient - common)
            return np.asarray(own - own.mean(axis=0) + solve_shared(common))

        return divide


class SharedCurvature:
    """One matrix for all outputs: whole among the dense terms, and diagonal among the sparse."""

    is_exact = False

    def __init__(self, objective: Objective, n_earlier: int) -> None:
        terms = objective.terms
        split = terms.first_sparse if terms.first_sparse <= _MOST_DENSE_TERMS_IN_BLOCK else 1
        n_rows = max(_FEWEST_ROWS, 2 * split) * _GROWTH ** min(n_earlier, _MOST_BLOCK_GROWTHS)
        step = objective.sampling_step(n_rows)
        self._block = objective.curvature_gram(np.arange(split), step, objective.run)
        self._block += np.eye(split) * (step / 4)
        self._means = self._diagonal = np.empty(0)
        self.cost = 3 + 2 * _cost_in_passes(objective, n_rows, split, split)
        if objective.couples_outputs and objective.n_outputs * split > terms.n_rows:
            # Each row bends only the few classes that it is torn between, so with this many
            # coefficients most directions are far flatter than the average over classes.
            self._block *= _TRUST_IF_WIDE
        if split < terms.count:
            self._measure_the_rest(objective, split)

    def _measure_the_rest(self, objective: Objective, split: int) -> None:
        terms = objective.terms
        total, sums, squares = objective.curvature_sums()
        # Sparse terms are not centred, so each leans on the constant; `divide` allows for that.
        self._means = sums[split:] / (total or 1) * terms.has_intercept
        squares = np.concatenate([np.full(terms.first_sparse - split, total), squares])
        self._diagonal = np.maximum(squares - total * self._means**2, 1e-9 * squares)
        if (n_rare := len(squares) - terms.n_rows // 2) > len(squares) // 2:
            # Few rows bend only so many directions. Along the others the rare terms must move
            # together, which dividing each by its own small curvature would undo.
            self._diagonal = np.maximum(self._diagonal, np.sort(self._diagonal)[n_rare - 1])

    def inverse(self, l2: Array) -> Inverse:
        split, means = len(self._block), self._means
        solve, diagonal = cholesky_inverse(self._block, l2[:split]), self._diagonal + l2[split:]
        factors = 1 / np.where(diagonal > 0, diagonal, np.inf)

        def divide(gradient: Array) -> Array:
            return divided_about_means(gradient, solve(gradient[:, :split]), means, factors)

        return divide


def divided_about_means(gradient: Array, first: Any, means: Array, factors: Array) -> Array:
    """`first` for the first terms. The rest are times their `factors`, as if they were centred."""
    result = np.empty(gradient.shape)
    result[:, : -len(means) or None] = first
    _divide_the_rest(np.ascontiguousarray(gradient), means, factors, result)
    return result


@kernel(reorder=True)
def _divide_the_rest(gradient: Array, means: Array, factors: Array, result: Array) -> None:
    split = gradient.shape[1] - len(means)
    for output in range(len(gradient)):
        slopes, steps = gradient[output, split:], result[output, split:]
        of_constant, shift = gradient[output, 0], 0.0
        for term in range(unsigned(len(means))):
            steps[term] = (slopes[term] - of_constant * means[term]) * factors[term]
            shift += steps[term] * means[term]
        result[output, 0] -= shift

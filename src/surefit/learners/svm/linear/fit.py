"""Linear support vector machines, for tall or sparse tables."""

import numpy as np

from surefit.core.stored import stored
from surefit.learners.linear.model import LinearModel
from surefit.learners.multiclass import MarginModel, Reduction
from surefit.learners.svm.linear.coordinate import descend
from surefit.learners.svm.linear.curvature import Curvature, Factorised, Iterated
from surefit.learners.svm.linear.newton import minimise
from surefit.learners.svm.linear.problem import Linear
from surefit.learners.svm.problem import Problems, stopped_short
from surefit.learners.svm.rows import Rows
from surefit.learners.svm.scaling import linear_rows
from surefit.learners.svm.settings import LinearSVCSettings, LinearSVRSettings
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.runtime.shards import merge_shards, shards_of
from surefit.table.dataset import Dataset
from surefit.table.features import Features

# Factorising costs a row its terms squared, and the other methods only its nonzero ones.
_MOST_TERMS_TO_FACTORISE = 300
_MOST_SQUARES_PER_CELL = 3000


@stored
class LinearMachine(MarginModel):
    hyperplanes: LinearModel
    reduction: Reduction | None
    n_steps: int
    has_converged: bool

    @property
    def caveat(self) -> str:
        return "" if self.has_converged else stopped_short(self.n_steps)

    def margins(self, features: Features, run: Run) -> Array:
        return self.hyperplanes.scores(features, run)


def fit_linear_machine(
    data: Dataset, settings: LinearSVCSettings | LinearSVRSettings, run: Run
) -> LinearMachine:
    data = data.with_class_weights(getattr(settings, "class_weight", None))
    epsilon, standardize = getattr(settings, "epsilon", 0.0), settings.standardize
    problems = Problems.of(data, run, in_pairs=False, epsilon=epsilon, standardize=standardize)
    if not settings.fit_intercept:
        problems = problems._replace(centre=0.0)
    encoder, scaling, rows = linear_rows(data, standardize, settings.fit_intercept, run)
    is_squared = settings.loss.startswith("squared")
    terms = _Terms(rows, run) if _suits_newton(rows, is_squared) else None
    limits = is_squared, settings.tol, settings.max_iter

    def solve(number: int) -> Linear:
        problem = problems.pose(number)[1].times(settings.C)
        if terms is None:
            return descend(rows, problem, *limits, data.rule.seed, run)
        return minimise(terms, problem, *limits, run)

    found = run.map(solve, problems.numbers)
    weights = np.reshape([each.weights for each in found], (len(found), rows.n_terms))
    coefficients, intercepts = scaling.unscaled(weights * problems.scale)
    return LinearMachine(
        LinearModel(encoder, coefficients, intercepts + problems.centre),
        problems.reduction,
        max((each.n_steps for each in found), default=0),
        all(each.has_converged for each in found),
    )


def _suits_newton(rows: Rows, is_squared: bool) -> bool:
    """Coordinate descent is quicker where rows hardly overlap, and on corners in many terms."""
    return _is_narrow(rows) or (is_squared and rows.n_terms <= len(rows.dense))


def _is_narrow(rows: Rows) -> bool:
    is_narrow = rows.n_terms <= min(_MOST_TERMS_TO_FACTORISE, max(100, len(rows.dense)))
    return is_narrow and rows.n_terms**2 <= _MOST_SQUARES_PER_CELL * rows.cells_per_row


class _Terms:
    """Rows as Newton's method asks for them: sums over shards."""

    def __init__(self, rows: Rows, run: Run) -> None:
        self._rows, self._run, self.count = rows, run, rows.n_terms
        self._shards = shards_of(len(rows.dense), int(rows.cells_per_row))

    def times(self, weights: Array) -> Array:
        parts = self._run.map(lambda part: self._rows.times(weights, part), self._shards)
        return np.concatenate(parts)

    def transposed_times(self, values: Array) -> Array:
        def sums(part: slice) -> Array:
            return self._rows.transposed_times(values[part], part.start)

        return merge_shards(self._run, self._shards, sums)

    def curvature(self, costs: Array) -> Curvature:
        if _is_narrow(self._rows):
            return Factorised(self._gram, self.count, costs)
        return Iterated(self._rows, costs, self._run)

    def _gram(self, rows: Array, weights: Array) -> Array:
        def squares(part: slice) -> Array:
            block = self._rows.block(rows[part])
            block *= np.sqrt(weights[part])[:, None]
            return np.asarray(block.T @ block)

        return merge_shards(self._run, shards_of(len(rows), 4 * self.count), squares)

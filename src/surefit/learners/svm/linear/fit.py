"""Linear support vector machines, for tall or sparse tables."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from surefit.core.stored import stored
from surefit.learners.linear.model import LinearModel
from surefit.learners.multiclass import MarginModel, Reduction
from surefit.learners.svm.linear.coordinate import descend
from surefit.learners.svm.linear.newton import minimise
from surefit.learners.svm.linear.problem import Linear
from surefit.learners.svm.linear.terms import RowTerms
from surefit.learners.svm.problem import Problems, stopped_short
from surefit.learners.svm.rows import Rows
from surefit.learners.svm.scaling import linear_rows
from surefit.learners.svm.settings import LinearSVCSettings, LinearSVRSettings
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset
from surefit.table.features import Features

# Squared slacks need so few steps that making the matrix dominates. Plain ones need about fifty,
# and are worth factorising while that costs no more than some ten passes of coordinate descent.
_FEW_TERMS, _MOST_TERMS_TO_FACTORISE, _MOST_CUBES_PER_CELL = 300, 1200, 2000
# Coordinate descent that is still this far off is held back by a few large terms, for good.
_HOPELESS_GAP = 0.1
# Below this, threads would spend their time waiting for one another to leave Python.
_FEWEST_CELLS_FOR_THREADS = 100_000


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
    method = _method_for(rows, is_squared, data.n_classes)
    terms, limits = (
        RowTerms(rows, method.factorises, run),
        (is_squared, settings.tol, settings.max_iter),
    )

    def solve(number: int) -> Linear:
        problem, found = problems.pose(number)[1].times(settings.C), None
        if method.tries_coordinates:
            hopeless_gap = 0.0 if method.factorises else _HOPELESS_GAP
            found = descend(rows, problem, *limits, hopeless_gap, data.rule.seed, run)
        return found or minimise(terms, problem, *limits, run)

    is_quick = data.n_rows * rows.cells_per_row < _FEWEST_CELLS_FOR_THREADS
    found = (replace(run, threads=1) if is_quick else run).map(solve, problems.numbers)
    weights = np.reshape([each.weights for each in found], (len(found), rows.n_terms))
    coefficients, intercepts = scaling.unscaled(weights * problems.scale)
    return LinearMachine(
        LinearModel(encoder, coefficients, intercepts + problems.centre),
        problems.reduction,
        max((each.n_steps for each in found), default=0),
        all(each.has_converged for each in found),
    )


class _Method(NamedTuple):
    """Whether coordinate descent comes before Newton's method, and how that solves its system."""

    tries_coordinates: bool
    factorises: bool


def _method_for(rows: Rows, is_squared: bool, n_classes: int) -> _Method:
    """Coordinate descent is quicker where rows hardly overlap, and on corners in many terms."""
    n_rows, n_terms = len(rows.dense), rows.n_terms
    if n_terms > max(100, n_rows):
        return _Method(tries_coordinates=True, factorises=False)
    if is_squared or n_terms <= _FEW_TERMS:
        return _Method(tries_coordinates=False, factorises=n_terms <= _FEW_TERMS)
    is_affordable = n_terms**3 <= _MOST_CUBES_PER_CELL * n_rows * rows.cells_per_row
    factorises = is_affordable and n_terms <= _MOST_TERMS_TO_FACTORISE
    return _Method(bool(n_classes) or not factorises, factorises)

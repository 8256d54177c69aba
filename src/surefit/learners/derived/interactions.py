"""Columns that trees find hard to build: ratios, differences, products, and crosses of levels.

A quick booster names the leading columns. Every pairing of those is tried against its errors, and
the few that explain most are added. All of that sees the training rows only.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from surefit.core.stored import require, require_array, require_indices, stored
from surefit.learners.boosting.fit import fit_boosting
from surefit.learners.boosting.settings import BoostingClassifierSettings
from surefit.learners.boosting.splits import FEATURE
from surefit.learners.boosting.trees import BoostedModel
from surefit.learners.derived.model import DerivedModel
from surefit.learners.model import Model, predictions
from surefit.runtime.kernel import Array, Strided, kernel, strided, unsigned
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset, shared
from surefit.table.derived import with_columns
from surefit.table.features import MISSING_CODE, Features
from surefit.table.views.target_statistics import categories_behind

_OPERATIONS = _SUBTRACT, _ADD, _MULTIPLY, _DIVIDE = range(4)
_MOST_SCREENING_ROWS = 30_000
_N_LEADING = 9
_MOST_FORMULAS, _MOST_CROSSES = 16, 5
_SCREENING_BINS = 16
# On a wider table, pairs of the leading columns are too small a part of it to matter.
_MOST_COLUMNS = 300
# A number with few values, such as an hour or a day of the year, can be a level of a cross.
_MOST_VALUES_AS_LEVELS = 400
_SCOUT = BoostingClassifierSettings(25, 0.2, 16, max_features=0.6, max_bins=63, vector_leaves=True)


@stored
class Formula:
    """An operation on two numeric features, the second first multiplied by `factor`."""

    operation: int
    left: int
    right: int
    factor: float

    def __post_init__(self) -> None:
        require_indices(np.array(self.operation), len(_OPERATIONS))
        require(min(self.left, self.right) >= 0, "a formula has no column")


class _Formulas:
    """Several formulas as arrays, so that a lone row costs one call."""

    def __init__(self, formulas: Sequence[Formula]) -> None:
        terms = [(formula.operation, formula.left, formula.right) for formula in formulas]
        self._terms = np.array(terms, np.int64).reshape(-1, 3)
        self._factors = np.array([formula.factor for formula in formulas], np.float64)
        self._n_needed = self._terms[:, 1:].max(initial=-1) + 1

    def values(self, features: Features) -> Array:
        """As (formulas, rows)."""
        require(self._n_needed <= features.numbers.shape[1], "a formula has no column")
        values = np.empty((len(self._terms), features.n_rows))
        _evaluate(self._terms, self._factors, strided(features.numbers), values)
        return values


@kernel
def _evaluate(terms: Array, factors: Array, numbers: Strided, values: Array) -> None:
    for formula in range(len(terms)):
        operation = terms[formula, 0]
        lefts = numbers.cells[terms[formula, 1] * numbers.column_step :]
        rights = numbers.cells[terms[formula, 2] * numbers.column_step :]
        for row in range(values.shape[1]):
            cell = unsigned(row * numbers.row_step)
            left, right = np.float64(lefts[cell]), factors[formula] * rights[cell]
            if operation == _SUBTRACT:
                values[formula, row] = left - right
            elif operation == _ADD:
                values[formula, row] = left + right
            elif operation == _MULTIPLY:
                values[formula, row] = left * right
            else:
                values[formula, row] = left / right


@stored
class Levels:
    """One side of a cross: a category, or else a numeric feature cut at `edges`."""

    feature: int
    edges: Array | None

    def codes(self, features: Features) -> Array:
        if self.edges is None:
            return features.codes[self.feature].astype(np.int64)
        # NaN sorts after infinity, so it alone passes the last bound, and wraps around to 0.
        places = self._bounds.searchsorted(features.numbers[:, self.feature])
        return self._code_of_place.take(places)

    @cached_property
    def _bounds(self) -> Array:
        return np.append(self.edges, np.inf)  # type: ignore[arg-type]

    @cached_property
    def _code_of_place(self) -> Array:
        return np.roll(np.arange(len(self._bounds) + 1), -1)


@stored
class Cross:
    """A category whose levels are the pairs of levels in `keys`. Other pairs are missing."""

    left: Levels
    right: Levels
    keys: Array

    def __post_init__(self) -> None:
        require_array(self.keys, np.int64, None)
        require(len(self.keys), "a cross has no levels")

    def codes(self, features: Features) -> tuple[Array, int]:
        keys = _pair_keys(self.left.codes(features), self.right.codes(features))
        return self._code_of_place.take(self._bounds.searchsorted(keys, "right")), len(self.keys)

    @cached_property
    def _bounds(self) -> Array:
        """Each key and the number after it, so that only a known key falls at an odd place."""
        return np.column_stack([self.keys, self.keys + 1]).ravel()

    @cached_property
    def _code_of_place(self) -> Array:
        codes = np.full(2 * len(self.keys) + 1, MISSING_CODE, np.int32)
        codes[1::2] = np.arange(1, len(self.keys) + 1)
        return codes


def _pair_keys(left: Array, right: Array) -> Array:
    return left << 32 | right


@stored
class InteractionModel(DerivedModel):
    formulas: tuple[Formula, ...]
    crosses: tuple[Cross, ...]

    def inputs(self, features: Features, run: Run) -> Features:
        return _widened(features, self._formulas, self.crosses)

    @cached_property
    def _formulas(self) -> _Formulas:
        return _Formulas(self.formulas)


def _widened(features: Features, formulas: _Formulas, crosses: Sequence[Cross]) -> Features:
    categories = [cross.codes(features) for cross in crosses]
    return with_columns(features, formulas.values(features), categories)


def with_interactions(fit: Callable[[Dataset, Any, Run], Model]) -> Callable[..., Model]:
    def fit_widened(data: Dataset, settings: Any, run: Run) -> InteractionModel:
        formulas, crosses, wider = _interaction_view(data, run)
        return InteractionModel(fit(wider, settings, run), formulas, crosses)

    return fit_widened


def lacks_interactions(data: Dataset) -> str:
    n_columns = len(data.features.schema.numbers) + len(data.features.schema.categories)
    return (
        "" if 2 <= n_columns <= _MOST_COLUMNS else "there are too few or too many columns to pair"
    )


@shared
def _interaction_view(
    data: Dataset, run: Run
) -> tuple[tuple[Formula, ...], tuple[Cross, ...], Dataset]:
    sample = data.take(data.rule.sample(data.n_rows, _MOST_SCREENING_ROWS))
    scout = fit_boosting(sample, _SCOUT, run)
    errors = _errors(scout, sample, run)
    numbers, categories = _leading_features(scout, sample)
    formulas = _best_formulas(sample.features, numbers, errors)
    sides = [Levels(category, None) for category in categories]
    sides += [_as_levels(sample.features, number) for number in numbers[:6]]
    crosses = []
    for left, right in _best_pairs(sample.features, sides, errors):
        keys = np.unique(_pair_keys(left.codes(data.features), right.codes(data.features)))
        crosses.append(Cross(left, right, keys))
    wider = _widened(data.features, _Formulas(formulas), crosses)
    return formulas, tuple(crosses), replace(data, features=wider)


def _errors(model: Model, data: Dataset, run: Run) -> Array:
    """(outputs, rows), weighted and of unit variance overall. Only the worst outputs are kept."""
    predicted = predictions(model, data.features, data.n_classes, run)
    if data.n_classes:
        errors = (np.equal.outer(data.target, np.arange(data.n_classes)) - predicted).T
        errors = errors[
            np.argsort(-np.square(errors).sum(axis=1))[: 1 if data.n_classes == 2 else 4]
        ]
    else:
        errors = (data.target - predicted)[None] / model.unit  # type: ignore[attr-defined]
    errors = errors * (data.weights / data.weights.mean())
    return np.asarray(errors / (np.sqrt(np.square(errors).mean()) or 1))


def _leading_features(model: BoostedModel, data: Dataset) -> tuple[list[int], list[int]]:
    """The numbers and the categories that are split on most, early splits counting for more."""
    trees, binner, n_numbers = model.trees, model.binner, len(model.binner.number_edges)
    position = np.arange(trees.splits.shape[1])
    credit = (position < trees.n_splits[:, None]) / np.sqrt(1 + position)
    usage = np.bincount(trees.splits[:, :, FEATURE].ravel(), credit.ravel(), binner.n_features)
    owners = [*categories_behind(binner.level_tables), *binner.native_categories]
    by_category = np.bincount(np.array(owners, int), usage[n_numbers : binner.n_dense])
    by_number = np.zeros(data.features.numbers.shape[1])
    by_number[model.binned_numbers] = usage[:n_numbers]
    leading = (np.argsort(-each, kind="stable")[:_N_LEADING] for each in (by_number, by_category))
    return next(leading).tolist(), next(leading).tolist()


def _excess_fit(codes: Array, errors: Array) -> float:
    """How far the errors' means differ between codes, in standard deviations above chance."""
    counts = np.bincount(codes)
    sums = np.array([np.bincount(codes, output)[counts > 0] for output in errors])
    return float((np.sum(sums**2 / counts[counts > 0]) - sums.size) / np.sqrt(2 * sums.size))


def _quantile_edges(values: Array, n_bins: int) -> Array:
    known = np.sort(values[np.isfinite(values)][:5000])
    return np.unique(known[len(known) * np.arange(1, n_bins) // n_bins]) if len(known) else known


def _best_formulas(features: Features, numbers: list[int], errors: Array) -> tuple[Formula, ...]:
    spreads = {
        at: np.ptp(_quantile_edges(features.numbers[:, at], 10).tolist() or [0]) for at in numbers
    }
    scored = []
    for left, right in itertools.combinations(numbers, 2):
        # Sums and differences are taken in like units, unless the units seem alike already.
        ratio = spreads[left] / spreads[right] if spreads[left] and spreads[right] else 1.0
        factor = 1.0 if 1 / 4 < ratio < 4 else float(ratio)
        formulas = [Formula(each, left, right, factor) for each in _OPERATIONS]
        for formula, values in zip(formulas, _Formulas(formulas).values(features), strict=True):
            codes = np.searchsorted(_quantile_edges(values, _SCREENING_BINS), values)
            scored.append((_excess_fit(codes, errors), formula))
    scored.sort(key=lambda pair: -pair[0])
    return tuple(formula for fit, formula in scored[:_MOST_FORMULAS] if fit > 0)


def _as_levels(features: Features, number: int) -> Levels:
    values = features.numbers[:, number].astype(np.float64)
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) <= min(_MOST_VALUES_AS_LEVELS, features.n_rows // 20):
        return Levels(number, distinct[:-1] / 2 + distinct[1:] / 2)
    return Levels(number, _quantile_edges(values, int(np.sqrt(features.n_rows / 8)) + 2))


def _best_pairs(
    features: Features, sides: list[Levels], errors: Array
) -> list[tuple[Levels, Levels]]:
    codes = [side.codes(features) for side in sides]
    scored = []
    for left, right in itertools.combinations(range(len(sides)), 2):
        pairs = codes[left] * (codes[right].max() + 1) + codes[right]
        if pairs.max() > 20 * len(pairs):
            pairs = np.unique(pairs, return_inverse=True)[1]
        scored.append((_excess_fit(pairs, errors), left, right))
    best = sorted(scored, reverse=True)[:_MOST_CROSSES]
    return [(sides[left], sides[right]) for fit, left, right in best if fit > 3]

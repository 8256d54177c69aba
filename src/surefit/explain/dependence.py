"""Partial dependence: the average prediction when every row is given one value of a column."""

from typing import NamedTuple

import numpy as np

from surefit.core.errors import InputError, quoted, unknown_name
from surefit.core.stored import stored
from surefit.explain.budget import Budget, Predict
from surefit.explain.mixing import cells_per_row, swapped
from surefit.explain.players import player_names, players_of
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.background import spread_rows
from surefit.table.features import MISSING_CODE, Features
from surefit.table.schema import Kind

_N_POINTS = 20
_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 20, 10_000, 1 << 22
_ROWS_FOR_GRID = 20_000


@stored
class Dependence:
    """
    points: a number's values, a date's days since 1970, or a category's codes, commonest first.
        The last is NaN if it stands for a missing value.
    levels: the name of each point of a category, bar the missing one.
    shares: of the rows, at or nearest to each point.
    means: (points, outputs), of class probabilities or amounts.
    """

    column: str
    kind: Kind
    points: Array
    levels: tuple[str, ...]
    shares: Array
    means: Array
    n_rows: int


class _Point(NamedTuple):
    """A value of the column, and the rows from which others can take it."""

    value: float
    share: float
    donors: Array


def partial_dependence(
    predict: Predict,
    features: Features,
    column: str,
    weights: Array,
    run: Run,
    *,
    budget: Budget = Budget(),  # noqa: B008
) -> Dependence:
    """Of a number, a date or a category, at up to 20 of its values and at a missing one."""
    schema, names = features.schema, player_names(features.schema)
    if column not in names:
        raise unknown_name("column", column, names)
    if not features.n_rows:
        raise InputError("Partial dependence is an average over rows, so it needs at least one.")
    player, players = names.index(column), players_of(schema)
    kind = "number" if schema.sparse_width else schema.columns[player].kind
    if kind not in ("number", "date", "category"):
        why = "is free text" if kind == "text" else "is not used by the model"
        raise InputError(f"Column {quoted(column)} {why}, so it has no partial dependence.")
    points = _points(_values(features, player, kind), weights, kind)
    allowed = budget.rows(features, lambda n_rows: predict(features.take(slice(n_rows))))
    most_rows = min(allowed // len(points), _MOST_ROWS, int(_MOST_CELLS / cells_per_row(features)))
    sample = features
    if features.n_rows > (n_rows := max(_FEWEST_ROWS, most_rows)):
        sample, weights = features.take(spread_rows(weights, n_rows)), np.ones(n_rows)

    def mean_at(point: _Point) -> Array:
        donors = np.random.default_rng(0).choice(point.donors, sample.n_rows)
        predicted = predict(swapped(sample, features, donors, players, np.array([player])))
        return np.asarray(weights @ predicted.reshape(sample.n_rows, -1) / weights.sum())

    values, shares = np.array([point[:2] for point in points]).T.copy()
    codes = values[~np.isnan(values)].astype(int) if kind == "category" else ()
    levels = tuple(schema.columns[player].levels[code - 1] for code in codes)
    means = np.array(run.map(mean_at, points))
    return Dependence(column, kind, values, levels, shares, means, sample.n_rows)


def _values(features: Features, player: int, kind: Kind) -> Array:
    """The column as floats with NaN for missing. A date's first part is its days since 1970."""
    players = players_of(features.schema)
    if features.schema.sparse_width:
        return np.asarray(features.sparse[:, [player]].toarray()[:, 0])
    if kind == "category":
        codes = features.codes[np.argmax(players.of_categories == player)]
        return np.where(codes == MISSING_CODE, np.nan, codes)
    return features.numbers[:, np.argmax(players.of_numbers == player)]


def _points(values: Array, weights: Array, kind: Kind) -> list[_Point]:
    rows = np.flatnonzero(weights)
    if len(rows) > _ROWS_FOR_GRID:
        rows, weights = spread_rows(weights, _ROWS_FOR_GRID), np.ones(len(weights))
    shares, is_missing = weights[rows] / weights[rows].sum(), np.isnan(values[rows])
    missing = [_Point(np.nan, shares[is_missing].sum(), rows[is_missing])] * bool(is_missing.any())
    rows, shares = rows[~is_missing], shares[~is_missing]
    distinct, first, rank = np.unique(values[rows], return_index=True, return_inverse=True)
    totals = np.bincount(rank, shares)
    if kind == "category":
        commonest = np.argsort(-totals, kind="stable")[:_N_POINTS]
        return [_Point(distinct[at], totals[at], rows[first[[at]]]) for at in commonest] + missing
    chosen = np.arange(len(distinct))
    if len(distinct) > _N_POINTS:
        # A much repeated value counts for little, or it would take most of the points.
        ends = np.cumsum(np.minimum(totals, totals[totals < totals.max()].sum() / _N_POINTS or 1))
        chosen = np.unique(
            np.searchsorted(ends, (np.arange(_N_POINTS) + 0.5) / _N_POINTS * ends[-1])
        )
    nearest = np.searchsorted((chosen[1:] + chosen[:-1]) / 2, rank)
    points = []
    for number, at in enumerate(chosen):
        is_near = nearest == number
        donors = _whole_cycles(values[rows], is_near) if kind == "date" else first[[at]]
        points.append(_Point(distinct[at], shares[is_near].sum(), rows[donors]))
    return points + missing


def _whole_cycles(days: Array, is_near: Array) -> Array:
    """The whole weeks around some dates, so that weekday and hour do not show as noise.

    A table of under three weeks has whole days instead.
    """
    cycle = 7 if np.ptp(days) >= 21 else 1 if np.ptp(days) >= 3 else 0
    if not cycle:
        return is_near
    first, last = days[is_near].min(), days[is_near].max()
    length = cycle * ((last - first) // cycle + 1)
    start = max(days.min(), (first + last - length) / 2)
    if start + length > days.max():
        return np.asarray(days > days.max() - length)
    return np.asarray((days >= start) & (days < start + length))

"""How new rows differ from the training rows, column by column."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from surefit.core.errors import counted, listed, quoted
from surefit.runtime.kernel import Array
from surefit.table.background import Background, bin_shares, level_shares
from surefit.table.features import Features
from surefit.table.schema import Schema

# By convention a population stability index above this is a large shift.
_LARGE_SHIFT = 0.25
_FEWEST_ROWS = 30
_MOST_LEVELS = 20
_MOST_COLUMNS_NAMED = 5
_FALSE_ALARM = 1e-4


def _stability_indices(expected: Array, found: Array, n_rows: int) -> Array:
    """Each row of shares' population stability index, less what chance could give."""
    # Half a row in every bin keeps an empty one from making the index infinite.
    before, after = expected + 0.5 / n_rows, found + 0.5 / n_rows
    indices = np.sum((after - before) * np.log(after / before), axis=1)
    n_bins = np.count_nonzero(expected + found, axis=1)
    return np.asarray(indices - chdtri(np.maximum(1, n_bins - 1), _FALSE_ALARM) / n_rows)


def _pooled(expected: Array, found: Array) -> Array:
    """Both sets of a category's shares, with the rare levels as one."""
    places = np.argsort(-expected, kind="stable").argsort().clip(max=_MOST_LEVELS)
    return np.array([np.bincount(places, each, _MOST_LEVELS + 1) for each in (expected, found)])


class Outlier(NamedTuple):
    """The first value of a number that is far outside its training range, and how many are."""

    n_rows: int
    value: float
    place: str


class Census(NamedTuple):
    """How many rows fall in each bin of each number, and have each level of each category."""

    n_rows: int
    in_bins: Array
    in_levels: list[Array]
    outliers: dict[int, Outlier]

    def plus(self, later: "Census") -> "Census":
        outliers = later.outliers | self.outliers
        for at in self.outliers.keys() & later.outliers.keys():
            n_rows = self.outliers[at].n_rows + later.outliers[at].n_rows
            outliers[at] = outliers[at]._replace(n_rows=n_rows)
        in_levels = list(map(np.add, self.in_levels, later.in_levels))
        return Census(self.n_rows + later.n_rows, self.in_bins + later.in_bins, in_levels, outliers)


def census_of(background: Background, features: Features, place_of: Callable[[int], str]) -> Census:
    """`place_of` says where the user will find a row."""
    n_rows, weights = features.n_rows, np.ones(features.n_rows)
    in_bins = bin_shares(features.numbers, weights, background.edges) * n_rows
    in_levels = [shares * n_rows for shares in level_shares(features, weights)]
    return Census(n_rows, in_bins, in_levels, _outliers(background, features.numbers, place_of))


def _outliers(
    background: Background, numbers: Array, place_of: Callable[[int], str]
) -> dict[int, Outlier]:
    """Values beyond the training range by more than that range's own width."""
    low, high = background.minimum, background.maximum
    with np.errstate(over="ignore"):
        is_far = (numbers < low - (high - low)) | (numbers > high + (high - low))
    firsts = {int(at): int(is_far[:, at].argmax()) for at in np.flatnonzero(is_far.any(axis=0))}
    return {
        at: Outlier(int(is_far[:, at].sum()), float(numbers[row, at]), place_of(row))
        for at, row in firsts.items()
    }


def _shifts(background: Background, schema: Schema, census: Census) -> dict[str, float]:
    """The index of each number and category. Dates are left out: they are meant to move on."""
    n_rows = census.n_rows
    of_numbers = _stability_indices(background.number_shares, census.in_bins / n_rows, n_rows)
    numbers = zip(schema.numbers, of_numbers.tolist(), strict=True)
    shifts = {number.name: index for number, index in numbers if number.name == number.column}
    levels = zip(schema.categories, background.level_shares, census.in_levels, strict=True)
    for column, expected, found in levels:
        before, after = _pooled(expected, found / n_rows)[:, None]
        shifts[column.name] = _stability_indices(before, after, n_rows).item()
    return shifts


def drift_warnings(background: Background, schema: Schema, census: Census) -> list[str]:
    warnings = []
    if census.n_rows >= _FEWEST_ROWS:
        indices = _shifts(background, schema, census)
        moved = sorted(
            (name for name in indices if indices[name] > _LARGE_SHIFT),
            key=lambda name: -indices[name],
        )
        if moved:
            warnings.append(
                f"The data has drifted from the training data in {listed(moved)} "
                f"(stability index up to {indices[moved[0]]:.2f}; over {_LARGE_SHIFT} is large). "
                "Scores and intervals may not hold."
            )
    far = [
        f"Column {quoted(number.name)} is far outside its training range of "
        f"{background.minimum[at]:.6g} to {background.maximum[at]:.6g} in "
        f"{counted(n_rows, 'row')}, such as {value:.6g} in {place}. Has its unit changed?"
        for at, (n_rows, value, place) in sorted(census.outliers.items())
        if (number := schema.numbers[at]).name == number.column
    ]
    return warnings + far[:_MOST_COLUMNS_NAMED]

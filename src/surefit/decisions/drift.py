"""How new rows differ from the training rows, column by column."""

from collections.abc import Callable
from typing import Any, NamedTuple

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


def stability_index(expected: Array, found: Array, n_rows: int) -> float:
    """The population stability index, less what chance could give on this many rows."""
    order = np.argsort(-expected, kind="stable")
    pooled = (
        np.append(shares[order[:_MOST_LEVELS]], shares[order[_MOST_LEVELS:]].sum())
        for shares in (expected, found)
    )
    before, after = next(pooled), next(pooled)
    is_seen = before + after > 0
    # Half a row in every bin keeps an empty one from making the index infinite.
    before, after = (shares[is_seen] + 0.5 / n_rows for shares in (before, after))
    index = np.sum((after - before) * np.log(after / before))
    return max(0.0, float(index - chdtri(max(1, len(before) - 1), _FALSE_ALARM) / n_rows))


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


def shifts(background: Background, schema: Schema, census: Census) -> dict[str, float]:
    """The index of each number and category. Dates are left out: they are meant to move on."""
    numbers = zip(schema.numbers, background.number_shares, census.in_bins, strict=True)
    levels = zip(schema.categories, background.level_shares, census.in_levels, strict=True)
    pairs: list[Any] = [
        (number.column, *rest) for number, *rest in numbers if number.name == number.column
    ]
    pairs += [(column.name, *rest) for column, *rest in levels]
    n_rows = census.n_rows
    return {name: stability_index(before, found / n_rows, n_rows) for name, before, found in pairs}


def drift_warnings(background: Background, schema: Schema, census: Census) -> list[str]:
    warnings = []
    if census.n_rows >= _FEWEST_ROWS:
        indices = shifts(background, schema, census)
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

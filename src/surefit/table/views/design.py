"""Features as a matrix of finite numbers, for linear models, kernels and networks.

The dense block holds, in this order and in the user's units: numbers, with the mean in place of
a missing one; a flag for each number that was missing in training; a sine and a cosine for each
calendar cycle; one column for each level of a category; target statistics. A table of complete
numbers is its own dense block, uncopied.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from surefit.core.stored import require, require_array, stored
from surefit.runtime.kernel import Array, kernel, read_only
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset, shared
from surefit.table.features import MISSING_CODE, Features
from surefit.table.schema import Schema
from surefit.table.views.moments import Moments, column_moments, number_moments
from surefit.table.views.target_statistics import LevelTable, level_statistics

MOST_DENSE_LEVELS = 32


class Design(NamedTuple):
    """The terms of a model: `dense` (float32 or float64, either order), then `sparse` (CSR)."""

    dense: Array
    sparse: Any

    @property
    def n_terms(self) -> int:
        return int(self.dense.shape[1] + (0 if self.sparse is None else self.sparse.shape[1]))


@stored
class Indicators:
    """One 0/1 term for each of a category's `codes`.

    `stand_in` is what the terms are for a missing or unseen level, if training saw no missing one:
    the levels' shares, which score the row as an average one.
    """

    category: int
    codes: Array
    stand_in: Array | None
    # The code of the level that was left out, if one was.
    reference: int = MISSING_CODE

    @property
    def when_missing(self) -> Array:
        return self.codes == MISSING_CODE if self.stand_in is None else self.stand_in

    def sparse(self, features: Features) -> Any:
        codes = features.codes[self.category]
        term_of_code = np.full(len(features.schema.categories[self.category].levels) + 1, -1)
        term_of_code[self.codes] = np.arange(len(self.codes))
        terms = term_of_code[codes]
        starts = np.concatenate([[0], np.cumsum(terms >= 0)])
        cells = (np.ones(starts[-1]), terms[terms >= 0], starts)
        return scipy.sparse.csr_array(cells, shape=(len(codes), len(self.codes)))

    def names(self, schema: Schema) -> list[str]:
        column = schema.categories[self.category]
        return [
            f"{column.name} = {column.levels[code - 1]}" if code else f"{column.name} is missing"
            for code in self.codes
        ]


@kernel
def _fill_levels(codes: Array, owners: Array, levels: Array, missing: Array, terms: Array) -> None:
    for term in range(len(levels)):
        given, level, stand_in = codes[owners[term]], levels[term], missing[term]
        for row in range(len(given)):
            terms[term, row] = stand_in if given[row] == MISSING_CODE else given[row] == level


@stored
class DesignEncoder:
    number_means: Array
    flagged_numbers: Array
    dense_indicators: tuple[Indicators, ...]
    level_tables: tuple[LevelTable, ...]
    sparse_indicators: tuple[Indicators, ...]
    # The period of each number that is a calendar cycle, and 0 for the others.
    periods: Array

    def __post_init__(self) -> None:
        require_array(self.number_means, np.float64, None)
        require_array(self.periods, np.float64, len(self.number_means))

    @cached_property
    def _adds_terms(self) -> bool:
        extras = len(self.flagged_numbers) + len(self.dense_indicators) + len(self.level_tables)
        return bool(extras or self.periods.any())

    def encode(self, features: Features, statistics: Sequence[Array] | None = None) -> Design:
        """Training rows bring their out-of-fold `statistics`."""
        require(features.numbers.shape[1] == len(self.number_means), "its columns do not match")
        dense = features.numbers
        if self._adds_terms or features.has_missing_numbers:
            statistics = statistics or [table.look_up(features) for table in self.level_tables]
            dense = self._dense_terms(features, statistics).T
        blocks = [each.sparse(features) for each in self.sparse_indicators]
        blocks += [features.sparse] if features.n_sparse else []
        if len(blocks) > 1:
            return Design(dense, scipy.sparse.hstack(blocks, format="csr"))
        return Design(dense, blocks[0] if blocks else None)

    @cached_property
    def _level_terms(self) -> tuple[Array, Array, Array]:
        """For each dense level: its category, its code, and its value in a row that has none."""
        each = self.dense_indicators
        owners = np.array([one.category for one in each for _ in one.codes], np.int64)
        levels = np.concatenate([one.codes for one in each], dtype=np.int32)
        missing = np.concatenate([one.when_missing for one in each], dtype=np.float64)
        require(owners.shape == levels.shape == missing.shape, "its levels do not match")
        require(owners.min(initial=0) >= 0, "an index is out of range")
        return owners, levels, missing

    def _dense_terms(self, features: Features, statistics: Sequence[Array]) -> Array:
        """As (terms, rows)."""
        numbers = self._number_terms(features.numbers.T)
        first = sum(map(len, numbers))
        last = first + (len(self._level_terms[0]) if self.dense_indicators else 0)
        terms = np.empty((last + sum(map(len, statistics)), features.n_rows))
        np.concatenate(numbers, out=terms[:first])
        if last > first:
            require(self._level_terms[0].max() < len(features.codes), "its columns do not match")
            _fill_levels(read_only(features.codes), *self._level_terms, terms[first:last])
        if statistics:
            np.concatenate(statistics, out=terms[last:])
        return terms

    def _number_terms(self, numbers: Array) -> list[Array]:
        missing, cyclic = np.isnan(numbers), self.periods > 0
        if not cyclic.any():
            return [
                np.where(missing, self.number_means[:, None], numbers),
                missing[self.flagged_numbers],
            ]
        angles = numbers[cyclic] * (2 * np.pi / self.periods[cyclic, None])
        plain = numbers[~cyclic].astype(np.float64, copy=False)
        np.copyto(plain, self.number_means[~cyclic, None], where=missing[~cyclic])
        waves = [np.where(missing[cyclic], 0.0, wave(angles)) for wave in (np.sin, np.cos)]
        return [plain, missing[self.flagged_numbers], *waves]

    def is_indicator(self) -> Array:
        """For each dense term, whether it is a flag, a level or a wave: already of unit size."""
        n_plain, n_cycles = int((self.periods == 0).sum()), int((self.periods > 0).sum())
        n_levels = sum(len(each.codes) for each in self.dense_indicators)
        n_statistics = sum(len(table.values) for table in self.level_tables)
        counts = [n_plain, len(self.flagged_numbers) + 2 * n_cycles + n_levels, n_statistics]
        return np.repeat([False, True, False], counts)

    def term_names(self, schema: Schema) -> list[str]:
        cycles = [number.name for number in schema.numbers if number.period]
        names = [number.name for number in schema.numbers if not number.period]
        names += [f"{schema.numbers[number].name} is missing" for number in self.flagged_numbers]
        names += [f"{wave}({name})" for wave in ("sin", "cos") for name in cycles]
        names += [name for each in self.dense_indicators for name in each.names(schema)]
        for table in self.level_tables:
            name = schema.categories[table.category].name
            names += [f"{name}: target mean {at}" for at in range(1, len(table.values))]
            names.append(f"{name}: log frequency")
        names += [name for each in self.sparse_indicators for name in each.names(schema)]
        names += [f"column_{position + 1}" for position in range(schema.sparse_width)]
        for column in schema.of_kind("text"):
            names += [f"{column.name} has {word}" for word in column.levels]
        return names

    def reference_levels(self, schema: Schema) -> list[str]:
        """The names of the levels that have no term, against which the others are measured."""
        names = []
        for each in (*self.dense_indicators, *self.sparse_indicators):
            column = schema.categories[each.category]
            if each.reference != MISSING_CODE:
                names.append(f"{column.name} = {column.levels[each.reference - 1]}")
        return names


class DesignView(NamedTuple):
    encoder: DesignEncoder
    design: Design

    def moments(self, data: Dataset, run: Run) -> Moments:
        """Of the dense block."""
        if self.design.dense is data.features.numbers:
            return number_moments(data, run)
        return column_moments(self.design.dense, data.weights, run)


def _indicators(data: Dataset, category: int, drop_reference: bool) -> Indicators:
    shares = np.bincount(data.features.codes[category], data.weights) / data.weights.sum()
    codes, reference = np.flatnonzero(shares), MISSING_CODE
    if drop_reference:
        # The first level is the reference, as in R and statsmodels.
        reference = int(codes[min(int(codes[0] == MISSING_CODE), len(codes) - 1)])
        codes = codes[codes != reference]
    return Indicators(category, codes, None if shares[MISSING_CODE] else shares[codes], reference)


@shared
def design_view(
    data: Dataset, run: Run, *, summarise_levels: bool = False, drop_reference: bool = False
) -> DesignView:
    """The training rows as a design matrix.

    summarise_levels: a category with many levels becomes target statistics in the dense block,
        rather than one sparse term a level.
    drop_reference: leave out one level of each category, so that the terms are not collinear
        with an intercept.
    """
    features, schema = data.features, data.features.schema
    sizes = [len(column.levels) for column in schema.categories]
    few = [category for category, size in enumerate(sizes) if size <= MOST_DENSE_LEVELS]
    many = [category for category, size in enumerate(sizes) if size > MOST_DENSE_LEVELS]
    fitted = [level_statistics(data, run, category) for category in many if summarise_levels]
    moments = number_moments(data, run)
    periods = np.array([number.period for number in schema.numbers], np.float64)
    encoder = DesignEncoder(
        number_means=moments.mean,
        flagged_numbers=np.flatnonzero(moments.has_missing & (periods == 0)),
        dense_indicators=tuple(_indicators(data, each, drop_reference) for each in few),
        level_tables=tuple(table for table, _ in fitted),
        sparse_indicators=tuple(
            _indicators(data, each, drop_reference) for each in many if not summarise_levels
        ),
        periods=periods,
    )
    return DesignView(encoder, encoder.encode(features, [values for _, values in fitted]))

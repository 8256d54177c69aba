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
from surefit.runtime.parts import Absent, Parts, summed
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset, shared
from surefit.table.features import MISSING_CODE, Features
from surefit.table.limits import require_memory
from surefit.table.schema import Schema
from surefit.table.views.moments import Moments, column_moments, merged_moments, number_moments
from surefit.table.views.target_statistics import LevelTable, level_statistics

MOST_DENSE_LEVELS = 32


class Design(NamedTuple):
    """The terms of a model: `dense` (float32 or float64, either order), then `sparse` (CSR)."""

    dense: Array
    sparse: Any

    @property
    def n_terms(self) -> int:
        return int(self.dense.shape[1] + (0 if self.sparse is None else self.sparse.shape[1]))

    @property
    def parts(self) -> Parts | None:
        return None

    def take(self, rows: Array) -> "Design":
        return Design(self.dense[rows], None if self.sparse is None else self.sparse[rows])

    def select(self, dense: Array, sparse: Array) -> "Design":
        """The terms at these rising positions in each block."""
        return Design(
            self.dense if len(dense) == self.dense.shape[1] else self.dense[:, dense],
            self.sparse[:, sparse] if len(sparse) else None,
        )

    def gathered(self, run: Run) -> "Design":
        """These rows in this process's memory."""
        return self

    def for_many_passes(self) -> "Design":
        """The same terms. Parts then build theirs once, and not for each question."""
        return self


class DesignInParts(Design):
    """The stand-in for rows that lie in parts. Both blocks are `Absent`."""

    _parts: Parts

    def __new__(cls, dense: Any, sparse: Any, parts: Parts) -> "DesignInParts":
        design = super().__new__(cls, dense, sparse)
        design._parts = parts
        return design

    @property
    def parts(self) -> Parts:
        return self._parts

    def _shaped(self, parts: Parts, n_rows: int, n_dense: int, n_sparse: int) -> Design:
        dense, sparse = Absent((n_rows, n_dense), self.dense.dtype), None
        if n_sparse:
            n_stored = self.sparse.nnz * n_rows * n_sparse // self.sparse.size
            sparse = Absent((n_rows, n_sparse), np.float64, n_stored)
        return DesignInParts(dense, sparse, parts)

    def take(self, rows: Array) -> Design:
        picks, n_dense = self.parts.picking(rows), self.dense.shape[1]
        parts = picks.build(Design.take, self, picks)
        return self._shaped(parts, len(rows), n_dense, self.n_terms - n_dense)

    def select(self, dense: Array, sparse: Array) -> Design:
        parts = self.parts.build(Design.select, self, dense, sparse)
        return self._shaped(parts, len(self.dense), len(dense), len(sparse))

    def gathered(self, run: Run) -> Design:
        require_memory(16 * self.dense.size, "Bringing these rows to one process")
        dense, sparse = zip(*self.parts.collect(run, Design.gathered, self, run), strict=True)
        return Design(
            np.concatenate(dense),
            None if self.sparse is None else scipy.sparse.vstack(sparse, "csr"),
        )

    def for_many_passes(self) -> Design:
        kept = self.parts.build(Design.for_many_passes, self, keep=True)
        return DesignInParts(self.dense, self.sparse, kept)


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

    def terms_of(self, features: Features) -> Array:
        """The term that is 1 in each row, or -1 if none is."""
        term_of_code = np.full(len(features.schema.categories[self.category].levels) + 1, -1)
        term_of_code[self.codes] = np.arange(len(self.codes))
        return term_of_code.take(features.codes[self.category])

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
        if not self.keeps_numbers_of(features):
            statistics = statistics or [table.look_up(features) for table in self.level_tables]
            dense = self._dense_terms(features, statistics).T
        return Design(dense, self.sparse_terms(features))

    def sparse_terms(self, features: Features) -> Any:
        if not self.sparse_indicators:
            return features.sparse if features.n_sparse else None
        terms = np.array([each.terms_of(features) for each in self.sparse_indicators]).T
        firsts = np.cumsum([0, *(len(each.codes) for each in self.sparse_indicators)])
        has_term = terms >= 0
        starts = np.append(0, np.cumsum(has_term.sum(axis=1)))
        cells = np.ones(starts[-1]), (terms + firsts[:-1])[has_term], starts
        levels = scipy.sparse.csr_array(cells, shape=(len(terms), firsts[-1]))
        return (
            scipy.sparse.hstack([levels, features.sparse], "csr") if features.n_sparse else levels
        )

    def keeps_numbers_of(self, features: Features) -> bool:
        """Whether their numbers are the dense block as they stand."""
        return not (self._adds_terms or features.has_missing_numbers)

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
        return _dense_moments(self.design, data.weights, run)


def plain_view(numbers: Array, means: Array) -> DesignView:
    """The `design_view` of a table of complete numbers, whose `means` are already known."""
    encoder = DesignEncoder(means, np.empty(0, np.int64), (), (), (), np.zeros(len(means)))
    return DesignView(encoder, Design(numbers, None))


@summed(merged_moments, by_row=["weights"])
def _dense_moments(design: Design, weights: Array, run: Run) -> Moments:
    return column_moments(design.dense, weights, run)


@summed()
def _level_weights(data: Dataset, categories: list[int], run: Run) -> tuple[Array, ...]:
    codes, columns = data.features.codes, data.features.schema.categories
    return tuple(
        np.bincount(codes[each], data.weights, len(columns[each].levels) + 1) for each in categories
    )


def _indicators(category: int, weights: Array, drop_reference: bool) -> Indicators:
    shares = weights / weights.sum()
    codes, reference = np.flatnonzero(shares), MISSING_CODE
    if drop_reference:
        # The first level is the reference, as in R and statsmodels.
        reference = int(codes[min(int(codes[0] == MISSING_CODE), len(codes) - 1)])
        codes = codes[codes != reference]
    return Indicators(category, codes, None if shares[MISSING_CODE] else shares[codes], reference)


@summed()
def _count_sparse_cells(features: Features, encoder: DesignEncoder, run: Run) -> int:
    return int(encoder.sparse_terms(features).nnz)


def _encoded(features: Features, encoder: DesignEncoder, run: Run, *statistics: Any) -> Design:
    if features.parts is None:
        return encoder.encode(features, statistics)
    dense: Any = features.numbers
    if not encoder.keeps_numbers_of(features):
        dense = Absent((features.n_rows, len(encoder.is_indicator())), np.float64)
    sparse = None
    if features.n_sparse or encoder.sparse_indicators:
        width = features.n_sparse + sum(len(each.codes) for each in encoder.sparse_indicators)
        n_stored = _count_sparse_cells(features, encoder, run)
        sparse = Absent((features.n_rows, width), np.float64, n_stored)
    parts = features.parts.build(_encoded, features, encoder, run, *statistics)
    return DesignInParts(dense, sparse, parts)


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
    spelt_out, moments = few if summarise_levels else few + many, number_moments(data, run)
    weights = _level_weights(data, spelt_out, run) if spelt_out else ()
    indicators = tuple(
        _indicators(*each, drop_reference) for each in zip(spelt_out, weights, strict=True)
    )
    periods = np.array(schema.periods, np.float64)
    encoder = DesignEncoder(
        number_means=moments.mean,
        flagged_numbers=np.flatnonzero(moments.has_missing & (periods == 0)),
        dense_indicators=indicators[: len(few)],
        level_tables=tuple(table for table, _ in fitted),
        sparse_indicators=indicators[len(few) :],
        periods=periods,
    )
    return DesignView(encoder, _encoded(features, encoder, run, *(values for _, values in fitted)))

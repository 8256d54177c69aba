"""Which distribution naive Bayes gives each column, and how the column is read for it."""

from functools import cached_property
from typing import Any, get_args

import numpy as np
import scipy.sparse

from surefit.core.errors import InputError, quoted, unknown_name
from surefit.core.stored import require, require_array, require_indices, stored
from surefit.learners.bayes.settings import Distribution, NaiveBayesSettings
from surefit.learners.linear.centring import UNCENTRED, SparseCentre
from surefit.learners.linear.terms import Terms
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.parts import summed
from surefit.runtime.run import Run
from surefit.runtime.shards import merge_shards, shards_of
from surefit.table.dataset import Dataset
from surefit.table.features import MISSING_CODE, Features
from surefit.table.frames import positional_names
from surefit.table.schema import Schema
from surefit.table.views.design import Design
from surefit.table.views.moments import Moments, number_moments

DISTRIBUTIONS: tuple[Distribution, ...] = get_args(Distribution)
GAUSSIAN, BERNOULLI, CATEGORICAL, MULTINOMIAL = range(4)
_UNDECIDED = -1
_MOST_NUMERIC_LEVELS = 10_000
_GLANCED_ROWS = 32


@kernel
def _binarise(tile: Array, columns: Array) -> None:
    for row in range(len(tile)):
        for at in range(len(columns)):
            value = tile[row, unsigned(columns[at])]
            tile[row, unsigned(columns[at])] = 1.0 * (value > 0) if value == value else value


@stored
class Readings:
    """How each number, and then each sparse column, becomes the x of its distribution.

    A number is (value - centre) / scale, and a Bernoulli column then says whether that is above 0.
    `levels` has the sorted values of each categorical number. A sparse column is read as it is,
    unless it is Gaussian and has a `sparse_centre`.
    """

    kinds: Array
    centre: Array
    scale: Array
    levels: tuple[Array, ...]
    sparse_centre: SparseCentre = UNCENTRED

    def __post_init__(self) -> None:
        require_array(self.kinds, np.int64, None)
        require_indices(self.kinds, len(DISTRIBUTIONS))
        require_array(self.centre, np.float64, None)
        require_array(self.scale, np.float64, len(self.centre))

    @cached_property
    def _binary_columns(self) -> Array:
        return 1 + np.flatnonzero(self.kinds[: len(self.centre)] == BERNOULLI)

    @cached_property
    def has_gaussian(self) -> tuple[bool, bool]:
        """Among the numbers, and among the sparse columns."""
        numbers, sparse = np.split(self.kinds == GAUSSIAN, [len(self.centre)])
        return bool(numbers.any()), bool(sparse.any())

    @cached_property
    def _has_binary_sparse(self) -> bool:
        return bool((self.kinds[len(self.centre) :] == BERNOULLI).any())

    def terms(self, features: Features) -> Terms:
        require(features.numbers.shape[1] == len(self.centre), "its columns do not match")
        return Terms(Design(features.numbers, None), self.centre, self.scale)

    def tile(self, terms: Terms, rows: Array) -> Array:
        """These rows' x for each number, after a first column of ones. Missing ones stay NaN."""
        tile = terms.tile(rows)
        _binarise(tile, self._binary_columns)
        return tile

    def sparse(self, features: Features) -> Any:
        matrix = self.sparse_centre.subtracted_from(features.sparse)
        if not self._has_binary_sparse:
            return matrix
        is_binary = (self.kinds[len(self.centre) :] == BERNOULLI)[matrix.indices]
        cells = np.where(is_binary, matrix.data > 0, matrix.data), matrix.indices, matrix.indptr
        return scipy.sparse.csr_array(cells, shape=matrix.shape)

    def codes(self, features: Features) -> list[Array]:
        """Of the categories, and then of the categorical numbers."""
        codes = list(features.codes)
        if self.levels:
            columns = np.flatnonzero(self.kinds == CATEGORICAL)
            for at, levels in zip(columns, self.levels, strict=True):
                places = np.searchsorted(levels, values := features.numbers[:, at])
                is_known = np.append(levels, np.nan)[places] == values
                codes.append(np.where(is_known, places + 1, MISSING_CODE))
        return codes


def column_names(schema: Schema) -> list[str]:
    """For each number and sparse column. The words of a text all go by its name."""
    words = [column.name for column in schema.of_kind("text") for _ in column.levels]
    return (
        [number.name for number in schema.numbers] + positional_names(schema.sparse_width) + words
    )


def _chosen_kinds(features: Features, wanted: Any) -> Array:
    kinds = np.full(features.numbers.shape[1] + features.n_sparse, _UNDECIDED)
    if isinstance(wanted, str):
        n_without_words = features.numbers.shape[1] + features.schema.sparse_width
        kinds[:n_without_words] = DISTRIBUTIONS.index(wanted)
    elif wanted:
        names = np.array(column_names(features.schema), object)
        categories = [column.name for column in features.schema.categories]
        for name, distribution in wanted.items():
            if name in categories and distribution != "categorical":
                raise InputError(
                    f"Column {quoted(name)} is a category, so it is not {distribution}."
                )
            if name not in categories and name not in names:
                raise unknown_name("column", name, dict.fromkeys([*names, *categories]))
            kinds[names == name] = DISTRIBUTIONS.index(distribution)
    if (kinds[features.numbers.shape[1] :] == CATEGORICAL).any():
        raise InputError('Words and sparse columns cannot be categorical. Try "bernoulli".')
    return kinds


@summed(np.fmax)
def _minus_lowest_and_highest(features: Features, columns: Array, run: Run) -> Array:
    numbers = features.numbers

    def answer(rows: slice) -> Array:
        block = numbers[rows] if len(columns) == numbers.shape[1] else numbers[rows, columns]
        return np.array([-np.fmin.reduce(block, axis=0), np.fmax.reduce(block, axis=0)], np.float64)

    return merge_shards(run, shards_of(len(numbers), len(columns)), answer, np.fmax)


def _extremes(features: Features, columns: Array, run: Run) -> tuple[Array, Array]:
    ends = _minus_lowest_and_highest(features, columns, run) if len(columns) else np.empty((2, 0))
    return -ends[0], ends[1]


@summed(np.union1d)
def _sparse_with_negatives(features: Features, run: Run) -> Array:
    matrix = features.sparse
    if matrix.data.min(initial=0) >= 0:
        return np.empty(0, np.int64)
    return np.flatnonzero(np.bincount(matrix.indices[matrix.data < 0]))


def _first_values(*values: Array) -> Array:
    """The distinct ones in order, but no more than show that there are too many."""
    distinct = np.unique(np.concatenate(values)).astype(np.float64)
    return np.array(distinct[~np.isnan(distinct)][: _MOST_NUMERIC_LEVELS + 1])


@summed(_first_values)
def _values_of(features: Features, column: int, run: Run) -> Array:
    return _first_values(features.numbers[:, column])


def _two_valued(features: Features, moments: Moments, run: Run) -> Array:
    """The point between each column's two values; NaN for a column with more or fewer."""
    if features.parts is None:
        glance = features.numbers[:_GLANCED_ROWS]
    else:
        glance = features.take(np.arange(min(features.n_rows, _GLANCED_ROWS))).gathered(run).numbers
    glance = np.ascontiguousarray(glance)
    is_between = (np.fmin.reduce(glance) < glance) & (glance < np.fmax.reduce(glance))
    maybe = np.flatnonzero(~is_between.any(axis=0) & (moments.spread > 0))
    low, high = _extremes(features, maybe, run)
    mean, spread = moments.mean[maybe], moments.spread[maybe]
    # Only with all values at the two ends does a variance reach this bound.
    is_at_bound = (high - mean) / spread * ((mean - low) / spread) < 1 + 1e-9
    middles = np.full(glance.shape[1], np.nan)
    middles[maybe[is_at_bound]] = (low / 2 + high / 2)[is_at_bound]
    return middles


def choose_readings(data: Dataset, settings: NaiveBayesSettings, run: Run) -> Readings:
    features, moments = data.features, number_moments(data, run)
    numbers, kinds = features.numbers, _chosen_kinds(features, settings.distributions)
    of_numbers, of_sparse = np.split(kinds, [numbers.shape[1]])
    middles = _two_valued(features, moments, run)
    np.copyto(of_numbers, np.where(np.isnan(middles), GAUSSIAN, BERNOULLI), where=of_numbers < 0)
    signed = _sparse_with_negatives(features, run) if features.n_sparse else np.empty(0, np.int64)
    of_sparse[of_sparse == _UNDECIDED] = GAUSSIAN if len(signed) else MULTINOMIAL
    lowest = _extremes(features, np.flatnonzero(of_numbers == MULTINOMIAL), run)[0]
    if (lowest < 0).any() or (of_sparse[signed] == MULTINOMIAL).any():
        raise InputError("A multinomial column holds counts, which cannot be negative.")
    levels = []
    for column in np.flatnonzero(of_numbers == CATEGORICAL).tolist():
        values = _values_of(features, column, run)
        if len(values) > _MOST_NUMERIC_LEVELS:
            name, most = quoted(features.schema.numbers[column].name), _MOST_NUMERIC_LEVELS
            raise InputError(f"Column {name} has over {most:,} values: too many to be categorical.")
        levels.append(values)
    is_gaussian = of_numbers == GAUSSIAN
    thresholds = np.nan_to_num(middles) * (of_numbers == BERNOULLI)
    centre = np.where(is_gaussian, moments.mean, thresholds)
    scale = np.where(is_gaussian, moments.scale, 1.0)
    return Readings(kinds, centre, scale, tuple(levels), _gaussian_centre(features, of_sparse, run))


def _gaussian_centre(features: Features, of_sparse: Array, run: Run) -> SparseCentre:
    if GAUSSIAN not in of_sparse:
        return UNCENTRED
    centre = SparseCentre.of(features, run)
    is_gaussian = of_sparse[centre.columns] == GAUSSIAN
    return SparseCentre(centre.columns[is_gaussian], centre.values[is_gaussian])

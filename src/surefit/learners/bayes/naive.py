"""Naive Bayes, with a distribution for each column.

A Gaussian, Bernoulli or multinomial column adds a + b x + c x² to a class's score, so the three
share their sums and their prediction. A categorical column adds an entry of a table.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from surefit.core.stored import require_array, stored
from surefit.learners.bayes.classes import as_outputs, class_log_priors, sparse_class_sums
from surefit.learners.bayes.readings import (
    BERNOULLI,
    DISTRIBUTIONS,
    GAUSSIAN,
    MULTINOMIAL,
    Readings,
    choose_readings,
    column_names,
)
from surefit.learners.bayes.settings import Distribution, NaiveBayesSettings
from surefit.learners.linear.tiles import numbers_of, tiles_of
from surefit.learners.model import Model
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.parts import summed
from surefit.runtime.run import Run
from surefit.runtime.shards import blocks_for_threads, merge_shards, shards_of
from surefit.runtime.simd import select
from surefit.table.dataset import Dataset
from surefit.table.features import MISSING_CODE, Features
from surefit.table.schema import Schema


@stored
class NaiveBayesModel(Model):
    """`weights` is (power of x, outputs, columns), and each of `tables` is (outputs, codes)."""

    readings: Readings
    offsets: Array
    weights: Array
    tables: tuple[Array, ...]

    def __post_init__(self) -> None:
        require_array(self.offsets, np.float64, None)
        require_array(self.weights, np.float64, 3, len(self.offsets), len(self.readings.kinds))
        for table in self.tables:
            require_array(table, np.float64, len(self.offsets), None)

    @cached_property
    def _by_column(self) -> Array:
        return np.ascontiguousarray(self.weights.transpose(0, 2, 1))

    @cached_property
    def _constants(self) -> tuple[Array, Array]:
        """What a row scores before its values are read: if complete, and if it may have gaps."""
        of_sparse = self.offsets + self.weights[0, :, len(self.readings.centre) :].sum(axis=1)
        return self.offsets + self.weights[0].sum(axis=1), of_sparse

    def _of_numbers(self, values: Array, has_missing: bool) -> Array:
        weights = self._by_column[:, : values.shape[1]]
        of_presence: Any = 0
        if has_missing:
            missing = np.isnan(values)
            values[missing], of_presence = 0, ~missing @ weights[0]
        scores = values @ weights[1] + of_presence
        return scores + np.square(values) @ weights[2] if self.readings.has_gaussian[0] else scores

    def scores(self, features: Features, run: Run) -> Array:
        readings, n_numbers = self.readings, len(self.readings.centre)
        terms, has_missing = readings.terms(features), features.has_missing_numbers
        scores = np.full((features.n_rows, len(self.offsets)), self._constants[has_missing])

        def add_numbers(shard: slice) -> None:
            rows = numbers_of(shard)
            for part in tiles_of(len(rows), terms.count, run, for_square=False):
                values = readings.tile(terms, rows[part])[:, 1:]
                scores[shard][part] += self._of_numbers(values, has_missing)

        if n_numbers:
            run.map(add_numbers, blocks_for_threads(features.n_rows, 3 * n_numbers, run.threads))
        if features.n_sparse:
            sparse = readings.sparse(features)
            scores += sparse @ self._by_column[1, n_numbers:]
            if readings.has_gaussian[1]:
                scores += sparse.power(2) @ self._by_column[2, n_numbers:]
        for table, codes in zip(self.tables, readings.codes(features), strict=True):
            scores += table.T.take(codes, axis=0)
        return scores

    def distributions(self, schema: Schema) -> dict[str, Distribution]:
        named = zip(column_names(schema), self.readings.kinds.tolist(), strict=True)
        found = {name: DISTRIBUTIONS[kind] for name, kind in named}
        return found | {column.name: "categorical" for column in schema.categories}


class _Sums(NamedTuple):
    """Weighted sums of x**0, x and x**2, each as (classes, columns)."""

    counts: Array
    firsts: Array
    seconds: Array


@kernel
def _add_powers(tile: Array, classes: Array, weights: Array, sums: Array) -> None:
    """Add x**0, x and x**2 to each row's class, skipping NaN and the tile's first column."""
    for row in range(len(tile)):
        label, weight = unsigned(classes[row]), weights[row]
        for column in range(unsigned(sums.shape[2])):
            value = tile[row, column + unsigned(1)]
            share, value = select(value == value, weight, 0.0), select(value == value, value, 0.0)
            sums[0, label, column] += share
            sums[1, label, column] += weight * value
            sums[2, label, column] += weight * value * value


@summed()
def _class_sums(data: Dataset, readings: Readings, run: Run) -> tuple[Array, ...]:
    """The powers that make `_Sums`, and then each categorical column's (classes, codes)."""
    features, n_numbers = data.features, len(readings.centre)
    terms, sums = readings.terms(features), np.zeros((3, data.n_classes, len(readings.kinds)))

    def of_numbers(shard: slice) -> Array:
        own, rows = np.zeros((3, data.n_classes, n_numbers)), numbers_of(shard)
        classes, weights = data.target[shard], data.weights[shard]
        for part in tiles_of(len(rows), terms.count, run, for_square=False):
            _add_powers(readings.tile(terms, rows[part]), classes[part], weights[part], own)
        return own

    if n_numbers:
        sums[..., :n_numbers] = merge_shards(run, terms.shards(), of_numbers)
    if features.n_sparse:
        sums[0, :, n_numbers:] = np.bincount(data.target, data.weights, data.n_classes)[:, None]
        sparse = readings.sparse(features)
        for power in (1, 2)[: 1 + readings.has_gaussian[1]]:
            raised = sparse.power(2) if power == 2 else sparse
            sums[power, :, n_numbers:] = sparse_class_sums(raised, data, run)
    sizes = [len(column.levels) for column in features.schema.categories]
    sizes += map(len, readings.levels)
    categorical = zip(readings.codes(features), sizes, strict=True)
    return sums, *(_code_weights(codes, size + 1, data, run) for codes, size in categorical)


def _code_weights(codes: Array, n_codes: int, data: Dataset, run: Run) -> Array:
    def answer(rows: slice) -> Array:
        cells = data.target[rows] * n_codes + codes[rows]
        return np.bincount(cells, data.weights[rows], data.n_classes * n_codes)

    return merge_shards(run, shards_of(data.n_rows, 4), answer).reshape(data.n_classes, n_codes)


def _gaussian_weights(sums: _Sums, smoothing: float) -> Array:
    # A class that never shows a column is taken to be like all rows in it.
    counts, firsts, seconds = (np.where(sums.counts > 0, each, each.sum(axis=0)) for each in sums)
    with np.errstate(divide="ignore", invalid="ignore"):
        middle, square = (each.sum(axis=0) / sums.counts.sum(axis=0) for each in sums[1:])
        means, overall = firsts / counts, square - middle**2
        within = np.maximum(seconds / counts - means**2, 0)
        # With no spread, a class would win every row that has its value, however common that is.
        pooled = np.sum(within * sums.counts, axis=0) / sums.counts.sum(axis=0)
        variances = np.where(within > 1e-12 * overall, within, pooled) + smoothing * overall
        weights = np.array([-(means**2) - variances * np.log(variances), 2 * means, 0 * means - 1])
        return np.where(overall > 1e-12 * square, weights / (2 * variances), 0)


def _weights(sums: _Sums, kinds: Array, settings: NaiveBayesSettings) -> Array:
    weights, alpha = np.zeros((3, *sums.counts.shape)), settings.alpha
    for kind in np.flatnonzero(np.bincount(kinds, minlength=1)):
        columns: Any = slice(None) if (kinds == kind).all() else np.flatnonzero(kinds == kind)
        own = _Sums(*(each[:, columns] for each in sums))
        if kind == GAUSSIAN:
            weights[:, :, columns] = _gaussian_weights(own, settings.var_smoothing)
        elif kind == BERNOULLI:
            zeros = np.maximum(own.counts - own.firsts, 0) + alpha
            weights[0][:, columns] = np.log(zeros / (own.counts + 2 * alpha))
            weights[1][:, columns] = np.log((own.firsts + alpha) / zeros)
        elif kind == MULTINOMIAL:
            smoothed = own.firsts + alpha
            weights[1][:, columns] = np.log(smoothed / smoothed.sum(axis=1, keepdims=True))
    return weights


def _table(counts: Array, alpha: float) -> Array:
    """Log probabilities as (classes, codes). A level that these rows lack says nothing."""
    seen, table = counts.sum(axis=0) > 0, np.zeros(counts.shape)
    seen[MISSING_CODE] = False
    smoothed = counts[:, seen] + alpha
    table[:, seen] = np.log(smoothed / smoothed.sum(axis=1, keepdims=True))
    return table


def fit_naive_bayes(data: Dataset, settings: NaiveBayesSettings, run: Run) -> NaiveBayesModel:
    offsets, readings = class_log_priors(data, settings), choose_readings(data, settings, run)
    sums, *counts = _class_sums(data, readings, run)
    weights = _weights(_Sums(*sums), readings.kinds, settings)
    tables = (as_outputs(_table(each, settings.alpha)) for each in counts)
    weights = np.array(list(map(as_outputs, weights)))
    return NaiveBayesModel(readings, as_outputs(offsets), weights, tuple(tables))

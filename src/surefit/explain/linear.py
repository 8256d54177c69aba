"""Shapley values of a linear model: each coefficient times its term's distance from the mean."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from surefit.explain.players import players_of
from surefit.explain.result import TRAINING_ROWS, Contributions, Reference, needed, require_room
from surefit.learners.linear.model import LinearModel
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.runtime.shards import blocks_for_threads
from surefit.table.features import Features
from surefit.table.schema import Schema
from surefit.table.views.design import DesignEncoder
from surefit.table.views.target_statistics import categories_behind


class LinearForm(NamedTuple):
    """A model whose scores are `intercepts` plus `coefficients` (outputs, terms) times its terms.

    encode: the terms of some rows, as a dense block and then a sparse one or None.
    players: of each term.
    training_means: of each term, if the model knows them.
    """

    encode: Callable[[Features], tuple[Array, Any]]
    coefficients: Array
    intercepts: Array
    players: Array
    training_means: Array | None = None


def describe_linear(model: LinearModel, schema: Schema) -> LinearForm:
    players, means = _term_players(model.encoder, schema), _training_means(model.encoder, schema)
    return LinearForm(model.encoder.encode, model.coefficients, model.intercepts, players, means)


def linear_contributions(
    form: LinearForm, features: Features, reference: Reference | None, run: Run
) -> Contributions:
    if form.training_means is not None and (reference is None or reference.is_stand_in):
        means, against = form.training_means, TRAINING_ROWS
    else:
        reference = needed(reference)
        blocks = [block for block in form.encode(reference.rows) if block is not None]
        sums = np.concatenate([block.sum(axis=0, dtype=np.float64) for block in blocks])
        means, against = sums / reference.rows.n_rows, reference.title
    if features.schema.sparse_width:
        values = _of_sparse_input(form, features, means)
    else:
        values = list(_of_table(form, features, means, run))
    return Contributions(tuple(values), form.intercepts + form.coefficients @ means, True, against)


def _training_means(encoder: DesignEncoder, schema: Schema) -> Array | None:
    """The mean of every term, if the encoder happens to know them all."""
    indicators = (*encoder.dense_indicators, *encoder.sparse_indicators)
    shares = [each.stand_in for each in indicators if each.stand_in is not None]
    has_derived_terms = (
        len(encoder.flagged_numbers) or encoder.periods.any() or encoder.level_tables
    )
    has_sparse_terms = schema.sparse_width or schema.of_kind("text")
    if has_derived_terms or has_sparse_terms or len(shares) < len(indicators):
        return None
    return np.concatenate([encoder.number_means, *shares])


def _term_players(encoder: DesignEncoder, schema: Schema) -> Array:
    numbers, categories, sparse = players_of(schema)
    cycles = numbers[encoder.periods > 0]
    owners = [each.category for each in encoder.dense_indicators for _ in each.codes]
    owners += categories_behind(encoder.level_tables)
    owners += [each.category for each in encoder.sparse_indicators for _ in each.codes]
    plain, flags = numbers[encoder.periods == 0], numbers[encoder.flagged_numbers]
    return np.concatenate([plain, flags, cycles, cycles, categories[owners], sparse])


def _gatherers(form: LinearForm, width: int) -> list[Any]:
    """For each output, a matrix that weighs the terms by their coefficients and sums by column."""
    cells, shape = (np.arange(len(form.players)), form.players), (len(form.players), width)
    return [scipy.sparse.csr_array((slopes, cells), shape) for slopes in form.coefficients]


def _of_table(form: LinearForm, features: Features, means: Array, run: Run) -> Array:
    """(outputs, rows, columns)."""
    width, n_outputs = features.schema.width, len(form.intercepts)
    require_room(features.n_rows, n_outputs * width)
    is_one_to_one = np.array_equal(form.players, np.arange(width))
    gatherers = [] if is_one_to_one else _gatherers(form, width)
    values = np.empty((n_outputs, width, features.n_rows)).transpose(0, 2, 1)

    def fill(rows: slice) -> None:
        dense, sparse = form.encode(features.take(rows))
        n_dense = dense.shape[1]
        if is_one_to_one:
            dense = dense if sparse is None else np.hstack([dense, sparse.toarray()])
            np.multiply(dense - means, form.coefficients[:, None], out=values[:, rows])
        for into, gatherer in zip(values[:, rows], gatherers, strict=False):
            into[:] = (dense - means[:n_dense]) @ gatherer[:n_dense]
            if sparse is not None:
                of_sparse = gatherer[n_dense:]
                into += (sparse @ of_sparse).toarray() - means[n_dense:] @ of_sparse

    run.map(fill, blocks_for_threads(features.n_rows, 4 * n_outputs * width, run.threads))
    return values


def _of_sparse_input(form: LinearForm, features: Features, means: Array) -> list[Any]:
    n_rows, terms = features.n_rows, form.encode(features)[1]
    require_room(
        n_rows, len(form.intercepts) * (np.count_nonzero(means) + terms.nnz / (n_rows or 1))
    )
    every_row = scipy.sparse.csr_array(np.ones((n_rows, 1)))
    distances = terms - every_row @ scipy.sparse.csr_array(means[None])
    return [distances @ gatherer for gatherer in _gatherers(form, features.schema.width)]

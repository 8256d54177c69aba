"""Shapley values of a linear model: each coefficient times its term's distance from the mean."""

from typing import Any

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


def linear_contributions(
    model: LinearModel, features: Features, reference: Reference | None, run: Run
) -> Contributions:
    schema, encoder = features.schema, model.encoder
    known = _training_means(encoder, schema)
    if known is not None and (reference is None or reference.is_stand_in):
        means, against = known, TRAINING_ROWS
    else:
        reference = needed(reference)
        blocks = [block for block in encoder.encode(reference.rows) if block is not None]
        sums = np.concatenate([block.sum(axis=0, dtype=np.float64) for block in blocks])
        means, against = sums / reference.rows.n_rows, reference.title
    if schema.sparse_width:
        values = _of_sparse_input(features.sparse, means, model.coefficients)
    else:
        values = list(_of_table(model, features, means, run))
    return Contributions(
        tuple(values), model.intercepts + model.coefficients @ means, True, against
    )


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
    owners += [table.category for table in encoder.level_tables for _ in table.values]
    owners += [each.category for each in encoder.sparse_indicators for _ in each.codes]
    plain, flags = numbers[encoder.periods == 0], numbers[encoder.flagged_numbers]
    return np.concatenate([plain, flags, cycles, cycles, categories[owners], sparse])


def _of_table(model: LinearModel, features: Features, means: Array, run: Run) -> Array:
    """(outputs, rows, columns)."""
    width, n_outputs = features.schema.width, len(model.intercepts)
    require_room(features.n_rows, n_outputs * width)
    players, terms = _term_players(model.encoder, features.schema), np.arange(len(means))
    is_one_to_one = np.array_equal(players, np.arange(width))
    # Each of these matrices multiplies the terms by their coefficients and sums them by column.
    gatherers = [
        scipy.sparse.csr_array((slopes, (terms, players)), (len(terms), width))
        for slopes in ([] if is_one_to_one else model.coefficients)
    ]
    values = np.empty((n_outputs, width, features.n_rows)).transpose(0, 2, 1)

    def fill(rows: slice) -> None:
        dense, sparse = model.encoder.encode(features.take(rows))
        n_dense = dense.shape[1]
        if is_one_to_one:
            dense = dense if sparse is None else np.hstack([dense, sparse.toarray()])
            np.multiply(dense - means, model.coefficients[:, None], out=values[:, rows])
        for into, gatherer in zip(values[:, rows], gatherers, strict=False):
            into[:] = (dense - means[:n_dense]) @ gatherer[:n_dense]
            if sparse is not None:
                of_sparse = gatherer[n_dense:]
                into += (sparse @ of_sparse).toarray() - means[n_dense:] @ of_sparse

    run.map(fill, blocks_for_threads(features.n_rows, 4 * n_outputs * width, run.threads))
    return values


def _of_sparse_input(matrix: Any, means: Array, coefficients: Array) -> list[Any]:
    n_rows = matrix.shape[0]
    require_room(n_rows, len(coefficients) * (np.count_nonzero(means) + matrix.nnz / (n_rows or 1)))
    every_row = scipy.sparse.csr_array(np.ones((n_rows, 1)))
    distances = matrix - every_row @ scipy.sparse.csr_array(means[None])
    return [distances @ scipy.sparse.diags_array(slopes, format="csr") for slopes in coefficients]

"""Naive Bayes as a `LinearForm`: its scores are linear in powers of values, and in levels."""

from typing import Any

import numpy as np
import scipy.sparse

from surefit.explain.linear import LinearForm
from surefit.explain.players import players_of
from surefit.learners.bayes.naive import NaiveBayesModel
from surefit.learners.bayes.readings import CATEGORICAL
from surefit.runtime.kernel import Array
from surefit.table.features import Features
from surefit.table.schema import Schema


def describe_naive_bayes(model: NaiveBayesModel, schema: Schema) -> LinearForm:
    readings, players = model.readings, players_of(schema)
    of_numbers, of_sparse = np.split(model.weights, [len(readings.centre)], axis=2)
    sizes = [table.shape[1] for table in model.tables]
    is_coded = readings.kinds[: len(readings.centre)] == CATEGORICAL
    of_codes = np.append(players.of_categories, players.of_numbers[is_coded]).repeat(sizes)

    def encode(features: Features) -> tuple[Array, Any]:
        values = readings.tile(readings.terms(features), np.arange(features.n_rows))[:, 1:]
        is_present = ~np.isnan(values)
        values = np.where(is_present, values, 0)
        coded = zip(readings.codes(features), sizes, strict=True)
        blocks = [scipy.sparse.eye_array(size, format="csr")[codes] for codes, size in coded]
        if features.n_sparse:
            blocks += [cells := readings.sparse(features), cells.power(2)]
        sparse = scipy.sparse.hstack(blocks, format="csr") if blocks else None
        return np.hstack([is_present, values, np.square(values)]), sparse

    return LinearForm(
        encode,
        np.hstack([*of_numbers, *model.tables, *of_sparse[1:]]),
        model.offsets + of_sparse[0].sum(axis=1),
        np.concatenate([np.tile(players.of_numbers, 3), of_codes, np.tile(players.of_sparse, 2)]),
    )

"""Features with extra columns that a model has computed for itself."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from surefit.runtime.kernel import Array
from surefit.table.dataset import Dataset
from surefit.table.features import Features
from surefit.table.schema import Column, Schema


@lru_cache(maxsize=64)
def _wider_schema(schema: Schema, n_numbers: int, level_counts: tuple[int, ...]) -> Schema:
    # The names are never shown, and start with a character that no column's name does.
    first = len(schema.columns)
    added = [Column(f"\0number {first + at}", "number") for at in range(n_numbers)]
    added += [
        Column(f"\0category {first + at}", "category", tuple(map(str, range(n_levels))))
        for at, n_levels in enumerate(level_counts)
    ]
    return replace(schema, columns=(*schema.columns, *added))


def with_columns(
    features: Features,
    numbers: Sequence[Array] | Array = (),
    categories: Sequence[tuple[Array, int]] = (),
) -> Features:
    """`features` with more numeric columns, and more categories as (codes, number of levels)."""
    level_counts = tuple(n_levels for _, n_levels in categories)
    matrix, codes, has_missing = features.numbers, features.codes, features.has_missing_numbers
    if len(numbers):
        matrix = np.concatenate([matrix.T, numbers], dtype=np.float64).T
        extra = matrix[:, -len(numbers) :]
        if not (is_finite := np.isfinite(extra)).all():
            extra[~is_finite], has_missing = np.nan, True
    if categories:
        codes = np.concatenate([codes, *(each[None] for each, _ in categories)], dtype=np.int32)
    schema = _wider_schema(features.schema, len(numbers), level_counts)
    return Features(schema, matrix, codes, features.sparse, has_missing)


def retargeted(data: Dataset, target: Array, features: Features | None = None) -> Dataset:
    """The same rows, weights and split rule, as a regression on `target`."""
    return Dataset(features or data.features, target, data.weights, 0, data.rule)

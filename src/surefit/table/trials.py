"""Made-up rows, on which a model that came from a file is tried out."""

from typing import Any

import numpy as np
import polars as pl
import scipy.sparse

from surefit.runtime.kernel import Array
from surefit.table.features import MISSING_CODE, Features
from surefit.table.limits import require_memory
from surefit.table.schema import Schema


def trial_rows(schema: Schema) -> Features:
    """Three rows that take every column to its ends: missing, the first level, and the last."""
    numbers = np.asfortranarray(np.tile([[np.nan], [0.0], [1.0]], len(schema.periods)))
    sizes = np.array([len(column.levels) for column in schema.categories], np.int32)
    codes = np.column_stack([np.full_like(sizes, MISSING_CODE), np.minimum(sizes, 1), sizes])
    texts, sparse = schema.of_kind("text"), None
    if width := schema.sparse_width + sum(len(column.levels) for column in texts):
        rows, columns = np.array([[1, 2], [0, width - 1]], np.int32)
        sparse = scipy.sparse.csr_array((np.ones(2), (rows, columns)), shape=(3, width))
    elif texts:
        sparse = scipy.sparse.csr_array((3, 0))
    return Features(schema, numbers, codes, sparse, bool(schema.periods))


def blank_table(schema: Schema, width: int, names: Array | None) -> Any:
    """One row as a user would pass it. NaN suits a column of any kind, but not a kernel matrix."""
    if schema.sparse_width:
        return scipy.sparse.csr_array((1, width))
    require_memory(8 * width, "The model")
    row = np.full((1, width), 0.0 if schema.is_all_numbers else np.nan)
    return row if names is None else pl.DataFrame(row, names.tolist(), orient="row")

"""Missing and infinite numbers are found wherever they stand."""

import numpy as np
import polars as pl
import pytest

from surefit import InputError
from surefit.table.features import encode
from surefit.table.kinds import infer_schema
from tests.support import features_of


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_rows", [1, 32, 75])
def test_each_cell_is_looked_at(n_rows, dtype):
    schema = features_of(np.eye(2)).schema
    X = np.full((n_rows, 2), np.finfo(dtype).max, dtype) * np.array([1, -1], dtype)
    assert not encode(schema, X).has_missing_numbers
    for row, column in np.ndindex(X.shape):
        changed = X.copy()
        changed[row, column] = np.nan
        assert encode(schema, changed).has_missing_numbers
        # Infinity must show through missing values too.
        for table in (changed, X * np.nan):
            table[row, column] = np.inf if row % 2 else -np.inf
            with pytest.raises(InputError, match=f"column_{column + 1}' holds infinity"):
                encode(schema, table)


@pytest.mark.parametrize("dtype", [pl.Int128, pl.UInt128, pl.Float16, pl.Decimal(10, 2)])
def test_a_frame_of_numbers_that_numpy_lacks_or_widens(dtype):
    frame = pl.DataFrame({"amount": [3, 1, 4, 1, 5]}).cast(dtype)
    features = encode(infer_schema(frame, keep_numbers=True), frame)
    assert features.numbers.tolist() == [[3], [1], [4], [1], [5]]

"""One way to get at the columns of a polars frame, a pandas frame or an array."""

import sys
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import scipy.sparse

from surefit.core.errors import InputError, InputTypeError, listed, quoted
from surefit.runtime.kernel import Array

# Up to this many values, plain Python is faster than a call into polars.
_FEW_VALUES = 256
_FEW_LEVELS_A_ROW, _FEW_COLUMNS = 8, 64
_WORD_TYPES, _WORD_CELLS = (pl.String, pl.Categorical, pl.Enum), {str, type(None)}
_NUMBER_TYPES = {pl.Float32, pl.Float64, pl.Int8, pl.Int16, pl.Int32, pl.Int64}
_NUMBER_TYPES |= {pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64}


class Cells(NamedTuple):
    """A column. If `picks` is set, row r holds `values[picks[r]]`, and a pick of -1 is missing."""

    values: pl.Series
    picks: Array | None = None

    def whole(self) -> pl.Series:
        if self.picks is None:
            return self.values
        if self.picks.min(initial=0) >= 0:
            return self.values[self.picks]
        return self.values.extend_constant(None, 1).gather(self.picks)


def is_pandas(value: Any, *kinds: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, tuple(getattr(pandas, kind) for kind in kinds))


def is_dask(value: Any) -> bool:
    return hasattr(type(value), "__dask_graph__") and hasattr(value, "to_delayed")


def as_table(table: Any) -> Any:
    """A polars frame, a pandas frame, a sparse matrix or a two-dimensional array."""
    if type(table) is np.ndarray:
        array = table
    elif isinstance(table, pl.DataFrame) or is_pandas(table, "DataFrame"):
        return table
    elif isinstance(table, pl.LazyFrame):
        return table.collect()
    elif is_dask(table):
        return as_table(table.compute())
    elif scipy.sparse.issparse(table):
        array = table
    elif isinstance(table, dict) or (isinstance(table, list) and table and type(table[0]) is dict):
        return pl.DataFrame(table, strict=False, infer_schema_length=None)
    elif hasattr(table, "__arrow_c_stream__") and hasattr(table, "column_names"):
        return pl.DataFrame(table)
    else:
        array = np.asarray(table)
        if array.dtype.kind == "U" and not isinstance(table, np.ndarray):
            # A list that mixes words and numbers must not have its numbers turned into words.
            array = np.array(table, dtype=object)
    if array.ndim != 2:
        raise InputError(
            f"Expected 2D array, got {array.ndim}D array instead. Reshape your data: "
            "array.reshape(-1, 1) if it is one column, array.reshape(1, -1) if it is one row."
        )
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported.")
    return array


def column_names(table: Any) -> list[str] | None:
    """The names of a frame's columns; None where columns go by position."""
    if isinstance(table, pl.DataFrame):
        return table.columns
    if not is_pandas(table, "DataFrame"):
        return None
    labels = np.asarray(table.columns).tolist()
    if labels == list(range(len(labels))):
        return None
    names = list(map(str, labels))
    if len(set(names)) < len(names):
        repeated = sorted({name for name in names if names.count(name) > 1})
        raise InputError(f"More than one column is named {listed(repeated)}. Rename them.")
    return names


def positional_names(n_columns: int) -> list[str]:
    return [f"column_{position + 1}" for position in range(n_columns)]


def are_numbers(table: Any) -> list[bool]:
    """For each column, whether its type is a plain integer or float."""
    if isinstance(table, np.ndarray):
        return [table.dtype.kind in "fiub"] * table.shape[1]
    if isinstance(table, pl.DataFrame):
        return list(map(_NUMBER_TYPES.__contains__, map(type, table.dtypes)))
    # Pandas lists its types at a high fixed cost, and a low one for each column.
    is_wide = table.shape[1] > _FEW_COLUMNS
    dtypes = table.dtypes.tolist() if is_wide else (column.dtype for column in columns_of(table))
    return [isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in dtypes]


def numeric_matrix(table: Any, positions: Sequence[int]) -> Array | None:
    """The columns at `positions` as one float matrix, if all are plain numbers. Rarely a copy."""
    is_whole = positions == range(table.shape[1])
    if is_whole and isinstance(table, np.ndarray):
        return as_floats(table) if table.dtype.kind in "fiub" else None
    is_number = are_numbers(table)
    if not (all(is_number) or all(is_number[position] for position in positions)):
        return None
    if not is_whole and (positions := list(positions)) != list(range(table.shape[1])):
        is_indexable = isinstance(table, np.ndarray | pl.DataFrame)
        table = table[:, positions] if is_indexable else table.take(positions, axis=1)
    return as_floats(table if isinstance(table, np.ndarray) else table.to_numpy())


def as_floats(matrix: Array) -> Array:
    if matrix.dtype != np.float32 and matrix.dtype != np.float64:
        return matrix.astype(np.float64)
    contiguous = matrix.flags.c_contiguous or matrix.flags.f_contiguous
    return matrix if contiguous else np.ascontiguousarray(matrix)


def columns_of(table: Any) -> Sequence[Any]:
    """The table's columns in their own form, for `cells_of`."""
    if isinstance(table, pl.DataFrame):
        return table.get_columns()
    if isinstance(table, np.ndarray):
        return list(table.T)
    # Wrapping each column in a Series would cost more than predicting a few hundred rows.
    if hasattr(table, "_iter_column_arrays"):
        return list(table._iter_column_arrays())
    return [column for _, column in table.items()]


def as_frame(table: Any) -> pl.DataFrame:
    """Any table but a sparse one, as a polars frame."""
    table = as_table(table)
    if isinstance(table, pl.DataFrame):
        return table
    if scipy.sparse.issparse(table):
        raise InputError("A sparse matrix has no named columns. Pass it to an estimator's fit.")
    names = column_names(table) or positional_names(table.shape[1])
    named = zip(names, columns_of(table), strict=True)
    return pl.DataFrame({name: _as_series(column, name) for name, column in named})


def _as_series(column: Any, name: str) -> pl.Series:
    cells = cells_of(column, name)
    if not lists_levels(column):
        return cells.whole()
    return cells.whole().cast(pl.Enum(cells.values.drop_nulls().unique(maintain_order=True)))


def lists_levels(column: Any) -> bool:
    """Whether it is a polars Enum or a pandas category, whose cells `cells_of` gives as text."""
    return isinstance(column.dtype, pl.Enum) or getattr(column.dtype, "name", "") == "category"


def cells_of(column: Any, name: str) -> Cells:
    """A column of polars, pandas or NumPy as `Cells`."""
    if is_pandas(column, "Series", "Index"):
        column = column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
    if isinstance(column, np.ndarray):
        if column.dtype.kind == "O" and "pandas" in sys.modules and len(column) > 1000:
            return _distinct_cells(column, name)
        return Cells(_series_of(column, name))
    if not isinstance(column, pl.Series):
        return _pandas_cells(column, name)
    if isinstance(dtype := column.dtype, pl.Enum):
        return Cells(dtype.categories.alias(name), picks_of(column))
    if dtype == pl.Object:
        return Cells(_series_of(column.to_numpy(), name))
    if dtype.is_nested() or dtype == pl.Binary:
        raise InputTypeError(
            f"Column {quoted(name)} holds {dtype} values. Unnest it, or leave it out, "
            "as --drop does."
        )
    return Cells(column.alias(name))


def picks_of(enum: pl.Series) -> Array:
    """Each row's position among the levels of an Enum, or -1 where it is missing."""
    positions = enum.to_physical().cast(pl.Int32)
    return (positions.fill_null(-1) if positions.has_nulls() else positions).to_numpy()


def words_of(column: Any, name: str) -> tuple[list[Any] | pl.Series, Array | None]:
    """As `cells_of`, with the values as text, and in a list if they are few."""
    if len(column) <= _FEW_VALUES and (words := _listed_words(column)) is not None:
        return words, None
    if is_pandas(column, "Categorical"):
        levels = np.asarray(column.categories.array).tolist()
        if set(map(type, levels)) == {str}:
            return levels, column.codes
    values, picks = cells_of(column, name)
    text = as_text(values)
    return text.to_list() if len(text) <= _FEW_VALUES else text, picks


def _listed_words(column: Any) -> list[str | None] | None:
    """The cells of a column that needs no converting, since each is text or missing."""
    if isinstance(column, pl.Series):
        return column.to_list() if isinstance(column.dtype, _WORD_TYPES) else None
    if isinstance(column, np.ndarray):
        cells = column.tolist()
    elif is_pandas(column, "Categorical"):
        # With more levels than rows, as in a lone row, most levels need not be read.
        if len(levels := column.categories.array) < _FEW_LEVELS_A_ROW * len(column):
            return None
        cells = [None if code < 0 else levels[code] for code in column.codes.tolist()]
    elif getattr(column.dtype, "storage", None) == "pyarrow" and not is_pandas(column, "Series"):
        cells = column.__arrow_array__().to_pylist()
    else:
        cells = np.asarray(column).tolist()
    return cells if set(map(type, cells)) <= _WORD_CELLS else None


def plain_numbers(column: Any) -> Array | None:
    """A column whose type is a plain or nullable number, with NaN for its gaps; or else None."""
    if isinstance(column, np.ndarray):
        return column if column.dtype.kind in "fiub" else None
    if isinstance(column, pl.Series):
        return column.to_numpy() if type(column.dtype) in _NUMBER_TYPES else None
    if column.dtype.kind in "fiu":
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan))
    return None


def _pandas_cells(array: Any, name: str) -> Cells:
    if array.dtype.name == "category":
        # As text, so that numbers marked as categories stay categories.
        return Cells(as_text(_series_of(np.asarray(array.categories), name)), array.codes)
    if array.dtype.kind not in "Mm" or not hasattr(array, "asi8"):
        return _distinct_cells(array, name)
    if (zone := getattr(array, "tz", None)) is None:
        return Cells(_series_of(np.asarray(array), name))
    moments = _series_of(np.asarray(array.tz_convert(None)), name)
    return Cells(moments.dt.replace_time_zone("UTC").dt.convert_time_zone(_zone_name(zone)))


def _distinct_cells(array: Any, name: str) -> Cells:
    """With pandas to find the distinct values, only those need converting."""
    try:
        picks, distinct = sys.modules["pandas"].factorize(array)
    except TypeError:
        return Cells(_series_of(np.asarray(array), name))
    return Cells(_series_of(np.asarray(distinct), name), picks)


def _zone_name(zone: Any) -> str:
    """A fixed offset has no name that polars knows, so its moments are kept in UTC."""
    return getattr(zone, "key", None) or getattr(zone, "zone", None) or "UTC"


def _series_of(values: Array, name: str) -> pl.Series:
    if values.dtype.kind == "c":
        raise InputError(f"Complex data not supported, as in column {quoted(name)}.")
    if values.dtype.kind in "Mm":
        return pl.Series(name, values.astype(f"{values.dtype.kind}8[us]"))
    if values.dtype.kind in "ST":
        return pl.Series(name, values.astype(object if values.dtype.kind == "T" else str).tolist())
    if values.dtype.kind != "O":
        return pl.Series(name, values.astype(np.float32) if values.dtype == np.float16 else values)
    items = values.tolist()
    if set(map(type, items)) == {str}:
        return pl.Series(name, items)
    items = [_plain(item, name) for item in items]
    types = set(map(type, items)) - {type(None)}
    if types <= {int, float} and types != {int}:
        return pl.Series(name, items, dtype=pl.Float64)
    if len(types) == 1 and (series := pl.Series(name, items)).dtype != pl.Object:
        return series
    return pl.Series(name, [None if item is None else _text_of(item) for item in items], pl.String)


def _plain(item: Any, name: str) -> Any:
    if not isinstance(item, Hashable):
        raise InputTypeError(
            f"Column {quoted(name)} holds a {type(item).__name__}, but each cell of the argument "
            "must be a string, a date or a number."
        )
    if item is getattr(sys.modules.get("pandas"), "NA", None) or item != item:
        return None
    return item.item() if isinstance(item, np.generic) else item


def _text_of(item: Any) -> str:
    if isinstance(item, bool):
        return str(item).lower()
    return str(int(item) if isinstance(item, float) and item.is_integer() else item)


def as_text(values: pl.Series) -> pl.Series:
    """Values as the text that names a level, so that 1, 1.0 and "1" are the same level."""
    if values.dtype == pl.String:
        return values
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if values.dtype == pl.Duration:
        return values.dt.to_string("iso")
    return values.cast(pl.String)

"""Every column sorted once. Dividing a node keeps the order, so no node sorts again.

A cell is one int64: the number of its distinct value, then its row's position in the node. Values
are numbered across all features: numbers, then categories, then sparse columns. A number's usual
value has no cells: zero in a sparse column, and in a dense one a value that prevails, if any does.
That makes the two the same thing here, and spares most of the work on indicator columns.

The values themselves would double the memory, so they stay in the table. A split names two rows.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from surefit.core.errors import InputError
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.run import Run
from surefit.table.features import Features

_CELLS_PER_TASK = 1 << 15
_SAMPLE_ROWS, _USUAL_SHARE = 32, 0.4
_MOST_VALUES = 2**31 - 1
# In place of a row: one that has the usual value.
USUAL_ROW = -1
# Missing values sort first as this. A table cannot hold it.
_MISSING = -np.inf
# The usual value of a column that has none. It is given a number all the same, the last.
_NO_USUAL = np.inf


class Values(NamedTuple):
    """A feature's values are numbered from `starts[feature]`, which stands for a missing value.

    usual: the number of each feature's usual value, which is `usual_values`.
    A category's values are numbered by their codes.
    """

    starts: Array
    usual: Array
    usual_values: Array
    is_category: Array


class _Columns(NamedTuple):
    """Columns end to end, without their `usual` values. `order` sorts each within its `bounds`."""

    given: Array
    rows: Array
    order: Array
    bounds: Array
    usual: Array


@kernel(inline=True)
def cell_of(value: int, position: int) -> int:
    return value << 32 | position


@kernel(inline=True)
def value_in(cell: int) -> int:
    return cell >> 32


@kernel(inline=True)
def position_in(cell: int) -> int:
    return unsigned(cell & 0xFFFFFFFF)


@kernel(inline=True)
def end_of_value(cells: Array, start: int, value: int) -> int:
    """Where the cells from `start` first pass `value`."""
    while start < len(cells) and value_in(cells[unsigned(start)]) <= value:
        start += 1
    return start


@kernel(inline=True)
def count_thresholds(values: Values, feature: int) -> int:
    """Between the distinct values that a number has in the whole table."""
    n_numbered = values.starts[feature + 1] - values.starts[feature]
    return int(n_numbered - 2 - (values.usual_values[feature] == _NO_USUAL))


def sorted_cells(features: Features, run: Run) -> tuple[Array, Values]:
    n_rows, n_numbers, n_categories = *features.numbers.shape, len(features.codes)
    n_features = n_numbers + n_categories + features.n_sparse
    most_cells = n_rows * (n_numbers + n_categories)
    most_cells += features.sparse.nnz if features.n_sparse else 0
    n_levels = sum(len(column.levels) for column in features.schema.categories)
    if most_cells + n_levels + 2 * n_features > _MOST_VALUES:
        raise InputError(f"A single tree takes up to {_MOST_VALUES:,} cells. Use a sample of rows.")
    values = Values(
        starts=np.zeros(n_features + 1, np.int64),
        usual=np.empty(n_features, np.int64),
        usual_values=np.empty(n_features),
        is_category=np.repeat([False, True, False], [n_numbers, n_categories, features.n_sparse]),
    )
    cells, n_cells, feature = np.empty(most_cells, np.int64), 0, 0
    for columns in _sorted_columns(features, run):
        n_cells = _number_cells(columns, feature, values, cells, n_cells)
        feature += len(columns.usual)
    return cells[:n_cells], values


def values_at(features: Features, values: Values, columns: Array, rows: Array) -> Array:
    """The numbers in these features at these rows, any of which may be USUAL_ROW."""
    found, n_dense = values.usual_values[columns], features.numbers.shape[1] + len(features.codes)
    is_dense = (rows != USUAL_ROW) & (columns < n_dense)
    found[is_dense] = features.numbers[rows[is_dense], columns[is_dense]]
    if (is_sparse := (rows != USUAL_ROW) & (columns >= n_dense)).any():
        found[is_sparse] = features.sparse[rows[is_sparse], columns[is_sparse] - n_dense]
    return np.asarray(found)


def _sorted_columns(features: Features, run: Run) -> Iterator[_Columns]:
    """A few at a time, since sorting a column takes several times the memory of its cells."""
    step, sources = max(1, _CELLS_PER_TASK // features.n_rows), (features.numbers.T, features.codes)
    blocks = [source[at : at + step] for source in sources for at in range(0, len(source), step)]
    sort = functools.partial(_dense_columns, has_missing=features.has_missing_numbers)
    for first in range(0, len(blocks), run.threads):
        run.check()
        yield from run.map(sort, blocks[first : first + run.threads])
    if features.n_sparse:
        matrix = features.sparse.tocsc()
        matrix.eliminate_zeros()
        rows, bounds = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
        usual = np.where(np.diff(bounds) < features.n_rows, 0, _NO_USUAL)
        yield _ordered(matrix.data, rows, bounds, usual)


def _dense_columns(block: Array, has_missing: bool) -> _Columns:
    """`block` is (columns, rows), of numbers or codes."""
    given, n_rows = np.array(block, np.float64, order="C"), block.shape[1]
    if has_missing:
        given[np.isnan(given)] = _MISSING
    sample = np.sort(given[:, :: 1 + n_rows // _SAMPLE_ROWS])
    middle = sample[:, sample.shape[1] // 2]
    prevails = (sample == middle[:, None]).mean(axis=1) > _USUAL_SHARE
    usual = np.where(prevails & (middle > _MISSING) & (block.dtype.kind == "f"), middle, _NO_USUAL)
    is_kept = given != usual[:, None]
    kept, counts = np.flatnonzero(is_kept), is_kept.sum(axis=1)
    rows = kept - np.arange(0, given.size, n_rows).repeat(counts)
    return _ordered(given.take(kept), rows, np.append(0, counts.cumsum()), usual)


def _ordered(given: Array, rows: Array, bounds: Array, usual: Array) -> _Columns:
    order = np.empty(len(given), np.int64)
    for start, stop in itertools.pairwise(np.unique(bounds).tolist()):
        order[start:stop] = given[start:stop].argsort()
    return _Columns(given, rows, order, bounds, usual)


@kernel
def _number_cells(
    columns: _Columns, first_feature: int, values: Values, cells: Array, n_cells: int
) -> int:
    """Append the columns' cells to the `n_cells` so far, and return how many there are then."""
    given, rows, order, bounds, usual_values = columns
    for column in range(len(usual_values)):
        feature = first_feature + column
        missing, is_category = values.starts[feature], values.is_category[feature]
        number, previous, usual = missing, _MISSING, -1
        for rank in range(bounds[column], bounds[column + 1]):
            at = unsigned(bounds[column] + order[unsigned(rank)])
            if usual < 0 and given[at] > usual_values[column]:
                number = usual = number + 1
            number = missing + int(given[at]) if is_category else number + (given[at] != previous)
            previous = given[at]
            cells[unsigned(n_cells)] = cell_of(number, rows[at])
            n_cells += 1
        if usual < 0:
            number = usual = number + 1
        values.usual[feature], values.usual_values[feature] = usual, usual_values[column]
        values.starts[feature + 1] = number + 1
    return n_cells

"""A table's rows in numeric form, read by a schema."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse

from surefit.core.errors import InputError, RowError, listed, quoted
from surefit.runtime.kernel import Array, flat_cells, kernel, read_only
from surefit.runtime.parts import Absent, Parts
from surefit.runtime.records import record
from surefit.runtime.run import Run
from surefit.runtime.shards import merge_shards, shards_of
from surefit.runtime.simd import largest, load, splat, total
from surefit.table import frames
from surefit.table.calendar import calendar_features, wall_clock
from surefit.table.limits import require_memory
from surefit.table.parsing.missing import blanked
from surefit.table.replay import replay_dates, replay_numbers, respelt_levels
from surefit.table.schema import Column, Schema
from surefit.table.text import word_presence

# A missing level, and a level that the schema has not seen, share this code. Levels count from 1.
MISSING_CODE = 0
_FEWEST_CELLS_FOR_THREADS = 1 << 21
_LANES = 16


@record
class Features:
    """Three blocks over the same rows.

    numbers: (rows, schema.numbers), float32 or float64 in either order; NaN is missing. This is
        often the user's own array, so nothing may write to it.
    codes: (schema.categories, rows), int32.
    sparse: CSR of float64, from sparse input or the words of text; None if there is neither. This
        too may be the user's own.
    parts: for a table that lies in parts, the `Features` of each. The blocks are then `Absent`.
    """

    schema: Schema
    numbers: Array
    codes: Array
    sparse: Any
    has_missing_numbers: bool
    parts: Parts | None = None

    @property
    def n_rows(self) -> int:
        return len(self.numbers)

    @property
    def shape(self) -> tuple[int, int]:
        """Of the table that was read."""
        return self.n_rows, self.schema.width

    @property
    def n_sparse(self) -> int:
        return 0 if self.sparse is None else self.sparse.shape[1]

    def take(self, rows: Array | slice) -> "Features":
        if self.parts is not None:
            return self._in_parts(self.parts, np.asarray(rows))
        if isinstance(rows, slice):
            numbers, codes = self.numbers[rows], self.codes[:, rows]
        elif self.numbers.flags.f_contiguous:
            numbers, codes = self.numbers.T.take(rows, axis=1).T, self.codes.take(rows, axis=1)
        else:
            numbers, codes = self.numbers.take(rows, axis=0), self.codes.take(rows, axis=1)
        sparse = None if self.sparse is None else self.sparse[rows]
        return Features(self.schema, numbers, codes, sparse, self.has_missing_numbers)

    def _in_parts(self, parts: Parts, rows: Array) -> "Features":
        picks = parts.picking(rows)
        n_stored = 0 if self.sparse is None else self.sparse.nnz * len(rows) // self.n_rows
        # Rows of rows are picked straight from the table, with no copy in between.
        earlier = parts.inputs if getattr(parts.source, "function", None) is _picked else [parts]
        return self.standing_for(picks.build(_picked, *earlier, picks), len(rows), n_stored)

    def standing_for(self, parts: Parts, n_rows: int, n_stored: int) -> "Features":
        """A stand-in for rows like these. `n_stored` is about how many sparse cells they have."""
        numbers: Any = Absent((n_rows, self.numbers.shape[1]), self.numbers.dtype)
        codes: Any = Absent((len(self.codes), n_rows), np.int32)
        sparse = None if self.sparse is None else Absent((n_rows, self.n_sparse), float, n_stored)
        return Features(self.schema, numbers, codes, sparse, self.has_missing_numbers, parts)

    def gathered(self, run: Run) -> "Features":
        """These rows in this process's memory."""
        if self.parts is None:
            return self
        return replace(
            joined(self.parts.collect(run, Features.gathered, self, run)), schema=self.schema
        )


def _picked(features: Features, *picks: Array) -> Features:
    return features.take(functools.reduce(np.take, picks))


def joined(pieces: Sequence[Features]) -> Features:
    first = pieces[0]
    return Features(
        first.schema,
        np.concatenate([piece.numbers for piece in pieces]),
        np.concatenate([piece.codes for piece in pieces], axis=1),
        None if first.sparse is None else scipy.sparse.vstack([p.sparse for p in pieces], "csr"),
        any(piece.has_missing_numbers for piece in pieces),
    )


def encode(schema: Schema, table: Any, *, reader: str = "the model", threads: int = 1) -> Features:
    """Read a table that `frames.as_table` returned. `reader` is who an error says expects it."""
    positions = _find_columns(schema, table, reader)
    n_rows = table.shape[0]
    no_codes = np.empty((0, n_rows), np.int32)
    if schema.sparse_width:
        return Features(schema, np.empty((n_rows, 0)), no_codes, _as_sparse(table), False)
    if scipy.sparse.issparse(table):
        require_memory(8 * n_rows * schema.width, "This sparse matrix, made dense for the model,")
        table = table.toarray()
    numbers = frames.numeric_matrix(table, positions) if schema.is_all_numbers else None
    if numbers is not None:
        return Features(schema, numbers, no_codes, None, _has_missing(numbers, schema, threads))
    blocks: dict[str, list[Any]] = {"number": [], "category": [], "text": []}
    given = frames.columns_of(table)
    for column, position in zip(schema.used, positions, strict=True):
        values = given[position]
        if column.kind == "category":
            blocks["category"].append(read_codes(values, column))
        elif column.is_plain_number and (plain := frames.plain_numbers(values)) is not None:
            blocks["number"].append(plain)
        else:
            series = frames.cells_of(values, column.name).whole()
            if column.kind == "number":
                blocks["number"].append(read_numbers(series, column))
            elif column.kind == "date":
                moments = wall_clock(replay_dates(series, column), column.zone)
                blocks["number"] += calendar_features(moments, column.has_clock)
            else:
                texts = blanked(frames.as_text(series), column.missing)
                blocks["text"].append(word_presence(texts, column.level_numbers))
    numbers = np.array(blocks["number"], np.float64).reshape(len(blocks["number"]), n_rows).T
    codes = np.array(blocks["category"], np.int32) if blocks["category"] else no_codes
    words = scipy.sparse.hstack(blocks["text"], format="csr") if blocks["text"] else None
    return Features(schema, numbers, codes, words, _has_missing(numbers, schema, threads))


def _find_columns(schema: Schema, table: Any, reader: str) -> Sequence[int]:
    """Where each column in use stands: by name where both sides have names, else by position."""
    names = frames.column_names(table) if schema.named else None
    if names is None:
        if table.shape[1] != schema.width:
            raise InputError(
                f"X has {table.shape[1]} features, but {reader} is expecting {schema.width} "
                "features as input."
            )
        return schema.used_positions
    if names == schema.names:
        return schema.used_positions
    position_of = {name: position for position, name in enumerate(names)}
    if absent := [column.name for column in schema.used if column.name not in position_of]:
        raise InputError(
            f"The data lacks the column{'s' * (len(absent) > 1)} {listed(absent)}, which {reader} "
            f"was trained on. It has {listed(names)}."
        )
    return [position_of[column.name] for column in schema.used]


def read_numbers(values: pl.Series, column: Column | None = None) -> Array:
    """A column as floats. Durations are in seconds and times of day in hours."""
    values = replay_numbers(values, column or Column(values.name, "number"))
    if values.dtype == pl.Duration:
        values = values.dt.total_microseconds() / 1e6
    elif values.dtype == pl.Time:
        values = values.to_physical() / 3.6e12
    return (values if values.dtype.is_float() else values.cast(pl.Float64)).to_numpy()


def read_codes(values: Any, column: Column) -> Array:
    """The code of each row of a polars, pandas or NumPy column."""
    levels, picks = frames.words_of(values, column.name)
    if isinstance(levels, list):
        found = list(map(column.level_numbers.get, levels))
        if None in found:
            respelt = respelt_levels({*levels} - {None} - column.level_numbers.keys(), column)
            found = [respelt.get(level, at) for level, at in zip(levels, found, strict=True)]
        # The last code is for a pick of -1.
        codes = np.array(
            [MISSING_CODE if at is None else at + 1 for at in [*found, None]], np.int32
        )
        return codes[:-1] if picks is None else codes.take(picks)
    known = levels.cast(column.level_type, strict=False)
    positions = frames.picks_of(known)
    if known.null_count() > levels.null_count():
        unknown = levels.filter(known.is_null()).drop_nulls().unique()
        if respelt := respelt_levels(unknown, column):
            others = levels.replace_strict(respelt, default=-1, return_dtype=pl.Int32)
            positions = np.maximum(positions, others.to_numpy())
    codes = positions + 1
    return codes if picks is None else np.append(codes, MISSING_CODE).take(picks)


def _as_sparse(table: Any) -> Any:
    is_ready = type(table) is scipy.sparse.csr_array and table.dtype == np.float64
    matrix = table if is_ready else scipy.sparse.csr_array(table, dtype=np.float64)
    # A matrix remembers the answer, and a new wrapper around it would not.
    is_csr = getattr(table, "format", None) == "csr"
    if not (table if is_csr else matrix).has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    if _find_unusual(read_only(matrix.data))[0]:
        raise InputError("A sparse matrix cannot hold NaN or infinity. Replace those values.")
    return matrix


@kernel
def _find_unusual(cells: Array) -> tuple[int, int]:
    """Whether any cell is not finite, and whether any is infinite, each as 0 or 1."""
    real, quarter = cells.dtype.type, len(cells) // (4 * _LANES) * _LANES
    zeros = highest = lowest = splat(real(0), _LANES)
    # Memory serves four distant stretches at once faster than one after another.
    for start in range(0, quarter, _LANES):
        for stretch in range(4):
            values = load(cells, start + stretch * quarter, _LANES)
            zeros += values * 0
            highest, lowest = max(values, highest), min(values, lowest)
    is_unusual, is_infinite = total(zeros) != 0, largest(max(highest, 0 - lowest)) == np.inf
    for position in range(4 * quarter, len(cells)):
        is_unusual |= cells[position] * 0 != 0
        is_infinite |= abs(cells[position]) == np.inf
    return int(is_unusual), int(is_infinite)


def _has_missing(numbers: Array, schema: Schema, threads: int) -> bool:
    """Whether any number is missing. Infinity is refused here, for every learner."""
    cells = flat_cells(numbers)
    if len(cells) < _FEWEST_CELLS_FOR_THREADS:
        n_unusual, n_infinite = _find_unusual(cells)
    else:
        n_unusual, n_infinite = merge_shards(
            Run(threads), shards_of(len(cells), 1), lambda at: _find_unusual(cells[at])
        )
    if n_infinite:
        row, feature = np.argwhere(np.isinf(numbers))[0]
        raise RowError(
            f"Column {quoted(schema.numbers[feature].column)} holds infinity in",
            row,
            ". Replace it with a finite number or leave it missing, as "
            f"--missing={numbers[row, feature]} does for a file.",
        )
    return bool(n_unusual)

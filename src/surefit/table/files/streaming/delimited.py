"""Delimited text in batches. Polars reads each regular block; any other is read row by row."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from surefit.table.files.formats.delimited import (
    CELLS_PER_SLOW_BATCH,
    Evener,
    find_shape,
    read_regular,
    table_of_rows,
)
from surefit.table.files.formats.dialect import rows_of
from surefit.table.files.formats.scans import count_byte
from surefit.table.files.formats.tidy import blank_rows, tidy_rows, with_tidy_columns
from surefit.table.files.options import Purpose, ReadOptions
from surefit.table.files.source import Source
from surefit.table.files.streaming.stream import CellStream, Wanted
from surefit.table.files.streaming.text import Cursor, TextFile
from surefit.table.files.table import Table
from surefit.table.large.sizes import MOST_TEXT_BYTES, SIZES
from surefit.table.parsing.missing import stripped
from surefit.table.parsing.numbers import LEADING_ZERO

_LINES_MEASURED = 100


class DelimitedStream(CellStream):
    """A column comes as numbers until a batch shows that it needs to be text, and then as text."""

    def __init__(self, file: TextFile, options: ReadOptions, purpose: Purpose) -> None:
        self._shape = shape = find_shape(file, options, purpose)
        super().__init__(file.path, [file.path], shape.types or shape.text_types)
        self._file, self._options, self._schema = file, options, purpose.schema
        self._batch_rows = SIZES.batch_rows(shape.layout.width)
        lengths = [len(line) for line in itertools.islice(self._at_data().lines(), _LINES_MEASURED)]
        self._line_bytes = max(1, sum(lengths) // max(1, len(lengths)))
        header = shape.layout.header or [""] * shape.layout.width
        self._unnamed = {name for name, given in zip(self.types, header, strict=True) if not given}

    def with_tidy_columns(self, listing: Table) -> Table:
        return with_tidy_columns(listing, self._shape.layout, self._schema)

    def is_unnamed(self, name: str) -> bool:
        return name in self._unnamed

    def _at_data(self) -> Cursor:
        cursor = Cursor(self._file)
        for _ in itertools.islice(cursor.lines(), (self._shape.first or 1) - 1):
            pass
        return cursor

    def _batches(self, is_wanted: Wanted) -> Iterator[Table]:
        if self._shape.first is not None:
            yield from map(
                self._narrowed, tidy_rows(self._blocks(), self._shape.layout, self._schema)
            )

    def _blocks(self) -> Iterator[Table]:
        evener = Evener(self._file.name, self._shape.layout, self._options)
        cursor, n_bytes = self._at_data(), self._batch_rows * self._line_bytes
        n_slow_rows = 1 + min(
            self._batch_rows,
            CELLS_PER_SLOW_BATCH // len(self.types),
            MOST_TEXT_BYTES // self._line_bytes,
        )
        while not cursor.is_at_end():
            if self._shape.types and (table := self._regular(cursor, n_bytes)) is not None:
                evener.previous = _last_filled_line(table) or evener.previous
            else:
                rows = evener.evened(rows_of(cursor, self._shape.dialect, cursor.line))
                table = table_of_rows(itertools.islice(rows, n_slow_rows), self._shape)
            yield table.noting(*evener.notes())

    def _regular(self, cursor: Cursor, n_bytes: int) -> Table | None:
        """The next block if polars can be trusted with it. Otherwise the cursor stays."""
        dialect = self._shape.dialect
        block = _whole_rows(cursor.peek(min(n_bytes, MOST_TEXT_BYTES)), dialect.quote)
        table = read_regular(Source(cursor.name, block), dialect, 1, self.types) if block else None
        if table is None or not len(table.places):
            return None
        n_lines = _count(block, "\n") + (not block.endswith(b"\n"))
        last_row = "".join(cell for cell in table.frame.row(-1) if isinstance(cell, str))
        if table.places[-1] + last_row.count("\n") != n_lines:
            return None
        table = replace(table, places=table.places + (cursor.line - 1))
        cursor.skip(len(block), n_lines)
        return table

    def _narrowed(self, table: Table) -> Table:
        """With each column in the type that it has had so far, if nothing is lost by that."""
        columns = []
        for (name, wanted), dtype in zip(self.types.items(), table.frame.dtypes, strict=True):
            if dtype != wanted:
                columns.append(_as_plain(table.frame[name].cast(pl.String), wanted))
                self.types[name] = columns[-1].dtype
        return replace(table, frame=table.frame.with_columns(columns)) if columns else table


def _count(block: bytes, character: str) -> int:
    return count_byte(np.frombuffer(block, np.uint8), ord(character))


def _whole_rows(lines: bytes, quote: str | None) -> bytes:
    """Without the last lines, if a quoted cell opens in them and does not close."""
    if quote is None or quote.encode() not in lines:
        return lines
    end, is_open = len(lines), _count(lines, quote) % 2
    while is_open:
        start = lines.rfind(b"\n", 0, lines.rfind(quote.encode(), 0, end)) + 1
        end, is_open = start, not lines.count(quote.encode(), start, end) % 2
    return lines[:end]


def _last_filled_line(table: Table) -> int:
    """Or 0 if every row is empty."""
    if not blank_rows(table.frame.tail(1))[0]:
        return int(table.places[-1])
    filled = table.places[~blank_rows(table.frame)]
    return int(filled[-1]) if len(filled) else 0


def _as_plain(text: pl.Series, dtype: Any) -> pl.Series:
    if dtype == pl.String:
        return text
    bare = stripped(text)
    numbers = bare.cast(dtype, strict=False)
    has_codes = dtype == pl.Int64 and bare.str.contains(LEADING_ZERO).any()
    return text if has_codes or numbers.null_count() > bare.null_count() else numbers

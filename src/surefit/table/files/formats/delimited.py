"""Delimited text. Polars reads a regular file; any other is read row by row."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from surefit.core.errors import InputError, counted, quoted
from surefit.runtime.kernel import Array
from surefit.table.files.formats.dialect import Dialect, find_dialect, rows_of
from surefit.table.files.formats.layout import TOP_ROWS, Layout, Row, find_layout
from surefit.table.files.formats.scans import count_byte, count_leading_zeros
from surefit.table.files.formats.tidy import blank_rows, tidied
from surefit.table.files.options import Purpose, ReadOptions, name_key
from surefit.table.files.source import Source, Text
from surefit.table.files.table import Table
from surefit.table.parsing.conventions import CLOCK

_TOP_CELLS, CELLS_PER_SLOW_BATCH = 100_000, 1_000_000
_WHOLE = re.compile(r"(?:(?:-?(?:0|[1-9]\d{0,14}))?\n)*", re.ASCII)
_DECIMAL = re.compile(r"(?:(?:-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][-+]?\d+)?|NaN)?\n)*", re.ASCII)
_SURELY_A_POINT = re.compile(r"\.(\d\d?|\d{4,})\b|\b(0|\d{4,})\.")


class Shape(NamedTuple):
    """What the top rows show.

    first: the line of the first row of data, or None if there is none.
    types: what polars should parse each column as, or None if it cannot read this file.
    """

    dialect: Dialect
    layout: Layout
    first: int | None
    types: dict[str, Any] | None

    @property
    def text_types(self) -> dict[str, Any]:
        return dict.fromkeys(self.layout.names, pl.String)


def read_delimited(source: Source, options: ReadOptions, purpose: Purpose) -> Table:
    shape, table = find_shape(source, options, purpose), None
    if shape.first and shape.types:
        table = read_regular(source, shape.dialect, shape.first, shape.types)
    if table is None:
        evener = Evener(source.name, shape.layout, options)
        rows = (r for r in rows_of(source, shape.dialect) if shape.first and r.place >= shape.first)
        table = table_of_rows(evener.evened(rows), shape).noting(*evener.notes())
    return tidied(table, shape.layout, purpose.schema)


def find_shape(source: Text, options: ReadOptions, purpose: Purpose) -> Shape:
    dialect = find_dialect(source, options, purpose.schema)
    top = _top_rows(rows_of(source, dialect), options.header or 0)
    if not top:
        raise InputError(f"{source.name} is empty.")
    layout = find_layout(top, "line", options.header, purpose.schema)
    data = top[layout.n_above :]
    if options.header is None and layout.header is None and layout.n_above == 1:
        _require_title(top[0], data[0], source, dialect)
    types = None
    if data and dialect.separator != " " and all(len(row.cells) == layout.width for row in data):
        types = _plain_types(data, layout, options, purpose)
    return Shape(dialect, layout, data[0].place if data else None, types)


def _require_title(line: Row, first: Row, source: Text, dialect: Dialect) -> None:
    """A lone line right above the data may be its header, and the separator part of the values."""
    is_comment = line.cells[0].startswith(("#", "sep="))
    if len(line.cells) == 1 and first.place == line.place + 1 and not is_comment:
        raise InputError(
            f"Line {line.place} of {source.name} is {quoted(line.cells[0])}, and the next has "
            f"{len(first.cells)} cells divided by {quoted(dialect.separator)}. If it is a title, "
            "give --header 0. If it is the header, give --separator, or --separator none for one "
            "column."
        )


def _top_rows(rows: Iterator[Row], header_line: int) -> list[Row]:
    top, n_cells = [], 0
    for row in rows:
        top.append(row)
        n_cells += len(row.cells)
        is_enough = len(top) >= TOP_ROWS or (n_cells > _TOP_CELLS and len(top) >= 20)
        if is_enough and row.place > header_line + 10:
            break
    return top


def _plain_types(
    data: Sequence[Row], layout: Layout, options: ReadOptions, purpose: Purpose
) -> dict[str, Any]:
    """A numeric type for each column whose top cells are plain numbers, for polars to parse."""
    if schema := purpose.schema:
        # A bare number among times of day could be hours, or a spreadsheet's share of a day.
        numeric = {name_key(c.name) for c in schema.of_kind("number") if c.spelling != CLOCK}
        # Without a header, which column is which is known only later.
        may_be_numeric = {n for n in layout.names if name_key(n) in numeric and layout.header}
    else:
        chosen = {name_key(name) for name, kind in purpose.kinds.items() if kind != "number"}
        may_be_numeric = {name for name in layout.names if name_key(name) not in chosen}
    types: dict[str, Any] = dict.fromkeys(layout.names, pl.String)
    for name, cells in zip(types, zip(*(row.cells for row in data), strict=True), strict=True):
        if name not in may_be_numeric or not any(cells):
            continue
        if _WHOLE.fullmatch(text := "\n".join(cells) + "\n"):
            types[name] = pl.Int64
        elif _DECIMAL.fullmatch(text) and _SURELY_A_POINT.search(text):
            # A target's few values may be labels, whose spelling is wanted.
            is_target = name_key(name) == name_key(purpose.target or "")
            types[name] = pl.String if is_target and len(set(cells)) < len(cells) else pl.Float64
    return types


def read_regular(
    source: Source, dialect: Dialect, first: int, types: dict[str, Any]
) -> Table | None:
    """The rows from line `first` on; None in any doubt that polars divides them as `rows_of`."""
    above = re.compile(rb"(?:[^\r\n]*\r?\n){%d}" % (first - 1)).match(source.content)
    if above is None or re.compile(rb"\r[^\n]").search(source.content, 0, above.end() + 2**16):
        return None
    body = np.frombuffer(source.content, np.uint8)[above.end() :]
    has_quotes = (
        bool(dialect.quote) and source.content.find(str(dialect.quote).encode(), above.end()) >= 0
    )
    dialect = dialect if has_quotes else dialect._replace(quote=None)
    frame = _parse(source, dialect, first, types)
    if frame is not None and pl.Int64 in types.values() and _lost_zeros(body, frame, dialect):
        frame = None
    if frame is None and set(types.values()) != {pl.String}:
        frame = _parse(source, dialect, first, dict.fromkeys(types, pl.String))
    if frame is None or _has_short_rows(body, frame, dialect):
        return None
    places, text = np.arange(first, first + len(frame)), pl.col(pl.String)
    if has_quotes and _any_cell(frame, text.str.contains(f"^ +{dialect.quote}")):
        return None
    if has_quotes and _any_cell(frame, text.str.contains("\n", literal=True)):
        breaks = frame.select(pl.sum_horizontal(text.str.count_matches("\n", literal=True)))
        places[1:] += breaks.to_numpy()[:-1, 0].cumsum(dtype=np.int64)
    return Table(frame, places, "line", separator=dialect.separator)


def _parse(source: Source, dialect: Dialect, first: int, types: Any) -> pl.DataFrame | None:
    try:
        return pl.read_csv(
            source.for_polars(),
            has_header=False,
            separator=dialect.separator,
            quote_char=dialect.quote,
            skip_lines=first - 1,
            schema=types,
            glob=False,
        )
    except pl.exceptions.PolarsError:
        return None


def _any_cell(frame: pl.DataFrame, test: pl.Expr) -> bool:
    found = frame.select(test.any())
    return bool(found.width) and any(found.row(0))


def _count_in_text(frame: pl.DataFrame, pattern: str) -> int:
    counts = frame.select(pl.col(pl.String).str.count_matches(pattern).cast(pl.Int64).sum())
    return sum(counts.row(0)) if counts.width else 0


def _lost_zeros(body: Array, frame: pl.DataFrame, dialect: Dialect) -> bool:
    """Whether a code such as 007, below the top rows, was parsed as a number."""
    n_codes = count_leading_zeros(body, *dialect)
    return n_codes > 0 and n_codes > _count_in_text(frame, "^0[0-9]")


def _has_short_rows(body: Array, frame: pl.DataFrame, dialect: Dialect) -> bool:
    """Polars fills a short row with nulls. The count of separators gives it away."""
    if frame.width == 1 or not frame[:, -1].has_nulls():
        return False
    separator = ord(dialect.separator)
    n_found = count_byte(body, separator)
    n_quoted = _count_in_text(frame, rf"\x{separator:02x}") if dialect.quote else 0
    n_empty_lines, n_over = divmod(
        len(frame) * (frame.width - 1) + n_quoted - n_found, frame.width - 1
    )
    return bool(n_over or n_empty_lines > blank_rows(frame).sum())


def table_of_rows(rows: Iterator[Row], shape: Shape) -> Table:
    types = shape.text_types
    batches, places = [pl.DataFrame(schema=types)], []
    while batch := list(itertools.islice(rows, 1 + CELLS_PER_SLOW_BATCH // len(types))):
        places += [row.place for row in batch]
        columns = zip(*(row.cells for row in batch), strict=True)
        batches.append(pl.DataFrame(dict(zip(types, columns, strict=True)), schema=types))
    frame, separator = pl.concat(batches), shape.dialect.separator
    return Table(frame, np.array(places, np.int64), "line", separator=separator)


@dataclass
class Evener:
    """Brings the rows of one file to the layout's width. `previous` is the last row's line."""

    name: str
    layout: Layout
    options: ReadOptions
    previous: int = 0
    _n_ragged: int = 0
    _first_ragged: int = 0

    def evened(self, rows: Iterator[Row]) -> Iterator[Row]:
        width, header, mending = self.layout.width, self.layout.header, self.options.ragged
        needed = max(at + 1 for at, name in enumerate(header) if name) if header else width
        # Remarks below a gap are no ragged rows, provided that no data follows them.
        remarks: list[Row] = []
        for row in rows:
            n_cells, follows_gap = len(row.cells), 0 < self.previous < row.place - 1
            self.previous = row.place
            if n_cells == 1 < needed and (remarks or follows_gap) and not mending:
                remarks.append(row)
                continue
            if remarks:
                raise self._refusal(remarks[0])
            if n_cells != width:
                is_long = any(map(str.strip, row.cells[width:]))
                if is_long or n_cells < needed:
                    if not mending or (is_long and mending == "fill"):
                        raise self._refusal(row)
                    self._count(row)
                    if mending == "skip":
                        continue
                row = Row(row.place, [*row.cells[:width], *[""] * (width - n_cells)])
            yield row
        for row in remarks:
            self._count(row)

    def notes(self) -> list[str]:
        done = "Filled" if self.options.ragged == "fill" else "Left out"
        rows = counted(self._n_ragged, "ragged row")
        return [f"{done} {rows}, first in line {self._first_ragged}."] * bool(self._n_ragged)

    def _count(self, row: Row) -> None:
        self._n_ragged += 1
        self._first_ragged = self._first_ragged or row.place

    def _refusal(self, row: Row) -> InputError:
        width = self.layout.width
        is_short = len(row.cells) < width
        return InputError(
            f"Line {row.place} of {self.name} has {counted(len(row.cells), 'cell')} where the "
            f"{'header has' if self.layout.header else 'others have'} {width}: "
            f"{quoted(' | '.join(row.cells[:30]))}. Correct it, or give --ragged skip to leave "
            f"such rows out{' or --ragged fill to take the last cells as missing' * is_short}."
        )

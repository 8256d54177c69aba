"""Leaving out the rows and columns of a sheet or text file that are not data."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from surefit.core.errors import counted, listed, quoted
from surefit.runtime.kernel import Array
from surefit.table.files.formats.layout import Layout
from surefit.table.files.table import Table, joined
from surefit.table.parsing.distinct import Counts
from surefit.table.schema import Schema

_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|sum|summe|gesamt):?", re.IGNORECASE)
_FEWEST_ROWS_FOR_INDEX, _MOST_ROWS_BELOW = 5, 10


def _is_blank(cells: pl.Series) -> bool:
    return bool(blank_rows(cells.to_frame()).all())


def _text_last(frame: pl.DataFrame) -> Iterator[pl.Series]:
    """The columns, those that are quick to test first. Each is fetched only when it is wanted."""
    for is_text in (False, True):
        columns = map(frame.to_series, range(frame.width))
        yield from (cells for cells in columns if (cells.dtype == pl.String) == is_text)


def _rows_saying(frame: pl.DataFrame, words: Mapping[str, str]) -> Array:
    """A mask of the rows that have just these words, by column, and are blank elsewhere.

    It stops at the first column that rules every row out, which is usually the first.
    """
    found = np.ones(len(frame), bool)
    for column in _text_last(frame):
        if not found.any():
            break
        cells = column if found.all() else column.filter(found)
        found[found] = _says(cells, words.get(column.name, ""))
    return found


def _says(cells: pl.Series, word: str) -> Array:
    if cells.dtype != pl.String:
        return np.zeros(len(cells), bool) if word else cells.is_null().to_numpy()
    # Stripping is slow, and few cells start with the word or with what may be a space.
    may_say = (cells < "!") | (cells > "~") | (cells.str.starts_with(word) if word else False)
    if (says := may_say.fill_null(True).to_numpy(writable=True)).any():
        says[says] = (cells.filter(says).str.strip_chars().fill_null("") == word).to_numpy()
    return says


def blank_rows(frame: pl.DataFrame) -> Array:
    return _rows_saying(frame, {})


def tidied(table: Table, layout: Layout, schema: Schema | None) -> Table:
    """A table that comes whole."""
    [table] = tidy_rows([table], layout, schema)
    return table if table.frame.is_empty() else with_tidy_columns(table, layout, schema)


def tidy_rows(batches: Iterable[Table], layout: Layout, schema: Schema | None) -> Iterator[Table]:
    """The rows that are data. The last batch has the notes on them all."""
    tidier, held = _RowTidier(layout, schema), None
    for table in map(tidier.data_rows, batches):
        # A batch is held back until it is clear that no footer starts in it.
        if held is not None and len(held.places) and len(table.places) > _MOST_ROWS_BELOW:
            yield tidier.passed(held)
            held = None
        held = table if held is None else joined([held, table])
    if held is not None:
        yield tidier.finished(held)


class _RowTidier:
    def __init__(self, layout: Layout, schema: Schema | None) -> None:
        self._layout, self._schema = layout, schema
        self._n_blank_inside = self._n_blank_below = self._n_headers = 0
        self._first_header = ""
        # The column and spelling of each "Total" that is known to be a level.
        self._totals: set[tuple[str, str]] = set()

    def data_rows(self, table: Table) -> Table:
        """Without empty rows and repeats of the header."""
        is_blank = blank_rows(table.frame)
        if is_blank.all():
            self._n_blank_below += len(is_blank)
        else:
            n_below = int(is_blank[::-1].argmin())
            self._n_blank_inside += self._n_blank_below + int(is_blank.sum()) - n_below
            self._n_blank_below = n_below
        table = replace(table, has_header=self._layout.header is not None).without(is_blank)
        is_header = _repeats_header(table.frame, self._layout)
        if is_header.any():
            self._first_header = self._first_header or table.place_of(int(is_header.argmax()))
            self._n_headers += int(is_header.sum())
        return table.without(is_header)

    def passed(self, table: Table) -> Table:
        """Take note of data rows that are too far from the end to hold a footer."""
        for cells in table.frame.select(pl.col(pl.String)):
            found = cells.filter(cells.str.contains(rf"(?i)^\s*({_TOTAL.pattern})\s*$")).unique()
            self._totals |= {(cells.name, word.strip()) for word in found}
        return table

    def finished(self, table: Table) -> Table:
        """The last data rows without the footer, and with the notes on the whole table."""
        table = table.noting(*self._layout.repairs)
        if self._n_headers:
            repeats = counted(self._n_headers, "repeat")
            table = table.noting(
                f"Left out {repeats} of the header, first in {self._first_header}."
            )
        table = _without_footer(table, self._schema, self._totals)
        if self._n_blank_inside:
            table = table.noting(f"Left out {counted(self._n_blank_inside, 'empty row')}.")
        return table


def _repeats_header(frame: pl.DataFrame, layout: Layout) -> Array:
    """Files that were joined end to end have the header again at each seam."""
    if layout.header is None or layout.width < 2:
        return np.zeros(len(frame), bool)
    return _rows_saying(frame, dict(zip(frame.columns, layout.header, strict=True)))


def _without_footer(table: Table, schema: Schema | None, levels: set[tuple[str, str]]) -> Table:
    """Totals, and remarks of one cell that a gap sets apart."""
    n_rows = len(table.frame)
    start, filled = n_rows, {}
    for row in reversed(range(max(1, n_rows - _MOST_ROWS_BELOW), n_rows)):
        filled[row] = _filled_cells(table.frame, row)
        is_remark = len(filled[row]) == 1 and table.frame.width > 1
        is_remark = is_remark and bool(re.search(r"[^\d\s.,-]", next(iter(filled[row].values()))))
        is_level = next(iter(filled[row].items())) in levels
        if not is_level and _is_total(table.frame, filled[row], schema):
            start = row
        elif not is_remark:
            break
        elif table.places[row] > table.places[row - 1] + 1 and table.frame.width > 2:
            start = row
    if start == n_rows:
        return table
    note = (
        f"Left out {counted(n_rows - start, 'row')} below the table, from {table.place_of(start)}: "
        f"{quoted(' '.join(filled[start].values()))}."
    )
    return table.without(np.arange(n_rows) >= start).noting(note)


def _filled_cells(frame: pl.DataFrame, row: int) -> dict[str, str]:
    cells = frame.row(row, named=True).items()
    return {name: text for name, cell in cells if cell is not None and (text := str(cell).strip())}


def _is_total(frame: pl.DataFrame, cells: dict[str, str], schema: Schema | None) -> bool:
    (name, first), *others = cells.items()
    if not _TOTAL.fullmatch(first) or any(re.search(r"[^\W\deE]", cell) for _, cell in others):
        return False
    # Where "Total" has occurred before, here or in training, it is a level like any other.
    if schema and any(first in column.level_numbers for column in schema.categories):
        return False
    return bool(others) and (frame[name].str.strip_chars() == first).sum() == 1


def with_tidy_columns(table: Table, layout: Layout, schema: Schema | None) -> Table:
    """For a model that goes by names, every column stays, since an empty one may be among them."""
    if schema and schema.named:
        return table
    frame, names = table.frame, layout.names
    if layout.header is None:
        width = len(names)
        while _is_blank(frame[names[width - 1]]):
            width -= 1
        return replace(table, frame=frame[:, :width])
    pairs = list(zip(layout.header, names, strict=True))
    empty = {name for given, name in pairs if not given and _is_blank(frame[name])}
    if renamed := [name for given, name in pairs if given != name and name not in empty]:
        table = table.noting(f"Gave blank or repeated column names new ones: {listed(renamed)}.")
    if not layout.header[0] and _counts_rows(frame[names[0]], table.counts(names[0])):
        table = replace(table, kinds={names[0]: "id"})
    return replace(table, frame=frame.drop(empty)) if empty else table


def _counts_rows(cells: pl.Series, counts: Counts) -> bool:
    """Whether a column without a name is the index that pandas and R write."""
    if cells.dtype.is_float():
        return False
    n_distinct = cells.cast(pl.Int64, strict=False).drop_nulls().n_unique() + counts.n_unlisted
    return _FEWEST_ROWS_FOR_INDEX <= counts.n_rows(cells) == n_distinct

"""A sheet of a workbook: xlsx, xlsb, xls or ods."""

from typing import Any

import numpy as np
import polars as pl

from surefit.core.errors import InputError, listed, quoted, unknown_name
from surefit.table.files.formats.layout import TOP_ROWS, Row, find_layout
from surefit.table.files.formats.tidy import blank_rows, tidied
from surefit.table.files.options import Purpose, ReadOptions, name_key
from surefit.table.files.source import Source
from surefit.table.files.table import Table

# A time of day is stored as a moment on day 0, which old Mac workbooks put in 1904.
_DAY_ZERO = r"^(1899-12-3[01]|1904-01-01) "


def read_workbook(source: Source, options: ReadOptions, purpose: Purpose) -> Table:
    import fastexcel

    try:
        book = fastexcel.read_excel(bytes(source.content))
        sheet, cells = _choose_sheet(book, options.sheet)
        if blank_rows(cells).all():
            raise InputError(f"{source.name} is empty.")
        cells = _with_all_digits(cells, _load(book, sheet, "float"))
    except fastexcel.FastExcelError as error:
        raise InputError(
            f"{source.name} is neither a workbook that can be read nor an archive of one file: "
            f"{str(error).splitlines()[0]}"
        ) from error
    filled = np.flatnonzero(~blank_rows(cells))[: TOP_ROWS + (options.header or 0)]
    top = list(map(Row, (filled + 1).tolist(), cells[filled].fill_null("").rows()))
    layout = find_layout(top, "row", options.header, purpose.schema)
    start = top[layout.n_above].place - 1 if layout.n_above < len(top) else len(cells)
    frame = cells[start:].rename(dict(zip(cells.columns, layout.names, strict=True)))
    table = Table(frame, np.arange(start, len(cells)) + 1)
    if options.sheet is None and (others := [name for name in book.sheet_names if name != sheet]):
        table = table.noting(f"Read the sheet {quoted(sheet)}. --sheet chooses {listed(others)}.")
    return tidied(table, layout, purpose.schema)


def _load(book: Any, sheet: str, dtype: str) -> pl.DataFrame:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()


def _choose_sheet(book: Any, chosen: str | None) -> tuple[str, pl.DataFrame]:
    """The sheet of this name or number or, by default, the first that holds a table."""
    names = book.sheet_names
    if chosen is None:
        narrow = "", pl.DataFrame()
        for name in names:
            cells = _load(book, name, "string")
            if (~blank_rows(cells)).sum() > 1 and sum(map(bool, cells.count().row(0))) > 1:
                return name, cells
            narrow = max(narrow, (name, cells), key=lambda sheet: len(sheet[1]))
        return narrow
    known = {str(number): name for number, name in enumerate(names, 1)}
    known |= {name_key(name): name for name in names}
    if name_key(chosen) not in known:
        raise unknown_name("sheet", chosen, names)
    return known[name_key(chosen)], _load(book, known[name_key(chosen)], "string")


def _with_all_digits(cells: pl.DataFrame, numbers: pl.DataFrame) -> pl.DataFrame:
    """Read as text, a number is rounded to nine decimals. Put the exact one in its place."""
    columns = []
    for text, exact in zip(cells, numbers, strict=True):
        is_rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
        columns.append(exact.cast(pl.String).zip_with(is_rounded, text).str.replace(_DAY_ZERO, ""))
    return pl.DataFrame(columns)

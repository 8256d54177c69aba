"""Reading a new file's columns as a model's schema says, with the file's own conventions."""

from collections import Counter
from dataclasses import replace
from typing import Any

import polars as pl

from surefit.core.errors import InputError, counted, listed, quoted
from surefit.table.files.options import NO_GUESSING, ReadOptions, name_key
from surefit.table.files.table import Table
from surefit.table.files.values.wishes import missing_by_column
from surefit.table.frames import positional_names
from surefit.table.parsing.conventions import Conventions
from surefit.table.reading import NAMED_AS_TEXT
from surefit.table.replay import replay
from surefit.table.schema import Column, Schema


def conformed(table: Table, options: ReadOptions, schema: Schema) -> Table:
    table = replace(table, frame=with_trained_names(table, schema))
    conformer = Conformer(options, schema)
    conventions = Conventions(table.frame, table.separator, options.decimal, options.dates)
    return conformer.conformed(table, conventions).noting(*conformer.notes())


class Conformer:
    """Reads the rows of one table, which may come in several batches."""

    def __init__(self, options: ReadOptions, schema: Schema) -> None:
        self._options, self._columns = options, (*schema.used, *schema.outcomes)
        self._named: dict[str | None, list[str]] = {}
        # For each column, how many of its cells were read as missing because they were each word.
        self._blanked: dict[str, Counter[Any]] = {}

    def conformed(self, table: Table, conventions: Conventions) -> Table:
        """Only columns that the model knows are read, so that no other can be at fault."""
        named = self._named = self._named or missing_by_column(table.frame.columns, self._options)
        given, read = {cells.name: cells for cells in table.frame}, []
        for column in self._columns:
            if (cells := given.get(column.name)) is None or not column.is_used:
                continue
            if words := {*named[None], *named.get(column.name, ())} - {NO_GUESSING}:
                column = replace(column, missing=(*column.missing, *words))
            if cells.dtype == pl.String or column.missing:
                read.append(replay(cells, column, conventions))
            if column.missing and column.kind in ("number", "date"):
                self._blanked.setdefault(column.name, Counter()).update(_missing(cells, column))
        return replace(table, frame=table.frame.with_columns(read))

    def notes(self) -> list[str]:
        return [
            f"Read {listed(words)} as missing in {counted(n, 'cell')} of {quoted(name)}."
            for name, words in self._blanked.items()
            if (n := words.total())
        ]


def _missing(cells: pl.Series, column: Column) -> dict[Any, int]:
    if cells.dtype in NAMED_AS_TEXT:
        text = cells.cast(pl.String)
        found = text.filter(text.str.strip_chars().is_in(column.missing))
    elif cells.dtype.is_numeric():
        found = cells.filter(cells.cast(pl.Float64).is_in(column.missing_codes))
    else:
        return {}
    return dict(zip(found.unique(maintain_order=True), found.unique_counts(), strict=True))


def with_trained_names(table: Table, schema: Schema) -> pl.DataFrame:
    frame, known = table.frame, [column.name for column in (*schema.columns, *schema.outcomes)]
    if not schema.named and table.sparse is None and frame.width == len(schema.columns):
        return frame.rename(dict(zip(frame.columns, known, strict=False)))
    if schema.headerless_width and not table.has_header:
        return frame.rename(
            dict(zip(frame.columns, _names_by_position(frame, schema), strict=True))
        )
    given, wanted = set(frame.columns), set(known)
    spare: dict[str, list[str]] = {}
    for name in given - wanted if wanted - given else ():
        spare.setdefault(name_key(name), []).append(name)
    alike = {name: spare.get(name_key(name), []) for name in known if name not in given}
    return frame.rename({found[0]: name for name, found in alike.items() if len(found) == 1})


def _names_by_position(frame: pl.DataFrame, schema: Schema) -> list[str]:
    """A file without a header has the columns of the training file, or all but the target."""
    width = schema.headerless_width
    if frame.width == width - 1:
        targets = [column.name for column in schema.outcomes[:1]]
        return [name for name in positional_names(width) if name not in targets][: frame.width]
    if frame.width < width or any(
        str(c or "").strip() for cells in frame[:, width:] for c in cells
    ):
        raise InputError(
            f"The data has no header and {counted(frame.width, 'column')}. It needs the {width} of "
            f"the training file, or {width - 1} without the target."
        )
    return frame.columns

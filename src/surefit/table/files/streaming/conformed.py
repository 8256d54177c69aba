"""A large file in batches, each read as a model's schema says.

The decimal mark and the order of dates belong to the file, not to a batch. A batch that leaves them
open has the rest of the file looked through, and one that contradicts an earlier batch is an error.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from surefit.core.errors import InputError, RowError, quoted
from surefit.table.files.formats.tidy import blank_rows
from surefit.table.files.options import ReadOptions, name_key
from surefit.table.files.streaming.stream import CellStream, Wanted
from surefit.table.files.table import Table
from surefit.table.files.values.conformed import Conformer, with_trained_names
from surefit.table.parsing import dates, numbers
from surefit.table.parsing.conventions import Conventions, mark_of
from surefit.table.parsing.distinct import sample_of
from surefit.table.schema import Schema


def conformed_batches(stream: CellStream, options: ReadOptions, schema: Schema) -> Iterator[Table]:
    """The repairs of each batch are those of all the rows so far."""
    conformer, file = Conformer(options, schema), _File(stream, schema)
    keys = {name_key(column.name) for column in (*schema.columns, *schema.outcomes)}
    is_first = True

    def is_wanted(name: str) -> bool:
        # The first batch has every column, so that a message can say which the file has.
        return is_first or not schema.named or name_key(name) in keys

    for batch in file.batches(is_wanted):
        is_first = False
        conventions = _InBatch(batch.frame, batch.separator, options.decimal, options.dates, file)
        with batch.naming_places():
            table = conformer.conformed(batch, conventions)
        yield table.noting(*conformer.notes())


@dataclass
class _Shown:
    """What the cells of a whole file prove, by column. Under None, for the table as a whole."""

    marks: dict[str | None, set[str]] = field(default_factory=dict)
    orders: dict[str | None, set[Any]] = field(default_factory=dict)


class _File:
    def __init__(self, stream: CellStream, schema: Schema) -> None:
        self._stream, self._schema = stream, schema
        # The mark or the order by which each column's doubtful cells have been read.
        self.used: dict[str, str] = {}

    def batches(self, is_wanted: Wanted = lambda name: True) -> Iterator[Table]:
        empty: list[str] | None = None
        for batch in self._stream.batches(is_wanted):
            if empty is None:
                kept = set(self._stream.with_tidy_columns(batch).frame.columns)
                empty = [name for name in batch.frame.columns if name not in kept]
            batch = self._without(empty, batch) if empty else batch
            yield replace(batch, frame=with_trained_names(batch, self._schema))

    def _without(self, empty: list[str], batch: Table) -> Table:
        if not (is_blank := blank_rows(batch.frame[empty])).all():
            place = batch.place_of(int(is_blank.argmin()))
            raise InputError(
                f"{self._stream.path} has a value in {place}, in a column that has no name and "
                "is empty above. Remove it, or name the column."
            )
        return replace(batch, frame=batch.frame.drop(empty))

    @cached_property
    def shown(self) -> _Shown:
        shown = _Shown()
        kinds = {c.name: c.kind for c in (*self._schema.used, *self._schema.outcomes)}
        for batch in self.batches():
            alone = Conventions(batch.frame)
            shown.marks.setdefault(None, set()).update(alone.table_marks)
            shown.orders.setdefault(None, set()).update(alone.table_orders)
            for cells in batch.frame:
                if cells.dtype.is_float():
                    shown.marks.setdefault(cells.name, set()).add(".")
                elif cells.dtype == pl.String and kinds.get(cells.name) == "number":
                    text = cells.str.strip_chars()
                    plain = numbers.plain_mark(sample_of(text))
                    marks = {plain} if plain else alone.column_marks(text)
                    shown.marks.setdefault(cells.name, set()).update(marks)
                elif cells.dtype == pl.String and kinds.get(cells.name) == "date":
                    orders = alone.column_orders(cells.str.strip_chars())
                    shown.orders.setdefault(cells.name, set()).update(orders * (len(orders) == 1))
        return shown


@dataclass(frozen=True)
class _InBatch(Conventions):
    file: Any = None

    @cached_property
    def table_marks(self) -> set[str]:
        return self.file.shown.marks[None]

    @cached_property
    def table_orders(self) -> set[Any]:
        return self.file.shown.orders[None]

    def column_marks(self, text: pl.Series) -> set[str]:
        return super().column_marks(text) or self.file.shown.marks.get(text.name, set())

    def column_orders(self, text: pl.Series) -> list[Any]:
        own = super().column_orders(text)
        if len(own) < 2:
            return own
        elsewhere = self.file.shown.orders.get(text.name, ())
        if len(elsewhere) > 1:
            self._refuse(text, dates.NEEDS_ORDER, "--dates dmy or --dates mdy")
        return list(elsewhere) or own

    def number_spelling(self, text: pl.Series, trained: str = "") -> str:
        spelling = super().number_spelling(text, trained)
        self._require_as_before(
            text, mark_of(spelling), numbers.DOUBTFUL, "--decimal , or --decimal ."
        )
        return spelling

    def read_dates(self, text: pl.Series, trained: str = "") -> tuple[pl.Series, str]:
        moments, order = super().read_dates(text, trained)
        if order:
            self._require_as_before(text, order, dates.NEEDS_ORDER, "--dates dmy or --dates mdy")
        return moments, order

    def _require_as_before(self, text: pl.Series, way: str, doubtful: str, remedy: str) -> None:
        used = self.file.used
        if used.get(text.name) == way or not text.str.contains(doubtful).any():
            return
        if used.setdefault(text.name, way) != way:
            self._refuse(text, doubtful, remedy)

    def _refuse(self, text: pl.Series, doubtful: str, remedy: str) -> None:
        row = text.str.contains(doubtful).arg_true()[0]
        raise RowError(
            f"Column {quoted(text.name)} is written in two ways, so {quoted(text[row])} in",
            row,
            f" cannot be trusted. Correct the file, or give {remedy}",
        )

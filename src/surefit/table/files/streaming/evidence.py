"""What a pass over a large file keeps, for the rules of typing to judge as if it were the file."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from surefit.table.files.options import Purpose, find_column
from surefit.table.files.streaming.column_evidence import ColumnEvidence
from surefit.table.files.streaming.extremes import Extremes
from surefit.table.files.streaming.stream import CellStream, map_columns
from surefit.table.files.table import Table
from surefit.table.files.values.wishes import has_date_name
from surefit.table.frames import are_numbers
from surefit.table.parsing.distinct import Counts
from surefit.table.reading import WORDS, Reading

_AS_WORDS = Reading(WORDS)
_ONE_NULL = Counts(np.ones(1), np.zeros(1, np.int64))


class Evidence:
    """The cells of each column of text, and just the extremes of plain numbers.

    first: the first batch, which has every column.
    readings: what the pass goes by.
    earlier: that of the pass before.
    """

    def __init__(
        self,
        stream: CellStream,
        first: Table,
        purpose: Purpose,
        readings: dict[str, Reading],
        earlier: "Evidence | None",
    ) -> None:
        self.types, self._readings, self._last = dict(stream.types), readings, first
        self._columns: dict[str, ColumnEvidence] = {}
        self._numbers: list[str] = []
        names = first.frame.columns
        target = purpose.target and find_column(names, purpose.target)
        unparsed = {find_column(names, name) for name, k in purpose.kinds.items() if k == "id"}
        for name, is_plain in zip(names, are_numbers(first.frame), strict=True):
            if name in unparsed and not stream.is_unnamed(name):
                continue
            dtype, form = self.types[name], readings[name].form if name in readings else ""
            is_text = dtype == pl.String
            may_be_index = name == names[0] and first.has_header and stream.is_unnamed(name)
            needs_extremes = dtype.is_numeric() and (
                form or not stream.is_free_of_codes(name) or has_date_name(name)
            )
            if needs_extremes and is_plain and form != "date" and not may_be_index:
                self._numbers.append(name)
            elif needs_extremes or is_text or may_be_index:
                self._columns[name] = ColumnEvidence(
                    counts_all=may_be_index or (is_text and name == target),
                    earlier=earlier._columns.get(name) if earlier else None,
                )
        self._extremes, self.names = Extremes(len(self._numbers)), {*self._columns, *self._numbers}

    def add(self, batch: Table) -> pl.DataFrame:
        """Take note of a batch, and give its values, still with any codes."""

        def read(cells: pl.Series) -> pl.Series:
            reading = self._readings.get(cells.name, _AS_WORDS)
            if column := self._columns.get(cells.name):
                return column.add(cells, batch.places, reading)
            return reading.read(cells)

        found = map_columns(read, batch, self._readings.keys() | self._columns.keys())
        values = batch.frame.with_columns(each for each in found if each.name in self._readings)
        if self._numbers:
            self._extremes.add(values[self._numbers].to_numpy().T, batch.places)
        self._last = batch
        return values

    def listing(self) -> Table:
        """A table of the cells that were kept. Shorter columns end in nulls that are no rows."""
        found = {name: each.listing(name) for name, each in self._columns.items()}
        for position, name in enumerate(self._numbers):
            found[name] = self._extremes.listing(position, name, self.types[name])
        length = max([1, *(len(cells) for cells, _ in found.values())])
        # The nulls are shared, or one long column of words would make thousands of others as long.
        nulls = cache(lambda dtype: pl.Series(dtype=dtype).clear(length))
        columns, listed = [], {}
        for name, dtype in self.types.items():
            cells, counts = found.get(name) or (pl.Series(name, dtype=dtype), _ONE_NULL)
            listed[name] = counts if len(cells) else _ONE_NULL
            columns.append(cells.append(nulls(dtype).slice(len(cells))))
        places = np.zeros(length, np.int64)
        return replace(self._last, frame=pl.DataFrame(columns), places=places, listed=listed)

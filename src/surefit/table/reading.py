"""How the cells of a column become values.

Only a `Reading` does that: for a whole file, for each batch of a large one, and at prediction.
`guess` finds the reading of new text, and `replay` takes it from a model.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from surefit.core.errors import quoted
from surefit.table.frames import as_text
from surefit.table.limits import LONGEST_CELL, require_at_most
from surefit.table.parsing import dates, numbers
from surefit.table.parsing.conventions import CLOCK, Conventions, mark_of
from surefit.table.parsing.missing import MISSING_WORDS, blanked, codes_among, stripped
from surefit.table.schema import Column, Kind

WORDS = "words"
# From here on, floats no longer hold every whole number.
LONG_ID = 10**15
_MICROSECONDS_A_DAY, _NANOSECONDS_AN_HOUR = 86_400 * 10**6, 3600 * 10**9
# Whole floats are integers, moments at midnight are dates, and times on the hour are levels.
_COARSER: dict[Any, Any] = {
    pl.Float64(): pl.Int64,
    pl.Datetime("us"): pl.Date,
    pl.Time(): pl.String,
}
# The types whose values a user can name as missing just as they are printed.
NAMED_AS_TEXT = (pl.String, pl.Categorical, pl.Enum, pl.Date)
_FIRST_CELLS = 20
_NO_ROWS = pl.Series(dtype=pl.UInt32)


@dataclass(frozen=True)
class Reading:
    """
    form: "number", "date", CLOCK or WORDS.
    spelling, unit, keeps_case: as in a `Column`.
    missing: the words, and the numbers however they are spelt, that mean missing.
    code: a number that seems to mean missing. It is found among the values, so `read` leaves it.
    merged: each variant of a level, with the level.
    dtype: that of the values in all the rows, or None to leave them as they were parsed.
    strays: the words that did not parse. They are missing without being named, so another one
        makes no other reading.
    """

    form: str
    spelling: str = ""
    unit: str = ""
    missing: tuple[str, ...] = ()
    code: float | None = None
    merged: tuple[tuple[str, str], ...] = ()
    dtype: Any = None
    keeps_case: bool = False
    strays: tuple[str, ...] = field(default=(), compare=False)

    @property
    def kind(self) -> Kind:
        if self.form == WORDS or self.dtype == pl.String:
            return "category"
        return "date" if self.form == "date" else "number"

    def column(self, name: str) -> Column:
        """What a model must remember of it."""
        return Column(
            name,
            self.kind,
            spelling=CLOCK if self.form == CLOCK else self.spelling,
            unit=self.unit,
            missing=(*self.strays, *self.missing, *[repr(self.code)] * (self.code is not None)),
            keeps_case=self.keeps_case,
        )

    def read(self, cells: pl.Series) -> pl.Series:
        """Whoever is still deciding takes the two steps apart, to look at what was parsed."""
        return self.finish(self.parse(cells).values)

    def parse(self, cells: pl.Series, conventions: Conventions | None = None) -> "Parsed":
        """With `conventions`, they settle the spelling, and this reading's is only a hint."""
        if self.form == WORDS and cells.dtype == pl.String:
            require_short_cells(cells)
            return Parsed(self, stripped(cells))
        if self._has_type(cells.dtype):
            return Parsed(self, cells)
        text = as_text(cells)
        # ISO dates are common and their parser is strict, so they can do without the stripping.
        moments = dates.parse_iso_dates(text) if self.form == "date" and not self.missing else None
        if moments is not None and moments.null_count() == text.null_count():
            return self._spelt("", moments, text)
        text = blanked(stripped(text), self.missing)
        if self.form == "number":
            return self._numbers(text, conventions)
        if self.form == CLOCK:
            return Parsed(self, dates.parse_clocks(text), text)
        hint = self.spelling if conventions else self.spelling or "dmy"
        moments, order = (conventions or Conventions()).read_dates(text, hint)
        return self._spelt(order, moments, text)

    def finish(self, values: pl.Series) -> pl.Series:
        """Parsed values in the column's type, without what is missing, and with levels merged."""
        if self.dtype is not None and values.dtype != self.dtype:
            values = values.cast(self.dtype, strict=False)
        if self.missing and values.dtype.is_numeric():
            values = blanked(values, codes_among(self.missing))
        elif self.missing and values.dtype in NAMED_AS_TEXT:
            values = blanked(values, self.missing)
        return values.replace(dict(self.merged)) if self.merged else values

    def _has_type(self, dtype: Any) -> bool:
        if self.form == "date":
            return dtype in (pl.Date, pl.Datetime)
        is_amount = dtype.is_numeric() or dtype in (pl.Duration, pl.Time, pl.Boolean)
        return is_amount or self.form == WORDS

    def _numbers(self, text: pl.Series, conventions: Conventions | None) -> "Parsed":
        first = set(text.head(_FIRST_CELLS).to_list()).difference([None], MISSING_WORDS)
        if all(cell.lstrip("+-").isdigit() for cell in first):
            whole = self._spelt("", text.cast(pl.Int64, strict=False), text)
            if whole.stray_rows.is_empty():
                return whole
        spelling = self.spelling
        if conventions:
            spelling = conventions.number_spelling(text, spelling)
        values = numbers.parse_numbers(text, mark_of(spelling), self.unit)
        return self._spelt(spelling, values, text)

    def _spelt(self, spelling: str, values: pl.Series, text: pl.Series) -> "Parsed":
        return Parsed(replace(self, spelling=spelling), values, text)


class Parsed:
    """
    reading: with the spelling that was used.
    text: what was parsed, if any was.
    unread_rows: where a cell of it gave no value.
    stray_rows: where such a cell is none of the usual words for a missing value.
    """

    def __init__(self, reading: Reading, values: pl.Series, text: Any = None) -> None:
        self.reading, self.values, self.text = reading, values, text
        self.unread_rows = self.stray_rows = _NO_ROWS
        if text is not None and values.null_count() > text.null_count():
            self.unread_rows = rows = (values.is_null() & text.is_not_null()).arg_true()
            self.stray_rows = rows.filter(~text[rows].is_in(MISSING_WORDS))

    def coarsest_type(self) -> Any:
        """The simplest type that loses nothing of these values."""
        dtype, lengths = self.values.dtype, (_FIRST_CELLS, None)
        if dtype not in _COARSER or any(self.are_fine(n).any() for n in lengths):
            return dtype
        return _COARSER[dtype]

    def are_fine(self, n_first: int | None = None) -> pl.Series:
        """Which cells, or which of the first ones, a coarser type would not do for."""
        values = self.values.slice(0, n_first)
        if values.dtype.is_float():
            fraction = f"[0-9][{mark_of(self.reading.spelling)}]"
            has_fraction = self.text.slice(0, n_first).str.contains(fraction)
            return has_fraction | (values != values.round()) | (values.abs() >= LONG_ID)
        step = {pl.Time: _NANOSECONDS_AN_HOUR, pl.Datetime: _MICROSECONDS_A_DAY}
        return values.to_physical() % step.get(type(values.dtype), 1) != 0


def require_short_cells(text: pl.Series) -> None:
    longest: Any = text.str.len_bytes().max()
    require_at_most(longest or 0, LONGEST_CELL, f"A cell of column {quoted(text.name)}", "byte")

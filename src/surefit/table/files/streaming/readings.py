"""How the rules decided to read each column of a large file, and reading a batch that way."""

from typing import Any, NamedTuple

import polars as pl

from surefit.table.files.table import Table
from surefit.table.files.values.typed import (
    MICROSECONDS_A_DAY,
    NANOSECONDS_AN_HOUR,
    require_short_cells,
)
from surefit.table.files.values.wishes import Wishes
from surefit.table.frames import as_text
from surefit.table.guess import LEADING_ZERO, fraction_pattern
from surefit.table.parsing import dates
from surefit.table.parsing.conventions import CLOCK, Conventions, mark_of
from surefit.table.parsing.missing import blanked, codes_among, stripped
from surefit.table.parsing.numbers import parse_numbers


class Parsed(NamedTuple):
    """`text` is what was parsed, if any was. Each of `doubts` marks cells that may not fit."""

    values: pl.Series
    text: pl.Series | None = None
    doubts: tuple[pl.Series, ...] = ()


class Reading(NamedTuple):
    """
    form: "number", "date", CLOCK, "words", or "" for cells that are taken as they are.
    missing: what is blanked before anything else.
    codes: the numbers that were found to stand for a missing value.
    """

    form: str
    dtype: Any
    spelling: str = ""
    unit: str = ""
    missing: tuple[str, ...] = ()
    codes: tuple[float, ...] = ()
    merged: tuple[tuple[str, str], ...] = ()

    def parse(self, cells: pl.Series) -> Parsed:
        """The values, still with their codes."""
        if not self.form:
            return Parsed(cells)
        if self.form == "words":
            require_short_cells(cells)
            words = blanked(stripped(cells), self.missing)
            return Parsed(words.replace(dict(self.merged)) if self.merged else words)
        if self.form == "number" and cells.dtype != pl.String:
            parsed = Parsed(cells)
        else:
            parse = {"number": _numbers, "date": _dates, CLOCK: _clocks}[self.form]
            parsed = parse(blanked(stripped(as_text(cells)), self.missing), self)
        if self.missing and parsed.values.dtype.is_numeric():
            return parsed._replace(values=blanked(parsed.values, codes_among(self.missing)))
        return parsed

    def values(self, parsed: Parsed) -> pl.Series:
        return blanked(parsed.values, self.codes)


def readings_of(listing: Table, typed: Table, wishes: dict[str, Wishes]) -> dict[str, Reading]:
    """What `with_types` did to each column of `listing` in making `typed`."""
    readings = {}
    for values in typed.frame:
        name, column = values.name, typed.written.get(values.name)
        if column is None:
            readings[name] = Reading("", values.dtype)
        elif column.kind == "category" and column.spelling != CLOCK:
            pairs = pl.DataFrame({"old": stripped(listing.frame[name]), "new": values})
            merged = tuple(pairs.filter(pl.col("old") != pl.col("new")).unique().sort("old").rows())
            readings[name] = Reading("words", pl.String, missing=column.missing, merged=merged)
        else:
            form, given = CLOCK if column.spelling == CLOCK else column.kind, wishes[name].missing
            codes = {*column.missing_codes} - {*codes_among(given)} if form == "number" else ()
            readings[name] = Reading(
                form, values.dtype, column.spelling, column.unit, given, tuple(sorted(codes))
            )
    return readings


def _numbers(text: pl.Series, reading: Reading) -> Parsed:
    mark, is_plain = mark_of(reading.spelling), not (reading.spelling or reading.unit)
    if reading.dtype != pl.Int64:
        doubts = (text.str.contains(",", literal=True),) if is_plain else ()
        return Parsed(parse_numbers(text, mark, reading.unit), text, doubts)
    whole, is_code = text.cast(pl.Int64, strict=False), text.str.contains(LEADING_ZERO)
    if whole.null_count() == text.null_count():
        return Parsed(whole, text, (is_code,))
    others = parse_numbers(text.set(whole.is_not_null(), None), mark, reading.unit)
    values = whole.fill_null(others.cast(pl.Int64, strict=False))
    has_fraction = (others != others.round()) | text.str.contains(fraction_pattern(mark))
    is_decorated = others.is_not_null() & is_plain
    return Parsed(values, text, (is_code, has_fraction, is_decorated))


def _dates(text: pl.Series, reading: Reading) -> Parsed:
    moments, order = Conventions().read_dates(text, reading.spelling or "dmy")
    doubts = [text.str.contains(dates.NEEDS_ORDER)] if order and not reading.spelling else []
    zone = getattr(reading.dtype, "time_zone", None)
    if getattr(moments.dtype, "time_zone", None) and not zone:
        doubts.append(text.str.contains(dates.SHOWS_ZONE))
    if moments.dtype == pl.Date:
        moments = moments.cast(pl.Datetime("us"))
    if reading.dtype == pl.Date:
        doubts.append(moments.to_physical() % MICROSECONDS_A_DAY != 0)
    return Parsed(moments.dt.replace_time_zone(zone).cast(reading.dtype), text, tuple(doubts))


def _clocks(text: pl.Series, reading: Reading) -> Parsed:
    times = dates.parse_clocks(text)
    if reading.dtype == pl.Time:
        return Parsed(times, text)
    return Parsed(as_text(times), text, (times.to_physical() % NANOSECONDS_AN_HOUR != 0,))

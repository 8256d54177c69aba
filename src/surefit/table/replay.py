"""Reading new values as a stored column was read in training. What cannot be read is an error."""

from collections.abc import Iterable

import polars as pl

from surefit.core.errors import InputError, RowError, quoted
from surefit.table import frames
from surefit.table.parsing.conventions import CLOCK, Conventions
from surefit.table.parsing.dates import parse_clocks
from surefit.table.reading import WORDS, Parsed, Reading
from surefit.table.schema import Column

_ALONE = Conventions()
_TRUTH_NUMBERS = {"true": 1.0, "false": 0.0}


def replay(cells: pl.Series, column: Column, table: Conventions) -> pl.Series:
    if column.kind == "number":
        return replay_numbers(cells, column, table)
    if column.kind == "date":
        return replay_dates(cells, column, table)
    return Reading(WORDS, missing=column.missing).read(cells)


def replay_numbers(cells: pl.Series, column: Column, table: Conventions = _ALONE) -> pl.Series:
    """Numbers, truth values, durations or times of day."""
    if cells.dtype in (pl.Date, pl.Datetime):
        raise InputError(f"Column {quoted(cells.name)} should hold numbers, but it holds dates.")
    if column.spelling == CLOCK:
        return _in_full(Reading(CLOCK, missing=column.missing).parse(cells), "times of day")
    parsed = Reading("number", column.spelling, column.unit, column.missing).parse(cells, table)
    if len(parsed.stray_rows):
        truths = parsed.text.str.to_lowercase().replace_strict(_TRUTH_NUMBERS, default=None)
        parsed = Parsed(parsed.reading, parsed.values.fill_null(truths), parsed.text)
    return _in_full(parsed, f"numbers in {column.unit}" if column.unit else "numbers")


def replay_dates(cells: pl.Series, column: Column, table: Conventions = _ALONE) -> pl.Series:
    parsed = Reading("date", column.spelling, missing=column.missing).parse(cells, table)
    if order := parsed.reading.spelling:
        return _in_full(parsed, f"dates in the order {order}", "give another --dates, ")
    return _in_full(parsed, "dates")


def _in_full(parsed: Parsed, expected: str, remedy: str = "") -> pl.Series:
    if len(parsed.stray_rows):
        row = parsed.stray_rows[0]
        raise RowError(
            f"Column {quoted(parsed.text.name)} should hold {expected}, but",
            row,
            f" has {quoted(parsed.text[row])}. Correct it, {remedy}or name it with --missing.",
        )
    return parsed.reading.finish(parsed.values)


def respelt_levels(unknown: Iterable[str], column: Column) -> dict[str, int]:
    """The position among the column's levels of each text that only spells one another way."""
    given = [text for text in unknown if text.strip() not in column.missing]
    spelt = given
    if given and column.spelling == CLOCK:
        text = pl.Series(given).str.strip_chars()
        spelt = frames.as_text(parse_clocks(text)).fill_null(text).to_list()
    found = zip(given, map(column.level_finder.find, spelt) if given else (), strict=True)
    return {text: position for text, position in found if position >= 0}

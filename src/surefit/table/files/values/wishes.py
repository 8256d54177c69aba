"""What the options and the job say about each column."""

import re
from typing import NamedTuple

import polars as pl

from surefit.table.files.options import NO_GUESSING, Purpose, ReadOptions, find_column, name_key
from surefit.table.files.table import Table
from surefit.table.frames import as_text
from surefit.table.parsing.dates import SERIAL_DAYS
from surefit.table.parsing.missing import MISSING_WORDS, blanked, stripped

_DATE_NAME = re.compile(r"\b(date|datetime|timestamp|datum|fecha)\b")
_START_OF_1970 = "25569"


class Wishes(NamedTuple):
    kind: str | None
    missing: tuple[str, ...]
    may_guess_missing: bool
    keeps_case: bool


def missing_by_column(names: list[str], options: ReadOptions) -> dict[str | None, list[str]]:
    """The values of `--missing`, under the column that each names, or None for all columns."""
    found: dict[str | None, list[str]] = {None: []}
    for entry in options.missing:
        name, _, value = entry.rpartition("=")
        found.setdefault(find_column(names, name) if name else None, []).append(value.strip())
    return found


def wishes_of(table: Table, options: ReadOptions, purpose: Purpose) -> dict[str, Wishes]:
    names = table.frame.columns
    kinds = {name: "date" for name in names if _holds_serial_days(table.frame, name)} | table.kinds
    kinds |= {find_column(names, name): kind for name, kind in purpose.kinds.items()}
    keeping_case = {find_column(names, name) for name in options.keep_case}
    named, wishes = missing_by_column(names, options), {}
    for name in names:
        given = named[None] + named.get(name, [])
        words = tuple(word for word in given if word != NO_GUESSING)
        wishes[name] = Wishes(
            kinds.get(name), words, NO_GUESSING not in given, name in keeping_case
        )
    return wishes


def has_date_name(name: str) -> bool:
    return bool(_DATE_NAME.search(name_key(name)))


def _holds_serial_days(frame: pl.DataFrame, name: str) -> bool:
    """A spreadsheet's dates turn into numbers such as 44554 when they lose their format."""
    if not has_date_name(name):
        return False
    cells = frame[name]
    if not (cells.dtype.is_numeric() or cells.dtype == pl.String):
        return False
    text = blanked(stripped(as_text(cells)), MISSING_WORDS).drop_nulls()
    # Other programs count days too, from 1960 or 1970, and have not yet got this far.
    return text.str.contains(SERIAL_DAYS).all() and (text >= _START_OF_1970).any()

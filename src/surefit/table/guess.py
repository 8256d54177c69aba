"""Finding out whether a column of text holds numbers, dates or times of day."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from surefit.core.errors import counted, listed, quoted
from surefit.table.parsing import dates, numbers
from surefit.table.parsing.conventions import CLOCK, Conventions, mark_of
from surefit.table.parsing.distinct import ONE_EACH, Counts
from surefit.table.parsing.missing import MISSING_WORDS, blanked, stripped
from surefit.table.schema import Column

# Up to this many distinct values, a repeated word among them is one more level: 1, 2, 3, "more".
_MOST_LEVELS_LIKE_NUMBERS = 20
_STRAY_SHARE = 0.02
# A digit, perhaps after a sign, a currency, a weekday or a month; not a label such as "store 12".
_MAY_BE_VALUE = re.compile(
    rf"(?=[^A-Za-z]|[A-Z]{{1,2}}(\$|[^ -~])|{numbers.CURRENCY_CODES}|(?i:{dates.OPENING_WORDS}))"
    r"\W{0,3}(\w{1,9}\W{1,2}){0,2}\d|-?inf$"
)
_BARE_WHOLE_NUMBER = r"^\s*[-+]?\d+(\.0)?\s*$"
LEADING_ZERO = "^0[0-9]+$"
# From here on, floats no longer hold every whole number.
_LONG_ID = 10**15


class Guess(NamedTuple):
    """
    column: how the values were written. Its `missing` holds the stray words.
    stray_rows: where those are.
    missing_words: the usual words for a missing value that the column has.
    """

    values: pl.Series
    column: Column
    stray_rows: pl.Series
    missing_words: list[str]
    counts: Counts = ONE_EACH

    @property
    def n_strays(self) -> int:
        return self.counts.n_at(self.stray_rows)

    @property
    def n_read(self) -> int:
        return self.counts.n_present(self.values)

    def are_bare_codes(self, text: pl.Series) -> bool:
        """Whole numbers that someone kept as text are codes, unless a word forced that on them."""
        if not self.values.dtype.is_numeric():
            return False
        is_bare = text.filter(self.values.is_not_null()).str.contains(_BARE_WHOLE_NUMBER).all()
        has_words = bool(self.missing_words or self.column.missing)
        return is_bare and not (has_words and self.values.n_unique() > _MOST_LEVELS_LIKE_NUMBERS)

    def stray_note(self, place_of: Callable[[int], str]) -> str:
        n_strays, first = self.n_strays, place_of(self.stray_rows[0])
        where = first if n_strays == 1 else f"{counted(n_strays, 'row')}, first in {first}"
        return (
            f"Column {quoted(self.column.name)} holds {self.column.kind}s, but has "
            f"{listed(self.column.missing)} in {where}. Read as missing."
        )


def guess_values(
    text: pl.Series,
    conventions: Conventions,
    kind: str | None = None,
    missing: Sequence[str] = (),
    on_near_miss: Callable[[Guess], None] | None = None,
    counts: Counts = ONE_EACH,
) -> Guess | None:
    """What the text holds; None if it is words or codes. With a `kind`, it is taken as that.

    `on_near_miss` is told of a varied column that has too many words to count as values.
    """
    cells = _present_sample(text, {*MISSING_WORDS, *missing}, counts)
    if not (kind or _may_be_values(cells)):
        return None
    sample = pl.Series(text.name, cells, pl.String)
    form = _form_of(sample, kind)
    if form is None:
        return None
    # ISO dates are common and their parser is strict, so they can do without the stripping.
    moments = dates.parse_iso_dates(text) if form == "date" and not missing else None
    if moments is not None and moments.null_count() == text.null_count():
        return _with_strays(text, moments, Column(text.name, "date"), counts)
    text = blanked(stripped(text), missing)
    if form == "number":
        values, column = _as_numbers(text, sample, conventions)
        if not kind and _are_codes(text, values):
            return None
    elif form == "date":
        values, order = conventions.read_dates(text)
        column = Column(text.name, "date", spelling=order)
    else:
        values, column = dates.parse_clocks(text), Column(text.name, "number", spelling=CLOCK)
    guess = _with_strays(text, values, column, counts)
    if kind or _are_stray(guess):
        return guess
    if on_near_miss and values.n_unique() > _MOST_LEVELS_LIKE_NUMBERS:
        on_near_miss(guess)
    return None


def _present_sample(text: pl.Series, missing: set[str], counts: Counts) -> list[str]:
    cells = [cell for cell in map(str.strip, counts.sample(text).to_list()) if cell not in missing]
    if len(cells) < 20 < counts.n_rows(text):
        return counts.sample(blanked(text.str.strip_chars(), missing)).to_list()
    return cells


def _may_be_values(cells: list[str]) -> bool:
    """This spares a column of words from trying each form, which takes many calls into polars."""
    n_likely = sum(n for cell, n in Counter(cells).items() if _MAY_BE_VALUE.match(cell))
    return n_likely > len(cells) / 2


def _form_of(sample: pl.Series, kind: str | None) -> str | None:
    """What most of a sample reads as: "number", "date" or CLOCK."""
    half = len(sample) / 2
    if kind == "date" or sample.is_empty():
        return kind
    if sample.cast(pl.Float64, strict=False).count() > half:
        return "number"
    if numbers.share_of_numbers(sample) > 0.5:
        return "number"
    if not kind and any(dates.parse_dates(sample, o).count() > half for o in ("dmy", "mdy")):
        return "date"
    return CLOCK if dates.parse_clocks(sample).count() > half else kind


def fraction_pattern(mark: str) -> str:
    return f"[0-9][{mark}]"


def _as_numbers(
    text: pl.Series, sample: pl.Series, conventions: Conventions
) -> tuple[pl.Series, Column]:
    if not sample.cast(pl.Int64, strict=False).has_nulls():
        whole = text.cast(pl.Int64, strict=False)
        if blanked(text.filter(whole.is_null()), MISSING_WORDS).count() == 0:
            return whole, Column(text.name, "number")
    spelling, unit = conventions.number_spelling(text), numbers.usual_unit(sample)
    values = numbers.parse_numbers(text, mark_of(spelling), unit)
    fraction = fraction_pattern(mark_of(spelling))
    has_fractions = any(t.str.contains(fraction).any() for t in (sample, text))
    if not has_fractions and ((values == values.round()) & (values.abs() < _LONG_ID)).all():
        values = values.cast(pl.Int64)
    return values, Column(text.name, "number", spelling=spelling, unit=unit)


def _are_codes(text: pl.Series, values: pl.Series) -> bool:
    """Whether numbers would lose something: leading zeros, or the last digits of a long ID."""
    if values.dtype.is_integer():
        lowest: Any = values.min()
        return bool((lowest or 0) >= _LONG_ID or text.str.contains(LEADING_ZERO).any())
    is_long: Any = (values.abs() >= _LONG_ID).any()
    return bool(is_long and text.filter(values.is_not_null()).str.contains("^[0-9]+$").all())


def _with_strays(text: pl.Series, values: pl.Series, column: Column, counts: Counts) -> Guess:
    if values.null_count() == text.null_count():
        return Guess(values, column, pl.Series(dtype=pl.UInt32), [], counts)
    rows = (values.is_null() & text.is_not_null()).arg_true()
    unread = text[rows]
    is_usual = unread.is_in(MISSING_WORDS)
    strays = tuple(unread.filter(~is_usual).unique(maintain_order=True))
    column = replace(column, missing=strays)
    usual = unread.filter(is_usual).unique().to_list()
    return Guess(values, column, rows.filter(~is_usual), usual, counts)


def _are_stray(guess: Guess) -> bool:
    """Whether the cells that did not read are slips or remarks, rather than the column's nature."""
    n_rows, n_words, n_read = guess.n_strays, len(guess.column.missing), guess.n_read
    if not n_rows:
        return n_read > 0
    is_rare = n_rows <= max(1, _STRAY_SHARE * n_read) and n_read >= 2
    if guess.values.n_unique() <= _MOST_LEVELS_LIKE_NUMBERS:
        return is_rare and n_rows == n_words
    return is_rare or (n_words <= 3 and n_rows < n_read)

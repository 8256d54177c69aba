"""Finding out whether a column of text holds numbers, dates or times of day."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from surefit.core.errors import counted, listed, quoted
from surefit.table.parsing import dates, numbers
from surefit.table.parsing.conventions import CLOCK, Conventions
from surefit.table.parsing.distinct import ONE_EACH, Counts
from surefit.table.parsing.missing import MISSING_WORDS, blanked
from surefit.table.reading import LONG_ID, Parsed, Reading

# Up to this many distinct values, a repeated word among them is one more level: 1, 2, 3, "more".
_MOST_LEVELS_LIKE_NUMBERS = 20
_STRAY_SHARE = 0.02
# A digit, perhaps after a sign, a currency, a weekday or a month; not a label such as "store 12".
_MAY_BE_VALUE = re.compile(
    rf"(?=[^A-Za-z]|[A-Z]{{1,2}}(\$|[^ -~])|{numbers.CURRENCY_CODES}|(?i:{dates.OPENING_WORDS}))"
    r"\W{0,3}(\w{1,9}\W{1,2}){0,2}\d|-?inf$"
)
_BARE_WHOLE_NUMBER = r"^[-+]?\d+(\.0)?$"


class Guess(NamedTuple):
    parsed: Parsed
    counts: Counts

    @property
    def values(self) -> pl.Series:
        return self.parsed.values

    @property
    def reading(self) -> Reading:
        return replace(self.parsed.reading, strays=self._words_at(self.parsed.stray_rows))

    @property
    def missing_words(self) -> tuple[str, ...]:
        """The usual words for a missing value that the column has."""
        return tuple(w for w in self._words_at(self.parsed.unread_rows) if w in MISSING_WORDS)

    @property
    def n_strays(self) -> int:
        return self.counts.n_at(self.parsed.stray_rows)

    @property
    def n_read(self) -> int:
        return self.counts.n_present(self.values)

    def _words_at(self, rows: pl.Series) -> tuple[str, ...]:
        return tuple(self.parsed.text[rows].unique(maintain_order=True)) if len(rows) else ()

    def are_bare_codes(self) -> bool:
        """Whole numbers that someone kept as text are codes, unless a word forced that on them."""
        if not self.values.dtype.is_numeric():
            return False
        read = self.parsed.text.filter(self.values.is_not_null())
        has_words = len(self.parsed.unread_rows) > 0
        return read.str.contains(_BARE_WHOLE_NUMBER).all() and not (has_words and self.is_varied())

    def is_varied(self) -> bool:
        return self.values.n_unique() > _MOST_LEVELS_LIKE_NUMBERS

    def stray_note(self, place_of: Callable[[int], str]) -> str:
        n_strays, first = self.n_strays, place_of(self.parsed.stray_rows[0])
        where = first if n_strays == 1 else f"{counted(n_strays, 'row')}, first in {first}"
        return (
            f"Column {quoted(self.values.name)} holds {self.parsed.reading.kind}s, but has "
            f"{listed(self.reading.strays)} in {where}. Read as missing."
        )


def guess_values(
    text: pl.Series,
    conventions: Conventions,
    kind: str | None = None,
    missing: tuple[str, ...] = (),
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
    if (form := _form_of(sample, kind)) is None:
        return None
    unit = numbers.usual_unit(sample) if form == "number" else ""
    guess = Guess(Reading(form, unit=unit, missing=missing).parse(text, conventions), counts)
    if kind:
        return guess
    if form == "number" and _are_codes(guess.parsed):
        return None
    if _are_stray(guess):
        return guess
    if on_near_miss and guess.is_varied():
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


def _are_codes(parsed: Parsed) -> bool:
    """Whether numbers would lose something: leading zeros, or the last digits of a long ID."""
    text, values = parsed.text, parsed.values
    if parsed.coarsest_type() == pl.Int64:
        lowest: Any = values.min()
        return bool((lowest or 0) >= LONG_ID or text.str.contains(numbers.LEADING_ZERO).any())
    is_long: Any = (values.abs() >= LONG_ID).any()
    return bool(is_long and text.filter(values.is_not_null()).str.contains("^[0-9]+$").all())


def _are_stray(guess: Guess) -> bool:
    """Whether the cells that did not read are slips or remarks, rather than the column's nature."""
    n_rows, n_read = guess.n_strays, guess.n_read
    if not n_rows:
        return n_read > 0
    is_rare = n_rows <= max(1, _STRAY_SHARE * n_read) and n_read >= 2
    n_words = len(guess.reading.strays)
    if not guess.is_varied():
        return is_rare and n_rows == n_words
    return is_rare or (n_words <= 3 and n_rows < n_read)

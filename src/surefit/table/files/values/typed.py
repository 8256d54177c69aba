"""Giving a file's columns their types, and saying what was repaired on the way."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from surefit.core.errors import InputError, listed, quoted
from surefit.table.files.options import Purpose, ReadOptions, find_column
from surefit.table.files.table import Table, map_work
from surefit.table.files.values.codes import with_codes_found
from surefit.table.files.values.wishes import Wishes, wishes_of
from surefit.table.frames import as_text
from surefit.table.guess import Guess, guess_values
from surefit.table.kinds import kind_of_words
from surefit.table.limits import MOST_CLASSES
from surefit.table.parsing.conventions import Conventions
from surefit.table.parsing.distinct import Counts, mostly_repeats
from surefit.table.parsing.levels import merges
from surefit.table.parsing.missing import missing_levels, stripped
from surefit.table.reading import NAMED_AS_TEXT, WORDS, Reading, require_short_cells

# Above this many rows, a column of mostly distinct words is not searched for variants.
_MOST_ROWS_MERGED = 100_000
_MOST_MERGES_SHOWN = 4
_SPELLING_NOTES = {
    "1,234.5": "Read commas as thousands separators",
    "0,5": "Read decimal commas",
    "1.234,5": "Read points as thousands separators, and decimal commas,",
    "dmy": "Read dates day first",
    "mdy": "Read dates month first",
}


class Typed(NamedTuple):
    values: pl.Series
    reading: Reading
    repairs: tuple[str, ...] = ()
    missing_words: tuple[str, ...] = ()


class Words(NamedTuple):
    """Stripped text and its distinct values or, if those are too many to merge, the text again."""

    text: pl.Series
    distinct: pl.Series
    may_merge: bool
    counts: Counts
    repairs: tuple[str, ...] = ()


def with_types(table: Table, options: ReadOptions, purpose: Purpose) -> Table:
    given, wishes = table.frame, wishes_of(table, options, purpose)
    target = purpose.target and find_column(given.columns, purpose.target)
    conventions = Conventions(given, table.separator, options.decimal, options.dates)
    typed = _typed_columns(table, wishes, conventions)
    table = replace(
        table,
        frame=given.with_columns(each.values for each in typed),
        readings={each.values.name: each.reading for each in typed},
    ).noting(*_summaries(typed), *(note for each in typed for note in each.repairs))
    open_to_codes = [
        name
        for name, wish in wishes.items()
        if wish.may_guess_missing and wish.kind in (None, "number")
    ]
    table = with_codes_found(table, open_to_codes, target)
    if target and given[target].dtype == pl.String != table.frame[target].dtype:
        labels = _labels(given[target], table.frame[target], table.counts(target))
        return replace(table, labels=labels)
    return table


def _typed_columns(
    table: Table, wishes: dict[str, Wishes], conventions: Conventions
) -> list[Typed]:
    """Those that need work. Words come last, when the file's words for missing are known."""

    def examine(cells: pl.Series) -> Typed | Words | None:
        near_misses: list[Guess] = []
        own = table.for_column(cells.name)
        with own.naming_places():
            parsed = _parsed(cells, wishes[cells.name], conventions, own, near_misses.append)
        if parsed or cells.dtype != pl.String:
            return parsed
        words = _words_of(cells, table.counts(cells.name))
        return words._replace(repairs=tuple(_near_miss_note(g, own) for g in near_misses))

    columns = [cells for cells in table.frame if wishes[cells.name].kind != "id"]
    found = list(filter(None, map_work(examine, columns, table.frame.height * len(columns))))
    among_numbers = {w for each in found if isinstance(each, Typed) for w in each.missing_words}
    return [
        each if isinstance(each, Typed) else _as_levels(each, wishes[each.text.name], among_numbers)
        for each in found
    ]


def _parsed(
    cells: pl.Series,
    wishes: Wishes,
    conventions: Conventions,
    table: Table,
    on_near_miss: Callable[[Guess], None],
) -> Typed | None:
    """Numbers, dates or times of day; None for words, and for what needs no work."""
    kind = wishes.kind if wishes.kind in ("number", "date") else None
    if cells.dtype.is_numeric() and kind == "date":
        cells = as_text(cells)
    if cells.dtype != pl.String:
        return _without_named(cells, wishes.missing) if wishes.missing else None
    if wishes.kind != kind:
        return None
    counts = table.counts(cells.name)
    guess = guess_values(cells, conventions, kind, wishes.missing, on_near_miss, counts)
    if guess is None or (table.is_typed and not kind and guess.are_bare_codes()):
        return None
    reading = replace(guess.reading, dtype=guess.parsed.coarsest_type())
    if guess.n_strays > guess.n_read:
        raise InputError(
            f"Column {quoted(cells.name)} should hold {kind}s, but "
            f"{table.place_of(guess.parsed.stray_rows[0])} has {quoted(reading.strays[0])}, and "
            "most others are no better. Give it another --kind."
        )
    repairs = (guess.stray_note(table.place_of),) if reading.strays else ()
    return Typed(reading.finish(guess.values), reading, repairs, guess.missing_words)


def _without_named(values: pl.Series, missing: tuple[str, ...]) -> Typed | None:
    """A column that came with its type needs only the user's missing values taken out."""
    if values.dtype.is_numeric():
        reading = Reading("number", missing=missing)
    elif values.dtype in NAMED_AS_TEXT:
        reading = Reading("date" if values.dtype == pl.Date else WORDS, missing=missing)
    else:
        return None
    return Typed(reading.read(values), reading)


def _near_miss_note(guess: Guess, table: Table) -> str:
    reading, first = guess.reading, table.place_of(guess.parsed.stray_rows[0])
    return (
        f"Column {quoted(guess.values.name)} has {reading.kind}s but is read as words, because of "
        f"{listed(reading.strays)}, first in {first}. "
        f"--kind COLUMN={reading.kind} reads those as missing."
    )


def _words_of(text: pl.Series, counts: Counts) -> Words:
    may_merge = counts.n_rows(text) <= _MOST_ROWS_MERGED or mostly_repeats(text, counts)
    # Cells are told apart by their hashes in half the time, and 64 bits are plenty for that.
    distinct = text.gather(text.hash().arg_unique()).drop_nulls() if may_merge else text
    require_short_cells(distinct)
    bare = stripped(distinct)
    if not may_merge:
        return Words(bare, bare, False, counts)
    if bare is distinct:
        return Words(text, distinct, True, counts)
    return Words(stripped(text), bare.unique().drop_nulls(), True, counts)


def _as_levels(words: Words, wishes: Wishes, among_numbers: set[str]) -> Typed:
    text, distinct, may_merge, counts, repairs = words
    guessed = tuple(missing_levels(distinct, among_numbers) if wishes.may_guess_missing else ())
    reading = Reading(WORDS, missing=guessed + wishes.missing, keeps_case=wishes.keeps_case)
    if may_merge and wishes.kind != "text":
        merged = merges(text, reading.finish(distinct), wishes.keeps_case, counts)
        merging = replace(reading, merged=tuple(sorted(merged.items())))
        # Free text is learned from by its words, whatever their case, so it has no levels to merge.
        if merged and (wishes.kind or _kind_of(merging.finish(text), counts)) != "text":
            reading, repairs = merging, (*repairs, _merge_note(text.name, merged))
    return Typed(reading.finish(text), reading, repairs, guessed)


def _merge_note(name: str, merged: dict[str, str]) -> str:
    pairs = [f"{quoted(old)} into {quoted(new)}" for old, new in merged.items()]
    if len(pairs) > _MOST_MERGES_SHOWN:
        pairs[_MOST_MERGES_SHOWN:] = [f"{len(pairs) - _MOST_MERGES_SHOWN} more"]
    return f"In column {quoted(name)}, merged {', '.join(pairs)} (--keep-case keeps cases apart)."


def _kind_of(words: pl.Series, counts: Counts) -> str:
    distinct = words.unique(maintain_order=True)
    return kind_of_words(distinct, counts.n_present(words), counts.n_unlisted)


def _summaries(columns: list[Typed]) -> list[str]:
    """One sentence for each kind of repair that many columns may share."""
    done: dict[str, list[str]] = {}
    for each in columns:
        spelling, unit = each.reading.spelling, each.reading.unit
        deeds = [f"Read {quoted(word)} as missing" for word in sorted(each.missing_words)]
        deeds += [_SPELLING_NOTES[spelling]] if spelling in _SPELLING_NOTES else []
        deeds += [f"Took {quoted(unit)} off the numbers"] if unit else []
        for deed in deeds:
            done.setdefault(deed, []).append(each.values.name)
    return [f"{deed} in {listed(names)}." for deed, names in done.items()]


def _labels(text: pl.Series, values: pl.Series, counts: Counts) -> dict[Any, str]:
    """The commonest spelling of each value, if any is not how the value would be printed."""
    if values.head(5 * MOST_CLASSES).n_unique() > MOST_CLASSES:
        return {}
    pairs = counts.of_each(pl.DataFrame({"value": values, "text": stripped(text)}))
    usual = pairs.sort("len", "text").unique("value", keep="last")
    value, spelling = usual["value"], usual["text"]
    is_as_printed = (spelling == as_text(value)) | (spelling == value.cast(pl.String))
    return {} if is_as_printed.all() else dict(zip(value, spelling, strict=True))

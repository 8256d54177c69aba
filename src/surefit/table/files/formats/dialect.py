"""How a delimited file divides its cells, and its rows one at a time."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from surefit.core.errors import InputError
from surefit.table.files.formats.layout import Row
from surefit.table.files.options import NO_SEPARATOR, ReadOptions, name_key
from surefit.table.files.source import Text, wrong_encoding
from surefit.table.limits import LONGEST_CELL, MOST_FILE_COLUMNS, require_at_most
from surefit.table.schema import Schema

_SEPARATORS = ",;\t|"
# Apostrophes inside words, all but one space of a run, and NUL.
_DISTRACTIONS = re.compile(r"(?<=\w)'(?=\w)|(?<= ) +|\x00")
_SNIFFED_LINES, _SNIFFED_CHARACTERS, _LONGEST_SNIFFED_LINE = 50, 6000, 2000


class Dialect(NamedTuple):
    separator: str
    quote: str | None


def find_dialect(source: Text, options: ReadOptions, schema: Schema | None) -> Dialect:
    lines = [line.strip("\r\n") for line in itertools.islice(source.lines(), _SNIFFED_LINES)]
    lines = [line for line in lines if line.strip()]
    if not lines:
        raise InputError(f"{source.name} is empty.")
    if sum(line.count("\0") for line in lines[:3]) > 2:
        raise wrong_encoding(source.name, "line 1", "utf-8")
    if options.separator:
        found = Dialect(options.separator, '"')
    elif schema and name_key(lines[0].strip('"')) in {name_key(c.name) for c in schema.used}:
        found = Dialect(NO_SEPARATOR, '"')
    elif schema and [c.kind for c in schema.used] == ["text"] and _candidates(lines) == [" "]:
        # One message a line: its spaces divide words, not cells.
        found = Dialect(NO_SEPARATOR, None)
    else:
        found = _sniff(lines, source.name)
    if options.quote:
        return found._replace(quote=None if options.quote == "none" else options.quote)
    return found


def _sniff(lines: list[str], name: str) -> Dialect:
    import clevercsv

    plain = (_DISTRACTIONS.sub("", line[:_LONGEST_SNIFFED_LINE].strip(" ")) for line in lines)
    sample = "\n".join(plain)
    if len(sample) > _SNIFFED_CHARACTERS:
        sample = sample[:_SNIFFED_CHARACTERS].rpartition("\n")[0]
    found = clevercsv.Sniffer().sniff(sample, delimiters=_candidates(lines))
    if found is None:
        raise InputError(f"It is not clear what divides the cells of {name}. Give --separator.")
    # Tab-separated text is often written with no quoting at all.
    is_unquoted = found.delimiter == "\t" and not found.quotechar and '"' in sample
    return Dialect(found.delimiter or NO_SEPARATOR, None if is_unquoted else found.quotechar or '"')


def _candidates(lines: list[str]) -> list[str]:
    """Offered beside the others, a space would win wherever cells hold names or timestamps."""
    bare = [re.sub('"[^"]*"', "", line.strip()) for line in lines]
    usual = [mark for mark in _SEPARATORS if sum(mark in line for line in bare) >= len(bare) / 2]
    return usual or [" " if " " in bare[0] else NO_SEPARATOR]


def _split(lines: Iterable[str], dialect: Dialect, *, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(
        lines,
        delimiter=dialect.separator,
        quotechar=dialect.quote,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )


def rows_of(source: Text, dialect: Dialect, place: int = 1) -> Iterator[Row]:
    """The rows that are not empty. Slower than polars, but it forgives more and knows lines.

    `place` is the number of the first line. No line is taken beyond the row that was last given.
    """
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    taken: list[str] = []

    def lines() -> Iterator[str]:
        for line in itertools.chain(source.lines(), ["\n"]):
            taken.append(line.strip() + "\n" if dialect.separator == " " else line)
            yield taken[-1]

    try:
        for cells in _split(lines(), dialect):
            if len(taken) > 1:
                # A quote that was never meant to open a cell would swallow the rows after it.
                padding = rf"(?<={dialect.quote}) +(?=[{re.escape(dialect.separator)}\r\n])"
                list(_split((re.sub(padding, "", line) for line in taken), dialect, strict=True))
            if len(cells) > MOST_FILE_COLUMNS:
                require_at_most(len(cells), MOST_FILE_COLUMNS, source.name, "column")
            if any(map(str.strip, cells)):
                yield Row(place, cells)
            place += len(taken)
            taken.clear()
    except csv.Error as error:
        if len(taken) == 1:
            raise InputError(
                f"Line {place} of {source.name} has a cell of over {LONGEST_CELL:,} characters, "
                "which is the limit."
            ) from error
        raise InputError(
            f"A quote opens in line {place} of {source.name} and does not close at the end of a "
            "cell. Correct it, or give --quote none if quotes are ordinary text in this file."
        ) from error

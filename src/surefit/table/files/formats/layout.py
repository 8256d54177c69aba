"""Finding the header and the first row of data among the top rows of a sheet or text file."""

import itertools
import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from surefit.core.errors import InputError, quoted
from surefit.table.files.options import name_key
from surefit.table.frames import positional_names
from surefit.table.parsing.missing import MISSING_WORDS
from surefit.table.schema import Schema

TOP_ROWS = 200
_MOST_ROWS_ABOVE, _MOST_ROWS_BEFORE_GAP, _COLUMNS_JUDGED = 60, 12, 300
_SHAPES = {
    "date": re.compile(r"(\d+[-/]\d+[-/]\d+|\d\d?\.\d\d?\.\d{4}|\d+:\d\d)[\d\WTZapmAPM]*"),
    "number": re.compile(r"\W{0,3}\d[\d.,'\s]*([eE][-+]?\d+)?\W{0,2}|-?inf"),
}
_BLANKS = frozenset(MISSING_WORDS)


class Row(NamedTuple):
    """A row that is not empty. `place` is its line, or its number in the sheet."""

    place: int
    cells: Sequence[str]


class Layout(NamedTuple):
    """`header` is None if there is none. `n_above` counts the rows before the data."""

    header: list[str] | None
    width: int
    n_above: int
    repairs: list[str]

    @property
    def names(self) -> list[str]:
        """A distinct name for each column: a blank one goes by position, a repeat gets a number."""
        by_position = positional_names(self.width)
        if self.header is None:
            return by_position
        taken, counts, names = set(self.header), Counter[str](), []
        for given, positional in zip(self.header, by_position, strict=True):
            name = stem = given or positional
            counts[stem] += 1
            if counts[stem] > 1 or (not given and name in taken):
                numbers = itertools.count(max(2, counts[stem]))
                name = next(new for n in numbers if (new := f"{stem}_{n}") not in taken)
            taken.add(name)
            names.append(name)
        return names


def _shape(cell: str) -> str:
    if (cell := cell.strip()) in _BLANKS:
        return ""
    return next((name for name, form in _SHAPES.items() if form.fullmatch(cell)), "word")


def _filled(row: Row) -> list[str]:
    return [cell for cell in map(str.strip, row.cells[:_COLUMNS_JUDGED]) if cell]


class _Top:
    """The top rows, judged by how they differ from the later half, which is taken to be data."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows, body = rows, rows[len(rows) // 2 :][-50:]
        self.width = max(statistics.multimode(len(row.cells) for row in body))
        self.usual_fill = statistics.median_high(len(_filled(row)) for row in body)
        self.shapes: dict[int, str] = {}
        for column in range(min(self.width, _COLUMNS_JUDGED)):
            cells = (row.cells[column] for row in body if column < len(row.cells))
            shapes = [shape for shape in map(_shape, cells) if shape]
            for shape in _SHAPES:
                if shapes.count(shape) > len(shapes) / 2:
                    self.shapes[column] = shape

    def _tally(self, row: Row) -> tuple[int, list[str]]:
        """In the columns of numbers and dates: how many cells do not fit, and those that do."""
        cells = {at: row.cells[at] for at in self.shapes if at < len(row.cells)}
        fitting = [cell for at, cell in cells.items() if _shape(cell) == self.shapes[at]]
        return sum(bool(_shape(cell)) for cell in cells.values()) - len(fitting), fitting

    def _is_title(self, row: Row) -> bool:
        n_filled = len(_filled(row))
        is_short = len(row.cells) <= self.width / 2 and n_filled < self.usual_fill
        return is_short or (n_filled == 1 and self.usual_fill > 2)

    def _names_columns(self, row: Row) -> bool:
        n_words, fitting = self._tally(row)
        steps = _steps(fitting)
        is_ordered = bool(steps) and (min(steps) > 0 or max(steps) < 0)
        return n_words > 0 and (n_words >= len(fitting) or is_ordered) and not self._is_title(row)

    def _is_full_data(self, row: Row) -> bool:
        n_words, fitting = self._tally(row)
        return not n_words and bool(fitting) and len(_filled(row)) >= self.usual_fill

    def _follows_gap(self, at: int) -> bool:
        if not 0 < at < _MOST_ROWS_BEFORE_GAP or self.rows[at].cells == self.rows[0].cells:
            return False
        row, n_words = self.rows[at], self._tally(self.rows[at])[0]
        if n_words < len(self.shapes) or row.place == self.rows[at - 1].place + 1:
            return False
        # One word alone may be a slip in a row of data.
        return n_words > 1 or all(len(_filled(r)) < len(_filled(row)) for r in self.rows[:at])

    def find(self) -> tuple[int | None, int]:
        """The position of the header, if there is one, and that of the first row of data."""
        rows = self.rows[:_MOST_ROWS_ABOVE]
        n_doubtful = next((at for at, row in enumerate(rows) if self._is_full_data(row)), len(rows))
        candidates = [
            at
            for at, row in enumerate(rows)
            if (at < n_doubtful or self._follows_gap(at)) and self._names_columns(row)
        ]
        if candidates:
            header = max(candidates, key=self._merit)
            return header, header + 1
        first = next((at for at, row in enumerate(rows) if not self._is_title(row)), 0)
        if not self.shapes and self.usual_fill == 2 and len(rows) > first + 2:
            # Above two columns of words, a title is the row with one cell.
            first += len(_filled(rows[first])) == 1 and bool(rows[first].cells[0].strip())
        is_header = self._counts_up(first) if self.shapes else not self._recurs(first)
        return (first, first + 1) if is_header else (None, first)

    def _merit(self, at: int) -> tuple[int, int, bool]:
        row = self.rows[at]
        return self._tally(row)[0], len(set(_filled(row))), self._follows_gap(at)

    def _counts_up(self, at: int) -> bool:
        """Whether a row of numbers names the columns, as years or 0, 1, 2 do."""
        numbers, *below = (self._tally(row)[1] for row in self.rows[at : at + 2])
        steps = set(_steps(numbers))
        if len(steps) != 1 or steps == {0} or not below or set(_steps(below[0])) == steps:
            return False
        are_years = all(re.fullmatch(r"\s*(19|20)\d\d\s*", cell) for cell in numbers)
        return are_years or len(numbers) >= (3 if float(numbers[0]) == 0 else 5)

    def _recurs(self, at: int) -> bool:
        """Whether most of a row's words come again in their columns, as levels do."""
        row, below = self.rows[at].cells[:_COLUMNS_JUDGED], self.rows[at + 1 :]
        others = [other.cells for other in below if other.cells != row or len(below) > 20]
        recurring = {
            column
            for column, cell in enumerate(row)
            if cell.strip() and any(column < len(each) and each[column] == cell for each in others)
        }
        # Free text never recurs, so beside a level it is no sign of a header.
        sentences = {column for column, cell in enumerate(row) if len(cell.split()) > 3}
        return bool(recurring) and len(recurring | sentences) > len(row) / 2

    def holds_units(self, at: int) -> bool:
        """Whether a row has words above the numbers, and no value that data would have."""
        n_words, fitting = self._tally(self.rows[at])
        is_bare = (
            n_words == sum(map(bool, map(_shape, _filled(self.rows[at])))) and self.usual_fill > 1
        )
        # Dashes say that the numbers have no unit.
        are_dashes = set(_filled(self.rows[at])) == {"-"} and self.usual_fill > 2
        return not fitting and (n_words >= 2 or (n_words == 1 and is_bare) or are_dashes)


def _steps(cells: Sequence[str]) -> list[float]:
    try:
        return [after - before for before, after in itertools.pairwise(map(float, cells))]
    except ValueError:
        return []


def _find_by_names(rows: Sequence[Row], schema: Schema) -> int | None:
    wanted = {name_key(column.name) for column in schema.columns}
    matches = [len(wanted.intersection(map(name_key, r.cells))) for r in rows[:_MOST_ROWS_ABOVE]]
    return matches.index(max(matches)) if any(matches) else None


def find_layout(
    rows: Sequence[Row], noun: str, chosen: int | None, schema: Schema | None
) -> Layout:
    """`chosen` is the header's place, or 0 for none. A `schema` knows the names to expect."""
    top = _Top(rows)
    header, first = top.find()
    if chosen:
        header = next((at for at, row in enumerate(rows) if row.place == chosen), None)
        if header is None:
            raise InputError(f"--header is {chosen}, but that {noun} is empty or too far down.")
    elif chosen == 0:
        header, first = None, first if header is None else header
    elif schema and schema.named and (named := _find_by_names(rows, schema)) is not None:
        header = named
    elif schema and schema.headerless_width and not top.shapes:
        header, first = None, 0
    n_titles = first if header is None else header
    left_out = {"above the table": rows[:n_titles]}
    if header is None:
        names, width = None, top.width
        repairs = [] if chosen == 0 or schema else [_NO_HEADER]
    else:
        first = header + 1
        if first + 2 < len(rows) and top.holds_units(first) and not top.holds_units(first + 1):
            left_out["below the header"], first = rows[first : first + 1], first + 1
        names = _header_cells(rows[header], rows[first:], top.width)
        width, repairs = len(names), []
    for where, skipped in left_out.items():
        if skipped:
            ends = dict.fromkeys(str(row.place) for row in (skipped[0], skipped[-1]))
            repairs.append(
                f"Left out {noun}{'s' * (len(ends) > 1)} {' to '.join(ends)}, {where}: "
                f"{quoted(' '.join(_filled(skipped[0])))}."
            )
    return Layout(names, width, first, repairs)


_NO_HEADER = "Found no header, so the columns are column_1, column_2, … (--header overrules this)."


def _header_cells(header: Row, data: Sequence[Row], width: int) -> list[str]:
    names = [unicodedata.normalize("NFC", cell).strip() for cell in header.cells]
    if len(names) == width + 1 and names[0] == "#":
        return names[1:]
    firsts = [row.cells[0] for row in data]
    are_row_names = firsts == [str(n) for n in range(1, len(data) + 1)] or (
        len(set(firsts)) == len(firsts) and set(map(_shape, firsts)) == {"word"}
    )
    # R writes no name above its row names.
    is_one_short = all(len(row.cells) == len(names) + 1 and row.cells[-1] for row in data)
    return ["", *names] if len(data) > 2 and is_one_short and are_row_names else names

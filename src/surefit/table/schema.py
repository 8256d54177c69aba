"""What each column is. Decided once, at fit; stored in the model; replayed at prediction."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple, get_args

import polars as pl

from surefit.core.stored import require, stored
from surefit.table.calendar import calendar_parts
from surefit.table.limits import MOST_SPARSE_COLUMNS
from surefit.table.parsing.dates import Order
from surefit.table.parsing.levels import LevelFinder
from surefit.table.parsing.missing import codes_among

Kind = Literal["number", "category", "text", "date", "id", "constant"]
KINDS: tuple[Kind, ...] = get_args(Kind)


@stored
class Column:
    name: str
    kind: Kind
    # A category's levels in sorted order, or a text's vocabulary.
    levels: tuple[str, ...] = ()
    # How it was written as text: the marks of a number, or the order of a date's day and month.
    spelling: str = ""
    # The time zone of a date's calendar, and whether it has a time of day.
    zone: str = ""
    has_clock: bool = False
    # The sign or word that was written beside each number.
    unit: str = ""
    # The words and numeric codes that were read as missing, besides the usual words.
    missing: tuple[str, ...] = ()
    keeps_case: bool = False

    def __post_init__(self) -> None:
        require(self.kind in KINDS, "a column is of no known kind")
        if self.levels:
            require(len(set(self.levels)) == len(self.levels), "a level is repeated")
        if self.kind == "date":
            require(self.spelling in ("", *get_args(Order)), "dates are in no known order")
            require(not self.zone or _is_known_zone(self.zone), "a time zone is unknown")

    @classmethod
    def number(cls, name: str) -> "Column":
        """`Column(name, "number")` in a fraction of the time, for tables with thousands."""
        column = object.__new__(cls)
        object.__setattr__(column, "name", name)
        object.__setattr__(column, "kind", "number")
        return column

    @property
    def is_used(self) -> bool:
        return self.kind not in ("id", "constant")

    @property
    def is_plain_number(self) -> bool:
        """Whether numbers can be taken as they stand, since none is a code for a missing value."""
        return self.kind == "number" and not (self.missing and self.missing_codes)

    @cached_property
    def level_numbers(self) -> dict[str, int]:
        return {level: number for number, level in enumerate(self.levels)}

    @cached_property
    def level_type(self) -> pl.Enum:
        return pl.Enum(self.levels)

    @cached_property
    def level_finder(self) -> LevelFinder:
        return LevelFinder(self.levels, self.keeps_case)

    @cached_property
    def missing_codes(self) -> list[float]:
        return codes_among(self.missing) if self.missing else []


def _is_known_zone(zone: str) -> bool:
    try:
        pl.Series([0], dtype=pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)
    except pl.exceptions.PolarsError:
        return False
    return True


class NumberFeature(NamedTuple):
    """A numeric column, or one calendar part of a date."""

    name: str
    column: str
    period: float = 0


@stored
class Schema:
    columns: tuple[Column, ...]
    # Whether the columns came with names. Otherwise they go by position.
    named: bool
    # The width of a sparse matrix, whose columns are not listed one by one.
    sparse_width: int = 0
    # What the training file had besides: the target, then the weight, as they were written;
    # its width, if it had no header; and the index of its first feature, if it was LIBSVM.
    outcomes: tuple[Column, ...] = ()
    headerless_width: int = 0
    first_index: int | None = None

    def __post_init__(self) -> None:
        require(0 <= self.sparse_width <= MOST_SPARSE_COLUMNS, "it has too many columns")
        require(len(set(self.names)) == len(self.columns), "a column is repeated")
        require(self.first_index in (None, 0, 1), "its features start at a strange index")

    @property
    def width(self) -> int:
        return len(self.columns) + self.sparse_width

    @cached_property
    def used(self) -> list[Column]:
        return [column for column in self.columns if column.is_used]

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def used_positions(self) -> Sequence[int]:
        """A range if all are in use, which can be recognised without a pass over it."""
        if len(self.used) == len(self.columns):
            return range(len(self.columns))
        return [position for position, column in enumerate(self.columns) if column.is_used]

    @cached_property
    def is_all_numbers(self) -> bool:
        """Whether the columns in use can be taken as they stand, if they hold numbers."""
        return bool(self.used) and all(column.is_plain_number for column in self.used)

    def of_kind(self, kind: Kind) -> list[Column]:
        return [column for column in self.columns if column.kind == kind]

    @cached_property
    def categories(self) -> list[Column]:
        return self.of_kind("category")

    @cached_property
    def periods(self) -> list[float]:
        """Of each of `numbers`, which a table without dates need not list."""
        if self.of_kind("date"):
            return [number.period for number in self.numbers]
        return [0.0] * len(self.of_kind("number"))

    @cached_property
    def numbers(self) -> list[NumberFeature]:
        features = []
        for column in self.columns:
            if column.kind == "number":
                features.append(NumberFeature(column.name, column.name))
            elif column.kind == "date":
                features += [
                    NumberFeature(f"{column.name}: {part.name}", column.name, part.period)
                    for part in calendar_parts(column.has_clock)
                ]
        return features

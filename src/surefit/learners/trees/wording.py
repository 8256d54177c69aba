"""Conditions on features in words, in the user's column names and units."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from surefit.core.errors import listed, quoted
from surefit.core.text import printable
from surefit.table.calendar import calendar_parts
from surefit.table.features import MISSING_CODE
from surefit.table.frames import positional_names
from surefit.table.schema import Schema

_DATE_PART, _WEEKDAY_PART = (calendar_parts(False)[position].name for position in (0, 3))
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


class Condition(NamedTuple):
    """`low < value <= high`, or a code among `codes`. A missing value passes if `admits_missing`.

    Each bound comes with the margin within which it may be rounded.
    """

    low: tuple[float, float] = (-math.inf, 0)
    high: tuple[float, float] = (math.inf, 0)
    codes: frozenset[int] | None = None
    admits_missing: bool = False

    def within(self, earlier: "Condition | None") -> "Condition":
        """Both conditions at once. A later node's codes are among those that reached it."""
        if earlier is None:
            return self
        return self._replace(low=max(self.low, earlier.low), high=min(self.high, earlier.high))


@lru_cache(maxsize=256)
def rounded(value: float, margin: float) -> str:
    """The shortest form of a threshold that is within a hundredth of its margin.

    It is cached, since a bound recurs in the conditions of the nodes below.
    """
    shorter = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    shortest = next(each for each in shorter if abs(each - value) <= margin / 100)
    return repr(shortest).removesuffix(".0")


class Wording:
    """Puts conditions on a schema's features into words. Brief ones cut long lists of levels."""

    def __init__(self, schema: Schema, *, is_brief: bool) -> None:
        self._list = listed if is_brief else lambda levels: ", ".join(map(repr, levels))
        self._numbers, self._categories = schema.numbers, schema.categories
        self._words = [(text.name, word) for text in schema.of_kind("text") for word in text.levels]
        self._sparse_names = positional_names(schema.sparse_width)

    def name(self, feature: int) -> str:
        if feature < len(self._numbers):
            return printable(self._numbers[feature].name)
        if (feature := feature - len(self._numbers)) < len(self._categories):
            return printable(self._categories[feature].name)
        feature -= len(self._categories)
        return printable(self._words[feature][0] if self._words else self._sparse_names[feature])

    def condition(self, feature: int, condition: Condition) -> str:
        name, after_numbers = self.name(feature), feature - len(self._numbers)
        if condition.codes is not None:
            levels = self._categories[after_numbers].levels
            known = [levels[code - 1] for code in sorted(condition.codes - {MISSING_CODE})]
            text = f"{name} is {'one of ' * (len(known) > 1)}{self._list(known)}" if known else ""
        elif after_numbers >= 0 and self._words:
            word = self._words[after_numbers - len(self._categories)][1]
            text = f"{name} {'has' if condition.low[0] > 0 else 'lacks'} {quoted(word)}"
        else:
            text = self._interval(feature, condition)
        if not text:
            return f"{name} is missing"
        return f"({text} or missing)" if condition.admits_missing else text

    def _interval(self, feature: int, condition: Condition) -> str:
        """Empty if no number is in it."""
        name, (low, high) = self.name(feature), condition[:2]
        write: Callable[[float, float], str] = rounded
        if low[0] == math.inf:
            return ""
        if low[0] == -math.inf and high[0] == math.inf:
            return f"{name} is not missing"
        source = self._numbers[feature] if feature < len(self._numbers) else None
        if source is not None and source.name != source.column:
            if name.endswith(_DATE_PART):
                name, write = printable(source.column), _as_date
            elif name.endswith(_WEEKDAY_PART):
                days = [day for number, day in enumerate(_WEEKDAYS) if low[0] < number <= high[0]]
                span = days[0] if len(days) == 1 else f"{days[0]} to {days[-1]}"
                return f"{printable(source.column)} is a {span}"
        if high[0] == math.inf:
            return f"{name} > {write(*low)}"
        return f"{write(*low) + ' < ' if low[0] > -math.inf else ''}{name} <= {write(*high)}"


def _as_date(value: float, margin: float) -> str:
    """The coarsest moment at or before the threshold that parts the training rows as it does."""
    for unit, per_day in (("D", 1), ("m", 1440), ("s", 86_400), ("us", 86_400e6)):
        whole = math.floor(value * per_day)
        if value - whole / per_day <= margin or unit == "us":
            break
    return str(np.datetime64(whole, unit)).replace("T", " ")  # type: ignore[call-overload]

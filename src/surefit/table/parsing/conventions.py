"""Settling what a cell cannot say for itself: the decimal mark, and the order of day and month."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from surefit.core.errors import RowError, quoted
from surefit.table.parsing import dates, numbers
from surefit.table.parsing.dates import Order
from surefit.table.parsing.distinct import sample_of

# How a numeric column was written, by (decimal mark, whether the other mark groups thousands).
_SPELLINGS = {(".", False): "", (".", True): "1,234.5", (",", False): "0,5", (",", True): "1.234,5"}
# The spelling of a column of times of day.
CLOCK = "clock"


def mark_of(spelling: str) -> str:
    return "," if spelling.endswith(",5") else "."


@dataclass(frozen=True)
class Conventions:
    """The user's word comes first, then the column's own cells, then the rest of the table.

    separator: a comma here, as in CSV or a workbook, makes a decimal point the norm.
    """

    table: pl.DataFrame = field(default_factory=pl.DataFrame)
    separator: str = ""
    decimal: str | None = None
    order: Order | None = None

    @cached_property
    def _samples(self) -> list[pl.Series]:
        texts = (column for column in self.table if column.dtype == pl.String)
        return [sample_of(column).str.strip_chars() for column in texts]

    @cached_property
    def table_marks(self) -> set[str]:
        numeric = [sample for sample in self._samples if numbers.share_of_numbers(sample) > 0.5]
        has_floats = any(dtype.is_float() for dtype in self.table.dtypes)
        return set("." * has_floats).union(*map(numbers.marks_shown, numeric))

    @cached_property
    def table_orders(self) -> set[Order]:
        possible = map(dates.possible_orders, self._samples)
        return {orders[0] for orders in possible if len(orders) == 1}

    def column_marks(self, text: pl.Series) -> set[str]:
        return numbers.marks_shown(text.unique())

    def column_orders(self, text: pl.Series) -> list[Order]:
        return dates.possible_orders(text)

    def number_spelling(self, text: pl.Series, trained: str = "") -> str:
        sample = sample_of(text)
        if not self.decimal and (mark := numbers.plain_mark(sample)):
            return _SPELLINGS[mark, False]
        shown = {self.decimal} if self.decimal else numbers.marks_shown(sample)
        if len(shown) != 1 and len(doubtful := text.str.contains(numbers.DOUBTFUL).arg_true()):
            sample = pl.concat([sample, text[doubtful.head(100)]])
            shown = shown or self.column_marks(text)
            shown = shown if len(shown) == 1 else {self._settle_mark(text, doubtful[0], trained)}
        mark = "," if shown == {","} else "."
        is_grouped = sample.str.contains(f"[0-9][{numbers.OTHER_MARK[mark]}][0-9]{{3}}").any()
        return _SPELLINGS[mark, bool(is_grouped)]

    def _settle_mark(self, text: pl.Series, row: int, trained: str) -> str:
        has_comma, expects_point = "," in text[row], self.separator == ","
        if len(self.table_marks) == 1 and (has_comma or not expects_point):
            return next(iter(self.table_marks))
        if has_comma:
            if trained or (expects_point and not self.table_marks):
                return mark_of(trained)
        elif (expects_point and self.table_marks != {","}) or (
            not self.table_marks and mark_of(trained) == "."
        ):
            return "."
        elif trained == _SPELLINGS[",", True]:
            return ","
        raise RowError(
            f"Column {quoted(text.name)} has {quoted(text[row])} in",
            row,
            ", and nothing shows whether that mark is a decimal one or groups thousands. "
            "Give the decimal mark, as --decimal , or --decimal .",
        )

    def read_dates(self, text: pl.Series, trained: str = "") -> tuple[pl.Series, str]:
        """The moments, and the order that they were read in if they needed one."""
        if (moments := dates.parse_iso_dates(text)) is not None:
            return moments, ""
        order = self._date_order(text, trained)
        moments = dates.parse_dates(text, order or "dmy")
        if order and not (self.order or trained) and moments.null_count() > text.null_count():
            unread = text.set(moments.is_not_null(), None)
            reversed_ = dates.parse_dates(unread, "mdy" if order == "dmy" else "dmy")
            for row in reversed_.is_not_null().arg_true():
                raise RowError(
                    f"Column {quoted(text.name)} has most dates in the order {order}, but",
                    row,
                    f" has {quoted(text[row])}, so none can be trusted. Correct the file, or give "
                    f"--dates {order} to take that one as missing.",
                )
        return moments, order

    def _date_order(self, text: pl.Series, trained: str) -> Any:
        if self.order or trained:
            return self.order or trained
        possible = self.column_orders(text)
        if len(possible) < 2:
            return "".join(possible)
        if len(self.table_orders) == 1:
            return next(iter(self.table_orders))
        row = (
            dates.parse_dates(text, "dmy").ne_missing(dates.parse_dates(text, "mdy")).arg_true()[0]
        )
        raise RowError(
            f"Column {quoted(text.name)} has {quoted(text[row])} in",
            row,
            ", which could be day first or month first. Give --dates dmy or --dates mdy, or write "
            "dates as YYYY-MM-DD.",
        )

"""Dates and times of day as people write them."""

import datetime
import re
from typing import Literal

import polars as pl

from surefit.table.parsing.distinct import once_each

# It decides only dates such as 03/04/2021. A month's name or a leading year speaks for itself.
Order = Literal["dmy", "mdy", "ymd"]

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {"sept": "9"} | {
    name[:length]: str(number)
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, None)
}
_WEEKDAYS = "mon|tue|wed|thu|fri|sat|sun"
# How the words begin that a date may open with.
OPENING_WORDS = "|".join([_WEEKDAYS, *(name[:3] for name in _MONTH_NAMES.split())])
_CLOCK = (
    r"(?<hour>\d\d?)(?:[:.](?<minute>\d\d)(?:[:.](?<second>\d\d(?:[.,]\d{1,9})?))?)?"
    r"(?: ?(?<half>[ap])\.?m\.?)?"
)
_DATE = (
    rf"^(?:(?:{_WEEKDAYS})[a-z]*,? )?"
    r"(?<a>\d{4}|\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?(?<joint>[-/.]|\.? )"
    r"(?<b>\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/.]|[.,]? )(?<c>\d{4}|\d\d?)"
    rf"(?:(?:t|,? +){_CLOCK} ?(?<zone>z|utc|gmt|(?<east>[-+]\d\d):?(?<east_minutes>\d\d)?)?)?$"
)
# Each gives a whole date for a shorter form: 2021-03, Mar 2021, 20210314.
_COMPLETIONS = {
    r"^((?:19|20)\d\d)[-/](\d\d)$": "$1-$2-01",
    r"^([a-z]{3,9})[- ](\d{4})$": "$1 1 $2",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)$": "$1-$2-$3",
}
_ISO_FORMATS = {
    r"\d{4}-\d\d-\d\d": "%Y-%m-%d",
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d": "%Y-%m-%d %H:%M:%S",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d": "%Y-%m-%dT%H:%M:%S",
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+": "%Y-%m-%d %H:%M:%S%.f",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+": "%Y-%m-%dT%H:%M:%S%.f",
    r"\d{4}-\d\d-\d\dT[\d:.]{8,}(Z|[-+][\d:]+)": "%Y-%m-%dT%H:%M:%S%.f%#z",
}
SHOWS_ZONE = r"(?i)(z|utc|gmt|:\d\d.*[-+]\d\d:?(\d\d)?)$"
NEEDS_ORDER = r"^([A-Za-z]+,? )?\d\d?[-/. ]\d\d?[-/. ]\d\d"
# Spreadsheets count days from this one. These five-digit counts span the years 1927 to 2091.
SERIAL_DAYS, _DAY_ZERO = r"^[1-6][0-9]{4}([.,][0-9]+)?$", datetime.datetime(1899, 12, 30)
# As in POSIX, the years 69 to 99 are in the 1900s.
_FIRST_SHORT_YEAR = 69


def _whole(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64, strict=False)


def _microseconds() -> pl.Expr:
    """Since midnight, from the groups of `_CLOCK`; null if no clock shows that time."""
    hour, minute, half = _whole("hour").fill_null(0), _whole("minute").fill_null(0), pl.col("half")
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
    is_real = (hour <= pl.when(half.is_null()).then(23).otherwise(12)) & (minute < 60)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    total = (hour * 60 + minute) * 60_000_000 + (second * 1e6).round().cast(pl.Int64)
    return pl.when(is_real & (second < 60)).then(total)


def _day(order: Order) -> pl.Expr:
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    has_name = _whole("a").is_null() | _whole("b").is_null()
    has_long_year = (a.str.len_chars() == 4) & _whole("a").is_not_null()
    is_year_first = has_long_year | (~has_name & (c.str.len_chars() < 4) & (order == "ymd"))
    is_month_first = _whole("a").is_null() | (~has_name & (order == "mdy"))
    year = pl.when(is_year_first).then(a).otherwise(c)
    century = pl.when(year < str(_FIRST_SHORT_YEAR)).then(pl.lit("20")).otherwise(pl.lit("19"))
    fields = [
        pl.when(year.str.len_chars() == 2).then(century + year).otherwise(year),
        pl.when(is_month_first & ~is_year_first).then(a).otherwise(b).replace(_MONTHS),
        pl.when(is_year_first).then(c).when(is_month_first).then(b).otherwise(a),
    ]
    # 1.2.10 is a version, and 1 2 10 a list.
    is_terse = (a + b + c).str.len_chars() < 6
    is_other = is_terse & ~has_name & ~pl.col("joint").is_in(["-", "/"])
    iso = pl.when(~is_other & (year.str.len_chars() > 1)).then(pl.concat_str(fields, separator="-"))
    return iso.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)


def _parse_any(text: pl.Series, order: Order) -> pl.Series:
    text = text.str.normalize("NFKC").str.to_lowercase()
    for short, whole in _COMPLETIONS.items():
        text = text.str.replace(short, whole)
    parts = text.str.extract_groups(_DATE).struct.unnest()
    is_serial = text.str.contains(SERIAL_DAYS)
    if not (parts["a"].count() or is_serial.any()):
        return pl.Series(text.name, dtype=pl.Datetime("us")).clear(len(text))
    side = pl.when(pl.col("east").str.starts_with("-")).then(-1).otherwise(1)
    east = _whole("east").fill_null(0) * 60 + side * _whole("east_minutes").fill_null(0)
    since_midnight = pl.duration(microseconds=_microseconds() - east * 60_000_000)
    days = pl.when(is_serial).then(text.str.replace(",", ".").cast(pl.Float64, strict=False))
    serial = _DAY_ZERO + pl.duration(seconds=(days * 86_400).round().cast(pl.Int64))
    moments = parts.select(pl.coalesce(_day(order) + since_midnight, serial)).to_series()
    return moments.dt.replace_time_zone("UTC") if parts["zone"].count() else moments


def parse_iso_dates(text: pl.Series) -> pl.Series | None:
    """The quick way, if every cell that has a digit is in one ISO format."""
    first = text.drop_nulls().first()
    for shape, iso in _ISO_FORMATS.items():
        if re.fullmatch(shape, str(first)):
            dtype = pl.Datetime("us") if "%H" in iso else pl.Date
            moments = text.str.strptime(dtype, iso, strict=False)
            others = text.filter(moments.is_null()) if moments.has_nulls() else text.clear()
            earliest = moments.min()
            is_sound = isinstance(earliest, datetime.date) and earliest.year >= 1000
            if is_sound and not others.str.contains(r"\d").any():
                return moments
    return None


def parse_dates(text: pl.Series, order: Order = "dmy") -> pl.Series:
    """Stripped text as moments, which are in UTC if any gives its offset."""
    return once_each(text, lambda distinct: _parse_any(distinct, order))


def possible_orders(text: pl.Series) -> list[Order]:
    """The orders that read the most cells: both if nothing settles it, none if it is all one."""
    doubtful = text.filter(text.str.contains(NEEDS_ORDER)).unique()
    if doubtful.is_empty():
        return []
    day_first, month_first = _parse_any(doubtful, "dmy"), _parse_any(doubtful, "mdy")
    if day_first.equals(month_first):
        return []
    if day_first.count() != month_first.count():
        return ["dmy" if day_first.count() > month_first.count() else "mdy"]
    # Those who write dates with points put the day first.
    return ["dmy"] if doubtful.str.contains(r"^\d+\.").all() else ["dmy", "mdy"]


def parse_clocks(text: pl.Series) -> pl.Series:
    """Stripped text as times of day: 18:30, 6:30 pm, 18.30.00."""

    def parse(distinct: pl.Series) -> pl.Series:
        distinct = distinct.str.normalize("NFKC").str.to_lowercase()
        parts = distinct.str.extract_groups(f"^{_CLOCK}$").struct.unnest()
        is_clock = distinct.str.contains(r":|m|^\d\d\.\d\d\.\d\d$") & parts["hour"].is_not_null()
        return parts.select(pl.when(is_clock).then(_microseconds() * 1000).cast(pl.Time))[:, 0]

    return once_each(text, parse)

"""Dates as the numbers that learners can use."""

from typing import NamedTuple

import numpy as np
import polars as pl

from surefit.runtime.kernel import Array


class Part(NamedTuple):
    name: str
    period: float  # after which it repeats, or 0


_DAY_PARTS = (
    Part("days since 1970", 0),
    Part("day of year", 365.25),
    Part("day of month", 30.44),
    Part("weekday", 7),
)
_HOUR = Part("hour", 24)


def calendar_parts(has_clock: bool) -> tuple[Part, ...]:
    return (*_DAY_PARTS, _HOUR) if has_clock else _DAY_PARTS


def wall_clock(dates: pl.Series, zone: str = "") -> Array:
    """Dates as the local clock showed them, in `zone` if both it and the dates' own are known."""
    if getattr(dates.dtype, "time_zone", None):
        dates = (dates.dt.convert_time_zone(zone) if zone else dates).dt.replace_time_zone(None)
    return dates.cast(pl.Datetime("us")).to_numpy()


def has_time_of_day(moments: Array) -> Array:
    return ~np.isnat(moments) & (moments != moments.astype("M8[D]"))


def shows_clock(moments: Array) -> bool:
    return bool(has_time_of_day(moments).any())


def calendar_features(moments: Array, has_clock: bool) -> list[Array]:
    """One float array for each of `calendar_parts`, with NaN where the date is missing."""
    day, days = np.timedelta64(1, "D"), moments.astype("M8[D]")
    since_1970 = (moments - np.datetime64(0, "D")) / day
    features = [
        since_1970,
        (days - days.astype("M8[Y]")) / day + 1,
        (days - days.astype("M8[M]")) / day + 1,
        (np.floor(since_1970) + 3) % 7,  # Monday is 0; 1970 began on a Thursday
    ]
    return [*features, (moments - days) / np.timedelta64(1, "h")] if has_clock else features

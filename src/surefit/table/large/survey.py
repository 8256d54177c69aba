"""A schema for a table that is never whole: survey each batch, merge the surveys, then decide.

A survey only keeps the cells that the rules in `kinds` look at. It decides nothing itself.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from surefit.core.errors import InputError, counted, quoted
from surefit.table import frames
from surefit.table.calendar import has_time_of_day, wall_clock
from surefit.table.kinds import (
    AS_WARNINGS,
    UNUSED_KINDS,
    Evidence,
    Notices,
    are_varied_numbers,
    describe_columns,
    has_id_name,
    require_cells,
)
from surefit.table.large.tally import Tally
from surefit.table.parsing.distinct import ONE_EACH
from surefit.table.schema import Column, Schema

_LISTED_KINDS = ("category", "text", "date")


@dataclass(frozen=True, eq=False)
class Survey:
    """
    columns: a tally where the distinct values matter; otherwise just the extreme values, with a
        null if any is missing. None if no later row can change what the column is.
    kinds: the user's choices, by column name.
    categorical, with_levels: the columns that are a polars Categorical, and an Enum.
    """

    n_rows: int
    columns: dict[str, Tally | pl.Series | None]
    kinds: Mapping[str, str]
    categorical: frozenset[str]
    with_levels: frozenset[str]


def survey(frame: pl.DataFrame, kinds: Mapping[str, str]) -> Survey:
    names, categorical, with_levels = frame.columns, set(), set()
    columns: dict[str, Tally | pl.Series | None] = dict.fromkeys(names)
    for name, is_number in zip(names, are_varied_numbers(frame, names), strict=True):
        kind = kinds.get(name)
        if kind in UNUSED_KINDS or (is_number and kind in (None, "number")):
            continue
        columns[name] = _summary(cells := frame[name], kind)
        if isinstance(cells.dtype, pl.Categorical):
            categorical.add(name)
        elif frames.lists_levels(cells):
            with_levels.add(name)
    return Survey(len(frame), columns, kinds, frozenset(categorical), frozenset(with_levels))


def merged(earlier: Survey | None, later: Survey) -> Survey:
    """The survey of both sets of rows. `later` may leave out the columns that are settled."""
    if earlier is None:
        return later
    columns = dict(earlier.columns)
    for name, found in later.columns.items():
        if isinstance(found, Tally):
            found = found.changed(pl.col("first") + earlier.n_rows)
        columns[name] = _both(name, columns[name], found) if name in columns else found
    marks = earlier.categorical | later.categorical, earlier.with_levels | later.with_levels
    return Survey(earlier.n_rows + later.n_rows, columns, earlier.kinds, *marks)


def schema_from(
    survey: Survey,
    *,
    written: Mapping[str, Column] | None = None,
    keep_numbers: bool = False,
    notices: Notices = AS_WARNINGS,
) -> Schema:
    """What `infer_schema` gives for all the rows. Tells of a category with too many levels."""
    require_cells((survey.n_rows, len(survey.columns)))
    names, n_unlisted = list(survey.columns), {}

    def cells_at(position: int) -> Evidence:
        found: Any = survey.columns[name := names[position]]
        if not isinstance(found, Tally):
            return Evidence(found, ONE_EACH)
        cells, counts = found.listing(name)
        n_unlisted[name] = counts.n_unlisted
        cells = cells.cast(pl.Categorical) if name in survey.categorical else cells
        return Evidence(cells, counts, name in survey.with_levels)

    are_settled = [found is None for found in survey.columns.values()]
    columns = describe_columns(
        names, are_settled, cells_at, survey.kinds, written or {}, keep_numbers, notices
    )
    for column in columns:
        if column.kind == "category" and n_unlisted.get(column.name):
            notices.tell(
                f"Column {quoted(column.name)} has too many levels to list. The model knows "
                f"{counted(len(column.levels), 'level')}, the common ones among them, and takes "
                f"about {n_unlisted[column.name]:,} others as missing."
            )
    return Schema(columns, named=True)


def _needs_tally(values: pl.Series, kind: str | None) -> bool:
    if values.dtype in (pl.Date, pl.Datetime):
        return kind in _LISTED_KINDS and kind != "date"
    if not (values.dtype.is_numeric() or values.dtype.is_temporal()):
        return True
    return kind in _LISTED_KINDS or (kind is None and has_id_name(values.name))


def _summary(cells: pl.Series, kind: str | None) -> Tally | pl.Series | None:
    values = frames.cells_of(cells, cells.name).whole()
    if values.dtype.is_float() and math.isnan(values.sum()):
        values = values.fill_nan(None)
    elif isinstance(values.dtype, pl.Categorical):
        values = values.cast(pl.String)
    if _needs_tally(values, kind):
        return Tally.of(values, np.arange(len(values)))
    return _extremes(values)


def _extremes(values: pl.Series) -> pl.Series | None:
    """The lowest and highest, a null if there is one, and a time of day if there is one.

    None for numbers that are not all the same, since nothing more need be known of those.
    """
    rows: list[Any] = [values.arg_min(), values.arg_max()] if values.count() else []
    if values.dtype == pl.Datetime:
        rows += np.flatnonzero(has_time_of_day(wall_clock(values)))[:1].tolist()
    if values.has_nulls():
        rows.append(values.is_null().arg_max())
    ends = values[rows] if rows else values
    return None if ends.dtype.is_numeric() and ends.n_unique() > 1 else ends


def _cells(found: Tally | pl.Series) -> pl.Series:
    return found.entries["cell"] if isinstance(found, Tally) else found


def _both(name: str, earlier: Any, later: Any) -> Any:
    if earlier is None or later is None:
        return None
    if _cells(earlier).is_empty():
        return later
    # A batch in which a column has no value says nothing about its type.
    if not _cells(earlier).count():
        earlier = _blank_like(earlier, later)
    elif not _cells(later).count():
        later = _blank_like(later, earlier)
    one, other = _cells(earlier).dtype, _cells(later).dtype
    if one != other and not (one.is_numeric() and other.is_numeric()):
        raise InputError(
            f"Column {quoted(name)} holds {one} values in some rows and {other} values in "
            "others. Give it one type."
        )
    if isinstance(earlier, Tally):
        return Tally.merged([earlier, later])
    both = pl.concat([earlier.to_frame(), later.to_frame()], how="vertical_relaxed")
    return _extremes(both.to_series())


def _blank_like(blank: Tally | pl.Series, model: Tally | pl.Series) -> Tally | pl.Series:
    nulls = _cells(model).clear(len(_cells(blank)))
    return Tally.of(nulls, np.arange(len(nulls))) if isinstance(model, Tally) else nulls

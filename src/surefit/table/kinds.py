"""Deciding each column's kind."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import scipy.sparse

from surefit.core.errors import InputError, unknown_name
from surefit.table import frames
from surefit.table.calendar import shows_clock, wall_clock
from surefit.table.guess import Guess, guess_values
from surefit.table.limits import MOST_SPARSE_COLUMNS, require_at_most
from surefit.table.parsing.conventions import CLOCK, Conventions
from surefit.table.parsing.distinct import ONE_EACH, Counts, present
from surefit.table.replay import replay_dates
from surefit.table.schema import KINDS, Column, Kind, Schema
from surefit.table.text import vocabulary_of

# "id", "customer_id", "CustomerID", "No", "Order No.", "Unnamed: 0"; not "paid" or "No of rooms".
_ID_NAME = re.compile(
    r"(?i:(^|[\s_.-])(id|uuid|key|no|nr|number|index|idx)\.?$|^(row_?(id|number)|unnamed: 0|#)$)"
    r"|[a-z](ID|Id|No|Number)$"
)
# With fewer rows than this, distinct words may well be the levels of a category.
_FEWEST_ROWS_FOR_ID = 20
_SAMPLE, _FIRST_ROWS = 2000, 100
UNUSED_KINDS = ("id", "constant")
_IN_A_FRAME = Conventions(separator=",")


class Evidence(NamedTuple):
    """A column or a listing of it, and whether its own type listed its levels."""

    values: pl.Series
    counts: Counts
    lists_levels: bool = False


class Notices(NamedTuple):
    """Who is told of cells that a column takes as missing, and how a row is named to them."""

    tell: Callable[[str], None]
    place_of: Callable[[int], str] = lambda row: f"row {row + 1}"


AS_WARNINGS = Notices(partial(warnings.warn, stacklevel=2))


def infer_schema(
    table: Any,
    *,
    kinds: Mapping[str, str] | None = None,
    written: Mapping[str, Column] | None = None,
    keep_numbers: bool = False,
    notices: Notices = AS_WARNINGS,
) -> Schema:
    """Describe a table that `frames.as_table` returned.

    kinds: the user's own choice of kind, by column name.
    written: how the columns that a reader has already parsed stood in the file.
    keep_numbers: never set a numeric column aside as an ID or a constant. An estimator that is
        handed X uses this, so that its coefficients line up with X.
    """
    require_cells(table.shape)
    n_columns = table.shape[1]
    if scipy.sparse.issparse(table):
        require_at_most(n_columns, MOST_SPARSE_COLUMNS, "The sparse matrix", "column")
        return Schema((), named=False, sparse_width=n_columns)
    given_names, kinds = frames.column_names(table), kinds or {}
    if keep_numbers and not (kinds or written) and all(frames.are_numbers(table)):
        return _all_numbers(n_columns, tuple(given_names or ()))
    names = given_names or frames.positional_names(n_columns)
    are_settled = frames.are_numbers(table) if keep_numbers else are_varied_numbers(table, names)
    given = cache(partial(frames.columns_of, table))

    def cells_at(position: int) -> Evidence:
        column = given()[position]
        values = frames.cells_of(column, names[position]).whole()
        return Evidence(values, ONE_EACH, frames.lists_levels(column))

    columns = describe_columns(
        names, are_settled, cells_at, kinds, written or {}, keep_numbers, notices
    )
    return Schema(columns, named=given_names is not None)


def are_varied_numbers(table: Any, names: list[str]) -> list[bool]:
    """For each column, whether its name and first rows show at once that its kind is number."""
    found = np.array(frames.are_numbers(table), bool)
    if found.any():
        top: Any = frames.numeric_matrix(table[:_FIRST_ROWS], np.flatnonzero(found).tolist())
        found[found] = np.fmin.reduce(top, initial=np.inf) < np.fmax.reduce(top, initial=-np.inf)
    pairs = zip(found.tolist(), names, strict=True)
    return [is_varied and not has_id_name(name) for is_varied, name in pairs]


@lru_cache(maxsize=4)
def _all_numbers(n_columns: int, given_names: tuple[str, ...]) -> Schema:
    """Listing thousands of columns can take longer than fitting them, so fits share the list."""
    names = given_names or frames.positional_names(n_columns)
    return Schema(tuple(map(Column.number, names)), named=bool(given_names))


def require_cells(shape: tuple[int, int]) -> None:
    for what, count in zip(("sample(s)", "feature(s)"), shape, strict=True):
        if count == 0:
            raise InputError(f"Found 0 {what} (shape={shape}) while a minimum of 1 is required.")


def describe_columns(
    names: list[str],
    are_settled: Sequence[bool],
    cells_at: Callable[[int], Evidence],
    kinds: Mapping[str, str],
    written: Mapping[str, Column],
    keep_numbers: bool,
    notices: Notices,
) -> tuple[Column, ...]:
    """`cells_at` gives the column at a position, unless it is settled that it holds numbers."""
    chosen, columns = _checked_kinds(kinds, names), []
    for position, (name, is_settled) in enumerate(zip(names, are_settled, strict=True)):
        if (kind := chosen.get(name)) in UNUSED_KINDS:
            columns.append(Column(name, kind))
            continue
        if is_settled and kind in (None, "number"):
            column = Column.number(name)
        else:
            values, counts, lists_levels = evidence = cells_at(position)
            # The reader of a file has already looked for values in its plain text.
            is_new = kind or lists_levels or name not in written
            guess = _values_in(evidence, kind, notices) if is_new else None
            column = _describe(guess.values if guess else values, kind, keep_numbers, counts)
            column = _as_written(column, guess.reading.column(name)) if guess else column
        columns.append(_as_written(column, written[name]) if name in written else column)
    return tuple(columns)


def _checked_kinds(kinds: Mapping[str, str], names: list[str]) -> dict[str, Any]:
    known = set(names)
    for name, kind in kinds.items():
        if name not in known:
            raise unknown_name("column", name, names)
        if kind not in KINDS:
            raise unknown_name("column kind", kind, KINDS)
    return dict(kinds)


def _values_in(evidence: Evidence, kind: Kind | None, notices: Notices) -> Guess | None:
    """The numbers or dates that a frame holds as text, if this column does."""
    text, counts, lists_levels = evidence
    if text.dtype != pl.String or kind not in (None, "number", "date"):
        return None
    guess = guess_values(text, _IN_A_FRAME, kind, counts=counts)
    if guess is None or (not kind and guess.are_bare_codes()):
        return None
    # Levels such as 3.1 and 3.10 are what their type says, unless hardly any of them repeats.
    if lists_levels and not kind and guess.values.dtype.is_numeric():
        distinct = text.unique(maintain_order=True)
        if kind_of_words(distinct, counts.n_present(text), counts.n_unlisted) == "category":
            return None
    if len(guess.parsed.stray_rows):
        notices.tell(guess.stray_note(lambda at: notices.place_of(counts.first_row(at))))
    return guess


def _as_written(column: Column, written: Column) -> Column:
    spelling = written.spelling if column.kind == written.kind else ""
    return replace(
        column,
        spelling=spelling or column.spelling,
        unit=written.unit or column.unit,
        missing=column.missing + written.missing,
        keeps_case=written.keeps_case,
    )


def _describe(values: pl.Series, kind: Kind | None, keep_numbers: bool, counts: Counts) -> Column:
    name, kind = values.name, kind or _kind_by_type(values, keep_numbers, counts)
    if kind in (None, "category", "text"):
        distinct = frames.as_text(values.unique(maintain_order=True))
        kind = kind or kind_of_words(distinct, counts.n_present(values), counts.n_unlisted)
        if kind == "category":
            return Column(name, kind, tuple(sorted(set(distinct.to_list()) - {None})))
        return Column(name, kind, vocabulary_of(distinct) if kind == "text" else ())
    if kind == "date":
        values = replay_dates(values, Column(name, kind))
        zone = getattr(values.dtype, "time_zone", None) or ""
        return Column(name, kind, zone=zone, has_clock=shows_clock(wall_clock(values)))
    return Column(name, kind, spelling=CLOCK if values.dtype == pl.Time else "")


def _kind_by_type(values: pl.Series, keep_numbers: bool, counts: Counts) -> Kind | None:
    """None for words, whose kind depends on what they say."""
    dtype = values.dtype
    is_number = dtype.is_numeric() or dtype in (pl.Duration, pl.Time, pl.Boolean)
    if is_number and keep_numbers:
        return "number"
    if _is_constant(values):
        return "constant"
    if dtype in (pl.Date, pl.Datetime):
        return "date"
    if dtype == pl.Boolean or isinstance(dtype, pl.Categorical):
        return "category"
    if not is_number:
        return None
    return "id" if is_numeric_id(values, counts) else "number"


def _is_constant(values: pl.Series) -> bool:
    if values.dtype.is_float() and values.has_nulls():
        values = values.fill_nan(None)
    return all(part.n_unique() == 1 for part in (values.head(_FIRST_ROWS), values))


def has_id_name(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def is_numeric_id(values: pl.Series, counts: Counts = ONE_EACH) -> bool:
    """Distinct integers may be years, sizes or prices. Only a name can tell that they are IDs."""
    if not (values.dtype.is_numeric() and has_id_name(values.name)):
        return False
    values = values.fill_nan(None) if values.dtype.is_float() else values
    if not (values == values.round()).all():
        return False
    return present(values).n_unique() + counts.n_unlisted > 0.4 * counts.n_present(values)


def kind_of_words(distinct: pl.Series, n_present: int, n_unlisted: int) -> Kind:
    """`distinct` has the column's cells, once each, in the order in which they first came."""
    n_distinct = distinct.count() + n_unlisted
    if n_distinct > max(10, min(1000, n_present / 2)) and _are_sentences(distinct):
        return "text"
    repeats = 1 - n_distinct / n_present
    is_id = repeats < 0.5 if has_id_name(distinct.name) else repeats < 0.05
    return "id" if is_id and n_present >= _FEWEST_ROWS_FOR_ID else "category"


def _are_sentences(distinct: pl.Series) -> bool:
    sample = present(distinct).head(_SAMPLE)
    words: Any = sample.str.count_matches(r"\S+").mean()
    ideographs: Any = sample.str.count_matches(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]").mean()
    return bool(words >= 3 or ideographs >= 8)

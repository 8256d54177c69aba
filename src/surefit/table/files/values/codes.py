"""Reading a repeated negative number, far below the rest of its column, as missing."""

import re
from dataclasses import replace
from typing import Any

import polars as pl

from surefit.core.errors import InputError, counted, listed, quoted
from surefit.table.files.options import NO_GUESSING
from surefit.table.files.table import Table
from surefit.table.parsing.missing import blanked
from surefit.table.reading import Reading

# -9, -999, -9998, -99.9, -200, -777, -32768.
_USUAL_CODE = re.compile(r"-(9+\d?(\.9+)?|[1-9]00+|(\d)\3\3+|3276[78])")
HIGHEST_CODE = -9
# The usual step of a column is measured between this many of its lowest values.
N_LOWEST = 50
_AS_NUMBERS = Reading("number")


def with_codes_found(table: Table, names: list[str], target: str | None) -> Table:
    """A code counts where it is repeated, and then also in columns that have it only once."""
    frame, types = table.frame, table.frame.schema
    numeric = [name for name in names if types[name].is_integer() or types[name].is_float()]
    lowest: dict[str, Any] = {name: frame.get_column(name).min() for name in numeric}
    suspects = {name: low for name, low in lowest.items() if may_be_code(low)}
    counts = {n: table.counts(n).n_at((frame[n] == low).arg_true()) for n, low in suspects.items()}
    repeated = {suspects[name] for name, count in counts.items() if count > 1}
    apart = {
        n: low for n, low in suspects.items() if low in repeated and _stands_apart(frame[n], low)
    }
    codes = {code for name, code in apart.items() if name != target and counts[name] > 1}
    if target in apart and counts[target] > 1 and apart[target] not in codes:
        code = f"{apart[target]:.15g}"
        place = table.for_column(target).place_of(frame[target].arg_min() or 0)
        raise InputError(
            f"The target {quoted(target)} is {code} in {counted(counts[target], 'row')}, first in "
            f"{place}, far below its other values. If that "
            f"means missing, give --missing={code}. If it is real, give --missing {NO_GUESSING}."
        )
    for found in sorted(codes):
        coded = [name for name in apart if apart[name] == found]
        readings = {n: replace(table.readings.get(n, _AS_NUMBERS), code=found) for n in coded}
        n_cells = sum(counts[name] for name in coded)
        table = replace(table, readings=table.readings | readings).noting(
            f"Read {found:.15g} as missing in {counted(n_cells, 'cell')} of {listed(coded)} "
            f"(--missing {NO_GUESSING} keeps it)."
        )
    return replace(table, frame=without_codes(frame, table.readings))


def without_codes(frame: pl.DataFrame, readings: dict[str, Reading]) -> pl.DataFrame:
    codes = {name: each.code for name, each in readings.items() if each.code is not None}
    coded = codes.keys() & frame.columns
    return frame.with_columns(blanked(frame[name], [float(codes[name])]) for name in coded)


def may_be_code(lowest: float | None) -> bool:
    if lowest is None or not lowest <= HIGHEST_CODE:
        return False
    return float(lowest).is_integer() or bool(_USUAL_CODE.fullmatch(f"{lowest:.15g}"))


def _stands_apart(values: pl.Series, lowest: float) -> bool:
    """Whether the lowest value lies so far below the others that it is unlikely to be measured."""
    others: Any = values.filter(values > lowest).cast(pl.Float64)
    gap = others.min() - lowest if len(others) else 0
    if gap < -lowest / 2:
        return False
    usual_step = others.unique().bottom_k(N_LOWEST).sort().diff().median()
    if usual_step is None or gap <= 5 * usual_step:
        return False
    return bool(_USUAL_CODE.fullmatch(f"{lowest:.15g}")) or gap > 3 * (others.max() - others.min())

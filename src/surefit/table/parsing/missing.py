"""The blanks, words and numeric codes that stand for a missing value."""

import re
from collections.abc import Collection, Iterable
from typing import Any

import polars as pl

from surefit.table.parsing.levels import truth_of

_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!")
# These name no level, anywhere.
_NEVER_LEVELS = {"", "?", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", r"\N"}
_NEVER_LEVELS |= set(_SPREADSHEET_ERRORS)
# Among numbers and dates these are missing too. Among words they may be real levels.
_DOUBTFUL = ("na", "n/a", "n.a.", "nan", "nat", "null", "none", "missing", ".", "..", "-", "--")
MISSING_WORDS = sorted(
    _NEVER_LEVELS
    | {"NaT", "–", "—"}
    | {form for word in _DOUBTFUL for form in (word, word.upper(), word.title())}
)
_CODE = re.compile(
    r"[-+]?([0-9]*[.,]?[0-9]+(e[-+]?[0-9]+)?|inf|infinity)", re.IGNORECASE | re.ASCII
)
# Up to this many values, plain Python is faster than a call into polars.
_FEW = 500


def stripped(text: pl.Series) -> pl.Series:
    """Cells without the space around them, and null if blank. With no change, `text` itself."""
    bare = text.str.strip_chars()
    lengths = bare.str.len_bytes()
    if lengths.min() == 0:
        return bare.set((lengths == 0).fill_null(False), None)
    return text if lengths.equals(text.str.len_bytes()) else bare


def blanked(values: pl.Series, missing: Collection[Any]) -> pl.Series:
    """The column with null in place of each of `missing`: floats for numbers, and else text."""
    if not missing:
        return values
    cells = values
    if values.dtype != pl.String:
        cells = values.cast(pl.Float64 if values.dtype.is_numeric() else pl.String)
    if len(cells) <= _FEW and set(cells.to_list()).isdisjoint(missing):
        return values
    is_missing = cells.is_in(list(missing))
    return values.set(is_missing.fill_null(False), None) if is_missing.any() else values


def codes_among(words: Iterable[str]) -> list[float]:
    """Those of `words` that are numbers. A slip such as "5," is none, or every 5 would be lost."""
    return [float(word.replace(",", ".")) for word in words if _CODE.fullmatch(word)]


def missing_levels(levels: pl.Series, used_among_numbers: Collection[str]) -> list[str]:
    """Which of a column's distinct words mean "missing"."""
    if blanked(levels, MISSING_WORDS) is levels:
        return []
    is_suspect = levels.is_in(MISSING_WORDS)
    missing = _NEVER_LEVELS | set(used_among_numbers) | {"NA"}
    suspects = levels.filter(is_suspect).to_list()
    if "NA" in suspects:
        others = levels.filter(~is_suspect).head(1000)
        is_yes_or_no = all(truth_of(level) is not None for level in others)
        # Among codes such as FR or APAC it is Namibia, or North America.
        if not is_yes_or_no and others.str.contains("^[A-Z]{2,5}$").sum() > len(others) / 2:
            missing.remove("NA")
    return sorted(missing.intersection(suspects))

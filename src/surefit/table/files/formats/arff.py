"""Weka's ARFF: declared attributes, then rows that are either complete or sparse."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from surefit.core.errors import InputError, counted, quoted
from surefit.table.files.formats.layout import Layout
from surefit.table.files.source import Source
from surefit.table.files.table import Table
from surefit.table.limits import MOST_FILE_COLUMNS, require_at_most, require_memory

SIGNATURE = re.compile(rb"(?i)(?:\xef\xbb\xbf)?(?:\s++|%[^\r\n]*+)*+@relation\b")
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|[a-z]+)")
_VALUE = re.compile(rf"(?:^|,)\s*+((?:\d+\s+)?(?:{_QUOTED})(?=\s*+(?:,|$))|[^,]*)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_KINDS = {"numeric": "number", "real": "number", "integer": "number", "date": "date", "string": ""}
# A Python string and its place in a list, for each cell while the rows are gathered.
_BYTES_PER_CELL = 32


def _unquoted(value: str) -> str | None:
    value = value.strip()
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), value[1:-1])
    return None if value == "?" else value


def _values(line: str) -> list[str]:
    return _VALUE.findall(line) if "'" in line or '"' in line else line.split(",")


def _fault(source: Source, place: int, line: str, what: str) -> InputError:
    return InputError(f"Line {place} of {source.name} {what}: {quoted(line)}. Correct it.")


def _attributes(
    source: Source, lines: Iterator[tuple[int, str]]
) -> list[tuple[str, str, str | None]]:
    """The name and kind of each, and the value that a sparse row means by leaving it out."""
    attributes: list[tuple[str, str, str | None]] = []
    for place, line in lines:
        if line.lower().startswith("@data") and attributes:
            return attributes
        if line.lower().startswith("@relation"):
            continue
        if not (found := _ATTRIBUTE.match(line)):
            raise _fault(source, place, line, "is no ARFF attribute")
        name, declared = _unquoted(found[1]) or "", found[2]
        if declared.startswith("{"):
            attributes.append((name, "category", _unquoted(_values(declared[1:-1])[0])))
        elif (kind := _KINDS.get(declared.lower())) is not None:
            attributes.append((name, kind, "0" if kind == "number" else None))
        else:
            raise _fault(source, place, line, "has a type that surefit does not read")
        require_at_most(len(attributes), MOST_FILE_COLUMNS, source.name, "column")
    raise InputError(f"{source.name} has no @data line, so it may have been cut short.")


def read_arff(source: Source) -> Table:
    stripped = enumerate(map(str.strip, source.lines()), 1)
    lines = ((place, line) for place, line in stripped if line and line[0] != "%")
    given, kinds, unstated = zip(*_attributes(source, lines), strict=True)
    data = list(lines)
    require_memory(_BYTES_PER_CELL * len(data) * len(given), source.name)
    rows = []
    for place, line in data:
        if line[0] == "{" and line[-1] == "}":
            row = list(unstated)
            for entry in filter(str.strip, _values(line[1:-1])):
                found = re.fullmatch(r"\s*([0-9]{1,9})\s+(.*)", entry)
                if not found or int(found[1]) >= len(row):
                    raise _fault(source, place, entry, "names no attribute in")
                row[int(found[1])] = _unquoted(found[2])
        elif len(row := list(map(_unquoted, _values(line)))) != len(given):
            raise _fault(source, place, line, f"has {counted(len(row), 'value')}, not {len(given)}")
        rows.append(row)
    names = Layout(list(given), len(given), 0, []).names
    frame = pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")
    # Numbers are told by their cells, so that a numeric ID is still set aside.
    declared = {n: k for n, k in zip(names, kinds, strict=True) if k in ("category", "date")}
    return Table(frame, np.array([place for place, _ in data]), "line", kinds=declared)

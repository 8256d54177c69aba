"""The formats that polars reads unaided: Parquet, Arrow and JSON."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from surefit.core.errors import InputError
from surefit.table.files.source import Source
from surefit.table.files.table import Table
from surefit.table.limits import MOST_FILE_COLUMNS, require_at_most, require_memory

_PARQUET, _ARROW, ARROW_STREAM = b"PAR1\x15", b"ARROW1\0", b"\xff\xff\xff\xff"
SIGNATURES = _PARQUET, _ARROW, ARROW_STREAM
_SPREAD_OBJECT = re.compile(rb"\{ *\r?\n")


class Scan:
    """A table whose size is known from its metadata, so that a huge one is never read whole.

    `scan` gives the rows of any run of the `files`, always with the same columns.
    """

    def __init__(
        self, name: str, files: list[Any], scan: Callable[[list[Any]], pl.LazyFrame]
    ) -> None:
        self.name, self.files, self._scan = name, files, scan
        self.types = self.rows().collect_schema()
        require_at_most(len(self.types), MOST_FILE_COLUMNS, name, "column")
        self.n_rows = self.n_rows_in(files)
        self.n_cells = self.n_rows * len(self.types)

    def rows(self, files: list[Any] | None = None) -> pl.LazyFrame:
        return _flat(self._scan(files or self.files))

    def n_rows_in(self, files: list[Any]) -> int:
        return int(self._scan(files).select(pl.len()).collect().item())

    def whole(self) -> Table:
        require_memory(8 * self.n_cells, self.name)
        return Table.counted_from_one(self.rows().collect(), is_typed=True)


def _flat(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Fields of fields become columns such as `address.city`."""
    while nested := [name for name, dtype in frame.collect_schema().items() if dtype == pl.Struct]:
        frame = frame.unnest(nested, separator=".")
    return frame


def scan_file(name: str, start: bytes, file: Path | bytes) -> Scan | None:
    """None unless it starts as Parquet or Arrow files do."""
    if start.startswith(_PARQUET):
        return Scan(name, [file], partial(pl.scan_parquet, glob=False, hive_partitioning=False))
    return (
        Scan(name, [file], partial(pl.scan_ipc, glob=False)) if start.startswith(_ARROW) else None
    )


def scan_folder(folder: Path) -> Scan:
    """Every Parquet file below `folder`, by name. Subfolders such as year=2024 add columns."""
    files = [
        path.absolute()
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in (".parquet", ".pq") and path.is_file()
        if not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
    ]
    if not files:
        raise InputError(f"{folder} is a folder with no Parquet files. Name a file.")
    is_partitioned = "=" in str(files[0].parent.relative_to(folder.absolute()))
    scan = partial(pl.scan_parquet, glob=False, hive_partitioning=is_partitioned)
    # Each run of files is read with the types that all of them together would have.
    stored = scan(files[0], hive_partitioning=False).collect_schema()
    with_folders = scan(files).collect_schema() if is_partitioned else None
    return Scan(str(folder), files, partial(scan, schema=stored, hive_schema=with_folders))


def read_arrow_stream(source: Source) -> Table:
    rows = pl.read_ipc_stream(source.for_polars()).lazy()
    return Scan(source.name, [], lambda _: rows).whole()


def read_json(source: Source) -> Table:
    """One object a line, or one array of objects."""
    content = bytes(source.content).removeprefix(b"\xef\xbb\xbf").lstrip()
    is_array = content.startswith(b"[")
    read = pl.read_json if is_array else pl.read_ndjson
    try:
        frame = read(io.BytesIO(content), infer_schema_length=None)
    except pl.exceptions.ComputeError:
        if _SPREAD_OBJECT.match(content):
            raise InputError(
                f"{source.name} spreads a JSON object over several lines. A table is an array of "
                "objects, or has one object a line."
            ) from None
        texts = ["".join(source.lines())] if is_array else source.lines()
        strict = "\n".join(_as_strict_json(texts, source.name))
        frame = read(io.BytesIO(strict.encode()), infer_schema_length=None)
    require_at_most(frame.width, MOST_FILE_COLUMNS, source.name, "column")
    return Table.counted_from_one(_flat(frame.lazy()).collect(), noun="record")


def _as_strict_json(texts: Iterable[str], name: str) -> Iterator[str]:
    """Python writes NaN and Infinity, which polars refuses. It can also say where a fault is."""
    for before, text in enumerate(texts):
        if not text.strip():
            continue
        try:
            yield json.dumps(
                json.loads(
                    text.rstrip(), parse_constant={"Infinity": "inf", "-Infinity": "-inf"}.get
                )
            )
        except (ValueError, RecursionError) as error:
            line = before + getattr(error, "lineno", 1)
            fault = getattr(error, "msg", error)
            raise InputError(f"Line {line} of {name} is not JSON: {fault}. Correct it.") from error

"""The formats that polars reads unaided: Parquet, Arrow and JSON."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from surefit.core.errors import InputError
from surefit.table.files.source import Source
from surefit.table.files.table import Table
from surefit.table.limits import MOST_FILE_COLUMNS, require_at_most, require_memory

_SPREAD_OBJECT = re.compile(rb"\{ *\r?\n")


def _collect(scan: pl.LazyFrame, name: str) -> Table:
    """The size is known from the metadata, so that a huge table is refused before it is read."""
    width = len(scan.collect_schema())
    require_at_most(width, MOST_FILE_COLUMNS, name, "column")
    require_memory(8 * width * scan.select(pl.len()).collect().item(), name)
    return Table.counted_from_one(flat(scan).collect(), is_typed=True)


def flat(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Fields of fields become columns such as `address.city`."""
    while nested := [name for name, dtype in frame.collect_schema().items() if dtype == pl.Struct]:
        frame = frame.unnest(nested, separator=".")
    return frame


def read_parquet(source: Source) -> Table:
    scan = pl.scan_parquet(source.for_polars(), glob=False, hive_partitioning=False)
    return _collect(scan, source.name)


def parquet_files(folder: Path) -> tuple[list[Path], bool]:
    """Every Parquet file below `folder`, by name, and whether subfolders such as year=2024 add
    columns."""
    files = [
        path.absolute()
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in (".parquet", ".pq") and path.is_file()
        if not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
    ]
    if not files:
        raise InputError(f"{folder} is a folder with no Parquet files. Name a file.")
    return files, "=" in str(files[0].parent.relative_to(folder.absolute()))


def read_parquet_folder(folder: Path) -> Table:
    files, is_partitioned = parquet_files(folder)
    scan = pl.scan_parquet(files, glob=False, hive_partitioning=is_partitioned)
    return _collect(scan, str(folder))


def read_arrow(source: Source) -> Table:
    return _collect(pl.scan_ipc(source.for_polars(), glob=False), source.name)


def read_arrow_stream(source: Source) -> Table:
    return _collect(pl.read_ipc_stream(source.for_polars()).lazy(), source.name)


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
    return Table.counted_from_one(flat(frame.lazy()).collect(), noun="record")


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

"""Writing results, so that the user's text stays text."""

import io
import itertools
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from surefit.core.errors import InputError, counted, unknown_name
from surefit.runtime.files import replacing
from surefit.table.files.output.folder import filling, part_name, require_vacant
from surefit.table.limits import require_at_most

_FORMULA = r"^\s*[=+\-@＝＋－＠]|^[\t\r]"
_NUMBER = r"^[-+]?([0-9]+[.,]?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?%?$"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_MOST_SHEET_ROWS, _MOST_SHEET_COLUMNS, _LONGEST_SHEET_CELL = 2**20 - 1, 2**14, 2**15 - 1
_ROWS_PER_WRITE = 100_000


def _write_xlsx(frame: pl.DataFrame, file: Any) -> None:
    import xlsxwriter

    require_at_most(frame.width, _MOST_SHEET_COLUMNS, "For a workbook, the result", "column")
    book = xlsxwriter.Workbook(file, {"in_memory": True, "nan_inf_to_errors": True})
    sheet = book.add_worksheet()
    for at, values in enumerate(frame):
        # A workbook's numbers are floats, which would round a long ID.
        is_long = values.dtype.is_integer() and (values.cast(pl.Float64).abs() >= 1e15).any()
        write = sheet.write_number
        if is_long or not values.dtype.is_numeric():
            values, write = values.cast(pl.String), sheet.write_string
            longest: Any = values.str.len_chars().max() or 0
            require_at_most(longest, _LONGEST_SHEET_CELL, "For a workbook, a cell", "character")
        sheet.write_string(0, at, values.name)
        for row, value in enumerate(values.to_list(), 1):
            if value is not None:
                write(row, at, value)
    book.close()


def _write_sheet(parts: Iterator[pl.DataFrame], file: Any) -> None:
    gathered, n_rows = [], 0
    for frame in parts:
        gathered.append(frame)
        if (n_rows := n_rows + len(frame)) > _MOST_SHEET_ROWS:
            raise InputError(
                f"The result has over {_MOST_SHEET_ROWS:,} rows, the limit for a workbook. "
                "Write it as .csv or .parquet."
            )
    file.write(_as_bytes(_write_xlsx, pl.concat(gathered)))


def _as_bytes(write: Callable[[pl.DataFrame, Any], Any], frame: pl.DataFrame) -> memoryview:
    """To be written through Python's file, so that a full disk raises the usual error."""
    write(frame, content := io.BytesIO())
    return content.getbuffer()


def _write_json_lines(parts: Iterator[pl.DataFrame], file: Any) -> None:
    for frame in parts:
        file.write(_as_bytes(pl.DataFrame.write_ndjson, frame))


def _write_json(parts: Iterator[pl.DataFrame], file: Any) -> None:
    for number, frame in enumerate(parts):
        file.write(b"," if number else b"[")
        file.write(_as_bytes(pl.DataFrame.write_json, frame)[1:-1])
    file.write(b"]")


def _write_parts(parts: Iterator[pl.DataFrame], folder: Path) -> list[Path]:
    paths = []
    for number, frame in enumerate(parts):
        paths.append(folder / part_name(number))
        with paths[-1].open("wb") as file:
            file.write(_as_bytes(pl.DataFrame.write_parquet, frame))
            os.fsync(file.fileno())
    return paths


def _write_columnar(kind: str, parts: Iterator[pl.DataFrame], file: Any) -> None:
    """Polars cannot add to such a file, so several batches go by way of a file each."""
    first = list(itertools.islice(parts, 2))
    if len(first) == 1:
        file.write(_as_bytes(getattr(pl.DataFrame, f"write_{kind}"), first[0]))
        return
    with tempfile.TemporaryDirectory(".partial", ".", Path(file.name).parent) as folder:
        paths = _write_parts(itertools.chain(first, parts), Path(folder))
        getattr(pl.scan_parquet(paths, glob=False, hive_partitioning=False), f"sink_{kind}")(file)


_EXACT_WRITERS: dict[str, Callable[[Iterator[pl.DataFrame], Any], None]] = {
    ".xlsx": _write_sheet,
    ".parquet": partial(_write_columnar, "parquet"),
    ".arrow": partial(_write_columnar, "ipc"),
    ".feather": partial(_write_columnar, "ipc"),
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".json": _write_json,
}


class Output(NamedTuple):
    """A file in the format of its extension, a folder of Parquet files, or CSV on stdout."""

    path: Path | None
    is_folder: bool = False

    @classmethod
    def named(cls, name: str | None) -> "Output":
        if name is None:
            return cls(None)
        return cls(Path(name), name.endswith(("/", os.sep)) or os.path.isdir(name))  # noqa: PTH112

    @property
    def first_file(self) -> Path:
        return Path(self.path or "-", part_name(0) * self.is_folder)

    def require_writable(self) -> None:
        """Find out before the work, rather than after it."""
        if (path := self.path) is None:
            return
        if self.is_folder:
            require_vacant(path)
        elif path.suffix.lower() not in (formats := [*_SEPARATORS, *_EXACT_WRITERS]):
            raise unknown_name("output format", path.suffix, formats)
        elif path.is_dir() or not path.absolute().parent.is_dir():
            raise InputError(f"{path} is not a file in a folder that exists. Give another.")

    def write(self, parts: Iterator[pl.DataFrame], *, verbatim: bool = False) -> list[str]:
        """Write the rows of `parts` one after another. Returns warnings."""
        self.require_writable()
        n_guarded = 0
        if self.path is None:
            sys.stdout.flush()
            n_guarded = _write_delimited(
                parts, sys.stdout.buffer, ",", verbatim, is_shown=sys.stdout.isatty()
            )
            sys.stdout.flush()
        elif self.is_folder:
            with filling(self.path) as drafts:
                _write_parts(parts, drafts)
        else:
            with replacing(self.path) as draft, draft.open("wb") as file:
                if (suffix := self.path.suffix.lower()) in _SEPARATORS:
                    n_guarded = _write_delimited(parts, file, _SEPARATORS[suffix], verbatim)
                else:
                    _EXACT_WRITERS[suffix](parts, file)
        warning = (
            f"Put an apostrophe before {counted(n_guarded, 'cell')} that a spreadsheet would run "
            "as a formula. --verbatim leaves them as they are."
        )
        return [warning] * bool(n_guarded)


def _write_delimited(
    parts: Iterator[pl.DataFrame], file: Any, separator: str, verbatim: bool, is_shown: bool = False
) -> int:
    """Through Python's file, so that a full disk or a closed pipe raises the usual error.

    Returns how many cells were guarded.
    """
    n_guarded, is_first = 0, True
    for frame in (rows for part in parts for rows in part.iter_slices(_ROWS_PER_WRITE)):
        if not verbatim:
            frame, n_names, n_cells = _without_formulas(frame)
            n_guarded += n_names * is_first + n_cells
        frame = _printable(frame) if is_shown else frame
        file.write(frame.write_csv(separator=separator, include_header=is_first).encode())
        is_first = False
    return n_guarded


def _rewritten(frame: pl.DataFrame, rewrite: Callable[[pl.Series], pl.Series]) -> pl.DataFrame:
    """The frame with its names and its text passed through `rewrite`."""
    is_text = (pl.String, pl.Categorical, pl.Enum)
    columns = (rewrite(c.cast(pl.String)) if c.dtype in is_text else c for c in frame)
    return pl.DataFrame(dict(zip(rewrite(pl.Series(frame.columns)), columns, strict=True)))


def _without_formulas(frame: pl.DataFrame) -> tuple[pl.DataFrame, int, int]:
    """With how many of its names, and of its cells, were guarded."""
    counts = []

    def guard(text: pl.Series) -> pl.Series:
        would_run = (text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)).fill_null(False)
        # A sign by itself is no formula.
        would_run &= ~text.is_in(["+", "-"]).fill_null(False)
        counts.append(int(would_run.sum()))
        return ("'" + text).zip_with(would_run, text) if counts[-1] else text

    return _rewritten(frame, guard), counts[0], sum(counts[1:])


def _printable(frame: pl.DataFrame) -> pl.DataFrame:
    return _rewritten(frame, lambda text: text.str.replace_all(_CONTROL, "\ufffd"))

"""Deciding whether a file is read whole or in batches."""

import re
from pathlib import Path

from surefit.table.files import reader
from surefit.table.files.formats.columnar import Scan, scan_file, scan_folder
from surefit.table.files.options import Purpose, ReadOptions
from surefit.table.files.source import STANDARD_INPUT, Source
from surefit.table.files.streaming.columnar import ColumnarStream
from surefit.table.files.streaming.delimited import DelimitedStream
from surefit.table.files.streaming.stream import CellStream
from surefit.table.files.streaming.text import TextFile, unpacked_start
from surefit.table.large.sizes import SIZES
from surefit.table.limits import MEMORY_PER_BYTE, fits_memory

_BYTES_JUDGED = 2**19
_CELL_END = re.compile(rb"[,;\t|\n]")


def stream_if_large(path: Path, options: ReadOptions, purpose: Purpose) -> CellStream | None:
    """None for a table that is small, or that can only be read whole."""
    if path == STANDARD_INPUT or options.sheet or not (path.is_dir() or path.is_file()):
        return None
    with reader.reporting_faults(path):
        if (scan := _scan_of(path)) is None:
            return _delimited_if_large(path, options, purpose)
        fits = fits_memory(max(8 * scan.n_cells, MEMORY_PER_BYTE * path.stat().st_size))
        return None if fits and scan.n_cells <= SIZES.large_cells else ColumnarStream(path, scan)


def _scan_of(path: Path) -> Scan | None:
    if path.is_dir():
        return scan_folder(path)
    with path.open("rb") as file:
        return scan_file(str(path), file.read(8), path.absolute())


def _delimited_if_large(path: Path, options: ReadOptions, purpose: Purpose) -> CellStream | None:
    start, n_bytes = unpacked_start(path, _BYTES_JUDGED)
    if not start or start.startswith(reader.NOT_TEXT):
        return None
    if fits_memory(MEMORY_PER_BYTE * n_bytes) and (
        n_bytes <= SIZES.large_cells or _n_cells(start) * n_bytes <= SIZES.large_cells * len(start)
    ):
        return None
    file = TextFile.at(path, options.encoding)
    chunk = next(file.chunks())
    top = Source(
        file.name, chunk[: chunk.rfind(b"\n") + 1] or chunk.decode(errors="ignore").encode()
    )
    if reader.other_text_format(top, options, purpose):
        return None
    return DelimitedStream(file, options, purpose)


def _n_cells(text: bytes) -> int:
    """Roughly, whatever the separator. Spaces divide the cells only where nothing else does."""
    n_ends = len(_CELL_END.findall(text))
    return n_ends if n_ends > text.count(b"\n") else len(text.split())

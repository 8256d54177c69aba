"""Parquet and Arrow files, and folders of Parquet files, in batches."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from surefit.table.files.formats.columnar import Scan
from surefit.table.files.streaming.stream import CellStream, Wanted
from surefit.table.files.table import Table
from surefit.table.files.values.codes import HIGHEST_CODE, may_be_code
from surefit.table.large.sizes import MOST_BATCH_BYTES, SIZES

_ROWS_MEASURED = 1000
# Asking about each of more columns than this takes longer than reading them.
_MOST_ASKED = 500


class ColumnarStream(CellStream):
    def __init__(self, path: Path, scan: Scan) -> None:
        super().__init__(path, scan.files, scan.types)
        self._scan, self._lengths = scan, [scan.n_rows_in([file]) for file in scan.files]
        self._free_of_codes: dict[str, bool] = {}
        top = scan.rows().head(_ROWS_MEASURED).collect()
        row_bytes = max(1.0, top.estimated_size() / max(1, len(top)))
        self._batch_rows = min(SIZES.batch_rows(top.width), 1 + int(MOST_BATCH_BYTES / row_bytes))

    def is_free_of_codes(self, name: str) -> bool:
        if name not in self._free_of_codes:
            self._free_of_codes[name] = self._has_no_code(name)
        return self._free_of_codes[name]

    def _has_no_code(self, name: str) -> bool:
        if not self.types[name].is_signed_integer() and not self.types[name].is_float():
            return True
        if len(self.types) > _MOST_ASKED:
            return False
        # Parquet's statistics let polars skip each part that has no lower value than one already
        # seen. Stretches that grow fast take few queries, and in each few parts are read.
        column, lowest = self._scan.rows().select(pl.selectors.by_name(name)), None
        start = 0
        while start < self._scan.n_rows:
            length = max(self._batch_rows, 3 * start)
            is_lower = pl.nth(0) <= HIGHEST_CODE if lowest is None else pl.nth(0) < lowest
            found = column.slice(start, length).filter(is_lower).min().collect(engine="streaming")
            lowest, start = found.item() or lowest, start + length
        return not may_be_code(lowest)

    def _runs(self) -> Iterator[tuple[list[Path], int]]:
        """Small files are taken together, so that a batch is not smaller than it need be."""
        files, n_rows = [], 0
        for file, length in zip(self._files, self._lengths, strict=True):
            files.append(file)
            if (n_rows := n_rows + length) > self._batch_rows / 2:
                yield files, n_rows
                files, n_rows = [], 0
        if n_rows:
            yield files, n_rows

    def _batches(self, is_wanted: Wanted) -> Iterator[Table]:
        batch_rows, n_before = self._batch_rows, 0
        for files, n_rows in self._runs():
            scan = self._scan.rows(files)
            for start in range(0, n_rows, batch_rows):
                names = [name for name in self.types if is_wanted(name)] or [*self.types][:1]
                frame = scan.select(pl.selectors.by_name(names)).slice(start, batch_rows).collect()
                yield Table(frame, np.arange(n_before, n_before + len(frame)) + 1, is_typed=True)
                n_before += len(frame)

"""Parquet and Arrow files, and folders of Parquet files, in batches."""

from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from surefit.table.files.formats.columnar import flat, parquet_files
from surefit.table.files.streaming.stream import CellStream, Wanted
from surefit.table.files.table import Table
from surefit.table.files.values.codes import HIGHEST_CODE, may_be_code
from surefit.table.large.sizes import MOST_BATCH_BYTES, SIZES
from surefit.table.limits import MOST_FILE_COLUMNS, require_at_most

_ROWS_MEASURED = 1000
# Asking about each of more columns than this takes longer than reading them.
_MOST_ASKED = 500


class ColumnarStream(CellStream):
    """`scan` gives the rows of any run of the `files`, always with the same columns."""

    def __init__(
        self, path: Path, files: list[Path], scan: Callable[[list[Path]], pl.LazyFrame]
    ) -> None:
        super().__init__(path, files)
        self._scan = lambda some: flat(scan(some))
        self._types = self._scan(files).collect_schema()
        require_at_most(len(self._types), MOST_FILE_COLUMNS, str(path), "column")
        self._lengths = [scan([file]).select(pl.len()).collect().item() for file in files]
        self.n_cells = sum(self._lengths) * len(self._types)
        self._most_rows = SIZES.batch_rows(len(self._types))

    @classmethod
    def of_arrow(cls, path: Path) -> "ColumnarStream":
        return cls(path, [path.absolute()], lambda files: pl.scan_ipc(files, glob=False))

    @classmethod
    def of_parquet(cls, path: Path) -> "ColumnarStream":
        files, is_partitioned = parquet_files(path) if path.is_dir() else ([path.absolute()], False)
        stored = pl.scan_parquet(files[0], glob=False, hive_partitioning=False).collect_schema()
        types = pl.scan_parquet(
            files, glob=False, hive_partitioning=is_partitioned
        ).collect_schema()

        def scan(some: list[Path]) -> pl.LazyFrame:
            # Each run of files is read with the types that all of them together would have.
            return pl.scan_parquet(
                some,
                glob=False,
                schema=stored,
                hive_partitioning=is_partitioned,
                hive_schema=types if is_partitioned else None,
            )

        return cls(path, files, scan)

    @cached_property
    def row_bytes(self) -> float:
        """The memory that a row takes, to judge by the first ones."""
        top = self._scan(self._files).head(_ROWS_MEASURED).collect()
        return max(1.0, top.estimated_size() / max(1, len(top)))

    def is_free_of_codes(self, name: str) -> bool:
        if not self._types[name].is_signed_integer() and not self._types[name].is_float():
            return True
        if len(self._types) > _MOST_ASKED:
            return False
        # Parquet's statistics let polars skip each part that has no lower value than one already
        # seen. Stretches that grow fast take few queries, and in each few parts are read.
        column, lowest = self._scan(self._files).select(pl.selectors.by_name(name)), None
        start, n_rows = 0, sum(self._lengths)
        while start < n_rows:
            length = max(self._most_rows, 3 * start)
            is_lower = pl.nth(0) <= HIGHEST_CODE if lowest is None else pl.nth(0) < lowest
            found = column.slice(start, length).filter(is_lower).min().collect(engine="streaming")
            lowest, start = found.item() or lowest, start + length
        return not may_be_code(lowest)

    def _runs(self, batch_rows: int) -> Iterator[tuple[list[Path], int]]:
        """Small files are taken together, so that a batch is not smaller than it need be."""
        files, n_rows = [], 0
        for file, length in zip(self._files, self._lengths, strict=True):
            files.append(file)
            if (n_rows := n_rows + length) > batch_rows / 2:
                yield files, n_rows
                files, n_rows = [], 0
        if n_rows:
            yield files, n_rows

    def _batches(self, is_wanted: Wanted) -> Iterator[Table]:
        batch_rows, n_before = min(self._most_rows, 1 + int(MOST_BATCH_BYTES / self.row_bytes)), 0
        for files, n_rows in self._runs(batch_rows):
            scan = self._scan(files)
            for start in range(0, n_rows, batch_rows):
                names = [name for name in self._types if is_wanted(name)] or self._types.names()[:1]
                frame = scan.select(pl.selectors.by_name(names)).slice(start, batch_rows).collect()
                yield Table(frame, np.arange(n_before, n_before + len(frame)) + 1, is_typed=True)
                n_before += len(frame)

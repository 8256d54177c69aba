"""What the formats that can be streamed have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from surefit.core.errors import InputError
from surefit.table.files.reader import no_rows, reporting_faults
from surefit.table.files.table import Table, map_work

Wanted = Callable[[str], bool]
_FEWEST_ROWS_FOR_THREADS = 20_000


class CellStream(ABC):
    """A file's cells before they are given their types. It can be gone through many times.

    `types` are those that the columns come in, as far as the batches so far have shown.
    """

    def __init__(self, path: Path, files: list[Path], types: Mapping[str, Any]) -> None:
        self.path, self._files, self.types = path, files, dict(types)
        self._stamps = self._stamp()

    def _stamp(self) -> list[tuple[int, int]]:
        return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, self._files)]

    def _require_unchanged(self) -> None:
        if self._stamp() != self._stamps:
            raise InputError(f"{self.path} changed while it was being read. Try again.")

    def batches(self, is_wanted: Wanted = lambda name: True) -> Iterator[Table]:
        """None is empty. The last has the repairs. Columns that are not wanted may be absent."""
        self._require_unchanged()
        has_rows = False
        with reporting_faults(self.path):
            for table in self._batches(is_wanted):
                if len(table.places):
                    has_rows = True
                    yield table
        self._require_unchanged()
        if not has_rows:
            raise no_rows(self.path)

    @abstractmethod
    def _batches(self, is_wanted: Wanted) -> Iterator[Table]: ...

    def with_tidy_columns(self, listing: Table) -> Table:
        return listing

    def is_unnamed(self, name: str) -> bool:
        return False

    def is_free_of_codes(self, name: str) -> bool:
        """Whether it is known, without a pass over all columns, that this one has no code."""
        return False


def map_columns(
    read: Callable[[pl.Series], pl.Series], batch: Table, names: Container[str]
) -> list[pl.Series]:
    """`read` of those columns of `names` that the batch has."""
    columns = [batch.frame[name] for name in batch.frame.columns if name in names]
    # Short columns are mostly Python's work, which threads would only queue for.
    return map_work(
        read, columns, sum(n for n in map(len, columns) if n >= _FEWEST_ROWS_FOR_THREADS)
    )

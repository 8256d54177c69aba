"""Kernel matrices, as a solver sees them: blocks, and weighted sums of rows."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from surefit.learners.svm.matrices import tiles
from surefit.learners.svm.matrices.tiles import Link, Mixtures, Points
from surefit.runtime.kernel import Array, read_only
from surefit.runtime.memory import LINE_BYTES, aligned
from surefit.runtime.run import Run
from surefit.runtime.shards import blocks_for_threads

# Up to this many rows, solving on a stored matrix where it lies costs less than copying its parts.
MOST_READY_ROWS = 4096
_LINE = 16
_ROWS_TO_MIRROR = 192


def block_width(n_columns: int) -> int:
    """Whole cache lines. An odd number of them spreads a block's rows over the cache."""
    return (-(-n_columns // _LINE) | 1) * _LINE


def new_block(n_rows: int, n_columns: int, dtype: Any) -> Array:
    return aligned((n_rows, block_width(n_columns)), dtype, np.empty)


def over_columns(
    work: Callable[[slice], None], n_columns: int, nanoseconds_each: float, run: Run
) -> None:
    """Do `work` on stretches of columns that start on a cache line, on the idle threads."""
    lines = blocks_for_threads(-(-n_columns // _LINE), 2 * _LINE * nanoseconds_each, run.threads)
    if len(lines) == 1:
        work(slice(0, n_columns))
    else:
        run.map(work, [slice(each.start * _LINE, each.stop * _LINE) for each in lines])


class KernelMatrix(ABC):
    """`rows` and `columns` are arrays of row numbers, so any subproblem shares one matrix."""

    dtype: Any
    # About how long one entry takes.
    nanoseconds: float

    @abstractmethod
    def fill(self, rows: Array, columns: Array, block: Array, slots: Array, run: Run) -> None:
        """Write the entries to the rows `slots` of a block that `new_block` made."""

    @abstractmethod
    def add_rows(self, rows: Array, weights: Array, columns: Array, sums: Array, run: Run) -> None:
        """Add `weights @ entries` to `sums`, without holding the entries."""

    def ready_block(self, rows: Array) -> Array | None:
        """The square part on these rows, if it already lies in memory as a block."""
        return None

    def block(self, rows: Array, columns: Array, run: Run) -> Array:
        block = new_block(len(rows), len(columns), self.dtype)
        self.fill(rows, columns, block, np.arange(len(rows)), run)
        return block[:, : len(columns)]

    def mixed(self, rows: Array, weights: Array, columns: Array, run: Run) -> Array:
        """`weights @ entries`, for weights of which many may be zero."""
        sums, counts = np.zeros(len(columns)), weights != 0
        self.add_rows(rows[counts], weights[counts], columns, sums, run)
        return sums


class StoredMatrix(KernelMatrix):
    nanoseconds = 0.6

    def __init__(self, entries: Array) -> None:
        self.entries, self.dtype = read_only(entries), entries.dtype

    def ready_block(self, rows: Array) -> Array | None:
        is_block = self.entries.shape == (len(rows), block_width(len(rows)))
        return self.entries if is_block and (rows == np.arange(len(rows))).all() else None

    def fill(self, rows: Array, columns: Array, block: Array, slots: Array, run: Run) -> None:
        def work(part: slice) -> None:
            tiles.gather(self.entries, rows, columns[part], block, slots, part.start)

        over_columns(work, len(columns), len(rows) * self.nanoseconds, run)

    def add_rows(self, rows: Array, weights: Array, columns: Array, sums: Array, run: Run) -> None:
        def work(part: slice) -> None:
            tiles.add_gathered(self.entries, rows, weights, columns[part], sums[part])

        over_columns(work, len(columns), len(rows) * self.nanoseconds, run)


class ComputedMatrix(KernelMatrix):
    def __init__(self, link: Link, points: Points) -> None:
        self._link, self.points, self.dtype = link, points, points.offsets.dtype
        rows = points.rows
        sparse_cells = rows.cells_per_row - rows.dense.shape[1]
        products = (1 + link.by_differences) * rows.dense.shape[1] + 4 * sparse_cells
        self.nanoseconds = (30 + products) * self.dtype.itemsize / 170
        self._scratch = threading.local()

    def __reduce__(self) -> Any:
        # A model keeps its matrix at hand, and threads' scratch space cannot be pickled.
        return ComputedMatrix, (self._link, self.points)

    def _panel_and_strip(self, n_rows: int) -> tuple[Array, Array]:
        scratch, n_rows = self._scratch.__dict__, n_rows + tiles.ROWS_AT_ONCE
        if "panel" not in scratch:
            scratch["panel"] = self._lines(self.points.rows.n_terms + 1)
            scratch["panel"].fill(0)
        if len(scratch.get("strip", ())) < n_rows:
            scratch["strip"] = self._lines(n_rows)
        return scratch["panel"], scratch["strip"]

    def _lines(self, count: int) -> Array:
        lanes = LINE_BYTES // self.dtype.itemsize
        return new_block(count, _LINE, self.dtype).reshape(-1, lanes)[:count]

    def fill(self, rows: Array, columns: Array, block: Array, slots: Array, run: Run) -> None:
        def work(part: slice) -> None:
            scratch = self._panel_and_strip(len(rows))
            entries = self._link, self.points, rows, columns[part]
            tiles.fill_block(*entries, *scratch, block, slots, part.start)

        over_columns(work, len(columns), len(rows) * self.nanoseconds, run)

    def add_rows(self, rows: Array, weights: Array, columns: Array, sums: Array, run: Run) -> None:
        mixture = Mixtures(np.array([0, len(rows)]), np.arange(len(rows)), weights)

        def work(part: slice) -> None:
            self.add_mixtures(rows, mixture, self.points, columns[part], sums[part].reshape(-1, 1))

        over_columns(work, len(columns), len(rows) * self.nanoseconds, run)

    def add_mixtures(
        self, rows: Array, mixtures: Mixtures, others: Points, columns: Array, sums: Array
    ) -> None:
        """Add to `sums` (columns, outputs), where the columns are among `others`."""
        scratch = *self._panel_and_strip(len(rows)), np.empty(_LINE)
        tiles.add_mixtures(self._link, self.points, rows, mixtures, others, columns, *scratch, sums)

    @cached_property
    def _panels(self) -> Array:
        points, lanes = self.points, LINE_BYTES // self.dtype.itemsize
        cells = np.column_stack([points.rows.dense, points.offsets])
        cells = np.pad(cells, [(0, -len(cells) % lanes), (0, 0)])
        return np.ascontiguousarray(cells.reshape(-1, lanes, cells.shape[1]).transpose(0, 2, 1))

    def lone_column(self, other: Points) -> Array:
        """Every row's value against a single point without sparse terms."""
        values = np.empty(len(self._panels) * self._panels.shape[2], self.dtype)
        tiles.fill_lone_row(self._link, self._panels, other.rows.dense[0], other.offsets, values)
        return values[: len(self.points.offsets)]

    def stored(self, run: Run) -> StoredMatrix:
        """All entries, of which only one triangle is computed."""
        everything = np.arange(len(self.points.offsets))
        entries = new_block(len(everything), len(everything), self.dtype)

        def fill_and_mirror(start: int) -> None:
            rows = everything[start : start + _ROWS_TO_MIRROR]
            stop = start + len(rows)
            self.fill(rows, everything[:stop], entries, rows, run)
            entries[:start, start:stop] = entries[start:stop, :start].T

        run.map(fill_and_mirror, range(0, len(everything), _ROWS_TO_MIRROR)[::-1])
        return StoredMatrix(entries)

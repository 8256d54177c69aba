"""Choosing where a numeric column is cut into bins."""

import numpy as np

from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.run import Run
from surefit.runtime.shards import equal_blocks

# A bin is one byte. Bin 0 is for missing values, and numbers fall in bins 1 to 255.
MISSING_BIN = 0
MOST_BINS = 255
# Each column's edges are padded with infinity to this length, for a search without branches.
EDGE_SLOTS = 256
_SAMPLE_ROWS = 100_000
_CELLS_PER_TASK = 1 << 18


def rows_for_edges(n_rows: int, seed: int) -> Array:
    """One row from each of many equal stretches, so that neither order nor period can bias it."""
    if n_rows <= _SAMPLE_ROWS:
        return np.arange(n_rows)
    jitter = np.random.default_rng(seed).random(_SAMPLE_ROWS)
    return ((np.arange(_SAMPLE_ROWS) + jitter) * (n_rows / _SAMPLE_ROWS)).astype(int)


def find_edges(matrix: Array, max_bins: int, seed: int, run: Run) -> Array:
    """Edges (columns, EDGE_SLOTS) for the columns of `matrix`, from a sample of its rows."""
    n_rows, n_columns = matrix.shape
    if n_rows > _SAMPLE_ROWS:
        matrix = matrix[rows_for_edges(n_rows, seed)]
    edges = np.empty((n_columns, EDGE_SLOTS))

    def cut(columns: slice) -> None:
        values = np.array(matrix[:, columns].T, order="C")
        values.sort(axis=1)
        _cut_sorted_columns(values.astype(np.float64, copy=False), max_bins, edges[columns])

    n_tasks = min(n_columns, 1 + matrix.size // _CELLS_PER_TASK)
    if n_tasks:
        run.map(cut, equal_blocks(n_columns, n_tasks))
    return edges


@kernel
def _cut_sorted_columns(values: Array, max_bins: int, edges: Array) -> None:
    for column in range(len(values)):
        cut_sorted(values[column], max_bins, edges[column])


@kernel(inline=True)
def _end_of_run(values: Array, start: int) -> int:
    stop = start + 1
    while stop < len(values) and values[unsigned(stop)] == values[unsigned(start)]:
        stop += 1
    return stop


@kernel
def cut_sorted(values: Array, max_bins: int, edges: Array) -> None:
    """Cut sorted values (NaN last) into bins of about equal size, midway between distinct values.

    A much repeated value counts for one bin's share at most, so that a column of 98% zeros keeps
    nearly all of its bins for the other 2%.
    """
    for slot in range(len(edges)):
        edges[slot] = np.inf
    n_present = len(values)
    while n_present and values[n_present - 1] != values[n_present - 1]:
        n_present -= 1
    values = values[:n_present]
    n_distinct = 1
    for position in range(1, n_present):
        n_distinct += values[unsigned(position)] != values[unsigned(position - 1)]
    # Capping the runs shrinks the total, and so the share, until the two agree.
    settled = n_distinct <= max_bins
    share = 1.0 if settled else n_present / max_bins
    while not settled:
        capped_total, start = 0.0, 0
        while start < n_present:
            stop = _end_of_run(values, start)
            capped_total += min(stop - start, share)
            start = stop
        settled = capped_total / max_bins > 0.98 * share
        share = capped_total / max_bins
    n_edges, filled, start = 0, 0.0, 0
    while start < n_present and n_edges < max_bins - 1:
        stop = _end_of_run(values, start)
        if start and filled + min(stop - start, share) / 2 >= (n_edges + 1) * share:
            low, high = values[start - 1], values[start]
            middle = low / 2 + high / 2
            edges[n_edges] = middle if low <= middle < high else low
            n_edges += 1
        filled += min(stop - start, share)
        start = stop

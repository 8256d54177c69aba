"""Reading a node's stored cells, for the sparse columns in the lanes."""

import numpy as np

from surefit.learners.forest.workspace import LANES, Bag, SparseColumns
from surefit.runtime.kernel import Array, kernel, unsigned


@kernel(inline=True)
def cells_of(starts: Array, line: int) -> range:
    """The stored cells of a sparse row or column."""
    return range(unsigned(starts[line]), unsigned(starts[line + 1]))


@kernel(inline=True)
def gather_sparse_keys(
    sparse: SparseColumns, rows: Array, lane_of_column: Array, gathered: Array
) -> None:
    """Write the keys of the stored cells over the zeros in their lanes."""
    for position in range(len(rows)):
        for cell in cells_of(sparse.row_starts, np.int64(rows[position])):
            lane = lane_of_column[sparse.row_columns[cell]]
            if lane < LANES:
                gathered[position * LANES + lane] = sparse.row_keys[cell]


@kernel(inline=True)
def tally_sparse(
    sparse: SparseColumns,
    bag: Bag,
    start: int,
    packed: Array,
    total: int,
    candidates: Array,
    lane_of_feature: Array,
    histogram: Array,
) -> None:
    """Tally the sparse `candidates` for the rows that stand from `start` on.

    Zero's bin gets their `total`, and stored cells move out of it. Those are found by row or by
    column, whichever has fewer to read.
    """
    zero_bins, starts = sparse.zero_bins, sparse.column_starts
    n_dense, n_in_columns = len(lane_of_feature) - len(zero_bins), 0
    for lane in range(len(candidates)):
        column = (candidates[lane] >> 1) - n_dense
        if column >= 0:
            histogram[zero_bins[column] * LANES + lane] += total
            n_in_columns += starts[column + 1] - starts[column]
    if len(packed) * len(sparse.row_columns) < n_in_columns * len(sparse.row_starts):
        for position in range(len(packed)):
            for cell in cells_of(sparse.row_starts, np.int64(bag.rows[start + position])):
                own = sparse.row_columns[cell]
                own_lane = np.int64(lane_of_feature[unsigned(n_dense + own)])
                if own_lane < LANES:
                    _shift(
                        histogram, own_lane, zero_bins[own], sparse.row_bins[cell], packed[position]
                    )
        return
    for lane in range(len(candidates)):
        column = (candidates[lane] >> 1) - n_dense
        if column >= 0:
            for cell in cells_of(starts, column):
                place = unsigned(bag.positions[sparse.column_rows[cell]] - start)
                if place < unsigned(len(packed)):
                    _shift(
                        histogram, lane, zero_bins[column], sparse.column_bins[cell], packed[place]
                    )


@kernel(inline=True)
def _shift(histogram: Array, lane: int, from_bin: int, to_bin: int, amount: int) -> None:
    histogram[unsigned(np.int64(from_bin) * LANES + lane)] -= amount
    histogram[unsigned(np.int64(to_bin) * LANES + lane)] += amount

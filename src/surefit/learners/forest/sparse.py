"""Reading a node's stored cells, for the sparse columns in the lanes."""

from surefit.learners.forest.workspace import LANES, Bag, Lanes, SparseColumns
from surefit.runtime.kernel import Array, kernel, unsigned


@kernel(inline=True)
def cells_of(starts: Array, line: int) -> range:
    """The stored cells of a sparse row or column."""
    return range(unsigned(starts[line]), unsigned(starts[line + 1]))


@kernel(inline=True)
def cells_per_row(sparse: SparseColumns) -> float:
    return len(sparse.row_columns) / len(sparse.row_starts)


@kernel(inline=True)
def gather_sparse_keys(
    sparse: SparseColumns, rows: Array, lane_of_column: Array, gathered: Array
) -> None:
    """Write the keys of the stored cells over the zeros in their lanes."""
    for position in range(len(rows)):
        for cell in cells_of(sparse.row_starts, rows[position]):
            if lane_of_column[sparse.row_columns[cell]] < LANES:
                lane = lane_of_column[sparse.row_columns[cell]]
                gathered[position * LANES + lane] = sparse.row_keys[cell]


@kernel(inline=True)
def tally_sparse(
    sparse: SparseColumns,
    bag: Bag,
    start: int,
    packed: Array,
    total: int,
    candidates: Array,
    lanes: Lanes,
) -> None:
    """Tally the sparse `candidates` for the rows that stand from `start` on.

    Zero's bin gets their `total`, and stored cells move out of it. Those are found by row or by
    column, whichever has fewer to read.
    """
    histogram, n_in_columns = lanes.histogram, 0
    n_dense = len(lanes.of_feature) - len(sparse.zero_bins)
    for lane in range(len(candidates)):
        column = (candidates[lane] >> 1) - n_dense
        if column >= 0:
            histogram[sparse.zero_bins[column] * LANES + lane] += total
            n_in_columns += sparse.column_starts[column + 1] - sparse.column_starts[column]
    if len(packed) * cells_per_row(sparse) < n_in_columns:
        lane_of_column = lanes.of_feature[n_dense:]
        for position in range(len(packed)):
            for cell in cells_of(sparse.row_starts, bag.rows[start + position]):
                own = sparse.row_columns[cell]
                if lane_of_column[own] < LANES:
                    bins = sparse.zero_bins[own], sparse.row_bins[cell]
                    _shift(histogram[lane_of_column[own] :], *bins, packed[position])
        return
    for lane in range(len(candidates)):
        column = (candidates[lane] >> 1) - n_dense
        if column >= 0:
            for cell in cells_of(sparse.column_starts, column):
                place = unsigned(bag.positions[sparse.column_rows[cell]] - start)
                if place < unsigned(len(packed)):
                    bins = sparse.zero_bins[column], sparse.column_bins[cell]
                    _shift(histogram[lane:], *bins, packed[place])


@kernel(inline=True)
def _shift(histogram: Array, from_bin: int, to_bin: int, amount: int) -> None:
    histogram[from_bin * LANES] -= amount
    histogram[to_bin * LANES] += amount

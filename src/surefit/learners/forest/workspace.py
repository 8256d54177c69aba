"""The arrays that grow a forest: a table that all threads read, and a workspace for each."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from surefit.learners.forest.keys import Keyer
from surefit.learners.forest.nodes import NODE_FIELDS
from surefit.runtime.kernel import Array, Strided, kernel, unsigned
from surefit.table.dataset import Dataset
from surefit.table.views.bin_edges import EDGE_SLOTS, MISSING_BIN
from surefit.table.views.binned import MOST_NATIVE_LEVELS, Binned

# Features that are searched side by side, each in a lane of a vector.
LANES = 8
# A slot is a candidate threshold: a bin, or a row of a small node. The last is for missing values.
LAST_SLOT = 256
MOST_PAIRED_ROWS = 256
# A column with no more bins than this has one for each value, so that bins lose nothing.
FEW_SLOTS = 128
N_CODES = MOST_NATIVE_LEVELS + 1
N_LOTS = 4096
# With fewer rows than this, a node's bins lie in fewer cache lines by column than by row.
_ROWS_PER_FEATURE_OF_WIDE = 32
# The bits of a packed sum that hold the weight, and as many again the deviation.
SMALL_BITS, LARGE_BITS = 16, 32
N_PENDING, N_NODES, N_ENTRIES, N_VISITS, N_CONSTANT = range(5)

# A lane's lowest cost, the slot that has it, and the most that the lighter side of any slot weighs.
COST, SLOT, EVENEST = range(3)


class Rules(NamedTuple):
    n_classes: int
    features_per_split: int
    max_depth: int
    min_split_rows: int
    min_leaf_rows: int
    min_leaf_weight: float
    random_thresholds: bool


class Columns(NamedTuple):
    """Features come in the binner's order. Dense ones have `keys` and `bins` by (row, feature).

    The top of a feature's bin b is `edges[edge_starts[feature] + b - 1]`.
    scaling: each feature's centre and scale, by which an edge becomes a key.
    """

    keys: Array
    bins: Strided
    n_bins: Array
    has_missing: Array
    edge_starts: Array
    edges: Array
    scaling: Array
    n_ordered: int


@kernel(inline=True)
def bin_cell(bins: Strided, row: int, feature: int) -> int:
    """Where a row's bin stands in `bins.cells`."""
    return unsigned(row * bins.row_step + feature * bins.column_step)


class SparseColumns(NamedTuple):
    """The stored cells twice: their bins by column, and their bins and keys by row."""

    column_starts: Array
    column_rows: Array
    column_bins: Array
    zero_bins: Array
    row_starts: Array
    row_columns: Array
    row_bins: Array
    row_keys: Array


class Bag(NamedTuple):
    """One tree's rows. Each node owns a stretch of `rows`, in which a class's rows stay together.

    draws: how often each row was drawn.
    samples: each row's weight and target.
    positions: where each row stands in `rows`, or -1. Kept only for sparse columns.
    level_ranks: the tree's order of each category's codes.
    """

    rows: Array
    draws: Array
    samples: Array
    positions: Array
    level_ranks: Array


class Node(NamedTuple):
    """The node in hand, by position within it.

    packed: a row's rounded weight in the low bits, and its weighted deviation in the high ones.
    runs: where each class's rows end and their packed sum. Two classes or none make a single run.
    chosen: the rows' keys or slots, for the best feature so far.
    """

    weights: Array
    deviations: Array
    packed: Array
    runs: Array
    chosen: Array
    right_rows: Array


class Lanes(NamedTuple):
    """Scratch for the search, by slot and lane.

    candidates: 2 × feature, plus 1 if missing values are to go right.
    of_feature: the lane of each feature, or LANES if it has none.
    sums: the weight and deviation to the left of each slot, in the latest run.
    merged: the weight to the left over all runs so far, and the two sides' impurity terms.
    best: the rows COST, SLOT and EVENEST.
    lots: random numbers, for random thresholds.
    """

    candidates: Array
    of_feature: Array
    keys: Array
    histogram: Array
    sums: Array
    merged: Array
    best: Array
    lots: Array


class Sapling(NamedTuple):
    """The tree so far.

    pending: a stack of nodes to visit, each as start, stop, depth, the link that leads to it, and
        its parent's count of constant features.
    counts: of pending nodes, nodes, entries, visits and constant features.
    right_shares: each node's weight, until its right child is visited.
    features: shuffled in place as they are drawn; see draws.py.
    places: where each feature stands among them.
    """

    pending: Array
    counts: Array
    nodes: Array
    right_shares: Array
    values: Array
    classes: Array
    gains: Array
    features: Array
    places: Array


class Workspace(NamedTuple):
    columns: Columns
    sparse: SparseColumns
    bag: Bag
    node: Node
    lanes: Lanes
    sapling: Sapling


def forest_columns(
    data: Dataset, binned: Binned, keyer: Keyer, statistics: list[Array]
) -> tuple[Columns, SparseColumns]:
    binner, n_rows = binned.binner, data.n_rows
    keys = keyer.dense_keys(data.features, statistics)
    has_missing = np.zeros(binner.n_features, np.int64)
    if data.features.has_missing_numbers:
        has_missing[: binner.n_ordered] = (
            binned.dense[: binner.n_ordered, :n_rows].min(axis=1) == MISSING_BIN
        )
    edges, edge_starts = binner.ordered_edges.ravel(), np.arange(binner.n_features) * EDGE_SLOTS
    scaling = np.tile([0.0, 1.0], (binner.n_features, 1))
    scaling[: binner.n_ordered] = np.column_stack([keyer.centres, keyer.scales])
    by_column = by_row = scipy.sparse.csc_array((n_rows, 0))
    zero_bins = np.empty(0, np.uint8)
    if binner.sparse is not None:
        edge_starts[binner.n_dense :] = len(edges) + binner.sparse.starts[:-1]
        edges, zero_bins = np.concatenate([edges, binner.sparse.edges]), binner.sparse.zero_bins
        by_column, by_row = binned.sparse, keyer.sparse_keys(data.features).as_matrix("csr")
    n_bins = binned.n_bins
    if n_rows < _ROWS_PER_FEATURE_OF_WIDE * binner.n_dense:
        bins = Strided(binned.dense.ravel(), 1, binned.dense.shape[1])
    else:
        bins = Strided(binned.dense[:, :n_rows].T.flatten(), binner.n_dense, 1)
    return (
        Columns(keys, bins, n_bins, has_missing, edge_starts, edges, scaling, binner.n_ordered),
        SparseColumns(
            by_column.indptr.astype(np.int64),
            by_column.indices.astype(np.uint32),
            by_column.data.astype(np.uint8),
            zero_bins,
            by_row.indptr.astype(np.int64),
            by_row.indices.astype(np.uint32),
            by_column.tocsr().data.astype(np.uint8),
            by_row.data.astype(np.int32),
        ),
    )


def new_workspace(columns: Columns, sparse: SparseColumns, n_classes: int, seed: int) -> Workspace:
    (n_rows, n_dense), n_features = columns.keys.shape, len(columns.n_bins)
    n_categories, n_cells = n_dense - columns.n_ordered, (LAST_SLOT + 8) * LANES
    n_entries = n_rows + n_classes
    if n_categories:
        # Each tree writes its own ranks over the categories' bins.
        columns = columns._replace(bins=columns.bins._replace(cells=columns.bins.cells.copy()))
    return Workspace(
        columns,
        sparse,
        Bag(
            rows=np.empty(n_rows + 1, np.uint32),
            draws=np.empty(n_rows, np.int32),
            samples=np.empty((n_rows, 2)),
            positions=np.empty(n_rows * (n_features > n_dense), np.int32),
            level_ranks=np.zeros((n_categories, N_CODES), np.uint8),
        ),
        Node(
            weights=np.empty(n_rows),
            deviations=np.empty(n_rows),
            packed=np.empty(n_rows, np.int64),
            runs=np.empty((n_classes + 1, 2), np.int64),
            chosen=np.empty(n_rows, np.int32),
            right_rows=np.empty(n_rows, np.uint32),
        ),
        Lanes(
            candidates=np.zeros(LANES + 1, np.int32),
            of_feature=np.full(n_features, LANES, np.uint8),
            keys=np.zeros(n_cells, np.int32),
            histogram=np.zeros(n_cells, np.int64),
            sums=np.zeros((2, n_cells), np.int32),
            merged=np.zeros((3, n_cells), np.float32),
            best=np.zeros((3, LANES), np.float32),
            lots=np.random.default_rng(seed).random(N_LOTS + n_cells, np.float32),
        ),
        Sapling(
            pending=np.empty((n_rows + 1, 5), np.int64),
            counts=np.zeros(5, np.int64),
            nodes=np.empty((n_rows + 1) * NODE_FIELDS, np.int32),
            right_shares=np.empty(n_rows + 1, np.float32),
            values=np.empty(n_entries),
            classes=np.empty(n_entries, np.int32),
            gains=np.zeros(n_features),
            features=np.empty(n_features, np.int32),
            places=np.empty(n_features, np.int32),
        ),
    )

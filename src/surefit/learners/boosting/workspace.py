"""The arrays that the steps of growing a tree share. All are allocated once, before the first."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from surefit.core.losses import QUANTILE
from surefit.learners.boosting.plan import Plan, Rules
from surefit.learners.boosting.splits import LANES, SPLIT_FIELDS, leaf_number_type
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.memory import aligned
from surefit.runtime.run import Run
from surefit.runtime.shards import equal_blocks
from surefit.table.dataset import Dataset
from surefit.table.views.binned import Binned

# A histogram of this many features, at 8 bytes a bin, about fills a core's first-level cache.
TILE_WIDTH = 16
# Not a power of two, or the low bins of all features would compete for the same cache sets.
TALLY_STRIDE = 264
# A feature's histogram is padded to a whole number of vectors.
SCAN_LANES = 8
PREFETCH_DISTANCE = 16
RESIDUAL_BINS = 256
SUM_COPIES = 4
_MOST_SHARD_ROWS = 32_768


# What the leader tells the team about the tree in hand.
STATUS = np.dtype(
    [
        ("tree", "i8"),
        ("output", "i8"),  # the first output that the tree scores
        ("key", "i8"),  # of the tree's random draws
        ("n_splits", "i8"),
        ("wave", "i8"),  # the first split of the latest wave; -1 while the root is searched
        ("wave_gain", "f8"),  # what a split must gain to join a better one's wave
        ("gradient_scale", "f8"),
        ("hessian_scale", "f8"),
    ]
)
# `sums`, here and below, packs a gradient sum into the high half and a Hessian sum into the low.
LEAF_STATE = np.dtype([("sums", "i8"), ("rows", "i8"), ("depth", "i8"), ("histogram", "i8")])
CANDIDATE = np.dtype(
    [
        ("gain", "f8"),
        ("left_sums", "i8"),
        ("feature", "u4"),
        ("offset", "u4"),
        ("limit", "u4"),
        ("levels", "u4"),
    ]
)


class Rows(NamedTuple):
    """One value a row, or (outputs, rows)."""

    target: Array
    weights: Array
    scores: Array
    gradients: Array
    hessians: Array
    packed: Array  # the integer gradient and Hessian that choose this tree's splits


class Shards(NamedTuple):
    """Each shard's place among the rows, and its small answers."""

    first_row: int  # where row 0 stands in the whole table, by which random draws are keyed
    starts: Array
    order: Array  # row numbers, arranged so that each shard's part of a leaf is a run
    spans: Array  # (shards, leaves, 2): where those runs start and stop
    leaves: Array  # (shards, rows): the leaf of each of a shard's rows in the finished tree
    spare: Array  # (members, rows): room for partitioning
    spare_sums: Array  # (members, leaves * SUM_COPIES * 4), zero between tasks
    magnitudes: Array  # (shards, 2): the sums of absolute gradients and of Hessians
    root_sums: Array  # (shards,)
    leaf_sums: Array  # (shards, width, leaves, sums); see leaves.py


class Columns(NamedTuple):
    """Bins by feature. After the dense features come spare columns for a tree's sparse ones."""

    bins: Array
    n_dense: int
    sparse_starts: Array
    sparse_rows: Array
    sparse_bins: Array
    zero_bins: Array


class Tiles(NamedTuple):
    """Bins by row, in tiles of neighbouring features. One task sums one tile for one leaf."""

    first_features: Array  # (tiles + 1,)
    n_dense: int
    words: Array  # (dense tiles, rows or twice that): a row of a tile is one or two 8-byte words
    sparse_starts: Array  # (sparse tiles, rows + 1)
    sparse_cells: Array  # histogram positions
    tallies: Array  # (members, TILE_WIDTH * TALLY_STRIDE), zero between tasks
    group_tallies: Array  # (groups of shards, searches, dense tiles, the same)


class Histograms(NamedTuple):
    """From `first_indicator` on, a feature has a single cell: the sums of its upper bin.

    Words and one-hot columns are such, and so take an eighth of the memory and of the time.
    """

    first_indicator: int
    offsets: Array  # (features + 1,): where each feature's bins start
    n_bins: Array
    is_category: Array
    directions: Array  # of monotone constraints
    cumulative: Array  # (leaves, all bins): sums up to and including each bin
    is_alive: Array  # (leaves, features): whether a split of the feature is still possible
    seats: Array  # each feature's place in a ring, of which a leaf may use a stretch
    indicator_scratch: Array  # (members, indicators)
    level_scratch: Array  # (members, 2, 32)


class Growing(NamedTuple):
    """The tree in hand."""

    status: Array
    leaves: Array
    candidates: Array  # (tiles + 1, leaves): each tile's best split, and last the best of them
    splits: Array  # as stored, but FEATURE is a row of `Columns.bins`
    weakest_gains: Array  # for each output, the least gain of a split in its latest tree
    sketch: Array  # how much of each output's gradient steers a tree with vector leaves
    node_sums: Array  # (2, leaves + splits, 2), for monotone constraints


class Workspace(NamedTuple):
    rules: Rules
    rows: Rows
    shards: Shards
    columns: Columns
    tiles: Tiles
    histograms: Histograms
    growing: Growing


def new_workspace(
    data: Dataset,
    binned: Binned,
    base: Array,
    plan: Plan,
    run: Run,
    *,
    searches: bool,
    first_row: int = 0,
    mean_weight: float | None = None,
) -> Workspace:
    """searches: whether splits will be sought, or only leaf values set.

    first_row, mean_weight: for a part of a table, its place there and the whole table's mean.
    """
    rules, width, n_leaves = plan.rules, plan.width, plan.n_leaves
    target, weights = plan.objective.target_and_weights(data, mean_weight)
    n_rows, n_outputs, members = len(target), len(base), team_size(binned, run)
    # A tree with vector leaves is steered by one more, blended, output.
    derivatives = (n_outputs + (width > 1), n_rows)
    rows = Rows(
        target=target,
        weights=weights,
        scores=base.repeat(n_rows).reshape(n_outputs, n_rows),
        gradients=np.empty(derivatives, np.float32),
        hessians=np.empty(derivatives, np.float32),
        packed=np.empty(n_rows, np.int64),
    )
    sums_per_leaf = 1 + RESIDUAL_BINS if rules.loss.kind == QUANTILE else 4
    shards = _new_shards(first_row, n_rows, (width, n_leaves, sums_per_leaf), members)
    histograms = _new_histograms(binned, plan.directions, n_leaves if searches else 0, members)
    tiles = _new_tiles(binned, histograms, shards.starts, n_leaves, members, run, searches)
    growing = Growing(
        status=np.zeros(1, STATUS),
        leaves=np.zeros(n_leaves, LEAF_STATE),
        candidates=np.zeros((len(tiles.first_features), n_leaves), CANDIDATE),
        splits=np.zeros((n_leaves - 1, SPLIT_FIELDS), np.uint32),
        weakest_gains=np.full(n_outputs, np.inf),
        sketch=np.zeros(n_outputs, np.float32),
        node_sums=np.zeros((2, 2 * n_leaves, 2)),
    )
    columns = _new_columns(binned, n_leaves)
    return Workspace(rules, rows, shards, columns, tiles, histograms, growing)


def team_size(binned: Binned, run: Run) -> int:
    """Threads that a tree can keep busy: each needs some thousands of cells a step."""
    cells = binned.dense.size + (0 if binned.sparse is None else binned.sparse.nnz)
    return int(np.clip((cells + 8 * binned.n_bins.sum()) // 20_000, 1, run.threads))


def _new_shards(
    first_row: int, n_rows: int, leaf_sums: tuple[int, int, int], members: int
) -> Shards:
    pairs = max(-(-n_rows // (2 * _MOST_SHARD_ROWS)), min(8, n_rows // 8192))
    blocks = equal_blocks(n_rows, 2 * pairs if n_rows >= 1024 else 1)
    n_shards, n_leaves, room = len(blocks), leaf_sums[1], n_rows // len(blocks) + 1 + LANES
    return Shards(
        first_row=first_row,
        starts=np.array([0, *(block.stop for block in blocks)]),
        order=np.zeros(n_rows + PREFETCH_DISTANCE, np.uint32),
        spans=np.zeros((n_shards, n_leaves, 2), np.int64),
        leaves=np.zeros((n_shards, room), leaf_number_type(n_leaves)),
        spare=np.zeros((members, room), np.uint32),
        spare_sums=np.zeros((members, n_leaves * SUM_COPIES * 4 + 8)),
        magnitudes=np.zeros((n_shards, 2)),
        root_sums=np.zeros(n_shards, np.int64),
        leaf_sums=np.zeros((n_shards, *leaf_sums)),
    )


def _new_columns(binned: Binned, n_leaves: int) -> Columns:
    bins, sparse, cut = binned.dense, binned.sparse, binned.binner.sparse
    if cut is None:
        sparse, zero_bins = scipy.sparse.csc_array((1, 0), dtype=np.uint8), np.empty(0, np.uint8)
    else:
        bins = np.vstack([bins, np.zeros((n_leaves - 1, bins.shape[1]), np.uint8)])
        zero_bins = cut.zero_bins
    starts, rows = sparse.indptr.astype(np.int64), sparse.indices.astype(np.uint32)
    return Columns(bins, len(binned.dense), starts, rows, sparse.data, zero_bins)


def _new_histograms(binned: Binned, directions: Array, n_leaves: int, members: int) -> Histograms:
    padded, cut = -(-binned.n_bins // SCAN_LANES) * SCAN_LANES, binned.binner.sparse
    n_features, n_indicators = len(padded), 0 if cut is None else int(cut.is_indicator.sum())
    padded[n_features - n_indicators :] = 1
    padded[-1:] += -n_indicators % SCAN_LANES
    return Histograms(
        first_indicator=n_features - n_indicators,
        offsets=np.concatenate([[0], np.cumsum(padded)]),
        n_bins=binned.n_bins,
        # Two levels and a missing one can be divided in every way by a threshold.
        is_category=binned.is_category & (binned.n_bins > 3),
        directions=directions,
        cumulative=aligned((n_leaves, int(padded.sum())), np.int64),
        is_alive=np.ones((n_leaves, n_features), bool),
        seats=np.arange(n_features),
        indicator_scratch=np.zeros((members, n_indicators + SCAN_LANES), np.int64),
        level_scratch=np.zeros((members, 2, 32)),
    )


def _new_tiles(
    binned: Binned,
    histograms: Histograms,
    shard_starts: Array,
    n_leaves: int,
    members: int,
    run: Run,
    searches: bool,
) -> Tiles:
    n_rows, n_dense = int(shard_starts[-1]), len(binned.dense) * searches
    n_tiles, n_groups = -(-n_dense // TILE_WIDTH), 0
    if 0 < n_tiles < members and n_rows >= 20 * binned.n_bins[:n_dense].mean() * members:
        # Few features and many rows: the members divide the rows instead, and add up afterwards.
        n_groups = min(-(-members // n_tiles), len(shard_starts) - 1)
    else:
        n_tiles = min(-(-n_dense // 2), -(-n_tiles // members) * members)
    # Tiles are tallied two features at a time, so only the last may have an odd number.
    pairs = equal_blocks(-(-n_dense // 2), n_tiles) if n_tiles else []
    first_features = np.array([0, *(min(2 * block.stop, n_dense) for block in pairs)])
    words_per_row = 1 + (np.diff(first_features).max(initial=0) > 8)
    words = aligned((n_tiles, n_rows * words_per_row), np.int64)
    cells = words.view(np.uint8)
    run.map(
        lambda rows: _lay_out_by_row(binned.dense, first_features, rows.start, rows.stop, cells),
        equal_blocks(n_rows, 1 + cells.size // 2**20),
    )
    sparse_starts, sparse_cells = np.empty((0, n_rows + 1), np.int64), np.empty(0, np.uint32)
    if searches and binned.sparse is not None and binned.sparse.shape[1]:
        stops, sparse_starts, sparse_cells = _sparse_tiles(binned, histograms, members)
        first_features = np.concatenate([first_features, n_dense + stops])
    tally = TILE_WIDTH * TALLY_STRIDE
    return Tiles(
        first_features,
        n_tiles,
        words.view(np.uint64),
        sparse_starts,
        sparse_cells,
        aligned((members, tally), np.int64),
        np.zeros((n_groups, n_leaves // 2 + 1, n_tiles, tally), np.int64),
    )


@kernel
def _lay_out_by_row(
    bins: Array, first_features: Array, start: int, stop: int, cells: Array
) -> None:
    for block in range(start, stop, 1024):
        for tile in range(len(cells)):
            first, width = first_features[tile], first_features[tile + 1] - first_features[tile]
            row_bytes, tile_cells = 16 if width > 8 else 8, cells[tile]
            for lane in range(width):
                column = bins[first + lane]
                for row in range(block, min(block + 1024, stop)):
                    tile_cells[unsigned(row * row_bytes + lane)] = column[unsigned(row)]


def _sparse_tiles(
    binned: Binned, histograms: Histograms, n_tiles: int
) -> tuple[Array, Array, Array]:
    """Divide sparse features into tiles of about equal work, each stored by row."""
    by_column, n_dense = binned.sparse.copy(), binned.binner.n_dense
    offsets, first_indicator = histograms.offsets[n_dense:], histograms.first_indicator - n_dense
    # An indicator's upper bin is number 2, and the rows of its lower one are not tallied.
    of_indicators = by_column.data[by_column.indptr[first_indicator] :]
    of_indicators *= of_indicators == 2
    by_column.eliminate_zeros()
    shifts = offsets[:-1] - 2 * (np.arange(len(offsets) - 1) >= first_indicator)
    # A tile holds whole vectors. A split reads only its smaller side's cells, but every bin.
    ends = np.flatnonzero(offsets % SCAN_LANES == 0)
    work = (by_column.indptr + 40 * (offsets - offsets[0]))[ends]
    stops = np.unique(ends[np.searchsorted(work, work[-1] * np.arange(1, n_tiles + 1) // n_tiles)])
    starts, cells, n_cells = [], [], 0
    for first, stop in zip([0, *stops[:-1]], stops, strict=True):
        by_row = by_column[:, first:stop].tocsr()
        starts.append(by_row.indptr.astype(np.int64) + n_cells)
        cells.append((shifts[first + by_row.indices] + by_row.data).astype(np.uint32))
        n_cells += by_row.nnz
    return stops, np.array(starts), np.concatenate(cells)

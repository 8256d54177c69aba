"""The best split of a node: features are drawn, and searched LANES at a time."""

import numpy as np

from surefit.learners.forest import draws, sums
from surefit.learners.forest.sparse import gather_sparse_keys, tally_sparse
from surefit.learners.forest.workspace import (
    COST,
    FEW_SLOTS,
    LANES,
    MOST_PAIRED_ROWS,
    N_CONSTANT,
    N_LOTS,
    SLOT,
    SMALL_BITS,
    Columns,
    Lanes,
    Rules,
    SparseColumns,
    Workspace,
    bin_cell,
)
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.maths import below

# Up to this many rows, comparing all pairs is about as fast as a histogram, and it is exact.
_PAIRED_ROWS = 64
_PAIRS, _MOST_PAIRS = _PAIRED_ROWS**2, MOST_PAIRED_ROWS**2


@kernel(inline=True)
def is_small(n_rows: int, n_runs: int) -> bool:
    """Whether pairs may be compared. Each class costs a pass over all bins, so classes help."""
    return n_rows * n_rows <= min(_PAIRS + 2000 * (n_runs - 1), _MOST_PAIRS)


@kernel(inline=True)
def best_split(
    work: Workspace,
    rules: Rules,
    start: int,
    stop: int,
    n_runs: int,
    bits: int,
    least_share: float,
    key: int,
) -> tuple[int, int, float, bool]:
    """The best candidate or -1; the last key or slot to go left; the gain; whether it is a key."""
    columns, sparse, bag, node, lanes, tree = work
    rows, n_features = bag.rows[start:stop], len(tree.features)
    weight, mix = 0, 0.0
    for run in range(n_runs):
        run_weight = node.runs[run, 1] & ((1 << bits) - 1)
        mix += float(run_weight) * weight
        weight += run_weight
    totals = weight, node.runs[0, 1] >> bits
    undivided = (mix if n_runs > 1 else -float(totals[1]) * totals[1]) / weight
    least = max(1, int(least_share * weight))
    if len(bag.positions):
        draws.set_aside_absent(sparse, tree, rows, columns.keys.shape[1])
    # Any feature that parts two rows is as good as another.
    n_lacking = 1 if len(rows) == 2 else rules.features_per_split
    best_cost, best_candidate, best_low, is_key = np.float32(np.inf), -1, 0, False
    n_drawn = tree.counts[N_CONSTANT]
    while n_drawn < n_features and (n_lacking > 0 or best_candidate < 0):
        # In a small node, spare lanes cost next to nothing and stand in for constant features.
        n_wanted = n_lacking if bits != SMALL_BITS and n_lacking > 0 else LANES
        n_drawn, n_lanes = draws.draw(columns, tree, n_drawn, n_wanted, key, lanes)
        candidates = lanes.candidates[:n_lanes]
        n_slots = sums.count_slots(columns, candidates)
        is_paired = bits == SMALL_BITS and _pairs_pay(len(rows), n_runs, n_slots)
        if is_paired:
            n_slots = len(rows)
            _gather_keys(columns, sparse, rows, lanes, n_lanes)
        begin = weight_before = 0
        for run in range(n_runs):
            end, total = node.runs[run, 0], node.runs[run, 1]
            weights = total & ((1 << bits) - 1), weight_before
            if is_paired:
                sums.sum_by_pairs(lanes.keys, node.packed, n_slots, begin, end, lanes.sums)
                if n_runs > 1:
                    sums.merge_pairs(lanes, n_slots, weights)
            else:
                packed = node.packed[begin:end]
                _tally_dense(columns, rows[begin:end], packed, candidates, lanes.histogram)
                if len(sparse.zero_bins):
                    into = candidates, lanes.of_feature, lanes.histogram
                    tally_sparse(sparse, bag, start + begin, packed, total, *into)
                sums.sum_by_bins(lanes, candidates, n_slots, bits, n_runs > 1, weights)
            begin, weight_before = end, weight_before + weights[0]
        first_lot = below(key, ~n_drawn, N_LOTS) if rules.random_thresholds else -1
        sums.best_slots(lanes, n_slots, n_runs > 1, totals, least, first_lot)
        n_lacking = draws.count_varying(columns, tree, lanes, n_lanes, is_paired, n_lacking)
        best_lane = -1
        for lane in range(n_lanes):
            best_lane = lane if lanes.best[COST, lane] < best_cost else best_lane
            best_cost = min(best_cost, lanes.best[COST, lane])
        if best_lane >= 0:
            best_candidate, best_low = candidates[best_lane], int(lanes.best[SLOT, best_lane])
            is_key = is_paired
            if is_paired:
                for position in range(len(rows)):
                    node.chosen[position] = lanes.keys[unsigned(position * LANES + best_lane)]
                best_low = node.chosen[best_low]
    return best_candidate, best_low, float(undivided - best_cost), is_key


@kernel(inline=True)
def _pairs_pay(n_rows: int, n_runs: int, n_slots: int) -> bool:
    """By a rough count of the operations of either way."""
    return (n_slots > FEW_SLOTS) | (n_rows * (n_rows + 5 * n_runs) < (10 * n_slots + 200) * n_runs)


@kernel(inline=True)
def _gather_keys(
    columns: Columns, sparse: SparseColumns, rows: Array, lanes: Lanes, n_lanes: int
) -> None:
    n_dense = columns.keys.shape[1]
    if n_dense:
        sums.gather_dense_keys(columns.keys, rows, lanes.candidates, lanes.keys)
    for lane in range(n_lanes if columns.n_ordered < len(columns.n_bins) else 0):
        feature = lanes.candidates[lane] >> 1
        # A category is ordered by this tree's ranks, which are its bins.
        for position in range(len(rows) if feature >= columns.n_ordered else 0):
            cell = bin_cell(columns.bins, rows[position], feature)
            key = columns.bins.cells[cell] if feature < n_dense else 0
            lanes.keys[unsigned(position * LANES + lane)] = key
    if len(sparse.zero_bins):
        gather_sparse_keys(sparse, rows, lanes.of_feature[n_dense:], lanes.keys)


@kernel(inline=True)
def _tally_dense(
    columns: Columns, rows: Array, packed: Array, candidates: Array, histogram: Array
) -> None:
    n_dense, lane = columns.keys.shape[1], 0
    while lane < len(candidates):
        step = 4 if lane + 4 <= len(candidates) and n_dense == len(columns.n_bins) else 1
        if candidates[lane] >> 1 < n_dense:
            own = candidates[lane : lane + step]
            sums.tally_dense(columns.bins, rows, packed, own, histogram[lane:])
        lane += step

"""The best split of a node: features are drawn, and searched LANES at a time.

A feature that turns out constant in the node does not count, and is not drawn again below it.
"""

import numpy as np

from surefit.learners.forest import sums
from surefit.learners.forest.workspace import (
    COST,
    EVENEST,
    LANES,
    MOST_PAIRED_ROWS,
    N_CONSTANT,
    N_LOTS,
    N_VISITS,
    SLOT,
    SMALL_BITS,
    Bag,
    Columns,
    Rules,
    Sapling,
    SparseColumns,
    Workspace,
)
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.maths import below

# A column with no more bins than this has one for each value, so that bins lose nothing.
_FEW_SLOTS = 128
# Up to this many rows, comparing all pairs is about as fast as a histogram, and it is exact.
_PAIRED_ROWS = 64


@kernel(inline=True)
def is_small(n_rows: int, n_runs: int) -> bool:
    """Whether pairs may be compared. Each class costs a pass over all bins, so classes help."""
    return n_rows * n_rows <= min(_PAIRED_ROWS**2 + 2000 * (n_runs - 1), MOST_PAIRED_ROWS**2)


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
    undivided = (mix if n_runs > 1 else -(float(totals[1]) ** 2)) / weight
    least = max(1, int(least_share * weight))
    # In a small node, finding the sparse columns that it has is cheaper than trying the others.
    cost_of_trying = rules.features_per_split * len(columns.keys)
    is_short = bits == SMALL_BITS or len(rows) * n_features < cost_of_trying
    visit = tree.counts[N_VISITS] if is_short and len(tree.seen_at) else 0
    for row in rows[: len(rows) if visit else 0]:
        for cell in range(sparse.row_starts[row], sparse.row_starts[row + 1]):
            tree.seen_at[sparse.row_columns[cell]] = visit
    # Any feature that parts two rows is as good as another.
    n_lacking = 1 if len(rows) == 2 else rules.features_per_split
    best_cost, best_candidate, best_low, is_key = np.float32(np.inf), -1, 0, False
    n_drawn = tree.counts[N_CONSTANT]
    while n_drawn < n_features and (n_lacking > 0 or best_candidate < 0):
        # In a small node, spare lanes cost next to nothing and stand in for constant features.
        n_wanted = n_lacking if bits != SMALL_BITS and n_lacking > 0 else LANES
        n_drawn, n_lanes = _draw(columns, tree, n_drawn, n_wanted, visit, key, lanes.candidates)
        candidates = lanes.candidates[:n_lanes]
        n_slots = sums.count_slots(columns, candidates)
        is_paired = bits == SMALL_BITS and _pairs_pay(len(rows), n_runs, n_slots)
        if is_paired:
            n_slots = len(rows)
            _gather_keys(columns, sparse, rows, lanes.candidates, n_lanes, lanes.keys)
        begin = weight_before = 0
        for run in range(n_runs):
            end, total = node.runs[run, 0], node.runs[run, 1]
            weights = total & ((1 << bits) - 1), weight_before
            if is_paired:
                sums.sum_by_pairs(lanes.keys, node.packed, n_slots, begin, end, lanes.sums)
                if n_runs > 1:
                    sums.merge_pairs(lanes, n_slots, weights)
            else:
                packed, bins, histogram = node.packed[begin:end], columns.bins, lanes.histogram
                _tally(bins, sparse, bag, start + begin, packed, total, candidates, histogram)
                sums.sum_by_bins(lanes, candidates, n_slots, bits, n_runs > 1, weights)
            begin, weight_before = end, weight_before + weights[0]
        first_lot = below(key, ~n_drawn, N_LOTS) if rules.random_thresholds else -1
        sums.best_slots(lanes, n_slots, n_runs > 1, totals, least, first_lot)
        best_lane = -1
        for lane in range(n_lanes):
            feature, is_new = candidates[lane] >> 1, not candidates[lane] & 1
            is_exact = is_paired | (columns.n_bins[unsigned(feature)] <= _FEW_SLOTS)
            if is_new & is_exact & (lanes.best[EVENEST, lane] == 0):
                _set_aside(tree, feature, n_drawn)
                continue
            n_lacking -= is_new
            if (n_lacking >= 0) | (best_cost == np.inf):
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
    return (n_slots > _FEW_SLOTS) | (n_rows * (n_rows + 5 * n_runs) < (10 * n_slots + 200) * n_runs)


@kernel(inline=True)
def _set_aside(tree: Sapling, feature: int, n_drawn: int) -> None:
    """Move a feature that was lately drawn among the constant ones."""
    place, first = n_drawn - 1, unsigned(tree.counts[N_CONSTANT])
    while tree.features[unsigned(place)] != feature:
        place -= 1
    tree.features[unsigned(place)], tree.features[first] = tree.features[first], feature
    tree.counts[N_CONSTANT] += 1


@kernel(inline=True)
def _draw(
    columns: Columns,
    tree: Sapling,
    n_drawn: int,
    n_wanted: int,
    visit: int,
    key: int,
    candidates: Array,
) -> tuple[int, int]:
    """Draw more features, as far as lanes allow. Returns how many are drawn, and the lanes used."""
    features, n_dense, n_lanes = tree.features, columns.keys.shape[1], 0
    while n_wanted and n_lanes < LANES and n_drawn < len(features):
        other = unsigned(n_drawn + below(key, n_drawn, len(features) - n_drawn))
        feature = features[other]
        n_sides = 1 + columns.has_missing[unsigned(feature)]
        if n_lanes + n_sides > LANES:
            break
        features[other], features[unsigned(n_drawn)] = features[unsigned(n_drawn)], feature
        n_drawn += 1
        if visit and feature >= n_dense and tree.seen_at[feature - n_dense] != visit:
            _set_aside(tree, feature, n_drawn)
            continue
        candidates[unsigned(n_lanes)] = 2 * feature
        candidates[unsigned(n_lanes + 1)] = 2 * feature + 1
        n_lanes, n_wanted = n_lanes + n_sides, n_wanted - 1
    return n_drawn, n_lanes


@kernel(inline=True)
def _gather_keys(
    columns: Columns,
    sparse: SparseColumns,
    rows: Array,
    candidates: Array,
    n_lanes: int,
    keys: Array,
) -> None:
    n_dense = columns.keys.shape[1]
    if n_dense:
        sums.gather_dense_keys(columns.keys, rows, candidates, keys)
    for lane in range(n_lanes if columns.n_ordered < len(columns.n_bins) else 0):
        feature = candidates[lane] >> 1
        for position in range(len(rows) if feature >= columns.n_ordered else 0):
            if feature < n_dense:
                key = np.int64(columns.bins[rows[position], unsigned(feature)])
            else:
                key = sums.sparse_key(sparse, np.int64(rows[position]), feature - n_dense)
            keys[unsigned(position * LANES + lane)] = key


@kernel(inline=True)
def _tally(
    bins: Array,
    sparse: SparseColumns,
    bag: Bag,
    start: int,
    packed: Array,
    total: int,
    candidates: Array,
    histogram: Array,
) -> None:
    rows, lane = bag.rows[start : start + len(packed)], 0
    while lane < len(candidates):
        column, step = (candidates[lane] >> 1) - bins.shape[1], 1
        if column >= 0:
            sums.tally_sparse(sparse, column, bag.positions, start, packed, total, histogram[lane:])
        else:
            step = 4 if lane + 4 <= len(candidates) and not len(bag.positions) else 1
            sums.tally_dense(bins, rows, packed, candidates[lane : lane + step], histogram[lane:])
        lane += step

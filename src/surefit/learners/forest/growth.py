"""Growing one tree of a forest, depth first."""

import math
from typing import Any

import numpy as np

from surefit.learners.forest.bag import Pool, draw_bag
from surefit.learners.forest.keys import HIGHEST_KEY, MISSING_KEY, key_of, value_of
from surefit.learners.forest.nodes import CODE, IS_CATEGORY, LEFT, NODE_FIELDS, RIGHT, TEST
from surefit.learners.forest.search import best_split, is_small
from surefit.learners.forest.workspace import (
    LARGE_BITS,
    LAST_SLOT,
    N_CODES,
    N_CONSTANT,
    N_ENTRIES,
    N_NODES,
    N_PENDING,
    N_VISITS,
    SMALL_BITS,
    Bag,
    Columns,
    Node,
    Rules,
    Sapling,
    SparseColumns,
    Workspace,
    bin_cell,
)
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.maths import scramble, uniform
from surefit.runtime.simd import convert
from surefit.table.views.bin_edges import MISSING_BIN

# Cells that one call may read before it returns to Python.
_CELLS_PER_CALL = 10_000_000


@kernel
def plant(tree: Sapling, bag: Bag, pool: Pool, n_classes: int, key: int) -> int:
    """Start a tree on a new bag, whose rows it counts. Its first entries are the pure leaves."""
    n_rows = draw_bag(bag, pool, key)
    for feature in range(len(tree.features)):
        tree.features[feature], tree.places[feature], tree.gains[feature] = feature, feature, 0
    for entry in range(n_classes):
        tree.values[entry], tree.classes[entry] = entry if n_classes == 2 else 1, entry
    # A root that stays a leaf is reached through a node that leads nowhere else.
    tree.nodes[CODE], tree.nodes[TEST], tree.nodes[RIGHT] = 0, HIGHEST_KEY, -1
    tree.right_shares[0] = 0
    for count in range(len(tree.counts)):
        tree.counts[count] = n_classes if count == N_ENTRIES else 0
    _push(tree, 0, n_rows, 0, LEFT)
    return n_rows


@kernel(inline=True)
def _push(tree: Sapling, start: int, stop: int, depth: int, link: int) -> None:
    entry = tree.pending[tree.counts[N_PENDING]]
    entry[0], entry[1], entry[2], entry[3] = start, stop, depth, link
    entry[4] = tree.counts[N_CONSTANT]
    tree.counts[N_PENDING] += 1


@kernel
def grow(work: Workspace, rules: Rules, key: int) -> bool:
    """Visit pending nodes for a while. Returns whether any are left."""
    columns, sparse, bag, node, _, tree = work
    effort = 0
    while tree.counts[N_PENDING] and effort < _CELLS_PER_CALL:
        tree.counts[N_PENDING] -= 1
        tree.counts[N_VISITS] += 1
        entry = tree.pending[tree.counts[N_PENDING]]
        start, stop, depth, link = entry[0], entry[1], entry[2], entry[3]
        tree.counts[N_CONSTANT] = entry[4]
        rows, node_key = bag.rows[start:stop], scramble(key, tree.counts[N_VISITS])
        effort += (len(rows) + LAST_SLOT) * rules.features_per_split
        weight, shift, spread = _summarise(bag.samples, rows, node)
        if link % NODE_FIELDS == RIGHT:
            parent = link // NODE_FIELDS
            tree.right_shares[parent] = min(1.0, weight / tree.right_shares[parent])
        n_runs = _find_runs(node, len(rows), rules.n_classes > 2 and spread > 0)
        candidate, low, gain, is_paired = -1, 0, 0.0, False
        is_large_enough = len(rows) >= max(rules.min_split_rows, 2 * rules.min_leaf_rows)
        least_share = max(
            rules.min_leaf_weight / weight,
            (rules.min_leaf_rows - 0.5) / len(rows) * (rules.min_leaf_rows > 1),
        )
        if spread > 0 and is_large_enough and least_share <= 0.5 and depth < rules.max_depth:
            bits = SMALL_BITS if is_small(len(rows), n_runs) else LARGE_BITS
            gain_unit = _round(node, len(rows), n_runs, bits, weight, shift, spread)
            candidate, low, gain, is_paired = best_split(
                work, rules, start, stop, n_runs, bits, least_share, node_key
            )
            gain *= gain_unit
        if candidate < 0:
            leaf = _add_leaf(tree, bag, rows, node, n_runs, rules, weight, shift, spread)
            tree.nodes[link] = ~leaf
            continue
        feature = candidate >> 1
        if not is_paired:
            _choose_slots(columns, sparse, bag, start, stop, candidate, node.chosen)
        n_left, lowest, high = _partition(rows, node.chosen, low, node.right_rows)
        for position in range(start, stop if len(bag.positions) else start):
            bag.positions[bag.rows[position]] = position
        place = tree.counts[N_NODES] * NODE_FIELDS
        tree.nodes[link] = tree.counts[N_NODES] - link // NODE_FIELDS
        tree.right_shares[tree.counts[N_NODES]] = weight
        tree.counts[N_NODES] += 1
        tree.gains[feature] += max(gain, 0.0)
        if columns.n_ordered <= feature < columns.keys.shape[1]:
            ranks = bag.level_ranks[feature - columns.n_ordered]
            flag, test = IS_CATEGORY, _levels_above(ranks, (low + high) >> 1)
        else:
            # Missing values that this node never saw follow the larger side.
            saw_missing = candidate & 1 or lowest == (MISSING_KEY if is_paired else MISSING_BIN)
            flag = candidate & 1 if saw_missing else int(2 * n_left < len(rows))
            way = np.float64(uniform(node_key, -1)) if rules.random_thresholds else 0.5
            test = _threshold(columns, candidate, is_paired, low, high, way)
        tree.nodes[place + CODE], tree.nodes[place + TEST] = feature * 4 + flag, test
        _push(tree, start + n_left, stop, depth + 1, place + RIGHT)
        _push(tree, start, start + n_left, depth + 1, place + LEFT)
    return bool(tree.counts[N_PENDING] > 0)


@kernel(inline=True)
def _summarise(samples: Array, rows: Array, node: Node) -> tuple[float, float, float]:
    """The weight, the mean's distance from the first row, and the weighted squares about that row.

    Measuring from a row makes the last exactly 0 for a pure node, and keeps a far target's digits.
    """
    origin = samples[rows[0], 1]
    weight = total = spread = 0.0
    for position in range(len(rows)):
        row_weight, distance = samples[rows[position], 0], samples[rows[position], 1] - origin
        node.weights[position], node.deviations[position] = row_weight, distance
        weight += row_weight
        total += row_weight * distance
        spread += row_weight * distance * distance
    return weight, total / weight, spread


@kernel(inline=True)
def _find_runs(node: Node, n_rows: int, is_by_class: bool) -> int:
    n_runs = 0
    for position in range(1, n_rows if is_by_class else 0):
        if node.deviations[unsigned(position)] != node.deviations[unsigned(position - 1)]:
            node.runs[unsigned(n_runs), 0] = position
            n_runs += 1
    node.runs[n_runs, 0] = n_rows
    return n_runs + 1


@kernel(inline=True)
def _round(
    node: Node, n_rows: int, n_runs: int, bits: int, weight: float, shift: float, spread: float
) -> float:
    """Pack the rows so that no sum can overflow `bits`. Returns what a unit of gain is worth."""
    room = (1 << (bits - 1)) - 1
    weight_scale = (room - n_rows) / weight
    # By Cauchy-Schwarz, the root bounds the sum of the weighted deviations' sizes.
    squares = spread * (1 + 1e-6) - weight * shift * shift
    scale = room / math.sqrt(weight) / math.sqrt(squares)
    start = 0
    for run in range(n_runs):
        total = 0
        for position in range(unsigned(start), unsigned(node.runs[run, 0])):
            row_weight = node.weights[position]
            deviation = np.int32(row_weight * (node.deviations[position] - shift) * scale)
            packed = (np.int64(deviation) << bits) + np.int32(row_weight * weight_scale) + 1
            node.packed[position] = packed
            total += packed
        start, node.runs[run, 1] = node.runs[run, 0], total
    return 1 / weight_scale if n_runs > 1 else weight_scale / scale / scale


@kernel(inline=True)
def _add_leaf(
    tree: Sapling,
    bag: Bag,
    rows: Array,
    node: Node,
    n_runs: int,
    rules: Rules,
    weight: float,
    shift: float,
    spread: float,
) -> int:
    """The leaf's first entry."""
    first, origin = tree.counts[N_ENTRIES], bag.samples[rows[0], 1]
    if rules.n_classes and spread == 0:
        return int(origin)
    tree.counts[N_ENTRIES] += n_runs
    tree.values[first] = origin + shift
    start = 0
    for run in range(n_runs if rules.n_classes > 2 else 0):
        label, share = int(bag.samples[rows[start], 1]), 0.0
        for position in range(start, node.runs[run, 0]):
            share += node.weights[position]
        tree.values[first + run] = share / weight
        tree.classes[first + run] = ~label if run + 1 < n_runs else label
        start = node.runs[run, 0]
    return first


@kernel(inline=True)
def _choose_slots(
    columns: Columns,
    sparse: SparseColumns,
    bag: Bag,
    start: int,
    stop: int,
    candidate: int,
    slots: Array,
) -> None:
    rows, column = bag.rows[start:stop], (candidate >> 1) - columns.keys.shape[1]
    if column < 0:
        missing_slot = LAST_SLOT if candidate & 1 else MISSING_BIN
        for position in range(len(rows)):
            slot = np.int64(
                columns.bins.cells[bin_cell(columns.bins, rows[position], candidate >> 1)]
            )
            slots[position] = missing_slot if slot == MISSING_BIN else slot
        return
    for position in range(len(rows)):
        slots[position] = sparse.zero_bins[column]
    for cell in range(sparse.column_starts[column], sparse.column_starts[column + 1]):
        found = bag.positions[sparse.column_rows[cell]]
        if start <= found < stop:
            slots[found - start] = sparse.column_bins[cell]


@kernel(inline=True)
def _partition(rows: Array, chosen: Array, low: int, right_rows: Array) -> tuple[int, Any, Any]:
    """Move the rows above `low` to the end, in order.

    Returns how many stay, the lowest of all and the lowest that moved.
    """
    n_left = n_right = unsigned(0)
    lowest = high = HIGHEST_KEY
    for position in range(len(rows)):
        row, value = rows[position], convert(chosen[position], np.int64)
        rows[n_left] = right_rows[n_right] = row
        n_left += unsigned(value <= low)
        n_right += unsigned(value > low)
        lowest, high = min(lowest, value), min(high, value if value > low else HIGHEST_KEY)
    for moved in range(n_right):
        rows[n_left + moved] = right_rows[moved]
    return convert(n_left, np.int64), lowest, high


@kernel(inline=True)
def _levels_above(ranks: Array, last_left_rank: int) -> int:
    levels = 0
    for code in range(N_CODES):
        levels |= int(ranks[code] > last_left_rank) << code
    return levels


@kernel(inline=True)
def _threshold(
    columns: Columns, candidate: int, is_paired: bool, low: int, high: int, way: float
) -> int:
    """The last key that goes left: the share `way` across the gap from `low` to `high`."""
    if low == (MISSING_KEY if is_paired else MISSING_BIN):
        return MISSING_KEY
    if high == (HIGHEST_KEY if is_paired else LAST_SLOT):
        return HIGHEST_KEY
    if is_paired:
        low, high = low + (candidate & 1), high + (candidate & 1)
    else:
        first_edge, scaling = columns.edge_starts[candidate >> 1], columns.scaling[candidate >> 1]
        low = key_of((columns.edges[first_edge + low - 1] - scaling[0]) * scaling[1])
        high = key_of((columns.edges[first_edge + high - 2] - scaling[0]) * scaling[1])
    return max(low, min(key_of(value_of(low) * (1 - way) + value_of(high) * way), high - 1))

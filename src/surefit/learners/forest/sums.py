"""The cost of every threshold of LANES features, each in its own lane of a vector.

Both ways of searching find, for every slot, the sums of the rows at or to the left of it:

    large node    a slot is a bin      tally the rows by bin, then add the bins up in order
    small node    a slot is a row      compare every pair of rows, which needs no sorting

With more than two classes this is done class by class. The sums are of rounded integers, so that
one addition serves both the weight and the deviation.
"""

from typing import Any

import numpy as np

from surefit.learners.forest.workspace import (
    COST,
    EVENEST,
    LANES,
    SLOT,
    SMALL_BITS,
    Columns,
    Lanes,
)
from surefit.runtime.kernel import Array, Strided, kernel, unsigned
from surefit.runtime.simd import convert, load, reinterpret, select, splat, store, vector_of


@kernel(inline=True)
def gather_dense_keys(keys: Array, rows: Array, candidates: Array, gathered: Array) -> None:
    """Lanes of other kinds of feature are left with keys that mean nothing."""
    last = keys.shape[1] - 1
    a, b = unsigned(min(candidates[0] >> 1, last)), unsigned(min(candidates[1] >> 1, last))
    c, d = unsigned(min(candidates[2] >> 1, last)), unsigned(min(candidates[3] >> 1, last))
    e, f = unsigned(min(candidates[4] >> 1, last)), unsigned(min(candidates[5] >> 1, last))
    g, h = unsigned(min(candidates[6] >> 1, last)), unsigned(min(candidates[7] >> 1, last))
    sides = load(candidates, 0, LANES) & 1
    for position in range(len(rows)):
        row = keys[rows[position]]
        found = vector_of((row[a], row[b], row[c], row[d], row[e], row[f], row[g], row[h]))
        store(gathered, position * LANES, found - sides)


@kernel(inline=True)
def _store_pair_sums(sums: Array, slot: int, packed: Any) -> None:
    store(sums[0], slot * LANES, packed & ((1 << SMALL_BITS) - 1))
    store(sums[1], slot * LANES, packed >> SMALL_BITS)


@kernel(inline=True)
def sum_by_pairs(
    keys: Array, packed: Array, n_slots: int, start: int, stop: int, sums: Array
) -> None:
    for slot in range(0, n_slots, 4):
        limit_a, limit_b = load(keys, slot * LANES, LANES), load(keys, (slot + 1) * LANES, LANES)
        limit_c = load(keys, (slot + 2) * LANES, LANES)
        limit_d = load(keys, (slot + 3) * LANES, LANES)
        a = b = c = d = splat(np.int32(0), LANES)
        for position in range(start, stop):
            key = load(keys, position * LANES, LANES)
            amount = splat(np.int32(packed[unsigned(position)]), LANES)
            a += select(key > limit_a, 0, amount)
            b += select(key > limit_b, 0, amount)
            c += select(key > limit_c, 0, amount)
            d += select(key > limit_d, 0, amount)
        _store_pair_sums(sums, slot, a)
        _store_pair_sums(sums, slot + 1, b)
        _store_pair_sums(sums, slot + 2, c)
        _store_pair_sums(sums, slot + 3, d)


@kernel
def tally_dense(
    bins: Strided, rows: Array, packed: Array, candidates: Array, histogram: Array
) -> None:
    """Tally one feature, or four at once if that many `candidates` are given."""
    step, a = unsigned(bins.row_step), bins.cells[(candidates[0] >> 1) * bins.column_step :]
    if len(candidates) == 1:
        for position in range(len(rows)):
            histogram[unsigned(a[rows[position] * step]) * unsigned(LANES)] += packed[position]
        return
    b = bins.cells[(candidates[1] >> 1) * bins.column_step :]
    c = bins.cells[(candidates[2] >> 1) * bins.column_step :]
    d = bins.cells[(candidates[3] >> 1) * bins.column_step :]
    for position in range(len(rows)):
        row, amount = rows[position] * step, packed[position]
        bin_a, bin_b, bin_c, bin_d = a[row], b[row], c[row], d[row]
        histogram[unsigned(np.int64(bin_a) * LANES)] += amount
        histogram[unsigned(np.int64(bin_b) * LANES + 1)] += amount
        histogram[unsigned(np.int64(bin_c) * LANES + 2)] += amount
        histogram[unsigned(np.int64(bin_d) * LANES + 3)] += amount


@kernel(inline=True)
def count_slots(columns: Columns, candidates: Array) -> int:
    """Slots for the feature with most bins, and one more for missing values that go right."""
    n_slots = 0
    for candidate in candidates:
        n_slots = max(n_slots, columns.n_bins[candidate >> 1] + 1)
    return n_slots


@kernel(inline=True)
def sum_by_bins(
    lanes: Lanes,
    candidates: Array,
    n_slots: int,
    bits: int,
    is_by_class: bool,
    weights: tuple[int, int],
) -> None:
    """Add up the histogram in order, and leave it empty."""
    histogram, weight_mask = lanes.histogram, (1 << min(bits, 31)) - 1
    for lane in range(len(candidates)):
        if candidates[lane] & 1:
            histogram[(n_slots - 1) * LANES + lane], histogram[lane] = histogram[lane], 0
    running = empty = splat(np.int64(0), LANES)
    for cell in range(0, n_slots * LANES, LANES):
        running += load(histogram, cell, LANES)
        store(histogram, cell, empty)
        left = convert(running, np.int32) & weight_mask
        if is_by_class:
            _merge_class(lanes.merged, cell, left, weights)
        else:
            store(lanes.sums[0], cell, left)
            store(lanes.sums[1], cell, convert(reinterpret(running, np.uint64) >> bits, np.int32))


@kernel(inline=True)
def merge_pairs(lanes: Lanes, n_slots: int, weights: tuple[int, int]) -> None:
    for cell in range(0, n_slots * LANES, LANES):
        _merge_class(lanes.merged, cell, load(lanes.sums[0], cell, LANES), weights)


@kernel(inline=True)
def _merge_class(merged: Array, cell: int, left: Any, weights: tuple[int, int]) -> None:
    """Add a class to each side's sum of products of two different classes' weights.

    That sum over the side's weight is half its Gini impurity. Unlike a sum of squares, it loses no
    digits in a node that is nearly pure. `weights` are this class's and the earlier ones'.
    """
    weight, weight_before = weights
    before = splat(np.int32(0), LANES)
    left_mix = right_mix = splat(np.float32(0), LANES)
    if weight_before:
        before = reinterpret(load(merged[0], cell, LANES), np.int32)
        left_mix = convert(left, np.float32) * convert(before, np.float32)
        right_mix = convert(weight - left, np.float32) * convert(weight_before - before, np.float32)
        left_mix += load(merged[1], cell, LANES)
        right_mix += load(merged[2], cell, LANES)
    store(merged[0], cell, reinterpret(before + left, np.float32))
    store(merged[1], cell, left_mix)
    store(merged[2], cell, right_mix)


@kernel(inline=True)
def best_slots(
    lanes: Lanes,
    n_slots: int,
    is_by_class: bool,
    totals: tuple[int, int],
    least_weight: int,
    first_lot: int,
) -> None:
    """Fill in `lanes.best`. The cost of a lane that cannot split is infinite.

    If `first_lot` is not negative, the slot is drawn by lot instead.
    """
    sums, merged, (weight, deviation) = lanes.sums, lanes.merged, totals
    best_cost = best_lot = splat(np.float32(np.inf), LANES)
    best_slot = evenest = splat(np.int32(0), LANES)
    for slot in range(n_slots):
        cell = slot * LANES
        if is_by_class:
            left = reinterpret(load(merged[0], cell, LANES), np.int32)
            left_term, right_term = load(merged[1], cell, LANES), load(merged[2], cell, LANES)
        else:
            left = load(sums[0], cell, LANES)
            left_term = convert(load(sums[1], cell, LANES), np.float32)
            right_term = np.float32(deviation) - left_term
            left_term, right_term = (0 - left_term) * left_term, (0 - right_term) * right_term
        left_weight, right_weight = convert(left, np.float32), convert(weight - left, np.float32)
        cost = (left_term * right_weight + right_term * left_weight) / (left_weight * right_weight)
        lot = cost if first_lot < 0 else load(lanes.lots, first_lot + cell, LANES)
        lighter = min(left, weight - left)
        lot, evenest = select(lighter < least_weight, np.inf, lot), max(lighter, evenest)
        best_slot = select(lot < best_lot, slot, best_slot)
        best_cost = select(lot < best_lot, cost, best_cost)
        best_lot = min(lot, best_lot)
    store(lanes.best[COST], 0, best_cost)
    store(lanes.best[SLOT], 0, convert(best_slot, np.float32))
    store(lanes.best[EVENEST], 0, convert(evenest, np.float32))

"""Splits of a category: into two sets of levels, or into a branch for each level.

Each search fills in an offer, and writes the branch of each level to `branch_of_value`.
"""

from typing import Any

from surefit.learners.trees.growing.cells import end_of_value, value_in
from surefit.learners.trees.growing.heap import pop, push
from surefit.learners.trees.growing.sweep import (
    ALL,
    MOVED,
    REST,
    class_terms,
    least_weight,
    purity,
    sample_of,
    start_sweep,
    sweep,
    x_log_x,
)
from surefit.learners.trees.growing.workspace import (
    CART,
    ENTROPY,
    MOST_EXHAUSTED_LEVELS,
    VARIANCE,
    Scratch,
    Visit,
)
from surefit.runtime.kernel import Array, kernel

# With many levels and classes, each class that has this share of the node orders the levels once.
_ORDERING_SHARE = 1 / 8


@kernel
def search_levels(
    cells: Array, left_out: Array, visit: Visit, scratch: Scratch, offer: Any
) -> None:
    rows, totals, rules = visit
    n_levels, start = 0, 0
    while start < len(cells):
        scratch.level_starts[n_levels] = start
        n_levels, start = n_levels + 1, end_of_value(cells, start, value_in(cells[start]))
    scratch.level_starts[n_levels] = start
    if n_levels < 2:
        return
    starts = scratch.level_starts[: n_levels + 1]
    if rules.algorithm != CART:
        _branch_for_each(cells, left_out, starts, visit, scratch, offer)
        return
    offer.n_offered = 2.0 ** min(n_levels - 1, 1000) - 1
    if totals.n_present > 2 and n_levels <= MOST_EXHAUSTED_LEVELS:
        _try_all_sets(cells, starts, visit, scratch, offer)
        return
    # For amounts or two classes, the best set is a stretch of the levels ordered by their mean.
    for number in range(totals.n_present if totals.n_present > 2 else 1):
        label = -1 if rules.measure == VARIANCE else rows.present[number]
        if number == 0 or rows.classes[label, ALL] >= _ORDERING_SHARE * totals.weight:
            _try_in_order(cells, starts, label, visit, scratch, offer)


@kernel(inline=True)
def _try_in_order(
    cells: Array, starts: Array, label: int, visit: Visit, scratch: Scratch, offer: Any
) -> None:
    n_levels, sequence = len(starts) - 1, scratch.sequence[: len(cells)]
    for level in range(n_levels):
        weight = total = 0.0
        for cell in cells[starts[level] : starts[level + 1]]:
            row_weight, detail = sample_of(visit.rows, cell)
            weight += row_weight
            total += detail if label < 0 else row_weight * (detail == label)
        push(scratch.level_heap, level, -total / weight, -level)
    n_placed = 0
    for n_left in range(n_levels, 0, -1):
        level = -pop(scratch.level_heap, n_left)
        for cell in cells[starts[level] : starts[level + 1]]:
            sequence[n_placed] = cell
            n_placed += 1
    bar = offer.gain + visit.totals.tolerance
    gain, last, _, _, _ = sweep(sequence, 0, cells[:0], visit, bar)
    if last >= 0:
        offer.gain, offer.n_branches = gain, 2
        for step in range(len(sequence)):
            scratch.branch_of_value[value_in(sequence[step])] = step > last


@kernel(inline=True)
def _try_all_sets(cells: Array, starts: Array, visit: Visit, scratch: Scratch, offer: Any) -> None:
    rows, totals, rules = visit
    n_levels, table = len(starts) - 1, scratch.level_classes
    present, least = rows.present[: totals.n_present], least_weight(rules, totals)
    for level in range(n_levels):
        for label in present:
            table[level, label] = 0
        for cell in cells[starts[level] : starts[level + 1]]:
            row_weight, row_label = sample_of(rows, cell)
            table[level, int(row_label)] += row_weight
    start_sweep(rows, totals, cells[:0], rules.measure)
    undivided = purity(totals.weight, totals.terms, rules.measure, rows.logs)
    chosen = best = n_moved = 0
    # In Gray code order, each set differs from the last by one level. Level 0 never moves.
    for step in range(1, 1 << (n_levels - 1)):
        level = 1
        while not step >> (level - 1) & 1:
            level += 1
        chosen ^= 1 << level
        sign = 1 if chosen >> level & 1 else -1
        n_moved += sign * (starts[level + 1] - starts[level])
        for label in present:
            rows.classes[label, MOVED] += sign * table[level, label]
            rows.classes[label, REST] -= sign * table[level, label]
        gain, lightest = -undivided, totals.weight
        for side in range(MOVED, REST + 1):
            weight, terms = class_terms(rows, side, totals.n_present, rules.measure)
            gain += purity(weight, terms, rules.measure, rows.logs)
            lightest = min(lightest, weight)
        has_rows = min(n_moved, len(cells) - n_moved) >= rules.min_leaf_rows
        if has_rows and lightest >= least and gain > offer.gain + totals.tolerance:
            offer.gain, offer.n_branches, best = gain, 2, chosen
    for level in range(n_levels):
        scratch.branch_of_value[value_in(cells[starts[level]])] = best >> level & 1


@kernel(inline=True)
def _branch_for_each(
    cells: Array, left_out: Array, starts: Array, visit: Visit, scratch: Scratch, offer: Any
) -> None:
    rows, totals, rules = visit
    known, terms = start_sweep(rows, totals, left_out, ENTROPY)
    gain, sizes, n_large = -purity(known, terms, ENTROPY, rows.logs), 0.0, 0
    for level in range(len(starts) - 1):
        own, weight = cells[starts[level] : starts[level + 1]], 0.0
        scratch.branch_of_value[value_in(own[0])] = level
        for cell in own:
            row_weight, row_label = sample_of(rows, cell)
            weight += row_weight
            rows.classes[int(row_label), MOVED] += row_weight
        for cell in own:
            label = int(sample_of(rows, cell)[1])
            gain += x_log_x(rows.classes[label, MOVED], rows.logs)
            rows.classes[label, MOVED] = 0
        sizes += x_log_x(weight, rows.logs)
        n_large += len(own) >= rules.min_leaf_rows and weight >= least_weight(rules, totals)
    if n_large >= 2 and gain - sizes > offer.gain + totals.tolerance:
        offer.gain, offer.n_branches = gain - sizes, len(starts) - 1
        offer.n_offered = offer.n_branches - 1
        unknown = x_log_x(totals.weight - known, rows.logs)
        offer.information = x_log_x(totals.weight, rows.logs) - sizes - unknown

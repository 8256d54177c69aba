"""The gain of every place at which a sequence of cells can be cut.

Cells move one by one out of the node, and a cut parts those that have moved from all the rest. The
rest may hold rows that the sequence does not, such as those of the usual value. Thresholds, missing
values and sets of levels are all searched by putting the cells in a suitable order.
"""

import math
from typing import Any

import numpy as np

from surefit.learners.trees.growing.cells import position_in, value_in
from surefit.learners.trees.growing.workspace import (
    DETAIL,
    ENTROPY,
    GINI,
    VARIANCE,
    WEIGHT,
    Rows,
    Rules,
    Totals,
    Visit,
)
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.simd import convert

# The columns of `Rows.classes`.
ALL, MOVED, REST = range(3)
# The columns of `Rows.cuts`.
_N_MOVED, _MOVED_WEIGHT, _MOVED_TERMS, _REST_TERMS = range(4)


@kernel(inline=True)
def sample_of(rows: Rows, cell: int) -> tuple[float, float]:
    """The WEIGHT and DETAIL of the cell's row."""
    return rows.samples[position_in(cell), WEIGHT], rows.samples[position_in(cell), DETAIL]


@kernel(inline=True)
def x_log_x(x: float, logs: Array) -> float:
    whole = unsigned(np.int64(x))
    if whole < unsigned(len(logs)) and np.int64(x) == x:
        return float(logs[whole])
    return x * math.log2(x) if x > 0 else 0.0


@kernel(inline=True)
def class_terms(rows: Rows, side: int, n_present: int, measure: int) -> tuple[float, float]:
    """A side's weight, and the sum over its classes' weights of x log x or, for Gini, x squared."""
    weight = terms = 0.0
    for number in range(n_present):
        amount = rows.classes[unsigned(rows.present[number]), side]
        weight += amount
        terms += x_log_x(amount, rows.logs) if measure == ENTROPY else amount * amount
    return weight, terms


@kernel(inline=True)
def purity(weight: float, terms: float, measure: int, logs: Array) -> float:
    """Minus the impurity, times the weight."""
    return terms - x_log_x(weight, logs) if measure == ENTROPY else terms / weight - weight


@kernel(inline=True)
def start_sweep(rows: Rows, totals: Totals, left_out: Array, measure: int) -> tuple[float, float]:
    """Move nothing yet. Returns the `class_terms` of the node without the cells `left_out`."""
    for number in range(totals.n_present):
        own = rows.classes[unsigned(rows.present[number])]
        own[MOVED], own[REST] = 0, own[ALL]
    if not len(left_out):
        return totals.weight, totals.terms
    for cell in left_out:
        weight, label = sample_of(rows, cell)
        rows.classes[int(label), REST] -= weight
    return class_terms(rows, REST, totals.n_present, measure)


@kernel(inline=True)
def least_weight(rules: Rules, totals: Totals) -> float:
    """A side that is lighter than the second term is lost in the rounding of the node's weight."""
    return max(rules.min_leaf_weight * (1 - 1e-12), totals.weight * 1e-14)


@kernel(inline=True)
def cell_at(sequence: Array, is_falling: int, step: int) -> int:
    return int(sequence[unsigned(len(sequence) - 1 - step if is_falling else step)])


@kernel
def sweep(
    sequence: Array, is_falling: int, left_out: Array, visit: Visit, bar: float
) -> tuple[float, int, float, float, int]:
    """The best cut, if its gain passes `bar`. The first wins a tie.

    Returns its gain, its last step or -1, the weights of the moved rows and the rest, and how many
    cuts there were to choose from.
    """
    rows, totals, rules = visit
    n_steps = min(len(sequence), totals.n_rows - len(left_out) - rules.min_leaf_rows)
    weight, undivided, measure = totals.weight, 0.0, rules.measure
    if measure == VARIANCE:
        n_cuts = _sum_deviations(sequence, is_falling, n_steps, rows)
    else:
        weight, terms = start_sweep(rows, totals, left_out, measure)
        undivided = purity(weight, terms, measure, rows.logs)
        n_cuts = _sum_class_terms(sequence, is_falling, n_steps, rows, measure, terms)
    least, factor = least_weight(rules, totals), weight * (2 if rules.n_classes else 1)
    best_gain, best_step, best_moved = 0.0, -1, 0.0
    for number in range(n_cuts):
        cut = rows.cuts[unsigned(number)]
        moved, rest = cut[_MOVED_WEIGHT], weight - cut[_MOVED_WEIGHT]
        moved_terms, rest_terms = cut[_MOVED_TERMS], cut[_REST_TERMS]
        # The gain is `above / below`. Dividing is left for the few cuts that pass the bar.
        above, below = moved_terms * moved_terms * factor, moved * rest
        if measure == GINI:
            above = moved_terms * rest + rest_terms * moved - (undivided + weight) * below
        elif measure == ENTROPY:
            sides = x_log_x(moved, rows.logs) + x_log_x(rest, rows.logs)
            above, below = moved_terms + rest_terms - sides - undivided, 1.0
        if (
            above > bar * below
            and cut[_N_MOVED] >= rules.min_leaf_rows
            and min(moved, rest) >= least
        ):
            best_gain, best_step, best_moved = above / below, int(cut[_N_MOVED]) - 1, moved
            bar = best_gain + totals.tolerance
    return best_gain, best_step, best_moved, weight - best_moved, n_cuts


@kernel(inline=True)
def _ends_value(sequence: Array, is_falling: int, step: int) -> Any:
    value = value_in(cell_at(sequence, is_falling, step))
    following = value_in(cell_at(sequence, is_falling, min(step + 1, len(sequence) - 1)))
    return unsigned((value != following) | (step + 1 == len(sequence)))


@kernel(inline=True)
def _sum_deviations(sequence: Array, is_falling: int, n_steps: int, rows: Rows) -> int:
    """Write the sums at each cut. Every step writes and only a cut moves on: nothing branches."""
    n_cuts = unsigned(0)
    n_moved = moved = deviation = 0.0
    for step in range(n_steps):
        weight, own_deviation = sample_of(rows, cell_at(sequence, is_falling, step))
        n_moved, moved, deviation = n_moved + 1, moved + weight, deviation + own_deviation
        cut = rows.cuts[n_cuts]
        cut[_N_MOVED], cut[_MOVED_WEIGHT], cut[_MOVED_TERMS] = n_moved, moved, deviation
        n_cuts += _ends_value(sequence, is_falling, step)
    return int(convert(n_cuts, np.int64))


@kernel
def _sum_class_terms(
    sequence: Array, is_falling: int, n_steps: int, rows: Rows, measure: int, rest_terms: float
) -> int:
    classes, logs, n_cuts = rows.classes, rows.logs, unsigned(0)
    n_moved = moved = moved_terms = 0.0
    for step in range(n_steps):
        weight, label = sample_of(rows, cell_at(sequence, is_falling, step))
        own = classes[unsigned(np.int64(label))]
        was_moved, was_rest = own[MOVED], own[REST]
        now_moved, now_rest = was_moved + weight, was_rest - weight
        own[MOVED], own[REST], n_moved, moved = now_moved, now_rest, n_moved + 1, moved + weight
        if measure == ENTROPY:
            moved_terms += x_log_x(now_moved, logs) - x_log_x(was_moved, logs)
            rest_terms += x_log_x(now_rest, logs) - x_log_x(was_rest, logs)
        else:
            moved_terms += weight * (was_moved + now_moved)
            rest_terms -= weight * (was_rest + now_rest)
        cut = rows.cuts[n_cuts]
        cut[_N_MOVED], cut[_MOVED_WEIGHT] = n_moved, moved
        cut[_MOVED_TERMS], cut[_REST_TERMS] = moved_terms, rest_terms
        n_cuts += _ends_value(sequence, is_falling, step)
    return int(convert(n_cuts, np.int64))

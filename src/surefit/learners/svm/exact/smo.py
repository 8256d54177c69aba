"""Sequential minimal optimisation: the compiled steps of the solver.

Moving weight from a row with a low falling slope to one with a high rising slope gains. The
largest such difference is the violation, and at the optimum it is zero or less.
"""

from typing import Any

import numpy as np

from surefit.learners.svm.matrices.tiles import zero_line
from surefit.learners.svm.problem import Problem, slope_offsets
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.memory import LINE_BYTES
from surefit.runtime.simd import largest, load, select, smallest, store

N_LEVELS = 256
# Stands in for the curvature between equal rows, and wherever an indefinite kernel has none.
_LEAST_CURVATURE = 1e-12
# Steps that go on for long are zigzagging down a valley, and overshooting shortens that. Any
# factor below 2 still gains.
_OVERSHOOT, _STEPS_BEFORE_OVERSHOOT = 1.5, 128


@kernel
def survey(
    problem: Problem, coefficients: Array, residuals: Array, slopes: Array
) -> tuple[float, float, int]:
    """Fill `slopes` with the rising slopes and the negated falling ones.

    Returns the highest rising slope, the lowest falling one, and how many rows could gain by
    pairing with one of those.
    """
    rising, falling, rows = slopes[0], slopes[1], range(unsigned(len(residuals)))
    for row in rows:
        rise, fall = slope_offsets(problem, row, coefficients[row])
        rising[row], falling[row] = residuals[row] + rise, -(residuals[row] + fall)
    highest, lowest, n_unsettled = -np.inf, np.inf, 0
    for row in rows:
        highest, lowest = max(highest, rising[row]), min(lowest, -falling[row])
    for row in rows:
        n_unsettled += (rising[row] >= lowest) | (falling[row] >= -highest)
    return highest, lowest, n_unsettled


@kernel
def intercept(slopes: Array, n_rows: int, highest: float, lowest: float) -> float:
    """After `survey`: the mean slope of the free rows or, without any, the middle of its range."""
    total, n_free = 0.0, 0
    for row in range(n_rows):
        if slopes[0, row] == -slopes[1, row]:
            total += slopes[0, row]
            n_free += 1
    return total / n_free if n_free else (highest + lowest) / 2


@kernel
def choose_working_set(
    slopes: Array,
    highest: float,
    lowest: float,
    n_fresh: int,
    previous: Array,
    is_chosen: Array,
    counts: Array,
    chosen: Array,
) -> int:
    """Fill `chosen` with about the `n_fresh` worst violators, then with free rows of `previous`."""
    n_chosen, per_unit = 0, (N_LEVELS - 1) / (highest - lowest)
    for side in range(2):
        values, top = slopes[side], -lowest if side else highest
        for level in range(N_LEVELS + 1):
            counts[level] = 0
        for row in range(unsigned(len(values))):
            counts[unsigned(np.int64(min((top - values[row]) * per_unit, N_LEVELS)))] += 1
        # Levels above `last` are taken whole, and `n_left` rows of that one.
        last, n_left, extreme = 0, n_fresh // 2 - 1, 0
        while last < N_LEVELS - 1 and counts[last] <= n_left:
            n_left -= counts[last]
            last += 1
        for position in range(len(values)):
            depth = (top - values[position]) * per_unit
            if depth < last + 1:
                n_left -= depth >= last
                is_extreme = depth == 0 and not extreme
                extreme += is_extreme
                if (depth < last or n_left >= 0 or is_extreme) and not is_chosen[position]:
                    is_chosen[position], chosen[n_chosen] = True, position
                    n_chosen += 1
    for position in previous:
        is_free = slopes[0, position] + slopes[1, position] == 0
        if is_free and n_chosen < len(chosen) and not is_chosen[position]:
            is_chosen[position], chosen[n_chosen] = True, position
            n_chosen += 1
    for position in chosen[:n_chosen]:
        is_chosen[position] = False
    return n_chosen


@kernel
def optimise_pairs(
    problem: Problem,
    coefficients: Array,
    residuals: Array,
    chosen: Array,
    block: Array,
    level: float,
    goal: float,
    most_steps: int,
    scratch: Array,
) -> int:
    """Improve the chosen coefficients, two at a time, until their violation is `goal` or less.

    `block` is their kernel matrix. The steps run on a copy of the residuals in the block's
    precision, measured from `level`; the caller updates the true ones. Returns the steps taken.
    """
    local, rises, falls, diagonal = scratch[0], scratch[1], scratch[2], scratch[3]
    places, line, lanes = scratch[4], zero_line(block), LINE_BYTES // block.itemsize
    width = (len(chosen) + lanes - 1) // lanes * lanes
    for place in range(width):
        local[place], rises[place], falls[place], diagonal[place] = 0, -np.inf, np.inf, 0
        places[place] = place
        if place < len(chosen):
            row = chosen[place]
            local[place], diagonal[place] = residuals[row] - level, block[place, place]
            rises[place], falls[place] = slope_offsets(problem, row, coefficients[row])
    up, down, amount = 0, 0, 0.0
    for step in range(most_steps):
        up_row, down_row, moved = block[up], block[down], line + amount
        tops, top_places, bottoms = line - np.inf, line, line + np.inf
        for start in range(0, width, lanes):
            change = load(up_row, start, line) - load(down_row, start, line)
            updated = load(local, start, line) - change * moved
            store(local, start, updated)
            rising = updated + load(rises, start, line)
            top_places = select(rising > tops, load(places, start, line), top_places)
            tops = max(rising, tops)
            bottoms = min(updated + load(falls, start, line), bottoms)
        highest = largest(tops)
        if not highest - smallest(bottoms) > goal:
            return step
        up = _place_of_largest(tops, top_places)

        # The partner is the row with which an unclipped step would gain most.
        up_row, gains, gain_places = block[up], line, line
        for start in range(0, width, lanes):
            slope = max(highest - (load(local, start, line) + load(falls, start, line)), 0)
            bend = load(diagonal, start, line) + diagonal[up] - 2 * load(up_row, start, line)
            gain = slope * slope / max(bend, _LEAST_CURVATURE)
            gain_places = select(gain > gains, load(places, start, line), gain_places)
            gains = max(gain, gains)
        if not largest(gains) > 0:
            return step
        down = _place_of_largest(gains, gain_places)

        curvature = max(diagonal[up] + diagonal[down] - 2 * up_row[down], _LEAST_CURVATURE)
        ideal = (highest - (local[down] + falls[down])) / curvature
        ideal *= _OVERSHOOT if step > _STEPS_BEFORE_OVERSHOOT else 1.0
        amount = _move(problem, coefficients, chosen[up], chosen[down], ideal)
        rises[up], falls[up] = slope_offsets(problem, chosen[up], coefficients[chosen[up]])
        rises[down], falls[down] = slope_offsets(problem, chosen[down], coefficients[chosen[down]])
    return most_steps


def are_free(scratch: Array) -> Array:
    """After `optimise_pairs`, whether each chosen row can move both ways at one slope."""
    return np.asarray(scratch[1] == scratch[2])


@kernel(inline=True)
def _place_of_largest(values: Any, places: Any) -> int:
    return int(largest(select(values == largest(values), places, 0)))


@kernel(inline=True)
def _move(problem: Problem, coefficients: Array, up: int, down: int, ideal: float) -> float:
    """Move weight between two rows, stopping exactly at a bound or at zero, where slopes jump."""
    ceiling = 0.0 if coefficients[up] < 0 else problem.upper[up]
    floor = 0.0 if coefficients[down] > 0 else problem.lower[down]
    headroom, legroom = ceiling - coefficients[up], coefficients[down] - floor
    amount = min(ideal, headroom, legroom)
    coefficients[up] = ceiling if amount == headroom else coefficients[up] + amount
    coefficients[down] = floor if amount == legroom else coefficients[down] - amount
    return float(amount)

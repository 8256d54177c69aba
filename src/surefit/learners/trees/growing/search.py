"""The best split of a node: each feature makes an offer, and one of them is chosen."""

import math
from typing import Any

from surefit.learners.trees.growing.cells import (
    Values,
    cell_of,
    count_thresholds,
    end_of_value,
    value_in,
)
from surefit.learners.trees.growing.levels import search_levels
from surefit.learners.trees.growing.sweep import cell_at, sweep, x_log_x
from surefit.learners.trees.growing.workspace import C45, Scratch, Visit
from surefit.runtime.kernel import Array, kernel, unsigned


@kernel
def best_offer(cells: Array, values: Values, visit: Visit, scratch: Scratch, ceiling: float) -> int:
    """The position in `scratch.offers` of the best split, or -1. No gain can pass `ceiling`.

    Of equal gains, the split with the most leeway wins, since it is the least likely to fit by
    chance; and then the first.
    """
    _, totals, rules = visit
    offers, tolerance = scratch.offers, totals.tolerance
    best, n_offers, start, feature = -1, 0, 0, -1
    while start < len(cells):
        feature = _feature_of(value_in(cells[start]), values.starts, feature + 1)
        last_value, stop = values.starts[feature + 1] - 1, start + totals.n_rows
        if stop > len(cells) or value_in(cells[stop - 1]) > last_value:
            stop = end_of_value(cells, start, last_value)
        own, offer = cells[start:stop], offers[n_offers]
        offer.feature, offer.start, offer.stop, offer.n_branches = feature, start, stop, 0
        start = stop
        if len(own) == totals.n_rows and value_in(own[0]) == value_in(own[-1]):
            continue
        # C4.5 needs every feature's best. Otherwise only one that can win or tie is of interest.
        is_open = best < 0 or rules.algorithm == C45
        offer.gain = (rules.least_gain if is_open else offers[best].gain) - 2 * tolerance
        n_missing = end_of_value(own, 0, values.starts[feature])
        if values.is_category[feature]:
            n_left_out = n_missing * (rules.algorithm == C45)
            search_levels(own[n_left_out:], own[:n_left_out], visit, scratch, offer)
        else:
            _search_thresholds(own, n_missing, values.usual[feature], visit, scratch, offer)
        if not offer.n_branches:
            continue
        offer.leeway = 1 / offer.n_offered
        if not values.is_category[feature] and offer.low >= 0:
            gap = value_in(offer.high) - value_in(offer.low)
            offer.leeway = gap / count_thresholds(values, feature)
        if best < 0 or _beats(offer, offer.gain - offers[best].gain, offers[best], tolerance):
            best = n_offers
        n_offers += 1
        if offer.leeway >= 1 and offer.gain >= ceiling - tolerance and rules.algorithm != C45:
            break
    return _best_ratio(offers[:n_offers], tolerance) if rules.algorithm == C45 else best


@kernel(inline=True)
def _feature_of(value: int, starts: Array, low: int) -> int:
    high = low if value < starts[low + 1] else len(starts) - 2
    while low < high:
        middle = (low + high + 1) >> 1
        low, high = (middle, high) if starts[unsigned(middle)] <= value else (low, middle - 1)
    return low


@kernel(inline=True)
def _beats(offer: Any, lead: float, best: Any, tolerance: float) -> bool:
    return bool(lead > tolerance or (lead >= -tolerance and offer.leeway > best.leeway))


@kernel(inline=True)
def _best_ratio(offers: Array, tolerance: float) -> int:
    """The highest gain ratio, among the positive gains that are no lower than their average."""
    total, n_useful, best, best_ratio = 0.0, 0, -1, 0.0
    for number in range(len(offers)):
        total += max(offers[number].gain, 0.0)
        n_useful += offers[number].gain > -tolerance
    for number in range(len(offers)):
        offer = offers[number]
        if offer.gain > max(tolerance, total / max(1, n_useful) - tolerance):
            ratio = offer.gain / offer.information
            if best < 0 or _beats(offer, ratio - best_ratio, offers[best], 1e-11):
                best, best_ratio = number, ratio
    return best


@kernel(inline=True)
def _search_thresholds(
    cells: Array, n_missing: int, usual: int, visit: Visit, scratch: Scratch, offer: Any
) -> None:
    """Sweep up to the usual value and then down to it, so that its rows never have to move.

    Missing values are tried both with the moved rows and with the rest, except in C4.5.
    """
    rows, totals, rules = visit
    has_usual, is_c45 = len(cells) < totals.n_rows, rules.algorithm == C45
    all_rise = not has_usual or value_in(cells[-1]) < usual
    n_rising = len(cells) if all_rise else end_of_value(cells, n_missing, usual)
    left_out, offer.n_offered = cells[: n_missing * is_c45], 0
    for is_falling in range(n_rising == 0, 1 + (n_rising < len(cells))):
        for moves_missing in range(1 + (n_missing > 0 and not is_c45)):
            sequence = cells[n_missing * (1 - moves_missing) : n_rising]
            if is_falling:
                sequence = cells[n_rising:]
            if is_falling and moves_missing:
                # Falling starts from the far end, so that is where the missing ones go.
                sequence = scratch.sequence[: len(sequence) + n_missing]
                for at in range(len(sequence)):
                    sequence[at] = cells[(n_rising + at) % len(cells)]
            bar = offer.gain + totals.tolerance
            gain, last, moved, rest, n_cuts = sweep(sequence, is_falling, left_out, visit, bar)
            offer.n_offered += n_cuts
            if last < 0:
                continue
            near, is_end = cell_at(sequence, is_falling, last), last + 1 == len(sequence)
            far = cell_of(usual, 0) if is_end else cell_at(sequence, is_falling, last + 1)
            offer.gain, offer.n_branches = gain, 2
            offer.low, offer.high = min(near, far), max(near, far)
            offer.missing_branch = is_falling == moves_missing
            if last < n_missing * moves_missing or (is_end and not has_usual):
                # The split parts missing values from all others.
                offer.low, offer.high, offer.missing_branch = -1, -1, 1
            if is_c45:
                sizes = x_log_x(moved, rows.logs) + x_log_x(rest, rows.logs)
                sizes += x_log_x(totals.weight - moved - rest, rows.logs)
                offer.information = x_log_x(totals.weight, rows.logs) - sizes
    if is_c45 and offer.n_branches:
        # Naming one of many thresholds has a cost, as in release 8 of C4.5.
        offer.gain -= math.log2(offer.n_offered)

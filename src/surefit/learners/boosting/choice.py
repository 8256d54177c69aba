"""The best split of a leaf among some features, given its histogram."""

from typing import Any

import numpy as np

from surefit.learners.boosting import search
from surefit.learners.boosting.plan import Rules
from surefit.learners.boosting.search import Leaf, gradient_of, hessian_of
from surefit.learners.boosting.splits import offset_and_limit
from surefit.learners.boosting.workspace import Growing, Histograms
from surefit.runtime.kernel import Array, kernel
from surefit.runtime.maths import below, scramble, uniform

# A leaf needs this much curvature for its Newton step to mean anything.
_LEAST_HESSIAN = 1e-3
# Scores are float32, so a smaller relative gain is rounding.
_LEAST_GAIN = 1e-6


@kernel
def search_leaf(
    rules: Rules,
    histograms: Histograms,
    growing: Growing,
    leaf_number: int,
    first: int,
    stop: int,
    member: int,
    tile: int,
) -> None:
    """Record the leaf's best split among the features `first` to `stop`. The first wins a tie."""
    status, state = growing.status[0], growing.leaves[leaf_number]
    leaf = _leaf_of(rules, state, status.hessian_scale)
    undivided = np.float64(leaf.gradient) * leaf.gradient / (leaf.hessian + leaf.l2)
    cumulative, offsets = histograms.cumulative[state.histogram], histograms.offsets
    is_alive = histograms.is_alive[state.histogram]
    key = scramble(status.key, (1 << 20) + leaf_number * 4096 + state.depth)
    is_random = uniform(status.key, -3) < rules.random_share
    seats, first_indicator = histograms.seats, histograms.first_indicator
    stretch = below(key, -1, len(seats)), rules.features_per_split, len(seats)
    best, best_score = growing.candidates[tile, leaf_number], undivided * (1 + _LEAST_GAIN)
    best_feature, best_moved, last_left_bin = -1, 0, -1
    for feature in range(first, min(stop, first_indicator)):
        if not (is_alive[feature] and _is_sampled(seats[feature], stretch)):
            continue
        running = cumulative[offsets[feature] : offsets[feature + 1]]
        if histograms.is_category[feature]:
            score, levels, right_sums = search.best_levels(
                leaf, running, histograms.level_scratch[member]
            )
            if score > best_score:
                best_score, best_feature = score, feature
                best.levels, best.left_sums = levels, state.sums - right_sums
            continue
        highest, direction = np.float32(-1), histograms.directions[feature]
        # Missing values start on the left. If there are any, they are tried on the right too.
        for side in range(2 if running[0] else 1):
            moved, choice = running[0] * side, -1
            if is_random:
                draw = uniform(key, feature)
                score, choice = search.random_threshold(leaf, running, moved, direction, draw)
            else:
                score = search.best_threshold_score(leaf, running, moved, direction)
            highest = max(highest, score)
            if score > best_score:
                best_score, best_feature, best_moved, last_left_bin = score, feature, moved, choice
        if highest < 0 and not (direction or is_random):
            is_alive[feature] = False
    if stop > first_indicator:
        first = max(first, first_indicator)
        upper = cumulative[offsets[first] : offsets[stop]]
        scratch = histograms.indicator_scratch[member, first - first_indicator :]
        score, at = _best_indicator(leaf, upper, seats[first:stop], stretch, scratch)
        if score > best_score:
            best_score, best_feature = score, first + at
            best.left_sums, last_left_bin = state.sums - upper[at], 1
    if best_feature < 0:
        return
    best.gain, best.feature, best.offset, best.limit = best_score - undivided, best_feature, 0, 0
    if histograms.is_category[best_feature]:
        return
    saw_missing = False
    if best_feature < first_indicator:
        running = cumulative[offsets[best_feature] : offsets[best_feature + 1]]
        if last_left_bin < 0:
            direction = histograms.directions[best_feature]
            last_left_bin = search.best_threshold(leaf, running, best_moved, direction)
        best.left_sums, saw_missing = running[last_left_bin] - best_moved, running[0] != 0
        last_left_bin = search.middle_of_gap(running, last_left_bin)
    # Missing values that training never showed here follow the larger side.
    is_right_larger = 2 * hessian_of(best.left_sums) < hessian_of(state.sums)
    missing_goes_right = best_moved != 0 if saw_missing else is_right_larger
    best.offset, best.limit = offset_and_limit(last_left_bin, missing_goes_right)
    best.levels = 0


@kernel(inline=True)
def _leaf_of(rules: Rules, state: Any, hessian_scale: float) -> Leaf:
    per_row = hessian_of(state.sums) / state.rows
    least = max((rules.min_leaf_rows - 0.5) * per_row, _LEAST_HESSIAN * hessian_scale, 256)
    return Leaf(
        np.float32(gradient_of(state.sums)),
        np.float32(hessian_of(state.sums)),
        np.float32(rules.l2 * hessian_scale),
        np.float32(least),
        np.float32(per_row),
    )


@kernel(inline=True)
def _best_indicator(
    leaf: Leaf, upper: Array, seats: Array, stretch: tuple[int, int, int], scratch: Array
) -> tuple[Any, int]:
    """A score is the same from either side, so `upper` sums are scanned as a feature's bins are."""
    for at in range(len(seats)):
        scratch[at] = upper[at] * _is_sampled(seats[at], stretch)
    best = search.best_threshold(leaf, scratch[: len(upper)], 0, 0)
    return search.score_one(leaf, scratch[best], 0), best


@kernel(inline=True)
def _is_sampled(seat: int, stretch: tuple[int, int, int]) -> bool:
    """Each tree seats the features in a ring at random, and each leaf draws a stretch of it."""
    start, length, n_seats = stretch
    return seat - start + n_seats * (seat < start) < length

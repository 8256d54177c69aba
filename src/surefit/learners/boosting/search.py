"""The best split of one feature, from its running sums of gradients G and Hessians H.

A split's score is G_left² / (H_left + l2) + G_right² / (H_right + l2). Its gain is that, less the
same term for the undivided leaf. All is in the integer units of the tree in hand.
"""

from typing import Any, NamedTuple

import numpy as np

from surefit.learners.boosting.workspace import SCAN_LANES
from surefit.runtime.kernel import Array, kernel
from surefit.runtime.simd import convert, largest, load, select, smallest, splat

# A level's average gradient is shrunk as if it had this many more rows with none.
_LEVEL_SMOOTHING_ROWS = 10
_LANE_NUMBERS = np.arange(SCAN_LANES, dtype=np.int32)


class Leaf(NamedTuple):
    """The leaf to be divided, in float32."""

    gradient: Any
    hessian: Any
    l2: Any
    least_hessian: Any  # of either side
    hessian_per_row: Any


@kernel(inline=True)
def gradient_of(sums: int) -> int:
    return sums >> 32


@kernel(inline=True)
def hessian_of(sums: int) -> int:
    return sums & 0xFFFFFFFF


@kernel(inline=True)
def _judge(leaf: Leaf, left_gradient: Any, left_hessian: Any, direction: int) -> tuple[Any, Any]:
    """A split's score, and whether it is allowed. For one split or for a vector of them."""
    right_gradient, right_hessian = leaf.gradient - left_gradient, leaf.hessian - left_hessian
    left_weight, right_weight = left_hessian + leaf.l2, right_hessian + leaf.l2
    left_pull, right_pull = left_gradient * right_weight, right_gradient * left_weight
    score = (left_pull * left_gradient + right_pull * right_gradient) / (left_weight * right_weight)
    is_allowed = (left_hessian >= leaf.least_hessian) & (right_hessian >= leaf.least_hessian)
    if direction:
        is_allowed &= (left_pull - right_pull) * np.float32(direction) >= 0
    return score, is_allowed


@kernel(inline=True)
def score_one(leaf: Leaf, left_sums: int, direction: int) -> Any:
    gradient, hessian = np.float32(gradient_of(left_sums)), np.float32(hessian_of(left_sums))
    score, is_allowed = _judge(leaf, gradient, hessian, direction)
    return score if is_allowed else np.float32(-1)


@kernel(inline=True)
def _score_lanes(leaf: Leaf, left_sums: Any, direction: int) -> Any:
    gradient = convert(convert(left_sums >> 32, np.int32), np.float32)
    hessian = convert(convert(left_sums, np.int32), np.float32)
    score, is_allowed = _judge(leaf, gradient, hessian, direction)
    return select(is_allowed, score, -1)


@kernel(inline=True)
def best_threshold_score(leaf: Leaf, cumulative: Array, moved: int, direction: int) -> Any:
    """The highest score of any threshold, or -1 if none is allowed.

    `moved` is taken off every left side: the sums of the missing bin, to try it on the right.
    """
    best = splat(np.float32(-1), SCAN_LANES)
    for start in range(0, len(cumulative), SCAN_LANES):
        scores = _score_lanes(leaf, load(cumulative, start, SCAN_LANES) - moved, direction)
        best = max(scores, best)
    return largest(best)


@kernel
def best_threshold(leaf: Leaf, cumulative: Array, moved: int, direction: int) -> int:
    """The last bin of the left side. Only the winning feature pays for finding it."""
    best, best_bins = splat(np.float32(-1), SCAN_LANES), splat(np.int32(0), SCAN_LANES)
    for start in range(0, len(cumulative), SCAN_LANES):
        scores = _score_lanes(leaf, load(cumulative, start, SCAN_LANES) - moved, direction)
        best_bins = select(scores > best, start, best_bins)
        best = max(scores, best)
    bins = best_bins + load(_LANE_NUMBERS, 0, SCAN_LANES)
    return int(smallest(select(best == largest(best), bins, len(cumulative))))


@kernel(inline=True)
def middle_of_gap(cumulative: Array, last_left: int) -> int:
    """Bins that hold none of the leaf's rows are shared evenly between the two sides."""
    first = last = last_left
    while first and cumulative[first - 1] == cumulative[last_left]:
        first -= 1
    while last + 1 < len(cumulative) and cumulative[last + 1] == cumulative[last_left]:
        last += 1
    return (first + last) // 2 if first else 0


@kernel
def random_threshold(
    leaf: Leaf, cumulative: Array, moved: int, direction: int, draw: float
) -> tuple[Any, int]:
    """The score and last left bin of the threshold nearest a random quantile of the leaf."""
    wanted = leaf.least_hessian + draw * (leaf.hessian - 2 * leaf.least_hessian)
    low, high = 0, len(cumulative) - 1
    while low < high:
        middle = (low + high) // 2
        if hessian_of(cumulative[middle] - moved) < wanted:
            low = middle + 1
        else:
            high = middle
    if low and score_one(leaf, cumulative[low] - moved, 0) < 0:
        low -= 1
    return score_one(leaf, cumulative[low] - moved, direction), low


@kernel
def best_levels(leaf: Leaf, cumulative: Array, scratch: Array) -> tuple[Any, int, int]:
    """The score, bits and sums of the best set of levels to send right.

    Ranked by average gradient, the best set is a run at one end (Fisher, 1958). Levels with
    next to no rows are not ranked, and go with the larger side.
    """
    averages, ranked = scratch[0], scratch[1]
    smoothing = _LEVEL_SMOOTHING_ROWS * leaf.hessian_per_row
    too_light = min(smoothing, leaf.least_hessian / 2)
    n_ranked = 0
    for level in range(len(cumulative)):
        sums = cumulative[level] - (cumulative[level - 1] if level else 0)
        if hessian_of(sums) >= too_light:
            average, place = gradient_of(sums) / (hessian_of(sums) + smoothing), n_ranked
            while place and averages[place - 1] > average:
                averages[place], ranked[place] = averages[place - 1], ranked[place - 1]
                place -= 1
            averages[place], ranked[place] = average, level
            n_ranked += 1
    best_score, best_bits, best_sums = np.float32(-1), 0, 0
    for from_top in range(2):
        bits = sums = 0
        for place in range(n_ranked):
            level = int(ranked[n_ranked - 1 - place if from_top else place])
            sums += cumulative[level] - (cumulative[level - 1] if level else 0)
            bits |= 1 << level
            if 2 * hessian_of(sums) > hessian_of(cumulative[-1]):
                break
            score = score_one(leaf, sums, 0)
            if score > best_score:
                best_score, best_bits, best_sums = score, bits, sums
    return best_score, best_bits, best_sums

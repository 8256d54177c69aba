"""Leaf values, from the exact derivatives of all rows. Integer gradients only choose splits."""

import math

import numpy as np

from surefit.core.losses import QUANTILE
from surefit.learners.boosting.plan import Rules
from surefit.learners.boosting.splits import FEATURE, LEAF
from surefit.learners.boosting.workspace import RESIDUAL_BINS, SUM_COPIES, Rows
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.simd import load, reinterpret, splat, store, vector_of

_WEIGHT, _GRADIENT, _HESSIAN = range(3)
# Residuals are counted in bins of a quarter octave, from 2⁻²⁴ to 2⁸ of the target's spread on
# each side of zero. A float32's top bits are just such a bin number.
_HALF = RESIDUAL_BINS // 2
_DROPPED_BITS = 21
_LOWEST_BIN = (127 - 24) * 4


@kernel
def sum_by_leaf(
    rules: Rules,
    rows: Rows,
    first_output: int,
    start: int,
    stop: int,
    leaves: Array,
    scratch: Array,
    sums: Array,
) -> None:
    """Fill `sums[output, leaf]` with the leaf's weight, then its derivatives or residuals."""
    for cell in range(sums.size):
        sums.flat[cell] = 0
    if rules.loss.kind == QUANTILE:
        for row in range(start, stop):
            residual = np.float32(rows.target[row] - rows.scores[0, row])
            size = (reinterpret(abs(residual), np.int32) >> _DROPPED_BITS) - _LOWEST_BIN
            size = min(max(size, 0), _HALF - 1)
            place = _HALF + size if residual >= 0 else _HALF - 1 - size
            sums[0, leaves[row - start], _WEIGHT] += rows.weights[row]
            sums[0, leaves[row - start], 1 + place] += rows.weights[row]
        return
    weights = rows.weights[start:stop]
    for output in range(len(sums)):
        gradients = rows.gradients[first_output + output, start:stop]
        hessians = rows.hessians[first_output + output, start:stop]
        # Neighbours often share a leaf, and would wait for each other at a shared accumulator.
        for first in range(0, len(weights), SUM_COPIES):
            for copy in range(SUM_COPIES):
                if first + copy < len(weights):
                    row, weight = unsigned(first + copy), weights[unsigned(first + copy)]
                    terms = weight, np.float64(gradients[row]), np.float64(hessians[row]), weight
                    at = (leaves[row] * SUM_COPIES + copy) * 4
                    store(scratch, at, load(scratch, at, 4) + vector_of(terms))
        for cell in range(sums.shape[1] * SUM_COPIES):
            at = (output * sums.shape[1] + cell // SUM_COPIES) * 4
            store(sums, at, load(sums, at, 4) + load(scratch, cell * 4, 4))
            store(scratch, cell * 4, splat(0.0, 4))


@kernel(inline=True)
def _quantile_of_residuals(sums: Array, level: float) -> float:
    # Just short of the mark, or rounding could leave the last row's weight unable to reach it.
    wanted, weights = sums[_WEIGHT] * level * (1 - 1e-12), sums[1:]
    for place in range(RESIDUAL_BINS):
        if weights[place] > 0 and weights[place] >= wanted:
            size = place - _HALF if place >= _HALF else _HALF - 1 - place
            middle = ((size + _LOWEST_BIN) * 2 + 1) << (_DROPPED_BITS - 1)
            residual = reinterpret(np.int32(middle), np.float32) if size else 0.0
            return math.copysign(residual, place - _HALF + 0.5)
        wanted -= weights[place]
    return 0.0


@kernel
def set_leaf_values(
    rules: Rules, tree: int, sums_by_shard: Array, n_leaves: int, values: Array, weights: Array
) -> None:
    """Merge the shards' sums into the first, in order, and take each leaf's shrunken step."""
    rate = min(rules.learning_rate + tree * rules.rate_rise, rules.highest_rate)
    sums = sums_by_shard[0]
    for shard in range(1, len(sums_by_shard)):
        for cell in range(sums.size):
            sums.flat[cell] += sums_by_shard.flat[shard * sums.size + cell]
    for leaf in range(n_leaves):
        weights[leaf] = sums[0, leaf, _WEIGHT]
    for output in range(len(values)):
        for leaf in range(n_leaves):
            if rules.loss.kind == QUANTILE:
                step = _quantile_of_residuals(sums[output, leaf], rules.loss.parameter)
            else:
                step = -sums[output, leaf, _GRADIENT] / (
                    sums[output, leaf, _HESSIAN] + rules.l2 + 1e-30
                )
                # A few rows of a rare class have almost no curvature, and Newton would overshoot.
                step = min(max(step, -rules.largest_step), rules.largest_step)
            values[output, leaf] = rate * step


@kernel
def enforce_directions(
    splits: Array, directions: Array, weights: Array, scratch: Array, values: Array
) -> None:
    """Clip leaf values so that the tree obeys every monotone constraint.

    At a constrained split, all leaves on one side are kept below, and all on the other above, the
    mean value of the two sides.
    """
    n_leaves = len(splits) + 1
    totals, bounds, pivots = scratch[0], scratch[1], scratch[1, n_leaves:, 0]
    for leaf in range(n_leaves):
        weight = weights[leaf] + 1e-30
        totals[leaf, 0], totals[leaf, 1] = values[leaf] * weight, weight
    # Undoing the splits from the last merges each subtree into its leftmost leaf.
    for position in range(len(splits) - 1, -1, -1):
        left, right = totals[splits[position, LEAF]], totals[position + 1]
        pivots[position] = (left[0] / left[1] + right[0] / right[1]) / 2
        left[0] += right[0]
        left[1] += right[1]
    bounds[0, 0], bounds[0, 1] = -np.inf, np.inf
    for position in range(len(splits)):
        left, right = bounds[splits[position, LEAF]], bounds[position + 1]
        right[0], right[1] = left[0], left[1]
        direction = directions[splits[position, FEATURE]]
        if direction:
            lower, upper = (left, right) if direction > 0 else (right, left)
            lower[1] = upper[0] = min(max(pivots[position], left[0]), left[1])
    for leaf in range(n_leaves):
        values[leaf] = min(max(values[leaf], bounds[leaf, 0]), bounds[leaf, 1])

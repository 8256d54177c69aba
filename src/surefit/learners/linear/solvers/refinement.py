"""Correcting least squares with residuals of twice the working precision.

A number is carried as a sum of two floats, `high` and `low`. The rows are read as the user gave
them, because centring and scaling would round them.
"""

import math

import numpy as np

from surefit.core.floats import power_of_two_near
from surefit.learners.linear.problem import Problem
from surefit.learners.linear.terms import Terms
from surefit.learners.linear.tiles import numbers_of, tiles_of
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.parts import summed
from surefit.runtime.run import Run
from surefit.runtime.shards import merge_shards

_MOST_ROUNDS = 4
# Each round gains at least half the digits, so a correction this small leaves nothing to do.
_SETTLED = 1e-10
_SPLITTER = 2.0**27 + 1


@kernel(inline=True)
def _exact_sum(left: float, right: float) -> tuple[float, float]:
    high = left + right
    of_right = high - left
    return high, (left - (high - of_right)) + (right - of_right)


@kernel(inline=True)
def _halves(value: float) -> tuple[float, float]:
    spread = _SPLITTER * value
    high = spread - (spread - value)
    return high, value - high


@kernel(inline=True)
def _exact_product(left: float, right: float) -> tuple[float, float]:
    high = left * right
    left_high, left_low = _halves(left)
    right_high, right_low = _halves(right)
    low = left_high * right_high - high + left_high * right_low + left_low * right_high
    return high, low + left_low * right_low


@kernel
def _add_residual_sums(
    block: Array,
    target: Array,
    weights: Array,
    coefficients: Array,
    centre: Array,
    highs: Array,
    lows: Array,
) -> float:
    """Add each centred column's weighted sum with the residuals. Returns their sum of squares."""
    squares, n_columns = 0.0, unsigned(len(centre))
    for row in range(len(block)):
        high, low = target[row], 0.0
        for column in range(n_columns):
            product, product_low = _exact_product(block[row, column], -coefficients[column])
            high, carry = _exact_sum(high, product)
            low += carry + product_low
        residual, residual_low = _exact_sum(high, low)
        pull, pull_low = _exact_product(residual, weights[row])
        pull_low += residual_low * weights[row]
        squares += pull * residual
        for column in range(n_columns):
            value, value_low = _exact_sum(block[row, column], -centre[column])
            product, product_low = _exact_product(value, pull)
            highs[column], carry = _exact_sum(highs[column], product)
            lows[column] += carry + product_low + value * pull_low + value_low * pull
    return squares


def _stacked(left: tuple[float, Array], right: tuple[float, Array]) -> tuple[float, Array]:
    """Highs and lows are kept apart, because adding them would round."""
    return left[0] + right[0], np.vstack([left[1], right[1]])


@summed(_stacked, by_row=["targets", "weights"])
def _residual_sums(
    raw: Terms,
    targets: Array,
    weights: Array,
    output: int,
    unit: float,
    coefficients: Array,
    centre: Array,
    run: Run,
) -> tuple[float, Array]:
    target = targets.reshape(raw.n_rows, -1)[:, output]

    def answer(shard: slice) -> tuple[float, Array]:
        squares, sums, rows = 0.0, np.zeros((2, raw.count)), numbers_of(shard)
        for tile in tiles_of(len(rows), raw.count, run):
            picked = rows[tile]
            known = raw.block(picked), target[picked] / unit, weights[picked], coefficients, centre
            squares += _add_residual_sums(*known, *sums)
        return squares, sums

    return merge_shards(run, raw.shards(), answer, _stacked)


def refine(
    problem: Problem,
    output: int,
    coefficients: Array,
    kept: Array,
    inverse: Array,
    damping: Array,
    run: Run,
) -> float:
    """Improve one target's `coefficients` in place. Returns its standardised squared errors."""
    terms, weights, unit = problem.terms, problem.data.weights, problem.unit[output]
    # Powers of two bring all values near 1 without rounding any.
    scale, binary_unit = terms.widen(terms.scale, 1, 1), power_of_two_near(unit)
    binary_scale = power_of_two_near(scale)
    dense = slice(1, terms.first_sparse)
    raw = Terms(terms.design, 0 * terms.centre, binary_scale[dense], terms.has_intercept)
    centre = terms.widen(terms.centre, 0, 0) / binary_scale
    for _ in range(_MOST_ROUNDS):
        scaled = coefficients * binary_scale / binary_unit
        known = problem.data.target, weights, output, float(binary_unit), scaled, centre
        squares, sums = _residual_sums(raw, *known, run)
        solution = coefficients * scale / unit
        pulls = np.array(list(map(math.fsum, sums.T.tolist())))
        pulls = pulls * (binary_scale / scale) * (binary_unit / unit) - damping**2 * solution
        projections, correction = inverse.T @ pulls[kept], np.zeros(terms.count)
        correction[kept] = inverse @ projections
        coefficients += terms.in_user_units(correction * unit)
        if np.abs(correction).max() <= _SETTLED * np.abs(solution[1:]).max(initial=0):
            break
    return max(0.0, squares * (binary_unit / unit) ** 2 - projections @ projections)

"""A linear machine by coordinate descent on the dual problem.

Each step solves for one row's coefficient and adds the change to the weights, so it costs only
that row's nonzero terms. Rows that are held firmly at a bound sit out until the next check of the
duality gap.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from surefit.learners.svm.linear.problem import Linear, LinearProblem
from surefit.learners.svm.problem import Problem, slope_offsets
from surefit.learners.svm.rows import Rows, add_row, fetch_ahead, row_times, shuffle
from surefit.runtime.kernel import Array, kernel
from surefit.runtime.run import Run
from surefit.runtime.simd import prefetch

# The gap is checked when violations have fallen to this share, or after this many rows' worth.
_PROGRESS_BETWEEN_CHECKS = 0.2
_PASSES_BETWEEN_CHECKS = 10
# A pass over very few rows still counts for this much, so that every stage ends.
_SHORTEST_PASS = 0.02
# A row sits out if it presses on its bound by this share of the last worst violation.
_FIRM_SHARE = 0.1
# Any factor below 2 still gains. This one saves a quarter to a half of the passes.
_OVERSHOOT = 1.6
# Classes that are nearly separable need fewer passes than this. Others can need many thousands.
_TRIAL_PASSES = 300


def descend(
    rows: Rows,
    problem: Problem,
    is_squared: bool,
    tolerance: float,
    most_passes: int,
    hopeless_gap: float,
    seed: int,
    run: Run,
) -> Linear | None:
    """None if a fair trial still leaves a gap above this share of the objective."""
    goal = LinearProblem.of(problem, is_squared)
    for weights, coefficients, n_passes in stages(rows, goal, seed, run):
        residuals = problem.target - rows.times(weights)
        objective, gap = goal.objective_and_mismatch(weights, residuals, coefficients)
        if gap <= tolerance * objective or n_passes >= most_passes or run.should_wrap_up:
            break
        if n_passes >= _TRIAL_PASSES and gap > hopeless_gap * objective:
            return None
    return Linear(weights, min(n_passes, most_passes), gap <= tolerance * objective)


def stages(
    rows: Rows, problem: LinearProblem, seed: int, run: Run
) -> Iterator[tuple[Array, Array, int]]:
    """Ever better weights and coefficients, with the work so far in passes over all rows.

    Each is an average over its stage, later sweeps counting more. The sweeps jitter about the
    optimum, which costs the primal objective far more than the dual.
    """
    n_rows = len(rows.dense)
    weights, coefficients = np.zeros(rows.n_terms), np.zeros(n_rows)
    # A row of zeros has no curvature, and goes straight to a bound.
    curvatures = np.maximum(rows.squared_lengths() + problem.softness, 1e-300) / _OVERSHOOT
    keys = itertools.count(int(np.random.default_rng(seed).integers(2**31)))
    n_passes, violation, span = 0.0, np.inf, rows.visits_between_checks
    while True:
        order, limit, first_violation = np.arange(n_rows), n_passes + _PASSES_BETWEEN_CHECKS, None
        average, n_sweeps = np.zeros(n_rows), 0
        while len(order) and n_passes < limit:
            shuffle(order, next(keys))
            n_passes += max(len(order) / n_rows, _SHORTEST_PASS)
            firmly, violation, n_kept = _FIRM_SHARE * violation, 0.0, 0
            for start in range(0, len(order), span):
                run.check()
                state, stop = (curvatures, coefficients, weights), min(start + span, len(order))
                worst, n_kept = _sweep(rows, problem, *state, order, start, stop, firmly, n_kept)
                violation = max(violation, worst)
            n_sweeps += 1
            average += 2 / (n_sweeps + 1) * (coefficients - average)
            order, first_violation = order[:n_kept], first_violation or violation
            if violation <= _PROGRESS_BETWEEN_CHECKS * first_violation:
                break
        yield rows.transposed_times(average, 0), average, math.ceil(n_passes)


@kernel
def _sweep(
    rows: Rows,
    problem: LinearProblem,
    curvatures: Array,
    coefficients: Array,
    weights: Array,
    order: Array,
    start: int,
    stop: int,
    firmly: float,
    n_kept: int,
) -> tuple[float, int]:
    """Visit `order[start:stop]`, and move the rows that stay in play to `order[n_kept:]`."""
    target, lower, upper, epsilon = problem.dual
    worst = 0.0
    for position in range(start, stop):
        coming = fetch_ahead(rows, order, position)
        for per_row in (target, lower, upper, problem.softness, curvatures, coefficients):
            prefetch(per_row, coming)
        row = order[position]
        old = coefficients[row]
        residual = target[row] - row_times(rows, row, weights) - problem.softness[row] * old
        rise, fall = slope_offsets(problem.dual, row, old)
        violation = max(residual + rise, -(residual + fall))
        if violation >= -firmly:
            order[n_kept] = row
            n_kept += 1
        if violation > 0:
            worst = max(worst, violation)
            pull = old * curvatures[row] + residual
            free = (pull - min(max(pull, -epsilon), epsilon)) / curvatures[row]
            coefficients[row] = min(max(free, lower[row]), upper[row])
            add_row(rows, row, coefficients[row] - old, weights)
    return worst, n_kept

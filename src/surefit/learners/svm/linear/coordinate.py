"""A linear machine by coordinate descent on the dual problem.

Each step solves for one row's coefficient and adds the change to the weights, so it costs only
that row's nonzero terms. Rows that are held firmly at a bound sit out until the next check of the
duality gap.
"""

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


def descend(
    rows: Rows,
    problem: Problem,
    is_squared: bool,
    tolerance: float,
    most_passes: int,
    seed: int,
    run: Run,
) -> Linear:
    goal = LinearProblem.of(problem, is_squared)
    for weights, coefficients, n_passes in stages(rows, goal, seed, run):
        residuals = problem.target - rows.times(weights)
        objective, gap = goal.objective_and_mismatch(weights, residuals, coefficients)
        if gap <= tolerance * objective or n_passes >= most_passes or run.should_wrap_up:
            break
    return Linear(weights, min(n_passes, most_passes), gap <= tolerance * objective)


def stages(
    rows: Rows, problem: LinearProblem, seed: int, run: Run
) -> Iterator[tuple[Array, Array, int]]:
    """Ever better weights and coefficients, with the work so far in passes over all rows."""
    n_rows, generator = len(rows.dense), np.random.default_rng(seed)
    weights, coefficients = np.zeros(rows.n_terms), np.zeros(n_rows)
    # A row of zeros has no curvature, and goes straight to a bound.
    curvatures = np.maximum(rows.squared_lengths() + problem.softness, 1e-300)
    n_passes, violation = 0.0, np.inf
    while True:
        order, limit, first_violation = np.arange(n_rows), n_passes + _PASSES_BETWEEN_CHECKS, None
        while len(order) and n_passes < limit:
            shuffle(order, generator.integers(2**32))
            n_passes += max(len(order) / n_rows, _SHORTEST_PASS)
            firmly, violation, n_kept = _FIRM_SHARE * violation, 0.0, 0
            for span in rows.spans(len(order)):
                run.check()
                state = curvatures, coefficients, weights, order
                worst, n_kept = _sweep(rows, problem, *state, span.start, span.stop, firmly, n_kept)
                violation = max(violation, worst)
            order, first_violation = order[:n_kept], first_violation or violation
            if violation <= _PROGRESS_BETWEEN_CHECKS * first_violation:
                break
        yield weights, coefficients, int(np.ceil(n_passes))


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

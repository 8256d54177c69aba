"""Least squares by batch or stochastic gradient descent, as the textbooks teach it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from surefit.core.errors import InputError
from surefit.learners.linear.model import LinearModel
from surefit.learners.linear.problem import Found, Problem
from surefit.learners.linear.settings import LeastSquaresSettings
from surefit.learners.linear.solvers.objective import Objective
from surefit.learners.linear.terms import Terms
from surefit.learners.linear.tiles import numbers_of, tiles_of
from surefit.learners.optimisers import SGD, Optimiser, descend
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.run import Run
from surefit.runtime.shards import merge_shards

_BATCH_TOL, _STOCHASTIC_TOL = 1e-10, 1e-4
_POWER_STEPS = 15
_MOST_HALVINGS = 8
# A loss this many times the starting one means that the steps are too long.
_DIVERGED = 1e6
_PLAIN = Optimiser(SGD)


def model_by_descent(problem: Problem, settings: LeastSquaresSettings, run: Run) -> LinearModel:
    is_stochastic = settings.solver == "sgd" and settings.batch_size < problem.terms.n_rows
    if is_stochastic and problem.terms.parts is not None:
        raise InputError(
            'solver="sgd" shuffles all rows in memory, but these lie on disk or on a cluster. '
            'Use solver="exact" or "gd".'
        )
    if not settings.standardize:
        problem = _in_raw_units(problem)
    objective = Objective.of(problem, run)
    solution = objective.null_solution()

    def mean_squared_error() -> float:
        squares = objective.summed_loss(solution, problem.error_shares, run)
        return squares / problem.total_weight / problem.n_outputs

    seed = problem.data.rule.seed
    passes: Any = partial(_stochastic_passes, seed=seed) if is_stochastic else _batch_passes
    first, history, has_converged = mean_squared_error(), [], True
    with np.errstate(over="ignore", invalid="ignore"):
        for loss in passes(objective, settings, solution, mean_squared_error, run):
            if not loss <= _DIVERGED * first:
                raise InputError(
                    f"Gradient descent diverged with learning_rate={settings.learning_rate}. "
                    "Lower it, or leave it as None."
                )
            history.append(loss)
            if len(history) == settings.max_iter or run.should_wrap_up:
                has_converged = False
                break
    found = Found(solution, max(1, len(history)), has_converged)
    curve = problem.losses_in_user_units(np.array(history))
    remarks = ('Standard errors come with solver="exact".',)
    return problem.model_of(found, loss_history=curve, remarks=remarks)


def _in_raw_units(problem: Problem) -> Problem:
    terms = problem.terms
    return replace(
        problem,
        terms=Terms(terms.design, 0 * terms.centre, terms.scale**0, terms.has_intercept),
        origin=0 * problem.origin,
        unit=problem.unit**0,
    )


def _steepest_curvature(objective: Objective, run: Run) -> float:
    """The largest eigenvalue of the mean Gram matrix, by power iteration."""
    vector, size = np.random.default_rng(0).normal(size=(1, objective.terms.count)), 1.0
    for _ in range(_POWER_STEPS):
        vector = objective.curvature_times(vector, run)
        size = float(np.linalg.norm(vector)) or 1.0
        vector /= size
    return size


def _batch_passes(
    objective: Objective,
    settings: LeastSquaresSettings,
    solution: Array,
    mean_squared_error: Callable[[], float],
    run: Run,
) -> Iterator[float]:
    """Improve `solution` in place, yielding the loss after each pass until it has settled."""
    flat = solution.reshape(-1)
    rate = settings.learning_rate or 1 / _steepest_curvature(objective, run)
    gradient = objective.at(solution)[1]
    goal = (_BATCH_TOL if settings.tol is None else settings.tol) * np.abs(gradient).max()
    while np.abs(gradient).max() > max(goal, 1e-15 * settings.standardize):
        descend(_PLAIN, 0, float(rate), 0.0, flat, gradient.reshape(-1), flat, flat)
        loss, gradient = objective.at(solution)
        yield 2 * loss if objective.n_outputs == 1 else mean_squared_error()


@kernel(reorder=True)
def _descend_in_batches(
    optimiser: Optimiser,
    block: Array,
    targets: Array,
    batch_size: int,
    rate: float,
    solution: Array,
    gradient: Array,
) -> None:
    width = unsigned(len(solution))
    for start in range(0, len(block), batch_size):
        for term in range(width):
            gradient[term] = 0
        for row in range(start, min(start + batch_size, len(block))):
            error = -targets[row]
            for term in range(width):
                error += block[row, term] * solution[term]
            for term in range(width):
                gradient[term] += block[row, term] * (error / batch_size)
        descend(optimiser, 0, rate, 0.0, solution, gradient, gradient, gradient)


def _stochastic_passes(
    objective: Objective,
    settings: LeastSquaresSettings,
    solution: Array,
    mean_squared_error: Callable[[], float],
    run: Run,
    seed: int,
) -> Iterator[float]:
    """As `_batch_passes`. The step is halved whenever a pass brings no clear gain."""
    terms, size, weights = objective.terms, settings.batch_size, objective.weights
    roots, generator = np.sqrt(weights / weights.mean()), np.random.default_rng(seed)

    def longest_row(shard: slice) -> float:
        rows = numbers_of(shard)
        tiles = (rows[part] for part in tiles_of(len(rows), terms.count, run))
        return max(np.sum(terms.block(each, roots[each]) ** 2, axis=1).max() for each in tiles)

    # Safe for any batch, even one that holds the most extreme row.
    rate = settings.learning_rate or 1 / (
        _steepest_curvature(objective, run)
        + merge_shards(run, terms.shards(), longest_row, max) / size
    )
    tol = _STOCHASTIC_TOL if settings.tol is None else settings.tol
    n_halvings, best, gradient = 0, mean_squared_error(), np.empty(terms.count)
    while n_halvings <= _MOST_HALVINGS:
        order, step = generator.permutation(terms.n_rows), rate / 2**n_halvings
        for batches in tiles_of(-(-terms.n_rows // size), terms.count * size, run):
            rows = order[batches.start * size : batches.stop * size]
            block = terms.block(rows, roots[rows])
            for own, targets in zip(solution, objective.targets[rows].T, strict=True):
                _descend_in_batches(_PLAIN, block, targets * roots[rows], size, step, own, gradient)
        yield (loss := mean_squared_error())
        n_halvings, best = n_halvings + (loss >= (1 - tol) * best), min(best, loss)

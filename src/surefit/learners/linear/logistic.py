"""Logistic regression, binary and multinomial."""

from dataclasses import replace
from typing import Any

import numpy as np

from surefit.learners.linear.model import LinearModel, Penalty
from surefit.learners.linear.paths.base import is_given
from surefit.learners.linear.paths.iterative import NewtonPath
from surefit.learners.linear.paths.span import SpanPath
from surefit.learners.linear.problem import Problem, problem_of
from surefit.learners.linear.separation import lone_separators, separation_warning
from surefit.learners.linear.settings import LogisticSettings
from surefit.learners.linear.solvers.cholesky import inverse_root
from surefit.learners.linear.solvers.curvature import FullCurvature, sample_size
from surefit.learners.linear.solvers.exact import aliased_terms, factorise
from surefit.learners.linear.solvers.newton import Newton
from surefit.learners.linear.solvers.objective import Objective
from surefit.learners.linear.terms import Terms
from surefit.runtime.kernel import Array
from surefit.runtime.parts import summed
from surefit.runtime.run import Run
from surefit.runtime.shards import merge_shards
from surefit.table.dataset import Dataset

_MOST_COEFFICIENTS_FOR_INFERENCE = 2000
_MOST_ROWS_FOR_SPAN = 1000
_LOOSEST_TOL, _HUGE_CELL = 1e-10, 1e6
# At a true optimum Newton's steps vanish. Under separation each moves some log-odds by about 1.
_SETTLED_REACH, _SEPARATED_REACH, _MOST_FINAL_STEPS = 1e-7, 0.1, 3
# A mean loss this small means that every row is on its own side.
_NO_LOSS = 1e-7


def logistic_path(
    data: Dataset, settings: LogisticSettings, run: Run, cv: Any = None
) -> NewtonPath:
    """Its penalties are 1 / C."""
    problem = problem_of(data, settings, run, is_penalised=True)
    terms, tol = problem.terms, min(settings.tol, _tol_for_outliers(problem, run))
    known = settings.l1_ratio, False, cv, run, tol, settings.max_iter
    is_wide = terms.n_rows <= min(_MOST_ROWS_FOR_SPAN, terms.first_sparse / 2)
    is_dense = terms.count <= 2 * terms.first_sparse
    if is_wide and is_dense and not settings.l1_ratio and problem.suits_row_products(run):
        return SpanPath(problem.gathered(run), *known)
    return NewtonPath(problem, *known)


def _tol_for_outliers(problem: Problem, run: Run) -> float:
    """Until the row of a huge unscaled cell is far on its own side, steps gain about 1 / cell."""
    largest = np.sqrt(problem.penalised_mean_squares(run).max(initial=0) * problem.terms.n_rows)
    return max(1e-3 / largest, 1e-16) if largest > _HUGE_CELL else np.inf


def penalties_of(settings: LogisticSettings) -> Any:
    return settings.C if isinstance(settings.C, str) else 1 / np.array(settings.C, float)


def fit_logistic(data: Dataset, settings: LogisticSettings, run: Run) -> LinearModel:
    if is_given(settings.C) and np.inf == settings.C:
        return likeliest_model(problem_of(data, settings, run, is_penalised=False), settings, run)
    path = logistic_path(data, settings, run, None if is_given(settings.C) else settings.cv)
    best, tried, losses = path.choose(penalties_of(settings))
    described = settings.l1_ratio, settings.standardize, path.problem.terms.scale
    penalty = Penalty("C", 1 / best, *described, None if tried is None else 1 / tried, losses)
    return path.problem.model_of(next(path.solve(np.array([best]))), penalty=penalty)


def likeliest_model(problem: Problem, settings: LogisticSettings, run: Run) -> LinearModel:
    """The fit without a penalty, with its standard errors where they exist."""
    terms, weights = problem.terms.for_many_passes(), problem.data.weights
    if terms.count * problem.n_outputs > _MOST_COEFFICIENTS_FOR_INFERENCE:
        return _without_inference(problem.with_centred_sparse(run), settings, run)
    kept = factorise(terms, weights, terms.gram(weights, run), run).kept

    def measure(objective: Objective, n_earlier: int) -> FullCurvature:
        n_rows = sample_size(objective, problem.n_outputs * terms.count, 2 * n_earlier)
        curvature = FullCurvature(objective, n_rows, kept)
        # Plain Newton steps, because their length is what gives separation away.
        curvature.cost, curvature.is_exact = 0, True
        return curvature

    objective, nothing = Objective.of(problem, run), np.zeros(terms.count)
    solver = Newton(objective, objective.null_solution(), measure)
    null_loss = solver.loss
    found = solver.minimise(nothing, nothing, min(settings.tol, _LOOSEST_TOL), settings.max_iter)
    aliased = aliased_terms(kept, terms.count)
    if not found.has_converged:
        return problem.model_of(found, aliased=aliased)
    solution = found.solution
    for _ in range(_MOST_FINAL_STEPS):
        loss, gradient = objective.at(solution)
        curvature = FullCurvature(objective, np.inf, kept)
        step = -curvature.inverse(nothing)(gradient)
        reach = _reach(terms, step, run)
        if reach > _SEPARATED_REACH:
            break
        solution = solution + step
        if reach < _SETTLED_REACH:
            break
    model = problem.model_of(found._replace(solution=solution), aliased=aliased)
    if loss < _NO_LOSS:
        return replace(model, warning=separation_warning(problem, solution, run))
    root = _contrast_root(curvature.matrix * problem.total_weight, problem.n_outputs, kept)
    losses = np.array([[loss], [null_loss]]) * problem.total_weight
    inference = None if root is None else problem.inference(kept, root, *losses)
    if reach <= _SEPARATED_REACH:
        return replace(model, inference=inference)
    if inference is not None:
        moves = np.abs(step).max(axis=0)
        moves[0] = np.abs(terms.in_user_units(step)[:, 0]).max()
        unbounded = tuple(np.flatnonzero(moves > 1e-3 * moves[1:].max()).tolist())
        inference = replace(inference, unbounded=unbounded)
    return replace(model, inference=inference, warning=separation_warning(problem, step, run))


@summed(max)
def _reach(terms: Terms, step: Array, run: Run) -> float:
    """The most that `step` changes any row's score."""
    shards = terms.shards(len(step))
    return merge_shards(run, shards, lambda rows: np.abs(terms.times(rows, step)).max(), max)


def _contrast_root(hessian: Array, n_outputs: int, kept: Array) -> Array | None:
    """The root of the covariance of each class's coefficients less the first class's."""
    starts = np.arange(n_outputs > 1, n_outputs) * (len(hessian) // n_outputs)
    cells = (starts[:, None] + kept).ravel()
    return inverse_root(hessian[np.ix_(cells, cells)])


def _without_inference(problem: Problem, settings: LogisticSettings, run: Run) -> LinearModel:
    objective, nothing = Objective.of(problem, run), np.zeros(problem.terms.count)
    solver = Newton(objective, objective.null_solution())
    found = solver.minimise(nothing, nothing, settings.tol, settings.max_iter)
    model = problem.model_of(found, remarks=("There are too many terms for standard errors.",))
    if solver.loss < _NO_LOSS or len(lone_separators(problem, run)):
        return replace(model, warning=separation_warning(problem, found.solution, run))
    return model

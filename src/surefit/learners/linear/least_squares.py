"""Squared error, plain or penalised: which solver suits the table, and the model that results."""

from typing import Any

import numpy as np
import scipy.linalg

from surefit.learners.linear.model import LinearModel, Penalty
from surefit.learners.linear.paths.base import Path
from surefit.learners.linear.paths.dual import DualPath
from surefit.learners.linear.paths.gram import GramPath
from surefit.learners.linear.paths.iterative import NewtonPath
from surefit.learners.linear.problem import Problem, problem_of
from surefit.learners.linear.settings import (
    LassoSettings,
    LeastSquaresSettings,
    RidgeSettings,
)
from surefit.learners.linear.solvers.descent import model_by_descent
from surefit.learners.linear.solvers.exact import (
    aliased_terms,
    can_factorise,
    independent_columns,
    raw_sizes,
    solve_exactly,
)
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset

# Beyond these sizes, passes over the rows cost less than a square matrix of the terms.
_MOST_SPARSE_TERMS_IN_GRAM, _MOST_WIDE_TERMS_IN_GRAM = 600, 2000
_FEWEST_TERMS_FOR_DUAL, _MOST_ROWS_FOR_DUAL = 100, 5000
_TOL, _L1_TOL, _MOST_STEPS = 1e-18, 1e-14, 10_000


def fit_least_squares(data: Dataset, settings: LeastSquaresSettings, run: Run) -> LinearModel:
    problem = problem_of(data, settings, run, is_penalised=False)
    if settings.solver != "exact":
        return model_by_descent(problem, settings, run)
    return unpenalised_model(problem, run)


def unpenalised_model(problem: Problem, run: Run) -> LinearModel:
    terms = problem.terms
    is_wide = terms.design.n_terms + terms.has_intercept > terms.n_rows
    if is_wide and (can_factorise(terms) or not terms.has_sparse):
        return _shortest_solution(problem.gathered(run), run)
    if not can_factorise(terms):
        found = next(
            NewtonPath(problem, 0.0, False, None, run, _TOL, _MOST_STEPS).solve(np.zeros(1))
        )
        remark = "There are too many terms for standard errors, or to look for aliased ones."
        return problem.model_of(found, remarks=(remark,))
    exact = solve_exactly(problem, 0.0, run)
    kept, root = exact.factor.kept, exact.factor.inverse
    inference = problem.inference(kept, root, exact.squared_errors, exact.squared_targets)
    aliased = aliased_terms(kept, terms.count)
    return problem.model(exact.coefficients, inference=inference, aliased=aliased)


def _shortest_solution(problem: Problem, run: Run) -> LinearModel:
    """With more terms than rows many solutions fit alike, and the shortest predicts best."""
    terms, weights, scale = problem.terms, problem.data.weights, problem.penalty_scale[1:]
    roots = np.sqrt(weights)
    block = terms.block(np.arange(terms.n_rows), roots)
    sizes = raw_sizes(terms, np.sum(block**2, axis=0), weights)
    kept = independent_columns(block, sizes, run).kept
    means = block[:, 0] @ block[:, 1:] / problem.total_weight
    centred = (block[:, 1:] - np.outer(roots, means)) / scale
    slopes = scipy.linalg.lstsq(centred, problem.targets * roots[:, None], cond=1e-12)[0].T / scale
    coefficients = problem.in_user_units(np.column_stack([-slopes @ means, slopes]))
    remark = "There are more terms than rows, so this is the best fit with the least coefficients."
    return problem.model(coefficients, aliased=aliased_terms(kept, terms.count), remarks=(remark,))


def penalised_path(
    data: Dataset, settings: RidgeSettings | LassoSettings, run: Run, cv: Any = None
) -> Path:
    problem = problem_of(data, settings, run, is_penalised=True)
    terms, is_per_row = problem.terms, isinstance(settings, LassoSettings)
    l1_ratio = float(getattr(settings, "l1_ratio", is_per_row))
    known, is_wide = (problem, l1_ratio, is_per_row, cv, run), terms.count > terms.n_rows
    limits = _L1_TOL if l1_ratio else _TOL, _MOST_STEPS
    if terms.count - terms.first_sparse > max(_MOST_SPARSE_TERMS_IN_GRAM, terms.first_sparse):
        return NewtonPath(*known, *limits)
    suits_dual = terms.count >= _FEWEST_TERMS_FOR_DUAL and terms.n_rows <= _MOST_ROWS_FOR_DUAL
    if is_wide and suits_dual and not l1_ratio:
        return DualPath(problem.gathered(run), *known[1:])
    if can_factorise(terms) and not (is_wide and terms.count > _MOST_WIDE_TERMS_IN_GRAM):
        return GramPath(*known)
    return NewtonPath(*known, *limits)


def fit_penalised(data: Dataset, settings: RidgeSettings | LassoSettings, run: Run) -> LinearModel:
    """Ridge, lasso or the elastic net."""
    is_given = isinstance(settings.alpha, int | float | np.number)
    if is_given and settings.alpha == 0:
        return unpenalised_model(problem_of(data, settings, run, is_penalised=False), run)
    path = penalised_path(data, settings, run, None if is_given else settings.cv)
    problem, (alpha, tried, losses) = path.problem, path.choose(settings.alpha)
    spreads = problem.terms.scale
    penalty = Penalty("alpha", alpha, path.l1_ratio, settings.standardize, spreads, tried, losses)
    if isinstance(path, GramPath) and not path.l1_ratio:
        on_sum = alpha * problem.total_weight if path.is_per_row else alpha
        exact = solve_exactly(problem, on_sum, run, path.gram)
        return problem.model(exact.coefficients, penalty=penalty)
    return problem.model_of(next(path.solve(np.array([alpha]))), penalty=penalty)

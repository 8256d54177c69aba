"""Squared error, plain or penalised: which solver suits the table, and the model that results."""

from typing import Any

import numpy as np

from surefit.learners.linear.model import LinearModel, Penalty
from surefit.learners.linear.one_pass import problem_and_gram
from surefit.learners.linear.paths.base import Path, is_given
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
from surefit.learners.linear.solvers.exact import aliased_terms, can_factorise, solve_exactly
from surefit.learners.linear.solvers.shortest import shortest_by_factors, shortest_by_passes
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset

# Beyond these sizes, passes over the rows cost less than a square matrix of the terms.
_MOST_SPARSE_TERMS_IN_GRAM, _MOST_WIDE_TERMS_IN_GRAM, _MOST_WIDE_TERMS_WITH_L1 = 600, 2000, 1000
_FEWEST_TERMS_FOR_DUAL, _MOST_ROWS_FOR_DUAL = 100, 5000
_TOL, _L1_TOL, _MOST_STEPS = 1e-18, 1e-14, 10_000
_SHORTEST = "There are more terms than rows, so this is the best fit with the least coefficients."
_TOO_MANY = "There are too many terms for standard errors, or to look for aliased ones."


def fit_least_squares(data: Dataset, settings: LeastSquaresSettings, run: Run) -> LinearModel:
    if settings.solver != "exact":
        return model_by_descent(problem_of(data, settings, run, is_penalised=False), settings, run)
    return unpenalised_model(*problem_and_gram(data, settings, run, is_penalised=False), run)


def unpenalised_model(problem: Problem, gram: Array | None, run: Run) -> LinearModel:
    terms = problem.terms
    is_wide = terms.design.n_terms + terms.has_intercept > terms.n_rows
    if is_wide or not can_factorise(terms):
        problem = problem.with_centred_sparse(run)
    if is_wide and (can_factorise(terms) or not terms.has_sparse):
        coefficients, kept = shortest_by_factors(problem.gathered(run), run)
        aliased = aliased_terms(kept, terms.count)
        return problem.model(coefficients, aliased=aliased, remarks=(_SHORTEST,))
    if is_wide:
        found = shortest_by_passes(problem, _TOL, _MOST_STEPS, run)
        return problem.model_of(found, remarks=(_SHORTEST, _TOO_MANY))
    if not can_factorise(terms):
        path = NewtonPath(problem, 0.0, False, None, run, _TOL, _MOST_STEPS)
        return problem.model_of(next(path.solve(np.zeros(1))), remarks=(_TOO_MANY,))
    exact = solve_exactly(problem, 0.0, run, gram)
    kept, root = exact.factor.kept, exact.factor.inverse
    inference = problem.inference(kept, root, exact.squared_errors, exact.squared_targets)
    aliased = aliased_terms(kept, terms.count)
    return problem.model(exact.coefficients, inference=inference, aliased=aliased)


def penalised_path(
    data: Dataset, settings: RidgeSettings | LassoSettings, run: Run, cv: Any = None
) -> Path:
    if cv is None:
        problem, gram = problem_and_gram(data, settings, run, is_penalised=True)
    else:
        problem, gram = problem_of(data, settings, run, is_penalised=True), None
    terms, is_per_row = problem.terms, isinstance(settings, LassoSettings)
    l1_ratio = float(getattr(settings, "l1_ratio", is_per_row))
    known, is_wide = (l1_ratio, is_per_row, cv, run), terms.count > terms.n_rows
    by_passes = NewtonPath(problem, *known, _L1_TOL if l1_ratio else _TOL, _MOST_STEPS)
    if terms.count - terms.first_sparse > max(_MOST_SPARSE_TERMS_IN_GRAM, terms.first_sparse):
        return by_passes
    suits_dual = terms.count >= _FEWEST_TERMS_FOR_DUAL and terms.n_rows <= _MOST_ROWS_FOR_DUAL
    if is_wide and suits_dual and not l1_ratio and problem.suits_row_products(run):
        return DualPath(problem.gathered(run), *known)
    most = _MOST_WIDE_TERMS_WITH_L1 if l1_ratio else _MOST_WIDE_TERMS_IN_GRAM
    if can_factorise(terms) and not (is_wide and terms.count > most):
        return GramPath(problem, *known, gram)
    return by_passes


def fit_penalised(data: Dataset, settings: RidgeSettings | LassoSettings, run: Run) -> LinearModel:
    """Ridge, lasso or the elastic net."""
    if is_given(settings.alpha) and settings.alpha == 0:
        return unpenalised_model(*problem_and_gram(data, settings, run, is_penalised=False), run)
    path = penalised_path(data, settings, run, None if is_given(settings.alpha) else settings.cv)
    problem, (alpha, tried, losses) = path.problem, path.choose(settings.alpha)
    spreads = problem.terms.scale
    penalty = Penalty("alpha", alpha, path.l1_ratio, settings.standardize, spreads, tried, losses)
    if isinstance(path, GramPath) and not path.l1_ratio:
        on_sum = alpha * problem.total_weight if path.is_per_row else alpha
        exact = solve_exactly(problem, on_sum, run, path.gram)
        return problem.model(exact.coefficients, penalty=penalty)
    return problem.model_of(next(path.solve(np.array([alpha]))), penalty=penalty)

"""Linear models in the comparison."""

from dataclasses import replace

from surefit.auto.candidate import BEST, USUAL, Candidate
from surefit.auto.portfolio.sizing import objecting, size_many_passes
from surefit.learners.linear.least_squares import fit_least_squares, fit_penalised
from surefit.learners.linear.logistic import fit_logistic
from surefit.learners.linear.polynomial import count_terms, fit_polynomial
from surefit.learners.linear.settings import (
    ElasticNetSettings,
    LassoSettings,
    LeastSquaresSettings,
    LogisticSettings,
    PolynomialSettings,
    RidgeSettings,
)
from surefit.table.dataset import Dataset

_MOST_POLYNOMIAL_TERMS, _MOST_POLYNOMIAL_CELLS, _FEWEST_ROWS_PER_TERM = 250, 5e6, 5
_MOST_LASSO_TERMS = _MOST_UNPENALISED_TERMS = 1000
_MOST_CELLS_FOR_FIVE_FOLDS = 500_000
# The solver's last step leaves less than this, which is far below the noise of a comparison.
_TOL = 1e-4


def _against_polynomial(data: Dataset) -> str:
    n_terms = count_terms(data.features.schema, PolynomialSettings())
    if not n_terms:
        return "there are no numeric columns to multiply"
    most = min(_MOST_POLYNOMIAL_CELLS / data.n_rows, data.n_rows / _FEWEST_ROWS_PER_TERM)
    if n_terms > min(most, _MOST_POLYNOMIAL_TERMS) or data.features.n_sparse:
        return f"{n_terms + data.features.n_sparse:,} terms are too many for {data.n_rows:,} rows"
    return ""


def _count_sparse_terms(data: Dataset) -> int:
    levels = sum(len(column.levels) for column in data.features.schema.categories)
    return levels + data.features.n_sparse


def _size_least_squares(candidate: Candidate, data: Dataset, is_named: bool) -> Candidate:
    """Rare words and levels let it fit single rows, which takes thousands of passes and loses."""
    n_terms = _count_sparse_terms(data)
    if is_named or n_terms <= _MOST_UNPENALISED_TERMS:
        return candidate
    return objecting(candidate, f"{n_terms:,} levels and words need a penalty, as in Ridge")


def _size_ridge(candidate: Candidate, data: Dataset, is_named: bool) -> Candidate:
    """On many words each fold of its search costs hundreds of passes, and two choose as well."""
    has_many = data.features.n_sparse and data.features.sparse.nnz > _MOST_CELLS_FOR_FIVE_FOLDS
    if is_named or not has_many:
        return candidate
    return replace(candidate, settings=RidgeSettings("cv", cv=2))


def _against_lasso(data: Dataset) -> str:
    n_terms = len(data.features.schema.numbers) + _count_sparse_terms(data)
    return f"a path over {n_terms:,} terms would take long" if n_terms > _MOST_LASSO_TERMS else ""


CANDIDATES = [
    Candidate(
        "LinearRegression",
        "linear",
        fit_least_squares,
        LeastSquaresSettings(),
        "amounts",
        sized=_size_least_squares,
    ),
    Candidate("Ridge", "linear", fit_penalised, RidgeSettings("cv"), "amounts", sized=_size_ridge),
    Candidate(
        "Lasso",
        "linear",
        fit_penalised,
        LassoSettings("cv"),
        "amounts",
        USUAL,
        objection=_against_lasso,
    ),
    Candidate(
        "ElasticNet",
        "linear",
        fit_penalised,
        ElasticNetSettings("cv"),
        "amounts",
        BEST,
        objection=_against_lasso,
    ),
    Candidate(
        "PolynomialRegression",
        "linear",
        fit_polynomial,
        PolynomialSettings(),
        "amounts",
        USUAL,
        objection=_against_polynomial,
    ),
    Candidate("LogisticRegression", "linear", fit_logistic, LogisticSettings(tol=_TOL), "classes"),
    Candidate(
        "LogisticRegression",
        "linear",
        fit_logistic,
        LogisticSettings("cv", tol=_TOL),
        "classes",
        BEST,
        "tuned",
        sized=size_many_passes,
    ),
]

"""Linear models: one exact fit, penalties chosen by cross-validation, and logistic regression.

Real tables are standardised and one-hot coded beforehand, and surefit is told not to standardise,
so that everyone minimises the same objective.
"""

import contextlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import glum
import numpy as np
import scipy.sparse
from sklearn import linear_model
from sklearn.metrics import log_loss

import surefit
from benchmarks import data
from benchmarks.data import Problem
from benchmarks.harness import OURS, THREADS, Case, Options, run_cases

intel: Any = None
with contextlib.suppress(ImportError):
    from sklearnex import linear_model as intel

Makers = Mapping[str, Callable[[], Any]]
# A peer runs at the loosest of these tolerances that brings it this close to the best objective.
_TOLERANCES, _GAP = (1e-3, 1e-4, 1e-5, 1e-6, 1e-7), 1e-6


def correlated(n_rows: int, n_columns: int, n_classes: int = 0, dtype: Any = np.float64) -> Problem:
    """Synthetic columns that share three factors, and a noisy linear target of up to 20 of them."""
    generator, n_all = np.random.default_rng(n_columns), n_rows + 20_000 // (1 + n_columns // 1000)
    X = generator.standard_normal((n_all, n_columns), dtype)
    X += (generator.normal(size=(n_all, 3)) @ generator.normal(0, 0.4, (3, n_columns))).astype(
        dtype
    )
    scores = X[:, :20] @ generator.normal(0, 0.5, (min(20, n_columns), max(1, n_classes)))
    if n_classes:
        y = (scores + generator.gumbel(size=scores.shape)).argmax(axis=1)
    else:
        y = (scores[:, 0] + generator.normal(size=n_all)).astype(dtype)
    return Problem(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:], n_classes)


def word_counts(n_rows: int, n_words: int, n_classes: int) -> Problem:
    """Synthetic counts, about 30 to a row, of which the first words are by far the commonest."""
    generator, n_all = np.random.default_rng(0), n_rows + 10_000
    words = (n_words ** generator.random((n_all, 30))).astype(np.int32) - 1
    cells = np.ones(words.size), (np.repeat(np.arange(n_all, dtype=np.int32), 30), words.ravel())
    X = scipy.sparse.csr_matrix(cells, shape=(n_all, n_words))
    scores = X @ generator.normal(0, 0.4, (n_words, max(1, n_classes)))
    scores += generator.gumbel(size=scores.shape) - scores.mean(axis=0)
    y = scores.argmax(axis=1) if n_classes else scores[:, 0]
    return Problem(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:], n_classes)


def synthetic_case(
    make: Callable[..., Problem],
    contenders: Callable[[Problem], Makers],
    *shape: Any,
    note: str = "",
) -> Case:
    parts = [f"synthetic {'sparse ' * (make is word_counts)}{shape[0]:,} × {shape[1]:,}", note]
    parts += [f"{shape[2]} classes" * (shape[2] > 2), "float32" * (np.float32 in shape)]
    is_large = make is correlated and shape[0] * shape[1] > 5e6
    return Case(", ".join(filter(None, parts)), partial(make, *shape), contenders, is_large)


def real_cases(contenders: Callable[[Problem], Makers], *names: str, note: str = "") -> list[Case]:
    return [
        Case(
            name + f", {note}" * bool(note),
            partial(data.as_numbers, name),
            contenders,
            "mnist" in name,
        )
        for name in names
        if name in data.real_tables()
    ]


def exact_contenders(name: str, problem: Problem) -> Makers:
    entries = {OURS: partial(getattr(surefit, name), standardize=False)}
    entries["scikit-learn"] = getattr(linear_model, name)
    return entries | ({"intelex": getattr(intel, name)} if hasattr(intel, name) else {})


def _ridge_cv(problem: Problem) -> Makers:
    """scikit-learn's leave-one-out form, which is much faster than its folds."""
    alphas = np.geomspace(1e-2, 1e5, 50)
    return {
        OURS: partial(surefit.Ridge, alphas, standardize=False),
        "scikit-learn": partial(linear_model.RidgeCV, alphas),
    }


def _lasso_cv(problem: Problem) -> Makers:
    return {
        OURS: partial(surefit.Lasso, "cv", standardize=False),
        "scikit-learn": linear_model.LassoCV,
        "scikit-learn, threads": partial(linear_model.LassoCV, n_jobs=THREADS),
    }


def _objective(model: Any, problem: Problem, C: float, l1_ratio: float) -> float:
    values = np.ravel(model.coef_).astype(np.float64)
    penalty = l1_ratio * np.abs(values).sum() + (1 - l1_ratio) * values @ values / 2
    return C * log_loss(problem.y, model.predict_proba(problem.X), normalize=False) + penalty


class _Glum:
    def __init__(self, alpha: float, l1_ratio: float, tol: float) -> None:
        options = {"alpha": alpha, "l1_ratio": l1_ratio, "gradient_tol": tol}
        self.model = glum.GeneralizedLinearRegressor(family="binomial", **options)

    def fit(self, X: Any, y: Any) -> "_Glum":
        self.coef_ = self.model.fit(X, y).coef_
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        chances = self.model.predict(X)
        return np.column_stack([1 - chances, chances])

    predict = predict_proba


def _logistic(problem: Problem, C: float = 1.0, l1_ratio: float = 0.0) -> Makers:
    """surefit keeps its default tolerance, which is far tighter than the peers are held to."""
    ours = partial(surefit.LogisticRegression, C, l1_ratio=l1_ratio, standardize=False)
    goal = (1 + _GAP) * _objective(ours().fit(problem.X, problem.y), problem, C, l1_ratio)
    alike = {"C": C, "l1_ratio": l1_ratio, "max_iter": 2000}
    solver = partial(linear_model.LogisticRegression, **alike)
    is_narrow = problem.X.shape[1] * problem.n_classes <= 1000
    peers: dict[str, Any] = {}
    if not l1_ratio:
        names = ["lbfgs", "newton-cg"] + ["newton-cholesky"] * is_narrow
        peers = {name: partial(solver, solver=name) for name in names}
        if intel and not scipy.sparse.issparse(problem.X):
            peers["intelex"] = partial(intel.LogisticRegression, **alike)
    if problem.n_classes == 2 and (l1_ratio or not is_narrow):
        # liblinear penalises the intercept, unless this makes that negligible.
        peers["liblinear"] = partial(solver, solver="liblinear", intercept_scaling=100)
    if problem.n_classes == 2 and is_narrow:
        peers["glum"] = partial(_Glum, 1 / (C * len(problem.y)), l1_ratio)
    entries = {OURS: ours}
    for name, make in peers.items():
        for tol in _TOLERANCES:
            entries[name] = partial(make, tol=tol)
            if _objective(entries[name]().fit(problem.X, problem.y), problem, C, l1_ratio) <= goal:
                break
    return entries


def main(options: Options) -> None:
    plain, ridge = partial(exact_contenders, "LinearRegression"), partial(exact_contenders, "Ridge")
    shapes = [(500_000, 28, 0), (500_000, 28, 0, np.float32), (50_000, 200, 0)]
    shapes += [(50_000, 200, 0, np.float32), (5000, 28, 0)]
    exact = [synthetic_case(correlated, plain, *shape, note="exact") for shape in shapes]
    exact += [synthetic_case(correlated, ridge, 200_000, 60, 0, note="exact ridge")]
    run_cases("One least-squares fit", exact, options)

    paths = []
    for note, contenders in (("ridge CV", _ridge_cv), ("lasso CV", _lasso_cv)):
        shapes = [(200_000, 28, 0), (10_000, 200, 0), (300, 1500, 0)]
        paths += [synthetic_case(correlated, contenders, *shape, note=note) for shape in shapes]
        paths += real_cases(contenders, "california_housing", "ames", note=note)
    run_cases("The penalty chosen by cross-validation", paths, options)

    shapes = [(300_000, 28, 2), (20_000, 200, 2), (50_000, 28, 5)]
    logistic = [synthetic_case(correlated, _logistic, *shape, note="L2") for shape in shapes]
    logistic += [synthetic_case(word_counts, _logistic, 30_000, 5000, 2, note="L2")]
    logistic += real_cases(
        _logistic, "adult", "spambase", "satellite", "letter", "mnist_5k", note="L2"
    )
    with_l1 = partial(_logistic, C=0.1, l1_ratio=1.0)
    logistic += [synthetic_case(word_counts, with_l1, 30_000, 5000, 2, note="L1")]
    logistic += real_cases(with_l1, "spambase", note="L1")
    run_cases("Logistic regression, to the same objective", logistic, options)

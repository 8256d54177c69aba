"""Support vector machines and the perceptron: the same problem and tolerance for everyone."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn import linear_model, svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold

import surefit
from benchmarks import data
from benchmarks.data import Problem
from benchmarks.harness import OURS, THREADS, Case, Options, run_cases
from surefit.api.warmup import warm_up_margins

try:
    from sklearnex import svm as fastest_svm
except ImportError:
    fastest_svm = svm

Contenders = dict[str, Callable[[], Any]]

_PEER = "scikit-learn" if fastest_svm is svm else "intelex"
_PASSES = 10


def kernel_contenders(C: float, problem: Problem) -> Contenders:
    name, alike = "SVC" if problem.n_classes else "SVR", {"C": C, "tol": 1e-3}
    return {
        OURS: partial(getattr(surefit, name), standardize=False, **alike),
        # Room for every row of the kernel matrix.
        _PEER: partial(getattr(fastest_svm, name), cache_size=4000, **alike),
    }


def tuning_contenders(problem: Problem) -> Contenders:
    name, scale = "SVC" if problem.n_classes else "SVR", 1 / problem.X.shape[1]
    grid = {"C": [0.1, 1, 10, 100], "gamma": [scale / 16, scale / 4, scale, 4 * scale]}
    folds = StratifiedKFold() if problem.n_classes else KFold()
    return {
        OURS: partial(getattr(surefit, name), standardize=False, cv=folds, **grid),
        "GridSearchCV": partial(GridSearchCV, getattr(svm, name)(), grid, cv=folds, n_jobs=THREADS),
    }


def linear_contenders(loss: str, problem: Problem) -> Contenders:
    name = "LinearSVC" if problem.n_classes else "LinearSVR"
    return {
        OURS: partial(getattr(surefit, name), loss=loss, standardize=False),
        "scikit-learn": partial(getattr(svm, name), loss=loss, random_state=0),
    }


def perceptron_contenders(problem: Problem) -> Contenders:
    """Averaged, because the last weights' error is mostly luck."""
    rule = {"loss": "perceptron", "penalty": None, "learning_rate": "constant", "eta0": 1}
    alike = {"max_iter": _PASSES, "n_jobs": THREADS, "random_state": 0}
    return {
        OURS: partial(surefit.Perceptron, "averaged", n_iter_no_change=None, **alike),
        "scikit-learn": partial(
            linear_model.SGDClassifier, average=True, tol=None, **rule, **alike
        ),
    }


def table(name: str) -> Problem:
    """Columns and amounts at unit scale, as anyone would give them to a peer."""
    if name == "sparse":
        return data.sparse_words()
    if name.startswith("synthetic"):
        n_rows, n_columns = (int(size.replace(",", "")) for size in name.split()[1::2])
        return data.synthetic(n_rows, n_columns, 2, n_test=10_000, dtype=float)
    problem = data.raw(name) if name == "mnist_5k" else data.as_numbers(name)
    if name == "mnist_5k":
        X, X_test = (part.to_numpy(order="c") / 255 for part in (problem.X, problem.X_test))
        return problem._replace(X=X, X_test=X_test)
    if problem.n_classes:
        return problem
    mean, spread = problem.y.mean(), problem.y.std()
    return problem._replace(y=(problem.y - mean) / spread, y_test=(problem.y_test - mean) / spread)


def _cases(names: list[str], contenders: Callable[..., Contenders], note: str = "") -> list[Case]:
    known = [*data.real_tables(), "sparse"]
    return [
        Case(name + note, partial(table, name), contenders)
        for name in names
        if name in known or name.startswith("synthetic")
    ]


def main(options: Options) -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    # The harness rehearses on a few rows, which leave out the kernels of larger problems.
    warm_up_margins()
    names = ["synthetic 10,000 × 28", "phoneme", "spambase", "letter", "mnist_5k", "abalone"]
    names += ["california_housing"]
    kernels = [
        case
        for name in names
        for C in (1, 10, 100)
        for case in _cases([name], partial(kernel_contenders, C), f", C = {C}")
    ]
    run_cases("RBF kernel", kernels, options)
    tuned = _cases(
        ["synthetic 2,000 × 28", "credit_g", "concrete", "phoneme", "spambase"], tuning_contenders
    )
    run_cases("Tuning 4 values of C and 4 of gamma on 5 folds", tuned, options)
    names = ["synthetic 100,000 × 28", "spambase", "letter", "mnist_5k", "sparse"]
    linear = [
        *_cases(names, partial(linear_contenders, "squared_hinge"), ", squared hinge"),
        *_cases(["spambase", "adult", "sparse"], partial(linear_contenders, "hinge"), ", hinge"),
        *_cases(["california_housing"], partial(linear_contenders, "epsilon_insensitive")),
    ]
    run_cases("Linear machines", linear, options)
    perceptrons = _cases(names, perceptron_contenders)
    run_cases(f"Averaged perceptron, {_PASSES} passes", perceptrons, options)

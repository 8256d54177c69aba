"""Gradient boosting: the same rounds, leaves, bins, rate and penalty for everyone."""

from collections.abc import Callable
from functools import partial
from typing import Any

import lightgbm
import scipy.sparse
import xgboost
from sklearn import ensemble

import surefit
from benchmarks import data
from benchmarks.data import Problem
from benchmarks.harness import OURS, THREADS, Case, Options, run_cases

_LEAVES, _RATE, _L2, _LEAF_ROWS = 63, 0.1, 1.0, 20


def contenders(problem: Problem, rounds: int | None = None) -> dict[str, Callable[[], Any]]:
    task = "Classifier" if problem.n_classes else "Regressor"
    rounds = rounds or (50 if problem.n_classes > 2 else 200)
    alike = {"learning_rate": _RATE, "max_leaf_nodes": _LEAVES, "min_samples_leaf": _LEAF_ROWS}
    alike |= {"l2_regularization": _L2, "early_stopping": False}
    common = {"n_estimators": rounds, "learning_rate": _RATE, "reg_lambda": _L2, "n_jobs": THREADS}
    light = partial(getattr(lightgbm, f"LGBM{task}"), num_leaves=_LEAVES, verbose=-1, **common)
    entries = {
        OURS: partial(getattr(surefit, f"GradientBoosting{task}"), rounds, **alike),
        "LightGBM": light,
        "LightGBM quantised": partial(light, use_quantized_grad=True),
        "XGBoost": partial(
            getattr(xgboost, f"XGB{task}"),
            grow_policy="lossguide",
            max_leaves=_LEAVES,
            max_depth=0,
            enable_categorical=True,
            **common,
        ),
    }
    # scikit-learn refuses sparse input, and categories of more than 255 levels.
    levels = [len(getattr(dtype, "categories", ())) for dtype in getattr(problem.X, "dtypes", ())]
    if not scipy.sparse.issparse(problem.X) and max(levels, default=0) <= 255:
        histogram = getattr(ensemble, f"HistGradientBoosting{task}")
        entries["scikit-learn"] = partial(histogram, max_iter=rounds, **alike)
    return entries


def _synthetic(n_rows: int, n_columns: int, n_classes: int) -> Case:
    task = {0: "regression", 2: "binary"}.get(n_classes, f"{n_classes} classes")
    problem = partial(data.synthetic, n_rows, n_columns, n_classes)
    name = f"synthetic {n_rows:,} × {n_columns}, {task}"
    return Case(name, problem, contenders, is_large=n_rows * n_columns > 2e6)


def _real(*names: str) -> list[Case]:
    return [
        Case(name, partial(data.for_trees, name), contenders, name in ("nyc_flights", "mnist_5k"))
        for name in names
        if name in data.real_tables()
    ]


def main(options: Options) -> None:
    shapes = [(5000, 28, 2), (50_000, 28, 2), (500_000, 28, 2), (20_000, 300, 2)]
    shapes += [(5000, 28, 0), (200_000, 8, 0)]
    binary = _real("adult", "bank_marketing", "telco_churn", "spambase", "phoneme", "nyc_flights")
    regression = _real("california_housing", "ames", "seoul_bike", "wine_quality", "abalone")
    sparse = Case("synthetic sparse 30,000 × 5,000, binary", data.sparse_words, contenders)
    cases = [*(_synthetic(*shape) for shape in shapes), sparse, *binary, *regression]
    run_cases("Boosting, 200 trees of 63 leaves", cases, options)
    multiclass = [_synthetic(50_000, 28, 5), *_real("letter", "satellite", "hpc_jobs", "mnist_5k")]
    run_cases("Boosting, 50 rounds of a 63-leaf tree for each class", multiclass, options)

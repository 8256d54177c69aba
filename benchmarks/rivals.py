"""Other boosters at their defaults, each given a real table in the form that it takes best."""

import importlib
from functools import cache
from typing import Any

from benchmarks import data
from benchmarks.harness import THREADS

# The stem of each one's class names, and the settings that only silence it and give it the cores.
_RIVALS: dict[str, tuple[str, dict[str, Any]]] = {
    "catboost": ("CatBoost", {"verbose": 0, "allow_writing_files": False, "thread_count": THREADS}),
    "chimeraboost": ("ChimeraBoost", {"random_state": 0, "thread_count": THREADS}),
    "lightgbm": ("LGBM", {"verbose": -1, "n_jobs": THREADS}),
}
RIVALS = tuple(_RIVALS)


def prepare(rival: str, table: str, seed: int) -> tuple[Any, data.Problem]:
    """An unfitted estimator and its input. Converting the table is not charged to the rival."""
    problem, (stem, settings) = data.for_trees(table, seed, whole_dates=True), _RIVALS[rival]
    if rival != "lightgbm" and hasattr(problem.X, "columns"):
        categories = list(problem.X.select_dtypes("category"))
        settings = {**settings, "cat_features": tuple(categories)}
        if rival == "catboost":
            X, X_test = (_gaps_as_level(each, categories) for each in (problem.X, problem.X_test))
            problem = problem._replace(X=X, X_test=X_test)
    if rival == "chimeraboost":
        _compile_chimeraboost()
    task = "Classifier" if problem.n_classes else "Regressor"
    return getattr(importlib.import_module(rival), stem + task)(**settings), problem


@cache
def _compile_chimeraboost() -> None:
    importlib.import_module("chimeraboost").warmup()


def _gaps_as_level(frame: Any, categories: list[str]) -> Any:
    """CatBoost refuses a missing category."""
    return frame.assign(**{name: frame[name].cat.codes for name in categories})

"""Explanations: tree contributions, and permutation importance."""

import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import xgboost
from sklearn.inspection import permutation_importance

from benchmarks import data
from benchmarks.data import Problem
from benchmarks.families.boosting import contenders
from benchmarks.harness import OURS, Options, timed
from surefit.explain.contributions import contributions
from surefit.explain.result import Reference
from surefit.explain.sampled import sampled_contributions
from surefit.runtime.run import Run

_EXPLAINED_ROWS, _REFERENCE_ROWS, _SHUFFLED_ROWS = 500, 1000, 2000
_SHUFFLES = 5


def _problems() -> dict[str, Callable[[], Problem]]:
    real = ("adult", "california_housing", "spambase", "ames", "hpc_jobs")
    return {
        "synthetic 20,000 × 28, binary": partial(data.synthetic, 20_000, 28, 2, n_test=2000),
        **{name: partial(data.for_trees, name) for name in real if name in data.real_tables()},
    }


def _seconds(work: Callable[[], Any], repeats: int) -> float:
    """The median time. Work of over half a second is timed once."""
    first, _ = timed(work)
    return first if first > 0.5 else statistics.median(timed(work)[0] for _ in range(repeats))


def peer_contributions(model: Any, rows: Any) -> Any:
    if isinstance(model, lightgbm.LGBMModel):
        return model.predict(rows, pred_contrib=True)
    matrix = xgboost.DMatrix(rows, enable_categorical=True)
    return model.get_booster().predict(matrix, pred_contribs=True)


def _sampling(model: Any, rows: Any, reference: Any) -> list[str]:
    """The time and the error of the method for any model, where the exact answer is known."""
    features, group, run = model._features(rows), model._features(reference), Run()
    exact = np.array(contributions(model.model_, features, run, reference=group).values)
    seconds, found = timed(
        lambda: sampled_contributions(model.model_, features, Reference.given(group), 1.0, run)
    )
    return [f"{1000 * seconds:.0f}", f"{abs(found.values - exact).sum() / abs(exact).sum():.0%}"]


def _compare(problem: Problem, repeats: int) -> list[str]:
    makers = contenders(problem)
    names = (OURS, "LightGBM", "XGBoost")
    ours, *peers = (makers[name]().fit(problem.X, problem.y) for name in names)
    seconds = partial(_seconds, repeats=repeats)
    cells = []
    for n_rows in (_EXPLAINED_ROWS, 1):
        rows = problem.X_test[:n_rows]
        own = seconds(lambda rows=rows: ours.explain(rows).contributions)
        others = (seconds(partial(peer_contributions, peer, rows)) for peer in peers)
        cells += [f"{1000 * own:.3g}", *(f"{other / own:.1f}×" for other in others)]
    rows, reference = problem.X_test[:_EXPLAINED_ROWS], problem.X[:_REFERENCE_ROWS]
    cells.append(f"{1000 * seconds(lambda: ours.explain(rows, reference).contributions):.0f}")
    cells += _sampling(ours, rows, reference)
    X, y = problem.X_test[:_SHUFFLED_ROWS], problem.y_test[:_SHUFFLED_ROWS]
    scoring = "neg_log_loss" if problem.n_classes else "neg_root_mean_squared_error"
    own = seconds(lambda: ours.importance(X, y))
    other = seconds(
        lambda: permutation_importance(ours, X, y, scoring=scoring, n_repeats=_SHUFFLES)
    )
    return [*cells, f"{1000 * own:.0f}", f"{other / own:.1f}×"]


def main(options: Options) -> None:
    print("\nExplaining the boosters of the boosting benchmark\n")
    print(
        f"| case | {_EXPLAINED_ROWS} rows, ms | LightGBM | XGBoost | one row, ms "
        "| LightGBM | XGBoost | with a reference, ms | sampled, ms | its error "
        "| importance, ms | scikit-learn |"
    )
    print("|---" + "|--:" * 11 + "|")
    for name, problem in _problems().items():
        if options.only in name:
            print(f"| {name} | {' | '.join(_compare(problem(), options.repeats))} |", flush=True)

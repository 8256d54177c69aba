"""What `train` promises besides accuracy: honest intervals, a time limit, and a quick model."""

import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import surefit
from benchmarks import data
from benchmarks.harness import Options, held_out_loss, timed
from surefit.auto.warmup import warm_up

_SHIPPED_TABLES = (
    "adult",
    "spambase",
    "satellite",
    "ames",
    "wine_quality",
    "seoul_bike",
    "sms_spam",
)


def _weak_signal(n_rows: int, n_classes: int, strength: float, seed: int) -> data.Problem:
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(n_rows + 5000, 6))
    y = strength * (X[:, 0] + X[:, 1] * X[:, 2]) + generator.logistic(size=len(X))
    y = (y > 0).astype(int) if n_classes else y
    return data.Problem(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:], n_classes)


def _interval_coverage(n_runs: int) -> None:
    print("\nThe winner's 95% interval against its loss on 5,000 new synthetic rows\n")
    print("| task | rows | signal | covered |\n|---|--:|--:|--:|")
    for n_classes, n_rows, strength in ((2, 100, 0.3), (2, 400, 1.0), (0, 100, 0.3), (0, 400, 1.0)):
        n_covered = 0
        for seed in range(n_runs):
            problem = _weak_signal(n_rows, n_classes, strength, seed)
            model = (surefit.AutoClassifier if n_classes else surefit.AutoRegressor)()
            predict = getattr(model.fit(problem.X, problem.y), "predict_proba", model.predict)
            low, high = model.leaderboard_.winner.interval
            n_covered += low <= held_out_loss(problem, predict(problem.X_test)) <= high
        task = "binary" if n_classes else "regression"
        print(f"| {task} | {n_rows} | {strength} | {n_covered} of {n_runs} |", flush=True)


def _time_limits() -> None:
    print("\nTime limits\n\n| table | limit s | took s | winner |\n|---|--:|--:|---|")
    for name, limit in (("nyc_flights", 2), ("nyc_flights", 8), ("mnist_5k", 3), ("seoul_bike", 2)):
        problem = data.raw(name)
        model = (surefit.AutoClassifier if problem.n_classes else surefit.AutoRegressor)(
            time_limit=limit
        )
        seconds, _ = timed(partial(model.fit, problem.X, problem.y))
        print(
            f"| {name} | {limit} | {seconds:.1f} | {model.leaderboard_.winner.name} |", flush=True
        )


def _one_row(predict: Callable[[Any], Any], row: Any) -> str:
    """Call after call; and after a pause, in which the processor's caches cool."""
    call = partial(predict, row)
    busy, idle = timeit.repeat(call, number=1, repeat=25), [timed(call)[0] for _ in range(15)]
    return f"{np.median(busy) * 1e3:.1f}, {np.median(idle) * 1e3:.1f}"


def _shipping(name: str) -> str:
    problem = data.raw(name)
    model = (surefit.AutoClassifier if problem.n_classes else surefit.AutoRegressor)()
    predict = getattr(model.fit(problem.X, problem.y), "predict_proba", model.predict)
    many = problem.X_test.sample(100_000, with_replacement=True, seed=0)
    one_row = " | ".join(_one_row(predict, row) for row in (many[:1], many[:1].to_pandas()))
    with tempfile.TemporaryDirectory() as folder:
        surefit.save(model, Path(folder, "model"))
        megabytes = Path(folder, "model").stat().st_size / 1e6
    batch, page = timed(lambda: predict(many))[0], timed(lambda: surefit.make_report(model).html)[0]
    return f"| {name} | {one_row} | {batch:.1f} | {megabytes:.0f} | {page:.1f} |"


def main(options: Options) -> None:
    """`--only` picks "interval", "limit" or "blend"."""
    warm_up()
    if options.only in "interval":
        _interval_coverage(10 * options.repeats)
    if options.only in "limit" and data.real_tables():
        _time_limits()
    if options.only in "blend" and data.real_tables():
        print("\nA default blend; one row is timed call after call, and after a pause\n")
        print("| table | one row, ms | in pandas | 100,000 rows, s | file, MB | page, s |")
        print("|---|--:|--:|--:|--:|--:|")
        for name in _SHIPPED_TABLES:
            print(_shipping(name), flush=True)

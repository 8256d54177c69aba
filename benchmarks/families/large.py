"""Tables past one process's memory, on synthetic data. The files take up to 20 GB of scratch space.

--only takes "one machine", "XGBoost" or "past the workers".
"""

import contextlib
import logging
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import dask.dataframe as dd
import distributed
import numpy as np
import polars as pl
from xgboost import dask as xgboost_on_dask

import surefit
from benchmarks import data
from benchmarks.harness import THREADS, Options, held_out_loss, timed
from surefit.cluster.line import Line

_TREES, _LEAVES, _RATE = 100, 63, 0.1
_CELLS_PER_FILE = 6_000_000


def write_table(folder: Path, n_rows: int, n_columns: int) -> Path:
    """Parquet files of float64, with a binary `y`."""
    folder.mkdir()
    step = _CELLS_PER_FILE // n_columns
    for number, start in enumerate(range(0, n_rows, step)):
        size = min(step, n_rows - start)
        rows = data.synthetic(size, n_columns, 0, n_test=0, dtype=np.float64, part=number)
        frame = pl.DataFrame(rows.X).with_columns(y=rows.y > 0.5)
        frame.write_parquet(folder / f"{number:05}.parquet", compression="uncompressed")
    return folder


def as_process(*arguments: Any) -> tuple[float, float]:
    """The seconds and peak GB of a command. Its peak counts mapped files' pages too."""

    def run() -> Any:
        command = [sys.executable, "-m", "surefit", *map(str, arguments)]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{command} failed.")
        return usage

    seconds, usage = timed(run)
    return seconds, usage.ru_maxrss * 1024 / 1e9


def one_machine(scratch: Path, options: Options) -> None:
    print(f"\nsurefit train, {_TREES} trees on 30 columns; then predict\n")
    print("| rows | train s | GB | predict s | GB |\n|--:|--:|--:|--:|--:|")
    booster = "--models", "GradientBoostingClassifier", "--set", f"n_estimators={_TREES}"
    # The first size only fills the cache of compiled kernels.
    for turn, n_rows in enumerate((1_400_000, 2_000_000, 20_000_000)[: 3 - options.quick]):
        table, out = write_table(scratch / str(n_rows), n_rows, 30), scratch / "out"
        figures = as_process("train", table, "--target", "y", *booster, "--out", out)
        figures += as_process("predict", out, table, "-o", scratch / "predictions.parquet")
        if turn:
            print(f"| {n_rows:,} | " + " | ".join(f"{each:.3g}" for each in figures) + " |")


@contextlib.contextmanager
def local_client(memory_limit: str, **options: Any) -> Iterator[Any]:
    here = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    size = {"n_workers": THREADS, "threads_per_worker": 1, "memory_limit": memory_limit}
    with (
        distributed.LocalCluster(silence_logs=logging.CRITICAL, **here, **size) as cluster,
        distributed.Client(cluster, **options) as client,
    ):
        yield client


@contextlib.contextmanager
def counting_traffic() -> Iterator[list[int]]:
    """The size of each request to a worker, and of each answer."""
    sizes: list[int] = []
    send, result = Line.send, Line.result

    def counted(message: bytes) -> bytes:
        sizes.append(len(message))
        return message

    with mock.patch.multiple(
        Line,
        send=lambda line, message: send(line, counted(message)),
        result=lambda line, timeout: counted(result(line, timeout)),
    ):
        yield sizes


def against_xgboost(options: Options) -> None:
    print(f"\n{_TREES} trees of {_LEAVES} leaves on a persisted Dask frame, {THREADS} workers\n")
    print("| case | s | XGBoost s | ratio | loss | XGBoost's |\n|---|--:|--:|--:|--:|--:|")
    cases = [(300_000, 28, 2), (2_000_000, 28, 2), (1_000_000, 100, 0), (5_000_000, 28, 0)]
    with local_client("8GB") as client:
        for n_rows, n_columns, n_classes in cases[: 2 if options.quick else None]:
            name = f"{n_rows:,} × {n_columns}, {'binary' if n_classes else 'regression'}"
            if options.only in f"XGBoost {name}":
                problem = data.synthetic(n_rows, n_columns, n_classes)
                print(f"| {name} | {_race(client, problem, options.repeats)} |", flush=True)
        _print_traffic(client)


def _boosters(n_classes: int, n_trees: int) -> list[Any]:
    task = "Classifier" if n_classes else "Regressor"
    alike = {"n_estimators": n_trees, "learning_rate": _RATE}
    leafwise = {"grow_policy": "lossguide", "max_leaves": _LEAVES, "max_depth": 0}
    return [
        getattr(surefit, f"GradientBoosting{task}")(max_leaf_nodes=_LEAVES, **alike),
        getattr(xgboost_on_dask, f"DaskXGB{task}")(**leafwise, **alike),
    ]


def _persisted(problem: data.Problem) -> tuple[Any, Any]:
    frame = pl.DataFrame(problem.X).with_columns(y=problem.y).to_pandas()
    lazy = dd.from_pandas(frame, npartitions=THREADS * -(-problem.X.size // 2**24))
    X, y = lazy.drop(columns="y").persist(), lazy["y"].persist()
    distributed.wait([X, y])
    return X, y


def _race(client: Any, problem: data.Problem, repeats: int) -> str:
    X, y = _persisted(problem)
    client.rebalance()
    for model in _boosters(problem.n_classes, 2):
        model.fit(X, y)
    models = _boosters(problem.n_classes, _TREES)
    turns = [[timed(lambda m=m: m.fit(X, y))[0] for m in models] for _ in range(repeats)]
    ours, theirs = map(statistics.median, zip(*turns, strict=True))
    held_out = dd.from_pandas(pl.DataFrame(problem.X_test).to_pandas(), npartitions=1)
    method = "predict_proba" if problem.n_classes else "predict"
    losses = (
        held_out_loss(problem, np.asarray(getattr(m, method)(held_out).compute())) for m in models
    )
    return f"{ours:.3g} | {theirs:.3g} | {theirs / ours:.1f}× | " + " | ".join(
        f"{x:.4f}" for x in losses
    )


def _print_traffic(client: Any) -> None:
    (X, y), counts = _persisted(data.synthetic(300_000, 28, 2)), []
    for n_trees in (10, 50):
        with counting_traffic() as sizes:
            _boosters(2, n_trees)[0].fit(X, y)
        counts.append((len(sizes) / 2, sum(sizes)))
    trips, n_bytes = np.diff(counts, axis=0)[0] / 40 / THREADS
    print(
        f"\nA tree on 28 columns, for each worker: {trips:.1f} round trips, {n_bytes / 1e6:.2f} MB."
    )


def past_the_workers(scratch: Path) -> None:
    limit, n_columns = 1_000_000_000, 60
    n_rows = 4 * THREADS * limit // (8 * n_columns) + 1
    folder = write_table(scratch / "past", n_rows, n_columns)
    print(f"\n{n_rows:,} × {n_columns} on {THREADS} workers of {limit / 1e9} GB each\n")
    print("| learner | fit s | predict s | accuracy | a worker's peak GB | workers lost |")
    print("|---|--:|--:|--:|--:|--:|")
    with local_client(str(limit)) as client:
        frame = dd.read_parquet(folder, split_row_groups=False)
        X, y, workers = frame.drop(columns="y"), frame["y"], set(client.run(os.getpid).values())
        for model in (surefit.GradientBoostingClassifier(20), surefit.LogisticRegression()):
            fit, _ = timed(lambda model=model: model.fit(X, y))
            predict, predicted = timed(model.predict(X).compute)
            accuracy = np.mean(predicted == pl.read_parquet(folder, columns=["y"])["y"].to_numpy())
            peak = max(client.run(lambda: resource.getrusage(0).ru_maxrss).values()) * 1024 / 1e9
            n_lost = len(workers - set(client.run(os.getpid).values()))
            figures = f"{fit:.0f} | {predict:.0f} | {accuracy:.3f} | {peak:.2f} | {n_lost}"
            print(f"| {type(model).__name__} | {figures} |", flush=True)


def main(options: Options) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if options.only in "one machine":
            one_machine(Path(scratch), options)
    if options.only in "XGBoost" or options.only.startswith("XGBoost"):
        against_xgboost(options)
    with tempfile.TemporaryDirectory() as scratch:
        if options.only in "past the workers" and not options.quick:
            past_the_workers(Path(scratch))

"""Timing estimators side by side, through their public interfaces."""

import contextlib
import ctypes
import gc
import os
import platform
import re
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.data import Problem
from surefit.runtime.pool import usable_cores

OURS = "surefit"
THREADS = usable_cores()
_GLANCE_SECONDS, _MOST_GLANCES = 0.005, 200
_HOPELESS_RATIO = 1.3


class Options(NamedTuple):
    quick: bool
    only: str
    repeats: int
    seed: int | None = None
    resume: Path | None = None


class Case(NamedTuple):
    """`contenders` gives a function that makes each estimator, by name. Ours is named OURS."""

    name: str
    problem: Callable[[], Problem]
    contenders: Callable[[Problem], Mapping[str, Callable[[], Any]]]
    is_large: bool = False


@dataclass
class Result:
    fit: list[float] = field(default_factory=list)
    predict: list[float] = field(default_factory=list)
    one_row: list[float] = field(default_factory=list)
    loss: float = np.nan
    megabytes: float = np.nan

    def median(self, what: str) -> float:
        return statistics.median(getattr(self, what))


def describe_machine() -> str:
    name = platform.processor()
    with contextlib.suppress(OSError, TypeError):
        name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    return f"{name}, {THREADS} threads, Python {platform.python_version()}"


def settle() -> None:
    """Wait for the threads that spin after their work, which would slow the next in line."""
    for _ in range(_MOST_GLANCES):
        busy_before = time.process_time()
        time.sleep(_GLANCE_SECONDS)
        if time.process_time() - busy_before < _GLANCE_SECONDS / 5:
            return


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    settle()
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def command(*words: object) -> Callable[[], Any]:
    """Runs `surefit` as a whole process, with its bytecode cached as an installed program's is."""
    line = [sys.executable, "-m", "surefit", *map(str, words)]
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    return partial(subprocess.run, line, check=True, capture_output=True, env=variables)


def _kilobytes(key: str) -> int:
    return int(re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def peak_resident_megabytes() -> float:
    """Of this whole process so far, mapped pages included. Known on Linux only."""
    try:
        return _kilobytes("VmHWM") / 1024
    except OSError:
        return np.nan


def with_peak_memory(work: Callable[[], Any]) -> tuple[float, Any]:
    """How far resident memory rose during `work`, in MB. Known on Linux with glibc only."""
    gc.collect()
    try:
        ctypes.CDLL("libc.so.6").malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return np.nan, work()
    before, result = _kilobytes("VmRSS"), work()
    return (_kilobytes("VmHWM") - before) / 1024, result


def held_out_loss(problem: Problem, predicted: np.ndarray) -> float:
    """RMSE; log loss with probabilities floored at 1e-6; or, for bare labels, the error rate."""
    if not problem.n_classes:
        return float(np.sqrt(np.mean((predicted - problem.y_test) ** 2)))
    if predicted.ndim == 1:
        return float(np.mean(predicted != problem.y_test))
    chances = predicted[np.arange(len(predicted)), problem.y_test]
    return float(-np.log(np.maximum(chances, 1e-6)).mean())


def _measure_fit(make: Callable[[], Any], problem: Problem, result: Result) -> Any:
    model = make()
    peak, (seconds, _) = with_peak_memory(lambda: timed(lambda: model.fit(problem.X, problem.y)))
    result.fit.append(seconds)
    result.megabytes = peak
    return model


def _measure_prediction(model: Any, problem: Problem, result: Result) -> None:
    predict = getattr(model, "predict_proba", model.predict)
    seconds, predicted = timed(lambda: predict(problem.X_test))
    # One timing of a few milliseconds is mostly noise.
    more = timeit.repeat(lambda: predict(problem.X_test), number=1, repeat=4 * (seconds < 0.05))
    result.predict.append(statistics.median([seconds, *more]))
    result.loss = held_out_loss(problem, np.asarray(predicted))
    row = problem.X_test[:1]
    result.one_row.append(
        statistics.median(timeit.repeat(lambda: predict(row), number=1, repeat=9))
    )


def race(case: Case, repeats: int) -> dict[str, Result]:
    """Run the contenders in turn, `repeats` times. A peer far behind the others is timed once."""
    problem = case.problem()
    contenders = case.contenders(problem)
    few = np.unique(np.concatenate([np.arange(min(200, len(problem.y))), _one_of_each(problem)]))
    X_few = problem.X.iloc[few] if hasattr(problem.X, "iloc") else problem.X[few]
    for make in contenders.values():
        make().fit(X_few, problem.y[few]).predict(X_few)
    results, models = {name: Result() for name in contenders}, {}

    def is_close(name: str, what: str) -> bool:
        best = min(result.median(what) for peer, result in results.items() if peer != OURS)
        return name == OURS or results[name].median(what) <= _HOPELESS_RATIO * best

    for repeat in range(repeats):
        for name, make in contenders.items():
            if not repeat or is_close(name, "fit"):
                models[name] = _measure_fit(make, problem, results[name])
            if not repeat or is_close(name, "predict") or is_close(name, "one_row"):
                _measure_prediction(models[name], problem, results[name])
    return results


def _one_of_each(problem: Problem) -> np.ndarray:
    return np.unique(problem.y, return_index=True)[1] if problem.n_classes else np.arange(1)


def run_cases(title: str, cases: Iterable[Case], options: Options) -> None:
    """Print each case beside the peer that fits fastest and the peers that predict fastest."""
    print(f"\n{title}\n")
    print("| case | fit s | fastest peer | fit | predict | one row | loss | peer's | MB | peer's |")
    print("|---|--:|---|--:|--:|--:|--:|--:|--:|--:|")
    ratios, n_worse = [], 0
    for case in cases:
        if options.only not in case.name or (options.quick and case.is_large):
            continue
        peers = race(case, options.repeats)
        ours = peers.pop(OURS)
        name, fastest = min(peers.items(), key=lambda peer: peer[1].median("fit"))
        speedups = [
            min(peer.median(what) for peer in peers.values()) / ours.median(what)
            for what in ("fit", "predict", "one_row")
        ]
        is_worse = ours.loss > 1.01 * fastest.loss
        n_worse += is_worse
        ratios += [] if is_worse else [speedups]
        print(
            f"| {case.name} | {ours.median('fit'):.3g} | {name} | "
            + " | ".join(f"{ratio:.1f}×" for ratio in speedups)
            + f" | {ours.loss:.4g}{' †' * is_worse} | {fastest.loss:.4g} "
            f"| {ours.megabytes:.0f} | {fastest.megabytes:.0f} |",
            flush=True,
        )
    if ratios:
        means = np.exp(np.log(ratios).mean(axis=0))
        print(
            "| geometric mean | | | " + " | ".join(f"{mean:.1f}×" for mean in means) + " | | | | |"
        )
    if n_worse:
        print("\n† The loss is over 1% above the peer's, so the case is left out of the means.")

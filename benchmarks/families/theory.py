"""Learning theory. No library has these, so there is no peer but for the learning curve."""

import statistics
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn import model_selection

import surefit
from benchmarks import data
from benchmarks.harness import THREADS, Options, command, timed
from surefit import theory

Cases = Iterator[tuple[str, Callable[[], Any]]]


def _refused(work: Callable[[], Any]) -> None:
    with suppress(theory.TooLargeError):
        work()
        raise AssertionError("this should have been refused")


def _concepts(n_rows: int, folder: Path) -> Cases:
    """Synthetic rows of 20 attributes, three of which decide the label."""
    generator, size = np.random.default_rng(0), f"{n_rows:,} × 20"
    codes, numbers = generator.integers(0, 3, (20, n_rows)), generator.random((n_rows, 20))
    levels = pl.Series(["low", "middle", "high"])
    words = pl.DataFrame({f"a{number}": levels.gather(each) for number, each in enumerate(codes)})
    y, inside = (codes[:3] == 0).all(axis=0), (np.abs(numbers[:, :3] - 0.5) < 0.3).all(axis=1)
    model, lenient = theory.CandidateElimination(), theory.CandidateElimination(noise="mdl")
    for kind, X, labels in (("words", words, y), ("numbers", numbers, inside)):
        yield f"candidate elimination, {size} {kind}", partial(model.fit, X, labels)
        fitted = theory.CandidateElimination().fit(X, labels)
        yield f"classify, {size} {kind}", partial(fitted.classify, X)
    noisy = y ^ (generator.random(n_rows) < 0.02)
    yield f"shortest description, {size} words, 2% noise", partial(lenient.fit, words, noisy)
    if n_rows >= 100_000:
        refusal = partial(_refused, partial(model.fit, words, (codes == codes[:, :1]).all(axis=0)))
        yield f"refusing too large a G, {size} words, one positive", refusal
    words.with_columns(label=y).write_csv(file := folder / "rows.csv")
    yield (
        f"version-space command, {size} CSV",
        command("theory", "version-space", file, "--target", "label"),
    )


def _others() -> Cases:
    points = np.random.default_rng(0).normal(size=(22, 20))
    yield (
        "shatters, 22 points in 20 dimensions",
        partial(theory.shatters, theory.HalfSpaces(20), points),
    )
    yield (
        "all separators of 10 points in the plane",
        theory.shatters(theory.HalfSpaces(), points[:10, :2]).labellings,
    )
    yield (
        "sample-complexity command",
        command("theory", "sample-complexity", "--epsilon=0.1", "--hypotheses=1000"),
    )
    problem, model = data.synthetic(50_000, 28, 2), surefit.LogisticRegression()
    sizes, name = [400, 1000, 4000, 10_000, 30_000], "learning curve, logistic, 50,000 × 28"
    yield name, partial(theory.learning_curve, model, problem.X, problem.y, sizes=sizes)
    peer = partial(model_selection.learning_curve, model, problem.X, problem.y, train_sizes=sizes)
    yield f"{name}, by scikit-learn's function", peer
    yield f"{name}, by scikit-learn's function in processes", partial(peer, n_jobs=THREADS)


def main(options: Options) -> None:
    print("\nLearning theory, on synthetic data\n\n| case | seconds |\n|---|--:|")
    with tempfile.TemporaryDirectory() as folder:
        groups = [
            _concepts(n, Path(folder)) for n in (1000, 1_000_000)[: 1 if options.quick else 2]
        ]
        for name, work in (case for group in (*groups, _others()) for case in group):
            if options.only in name:
                work()
                seconds = statistics.median(timed(work)[0] for _ in range(options.repeats))
                print(f"| {name} | {seconds:.2g} |", flush=True)

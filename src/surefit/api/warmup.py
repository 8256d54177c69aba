"""Compiling every kernel ahead of its first use."""

import itertools
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse

from surefit.auto.contest import rehearse
from surefit.auto.portfolio import PORTFOLIO
from surefit.core.splits import SplitRule
from surefit.estimators.auto import AutoClassifier, AutoRegressor
from surefit.estimators.perceptron import Perceptron
from surefit.estimators.svm import SVC, LinearSVC
from surefit.runtime.cache import cache_folder
from surefit.runtime.pool import usable_cores
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset
from surefit.table.features import encode
from surefit.table.kinds import infer_schema

FAMILIES = list(dict.fromkeys(candidate.family for candidate in PORTFOLIO))
_N_ROWS, _N_ROWS_FOR_WORKING_SETS = 100, 1100
_MOST_HELPERS = 4


def _synthetic_tables() -> Iterator[Any]:
    """One table for each form of input that compiles to different code."""
    generator = np.random.default_rng(0)
    numbers = generator.normal(size=(_N_ROWS, 3))
    yield numbers
    yield numbers.astype(np.float32)
    yield scipy.sparse.csr_array(np.maximum(numbers, 0))
    rows = np.arange(_N_ROWS)
    levels = {"few": (rows % 4).astype(str), "many": (rows % 40).astype(str)}
    yield pl.DataFrame({"gaps": np.where(rows % 7, numbers[:, 0], np.nan), **levels})


def warm_up(
    families: Sequence[str] = FAMILIES, on_progress: Callable[[str], None] | None = None
) -> None:
    """Fit the families' learners on small tables, which leaves their kernels in the cache.

    The commonest form of input comes first, for each family in the order given.
    """
    run, rows = Run(on_progress=on_progress), np.arange(_N_ROWS)
    for table, family, n_classes in itertools.product(_synthetic_tables(), families, (2, 0, 3)):
        features = encode(infer_schema(table, keep_numbers=True), table)
        target = rows % n_classes if n_classes else rows / _N_ROWS
        data = Dataset(features, target, np.ones(_N_ROWS), n_classes, SplitRule())
        unsuited = "amounts" if n_classes else "classes"
        for candidate in PORTFOLIO:
            if candidate.family == family and candidate.predicts != unsuited:
                rehearse(candidate, data, run)


def warm_up_the_rest() -> None:
    """What lies outside the learners: intervals, explanations and the report's models."""
    table = next(_synthetic_tables())
    for model, target in ((AutoRegressor(), table[:, 0]), (AutoClassifier(), table[:, 0] > 0)):
        for family in ("linear", "boosting"):
            model.set_params(models=family, effort="fast").fit(table, target)
            model.explain(table[:2]).reasons()
            model.explain(table[:2], reference=table).reasons()
    warm_up_margins()


def warm_up_margins() -> None:
    """What support vector machines and the perceptron need only at other sizes or settings."""
    generator = np.random.default_rng(0)
    numbers = generator.normal(size=(_N_ROWS_FOR_WORKING_SETS, 3))
    words = scipy.sparse.random_array((len(numbers), 400), density=0.01, rng=generator).tocsr()
    classes = numbers.sum(axis=1) + generator.normal(size=len(numbers)) > 0
    fits = [
        (SVC(), numbers),
        (SVC("cv", cv=2), numbers),
        (SVC(tol=1e-8), numbers),
        (SVC(kernel="precomputed"), numbers @ numbers.T),
        (LinearSVC(), words),
        (LinearSVC(), words[:_N_ROWS]),
        (Perceptron("pocket", max_iter=1), numbers),
    ]
    with warnings.catch_warnings(action="ignore"):
        for model, table in fits:
            model.fit(table, classes[: table.shape[0]]).predict(table[:1])


@contextmanager
def compiling_elsewhere(*, finish: bool) -> Iterator[Callable[[], None]]:
    """Yield a function that sets idle cores to compiling, from the far end of the portfolio.

    Compiling holds the interpreter's lock, so only other processes can share it, through the cache.
    They are stopped at the end, unless they are to `finish`.
    """
    helpers: list[subprocess.Popen[bytes]] = []

    def start() -> None:
        n_helpers = (
            0 if helpers or cache_folder() is None else min(usable_cores() - 1, _MOST_HELPERS)
        )
        for number in range(n_helpers):
            families = FAMILIES[: FAMILIES.index("boosting") : -1][number::n_helpers]
            helpers.append(
                subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__, *families],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )
            )

    try:
        yield start
        for helper in helpers if finish else ():
            helper.wait()
    finally:
        for helper in helpers:
            helper.kill()
            helper.wait()


if __name__ == "__main__":
    warm_up(sys.argv[1:])

"""Compiling the portfolio's kernels ahead of their first use, here and in other processes."""

import itertools
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse

from surefit.auto.contest import rehearse
from surefit.auto.portfolio import PORTFOLIO
from surefit.core.splits import SplitRule
from surefit.runtime.cache import cache_folder
from surefit.runtime.pool import usable_cores
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset
from surefit.table.features import encode
from surefit.table.kinds import infer_schema

_FAMILIES_IN_TURN = list(dict.fromkeys(candidate.family for candidate in PORTFOLIO))
_N_ROWS = 100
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
    families: Sequence[str] = _FAMILIES_IN_TURN, on_progress: Callable[[str], None] | None = None
) -> None:
    """Fit the families' learners on small tables, which leaves their kernels in the cache.

    What a first `train` most likely needs comes first, for each family in the order given.
    """
    run, rows = Run(on_progress=on_progress), np.arange(_N_ROWS)
    rounds = itertools.product(_synthetic_tables(), (True, False), (2, 0, 3))
    for table, is_usual, n_classes in rounds:
        features = encode(infer_schema(table, keep_numbers=True), table)
        target = rows % n_classes if n_classes else rows / _N_ROWS
        data = Dataset(features, target, np.ones(_N_ROWS), n_classes, SplitRule())
        unsuited = "amounts" if n_classes else "classes"
        for family, candidate in itertools.product(families, PORTFOLIO):
            is_due = candidate.family == family and ("default" in candidate.efforts) == is_usual
            if is_due and candidate.predicts != unsuited:
                rehearse(candidate, data, run)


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
            families = _FAMILIES_IN_TURN[: _FAMILIES_IN_TURN.index("boosting") : -1][
                number::n_helpers
            ]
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

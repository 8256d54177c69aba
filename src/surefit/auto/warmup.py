"""Compiling the portfolio's kernels ahead of their first use, here and in other processes."""

import itertools
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse

from surefit.auto.candidate import Candidate
from surefit.auto.contest import rehearse
from surefit.auto.portfolio import PORTFOLIO
from surefit.core.splits import SplitRule
from surefit.runtime.cache import at_first_compile, cache_folder
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset
from surefit.table.features import encode
from surefit.table.kinds import infer_schema

_FAMILIES_IN_TURN = list(dict.fromkeys(candidate.family for candidate in PORTFOLIO))
# From the far end, up to those that the comparison itself will have reached by then.
_FAMILIES_FOR_HELPERS = _FAMILIES_IN_TURN[: _FAMILIES_IN_TURN.index("boosting") : -1]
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
        for family, candidate in itertools.product(families, PORTFOLIO):
            is_due = candidate.family == family and ("default" in candidate.efforts) == is_usual
            if is_due and candidate.suits(n_classes):
                rehearse(candidate, data, run)


@contextmanager
def compiling_elsewhere(
    candidates: Sequence[Candidate], threads: int, *, finish: bool = False
) -> Iterator[None]:
    """Once a kernel must be compiled here, set idle cores to compiling for the last candidates.

    Compiling holds the interpreter's lock, so only other processes can share it, through the cache.
    They are stopped at the end, unless they are to `finish`.
    """
    wanted = {candidate.family for candidate in candidates}
    first = next((each.family for each in candidates if each.family != "baseline"), None)
    families = [each for each in _FAMILIES_FOR_HELPERS if each in wanted - {first}]
    # In a frozen or embedded program, `sys.executable` is no interpreter.
    can_start = Path(sys.executable or "").name.lower().startswith("python") and cache_folder()
    n_helpers = min(threads - 1, _MOST_HELPERS, len(families)) if can_start else 0
    helpers: list[subprocess.Popen[bytes]] = []

    def start() -> None:
        for number in range(n_helpers):
            command = [sys.executable, "-P", "-m", __name__, *families[number::n_helpers]]
            silent = subprocess.DEVNULL
            helpers.append(subprocess.Popen(command, stdin=silent, stdout=silent, stderr=silent))

    try:
        with at_first_compile(start):
            yield
        for helper in helpers if finish else ():
            helper.wait()
    finally:
        for helper in helpers:
            helper.kill()
            helper.wait()


if __name__ == "__main__":
    warm_up(sys.argv[1:])

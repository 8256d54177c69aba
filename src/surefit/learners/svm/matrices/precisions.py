"""A table's kernel matrix in both precisions, and when the cheaper one can be trusted."""

import threading
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from surefit.core.errors import InputError
from surefit.learners.svm.matrices.functions import KernelFunction
from surefit.learners.svm.matrices.matrix import MOST_READY_ROWS, ComputedMatrix, KernelMatrix
from surefit.runtime.run import Run
from surefit.table.views.design import Design

_ROUNDING = float(np.finfo(np.float32).eps)
# Storing the whole matrix pays if its entries are dear, or if it is small enough to fetch quickly.
_DEAR_NANOSECONDS = 2.5
_FEW_ROWS = 2500


class Uses(NamedTuple):
    """A matrix is to serve `n_problems` exact problems, each at `n_Cs` values of C."""

    n_problems: int
    n_Cs: int
    are_small_duels: bool = False

    def repay_storing(self, matrix: KernelMatrix, n_rows: int) -> bool:
        if self.are_small_duels:
            return True
        count = self.n_problems * self.n_Cs
        is_small = n_rows <= (MOST_READY_ROWS if self.n_Cs >= 3 else _FEW_ROWS)
        if matrix.nanoseconds > _DEAR_NANOSECONDS:
            return count >= (1 if is_small else 2)
        return is_small and count >= 3


class Matrices:
    """A table's kernel matrix in both precisions, shared by all problems on its rows."""

    def __init__(
        self,
        function: KernelFunction,
        design: Design,
        precision: float,
        uses: Uses,
        n_bytes: int,
        run: Run,
    ) -> None:
        """`precision` is the error in one entry that would begin to matter."""
        points = function.points(design, np.float32, run)
        if function.name == "rbf" and not _ROUNDING * function.error_scale(points) < precision:
            function = replace(function, by_differences=True)
            points = function.points(design, np.float32, run)
        self.function, self._design, self._lock = function, design, threading.Lock()
        self._double: ComputedMatrix | None = None
        computed = ComputedMatrix(function.link, points)
        self.points, self.error_scale = computed.points, function.error_scale(computed.points)
        n_rows = len(design.dense)
        is_worth_storing = uses.repay_storing(computed, n_rows) and 4 * n_rows**2 <= n_bytes
        self.single: KernelMatrix = computed.stored(run) if is_worth_storing else computed

    def is_single_stable(self, C: float, tolerance: float) -> bool:
        """Beyond this, one entry's rounding could decide the answer, or stall the solver."""
        return bool(_ROUNDING * self.error_scale * max(C, 1) < 10 * tolerance)

    def is_single_exact(self, norms: Any, tolerance: float) -> Any:
        """Whether rounding is harmless to solutions whose coefficients have these norms."""
        return _ROUNDING * self.error_scale * norms < tolerance / 2

    def double(self, run: Run) -> ComputedMatrix:
        with self._lock:
            if self._double is None:
                points = self.function.points(self._design, np.float64, run)
                if not self.function.error_scale(points) < 1e150:
                    raise InputError(
                        "The kernel's values overflow. Standardise X, or lower gamma or degree."
                    )
                self._double = ComputedMatrix(self.function.link, points)
            return self._double

"""Solutions along a falling list of penalties, and the held-out loss of each.

A penalty here multiplies l1_ratio * |b| + (1 - l1_ratio) * b**2 / 2. It stands beside the summed
loss, or if `is_per_row` the mean loss, where the squared error counts half.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefit.core.folds import splits_of
from surefit.core.splits import Split
from surefit.learners.linear.problem import Found, Problem
from surefit.learners.linear.solvers.objective import Objective
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run


def is_given(penalty: Any) -> bool:
    """Whether a setting is one value, which leaves nothing to choose."""
    return isinstance(penalty, int | float | np.number)


@dataclass(frozen=True, eq=False)
class Path(ABC):
    problem: Problem
    l1_ratio: float
    is_per_row: bool
    # A number of folds, a scikit-learn splitter or its splits; None if there is no choice.
    cv: Any
    run: Run

    @abstractmethod
    def solve(self, penalties: Array) -> Iterator[Found]: ...

    @abstractmethod
    def held_out_losses(self, penalties: Array) -> Array:
        """Mean squared errors or log losses. They may end early, once they only get worse."""

    def _null_gradient(self) -> Array:
        """Of the mean loss, with no term but the intercept."""
        objective = Objective.of(self.problem, self.run)
        return objective.at(objective.null_solution())[1]

    @abstractmethod
    def _steps_per_decade(self) -> float: ...

    def grid(self) -> Array:
        """From a penalty that leaves next to nothing, down to one that hardly matters."""
        problem = self.problem
        if self.l1_ratio:
            pulls = np.abs(self._null_gradient()[:, 1:]) / problem.penalty_scale[1:]
            highest = (pulls.max(initial=0) or 1.0) * problem.unit[0] / max(self.l1_ratio, 1e-3)
            lowest = highest * (1e-4 if problem.terms.n_rows > problem.terms.count else 1e-2)
        else:
            squares = problem.penalised_mean_squares(self.run)
            squares = squares[squares > 0] if squares.any() else np.ones(1)
            highest = squares.max() * (1 if problem.data.n_classes else 100)
            lowest = min(1e-4 / problem.terms.n_rows, 1e-6) * np.median(squares)
        n_steps = min(200, round(self._steps_per_decade() * np.log10(highest / lowest)))
        per_row = np.geomspace(highest, lowest, n_steps)
        return per_row if self.is_per_row else per_row * problem.total_weight

    def candidates(self, wanted: Any) -> Array:
        """The falling penalties that a setting stands for: one, a list, or "cv"."""
        return self.grid() if isinstance(wanted, str) else np.unique(np.array(wanted, float))[::-1]

    def choose(self, wanted: Any) -> tuple[float, Array | None, Array | None]:
        """The best of the `candidates`; and if there was a choice, those tried and their losses."""
        if is_given(wanted):
            return float(wanted), None, None
        penalties = self.candidates(wanted)
        losses = self.held_out_losses(penalties)
        best, tried = float(penalties[losses.argmin()]), penalties[: len(losses)].copy()
        return best, tried, self.problem.losses_in_user_units(losses)

    def trace(self, wanted: Any) -> tuple[Array, Array]:
        """The `candidates`, and their (outputs, count) coefficients in the user's units."""
        penalties = self.candidates(wanted)
        solutions = np.array([found.solution for found in self.solve(penalties)])
        return penalties, self.problem.restored(self.problem.in_user_units(solutions))

    def _splits(self) -> list[Split]:
        data = self.problem.data
        strata = data.target if data.n_classes else np.zeros(data.n_rows, np.int8)
        if hasattr(self.cv, "split"):
            strata = data.strata
        return splits_of(self.cv, data.rule, strata, data.taken)

    def _strengths(self, penalties: Array, weight: float) -> Array:
        return penalties if self.is_per_row else penalties / weight

    def _shapes(self, penalty_scale: Array) -> tuple[Array, Array]:
        """Each term's L1 and L2 penalty at strength 1, in standard units."""
        l1 = self.l1_ratio * penalty_scale / self.problem.unit[0]
        return l1, (1 - self.l1_ratio) * penalty_scale**2

"""Any penalised loss, by passes over the rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefit.core.splits import Split
from surefit.learners.linear.paths.base import Path
from surefit.learners.linear.problem import Found
from surefit.learners.linear.solvers.newton import Newton
from surefit.learners.linear.solvers.objective import Objective
from surefit.runtime.kernel import Array

_ROUGH_TOL, _SAMPLE_TOL = 1e-5, 1e-3
_SAMPLED_ONE_IN, _FEWEST_SAMPLED, _SAMPLED_PER_CELL = 12, 1500, 20


@dataclass(frozen=True, eq=False)
class NewtonPath(Path):
    """For any loss and any number of terms. Each penalty starts from the last one's solution."""

    tol: float
    max_iter: int

    def _steps_per_decade(self) -> float:
        return 6 if self.l1_ratio else 2

    def _minimise(self, solver: Newton, penalty: Array, tol: float) -> Found:
        strength = self._strengths(penalty, solver.objective.total_weight)
        l1, l2 = self._shapes(self.problem.penalty_scale)
        return solver.minimise(strength * l1, strength * l2, tol, self.max_iter)

    def solve(self, penalties: Array) -> Iterator[Found]:
        objective = Objective.of(self.problem, self.run)
        solver = Newton(objective, self._first_guess(objective, penalties[0]))
        return (self._minimise(solver, penalty, self.tol) for penalty in penalties)

    def _first_guess(self, objective: Objective, penalty: Array) -> Array:
        """On a tall table the first steps, which are only rough, are taken on a sample."""
        start, n_rows = objective.null_solution(), objective.terms.n_rows // _SAMPLED_ONE_IN
        is_tall = n_rows >= max(_FEWEST_SAMPLED, _SAMPLED_PER_CELL * start.size)
        if not is_tall or objective.is_quadratic or objective.favours_long_rows:
            return start
        rows = np.arange(n_rows) * _SAMPLED_ONE_IN
        rows += np.random.default_rng(0).integers(_SAMPLED_ONE_IN, size=n_rows)
        solver = Newton(objective.take(rows), start)
        return self._minimise(solver, penalty, _SAMPLE_TOL).solution

    def _fair_splits(self) -> list[Split]:
        """Without the held-out rows of a class that training lacks.

        Its intercept falls for ever, so their loss would tell only how long the solver had run.
        """
        splits, classes = self._splits(), self.problem.data.target
        if not self.problem.data.n_classes:
            return splits
        fair = [
            Split(train, test[np.isin(classes[test], classes[train])]) for train, test in splits
        ]
        return fair if any(len(split.test) for split in fair) else splits

    def held_out_losses(self, penalties: Array) -> Array:
        problem, data = self.problem, self.problem.data

        def objective_on(rows: Array) -> Objective:
            is_included = np.zeros(data.n_rows, bool)
            is_included[rows] = True
            return Objective.of(problem, self.run, data.paged(is_included))

        def losses_of(training: Objective, held_out: Objective) -> Iterator[float]:
            solver = Newton(training, training.null_solution())
            for penalty in penalties:
                solution = self._minimise(solver, penalty, max(self.tol, _ROUGH_TOL)).solution
                yield held_out.summed_loss(solution, problem.error_shares, self.run)

        pairs = [(objective_on(train), objective_on(test)) for train, test in self._fair_splits()]
        folds = [losses_of(*pair) for pair in pairs]
        losses: list[float] = []
        for _ in penalties:
            losses.append(sum(self.run.map(next, folds)))
            # Weak penalties are the slow ones, so stop a decade after the last clear gain.
            past = np.flatnonzero(penalties[: len(losses)] >= 9 * penalties[len(losses) - 1])
            has_left_start = abs(losses[-1] - losses[0]) > 1e-3 * losses[0]
            if len(past) and has_left_start:
                is_stalled = min(losses) > (1 - _ROUGH_TOL) * min(losses[: len(past)])
                if is_stalled or self.run.should_wrap_up:
                    break
        return np.array(losses) / sum(held_out.total_weight for _, held_out in pairs)

"""Every problem of a table, solved at each of several values of C."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surefit.learners.svm.exact import small_duels
from surefit.learners.svm.exact.precision import Solved, solve_exactly
from surefit.learners.svm.exact.small_duels import Solutions
from surefit.learners.svm.exact.solver import Limits, Solution
from surefit.learners.svm.matrices.matrix import KernelMatrix, StoredMatrix
from surefit.learners.svm.matrices.precisions import Matrices, Uses
from surefit.learners.svm.problem import Batch, Certificate, Fit, Problems
from surefit.runtime.run import Run

# Fewer duels would not repay compiling the loop over them.
_FEWEST_CLASSES_FOR_BATCHES, _DUELS_PER_BATCH = 12, 1000


class ExactPaths(NamedTuple):
    """`Cs` ascend. If it `certifies`, each fit comes with its `Certificate`."""

    problems: Problems
    Cs: Sequence[float]
    limits: Limits
    certifies: bool

    @property
    def uses(self) -> Uses:
        return Uses(len(self.problems.numbers), len(self.Cs), self._has_small_duels)

    @property
    def _has_small_duels(self) -> bool:
        data, reduction = self.problems.data, self.problems.reduction
        n_classes = 0 if reduction is None else len(reduction.present)
        is_small = 3 * data.n_rows <= small_duels.MOST_ROWS * n_classes
        return is_small and n_classes >= _FEWEST_CLASSES_FOR_BATCHES

    def solve(self, matrices: Matrices | KernelMatrix, run: Run) -> list[list[Fit]]:
        """For each problem, its fit at each C."""
        numbers, paths = self.problems.numbers, self._in_batches(matrices, run)
        left = [number for number in numbers if number not in paths]
        memory = min(self.limits.cache_bytes, 4 * self.problems.data.n_rows**2)
        found = run.map(lambda number: self._alone(matrices, number, run), left, bytes_each=memory)
        paths.update(zip(left, found, strict=True))
        return [paths[number] for number in numbers]

    def _alone(self, matrices: Matrices | KernelMatrix, number: int, run: Run) -> list[Fit]:
        """One problem's path. Each C starts from where the last one ended."""
        rows, unit_problem = self.problems.pose(number)
        found, needs_double, path = Solution.zero(unit_problem), False, []
        for position, C in enumerate(self.Cs):
            problem = unit_problem.times(C)
            if position:
                found = found.stretched(problem, C / self.Cs[position - 1])._replace(n_steps=0)
            start = Solved(found, needs_double)
            found, needs_double = solve_exactly(matrices, rows, problem, start, self.limits, run)
            alone = Batch(rows, np.array([0, len(rows)]), problem)
            path += self._fits(alone, Solutions.of(found), needs_double)
        return path

    def _in_batches(self, matrices: Matrices | KernelMatrix, run: Run) -> dict[int, list[Fit]]:
        """By number, the paths of those duels that can be settled in batches."""
        problems, tolerance = self.problems, self.limits.tolerance
        if not (problems.reduction and self._has_small_duels and isinstance(matrices, Matrices)):
            return {}
        stored, pairs = matrices.single, problems.reduction.pairs
        is_stable = matrices.is_single_stable(self.Cs[-1] * problems.data.weights.max(), tolerance)
        if not (is_stable and isinstance(stored, StoredMatrix)):
            return {}

        def solve_batch(first: int) -> dict[int, list[Fit]]:
            unit = problems.pose_pairs(pairs[first : first + _DUELS_PER_BATCH])
            is_settled, fits = np.ones(len(unit.bounds) - 1, bool), []
            for C in self.Cs:
                batch = unit._replace(problem=unit.problem.times(C))
                found = small_duels.solve_small(stored.entries, batch, self.limits)
                norms = np.sqrt(batch.totals(found.coefficients**2))
                is_settled &= found.violations <= tolerance
                is_settled &= matrices.is_single_exact(norms, tolerance)
                fits.append(self._fits(batch, found, needs_double=False))
            settled = np.flatnonzero(is_settled).tolist()
            return {first + at: [each[at] for each in fits] for at in settled}

        batches = run.map(solve_batch, range(0, len(pairs), _DUELS_PER_BATCH))
        return {number: path for batch in batches for number, path in batch.items()}

    def _fits(self, batch: Batch, found: Solutions, needs_double: bool) -> list[Fit]:
        support = np.flatnonzero(found.coefficients)
        by_problem = zip(
            batch.pieces(support, batch.rows[support], found.coefficients[support]),
            found.intercepts.tolist(),
            found.n_steps.tolist(),
            (found.violations <= self.limits.tolerance).tolist(),
            self._certificates(batch, found) if self.certifies else [None] * len(found.n_steps),
            strict=True,
        )
        return [
            Fit(rows, coefficients, intercept, n_steps, has_converged, needs_double, certificate)
            for (rows, coefficients), intercept, n_steps, has_converged, certificate in by_problem
        ]

    def _certificates(self, batch: Batch, found: Solutions) -> list[Certificate]:
        problem, coefficients, data = batch.problem, found.coefficients, self.problems.data
        norms = batch.totals(coefficients * (problem.target - found.residuals))
        duals = batch.totals(problem.gains(coefficients)) - norms / 2
        slacks = problem.slacks(found.residuals - found.intercepts.repeat(np.diff(batch.bounds)))
        costs, loose = problem.costs, np.flatnonzero(slacks)
        if np.isfinite(costs).all():
            primals = norms / 2 + batch.totals(costs * slacks)
        else:
            # A hard margin allows no slack, so w must be lengthened until there is none.
            primals = norms / 2 / (1 - np.maximum.reduceat(slacks, batch.bounds[:-1])) ** 2
        signs = problem.target[loose] if data.n_classes else self.problems.scale
        signed = batch.pieces(loose, data.row_numbers[batch.rows[loose]], signs * slacks[loose])
        figures = duals, np.maximum(0, primals - duals), np.maximum(0, found.violations), norms
        return list(map(Certificate, *(each.tolist() for each in figures), signed))

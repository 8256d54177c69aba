"""One set of training rows, prepared once and fitted for several values of gamma and C."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from surefit.core.errors import InputError
from surefit.learners.multiclass import Reduction
from surefit.learners.svm import low_rank, small_duels
from surefit.learners.svm.exact import Matrices, Solved, Uses, solve_exactly
from surefit.learners.svm.kernels import KernelFunction, total_variance
from surefit.learners.svm.matrices import KernelMatrix, StoredMatrix
from surefit.learners.svm.model import (
    KernelColumns,
    KernelModel,
    Optimum,
    SparseRows,
    SupportVectors,
    kernel_values,
)
from surefit.learners.svm.problem import Batch, Problems, stopped_short
from surefit.learners.svm.settings import KernelSettings
from surefit.learners.svm.small_duels import Solutions
from surefit.learners.svm.solver import Limits, Solution
from surefit.learners.svm.space import Scaling
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset
from surefit.table.views.design import design_view
from surefit.table.views.moments import column_moments

_STEPS_PER_ROW, _FEWEST_STEPS_ALLOWED = 1000, 50_000_000
# Fewer duels would not repay compiling the loop over them.
_FEWEST_CLASSES_FOR_BATCHES, _DUELS_PER_BATCH = 12, 1000


class _Fit(NamedTuple):
    """One problem's answer, without the rows that play no part in it."""

    rows: Array
    coefficients: Array
    intercept: float
    n_steps: int
    has_converged: bool
    needs_double: bool
    certificate: "_Certificate | None" = None


class _Certificate(NamedTuple):
    dual_objective: float
    duality_gap: float
    violation: float
    squared_norm: float
    slacks: tuple[Array, ...]


class Training:
    """A `rank` of None is exact."""

    def __init__(self, data: Dataset, settings: KernelSettings, rank: int | None, run: Run) -> None:
        self._data, self._row_numbers, self._settings, self._rank = (
            data,
            data.row_numbers,
            settings,
            rank,
        )
        epsilon = getattr(settings, "epsilon", 0.0)
        self._problems = Problems.of(
            data, run, in_pairs=True, epsilon=epsilon, standardize=settings.standardize
        )
        self.n_terms, self.variance = 1, 1.0
        if settings.kernel == "precomputed":
            return
        self._view = view = design_view(data, run, summarise_levels=True)
        moments = column_moments(view.design.dense, data.weights, run)
        self._scaling = Scaling.none(len(moments.mean))
        if settings.standardize:
            self._scaling = Scaling.standard(view, moments)
        self.n_terms = view.design.n_terms
        self.variance = total_variance(view.design, data.weights, moments, self._scaling)
        # These two kernels give the same machine wherever the origin is. Rounding does not.
        if settings.kernel in ("rbf", "linear"):
            self._scaling = Scaling(moments.mean, self._scaling.factor)

    @property
    def reduction(self) -> Reduction | None:
        return self._problems.reduction

    def fit(self, gamma: float, C: float, run: Run) -> KernelModel:
        function, paths = self._solve(gamma, [C], run, certifies=True)
        fits = [path[0] for path in paths]
        model = self._model(fits, function, C)
        return replace(model, reduction=self.reduction, optimum=self._optimum(fits))

    def fit_side_by_side(self, gamma: float, Cs: Sequence[float], run: Run) -> KernelModel:
        """One model, whose margins are those of every problem at each of the ascending `Cs`.

        Scoring it computes a kernel value once for all of them.
        """
        function, paths = self._solve(gamma, Cs, run, certifies=False)
        return self._model([path[at] for at in range(len(Cs)) for path in paths], function, Cs[-1])

    def _solve(
        self, gamma: float, Cs: Sequence[float], run: Run, *, certifies: bool
    ) -> tuple[KernelFunction | None, list[list[_Fit]]]:
        """Each problem's fit at each C, which starts from where the last one ended."""
        settings, problems = self._settings, self._problems
        if settings.kernel == "precomputed":
            return None, self._solve_exactly(_given_matrix(self._data), Cs, certifies, run)
        design = self._view.design
        used_terms = np.unique([] if design.sparse is None else design.sparse.indices)
        function = KernelFunction(
            *(settings.kernel, float(gamma), int(settings.degree), float(settings.coef0)),
            *(self._scaling, used_terms.astype(np.int64)),
        )
        uses = Uses(len(problems.numbers), len(Cs), self._has_small_duels)
        uses = Uses(0, len(Cs)) if self._rank else uses
        precision = settings.tol / (2 * max(1, Cs[-1] * self._data.weights.max()))
        matrices = Matrices(function, design, precision, uses, self._cache_bytes, run)
        if self._rank is None:
            return matrices.function, self._solve_exactly(matrices, Cs, certifies, run)
        landmarks = low_rank.Landmarks(matrices, self._data, self._rank, run)

        def solve_path(number: int) -> list[_Fit]:
            path = landmarks.solve(*problems.pose(number), Cs, settings.tol, run)
            return [_Fit(landmarks.rows, *found, landmarks.needs_double) for found in path]

        return matrices.function, run.map(solve_path, problems.numbers)

    @property
    def _cache_bytes(self) -> int:
        return int(self._settings.cache_size * 2**20)

    def _solve_exactly(
        self, matrices: Matrices | KernelMatrix, Cs: Sequence[float], certifies: bool, run: Run
    ) -> list[list[_Fit]]:
        settings, n_rows = self._settings, self._data.n_rows
        most_steps = settings.max_iter or max(_FEWEST_STEPS_ALLOWED, _STEPS_PER_ROW * n_rows)
        limits = Limits(float(settings.tol), int(most_steps), self._cache_bytes)

        def solve_path(number: int) -> list[_Fit]:
            rows, unit_problem = self._problems.pose(number)
            found, needs_double, path = Solution.zero(unit_problem), False, []
            for position, C in enumerate(Cs):
                problem = unit_problem.times(C)
                if position:
                    found = found.stretched(problem, C / Cs[position - 1])._replace(n_steps=0)
                start = Solved(found, needs_double)
                found, needs_double = solve_exactly(matrices, rows, problem, start, limits, run)
                alone = Batch(rows, np.array([0, len(rows)]), problem)
                path += self._fits(alone, Solutions.of(found), needs_double, certifies)
            return path

        paths = self._solve_small_duels(matrices, Cs, limits, certifies, run)
        left = [number for number in self._problems.numbers if number not in paths]
        memory = min(self._cache_bytes, 4 * n_rows**2)
        paths.update(zip(left, run.map(solve_path, left, bytes_each=memory), strict=True))
        return [paths[number] for number in self._problems.numbers]

    @property
    def _has_small_duels(self) -> bool:
        n_classes = 0 if self.reduction is None else len(self.reduction.present)
        is_small = 3 * self._data.n_rows <= small_duels.MOST_ROWS * n_classes
        return is_small and n_classes >= _FEWEST_CLASSES_FOR_BATCHES

    def _solve_small_duels(
        self,
        matrices: Matrices | KernelMatrix,
        Cs: Sequence[float],
        limits: Limits,
        certifies: bool,
        run: Run,
    ) -> dict[int, list[_Fit]]:
        """By number, the paths of those duels that can be settled in batches."""
        if not (self.reduction and self._has_small_duels and isinstance(matrices, Matrices)):
            return {}
        stored, pairs, tolerance = matrices.single, self.reduction.pairs, limits.tolerance
        is_stable = matrices.is_single_stable(Cs[-1] * self._data.weights.max(), tolerance)
        if not (is_stable and isinstance(stored, StoredMatrix)):
            return {}

        def solve_batch(first: int) -> dict[int, list[_Fit]]:
            unit = self._problems.pose_pairs(pairs[first : first + _DUELS_PER_BATCH])
            is_settled, fits = np.ones(len(unit.bounds) - 1, bool), []
            for C in Cs:
                batch = unit._replace(problem=unit.problem.times(C))
                found = small_duels.solve_small(stored.entries, batch, limits)
                norms = np.sqrt(batch.totals(found.coefficients**2))
                is_settled &= found.violations <= tolerance
                is_settled &= matrices.is_single_exact(norms, tolerance)
                fits.append(self._fits(batch, found, False, certifies))
            settled = np.flatnonzero(is_settled).tolist()
            return {first + at: [each[at] for each in fits] for at in settled}

        batches = run.map(solve_batch, range(0, len(pairs), _DUELS_PER_BATCH))
        return {number: path for batch in batches for number, path in batch.items()}

    def _fits(
        self, batch: Batch, found: Solutions, needs_double: bool, certifies: bool
    ) -> list[_Fit]:
        support = np.flatnonzero(found.coefficients)
        columns = (
            batch.pieces(support, batch.rows[support], found.coefficients[support]),
            found.intercepts.tolist(),
            found.n_steps.tolist(),
            (found.violations <= self._settings.tol).tolist(),
            self._certificates(batch, found) if certifies else [None] * len(found.n_steps),
        )
        return [
            _Fit(rows, coefficients, intercept, n_steps, has_converged, needs_double, certificate)
            for (rows, coefficients), intercept, n_steps, has_converged, certificate in zip(
                *columns, strict=True
            )
        ]

    def _certificates(self, batch: Batch, found: Solutions) -> list[_Certificate]:
        problem, coefficients = batch.problem, found.coefficients
        norms = batch.totals(coefficients * (problem.target - found.residuals))
        duals = batch.totals(problem.gains(coefficients)) - norms / 2
        slacks = problem.slacks(found.residuals - found.intercepts.repeat(np.diff(batch.bounds)))
        costs, loose = np.maximum(problem.upper, -problem.lower), np.flatnonzero(slacks)
        if np.isfinite(costs).all():
            primals = norms / 2 + batch.totals(costs * slacks)
        else:
            # A hard margin allows no slack, so w must be lengthened until there is none.
            primals = norms / 2 / (1 - np.maximum.reduceat(slacks, batch.bounds[:-1])) ** 2
        signs = problem.target[loose] if self._data.n_classes else self._problems.scale
        signed = batch.pieces(loose, self._row_numbers[batch.rows[loose]], signs * slacks[loose])
        figures = duals, np.maximum(0, primals - duals), np.maximum(0, found.violations), norms
        return list(map(_Certificate, *(each.tolist() for each in figures), signed))

    def _optimum(self, fits: list[_Fit]) -> Optimum | None:
        if self._rank:
            return None
        certificates = [fit.certificate for fit in fits if fit.certificate]
        duals, gaps, violations, norms = np.reshape([c[:4] for c in certificates], (-1, 4)).T
        slacks, width = [each.slacks for each in certificates], int(self._row_numbers.max()) + 1
        return Optimum(duals, gaps, violations, norms, SparseRows.stacked(slacks, width))

    def _model(self, fits: list[_Fit], function: KernelFunction | None, C: float) -> KernelModel:
        data, problems = self._data, self._problems
        classes = data.target if data.n_classes else np.zeros(data.n_rows, np.int64)
        position = np.full(data.n_rows, -1)
        for fit in fits:
            position[fit.rows] = 0
        rows = np.flatnonzero(position == 0)
        rows = rows[np.argsort(classes[rows], kind="stable")]
        position[rows] = np.arange(len(rows))
        weights = [(position[fit.rows], fit.coefficients * problems.scale) for fit in fits]
        short = [fit.n_steps for fit in fits if not fit.has_converged]
        return KernelModel(
            basis=self._basis(rows, function, any(fit.needs_double for fit in fits)),
            support=self._row_numbers[rows],
            n_support=np.bincount(classes[rows], minlength=max(1, data.n_classes)),
            weights=SparseRows.stacked(weights, len(rows)),
            intercepts=np.array([fit.intercept for fit in fits]) * problems.scale + problems.centre,
            reduction=None,
            C=float(C),
            n_steps=np.array([fit.n_steps for fit in fits], np.int64),
            optimum=None,
            note=stopped_short(max(short)) if short else "",
        )

    def _basis(
        self, rows: Array, function: KernelFunction | None, needs_double: bool
    ) -> SupportVectors | KernelColumns:
        if function is None:
            return KernelColumns(self._row_numbers[rows])
        dense, sparse = self._view.design
        vectors = np.ascontiguousarray(dense[rows], np.float64)
        sparse_part = None if sparse is None else SparseRows.of(sparse[rows])
        return SupportVectors(self._view.encoder, function, vectors, sparse_part, needs_double)


def _given_matrix(data: Dataset) -> StoredMatrix:
    entries = kernel_values(data.features)
    n_columns = entries.shape[1]
    if data.row_numbers.max() >= n_columns or (data.taken is None and n_columns > data.n_rows):
        raise InputError(
            "A precomputed kernel must be a square matrix, with a row and a column for each "
            f"training row, but X has the shape {entries.shape}."
        )
    entries = entries if data.taken is None else entries[:, data.taken]
    sample = data.rule.sample(data.n_rows, 200)
    corner = entries[np.ix_(sample, sample)]
    if np.abs(corner - corner.T).max() > 1e-4 * np.abs(corner).max():
        raise InputError("A precomputed kernel must be symmetric, with columns in the rows' order.")
    return StoredMatrix(entries.astype(np.float64, copy=False))

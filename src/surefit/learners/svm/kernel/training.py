"""One set of training rows, prepared once and fitted for several values of gamma and C."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surefit.core.errors import InputError
from surefit.learners.linear.centring import UNCENTRED, SparseCentre
from surefit.learners.multiclass import Reduction
from surefit.learners.svm.exact.paths import ExactPaths
from surefit.learners.svm.exact.solver import Limits
from surefit.learners.svm.kernel.low_rank import Landmarks
from surefit.learners.svm.kernel.model import (
    KernelColumns,
    KernelModel,
    Optimum,
    SparseRows,
    SupportVectors,
    kernel_values,
)
from surefit.learners.svm.matrices.functions import KernelFunction, total_variance
from surefit.learners.svm.matrices.matrix import StoredMatrix
from surefit.learners.svm.matrices.precisions import Matrices, Uses
from surefit.learners.svm.problem import Fit, Problems, stopped_short
from surefit.learners.svm.scaling import Scaling
from surefit.learners.svm.settings import KernelSettings
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset
from surefit.table.views.design import design_view

_STEPS_PER_ROW, _FEWEST_STEPS = 1000, 50_000_000


class Training:
    """A `rank` of None is exact."""

    def __init__(self, data: Dataset, settings: KernelSettings, rank: int | None, run: Run) -> None:
        self._data, self._settings, self._rank = data, settings, rank
        epsilon = getattr(settings, "epsilon", 0.0)
        self._problems = Problems.of(
            data, run, in_pairs=True, epsilon=epsilon, standardize=settings.standardize
        )
        self.n_terms, self.variance = 1, 1.0
        if settings.kernel == "precomputed":
            return
        self._view = view = design_view(data, run, summarise_levels=True)
        moments = view.moments(data, run)
        self._scaling, self._sparse_centre = Scaling.none(len(moments.mean)), UNCENTRED
        if settings.standardize:
            self._scaling = Scaling.standard(view, moments)
        self.n_terms = view.design.n_terms
        self.variance = total_variance(view.design, data.weights, moments, self._scaling)
        # These two kernels give the same machine wherever the origin is. Rounding does not.
        if settings.kernel in ("rbf", "linear"):
            self._scaling = Scaling(moments.mean, self._scaling.factor)
            self._sparse_centre = SparseCentre.of(view.design, run)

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
    ) -> tuple[KernelFunction | None, list[list[Fit]]]:
        """Each problem's fit at each C, which starts from where the last one ended."""
        settings, problems = self._settings, self._problems
        most_steps = settings.max_iter or max(_FEWEST_STEPS, _STEPS_PER_ROW * self._data.n_rows)
        limits = Limits(float(settings.tol), int(most_steps), int(settings.cache_size * 2**20))
        exact = ExactPaths(problems, Cs, limits, certifies)
        if settings.kernel == "precomputed":
            return None, exact.solve(_given_matrix(self._data), run)
        uses = Uses(0, len(Cs)) if self._rank else exact.uses
        precision = settings.tol / (2 * max(1, Cs[-1] * self._data.weights.max()))
        function, design = self._function(gamma), self._view.design
        matrices = Matrices(function, design, precision, uses, limits.cache_bytes, run)
        if self._rank is None:
            return matrices.function, exact.solve(matrices, run)
        landmarks = Landmarks(matrices, self._data, self._rank, run)

        def solve_path(number: int) -> list[Fit]:
            return landmarks.solve(*problems.pose(number), Cs, settings.tol, run)

        return matrices.function, run.map(solve_path, problems.numbers)

    def _function(self, gamma: float) -> KernelFunction:
        settings, sparse = self._settings, self._view.design.sparse
        return KernelFunction(
            name=settings.kernel,
            gamma=float(gamma),
            degree=int(settings.degree),
            coef0=float(settings.coef0),
            scaling=self._scaling,
            used_terms=np.unique([] if sparse is None else sparse.indices).astype(np.int64),
            sparse_centre=self._sparse_centre,
        )

    def _optimum(self, fits: list[Fit]) -> Optimum | None:
        if self._rank:
            return None
        certificates = [fit.certificate for fit in fits if fit.certificate]
        duals, gaps, violations, norms = np.reshape([c[:4] for c in certificates], (-1, 4)).T
        slacks = [each.slacks for each in certificates]
        width = int(self._data.row_numbers.max()) + 1
        return Optimum(duals, gaps, violations, norms, SparseRows.stacked(slacks, width))

    def _model(self, fits: list[Fit], function: KernelFunction | None, C: float) -> KernelModel:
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
            support=data.row_numbers[rows],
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
            return KernelColumns(self._data.row_numbers[rows])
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

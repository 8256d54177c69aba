"""A fitted kernel machine: weighted sums of kernel values against some training rows."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from surefit.core.errors import InputError
from surefit.core.stored import require, require_array, require_indices, stored
from surefit.learners.linear.model import LinearModel
from surefit.learners.multiclass import MarginModel, Reduction
from surefit.learners.svm.matrices.functions import KernelFunction
from surefit.learners.svm.matrices.matrix import ComputedMatrix, over_columns
from surefit.learners.svm.matrices.tiles import Mixtures
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.features import Features
from surefit.table.views.design import Design, DesignEncoder


@stored
class SparseRows:
    """A CSR matrix as plain data."""

    starts: Array
    positions: Array
    values: Array
    width: int

    def __post_init__(self) -> None:
        require_array(self.starts, np.int64, None)
        require_array(self.values, np.float64, None)
        require_array(self.positions, np.int64, len(self.values))
        require_indices(self.positions, self.width)
        steps = np.diff(self.starts, prepend=0, append=len(self.values))
        require(len(self.starts) and steps[0] == steps[-1] == 0 <= steps.min(), "rows overlap")

    @classmethod
    def of(cls, matrix: Any) -> "SparseRows":
        starts, positions = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
        return cls(starts, positions, matrix.data, int(matrix.shape[1]))

    @classmethod
    def stacked(cls, rows: Sequence[tuple[Array, ...]], width: int) -> "SparseRows":
        """From the positions and values of each row."""
        starts = np.cumsum([0, *(len(values) for _, values in rows)], dtype=np.int64)
        positions = np.concatenate([np.empty(0, np.int64), *(row[0] for row in rows)])
        return cls(starts, positions, np.concatenate([[], *(row[1] for row in rows)]), width)

    @property
    def n_rows(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def matrix(self) -> Any:
        cells = self.values, self.positions, self.starts
        return scipy.sparse.csr_array(cells, shape=(self.n_rows, self.width))


@stored
class SupportVectors:
    """Training rows in the user's units, and the kernel that compares new rows with them."""

    encoder: DesignEncoder
    function: KernelFunction
    dense: Array
    sparse: SparseRows | None
    needs_double: bool

    def __post_init__(self) -> None:
        require_array(self.dense, np.float64, None, len(self.function.scaling.centre))
        require(self.sparse is None or self.sparse.n_rows == len(self), "its vectors do not match")

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def design(self) -> Design:
        return Design(self.dense, None if self.sparse is None else self.sparse.matrix)

    @cached_property
    def _matrices(self) -> dict[type, ComputedMatrix]:
        return {}

    def mixed(self, features: Features, weights: SparseRows, run: Run) -> Array:
        """Each row of `weights` times the kernel values, as (rows of `features`, outputs)."""
        design = self.encoder.encode(features)
        require((design.sparse is None) == (self.sparse is None), "its columns do not match")
        sums = self._mixed(design, weights, np.float64 if self.needs_double else np.float32, run)
        if self.function.name == "poly" and not np.isfinite(sums).all():
            return self._mixed(design, weights, np.float64, run)
        return sums

    def _mixed(self, design: Design, weights: SparseRows, dtype: type, run: Run) -> Array:
        function = self.function
        if dtype not in self._matrices:
            points = function.points(self.design, dtype, run)
            self._matrices[dtype] = ComputedMatrix(function.link, points)
        matrix, others = self._matrices[dtype], function.points(design, dtype, run)
        if len(design.dense) == 1 and design.sparse is None:
            return np.asarray(weights.matrix @ matrix.lone_column(others).astype(np.float64))[None]
        rows, columns = np.arange(len(self)), np.arange(len(design.dense))
        mixtures = Mixtures(weights.starts, weights.positions, weights.values)
        sums = np.zeros((len(columns), weights.n_rows))

        def work(part: slice) -> None:
            matrix.add_mixtures(rows, mixtures, others, columns[part], sums[part])

        over_columns(work, len(columns), len(rows) * matrix.nanoseconds, run)
        return sums

    def hyperplanes(self, weights: SparseRows, intercepts: Array) -> LinearModel:
        """What a linear kernel's sums amount to."""
        scaling, centre = self.function.scaling, self.function.sparse_centre
        blocks = [weights.matrix @ ((self.dense - scaling.centre) * scaling.factor), intercepts]
        if self.sparse is not None:
            blocks.append((weights.matrix @ centre.subtracted_from(self.sparse.matrix)).toarray())
            blocks[1] = intercepts - centre.score(blocks[2], 0)
        return LinearModel(self.encoder, *scaling.unscaled(np.column_stack(blocks)))


@stored
class KernelColumns:
    """Under a precomputed kernel, the columns of X that belong to the support vectors."""

    columns: Array

    def __len__(self) -> int:
        return len(self.columns)

    def mixed(self, features: Features, weights: SparseRows, run: Run) -> Array:
        return np.ascontiguousarray((weights.matrix @ kernel_values(features).T[self.columns]).T)


def kernel_values(features: Features) -> Array:
    if not features.schema.is_all_numbers or features.has_missing_numbers:
        raise InputError("A precomputed kernel must be a dense matrix of numbers, none missing.")
    return features.numbers


@stored
class Optimum:
    """What the exact solver reached, with an entry or a row for each problem.

    `slacks` are over the training rows; in a duel they carry the sign of their row's class.
    """

    dual_objectives: Array
    duality_gaps: Array
    violations: Array
    squared_norms: Array
    slacks: SparseRows


@stored
class Tuning:
    """The validation loss (gammas, Cs) of each setting that was tried."""

    Cs: Array
    gammas: Array
    losses: Array


@stored
class KernelModel(MarginModel):
    """`weights` is (problems, basis). The basis is the training rows `support`, class by class.

    An approximate model has no `optimum`.
    """

    basis: SupportVectors | KernelColumns
    support: Array
    n_support: Array
    weights: SparseRows
    intercepts: Array
    reduction: Reduction | None
    C: float
    n_steps: Array
    optimum: Optimum | None
    tuning: Tuning | None = None
    note: str = ""

    def __post_init__(self) -> None:
        require(self.weights.width == len(self.basis), "its weights do not match its vectors")
        require_array(self.intercepts, np.float64, self.weights.n_rows)

    @property
    def caveat(self) -> str:
        return self.note

    @property
    def n_training_rows_held(self) -> int:
        return len(self.basis) if isinstance(self.basis, SupportVectors) else 0

    @cached_property
    def hyperplanes(self) -> LinearModel | None:
        if isinstance(self.basis, SupportVectors) and self.basis.function.name == "linear":
            return self.basis.hyperplanes(self.weights, self.intercepts)
        return None

    def margins(self, features: Features, run: Run) -> Array:
        if self.hyperplanes is not None:
            return self.hyperplanes.scores(features, run)
        margins = self.basis.mixed(features, self.weights, run)
        margins += self.intercepts
        return margins

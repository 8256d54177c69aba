"""Features as a network reads them: scaled numbers, their knots, and sparse terms."""

from functools import cached_property

import numpy as np

from surefit.core.errors import InputError
from surefit.core.stored import require, require_array, require_indices, stored
from surefit.learners.neural.kernels.blocks import SIDE
from surefit.learners.neural.kernels.inputs import KNOT_SLOTS, Inputs
from surefit.learners.neural.kernels.scaling import LARGEST_RAW_INPUT, Scaling, scale_rows
from surefit.runtime.kernel import Array, strided
from surefit.runtime.run import Run
from surefit.runtime.shards import blocks_for_threads
from surefit.table.features import Features
from surefit.table.views.design import Design, DesignEncoder

Terms = tuple[Array, ...]
_NO_TERMS: Terms = np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32)


@stored
class InputEncoder:
    """A dense term becomes `(value - centre) / scale`, with its far tails compressed.

    A knotted term also gets an input for each of its knots. The two knots around a value share a
    fixed total between them, so the first layer learns a piecewise-linear embedding of the term.
    """

    design: DesignEncoder
    centres: Array
    scales: Array
    compresses: bool
    knotted: Array
    # Ascending, and padded with infinity.
    knots: Array
    n_sparse_terms: int

    def __post_init__(self) -> None:
        require_array(self.centres, np.float64, None)
        require_array(self.scales, np.float64, len(self.centres))
        require_array(self.knotted, np.int64, None)
        require_indices(self.knotted, len(self.centres))
        require_array(self.knots, np.float32, len(self.knotted), KNOT_SLOTS)
        require(np.isfinite(self.knots[:, :2]).all(), "a number has too few knots")

    @cached_property
    def knot_arrays(self) -> tuple[Array, Array, Array]:
        """The fields of `Inputs` that describe the knots."""
        counts = np.isfinite(self.knots).sum(axis=1)
        return self.knots.copy(), self.knotted.copy(), np.cumsum([len(self.centres), *counts])

    @property
    def n_plain_inputs(self) -> int:
        return int(self.knot_arrays[-1][-1])

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling(self.centres.copy(), 1 / self.scales, bool(self.compresses))

    def sparse_terms(self, design: Design) -> Terms:
        """The design's sparse block in CSR form, once its shape is known to be the right one."""
        sparse, n_dense = design.sparse, len(self.centres)
        shapes = design.dense.shape[1], design.n_terms
        require(shapes == (n_dense, n_dense + self.n_sparse_terms), "its columns do not match")
        if sparse is None:
            return _NO_TERMS
        require_indices(sparse.indices, self.n_sparse_terms)
        require_in_range(np.abs(sparse.data).max(initial=0) <= LARGEST_RAW_INPUT)
        given = sparse.indptr, sparse.indices, sparse.data
        return tuple(part.astype(like.dtype) for part, like in zip(given, _NO_TERMS, strict=True))

    def encode(self, features: Features, run: Run) -> Inputs:
        return self.of_design(self.design.encode(features), run)

    def of_design(self, design: Design, run: Run) -> Inputs:
        terms = self.sparse_terms(design)
        dense = scaled(design.dense, self.scaling, run)
        return Inputs(dense, len(self.centres), *self.knot_arrays, *terms)


def require_in_range(is_in_range: bool) -> None:
    if not is_in_range:
        raise InputError(
            f"X holds a number beyond ±{LARGEST_RAW_INPUT:.0e} that is not standardised, which is "
            "too large for a network's float32 arithmetic. Rescale that column."
        )


def scaled(matrix: Array, scaling: Scaling, run: Run) -> Array:
    """The matrix as `Inputs.dense`."""
    result, cells = np.empty(matrix.size + SIDE, np.float32), strided(matrix)

    def fill(rows: slice) -> bool:
        own = result[rows.start * matrix.shape[1] :]
        return bool(scale_rows(cells, rows.start, rows.stop, scaling, own))

    blocks = blocks_for_threads(len(matrix), matrix.shape[1], run.threads)
    require_in_range(all(run.map(fill, blocks)))
    return result

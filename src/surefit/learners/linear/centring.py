"""Where terms are measured from, and in what units."""

from typing import Any

import numpy as np
import scipy.sparse

from surefit.core.stored import require, require_array, require_indices, stored
from surefit.runtime.kernel import Array
from surefit.runtime.parts import Absent, summed
from surefit.runtime.run import Run
from surefit.table.features import Features
from surefit.table.views.design import Design, DesignInParts, DesignView
from surefit.table.views.moments import Moments

# In a column with more zeros than this leaves, the mean is at most ten times the spread.
_FULL_SHARE = 0.99
_GLANCED_ROWS = 64


def standard_units(view: DesignView, moments: Moments, is_centred: bool) -> tuple[Array, Array]:
    """The centre and scale of each dense term."""
    centre = moments.mean * is_centred
    size = np.hypot(moments.spread, moments.mean - centre)
    # Scaled up, a rare level's indicator would escape any penalty and outweigh every other column.
    return centre, np.where((size > 0) & ~view.encoder.is_indicator(), size, 1.0)


@stored
class SparseCentre:
    """A typical value of each of those sparse columns that have a value in nearly every row.

    Such a column, a year beside some one-hot ones, can lie so far from zero that its products
    keep no digit of its spread. Being full already, it loses nothing by being centred.
    """

    columns: Array
    values: Array

    def __post_init__(self) -> None:
        require_array(self.columns, np.int64, None)
        require_array(self.values, np.float64, len(self.columns))

    @classmethod
    def of(cls, table: Design | Features, run: Run) -> "SparseCentre":
        if table.sparse is None:
            return UNCENTRED
        n_rows = table.sparse.shape[0]
        columns = np.flatnonzero(_column_counts(table, run) >= _FULL_SHARE * n_rows)
        if not len(columns):
            return UNCENTRED
        # A mean could be dragged far from all other rows by one outlier.
        glance = table.take(np.arange(0, n_rows, 1 + n_rows // _GLANCED_ROWS)).gathered(run)
        return cls(columns, np.median(glance.sparse[:, columns].toarray(), axis=0))

    def subtracted_from(self, sparse: Any) -> Any:
        if not len(self.columns):
            return sparse
        require(sparse is not None, "its columns do not match")
        n_rows, width = sparse.shape
        require_indices(self.columns, width)
        starts = np.arange(n_rows + 1) * len(self.columns)
        cells = np.tile(self.values, n_rows), np.tile(self.columns, n_rows), starts
        return sparse - scipy.sparse.csr_array(cells, shape=sparse.shape)

    def centred(self, design: Design, run: Run) -> Design:
        if not len(self.columns):
            return design
        if design.parts is None:
            return Design(design.dense, self.subtracted_from(design.sparse))
        parts = design.parts.build(SparseCentre.centred, self, design, run)
        # Solvers weigh their choices by the stored cells, which must be as many as in memory.
        n_stored = int(_column_counts(DesignInParts(*design, parts), run).sum())
        return DesignInParts(design.dense, Absent(design.sparse.shape, np.float64, n_stored), parts)

    def score(self, coefficients: Array, first_sparse: int) -> Array:
        """What these coefficients (last axis) make of the centre. Their intercept must lose it."""
        return np.asarray(coefficients[..., first_sparse + self.columns] @ self.values)


UNCENTRED = SparseCentre(np.empty(0, np.int64), np.empty(0))


@summed()
def _column_counts(table: Design | Features, run: Run) -> Array:
    return np.bincount(table.sparse.indices, minlength=table.sparse.shape[1])

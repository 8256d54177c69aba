"""The kernel functions, and rows as the points that they are evaluated on."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from surefit.core.stored import require, require_array, stored
from surefit.learners.linear.centring import UNCENTRED, SparseCentre
from surefit.learners.svm.matrices.tiles import EXPONENTIAL, POWER, TANH, Link, Points
from surefit.learners.svm.rows import Rows
from surefit.learners.svm.scaling import Scaling
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.views.design import Design
from surefit.table.views.moments import Moments

MOST_DEGREE = 100
_LINKS = {"linear": POWER, "poly": POWER, "rbf": EXPONENTIAL, "sigmoid": TANH}


@stored
class KernelFunction:
    """A kernel on scaled rows. `used_terms` are the sparse terms that some training row has."""

    name: str
    gamma: float
    degree: int
    coef0: float
    scaling: Scaling
    used_terms: Array
    # Slower, but rounding then stays small for rows far from the centre.
    by_differences: bool = False
    sparse_centre: SparseCentre = UNCENTRED

    def __post_init__(self) -> None:
        require(self.name in _LINKS and 0 <= self.degree <= MOST_DEGREE, "its kernel is unknown")
        require_array(self.used_terms, np.int64, None)

    @cached_property
    def link(self) -> Link:
        return Link(
            _LINKS[self.name],
            1 if self.name == "linear" else int(self.degree),
            bool(self.by_differences),
        )

    @cached_property
    def _stretch(self) -> float:
        """What points are multiplied by, so that their product carries gamma."""
        return math.sqrt({"linear": 1, "rbf": 2 * self.gamma}.get(self.name, self.gamma))

    @cached_property
    def _stretched(self) -> Scaling:
        return Scaling(self.scaling.centre, self.scaling.factor * self._stretch)

    def points(self, design: Design, dtype: Any, run: Run) -> Points:
        dense = np.empty(design.dense.shape, dtype)
        sparse = self.sparse_centre.subtracted_from(design.sparse)
        self._stretched.fill(design.dense, dense, run)
        rows = Rows.of(dense, None if sparse is None else sparse * self._stretch)
        if self.name == "rbf":
            multiplied = rows._replace(dense=dense[:, :0].copy()) if self.by_differences else rows
            offsets = multiplied.squared_lengths() / -2
        else:
            offsets = np.full(len(dense), 0.0 if self.name == "linear" else self.coef0 / 2)
        if sparse is not None:
            rows = Rows.of(dense, self._on_used_terms(rows))
        # Past the range of single precision, a point is simply infinitely far away.
        with np.errstate(over="ignore"):
            return Points(rows, offsets.astype(dtype))

    def _on_used_terms(self, rows: Rows) -> Any:
        """Renumbering keeps a panel small, however wide the matrix is."""
        terms = np.searchsorted(self.used_terms, rows.terms)
        is_used = np.append(self.used_terms, -1)[terms] == rows.terms
        starts = np.append(0, np.cumsum(is_used))[rows.starts]
        shape = (len(rows.dense), len(self.used_terms))
        return scipy.sparse.csr_array((rows.values[is_used], terms[is_used], starts), shape=shape)

    def error_scale(self, points: Points) -> float:
        """About the largest error in an entry, in units of the precision's rounding."""
        with np.errstate(over="ignore", invalid="ignore"):
            square, offset = points.rows.squared_lengths().max(), np.abs(points.offsets).max()
            argument = (np.sqrt(square) if self.by_differences else square) + 2 * offset
            if self.link.kind == POWER:
                return float(self.link.degree * argument**self.link.degree)
        return float(1 + argument)


def total_variance(design: Design, weights: Array, moments: Moments, scaling: Scaling) -> float:
    """The number of terms times the variance of all their values together."""
    means = (moments.mean - scaling.centre) * scaling.factor
    within = float(np.sum((moments.spread * scaling.factor) ** 2))
    if design.sparse is not None:
        shares = weights / weights.sum()
        sparse_means = design.sparse.T @ shares
        within += float(shares @ design.sparse.power(2).sum(axis=1) - sparse_means @ sparse_means)
        means = np.append(means, sparse_means)
    return within + len(means) * float(means.var()) if len(means) else 0.0

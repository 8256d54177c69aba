"""A fitted linear model, and what it keeps in order to describe itself. None of it is a row."""

from functools import cached_property

import numpy as np

from surefit.core.stored import require, require_array, require_indices, stored
from surefit.learners.linear.products import add_dense_product
from surefit.learners.model import Model
from surefit.runtime.kernel import Array, strided
from surefit.runtime.run import Run
from surefit.runtime.shards import blocks_for_threads
from surefit.table.features import Features
from surefit.table.views.design import DesignEncoder

_NANOSECONDS_PER_CELL = 0.6
_FEW_ROWS = 100


@stored
class Penalty:
    """`name` is the setting, "alpha" or "C". After cross-validation, `tried` has its `losses`.

    `spreads` are those of the dense terms, by which their coefficients can be compared.
    """

    name: str
    value: float
    l1_ratio: float
    is_standardised: bool
    spreads: Array
    tried: Array | None = None
    losses: Array | None = None


@stored
class Inference:
    """What classical standard errors and tests need, in standard units: squares of the user's
    may overflow.

    estimated: the positions, among the intercept and then the terms, that have an estimate.
    root: root @ root.T is the inverse curvature of the loss in those coefficients, with the dense
        terms less `centre` and over `scale`. With several classes it runs through each class but
        the first.
    loss, null_loss: for each target the sum of squared errors in its `unit`, or for all classes the
        sum of log losses; and the same with no term but the intercept.
    unbounded: the positions whose best coefficient is infinite, because they separate classes.
    """

    estimated: Array
    centre: Array
    scale: Array
    unit: Array
    root: Array
    n_rows: int
    sum_of_log_weights: float
    loss: Array
    null_loss: Array
    unbounded: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        require_array(self.estimated, np.int64, None)
        require_array(self.centre, np.float64, None)
        require_array(self.scale, np.float64, len(self.centre))
        require_array(self.unit, np.float64, len(self.loss))
        require_array(self.root, np.float64, len(self.root), len(self.root))

    def of_estimated(self, dense: Array, otherwise: float) -> Array:
        """A value for each estimated position, from those of the dense terms."""
        padded = np.concatenate([[otherwise], dense, [otherwise]])
        return padded[np.minimum(self.estimated, len(dense) + 1)]


@stored
class LinearModel(Model):
    """`coefficients` is (outputs, terms), in the user's units.

    aliased: the terms that earlier ones add up to.
    warning, remarks: what is amiss with the fit, and what else its summary should say.
    """

    encoder: DesignEncoder
    coefficients: Array
    intercepts: Array
    has_intercept: bool = True
    penalty: Penalty | None = None
    inference: Inference | None = None
    aliased: tuple[int, ...] = ()
    n_steps: int = 1
    loss_history: Array | None = None
    warning: str = ""
    remarks: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require_array(self.intercepts, np.float64, None)
        require_array(self.coefficients, np.float64, len(self.intercepts), None)
        if self.inference is not None:
            require_indices(self.inference.estimated, 1 + self.coefficients.shape[1])
            require(
                len(self.inference.centre) <= self.coefficients.shape[1], "its terms do not match"
            )

    @property
    def caveat(self) -> str:
        return self.warning

    @cached_property
    def _by_term(self) -> Array:
        return np.ascontiguousarray(self.coefficients.T)

    def scores(self, features: Features, run: Run) -> Array:
        dense, sparse = self.encoder.encode(features)
        n_dense = dense.shape[1]
        require(n_dense <= len(self._by_term), "its terms do not match")
        if sparse is None:
            scores = self._of_dense(dense, run)
        else:
            scores = sparse @ self._by_term[n_dense:]
            if n_dense:
                scores += self._of_dense(dense, run)
        scores += self.intercepts
        return scores

    def _of_dense(self, dense: Array, run: Run) -> Array:
        n_rows, n_dense = dense.shape
        scores, slopes = np.empty((n_rows, len(self.intercepts))), self._by_term[:n_dense]

        def score(rows: slice) -> None:
            if dense.dtype == np.float32 and len(self.intercepts) == 1 and n_rows > _FEW_ROWS:
                # NumPy would first copy the rows to widen them.
                scores[rows] = 0
                known = strided(dense), rows.start, np.zeros(n_dense), slopes[:, 0].copy()
                add_dense_product(*known, scores.reshape(-1)[rows])
            else:
                np.matmul(dense[rows], slopes, out=scores[rows])

        run.map(score, blocks_for_threads(n_rows, _NANOSECONDS_PER_CELL * slopes.size, run.threads))
        return scores

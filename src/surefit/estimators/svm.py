"""Support vector machines."""

from typing import Any

import numpy as np
import scipy.sparse

from surefit.estimators.base import MarginClassifier, Regressor
from surefit.estimators.hyperplanes import Hyperplanes
from surefit.learners.svm.kernel.fit import fit_kernel_machine
from surefit.learners.svm.kernel.model import KernelModel, Optimum, SparseRows, SupportVectors
from surefit.learners.svm.linear.fit import LinearMachine, fit_linear_machine
from surefit.learners.svm.settings import (
    LinearSVCSettings,
    LinearSVRSettings,
    SVCSettings,
    SVRSettings,
)
from surefit.runtime.kernel import Array


class _KernelMachine(Hyperplanes):
    """With more than two classes, a figure has an entry for each pair of them."""

    learn = fit_kernel_machine
    model_: KernelModel
    shape_fit_: tuple[int, int]
    kernel: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        if self.kernel == "precomputed":
            given = tags.input_tags
            given.pairwise, given.sparse, given.allow_nan, given.string = True, False, False, False
        return tags

    def _supervision(self, table: Any, *others: Any) -> Any:
        *read, learned = super()._supervision(table, *others)  # type: ignore[misc]
        return *read, learned | {"shape_fit_": tuple(table.shape)}

    @property
    def _vectors(self) -> SupportVectors:
        if not isinstance(self.model_.basis, SupportVectors):
            raise AttributeError("A precomputed kernel has no vectors or gamma. See support_.")
        return self.model_.basis

    @property
    def _optimum(self) -> Optimum:
        if self.model_.optimum is None:
            raise AttributeError("An approximate model has no exact optimum. Fit with rank=None.")
        return self.model_.optimum

    @property
    def _sign(self) -> int:
        """scikit-learn turns its pairs round when there are more than two classes."""
        return -1 if len(self.model_.n_support) > 2 else 1

    def _by_opponent(self, by_pair: SparseRows) -> Array:
        """Values (pairs, rows), signed by their row's class, as (other classes, rows)."""
        reduction = self.model_.reduction
        if reduction is None or reduction.n_classes == 2:
            return np.asarray(by_pair.matrix.toarray())
        first, second = np.repeat(reduction.pairs, np.diff(by_pair.starts), axis=0).T
        table = np.zeros((reduction.n_classes - 1, by_pair.width))
        table[np.where(by_pair.values > 0, first, second - 1), by_pair.positions] = by_pair.values
        return table

    @property
    def is_approximate_(self) -> bool:
        """Whether the low-rank mode was used. Its support vectors are then its random landmarks."""
        return self.model_.optimum is None

    @property
    def support_(self) -> Array:
        """The row numbers of the support vectors, class by class."""
        return self.model_.support

    @property
    def n_support_(self) -> Array:
        return self.model_.n_support

    @property
    def support_vectors_(self) -> Any:
        """The support vectors in the user's units, with a column for each of `terms_`."""
        dense, sparse = self._vectors.design
        if sparse is None:
            return dense
        return scipy.sparse.hstack([scipy.sparse.csr_array(dense), sparse], format="csr")

    @property
    def terms_(self) -> list[str]:
        return self._vectors.encoder.term_names(self.schema_)

    @property
    def dual_coef_(self) -> Array:
        """Each support vector's multiplier times its sign, laid out as in scikit-learn."""
        if self.is_approximate_ and self._sign < 0:
            return np.asarray(-self.model_.weights.matrix.toarray())
        return self._sign * self._by_opponent(self.model_.weights)

    @property
    def coef_(self) -> Array:
        """w in the user's units, for the linear kernel."""
        if self.model_.hyperplanes is None:
            raise AttributeError("Only the linear kernel has coef_.")
        return self._sign * self.model_.hyperplanes.coefficients

    @property
    def intercept_(self) -> Array:
        return self._sign * (self.model_.hyperplanes or self.model_).intercepts

    @property
    def slacks_(self) -> Array:
        """How far each training row is inside its margin, or outside the tube.

        With more than two classes it has a row for each other class, as `dual_coef_` has.
        """
        slacks = np.abs(self._by_opponent(self._optimum.slacks))
        slacks = np.pad(slacks, [(0, 0), (0, self.shape_fit_[0] - slacks.shape[1])])
        return slacks[0] if len(slacks) == 1 else slacks

    @property
    def margin_width_(self) -> Any:
        """2 / |w| in the kernel's feature space, which is built on the standardised columns."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._for_each(2 / np.sqrt(self._optimum.squared_norms))

    @property
    def dual_objective_(self) -> Any:
        return self._for_each(self._optimum.dual_objectives)

    @property
    def duality_gap_(self) -> Any:
        """The primal objective minus the dual: neither is further than this from the optimum."""
        return self._for_each(self._optimum.duality_gaps)

    @property
    def optimality_gap_(self) -> Any:
        """The largest violation of the optimality conditions that is left. `tol` bounds it."""
        return self._for_each(self._optimum.violations)

    @property
    def n_iter_(self) -> Any:
        return self.model_.n_steps if self.model_.reduction else int(self.model_.n_steps[0])

    @property
    def C_(self) -> float:
        return self.model_.C

    @property
    def gamma_(self) -> float:
        return self._vectors.function.gamma

    @property
    def cv_results_(self) -> dict[str, Array]:
        """Each C and gamma that was tried, with its held-out error rate or mean squared error."""
        if (tuning := self.model_.tuning) is None:
            raise AttributeError('Nothing was tuned. Set C or gamma to "cv" or to a list.')
        Cs, gammas = np.meshgrid(tuning.Cs, tuning.gammas)
        return {"C": Cs.ravel(), "gamma": gammas.ravel(), "loss": tuning.losses.ravel()}


class SVC(_KernelMachine, MarginClassifier, SVCSettings):
    """A support vector classifier with a kernel; one for each pair if there are more classes.

    It gives margins. For probabilities, wrap it in `CalibratedClassifier`.
    """


class SVR(_KernelMachine, Regressor, SVRSettings):
    """Support vector regression with a kernel: errors within epsilon cost nothing."""


class _LinearMachine(Hyperplanes):
    learn = fit_linear_machine
    model_: LinearMachine

    @property
    def n_iter_(self) -> int:
        return self.model_.n_steps


class LinearSVC(_LinearMachine, MarginClassifier, LinearSVCSettings):
    """A linear support vector classifier for tall or sparse tables; one class against the rest."""


class LinearSVR(_LinearMachine, Regressor, LinearSVRSettings):
    """Linear support vector regression for tall or sparse tables."""

    @property
    def coef_(self) -> Array:
        return np.asarray(super().coef_[0])

"""What boosting minimises: the loss, on a target brought to a safe scale, and any constraints."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from surefit.core import losses
from surefit.core.errors import InputError, quoted, unknown_name
from surefit.core.floats import power_of_two_near
from surefit.core.losses import Loss
from surefit.learners.boosting.settings import BoostingRegressorSettings, BoostingSettings
from surefit.runtime.kernel import Array
from surefit.table.dataset import Dataset


class Objective(NamedTuple):
    """Trees are fitted to the target divided by `unit`, so that float32 gradients always do."""

    loss: Loss
    unit: float = 1.0

    @property
    def largest_step(self) -> float:
        """The bound on a leaf's Newton step, for the losses whose curvature can vanish."""
        is_logarithmic = self.loss.kind in (losses.LOGISTIC, losses.SOFTMAX, losses.POISSON)
        return 4.0 if is_logarithmic else np.inf

    def leaf_rows(self, usual: int) -> int:
        """Rows that a leaf should have. A quantile needs enough to put 10 beyond it."""
        if self.loss.kind != losses.QUANTILE:
            return usual
        return round(10 / min(self.loss.parameter, 1 - self.loss.parameter))

    def target_and_weights(
        self, data: Dataset, mean_weight: float | None = None
    ) -> tuple[Array, Array]:
        weights = data.weights / (mean_weight or data.weights.mean())
        if mean_weight is not None and (weights == 1).all():
            weights = _ones(len(weights).bit_length())[: len(weights)]
        return data.target / self.unit, weights

    def base(self, data: Dataset) -> Array:
        target = data.target if data.n_classes else data.target / self.unit
        return losses.best_constant(self.loss, target, data.weights, data.n_classes)

    def in_target_units(self, loss: Array) -> Array:
        with np.errstate(over="ignore"):
            return loss * self.unit * (1.0 if self.loss.kind == losses.QUANTILE else self.unit)


@lru_cache(maxsize=2)
def _ones(n_bits: int) -> Array:
    """The parts of an unweighted table share their weights, which saves a twelfth of the memory."""
    return np.ones(1 << n_bits)


def objective_for(data: Dataset, settings: BoostingSettings) -> Objective:
    if data.n_classes:
        return Objective(losses.default_loss(data.n_classes))
    if not isinstance(settings, BoostingRegressorSettings) or settings.loss == "squared_error":
        return Objective(Loss(losses.SQUARED), float(power_of_two_near(np.ptp(data.target / 2))))
    if settings.loss == "poisson":
        if data.target.min() < 0 or not data.target.any():
            raise InputError("The Poisson loss needs a target of counts: none below 0, some above.")
        return Objective(Loss(losses.POISSON))
    distances = np.abs(data.target - losses.weighted_quantile(data.target, data.weights, 0.5))
    spread = (
        losses.weighted_quantile(distances, data.weights, 0.5) or float(distances.mean()) or 1.0
    )
    unit = float(power_of_two_near(spread))
    if settings.loss == "huber":
        return Objective(Loss(losses.HUBER, (settings.huber_delta or spread) / unit), unit)
    level = float(settings.quantile) if settings.loss == "quantile" else 0.5
    return Objective(Loss(losses.QUANTILE, level), unit)


def number_directions(data: Dataset, constraints: Any) -> Array:
    """The direction (1, -1 or 0) of each of the schema's numeric features."""
    schema = data.features.schema
    if constraints is None:
        return np.zeros(len(schema.numbers), np.int64)
    kinds = {column.name: column.kind for column in schema.columns}
    if data.n_classes > 2 or schema.sparse_width:
        raise InputError("Monotone constraints need dense columns, and two classes or regression.")
    if not isinstance(constraints, Mapping):
        if np.shape(constraints) != (len(kinds),):
            raise InputError(f"monotonic_cst needs column names, or {len(kinds)} directions.")
        constraints = dict(zip(kinds, constraints, strict=True))
    for name, direction in constraints.items():
        if name not in kinds:
            raise unknown_name("column", name, kinds)
        if direction not in (-1, 0, 1):
            raise InputError(f"The direction of {quoted(name)} must be 1, -1 or 0.")
        if direction and kinds[name] not in ("number", "constant"):
            raise InputError(f"Column {quoted(name)} is no number, so it has no direction.")
    return np.array([constraints.get(number.column, 0) for number in schema.numbers], np.int64)

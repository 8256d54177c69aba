"""What a network minimises: the loss, on a target brought to unit scale."""

import numpy as np

from surefit.core import losses
from surefit.core.errors import InputError
from surefit.core.losses import Loss
from surefit.core.stored import require, require_array, stored
from surefit.learners.neural.kernels.workspace import Examples
from surefit.learners.neural.settings import NetworkSettings
from surefit.learners.neural.view import size_of_constants
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset
from surefit.table.views.moments import column_moments

_KINDS = {
    "squared_error": losses.SQUARED,
    "absolute_error": losses.QUANTILE,
    "quantile": losses.QUANTILE,
    "huber": losses.HUBER,
    "poisson": losses.POISSON,
}


@stored
class NetworkObjective:
    """The network learns `(target - centre) / scale`. Classes have a centre of 0, a scale of 1.

    Weights are relative to the first rows' mean, so that they compare across `partial_fit` calls.
    """

    kind: int
    parameter: float
    centres: Array
    scales: Array
    mean_weight: float

    def __post_init__(self) -> None:
        require(self.kind in range(losses.POISSON + 1), "a loss is of no known kind")
        require_array(self.centres, np.float64, None)
        require_array(self.scales, np.float64, len(self.centres))

    def examples(self, data: Dataset) -> Examples:
        targets = data.target.reshape(data.n_rows, -1).T
        if len(targets) != len(self.centres):
            raise InputError(f"y has {len(targets)} columns, but it had {len(self.centres)}.")
        if self.kind == losses.POISSON and targets.min() < 0:
            raise InputError("The Poisson loss needs a target of counts: none below 0.")
        scaled = np.ascontiguousarray((targets - self.centres[:, None]) / self.scales[:, None])
        loss = Loss(int(self.kind), float(self.parameter))
        return Examples(loss, scaled, data.weights / self.mean_weight)

    def predictions(self, scores: Array) -> Array:
        """Scores (rows, outputs) in the target's units."""
        if self.kind in (losses.LOGISTIC, losses.SOFTMAX):
            return scores
        return (
            np.exp(scores) if self.kind == losses.POISSON else scores
        ) * self.scales + self.centres

    def in_target_units(self, loss: Array) -> Array:
        """Losses in the target's units. Several targets have no common one, and stay scaled."""
        if len(self.scales) > 1 or self.kind == losses.POISSON:
            return loss
        with np.errstate(over="ignore"):
            return loss * self.scales ** (1 if self.kind == losses.QUANTILE else 2)


def objective_for(data: Dataset, settings: NetworkSettings, run: Run) -> NetworkObjective:
    mean_weight = float(data.weights.mean())
    if data.n_classes:
        return NetworkObjective(
            *losses.default_loss(data.n_classes), np.zeros(1), np.ones(1), mean_weight
        )
    name, targets = getattr(settings, "loss", "squared_error"), data.target.reshape(data.n_rows, -1)
    parameter = {"quantile": getattr(settings, "quantile", 0.5), "huber": 1.0}.get(name, 0.5)
    centres, scales = np.zeros(targets.shape[1]), np.ones(targets.shape[1])
    if settings.standardize:
        moments = column_moments(targets, data.weights, run)
        deviations = np.where(moments.spread > 0, moments.spread, size_of_constants(moments.mean))
        if name == "poisson":
            scales = size_of_constants(moments.mean)
        elif name == "squared_error":
            centres, scales = moments.mean, deviations
        else:
            # Outliers are the reason for these losses, so they must not set the scale.
            centres = np.median(targets, axis=0)
            spreads = np.median(np.abs(targets - centres), axis=0)
            scales = np.where(spreads > 0, 1.4826 * spreads, deviations)
    return NetworkObjective(_KINDS[name], float(parameter), centres, scales, mean_weight)


def best_constants(examples: Examples, n_classes: int) -> Array:
    """The score of each output that is best when no feature is known."""
    targets = examples.targets.astype(np.int64) if n_classes else examples.targets
    # Counts that are all zero have no best logarithm.
    with np.errstate(divide="ignore"):
        best = [
            losses.best_constant(examples.loss, t, examples.weights, n_classes) for t in targets
        ]
    return np.nan_to_num(np.concatenate(best), neginf=-10.0)

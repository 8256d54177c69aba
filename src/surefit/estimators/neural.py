"""Multi-layer perceptrons."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from surefit.estimators.base import Classifier, Regressor
from surefit.figures.training import loss_figure
from surefit.learners.neural.fit import continue_network, fit_network
from surefit.learners.neural.kernels.network import BIAS
from surefit.learners.neural.model import NetworkModel
from surefit.learners.neural.settings import NetworkRegressorSettings, NetworkSettings
from surefit.learners.neural.summary import summarise
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset


class _Network:
    learn = fit_network
    model_: NetworkModel

    @property
    def n_parameters_(self) -> int:
        """The weights, biases, gains and embeddings that were learned."""
        return sum(self.model_.architecture.layer_parameters)

    @property
    def coefs_(self) -> list[Array]:
        """The weights into each layer, as (sources, units). Sparse terms come last in the first."""
        shape, parameters = self.model_.architecture, self.model_.parameters
        first, *others = (shape.weights(parameters, at) for at in range(1, len(shape.widths)))
        return [np.vstack([first, shape.sparse_weights(parameters)]), *others]

    @property
    def intercepts_(self) -> list[Array]:
        shape, parameters = self.model_.architecture, self.model_.parameters
        return [shape.unit_values(parameters, at, BIAS) for at in range(1, len(shape.widths))]

    @property
    def n_iter_(self) -> int:
        """The epochs that were run."""
        return len(self.loss_curve_)

    @property
    def best_epoch_(self) -> int:
        """The epoch whose weights the model has, counted from 1."""
        return self.model_.record.best_epoch

    @property
    def loss_curve_(self) -> Array:
        """The mean loss of each epoch's batches: with dropout, and without penalties."""
        return self.model_.record.training_losses

    @property
    def validation_loss_(self) -> Array:
        """The held-out loss after each epoch; empty without early stopping."""
        return self.model_.record.validation_losses

    def summary(self) -> str:
        """A table of the layers, with their units and parameters."""
        return summarise(self.model_)

    def plot(self) -> Any:
        """A Plotly figure of the training and validation loss by epoch."""
        curves = {"training": self.loss_curve_, "validation": self.validation_loss_}
        kept = self.best_epoch_ if len(self.validation_loss_) else None
        return loss_figure(curves, "epoch", kept=kept)

    def _learn_more(self: Any, data: Dataset, learned: dict[str, Any]) -> None:
        earlier = vars(self).get("model_")
        model = continue_network(earlier, data, self, Run.on(self.n_jobs))
        vars(self).update(learned, schema_=data.features.schema, model_=model)
        if model.record.n_recoveries > (earlier.record.n_recoveries if earlier else 0):
            warnings.warn(model.caveat, ConvergenceWarning, stacklevel=3)


class MLPClassifier(_Network, Classifier, NetworkSettings):
    """A multi-layer perceptron for classes, minimising the log loss."""

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from these rows for one epoch, going on from earlier calls or from `fit`.

        The first call fixes the columns, their levels and scaling, and the `classes`: every label
        that `y` will ever hold. It may leave them out if its own `y` holds them all.
        """
        self._learn_more(*self._batch(X, y, sample_weight, classes))
        return self


class MLPRegressor(_Network, Regressor, NetworkRegressorSettings):
    """A multi-layer perceptron for one amount or several."""

    takes_several_targets = True

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows for one epoch, going on from earlier calls or from `fit`.

        The first call fixes the columns, their levels and scaling, and the scaling of the target.
        """
        self._learn_more(*self._batch(X, y, sample_weight))
        return self

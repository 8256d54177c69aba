"""The stored network."""

from functools import cached_property

import numpy as np

from surefit.core.losses import SOFTMAX
from surefit.core.stored import require, require_array, stored
from surefit.learners.model import Model
from surefit.learners.neural.architecture import Architecture
from surefit.learners.neural.encoder import InputEncoder
from surefit.learners.neural.objective import NetworkObjective
from surefit.learners.neural.prediction import Predictor
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.features import Features


@stored
class TrainingRecord:
    """
    training_losses: the mean loss of each epoch's batches, as they were met.
    validation_losses: the held-out loss after each epoch; empty without early stopping.
    best_epoch: the epoch whose parameters were kept, counted from 1.
    n_recoveries: how often training diverged and was resumed at a lower rate.
    """

    training_losses: Array
    validation_losses: Array
    best_epoch: int
    n_recoveries: int
    was_cut_short: bool


@stored
class OptimiserMemory:
    """What `partial_fit` needs to go on where it left off."""

    averages: Array
    n_steps: int


@stored
class NetworkModel(Model):
    encoder: InputEncoder
    architecture: Architecture
    objective: NetworkObjective
    parameters: Array
    record: TrainingRecord
    memory: OptimiserMemory | None = None

    def __post_init__(self) -> None:
        shape, encoder, objective = self.architecture, self.encoder, self.objective
        kinds = Architecture, InputEncoder, NetworkObjective
        require(
            all(map(isinstance, (shape, encoder, objective), kinds)), "a part is of a wrong kind"
        )
        require_array(self.parameters, np.float32, shape.n_cells)
        require(np.isfinite(self.parameters).all(), "a weight is not finite")
        n_targets = 1 if objective.kind == SOFTMAX else shape.n_outputs
        require(
            (encoder.n_plain_inputs, encoder.n_sparse_terms, len(objective.scales))
            == (shape.n_plain_inputs, shape.n_terms, n_targets),
            "its layers do not match its columns",
        )

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.encoder, self.architecture, self.parameters)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def scores(self, features: Features, run: Run) -> Array:
        return self.objective.predictions(self._predictor.scores(features, run))

    @property
    def caveat(self) -> str:
        if self.record.was_cut_short:
            return f"Time ran out in epoch {len(self.record.training_losses)}."
        if self.record.n_recoveries:
            return (
                "Training diverged, and went on from earlier weights at a lower rate. A lower "
                "learning_rate_init avoids that."
            )
        return ""

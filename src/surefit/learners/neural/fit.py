"""From a dataset to a model: a whole fit with early stopping, or one more epoch."""

from dataclasses import replace

import numpy as np

from surefit.core.losses import SOFTMAX
from surefit.core.stored import require
from surefit.learners.neural import plan
from surefit.learners.neural.epochs import Epochs
from surefit.learners.neural.initial import initial_parameters
from surefit.learners.neural.kernels.inputs import Inputs
from surefit.learners.neural.model import NetworkModel, OptimiserMemory, TrainingRecord
from surefit.learners.neural.objective import best_constants, objective_for
from surefit.learners.neural.settings import NetworkSettings
from surefit.learners.neural.training import Trainer
from surefit.learners.neural.view import inputs_view
from surefit.runtime.memory import aligned
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset

_NO_LOSSES = np.zeros(0)


def fit_network(
    data: Dataset, settings: NetworkSettings, run: Run, row_visits: int = 3_000_000
) -> NetworkModel:
    """`row_visits` sets the numbers of epochs and of starts, where the settings leave them open."""
    split = plan.validation_split(data, settings, run)
    training, held_out = (data, None) if split is None else split
    n_epochs = plan.count_epochs(training.n_rows, settings, row_visits)
    n_starts = plan.count_starts(training.n_rows, n_epochs, settings, row_visits)
    best, least_loss = None, np.inf
    for start in range(n_starts):
        model, inputs = _untrained(training, settings, run, start)
        epochs = Epochs(model, training, inputs, settings, run, n_epochs)
        validation = None if held_out is None else _Validation(held_out, model, run)
        model = _trained(model, epochs, n_epochs, validation, settings, run)
        if n_starts == 1:
            return model
        loss = min(validation.losses) if validation else epochs.training_loss()
        if best is None or loss < least_loss:
            best, least_loss = model, loss
        if run.should_wrap_up:
            break
    assert best is not None
    return best


def _trained(
    model: NetworkModel,
    epochs: Epochs,
    n_epochs: int,
    validation: "_Validation | None",
    settings: NetworkSettings,
    run: Run,
) -> NetworkModel:
    losses = []
    for epoch in range(1, n_epochs + 1):
        losses.append(epochs.run_one())
        run.report(f"epoch {epoch}")
        if validation is not None:
            validation.follow(epochs.trainer, plan.share_in_average(epoch, n_epochs, settings))
            if epoch - validation.best_epoch >= settings.n_iter_no_change:
                break
        if run.should_wrap_up:
            break
    record = TrainingRecord(
        model.objective.in_target_units(np.array(losses)),
        model.objective.in_target_units(np.array(validation.losses if validation else [])),
        validation.best_epoch if validation else len(losses),
        epochs.n_recoveries,
        was_cut_short=run.should_wrap_up and not epochs.trainer.has_finished,
    )
    parameters = validation.best if validation else epochs.parameters
    return replace(model, parameters=parameters, record=record)


def continue_network(
    model: NetworkModel | None, data: Dataset, settings: NetworkSettings, run: Run
) -> NetworkModel:
    """One more epoch, on these rows. The first ones that a model sees also fix its scaling."""
    if model is None:
        model, inputs = _untrained(data, settings, run)
    else:
        plan.require_same_network(model.architecture, settings)
        if model.objective.kind == SOFTMAX:
            require(model.architecture.n_outputs == data.n_classes, "its classes do not match")
        inputs = model.encoder.encode(data.features, run)
    epochs = Epochs(model, data, inputs, settings, run, None)
    loss = model.objective.in_target_units(np.array([epochs.run_one()]))
    losses = np.append(model.record.training_losses, loss)
    record = TrainingRecord(
        losses, model.record.validation_losses, len(losses), epochs.n_recoveries, False
    )
    memory = OptimiserMemory(epochs.trainer.memory, epochs.trainer.n_steps)
    return replace(model, parameters=epochs.parameters, record=record, memory=memory)


def _untrained(
    data: Dataset, settings: NetworkSettings, run: Run, start: int = 0
) -> tuple[NetworkModel, Inputs]:
    n_pieces = plan.count_pieces(data, settings)
    encoder, inputs = inputs_view(data, run, bool(settings.standardize), n_pieces)
    objective = objective_for(data, settings, run)
    base = best_constants(objective.examples(data), data.n_classes)
    architecture = plan.architecture_for(encoder, len(base), settings)
    parameters = initial_parameters(architecture, inputs, base, [data.rule.seed, start])
    if not np.ptp(data.target, axis=0).any() and not data.n_classes:
        # The biases fit a constant target exactly, and random weights could only spoil that.
        architecture.set_weights(parameters, len(architecture.widths) - 1, np.zeros((1, 1)))
    record = TrainingRecord(_NO_LOSSES, _NO_LOSSES, 0, 0, False)
    return NetworkModel(encoder, architecture, objective, parameters, record), inputs


class _Validation:
    """Follows the loss on held-out rows epoch by epoch, and keeps the best parameters."""

    def __init__(self, data: Dataset, model: NetworkModel, run: Run) -> None:
        inputs, examples = model.encoder.encode(data.features, run), model.objective.examples(data)
        self._rows = inputs, examples, np.arange(data.n_rows)
        self._average, self.best = (aligned(model.parameters.shape, np.float32) for _ in range(2))
        self.losses: list[float] = []
        self.best_epoch = 0

    def follow(self, trainer: Trainer, share_in_average: float) -> None:
        # In this form the average of a constant is exact, as the inputs' usual values must stay.
        self._average += share_in_average * (trainer.parameters - self._average)
        self.losses.append(trainer.loss(self._average, *self._rows))
        if not self.best_epoch or self.losses[-1] < self.losses[self.best_epoch - 1]:
            self.best[:], self.best_epoch = self._average, len(self.losses)

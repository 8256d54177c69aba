"""Passes over shuffled rows. One that diverges is undone, and tried again at a lower rate."""

from functools import partial

import numpy as np

from surefit.core.errors import InputError
from surefit.learners.neural import plan
from surefit.learners.neural.kernels.blocks import aligned_copy
from surefit.learners.neural.kernels.inputs import Inputs
from surefit.learners.neural.model import NetworkModel
from surefit.learners.neural.settings import NetworkSettings
from surefit.learners.neural.training import Trainer
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset

# A loss has diverged if it is above this, and this many times the first network's.
_DIVERGED = 20
_MOST_RECOVERIES = 12
_PROBE_ROWS = 32


class Epochs:
    """Trains on from `model`. `parameters` are those after the last sound epoch."""

    def __init__(
        self,
        model: NetworkModel,
        data: Dataset,
        inputs: Inputs,
        settings: NetworkSettings,
        run: Run,
        n_epochs: int | None,
    ) -> None:
        # Read-only parameters, as a file may give, would compile the kernels a second time.
        self._first_parameters = np.require(model.parameters, requirements="W")
        self.parameters = aligned_copy(model.parameters)
        self._inputs, self._examples = inputs, model.objective.examples(data)
        self.n_recoveries = model.record.n_recoveries
        batch_size = plan.batch_size_for(data.n_rows, settings)
        n_batches = -(-data.n_rows // batch_size)
        self._rules_after = partial(plan.rules_for, settings, n_batches, n_epochs, data.rule.seed)
        rules = self._rules_after(self.n_recoveries)
        trainer = Trainer(model.architecture, model.parameters, rules, batch_size, run)
        if model.memory is not None:
            trainer.memory[:], trainer.n_steps = model.memory.averages, int(model.memory.n_steps)
        self.trainer, self._order = trainer, np.arange(data.n_rows)
        self._generator = np.random.default_rng([data.rule.seed, trainer.n_steps])

    def run_one(self) -> float:
        """Returns the mean training loss."""
        trainer, first_step = self.trainer, self.trainer.n_steps
        while self.n_recoveries <= _MOST_RECOVERIES:
            self._generator.shuffle(self._order)
            loss = trainer.learn(self._inputs, self._examples, self._order)
            if self._is_sound(loss):
                self.parameters[:] = trainer.parameters
                return loss
            self.n_recoveries += 1
            trainer.restart_from(self.parameters)
            trainer.memory[:], trainer.n_steps = 0, first_step
            trainer.rules = self._rules_after(self.n_recoveries)
        raise InputError(
            "Training diverges at every learning rate that was tried. Look for huge values in X or "
            "y, and leave standardize=True."
        )

    def training_loss(self) -> float:
        """The mean loss of `parameters` on all rows, without dropout."""
        return self._loss(self.parameters, self._order)

    def _is_sound(self, epoch_loss: float) -> bool:
        # The epoch's loss was taken before its last step, so a few rows are scored again.
        latest, probe = self.trainer.parameters, self._order[:_PROBE_ROWS]
        return (
            bool(np.isfinite(latest).all())
            and self._is_tolerable(epoch_loss, self._order)
            and self._is_tolerable(self._loss(latest, probe), probe)
        )

    def _is_tolerable(self, loss: float, rows: Array) -> bool:
        if loss <= _DIVERGED:
            return True
        return loss <= _DIVERGED * abs(self._loss(self._first_parameters, rows)) < np.inf

    def _loss(self, parameters: Array, rows: Array) -> float:
        return self.trainer.loss(parameters, self._inputs, self._examples, rows)

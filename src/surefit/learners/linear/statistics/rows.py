"""The training rows again, for the statistics that a model cannot give without them."""

from typing import NamedTuple

import numpy as np

from surefit.core.errors import InputError
from surefit.core.losses import probabilities
from surefit.learners.linear.model import Inference, LinearModel
from surefit.learners.linear.terms import Terms
from surefit.learners.linear.tiles import numbers_of, tiles_of
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset

# Residuals carry the rounding of the largest products behind them.
_SLACK, _ROUNDING = 1e-4, 1e-9


class TrainingRows(NamedTuple):
    """`residuals` are (rows, targets) in standard units, or (rows, classes after the first)."""

    data: Dataset
    terms: Terms
    inference: Inference
    fitted: Array
    residuals: Array

    def tiles(self, shard: slice, run: Run) -> list[Array]:
        rows = numbers_of(shard)
        return [rows[part] for part in tiles_of(len(rows), len(self.inference.root) + 1, run)]

    def estimated(self, rows: Array) -> Array:
        """These rows' standard terms that have an estimate, times their weights' roots."""
        return self.terms.block(rows, np.sqrt(self.data.weights[rows]))[:, self.inference.estimated]

    def shards(self) -> list[slice]:
        return self.terms.shards_for_squares(len(self.inference.root) + 1)


def training_rows(model: LinearModel, data: Dataset, run: Run) -> TrainingRows:
    """Refuses other rows than the model was fitted on, whose statistics would mean nothing."""
    inference, design = model.inference, model.encoder.encode(data.features)
    assert inference is not None
    fitted = model.scores(data.features, run)
    if data.n_classes:
        chances, truth = probabilities(fitted), np.equal.outer(data.target, range(data.n_classes))
        is_alike, slack = truth.shape == chances.shape, np.zeros(1)
        residuals = (truth - chances)[:, 1:] if is_alike else fitted
        loss = -np.log(chances[truth]) @ data.weights if is_alike else np.nan
    else:
        targets = data.target.reshape(data.n_rows, -1)
        residuals = targets - fitted if targets.shape == fitted.shape else fitted * np.nan
        residuals /= inference.unit
        loss = data.weights @ residuals**2
        slack = data.weights @ (_ROUNDING * fitted / inference.unit) ** 2
    if data.n_rows != inference.n_rows or not np.allclose(loss, inference.loss, _SLACK, slack):
        raise InputError(
            "These are not the rows that the model was fitted on. Pass the same X, y and "
            "sample_weight as to fit."
        )
    terms = Terms(design, inference.centre, inference.scale, model.has_intercept)
    return TrainingRows(data, terms, inference, fitted, residuals)

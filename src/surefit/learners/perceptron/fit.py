"""Perceptrons for a table: one for two classes, and otherwise one for each against the rest."""

import numpy as np

from surefit.core.errors import InputError, counted
from surefit.core.stored import stored
from surefit.learners.linear.model import LinearModel
from surefit.learners.multiclass import MarginModel, Reduction
from surefit.learners.perceptron.bound import widest_margin
from surefit.learners.perceptron.rule import Outcome, train
from surefit.learners.perceptron.settings import PerceptronSettings
from surefit.learners.svm.rows import Rows
from surefit.learners.svm.scaling import Scaling, linear_rows
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset
from surefit.table.features import Features

_MOST_RECORDED_WEIGHTS = 50_000_000


@stored
class Updates:
    """Every mistake in order, and the hyperplane just after it, in the user's units."""

    duels: Array
    passes: Array
    rows: Array
    coefficients: Array
    intercepts: Array


@stored
class PerceptronModel(MarginModel):
    """Arrays have an entry for each duel. Margins and bounds are NaN where it did not converge."""

    hyperplanes: LinearModel
    reduction: Reduction
    # The length of each duel's weights, as the rule saw them.
    lengths: Array
    n_passes: Array
    n_mistakes: Array
    radius: float
    widest_margins: Array
    mistake_bounds: Array
    updates: Updates | None
    note: str

    @property
    def caveat(self) -> str:
        return self.note

    @property
    def n_training_rows_held(self) -> int:
        # The difference between two neighbours in the record is a training row.
        return 0 if self.updates is None else len(np.unique(self.updates.rows))

    def margins(self, features: Features, run: Run) -> Array:
        return self.hyperplanes.scores(features, run)

    def evidence(self, features: Features, run: Run) -> Array:
        """Distances from the hyperplanes: the weights' own length is an accident of training."""
        lengths = np.where(self.lengths > 0, self.lengths, 1.0)
        return self.reduction.evidence(self.margins(features, run) / lengths)


def fit_perceptron(data: Dataset, settings: PerceptronSettings, run: Run) -> PerceptronModel:
    data = data.with_class_weights(settings.class_weight)
    encoder, scaling, rows = linear_rows(data, settings.standardize, settings.fit_intercept, run)
    reduction = Reduction.of(data.target, data.n_classes, in_pairs=False)
    radius = float(np.sqrt(rows.squared_lengths().max()))
    if not radius * settings.eta0 * data.weights.max() < 1e100:
        raise InputError("The values in X are too large for the perceptron. Set standardize=True.")

    def fit_duel(number: int) -> tuple[Outcome, float, Array]:
        signs = reduction.duel(number, data.target).signs
        steps = settings.eta0 * signs * data.weights
        outcome, margin = train(rows, steps, settings, data.rule.seed, run), np.nan
        if outcome.has_converged:
            margin = widest_margin(rows, signs, outcome.last_weights, outcome.n_passes, run)
        return outcome, margin, steps if settings.record_updates else np.empty(0)

    duels = run.map(fit_duel, range(reduction.n_duels))
    outcomes, margins = [duel[0] for duel in duels], np.array([duel[1] for duel in duels])
    weights = np.reshape([each.weights for each in outcomes], (len(duels), rows.n_terms))
    updates = None
    if settings.record_updates and duels:
        updates = _updates(rows, scaling, outcomes, [duel[2] for duel in duels], data.row_numbers)
    unfinished = [each.n_passes for each in outcomes if not each.has_converged]
    return PerceptronModel(
        hyperplanes=LinearModel(encoder, *scaling.unscaled(weights)),
        reduction=reduction,
        lengths=np.linalg.norm(weights, axis=1),
        n_passes=np.array([each.n_passes for each in outcomes], np.int64),
        n_mistakes=np.array([each.n_mistakes for each in outcomes], np.int64),
        radius=radius,
        widest_margins=margins,
        # Uneven steps loosen the bound by the ratio of the largest to the smallest.
        mistake_bounds=(radius / margins) ** 2 * (data.weights.max() / data.weights.min()),
        updates=updates,
        note=_note(max(unfinished)) if unfinished and settings.variant == "classic" else "",
    )


def _note(n_passes: int) -> str:
    return (
        f"The perceptron did not converge: it still made mistakes in pass {n_passes:,}, so the "
        "classes may not be linearly separable. Its last weights can be poor; try "
        'variant="averaged" or "pocket".'
    )


def _updates(
    rows: Rows, scaling: Scaling, outcomes: list[Outcome], steps: list[Array], row_numbers: Array
) -> Updates:
    counts = [each.n_mistakes for each in outcomes]
    if sum(counts) * rows.n_terms > _MOST_RECORDED_WEIGHTS:
        raise InputError(
            f"A record of {counted(sum(counts), 'update')} of {counted(rows.n_terms, 'weight')} "
            "is too large to keep. Lower max_iter, or leave record_updates off."
        )
    passes, mistaken, weights = [], [], []
    for outcome, duel_steps in zip(outcomes, steps, strict=True):
        wrong = np.concatenate(outcome.mistakes)
        passes.append(np.repeat(np.arange(outcome.n_passes) + 1, list(map(len, outcome.mistakes))))
        mistaken.append(row_numbers[wrong])
        # Adding zero turns -0.0 into 0.0, for the reader.
        weights.append(np.cumsum(rows.block(wrong) * duel_steps[wrong, None], axis=0) + 0.0)
    return Updates(
        np.repeat(np.arange(len(counts)), counts),
        np.concatenate(passes),
        np.concatenate(mistaken),
        *scaling.unscaled(np.vstack(weights)),
    )

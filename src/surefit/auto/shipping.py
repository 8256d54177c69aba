"""From the chosen trials to the one model that predicts."""

import contextlib
import math
from collections.abc import Sequence

import numpy as np

from surefit.auto.blend import Blend
from surefit.auto.choice import Choice
from surefit.auto.validation import Trial
from surefit.decisions.calibration import CalibratedModel, Calibration
from surefit.learners.model import Model
from surefit.runtime.run import Run, Stopped
from surefit.table.dataset import Dataset

# A member of this weight keeps all of its fold models.
_FULL_WEIGHT = 0.2


def assemble(choice: Choice, models: Sequence[Sequence[Model]], has_classes: bool) -> Model:
    """The choice as a model, given one or more fitted models to average for each of its members."""

    def calibrated(model: Model, calibration: Calibration | None) -> Model:
        return model if calibration is None else CalibratedModel(model, calibration)

    members = tuple(
        # Margins must be probabilities before they can be averaged.
        Blend.evenly([calibrated(model, trial.calibration) for model in own], has_classes)
        for (_, trial), own in zip(choice.members, models, strict=True)
    )
    weights = np.array([weight for weight, _ in choice.members])
    whole = members[0] if len(members) == 1 else Blend(members, weights, has_classes)
    return calibrated(whole, choice.calibration)


def final_model(
    choice: Choice, data: Dataset, run: Run, *, may_fit: bool
) -> tuple[Model, list[str]]:
    """The model to keep, and warnings.

    A member is refitted on all rows unless it is bagged. Under times even those are, since no fold
    has learned from the latest rows. If a refit cannot finish, the fold models stand in.
    """
    is_forward, refitted = data.rule.times is not None, {}
    due = [trial for _, trial in choice.members if is_forward or not trial.candidate.is_bagged]
    run = run.isolated()

    def refit(trial: Trial) -> None:
        own_run = run.about(f"{trial.candidate.name} on all rows")
        own_run.report()
        refitted[id(trial)] = trial.candidate.fit(data, trial.candidate.settings, own_run)

    with contextlib.suppress(Stopped, KeyboardInterrupt):
        run.map(refit, due if may_fit else [])
    warnings = [
        f"{trial.entry.name}: {refitted[id(trial)].caveat}"
        for trial in due
        if id(trial) in refitted and refitted[id(trial)].caveat
    ]
    if len(refitted) < len(due):
        warnings.append("The winner was not refitted on all rows; its fold models stand in for it.")
    models: list[Sequence[Model]] = []
    for place, (weight, trial) in enumerate(choice.members):
        if id(trial) in refitted:
            models.append([refitted[id(trial)]])
        else:
            models.append(trial.models[-1:] if is_forward else _enough(trial.models, weight, place))
    return assemble(choice, models, data.n_classes > 0), warnings


def _enough(models: tuple[Model, ...], weight: float, place: int) -> tuple[Model, ...]:
    """A member's noise counts by the square of its weight, so a light one needs fewer fold models.

    Each member starts at another fold, so that no rows are left out of all of them.
    """
    count, first = max(2, math.ceil(len(models) * weight / _FULL_WEIGHT)), place % len(models)
    return models if count >= len(models) else (models * 2)[first : first + count]

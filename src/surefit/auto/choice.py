"""Ranking the trials, blending them, and choosing what to keep."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from surefit.auto.blend import Blender, without_light_members
from surefit.auto.candidate import FAMILIES
from surefit.auto.leaderboard import Entry, Leaderboard
from surefit.auto.uncertainty import is_within_noise, selection_bias
from surefit.auto.validation import CrossValidation, Trial
from surefit.core.metrics import Outcomes
from surefit.decisions.calibration import Calibration
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run

_MOST_BLENDING_ROWS = 40_000
# Only a model within this many standard errors of the winner could have been chosen instead.
_CONTENDING_ERRORS = 4


class Choice(NamedTuple):
    """Trials with their weights, a calibration on top, and honest out-of-fold predictions."""

    members: list[tuple[float, Trial]]
    calibration: Calibration | None
    entry: Entry
    outcomes: Outcomes


def choose(
    trials: list[Trial], validation: CrossValidation, keep: str, run: Run
) -> tuple[Choice, Leaderboard]:
    def rank(entry: Entry) -> tuple[bool, float]:
        return entry.status != "ok", validation.metric.as_loss(entry.score)

    singles = [Choice([(1.0, t)], None, t.entry, t.outcomes) for t in trials if t.outcomes]
    singles.sort(key=lambda choice: rank(choice.entry))
    simplest, blend = _simplest(singles, validation), _blend(singles, validation, run)
    entries = [trial.entry for trial in trials] + ([blend.entry] if blend else [])
    if keep == "blend" and blend and rank(blend.entry) < rank(singles[0].entry):
        kept, shown = blend, blend.entry
        honest = validation.entry(
            shown.name, shown.family, kept.outcomes, shown.note, shown.seconds
        )
        winner = _corrected(honest, shown.score, honest.score - shown.score, validation)
    elif keep == "simplest" and simplest is not singles[0]:
        kept, winner = simplest, simplest.entry
    else:
        kept, winner = singles[0], _allowing_for_selection(singles, validation)
    weights = {trial.entry.name: weight for weight, trial in blend.members} if blend else {}
    names = singles[0].entry.name, simplest.entry.name
    ranked = tuple(sorted(entries, key=rank))
    metric, how = validation.metric.name, validation.description
    return kept, Leaderboard(metric, ranked, how, winner, *names, weights)


def _simplest(singles: list[Choice], validation: CrossValidation) -> Choice:
    scorer, best = validation.metric.scorer, singles[0]
    for choice in sorted(singles, key=lambda choice: FAMILIES.index(choice.entry.family)):
        scorers = scorer(best.outcomes), scorer(choice.outcomes)
        if choice is best or is_within_noise(*scorers, validation.weights, validation.parts):
            return choice
    return best


def _allowing_for_selection(singles: list[Choice], validation: CrossValidation) -> Entry:
    metric, best = validation.metric, singles[0].entry
    contenders = [
        metric.scorer(choice.outcomes)
        for choice in singles
        if abs(choice.entry.score - best.score) <= _CONTENDING_ERRORS * best.error
    ]
    parts, seed = validation.parts, validation.data.rule.seed
    bias = selection_bias(metric, contenders, validation.weights, parts, seed)
    return _corrected(best, best.score, bias, validation)


def _corrected(entry: Entry, score: float, correction: float, validation: CrossValidation) -> Entry:
    """A correction is about as uncertain as it is large, so it also widens the interval."""
    score, error = score + correction, float(np.hypot(entry.error, correction))
    interval = validation.metric.interval(score, error, int(validation.parts.max()) + 1)
    scores = (entry.scores or {}) | {validation.metric.name: score}
    return replace(entry, score=score, error=error, interval=interval, scores=scores)


def _blend(singles: list[Choice], validation: CrossValidation, run: Run) -> Choice | None:
    """Weights are chosen once without each fold, and that fold is predicted with them.

    Their mean is steadier than a single choice, and the folds' predictions are honest.
    """
    n_folds, started = len(validation.splits), time.monotonic()
    if len(singles) < 3 or n_folds < 2:
        return None
    blender = Blender(
        [each.outcomes for each in singles], validation.weights, validation.metric.name
    )
    rows = validation.data.rule.sample(len(validation.weights), _MOST_BLENDING_ROWS)
    others = [rows[validation.fold_of_row[rows] != fold] for fold in range(n_folds)]
    by_fold = np.array(run.map(blender.choose, others))
    shares = without_light_members(by_fold.mean(axis=0))
    if np.count_nonzero(shares) < 2:
        return None

    def blended(shares_by_row: Array) -> Array:
        weighted = zip(shares_by_row, singles, strict=True)
        return np.asarray(sum((w * each.outcomes.predicted.T).T for w, each in weighted if w.any()))

    predicted, calibration = validation.improved(blended(shares))
    honest = validation.improved(blended(by_fold[validation.fold_of_row].T))[0]
    order = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    members = [(float(shares[at]), singles[at].members[0][1]) for at in order]
    seconds = time.monotonic() - started + sum(trial.entry.seconds for _, trial in members)
    entry = validation.entry("Blend", "blend", validation.outcomes(predicted), "", seconds)
    return Choice(members, calibration, entry, validation.outcomes(honest))

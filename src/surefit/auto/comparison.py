"""The whole comparison: try the candidates, choose among them, and make the final model."""

import math
from dataclasses import replace
from typing import NamedTuple

from surefit.auto.choice import Choice, choose
from surefit.auto.contest import OUT_OF_TIME, Contest
from surefit.auto.leaderboard import Leaderboard
from surefit.auto.selection import choose_candidates
from surefit.auto.settings import AutoSettings
from surefit.auto.shipping import final_model
from surefit.auto.tuning import tuned_candidates
from surefit.auto.validation import CrossValidation, Trial
from surefit.auto.warmup import compiling_elsewhere
from surefit.core.errors import InputError
from surefit.core.metrics import METRICS, metric_named
from surefit.learners.model import Model
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset

_FOLDS = {"fast": 4, "default": 5, "best": 8}
# On this many rows, further folds cost much and add next to nothing.
_MANY_ROWS, _MOST_FOLDS_ON_MANY_ROWS = 100_000, 6


class Comparison(NamedTuple):
    model: Model
    leaderboard: Leaderboard
    warnings: list[str]
    choice: Choice
    validation: CrossValidation
    # What is left for further work. After Ctrl-C its deadline has passed.
    run: Run


class Ranking(NamedTuple):
    """A comparison up to the choice, with no final model yet."""

    trials: list[Trial]
    choice: Choice
    leaderboard: Leaderboard
    validation: CrossValidation
    run: Run
    was_interrupted: bool


def ranked(data: Dataset, settings: AutoSettings, positive: int, run: Run) -> Ranking:
    candidates = choose_candidates(data, settings, positive)
    most_folds = _MOST_FOLDS_ON_MANY_ROWS if data.n_rows > _MANY_ROWS else math.inf
    n_folds = settings.folds or int(min(_FOLDS[settings.effort], most_folds))
    validation = CrossValidation(
        data, n_folds, metric_named(settings.metric, data.n_classes), positive
    )
    contest = Contest(validation, run, may_drop=settings.models is None)
    with compiling_elsewhere(candidates, run.threads):
        contest.enter(candidates)
    if settings.effort == "best" and not settings.parameters:
        contest.enter(tuned_candidates(contest))
    learners = [trial.entry for trial in contest.trials[1:]]
    if learners and all(entry.status in ("failed", "skipped") for entry in learners):
        raise InputError(" ".join(f"{e.name} could not be fitted: {e.note}" for e in learners))
    unhurried = replace(run.isolated(), deadline=math.inf)
    choice, leaderboard = choose(contest.trials, validation, settings.keep, unhurried)
    run = replace(contest.run, deadline=-math.inf) if contest.was_interrupted else contest.run
    return Ranking(contest.trials, choice, leaderboard, validation, run, contest.was_interrupted)


def shipped(ranking: Ranking) -> Comparison:
    _, choice, leaderboard, validation, run, was_interrupted = ranking
    model, warnings = final_model(choice, validation.data, run, may_fit=run.seconds_left > 0)
    warnings = _warnings(leaderboard, was_interrupted) + warnings
    return Comparison(model, leaderboard, warnings, choice, validation, run)


def _warnings(leaderboard: Leaderboard, was_interrupted: bool) -> list[str]:
    entries = leaderboard.entries
    warnings = [f"{e.name} failed: {e.note}" for e in entries if e.status == "failed"]
    if was_interrupted:
        warnings.append("The run was interrupted, so this is the best model so far.")
    elif any(entry.note == OUT_OF_TIME or "Time ran out" in entry.note for entry in entries):
        warnings.append("The time limit cut in, so a longer run may find a better model.")
    metric, baseline = METRICS[leaderboard.metric], leaderboard.baseline.score
    worst_case = max(map(metric.as_loss, leaderboard.winner.interval))
    is_no_better = (
        leaderboard.simplest == leaderboard.baseline.name
        or not worst_case < metric.as_loss(baseline)
    )
    if is_no_better and sum(entry.status == "ok" for entry in entries) > 1:
        warnings.append("No model clearly beats the baseline, which ignores every column.")
    return warnings

"""The comparison on a table too large to cross-validate: a sample first, and then all the rows."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from surefit.auto.candidate import size_of
from surefit.auto.choice import Choice
from surefit.auto.comparison import Comparison, Ranking, ranked, shipped
from surefit.auto.leaderboard import Entry, Leaderboard, number_text
from surefit.auto.settings import AutoSettings
from surefit.auto.shipping import assemble
from surefit.auto.validation import Trial
from surefit.learners.in_parts import learns_in_parts
from surefit.learners.model import Model, predictions
from surefit.runtime.parts import despite_losses
from surefit.runtime.run import Run, Stopped
from surefit.table.dataset import Dataset, holdout
from surefit.table.large.sampling import cells_in, most_whole_cells, sample_of
from surefit.table.large.sizes import SIZES

# Of the most cells that are compared whole.
_SAMPLE_SHARE, _FEWEST_SAMPLE_ROWS = 0.2, 10_000
# A play-off has this many times the sample's rows, and holds out this share of them.
_PLAY_OFF_GROWTH, _PLAY_OFF_SHARE = 10, 0.05
# Shares of the time that is left, for the sample and for a play-off; and for a fit to wrap up in.
_SAMPLE_TIME, _PLAY_OFF_TIME, _WRAP_UP_TIME = 0.4, 0.4, 0.5


def compare(data: Dataset, settings: AutoSettings, positive: int, run: Run) -> Comparison:
    n_sampled, unhurried = _sample_size(data, run), replace(run, deadline=math.inf)
    sample = sample_of(data, n_sampled).gathered(unhurried)
    if n_sampled >= data.n_rows:
        return shipped(ranked(sample, settings, positive, run))
    reserved = _seconds_beyond(_SAMPLE_TIME, run)
    ranking = ranked(sample, settings, positive, replace(run, deadline=run.deadline - reserved))
    ranking.validation.release_folds()
    ranking = ranking._replace(run=replace(ranking.run, deadline=ranking.run.deadline + reserved))
    scored = {e.name for e in ranking.leaderboard.entries if e.status == "ok"}
    limited = scored - _exact_names(ranking) - {ranking.leaderboard.baseline.name}
    notes = dict.fromkeys(limited, "Learns from the sample only.")
    try:
        if winner := _winner_for_all_rows(ranking, settings.keep, data, notes):
            ranking = _refitting(ranking, winner, data, notes)
    except KeyboardInterrupt:
        ranking = ranking._replace(run=replace(run, deadline=-math.inf), was_interrupted=True)
    result = shipped(ranking)
    how = f"{result.leaderboard.validation} of a sample of {sample.n_rows:,} rows"
    return result._replace(leaderboard=_annotated(result.leaderboard, how, notes))


def _sample_size(data: Dataset, run: Run) -> int:
    n_cells, most = cells_in(data), most_whole_cells(run)
    if n_cells <= most:
        return data.n_rows
    share = min(_SAMPLE_SHARE * SIZES.large_cells / size_of(data), most / n_cells)
    return int(max(share * data.n_rows, min(_FEWEST_SAMPLE_ROWS, most / n_cells * data.n_rows), 1))


def _seconds_beyond(share: float, run: Run) -> float:
    return (1 - share) * max(0.0, run.seconds_left) if run.deadline < math.inf else 0.0


def _is_exact(trial: Trial) -> bool:
    return learns_in_parts(trial.candidate.fit, trial.candidate.settings)


def _exact_names(ranking: Ranking) -> set[str]:
    return {trial.entry.name for trial in filter(_is_exact, ranking.trials)}


def _winner_for_all_rows(
    ranking: Ranking, keep: str, data: Dataset, notes: dict[str, str]
) -> Trial | None:
    """The one learner to fit on all rows, or None to keep what was chosen on the sample.

    Boosting gains most from more rows, so the sample settles the question only if it leads there.
    There is no blend across sizes: its weights would not hold.
    """
    by_name, names = {trial.entry.name: trial for trial in ranking.trials}, _exact_names(ranking)
    board = ranking.leaderboard
    exact = [by_name[e.name] for e in board.entries if e.name in names and e.status == "ok"]
    best = by_name[board.simplest if keep == "simplest" else board.best_single]
    rival = next((trial for trial in exact if trial.entry.family == "boosting"), None)
    rival = rival or next(iter(exact), best)
    if keep != "simplest" and rival is not best and not ranking.was_interrupted:
        run = ranking.run.isolated().about("a play-off")
        run = replace(run, deadline=run.deadline - _seconds_beyond(_PLAY_OFF_TIME, run))
        try:
            best = _play_off([best, rival], ranking, data, notes, run)
        except Stopped:
            notes[rival.entry.name] = "Time ran out in its play-off on more rows."
    return best if best.entry.name in names else None


def _play_off(
    trials: list[Trial], ranking: Ranking, data: Dataset, notes: dict[str, str], run: Run
) -> Trial:
    """The better on held-out rows of a larger sample, each given the rows that it can use."""
    validation, n_sampled = ranking.validation, ranking.validation.data.n_rows
    split = holdout(sample_of(data, _PLAY_OFF_GROWTH * n_sampled), run, _PLAY_OFF_SHARE)
    if split is None:
        return trials[0]
    held_out, losses = split[1].gathered(run), []
    for trial in trials:
        name = trial.entry.name
        training = split[0] if _is_exact(trial) else sample_of(split[0], n_sampled).gathered(run)
        model = _fit_on(training, trial, run.about(name))
        model = assemble(_alone(trial), [[model]], data.n_classes > 0)
        predicted = predictions(model, held_out.features, data.n_classes, run)
        outcomes = ranking.choice.outcomes._replace(truth=held_out.target, predicted=predicted)
        score = validation.metric.score(outcomes, held_out.weights)
        losses.append(validation.metric.as_loss(score))
        _add_note(
            notes, name, f"In a play-off: {number_text(score)} from {training.n_rows:,} rows."
        )
    return trials[losses.index(min(losses))]


def _fit_on(data: Dataset, trial: Trial, run: Run) -> Model:
    fit = partial(trial.candidate.fit, data, trial.candidate.settings)
    return despite_losses(fit, run.wrapping_up_in(_WRAP_UP_TIME * run.seconds_left))


def _alone(trial: Trial) -> Choice:
    assert trial.outcomes is not None
    # A booster's overconfidence on the sample does not carry over to many times the rows.
    own = replace(trial, calibration=None) if trial.entry.family == "boosting" else trial
    return Choice([(1.0, own)], None, trial.entry, trial.outcomes)


def _refitting(ranking: Ranking, winner: Trial, data: Dataset, notes: dict[str, str]) -> Ranking:
    """The ranking with `winner` chosen, and with its final fit turned to all of `data`."""

    def fit(_: Dataset, __: Any, run: Run) -> Model:
        model = _fit_on(data, winner, run)
        _add_note(notes, winner.entry.name, f"Refitted on all {data.n_rows:,} rows.")
        return model

    board, candidate = ranking.leaderboard, replace(winner.candidate, fit=fit, is_bagged=False)
    if board.winner.name != winner.entry.name:
        board = replace(board, winner=winner.entry)
    return ranking._replace(choice=_alone(replace(winner, candidate=candidate)), leaderboard=board)


def _add_note(notes: dict[str, str], name: str, note: str) -> None:
    notes[name] = f"{notes.get(name, '')} {note}".strip()


def _annotated(board: Leaderboard, how: str, notes: dict[str, str]) -> Leaderboard:
    def noted(entry: Entry) -> Entry:
        return replace(entry, note=f"{entry.note} {notes.get(entry.name, '')}".strip())

    entries = tuple(map(noted, board.entries))
    return replace(board, entries=entries, winner=noted(board.winner), validation=how)

"""Trying the candidates in turn, within the time allowed. Each leaves a row, come what may."""

import contextlib
import math
import time
from dataclasses import replace

import numpy as np

from surefit.auto.blend import Blender
from surefit.auto.candidate import SMALL, Candidate, size_of
from surefit.auto.leaderboard import Entry, Status, number_text
from surefit.auto.uncertainty import is_within_noise
from surefit.auto.validation import CrossValidation, Trial
from surefit.core.errors import ClusterError, InputError
from surefit.core.metrics import Outcomes
from surefit.learners.model import predictions
from surefit.runtime.run import Run, Stopped
from surefit.table.dataset import Dataset

OUT_OF_TIME, INTERRUPTED = "out of time", "interrupted"
_REHEARSAL_ROWS = 100
# A fit is told to wrap up after this share of its time, which leaves room to finish and predict.
_WRAP_UP_SHARE = 0.6
_TRIAL_FOLDS = 2
# On fewer rows than this, two folds say too little and the rest cost too little.
_FEWEST_ROWS_TO_DROP = 2000
# The learners and forms of data whose kernels this process has already compiled or loaded.
_rehearsed: set[tuple[object, ...]] = set()


class Contest:
    """`run` keeps the deadline, moved back by the time that compiling took."""

    def __init__(self, validation: CrossValidation, run: Run, *, may_drop: bool) -> None:
        self.validation, self.run, self._may_drop = validation, run, may_drop
        self.trials: list[Trial] = []
        self.was_interrupted = False

    @property
    def scored(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.outcomes is not None]

    def enter(self, candidates: list[Candidate]) -> None:
        """The very first candidate is the baseline, which always runs so that there is a result."""
        n_earlier = len(self.trials)
        try:
            self._start_ahead(candidates)
            for position, candidate in enumerate(() if self.was_interrupted else candidates):
                self.trials.append(self._try(candidate, n_waiting=len(candidates) - position - 1))
        except KeyboardInterrupt:
            if not self.trials:
                raise
            self.was_interrupted = True
        untried = candidates[len(self.trials) - n_earlier :]
        self.trials += [_without_score(each, "stopped", INTERRUPTED) for each in untried]

    def _start_ahead(self, candidates: list[Candidate]) -> None:
        """Keep workers busy with all that will surely be fitted. A time limit needs turns."""
        validation, run = self.validation, self.run
        if run.workers is not None and run.deadline == math.inf and not self.was_interrupted:
            for candidate in (each for each in candidates if not each.objection(validation.data)):
                numbers = range(self._trial_folds(candidate) or len(validation.splits))
                validation.start_folds(candidate, numbers, run, math.inf)

    def _trial_folds(self, candidate: Candidate) -> int:
        """The folds after which the candidate may be dropped; 0 if it may not."""
        data = self.validation.data
        # On a small table, each learner's plain form is worth a full row.
        is_spared = not candidate.variant and size_of(data) <= SMALL
        is_on_trial = self._may_drop and candidate.is_costly and not is_spared
        is_on_trial &= len(self.validation.splits) > _TRIAL_FOLDS + 1
        return _TRIAL_FOLDS * (is_on_trial and data.n_rows >= _FEWEST_ROWS_TO_DROP)

    def _try(self, candidate: Candidate, n_waiting: int) -> Trial:
        data, unhurried = self.validation.data, replace(self.run.isolated(), deadline=math.inf)
        if objection := candidate.objection(data):
            return _without_score(candidate, "skipped", objection)
        if self.trials and self.run.seconds_left <= 0:
            return _without_score(candidate, "stopped", OUT_OF_TIME)
        form = (
            candidate.fit,
            min(data.n_classes, 3),
            data.features.numbers.dtype,
            not data.features.n_sparse,
        )
        if form not in _rehearsed:
            # Compiling is start-up, so the clock stands still for it.
            seconds = rehearse(candidate, data, unhurried)
            self.run = replace(self.run, deadline=self.run.deadline + seconds)
            _rehearsed.add(form)
        # No candidate may starve those after it, and some time is kept for the final model.
        allowance = self.run.seconds_left * (0.5 if n_waiting else 0.7) if self.trials else math.inf
        started = time.monotonic()
        run = replace(unhurried.about(candidate.name), deadline=started + allowance)
        try:
            return self._cross_validate(candidate, run, started)
        except Stopped:
            return _without_score(candidate, "stopped", OUT_OF_TIME, time.monotonic() - started)
        except ClusterError:
            raise
        except Exception as failure:
            is_explained = isinstance(failure, InputError)
            reason = str(failure) if is_explained else f"{type(failure).__name__}: {failure}"
            return _without_score(candidate, "failed", reason, time.monotonic() - started)

    def _cross_validate(self, candidate: Candidate, run: Run, started: float) -> Trial:
        validation, n_folds = self.validation, len(self.validation.splits)
        seconds_per_fit = _WRAP_UP_SHARE * run.seconds_left / math.ceil(n_folds / run.threads)
        n_first = self._trial_folds(candidate)
        fits = validation.fit_folds(candidate, range(n_first), run, seconds_per_fit)
        if fits and (verdict := self._hopelessness(validation.preview(fits))):
            return _without_score(candidate, "dropped", verdict, time.monotonic() - started)
        fits += validation.fit_folds(candidate, range(n_first, n_folds), run, seconds_per_fit)
        return validation.conclude(candidate, fits, run, started)

    def _hopelessness(self, early: Outcomes) -> str:
        """Why a candidate can neither win nor help a blend, going by its first folds; or ""."""
        validation, rows = self.validation, slice(len(early.truth))
        metric, weights = validation.metric, validation.weights[rows]
        rivals = [
            validation.outcomes(t.outcomes.predicted[rows]) for t in self.trials if t.outcomes
        ]
        best = min(map(metric.scorer, rivals), key=lambda scorer: metric.as_loss(scorer(weights)))
        own = metric.scorer(early)
        if metric.as_loss(own(weights)) <= metric.as_loss(best(weights)):
            return ""
        if is_within_noise(best, own, weights, validation.parts[rows]):
            return ""
        if Blender([*rivals, early], weights, metric.name).choose()[-1] > 0.05:
            return ""
        return (
            f"{number_text(own(weights))} against {number_text(best(weights))} after "
            f"{_TRIAL_FOLDS} folds"
        )


def rehearse(candidate: Candidate, data: Dataset, run: Run) -> float:
    """Fit on a few rows, so that the kernels are compiled or loaded. Returns the seconds taken."""
    started = time.monotonic()
    # Rows from across the target's range. Any fault will show again, with its row, in the real fit.
    ranked = np.argsort(data.strata, kind="stable")
    rows = ranked[np.linspace(0, data.n_rows - 1, min(data.n_rows, _REHEARSAL_ROWS)).astype(int)]
    sample, brief = data.take(np.sort(rows)), run.isolated().about(candidate.name).wrapping_up_in(0)
    brief.report()
    with contextlib.suppress(Exception):
        model = candidate.fit(sample, candidate.settings, replace(brief, on_progress=None))
        predictions(model, sample.features, data.n_classes, brief)
    return time.monotonic() - started


def _without_score(candidate: Candidate, status: Status, reason: str, seconds: float = 0) -> Trial:
    return Trial(candidate, Entry(candidate.name, candidate.family, status, reason, float(seconds)))

"""Cross-validation: one set of folds, on which each candidate is fitted and scored."""

import time
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from surefit.auto.candidate import Candidate
from surefit.auto.leaderboard import Entry
from surefit.core.metrics import METRICS, Metric, Outcomes, all_scores, standard_error
from surefit.decisions.calibration import Calibration, calibrate
from surefit.learners.model import Model, log_odds, predictions
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset, holdout
from surefit.table.features import Features

# The jackknife leaves out this many parts in turn. Under times it leaves out fewer and longer
# stretches, because neighbouring rows err together.
_JACKKNIFE_PARTS, _JACKKNIFE_STRETCHES = 40, 10
# What a fit allocates, as a multiple of its numbers' size: views, a holdout and working arrays.
_MEMORY_FACTOR = 4
_INNER_SHARE = 0.25
_MOST_CALIBRATION_CELLS = 100_000
# In nats over all rows. A useless parameter gains a half on average.
_LEAST_GAIN_PER_PARAMETER = 1.5


class FoldFit(NamedTuple):
    """A fold's model, and its predictions (or margins) for the rows that it did not see."""

    model: Model
    answers: Array
    seconds: float


@dataclass(frozen=True)
class Trial:
    """A candidate's row, and for one that finished, its fold models and their predictions.

    `calibration` is for the final model: margins always need one, and probabilities may.
    """

    candidate: Candidate
    entry: Entry
    models: tuple[Model, ...] = ()
    outcomes: Outcomes | None = None
    calibration: Calibration | None = None


class CrossValidation:
    """Holds the folds, so that all candidates see the same rows and share the views of them."""

    def __init__(self, data: Dataset, n_folds: int, metric: Metric, positive: int) -> None:
        self.data, self.metric, self._positive = data, metric, positive
        self.splits = data.rule.require_folds(data.strata, n_folds)
        self.scored_rows = np.concatenate([split.test for split in self.splits])
        self._truth, self.weights = data.target[self.scored_rows], data.weights[self.scored_rows]
        self.fold_of_row = np.repeat(range(len(self.splits)), [len(s.test) for s in self.splits])
        self._folds: dict[int, tuple[Dataset, Features]] = {}
        # On workers: the handle of this object, and the fits that are under way.
        self._shared: Any = None
        self._jobs: dict[tuple[int, int], tuple[Candidate, Any]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_folds": {}, "_shared": None, "_jobs": {}}

    def release_folds(self) -> None:
        vars(self).update(self.__getstate__())

    @property
    def description(self) -> str:
        rule, count = self.data.rule, len(self.splits)
        folds = "fold" if count == 1 else "folds"
        if rule.times is not None:
            return f"{count} {folds} forward in time" + (", by group" * (rule.groups is not None))
        if rule.groups is not None:
            return f"{count} {folds} by group"
        return f"{count} {'stratified' if self.data.n_classes else 'shuffled'} {folds}"

    @cached_property
    def parts(self) -> Array:
        """The part of each scored row, for resampling."""
        rule = self.data.rule.take(self.scored_rows)
        n_parts = _JACKKNIFE_PARTS if rule.times is None else _JACKKNIFE_STRETCHES
        # Not stratified: new data will not have exactly these class shares either.
        return rule.parts(np.zeros(len(self.scored_rows)), n_parts)

    def fold(self, number: int) -> tuple[Dataset, Features]:
        if number not in self._folds:
            train, test = self.splits[number]
            self._folds[number] = self.data.take(train), self.data.features.take(test)
        return self._folds[number]

    def fit_folds(
        self, candidate: Candidate, numbers: range, run: Run, seconds_per_fit: float
    ) -> list[FoldFit]:
        if run.workers is not None:
            run.report()
            self.start_folds(candidate, numbers, run, seconds_per_fit)
            return run.workers.results(
                [self._jobs.pop((id(candidate), n))[1] for n in numbers], run
            )
        memory = _MEMORY_FACTOR * (self.data.features.numbers.nbytes + self.data.target.nbytes * 8)
        fit = partial(self._fit_fold, candidate, seconds_per_fit, run=run)
        return run.map(fit, numbers, bytes_each=memory)

    def start_folds(
        self, candidate: Candidate, numbers: range, run: Run, seconds_per_fit: float
    ) -> None:
        """Queue fits on the workers, for `fit_folds` to collect."""
        assert run.workers is not None
        self._shared = self._shared or run.workers.share(self)
        for number in numbers:
            if (id(candidate), number) not in self._jobs:
                call = CrossValidation._fit_fold, self._shared, candidate, seconds_per_fit, number
                self._jobs[id(candidate), number] = candidate, run.workers.start(*call)

    def _fit_fold(self, candidate: Candidate, seconds: float, number: int, run: Run) -> FoldFit:
        (training, held_out), started = self.fold(number), time.monotonic()
        fold_run = run.about(f"fold {number + 1}").wrapping_up_in(seconds)
        fold_run.report()
        model = candidate.fit(training, candidate.settings, fold_run)
        if self._needs_calibration(model):
            answers = model.evidence(held_out, run)
        else:
            answers = predictions(model, held_out, self.data.n_classes, run)
        if not np.isfinite(answers).all():
            raise ArithmeticError("some predictions are not finite")
        return FoldFit(model, answers, time.monotonic() - started)

    def outcomes(self, predicted: Array) -> Outcomes:
        """For the predictions of the first few folds, or of all."""
        return Outcomes(self._truth[: len(predicted)], predicted, self._positive)

    def preview(self, fits: list[FoldFit]) -> Outcomes:
        """The outcomes of the first few folds, calibrated on themselves."""
        answers = np.concatenate([fit.answers for fit in fits])
        if not self._needs_calibration(fits[0].model):
            return self.outcomes(self.improved(answers)[0])
        calibration = calibrate(answers, self._truth[: len(answers)], self.weights[: len(answers)])
        return self.outcomes(calibration.probabilities(answers))

    def conclude(
        self, candidate: Candidate, fits: list[FoldFit], run: Run, started: float
    ) -> Trial:
        answers, models = np.concatenate([fit.answers for fit in fits]), [fit.model for fit in fits]
        calibration: Calibration | None = None
        if self._needs_calibration(models[0]):
            answers, calibration = self._calibrate(candidate, answers, run)
        elif candidate.family != "baseline":
            answers, calibration = self.improved(answers)
        outcomes, seconds = self.outcomes(answers), time.monotonic() - started
        if run.workers is not None:
            # The wait says nothing, as the folds were fitted beside other candidates'.
            seconds = sum(fit.seconds for fit in fits)
        caveat = next((model.caveat for model in models if model.caveat), "")
        entry = self.entry(candidate.name, candidate.family, outcomes, caveat, seconds)
        return Trial(candidate, entry, tuple(models), outcomes, calibration)

    def improved(self, predicted: Array) -> tuple[Array, Calibration | None]:
        """Probabilities calibrated if that helps by more than its few parameters could by luck."""
        if predicted.ndim == 1:
            return predicted, None
        evidence, n_classes = log_odds(predicted), predicted.shape[1]
        rows = self.data.rule.sample(len(predicted), _MOST_CALIBRATION_CELLS // n_classes + 1)
        truth, weights = self._truth[rows], self.weights[rows]
        # Under times a shift would be the level of the past, which says little about the future.
        has_shift = n_classes == 2 and self.data.rule.times is None
        calibration = calibrate(
            evidence[rows], truth, weights, "platt" if has_shift else "temperature"
        )
        calibrated = calibration.probabilities(evidence)
        before, after = (
            METRICS["log_loss"].score(Outcomes(truth, each[rows]), weights)
            for each in (predicted, calibrated)
        )
        helps = before - after > (1 + has_shift) * _LEAST_GAIN_PER_PARAMETER / len(rows)
        return (calibrated, calibration) if helps else (predicted, None)

    def _needs_calibration(self, model: Model) -> bool:
        return self.data.n_classes > 0 and not model.has_probabilities

    def _calibrate(
        self, candidate: Candidate, evidence: Array, run: Run
    ) -> tuple[Array, Calibration]:
        """Probabilities for the out-of-fold scores, and the calibration for the final model.

        A fold's probabilities come from the scores of rows that it was allowed to train on, so
        never from its own labels, its own groups or the future.
        """
        truth, sizes = self._truth, [len(s.test) for s in self.splits]
        by_fold = np.split(evidence, np.cumsum(sizes)[:-1])

        def calibration_for(number: int) -> Calibration:
            if number == len(self.splits):
                return calibrate(evidence, truth, self.weights)
            known = np.isin(self.scored_rows, self.splits[number].train, kind="table")
            if known.any():
                return calibrate(evidence[known], truth[known], self.weights[known])
            # The earliest fold has no scores before it, and holds out some of its own rows.
            training = self.fold(number)[0]
            inner, held_out = holdout(training, run, _INNER_SHARE) or (training, training)
            scores = candidate.fit(inner, candidate.settings, run).evidence(held_out.features, run)
            return calibrate(scores, held_out.target, held_out.weights)

        *for_folds, final = run.map(calibration_for, range(len(self.splits) + 1))
        chances = [each.probabilities(part) for each, part in zip(for_folds, by_fold, strict=True)]
        return np.concatenate(chances), final

    def entry(self, name: str, family: str, outcomes: Outcomes, note: str, seconds: float) -> Entry:
        scores = all_scores(outcomes, self.weights, self.data.n_classes)
        score, parts = scores[self.metric.name], self.parts
        error = standard_error(self.metric.scorer(outcomes), self.weights, parts)
        interval = self.metric.interval(score, error, int(parts.max()) + 1)
        return Entry(name, family, "ok", note, seconds, score, error, interval, scores)

"""The mistake-driven rule: from zero weights, add each row that is not strictly on its side."""

from typing import NamedTuple

import numpy as np

from surefit.learners.perceptron.settings import PerceptronSettings
from surefit.learners.svm.rows import Rows, add_row, fetch_ahead, row_times, shuffle
from surefit.runtime.kernel import Array, kernel
from surefit.runtime.run import Run
from surefit.runtime.simd import prefetch

# Patience is also counted in mistakes, because the last few on separable data take many passes.
_MISTAKES_WITHOUT_PROGRESS = 10_000
_PROGRESS = 0.99
# Up to this many rows the pocket tries the weights after every update.
_MOST_ROWS_TO_TRY_ALL = 1000
_POCKET_TRIES_PER_PASS = 10


class Outcome(NamedTuple):
    """`mistakes` has the rows that each pass got wrong, in order, if they are to be recorded."""

    weights: Array
    last_weights: Array
    n_passes: int
    n_mistakes: int
    has_converged: bool
    mistakes: list[Array]


def train(rows: Rows, steps: Array, settings: PerceptronSettings, seed: int, run: Run) -> Outcome:
    """`steps` is the multiple of each row that a mistake on it adds. It has the row's sign."""
    n_rows, generator = len(steps), np.random.default_rng(seed)
    weights, order, wrong = np.zeros(rows.n_terms), np.arange(n_rows), np.empty(n_rows, np.int64)
    # Each update times the visits before it, from which the average follows at the end.
    delays = np.zeros(rows.n_terms if settings.variant == "averaged" else 0)
    pocket = _Pocket(rows, steps) if settings.variant == "pocket" else None
    span, record, patience = rows.visits_between_checks, [], _Patience(settings.n_iter_no_change)
    for n_passes in range(1, settings.max_iter + 1):
        if settings.shuffle:
            shuffle(order, generator.integers(2**32))
        n_wrong = 0
        for start in range(0, n_rows, span):
            run.check()
            visits = order[start : start + span], (n_passes - 1) * n_rows + start
            n_wrong += _visit(rows, steps, *visits, weights, delays, wrong[n_wrong:])
        if pocket is not None:
            pocket.follow(wrong[:n_wrong], run)
        if settings.record_updates:
            record.append(wrong[:n_wrong].copy())
        if patience.is_spent_after(n_wrong) or not n_wrong or run.should_wrap_up:
            break
    kept = weights - delays / (n_passes * n_rows) if len(delays) else weights
    kept = pocket.best if pocket is not None and n_wrong else kept
    return Outcome(kept, weights, n_passes, patience.n_mistakes, not n_wrong, record)


class _Patience:
    def __init__(self, n_passes: int | None) -> None:
        self._allowed, self._fewest = n_passes or np.inf, np.inf
        self.n_mistakes = self._idle_passes = self._idle_mistakes = 0

    def is_spent_after(self, n_wrong: int) -> bool:
        self.n_mistakes += n_wrong
        self._idle_passes += 1
        self._idle_mistakes += n_wrong
        if n_wrong < _PROGRESS * self._fewest:
            self._fewest, self._idle_passes, self._idle_mistakes = n_wrong, 0, 0
        is_idle = self._idle_mistakes >= _MISTAKES_WITHOUT_PROGRESS
        return is_idle and self._idle_passes >= self._allowed


class _Pocket:
    """Replays the updates, and keeps the weights whose errors weigh least."""

    def __init__(self, rows: Rows, steps: Array) -> None:
        self._rows, self._steps, self._least = rows, steps, np.inf
        self._weights, self.best = np.zeros(rows.n_terms), np.zeros(rows.n_terms)

    def follow(self, wrong: Array, run: Run) -> None:
        is_small = len(self._steps) <= _MOST_ROWS_TO_TRY_ALL
        every = 1 if is_small else max(1, -(-len(wrong) // _POCKET_TRIES_PER_PASS))
        stride = len(self._steps) if is_small else every
        for first in range(0, len(wrong), stride):
            run.check()
            state = self._weights, self.best, self._least
            self._least = _replay(self._rows, self._steps, wrong[first:][:stride], every, *state)


@kernel
def _visit(
    rows: Rows,
    steps: Array,
    order: Array,
    n_earlier_visits: int,
    weights: Array,
    delays: Array,
    wrong: Array,
) -> int:
    n_wrong = 0
    for position in range(len(order)):
        prefetch(steps, fetch_ahead(rows, order, position))
        row = order[position]
        if not row_times(rows, row, weights) * steps[row] > 0:
            add_row(rows, row, steps[row], weights)
            if len(delays):
                add_row(rows, row, steps[row] * (n_earlier_visits + position), delays)
            wrong[n_wrong] = row
            n_wrong += 1
    return n_wrong


@kernel
def _replay(
    rows: Rows, steps: Array, wrong: Array, every: int, weights: Array, best: Array, least: float
) -> float:
    for position in range(len(wrong)):
        add_row(rows, wrong[position], steps[wrong[position]], weights)
        if (position + 1) % every and position + 1 < len(wrong):
            continue
        errors = 0.0
        for row in range(len(steps)):
            errors += abs(steps[row]) * (not row_times(rows, row, weights) * steps[row] > 0)
            if errors >= least:
                break
        if errors < least:
            least = errors
            for term in range(len(weights)):
                best[term] = weights[term]
    return least

"""Shapley values of any model, estimated from its scores alone.

A walk turns a reference row into the row to be explained, one column at a time in a random order,
and credits each column with the change in score. Each order is also walked backwards, which makes
the estimate exact where columns interact only in pairs. All rows use the same orders and reference
rows, so a row's answer does not depend on its batch.

Few reference rows can be walked from for every row. So walks from those few to many more are made
once, and the difference between the two groups is taken out of every answer.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy
import scipy.sparse

from surefit.explain.mixing import Mixer, cells_per_row
from surefit.explain.players import players_of
from surefit.explain.result import Contributions, Reference, in_every_column, joined, require_room
from surefit.learners.model import Model
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.runtime.shards import equal_blocks
from surefit.table.features import Features

_STEPS_PER_ROW, _CELLS_PER_ROW = 1024, 32_000_000
_FEWEST_STARTS, _MOST_STARTS, _SPARSE_STARTS = 4, 64, 8
# Comparing the few reference rows with the many may cost as much as explaining this many rows.
_ROWS_OF_WORK_ON_REFERENCE = 32
# A part of a blend with this weight gets as many walks as a model on its own.
_FULL_SHARE = 0.5
_LEVELS_TO_MATCH = 8
_ROWS_PER_CALL, _CELLS_PER_CALL = 4096, 1 << 20


class _Prepared(NamedTuple):
    """All that does not depend on the rows to be explained. `offsets` has a row for each output."""

    walks: "_Walks"
    offsets: list[Any]
    base: Array
    rows: Features
    title: str


def sampled_contributions(
    model: Model, features: Features, reference: Reference, share: float, run: Run
) -> Contributions:
    """A model that is a small `share` of a blend gets fewer walks, as its error counts less."""
    schema = features.schema
    if len(schema.used) == 1:
        return _of_lone_column(model, features, reference, run)
    n_starts = _SPARSE_STARTS if schema.sparse_width else _count_starts(len(schema.used), share)
    if (model, n_starts) not in reference.prepared:
        reference.prepared[model, n_starts] = _prepare(model, reference, n_starts, run)
    walks, offsets, base, group, title = reference.prepared[model, n_starts]
    n_players = cells_per_row(features) + group.n_rows * cells_per_row(group)
    require_room(features.n_rows, len(base) * min(schema.width, n_players))
    values = walks.from_every_start(features, run)
    if offsets:
        every_row = np.ones((features.n_rows, 1))
        every_row = scipy.sparse.csr_array(every_row) if schema.sparse_width else every_row
        values = [own - every_row @ offset for own, offset in zip(values, offsets, strict=True)]
    return Contributions(tuple(values), base, False, title)


def _count_starts(n_columns: int, share: float) -> int:
    """Each step scores a whole row, so a walk's work grows with the square of the columns."""
    n_steps, effort = 2 * max(1, n_columns), min(1, share / _FULL_SHARE)
    wanted = max(_FEWEST_STARTS, effort * min(_STEPS_PER_ROW // n_steps, _MOST_STARTS))
    return int(np.clip(effort * _CELLS_PER_ROW / (n_steps * max(1, n_columns)), 1, wanted))


def _prepare(model: Model, reference: Reference, n_starts: int, run: Run) -> _Prepared:
    reference = reference.at_most(n_starts * _ROWS_OF_WORK_ON_REFERENCE)
    group, scores = reference.rows, model.scores(reference.rows, run)
    if group.n_rows <= n_starts:
        starts = group.take(np.tile(np.arange(group.n_rows), n_starts // group.n_rows))
        return _Prepared(
            _Walks(model, starts, run), [], scores.mean(axis=0), group, reference.title
        )
    walks = _Walks(model, _representatives(group, scores, n_starts), run)
    return _Prepared(walks, walks.to_group(group, run), scores.mean(axis=0), group, reference.title)


def _of_lone_column(
    model: Model, features: Features, reference: Reference, run: Run
) -> Contributions:
    """It has the whole of the difference from the base."""
    schema, base = features.schema, model.scores(reference.rows, run).mean(axis=0)
    differences, players = model.scores(features, run) - base, np.array(schema.used_positions)
    values = (in_every_column(each[:, None], players, schema) for each in differences.T)
    return Contributions(tuple(values), base, True, reference.title)


def _representatives(group: Features, scores: Array, n_chosen: int) -> Features:
    """Rows picked one by one, each to pull the picks' averages back toward the group's."""
    numbers = group.numbers.astype(np.float64)
    is_missing, levels = np.isnan(numbers), group.codes.T[:, :, None] % _LEVELS_TO_MATCH
    ranks = np.nan_to_num(
        scipy.stats.rankdata(np.hstack([numbers, scores]), axis=0, nan_policy="omit")
    )
    has_level = (levels == np.arange(_LEVELS_TO_MATCH)).reshape(group.n_rows, -1)
    # Ranks are scaled to vary about as much as an even choice between two levels.
    traits = np.hstack([2 * ranks / group.n_rows, is_missing, has_level])
    traits -= traits.mean(axis=0)
    drift, chosen = np.zeros(traits.shape[1]), []
    for candidates in np.array_split(np.random.default_rng(0).permutation(group.n_rows), n_chosen):
        chosen.append(candidates[np.argmin(traits[candidates] @ drift)])
        drift += traits[chosen[-1]]
    return group.take(np.array(chosen))


class _Walks:
    """Walks 2 s and 2 s + 1 leave row s of `starts`, and change the columns in opposite orders."""

    def __init__(self, model: Model, starts: Features, run: Run) -> None:
        self.model, self.starts = model, starts
        self.players, self.start_scores = players_of(starts.schema), model.scores(starts, run)
        in_order = np.tile(np.arange(starts.schema.width, dtype=np.int32), (starts.n_rows, 1))
        forward = np.random.default_rng(0).permuted(in_order, axis=1)
        # When each walk changes each player.
        self.turns = np.hstack([forward, forward.max() - forward]).reshape(2 * starts.n_rows, -1)

    def from_every_start(self, features: Features, run: Run) -> list[Any]:
        """Each row's average credits, as a (rows, players) matrix for each output."""
        n_starts = self.starts.n_rows

        def explain(block: slice) -> list[Any]:
            n_rows = block.stop - block.start
            rows, starts = np.divmod(np.arange(n_rows * n_starts), n_starts)
            averaging = (np.full(len(rows), 1 / n_starts), (rows, np.arange(len(rows))))
            return self._credits(features.take(block), rows, starts, averaging, n_rows, run)

        n_steps = features.n_rows * 2 * n_starts * min(cells_per_row(features), self.turns.shape[1])
        n_blocks = int(np.clip(n_steps // (4 * _ROWS_PER_CALL), 1, max(1, features.n_rows)))
        blocks = run.map(explain, equal_blocks(features.n_rows, n_blocks))
        return [joined(output) for output in zip(*blocks, strict=True)]

    def to_group(self, group: Features, run: Run) -> list[Any]:
        """The average credits of walks to a group, with all its rows and all starts alike."""
        n_rows, n_starts = group.n_rows, self.starts.n_rows
        cuts = np.union1d(np.arange(n_rows + 1) * n_starts, np.arange(n_starts + 1) * n_rows)
        pairs = np.arange(len(cuts) - 1)
        averaging = (np.diff(cuts) / cuts[-1], (np.zeros_like(pairs), pairs))
        return self._credits(group, cuts[:-1] // n_starts, cuts[:-1] // n_rows, averaging, 1, run)

    def _credits(
        self, ends: Features, rows: Array, starts: Array, averaging: Any, n_averages: int, run: Run
    ) -> list[Any]:
        """Walk both ways from `starts[i]` to `rows[i]`, and average the pairs' credits."""
        pair, player = self._differences(ends.take(rows), self.starts.take(starts))
        leg = np.concatenate([2 * pair, 2 * pair + 1])
        walk, player = 2 * starts[leg // 2] + leg % 2, np.tile(player, 2)
        order = np.argsort(leg * self.turns.shape[1] + self.turns[walk, player])
        leg, walk, player = leg[order], walk[order], player[order]
        scores = self._scores(ends, rows[leg // 2], walk, self.turns[walk, player], run)
        is_first = np.diff(leg, prepend=-1) > 0
        before = np.where(is_first[:, None], self.start_scores[walk // 2], np.roll(scores, 1, 0))
        average = scipy.sparse.csr_array(averaging, (n_averages, len(rows)))
        shape = (len(rows), self.turns.shape[1])
        credits = [
            average @ scipy.sparse.csr_array((changes / 2, (leg // 2, player)), shape)
            for changes in (scores - before).T
        ]
        return credits if ends.schema.sparse_width else [each.toarray() for each in credits]

    def _differences(self, ends: Features, starts: Features) -> tuple[Array, Array]:
        """The pairs and players at which the two differ. No other step can change a score."""
        both_missing = np.isnan(ends.numbers) & np.isnan(starts.numbers)
        is_same = (ends.numbers == starts.numbers) | both_missing
        found = [(*np.nonzero(~is_same), self.players.of_numbers)]
        found.append((*np.nonzero((ends.codes != starts.codes).T), self.players.of_categories))
        if ends.n_sparse:
            found.append((*(ends.sparse != starts.sparse).nonzero(), self.players.of_sparse))
        width = self.turns.shape[1]
        keys = [pair.astype(np.int64) * width + owners[at] for pair, at, owners in found]
        ordered = np.sort(np.concatenate(keys))
        return np.divmod(ordered[np.diff(ordered, prepend=-1) > 0], width)

    def _scores(self, ends: Features, rows: Array, walks: Array, turns: Array, run: Run) -> Array:
        """The score on the way to each of `rows`, after that turn of that walk."""
        mixer = Mixer(self.starts, ends, self.players, self.turns)

        def score(steps: slice) -> Array:
            between = mixer.mixed(walks[steps] // 2, rows[steps], walks[steps], turns[steps])
            return self.model.scores(between, replace(run, threads=1))

        cells = cells_per_row(ends) + cells_per_row(self.starts)
        per_call = int(np.clip(_CELLS_PER_CALL // cells, 1, _ROWS_PER_CALL))
        calls = [slice(first, first + per_call) for first in range(0, len(rows), per_call)]
        return np.vstack([self.start_scores[:0], *run.map(score, calls)])

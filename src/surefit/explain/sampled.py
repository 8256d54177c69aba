"""Shapley values of any model, estimated from its scores alone.

A walk turns a reference row into the row to be explained, one column at a time in a random order,
and credits each column with the change in score. Each order is also walked backwards, which makes
the estimate exact where columns interact only in pairs. All rows use the same orders and reference
rows, so a row's answer does not depend on its batch.

Few reference rows can be walked from for every row. So walks from those few to many more are made
once, and the difference between the two groups is taken out of every answer.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy
import scipy.sparse

from surefit.explain.mixing import cells_per_row, mixed
from surefit.explain.players import players_of
from surefit.explain.result import Contributions, Reference, joined, require_room
from surefit.learners.model import Model
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.runtime.shards import equal_blocks
from surefit.table.features import Features

_STEPS_PER_ROW = 1024
_FEWEST_STARTS, _MOST_STARTS, _SPARSE_STARTS = 4, 64, 8
# Comparing the few reference rows with the many may cost as much as explaining this many rows.
_ROWS_OF_WORK_ON_REFERENCE = 32
_LEVELS_TO_MATCH = 8
_ROWS_PER_CALL, _CELLS_PER_CALL = 4096, 1 << 20


def sampled_contributions(
    model: Model, features: Features, reference: Reference, run: Run
) -> Contributions:
    schema = features.schema
    n_starts = int(np.clip(_STEPS_PER_ROW // (2 * max(1, len(schema.used))), 1, _MOST_STARTS))
    n_starts = _SPARSE_STARTS if schema.sparse_width else max(_FEWEST_STARTS, n_starts)
    reference = reference.at_most(n_starts * _ROWS_OF_WORK_ON_REFERENCE)
    n_reference, scores = reference.rows.n_rows, model.scores(reference.rows, run)
    base = scores.mean(axis=0)
    if n_reference <= n_starts:
        starts = reference.rows.take(np.tile(np.arange(n_reference), n_starts // n_reference))
    else:
        starts = _representatives(reference.rows, scores, n_starts)
    n_players = cells_per_row(features) + reference.rows.n_rows * cells_per_row(reference.rows)
    require_room(features.n_rows, len(base) * min(schema.width, n_players))
    walks = _Walks(model, starts, run)
    values = walks.from_every_start(features)
    if n_reference > n_starts:
        every_row = np.ones((features.n_rows, 1))
        every_row = scipy.sparse.csr_array(every_row) if schema.sparse_width else every_row
        offsets = walks.to_group(reference.rows)
        values = [own - every_row @ offset for own, offset in zip(values, offsets, strict=True)]
    return Contributions(tuple(values), base, False, reference.title)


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
        self.model, self.starts, self.run = model, starts, run
        self.players, self.start_scores = players_of(starts.schema), model.scores(starts, run)
        in_order = np.tile(np.arange(starts.schema.width, dtype=np.int32), (starts.n_rows, 1))
        forward = np.random.default_rng(0).permuted(in_order, axis=1)
        # When each walk changes each player.
        self.turns = np.hstack([forward, forward.max() - forward]).reshape(2 * starts.n_rows, -1)

    def from_every_start(self, features: Features) -> list[Any]:
        """Each row's average credits, as a (rows, players) matrix for each output."""
        n_starts = self.starts.n_rows

        def explain(block: slice) -> list[Any]:
            n_rows = block.stop - block.start
            rows, starts = np.divmod(np.arange(n_rows * n_starts), n_starts)
            averaging = (np.full(len(rows), 1 / n_starts), (rows, np.arange(len(rows))))
            return self._credits(features.take(block), rows, starts, averaging, n_rows)

        n_steps = features.n_rows * 2 * n_starts * min(cells_per_row(features), self.turns.shape[1])
        n_blocks = int(np.clip(n_steps // (4 * _ROWS_PER_CALL), 1, max(1, features.n_rows)))
        blocks = self.run.map(explain, equal_blocks(features.n_rows, n_blocks))
        return [joined(output) for output in zip(*blocks, strict=True)]

    def to_group(self, group: Features) -> list[Any]:
        """The average credits of walks to a group, with all its rows and all starts alike."""
        n_rows, n_starts = group.n_rows, self.starts.n_rows
        cuts = np.union1d(np.arange(n_rows + 1) * n_starts, np.arange(n_starts + 1) * n_rows)
        pairs = np.arange(len(cuts) - 1)
        averaging = (np.diff(cuts) / cuts[-1], (np.zeros_like(pairs), pairs))
        return self._credits(group, cuts[:-1] // n_starts, cuts[:-1] // n_rows, averaging, 1)

    def _credits(
        self, ends: Features, rows: Array, starts: Array, averaging: Any, n_averages: int
    ) -> list[Any]:
        """Walk both ways from `starts[i]` to `rows[i]`, and average the pairs' credits."""
        pair, player = self._differences(ends.take(rows), self.starts.take(starts))
        leg = np.concatenate([2 * pair, 2 * pair + 1])
        walk, player = 2 * starts[leg // 2] + leg % 2, np.tile(player, 2)
        order = np.argsort(leg * self.turns.shape[1] + self.turns[walk, player])
        leg, walk, player = leg[order], walk[order], player[order]
        scores = self._scores(ends, rows[leg // 2], walk, self.turns[walk, player])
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

    def _scores(self, ends: Features, rows: Array, walks: Array, turns: Array) -> Array:
        """The score on the way to each of `rows`, after that turn of that walk."""

        def score(steps: slice) -> Array:
            walk, turn = walks[steps], turns[steps]
            between = mixed(
                self.starts.take(walk // 2),
                ends.take(rows[steps]),
                self.players,
                lambda step, player: self.turns[walk[step], player] <= turn[step],
            )
            return self.model.scores(between, replace(self.run, threads=1))

        cells = cells_per_row(ends) + cells_per_row(self.starts)
        per_call = int(np.clip(_CELLS_PER_CALL // cells, 1, _ROWS_PER_CALL))
        calls = [slice(first, first + per_call) for first in range(0, len(rows), per_call)]
        return np.vstack([self.start_scores[:0], *self.run.map(score, calls)])

"""The loss on held-out rows, round by round, and when it says to stop."""

import numpy as np

from surefit.core.losses import total_loss
from surefit.learners.boosting.objective import Objective
from surefit.learners.boosting.trees import Trees, with_sparse_bins
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.runtime.shards import equal_blocks, merge_shards
from surefit.table.dataset import Dataset
from surefit.table.features import Features
from surefit.table.views.binned import Binner

_SCORES_PER_SHARD = 8192


class _Shard:
    """Some held-out rows, with their scores so far."""

    def __init__(
        self,
        features: Features,
        target: Array,
        weights: Array,
        binner: Binner,
        base: Array,
        run: Run,
    ) -> None:
        self.target, self.weights = target, weights
        self.scores = base.repeat(len(target)).reshape(len(base), -1)
        self._bins, self._cut = binner.dense_bins(features, run), binner.sparse
        if self._cut is not None:
            self._sparse_bins = self._cut.stored_bins(features.sparse).as_matrix("csc")

    def bins_for(self, trees: Trees) -> tuple[Trees, Array]:
        if self._cut is None:
            return trees, self._bins
        n_dense = len(self._bins)
        trees, used = trees.without_unused(n_dense, n_dense + len(self._cut.columns))
        zero_bins = self._cut.zero_bins[used]
        return trees, with_sparse_bins(self._bins, self._sparse_bins[:, used].tocoo(), zero_bins)


class Validation:
    """`losses` has the mean loss before any tree and after each round."""

    def __init__(
        self,
        data: Dataset,
        binner: Binner,
        objective: Objective,
        base: Array,
        patience: int,
        run: Run,
    ) -> None:
        target, weights = objective.target_and_weights(data)
        n_blocks = min(16, 1 + data.n_rows * len(base) // _SCORES_PER_SHARD, data.n_rows)
        self._blocks = equal_blocks(data.n_rows, n_blocks)
        self._shards = {
            rows.start: _Shard(
                data.features.take(rows),
                target[rows],
                weights[rows] / data.n_rows,
                binner,
                base,
                run,
            )
            for rows in self._blocks
        }
        self._loss, self._patience = objective.loss, patience
        self.losses = [sum(map(self._loss_of, self._shards.values()))]
        # On separable classes the log loss creeps towards zero for ever.
        self._least_progress = 2e-4 * self.losses[0] if data.n_classes else 0.0
        self._last_progress = 0

    @property
    def best_round(self) -> int:
        return int(np.nanargmin(self.losses))

    @property
    def rounds_left(self) -> int:
        """Rounds until patience runs out, unless one of them makes progress."""
        return self._last_progress + self._patience + 1 - len(self.losses)

    def _loss_of(self, shard: _Shard) -> float:
        known = (shard.scores, shard.target, shard.weights)
        return float(total_loss(self._loss, *known, 0, len(shard.target)))

    def follow(self, rounds: Trees, run: Run) -> None:
        def answer(rows: slice) -> Array:
            shard, losses = self._shards[rows.start], []
            trees, bins = shard.bins_for(rounds)
            per_round = len(shard.scores) // trees.values.shape[1]
            for first in range(0, len(trees.splits), per_round):
                trees.add_scores(bins, shard.scores, slice(first, first + per_round))
                losses.append(self._loss_of(shard))
            return np.array(losses)

        for loss in merge_shards(run, self._blocks, answer).tolist():
            if loss < self.losses[self._last_progress] - self._least_progress:
                self._last_progress = len(self.losses)
            self.losses.append(loss)

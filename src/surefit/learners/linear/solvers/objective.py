"""A linear model's mean loss, with its gradient and its curvature, as sums over shards."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from surefit.core.losses import Loss, best_constant, default_loss, fill_derivatives, total_loss
from surefit.learners.linear.problem import Problem
from surefit.learners.linear.terms import Terms
from surefit.learners.linear.tiles import numbers_of, tiles_of
from surefit.runtime.kernel import Array, kernel
from surefit.runtime.maths import uniform
from surefit.runtime.parts import Parts, summed
from surefit.runtime.run import Run
from surefit.runtime.shards import equal_blocks, merge_shards

# A loss can go to zero, so gains are judged against at least this much.
LEAST_VALUE = 1e-4
_MOST_RUNS = 16
# Up to this many dense terms, or this share of them, copying some out costs more than it saves.
_FEW_DENSE_TERMS, _MOST_COPIED_SHARE = 100, 0.8


@kernel
def _draw_rows(sizes: Array, start: int, least: float, rows: Array, factors: Array) -> int:
    """Keep each row with the chance size / least, or for certain if that is above 1."""
    count = 0
    for row in range(len(sizes)):
        if sizes[row] > least * uniform(0, start + row):
            rows[count], factors[count] = row, max(1.0, least / sizes[row])
            count += 1
    return count


@dataclass(eq=False)
class Objective:
    """The mean loss of the rows that are included, under their weights.

    Curvature is measured at `solution`, the last one given to `at`. Shards in memory keep their
    rows' derivatives from that call. Parts keep nothing, and work them out again.

    total_weight, first_row: the whole table's, and where these rows start in it.
    favours_long_rows: a rare level or an outlier, once standardised, is the only evidence in its
        direction, so that a sample must not miss it.
    """

    terms: Terms
    targets: Array
    weights: Array
    is_included: Array | None
    n_classes: int
    n_outputs: int
    total_weight: float
    favours_long_rows: bool
    run: Run
    first_row: int = 0
    solution: Any = None
    _total_curvature: float = field(default=1.0, init=False)
    _derivatives: dict[int, Array] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, problem: Problem, run: Run, is_included: Array | None = None) -> "Objective":
        data, terms = problem.data, problem.terms.for_many_passes()
        total = problem.total_weight if is_included is None else data.weights[is_included].sum()
        by_row = problem.targets, data.weights, is_included
        sizes = data.n_classes, problem.n_outputs
        return cls(terms, *by_row, *sizes, float(total), terms.has_long_rows(run), run)

    def take(self, rows: Array) -> "Objective":
        """Of these ascending rows, all included."""
        terms, weights = self.terms.take(rows).for_many_passes(), self.weights[rows]
        return replace(
            self,
            terms=terms,
            targets=self.targets[rows],
            weights=weights,
            is_included=None,
            total_weight=float(weights.sum()),
            favours_long_rows=terms.has_long_rows(self.run),
        )

    @property
    def parts(self) -> Parts | None:
        if (parts := self.terms.parts) is None:
            return None
        by_row = self.targets, self.weights, self.is_included
        return parts.build(
            Objective,
            self.terms,
            *(None if each is None else parts.cut(each) for each in by_row),
            *(self.n_classes, self.n_outputs, self.total_weight, self.favours_long_rows, self.run),
            *(parts.first_rows(), self.solution),
        )

    @property
    def is_quadratic(self) -> bool:
        return not self.n_classes

    @property
    def couples_outputs(self) -> bool:
        return self.n_outputs > 1 and not self.is_quadratic

    @cached_property
    def _shards(self) -> list[slice]:
        return self.terms.shards(self.n_outputs)

    @cached_property
    def _loss(self) -> Loss:
        return default_loss(self.n_classes)

    @cached_property
    def _real_targets(self) -> Array:
        return self.targets.astype(np.float64, copy=False)

    @cached_property
    def _shares(self) -> Array:
        return self._included_weights(slice(None)) / self.total_weight

    def _included_weights(self, rows: slice) -> Array:
        weights = self.weights[rows]
        return weights if self.is_included is None else weights * self.is_included[rows]

    def null_solution(self) -> Array:
        """The best solution with no term but the intercept."""
        solution = np.zeros((self.n_outputs, self.terms.count))
        if self.n_classes and self.terms.has_intercept:
            weights = self._included_weights(slice(None))
            solution[:, 0] = best_constant(self._loss, self.targets, weights, self.n_classes)
        return solution

    def at(self, solution: Array) -> tuple[float, Array]:
        """The loss and its gradient."""
        self.solution = solution
        loss, gradient, self._total_curvature = self._sums(self.run)
        return loss, gradient

    @summed()
    def _sums(self, run: Run) -> tuple[float, Array, float]:
        all_targets, all_shares = self._real_targets, self._shares

        def answer(rows: slice) -> tuple[float, Array, float]:
            scores = self.terms.times(rows, self.solution)
            targets, shares = all_targets[rows], all_shares[rows]
            if self.is_quadratic:
                scores -= targets.T
                slopes = scores * shares
                loss = float(np.vdot(slopes, scores)) / 2
                return loss, self.terms.sums(rows, slopes), shares.sum()
            slopes, curvatures = self._differentiate(rows, scores)
            loss = total_loss(self._loss, scores, targets, shares, 0, len(shares))
            return loss, self.terms.sums(rows, slopes), curvatures.sum() / self.n_outputs

        return merge_shards(run, self._shards, answer)

    def _differentiate(self, rows: slice, scores: Array) -> Array:
        if rows.start not in self._derivatives:
            self._derivatives[rows.start] = np.empty((2, *scores.shape))
        both, known = self._derivatives[rows.start], (self._real_targets[rows], self._shares[rows])
        fill_derivatives(self._loss, scores, *known, both[0], both[1], 0, scores.shape[1])
        return both

    def _derivatives_of(self, rows: slice) -> Array:
        """Of a shard at `solution`: (first and second, outputs, rows)."""
        if rows.start in self._derivatives:
            return self._derivatives[rows.start]
        return self._differentiate(rows, self.terms.times(rows, self.solution))

    @summed()
    def summed_loss(self, solution: Array, error_shares: Array, run: Run) -> float:
        """The weighted sum of log losses, or of squared errors by their `error_shares`."""

        def answer(rows: slice) -> float:
            scores, weights = self.terms.times(rows, solution), self._included_weights(rows)
            counted = np.flatnonzero(weights)
            scores, weights = scores.take(counted, axis=1), weights[counted]
            targets = self.targets[rows][counted].astype(np.float64)
            if self.n_classes:
                return total_loss(self._loss, scores, targets, weights, 0, len(counted))
            return float(error_shares @ (scores - targets.T) ** 2 @ weights)

        return merge_shards(run, self._shards, answer)

    def _row_curvatures(self, rows: slice) -> Array:
        """Of each row in a shard, averaged over outputs."""
        if self.is_quadratic:
            return self._shares[rows]
        curvatures = self._derivatives_of(rows)[1]
        return np.asarray(curvatures[0] if self.n_outputs == 1 else curvatures.mean(axis=0))

    def curvature_sums(self) -> tuple[float, Array, Array]:
        """Under the rows' curvatures: the sums of 1, the terms, and the sparse ones squared.

        In the squares no row counts for less than half the mean curvature. A rare term whose few
        rows are far from the boundary looks flat, but is not over the length of a step.
        """
        return self._curvature_sums(self._total_curvature / 2, self.run)

    @summed()
    def _curvature_sums(self, least: float, run: Run) -> tuple[float, Array, Array]:
        terms, shares = self.terms, self._shares

        def answer(rows: slice) -> tuple[float, Array, Array]:
            sizes = self._row_curvatures(rows)
            squares = terms.sparse_squares(rows, np.maximum(sizes, least * shares[rows]))
            return sizes.sum(), terms.sums(rows, sizes[None])[0], squares

        return merge_shards(run, self._shards, answer)

    @summed()
    def curvature_times(self, vector: Array, run: Run) -> Array:
        """For squared error: one output's `vector` (1, count) times the Hessian."""
        terms, shares = self.terms, self._shares
        return merge_shards(
            run, self._shards, lambda rows: terms.gram_times(rows, shares[rows], vector)
        )

    def sampling_step(self, n_wanted: float) -> float:
        """The curvature that one of about `n_wanted` sampled rows stands for; 0 to take all."""
        return 0.0 if n_wanted >= self.terms.n_rows else float(self._total_curvature / n_wanted)

    def _sample(self, shard: slice, curvatures: Array, step: float) -> tuple[Array, Array]:
        """Some of a shard's rows, each with a factor for those left out.

        They are drawn in proportion to their curvature, so those near a boundary all count.
        """
        sizes = curvatures
        if step and self.favours_long_rows:
            sizes = curvatures * self.terms.lengths(shard, self.run)
        rows, factors = np.empty(len(sizes), np.int64), np.empty(len(sizes))
        count = _draw_rows(sizes, self.first_row + shard.start, step, rows, factors)
        return rows[:count], factors[:count]

    def _sum_of_squares(self, answer: Callable[[list[slice]], Array], width: int) -> Array:
        """Runs of shards give one square answer between them, which keeps the answers small."""
        n_runs = min(len(self._shards), len(self.terms.shards_for_squares(width)), _MOST_RUNS)
        runs = equal_blocks(len(self._shards), n_runs)
        return merge_shards(self.run, runs, lambda run: answer(self._shards[run]))

    @summed()
    def curvature_gram(self, positions: Array, step: float, run: Run) -> Array:
        """Of these terms under the rows' curvatures: for a lone output, the Hessian."""
        terms = self.terms.select(positions)

        def answer(shards: list[slice]) -> Array:
            rows, weights = [], []
            for shard in shards:
                curvatures = self._row_curvatures(shard)
                drawn, factors = self._sample(shard, curvatures, step)
                rows.append(shard.start + drawn)
                weights.append(curvatures[drawn] * factors)
            known = np.concatenate(rows), np.concatenate(weights), run
            return terms.gram_of(*known, real=_precision_for(step))

        return self._sum_of_squares(answer, terms.count)

    @summed()
    def class_grams(self, run: Run) -> Array:
        """(classes, count, count): the blocks on the Hessian's diagonal."""
        terms, count = self.terms, self.terms.count

        def answer(shard: slice) -> Array:
            rows, curvatures = numbers_of(shard), self._derivatives_of(shard)[1]
            grams = np.zeros((self.n_outputs, count * count))
            for part in tiles_of(len(rows), count * count, run):
                block = terms.block(rows[part])
                products = np.einsum("ri,rj->rij", block, block).reshape(len(block), -1)
                grams += curvatures[:, part] @ products
            return grams.reshape(-1, count, count)

        return merge_shards(run, self._shards, answer)

    @summed()
    def hessian(self, chosen: Array, step: float, run: Run) -> Array:
        """Second derivatives in the `chosen` cells of a solution: rising flat positions."""
        outputs, positions = np.divmod(chosen, self.terms.count)
        used = self._terms_to_read(positions)
        places = np.searchsorted(used, positions)
        if not self.couples_outputs:
            gram = self.curvature_gram(used, step, run)
            return gram if len(used) == len(chosen) else gram[np.ix_(places, places)]
        terms = self.terms.select(used)
        bounds = np.searchsorted(outputs, np.arange(self.n_outputs + 1))
        spans = [slice(*pair) for pair in itertools.pairwise(bounds)]

        def answer(shards: list[slice]) -> Array:
            hessian = np.zeros((len(chosen), len(chosen)))
            for shard in shards:
                self._add_class_products(shard, terms, places, spans, step, hessian)
            return hessian

        return self._sum_of_squares(answer, len(chosen))

    def _terms_to_read(self, positions: Array) -> Array:
        """These, the constant, and the other dense terms too if there are few of them."""
        is_read, n_dense = np.zeros(self.terms.count, bool), self.terms.first_sparse
        is_read[0] = is_read[positions] = True
        if n_dense <= _FEW_DENSE_TERMS or is_read[:n_dense].mean() > _MOST_COPIED_SHARE:
            is_read[:n_dense] = True
        return np.flatnonzero(is_read)

    def _add_class_products(
        self,
        shard: slice,
        terms: Terms,
        places: Array,
        spans: list[slice],
        step: float,
        hessian: Array,
    ) -> None:
        """Classes j and k add -p_j p_k x x' to their block, and class k adds p_k (1 - p_k) x x'."""
        drawn, factors = self._sample(shard, self._row_curvatures(shard), step)
        real = _precision_for(step)
        for part in tiles_of(len(drawn), len(places), self.run):
            rows = shard.start + drawn[part]
            weights = self._shares[rows]
            shares = self._derivatives_of(shard).take(drawn[part], axis=2) / weights
            shares[0, self.targets[rows], np.arange(len(rows))] += 1
            # Products of smaller ones would be subnormal, which is slow.
            chances, variances = (shares * (shares > np.finfo(real).tiny ** 0.3)).astype(real)
            columns = terms.block(rows, np.sqrt(weights * factors[part])).T.astype(real, order="C")
            values, within = np.empty((len(places), len(rows)), real), []
            for output, span in enumerate(spans):
                own = columns if span.stop - span.start == len(columns) else columns[places[span]]
                within.append(own * variances[output] @ own.T)
                np.multiply(own, chances[output], out=values[span])
            products = values @ values.T
            for span, own in zip(spans, within, strict=True):
                products[span, span] = -own
            hessian -= products


def _precision_for(step: float) -> Any:
    """Beside the error of a sample, that of single precision is nothing."""
    return np.float32 if step else np.float64

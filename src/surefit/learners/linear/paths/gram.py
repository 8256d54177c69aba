"""Penalised least squares from the Gram matrix of each fold."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from surefit.core.folds import count_of_folds
from surefit.learners.linear.paths.base import Path
from surefit.learners.linear.problem import Found
from surefit.learners.linear.solvers.coordinate import rough_path, solve_with_l1
from surefit.learners.linear.solvers.shifted import shifted_solutions
from surefit.learners.linear.terms import centred_products
from surefit.runtime.kernel import Array

# Against a target of variance 1: for comparing penalties, and for a final model.
_ROUGH_GAIN, _FINAL_GAIN = 1e-7, 1e-24
# With fewer terms, a fold is done before a thread could wake.
_FEWEST_TERMS_FOR_THREADS = 40


class _Centred(NamedTuple):
    """Mean products of some rows' terms and targets, about those rows' own means."""

    among_terms: Array
    with_targets: Array
    term_means: Array
    target_means: Array
    penalty_scale: Array

    def with_intercepts(self, slopes: Array) -> Array:
        intercepts = self.target_means - slopes @ self.term_means
        return np.concatenate([intercepts[..., None], slopes], axis=-1)


@dataclass(frozen=True, eq=False)
class GramPath(Path):
    """For squared error and few terms: one pass over the rows serves every fold and penalty."""

    known_gram: Array | None = None

    @cached_property
    def gram(self) -> Array:
        problem = self.problem
        if self.known_gram is not None:
            return self.known_gram
        if self._held_out is not None:
            return np.asarray(self._held_out[0].sum(axis=0))
        return problem.terms.gram(problem.data.weights, self.run, problem.target_terms)

    def _steps_per_decade(self) -> float:
        return 25 if self.l1_ratio else 6

    def _null_gradient(self) -> Array:
        count = self.problem.terms.count
        return -self.gram[count:, :count] / self.problem.total_weight

    def _centred(self, gram: Array, weight: float) -> _Centred:
        problem, count = self.problem, self.problem.terms.count - 1
        products, means = centred_products(gram, weight, count)
        follows_spread = problem.is_standardised[1:] & (products.diagonal() > 0)
        scale = np.where(follows_spread, np.sqrt(products.diagonal()), problem.penalty_scale[1:])
        among_terms = np.ascontiguousarray(products[:, :count])
        return _Centred(among_terms, products[:, count:], means[:count], means[count:], scale)

    def _rough_slopes(self, centred: _Centred, strengths: Array) -> Array:
        """(penalties, targets, terms)"""
        matrix, pulls, scale = centred.among_terms, centred.with_targets, centred.penalty_scale
        if self.l1_ratio:
            known = matrix, pulls[:, 0], *self._shapes(scale), strengths
            return rough_path(*known, _ROUGH_GAIN, self.run)[:, None]
        scaled = matrix / scale / scale[:, None]
        return np.asarray(shifted_solutions(scaled, pulls.T / scale, strengths) / scale)

    def solve(self, penalties: Array) -> Iterator[Found]:
        weight = self.problem.total_weight
        centred, strengths = self._centred(self.gram, weight), self._strengths(penalties, weight)
        if not self.l1_ratio:
            solutions = centred.with_intercepts(self._rough_slopes(centred, strengths))
            yield from (Found(solution, 1, True) for solution in solutions)
            return
        matrix, (l1, l2) = centred.among_terms, self._shapes(centred.penalty_scale)
        point = np.zeros(len(matrix))
        for strength in strengths:
            slopes = matrix @ point - centred.with_targets[:, 0]
            known = matrix, slopes, strength * l1, strength * l2, point
            point, has_converged = solve_with_l1(*known, _FINAL_GAIN, self.run)
            yield Found(centred.with_intercepts(point[None]), 1, has_converged)

    def _by_label(self, labels: Array, n_labels: int) -> tuple[Array, Array]:
        problem, weights = self.problem, self.problem.data.weights
        labels = labels.astype(np.min_scalar_type(n_labels))
        grams = problem.terms.grams_by_label(
            labels, n_labels, weights, self.run, problem.target_terms
        )
        return grams, np.bincount(labels, weights)

    @cached_property
    def _held_out(self) -> tuple[Array, Array] | None:
        """The Gram matrices and weights of folds that are each held out from all the others."""
        data = self.problem.data
        n_folds = None if self.cv is None else count_of_folds(self.cv)
        if n_folds is None or data.rule.times is not None:
            return None
        fold = data.rule.parts(np.zeros(data.n_rows, np.int8), n_folds)
        return self._by_label(fold, fold.max() + 1) if fold.any() else None

    def _folds(self) -> Iterator[tuple[Array, float, Array, float]]:
        """Each fold's training Gram matrix and weight, then its held-out ones."""
        data = self.problem.data
        if self._held_out is not None:
            for gram, weight in zip(*self._held_out, strict=True):
                yield self.gram - gram, self.problem.total_weight - weight, gram, weight
            return
        for split in self._splits():
            side = np.full(data.n_rows, 2, np.uint8)
            side[split.train], side[split.test] = 0, 1
            grams, weights = self._by_label(side, 2)
            yield grams[0], weights[0], grams[1], weights[1]

    def held_out_losses(self, penalties: Array) -> Array:
        problem, folds = self.problem, list(self._folds())
        minus_targets = np.tile(-np.eye(problem.n_outputs), (len(penalties), 1))

        def squared_errors(fold: tuple[Array, float, Array, float]) -> Array:
            gram, weight, held_out, _ = fold
            centred = self._centred(gram, weight)
            slopes = self._rough_slopes(centred, self._strengths(penalties, weight))
            solutions = centred.with_intercepts(slopes).reshape(len(minus_targets), -1)
            errors = np.hstack([solutions, minus_targets])
            squares = np.sum(errors @ held_out * errors, axis=1).reshape(len(penalties), -1)
            return np.maximum(squares, 0) @ problem.error_shares

        is_quick = problem.terms.count < _FEWEST_TERMS_FOR_THREADS
        run = replace(self.run, threads=1) if is_quick else self.run
        return np.sum(run.map(squared_errors, folds), axis=0) / sum(fold[-1] for fold in folds)

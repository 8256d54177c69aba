"""Rows as Newton's method asks for them: sums over shards."""

import numpy as np

from surefit.learners.svm.linear.curvature import Curvature, Factorised, Iterated, signed_gram
from surefit.learners.svm.rows import Rows
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.run import Run
from surefit.runtime.shards import merge_shards, shards_of

# The dense terms' products go to BLAS once there are enough of both to repay copying the rows.
_FEWEST_TERMS_FOR_BLAS, _FEWEST_ROWS_FOR_BLAS = 9, 16


class RowTerms:
    def __init__(self, rows: Rows, is_narrow: bool, run: Run) -> None:
        self._rows, self._is_narrow, self._run, self.count = rows, is_narrow, run, rows.n_terms
        self._shards = shards_of(len(rows.dense), int(rows.cells_per_row))

    def times(self, weights: Array) -> Array:
        parts = self._run.map(lambda part: self._rows.times(weights, part), self._shards)
        return np.concatenate(parts)

    def transposed_times(self, values: Array) -> Array:
        def sums(part: slice) -> Array:
            return self._rows.transposed_times(values[part], part.start)

        return merge_shards(self._run, self._shards, sums)

    def curvature(self, costs: Array) -> Curvature:
        if self._is_narrow:
            return Factorised(self._add_gram, self.count, costs)
        return Iterated(self._rows, costs, self._run)

    def _columns(self, rows: Array, factors: Array) -> Array:
        block = self._rows.dense.take(rows, axis=0)
        block *= factors[:, None]
        return block.T

    def _add_gram(self, rows: Array, weights: Array, total: Array) -> None:
        n_dense, n_done = self._rows.dense.shape[1], 0
        if n_dense >= _FEWEST_TERMS_FOR_BLAS and len(rows) >= _FEWEST_ROWS_FOR_BLAS:
            gram = signed_gram(self._columns, rows, weights, n_dense, self._run)
            total[:n_dense, :n_dense] += gram
            n_done = n_dense
        if n_done < self.count:
            span = 1 + int(self._rows.visits_between_checks / self._rows.cells_per_row)
            for start in range(0, len(rows), span):
                self._run.check()
                part = slice(start, start + span)
                _add_outer_products(self._rows, rows[part], weights[part], n_done, total)


@kernel(reorder=True)
def _add_outer_products(
    rows: Rows, chosen: Array, weights: Array, first_term: int, total: Array
) -> None:
    """Add to at least the lower triangle, in the lines from the dense `first_term` on."""
    n_dense = unsigned(rows.dense.shape[1])
    for position in range(len(chosen)):
        row, weight = chosen[position], weights[position]
        dense = rows.dense[row]
        for term in range(unsigned(first_term), n_dense):
            value = weight * dense[term]
            for other in range(term + unsigned(1)):
                total[term, other] += value * dense[other]
        entries = range(unsigned(rows.starts[row]), unsigned(rows.starts[row + 1]))
        for entry in entries:
            line, value = total[n_dense + unsigned(rows.terms[entry])], weight * rows.values[entry]
            for other in range(n_dense):
                line[other] += value * dense[other]
            for another in entries:
                line[n_dense + unsigned(rows.terms[another])] += value * rows.values[another]

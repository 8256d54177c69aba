"""The design matrix as solvers see it: centred and scaled, a few rows at a time, never whole."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from surefit.core.floats import power_of_two_near
from surefit.learners.linear import products
from surefit.learners.linear.centring import standard_units
from surefit.learners.linear.products import ABREAST
from surefit.learners.linear.tiles import (
    CELLS_PER_TILE,
    Standardised,
    load_tile,
    narrow_gram,
    numbers_of,
    tiles_of,
)
from surefit.runtime.kernel import Array, read_only, strided
from surefit.runtime.memory import aligned
from surefit.runtime.parts import Parts, summed
from surefit.runtime.run import Run
from surefit.runtime.shards import equal_blocks, merge_shards, shards_of
from surefit.table.views.design import Design, DesignView
from surefit.table.views.moments import Moments

# A table up to this size keeps its standardised shards between passes.
_MOST_CELLS_KEPT = 1 << 22
# A stored cell of a sparse matrix costs about as much as this many dense ones.
_SPARSE_CELL_COST = 3
# Where kernels of our own beat BLAS.
_WIDEST_NARROW, _WIDEST_NARROW_SINGLE, _NARROWEST_WIDE, _MOST_WIDE_OUTPUTS = 256, 80, 100, 24
_LONG_ROW, _CELLS_PER_TERM_OF_SHARD = 12, 40
_NO_EXTRA = Standardised(strided(np.empty((0, 0))), np.empty(0), np.empty(0), 0.0)


@dataclass(frozen=True, eq=False)
class Terms:
    """A row's terms: a constant, (dense - centre) / scale, and the sparse cells as they are.

    The constant is 1, or 0 without an intercept. A solution is (outputs, count), in these units.
    `extra` columns are the dense terms of other `Terms` over the same rows.
    If the rows lie in parts, only the methods that take a `Run` and no rows read them.
    """

    design: Design
    centre: Array
    scale: Array
    has_intercept: bool = True
    _kept_tiles: dict[tuple[int, int], Array] = field(default_factory=dict, init=False)
    _kept_lengths: dict[tuple[int, int], Array] = field(default_factory=dict, init=False)
    _glanced_lengths: list[float] = field(default_factory=list, init=False)

    @cached_property
    def parts(self) -> Parts | None:
        """They are made anew for each question, so that a part holds no tiles in between."""
        if (parts := self.design.parts) is None:
            return None
        return parts.build(Terms, self.design, self.centre, self.scale, self.has_intercept)

    @cached_property
    def _with_kept_design(self) -> "Terms":
        return replace(self, design=self.design.for_many_passes())

    def for_many_passes(self) -> "Terms":
        return self if self.parts is None else self._with_kept_design

    def gathered(self, run: Run) -> "Terms":
        return self if self.parts is None else replace(self, design=self.design.gathered(run))

    @property
    def n_rows(self) -> int:
        return len(self.design.dense)

    @cached_property
    def count(self) -> int:
        return 1 + self.design.n_terms

    @cached_property
    def first_sparse(self) -> int:
        return 1 + len(self.centre)

    @cached_property
    def has_sparse(self) -> bool:
        return self.count > self.first_sparse

    @cached_property
    def cells_per_row(self) -> int:
        """What a pass over one row costs, in dense cells."""
        n_stored = self.design.sparse.nnz if self.has_sparse else 0
        return self.first_sparse + _SPARSE_CELL_COST * n_stored // self.n_rows

    @cached_property
    def _source(self) -> Standardised:
        matrix, constant = strided(self.design.dense), float(self.has_intercept)
        return Standardised(matrix, np.array(self.centre), 1 / self.scale, constant)

    @cached_property
    def _sparse(self) -> products.SparseRows:
        return products.sparse_rows(self.design.sparse)

    def widen(self, dense: Array, constant: float, sparse: float) -> Array:
        """A value for every term, from those of the dense ones."""
        return np.concatenate([[constant], dense, np.full(self.count - self.first_sparse, sparse)])

    def select(self, positions: Array) -> "Terms":
        """The terms at these rising positions, which start with the constant's."""
        if len(positions) == self.count:
            return self
        dense = positions[(positions > 0) & (positions < self.first_sparse)] - 1
        sparse = positions[positions >= self.first_sparse] - self.first_sparse
        design = self.design.select(dense, sparse)
        return Terms(design, self.centre[dense], self.scale[dense], self.has_intercept)

    def take(self, rows: Array) -> "Terms":
        return replace(self, design=self.design.take(rows))

    def in_user_units(self, solution: Array) -> Array:
        """The intercept and coefficients (last axis) that do on raw rows what `solution` does."""
        converted = solution / self.widen(self.scale, 1, 1)
        converted[..., 0] -= converted[..., 1 : self.first_sparse] @ self.centre
        return converted

    def shards(self, n_outputs: int = 1) -> list[slice]:
        """Each answers for every term, so there are no more than its cells can repay."""
        shards = shards_of(self.n_rows, self.cells_per_row + 8 * n_outputs)
        most = max(2, self.n_rows * self.cells_per_row // (_CELLS_PER_TERM_OF_SHARD * self.count))
        return (
            shards
            if len(shards) <= most
            else equal_blocks(self.n_rows, int(power_of_two_near(most)))
        )

    def shards_for_squares(self, width: int, n_squares: int = 1) -> list[slice]:
        """Shards long enough that their square answers stay small beside them.

        Their number is a power of two, since few long shards must divide evenly among threads.
        """
        most = max(2, self.n_rows // (8 * width * (1 + n_squares)))
        most = min(most, len(shards_of(self.n_rows, width)))
        return equal_blocks(self.n_rows, int(power_of_two_near(most)))

    def tile(
        self, rows: Array, factors: Array | None = None, extra: "Terms | None" = None
    ) -> Array:
        """These rows' constant and dense terms, then `extra` columns, each row times its factor."""
        factors = np.ones(len(rows)) if factors is None else factors
        beside = _NO_EXTRA if extra is None else extra._source
        tile = np.empty((len(rows), self.first_sparse + len(beside.centre)))
        load_tile(self._source, rows, factors, beside, tile)
        return tile

    def block(
        self, rows: Array, factors: Array | None = None, extra: "Terms | None" = None
    ) -> Array:
        """As `tile`, with the sparse terms spelt out in their place."""
        tile = self.tile(rows, factors, extra)
        if not self.has_sparse:
            return tile
        sparse = self.design.sparse[rows].toarray() * (1 if factors is None else factors[:, None])
        return np.hstack([tile[:, : self.first_sparse], sparse, tile[:, self.first_sparse :]])

    def _shard_tile(self, rows: slice) -> Array:
        tile = self._kept_tiles.get((rows.start, rows.stop))
        if tile is None:
            tile = self.tile(numbers_of(rows))
            if self.design.dense.size <= _MOST_CELLS_KEPT:
                self._kept_tiles[rows.start, rows.stop] = tile
        return tile

    def _lengths_of(self, rows: Array) -> Array:
        tile = self.tile(rows)
        return np.maximum(1, np.einsum("ij,ij->i", tile, tile) / self.first_sparse)

    def lengths(self, shard: slice, run: Run) -> Array:
        """How many times the usual each row's squared dense terms are, or 1 if less."""
        if (key := (shard.start, shard.stop)) not in self._kept_lengths:
            rows = numbers_of(shard)
            parts = tiles_of(len(rows), self.first_sparse, run)
            self._kept_lengths[key] = np.concatenate(
                [self._lengths_of(rows[part]) for part in parts]
            )
        return self._kept_lengths[key]

    def has_long_rows(self, run: Run) -> bool:
        """Whether a glance finds rows that stand far out."""
        if not self._glanced_lengths:
            step = 1 + self.n_rows * self.first_sparse // CELLS_PER_TILE
            terms, rows = self, np.arange(0, self.n_rows, step)
            if self.parts is not None:
                terms, rows = self.take(rows).gathered(run), np.arange(len(rows))
            self._glanced_lengths.append(terms._lengths_of(rows).max())
        return bool(self._glanced_lengths[0] > _LONG_ROW)

    def _is_wide_for(self, n_outputs: int) -> bool:
        return 1 < n_outputs <= _MOST_WIDE_OUTPUTS and self.first_sparse >= _NARROWEST_WIDE

    def _dense_times(self, rows: slice, solution: Array) -> Array:
        split = self.first_sparse
        if len(solution) > 1 and not self._is_wide_for(len(solution)):
            return np.asarray(solution[:, :split] @ self._shard_tile(rows).T)
        scores = np.empty((len(solution), rows.stop - rows.start))
        if len(solution) > 1:
            products.fill_wide_product(self._shard_tile(rows), read_only(solution), scores)
            return scores
        scores.fill(solution[0, 0] if self.has_intercept else 0)
        if split > 1:
            slopes = solution[0, 1:split] * self._source.factors
            products.add_dense_product(
                self._source.matrix, rows.start, self.centre, slopes, scores[0]
            )
        return scores

    def _fill_dense_sums(self, rows: slice, factors: Array, sums: Array) -> None:
        """Their part of `sums` starts as zeros."""
        split = self.first_sparse
        if self._is_wide_for(len(factors)):
            products.add_wide_sums(self._shard_tile(rows), read_only(factors), sums)
        elif len(factors) > 1:
            sums[:, :split] = factors @ self._shard_tile(rows)
        else:
            sums[0, 0] = factors.sum() if self.has_intercept else 0
            if split > 1:
                known, dense = (self._source.matrix, rows.start, self.centre), sums[0, 1:split]
                products.add_dense_sums(*known, factors[0], dense)
                dense *= self._source.factors

    def times(self, rows: slice, solution: Array) -> Array:
        """The shard's scores, as (outputs, rows)."""
        scores = self._dense_times(rows, solution)
        for outputs in self._groups_of(len(solution)):
            sparse, own = solution[outputs, self.first_sparse :], scores[outputs]
            if len(own) == 1:
                slopes = np.ascontiguousarray(sparse[0])
                products.add_sparse_product(self._sparse, rows.start, slopes, own[0])
            else:
                by_term, by_row = products.abreast(sparse), np.empty((own.shape[1], ABREAST))
                products.fill_abreast_product(self._sparse, rows.start, by_term, by_row)
                own += by_row.T[: len(own)]
        return scores

    def _groups_of(self, n_outputs: int) -> list[slice]:
        """The outputs that pass over the sparse cells together."""
        return [slice(at, at + ABREAST) for at in range(0, n_outputs * self.has_sparse, ABREAST)]

    def sums(self, rows: slice, factors: Array) -> Array:
        """The shard's terms summed with each line of `factors` (outputs, rows)."""
        sums, split = np.zeros((len(factors), self.count)), self.first_sparse
        self._fill_dense_sums(rows, factors, sums)
        for outputs in self._groups_of(len(factors)):
            own, sparse = factors[outputs], sums[outputs, split:]
            if len(own) == 1:
                products.add_sparse_sums(self._sparse, rows.start, own[0], sparse[0])
            else:
                by_term = aligned((sparse.shape[1], ABREAST), np.float64)
                products.add_abreast_sums(self._sparse, rows.start, products.abreast(own), by_term)
                sparse[:] = by_term.T[: len(own)]
        return sums

    def gram_times(self, rows: slice, weights: Array, vector: Array) -> Array:
        """The `sums` of the weighted `times` of one output, reading each sparse row only once."""
        scores, sums = self._dense_times(rows, vector), np.zeros(vector.shape)
        if self.has_sparse:
            own = 0, slice(self.first_sparse, None)
            known = self._sparse, rows.start, weights, vector[own]
            products.add_sparse_round_trip(*known, scores[0], sums[own])
        else:
            scores *= weights
        self._fill_dense_sums(rows, scores, sums)
        return sums

    @cached_property
    def _squared_sparse(self) -> products.SparseRows:
        return self._sparse._replace(values=read_only(np.square(self._sparse.values)))

    def sparse_squares(self, rows: slice, factors: Array) -> Array:
        """The shard's squared sparse terms, summed with a factor for each row."""
        sums = np.zeros(self.count - self.first_sparse)
        if self.has_sparse:
            products.add_sparse_sums(self._squared_sparse, rows.start, factors, sums)
        return sums

    @summed(by_row=["weights"])
    def all_sparse_squares(self, weights: Array, run: Run) -> Array:
        return merge_shards(
            run, self.shards(), lambda rows: self.sparse_squares(rows, weights[rows])
        )

    def gram_of(
        self, rows: Array, weights: Array, run: Run, extra: "Terms | None" = None, real: Any = float
    ) -> Array:
        """The weighted products of these rows' terms and `extra` columns with one another.

        `real` is the least precision that will do.
        """
        split, n_sparse = self.first_sparse, self.count - self.first_sparse
        beside, roots = _NO_EXTRA if extra is None else extra._source, np.sqrt(weights)
        width = split + len(beside.centre)
        widest = _WIDEST_NARROW_SINGLE if real is np.float32 else _WIDEST_NARROW
        if width <= widest and not n_sparse:
            return narrow_gram(self._source, rows, roots, beside, run)
        gram = np.zeros((width, width))
        cross, half = np.zeros((n_sparse, width)), np.zeros((n_sparse, n_sparse))
        for part in tiles_of(len(rows), width, run):
            tile = self.tile(rows[part], roots[part], extra)
            if n_sparse:
                products.add_sparse_gram(self._sparse, rows[part], roots[part], tile, cross, half)
            tile = tile.astype(real, copy=False)
            gram += tile.T @ tile
        if not n_sparse:
            return gram
        before, after = slice(split), slice(split, None)
        return np.block(
            [
                [gram[before, before], cross[:, before].T, gram[before, after]],
                [cross[:, before], half + half.T, cross[:, after]],
                [gram[after, before], cross[:, after].T, gram[after, after]],
            ]
        )

    @summed(by_row=["weights"])
    def gram(self, weights: Array, run: Run, extra: "Terms | None" = None) -> Array:
        """`gram_of` all rows."""

        def answer(rows: slice) -> Array:
            return self.gram_of(numbers_of(rows), weights[rows], run, extra)

        return merge_shards(run, self.shards_for_squares(self.count), answer)

    @summed(by_row=["labels", "weights"])
    def grams_by_label(
        self, labels: Array, n_labels: int, weights: Array, run: Run, extra: "Terms | None" = None
    ) -> Array:
        """`gram_of` the rows of each label, such as a class or a fold, from one pass."""
        width = self.count + (0 if extra is None else extra.count - 1)

        def answer(rows: slice) -> Array:
            # Small integers are sorted by counting.
            own = labels[rows].astype(np.min_scalar_type(n_labels))
            order, counts = (
                rows.start + own.argsort(kind="stable"),
                np.bincount(own, None, n_labels),
            )
            grams = np.empty((n_labels, width, width))
            for label, stop in enumerate(counts.cumsum()[:n_labels]):
                members = order[stop - counts[label] : stop]
                grams[label] = self.gram_of(members, weights[members], run, extra)
            return grams

        return merge_shards(run, self.shards_for_squares(self.count, n_labels), answer)


def is_flat(variances: Array, means: Array) -> Array:
    """Which terms are constant on these rows, and so leave only rounding."""
    return variances <= 1e-12 * means**2


def centred_products(gram: Array, weight: Any, n_terms: int) -> tuple[Array, Array]:
    """The covariances of the terms after the constant with those and any extras; and all means.

    A stack of Gram matrices takes a column of weights.
    """
    means = gram[..., 0, 1:] / weight
    products = gram[..., 1 : 1 + n_terms, 1:] / np.expand_dims(weight, -1)
    products -= means[..., :n_terms, None] * means[..., None, :]
    *which, flat = is_flat(products.diagonal(axis1=-2, axis2=-1), means[..., :n_terms]).nonzero()
    products[*which, flat], products[*which, :, flat] = 0, 0
    return products, means


def standard_terms(view: DesignView, moments: Moments, has_intercept: bool) -> Terms:
    return Terms(view.design, *standard_units(view, moments, has_intercept), has_intercept)

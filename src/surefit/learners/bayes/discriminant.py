"""Gaussian classes: with one covariance (linear discriminants), or with one each (quadratic)."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from surefit.core.errors import InputError
from surefit.core.stored import require, require_array, require_indices, stored
from surefit.learners.bayes.classes import as_outputs, class_log_priors
from surefit.learners.bayes.settings import DiscriminantSettings
from surefit.learners.bayes.whitening import NO_VARIANCE, Shrinking, whiten
from surefit.learners.linear.centring import SparseCentre
from surefit.learners.linear.model import LinearModel
from surefit.learners.linear.terms import Terms, centred_products, is_flat, standard_terms
from surefit.learners.linear.tiles import tiles_of
from surefit.learners.model import Model
from surefit.runtime.kernel import Array
from surefit.runtime.parts import summed
from surefit.runtime.run import Run
from surefit.runtime.shards import blocks_for_threads, merge_shards
from surefit.table.dataset import Dataset
from surefit.table.features import Features
from surefit.table.views.design import Design, DesignEncoder, design_view

MOST_TERMS, _MOST_COVARIANCE_CELLS = 5000, 100_000_000
_MOST_CELLS_FOR_ONE_PASS, _MOST_CLASSES_FOR_ONE_PASS = 1 << 18, 40
_FEWEST_TERMS_FOR_TRIANGLES = 64


@stored
class QuadraticModel(Model):
    """Class k scores offsets[k] - |(terms[kept] - means[k]) @ roots[k]|² / 2, in standard units."""

    encoder: DesignEncoder
    centre: Array
    scale: Array
    kept: Array
    means: Array
    roots: Array
    offsets: Array

    def __post_init__(self) -> None:
        require_array(self.centre, np.float64, None)
        require_array(self.scale, np.float64, len(self.centre))
        require_array(self.kept, np.int64, None)
        require_array(self.offsets, np.float64, None)
        require_array(self.means, np.float64, len(self.offsets), len(self.kept))
        require_array(self.roots, np.float64, *self.means.shape, len(self.kept))
        require_indices(self.kept, MOST_TERMS)

    @cached_property
    def _stacked(self) -> tuple[Array, Array]:
        """All classes' whitening in one matrix, and their whitened means in one column."""
        means = np.einsum("kj,kjr->kr", self.means, self.roots).reshape(-1, 1)
        return self.roots.transpose(0, 2, 1).reshape(len(means), len(self.kept)), means

    def _standard_terms(self, design: Design, rows: slice) -> Array:
        """(kept terms, rows), so that NumPy's loops are long however few the terms are."""
        terms = np.subtract(design.dense[rows].T, self.centre[:, None], order="C")
        terms *= 1 / self.scale[:, None]
        if design.sparse is not None:
            terms = np.vstack([terms, design.sparse[rows].T.toarray()])
        return terms if len(terms) == len(self.kept) else terms[self.kept]

    def _distances(self, terms: Array) -> Array:
        """(classes, rows), squared."""
        if len(terms) < _FEWEST_TERMS_FOR_TRIANGLES:
            whitened = self._stacked[0] @ terms
            whitened -= self._stacked[1]
            by_class = whitened.reshape(*self.means.shape, terms.shape[1])
            return np.asarray(np.einsum("kri,kri->ki", by_class, by_class))
        distances = np.empty((len(self.means), terms.shape[1]))
        for label, (mean, root) in enumerate(zip(self.means, self.roots, strict=True)):
            whitened = blas.dtrmm(
                1.0, root.T, terms.T - mean, side=1, lower=True, trans_a=True, overwrite_b=True
            )
            distances[label] = np.einsum("ir,ir->i", whitened, whitened)
        return distances

    def scores(self, features: Features, run: Run) -> Array:
        design, n_classes = self.encoder.encode(features), len(self.offsets)
        require(design.dense.shape[1] == len(self.centre), "its columns do not match")
        scores = np.empty((features.n_rows, 1 if n_classes == 2 else n_classes))
        is_stacked = len(self.kept) < _FEWEST_TERMS_FOR_TRIANGLES
        width = 1 + design.n_terms + self.means.size * is_stacked

        def score(shard: slice) -> None:
            for part in tiles_of(shard.stop - shard.start, width, run):
                rows = slice(shard.start + part.start, shard.start + part.stop)
                distances = self._distances(self._standard_terms(design, rows))
                scores[rows] = as_outputs(self.offsets[:, None] - distances / 2).T

        run.map(score, blocks_for_threads(len(scores), 20 + self.roots.size / 10, run.threads))
        return scores


def _terms_of(
    data: Dataset, run: Run, n_covariances: int
) -> tuple[DesignEncoder, Terms, SparseCentre]:
    view = design_view(data, run, summarise_levels=True)
    n_terms = view.design.n_terms
    if n_terms > MOST_TERMS or n_covariances * n_terms**2 > _MOST_COVARIANCE_CELLS:
        raise InputError(
            f"{n_terms:,} terms are too many to estimate a covariance of. Use NaiveBayes or "
            "LogisticRegression, or fewer columns."
        )
    moments, centre = view.moments(data, run), SparseCentre.of(view.design, run)
    centred = view._replace(design=centre.centred(view.design, run))
    return view.encoder, standard_terms(centred, moments, has_intercept=True), centre


def _covariance(gram: Array) -> Array:
    """Of one Gram matrix, or of a stack of them."""
    return centred_products(gram, gram[..., :1, 0], gram.shape[-1] - 1)[0]


def _effective_rows(data: Dataset, class_weights: Array) -> Array:
    """Of each class. A weight above 1 counts as repeats, and one below still as a row."""
    return np.maximum(class_weights, np.bincount(data.target, minlength=data.n_classes))


@summed(by_row=["classes", "weights"])
def _gram_and_class_sums(
    terms: Terms, classes: Array, n_classes: int, weights: Array, run: Run
) -> tuple[Array, Array]:
    is_few = n_classes <= _MOST_CLASSES_FOR_ONE_PASS
    if is_few and n_classes * terms.count**2 <= _MOST_CELLS_FOR_ONE_PASS:
        grams = terms.grams_by_label(classes, n_classes, weights, run)
        return grams.sum(axis=0), grams[:, 0]

    def answer(rows: slice) -> Array:
        is_member = np.equal.outer(np.arange(n_classes), classes[rows])
        return terms.sums(rows, is_member * weights[rows])

    return terms.gram(weights, run), merge_shards(run, terms.shards(n_classes), answer)


class _Means(NamedTuple):
    """Each class's mean is measured from the `middle` of all rows."""

    middle: Array
    by_class: Array
    n_rows: Array

    @classmethod
    def of(cls, sums: Array, data: Dataset) -> "_Means":
        middle, weights = sums[:, 1:].sum(axis=0) / sums[:, 0].sum(), sums[:, :1]
        means = np.divide(sums[:, 1:], weights, np.tile(middle, (len(sums), 1)), where=weights > 0)
        return cls(middle, means - middle, _effective_rows(data, sums[:, 0]).sum(keepdims=True))


def _slopes_by_terms(
    data: Dataset, terms: Terms, settings: DiscriminantSettings, run: Run
) -> tuple[_Means, Array]:
    """The class means, and those divided by the pooled covariance."""
    gram, sums = _gram_and_class_sums(terms, data.target, data.n_classes, data.weights, run)
    means, overall = _Means.of(sums, data), _covariance(gram)
    within = overall - (means.by_class * sums[:, :1] / gram[0, 0]).T @ means.by_class
    kept, (root,) = whiten(within[None], means.n_rows, overall, terms, settings, run)
    slopes = np.zeros(means.by_class.shape)
    slopes[:, kept] = means.by_class[:, kept] @ root @ root.T
    return means, slopes


def _rank(products: Array, least: float) -> int:
    return int(lapack.dpstrf(products, tol=least)[2]) if products.max() > least else 0


def _slopes_by_rows(
    data: Dataset, terms: Terms, settings: DiscriminantSettings
) -> tuple[_Means, Array] | None:
    """The same from the rows' products with one another, by Woodbury's identity.

    None if the terms repeat one another so much that nothing may need shrinking.
    """
    block, shares = terms.block(np.arange(data.n_rows)), data.weights / data.weights.sum()
    is_member = np.equal.outer(np.arange(data.n_classes), data.target)
    means = _Means.of((is_member * data.weights) @ block, data)
    offsets, roots = block[:, 1:] - means.middle, np.sqrt(shares)[:, None]
    variances = np.einsum("i,ij,ij->j", shares, offsets, offsets)
    variances[is_flat(variances, means.middle)] = 0
    if not variances.any():
        return None
    shrinking = Shrinking.of(variances, terms, settings)
    factors = np.zeros(len(variances))
    factors[shrinking.kept] = shrinking.units
    goals = means.by_class * factors
    offsets *= factors
    residuals = (offsets - goals[data.target]) * roots
    products = residuals @ residuals.T
    if not settings.shrinkage:
        offsets *= roots
        overall = offsets @ offsets.T
        least = NO_VARIANCE * overall.max()
        if _rank(products, least) >= _rank(overall, least):
            return None
    root, share, added = shrinking.root_of(products, means.n_rows[0])
    explained = goals @ residuals.T @ root @ root.T @ residuals
    return means, (goals - (1 - share) * explained) * factors / added


def fit_linear_discriminant(data: Dataset, settings: DiscriminantSettings, run: Run) -> LinearModel:
    offsets = class_log_priors(data, settings)
    encoder, terms, sparse_centre = _terms_of(data, run, 1)
    is_wide = terms.count > 2 * data.n_rows and terms.parts is None
    found = _slopes_by_rows(data, terms, settings) if is_wide else None
    means, slopes = found or _slopes_by_terms(data, terms, settings, run)
    offsets -= np.sum(slopes * (means.by_class / 2 + means.middle), axis=1)
    values = terms.in_user_units(as_outputs(np.column_stack([offsets, slopes])))
    intercepts = values[:, 0] - sparse_centre.score(values, terms.first_sparse)
    return LinearModel(encoder, np.ascontiguousarray(values[:, 1:]), intercepts)


def fit_quadratic_discriminant(
    data: Dataset, settings: DiscriminantSettings, run: Run
) -> QuadraticModel:
    offsets = class_log_priors(data, settings)
    encoder, terms, sparse_centre = _terms_of(data, run, data.n_classes)
    grams = terms.grams_by_label(data.target, data.n_classes, data.weights, run)
    whole = grams.sum(axis=0)
    # A class that these rows lack is taken to be like all of them.
    grams[grams[:, 0, 0] == 0] = whole
    n_rows = _effective_rows(data, grams[:, 0, 0])
    kept, roots = whiten(_covariance(grams), n_rows, _covariance(whole), terms, settings, run)
    means = grams[:, 0] / grams[:, 0, :1]
    means[:, terms.first_sparse + sparse_centre.columns] += sparse_centre.values
    means = np.ascontiguousarray(means[:, kept + 1])
    stacked = np.array(roots, order="C")
    offsets += np.log(stacked.diagonal(axis1=1, axis2=2)).sum(axis=1)
    return QuadraticModel(encoder, terms.centre, terms.scale, kept, means, stacked, offsets)

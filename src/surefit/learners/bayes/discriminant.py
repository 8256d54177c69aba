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
from surefit.learners.linear.model import LinearModel
from surefit.learners.linear.terms import Terms, centred_products, is_flat, standard_terms
from surefit.learners.linear.tiles import numbers_of, tiles_of
from surefit.learners.model import Model
from surefit.runtime.kernel import Array
from surefit.runtime.parts import summed
from surefit.runtime.run import Run
from surefit.runtime.shards import blocks_for_threads, merge_shards
from surefit.table.dataset import Dataset
from surefit.table.features import Features
from surefit.table.views.design import DesignEncoder, design_view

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
    def _side_by_side(self) -> Array:
        """All classes' whitening in one matrix, with a first line for the constant term."""
        shifts = -np.einsum("kj,kjr->kr", self.means, self.roots)
        return np.vstack([shifts.reshape(1, -1), np.hstack(list(self.roots))])

    def _distances(self, block: Array) -> Array:
        """(rows, classes), squared, from a block of the constant and the kept terms."""
        if len(self.kept) < _FEWEST_TERMS_FOR_TRIANGLES:
            whitened = (block @ self._side_by_side).reshape(len(block), len(self.means), -1)
            return np.asarray(np.einsum("ikr,ikr->ik", whitened, whitened))
        distances = np.empty((len(block), len(self.means)))
        for label, (mean, root) in enumerate(zip(self.means, self.roots, strict=True)):
            whitened = blas.dtrmm(
                1.0, root.T, (block[:, 1:] - mean).T, lower=True, overwrite_b=True
            )
            distances[:, label] = np.einsum("ri,ri->i", whitened, whitened)
        return distances

    def scores(self, features: Features, run: Run) -> Array:
        design = self.encoder.encode(features)
        require(design.dense.shape[1] == len(self.centre), "its columns do not match")
        terms, columns = Terms(design, self.centre, self.scale), np.append(0, self.kept + 1)
        scores = np.empty((terms.n_rows, len(self.offsets)))
        width = terms.count + self.means.size * (len(self.kept) < _FEWEST_TERMS_FOR_TRIANGLES)

        def score(shard: slice) -> None:
            rows = numbers_of(shard)
            for part in tiles_of(len(rows), width, run):
                block = terms.block(rows[part])
                block = block if len(columns) == terms.count else block[:, columns]
                scores[shard][part] = self.offsets - self._distances(block) / 2

        run.map(score, blocks_for_threads(terms.n_rows, 20 + self.roots.size / 10, run.threads))
        return scores[:, 1:] - scores[:, :1] if len(self.offsets) == 2 else scores


def _terms_of(data: Dataset, run: Run, n_covariances: int) -> tuple[DesignEncoder, Terms]:
    view = design_view(data, run, summarise_levels=True)
    n_terms = view.design.n_terms
    if n_terms > MOST_TERMS or n_covariances * n_terms**2 > _MOST_COVARIANCE_CELLS:
        raise InputError(
            f"{n_terms:,} terms are too many to estimate a covariance of. Use NaiveBayes or "
            "LogisticRegression, or fewer columns."
        )
    return view.encoder, standard_terms(view, view.moments(data, run), has_intercept=True)


def _covariance(gram: Array) -> Array:
    return centred_products(gram, gram[0, 0], len(gram) - 1)[0]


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
    kept, (root,) = whiten([within], means.n_rows, overall, terms, settings, run)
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
    encoder, terms = _terms_of(data, run, 1)
    is_wide = terms.count > 2 * data.n_rows and terms.parts is None
    found = _slopes_by_rows(data, terms, settings) if is_wide else None
    means, slopes = found or _slopes_by_terms(data, terms, settings, run)
    offsets -= np.sum(slopes * (means.by_class / 2 + means.middle), axis=1)
    values = terms.in_user_units(as_outputs(np.column_stack([offsets, slopes])))
    return LinearModel(encoder, np.ascontiguousarray(values[:, 1:]), values[:, 0].copy())


def fit_quadratic_discriminant(
    data: Dataset, settings: DiscriminantSettings, run: Run
) -> QuadraticModel:
    offsets = class_log_priors(data, settings)
    encoder, terms = _terms_of(data, run, data.n_classes)
    grams = terms.grams_by_label(data.target, data.n_classes, data.weights, run)
    whole = grams.sum(axis=0)
    # A class that these rows lack is taken to be like all of them.
    grams[grams[:, 0, 0] == 0] = whole
    n_rows = _effective_rows(data, grams[:, 0, 0])
    covariances = list(map(_covariance, grams))
    kept, roots = whiten(covariances, n_rows, _covariance(whole), terms, settings, run)
    means = np.ascontiguousarray(grams[:, 0, kept + 1] / grams[:, 0, :1])
    offsets += [np.log(root.diagonal()).sum() for root in roots]
    stacked = np.array(roots, order="C")
    return QuadraticModel(encoder, terms.centre, terms.scale, kept, means, stacked, offsets)

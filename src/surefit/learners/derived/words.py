"""Text for learners: weighted terms for linear models, and those models' scores for the rest."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from surefit.core.stored import require_array, stored
from surefit.learners.derived.model import DerivedModel
from surefit.learners.linear.least_squares import fit_penalised
from surefit.learners.linear.logistic import fit_logistic
from surefit.learners.linear.settings import LogisticSettings, RidgeSettings
from surefit.learners.model import Model
from surefit.runtime.kernel import Array
from surefit.runtime.parts import partwise, summed
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset, shared
from surefit.table.derived import with_columns
from surefit.table.features import Features
from surefit.table.large.parted import as_one_table
from surefit.table.schema import Column, Schema

Fit = Callable[[Dataset, Any, Run], Model]

# The length given to each row's vector of terms. Against a penalty of 1, it sets how freely words
# are fitted beside the other columns.
_LENGTH_FOR_CLASSES, _LENGTH_FOR_AMOUNTS = 8.0, 0.7
# Past this many stored terms times scores, two readers of half the rows each must do.
_N_FOLDS, _MOST_WORK_FOR_FOLDS = 4, 5e6
_READER_TOL = 1e-3
_MOST_SCORES = 16


@stored
class WeightedWordsModel(DerivedModel):
    rarities: Array
    length: float

    def __post_init__(self) -> None:
        require_array(self.rarities, np.float64, None)

    def inputs(self, features: Features, run: Run) -> Features:
        return _weighted(features, self.rarities, self.length)


@partwise()
def _weighted(features: Features, rarities: Array, length: float) -> Features:
    words = features.sparse.copy()
    words.data = words.data * rarities[words.indices]
    norms = np.sqrt(words.power(2).sum(axis=1))
    words.data *= length / np.repeat(norms, np.diff(words.indptr))
    return replace(features, sparse=words)


def has_text(data: Dataset) -> bool:
    return bool(data.features.n_sparse) and not data.features.schema.sparse_width


@summed()
def _term_counts(features: Features, run: Run) -> Array:
    return np.bincount(features.sparse.indices, minlength=features.n_sparse)


@shared
def _weighted_view(data: Dataset, run: Run) -> tuple[Array, float, Dataset]:
    counts = _term_counts(data.features, run)
    rarities = 1 + np.log((1 + data.n_rows) / (1 + counts))
    length = _LENGTH_FOR_CLASSES if data.n_classes else _LENGTH_FOR_AMOUNTS
    features = as_one_table(_weighted(data.features, rarities, length), run)
    return rarities, length, replace(data, features=features)


@lru_cache
def on_weighted_words(fit: Fit) -> Fit:
    """Rare terms count for more, and a long text for no more than a short one (TF-IDF)."""
    return partial(_fit_weighted, fit)


def _fit_weighted(fit: Fit, data: Dataset, settings: Any, run: Run) -> Model:
    rarities, length, weighted = _weighted_view(data, run)
    return WeightedWordsModel(fit(weighted, settings, run), rarities, length)


@lru_cache(maxsize=64)
def keeping(schema: Schema, *, text: bool) -> Schema:
    """The schema with only its texts in use, or only its other columns."""
    columns = (c if (c.kind == "text") == text else Column(c.name, "id") for c in schema.columns)
    return replace(schema, columns=tuple(columns))


def without_text(features: Features) -> Features:
    return replace(features, schema=keeping(features.schema, text=False), sparse=None)


@partwise()
def _only_text(features: Features) -> Features:
    schema = keeping(features.schema, text=True)
    return Features(schema, features.numbers[:, :0], features.codes[:0], features.sparse, False)


@partwise(by_row=["scores"])
def _with_scores(features: Features, scores: Array) -> Features:
    n_terms = np.diff(features.sparse.indptr)
    return with_columns(without_text(features), [*scores.T[:_MOST_SCORES], n_terms])


@stored
class Readers:
    """Linear models of weighted terms, laid side by side so that one product serves them all.

    terms: (terms, readers, 1 + outputs). A term's squared rarity, and then what it adds to each
        score before the division by the length of the text's vector.
    """

    terms: Array
    intercepts: Array

    def __post_init__(self) -> None:
        require_array(self.intercepts, np.float64, None, None)
        n_readers, n_outputs = self.intercepts.shape
        require_array(self.terms, np.float64, None, n_readers, 1 + n_outputs)

    @classmethod
    def joining(cls, models: Sequence[Any]) -> "Readers":
        terms = [
            each.rarities * np.vstack([each.rarities, each.length * each.inner.coefficients])
            for each in models
        ]
        intercepts = np.array([each.inner.intercepts[:_MOST_SCORES] for each in models])
        return cls(np.array(terms)[:, : 1 + _MOST_SCORES].transpose(2, 0, 1).copy(), intercepts)

    def mean_scores(self, presence: Any) -> Array:
        """For a sparse matrix of ones, which marks the terms of each text."""
        sums = presence @ self.terms.reshape(len(self.terms), -1)
        sums = sums.reshape(len(sums), *self.terms.shape[1:])
        # A rarity is at least 1, so only a text without terms is affected by the floor.
        lengths = np.sqrt(np.maximum(sums[:, :, :1], 1))
        return np.asarray((sums[:, :, 1:] / lengths + self.intercepts).mean(axis=1))


@stored
class WordScoresModel(DerivedModel):
    """`inner` sees the mean score of the `readers`, and the number of terms, in place of text."""

    readers: Readers

    def inputs(self, features: Features, run: Run) -> Features:
        return _with_scores(features, self.readers.mean_scores(features.sparse))


@shared
def _scored_view(data: Dataset, run: Run) -> tuple[Readers, Dataset]:
    """A training row's scores come from a reader that did not see it, or else are missing."""
    text = replace(data, features=as_one_table(_only_text(data.features), run))
    fit, settings = (
        (fit_logistic, LogisticSettings(tol=_READER_TOL))
        if data.n_classes
        else (fit_penalised, RidgeSettings())
    )
    scores = np.full((data.n_rows, data.n_classes if data.n_classes > 2 else 1), np.nan)
    is_large = data.features.sparse.nnz * scores.shape[1] > _MOST_WORK_FOR_FOLDS
    readers = []
    for train, test in data.rule.require_folds(data.strata, 2 if is_large else _N_FOLDS):
        readers.append(on_weighted_words(fit)(text.take(train), settings, run))
        scores[test] = _scores_of(readers[-1], text.features.take(test), run)
    kept = readers if data.rule.times is None else readers[-1:]
    features = as_one_table(_with_scores(data.features, scores), run)
    return Readers.joining(kept), replace(data, features=features)


def _scores_of(reader: Model, features: Features, run: Run) -> Array:
    if features.parts is None:
        return reader.scores(features, run)
    return np.concatenate(features.parts.collect(run, reader.scores, features, run))


@lru_cache
def on_word_scores(fit: Fit) -> Fit:
    return partial(_fit_scored, fit)


def _fit_scored(fit: Fit, data: Dataset, settings: Any, run: Run) -> Model:
    readers, scored = _scored_view(data, run)
    return WordScoresModel(fit(scored, settings, run), readers)


def inner_fit(fit: Any) -> Any:
    """The learner that `fit` gives text to in one of these forms, or else `fit` itself."""
    return fit.args[0] if getattr(fit, "func", None) in (_fit_weighted, _fit_scored) else fit

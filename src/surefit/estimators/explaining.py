"""The methods by which any fitted estimator explains itself."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from sklearn.utils.validation import check_is_fitted

from surefit.core.errors import InputError, quoted
from surefit.core.metrics import metric_named
from surefit.estimators.explanations import DependenceTable, Explanation, ImportanceTable, Outputs
from surefit.estimators.partitions import computed
from surefit.estimators.reading import Reading
from surefit.explain.budget import Predict
from surefit.explain.contributions import contributions
from surefit.explain.dependence import partial_dependence
from surefit.explain.importance import permutation_importance
from surefit.explain.players import player_names
from surefit.explain.words import leading_words
from surefit.learners.model import Model, predictions
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table import frames, target
from surefit.table.features import Features
from surefit.table.parsing.missing import blanked
from surefit.table.schema import Schema


class Explaining(Reading):
    def explain(self, X: Any, reference: Any = None) -> Explanation:
        """Each row's score as a base value plus a contribution from each column.

        reference : rows like X, optional
            The group to compare with, whose average score becomes the base value. By default it
            is the training rows, for the models that know enough about them.
        """
        check_is_fitted(self)
        table, model = frames.as_table(X), self.model_
        features = self._features(table)
        found = contributions(
            model,
            features,
            Run.on(self.n_jobs),
            reference=None if reference is None else self._features(reference),
            background=getattr(self, "background_", None),
        )
        texts = {
            player: partial(_words_in, model, features, player, cells, self.n_jobs)
            for player, cells in _texts_of(self.schema_, table).items()
        }
        return Explanation(found, self.schema_, self._outputs(), texts)

    def importance(
        self, X: Any, y: Any, sample_weight: Any = None, *, metric: str | None = None
    ) -> ImportanceTable:
        """How much worse the predictions get when each column is shuffled, with error bars.

        X, y : rows that the model was not fitted on
            On its training rows, a model also relies on the noise that it has memorised.
        metric : str, optional
            Log loss or RMSE by default; accuracy for a classifier without probabilities.
        """
        check_is_fitted(self)
        X, y, sample_weight = computed(X, y, sample_weight)
        table, outputs, run = frames.as_table(X), self._outputs(), Run.on(self.n_jobs)
        data, _ = self._dataset(self.schema_, table, y, sample_weight, None, None, outputs.classes)
        if data.target.size > data.n_rows:
            raise InputError("Importance needs one target. Fit a model for each.")
        if outputs.classes is not None and not outputs.has_probabilities:
            if metric in ("log_loss", "brier"):
                raise InputError(f"The metric {metric!r} needs a model with probabilities.")
            metric = metric or "accuracy"
        found = permutation_importance(
            self._predictor(outputs, run),
            data.features,
            metric_named(metric, outputs.n_classes),
            data.target.reshape(-1),
            data.weights,
            run,
            positive=outputs.event,
        )
        return ImportanceTable(found)

    def partial_dependence(
        self, X: Any, column: str | int, sample_weight: Any = None
    ) -> DependenceTable:
        """The average prediction for the rows X when all are given the same value of one column.

        column : str or int
            The name or position of a number, a date or a category.
        """
        X, sample_weight = computed(X, sample_weight)
        features, outputs, run = self._features(X), self._outputs(), Run.on(self.n_jobs)
        if not isinstance(column, str):
            names = player_names(self.schema_)
            if column not in range(len(names)):
                raise InputError(
                    f"column should be one name, or a position from 0 to {len(names) - 1}, "
                    f"not {quoted(column)}."
                )
            column = names[int(column)]
        weights = target.encode_weights(sample_weight, features.n_rows)
        found = partial_dependence(self._predictor(outputs, run), features, column, weights, run)
        return DependenceTable(found, outputs)

    def _outputs(self) -> Outputs:
        classes, positive = getattr(self, "classes_", None), getattr(self, "positive_class_", None)
        return Outputs(classes, positive, hasattr(self, "predict_proba"))

    def _predictor(self, outputs: Outputs, run: Run) -> Predict:
        alone = replace(run, threads=1)
        if outputs.has_probabilities:
            return lambda rows: predictions(self.model_, rows, outputs.n_classes, alone)

        def scores(rows: Features) -> Array:
            found = self.model_.scores(rows, alone)
            if found.shape[1] > 1:
                return found
            return np.hstack([-found, found]) if outputs.n_classes else found[:, 0]

        return scores


def _texts_of(schema: Schema, table: Any) -> dict[int, pl.Series]:
    """The cells of each text column, by its position in the schema."""
    texts, names = {}, frames.column_names(table) if schema.named else None
    for column in schema.of_kind("text"):
        player = schema.names.index(column.name)
        given = frames.columns_of(table)[player if names is None else names.index(column.name)]
        cells = frames.as_text(frames.cells_of(given, column.name).whole())
        texts[player] = blanked(cells, column.missing).fill_null("")
    return texts


def _words_in(
    model: Model,
    features: Features,
    player: int,
    texts: pl.Series,
    n_jobs: int | None,
    rows: Array,
    toward: Array,
) -> list[list[str]]:
    chosen = features.take(rows), player, texts.gather(rows).to_list()
    return leading_words(model, *chosen, toward, Run.on(n_jobs))

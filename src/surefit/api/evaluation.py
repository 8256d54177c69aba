"""Scoring a fitted model on a table whose target is known."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from surefit.api.novelties import Novelties, unknown_cells, without_missing_words
from surefit.api.scoring import Mapper, batches_for, interval_ends, known_schema, roles_of
from surefit.api.tables import unlabelled_notes
from surefit.core.errors import InputError, RowError, listed, quoted
from surefit.core.metrics import Outcomes
from surefit.core.totals import Totals
from surefit.runtime.kernel import Array
from surefit.table import target
from surefit.table.features import read_codes, read_numbers
from surefit.table.files.options import Purpose, find_column
from surefit.table.files.table import Table
from surefit.table.schema import Column

# An AUC that may be further than this from its exact value comes with a warning.
_NEGLIGIBLE = 1e-4


class Evaluation(NamedTuple):
    """`expected` has those of the `scores` that training measured too, on held-out rows."""

    n_rows: int
    scores: dict[str, float]
    expected: dict[str, float]
    warnings: list[str]


class _LabelledBatches:
    """The rows that have a target, and apart from them that target, as amounts or class numbers.

    Once they have all been gone through, `n_rows` and `repairs` describe them.
    """

    def __init__(
        self, model: Any, data: Any, target_name: str | None, reading: dict[str, Any]
    ) -> None:
        schema, roles = known_schema(model), roles_of(model)
        if not (name := target_name or roles.target):
            raise InputError(
                "This model does not know the name of its target. Give it with --target."
            )
        if any(column.name == name for column in schema.used if schema.named):
            raise InputError(f"The model learns from {quoted(name)}, so that cannot be the target.")
        written, *others = schema.outcomes or [Column(name, "number")]
        truth = replace(written, name=name, kind="number")
        if hasattr(model, "classes_"):
            truth = replace(truth, kind="category", levels=tuple(target.label_text(model.classes_)))
        purpose = Purpose(schema=replace(schema, outcomes=(truth, *others)))
        self._tables, self._truth = batches_for(model, data, reading, purpose), truth
        self._weight = roles.weight
        self.n_rows, self.repairs = 0, list[str]()

    def __iter__(self) -> Iterator[tuple[Table, pl.Series]]:
        n_read = 0
        for table in self._tables:
            name = find_column(table.frame.columns, self._truth.name)
            with table.naming_places():
                values = _true_values(table.frame[name], self._truth)
            table = replace(table, frame=table.frame.with_columns(values))
            labelled = table.without(target.are_missing(values))
            n_read, self.n_rows = n_read + len(values), self.n_rows + len(labelled.frame)
            if len(labelled.frame):
                yield replace(labelled, frame=labelled.frame.drop(name)), labelled.frame[name]
        self.repairs = [*table.repairs, *unlabelled_notes(name, n_read - self.n_rows, self.n_rows)]
        if self._weight and self._weight not in table.frame.columns:
            self.repairs.append(f"Without {quoted(self._weight)}, these scores are not weighted.")


def _true_values(values: pl.Series, column: Column) -> pl.Series:
    """Amounts or class numbers, with null where a row has no target."""
    if column.kind == "number":
        return pl.Series(values.name, read_numbers(values, column), nan_to_null=True)
    if (unknown := without_missing_words(unknown_cells(values, column))).count():
        raise RowError(
            f"The target {quoted(values.name)} has {listed(unknown.drop_nulls().unique().sort())}, "
            "which the model never saw, first in",
            unknown.is_not_null().arg_true()[0],
            f". It knows {listed(column.levels)}.",
        )
    return pl.Series(values.name, read_codes(values, column).astype(np.int64) - 1).replace(-1, None)


class _Cases(NamedTuple):
    """One row for each pair of a true class and an action, with the weight of all like it."""

    pairs: Array
    truth: Array
    chances: Array
    weights: Array

    def condensed(self) -> "_Cases":
        pairs, rows, pair_of_row = np.unique(self.pairs, return_index=True, return_inverse=True)
        weights = np.bincount(pair_of_row, self.weights)
        return _Cases(pairs, self.truth[rows], self.chances[rows], weights)

    def plus(self, other: "_Cases") -> "_Cases":
        return _Cases(*map(np.concatenate, zip(self, other, strict=True))).condensed()


class _Scored(NamedTuple):
    """`totals` is None for rows that have no weight, and `cases` unless the model decides."""

    novelties: Novelties
    totals: Totals | None
    cases: _Cases | None = None
    class_counts: Any = 0

    def plus(self, later: "_Scored") -> "_Scored":
        return _Scored(
            self.novelties.plus(later.novelties),
            _sum(self.totals, later.totals),
            _sum(self.cases, later.cases),
            self.class_counts + later.class_counts,
        )


def _sum(one: Any, other: Any) -> Any:
    return other if one is None else one if other is None else one.plus(other)


def evaluate_table(
    model: Any,
    data: Any,
    target_name: str | None = None,
    coverage: float | None = None,
    *,
    mapper: Mapper = map,
    **reading: Any,
) -> Evaluation:
    """Every metric of the task and, given a `coverage`, of its intervals, on the labelled rows."""
    batches = _LabelledBatches(model, data, target_name, reading)
    scored = reduce(_Scored.plus, mapper(partial(_score, model, coverage), batches))
    if scored.totals is None:
        raise InputError("Every weight is zero, so no row is left to score.")
    warnings = [*batches.repairs, *scored.novelties.warnings(model)]
    if (doubt := scored.totals.auc_doubt) > _NEGLIGIBLE:
        warnings.append(f"On this many rows the AUC is approximate, and within {doubt:.1g}.")
    scores, expected = _scores(model, scored, scored.totals), _expected(model, coverage)
    expected = {name: expected[name] for name in scores if name in expected}
    return Evaluation(batches.n_rows, scores, expected, warnings)


def _expected(model: Any, coverage: float | None) -> dict[str, float]:
    scores = dict(model.leaderboard_.winner.scores or {}) if hasattr(model, "leaderboard_") else {}
    if (decision := getattr(model, "decision_", None)) is not None:
        scores |= decision.scores
    if coverage is not None and (measured := model.intervals_.measured_at(coverage)):
        scores |= {"interval_coverage": measured[0].value, "interval_width": measured[1]}
    return scores


def count_errors(
    model: Any, data: Any, target_name: str | None, reading: dict[str, Any]
) -> tuple[int, int, list[str]]:
    """How many labelled rows `predict` gets wrong, unweighted; of how many; and the repairs."""
    batches, n_errors = _LabelledBatches(model, data, target_name, reading), 0
    for table, values in batches:
        with table.naming_places():
            predicted = model.predict(table.inputs)
        n_errors += int((predicted != model.classes_[values.to_numpy()]).sum())
    return n_errors, batches.n_rows, batches.repairs


def _score(model: Any, coverage: float | None, batch: tuple[Table, pl.Series]) -> _Scored:
    table, values = batch
    with table.naming_places():
        weights = _weights(model, table)
        outcomes = _outcomes(model, table.inputs, values)
        ends = None if coverage is None else interval_ends(model, table.inputs, coverage)
    n_classes, (truth, predicted, _) = len(getattr(model, "classes_", ())), outcomes
    totals = Totals.of(outcomes, weights, n_classes) if weights.any() else None
    if totals is not None and ends is not None:
        is_inside, width = (ends[0] <= truth) & (truth <= ends[1]), ends[1] - ends[0]
        totals = totals.with_means(weights, interval_coverage=is_inside, interval_width=width)
    scored = _Scored(Novelties.of(model, table), totals)
    if (decision := getattr(model, "decision_", None)) is not None:
        pairs = decision.actions(predicted) * n_classes + truth
        scored = scored._replace(cases=_Cases(pairs, truth, predicted, weights).condensed())
    return scored._replace(class_counts=n_classes and np.bincount(truth, minlength=n_classes))


def _weights(model: Any, table: Table) -> Array:
    name, n_rows = roles_of(model).weight, len(table.places)
    given = table.frame[name] if name in table.frame.columns else None
    if given is not None and not read_numbers(given).any():
        return np.zeros(n_rows)
    return target.encode_weights(given, n_rows)


def _outcomes(model: Any, inputs: Any, values: pl.Series) -> Outcomes:
    truth = values.to_numpy()
    if hasattr(model, "predict_proba"):
        return Outcomes(truth, model.predict_proba(inputs))
    if hasattr(model, "classes_"):
        return Outcomes(truth, np.equal.outer(model.predict(inputs), model.classes_).astype(float))
    amounts, predicted = target.encode_amounts(truth, quoted(values.name)), model.predict(inputs)
    if predicted.size != len(amounts):
        raise InputError("This model predicts several targets. Evaluate it in Python.")
    return Outcomes(amounts, predicted.ravel())


def _scores(model: Any, scored: _Scored, totals: Totals) -> dict[str, float]:
    if not hasattr(model, "classes_"):
        return totals.scores()
    chosen = getattr(model, "positive_class_", None)
    positive = target.positive_among(model.classes_, scored.class_counts, chosen)
    scores = totals.scores(positive)
    if not hasattr(model, "predict_proba"):
        return {name: scores[name] for name in ("accuracy", "balanced_accuracy", "f1")}
    if (cases := scored.cases) is None:
        return scores
    outcomes = Outcomes(cases.truth, cases.chances)
    return scores | model.decision_.measured(outcomes, cases.weights).scores

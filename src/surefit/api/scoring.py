"""Using a fitted model on a whole table."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from surefit.api.tables import labelled_rows, open_table
from surefit.core.errors import InputError, RowError, counted, listed, quoted
from surefit.core.metrics import Outcomes, all_scores
from surefit.decisions.costs import labels_to_act_on
from surefit.decisions.drift import drift_warnings
from surefit.estimators.auto import Roles
from surefit.runtime.kernel import Array
from surefit.table import frames, target
from surefit.table.features import MISSING_CODE, read_codes, read_numbers
from surefit.table.files.options import Purpose, find_column
from surefit.table.files.table import Table
from surefit.table.parsing.missing import blanked, missing_levels
from surefit.table.schema import Column, Schema


class Predictions(NamedTuple):
    frame: pl.DataFrame
    warnings: list[str]


class Extras(NamedTuple):
    """What to add to the predictions. `toward` and `reference` are as in `explain`."""

    coverage: float | None = None
    n_reasons: int = 0
    toward: Any = None
    reference: Any = None


class Evaluation(NamedTuple):
    n_rows: int
    scores: dict[str, float]
    warnings: list[str]


def _schema(model: Any) -> Schema:
    if not isinstance(schema := getattr(model, "schema_", None), Schema):
        raise InputError(
            f"This {type(model).__name__} does not know its columns. Fit it before saving it."
        )
    return schema


def predict_table(model: Any, data: Any, extras: Extras, **reading: Any) -> Predictions:
    """Any ID columns, `prediction`, and `p_<label>` for each class, in the order of the rows."""
    schema = _schema(model)
    # The target is not needed, so nothing in it may be at fault. Only its place matters.
    unread = tuple(Column(column.name, "id") for column in schema.outcomes)
    purpose = Purpose(schema=replace(schema, outcomes=unread))
    table = open_table(data, reading, purpose)
    reference = (
        None
        if extras.reference is None
        else _inputs(open_table(extras.reference, reading, purpose))
    )
    with table.naming_places():
        results = _results(model, _inputs(table))
        results += _extras(model, _inputs(table), extras._replace(reference=reference))
    spare = set(table.frame.columns) - {series.name for series in results}
    ids = [table.frame[column.name] for column in schema.of_kind("id") if column.name in spare]
    ids = [each.str.strip_chars() if each.dtype == pl.String else each for each in ids]
    warnings = [*table.repairs, *_novelties(model, table)]
    return Predictions(pl.DataFrame([*ids, *results]), warnings)


def _inputs(table: Table) -> Any:
    return table.frame if table.sparse is None else table.sparse


def _ends(model: Any, inputs: Any, coverage: float) -> Array:
    """The intervals' lower ends, and their upper ends."""
    if not hasattr(model, "predict_interval"):
        raise InputError("Intervals need a regression from train, or a ConformalRegressor.")
    return np.asarray(model.predict_interval(inputs, coverage).T)


def _extras(model: Any, inputs: Any, extras: Extras) -> list[pl.Series]:
    columns: list[pl.Series] = []
    if extras.coverage is not None:
        columns += map(pl.Series, ("lower", "upper"), _ends(model, inputs, extras.coverage))
    if extras.n_reasons:
        columns += (
            model.explain(inputs, extras.reference)
            .reasons(extras.n_reasons, extras.toward)
            .get_columns()
        )
    elif extras.toward is not None or extras.reference is not None:
        raise InputError("--toward and --reference only say how to find reasons. Add --reasons N.")
    return columns


def _novelties(model: Any, table: Table) -> list[str]:
    """How these rows differ from the training rows."""
    warnings = _unseen_levels(model.schema_, table)
    if (background := getattr(model, "background_", None)) is not None:
        warnings += drift_warnings(background, model._features(_inputs(table)), table.place_of)
    return warnings


def _results(model: Any, inputs: Any) -> list[pl.Series]:
    if hasattr(model, "predict_proba"):
        probabilities = model.predict_proba(inputs)
        predicted = labels_to_act_on(
            probabilities, model.classes_, getattr(model, "decision_", None)
        )
        names = (f"p_{label}" for label in target.label_text(model.classes_))
        extras = list(map(pl.Series, names, probabilities.T))
    else:
        predicted, extras = model.predict(inputs), []
    if predicted.ndim == 1:
        return [frames.cells_of(predicted, "prediction").whole(), *extras]
    return [pl.Series(f"prediction_{at}", each) for at, each in enumerate(predicted.T, 1)]


def _unknown(values: pl.Series, column: Column) -> pl.Series:
    """The text of each value that is none of the column's levels, and null for the others."""
    text = frames.as_text(values)
    unknown = text.set(pl.Series(read_codes(text, column) != MISSING_CODE), None)
    return blanked(unknown, missing_levels(unknown.drop_nulls().unique(), ()))


def _unseen_levels(schema: Schema, table: Table) -> list[str]:
    warnings, names = [], set(table.frame.columns)
    for column in (column for column in schema.categories if column.name in names):
        if len(unseen := _unknown(table.frame[column.name], column).drop_nulls()):
            warnings.append(
                f"Column {quoted(column.name)} has a level that training did not, "
                f"scored as missing, in {counted(len(unseen), 'row')}: "
                f"{listed(unseen.unique(maintain_order=True))}."
            )
    return warnings


def evaluate_table(
    model: Any,
    data: Any,
    target_name: str | None = None,
    coverage: float | None = None,
    **reading: Any,
) -> Evaluation:
    """Every metric of the task and, given a `coverage`, of its intervals, on the labelled rows."""
    table, name = labelled_table(model, data, target_name, reading)
    frame, weight = table.frame, getattr(model, "roles_", Roles()).weight
    with table.naming_places():
        weights = target.encode_weights(
            frame[weight] if weight in frame.columns else None, len(frame)
        )
        inputs = frame.drop(name) if table.sparse is None else table.sparse
        scores = _scores(model, inputs, frame[name], weights)
        if coverage is not None:
            (lower, upper), truth = _ends(model, inputs, coverage), frame[name].to_numpy()
            is_inside = (lower <= truth) & (truth <= upper)
            scores["interval_coverage"] = float(np.average(is_inside, weights=weights))
            scores["interval_width"] = float(np.average(upper - lower, weights=weights))
    return Evaluation(len(frame), scores, [*table.repairs, *_novelties(model, table)])


def labelled_table(
    model: Any, data: Any, target_name: str | None, reading: dict[str, Any]
) -> tuple[Table, str]:
    """The rows that have a target, as amounts or class numbers, and the name of its column."""
    schema, roles = _schema(model), getattr(model, "roles_", Roles())
    if not (name := target_name or roles.target):
        raise InputError("This model does not know the name of its target. Give it with --target.")
    if any(column.name == name for column in schema.used if schema.named):
        raise InputError(f"The model learns from {quoted(name)}, so that cannot be the target.")
    written, *others = schema.outcomes or [Column(name, "number")]
    truth = replace(written, name=name, kind="number")
    if hasattr(model, "classes_"):
        truth = replace(truth, kind="category", levels=tuple(target.label_text(model.classes_)))
    table = open_table(data, reading, Purpose(schema=replace(schema, outcomes=(truth, *others))))
    name = find_column(table.frame.columns, name)
    with table.naming_places():
        values = _true_values(table.frame[name], truth)
    return labelled_rows(replace(table, frame=table.frame.with_columns(values)), name), name


def _true_values(values: pl.Series, column: Column) -> pl.Series:
    """Amounts or class numbers, with null where a row has no target."""
    if column.kind == "number":
        return pl.Series(values.name, read_numbers(values, column), nan_to_null=True)
    if (unknown := _unknown(values, column)).count():
        raise RowError(
            f"The target {quoted(values.name)} has {listed(unknown.drop_nulls().unique().sort())}, "
            "which the model never saw, first in",
            unknown.is_not_null().arg_true()[0],
            f". It knows {listed(column.levels)}.",
        )
    return pl.Series(values.name, read_codes(values, column).astype(np.int64) - 1).replace(-1, None)


def _scores(model: Any, inputs: Any, values: pl.Series, weights: Array) -> dict[str, float]:
    truth = values.to_numpy()
    if not hasattr(model, "classes_"):
        amounts, predicted = (
            target.encode_amounts(truth, quoted(values.name)),
            model.predict(inputs),
        )
        if predicted.size != len(amounts):
            raise InputError("This model predicts several targets. Evaluate it in Python.")
        return all_scores(Outcomes(amounts, predicted.ravel()), weights, 0)
    classes = model.classes_
    positive = target.positive_class(classes, truth, getattr(model, "positive_class_", None))
    if hasattr(model, "predict_proba"):
        outcomes = Outcomes(truth, model.predict_proba(inputs), positive)
        decision = getattr(model, "decision_", None)
        of_decision = {} if decision is None else decision.measured(outcomes, weights).scores
        return all_scores(outcomes, weights, len(classes)) | of_decision
    chosen = np.equal.outer(model.predict(inputs), classes).astype(float)
    scores = all_scores(Outcomes(truth, chosen, positive), weights, len(classes))
    return {name: scores[name] for name in ("accuracy", "balanced_accuracy", "f1")}

"""Using a fitted model on a table, which is read in batches if it is large."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from surefit.api.novelties import Novelties
from surefit.api.tables import open_if_large, open_table
from surefit.core.errors import InputError, quoted
from surefit.decisions.costs import labels_to_act_on
from surefit.estimators.auto import Roles
from surefit.runtime.kernel import Array
from surefit.table import frames, target
from surefit.table.files.options import Purpose, find_column, read_options
from surefit.table.files.streaming.conformed import conformed_batches
from surefit.table.files.table import Table, in_batches
from surefit.table.large.sizes import SIZES
from surefit.table.schema import Column, Schema

# Like `map`: it gives the results in order. It must use up the batches, and should take only a few
# ahead of the results. The function and the batches can be pickled.
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
# The terms of a text take about as much memory as this many cells.
_CELLS_A_TEXT = 200


class Extras(NamedTuple):
    """What to add to the predictions. `toward` and `reference` are as in `explain`.

    copied: columns of the data, besides its IDs and its time.
    """

    coverage: float | None = None
    n_reasons: int = 0
    toward: Any = None
    reference: Any = None
    copied: Sequence[str] = ()


def known_schema(model: Any) -> Schema:
    if not isinstance(schema := getattr(model, "schema_", None), Schema):
        raise InputError(
            f"This {type(model).__name__} does not know its columns. Fit it before saving it."
        )
    return schema


def roles_of(model: Any) -> Roles:
    return getattr(model, "roles_", Roles())


def batches_for(
    model: Any, data: Any, reading: dict[str, Any], purpose: Purpose
) -> Iterator[Table]:
    """The rows as the model's schema reads them. The last batch has the repairs of them all."""
    schema = known_schema(model)
    width = len(getattr(model, "classes_", ())) + _CELLS_A_TEXT * len(schema.of_kind("text"))
    # For a sparse model, a dense file is typed as in training, which needs it whole.
    cells = None if schema.sparse_width else open_if_large(data, reading, purpose)
    if cells is not None:
        for batch in conformed_batches(cells, read_options(reading), purpose.schema or schema):
            yield from in_batches(batch, width)
        return
    table = open_table(data, reading, purpose)
    is_large = len(table.frame) * max(width, table.frame.width) > SIZES.large_cells
    yield from in_batches(table, width) if is_large else [table]


def predict_batches(
    model: Any,
    data: Any,
    extras: Extras,
    on_warnings: Callable[[list[str]], None],
    *,
    mapper: Mapper = map,
    **reading: Any,
) -> Iterator[pl.DataFrame]:
    """Any ID and time columns, `prediction`, and `p_<label>` for each class, in the rows' order.

    `on_warnings` is called once, after the last batch, with what was counted over all of them.
    """
    schema = known_schema(model)
    # These are at most copied, so nothing in them may be at fault.
    names = [*(column.name for column in schema.outcomes), roles_of(model).time, *extras.copied]
    unread = tuple(Column(name, "id") for name in names if name and name not in schema.names)
    purpose = Purpose(schema=replace(schema, outcomes=unread))
    if extras.reference is not None:
        extras = extras._replace(reference=open_table(extras.reference, reading, purpose).inputs)
    batches, seen = batches_for(model, data, reading, purpose), None
    for frame, repairs, novelties in mapper(partial(_predict, model, extras), batches):  # noqa: B007
        seen = novelties if seen is None else seen.plus(novelties)
        yield frame
    on_warnings([] if seen is None else [*repairs, *seen.warnings(model)])


def _predict(
    model: Any, extras: Extras, table: Table
) -> tuple[pl.DataFrame, tuple[str, ...], Novelties]:
    with table.naming_places():
        results = [*_results(model, table.inputs), *_extras(model, table.inputs, extras)]
    copies = _copies(model, table.frame, extras.copied, {series.name for series in results})
    return pl.DataFrame([*copies, *results]), table.repairs, Novelties.of(model, table)


def _copies(
    model: Any, frame: pl.DataFrame, asked_for: Sequence[str], taken: set[str]
) -> list[pl.Series]:
    """The columns by which the user can tell which row a prediction is for."""
    chosen = [find_column(frame.columns, name) for name in asked_for]
    for name in taken.intersection(chosen):
        raise InputError(f"The output has its own column {quoted(name)}. Rename the data's.")
    usual = [*(column.name for column in model.schema_.of_kind("id")), roles_of(model).time]
    spare = set(frame.columns) - taken
    days = {column.name for column in model.schema_.of_kind("date") if not column.has_clock}
    return [
        _tidied(frame[name], name in days)
        for name in dict.fromkeys(usual + chosen)
        if name in spare
    ]


def _tidied(cells: pl.Series, had_whole_days: bool) -> pl.Series:
    if had_whole_days and cells.dtype == pl.Datetime and (cells == cells.dt.truncate("1d")).all():
        return cells.dt.date()
    return cells.str.strip_chars() if cells.dtype == pl.String else cells


def interval_ends(model: Any, inputs: Any, coverage: float) -> Array:
    """The intervals' lower ends, and their upper ends."""
    if not hasattr(model, "predict_interval"):
        raise InputError("Intervals need a regression from train, or a ConformalRegressor.")
    return np.asarray(model.predict_interval(inputs, coverage).T)


def _extras(model: Any, inputs: Any, extras: Extras) -> list[pl.Series]:
    columns: list[pl.Series] = []
    if extras.coverage is not None:
        columns += map(pl.Series, ("lower", "upper"), interval_ends(model, inputs, extras.coverage))
    if extras.n_reasons:
        columns += (
            model.explain(inputs, extras.reference)
            .reasons(extras.n_reasons, extras.toward)
            .get_columns()
        )
    elif extras.toward is not None or extras.reference is not None:
        raise InputError("--toward and --reference only say how to find reasons. Add --reasons N.")
    return columns


def _results(model: Any, inputs: Any) -> list[pl.Series]:
    if hasattr(model, "predict_proba"):
        probabilities = model.predict_proba(inputs)
        decision, labels = getattr(model, "decision_", None), model.classes_
        if decision is not None and decision.has_review:
            # Text throughout, whether or not any of these rows is sent for review.
            labels = np.array(target.label_text(labels), object)
        predicted = labels_to_act_on(probabilities, labels, decision)
        names = (f"p_{label}" for label in target.label_text(model.classes_))
        extras = list(map(pl.Series, names, probabilities.T))
    else:
        predicted, extras = model.predict(inputs), []
    if predicted.ndim == 1:
        return [frames.cells_of(predicted, "prediction").whole(), *extras]
    return [pl.Series(f"prediction_{at}", each) for at, each in enumerate(predicted.T, 1)]

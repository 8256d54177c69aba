"""The main job: a table and a target in, a compared and fitted model out."""

import inspect
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from surefit.api.clusters import workers_for
from surefit.api.labelled import Labelled, open_labelled
from surefit.auto.candidate import Effort
from surefit.core.errors import InputError, quoted, unknown_name
from surefit.core.settings import check_settings
from surefit.estimators.auto import Auto, AutoClassifier, AutoRegressor, Roles
from surefit.runtime.run import Run
from surefit.table import target as targets
from surefit.table.dataset import Dataset
from surefit.table.features import read_numbers
from surefit.table.kinds import is_numeric_id
from surefit.table.large.parted import Batches
from surefit.table.large.sampling import most_whole_cells
from surefit.table.schema import Schema

_TASKS = ("binary", "multiclass", "classification", "regression")


class Plan(NamedTuple):
    """What `train` has decided, before any learning."""

    n_rows: int
    target: str
    task: targets.Task
    schema: Schema
    rows: Labelled


def train(
    data: Any,
    target: str,
    *,
    task: str | None = None,
    models: str | Sequence[str] | None = None,
    metric: str | None = None,
    effort: Effort = "default",
    time_limit: float | None = None,
    folds: int | None = None,
    group: str | None = None,
    time: str | None = None,
    weight: str | None = None,
    drop: str | Sequence[str] = (),
    kind: Mapping[str, str] | None = None,
    positive: Any = None,
    cost: Mapping[Any, float] | None = None,
    review_cost: float | None = None,
    threshold: float | Mapping[str, float] | None = None,
    keep: str = "blend",
    monotone: Mapping[str, int | str] | None = None,
    set: Mapping[str, Any] | None = None,
    seed: int = 0,
    threads: int | None = None,
    cluster: Any = None,
    on_plan: Callable[[Plan], None] | None = None,
    on_progress: Callable[[str], None] | None = None,
    **reading: Any,
) -> AutoClassifier | AutoRegressor:
    """Compare learners on a table, and return the best, fitted on all rows.

    data : path, or polars, pandas or Dask frame
    target : the column to predict. Rows without a value in it are left out.
    task : "binary", "multiclass", "classification" or "regression". Inferred by default.
    group : a column whose equal values stay in one fold. It is not learned from.
    time : a column by which folds run forward.
    weight : a column that multiplies each row's loss. It is not learned from.
    drop : columns to leave out.
    kind, cost, set, seed, threads : `kinds`, `costs`, `parameters`, `random_state` and `n_jobs` of
        `AutoClassifier`, which describes these and the remaining options.
    cluster : a `distributed.Client`, a scheduler's address, or "local" to start one on loopback.
    on_plan, on_progress : called once with the decisions, and often with what is being fitted.
    reading : the options of `read_table`, for a file.
    """
    recipe = _recipe(locals())
    deciding = {
        "positive": positive,
        "costs": cost,
        "review_cost": review_cost,
        "threshold": threshold,
    }
    settings: dict[str, Any] = {
        "keep": keep,
        "monotone": None if monotone is None else dict(monotone),
        "models": models,
        "metric": metric,
        "effort": effort,
        "time_limit": time_limit,
        "folds": folds,
        "kinds": None if kind is None else dict(kind),
        "parameters": None if set is None else dict(set),
        "random_state": seed,
        "n_jobs": threads,
    }
    model: AutoClassifier | AutoRegressor = AutoRegressor(**settings)
    check_settings(model)
    dropped = [drop] if isinstance(drop, str) else list(drop)
    with workers_for(cluster) as workers:
        run = replace(model._start_run(), on_progress=on_progress, workers=workers)
        roles = Roles(target, weight, group, time)
        rows = open_labelled(data, roles, dropped, kind or {}, reading, run)
        run = run if rows.partitions is None else rows.partitions.run
        if _wants_classes(rows.table.frame[rows.roles.target], task):
            model = AutoClassifier(**deciding, **settings)
            check_settings(model)
        elif any(option is not None for option in deciding.values()):
            raise InputError(
                "A positive class, costs and thresholds need classes, but the task is regression."
            )
        dataset, learned = _dataset(model, rows, run)
        found = targets.task_of(dataset.n_classes)
        if task == "binary" and found != task:
            raise InputError(f"The task is binary, but the target has {dataset.n_classes} classes.")
        if on_plan is not None:
            on_plan(Plan(dataset.n_rows, rows.roles.target, found, rows.schema, rows))
        model._fit(dataset, learned, run)
    table = rows.table
    model.roles_, model.warnings_ = rows.roles, [*table.repairs, *model.warnings_]
    model.recipe_, model.dossier_ = recipe, model.dossier_.placed(table.places, table.noun)
    return model


def _dataset(model: Auto, rows: Labelled, run: Run) -> tuple[Dataset, dict[str, Any]]:
    roles, table = rows.roles, rows.table
    values = table.frame[roles.target]
    weights, groups, times = (
        None if name is None else table.frame[name]
        for name in (roles.weight, roles.group, roles.time)
    )
    with table.naming_places():
        if isinstance(model, AutoRegressor):
            values = pl.Series(values.name, read_numbers(values))
        elif table.labels:
            values = values.replace_strict(table.labels, return_dtype=pl.String)
        return model._dataset(rows.schema, _inputs(rows, run), values, weights, groups, times)


def _inputs(rows: Labelled, run: Run) -> Any:
    """X: whole if it was read whole and fits wherever it will be needed, or else in parts."""
    if rows.partitions is not None:
        return rows.partitions
    shape = rows.n_rows, len(rows.schema.used)
    if run.workers is None or math.prod(shape) <= most_whole_cells(run):
        return Batches(rows.batches, shape, run) if rows.is_streamed else rows.table.inputs
    from surefit.cluster.batches import ScatteredBatches

    return ScatteredBatches(rows.batches, shape, run)


def _recipe(arguments: dict[str, Any]) -> dict[str, Any]:
    """The options of `train` that were given and that shape the model, as plain data."""
    defaults = {name: each.default for name, each in inspect.signature(train).parameters.items()}
    options = arguments | arguments["reading"]
    return {
        name: json.loads(json.dumps(value, default=str, skipkeys=True))
        for name, value in options.items()
        if name not in ("data", "threads", "cluster", "on_plan", "on_progress", "reading")
        and value is not None
        and repr(value) != repr(defaults.get(name))
    }


def _wants_classes(values: pl.Series, task: str | None) -> bool:
    if task is not None:
        if task not in _TASKS:
            raise unknown_name("task", task, _TASKS)
        return task != "regression"
    if values.dtype in (pl.Date, pl.Datetime):
        raise InputError(
            f"The target {quoted(values.name)} holds dates. Predict a number of days instead, or "
            "give --task multiclass if each date is a class."
        )
    if is_numeric_id(values) and values.n_unique() == len(values) >= 20:
        raise InputError(
            f"The target {quoted(values.name)} looks like an ID. Choose a column of classes or of "
            "amounts, or give --task regression if it is an amount."
        )
    holds_classes = targets.holds_classes(values)
    if holds_classes and len(values) >= 10 and values.n_unique() > 0.9 * len(values):
        raise InputError(
            f"The target {quoted(values.name)} is different in nearly every row, like an ID or "
            "free text. Choose a column of classes or of amounts."
        )
    return holds_classes

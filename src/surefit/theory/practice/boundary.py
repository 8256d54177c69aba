"""What a classifier decides across two columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from surefit.core.errors import InputError, quoted, unknown_name
from surefit.figures.boundary import Axis, boundary_figure
from surefit.runtime.kernel import Array
from surefit.table import frames, target
from surefit.table.features import read_numbers
from surefit.theory.labelled import labelled
from surefit.theory.limits import TooLargeError, whole_number

_MOST_POINTS, _MOST_LEVELS, _MOST_CELLS = 5000, 50, 100_000_000
_BORDER, _JITTER = 0.1, 0.3


def plot_decision_boundary(
    model: Any,
    X: Any,
    y: Any,
    *,
    columns: Sequence[str | int] | None = None,
    resolution: int = 300,
) -> Any:
    """A Plotly figure of the rows, and of the class that `model` gives each place among them.

    A two-class SVM also shows its margins, and any kernel SVM its support vectors.

    model : any classifier. An unfitted one is copied and fitted to the two columns. A fitted one is
        shown as it is, with any other columns held at their median or commonest value.
    columns : the two to show, by name or position. Needed if X has more.
    resolution : predictions along each numeric axis.
    """
    if not is_classifier(model):
        raise InputError(f"A decision boundary needs a classifier, not {type(model).__name__}.")
    table, labels = labelled(X, y)
    frame = frames.as_frame(table)
    names, resolution = _two_names(frame, columns), whole_number("resolution", resolution, 2)
    if needs_fit := not _is_fitted(model):
        frame = frame.select(names)
        model = clone(model).fit(_like(table, frame), labels)
    if resolution**2 * frame.width > _MOST_CELLS:
        raise TooLargeError(f"A mesh of {frame.width:,} columns needs a lower resolution.")
    generator = np.random.default_rng(0)
    (across, x_values), (up, y_values) = (
        _axis(frame[name], resolution, generator) for name in names
    )
    cells = y_values.to_frame().join(x_values.to_frame(), how="cross", maintain_order="left_right")
    typical = [_typical(column) for column in frame if column.name not in names]
    mesh = _like(table, cells.with_columns(typical).select(frame.columns))
    shape = len(y_values), len(x_values)

    # A fitted model may know classes that these rows lack, and the reverse.
    classes, numbers = target.encode_classes(np.concatenate([labels, model.predict(mesh)]))
    last = model[-1] if isinstance(model, Pipeline) else model
    is_svm = "SVC" in type(last).__name__
    has_margins = is_svm and len(model.classes_) == 2 and not (across.levels or up.levels)
    margins = model.decision_function(mesh).reshape(shape) if has_margins else None
    shown = np.sort(generator.permutation(len(frame))[:_MOST_POINTS])
    if getattr(last, "is_approximate_", False):
        # Its support vectors are random landmarks, which say nothing about the margin.
        support = np.empty((0, 2))
    elif needs_fit:
        rows = np.intersect1d(shown, getattr(last, "support_", shown[:0]))
        support = np.column_stack([across.rows[rows], up.rows[rows]])
    else:
        support = _support_vectors(model, frame.columns, names)[:_MOST_POINTS]
    notes = ["Other columns are held at their median or commonest value."] * bool(typical)
    notes += [f"{len(shown):,} of {len(frame):,} rows are shown."] * (len(shown) < len(frame))
    return boundary_figure(
        across._replace(rows=across.rows[shown]),
        up._replace(rows=up.rows[shown]),
        target.label_text(classes),
        numbers[shown],
        numbers[len(frame) :].reshape(shape),
        margins,
        support,
        " ".join(notes),
    )


def _is_fitted(model: Any) -> bool:
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def _two_names(frame: pl.DataFrame, columns: Sequence[str | int] | None) -> list[str]:
    by_key = {name: name for name in frame.columns} | dict(enumerate(frame.columns))
    chosen = (
        frame.columns if columns is None else [columns] if isinstance(columns, str) else columns
    )
    for key in chosen:
        if key not in by_key:
            raise unknown_name("column", key, frame.columns)
    names = [by_key[key] for key in chosen]
    if len(names) != 2 or names[0] == names[1]:
        raise InputError(f"Name two different columns to show, of the {frame.width:,} there are.")
    return names


def _axis(column: pl.Series, resolution: int, generator: Any) -> tuple[Axis, pl.Series]:
    """Where things lie along a column, and the values to predict at."""
    present = column.drop_nulls()
    present = present.filter(present.is_finite()) if column.dtype.is_float() else present
    if present.is_empty():
        raise InputError(f"Column {quoted(column.name)} has no values to show.")
    if column.dtype.is_numeric():
        numbers = read_numbers(present).astype(float)
        border = _BORDER * (np.ptp(numbers) or 1)
        mesh = np.linspace(numbers.min() - border, numbers.max() + border, resolution)
        return Axis(column.name, read_numbers(column), mesh), pl.Series(column.name, mesh)
    levels = present.unique().sort()
    if len(levels) > _MOST_LEVELS:
        raise TooLargeError(
            f"Column {quoted(column.name)} has {len(levels):,} levels, and an axis has room for "
            f"{_MOST_LEVELS}. Choose another column."
        )
    # Rows are spread within their level, where they would otherwise hide one another.
    rows = column.rank("dense").to_numpy() - 1 + generator.uniform(-_JITTER, _JITTER, len(column))
    return Axis(column.name, rows, np.arange(len(levels)), frames.as_text(levels).to_list()), levels


def _typical(column: pl.Series) -> pl.Expr:
    if column.dtype.is_numeric():
        return pl.lit(column.cast(pl.Float64).fill_nan(None).median(), pl.Float64).alias(
            column.name
        )
    return pl.lit(column.drop_nulls().mode().min(), column.dtype).alias(column.name)


def _like(table: Any, frame: pl.DataFrame) -> Any:
    """The frame as the kind of table that the user gave, which is what their model expects."""
    if isinstance(table, pl.DataFrame):
        return frame
    if isinstance(table, np.ndarray):
        return frame.to_numpy()
    label_of = dict(zip(frames.as_frame(table[:1]).columns, table.columns, strict=True))
    return type(table)({label_of[column.name]: column.to_numpy() for column in frame})


def _support_vectors(model: Any, columns: list[str], names: list[str]) -> Array:
    """By their values: these rows may not be the training rows that `support_` numbers."""
    vectors = getattr(model, "support_vectors_", None)
    terms = (
        list(getattr(model, "terms_", columns)) if hasattr(model, "feature_names_in_") else columns
    )
    if not isinstance(vectors, np.ndarray) or not set(names) <= set(terms):
        return np.empty((0, 2))
    return vectors[:, [terms.index(name) for name in names]]

"""The target and the other per-row inputs of a fit: weights, groups and times."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import polars as pl

from surefit.core.errors import InputError, RowError, listed, quoted, unknown_name
from surefit.runtime.kernel import Array
from surefit.table import frames
from surefit.table.features import read_numbers
from surefit.table.guess import guess_values
from surefit.table.limits import MOST_CLASSES
from surefit.table.parsing.conventions import Conventions
from surefit.table.parsing.levels import LevelFinder

Task = Literal["binary", "multiclass", "regression"]

YES_WORDS = {"1", "+", "+1", "1.0", "true", "t", "yes", "y", "positive", "pos"}


def task_of(n_classes: int) -> Task:
    return "regression" if n_classes == 0 else "binary" if n_classes == 2 else "multiclass"


def holds_classes(target: pl.Series) -> bool:
    """Whether a target without missing values names classes, rather than amounts.

    Words and two-valued columns are classes. Other integers are classes only if they look like
    codes: 0 or 1 upward without a gap, each used several times, and either few or about even.
    """
    if not (target.dtype.is_numeric() or target.dtype in (pl.Duration, pl.Time)):
        return True
    values, counts = np.unique(read_numbers(target), return_counts=True)
    if len(values) <= 2:
        return True
    are_codes = values[0] in (0, 1) and bool((np.diff(values) == 1).all()) and counts.mean() >= 5
    are_even = len(values) <= 30 and counts.min() >= max(5, counts.mean() / 2)
    return bool(are_codes and (len(values) <= 10 or are_even))


def encode_classes(labels: Array, name: str = "y") -> tuple[Array, Array]:
    """The sorted distinct labels, and each row's position among them."""
    if (
        labels.dtype.kind in "biu"
        and len(labels)
        and labels.min() >= 0
        and labels.max() < MOST_CLASSES
    ):
        # Counting is many times faster than the sort in `np.unique`.
        codes = labels.astype(np.int64, copy=False)
        is_present = np.bincount(codes) > 0
        return np.flatnonzero(is_present).astype(labels.dtype), (np.cumsum(is_present) - 1)[codes]
    values = frames.cells_of(labels, name).whole() if labels.dtype.kind in "OUf" else None
    if values is not None and (absent := are_missing(values)).any():
        raise RowError(f"The target {name} contains NaN or no value in", int(absent.argmax()), ".")
    if values is None or values.dtype != pl.String:
        classes, numbers = np.unique(labels, return_inverse=True)
    else:
        # Hashing in polars is many times faster than sorting Python strings.
        numbers = values.cast(pl.Enum(values.unique().sort())).to_physical().to_numpy()
        example = np.empty(int(numbers.max()) + 1, np.int64)
        example[numbers] = np.arange(len(numbers))
        classes = labels[example]
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"The target {name} has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. "
            "Is it an ID, or an amount to be predicted by regression?"
        )
    return classes, numbers.astype(np.int64)


def positions_among(classes: Array, labels: Array, name: str = "y") -> Array:
    """Each row's position among classes that were fixed beforehand."""
    found, numbers = encode_classes(labels, name)
    position_of = {label: position for position, label in enumerate(classes.tolist())}
    if unknown := [label for label in found.tolist() if label not in position_of]:
        raise InputError(
            f"The target {name} holds {listed(unknown)}, but the classes are {listed(classes)}. "
            "Give the first partial_fit every label, as classes=."
        )
    return np.array([position_of[label] for label in found.tolist()], np.int64)[numbers]


def require_two_classes(classes: Array, numbers: Array, name: str = "y") -> None:
    if numbers.min() == numbers.max():
        raise InputError(
            f"The target {name} has only one class, {quoted(classes[numbers[0]])}, so there is "
            "nothing to tell apart. Give rows of at least two classes."
        )


def encode_amounts(values: Array, name: str = "y") -> Array:
    if values.dtype.kind not in "fiub":
        columns = values.reshape(len(values), -1).T
        read = [read_numbers(frames.cells_of(column, name).whole()) for column in columns]
        values = np.column_stack(read).reshape(values.shape)
    amounts = np.array(values, np.float64)
    if not np.isfinite(amounts).all():
        row = np.argwhere(~np.isfinite(amounts))[0, 0]
        raise RowError(f"The target {name} contains NaN or infinity in", row, ".")
    return amounts


def label_text(classes: Array) -> list[str]:
    return frames.as_text(frames.cells_of(classes, "label").whole()).to_list()


def positive_class(classes: Array, numbers: Array, chosen: object = None) -> int:
    """The class that counts as the event: the chosen one, else a yes or a 1, else the rarer."""
    return positive_among(classes, np.bincount(numbers, minlength=len(classes)), chosen)


def positive_among(classes: Array, counts: Array, chosen: object = None) -> int:
    names = label_text(classes)
    if chosen is not None:
        if len(classes) != 2:
            raise InputError(f"A positive class needs two classes, but there are {len(classes)}.")
        name = label_text(np.array([chosen]))[0]
        found = names.index(name) if name in names else LevelFinder(names, False).find(name)
        if found < 0:
            raise unknown_name("class", name, names)
        return found
    said_yes = [number for number, name in enumerate(names) if name.lower() in YES_WORDS]
    return said_yes[0] if len(said_yes) == 1 else int(len(counts) - 1 - counts[::-1].argmin())


def class_factors(by_label: Mapping[Any, float], classes: Array) -> Array:
    """A factor for each class, 1 unless given. Labels match as text, so that 1 and "1" agree."""
    names, factors = label_text(classes), np.ones(len(classes))
    position = {key: at for keys in (names, classes.tolist()) for at, key in enumerate(keys)}
    strays = [label for label in by_label if position.get(label, position.get(str(label))) is None]
    # A fold or a pair may lack a class. A stray label beside a class with none is a misspelling.
    if strays and len(by_label) - len(strays) < len(classes):
        raise unknown_name("class", strays[0], names)
    for label, factor in by_label.items():
        if label not in strays:
            factors[position[label if label in position else str(label)]] = factor
    return factors


def are_missing(values: pl.Series) -> Array:
    return (values.fill_nan(None) if values.dtype.is_float() else values).is_null().to_numpy()


def _per_row(values: Any, n_rows: int, what: str) -> pl.Series:
    if not (isinstance(values, pl.Series) or frames.is_pandas(values, "Series", "Index")):
        values = np.asarray(values)
    if values.shape != (n_rows,):
        raise InputError(
            f"{what} has the shape {values.shape}, but needs one value a row: {n_rows}."
        )
    series = frames.cells_of(values, what).whole()
    if (absent := are_missing(series)).any():
        raise RowError(f"{what} has no value in", int(absent.argmax()), ". Fill it or drop it.")
    return series


def encode_weights(weights: Any, n_rows: int) -> Array:
    if weights is None:
        return np.ones(n_rows)
    if np.isscalar(weights):
        weights = np.full(n_rows, weights)
    amounts = np.array(read_numbers(_per_row(weights, n_rows, "The weight")), np.float64)
    if (bad := ~np.isfinite(amounts) | (amounts < 0)).any():
        row = int(bad.argmax())
        raise RowError("The weight in", row, f" is {amounts[row]}. It must be 0 or more.")
    if not amounts.any():
        raise InputError("Every weight is zero, so no row is left to learn from.")
    return amounts


def _ranks(values: pl.Series) -> Array:
    return values.rank("dense").cast(pl.Int64).to_numpy() - 1


def encode_groups(groups: Any, n_rows: int) -> Array | None:
    if groups is None:
        return None
    return _ranks(frames.as_text(_per_row(groups, n_rows, "The group")))


def encode_times(times: Any, n_rows: int) -> Array | None:
    """Each row's rank in time. Text must read as dates or numbers: its own order proves nothing."""
    if times is None:
        return None
    values = _per_row(times, n_rows, "The time")
    if not (values.dtype.is_numeric() or values.dtype.is_temporal()):
        text = frames.as_text(values).str.strip_chars()
        kind = "number" if text.str.contains(r"^\d+$").all() else None
        if (guess := guess_values(text, Conventions(), kind)) is None:
            raise InputError(f"Times must be dates or numbers, not text such as {quoted(text[0])}.")
        values = _per_row(guess.values, n_rows, "The time")
    return _ranks(values)

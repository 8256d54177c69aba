"""Reading X and y for an estimator that may be anyone's."""

from typing import Any

import numpy as np

from surefit.core.errors import InputError, counted
from surefit.estimators.partitions import computed
from surefit.estimators.reading import require_same_index
from surefit.runtime.kernel import Array
from surefit.table import frames


def labelled(X: Any, y: Any) -> tuple[Any, Array]:
    """X as a table of its own kind, and y as an array with a value for each row."""
    X, y = computed(X, y)
    table, labels = frames.as_table(X), np.asarray(y)
    if labels.shape != table.shape[:1]:
        raise InputError(
            f"X has {counted(table.shape[0], 'row')}, but y has the shape {labels.shape}."
        )
    if not all(table.shape):
        raise InputError(f"There is nothing to learn from in a table of the shape {table.shape}.")
    require_same_index(table, y, "y")
    return table, labels

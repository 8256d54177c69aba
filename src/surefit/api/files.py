"""Saving and loading models."""

import os
import warnings
from pathlib import Path
from typing import Any

from surefit.core.errors import counted
from surefit.estimators.registry import all_estimators
from surefit.storage.model_file import read_model, write_model

# Found at import, so that a command loads scikit-learn within its `quick_imports`.
_ESTIMATORS = all_estimators()


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a surefit estimator to one file of plain data, replacing any earlier one atomically.

    Warns if training rows can be read back from the file, as support vectors can.
    """
    write_model(model, Path(path), _ESTIMATORS)
    if n_held := getattr(getattr(model, "model_", None), "n_training_rows_held", 0):
        message = f"{path} holds {counted(n_held, 'training row')}. Share it as you would the data."
        warnings.warn(message, stacklevel=2)


def load(path: str | os.PathLike[str]) -> Any:
    """Read an estimator that `save` wrote. No code in the file is run."""
    return read_model(Path(path), _ESTIMATORS)

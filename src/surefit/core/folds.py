"""The `cv` setting: a number of folds, a scikit-learn splitter, or pairs of rows."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from surefit.core.errors import InputError
from surefit.core.splits import Split, SplitRule
from surefit.runtime.kernel import Array


def count_of_folds(cv: Any) -> int | None:
    """The number that `cv` is, or None if it brings its own splits. Anything else is refused."""
    if isinstance(cv, Integral) and int(cv) >= 2:
        return int(cv)
    if isinstance(cv, str) or not (isinstance(cv, Iterable) or hasattr(cv, "split")):
        raise InputError(f"cv={cv!r} is not valid: give 2 or more folds, or a splitter.")
    return None


def splits_of(cv: Any, rule: SplitRule, strata: Array, taken: Array | None = None) -> list[Split]:
    """The splits that `cv` stands for, as positions among the rows of `strata`.

    taken: where those rows stand in the user's table, if they are not all of it. Pairs count the
        user's rows, those without weight included.
    """
    if n_folds := count_of_folds(cv):
        return rule.require_folds(strata, n_folds)
    if hasattr(cv, "split"):
        cv, taken = cv.split(np.empty((len(strata), 0)), strata, rule.groups), None
    splits = [Split(*(_positions(rows, len(strata), taken) for rows in _two(pair))) for pair in cv]
    if not (splits := [split for split in splits if len(split.train) and len(split.test)]):
        raise InputError("cv gives no pair of training and test rows.")
    return splits


def _two(pair: Any) -> list[Array]:
    sides = [np.asarray(rows) for rows in pair] if isinstance(pair, Iterable) else []
    if len(sides) != 2 or any(rows.ndim != 1 for rows in sides):
        raise InputError("cv must give pairs: the training rows, and the test rows.")
    return sides


def _positions(rows: Array, n_rows: int, taken: Array | None) -> Array:
    # Rows past the last that was taken may be the user's, without weight.
    bound = n_rows if taken is None else np.inf
    if len(rows) and (rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= bound):
        raise InputError("cv must give positions of rows in X, counted from 0.")
    is_given = np.isin(np.arange(n_rows) if taken is None else taken, rows)
    return np.flatnonzero(is_given)

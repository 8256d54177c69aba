"""Rows to learn from, with the views that learners have built of them."""

import functools
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import numpy as np

from surefit.core.errors import InputError
from surefit.core.splits import SplitRule
from surefit.runtime.kernel import Array
from surefit.runtime.parts import Parts
from surefit.runtime.run import Run
from surefit.table.features import Features
from surefit.table.target import class_factors

Options = ParamSpec("Options")
View = TypeVar("View")


@dataclass(frozen=True, eq=False)
class Dataset:
    """What every learner's `fit` receives.

    target: class numbers (int64), or amounts (float64; a column each if there are several).
    weights: all above zero.
    n_classes: 0 for regression. It counts the whole table's classes, some of which a fold may lack.
    labels: the classes as the user wrote them, where known.
    taken: where each row stands in the user's table; None if this is all of it.

    The features may lie in parts. All else is small beside them, and is always here whole, so
    splits are the same wherever the rows are.
    """

    features: Features
    target: Array
    weights: Array
    n_classes: int
    rule: SplitRule
    labels: Array | None = None
    taken: Array | None = None
    _views: dict[Any, Any] = field(default_factory=dict, init=False)
    _lock: Any = field(default_factory=threading.RLock, init=False)

    @property
    def n_rows(self) -> int:
        return len(self.target)

    @property
    def strata(self) -> Array:
        """What splits should keep in proportion: the target, or the first of several."""
        return self.target if self.target.ndim == 1 else self.target[:, 0]

    @property
    def row_numbers(self) -> Array:
        return np.arange(self.n_rows) if self.taken is None else self.taken

    @functools.cached_property
    def parts(self) -> Parts | None:
        """Each part's `Dataset`. Rows are never split inside one, so it has only the seed."""
        if (parts := self.features.parts) is None:
            return None
        supervision = parts.cut(self.target), parts.cut(self.weights), self.n_classes
        return parts.build(Dataset, self.features, *supervision, SplitRule(self.rule.seed))

    def take(self, rows: Array) -> "Dataset":
        return Dataset(
            self.features.take(rows),
            self.paged(self.target[rows]),
            self.paged(self.weights[rows]),
            self.n_classes,
            self.paged(self.rule.take(rows)),
            self.labels,
            self.paged(self.row_numbers[rows]),
        )

    def paged(self, value: View) -> View:
        """Something with a line for each row, moved to disk if the features lie in parts."""
        parts = self.features.parts
        return value if parts is None else cast(View, parts.host.pager.paged(value))

    def gathered(self, run: Run) -> "Dataset":
        """These rows in this process's memory."""
        if self.features.parts is None:
            return self
        return replace(self, features=self.features.gathered(run))

    def __reduce__(self) -> tuple[Any, ...]:
        """Views are built again wherever the rows go."""
        return Dataset, tuple(getattr(self, each.name) for each in fields(self) if each.init)

    def with_class_weights(self, class_weight: Mapping[Any, float] | str | None) -> "Dataset":
        """Each row's weight times that of its class, which is given by label or "balanced"."""
        if class_weight is None:
            return self
        totals = np.bincount(self.target, self.weights, self.n_classes)
        if isinstance(class_weight, str):
            factors = totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1)
        else:
            labels = np.arange(self.n_classes) if self.labels is None else self.labels
            factors = class_factors(class_weight, labels)
        if not factors[totals > 0].any():
            raise InputError("class_weight is zero for every class, so no row is left.")
        weighted = replace(self, weights=self.weights * factors[self.target])
        return weighted if factors.all() else weighted.take(np.flatnonzero(weighted.weights))


def shared(
    build: Callable[Concatenate[Dataset, Run, Options], View],
) -> Callable[Concatenate[Dataset, Run, Options], View]:
    """Build a view once for each dataset and set of options, however many learners ask for it."""

    @functools.wraps(build)
    def cached(data: Dataset, run: Run, /, *args: Options.args, **kwargs: Options.kwargs) -> View:
        key = (build, args, tuple(sorted(kwargs.items())))
        with data._lock:
            if key not in data._views:
                data._views[key] = build(data, run, *args, **kwargs)
            view: View = data._views[key]
        return view

    return cached


@shared
def holdout(data: Dataset, run: Run, share: float) -> tuple[Dataset, Dataset] | None:
    """Training and validation rows by the split rule; None if the rows cannot be divided."""
    split = data.rule.holdout(data.strata, share)
    return None if split is None else (data.take(split.train), data.take(split.test))

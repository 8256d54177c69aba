"""How an estimator reads X, y and what goes beside them, by the schema that its fit decides."""

import warnings
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import polars as pl
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from surefit.core.errors import InputError, listed, quoted
from surefit.core.settings import Settings, check_settings
from surefit.core.splits import SplitRule
from surefit.estimators.partitions import computed, predicted_beside
from surefit.runtime.kernel import Array
from surefit.runtime.pool import count_threads
from surefit.runtime.run import Run
from surefit.table import frames, target
from surefit.table.dataset import Dataset
from surefit.table.features import Features, encode
from surefit.table.kinds import infer_schema
from surefit.table.large.parted import LargeTable
from surefit.table.schema import Schema


class Reading(Settings):
    takes_several_targets: ClassVar[bool] = False
    # Whether a named numeric column is learned from even if it is an ID or a constant.
    keeps_numbers: ClassVar[bool] = True

    schema_: Schema
    model_: Any

    @property
    def n_features_in_(self) -> int:
        return self.schema_.width

    @property
    def feature_names_in_(self) -> Array:
        if not self.schema_.named:
            raise AttributeError("X had no column names.")
        return np.array([column.name for column in self.schema_.columns], object)

    def _start_run(self) -> Run:
        return Run.on(self.n_jobs)

    def _schema(self, table: Any) -> Schema:
        keep_numbers = self.keeps_numbers or not frames.column_names(table)
        return infer_schema(table, kinds=self._chosen_kinds(), keep_numbers=keep_numbers)

    def _chosen_kinds(self) -> dict[str, str] | None:
        return None

    def _open_partitions(
        self, X: Any, beside: list[Any], run: Run
    ) -> tuple[Any, Schema, list[Any], Run]:
        from surefit.cluster.collections import DaskTable

        table = DaskTable(X, beside, run, kinds=self._chosen_kinds())
        _require_aligned(table.index, *beside)
        return table, table.schema(keep_numbers=self.keeps_numbers), table.columns, table.run

    def _read_target(
        self, y: Array, name: str, is_weighted: Array
    ) -> tuple[Array, int, dict[str, Any]]:
        """The target as numbers, the number of classes, and the attributes that describe it."""
        return target.encode_amounts(y, name), 0, {"target_ndim_": y.ndim}

    def _batch(
        self, X: Any, y: Any, weights: Any, classes: Any = None
    ) -> tuple[Dataset, dict[str, Any]]:
        """The rows of a `partial_fit`, read by the schema and classes that the first call fixed."""
        check_settings(self)
        X, y, weights = computed(X, y, weights)
        table, known = frames.as_table(X), vars(self).get("classes_")
        schema = self.schema_ if "model_" in vars(self) else self._schema(table)
        if classes is not None:
            given, numbers = target.encode_classes(np.asarray(classes), "classes")
            target.require_two_classes(given, numbers, "classes")
            if known is not None and not np.array_equal(given, known):
                raise InputError(f"classes must stay as they were at first: {listed(known)}.")
            known = given
        return self._dataset(schema, table, y, weights, None, None, known)

    def _dataset(
        self,
        schema: Schema,
        table: Any,
        y: Any,
        weights: Any,
        groups: Any,
        times: Any,
        classes: Any = None,
    ) -> tuple[Dataset, dict[str, Any]]:
        numbers, weights, n_classes, rule, learned = self._supervision(
            table, y, weights, groups, times, classes
        )
        if isinstance(table, LargeTable):
            features = table.features(schema)
        else:
            features = table if isinstance(table, Features) else self._encode(schema, table)
        data = Dataset(features, numbers, weights, n_classes, rule, learned.get("classes_"))
        if features.parts is not None:
            numbers, weights, rule = data.paged((numbers, weights, rule))
            data = replace(data, target=numbers, weights=weights, rule=rule)
        return data if weights.all() else data.take(np.flatnonzero(weights)), learned

    def _supervision(
        self, table: Any, y: Any, weights: Any, groups: Any, times: Any, classes: Any = None
    ) -> tuple[Array, Array, int, SplitRule, dict[str, Any]]:
        """All that a fit reads besides X: target, weights, class count, split rule, attributes."""
        n_rows = table.shape[0]
        y, weights, groups, times = computed(y, weights, groups, times)
        _require_aligned(table, y, weights, groups, times)
        weights, name = (
            target.encode_weights(weights, n_rows),
            quoted(getattr(y, "name", "") or "y"),
        )
        y = self._as_target(y, n_rows)
        numbers, n_classes, learned = (
            self._read_target(y, name, weights > 0)
            if classes is None
            else (target.positions_among(classes, y, name), len(classes), {"classes_": classes})
        )
        seed = np.random.randint(2**31) if self.random_state is None else self.random_state  # noqa: NPY002
        rule = SplitRule(
            int(seed), target.encode_groups(groups, n_rows), target.encode_times(times, n_rows)
        )
        return numbers, weights, n_classes, rule, learned

    def _as_target(self, y: Any, n_rows: int) -> Array:
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        y = y.to_numpy() if isinstance(y, pl.Series | pl.DataFrame) else np.asarray(y)
        if y.dtype.kind == "c":
            raise InputError("Complex data not supported.")
        if y.ndim == 2 and y.shape[1] == 1 and not self.takes_several_targets:
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=4)
            y = y[:, 0]
        if y.ndim not in (1, 1 + self.takes_several_targets):
            raise InputError(f"y should be a 1d array, but it has the shape {y.shape}.")
        if len(y) != n_rows:
            raise InputError(f"X has {n_rows:,} rows but y has {len(y):,}. They must be equal.")
        return y

    def _features(self, X: Any) -> Features:
        if "model_" not in vars(self):
            check_is_fitted(self)
        return self._encode(self.schema_, frames.as_table(X))

    def _encode(self, schema: Schema, table: Any) -> Features:
        return encode(schema, table, reader=type(self).__name__, threads=count_threads(self.n_jobs))

    def _predicted_beside(self, X: Any, y: Any, weights: Any) -> tuple[Any, Array, Any]:
        rows, predicted, y, weights = predicted_beside(self, X, y, weights)
        _require_aligned(rows, y, weights, None, None)
        return y, predicted, weights


def _require_aligned(table: Any, *beside: Any) -> None:
    for name, values in zip(("y", "sample_weight", "groups", "times"), beside, strict=True):
        require_same_index(table, values, name)


def require_same_index(table: Any, values: Any, name: str) -> None:
    """Rows are paired by position. Indexes that disagree mean that this is wrong."""
    if not (
        frames.is_pandas(table, "DataFrame") and frames.is_pandas(values, "Series", "DataFrame")
    ):
        return
    indexes = table.index, values.index
    if indexes[0].equals(indexes[1]) or len(indexes[0]) != len(indexes[1]):
        return
    is_reordered = set(indexes[0]) == set(indexes[1])
    # An index that was reset, as a transformer leaves it, says nothing about which row is which.
    if is_reordered or not any(np.array_equal(each, np.arange(len(each))) for each in indexes):
        fault = "the same index in different orders" if is_reordered else "different indexes"
        raise InputError(
            f"X and {name} have {fault}. Align them with "
            f"{name}.loc[X.index], or pass {name}.to_numpy() to pair rows by position."
        )

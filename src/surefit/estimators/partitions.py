"""Predicting for a Dask frame or array a partition at a time, and keeping its rows in step."""

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any

from sklearn.utils.validation import check_is_fitted

from surefit.table import frames
from surefit.table.trials import blank_table

PREDICTING_METHODS = {"predict", "predict_proba", "decision_function", "predict_interval"}


def lazy_on_dask(method: Callable[..., Any]) -> Callable[..., Any]:
    """`method`, which gives a Dask array if X is a Dask collection."""

    @functools.wraps(method)
    def predict(self: Any, X: Any, *others: Any, **named: Any) -> Any:
        if not frames.is_dask(X):
            return method(self, X, *others, **named)
        from surefit.cluster.partitions import by_partition, first_row_of

        check_is_fitted(self)
        if hasattr(self, "schema_"):
            names = getattr(self, "feature_names_in_", None)
            row = blank_table(self.schema_, self.n_features_in_, names)
        else:
            # It wraps another library's estimator, which may refuse a made-up row.
            row = first_row_of(X)
        answer = functools.partial(_call, predict, others, named)
        # A copy, since the estimator may be fitted again before the answers are computed.
        return by_partition(answer, copy.deepcopy(self), X, method(self, row, *others, **named))

    return predict


def computed(*values: Any) -> Sequence[Any]:
    """The values, with Dask collections among them brought here.

    Pass all that go row by row with each other in one call. A frame that was shuffled or merged
    has its rows in another order each time that it is computed.
    """
    if not any(map(frames.is_dask, values)):
        return values
    from surefit.cluster.partitions import gathered

    return gathered(values)


def predicted_beside(estimator: Any, X: Any, *others: Any) -> Sequence[Any]:
    """X's rows, their predictions and `others`, all here and in step. A Dask X is not gathered."""
    if not frames.is_dask(X):
        return X, estimator.predict(X), *computed(*others)
    from surefit.cluster.partitions import answered_beside

    check_is_fitted(estimator)
    return answered_beside(type(estimator).predict, estimator, X, others)


def _call(
    method: Callable[..., Any], others: tuple[Any, ...], named: dict[str, Any], model: Any, X: Any
) -> Any:
    return method(model, X, *others, **named)

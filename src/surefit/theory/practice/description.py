"""Minimum description length: the bits that it takes to send a model, and then y with its help.

The receiver has X. A larger model costs more bits and leaves fewer to correct, so the sum compares
models of different kinds and sizes without holding out any rows.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import gammaln
from sklearn.base import clone, is_classifier

from surefit.core.errors import InputError, unknown_name
from surefit.core.text import table_lines
from surefit.estimators.linear import LinearRegression, PolynomialRegression
from surefit.estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor
from surefit.runtime.kernel import Array
from surefit.table import frames, target
from surefit.table.kinds import infer_schema
from surefit.table.schema import Column
from surefit.theory.labelled import labelled

_TASKS = ("classification", "regression")
_POLYNOMIALS = (LinearRegression, PolynomialRegression)
_TREES = (DecisionTreeClassifier, DecisionTreeRegressor)
# A family is followed until so many larger members in a row have failed to shorten the message.
_PATIENCE, _HIGHEST_DEGREE, _MOST_TERMS = 3, 20, 500
_ENTROPY_FACTOR = 2 * math.pi * math.e


class Description(NamedTuple):
    """`model` is fitted, or None for the description that ignores X."""

    name: str
    model_bits: float
    data_bits: float
    model: Any

    @property
    def bits(self) -> float:
        return self.model_bits + self.data_bits


class Descriptions(list[Description]):
    """In the order in which they were tried."""

    @property
    def best(self) -> Description:
        return min(self, key=lambda each: each.bits)

    def as_text_rows(self) -> list[list[str]]:
        rows, best = [["model", "model bits", "data bits", "total", ""]], self.best
        for each in self:
            bits = (f"{bits:,.1f}" for bits in (each.model_bits, each.data_bits, each.bits))
            rows.append([each.name, *bits, "shortest" * (each is best)])
        return rows

    def __repr__(self) -> str:
        return "\n".join(table_lines(self.as_text_rows(), numeric=(1, 2, 3)))


def description_length(
    X: Any, y: Any, models: Sequence[Any] | None = None, *, task: str | None = None
) -> Descriptions:
    """Score copies of `models` fitted to (X, y), beside a description that ignores X.

    models : `LinearRegression`, `PolynomialRegression` and decision trees. By default, trees of
        more and more leaves and, if y holds amounts, polynomials of higher and higher degree.
    task : "classification" or "regression", for those default models. Inferred as in `train`.
    """
    X, labels = labelled(X, y)
    frame = frames.as_frame(X)
    if task not in (None, *_TASKS):
        raise unknown_name("task", task, _TASKS)
    if models is not None:
        models = [models] if hasattr(models, "fit") else list(models)
        has_classes = _are_classifiers(models)
    elif task is None:
        has_classes = target.holds_classes(frames.cells_of(labels, "y").whole().drop_nulls())
    else:
        has_classes = task == "classification"
    code = _ClassCode(labels) if has_classes else _AmountCode(labels)

    def describe(model: Any) -> Description:
        model = clone(model).fit(X, labels)
        if isinstance(model, _TREES):
            n_free, shape_bits = model.get_n_leaves() - 1, _tree_bits(model, frame)
            name = f"tree of {n_free + 1:,} {'leaves' if n_free else 'leaf'}"
        else:
            degree = getattr(model, "degree", 1)
            name, n_free = f"polynomial of degree {degree}", len(model.terms_) - len(model.aliased_)
            # Elias's gamma code for the degree.
            shape_bits = 2 * int(degree).bit_length() - 1
        parameter_bits, data_bits = code.bits(model, X, n_free)
        return Description(name, shape_bits + parameter_bits, data_bits, model)

    found = Descriptions([Description("no model", *code.bits(None, X, 0), None)])
    if models is not None:
        found += map(describe, models)
        return found
    if not has_classes:
        found += _while_shortening(map(describe, _polynomials(X, len(labels))))
    tree = DecisionTreeClassifier if has_classes else DecisionTreeRegressor
    sizes = itertools.takewhile(lambda size: size < len(labels), _leaf_counts())
    found += _while_shortening(describe(tree(max_leaf_nodes=size)) for size in sizes)
    return found


def _are_classifiers(models: list[Any]) -> bool:
    for model in models:
        if not isinstance(model, _POLYNOMIALS + _TREES):
            raise InputError(
                f"There is no code for a {type(model).__name__}. Give surefit's LinearRegression, "
                "PolynomialRegression or decision trees."
            )
    if len(kinds := set(map(is_classifier, models))) != 1:
        raise InputError("Give one or more models, and either classifiers or regressors.")
    return bool(kinds.pop())


def _polynomials(X: Any, n_rows: int) -> Iterator[PolynomialRegression]:
    n_numbers = len(infer_schema(X, keep_numbers=True).numbers)
    yield PolynomialRegression(degree=1)
    for degree in range(2, _HIGHEST_DEGREE + 1):
        if 1 < math.comb(n_numbers + degree, degree) <= min(_MOST_TERMS, n_rows):
            yield PolynomialRegression(degree=degree)


def _leaf_counts() -> Iterator[int]:
    """2, 3, 4, 6, 8, 12, 16, 24 and so on."""
    return (step << power for power in itertools.count() for step in (2, 3))


def _while_shortening(descriptions: Iterable[Description]) -> list[Description]:
    tried = Descriptions()
    for each in descriptions:
        # A tree that has stopped growing.
        if tried and each.name == tried[-1].name:
            break
        tried.append(each)
        if all(recent is not tried.best for recent in tried[-_PATIENCE:]):
            break
    return tried


def _tree_bits(tree: Any, frame: pl.DataFrame) -> float:
    """A bit a node for leaf or split; then each split's column, and its threshold or its levels."""
    paths = tree.decision_path(frame)
    n_rows = np.ceil(np.ravel(paths.sum(axis=0)))
    bits = np.log2(np.maximum(n_rows, 1))
    for column, nodes in _splits_by_column(tree, frame, paths):
        values = frame[column.name]
        n_gaps = np.clip(n_rows[nodes], 2, max(2, values.n_unique())) - 1
        if column.kind != "category":
            bits[nodes] = np.log2(n_gaps) + values.has_nulls()
        else:
            # A branch for each level leaves nothing to choose.
            bits[nodes] = n_gaps * (getattr(tree, "algorithm", "cart") == "cart")
    at_splits = np.delete(bits, [rule.node for rule in tree.rules()])
    return float(len(n_rows) + np.sum(at_splits + math.log2(frame.width)))


def _splits_by_column(tree: Any, frame: pl.DataFrame, paths: Any) -> Iterator[tuple[Column, Array]]:
    """A split is on the column whose cell, taken from a row of one branch, draws another along."""
    visits = paths.sorted_indices().tocoo()
    rows, nodes = visits.row[visits.data == 1], visits.col[visits.data == 1]
    steps = np.flatnonzero(rows[1:] == rows[:-1])
    parent_of, row_of = np.full((2, paths.shape[1]), -1)
    parent_of[nodes[steps + 1]], row_of[nodes[steps + 1]] = nodes[steps], rows[steps]
    children = np.flatnonzero(parent_of >= 0)
    children = children[np.argsort(parent_of[children], kind="stable")]
    siblings = np.flatnonzero(np.diff(parent_of[children]) == 0)
    first, second = children[siblings], children[siblings + 1]
    for column, importance in zip(tree.schema_.columns, tree.feature_importances_, strict=True):
        if importance and len(first):
            crossed = frame[row_of[first]].with_columns(frame[column.name][row_of[second]])
            follows = tree.decision_path(crossed)[np.arange(len(second)), second] == 1
            yield column, parent_of[second[np.ravel(follows)]]


class _ClassCode:
    """Each leaf's labels by the Krichevsky-Trofimov code, which learns their shares as it goes."""

    def __init__(self, labels: Array) -> None:
        self._classes, self._numbers = target.encode_classes(labels)

    def bits(self, tree: Any, X: Any, n_free: int) -> tuple[float, float]:
        leaves = np.zeros_like(self._numbers) if tree is None else tree.apply(X).astype(np.int64)
        sizes, half = np.bincount(leaves), len(self._classes) / 2
        _, counts = np.unique(leaves * len(self._classes) + self._numbers, return_counts=True)
        whole, parts = gammaln(sizes + half) - gammaln(half), gammaln(counts + 0.5) - gammaln(0.5)
        return 0.0, float(whole.sum() - parts.sum()) / math.log(2)


class _AmountCode:
    """Gaussian codes: residuals to the resolution of y, parameters to that of the residuals.

    The usual ½ log₂ n bits a parameter would let a curve through every point win outright.
    """

    def __init__(self, labels: Array) -> None:
        self._amounts = target.encode_amounts(labels)
        gaps = np.diff(np.unique(self._amounts))
        # The floor keeps the rounding error of an exact fit from looking like noise.
        floor = 1e-12 * np.abs(self._amounts).max()
        self._resolution = max(gaps.min(), floor) if len(gaps) else 1.0
        self._total = self._squares(self._amounts.mean())

    def _squares(self, predicted: Any) -> float:
        return float(np.square((self._amounts - predicted) / self._resolution).sum())

    def bits(self, model: Any, X: Any, n_free: int) -> tuple[float, float]:
        n_rows = len(self._amounts)
        left = self._total if model is None else self._squares(model.predict(X))
        noise = 1 + _ENTROPY_FACTOR * left / max(1, n_rows - n_free - 1)
        signal = _ENTROPY_FACTOR * max(0, self._total - left) / max(1, n_free)
        return n_free / 2 * math.log2(1 + signal / noise), (n_rows - 1) / 2 * math.log2(noise)

"""Small builders that many tests share."""

import itertools
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import sklearn
from packaging.version import Version

from surefit.core.splits import SplitRule
from surefit.table import frames
from surefit.table.dataset import Dataset
from surefit.table.features import encode
from surefit.table.kinds import infer_schema
from surefit.table.large.parted import on_disk

needs_recent_scikit_learn = pytest.mark.skipif(
    Version(sklearn.__version__) < Version("1.9"),
    reason="before 1.9, scikit-learn has other parameters, covariances and imports",
)


def features_of(table, **options):
    table = frames.as_table(table)
    return encode(infer_schema(table, keep_numbers=True, **options), table)


def dataset_of(table, target, n_classes=0, weights=None, **rule):
    target = np.asarray(target, np.int64 if n_classes else np.float64)
    weights = np.ones(len(target)) if weights is None else np.asarray(weights, np.float64)
    return Dataset(features_of(table), target, weights, n_classes, SplitRule(**rule))


def in_parts(data, *cuts, memory_limit=None):
    """The same dataset with its features on disk, divided at these rows."""
    bounds = itertools.pairwise([0, *cuts, data.n_rows])
    batches = (data.features.take(np.arange(*ends)) for ends in bounds)
    return replace(data, features=on_disk(batches, memory_limit))


def wavy(n_rows, n_columns=5, seed=0):
    """Synthetic columns, and a non-linear function of the first three."""
    X = np.random.default_rng(seed).normal(size=(n_rows, n_columns))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2]


def weights_are_not_repeats(reason):
    """The scikit-learn checks that fail where a weight of 2 differs from a row given twice."""
    return {
        f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")
    }


def mixed_table(n_rows, seed=0):
    """Synthetic numbers with gaps, a small and a large category, and a noisy function of all."""
    generator = np.random.default_rng(seed)
    (X, signal), (few, many) = (
        wavy(n_rows, 4, seed),
        generator.integers([[5], [70]], size=(2, n_rows)),
    )
    signal += few % 2 + np.sin(many) + 0.3 * generator.normal(size=n_rows)
    X[generator.random(n_rows) < 0.1, 1] = np.nan
    words = {"few": [f"f{n}" for n in few], "many": [f"m{n}" for n in many]}
    return pl.DataFrame(dict(zip("abcd", X.T, strict=True)) | words, nan_to_null=True), signal


def assert_same_trees(model, expected):
    assert expected.trees.n_splits.min() > 0
    np.testing.assert_array_equal(model.trees.splits, expected.trees.splits)
    np.testing.assert_array_equal(model.trees.values, expected.trees.values)
    np.testing.assert_array_equal(model.binner.number_edges, expected.binner.number_edges)


def synthetic_loans(n_rows=600, seed=0):
    """A synthetic table with every common kind of column."""
    generator = np.random.default_rng(seed)
    income = generator.lognormal(10, 0.5, n_rows).round(2)
    grade = generator.choice(["A", "B", "C", "D"], n_rows)
    risk = 2.0 * (grade == "D") + 1.0 * (grade == "C") - 2.5 * (np.log(income) - 10) - 1.5
    return pl.DataFrame(
        {
            "loan_id": [f"L{number:05}" for number in range(n_rows)],
            "income": pl.Series(income).scatter(range(0, n_rows, 25), None),
            "grade": grade,
            "branch": [f"b{number}" for number in generator.integers(0, 50, n_rows)],
            "opened": np.datetime64("2020-01-01") + generator.integers(0, 700, n_rows),
            "rate": (5 + risk + generator.normal(size=n_rows)).round(2),
            "default": np.where(risk + generator.logistic(size=n_rows) > 0, "yes", "no"),
        }
    )

"""Small builders that many tests share."""

import itertools
from dataclasses import replace

import numpy as np

from surefit.core.splits import SplitRule
from surefit.table import frames
from surefit.table.dataset import Dataset
from surefit.table.features import encode
from surefit.table.kinds import infer_schema
from surefit.table.parted import on_disk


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

"""Metrics from batches, against scikit-learn on all the rows. The data is synthetic."""

import functools

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as oracle

from surefit.core import totals
from surefit.core.metrics import Outcomes
from surefit.core.totals import Totals


def in_batches(truth, predicted, weights, n_classes, n_batches=7):
    batches = np.array_split(np.argsort(truth, kind="stable"), n_batches)
    parts = (
        Totals.of(Outcomes(truth[at], predicted[at]), weights[at], n_classes) for at in batches
    )
    return functools.reduce(Totals.plus, parts)


def classes(n_rows, n_classes, sharpness=1.0):
    generator = np.random.default_rng(0)
    truth = generator.integers(n_classes, size=n_rows)
    scores = generator.normal(size=(n_rows, n_classes)) + np.eye(n_classes)[truth]
    return truth, softmax(sharpness * scores, axis=1), generator.random(n_rows)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_classes(n_classes):
    truth, chances, weights = classes(3000, n_classes)
    chances[::3] = chances[0]
    chosen, weighted = chances.argmax(axis=1), {"sample_weight": weights}
    ranked = chances[:, 1] if n_classes == 2 else chances
    expected = {
        "log_loss": oracle.log_loss(truth, chances, **weighted),
        "auc": oracle.roc_auc_score(truth, ranked, multi_class="ovr", **weighted),
        "accuracy": oracle.accuracy_score(truth, chosen, **weighted),
        "balanced_accuracy": oracle.balanced_accuracy_score(truth, chosen, **weighted),
        "f1": oracle.f1_score(
            truth, chosen, average="binary" if n_classes == 2 else "macro", **weighted
        ),
        "brier": oracle.brier_score_loss(truth, chances, **weighted),
    }
    found = in_batches(truth, chances, weights, n_classes)
    assert found.scores() == pytest.approx(expected, rel=1e-12)
    assert found.auc_doubt == 0


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e6, 1), (0, 1e200)])
def test_amounts(offset, unit):
    generator = np.random.default_rng(0)
    truth, weights = generator.normal(size=3000), generator.random(3000)
    predicted = truth + generator.normal(size=3000) / 2
    expected = {
        "rmse": unit * oracle.root_mean_squared_error(truth, predicted, sample_weight=weights),
        "mae": unit * oracle.mean_absolute_error(truth, predicted, sample_weight=weights),
        "r2": oracle.r2_score(truth, predicted, sample_weight=weights),
    }
    found = in_batches(unit * truth + offset, unit * predicted + offset, weights, 0)
    assert found.scores() == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("sharpness", [1e-6, 1, 10])
def test_the_auc_of_too_many_rows_is_within_its_bound(monkeypatch, sharpness):
    monkeypatch.setattr(totals, "MOST_RANKS", 2048)
    truth, chances, weights = classes(50_000, 2, sharpness)
    found = in_batches(truth, chances, weights, 2)
    exact = oracle.roc_auc_score(truth, chances[:, 1], sample_weight=weights)
    assert len(found.rankings[0].members) <= 2048
    assert 0 < abs(found.scores()["auc"] - exact) <= found.auc_doubt < 3e-3

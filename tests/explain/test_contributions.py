from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import surefit
from surefit.explain import result
from surefit.explain.contributions import contributions
from surefit.explain.reasons import NO_REASON, top_reasons
from surefit.explain.result import Contributions
from surefit.explain.scales import adding_up_to
from surefit.learners.model import Model, log_odds
from surefit.runtime.run import Run
from surefit.table.background import summarise
from tests.explain.slow_shapley import against_reference, stacked
from tests.support import features_of, wavy

RUN = Run(1)


@dataclass(eq=False)
class Formula(Model):
    """A model of which nothing is known but its scores."""

    function: Any
    parts: Any = ()
    has_classes: bool = False
    n_scored: int = 0

    def scores(self, features, run):
        self.n_scored += features.n_rows
        found = self.function(features)
        return found if found.ndim == 2 else found[:, None]


def hidden(model):
    return Formula(lambda features: model.scores(features, RUN))


def every_kind(loans):
    notes = "the rate is about " + loans["rate"].round().cast(str) + " says " + loans["loan_id"]
    return loans.select("income", "grade", "branch", "opened", "loan_id", notes=notes)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [surefit.LogisticRegression(), surefit.NaiveBayes({"opened: weekday": "categorical"})],
    ids=["logistic", "naive Bayes"],
)
def test_linear_values_match_the_definition(model, n_classes, loans):
    X, y = every_kind(loans), np.digitize(loans["rate"], [4, 6][: n_classes - 1])
    model = clone(model).fit(X, y)
    found = model.explain(X[:30], reference=X[40:60])
    assert found.is_exact
    slow = against_reference(model.decision_function, X[:30], X[40:60])
    assert_allclose(stacked(found), slow, atol=1e-11)
    assert not stacked(found)[:, :, X.columns.index("loan_id")].any()


@pytest.mark.parametrize("columns", [["rate"], ["grade", "rate", "branch"]])
def test_a_linear_model_that_knows_its_means_needs_no_reference(columns, loans):
    X, y = loans.select(columns), loans["income"].fill_null(0)
    model = surefit.Ridge().fit(X, y)
    found = model.explain(X)
    assert_allclose(stacked(found), stacked(model.explain(X, reference=X)), atol=1e-8)
    assert found.base == pytest.approx(model.predict(X).mean())


def test_a_model_that_does_not_asks_for_one_or_uses_the_background(loans):
    X = every_kind(loans)
    model = surefit.Ridge().fit(X, loans["rate"])
    with pytest.raises(surefit.InputError, match="Pass reference="):
        model.explain(X)
    with pytest.raises(surefit.InputError, match="reference has no rows"):
        model.explain(X, reference=X[:0])
    model.background_ = summarise(model._features(X), np.ones(len(X)))
    found = model.explain(X)
    assert_allclose(found.score, model.predict(X), atol=1e-12)
    assert_allclose(stacked(found), stacked(model.explain(X, reference=X)), atol=0.02)


def test_sparse_input_is_compared_with_a_row_of_zeros(monkeypatch):
    X = scipy.sparse.random_array((200, 3000), density=0.003, format="csr", rng=0)
    model = surefit.Ridge(1.0).fit(X, X @ np.linspace(-1, 1, 3000))
    found = model.explain(X)
    cells, frame = X.tocoo(), found.contributions
    assert found.base == pytest.approx(model.intercept_)
    assert frame["column"].to_list() == [f"column_{column + 1}" for column in cells.col]
    assert_allclose(frame["contribution"], cells.data * model.coef_[cells.col])
    strongest = (X * model.coef_).toarray().argmax(axis=1)[0]
    assert found.reasons(1)["reason_1"][0] == f"column_{strongest + 1}"

    features = features_of(X)
    for reference in (None, features.take(slice(50))):
        exact = contributions(model.model_, features, RUN, reference=reference)
        sampled = contributions(hidden(model.model_), features, RUN, reference=reference)
        assert abs(exact.values[0] - sampled.values[0]).max() < 1e-12
        assert_allclose(exact.totals[:, 0], model.predict(X), atol=1e-12)

    monkeypatch.setattr(result, "free_memory", lambda: 0)
    with pytest.raises(surefit.InputError, match="Explain fewer rows"):
        model.explain(scipy.sparse.vstack([X] * 30), reference=X)


@pytest.mark.parametrize("shift", [0, -0.5], ids=["counts", "signed"])
def test_naive_bayes_on_sparse_input_agrees_with_sampling(shift):
    X = scipy.sparse.random_array((90, 40), density=0.2, format="csr", rng=0)
    X.data += shift
    model, features = surefit.NaiveBayes().fit(X, np.arange(90) % 3).model_, features_of(X)
    exact, sampled = (
        contributions(each, features, RUN, reference=features) for each in (model, hidden(model))
    )
    assert exact.is_exact
    assert_allclose(exact.base, sampled.base)
    for own, other in zip(exact.values, sampled.values, strict=True):
        assert_allclose(own.toarray(), other.toarray(), atol=1e-10)


def test_a_lone_column_takes_one_prediction_a_row():
    features, model = features_of(wavy(30)[0][:, :1]), Formula(lambda rows: rows.numbers**2)
    found = contributions(model, features, RUN, reference=features)
    assert (found.is_exact, model.n_scored) == (True, 60)
    assert_allclose(found.values[0], features.numbers**2 - np.mean(features.numbers**2))


def test_the_background_is_walked_to_once():
    features, model = features_of(wavy(300)[0]), Formula(lambda rows: rows.numbers.prod(axis=1))
    row, background = features.take(slice(1)), summarise(features, np.ones(300))
    first, model.n_scored = contributions(model, row, RUN, background=background), 0
    assert_array_equal(contributions(model, row, RUN, background=background).values, first.values)
    assert model.n_scored <= 1024


@pytest.mark.kernels
def test_sampling_is_exact_for_an_additive_model_with_every_kind_of_column(loans):
    X = every_kind(loans)
    model = surefit.LogisticRegression().fit(X, np.digitize(loans["rate"], [4, 6]))
    rows, reference = model._features(X[:10]), model._features(X)
    exact = contributions(model.model_, rows, RUN, reference=reference)
    sampled = contributions(hidden(model.model_), rows, RUN, reference=reference)
    assert not sampled.is_exact
    assert_allclose(sampled.values, exact.values, atol=1e-11)
    assert_allclose(sampled.base, exact.base, atol=1e-11)


def test_sampling_is_exact_for_pairs_against_a_few_rows():
    X, _ = wavy(20)
    model = Formula(lambda rows: np.sin(rows.numbers[:, 0]) + rows.numbers[:, 1:3].prod(axis=1))
    found = contributions(model, features_of(X), RUN, reference=features_of(X[:7]))
    frame = pl.DataFrame(X)
    slow = against_reference(lambda mix: model.scores(features_of(mix), RUN), frame, frame[:7])
    assert_allclose(found.values, slow, atol=1e-13)


def test_sampling_is_close_adds_up_and_does_not_depend_on_the_batch():
    X, y = wavy(1000, 8)
    model, reference = surefit.GradientBoostingRegressor(40).fit(X, y).model_, features_of(X)
    rows = reference.take(slice(60))
    exact = contributions(model, rows, RUN, reference=reference).values[0]
    found = contributions(hidden(model), rows, Run(2), reference=reference)
    assert np.abs(found.values[0] - exact).mean() < 0.1 * np.abs(exact).mean()
    assert_allclose(found.totals, model.scores(rows, RUN), atol=1e-12)
    alone = contributions(hidden(model), rows.take(slice(41, 42)), RUN, reference=reference)
    assert_array_equal(alone.values[0], found.values[0][41:42])
    none = contributions(hidden(model), rows.take(slice(0)), RUN, reference=reference)
    assert none.values[0].shape == (0, 8)


def test_sampling_does_not_work_harder_for_a_large_reference():
    features, model = features_of(wavy(50_000, 10)[0]), Formula(lambda rows: rows.numbers[:, 0])
    contributions(model, features.take(slice(8)), RUN, reference=features)
    assert model.n_scored < (8 + 36) * 1024


def composite(parts, link=lambda scores: scores):
    return Formula(lambda rows: link(sum(w * part.scores(rows, RUN) for w, part in parts)), parts)


def test_an_affine_blend_is_the_blend_of_its_parts():
    X, y = wavy(400)
    features = features_of(X)
    models = [surefit.GradientBoostingRegressor(10), surefit.Ridge()]
    parts = [
        (weight, each.fit(X, y).model_) for weight, each in zip([0.7, 0.3], models, strict=True)
    ]
    whole = composite([(1.0, composite(parts))], lambda scores: 5 - 2 * scores)
    for given_ in ({"reference": features}, {"background": summarise(features, np.ones(400))}):
        found = contributions(whole, features, RUN, **given_)
        each = [w * contributions(part, features, RUN, **given_).values[0] for w, part in parts]
        assert not found.is_exact
        assert_allclose(found.values[0], -2 * sum(each), atol=1e-10)
        assert_allclose(found.totals, whole.scores(features, RUN), atol=1e-12)


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_a_bent_blend_of_different_scales_adds_up_and_stays_close(container):
    X, y = wavy(500)
    X, y = container(X), np.exp(y / 2)
    features = features_of(X)
    counts = surefit.GradientBoostingRegressor(30, loss="poisson").fit(X, y).model_
    whole = composite([(0.8, counts), (0.2, surefit.Ridge().fit(X, y).model_)], np.arcsinh)
    rows, reference = features.take(slice(50)), features.take(slice(8))
    found = contributions(whole, rows, RUN, reference=reference)
    assert_allclose(found.totals, whole.scores(rows, RUN), atol=1e-12)
    assert_allclose(found.base, whole.scores(reference, RUN).mean(axis=0))
    sampled = contributions(hidden(whole), rows, RUN, reference=reference).values[0]
    assert abs(found.values[0] - sampled).sum() < 0.2 * abs(sampled).sum()


def test_a_whole_with_no_exact_part_is_sampled_itself():
    features = features_of(wavy(30)[0])
    whole = composite([(1.0, Formula(lambda rows: rows.numbers.sum(axis=1)))], np.tanh)
    found, direct = (
        contributions(model, features, RUN, reference=features) for model in (whole, hidden(whole))
    )
    assert_array_equal(found.values, direct.values)


def vote(parts):
    def scores(rows):
        return log_odds(sum(weight * part.probabilities(rows, RUN) for weight, part in parts))

    return Formula(scores, parts, has_classes=True)


@pytest.mark.parametrize("cuts", [[0], [-0.5, 0.5]])
def test_a_blend_of_probabilities_adds_up_and_stays_close(cuts):
    X, y = wavy(800)
    features, y = features_of(X), np.digitize(y, cuts)
    models = [
        surefit.GradientBoostingClassifier(30),
        surefit.RandomForestClassifier(10, max_depth=6),
        surefit.LogisticRegression(),
    ]
    whole = vote([(1 / 3, model.fit(X, y).model_) for model in models])
    rows, reference = features.take(slice(50)), features.take(slice(60))
    found = contributions(whole, rows, RUN, reference=reference)
    assert_allclose(found.totals, whole.scores(rows, RUN), atol=1e-12)
    sampled = np.array(contributions(hidden(whole), rows, RUN, reference=reference).values)
    assert abs(found.values - sampled).sum() < 0.2 * abs(sampled).sum()


def test_a_blend_of_one_model_with_itself_is_that_model():
    X, y = wavy(300)
    features, model = features_of(X), surefit.GradientBoostingClassifier(10).fit(X, y > 0).model_
    background = summarise(features, np.ones(300))
    found = contributions(vote([(0.5, model)] * 2), features, RUN, background=background)
    assert_allclose(found.values, contributions(model, features, RUN).values, atol=1e-9)


_SIZES = st.floats(-100, 100).map(lambda size: round(size, 9))


@given(arrays(float, (4, 3), elements=_SIZES), arrays(float, 4, elements=_SIZES), st.booleans())
def test_rescaling_changes_no_more_than_the_gap(values, wanted, is_sparse):
    found = adding_up_to(wanted, scipy.sparse.csr_array(values) if is_sparse else values)
    found = found.toarray() if is_sparse else found
    assert_allclose(found.sum(axis=1), wanted, atol=1e-10)
    assert_allclose(np.abs(found - values).sum(axis=1), abs(wanted - values.sum(axis=1)), atol=1e-9)
    has_both = (values > 0).any(axis=1) & (values < 0).any(axis=1)
    assert_array_equal(np.sign(found[has_both]), np.sign(values[has_both]))


def test_rescaling_survives_cancellation():
    found = adding_up_to(np.array([0.01]), np.array([[1.0, -1.0 + 1e-13, 0.0]]))
    assert_allclose(found, [[1.005, -0.995, 0]], atol=1e-4)


@pytest.mark.kernels
@given(arrays(float, (5, 6), elements=st.integers(-3, 3)), st.integers(1, 7), st.booleans())
def test_reasons_are_the_strongest_adverse_columns(values, n, is_sparse):
    toward = np.array([0, 1, 1, 0, 1])
    matrix = scipy.sparse.csr_array(values) if is_sparse else values
    found = top_reasons(Contributions((matrix,), np.zeros(1), True, ""), n, toward)
    for row, pushes in enumerate(values * (2 * toward[:, None] - 1)):
        adverse = [player for player in np.argsort(-pushes, kind="stable") if pushes[player] > 0][
            :n
        ]
        assert found.players[row].tolist() == adverse + [NO_REASON] * (n - len(adverse))
        assert_array_equal(found.pushes[row, : len(adverse)], pushes[adverse])


def test_a_column_that_helps_the_rivals_more_is_no_reason():
    by_class = np.array([[[2.0, 0.5, 1.0]], [[3.0, 0.0, 1.0]], [[3.0, -1.0, 1.0]]])
    found = Contributions(tuple(by_class), np.zeros(3), True, "")
    assert top_reasons(found, 2, 0).players.tolist() == [[1, NO_REASON]]
    assert top_reasons(replace(found, scale="probability"), 2, 0).players.tolist() == [[0, 2]]

import itertools

import numpy as np
import pytest
import scipy.stats
from sklearn.linear_model import LogisticRegression as ForeignLogistic

import surefit
from surefit import CostSensitiveClassifier, InputError, LogisticRegression
from surefit.decisions.costs import cost_matrix
from surefit.decisions.rates import measured_rate


def risks(n_rows, seed=0):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(n_rows, 2))
    return X, np.where(2 * X[:, 0] - 1.5 + generator.logistic(size=n_rows) > 0, "default", "repaid")


@pytest.mark.parametrize(
    "costs", [{"default": 5}, {"default as repaid": 5, "repaid as default": 1}]
)
def test_a_missed_default_at_five_and_a_wrong_decline_at_one_give_a_sixth(costs):
    X, y = risks(3000)
    model = CostSensitiveClassifier(ForeignLogistic(), costs=costs).fit(X, y)
    assert model.decision_.threshold == pytest.approx(1 / 6, abs=1e-15)
    declined = model.predict(X) == "default"
    np.testing.assert_array_equal(declined, model.predict_proba(X)[:, 0] >= 1 / 6)
    paid = np.mean(5 * (~declined & (y == "default")) + (declined & (y == "repaid")))
    assert model.decision_.mean_cost == pytest.approx(paid, abs=0.02)
    share = np.mean(y == "default")
    assert model.decision_.constant_costs == pytest.approx((1 - share, 5 * share))


def test_many_classes_and_review_take_the_action_of_least_expected_cost():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(600, 3))
    y = np.array(["a", "b", "c"])[(2 * X + generator.gumbel(size=X.shape)).argmax(axis=1)]
    options = {"costs": {"a as c": 9, "a": 2, "b as b": -1}, "review_cost": 0.3}
    model = CostSensitiveClassifier(LogisticRegression(), **options).fit(X, y)
    price = {("a", "b"): 2, ("a", "c"): 9, ("b", "b"): -1}

    def expected(chances, action):
        costs = (price.get((truth, action), float(truth != action)) for truth in "abc")
        return 0.3 if action == "review" else chances @ list(costs)

    actions = ["a", "b", "c", "review"]
    by_hand = [min(actions, key=lambda a: expected(row, a)) for row in model.predict_proba(X)]
    assert model.predict(X).tolist() == by_hand
    assert set(by_hand) == set(actions)


@pytest.mark.parametrize(
    ("goal", "level"), [("precision", 0.8), ("recall", 0.9), ("false_positive_rate", 0.05)]
)
def test_a_threshold_meets_its_goal_on_new_rows(goal, level):
    model = CostSensitiveClassifier(LogisticRegression(), threshold={goal: level}).fit(*risks(8000))
    X, y = risks(40_000, seed=1)
    flagged, is_event = model.predict(X) == "default", y == "default"
    found = {
        "precision": is_event[flagged].mean(),
        "recall": flagged[is_event].mean(),
        "false_positive_rate": flagged[~is_event].mean(),
    }
    low, high = next(rate.interval for rate in model.decision_.rates if rate.name == goal)
    assert low < level < high
    assert found[goal] == pytest.approx(level, abs=high - low)


def test_a_rates_interval_is_the_exact_binomial_one():
    for n_hits, n_rows in itertools.product((0, 7, 300), (300,)):
        rate = measured_rate("", np.arange(n_rows) < n_hits, np.full(n_rows, 2.5))
        assert rate.interval == pytest.approx(scipy.stats.binomtest(n_hits, n_rows).proportion_ci())


def test_a_label_may_itself_contain_as():
    assert cost_matrix({"sold as is as new": 4}, ["new", "sold as is"], None)[1, 0] == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"costs": [[0, 1], [5, 0]]}, "easily transposed"),
        ({"costs": {"defaulted": 5}}, "names no mistake"),
        ({"costs": {"default": 5}, "threshold": 0.2}, "not both"),
        ({"threshold": {"accuracy": 0.9}}, "one of 'precision'"),
        ({"threshold": 20}, "is a chance"),
    ],
)
def test_bad_rules_are_refused_before_any_fit(options, message):
    for model in (
        CostSensitiveClassifier(LogisticRegression(), **options),
        surefit.AutoClassifier(**options),
    ):
        with pytest.raises(InputError, match=message):
            model.fit(*risks(50))

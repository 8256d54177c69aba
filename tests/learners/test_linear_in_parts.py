"""Linear and Bayes learners on rows that lie in parts, against the same fits in memory."""

import pickle
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
import scipy.sparse

from surefit import (
    ElasticNet,
    InputError,
    Lasso,
    LinearDiscriminantAnalysis,
    LinearRegression,
    LogisticRegression,
    NaiveBayes,
    PolynomialRegression,
    QuadraticDiscriminantAnalysis,
    Ridge,
)
from surefit.learners.linear.reference import fit_reference_linear
from surefit.learners.linear.statistics.summary import Names, summarise
from surefit.runtime.run import Run
from surefit.runtime.shelf import Shelf
from surefit.table.large.parted import on_disk
from tests.support import dataset_of, features_of, in_parts, wavy

N_ROWS = 1500


@pytest.fixture(autouse=True)
def questions(monkeypatch):
    """Requests and answers travel as they would to a worker. Lists the size of each answer."""
    take_in, answer, sizes = Shelf.take_in, Shelf.answer, []

    def sent(request):
        return pickle.loads(pickle.dumps(request))

    def answer_from_afar(shelf, request, run):
        sizes.append(len(reply := pickle.dumps(answer(shelf, sent(request), run))))
        return pickle.loads(reply)

    monkeypatch.setattr(Shelf, "take_in", lambda shelf, request: take_in(shelf, sent(request)))
    monkeypatch.setattr(Shelf, "answer", answer_from_afar)
    return sizes


def classes_of(amounts, n_classes):
    if not n_classes:
        return amounts
    return np.searchsorted(np.quantile(amounts, np.arange(1, n_classes) / n_classes), amounts)


def mixed(n_classes, has_text=True, **rule):
    """Synthetic. Only the last rows have gaps or the level "late", and the first have one class."""
    generator = np.random.default_rng(0)
    X, y = wavy(N_ROWS, 3)
    town, colour, day, words = (generator.integers(n, size=N_ROWS) for n in (40, 3, 700, 12))
    y = y + np.sin(town) + colour / 2 + (words > 8) + generator.logistic(size=N_ROWS)
    y[:20] = y.min()
    X[-200::3, 1], colour[-100:] = np.nan, 3
    table = {
        "a": X[:, 0] * 1e4,
        "b": X[:, 1] + 100,
        "flag": 3.0 * (X[:, 2] > 0),
        "rooms": np.round(np.abs(X[:, 2]) * 3),
        "colour": np.array(["red", "green", "blue", "late"])[colour],
        "town": [f"town{each}" for each in town],
        "day": [date(2020, 1, 1) + timedelta(int(each)) for each in day],
    }
    if has_text:
        others = generator.integers(30, size=(N_ROWS, 5))
        table["note"] = [
            " ".join([f"topic{word}", *(f"word{each}" for each in line)])
            for word, line in zip(words, others, strict=True)
        ]
    weights = generator.uniform(0.2, 2, N_ROWS)
    data = dataset_of(pl.DataFrame(table), classes_of(y, n_classes), n_classes, weights, **rule)
    assert bool(data.features.n_sparse) == has_text
    return data


def both_fits(estimator, data, *cuts, memory_limit=0):
    assert estimator._learns_in_parts
    parted = in_parts(data, *(cuts or (1, 20, 20, data.n_rows // 2)), memory_limit=memory_limit)
    whole, found = (estimator._learn(each, {}, Run()) for each in (data, parted))
    expected = whole.scores(data.features, Run())
    np.testing.assert_allclose(found.scores(data.features, Run()), expected, rtol=1e-8, atol=1e-8)
    assert found.caveat == whole.caveat
    return whole, found


def assert_same_summaries(models, data, atol=1e-9):
    classes = list(map(str, range(data.n_classes)))
    whole, found = (
        summarise(each, Names.of(each, data.features.schema, classes)) for each in models
    )
    assert (found.title, found.notes) == (whole.title, whole.notes)
    for name in {"coefficient", "std_error"} & set(whole.table.columns):
        np.testing.assert_allclose(found.table[name], whole.table[name], rtol=1e-8, atol=atol)
    assert found.statistics.keys() == whole.statistics.keys()
    for name, value in whole.statistics.items():
        np.testing.assert_allclose(found.statistics[name], value, rtol=1e-7)


@pytest.mark.parametrize(
    ("estimator", "n_classes"),
    [
        (LinearRegression(), 0),
        (LinearRegression(fit_intercept=False), 0),
        (LinearRegression(solver="gd", max_iter=20), 0),
        (Ridge(), 0),
        (Ridge("cv"), 0),
        (Lasso("cv"), 0),
        (ElasticNet(0.01), 0),
        (LogisticRegression(), 2),
        (LogisticRegression(), 3),
        (LogisticRegression(), 7),
        (LogisticRegression(0.1, l1_ratio=1.0), 2),
        (LogisticRegression(0.1, l1_ratio=0.5), 3),
        (LogisticRegression("cv"), 2),
    ],
    ids=str,
)
@pytest.mark.parametrize("has_text", [False, True])
def test_linear_models_on_every_kind_of_column(estimator, n_classes, has_text):
    data = mixed(n_classes, has_text)
    # Words that repeat one another leave directions in which the objective is all but flat. The
    # scores are the same, but where an iterative solver stops along those depends on rounding.
    assert_same_summaries(both_fits(estimator, data), data, 2e-7 if has_text else 1e-9)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_logistic_errors(n_classes):
    data = mixed(n_classes, has_text=False)
    models = both_fits(LogisticRegression(np.inf), data)
    assert models[1].inference is not None
    assert_same_summaries(models, data)


@pytest.mark.parametrize("rule", ["groups", "times"])
@pytest.mark.parametrize(
    ("estimator", "n_classes"), [(ElasticNet("cv"), 0), (LogisticRegression([0.01, 0.1, 1]), 2)]
)
def test_folds_follow_the_rule_even_within_a_fold(estimator, n_classes, rule):
    data = mixed(n_classes, False, **{rule: np.arange(N_ROWS) % 97})
    rows = np.flatnonzero(np.arange(N_ROWS) % 5)
    whole, found = (
        estimator._learn(each.take(rows), {}, Run()) for each in (data, in_parts(data, 1, 900))
    )
    np.testing.assert_allclose(found.penalty.losses, whole.penalty.losses, rtol=1e-8)
    np.testing.assert_allclose(found.coefficients, whole.coefficients, atol=1e-8)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "estimator",
    [
        LinearDiscriminantAnalysis(),
        QuadraticDiscriminantAnalysis(shrinkage="auto"),
        NaiveBayes(),
        NaiveBayes(distributions={"rooms": "categorical", "b": "multinomial", "note": "bernoulli"}),
    ],
    ids=str,
)
def test_bayes_classifiers_on_every_kind_of_column(estimator, n_classes):
    both_fits(estimator, mixed(n_classes))


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
@pytest.mark.parametrize(("n_classes", "has_outlier"), [(2, False), (3, False), (2, True)])
def test_a_tall_table_draws_the_same_samples(n_classes, has_outlier, l1_ratio):
    X, y = wavy(40_000, 6)
    X[0] *= 1 + 30 * has_outlier
    data = dataset_of(X, classes_of(y, n_classes), n_classes)
    whole, found = both_fits(LogisticRegression(l1_ratio=l1_ratio), data)
    assert found.n_steps == whole.n_steps


@pytest.mark.parametrize("noise", [1, 1e-5])
@pytest.mark.parametrize("closeness", [1, 1e-6, 0])
def test_collinear_columns_and_nearly_exact_fits_of_several_targets(closeness, noise):
    X, _ = wavy(3000)
    X[:, 4] = X[:, 3] + closeness * X[:, 4]
    data = dataset_of(X, X[:, :2] + noise * np.random.default_rng(1).normal(size=(3000, 2)))
    models = both_fits(LinearRegression(), data)
    assert_same_summaries(models, data)
    assert models[1].aliased == (() if closeness else (4,))
    both_fits(Ridge(1e-9), data)


@pytest.mark.parametrize("estimator", [LinearRegression(), Ridge("cv"), Lasso(0.1)], ids=str)
def test_more_terms_than_rows(estimator):
    both_fits(estimator, dataset_of(*wavy(60, 150)))


@pytest.mark.parametrize(("shape", "n_classes"), [((60, 150), 2), ((700, 20), 30)])
def test_logistic_regression_with_few_rows_for_its_coefficients(shape, n_classes):
    X, y = wavy(*shape)
    both_fits(LogisticRegression(), dataset_of(X, classes_of(y, n_classes), n_classes))


def test_the_shortest_sparse_solution():
    X = scipy.sparse.random_array((80, 2100), density=0.02, rng=0, format="csr")
    both_fits(LinearRegression(), dataset_of(X, wavy(80)[1]))


@pytest.mark.parametrize(
    ("estimator", "n_classes"),
    [(Ridge([1, 10]), 0), (Lasso(0.005), 0), (LogisticRegression(), 3), (NaiveBayes(), 3)],
    ids=str,
)
def test_many_sparse_columns_of_which_one_is_full_and_one_cell_negative(estimator, n_classes):
    X = scipy.sparse.random_array((N_ROWS, 700), density=0.02, rng=0, format="csr")
    X.data[-1] = -1
    y = X @ np.random.default_rng(0).normal(size=700)
    X = scipy.sparse.hstack([X, 2000 + np.arange(N_ROWS)[:, None] % 3], format="csr")
    both_fits(estimator, dataset_of(X, classes_of(y, n_classes), n_classes))


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_products_are_made_in_each_part(form):
    X, y = wavy(300, 3)
    both_fits(PolynomialRegression(3), dataset_of(form(X), y))


def test_separation_is_named():
    X, y = wavy(400, 3)
    X[:, 2] = (y > 0) * (X[:, 2] > 1)
    found = both_fits(LogisticRegression(np.inf), dataset_of(X, (y > 0) * 1, 2))[1]
    assert "Separation: 'column_3'" in found.caveat


def test_parts_may_differ_in_precision():
    X, y = wavy(500)
    X = X.astype(np.float32)
    features = on_disk([features_of(X[:200]), features_of(X[200:].astype(np.float64))])
    found = LinearRegression()._learn(replace(dataset_of(X, y), features=features), {}, Run())
    expected = np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]), y)[0]
    np.testing.assert_allclose([*found.coefficients[0], *found.intercepts], expected, atol=1e-12)


@pytest.mark.parametrize("n_classes", [0, 2])
def test_the_reference_model(n_classes):
    data = mixed(n_classes)
    models = [fit_reference_linear(each, Run()) for each in (data, in_parts(data, 1, 900))]
    assert models[1].inference is not None
    assert_same_summaries(models, data)


@pytest.mark.parametrize(
    ("estimator", "n_classes", "most_questions"),
    [
        (LinearRegression(), 0, 2),
        (Lasso("cv"), 0, 2),
        (QuadraticDiscriminantAnalysis(), 2, 2),
        (NaiveBayes(), 2, 3),
        (LogisticRegression(), 2, 30),
    ],
    ids=str,
)
def test_few_questions_are_asked_and_no_answer_holds_the_table(
    estimator, n_classes, most_questions, questions
):
    X, y = wavy(100_000, 10)
    parted = in_parts(dataset_of(X, classes_of(y, n_classes), n_classes), 30_000)
    estimator._learn(parted, {}, Run())
    assert len(questions) <= most_questions
    assert max(questions) < X.nbytes / 10


def test_stochastic_descent_is_refused():
    with pytest.raises(InputError, match='Use solver="exact" or "gd"'):
        LinearRegression(solver="sgd")._learn(in_parts(dataset_of(*wavy(100)), 50), {}, Run())

"""Least squares, plain and penalised, against certified values, scikit-learn and brute force."""

import re
import tracemalloc

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn import linear_model
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.preprocessing import PolynomialFeatures

from surefit import (
    CalibratedClassifier,
    ElasticNet,
    InputError,
    Lasso,
    LinearDiscriminantAnalysis,
    LinearRegression,
    LogisticRegression,
    NaiveBayes,
    Perceptron,
    PolynomialClassifier,
    PolynomialRegression,
    Ridge,
)
from surefit.core.splits import SplitRule
from surefit.learners.linear import one_pass
from surefit.learners.linear.solvers.shifted import shifted_solutions
from surefit.learners.linear.terms import Terms
from surefit.runtime.run import Run
from surefit.table.views.design import Design
from tests.support import features_of, wavy

TEMPERATURES, DEMANDS = [[15], [20], [25], [30], [35]], [1200, 1300, 1450, 1600, 1750]
NIST_DEGREES = {"Norris": 1, "Pontius": 2, "NoInt1": 1, "NoInt2": 1, "Longley": 1, "Filip": 10}
NIST_DEGREES |= {f"Wampler{number}": 5 for number in range(1, 6)}


def problem(n_rows, n_columns, density=1.0):
    """Synthetic columns of unequal size, a target that uses a few, and weights."""
    generator = np.random.default_rng(0)
    X = generator.normal(1, 1, (n_rows, n_columns)) * generator.uniform(0.5, 3, n_columns)
    X[:, 1] += X[:, 0]
    X *= generator.random(X.shape) < density
    y = X[:, :4] @ [3, -2, 1, 0.3] + generator.normal(5, 1, n_rows)
    return X, y, generator.uniform(0.1, 2, n_rows)


@pytest.mark.kernels
@given(st.integers(0, 999), st.sampled_from("CF"), st.sampled_from("fd"), st.integers(1, 6))
def test_terms_multiply_as_the_matrix_that_they_stand_for(seed, order, dtype, n_outputs):
    generator = np.random.default_rng(seed)
    n_rows, n_dense, n_sparse = generator.integers([2, 0, 0], [110, 330, 4])
    dense = np.array(generator.normal(size=(n_rows, n_dense)), dtype, order=order)
    sparse = generator.normal(size=(n_rows, n_sparse)) * (
        generator.random((n_rows, n_sparse)) < 0.5
    )
    centre, scale = generator.uniform(1, 2, (2, n_dense))
    terms = Terms(
        Design(dense, scipy.sparse.csr_array(sparse) if n_sparse else None), centre, scale
    )
    whole = np.column_stack([np.ones(n_rows), (dense - centre) / scale, sparse])
    solution, rows = generator.normal(size=(n_outputs, terms.count)), slice(1, int(n_rows))
    scores = terms.times(rows, solution)
    np.testing.assert_allclose(scores, solution @ whole[rows].T, atol=1e-12)
    np.testing.assert_allclose(terms.sums(rows, scores), scores @ whole[rows], atol=1e-9)
    weights, extra = generator.random(n_rows), generator.normal(size=(n_rows, 2))
    round_trip = terms.gram_times(rows, weights[rows], solution[:1])
    np.testing.assert_allclose(round_trip, scores[:1] * weights[rows] @ whole[rows], atol=1e-9)
    both = np.hstack([whole, (extra - [1, 2]) / [3, 4]])
    extra = Terms(Design(extra, None), np.array([1.0, 2]), np.array([3.0, 4]))
    np.testing.assert_allclose(
        terms.gram(weights, Run(), extra), both.T * weights @ both, atol=1e-11
    )


@pytest.mark.parametrize("solver", ["exact", "gd", "sgd"])
def test_the_textbook_line(solver):
    model = LinearRegression(solver=solver).fit(TEMPERATURES, DEMANDS)
    found = (*model.coef_, model.intercept_, *model.predict([[28]]))
    assert found == pytest.approx((28, 760, 1544), rel=1e-9)


def correct_digits(found, certified):
    errors = np.abs(found - certified) / np.where(certified == 0, 1, np.abs(certified))
    return -np.log10(max(errors.max(), 1e-15))


def read_nist(path):
    lines = path.read_text().splitlines()
    certified = [line.split()[1:] for line in lines[30:60] if re.match(r"\s*B\d+\s", line)]
    rows = np.loadtxt(lines[60:])
    return rows[:, 1:], rows[:, 0], *np.array(certified, float).T


@pytest.mark.kernels
@pytest.mark.parametrize("name", NIST_DEGREES)
def test_nist_certified_values(real_data, name):
    X, y, coefficients, errors = read_nist(real_data / "nist" / f"{name}.dat")
    degree, has_intercept = NIST_DEGREES[name], not name.startswith("NoInt")
    powers = X if degree == 1 else X ** np.arange(1, degree + 1)
    for model in (
        LinearRegression(fit_intercept=has_intercept).fit(powers, y),
        PolynomialRegression(degree, fit_intercept=has_intercept).fit(X, y),
    ):
        table = model.summary().table
        assert correct_digits(table["coefficient"].to_numpy(), coefficients) >= (
            7 if name == "Filip" else 12
        )
        assert correct_digits(table["std_error"].to_numpy(), errors) >= (
            6.5 if name == "Filip" else 9
        )


@pytest.mark.parametrize("noise", [1, 1e-7])
@pytest.mark.parametrize("closeness", [1, 1e-6])
def test_many_shards_agree_with_lapack_on_any_threads(noise, closeness):
    X, _, weights = problem(40_000, 30)
    X[:, 5] = X[:, 4] + closeness * X[:, 5]
    y = X[:, :2] + noise * np.random.default_rng(1).normal(size=(len(X), 2))
    roots = np.sqrt(weights)[:, None]
    expected, squares = np.linalg.lstsq(np.column_stack([np.ones(len(X)), X]) * roots, y * roots)[
        :2
    ]
    one, three = (LinearRegression(n_jobs=n).fit(X, y, weights) for n in (1, 3))
    np.testing.assert_array_equal(one.coef_, three.coef_)
    np.testing.assert_allclose(one.coef_, expected[1:].T, rtol=1e-6, atol=1e-8)
    np.testing.assert_allclose(
        one.summary().statistics["residual_std"] ** 2 * (len(X) - 31), squares, 1e-6
    )


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(300.0), Lasso(0.1)], ids=str)
@pytest.mark.parametrize("trouble", ["none", "offset", "size", "constant", "outlier", "weights"])
def test_one_pass_gives_what_two_give(model, trouble, monkeypatch):
    X, y, weights = problem(3000, 9)
    X[:, 2] = {
        "offset": X[:, 2] + 1e10,
        "size": X[:, 2] * 1e170,
        "constant": 0.1,
        "outlier": np.where(np.arange(3000) == 1, 1e200, X[:, 2]),
        # The rows that count are far from those that a glance finds.
        "weights": X[:, 2] + 1e6 * (np.arange(3000) % 2),
    }.get(trouble, X[:, 2])
    weights[::2] *= 1e-14 if trouble == "weights" else 1
    found = clone(model).fit(X, y, weights)
    monkeypatch.setattr(one_pass, "_FEWEST_ROWS", np.inf)
    expected = clone(model).fit(X, y, weights)
    for name in {"coefficient", "std_error"} & set(expected.summary().table.columns):
        np.testing.assert_allclose(
            found.summary().table[name], expected.summary().table[name], 1e-10
        )
    gaps = np.full((1, 9), np.nan)
    np.testing.assert_allclose(found.predict(gaps), expected.predict(gaps), 1e-5)


@given(st.integers(0, 999), st.integers(1, 40), st.integers(1, 3))
def test_shifted_systems_are_solved_as_each_would_be_alone(seed, size, n_lines):
    generator, shifts = np.random.default_rng(seed), np.array([100, 1, 1e-3])
    root, lines = generator.normal(size=(size // 2, size)), generator.normal(size=(n_lines, size))
    expected = [np.linalg.solve(root.T @ root + each * np.eye(size), lines.T).T for each in shifts]
    np.testing.assert_allclose(shifted_solutions(root.T @ root, lines, shifts), expected, atol=1e-6)
    assert np.isfinite(shifted_solutions(root.T @ root, lines, np.array([1, 1e-30]))).all()


def test_a_small_column_is_fitted_beside_a_large_one():
    generator = np.random.default_rng(0)
    X = generator.normal([200_000, 0.05], [190_000, 0.026], (500, 2))
    model = LinearRegression().fit(X, X @ [1e-6, 50] + 3)
    np.testing.assert_allclose([*model.coef_, model.intercept_], [1e-6, 50, 3], rtol=1e-12)
    assert model.aliased_ == []


@pytest.mark.parametrize("offset", [0, 1e9])
def test_aliased_columns_are_named_and_the_first_are_kept(offset):
    a, b, c, y = np.random.default_rng(0).normal(size=(4, 200))
    a += offset
    nearly_one = (b + 1) - b
    table = pl.DataFrame({"a": a, "b": b, "sum": a + b, "flat": 7.0, "c": c, "one": nearly_one})
    model, plain = (LinearRegression().fit(each, y) for each in (table, table["a", "b", "c"]))
    assert model.aliased_ == ["sum", "flat", "one"]
    np.testing.assert_allclose(model.coef_[[0, 1, 4]], plain.coef_, rtol=1e-7)
    assert "'sum', 'flat', 'one'" in " ".join(model.summary().notes)


def test_more_columns_than_rows_give_the_shortest_solution():
    X, y, _ = problem(12, 40)
    model = LinearRegression(standardize=False).fit(X, y)
    np.testing.assert_allclose(model.coef_, np.linalg.pinv(X - X.mean(axis=0)) @ y, atol=1e-10)
    np.testing.assert_allclose(model.predict(X), y)
    assert model.aliased_ == model.terms_[11:]


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_very_many_sparse_columns_give_the_shortest_solution_too(fit_intercept):
    X, y, weights = problem(80, 2100, density=0.02)
    X[70:] = X[:10]
    model = LinearRegression(fit_intercept=fit_intercept).fit(scipy.sparse.csr_array(X), y, weights)
    expected = linear_model.LinearRegression(fit_intercept=fit_intercept).fit(X, y, weights)
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-8)
    assert model.intercept_ == pytest.approx(expected.intercept_)


def test_very_many_sparse_columns_are_solved_by_passes():
    X = scipy.sparse.random_array((9000, 2100), density=0.005, rng=0, format="csr")
    y = np.random.default_rng(0).normal(size=9000)
    residuals = y - LinearRegression().fit(X, y).predict(X)
    np.testing.assert_allclose([*(residuals @ X), residuals.sum()], 0, atol=1e-4)


@pytest.mark.kernels
@pytest.mark.parametrize(("solver", "tolerance"), [("gd", 1e-7), ("sgd", 0.02)])
def test_gradient_descent_reaches_the_exact_fit(solver, tolerance):
    X, y, weights = problem(1000, 5)
    y = np.column_stack([y, X[:, 4] - y])
    model = LinearRegression(solver=solver).fit(X, y, weights)
    np.testing.assert_allclose(
        model.coef_, LinearRegression().fit(X, y, weights).coef_, atol=tolerance
    )
    squares = np.average((model.predict(X) - y) ** 2, axis=0, weights=weights).mean()
    assert model.loss_curve_[0] > model.loss_curve_[-1] == pytest.approx(squares)
    assert len(model.loss_curve_) == model.n_iter_


def test_raw_gradient_descent_takes_the_textbook_step_and_says_when_it_fails():
    model = LinearRegression(solver="gd", learning_rate=1e-3, max_iter=1, standardize=False)
    with pytest.warns(ConvergenceWarning, match="after 1 step,"):
        model.fit(TEMPERATURES, DEMANDS)
    assert (model.intercept_, *model.coef_) == pytest.approx((1.46, 37.9))
    with pytest.raises(InputError, match="diverged"):
        model.set_params(learning_rate=0.1, max_iter=100).fit(TEMPERATURES, DEMANDS)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(400, 6), (60, 150), (400, 700)])
def test_ridge_matches_scikit_learn(shape, fit_intercept):
    X, y, weights = problem(*shape, density=0.2)
    y = np.column_stack([y, 100 * X[:, 5]])
    expected = linear_model.Ridge(3.0, fit_intercept=fit_intercept).fit(X, y, weights)
    for table in (X, scipy.sparse.csr_array(X)):
        model = Ridge(3.0, standardize=False, fit_intercept=fit_intercept).fit(table, y, weights)
        np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-5)
        np.testing.assert_allclose(model.intercept_, expected.intercept_, atol=1e-3)


def test_one_huge_column_does_not_drown_the_others_in_a_wide_ridge():
    X, y, _ = problem(40, 120)
    X[:, 7] *= 1e9
    model = Ridge(3.0, standardize=False).fit(X, y)
    left = (model.predict(X) - y) @ (X - X.mean(axis=0)) + 3 * model.coef_
    np.testing.assert_allclose(left / X.std(axis=0), 0, atol=1e-8)


def test_a_tiny_ridge_shares_a_repeated_column_evenly():
    X, y, _ = problem(100, 4)
    model = Ridge(1e-14).fit(X[:, [0, 0, 1, 2, 3]], y)
    assert model.coef_[:2] == pytest.approx([LinearRegression().fit(X, y).coef_[0] / 2] * 2)


@pytest.mark.kernels
@pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("shape", [(200, 10), (40, 120), (300, 700)])
def test_the_elastic_net_reaches_scikit_learns_objective(shape, l1_ratio):
    X, y, weights = problem(*shape, density=0.3)

    def objective(model):
        penalty = (
            l1_ratio * np.abs(model.coef_).sum() + (1 - l1_ratio) * model.coef_ @ model.coef_ / 2
        )
        return np.average((model.predict(X) - y) ** 2, weights=weights) / 2 + 0.05 * penalty

    peer = linear_model.ElasticNet(0.05, l1_ratio=max(l1_ratio, 1e-12), tol=1e-10, max_iter=3000)
    peer.fit(X, y, weights)
    for table in (X, scipy.sparse.csr_array(X)):
        model = ElasticNet(0.05, l1_ratio, standardize=False).fit(table, y, weights)
        assert objective(model) <= objective(peer) * (1 + 1e-11)
        np.testing.assert_array_equal(model.coef_ == 0, peer.coef_ == 0)


@pytest.mark.parametrize("seed", range(3))
def test_a_weak_lasso_reaches_its_optimum_on_levels_that_add_up_to_one(seed):
    generator, alpha = np.random.default_rng(seed), 1e-5
    levels = generator.integers(0, [40, 9], (2000, 2))
    X = np.hstack([np.eye(40)[levels[:, 0]], np.eye(9)[levels[:, 1]]])
    y = X @ generator.lognormal(size=49) + generator.normal(size=2000)
    model = Lasso(alpha, standardize=False).fit(X, y)
    pulls, is_used = (y - model.predict(X)) @ X / len(y), model.coef_ != 0
    np.testing.assert_allclose(pulls[is_used], alpha * np.sign(model.coef_[is_used]), rtol=1e-6)
    assert np.abs(pulls).max() <= alpha * (1 + 1e-6)


@pytest.mark.kernels
@pytest.mark.parametrize("rule", ["none", "groups", "times"])
@pytest.mark.parametrize(
    ("model", "shape", "density"),
    [
        (Ridge([0.1, 10, 300]), (150, 8), 1),
        (Lasso([0.003, 0.03, 0.1, 1]), (150, 8), 1),
        (Ridge([1, 10, 300], standardize=False), (60, 120), 1),
        (ElasticNet([0.05, 0.1, 0.3]), (150, 700), 0.2),
    ],
)
def test_cross_validation_equals_refitting_each_fold(model, shape, density, rule):
    X, y, weights = problem(*shape, density)
    X = X if density == 1 else scipy.sparse.csr_array(X)
    keys = {} if rule == "none" else {rule: np.arange(len(y)) // 15}
    results = model.fit(X, y, weights, **keys).cv_results_
    folds = SplitRule(**keys).folds(np.zeros(len(y), int), 5)
    held_out = np.concatenate([fold.test for fold in folds])
    for alpha, loss in zip(results["alpha"], results["loss"], strict=True):
        one = clone(model).set_params(alpha=alpha)
        found = [one.fit(X[a], y[a], weights[a]).predict(X[b]) for a, b in folds]
        errors = np.concatenate(found) - y[held_out]
        assert loss == pytest.approx(np.average(errors**2, weights=weights[held_out]), rel=2e-3)
    assert model.alpha_ == results["alpha"][results["loss"].argmin()]
    one = clone(model).set_params(alpha=model.alpha_).fit(X, y, weights)
    np.testing.assert_allclose(model.coef_, one.coef_, atol=1e-9)


def test_the_whole_path_starts_empty_and_matches_scikit_learn():
    X, y, _ = problem(100, 12)
    path = Lasso(standardize=False).path(X, y)
    centred = X - X.mean(axis=0), y - y.mean()
    expected = linear_model.lasso_path(*centred, alphas=path.penalties, tol=1e-13)[1]
    np.testing.assert_allclose(path.coefficients, expected.T, atol=1e-7)
    assert np.abs(path.coefficients[0]).max() < 1e-12 < np.abs(path.coefficients[1]).max()
    ridge = Ridge([1, 50]).path(X, y)
    np.testing.assert_allclose(ridge.intercepts[0], Ridge(50).fit(X, y).intercept_)


@pytest.mark.parametrize("units", [[2e5, 0.02, 1], [1e150, 1e-150, 1]])
@pytest.mark.parametrize(
    "model", [LinearRegression(), Ridge(50.0), Ridge("cv"), Lasso("cv"), ElasticNet(0.01)]
)
def test_units_do_not_change_predictions(model, units):
    X, y = wavy(300, 3)
    rescaled = (X + np.array([5, 2.5, 0])) * units
    np.testing.assert_allclose(model.fit(rescaled, y).predict(rescaled), model.fit(X, y).predict(X))


@pytest.mark.parametrize(
    "model",
    [
        LinearRegression(),
        Lasso("cv"),
        LogisticRegression(),
        LinearDiscriminantAnalysis(),
        NaiveBayes(),
    ],
)
def test_a_tall_table_is_not_copied(model):
    X = np.random.default_rng(0).random((100_000, 100), np.float32)
    y = X[:, 0] + X[:, 1] > 2 * X[::-1, 2]
    model.set_params(n_jobs=1).fit(X[:500], y[:500])
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def test_polynomial_terms_have_readable_names_and_the_right_coefficients():
    X = wavy(100)[0][:, :2]
    table = pl.DataFrame({"a": X[:, 0], "kind": ["p", "q"] * 50, "b": X[:, 1]})
    model = PolynomialRegression(3).fit(table, 2 + X[:, 0] ** 2 * X[:, 1] - 4 * X[:, 1] ** 2)
    assert model.terms_ == [
        *("a", "b", "a^2", "a * b", "b^2", "a^3", "a^2 * b", "a * b^2", "b^3", "kind = q")
    ]
    np.testing.assert_allclose(model.coef_, [0, 0, 0, 0, -4, 0, 1, 0, 0, 0], atol=1e-12)
    alone = PolynomialRegression(interactions=False).fit(X, X[:, 0])
    assert alone.terms_ == ["column_1", "column_2", "column_1^2", "column_2^2"]


def test_sparse_products_are_those_of_scikit_learn():
    X, y, _ = problem(300, 4, density=0.6)
    expected = LinearRegression().fit(PolynomialFeatures(3, include_bias=False).fit_transform(X), y)
    model = PolynomialRegression(3).fit(scipy.sparse.csr_array(X), y)
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-8)
    assert model.terms_[5] == "column_1 * column_2"


@pytest.mark.parametrize(("degree", "message"), [(6, "limit is 4,000"), (10**9, "limit is 100")])
def test_too_many_terms_are_refused(degree, message):
    with pytest.raises(InputError, match=message):
        PolynomialRegression(degree).fit(*wavy(10, 50))


@pytest.mark.parametrize("inner", [None, LinearDiscriminantAnalysis()])
def test_products_let_a_linear_classifier_learn_exclusive_or(inner):
    X = wavy(600)[0][:, :2]
    y = X[:, 0] * X[:, 1] > 0
    model = PolynomialClassifier(inner).fit(X + 1000, y)
    assert model.score(X + 1000, y) > 0.9
    assert model.products_ == ["column_1^2", "column_1 * column_2", "column_2^2"]


@pytest.mark.filterwarnings("ignore:The perceptron did not converge")
def test_an_expanded_perceptron_is_calibrated_from_its_evidence():
    X = wavy(900)[0][:, :2]
    y = X[:, 0] * X[:, 1] + np.random.default_rng(1).normal(0, 0.2, len(X)) > 0
    expanded = PolynomialClassifier(Perceptron(eta0=1000.0))
    model = CalibratedClassifier(expanded).fit(X, y)
    assert log_loss(y, model.predict_proba(X)) < 0.75 * np.log(2)
    # A perceptron's evidence is the distance from its hyperplane, and not its score.
    outer, products = expanded.fit(X, y).model_, PolynomialFeatures(include_bias=False)
    terms = np.hstack([X, products.fit_transform((X - X.mean(axis=0)) / X.std(axis=0))[:, 2:]])
    plain = Perceptron(eta0=1000.0).fit(terms, y)
    many = np.tile(np.arange(len(X)), 300)
    distances = plain.decision_function(terms) / np.linalg.norm(
        [*plain.coef_[0], *plain.intercept_]
    )
    evidence = outer.evidence(features_of(X[many]), Run())[:, 0]
    np.testing.assert_allclose(evidence, distances[many], atol=1e-9)
    assert not outer.has_probabilities


@pytest.mark.parametrize("order", "CF")
def test_single_precision_rows_are_scored_in_double(order):
    X, y, _ = problem(50_001, 30)
    X = np.array(X, np.float32, order=order)
    model = LinearRegression().fit(X, y)
    expected = X.astype(np.float64) @ model.coef_ + model.intercept_
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-12)


def test_given_pairs_count_the_rows_without_weight():
    X, y, weights = problem(60, 4)
    weights[:10] = 0
    train, test = np.arange(40), np.arange(40, 60)
    loss = Ridge([3.0], cv=[(train, test)]).fit(X, y, weights).cv_results_["loss"]
    errors = Ridge(3.0).fit(X[train], y[train], weights[train]).predict(X[test]) - y[test]
    assert loss == pytest.approx([np.average(errors**2, weights=weights[test])])

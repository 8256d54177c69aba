import numpy as np
import polars as pl
import pytest
import scipy.sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

from surefit import LogisticRegression
from surefit.core.splits import SplitRule
from tests.support import needs_recent_scikit_learn

pytestmark = pytest.mark.filterwarnings("error:The solver stopped", "error:Separation")


def problem(n_rows, n_columns, n_classes, density=1.0):
    """Synthetic columns, classes that depend on a few, and weights."""
    generator = np.random.default_rng(0)
    X = generator.normal(size=(n_rows, n_columns)) * generator.uniform(0.5, 2, n_columns)
    X *= generator.random(X.shape) < density
    scores = X[:, :4] @ generator.normal(size=(4, n_classes))
    y = (scores + generator.gumbel(size=scores.shape)).argmax(axis=1)
    return X, y, generator.uniform(0.1, 2, n_rows)


def slopes(model, X, y, weights):
    """Of the summed log loss, in the coefficients and in the intercepts."""
    errors = (model.predict_proba(X) - np.equal.outer(y, model.classes_)) * weights[:, None]
    errors = errors[:, -len(model.coef_) :]
    return errors.T @ X, errors.sum(axis=0)


@needs_recent_scikit_learn
@pytest.mark.kernels
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_penalised_fits_reach_scikit_learns_objective(n_classes, l1_ratio):
    X, y, weights = problem(300, 8, n_classes, density=0.7)

    def objective(model):
        penalty = l1_ratio * np.abs(model.coef_).sum() + (1 - l1_ratio) * np.sum(model.coef_**2) / 2
        return (
            0.1 * log_loss(y, model.predict_proba(X), sample_weight=weights, normalize=False)
            + penalty
        )

    peer = linear_model.LogisticRegression(
        C=0.1, l1_ratio=l1_ratio, solver="saga", tol=1e-9, max_iter=2000
    )
    peer.fit(X, y, weights)
    for table in (X, scipy.sparse.csr_array(X)):
        model = LogisticRegression(0.1, l1_ratio=l1_ratio, standardize=False).fit(table, y, weights)
        assert objective(model) <= objective(peer) * (1 + 1e-9)
        np.testing.assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize(
    ("shape", "density"),
    [
        ((30_000, 20, 2), 1),
        ((8000, 6, 5), 1),
        ((900, 20, 30), 1),
        ((300, 250, 3), 1),
        ((60, 200, 3), 1),
        ((80, 1300, 2), 1),
        ((600, 900, 3), 0.03),
        ((6000, 1500, 2), 0.02),
    ],
)
def test_every_kind_of_curvature_ends_at_the_optimum(shape, density, l1_ratio, fit_intercept):
    X, y, weights = problem(*shape, density)
    table = X if density == 1 else scipy.sparse.csr_array(X)
    options = {"l1_ratio": l1_ratio, "standardize": False, "fit_intercept": fit_intercept}
    model = LogisticRegression(0.5, tol=1e-14, **options).fit(table, y, weights)
    pull, on_intercepts = slopes(model, X, y, weights)
    values, pull = model.coef_, 0.5 * pull
    excess = np.maximum(np.abs(pull) - l1_ratio, 0)
    left = np.where(values == 0, excess, pull + (np.sign(values) if l1_ratio else values))
    np.testing.assert_allclose(left, 0, atol=2e-3)
    np.testing.assert_allclose(on_intercepts if fit_intercept else model.intercept_, 0, atol=2e-3)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_rare_words_under_a_weak_l1_penalty_end_at_the_optimum(n_classes):
    """Their few rows are soon fitted so well that they have next to no curvature left."""
    generator = np.random.default_rng(0)
    words = (3000 ** generator.random((2500, 20))).astype(int)
    X = scipy.sparse.csr_array((np.ones(words.size), (np.arange(2500).repeat(20), words.ravel())))
    scores = X @ generator.normal(0, 0.4, (X.shape[1], n_classes))
    y = (scores - scores.mean(axis=0) + generator.gumbel(size=scores.shape)).argmax(axis=1)
    model = LogisticRegression(100.0, l1_ratio=1, tol=1e-11).fit(X, y)
    pull, is_used = 100 * slopes(model, X, y, np.ones(len(y)))[0], model.coef_ != 0
    np.testing.assert_allclose(pull[is_used], -np.sign(model.coef_[is_used]), atol=0.05)
    assert np.abs(pull).max() < 1.05


@pytest.mark.parametrize("largest", [1, 1e9])
def test_a_wide_table_with_repeated_rows_and_one_huge_column(largest):
    X, y, weights = problem(50, 300, 2)
    X[40:], X[:, 7] = X[:10], X[:, 7] * largest
    model = LogisticRegression(standardize=False, tol=1e-14).fit(X, y, weights)
    left = slopes(model, X, y, weights)[0] + model.coef_
    np.testing.assert_allclose(left / X.std(axis=0), 0, atol=1e-5)


def test_threads_do_not_change_a_fit_of_many_shards():
    X, y, _ = problem(40_000, 12, 3)
    one, three = (LogisticRegression(n_jobs=n).fit(X, y).coef_ for n in (1, 3))
    np.testing.assert_array_equal(one, three)


def test_units_do_not_change_probabilities():
    X, y, _ = problem(300, 4, 3)
    rescaled = (X + np.array([1e6, 0, 3, 0])) * [1, 1e-9, 1e9, 1]
    found, expected = (
        LogisticRegression().fit(each, y).predict_proba(each) for each in (rescaled, X)
    )
    np.testing.assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize("shape", [(200, 30), (100, 210)])
def test_cross_validation_equals_refitting_each_fold(shape):
    X, y, _ = problem(*shape, 2)
    model = LogisticRegression("cv", standardize=False).fit(X, y)
    results, folds = model.cv_results_, SplitRule().folds(y, 5)
    assert results["C"][0] < model.C_ < results["C"][-1]
    one = LogisticRegression(model.C_, standardize=False)
    losses = [log_loss(y[b], one.fit(X[a], y[a]).predict_proba(X[b])) for a, b in folds]
    assert results["loss"].min() == pytest.approx(np.mean(losses), rel=1e-3)


def test_a_class_that_a_fold_lacks_does_not_sway_the_choice():
    X, y, _ = problem(200, 6, 3)
    y[150:160], train, test, seen = 3, np.arange(150), np.arange(150, 200), np.arange(160, 200)
    results = (
        LogisticRegression([0.1, 1], cv=[(train, test)], standardize=False).fit(X, y).cv_results_
    )
    for C, loss in zip(results["C"], results["loss"], strict=True):
        one = LogisticRegression(C, standardize=False).fit(X[train], y[train])
        assert loss == pytest.approx(log_loss(y[seen], one.predict_proba(X[seen])), rel=2e-3)


def test_the_l1_path_lets_terms_in_one_by_one():
    X, y, _ = problem(200, 10, 2)
    path = LogisticRegression(l1_ratio=1).path(X, y)
    sizes = np.count_nonzero(path.coefficients[:, 0].round(9), axis=1)
    assert (sizes[0], sizes[-1]) == (0, 10)
    expected = LogisticRegression(path.penalties[5], l1_ratio=1).fit(X, y)
    np.testing.assert_allclose(path.coefficients[5], expected.coef_, atol=1e-5)


@pytest.mark.parametrize("n_rows", [60, 20_000])
def test_complete_separation_names_its_column(n_rows):
    X, _, _ = problem(n_rows, 4, 2)
    table = pl.DataFrame(X, schema=["a", "b", "leak", "d"])
    with pytest.warns(ConvergenceWarning, match="Separation: 'leak' can"):
        model = LogisticRegression(np.inf).fit(table, X[:, 2] > 0.3)
    assert "p_value" not in model.summary().table.columns
    with pytest.warns(ConvergenceWarning, match="a combination of '[ad]', '[ad]' can"):
        LogisticRegression(np.inf).fit(table, X[:, 0] > X[:, 3])


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("n_rows", [200, 20_000])
def test_a_level_of_one_class_loses_its_errors_and_the_others_keep_theirs(n_rows, n_classes):
    X, y, _ = problem(n_rows, 4, n_classes)
    level = np.where(np.arange(n_rows) < 4, "rare", np.where(np.arange(n_rows) % 2, "a", "b"))
    table, y[:4] = pl.DataFrame({"x": X[:, 0], "level": level}), 1
    with pytest.warns(ConvergenceWarning, match="Separation: 'level = rare' can"):
        found = LogisticRegression(np.inf).fit(table, y).summary().table
    expected = LogisticRegression(np.inf).fit(table[4:], y[4:]).summary().table
    is_rare = pl.col("term") == "level = rare"
    assert found.filter(is_rare)["std_error"].is_nan().all()
    np.testing.assert_allclose(found.filter(~is_rare)["z"], expected["z"], rtol=1e-4)


def test_a_strong_signal_or_a_far_outlier_is_not_separation():
    x = np.append(np.linspace(-50, 50, 400), [-0.3, 0.3, 1e5])
    y = np.append(x[:400] > 0, [True, False, True])
    assert np.isfinite(
        LogisticRegression(np.inf).fit(x[:, None], y).summary().table["z"].to_numpy()
    ).all()


def test_an_aliased_column_is_named_without_a_penalty():
    X, y, _ = problem(300, 4, 2)
    model = LogisticRegression(np.inf).fit(np.column_stack([X, X[:, 0] - X[:, 1]]), y)
    assert model.aliased_ == ["column_5"]
    np.testing.assert_allclose(model.coef_[:, :4], LogisticRegression(np.inf).fit(X, y).coef_)


def test_stopping_short_is_reported():
    with pytest.warns(ConvergenceWarning, match="after 1 step,"):
        LogisticRegression(max_iter=1).fit(*problem(100, 4, 2))

"""Kernel machines against LIBSVM, textbook answers and their own optimality conditions."""

from unittest.mock import Mock

import numpy as np
import pytest
import scipy.sparse
from sklearn import svm
from sklearn.base import is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import surefit
from surefit import SVC, SVR, InputError
from surefit.core.splits import SplitRule
from surefit.learners.svm.exact import paths
from surefit.learners.svm.kernel import fit
from tests.support import wavy

XOR = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]), [0, 1, 1, 0]


def noisy(n_rows, n_columns=5, seed=0):
    X, signal = wavy(n_rows, n_columns, seed)
    return X, signal + 0.3 * np.random.default_rng(seed + 1).normal(size=n_rows)


def three_classes(n_rows, n_columns=5):
    X, y = noisy(n_rows, n_columns)
    return X, np.digitize(y, [-0.5, 0.5])


def dual_objective(model, gram, y):
    """Worked out in double precision from the coefficients alone, for ours and LIBSVM's alike."""
    coefficients, support = model.dual_coef_[0], model.support_
    if is_regressor(model):
        gain = coefficients @ y[support] - model.epsilon * np.abs(coefficients).sum()
    else:
        gain = np.abs(coefficients).sum()
    return gain - coefficients @ gram[np.ix_(support, support)] @ coefficients / 2


def assert_matches_libsvm(name, X, y, weights=None, *, shift=0, **options):
    """`shift` moves our X, for kernels to which the origin makes no difference."""
    ours = getattr(surefit, name)(standardize=False, **options).fit(X + shift, y, weights)
    peer = getattr(svm, name)(tol=1e-5, **options).fit(X, y, weights)
    shape = {"gamma": peer._gamma, "degree": peer.degree, "coef0": peer.coef0}
    gram = pairwise_kernels(X, metric=peer.kernel, filter_params=True, **shape)
    reached = dual_objective(ours, gram, y)
    assert reached == pytest.approx(dual_objective(peer, gram, y), rel=1e-4)
    assert ours.dual_objective_ == pytest.approx(reached, rel=1e-4)
    assert abs(ours.dual_coef_.sum()) < 1e-9 * np.abs(ours.dual_coef_).sum()
    assert ours.optimality_gap_ <= 1e-3
    scores = ours.predict(X + shift) if name == "SVR" else ours.decision_function(X + shift)
    expected = peer.predict(X) if name == "SVR" else peer.decision_function(X)
    assert np.quantile(np.abs(scores - expected), 0.95) < 0.02


@pytest.mark.parametrize("name", ["SVC", "SVR"])
@pytest.mark.parametrize(
    ("kernel", "C", "n_rows"),
    [
        *[("rbf", 1, 1200), ("rbf", 30, 700), ("rbf", 1000, 200)],
        *[("poly", 1, 600), ("poly", 1000, 60), ("linear", 1, 600), ("linear", 1000, 40)],
    ],
)
def test_the_dual_objective_is_libsvms(name, kernel, C, n_rows):
    X, y = noisy(n_rows)
    assert_matches_libsvm(name, X, y if name == "SVR" else y > 0, kernel=kernel, C=C, coef0=1)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_duplicate_rows_even_with_opposite_labels(kernel):
    X, y = noisy(60)
    labels = np.concatenate([y > 0, y > 0, y > 0.3])
    assert_matches_libsvm("SVC", np.tile(X, (3, 1)), labels, kernel=kernel, C=100)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_columns_far_from_zero(kernel):
    X, y = noisy(300)
    assert_matches_libsvm("SVC", X, y > 0, shift=1e7, kernel=kernel, C=10, gamma=0.2)


def test_a_polynomial_on_columns_far_from_zero():
    X, y = noisy(100)
    assert_matches_libsvm("SVC", X + 10, y > 0, kernel="poly", degree=2, gamma=0.05)


@pytest.mark.parametrize("gamma", [1e-6, 1e4])
def test_extreme_gamma(gamma):
    X, y = noisy(300)
    assert_matches_libsvm("SVC", X, y > 0, C=1000, gamma=gamma)


@pytest.mark.parametrize(("C", "distance"), [(1, 0), (100, 0), (1000, 0), (10, 60), (1, 3000)])
def test_the_optimality_conditions_hold_in_double_precision(C, distance):
    """Two distant clusters cannot both be centred, which is the worst case for rounding."""
    X, y = noisy(700, 3)
    X[::2] += distance
    model = SVC(C, gamma=0.3, standardize=False).fit(X, y > 0)
    exact = rbf_kernel(X, X[model.support_], gamma=0.3) @ model.dual_coef_[0] + model.intercept_
    np.testing.assert_allclose(model.decision_function(X), exact, atol=1e-3)
    margins, alphas = np.where(y > 0, exact, -exact), np.zeros(len(y))
    alphas[model.support_] = np.abs(model.dual_coef_[0])
    assert margins[alphas < C].min() > 1 - 2e-3
    assert margins[alphas > 0].max() < 1 + 2e-3
    np.testing.assert_allclose(model.slacks_, np.maximum(0, 1 - margins), atol=1e-3)
    assert 0 <= model.duality_gap_ < 1e-2 * model.dual_objective_


def test_weights_of_rows_and_classes():
    X, y = noisy(400)
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y))
    assert_matches_libsvm("SVR", X, y, weights, gamma=0.2)
    assert_matches_libsvm("SVC", X, (y > 0) * 1, weights, gamma=0.2, class_weight={1: 4})
    assert_matches_libsvm("SVC", X, y > 1, gamma=0.2, class_weight="balanced")
    with pytest.raises(InputError, match="Did you mean 'high'"):
        SVC(class_weight={"hihg": 2}).fit(X, np.where(y > 0, "high", "low"))


def test_row_numbers_count_the_rows_without_weight():
    X, y = noisy(100)
    weights = np.arange(100) % 3 > 0
    model = SVC().fit(X, y > 0, weights)
    np.testing.assert_array_equal(model.support_vectors_, X[model.support_])
    assert weights[model.support_].all()
    weights[-1] = False
    assert SVC().fit(X, y > 0, weights).slacks_.shape == (100,)


def test_the_sigmoid_kernel_ends_level_with_libsvm():
    X, y = noisy(1500)
    y = y + X[:, 3] > 0
    for options in ({}, {"C": 100, "gamma": 0.01}, {"gamma": 0.05, "coef0": -1}):
        ours = SVC(kernel="sigmoid", standardize=False, **options).fit(X[:700], y[:700])
        peer = svm.SVC(kernel="sigmoid", **options).fit(X[:700], y[:700])
        assert ours.score(X[700:], y[700:]) > peer.score(X[700:], y[700:]) - 0.03


def test_the_textbook_hard_margin():
    X, y = [[1, 1], [2, 2], [3, 1], [1, 3], [2, 4], [3, 3]], [1, 1, 1, -1, -1, -1]
    model = SVC(np.inf, "linear", standardize=False).fit(X, y)
    found = [*model.coef_[0], *model.intercept_, model.margin_width_]
    assert found == pytest.approx([0, -2, 5, 1], abs=1e-12)
    assert model.support_vectors_.tolist() == [[1, 3], [3, 3], [2, 2]]
    assert model.dual_coef_[0] == pytest.approx([-1, -1, 2])
    assert model.slacks_ == pytest.approx(0)


@pytest.mark.parametrize("options", [{"kernel": "rbf"}, {"kernel": "poly", "degree": 2}])
def test_kernels_solve_xor(options):
    assert SVC(np.inf, **options).fit(*XOR).predict(XOR[0]).tolist() == XOR[1]


def test_a_hard_margin_is_found_however_narrow():
    X = wavy(600)[0]
    y = X[:, 0] + X[:, 1] > 0
    model = SVC(np.inf, "linear").fit(X, y)
    assert (model.decision_function(X) * (2 * y - 1)).min() == pytest.approx(1)


def test_a_hard_margin_says_when_there_is_none():
    X, y = noisy(800)
    for kernel, problem in [
        ("linear", XOR),
        ("linear", (X, y > 0)),
        ("poly", (X, y > 0)),
        ("rbf", (np.vstack([X[:50], X[:1]]), np.append(y[:50] > 0, y[0] <= 0))),
        ("linear", ([[0], [1], [1], [2]], [0, 0, 1, 1])),
    ]:
        with pytest.raises(InputError, match="cannot be separated"):
            SVC(np.inf, kernel).fit(*problem)


@pytest.mark.parametrize(("kernel", "n_columns"), [("linear", 5), ("rbf", 5), ("rbf", 150)])
def test_many_classes_are_laid_out_as_in_scikit_learn(kernel, n_columns):
    X, y = three_classes(240, n_columns)
    ours = SVC(kernel=kernel, standardize=False, tol=1e-8).fit(X, y)
    peer = svm.SVC(kernel=kernel, tol=1e-8).fit(X, y)
    for name in ["support_", "n_support_", "intercept_", "dual_coef_"] + ["coef_"] * (
        kernel == "linear"
    ):
        np.testing.assert_allclose(getattr(ours, name), getattr(peer, name), atol=2e-3)
    np.testing.assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=1e-4)
    assert ours.slacks_.shape == (2, 240)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_sparse_input_is_dense_input(kernel):
    X, y = three_classes(300, 12)
    X = np.maximum(X - 0.3, 0)
    X[:200, -1] = 0
    dense = SVC(kernel=kernel, standardize=False, tol=1e-7).fit(X[:200], y[:200])
    sparse = SVC(kernel=kernel, tol=1e-7).fit(scipy.sparse.csr_array(X[:200]), y[:200])
    np.testing.assert_allclose(sparse.decision_function(X), dense.decision_function(X), atol=1e-5)
    np.testing.assert_array_equal(sparse.support_vectors_.toarray(), X[sparse.support_])


def many_small_classes():
    """Fourteen classes, of which one is too large for a batch and one has a single row."""
    generator = np.random.default_rng(0)
    y = generator.permutation(np.repeat(np.arange(14), [200, 1, *range(8, 20)]))
    return generator.normal(size=(14, 3))[y] + generator.normal(size=(len(y), 3)), y


@pytest.mark.kernels
@pytest.mark.parametrize("C", [0.5, 30])
def test_small_duels_in_batches_match_libsvm_and_the_full_solver(C, monkeypatch):
    X, y = many_small_classes()
    weights, settings = 1 + np.arange(len(y)) % 3, {"C": C, "gamma": 0.3}
    solve_exactly = Mock(wraps=paths.solve_exactly)
    monkeypatch.setattr(paths, "solve_exactly", solve_exactly)
    ours = SVC(**settings, standardize=False).fit(X, y, weights)
    assert 13 <= solve_exactly.call_count < 45
    peer = svm.SVC(**settings, tol=1e-6).fit(X, y, weights)
    np.testing.assert_allclose(ours.intercept_, peer.intercept_, atol=0.01)
    assert np.quantile(np.abs(ours.decision_function(X) - peer.decision_function(X)), 0.98) < 0.01
    monkeypatch.setattr(paths, "_FEWEST_CLASSES_FOR_BATCHES", 100)
    alone = SVC(**settings, standardize=False).fit(X, y, weights)
    np.testing.assert_allclose(ours.dual_objective_, alone.dual_objective_, rtol=1e-4)
    np.testing.assert_allclose(ours.slacks_, alone.slacks_, atol=0.01)


def test_tuning_small_duels_scores_what_a_grid_search_does():
    (X, y), grid = many_small_classes(), [0.3, 3]
    tuned = SVC(grid, gamma=0.3, standardize=False, cv=KFold(3)).fit(X, y)
    search = GridSearchCV(svm.SVC(gamma=0.3, break_ties=True), {"C": grid}, cv=KFold(3)).fit(X, y)
    expected = 1 - search.cv_results_["mean_test_score"]
    np.testing.assert_allclose(np.ravel(tuned.cv_results_["loss"]), expected, atol=0.01)


def test_a_precomputed_kernel_is_the_kernel_itself():
    X, y = three_classes(200)
    gram, weights = rbf_kernel(X, gamma=0.3), np.arange(200) % 4
    given = SVC("cv", "precomputed", tol=1e-8).fit(gram, y, weights)
    named = SVC("cv", gamma=0.3, standardize=False, tol=1e-8).fit(X, y, weights)
    np.testing.assert_allclose(given.cv_results_["loss"], named.cv_results_["loss"])
    np.testing.assert_allclose(given.decision_function(gram), named.decision_function(X), atol=1e-6)
    for wrong, message in [(gram[:, :50], "square"), (gram[:, ::-1], "symmetric")]:
        with pytest.raises(InputError, match=message):
            SVC(kernel="precomputed").fit(wrong, y)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_units_do_not_matter_by_default(kernel):
    X, y = noisy(200)
    other = X * [1e-6, 1, 1e9, 3, 5] + [0, 1e5, 0, 0, 0]
    plain = SVR(kernel=kernel, tol=1e-8).fit(X, y)
    rescaled = SVR(kernel=kernel, tol=1e-8).fit(other, 1000 * y + 7)
    np.testing.assert_allclose((rescaled.predict(other) - 7) / 1000, plain.predict(X), atol=1e-5)
    if kernel == "linear":
        by_hand = other @ rescaled.coef_[0] + rescaled.intercept_
        np.testing.assert_allclose(by_hand, rescaled.predict(other), atol=1e-5)


def test_tuning_scores_what_a_grid_search_over_a_pipeline_does():
    X, y = noisy(250)
    X[:, 0] **= 3
    grid = {"C": [0.1, 3, 100], "gamma": [0.05, 0.5]}
    ours = SVC(**grid, tol=1e-6).fit(X, y > 0)
    search = GridSearchCV(
        make_pipeline(StandardScaler(), svm.SVC(tol=1e-6)),
        {f"svc__{name}": values for name, values in grid.items()},
        cv=SplitRule().folds((y > 0) * 1, 5),
    ).fit(X, y > 0)
    accuracies = search.cv_results_["mean_test_score"].reshape(3, 2).T.ravel()
    np.testing.assert_allclose(1 - ours.cv_results_["loss"], accuracies)
    assert [ours.C_, ours.gamma_] == list(search.best_params_.values())


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("most_margins", [50, 10**6])
def test_tuning_scores_each_C_of_many_classes_or_of_amounts(kernel, most_margins, monkeypatch):
    monkeypatch.setattr(fit, "_MOST_MARGINS", most_margins)
    grid, alike = [0.02, 0.5, 4], {"kernel": kernel, "gamma": 0.3, "tol": 1e-5}
    for ours, theirs, (X, y), scoring, best in [
        (SVC, svm.SVC(**alike, break_ties=True), three_classes(150), "accuracy", 1),
        (SVR, svm.SVR(**alike), noisy(150), "neg_mean_squared_error", 0),
    ]:
        tuned = ours(grid, **alike, standardize=False, cv=KFold(3)).fit(X, y)
        search = GridSearchCV(theirs, {"C": grid}, scoring=scoring, cv=KFold(3)).fit(X, y)
        expected = best - search.cv_results_["mean_test_score"]
        np.testing.assert_allclose(tuned.cv_results_["loss"], expected, atol=1e-4)


def test_tuning_is_the_same_on_any_number_of_threads():
    X, y = noisy(400)
    one, five = (SVR("cv", gamma="cv", n_jobs=n).fit(X, y).cv_results_["loss"] for n in (1, 5))
    np.testing.assert_array_equal(one, five)


def test_tuning_keeps_groups_together():
    generator, person = np.random.default_rng(0), np.arange(300) // 6
    X, y = generator.normal(size=(50, 4))[person], generator.normal(size=50)[person]
    tuned = SVR("cv", gamma="cv")
    assert tuned.fit(X, y).cv_results_["loss"].min() < 0.1 * y.var()
    assert tuned.fit(X, y, groups=person).cv_results_["loss"].min() > 0.7 * y.var()


@pytest.mark.parametrize("n_columns", [5, 150])
def test_a_tiny_cache_and_more_threads_give_the_same_machine(n_columns):
    X, y = noisy(3100, n_columns)
    one, three = (SVC(10, n_jobs=n).fit(X, y > 0) for n in (1, 3))
    np.testing.assert_array_equal(one.decision_function(X), three.decision_function(X))
    starved = SVC(10, cache_size=0.1).fit(X, y > 0)
    assert starved.dual_objective_ == pytest.approx(one.dual_objective_, rel=1e-5)


def test_the_low_rank_mode_is_close_and_says_what_it_is(monkeypatch):
    X, y = noisy(3000, 3)
    for make, target in ((SVR, y), (SVC, y > 0), (SVC, np.digitize(y, [-0.5, 0.5]))):
        exact, rough = (make(rank=rank).fit(X[:2000], target[:2000]) for rank in (None, 150))
        assert rough.score(X[2000:], target[2000:]) > exact.score(X[2000:], target[2000:]) - 0.02
        assert (exact.is_approximate_, rough.is_approximate_) == (False, True)
        assert len(rough.support_) == 150
    monkeypatch.setattr(fit, "MOST_EXACT_ROWS", 100)
    with pytest.warns(ConvergenceWarning, match="approximate"):
        SVR("cv").fit(X[:150], y[:150])


def test_at_full_rank_the_linear_kernel_is_the_linear_machine():
    X, y = noisy(300)
    rough, linear = SVC(kernel="linear", rank=20, tol=1e-9), surefit.LinearSVC(tol=1e-12)
    np.testing.assert_allclose(rough.fit(X, y > 0).coef_, linear.fit(X, y > 0).coef_, atol=1e-5)


def test_a_solver_that_stops_short_says_so():
    with pytest.warns(ConvergenceWarning, match="after 20 steps"):
        assert SVR(max_iter=20).fit(*noisy(200)).optimality_gap_ > 0.1


def test_degenerate_tables():
    X, y = noisy(50)
    np.testing.assert_allclose(SVR().fit(X, np.full(50, 3.0)).predict(X), 3)
    assert SVC().fit(np.ones((9, 2)), [0] * 6 + [1] * 3).predict([[1, 1]]) == [0]
    far = SVC().fit(X, y > 0)
    assert far.decision_function(np.full((1, 5), 1e100)) == pytest.approx(far.intercept_)
    assert np.isfinite(SVC(kernel="poly").fit(X, y > 0).decision_function(1e20 * X)).all()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SVR(np.inf), "only a classifier"),
        (SVC(np.inf, rank=5), "solved exactly"),
        (SVC(0), "C=0"),
        (SVC(gamma=[]), "gamma="),
        (SVC(kernel="poly", degree=90, gamma=1e6), "overflow"),
    ],
)
def test_bad_settings_are_explained(model, message):
    X, y = noisy(30)
    with pytest.raises(InputError, match=message):
        model.fit(X, y > 0)


def test_saving_support_vectors_warns_through_every_wrapper(tmp_path):
    X, y = three_classes(90)
    for model in (
        SVC(),
        surefit.CalibratedClassifier(surefit.OneVsRestClassifier(SVC())),
        surefit.AutoClassifier("SVC"),
    ):
        with pytest.warns(UserWarning, match="training rows"):
            surefit.save(model.fit(X, y), tmp_path / "model")
        np.testing.assert_array_equal(surefit.load(tmp_path / "model").predict(X), model.predict(X))


@pytest.mark.parametrize(
    "options", [{}, {"C": 300}, {"tol": 1e-9}, {"kernel": "poly"}, {"kernel": "sigmoid"}]
)
def test_a_lone_row_scores_as_it_does_in_a_batch(options):
    X, y = three_classes(150)
    model = SVC(**options).fit(X, y)
    alone = np.vstack([model.decision_function(row[None]) for row in X[:20]])
    np.testing.assert_allclose(alone, model.decision_function(X)[:20], atol=1e-10)


def test_tuning_takes_a_splitter_or_the_splits_themselves():
    X, y = noisy(90)
    ways = KFold(3), list(KFold(3).split(X))
    first, second = (SVR("cv", cv=cv).fit(X, y).cv_results_["loss"] for cv in ways)
    np.testing.assert_array_equal(first, second)
    with pytest.raises(InputError, match="cv=1 is not valid"):
        SVR("cv", cv=1).fit(X, y)


@pytest.mark.parametrize("make", [SVC, SVR])
def test_badly_scaled_columns_with_a_large_C_are_solved_in_few_steps(make):
    X, y = noisy(400, 12)
    y = y + X[:, 4] + X[:, 9]
    X, y = X * np.logspace(-2, 3, 12), y if make is SVR else np.sign(y)
    model = make(100, "linear", standardize=False, max_iter=10**7).fit(X, y)
    fitted = X @ model.coef_[0] + model.intercept_
    slacks = np.maximum(0, np.abs(y - fitted) - 0.1 if make is SVR else 1 - y * fitted)
    primal = np.sum(model.coef_**2) / 2 + 100 * slacks.sum()
    assert dual_objective(model, X @ X.T, y) == pytest.approx(primal, rel=1e-4)

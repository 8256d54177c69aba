import numpy as np
import polars as pl
import pytest
import scipy.sparse
from scipy import integrate, special, stats
from sklearn import covariance, discriminant_analysis, naive_bayes

import surefit
from surefit import (
    BayesClassifier,
    InputError,
    LinearDiscriminantAnalysis,
    ModelFileError,
    NaiveBayes,
    QuadraticDiscriminantAnalysis,
)
from surefit.learners.bayes.densities import Distribution
from tests.support import needs_recent_scikit_learn

DISCRIMINANTS = [LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis]


def clouds(n_rows, n_columns, n_classes):
    """Synthetic Gaussian classes of unequal size, mean and covariance."""
    generator = np.random.default_rng(0)
    y = (n_classes * generator.random(n_rows) ** 1.3).astype(int)
    means, spreads = generator.uniform(1, 1.5, (2, n_classes, n_columns))
    mixing = np.eye(n_columns) + generator.normal(size=(n_columns, n_columns)) / n_columns
    return (generator.normal(size=(n_rows, n_columns)) * spreads[y] + 2 * means[y]) @ mixing, y


def assert_alike(ours, theirs, X, y, atol=1e-9):
    expected = theirs.fit(X.toarray() if scipy.sparse.issparse(X) else X, y)
    dense = X.toarray() if scipy.sparse.issparse(X) else X
    np.testing.assert_allclose(
        ours.fit(X, y).predict_proba(X), expected.predict_proba(dense), atol=atol
    )


@needs_recent_scikit_learn
@pytest.mark.parametrize("model", DISCRIMINANTS)
@pytest.mark.parametrize("shape", [(300, 4, 2), (300, 4, 3), (9000, 70, 3)])
@pytest.mark.parametrize("shrinkage", [None, 0.3])
def test_discriminants_match_scikit_learn(model, shape, shrinkage):
    X, y = clouds(*shape)
    X *= np.linspace(1, 4, shape[1])
    peer = getattr(discriminant_analysis, model.__name__)
    peer = peer(solver="eigen" if shrinkage else "svd", shrinkage=shrinkage)
    assert_alike(model(shrinkage=shrinkage, standardize=False), peer, X, y)


@needs_recent_scikit_learn
@pytest.mark.parametrize("model", DISCRIMINANTS)
def test_priors_and_sparse_input(model):
    X, y = clouds(300, 4, 3)
    peer = getattr(discriminant_analysis, model.__name__)(priors=[0.7, 0.2, 0.1])
    assert_alike(model(priors=[0.7, 0.2, 0.1]), peer, scipy.sparse.csr_array(X * (X > 2)), y)
    with pytest.raises(InputError, match="add up to 1"):
        model(priors=[0.5, 0.2, 0.1]).fit(X, y)


@needs_recent_scikit_learn
def test_automatic_shrinkage_is_the_oracle_approximating_one():
    X, y = clouds(80, 10, 2)
    peer = discriminant_analysis.QuadraticDiscriminantAnalysis(
        solver="eigen", covariance_estimator=covariance.OAS()
    )
    assert_alike(QuadraticDiscriminantAnalysis(shrinkage="auto", standardize=False), peer, X, y)


@pytest.mark.parametrize("model", DISCRIMINANTS)
def test_singular_covariances(model):
    X, y = clouds(300, 4, 3)
    padded = np.column_stack([X, X[:, 0] - X[:, 1], np.full(300, 0.1)])
    np.testing.assert_allclose(
        model().fit(padded, y).predict_proba(padded), model().fit(X, y).predict_proba(X), atol=1e-9
    )
    constant_in_each_class = np.column_stack([X, y])
    assert model().fit(constant_in_each_class, y).score(constant_in_each_class, y) == 1
    X, y = clouds(400, 200, 2)
    assert model().fit(X[:40], y[:40]).score(X[40:], y[40:]) > 0.85
    lone = np.arange(40) == 0
    assert np.isfinite(model().fit(X[:40], lone).predict_proba(X)).all()


@pytest.mark.parametrize(
    "model", [*(each(shrinkage="auto") for each in DISCRIMINANTS), NaiveBayes()]
)
def test_units_do_not_change_probabilities(model):
    X, y = clouds(300, 4, 3)
    X[:, 3] = X[:, 3] > 2.5
    rescaled = (X + np.array([1e6, 0, 0, 3])) * [1, 1e-100, 1e100, -2]
    found, expected = (model.fit(each, y).predict_proba(each) for each in (rescaled, X))
    np.testing.assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("shrinkage", [0.01, 0.4, 1.0])
def test_lda_on_more_columns_than_rows_matches_scikit_learn(n_classes, shrinkage):
    X, y = clouds(30, 90, n_classes)
    X *= np.linspace(1, 4, 90)
    peer = discriminant_analysis.LinearDiscriminantAnalysis("lsqr", shrinkage).fit(X, y)
    ours = LinearDiscriminantAnalysis(shrinkage=shrinkage, standardize=False).fit(X, y)
    np.testing.assert_allclose(
        ours.predict_proba(X[::-1] / 2 + X / 2), peer.predict_proba(X[::-1] / 2 + X / 2), atol=1e-7
    )


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("n_distinct", [3, 60])
def test_lda_on_few_weighted_rows_is_lda_on_their_repeats(standardize, n_distinct):
    """The repeats outnumber the columns. Three distinct columns need no shrinking."""
    X, y = clouds(20, n_distinct, 3)
    X, counts = np.column_stack([np.tile(X, 60 // n_distinct), np.ones(20)]), 3 + np.arange(20) % 4
    model = LinearDiscriminantAnalysis(standardize=standardize)
    expected = model.fit(X.repeat(counts, axis=0), y.repeat(counts)).decision_function(X)
    np.testing.assert_allclose(model.fit(X, y, counts).decision_function(X), expected, atol=1e-6)


@needs_recent_scikit_learn
def test_lda_with_many_classes_matches_scikit_learn():
    X, y = clouds(1500, 3, 50)
    assert_alike(
        LinearDiscriminantAnalysis(), discriminant_analysis.LinearDiscriminantAnalysis(), X, y
    )


def test_too_many_terms_for_a_covariance_are_refused():
    with pytest.raises(InputError, match="Use NaiveBayes"):
        LinearDiscriminantAnalysis().fit(scipy.sparse.eye_array(4, 50_000), [0, 1, 0, 1])


@pytest.mark.kernels
@pytest.mark.parametrize("n_classes", [2, 4])
def test_naive_bayes_matches_each_of_scikit_learns(n_classes):
    X, y = clouds(20_000, 12, n_classes)
    counts, csr = np.maximum(X - 2, 0).round(), scipy.sparse.csr_array
    for ours, theirs, table in [
        (NaiveBayes(), naive_bayes.GaussianNB(), X),
        (NaiveBayes(), naive_bayes.GaussianNB(), csr(X * (X > 2) - 4 * (X < 0))),
        (NaiveBayes(), naive_bayes.BernoulliNB(), 1.0 * (X > 2.5)),
        (NaiveBayes("bernoulli"), naive_bayes.BernoulliNB(), csr(counts)),
        (NaiveBayes(alpha=0.5), naive_bayes.MultinomialNB(alpha=0.5), csr(counts)),
        (NaiveBayes("multinomial"), naive_bayes.MultinomialNB(), counts),
        (NaiveBayes("categorical"), naive_bayes.CategoricalNB(), np.minimum(counts, 3)),
    ]:
        assert_alike(ours, theirs, table, y, atol=1e-7)


def test_a_rare_class_that_never_varies_in_a_column_takes_the_pooled_variance():
    generator = np.random.default_rng(0)
    y = np.arange(2000) < 50
    arrears = np.where(np.arange(2000) >= 1980, generator.exponential(size=2000), 0)
    model = NaiveBayes().fit(arrears[:, None], y)
    spreads = arrears[~y].std() * np.sqrt([1, 1950 / 2000])
    chances = [1950, 50] * stats.norm([arrears[~y].mean(), 0], spreads).pdf(0)
    np.testing.assert_allclose(model.predict_proba([[0.0]])[0], chances / chances.sum(), rtol=1e-7)


def test_naive_bayes_picks_a_distribution_for_each_column_and_skips_gaps(loans):
    notes = [
        f"{'late again' if late else 'all paid'} on day {row % 99} of {row % 7}"
        for row, late in enumerate(loans["default"] == "yes")
    ]
    X = loans.select(
        "income",
        "grade",
        dear=pl.col("rate") > 4,
        two=(pl.col("rate") > 3) * 5.0,
        note=pl.Series(notes),
    )
    y = loans["default"]
    model = NaiveBayes().fit(X, y)
    expected = {"income": "gaussian", "two": "bernoulli", "note": "multinomial"}
    assert model.distributions_ == expected | {"grade": "categorical", "dear": "bernoulli"}
    blanked = X.with_columns(income=np.nan, two=np.nan, grade=pl.lit("unseen"))
    fewer = NaiveBayes().fit(X["dear", "note"], y)
    np.testing.assert_allclose(model.decision_function(blanked), fewer.decision_function(X))
    known = loans.drop_nulls()
    with_gaps, without = (
        NaiveBayes(priors=[0.5, 0.5]).fit(each[["income"]], each["default"])
        for each in (loans, known)
    )
    np.testing.assert_allclose(with_gaps.predict_proba(known), without.predict_proba(known))


@pytest.mark.parametrize(
    ("distributions", "message"),
    [
        ({"incom": "gaussian"}, "Did you mean 'income'"),
        ({"grade": "gaussian"}, "is a category"),
        ({"debt": "multinomial"}, "cannot be negative"),
    ],
)
def test_an_impossible_distribution_is_refused(loans, distributions, message):
    with pytest.raises(InputError, match=message):
        NaiveBayes(distributions).fit(
            loans.select("income", "grade", debt=-pl.col("rate")), loans["default"]
        )


def test_two_unit_gaussians_two_apart_and_lda_approaches_their_floor():
    rule = BayesClassifier({"right": stats.norm(1), "left": stats.norm(-1)})
    floor = rule.bayes_error()
    assert abs(floor.value - special.ndtr(-1)) <= floor.precision <= 1e-9
    assert rule.predict([[-0.01], [0.01]]).tolist() == ["left", "right"]
    learned = LinearDiscriminantAnalysis().fit(*rule.sample(5000))
    assert 1 - learned.score(*rule.sample(200_000, 1)) == pytest.approx(floor.value, abs=0.003)


def test_the_error_of_odd_densities_matches_quadrature_and_a_plain_sum():
    densities, priors = [stats.norm(1, 2), stats.gamma(2), stats.uniform(0.5, 1)], [0.5, 0.3, 0.2]

    def right(x):
        return max(prior * each.pdf(x) for prior, each in zip(priors, densities, strict=True))

    expected = 1 - integrate.quad(right, -15, 40, points=[0, 0.5, 1.5], epsabs=1e-7, limit=200)[0]
    assert BayesClassifier(densities, priors).bayes_error().value == pytest.approx(
        expected, abs=1e-6
    )
    counts = [stats.poisson(2), stats.binom(10, 0.5)]
    expected = np.minimum(*(each.pmf(range(50)) for each in counts)).sum() / 2
    assert BayesClassifier(counts).bayes_error().value == pytest.approx(expected, abs=1e-12)


def test_a_simulated_error_is_within_its_stated_precision():
    spread, gap = np.array([[2, 0.5], [0.5, 1]]), np.array([1.0, -1.0])
    rule = BayesClassifier([stats.multivariate_normal(mean, spread) for mean in (0 * gap, gap)])
    found = rule.bayes_error(precision=1e-3)
    expected = special.ndtr(-np.sqrt(gap @ np.linalg.solve(spread, gap)) / 2)
    assert abs(found.value - expected) <= found.precision <= 1e-3
    with pytest.raises(InputError, match="billion draws"):
        rule.bayes_error(precision=1e-8)


def test_known_densities_skip_gaps_and_save_by_name(tmp_path):
    joint = stats.multivariate_t([0, 1], [[1, 0.5], [0.5, 2]], df=4)
    densities = {
        "b": [joint, stats.poisson(2)],
        "a": [stats.norm(), stats.expon(scale=2), stats.poisson(4)],
    }
    rule = BayesClassifier(densities, {"a": 0.2, "b": 0.8}).fit()
    X = np.array([[0.5, 1, 3], [0.5, np.nan, np.nan], [0, 1, -1]])
    odds = rule.decision_function(X)
    assert odds[1] == pytest.approx(np.log(4 * stats.t(4).pdf(0.5) / stats.norm.pdf(0.5)))
    assert odds[2] == pytest.approx(np.log(4))
    surefit.save(rule, tmp_path / "model")
    loaded = surefit.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.decision_function(X), odds)
    assert "expon(scale=2)" in repr(loaded)
    assert loaded.bayes_error(0.01) == rule.bayes_error(0.01)


def test_a_file_cannot_name_anything_but_a_distribution():
    with pytest.raises(ModelFileError, match="no known kind"):
        Distribution("describe", {"a": 1.0}).log_density(np.zeros((1, 1)))


@pytest.mark.parametrize(
    ("densities", "message"),
    [
        ([stats.norm, stats.norm], "parameters given"),
        ([stats.norm(0, -1), stats.norm()], "valid single numbers"),
        ([stats.norm(), stats.poisson(1)], "discrete in all classes"),
        ([stats.norm()], "two classes"),
    ],
)
def test_unusable_densities_are_refused(densities, message):
    with pytest.raises(InputError, match=message):
        BayesClassifier(densities).fit()

import itertools

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from surefit import GradientBoostingClassifier, GradientBoostingRegressor
from surefit.learners.boosting.trees import Trees
from surefit.runtime.run import Run
from surefit.table.views.binned import ROW_PADDING, binned_view
from tests.learners import slow_boosting
from tests.support import dataset_of, wavy

pytestmark = pytest.mark.kernels


def bins_of(X):
    return binned_view(dataset_of(X, np.zeros(len(X))), Run()).dense[:, : len(X)]


@given(st.integers(0, 999), st.integers(1, 200), st.sampled_from([(1, 1), (3, 1), (3, 3)]))
def test_replaying_splits_matches_walking_them(seed, n_rows, outputs_and_width):
    generator, (n_outputs, width) = np.random.default_rng(seed), outputs_and_width
    n_trees = 6 * n_outputs // width
    bins = generator.integers(0, 256, (3, n_rows + ROW_PADDING), np.uint8)
    splits = generator.integers(0, [1, 3, 256, 256, 2**32], (n_trees, 9, 5)).astype(np.uint32)
    splits[:, :, 0] = generator.integers(0, np.arange(1, 10), (n_trees, 9))
    splits[:, ::2, 4] = 0
    values = generator.normal(size=(n_trees, width, 10)).astype(np.float32)
    trees = Trees(splits, generator.integers(0, 10, n_trees), values, values[:, 0].copy())
    scores, expected = np.zeros((2, n_outputs, n_rows))
    trees.add_scores(bins, scores)
    for tree in range(n_trees):
        leaves = slow_boosting.walk(splits[tree, : trees.n_splits[tree]], bins[:, :n_rows])
        expected[tree * width % n_outputs :][:width] += values[tree][:, leaves]
    np.testing.assert_array_equal(scores, expected)
    alone = np.zeros((n_outputs, 1))
    trees.for_lone_row.add_scores(bins, alone)
    np.testing.assert_array_equal(alone, expected[:, :1])


@given(st.integers(0, 999), st.integers(1, 35), st.integers(1, 3))
def test_small_trees_match_the_twin_exactly(seed, n_columns, threads):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(generator.integers(100, 2500), n_columns)).round(seed % 3)
    y = X[:, -1] + np.abs(X[:, 0]) + generator.normal(size=len(X))
    X[generator.random(X.shape) < 0.1 * (seed % 2)] = np.nan
    weights = generator.uniform(0.5, 2, len(X))
    model = GradientBoostingRegressor(2, 0.5, 5, min_samples_leaf=7, n_jobs=threads)
    expected = slow_boosting.boost(bins_of(X), y, weights, False, 2, 5, 0.5, min_rows=7)
    np.testing.assert_allclose(model.fit(X, y, weights).predict(X), expected, atol=1e-5)
    trees, bins = model.model_.trees, bins_of(X)[model.model_.binned_numbers]
    leaves = slow_boosting.walk(trees.splits[0, : trees.n_splits[0]], bins)
    by_leaf = np.bincount(leaves, weights / weights.mean())
    np.testing.assert_allclose(trees.weights[0, : len(by_leaf)], by_leaf, rtol=1e-6)


@pytest.mark.parametrize(
    "trap", ["one huge outlier", "heavy tails", "rare events", "uneven weights"]
)
def test_integer_gradients_stay_within_one_percent_of_floats(trap):
    X, signal = wavy(6000, 4)
    generator, weights, is_binary = np.random.default_rng(1), np.ones(6000), trap == "rare events"
    y = signal + generator.standard_t(1.2 if trap == "heavy tails" else 50, 6000)
    if trap == "one huge outlier":
        y[0] = 1e7
    elif trap == "uneven weights":
        weights = generator.lognormal(0, 3, 6000)
    elif is_binary:
        y = (y > np.quantile(y, 0.995)).astype(float)
    model = (GradientBoostingClassifier if is_binary else GradientBoostingRegressor)(60, 0.2, 6)
    model.fit(X, y, weights)
    ours = model.decision_function(X) if is_binary else model.predict(X)
    twin = slow_boosting.boost(bins_of(X), y, weights, is_binary, 60, 6, 0.2)

    def loss(scores):
        # The outlier's own error would drown out any harm done to the other rows.
        each = np.logaddexp(0, scores) - y * scores if is_binary else (scores - y) ** 2
        return np.average(each[1:], weights=weights[1:])

    assert loss(ours) <= 1.01 * loss(twin)


@given(st.integers(0, 999))
def test_the_best_set_of_levels_matches_brute_force(seed):
    generator = np.random.default_rng(seed)
    level = np.arange(3500) % 7
    y = generator.normal(size=7)[level] + generator.normal(size=3500)
    X = pl.DataFrame({"level": np.array(list("abcdefg"))[level]})
    fitted = GradientBoostingRegressor(1, 1.0, 2, l2_regularization=0).fit(X, y).predict(X)
    sides = (np.array(bits)[level] for bits in itertools.product([False, True], repeat=7))
    errors = [y[s].var() * s.sum() + y[~s].var() * (~s).sum() for s in sides if 0 < s.mean() < 1]
    assert np.sum((fitted - y) ** 2) == pytest.approx(min(errors))


@pytest.mark.parametrize("early_stopping", [False, True])
def test_sparse_input_gives_the_trees_of_dense_input(early_stopping):
    generator = np.random.default_rng(0)
    X = generator.integers(-3, 6, (3000, 40)) * (generator.random((3000, 40)) < 0.15)
    y = X[:, 0] - X[:, 1] * (X[:, 2] == 0) + generator.normal(size=3000)
    model = GradientBoostingRegressor(20, max_leaf_nodes=8, early_stopping=early_stopping)
    sparse = scipy.sparse.csc_matrix(X)
    np.testing.assert_allclose(
        model.fit(sparse, y).predict(sparse), model.fit(X, y).predict(X), atol=0.05
    )


@pytest.mark.parametrize(("n_counts", "threads"), [(0, 1), (0, 3), (7, 1), (7, 3)])
def test_sparse_indicators_give_the_trees_of_dense_ones(n_counts, threads):
    generator = np.random.default_rng(0)
    X = 1.0 * (generator.random((4000, 101)) < 0.2)
    X[:, 50 : 50 + n_counts] *= generator.integers(-1, 3, (4000, n_counts))
    X[:, 1] += n_counts
    y = X @ generator.normal(size=101) + 3 * X[:, 1] * X[:, -1] + generator.normal(size=4000)
    sparse = scipy.sparse.csr_array(X)
    sparse.data[::50] = 0
    model, X = GradientBoostingRegressor(10, max_leaf_nodes=8, n_jobs=threads), sparse.toarray()
    np.testing.assert_allclose(model.fit(sparse, y).predict(sparse), model.fit(X, y).predict(X))


@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
def test_a_split_sees_its_share_of_the_features(container):
    X = np.random.default_rng(0).integers(0, 2, (400, 20))
    model = GradientBoostingRegressor(400, 1e-6, 2, max_features=0.25).fit(container(X), X[:, 0])
    _, n_chosen = np.unique(model.model_.trees.splits[:, 0, 1], return_counts=True)
    assert n_chosen[0] / 400 == pytest.approx(0.25, abs=0.06)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((30_000, 3), {}),
        ((3000, 40), {"subsample": 0.6, "max_features": 0.3}),
        ((3000, 40), {"random_thresholds": True, "early_stopping": True}),
        ((3000, 9), {"vector_leaves": True, "max_depth": 3}),
    ],
)
def test_the_model_is_the_same_on_any_number_of_threads(shape, options):
    X, signal = wavy(*shape)
    y = np.digitize(signal, [-0.5, 0.5])
    models = [GradientBoostingClassifier(15, n_jobs=n, **options).fit(X, y) for n in (1, 2, 5)]
    for model in models[1:]:
        np.testing.assert_array_equal(model.predict_proba(X), models[0].predict_proba(X))
    np.testing.assert_array_equal(models[0].predict_proba(X[7:8]), models[0].predict_proba(X)[7:8])
    assert models[0].score(X, y) > 0.5


@pytest.mark.parametrize("loss", ["squared_error", "quantile"])
def test_monotone_constraints_hold_everywhere(loss):
    X, signal = wavy(3000, 3)
    table = pl.DataFrame(X, schema=["up", "down", "free"])
    model = GradientBoostingRegressor(loss=loss, monotonic_cst={"up": 1, "down": -1})
    model.fit(table, signal + X[:, 0] - X[:, 1])
    for column, direction in ((0, 1), (1, -1)):
        grid = np.repeat(X[:50], 80, axis=0)
        grid[:, column] = np.tile(np.linspace(-4, 4, 80), 50)
        steps = direction * np.diff(model.predict(grid).reshape(50, 80))
        assert steps.min() >= 0
        assert steps.sum(axis=1).min() > 1

"""Growing single trees. All data here is synthetic, or a textbook's."""

import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from sklearn import tree as peer

import surefit
from surefit import DecisionTreeClassifier, DecisionTreeRegressor
from surefit.core.errors import ModelFileError
from tests.learners.slow_trees import awkward, best_gain, gain
from tests.support import wavy

TASKS = [(0, "variance"), (2, "gini"), (2, "entropy"), (4, "gini"), (4, "entropy")]


def tree_for(n_classes, criterion, library=surefit, **options):
    if n_classes:
        return library.DecisionTreeClassifier(criterion=criterion, **options)
    return library.DecisionTreeRegressor(**options)


@pytest.mark.kernels
@pytest.mark.parametrize(("n_classes", "criterion"), TASKS)
def test_every_split_is_the_best_by_brute_force(n_classes, criterion):
    for seed in range(5):
        frame, y, weights = awkward(seed, 60, n_classes)
        model = tree_for(n_classes, criterion, max_depth=2).fit(frame, y, weights)
        paths, tree = model.decision_path(frame).toarray() > 0, model.model_
        assert (paths.sum(axis=0) == tree.n_rows).all()
        for node in tree.splits:
            rows = paths[:, node]
            found = gain(paths[rows, tree.first_children[node]], y[rows], weights[rows], criterion)
            assert found == pytest.approx(
                best_gain(frame.filter(rows), y[rows], weights[rows], criterion)
            )


@pytest.mark.kernels
def test_leaf_size_is_kept_to_and_costs_no_more_than_it_must():
    frame, y, weights = awkward(1, 80, 4)
    stump = DecisionTreeClassifier(max_depth=1, min_samples_leaf=35).fit(frame, y, weights)
    found = gain(stump.apply(frame), y, weights, "gini")
    assert found == pytest.approx(best_gain(frame, y, weights, "gini", least_rows=35))
    deep = DecisionTreeClassifier(min_samples_leaf=4, min_samples_split=11).fit(frame, y).model_
    assert deep.n_rows.min() >= 4 and deep.n_rows[deep.splits].min() >= 11


@pytest.mark.parametrize(("n_classes", "criterion"), TASKS)
@pytest.mark.parametrize(
    "options",
    [
        {"max_depth": 5},
        {"max_leaf_nodes": 20},
        {"min_impurity_decrease": 0.003},
        {"ccp_alpha": 0.004},
        {"min_weight_fraction_leaf": 0.05},
    ],
    ids=lambda options: next(iter(options)),
)
def test_cart_and_its_pruning_path_equal_scikit_learns(n_classes, criterion, options):
    X, signal = wavy(1500)
    generator = np.random.default_rng(1)
    # Uneven weights and large leaves make every best gain unique.
    X, weights, signal = (
        X.astype(np.float32),
        generator.uniform(1, 2, 1500),
        signal + generator.normal(size=1500),
    )
    y = signal.argsort().argsort() * n_classes // 1500 if n_classes else signal
    ours, theirs = (
        tree_for(n_classes, criterion, library, min_samples_leaf=25, **options)
        for library in (surefit, peer)
    )
    tree, expected = ours.fit(X, y, weights).model_, theirs.fit(X, y, weights).tree_
    is_split = expected.feature >= 0
    assert sorted(
        zip(tree.features[tree.splits], tree.thresholds[tree.splits], strict=True)
    ) == sorted(zip(expected.feature[is_split], expected.threshold[is_split], strict=True))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-12)
    path, expected_path = (
        model.cost_complexity_pruning_path(X, y, weights) for model in (ours, theirs)
    )
    np.testing.assert_allclose(path.ccp_alphas, expected_path.ccp_alphas, atol=1e-12)
    np.testing.assert_allclose(path.impurities, expected_path.impurities, atol=1e-12)
    assert path.n_leaves[-1] == 1


@pytest.mark.kernels
def test_a_full_tree_equals_scikit_learns_on_its_training_rows():
    X, y = wavy(500)
    ours, theirs = DecisionTreeRegressor().fit(X, y), peer.DecisionTreeRegressor().fit(X, y)
    assert (ours.predict(X) == y).all()
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())


@pytest.mark.kernels
@pytest.mark.parametrize("algorithm", ["cart", "id3", "c4.5"])
def test_sparse_and_dense_give_the_same_tree(algorithm):
    X = wavy(300, 8)[0]
    X *= np.random.default_rng(0).random(X.shape) < 0.3
    X[:, 4] = 0
    dense, sparse = (
        DecisionTreeClassifier(algorithm).fit(table, X[:, 0] > X[:, 1] ** 2 - X[:, 2])
        for table in (X, scipy.sparse.csr_array(X))
    )
    assert dense.get_n_leaves() > 2 and dense.rules() == sparse.rules()
    assert (dense.apply(X[::-1]) == sparse.apply(scipy.sparse.csr_array(X[::-1]))).all()


@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
def test_of_equal_gains_the_widest_gap_wins(container):
    side, close, apart = [0, 0, 1, 1, 1, 1], [3, 4, 1, 2, 5, 6], [-1, 5, 1, 2, 3, 4]
    X = container(np.column_stack([side, close, apart]))
    tree = DecisionTreeClassifier().fit(X, [0, 1, 2, 2, 2, 2]).model_
    assert tree.features[tree.splits].tolist() == [0, 2]


def test_timestamps_a_second_apart_and_neighbouring_floats_are_separated():
    for X in (
        1_700_000_000.0 + np.arange(6),
        1 + np.arange(6) * np.finfo(float).eps,
        np.arange(6) * 3e307,
    ):
        y = np.arange(6) % 2
        assert (DecisionTreeClassifier().fit(X[:, None], y).predict(X[:, None]) == y).all()


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_the_targets_unit_and_origin_do_not_matter(scale, shift):
    X, y = wavy(200)
    plain, moved = (
        DecisionTreeRegressor(max_depth=4).fit(X, each) for each in (y, y * scale + shift)
    )
    assert (plain.apply(X) == moved.apply(X)).all()


@pytest.mark.kernels
def test_many_levels_are_split_as_a_set():
    codes = np.random.default_rng(0).integers(0, 200, 3000)
    frame = pl.DataFrame({"shop": [f"s{code}" for code in codes]})
    rules = DecisionTreeClassifier().fit(frame, codes % 2).rules()
    assert [rule.conditions[0].count("'s") for rule in rules] == [100, 100]
    assert DecisionTreeClassifier().fit(frame, codes % 3).get_n_leaves() == 3
    assert DecisionTreeClassifier("id3").fit(frame, codes % 3).get_n_leaves() == 200


def test_the_route_of_missing_and_unseen_values():
    frame = pl.DataFrame({"x": [1.0, 2, 3, 4, 5], "kind": list("aabbb")})
    y, strange = [0, 0, 1, 1, 1], pl.DataFrame({"x": [np.nan], "kind": ["new"]})
    for name in frame.columns:
        assert DecisionTreeClassifier().fit(frame.select(name), y).predict_proba(
            strange
        ).tolist() == [[0, 1]]
        with_gap = pl.concat([frame, frame.clear(1)]).select(name)
        assert DecisionTreeClassifier().fit(with_gap, [*y, 0]).predict(strange) == [0]
    for algorithm in ("id3", "c4.5"):
        model = DecisionTreeClassifier(algorithm, pruning=None).fit(frame.select("kind"), y)
        np.testing.assert_allclose(model.predict_proba(strange), [[0.4, 0.6]])


@pytest.mark.kernels
@pytest.mark.parametrize("options", [{}, {"max_leaf_nodes": 25}])
def test_c45_shares_rows_out_the_same_way_in_training_and_prediction(options):
    frame, y, _ = awkward(3, 1500, 3)
    model = DecisionTreeClassifier("c4.5", pruning=None, **options).fit(frame, y)
    paths, tree = model.decision_path(frame), model.model_
    assert 10 < model.get_n_leaves() <= options.get("max_leaf_nodes", 1500) and paths.data.min() < 1
    np.testing.assert_allclose(paths.sum(axis=0), tree.weights)
    np.testing.assert_allclose(
        paths.T @ np.eye(3)[y], tree.averages_seen * tree.weights[:, None], atol=1e-9
    )
    np.testing.assert_allclose(model.predict_proba(frame).sum(axis=1), 1)


def test_gain_ratio_passes_over_a_column_that_nearly_names_the_rows():
    y = np.arange(40) // 20
    frame = pl.DataFrame(
        {
            "pair": [f"p{row // 2}" for row in range(40)],
            "hint": np.where(np.arange(40) < 19, "a", "b"),
            "noise": np.where(np.arange(40) % 3, "c", "d"),
        }
    )
    assert DecisionTreeClassifier("id3").fit(frame, y).rules()[0].conditions == ("pair is 'p0'",)
    assert DecisionTreeClassifier("c4.5").fit(frame, y).rules()[0].conditions == ("hint is 'a'",)


def test_a_tree_thousands_of_levels_deep_fits_saves_loads_and_prints(tmp_path):
    X, y = np.arange(3000.0)[:, None], np.arange(3000) % 2
    surefit.save(DecisionTreeClassifier().fit(X, y), tmp_path / "deep")
    model = pickle.loads(pickle.dumps(surefit.load(tmp_path / "deep")))
    assert model.get_depth() == 2999 and (model.predict(X) == y).all()
    assert len(repr(model.rules()).splitlines()) == 3000
    assert model.decision_path(X[[0, -1]]).sum(axis=1).max() == 3000
    assert len(model.plot().layout.annotations) == 127
    assert model.cost_complexity_pruning_path(X, y).n_leaves[0] == 3000


def test_class_weights_equal_row_weights():
    X, signal = wavy(300)
    y = np.where(signal > 1, "rare", "common")
    by_class = DecisionTreeClassifier(max_depth=3, class_weight={"rare": 5}).fit(X, y)
    by_row = DecisionTreeClassifier(max_depth=3).fit(X, y, 1 + 4 * (y == "rare"))
    assert by_class.rules() == by_row.rules()


def test_smoothing_draws_a_leaf_toward_its_parent():
    model = DecisionTreeClassifier(smoothing=2).fit(np.arange(4.0)[:, None], [0, 0, 0, 1])
    np.testing.assert_allclose(model.predict_proba([[0.0], [3.0]])[:, 1], [0.5 / 5, 1.5 / 3])


@pytest.mark.parametrize(
    "name",
    ["first_children", "n_children", "defaults", "first_routes", "n_routes", "depths", "routes"],
)
@pytest.mark.parametrize("change", [-50, 50])
def test_a_damaged_tree_is_refused(name, change):
    tree = DecisionTreeRegressor(max_depth=3).fit(*awkward(4, 100, 0)).model_
    with pytest.raises(ModelFileError):
        replace(tree, **{name: getattr(tree, name) + change})


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (DecisionTreeClassifier("id3", criterion="gini"), "use entropy"),
        (DecisionTreeRegressor(pruning="error_based"), "is for classes"),
    ],
)
def test_settings_that_conflict_are_named(model, message):
    with pytest.raises(surefit.InputError, match=message):
        model.fit([[0], [1]], [0, 1])

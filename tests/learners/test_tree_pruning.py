"""Pruning, against every subtree in turn. All data here is synthetic."""

import itertools

import numpy as np
import polars as pl
import pytest
from scipy import stats

from surefit import DecisionTreeClassifier, DecisionTreeRegressor, InputError
from surefit.learners.model import predictions
from surefit.learners.trees import pruning
from surefit.learners.trees.fit import fit_reference_tree, grow_tree
from surefit.learners.trees.rules import rule_lines
from surefit.learners.trees.settings import TreeClassifierSettings, TreeSettings
from surefit.runtime.run import Run
from tests.learners.slow_trees import awkward
from tests.support import dataset_of


def grown(n_classes, algorithm="cart", **options):
    frame, y, weights = awkward(3, 300, n_classes)
    data = dataset_of(frame, y, n_classes, weights)
    settings = (
        TreeClassifierSettings(algorithm, **options) if n_classes else TreeSettings(**options)
    )
    return grow_tree(data.take(np.arange(200)), settings, Run(1)), data.take(np.arange(200, 300))


@pytest.mark.parametrize(("n_classes", "algorithm"), [(0, "cart"), (3, "cart"), (3, "id3")])
def test_the_loss_at_each_alpha_is_that_of_the_pruned_tree(n_classes, algorithm):
    tree, held_out = grown(n_classes, algorithm, max_depth=5)
    ends, path = pruning.weakest_links(tree, Run(1))
    truth = np.eye(n_classes)[held_out.target] if n_classes else held_out.target
    errors = (
        predictions(tree.cut(ends <= alpha), held_out.features, n_classes, Run(1)) - truth
        for alpha in path.ccp_alphas
    )
    expected = [np.sum(held_out.weights @ each**2) for each in errors]
    np.testing.assert_allclose(
        pruning.loss_by_alpha(tree, held_out, path.ccp_alphas, Run(1)), expected
    )


@pytest.mark.parametrize("algorithm", ["cart", "id3"])
def test_reduced_error_pruning_finds_the_smallest_of_the_best_subtrees(algorithm):
    tree, held_out = grown(3, algorithm, max_leaf_nodes=9)

    def judged(subtree):
        wrong = subtree.averages(held_out.features, Run(1)).argmax(axis=1) != held_out.target
        return round(held_out.weights @ wrong, 9), subtree.n_nodes

    nodes = np.arange(tree.n_nodes)
    choices = itertools.product([False, True], repeat=len(tree.splits))
    best = min(judged(tree.cut(np.isin(nodes, tree.splits[list(cut)]))) for cut in choices)
    assert judged(pruning.by_reduced_error(tree, held_out, Run(1))) == best


def test_error_based_pruning_on_a_subtree_that_gains_one_row():
    frame, y = pl.DataFrame({"vote": ["n"] * 6 + ["y"] * 8 + ["u"] * 2}), [0] * 14 + [1] * 2

    def estimate(n_rows, n_wrong, confidence):
        return n_rows * stats.beta.ppf(1 - confidence, n_wrong + 1, n_rows - n_wrong)

    assert estimate(6, 0, 0.25) == pytest.approx(6 * (1 - 0.25 ** (1 / 6)))
    outcomes = set()
    for confidence in (0.5, 0.25, 0.1, 0.01):
        stays = sum(estimate(n, 0, confidence) for n in (6, 8, 2)) < estimate(16, 2, confidence)
        model = DecisionTreeClassifier("c4.5", confidence=confidence).fit(frame, y)
        assert model.get_n_leaves() == (3 if stays else 1)
        outcomes.add(stays)
    assert outcomes == {False, True}


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
@pytest.mark.parametrize(
    ("options", "most_leaves"),
    [({"ccp_alpha": "cv"}, 4), ({"pruning": "mdl"}, 4), ({"pruning": "reduced_error"}, 60)],
)
def test_pruning_finds_the_signal_and_drops_the_noise(kind, options, most_leaves):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(1000, 4))
    truth = (X[:, 0] > 0) & (X[:, 1] > -0.5)
    noise = generator.normal(size=1000) * 0.35
    y = truth + noise if kind is DecisionTreeRegressor else (truth + noise > 0.5).astype(int)
    model = kind(**options).fit(X, y)
    assert 3 <= model.get_n_leaves() <= most_leaves < kind().fit(X, y).get_n_leaves()
    assert np.mean((model.predict(X) > 0.5) == truth) > 0.97
    assert (model.ccp_alpha_ > 0) == ("ccp_alpha" in options)


def test_cross_validation_keeps_groups_together():
    generator = np.random.default_rng(0)
    groups = np.arange(600) // 6
    X, y = generator.normal(size=(100, 3))[groups], generator.normal(size=100)[groups]
    model = DecisionTreeRegressor(ccp_alpha="cv")
    assert model.fit(X, y).get_n_leaves() > 50 > 5 > model.fit(X, y, groups=groups).get_n_leaves()


@pytest.mark.parametrize("n_classes", [0, 2])
def test_the_reference_tree_is_short(loans, n_classes):
    y = (loans["default"] == "yes") if n_classes else loans["rate"]
    data = dataset_of(loans.drop("default", "rate"), y, n_classes)
    tree = fit_reference_tree(data, Run(1))
    lines = rule_lines(tree, data.features.schema, ["no", "yes"][:n_classes])
    assert 2 <= len(lines) <= 8 and all(line.startswith("if ") for line in lines)
    assert any("income" in line for line in lines) and not any("branch" in line for line in lines)


def test_rows_that_cannot_be_split_are_refused_rather_than_pruned_to_a_leaf():
    X = np.arange(40.0)[:, None]
    with pytest.raises(InputError, match="only one group"):
        DecisionTreeRegressor(ccp_alpha="cv").fit(X, X[:, 0], groups=np.zeros(40))

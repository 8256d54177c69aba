"""The multi-layer perceptron as users meet it. All data is synthetic."""

import warnings
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from sklearn import neural_network
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

import surefit
from surefit import InputError, MLPClassifier, MLPRegressor
from surefit.auto.portfolio import neural as portfolio
from surefit.core.errors import ModelFileError
from surefit.core.splits import SplitRule
from surefit.learners.neural.fit import fit_network
from surefit.learners.neural.settings import NetworkSettings
from surefit.runtime.run import Run, Stopped
from tests.support import dataset_of, wavy

X, Y = wavy(1500)
X_NEW, Y_NEW = wavy(500, seed=1)


def small(cls=MLPRegressor, **options):
    return cls(**{"hidden_layer_sizes": (32, 32), "max_iter": 30} | options)


def test_parameters_are_counted_and_summarised():
    model = MLPRegressor((64, 64), max_iter=1, numeric_bins=0).fit(*wavy(600, 10))
    assert model.n_parameters_ == 4929 == sum(a.size for a in model.coefs_ + model.intercepts_)
    assert repr(model.summary()).splitlines() == [
        "layer     units  parameters",
        "input        10           0  10 dense terms",
        "hidden 1     64         704  relu",
        "hidden 2     64       4,160  relu",
        "output        1          65  linear",
        "total                 4,929",
    ]
    assert model.set_params(batch_norm=True).fit(*wavy(600, 10)).n_parameters_ == 4929 + 128


@pytest.mark.parametrize("seed", range(5))
def test_two_hidden_units_learn_xor(seed):
    corners, parity = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
    model = MLPClassifier(2, "tanh", learning_rate_init=0.05, max_iter=300, dropout=0)
    model.set_params(random_state=seed).fit(corners, parity)
    assert model.n_parameters_ == 9
    np.testing.assert_allclose(model.predict_proba(corners)[:, 1], parity, atol=0.1)


def test_more_starts_keep_the_lowest_loss():
    rows, amounts = X[:200], Y[:200]
    plain, stopping = (
        [
            MLPRegressor(3, max_iter=9, early_stopping=stops, n_init=count).fit(rows, amounts)
            for count in (1, 3, 12)
        ]
        for stops in (False, True)
    )
    training = [np.mean((model.predict(rows) - amounts) ** 2) for model in plain]
    for losses in (training, [model.validation_loss_.min() for model in stopping]):
        assert losses == sorted(losses, reverse=True)
        assert losses[-1] < losses[0]


def test_a_network_that_is_not_narrow_has_one_start():
    auto, one = (MLPRegressor(5, max_iter=3, n_init=count).fit(X, Y) for count in ("auto", 1))
    np.testing.assert_array_equal(auto.predict(X), one.predict(X))


@pytest.mark.parametrize(("solver", "theirs"), [("adam", "adam"), ("momentum", "sgd")])
def test_full_batch_training_follows_scikit_learn_from_the_same_weights(solver, theirs):
    rows, classes = X[:200], np.digitize(Y[:200], [-0.5, 0.5])
    alike = {"hidden_layer_sizes": (70, 9), "activation": "tanh", "alpha": 0.5, "beta_2": 0.999}
    alike |= {"batch_size": 200, "learning_rate_init": 0.01}
    ours = MLPClassifier(solver=solver, dropout=0, weight_decay=0, standardize=False, **alike)
    ours.set_params(max_iter=1).fit(rows, classes)
    peer = neural_network.MLPClassifier(solver=theirs, nesterovs_momentum=False, **alike)
    peer.partial_fit(rows, classes, classes=[0, 1, 2])
    del peer._optimizer
    peer.coefs_ = [weights.astype(float) for weights in ours.coefs_]
    peer.intercepts_ = [biases.astype(float) for biases in ours.intercepts_]
    for step in range(1, 41):
        # scikit-learn adds epsilon before Adam's correction, rather than after.
        getattr(peer, "_optimizer", peer).epsilon = 1e-8 * np.sqrt(1 - 0.999**step)
        ours.partial_fit(rows, classes)
        peer.partial_fit(rows, classes)
    assert ours.loss_curve_[-1] < 0.95 * ours.loss_curve_[0]
    np.testing.assert_allclose(ours.predict_proba(X_NEW), peer.predict_proba(X_NEW), atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        *({"solver": solver} for solver in ("sgd", "momentum", "rmsprop", "adam")),
        *({"learning_rate": shape} for shape in ("linear", "exponential", "constant")),
        {"batch_norm": True},
        {"activation": "leaky_relu"},
        {"activation": "tanh"},
    ],
    ids=str,
)
def test_each_way_of_training_learns_a_curved_target(options):
    assert MLPRegressor((48, 48), max_iter=60, **options).fit(X, Y).score(X_NEW, Y_NEW) > 0.85


@pytest.mark.parametrize("batch_norm", [False, True])
def test_a_team_of_threads_trains_the_same_network(batch_norm):
    words = scipy.sparse.random_array((1500, 300), density=0.02, format="csr", rng=0)
    model = MLPRegressor((130, 130), max_iter=2, batch_size=200, batch_norm=batch_norm)
    for table in (X, words):
        one, three = (model.set_params(n_jobs=n).fit(table, Y).model_.parameters for n in (1, 3))
        np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize("average", [False, True])
def test_early_stopping_keeps_the_best_epoch_on_the_latest_rows(average):
    noisy = (Y + 2 * np.random.default_rng(0).normal(size=1500) > 0).astype(int)
    times = np.arange(1500)[::-1]
    model = MLPClassifier(n_iter_no_change=4, average=average).fit(X, noisy, times=times)
    assert model.n_iter_ == len(model.validation_loss_) == model.best_epoch_ + 4
    assert model.best_epoch_ == 1 + model.validation_loss_.argmin()
    held = SplitRule(times=times).holdout(noisy, 0.1).test
    assert held.max() < 200
    kept_loss = log_loss(noisy[held], model.predict_proba(X[held]))
    assert kept_loss == pytest.approx(model.validation_loss_.min(), rel=1e-6)
    training, validation = model.plot().data
    np.testing.assert_array_equal(training.y, model.loss_curve_)
    np.testing.assert_array_equal(validation.y, model.validation_loss_)


@pytest.mark.parametrize("n_rows", [30, 90])
def test_a_tiny_table_does_not_make_it_overconfident(n_rows):
    losses = []
    for seed in range(5):
        rows, signal = wavy(n_rows + 500, 10, seed)
        model = MLPClassifier().fit(rows[:n_rows], signal[:n_rows] > 0)
        losses.append(log_loss(signal[n_rows:] > 0, model.predict_proba(rows[n_rows:])))
    assert np.mean(losses) < 1.1 * np.log(2)


def test_units_of_columns_and_targets_do_not_matter():
    model = small(max_iter=5)
    expected, curve = model.fit(X, Y).predict(X_NEW), model.loss_curve_
    units = 2.0 ** np.array([-600, -20, 0, 40, 900])
    model.fit(X * units, Y * 2.0**200)
    np.testing.assert_array_equal(model.predict(X_NEW * units), expected * 2.0**200)
    np.testing.assert_array_equal(model.loss_curve_, curve * 2.0**400)


def test_outliers_in_a_column_spoil_neither_the_fit_nor_their_own_predictions():
    spoiled = X.copy()
    spoiled[::100, 1], spoiled[1::100, 0] = 1e300, -1e12
    model = small(max_iter=60).fit(spoiled, Y)
    assert model.score(X_NEW, Y_NEW) > 0.8
    assert np.abs(model.predict(spoiled)).max() < 20


def test_a_robust_loss_does_not_take_a_wild_target_for_divergence():
    wild = Y.copy()
    wild[::500] = 1e9
    with warnings.catch_warnings(action="error"):
        assert small(loss="absolute_error", max_iter=60).fit(X, wild).score(X_NEW, Y_NEW) > 0.75


def test_quantiles_counts_and_several_targets():
    generator = np.random.default_rng(0)
    noisy, counts = Y + generator.normal(size=1500), generator.poisson(50 * np.exp(X[:, 0] / 2))
    upper = small(loss="quantile", quantile=0.9).fit(X, noisy).predict(X)
    assert (noisy <= upper).mean() == pytest.approx(0.9, abs=0.03)
    assert small(loss="poisson").fit(X, counts).score(X_NEW, 50 * np.exp(X_NEW[:, 0] / 2)) > 0.9
    both = small(max_iter=60).fit(X, np.column_stack([1e6 * Y, 1e-6 * X[:, 3]]))
    assert both.score(X_NEW, np.column_stack([1e6 * Y_NEW, 1e-6 * X_NEW[:, 3]])) > 0.85


@pytest.mark.parametrize("value", [0.0, 1e-9, -7e12])
def test_a_constant_target_is_predicted_exactly(value):
    predicted = small(max_iter=3).fit(X, np.full(1500, value)).predict(X_NEW)
    np.testing.assert_allclose(predicted, value, rtol=1e-14)


def test_embeddings_learn_levels_and_gaps_are_informative():
    generator = np.random.default_rng(0)
    level, effect, is_gap = (
        generator.integers(0, 100, 3000),
        generator.normal(size=100),
        generator.random(3000) < 0.3,
    )
    table = pl.DataFrame(
        {
            "shop": [f"s{number}" for number in level],
            "size": np.where(is_gap, np.nan, generator.normal(size=3000)),
        }
    )
    amounts = effect[level] + 2 * is_gap
    model = small().fit(table[:2500], amounts[:2500])
    assert model.score(table[2500:], amounts[2500:]) > 0.95
    assert "800  2 dense terms, 9 knots, 8 embedded values" in model.summary()
    unseen = model.predict(pl.DataFrame({"shop": ["new"], "size": [0.0]}))
    assert unseen[0] == pytest.approx(effect.mean(), abs=0.5)


@pytest.mark.parametrize("n_rows", [20, 1500])
@pytest.mark.parametrize("solver", ["sgd", "momentum", "adam"])
def test_divergence_is_recovered_from_and_reported(solver, n_rows):
    with pytest.warns(ConvergenceWarning, match="diverged"):
        model = small(solver=solver, learning_rate_init=1e4, max_iter=100).fit(
            X[:n_rows], Y[:n_rows]
        )
    assert all(np.isfinite(weights).all() for weights in model.coefs_)
    assert model.score(X[:n_rows], Y[:n_rows]) > 0.4


def test_partial_fit_learns_a_stream_and_resumes_exactly_from_a_file(tmp_path):
    labels = np.array(["low", "mid", "high"])
    classes, new_classes = (labels[np.digitize(each, [-0.5, 0.5])] for each in (Y, Y_NEW))
    model = MLPClassifier((48, 48), learning_rate_init=0.01)
    model.partial_fit(X[classes == "low"], classes[classes == "low"], classes=labels)
    for start in np.tile(np.arange(0, 1500, 300), 10):
        model.partial_fit(X[start : start + 300], classes[start : start + 300])
    assert model.score(X_NEW, new_classes) > 0.8
    assert model.n_iter_ == 51
    surefit.save(model, tmp_path / "model")
    resumed = surefit.load(tmp_path / "model").partial_fit(X, classes)
    expected = model.partial_fit(X, classes).predict_proba(X_NEW)
    np.testing.assert_array_equal(resumed.predict_proba(X_NEW), expected)
    with pytest.raises(InputError, match="'other', but the classes"):
        model.partial_fit(X[:1], ["other"])
    with pytest.raises(InputError, match="cannot change"):
        model.set_params(hidden_layer_sizes=5).partial_fit(X, classes)
    np.testing.assert_array_equal(model.predict_proba(X_NEW), expected)


def test_weights_compare_across_calls_of_partial_fit():
    def change(weight):
        model = small(solver="sgd", weight_decay=0, learning_rate_init=1e-3).partial_fit(X, Y)
        before = model.intercepts_[-1]
        return model.partial_fit(X[:1], [9.0], sample_weight=[weight]).intercepts_[-1] - before

    assert change(3.0) == pytest.approx(3 * change(1.0), rel=1e-3)


def test_a_fit_wraps_up_or_stops_when_told_to():
    data = dataset_of(X, Y)
    model = fit_network(data, NetworkSettings(), Run(1).wrapping_up_in(0))
    assert model.caveat == "Time ran out in epoch 1."
    assert np.isfinite(model.scores(data.features, Run(1))).all()
    with pytest.raises(Stopped):
        fit_network(data, NetworkSettings(), Run(1, deadline=0))


def test_the_quick_candidate_bounds_its_work(monkeypatch):
    asked = []
    monkeypatch.setattr(
        portfolio, "fit_network", lambda data, _, __, visits: asked.append((data.n_rows, visits))
    )
    quick = next(each for each in portfolio.CANDIDATES if "default" in each.efforts)
    for n_rows in (200_000, 400_000):
        quick.fit(dataset_of(*wavy(n_rows)), quick.settings, Run(1))
    assert asked[0] == asked[1]
    assert asked[0][0] < 200_000
    assert "too many" in quick.objection(
        dataset_of(scipy.sparse.eye_array(30_000), np.ones(30_000))
    )


def test_the_comparison_can_pick_a_network(loans):
    model = surefit.train(loans, target="default", models=["mlp"], folds=2, keep="best")
    assert model.leaderboard_.winner.family == "mlp"


@pytest.mark.parametrize(
    ("options", "table", "message"),
    [
        ({"hidden_layer_sizes": ()}, X, "hidden_layer_sizes"),
        ({"hidden_layer_sizes": (8, 0)}, X, "hidden_layer_sizes"),
        ({"hidden_layer_sizes": (65_536,) * 20}, X, "more than is free"),
        ({"activation": "gelu"}, X, "takes 'relu'"),
        ({"dropout": 1.0}, X, "dropout=1.0"),
        ({"batch_norm": True, "batch_size": 1}, X, "more than 1 sample"),
        ({"loss": "poisson"}, X, "none below 0"),
        ({"standardize": False}, X * 1e60, "too large"),
        ({}, scipy.sparse.csr_array(X * 1e60), "too large"),
    ],
)
def test_bad_input_is_refused_clearly(options, table, message):
    with pytest.raises(InputError, match=message):
        MLPRegressor(**options).fit(table, Y)


def test_an_unsound_model_is_refused():
    model = small(max_iter=1).fit(X, Y).model_
    shape, encoder = model.architecture, model.encoder
    for spoil in (
        lambda: replace(model, parameters=model.parameters[:-1]),
        lambda: replace(model, parameters=model.parameters * np.nan),
        lambda: replace(
            model, architecture=replace(shape, n_plain_inputs=shape.n_plain_inputs - 1)
        ),
        lambda: replace(model, architecture=replace(shape, n_outputs=2)),
        lambda: replace(model, encoder=replace(encoder, n_sparse_terms=3)),
        lambda: replace(shape, hidden=(-1,)),
        lambda: replace(encoder, knotted=encoder.knotted + 1),
        lambda: replace(encoder, knots=encoder.knots + np.inf),
    ):
        with pytest.raises(ModelFileError):
            spoil()

"""The network's kernels against NumPy and finite differences, on synthetic data."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import scipy.sparse

from surefit.learners.neural import plan
from surefit.learners.neural.fit import fit_network
from surefit.learners.neural.kernels import blocks, products
from surefit.learners.neural.kernels.network import USUAL
from surefit.learners.neural.settings import NetworkRegressorSettings
from surefit.learners.neural.training import Trainer
from surefit.runtime.run import Run
from tests.learners.slow_network import ACTIVATIONS, SlowNetwork, mean_loss, unpack
from tests.support import dataset_of

pytestmark = pytest.mark.kernels

N_ROWS = 150


@pytest.mark.parametrize("n_rows", [1, 37, 64])
def test_blocks_multiply_and_transpose_as_matrices_do(n_rows):
    generator = np.random.default_rng(0)
    left, right, result = generator.integers(-3, 4, (3, 64, 64)).astype(np.float32)
    row_masks, column_masks = generator.integers(0, 2**63, (2, 64), np.uint64)
    products.mark_rows(left.ravel(), n_rows, row_masks)
    products.mark_columns(row_masks, column_masks)
    expected = result.copy()
    expected[:n_rows] += left[:n_rows] @ right
    products.multiply(left.ravel(), row_masks, n_rows, right.ravel(), result.ravel(), True)
    np.testing.assert_array_equal(result, expected)
    cells = result.ravel()
    products.multiply_transposed(left.ravel(), column_masks, 64, right.ravel(), cells, False, cells)
    np.testing.assert_array_equal(result, left[:n_rows].T @ right[:n_rows])
    blocks.transpose(left.ravel(), result.ravel())
    np.testing.assert_array_equal(result, left.T)


def mixed_data(n_classes=0, n_targets=1):
    """Numbers with gaps and outliers, small and large categories, sparse terms and weights."""
    generator = np.random.default_rng(1)
    numbers = {f"x{number}": generator.standard_t(2, N_ROWS) for number in range(5)}
    numbers["x0"][::9] = np.nan
    levels = {
        f"c{count}": np.char.add("level", generator.integers(0, count, N_ROWS).astype(str))
        for count in (3, 45, 50)
    }
    target = generator.gamma(2.0, size=(N_ROWS, n_targets)).squeeze()
    if n_classes:
        target = generator.permutation(N_ROWS) % n_classes
    weights = generator.uniform(1, 5, N_ROWS)
    data = dataset_of(pl.DataFrame(numbers | levels), target, n_classes, weights)
    sparse = scipy.sparse.random_array((N_ROWS, 40), density=0.1, format="csr", rng=generator)
    return replace(data, features=replace(data.features, sparse=sparse))


def dropout_factors(trainer, share):
    """What dropout multiplied each unit by in the last batch, read from its zeros."""
    tiles = trainer._tiles.signals.blocks.reshape(-1, len(trainer._errors.totals), 64, 64)
    factors = {}
    for number, layer in enumerate(trainer._network.layers[1:-1], start=1):
        own = tiles[layer["strip"] :][: layer["n_strips"], :, : trainer._tile_rows]
        values = own.transpose(1, 2, 0, 3).reshape(-1, 64 * layer["n_strips"])
        factors[number] = (values[:N_ROWS, : layer["width"]] != 0) / (1 - share)
    return factors


def check_one_step(data, **options):
    """A step of plain SGD at a rate of 1 is minus the gradient of the slow network's objective."""
    usual = {"hidden_layer_sizes": (70, 66, 5), "dropout": 0.0, "numeric_bins": 9, "max_iter": 2}
    settings = NetworkRegressorSettings(**usual | options)
    # A little training moves the embeddings, knots and gains away from their special first values.
    model, run = fit_network(data, settings, Run(1)), Run(1)
    shape, examples = model.architecture, model.objective.examples(data)
    decay = settings.weight_decay or 0.0
    plain = replace(settings, solver="sgd", learning_rate_init=1.0, weight_decay=decay)
    rules = plan.rules_for(plain, 1, 1, seed=5)
    trainer = Trainer(shape, model.parameters, rules, N_ROWS, run)
    loss = trainer.learn(model.encoder.encode(data.features, run), examples, np.arange(N_ROWS))
    before, after = unpack(shape, model.parameters), unpack(shape, trainer.parameters)
    slow = SlowNetwork(model, data.features)
    factors = dropout_factors(trainer, settings.dropout) if settings.dropout else None

    def data_loss(arrays):
        return mean_loss(examples, slow.scores(arrays, is_training=True, dropout_factors=factors))

    def objective(arrays):
        matrices = (array for array in arrays.values() if array.ndim == 2)
        squares = sum((matrix**2).sum() for matrix in matrices)
        return data_loss(arrays) + (settings.alpha / N_ROWS + decay) / 2 * squares

    assert loss == pytest.approx(data_loss(before), rel=1e-5)
    for layer, (mean, variance) in slow.moments.items():
        np.testing.assert_allclose(after["mean", layer], mean, atol=1e-5)
        np.testing.assert_allclose(after["variance", layer], variance * 150 / 149, rtol=1e-4)
    generator = np.random.default_rng(2)
    for key, array in before.items():
        if key[0] in ("mean", "variance") or not array.size:
            continue
        gradient = array - after[key]
        for direction in generator.normal(size=(3, *array.shape)):
            up, down = (objective(before | {key: array + h * direction}) for h in (1e-7, -1e-7))
            # Subtracting float32 parameters rounds each cell of the gradient.
            tolerance = 1e-4 * np.linalg.norm(gradient) + 3e-7 * np.linalg.norm(array) + 1e-8
            assert (gradient * direction).sum() == pytest.approx((up - down) / 2e-7, abs=tolerance)
    predicted = model.objective.predictions(slow.scores(before))
    np.testing.assert_allclose(model.scores(data.features, run), predicted, rtol=1e-4, atol=2e-5)
    return factors


@pytest.mark.parametrize("batch_norm", [False, True])
@pytest.mark.parametrize("dropout", [0.0, 0.3])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_gradients_of_each_activation(activation, dropout, batch_norm):
    check_one_step(mixed_data(2), activation=activation, dropout=dropout, batch_norm=batch_norm)


@pytest.mark.parametrize("batch_norm", [False, True])
@pytest.mark.parametrize("n_classes", [3, 16, 17, 70])
def test_gradients_of_softmax(n_classes, batch_norm):
    check_one_step(mixed_data(n_classes), hidden_layer_sizes=(20, 130), batch_norm=batch_norm)


@pytest.mark.parametrize("n_targets", [1, 3])
@pytest.mark.parametrize(
    "loss", ["squared_error", "absolute_error", "huber", "quantile", "poisson"]
)
def test_gradients_of_each_regression_loss(loss, n_targets):
    check_one_step(mixed_data(0, n_targets), loss=loss, quantile=0.8, hidden_layer_sizes=9)


@pytest.mark.parametrize(
    "options",
    [{"alpha": 7.0}, {"weight_decay": 0.2}, {"embedding_size": 0}, {"embedding_size": 70}],
)
def test_gradients_of_penalties_and_embeddings(options):
    check_one_step(mixed_data(), **options)


@pytest.mark.parametrize("batch_norm", [False, True])
def test_gradients_of_wide_dense_inputs_whose_product_is_turned(batch_norm):
    generator = np.random.default_rng(3)
    data = dataset_of(generator.normal(size=(N_ROWS, 185)), generator.normal(size=N_ROWS), 0)
    check_one_step(data, numeric_bins=0, dropout=0.3, batch_norm=batch_norm)


def mostly_one_value():
    """Columns that are mostly one value, then one that is not, and one whose value is large."""
    generator = np.random.default_rng(4)
    usual = np.float32([*generator.uniform(-2, 2, 98), 0.5, 40])
    is_usual = generator.random((N_ROWS, 100)) < np.where(np.arange(100) == 98, 0.05, 0.7)
    table = np.where(is_usual, usual, generator.normal(size=is_usual.shape))
    return dataset_of(table, generator.normal(size=N_ROWS), 0), [*usual[:98], 0, 0]


@pytest.mark.parametrize("options", [{}, {"batch_norm": True}, {"numeric_bins": 0}], ids=str)
def test_gradients_of_inputs_that_travel_without_their_usual_values(options):
    check_one_step(mostly_one_value()[0], standardize=False, **options)


def test_usual_values_are_found_and_outlast_averaging_exactly():
    data, expected = mostly_one_value()
    settings = NetworkRegressorSettings(max_iter=40, early_stopping=True, standardize=False)
    model = fit_network(replace(data, target=data.features.numbers[:, 0]), settings, Run(1))
    assert model.record.best_epoch > 10
    found = model.architecture.unit_values(model.parameters, 0, USUAL)
    np.testing.assert_array_equal(found, expected)


def test_dropout_silences_its_share_of_units_independently():
    factors = check_one_step(mixed_data(), activation="tanh", dropout=0.25)
    dropped = np.hstack([factors[1], factors[2]]) == 0
    assert dropped.mean() == pytest.approx(0.25, abs=0.01)
    assert len(np.unique(dropped, axis=0)) == N_ROWS
    assert np.abs(np.corrcoef(dropped.T) - np.eye(136)).max() < 0.4


def test_many_steps_follow_the_weights_that_the_last_one_left():
    """The transposed copies are kept up to date, rather than only made at the start."""
    data, run = mixed_data(3), Run(1)
    settings = NetworkRegressorSettings((70, 130), solver="sgd", dropout=0.0, max_iter=1)
    model = fit_network(data, settings, run)
    rows = model.encoder.encode(data.features, run), model.objective.examples(data)
    rules = plan.rules_for(settings, 1, None, seed=0)
    unbroken, restarted = (
        Trainer(model.architecture, model.parameters, rules, 50, run) for _ in range(2)
    )
    unbroken.learn(*rows, np.arange(N_ROWS))
    for batch in np.arange(N_ROWS).reshape(3, 50):
        restarted.learn(*rows, batch)
        restarted.restart_from(restarted.parameters.copy())
    np.testing.assert_array_equal(unbroken.parameters, restarted.parameters)

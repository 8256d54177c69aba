import numpy as np
import pytest

from surefit.learners.optimisers import (
    OPTIMISERS,
    SCHEDULES,
    Optimiser,
    Schedule,
    descend,
    rate_at,
)

pytestmark = pytest.mark.kernels


def textbook_steps(name, weights, all_gradients, rate, decay):
    velocity, squares = np.zeros((2, len(weights)))
    for count, gradients in enumerate(all_gradients, start=1):
        squares = 0.95 * squares + 0.05 * gradients**2
        if name == "sgd":
            direction = gradients
        elif name == "momentum":
            direction = velocity = 0.8 * velocity + gradients
        elif name == "rmsprop":
            direction = gradients / (np.sqrt(squares) + 1e-3)
        else:
            velocity = 0.8 * velocity + 0.2 * gradients
            spread = np.sqrt(squares / (1 - 0.95**count))
            direction = velocity / (1 - 0.8**count) / (spread + 1e-3)
        weights = weights - rate * (direction + decay * weights)
        yield weights


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-14), (np.float32, 5e-6)])
@pytest.mark.parametrize("decay", [0.0, 0.3])
@pytest.mark.parametrize("name", OPTIMISERS)
def test_steps_follow_the_textbook_formula(name, decay, dtype, tolerance):
    weights, *all_gradients = np.random.default_rng(0).normal(size=(21, 77)).astype(dtype)
    expected = textbook_steps(
        name, weights.astype(float), np.array(all_gradients, float), 0.05, decay
    )
    optimiser = Optimiser(OPTIMISERS[name], 0.8, 0.95, 1e-3)
    velocity, squares = np.zeros((2, len(weights)), dtype)
    for step, (gradients, wanted) in enumerate(zip(all_gradients, expected, strict=True)):
        descend(optimiser, step, 0.05, decay, weights, gradients, velocity, squares)
        np.testing.assert_allclose(weights, wanted, rtol=0, atol=tolerance)


def test_averages_of_an_idle_weight_reach_zero_without_turning_subnormal():
    weights, gradients, velocity, squares = np.ones((4, 9), np.float32)
    gradients[:] = 0
    optimiser = Optimiser(OPTIMISERS["adam"], 0.5, 0.5)
    for step in range(200):
        descend(optimiser, step, 0.01, 0.0, weights, gradients, velocity, squares)
        assert velocity[0] == 0 or velocity[0] >= np.finfo(np.float32).tiny
    assert not velocity.any()
    assert not squares.any()


STEPS = np.arange(40)
SHAPES = {
    "constant": np.ones(40),
    "invscaling": (STEPS + 1) ** -0.5,
    "exponential": 0.01 ** (STEPS / 40),
    "linear": 1 - STEPS / 40,
    "cosine": (1 + np.cos(np.pi * STEPS / 40)) / 2,
}


@pytest.mark.parametrize("name", SCHEDULES)
def test_schedules_follow_their_formula(name):
    schedule = Schedule(SCHEDULES[name], 0.2, 40)
    rates = [rate_at(schedule, step) for step in STEPS]
    np.testing.assert_allclose(rates, 0.2 * SHAPES[name], rtol=1e-12)
    assert 0 < rate_at(schedule, 1000) <= rates[-1]

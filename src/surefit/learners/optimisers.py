"""First-order optimisers and learning-rate schedules, as kernels that other kernels can call.

    optimiser, schedule = Optimiser(OPTIMISERS["adam"]), Schedule(SCHEDULES["cosine"], 0.01, 500)
    velocity, squares = np.zeros((2, len(weights)), weights.dtype)
    for step in range(500):
        rate = rate_at(schedule, step)
        descend(optimiser, step, rate, 0.0, weights, gradient_at(weights), velocity, squares)

Every weight is updated by itself, so any slice of the four arrays can be stepped on its own.
"""

import math
from typing import Any, Literal, NamedTuple, get_args

from surefit.runtime.kernel import Array, kernel, unsigned

OptimiserName = Literal["sgd", "momentum", "rmsprop", "adam"]
SGD, MOMENTUM, RMSPROP, ADAM = range(4)
OPTIMISERS = {name: kind for kind, name in enumerate(get_args(OptimiserName))}

ScheduleName = Literal["constant", "invscaling", "exponential", "linear", "cosine"]
CONSTANT, INVERSE_SCALING, EXPONENTIAL, LINEAR, COSINE = range(5)
SCHEDULES = {name: kind for kind, name in enumerate(get_args(ScheduleName))}

_LAST_EXPONENTIAL_SHARE = 0.01
# The averages of a weight that gets no gradient would decay into subnormal numbers, which many
# processors handle a hundred times more slowly.
_NEGLIGIBLE = 1e-30


class Optimiser(NamedTuple):
    """Which update rule, in a form that kernels accept.

    `momentum` is the share of the velocity that a step keeps (Adam's β₁), and `square_memory` the
    share of the mean squared gradient (Adam's β₂, RMSProp's ρ).
    """

    kind: int
    momentum: float = 0.9
    square_memory: float = 0.999
    epsilon: float = 1e-8


class Schedule(NamedTuple):
    """The learning rate over time, from `rate` at the first step.

    INVERSE_SCALING divides it by the root of step + 1. Over `n_steps`, EXPONENTIAL falls to a
    hundredth, and LINEAR and COSINE fall towards zero; later steps keep the last rate.
    """

    kind: int
    rate: float
    n_steps: int


@kernel
def rate_at(schedule: Schedule, step: int) -> float:
    """The learning rate of a step, counted from 0."""
    rate, progress = schedule.rate, min(step, schedule.n_steps - 1) / schedule.n_steps
    if schedule.kind == INVERSE_SCALING:
        return rate / math.sqrt(step + 1.0)
    if schedule.kind == EXPONENTIAL:
        return rate * math.pow(_LAST_EXPONENTIAL_SHARE, progress)
    if schedule.kind == LINEAR:
        return rate * (1 - progress)
    if schedule.kind == COSINE:
        return rate * math.cos(math.pi / 2 * progress) ** 2
    return rate


@kernel(inline=True)
def _flushed(value: Any, zero: Any, negligible: Any) -> Any:
    return zero if abs(value) < negligible else value


@kernel(reorder=True)
def descend(
    optimiser: Optimiser,
    step: int,
    rate: float,
    decay: float,
    weights: Array,
    gradients: Array,
    velocity: Array,
    squares: Array,
) -> None:
    """Move the weights against their gradients, in place and in their own precision.

    The arrays are flat and equally long, and `velocity` and `squares` start as zeros at step 0.
    `decay` is decoupled, as in AdamW: the weights first shrink by the share `rate * decay`. For
    SGD that equals an L2 penalty. With other rules, add such a penalty to the gradients instead.
    """
    real = weights.dtype.type
    zero, negligible = real(0), real(_NEGLIGIBLE)
    kept, stride = real(max(0.0, 1 - rate * decay)), real(rate)
    momentum, memory = real(optimiser.momentum), real(optimiser.square_memory)
    positions = range(unsigned(len(weights)))
    if optimiser.kind == SGD:
        for at in positions:
            weights[at] = kept * weights[at] - stride * gradients[at]
    elif optimiser.kind == MOMENTUM:
        for at in positions:
            velocity[at] = _flushed(momentum * velocity[at] + gradients[at], zero, negligible)
            weights[at] = kept * weights[at] - stride * velocity[at]
    else:
        # RMSProp is Adam without momentum and without the corrections for starting at zero.
        fresh, fresh_square = real(1), real(1 - optimiser.square_memory)
        square_correction = 1.0
        if optimiser.kind == ADAM:
            fresh = real(1 - optimiser.momentum)
            square_correction = math.sqrt(1 - math.pow(optimiser.square_memory, step + 1.0))
            stride = real(rate * square_correction / (1 - math.pow(optimiser.momentum, step + 1.0)))
        else:
            momentum = zero
        epsilon = real(optimiser.epsilon * square_correction)
        for at in positions:
            gradient = gradients[at]
            mean = _flushed(momentum * velocity[at] + fresh * gradient, zero, negligible)
            square = memory * squares[at] + fresh_square * gradient * gradient
            square = _flushed(square, zero, negligible)
            velocity[at], squares[at] = mean, square
            weights[at] = kept * weights[at] - stride * mean / (math.sqrt(square) + epsilon)

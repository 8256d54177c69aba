"""The activations and dropout, on a block of a hidden layer."""

from typing import Any, Literal

import numpy as np

from surefit.learners.neural.kernels.blocks import SIDE, first_lanes, line_of, set_line
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.maths import exp, scramble
from surefit.runtime.simd import select

Activation = Literal["relu", "leaky_relu", "tanh", "logistic"]
RELU, LEAKY_RELU, TANH, LOGISTIC = range(4)
_ZERO, _ONE, _TWO = np.float32(0), np.float32(1), np.float32(2)
_LEAK = np.float32(0.01)


@kernel(inline=True)
def activate(block: Array, n_rows: int, n_units: int, bias: Any, activation: int) -> None:
    """Turn weighted sums into the units' values. Padding beyond `n_units` stays zero."""
    floor = np.float32(0 if activation == RELU else -np.inf)
    for row in range(n_rows):
        set_line(block, row, max(line_of(block, row) + bias, floor))
    cells = range(unsigned(n_rows * SIDE))
    if activation == LEAKY_RELU:
        for cell in cells:
            block[cell] *= select(block[cell] > _ZERO, _ONE, _LEAK)
    elif activation != RELU:
        # tanh(x) is 2 σ(2x) - 1.
        stretch = _TWO if activation == TANH else _ONE
        for cell in cells:
            block[cell] = stretch / (_ONE + exp(-stretch * block[cell])) - (stretch - _ONE)
        if n_units < SIDE:
            for row in range(n_rows):
                set_line(block, row, first_lanes(line_of(block, row), n_units))


@kernel
def drop(block: Array, n_rows: int, share: float, key: int) -> None:
    threshold, boost = np.uint32(share * 2.0**32), np.float32(1 / (1 - share))
    for cell in range(unsigned(n_rows * SIDE)):
        block[cell] *= select(scramble(key, cell) < threshold, _ZERO, boost)


@kernel
def through_activation(
    values: Array, n_rows: int, activation: int, dropout: float, deltas: Array
) -> None:
    """Each activation's slope follows from its value, and a dropped unit's value is zero."""
    kept = np.float32(1 - dropout)
    boost = _ONE / kept
    if activation == RELU:
        for row in range(n_rows):
            set_line(deltas, row, select(line_of(values, row) > 0, line_of(deltas, row) * boost, 0))
        return
    for cell in range(unsigned(n_rows * SIDE)):
        value = values[cell] * kept
        slope = select(activation == TANH, _ONE - value * value, value * (_ONE - value))
        slope = select(activation == LEAKY_RELU, select(value > _ZERO, _ONE, _LEAK), slope)
        deltas[cell] *= select((value == _ZERO) & (kept < _ONE), _ZERO, slope * boost)

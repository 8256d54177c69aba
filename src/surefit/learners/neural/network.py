"""A network's layers, and where each of its parameters lies in one flat float32 array.

Layer 0 is the inputs and the last is the outputs. A layer's units are cut into strips of 64, and
the last strip is padded with zeros that stay zero. The flat array holds, in this order:

    blocks      the weights from one strip to another, as (source, unit); but as (unit, source)
                into the outputs, which are usually too few to fill a line
    units       for each strip, a line each of BIAS, GAIN, MEAN and VARIANCE; batch normalisation
                uses the last three
    embeddings  a few inputs for each level of a large category
    sparse      for each other sparse term, its weights into the first hidden layer
"""

from functools import cached_property
from typing import Literal, NamedTuple, get_args

import numpy as np

from surefit.core.stored import require, stored
from surefit.learners.neural.blocks import BLOCK, SIDE, aligned
from surefit.runtime.kernel import Array, kernel

Activation = Literal["relu", "leaky_relu", "tanh", "logistic"]
RELU, LEAKY_RELU, TANH, LOGISTIC = range(4)
LEAK = np.float32(0.01)

BIAS, GAIN, MEAN, VARIANCE = range(4)
STRIP_CELLS = 4 * SIDE
VARIANCE_FLOOR = 1e-5

_LAYER = np.dtype([(name, np.int64) for name in ("width", "strip", "n_strips", "block")])


class Network(NamedTuple):
    """An architecture and its parameters, as kernels take them.

    blocks, units: views of those sections of the parameters, a block or a strip to a row.
    layers: each one's width, first strip, number of strips, and first block of incoming weights.
    level_inputs: for each embedded level, the first input that it sets.
    """

    parameters: Array
    blocks: Array
    units: Array
    layers: Array
    activation: int
    normalises: bool
    units_at: int
    embeddings_at: int
    sparse_at: int
    embedding_size: int
    level_inputs: Array


@kernel(inline=True)
def strip_width(width: int, strip: int) -> int:
    """How many of a layer's units its strip number `strip` holds."""
    return min(SIDE, width - strip * SIDE)


@kernel(inline=True)
def first_learned_strip(network: Network, layer: int) -> int:
    """Where a layer begins to need derivatives. Of the inputs, only the embeddings do."""
    if layer > 0:
        return 0
    has_levels = len(network.level_inputs) > 0
    return int(network.level_inputs[0] // SIDE if has_levels else network.layers[0].n_strips)


@kernel(inline=True)
def follows_wide_inputs(network: Network, layer: int) -> bool:
    """Whether the layer's sources can have many more cells that are not zero than it has."""
    return layer == 1 and bool(network.layers[0].width > 3 * SIDE // 4)


@stored
class Architecture:
    """
    n_plain_inputs: the inputs that come before the embeddings.
    level_counts: the levels of each embedded category. They are the first sparse terms.
    n_sparse: the sparse terms after those.
    """

    n_plain_inputs: int
    level_counts: tuple[int, ...]
    embedding_size: int
    n_sparse: int
    hidden: tuple[int, ...]
    n_outputs: int
    activation: Activation
    normalises: bool

    def __post_init__(self) -> None:
        positive = (*self.level_counts, *self.hidden, self.n_outputs)
        sizes = (*positive, self.n_plain_inputs, self.embedding_size, self.n_sparse)
        require(all(type(size) is int and 0 <= size < 2**31 for size in sizes), "a size is wrong")
        require(self.hidden and min(positive) > 0, "a layer is empty")
        require(self.embedding_size or not self.level_counts, "an embedding is empty")
        require(self.activation in get_args(Activation), "an activation is of no known kind")

    @property
    def widths(self) -> tuple[int, ...]:
        n_inputs = self.n_plain_inputs + len(self.level_counts) * self.embedding_size
        return n_inputs, *self.hidden, self.n_outputs

    @cached_property
    def _strips(self) -> list[int]:
        return [max(1, -(-width // SIDE)) for width in self.widths]

    @property
    def n_strips(self) -> int:
        return sum(self._strips)

    @cached_property
    def _first_blocks(self) -> list[int]:
        firsts = [0, 0]
        for sources, units in zip(self._strips, self._strips[1:], strict=False):
            firsts.append(firsts[-1] + sources * units)
        return firsts

    @property
    def n_blocks(self) -> int:
        return self._first_blocks[-1]

    @cached_property
    def _sections(self) -> tuple[int, int, int, int]:
        """Where the blocks, the units, the embeddings and the sparse weights end."""
        blocks = self.n_blocks * BLOCK
        units = blocks + self.n_strips * STRIP_CELLS
        embeddings = units + -(-sum(self.level_counts) * self.embedding_size // SIDE) * SIDE
        return blocks, units, embeddings, embeddings + self.n_sparse * self._strips[1] * SIDE

    @property
    def n_cells(self) -> int:
        """The length of the flat array, padding included."""
        return self._sections[-1]

    @property
    def layer_parameters(self) -> list[int]:
        """How many parameters each layer learns. Those of the inputs are the embeddings."""
        counts = [sum(self.level_counts) * self.embedding_size]
        for layer, width in enumerate(self.widths[1:], start=1):
            n_sources = self.widths[layer - 1] + self.n_sparse * (layer == 1)
            has_gain = self.normalises and layer <= len(self.hidden)
            counts.append((n_sources + 1 + has_gain) * width)
        return counts

    def network(self, parameters: Array) -> Network:
        first_strips = np.cumsum([0, *self._strips])
        layers = zip(self.widths, first_strips, self._strips, self._first_blocks, strict=False)
        inputs = self.n_plain_inputs + self.embedding_size * np.arange(len(self.level_counts))
        return Network(
            parameters,
            parameters[: self._sections[0]].reshape(-1, BLOCK),
            parameters[self._sections[0] : self._sections[1]].reshape(-1, STRIP_CELLS),
            np.array(list(layers), _LAYER),
            get_args(Activation).index(self.activation),
            bool(self.normalises),
            *self._sections[:3],
            self.embedding_size,
            inputs.repeat(self.level_counts).astype(np.int64),
        )

    def _grid(self, parameters: Array, layer: int) -> Array:
        """A view of the weights into a layer, as (source strip, source, unit strip, unit)."""
        first, stop = self._first_blocks[layer : layer + 2]
        grid = parameters[first * BLOCK : stop * BLOCK].reshape(self._strips[layer], -1, SIDE, SIDE)
        return grid.transpose((1, 2, 0, 3) if layer <= len(self.hidden) else (1, 3, 0, 2))

    def weights(self, parameters: Array, layer: int) -> Array:
        """A copy of the weights into a layer, as (sources, units)."""
        padded = self._grid(parameters, layer).reshape(self._strips[layer - 1] * SIDE, -1)
        return padded[: self.widths[layer - 1], : self.widths[layer]].copy()

    def set_weights(self, parameters: Array, layer: int, weights: Array) -> None:
        grid = self._grid(parameters, layer)
        padded = np.zeros((len(grid) * SIDE, self._strips[layer] * SIDE), np.float32)
        padded[: len(weights), : weights.shape[1]] = weights
        grid[:] = padded.reshape(grid.shape)

    def _units(self, parameters: Array, layer: int) -> Array:
        strips = parameters[self._sections[0] : self._sections[1]].reshape(-1, 4, SIDE)
        return strips[sum(self._strips[:layer]) :][: self._strips[layer]]

    def unit_values(self, parameters: Array, layer: int, which: int) -> Array:
        """A copy of each unit's BIAS, GAIN, MEAN or VARIANCE."""
        return self._units(parameters, layer)[:, which].flatten()[: self.widths[layer]]

    def set_unit_values(self, parameters: Array, layer: int, which: int, values: Array) -> None:
        self._units(parameters, layer)[:, which].flat[: self.widths[layer]] = values

    def embeddings(self, parameters: Array) -> Array:
        """A view of the embeddings, as (levels, inputs)."""
        shape = sum(self.level_counts), self.embedding_size
        return parameters[self._sections[1] :][: shape[0] * shape[1]].reshape(shape)

    def sparse_weights(self, parameters: Array) -> Array:
        """A view of the sparse terms' weights, as (terms, units)."""
        table = parameters[self._sections[2] :].reshape(self.n_sparse, self._strips[1] * SIDE)
        return table[:, : self.hidden[0]]

    def initial_parameters(self, n_dense: int, base: Array, seed: int | list[int]) -> Array:
        """Glorot's uniform weights, around output biases of `base`.

        What only some rows reach starts at zero, so that a level, word or knot that training
        seldom sees adds no noise. That is all inputs after the first `n_dense`, but embeddings,
        whose weights must be there for a gradient to pass.
        """
        generator, parameters = np.random.default_rng(seed), aligned(self.n_cells)
        for layer, width in enumerate(self.widths[1:], start=1):
            n_sources = self.widths[layer - 1]
            n_idle = self.n_plain_inputs - n_dense if layer == 1 else 0
            bound = np.sqrt(6 / (n_sources - n_idle + width))
            weights = (2 * generator.random((n_sources, width), np.float32) - 1) * np.float32(bound)
            weights[n_dense : n_dense + n_idle] = 0
            self.set_weights(parameters, layer, weights)
            biases = generator.uniform(-bound, bound, width) if layer <= len(self.hidden) else base
            if layer == 1 and not n_dense:
                # With only zeros coming in, a ReLU whose bias is negative would never learn.
                biases = np.abs(biases)
            self.set_unit_values(parameters, layer, BIAS, biases)
            for which in (GAIN, VARIANCE):
                self.set_unit_values(parameters, layer, which, np.ones(width))
        return parameters

"""A network's layers, and where their parameters lie in the array that the kernels take."""

import itertools
from functools import cached_property
from typing import get_args

import numpy as np

from surefit.core.stored import require, stored
from surefit.learners.neural.kernels.activations import Activation
from surefit.learners.neural.kernels.blocks import BLOCK, SIDE
from surefit.learners.neural.kernels.network import LAYER, LINK, STRIP_CELLS, Network
from surefit.runtime.kernel import Array

# More outputs than this are faster as a product that skips zeros, though it fills whole lines.
_MOST_OUTPUTS_BY_UNIT = 16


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

    @property
    def n_terms(self) -> int:
        """The sparse terms, embedded or not."""
        return sum(self.level_counts) + self.n_sparse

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

    def _lies_by_unit(self, layer: int) -> bool:
        return layer > len(self.hidden) and self.n_outputs <= _MOST_OUTPUTS_BY_UNIT

    @cached_property
    def _layers(self) -> Array:
        layers = np.zeros(len(self.widths), LAYER)
        layers["width"], layers["n_strips"] = self.widths, self._strips
        layers["strip"], layers["block"] = (
            np.cumsum([0, *self._strips[:-1]]),
            self._first_blocks[:-1],
        )
        layers["lies_by_unit"][-1] = self._lies_by_unit(len(layers) - 1)
        layers["n_fixed"][0] = self.n_plain_inputs // SIDE if self.level_counts else self._strips[0]
        return layers

    def links(self) -> Array:
        """A LINK for each block."""
        links = np.zeros(self.n_blocks, LINK)
        for below, layer in itertools.pairwise(self._layers):
            strips, sources = np.indices((layer["n_strips"], below["n_strips"])).reshape(2, -1)
            own, by_unit = links[layer["block"] :][: len(strips)], layer["lies_by_unit"]
            own["source"], own["strip"] = below["strip"] + sources, layer["strip"] + strips
            n_left = layer["width"] - SIDE * strips if by_unit else below["width"] - SIDE * sources
            own["lies_by_unit"], own["n_lines"] = by_unit, np.minimum(n_left, SIDE)
            mirrors = layer["block"] + sources * layer["n_strips"] + strips
            own["mirror"] = np.where(by_unit | (sources < below["n_fixed"]), -1, mirrors)
        return links

    def network(self, parameters: Array) -> Network:
        inputs = self.n_plain_inputs + self.embedding_size * np.arange(len(self.level_counts))
        return Network(
            parameters,
            parameters[: self._sections[0]].reshape(-1, BLOCK),
            parameters[self._sections[0] : self._sections[1]].reshape(-1, STRIP_CELLS),
            self._layers,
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
        return grid.transpose((1, 3, 0, 2) if self._lies_by_unit(layer) else (1, 2, 0, 3))

    def weights(self, parameters: Array, layer: int) -> Array:
        """A copy of the weights into a layer, as (sources, units)."""
        padded = self._grid(parameters, layer).reshape(self._strips[layer - 1] * SIDE, -1)
        return padded[: self.widths[layer - 1], : self.widths[layer]].copy()

    def set_weights(self, parameters: Array, layer: int, weights: Array) -> None:
        for strip, blocks in enumerate(self._grid(parameters, layer)):
            own = weights[strip * SIDE :][:SIDE]
            padded = np.zeros((SIDE, self._strips[layer] * SIDE), np.float32)
            padded[: len(own), : own.shape[1]] = own
            blocks[:] = padded.reshape(blocks.shape)

    def _units(self, parameters: Array, layer: int) -> Array:
        strips = parameters[self._sections[0] : self._sections[1]].reshape(-1, 4, SIDE)
        return strips[sum(self._strips[:layer]) :][: self._strips[layer]]

    def unit_values(self, parameters: Array, layer: int, which: int) -> Array:
        """A copy of each unit's BIAS, GAIN, MEAN or VARIANCE."""
        return self._units(parameters, layer)[:, which].flatten()[: self.widths[layer]]

    def set_unit_values(self, parameters: Array, layer: int, which: int, values: Array) -> None:
        self._units(parameters, layer)[:, which].flat[: len(values)] = values

    def embeddings(self, parameters: Array) -> Array:
        """A view of the embeddings, as (levels, inputs)."""
        shape = sum(self.level_counts), self.embedding_size
        return parameters[self._sections[1] :][: shape[0] * shape[1]].reshape(shape)

    def sparse_weights(self, parameters: Array) -> Array:
        """A view of the sparse terms' weights, as (terms, units)."""
        table = parameters[self._sections[2] :].reshape(self.n_sparse, self._strips[1] * SIDE)
        return table[:, : self.hidden[0]]

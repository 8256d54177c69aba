"""A network in training: its arrays, its threads, and its calls of compiled code."""

import time

import numpy as np

from surefit.learners.neural.architecture import Architecture
from surefit.learners.neural.kernels.blocks import BLOCK, SIDE
from surefit.learners.neural.kernels.inputs import Inputs
from surefit.learners.neural.kernels.network import Network
from surefit.learners.neural.kernels.steps import Orders, Rules, serve
from surefit.learners.neural.kernels.workspace import (
    LOSS,
    WEIGHT,
    Examples,
    Learning,
    new_errors,
    new_tiles,
)
from surefit.runtime import team
from surefit.runtime.kernel import Array
from surefit.runtime.memory import aligned
from surefit.runtime.run import Run

# Compiled code answers neither Ctrl-C nor deadlines, so it returns about this often.
_SECONDS_PER_CALL = 0.04
# Work is counted as rows times blocks of weights. A thread needs this much of each step, and of
# each call, to be worth its keep.
_WORK_PER_THREAD, _WORK_PER_CALL = 256, 8000
# Until the pace is known. A step itself costs as much as `_STEP_IN_ROWS` more rows.
_WORK_OF_FIRST_CALL, _STEP_IN_ROWS = 100_000, 32
_FEWEST_TILE_ROWS = 16


class Trainer:
    """Holds the `parameters`, which it changes in place, and the optimiser's `memory`."""

    def __init__(
        self, shape: Architecture, parameters: Array, rules: Rules, batch_size: int, run: Run
    ) -> None:
        self.rules, self.n_steps, self._shape, self._run = rules, 0, shape, run
        # The tiles shape the result, so they must not depend on the threads that there are.
        useful_threads = max(1, batch_size * shape.n_blocks // _WORK_PER_THREAD)
        self._threads, n_tiles = min(run.threads, useful_threads), -(-batch_size // SIDE)
        if useful_threads > 1 and batch_size >= 2 * _FEWEST_TILE_ROWS:
            # An even number of tiles divides between two threads or four.
            n_tiles += n_tiles % 2
        self._batch_size, self._tile_rows = batch_size, -(-batch_size // n_tiles)
        step_work = (batch_size + _STEP_IN_ROWS) * shape.n_blocks
        self._batches_per_call = max(1, _WORK_OF_FIRST_CALL // step_work)
        state = aligned((3, shape.n_cells), np.float32)
        self.parameters, self.memory = state[0], state[1:]
        self._network = shape.network(self.parameters)
        self._tiles = new_tiles(shape.n_strips, n_tiles, shape.normalises)
        self._errors = new_errors(shape.n_strips, n_tiles, shape.n_outputs)
        self._learning = Learning(
            state,
            shape.links(),
            aligned((shape.n_blocks, BLOCK), np.float32, np.empty),
            aligned((self._threads, 2 * BLOCK), np.float32),
            aligned((shape.n_cells - self._network.embeddings_at,), np.float32),
            np.zeros(shape.n_terms, bool),
        )
        self.restart_from(parameters)

    @property
    def has_finished(self) -> bool:
        return self.n_steps >= self.rules.schedule.n_steps

    def restart_from(self, parameters: Array) -> None:
        self.parameters[:] = parameters
        transposed = self._learning.transposed.reshape(-1, SIDE, SIDE)
        for block, mirror in zip(self._network.blocks, self._learning.links["mirror"], strict=True):
            if mirror >= 0:
                transposed[mirror] = block.reshape(SIDE, SIDE).T

    def learn(self, inputs: Inputs, examples: Examples, rows: Array) -> float:
        """Take a step on each batch of `rows`, until told to wrap up. Returns their mean loss."""
        return self._visit(self._network, inputs, examples, rows, is_training=True)

    def loss(self, parameters: Array, inputs: Inputs, examples: Examples, rows: Array) -> float:
        """The mean loss on `rows` of the network with these parameters, as it would predict."""
        network = self._shape.network(parameters)
        return self._visit(network, inputs, examples, rows, is_training=False)

    def _visit(
        self, network: Network, inputs: Inputs, examples: Examples, rows: Array, is_training: bool
    ) -> float:
        # Batches are equal, because a last one of a few rows would take a wild step.
        n_batches = -(-len(rows) // self._batch_size)
        bounds = np.arange(n_batches + 1) * len(rows) // n_batches
        self._errors.totals[:], n_done = 0, 0
        while n_done < n_batches and not (n_done and is_training and self._run.should_wrap_up):
            self._run.check()
            some, started = bounds[n_done:][: self._batches_per_call + 1], time.monotonic()
            self._call(network, inputs, examples, rows, some, is_training)
            n_done += len(some) - 1
            if is_training:
                self.n_steps += len(some) - 1
                pace = (time.monotonic() - started + 1e-6) / (len(some) - 1)
                self._batches_per_call = max(1, int(_SECONDS_PER_CALL / pace))
        totals = self._errors.totals.sum(axis=0)
        return float(totals[LOSS] / totals[WEIGHT])

    def _call(
        self,
        network: Network,
        inputs: Inputs,
        examples: Examples,
        rows: Array,
        bounds: Array,
        is_training: bool,
    ) -> None:
        work = (bounds[-1] - bounds[0]) * self._shape.n_blocks * (3 if is_training else 1)
        size = int(min(self._threads, 1 + work // _WORK_PER_CALL))
        n_term_parts = 1 << (size.bit_length() - 1) if self._shape.n_terms else 0
        orders = Orders(
            rows, bounds, self._tile_rows, n_term_parts, self.n_steps, is_training, np.zeros(1, int)
        )
        arrays = network, inputs, examples, self._tiles, self._errors, self._learning

        def take_part(board: Array, member: int) -> None:
            serve(board, member, *arrays, self.rules, orders)

        most_tasks = len(self._errors.totals) + 1 + self._shape.n_blocks + n_term_parts
        with team.team(size, most_tasks, take_part) as board:
            take_part(board, team.LEADER)

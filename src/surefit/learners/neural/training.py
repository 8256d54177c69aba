"""A network in training, and the team of threads that takes its steps.

    PASS    by tile   forward through the layers, the loss, and back
    UPDATE  by block  gradients over all tiles, and the optimiser's step

Batch normalisation needs sums over the whole batch, so it makes each layer a PASS of its own.
"""

import itertools
import time

import numpy as np

from surefit.learners.neural.backward import judge, pass_backward
from surefit.learners.neural.blocks import BLOCK, SIDE, aligned
from surefit.learners.neural.forward import pass_forward
from surefit.learners.neural.inputs import Inputs
from surefit.learners.neural.network import Architecture, Network
from surefit.learners.neural.update import step_for, update
from surefit.learners.neural.workspace import (
    Batch,
    Errors,
    Examples,
    Learning,
    Rules,
    Tiles,
    new_errors,
    new_tiles,
)
from surefit.runtime import team
from surefit.runtime.kernel import Array, kernel
from surefit.runtime.maths import scramble
from surefit.runtime.run import Run

PASS, UPDATE = range(2)
# What the leader tells the team: the batch, and the first and the last stage of a PASS.
_BATCH, _FIRST_STAGE, _LAST_STAGE = range(3)

# Compiled code answers neither Ctrl-C nor deadlines, so it returns about this often.
_SECONDS_PER_CALL = 0.04
# What a thread needs of each step, and of each call, to be worth its keep: rows times blocks.
_WORK_PER_THREAD, _WORK_PER_CALL = 256, 8000
_FEWEST_TILE_ROWS = 16


class Trainer:
    """Holds the parameters, which it changes in place, and the optimiser's memory."""

    def __init__(
        self,
        architecture: Architecture,
        parameters: Array,
        rules: Rules,
        batch_size: int,
        n_targets: int,
        run: Run,
    ) -> None:
        self.architecture, self.rules, self.n_steps = architecture, rules, 0
        self._network, self._run = architecture.network(aligned(architecture.n_cells)), run
        # An even number of tiles divides between two threads or four.
        n_tiles = 2 * -(-batch_size // (2 * SIDE)) if batch_size >= 2 * _FEWEST_TILE_ROWS else 1
        self._batch_size, self._tile_rows = batch_size, -(-batch_size // n_tiles)
        work = (batch_size + SIDE // 2) * architecture.n_blocks
        self._threads = max(1, min(run.threads, work // _WORK_PER_THREAD))
        self._batches_per_call = max(1, 100_000 // work)
        self._tiles = new_tiles(architecture, n_tiles)
        self._errors = new_errors(architecture, n_tiles, n_targets)
        self.memory = aligned(2, architecture.n_cells)
        self._learning = Learning(
            self.memory[0],
            self.memory[1],
            aligned(architecture.n_blocks, BLOCK),
            aligned(self._threads, 2 * BLOCK),
            aligned(architecture.n_cells - self._network.embeddings_at),
            np.zeros(sum(architecture.level_counts) + architecture.n_sparse, bool),
        )
        self.restart_from(parameters)

    @property
    def parameters(self) -> Array:
        return self._network.parameters

    @property
    def has_finished(self) -> bool:
        return self.n_steps >= self.rules.schedule.n_steps

    def restart_from(self, parameters: Array) -> None:
        self.parameters[:] = parameters
        for layer, above in itertools.pairwise(self._network.layers[1:]):
            blocks = slice(layer["block"], above["block"])
            grid = self._network.blocks[blocks].reshape(layer["n_strips"], -1, SIDE, SIDE)
            self._learning.transposed[blocks] = grid.transpose(1, 0, 3, 2).reshape(-1, BLOCK)

    def learn(self, inputs: Inputs, examples: Examples, rows: Array) -> float:
        """Take a step on each batch of `rows`, until told to wrap up. Returns their mean loss."""
        return self._visit(self._network, inputs, examples, rows, is_training=True)

    def loss(self, parameters: Array, inputs: Inputs, examples: Examples, rows: Array) -> float:
        """The mean loss on `rows` of the network with these parameters, as it would predict."""
        network = self.architecture.network(parameters)
        return self._visit(network, inputs, examples, rows, is_training=False)

    def _visit(
        self, network: Network, inputs: Inputs, examples: Examples, rows: Array, is_training: bool
    ) -> float:
        # Batches are equal, because a last one of a few rows would take a wild step.
        n_batches = -(-len(rows) // self._batch_size)
        bounds = np.arange(n_batches + 1) * len(rows) // n_batches
        self._errors.losses[:], n_done = 0, 0
        while n_done < n_batches and not (n_done and is_training and self._run.should_wrap_up):
            self._run.check()
            some, started = bounds[n_done:][: self._batches_per_call + 1], time.monotonic()
            self._call(network, inputs, examples, rows, some, is_training)
            n_done += len(some) - 1
            if is_training:
                self.n_steps += len(some) - 1
                pace = (time.monotonic() - started + 1e-6) / (len(some) - 1)
                self._batches_per_call = max(1, int(_SECONDS_PER_CALL / pace))
        return float(self._errors.losses.sum() / examples.weights[rows[: bounds[n_done]]].sum())

    def _call(
        self,
        network: Network,
        inputs: Inputs,
        examples: Examples,
        rows: Array,
        bounds: Array,
        is_training: bool,
    ) -> None:
        work = (bounds[-1] - bounds[0]) * self.architecture.n_blocks * (3 if is_training else 1)
        size = int(min(self._threads, 1 + work // _WORK_PER_CALL))
        n_term_parts = 1 << (size.bit_length() - 1) if len(self._learning.is_pending) else 0
        arrays = network, inputs, examples, self._tiles, self._errors, self._learning, self.rules
        orders = np.zeros(3, np.int64), rows, bounds, self._tile_rows, n_term_parts, self.n_steps

        def serve(board: Array, member: int) -> None:
            _serve(board, member, *arrays, *orders, is_training)

        most_tasks = len(self._errors.losses) + self.architecture.n_blocks + 1 + n_term_parts
        with team.team(size, most_tasks, serve) as board:
            serve(board, 0)


@kernel
def _serve(
    board: Array,
    member: int,
    network: Network,
    inputs: Inputs,
    examples: Examples,
    tiles: Tiles,
    errors: Errors,
    learning: Learning,
    rules: Rules,
    status: Array,
    rows: Array,
    bounds: Array,
    tile_rows: int,
    n_term_parts: int,
    first_step: int,
    is_training: bool,
) -> None:
    """Perform tasks until the batches between `bounds` are done. Member 0 leads."""
    n_stages = (len(network.layers) - 1) * (2 if is_training else 1)
    stages_at_once = 1 if is_training and network.normalises else n_stages
    ticket, number, stage = 0, 0, 0
    while True:
        if member == 0:
            team.await_tasks(board, ticket)
            if stage >= n_stages + is_training:
                number, stage = number + 1, 0
            if number == len(bounds) - 1:
                return
            status[_BATCH], status[_FIRST_STAGE] = number, stage
            status[_LAST_STAGE] = stage + stages_at_once - 1
            if stage < n_stages:
                n_rows = bounds[number + 1] - bounds[number]
                ticket = team.post(board, PASS, -(-n_rows // tile_rows))
            else:
                ticket = team.post(board, UPDATE, len(network.blocks) + 1 + n_term_parts)
            stage += stages_at_once
        else:
            ticket = team.next_ticket(board, ticket)
            if ticket < 0:
                return
        n_performed = 0
        for turn in range(team.task_count(ticket)):
            task = team.claim(board, ticket, member, turn)
            if task < 0:
                continue
            n_performed += 1
            step_number = first_step + status[_BATCH]
            own_rows = rows[bounds[status[_BATCH]] : bounds[status[_BATCH] + 1]]
            key = scramble(rules.seed, step_number)
            batch = Batch(own_rows, tile_rows, is_training, rules.dropout * is_training, key)
            if team.step_of(ticket) == PASS:
                for own_stage in range(status[_FIRST_STAGE], status[_LAST_STAGE] + 1):
                    _pass(
                        network, inputs, examples, tiles, errors, learning, batch, task, own_stage
                    )
            else:
                step = step_for(rules, step_number, len(own_rows), network, learning, member)
                update(network, inputs, tiles, errors, learning, batch, step, task, n_term_parts)
        team.hand_in(board, n_performed)


@kernel(inline=True)
def _pass(
    network: Network,
    inputs: Inputs,
    examples: Examples,
    tiles: Tiles,
    errors: Errors,
    learning: Learning,
    batch: Batch,
    tile: int,
    stage: int,
) -> None:
    """The stages go forward from each layer but the last, then back from each but the first."""
    last = len(network.layers) - 1
    if stage < last:
        pass_forward(network, inputs, tiles, batch, tile, stage)
    else:
        pass_backward(network, learning.transposed, tiles, errors, batch, tile, 2 * last - stage)
    if stage == last - 1:
        judge(examples, tiles.scores[tile], errors, batch, tile)

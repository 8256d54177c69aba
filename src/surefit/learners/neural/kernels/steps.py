"""The steps of training, as a team of threads takes them. Each has two kinds of round:

    PASS    by tile   forward through the layers, the loss, and back
    UPDATE  by block  gradients over all tiles, and the optimiser's step

Batch normalisation needs sums over the whole batch, so it makes each layer a PASS of its own.
"""

from typing import NamedTuple

from surefit.learners.neural.kernels.backward import judge, pass_backward
from surefit.learners.neural.kernels.forward import pass_forward
from surefit.learners.neural.kernels.inputs import Inputs
from surefit.learners.neural.kernels.network import Network
from surefit.learners.neural.kernels.update import Step, update_block, update_terms, update_units
from surefit.learners.neural.kernels.workspace import (
    Batch,
    Errors,
    Examples,
    Learning,
    Tiles,
)
from surefit.learners.optimisers import Optimiser, Schedule, rate_at
from surefit.runtime import team
from surefit.runtime.kernel import Array, kernel
from surefit.runtime.maths import scramble

PASS, UPDATE = range(2)


class Rules(NamedTuple):
    optimiser: Optimiser
    schedule: Schedule
    alpha: float
    weight_decay: float
    dropout: float
    seed: int


class Orders(NamedTuple):
    """The batches are the stretches of `rows` between `bounds`. Without training, they are scored.

    n_rounds_begun: one number, by which the leader tells the team where they are.
    """

    rows: Array
    bounds: Array
    tile_rows: int
    n_term_parts: int
    first_step: int
    is_training: bool
    n_rounds_begun: Array


@kernel
def serve(
    board: Array,
    member: int,
    network: Network,
    inputs: Inputs,
    examples: Examples,
    tiles: Tiles,
    errors: Errors,
    learning: Learning,
    rules: Rules,
    orders: Orders,
) -> None:
    """Perform tasks until the orders are carried out."""
    rows, bounds, tile_rows, n_term_parts, first_step, is_training, n_rounds_begun = orders
    values, deltas, scratch = tiles.signals, errors.signals, learning.scratch[member]
    n_stages = (len(network.layers) - 1) * (2 if is_training else 1)
    n_passes = n_stages if is_training and network.normalises else 1
    stages_per_pass, rounds_per_batch = n_stages // n_passes, n_passes + is_training
    n_blocks, transposed = len(network.blocks), learning.transposed
    while True:
        kind, task = team.next_task(board, member)
        if task == team.NO_TASK:
            if member != team.LEADER or n_rounds_begun[0] == (len(bounds) - 1) * rounds_per_batch:
                return
            _post_next_round(board, orders, n_passes, 1 + n_blocks + n_term_parts)
            continue
        # Only a member that holds a task can be sure that the round has not moved on.
        number, round_in_batch = divmod(n_rounds_begun[0] - 1, rounds_per_batch)
        own_rows, step_number = rows[bounds[number] : bounds[number + 1]], first_step + number
        key = scramble(rules.seed, step_number)
        batch = Batch(own_rows, tile_rows, is_training, rules.dropout * is_training, key)
        if kind == PASS:
            first = round_in_batch * stages_per_pass
            for stage in range(first, first + stages_per_pass):
                _pass(network, transposed, inputs, examples, tiles, errors, batch, task, stage)
            continue
        rate, penalty = rate_at(rules.schedule, step_number), rules.alpha / len(own_rows)
        decay, part = rules.weight_decay, task - n_blocks - 1
        step = Step(rules.optimiser, step_number, rate, penalty, decay, learning.state)
        if task == 0:
            update_units(network, values.tallies, deltas.tallies, batch, step, scratch)
        elif task <= n_blocks:
            update_block(network, values, deltas, learning, batch, step, scratch, task - 1)
        else:
            update_terms(network, inputs, deltas, learning, batch, step, part, n_term_parts)


@kernel(inline=True)
def _post_next_round(board: Array, orders: Orders, n_passes: int, n_updates: int) -> None:
    number, round_in_batch = divmod(orders.n_rounds_begun[0], n_passes + orders.is_training)
    orders.n_rounds_begun[0] += 1
    if round_in_batch == n_passes:
        team.post(board, UPDATE, n_updates)
    else:
        n_rows = orders.bounds[number + 1] - orders.bounds[number]
        team.post(board, PASS, -(-n_rows // orders.tile_rows))


@kernel(inline=True)
def _pass(
    network: Network,
    transposed: Array,
    inputs: Inputs,
    examples: Examples,
    tiles: Tiles,
    errors: Errors,
    batch: Batch,
    tile: int,
    stage: int,
) -> None:
    """The stages go forward from each layer but the last, then back from each but the first."""
    last = len(network.layers) - 1
    if stage < last:
        pass_forward(network, inputs, tiles, batch, tile, stage)
    else:
        pass_backward(network, transposed, tiles, errors, batch, tile, 2 * last - stage)
    if stage == last - 1:
        judge(examples, tiles.signals.blocks[network.layers[last].strip :], errors, batch, tile)

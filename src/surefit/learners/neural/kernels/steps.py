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
    count_tiles,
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
    """Perform tasks until the orders are carried out. Member 0 leads."""
    rows, bounds, tile_rows, n_term_parts, first_step, is_training, n_rounds_begun = orders
    values, deltas, scratch = tiles.signals, errors.signals, learning.scratch[member]
    # The stages go forward from each layer but the last, then back from each but the first.
    last, n_blocks = len(network.layers) - 1, len(network.blocks)
    n_stages = 2 * last if is_training else last
    n_passes = n_stages if is_training and network.normalises else 1
    stages_per_pass, rounds_per_batch, ticket = n_stages // n_passes, n_passes + is_training, 0
    while True:
        if member == 0:
            team.await_tasks(board, ticket)
            number = n_rounds_begun[0] // rounds_per_batch
            if number == len(bounds) - 1:
                return
            kind, n_tasks = UPDATE, 1 + n_blocks + n_term_parts
            if n_rounds_begun[0] % rounds_per_batch < n_passes:
                kind, n_tasks = PASS, -((bounds[number] - bounds[number + 1]) // tile_rows)
            n_rounds_begun[0] += 1
            ticket = team.post(board, kind, n_tasks)
        else:
            ticket = team.next_ticket(board, ticket)
            if ticket < 0:
                return
        n_performed = 0
        for turn in range(team.task_count(ticket)):
            task = team.claim(board, ticket, member, turn)
            if task < 0:
                continue
            # Only a member that holds a task can be sure that the round has not moved on.
            this_round = n_rounds_begun[0] - 1
            number, n_performed = this_round // rounds_per_batch, n_performed + 1
            own_rows, step_number = rows[bounds[number] : bounds[number + 1]], first_step + number
            key = scramble(rules.seed, step_number)
            batch = Batch(own_rows, tile_rows, is_training, rules.dropout * is_training, key)
            if team.step_of(ticket) == PASS:
                first_stage = this_round % rounds_per_batch * stages_per_pass
                for stage in range(first_stage, first_stage + stages_per_pass):
                    if stage < last:
                        pass_forward(network, inputs, tiles, batch, task, stage)
                    else:
                        layer = 2 * last - stage
                        pass_backward(
                            network, learning.transposed, tiles, errors, batch, task, layer
                        )
                    if stage == last - 1:
                        outputs = values.blocks[network.layers[last].strip :]
                        judge(examples, outputs, errors, batch, task)
                continue
            rate, penalty = rate_at(rules.schedule, step_number), rules.alpha / len(own_rows)
            decay = rules.weight_decay
            step = Step(rules.optimiser, step_number, rate, penalty, decay, learning.state)
            if task == 0:
                update_units(network, values.tallies, deltas.tallies, batch, step, scratch)
            elif task <= n_blocks:
                n_tiles = count_tiles(batch)
                update_block(network, values, deltas, learning, n_tiles, step, scratch, task - 1)
            else:
                part = task - n_blocks - 1
                update_terms(
                    network, inputs, deltas.blocks, learning, batch, step, part, n_term_parts
                )
        team.hand_in(board, n_performed)

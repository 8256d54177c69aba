"""The steps that add trees, in order, and the team of threads that performs them.

    MEASURE    by shard   derivatives of the loss, and their total size
    QUANTISE   by shard   integer gradients; the sampled rows enter the root
    TALLY      by group   only where members divide the rows: partial histograms
    SEARCH     by tile    histograms of the new leaves, and their best splits
    PARTITION  by shard   a wave of the best splits divides the rows; back to TALLY or SEARCH
    SUM        by shard   exact sums for each leaf of the finished tree
    UPDATE     by shard   the leaf values join the scores

Between steps the leader merges the small answers and decides what comes next. Splitting several
leaves in one wave, rather than strictly the best first, makes those exchanges few.
"""

import numpy as np

from surefit.learners.boosting import leaves, shard
from surefit.learners.boosting.histograms import tally_dense
from surefit.learners.boosting.splits import (
    FEATURE,
    LEAF,
    LEVELS,
    LIMIT,
    OFFSET,
    SPLIT_FIELDS,
    add_leaf_values,
    find_leaves,
)
from surefit.learners.boosting.tile import can_split, leaves_of_search, search_tile
from surefit.learners.boosting.trees import Trees
from surefit.learners.boosting.workspace import Columns, Growing, Tiles, Workspace
from surefit.runtime import team
from surefit.runtime.kernel import Array, kernel
from surefit.runtime.maths import below, scramble, uniform

MEASURE, QUANTISE, TALLY, SEARCH, PARTITION, SUM, UPDATE = range(7)

# Besides the best split, a wave makes only those that gain this many times more than the last
# tree's weakest. Strict best-first growth would very likely have come to them too.
_WAVE_MARGIN = 1.2
# Absolute values sum to this, so neither half of a packed sum overflows below a billion rows.
_INTEGER_RANGE = 2.0**30


def add_trees(work: Workspace, trees: Trees, first: int, stop: int) -> None:
    """Fill in trees `first` to `stop`, and add them to the workspace's scores.

    A workspace that was made not to search keeps the trees' splits and sets only their values.
    """
    arrays = (trees.splits, trees.n_splits, trees.values, trees.weights)
    n_tiles, n_groups = len(work.tiles.first_features), len(work.tiles.group_tallies)
    most_tasks = len(work.shards.starts) + n_tiles * (1 + n_groups) * len(work.growing.leaves)

    def serve(board: Array, member: int) -> None:
        _serve(board, member, work, *arrays, first, stop)

    with team.team(len(work.tiles.tallies), most_tasks, serve) as board:
        serve(board, team.LEADER)


@kernel
def _serve(
    board: Array,
    member: int,
    work: Workspace,
    splits: Array,
    n_splits: Array,
    values: Array,
    weights: Array,
    first: int,
    stop: int,
) -> None:
    """Perform tasks until the trees are done."""
    posted, tree, n_shards = UPDATE, first - 1, len(work.shards.spans)
    while True:
        step, task = team.next_task(board, member)
        if task == team.NO_TASK:
            tree += posted == UPDATE
            if member != team.LEADER or tree == stop:
                return
            arrays = splits[tree], n_splits, values[tree], weights[tree]
            posted = next_step(work, posted, tree, *arrays)
            team.post(board, posted, _count_tasks(work.tiles, work.growing, posted, n_shards))
        elif step == SEARCH:
            tile, number = divmod(task, _count_searches(work.growing))
            search_tile(work, number, tile, member)
        else:
            perform(work, step, task, member, values)


@kernel(inline=True)
def _count_searches(growing: Growing) -> int:
    status = growing.status[0]
    return 1 if status.wave < 0 else int(status.n_splits - status.wave)


@kernel(inline=True)
def _count_tasks(tiles: Tiles, growing: Growing, step: int, n_shards: int) -> int:
    n_searches = _count_searches(growing)
    if step == SEARCH:
        return n_searches * (len(tiles.first_features) - 1)
    return n_searches * tiles.n_dense * len(tiles.group_tallies) if step == TALLY else n_shards


@kernel
def perform(work: Workspace, step: int, task: int, member: int, values: Array) -> None:
    """Any task that reads rows by shard."""
    rules, rows, shards, columns, tiles, _, growing = work
    status = growing.status[0]
    if step == TALLY:
        group_and_tile, number = divmod(task, _count_searches(growing))
        group, tile = divmod(group_and_tile, tiles.n_dense)
        small, large = leaves_of_search(growing, number)
        if can_split(rules, growing.leaves[max(large, 0)]):
            n_shards, n_groups = len(shards.spans), len(tiles.group_tallies)
            spans = shards.spans[n_shards * group // n_groups : n_shards * (group + 1) // n_groups]
            tally = tiles.group_tallies[group, number, tile]
            tally_dense(tiles, tile, shards.order, spans, small, rows.packed, tally)
        return
    start, stop = shards.starts[task], shards.starts[task + 1]
    has_vector_leaves = values.shape[1] > 1
    steering = len(rows.scores) if has_vector_leaves else status.output
    gradients, hessians = rows.gradients[steering], rows.hessians[steering]
    if step == MEASURE:
        if status.output == 0:
            shard.differentiate(rules, rows, start, stop)
        if has_vector_leaves and len(tiles.first_features) > 1:
            shard.blend_outputs(growing.sketch, rows.gradients, rows.hessians, start, stop)
        shard.measure(gradients[start:stop], hessians[start:stop], shards.magnitudes[task])
    elif step == QUANTISE:
        scales = status.gradient_scale, status.hessian_scale
        draws = status.key, shards.first_row
        shard.quantise(gradients, hessians, *scales, *draws, start, stop, rows.packed)
        shard.fill_root(shards, task, rows.packed, rules.row_share, scramble(status.key, -1))
    elif step == PARTITION:
        spans, spare = shards.spans[task], shards.spare[member]
        for split in range(status.wave, status.n_splits):
            shard.partition(
                shards.order, spans, spare, columns.bins, growing.splits[split], split + 1
            )
    elif step == SUM:
        row_leaves, sums = shards.leaves[task], shards.leaf_sums[task]
        scratch = shards.spare_sums[member]
        find_leaves(growing.splits[: status.n_splits], columns.bins, start, stop, row_leaves)
        leaves.sum_by_leaf(rules, rows, status.output, start, stop, row_leaves, scratch, sums)
    else:
        tree_values = values[status.tree]
        add_leaf_values(tree_values, shards.leaves[task], rows.scores, status.output, start, stop)


@kernel
def next_step(
    work: Workspace,
    finished: int,
    tree: int,
    splits: Array,
    n_splits: Array,
    values: Array,
    weights: Array,
) -> int:
    """The leader's part: take in the answers of the finished step and prepare the next."""
    rules, rows, shards, columns, tiles, histograms, growing = work
    status = growing.status[0]
    if finished == UPDATE:
        status.tree, status.output = tree, tree * len(values) % len(rows.scores)
        status.key, status.n_splits, status.wave = scramble(scramble(rules.seed, 0), tree), 0, -1
        _draw_sketch(growing.sketch, scramble(status.key, -2))
        _shuffle(histograms.seats, scramble(status.key, -4))
        return MEASURE
    if finished == MEASURE and len(tiles.first_features) == 1:
        for _ in range(n_splits[tree]):
            adopt_split(columns, growing, splits)
        return SUM
    if finished == MEASURE:
        gradient_total = hessian_total = 1e-20
        for magnitudes in shards.magnitudes:
            gradient_total += magnitudes[0]
            hessian_total += magnitudes[1]
        # Rounding leaves no trace of the order in which the totals were added.
        status.gradient_scale = np.float32(_INTEGER_RANGE / gradient_total)
        status.hessian_scale = np.float32(_INTEGER_RANGE / hessian_total)
        return QUANTISE
    if (finished == QUANTISE) | (finished == PARTITION):
        _prepare_searches(shards.spans, shards.root_sums, growing)
        return TALLY if len(tiles.group_tallies) else SEARCH
    if finished == TALLY:
        return SEARCH
    if finished == SEARCH:
        is_growing = _split_best_leaves(rules.wave_share, columns, growing, splits)
        n_splits[tree] = status.n_splits
        return PARTITION if is_growing else SUM
    leaves.set_leaf_values(rules, tree, shards.leaf_sums, status.n_splits + 1, values, weights)
    if rules.is_constrained:
        made = splits[: status.n_splits]
        leaves.enforce_directions(
            made, histograms.directions, weights, growing.node_sums, values[0]
        )
    return UPDATE


@kernel(inline=True)
def _draw_sketch(sketch: Array, key: int) -> None:
    """A random direction among the outputs, centred because softmax gradients sum to zero."""
    mean, squares = 0.0, 1e-30
    for output in range(len(sketch)):
        sketch[output] = uniform(key, output)
        mean += sketch[output] / len(sketch)
    for output in range(len(sketch)):
        sketch[output] -= mean
        squares += sketch[output] * sketch[output]
    for output in range(len(sketch)):
        sketch[output] /= np.sqrt(squares / len(sketch))


@kernel(inline=True)
def _shuffle(seats: Array, key: int) -> None:
    for place in range(len(seats)):
        other = below(key, place, place + 1)
        seats[place] = seats[other]
        seats[other] = place


@kernel
def _prepare_searches(spans: Array, root_sums: Array, growing: Growing) -> None:
    """Count the new leaves' rows, and give each a histogram."""
    states, candidates = growing.leaves, growing.candidates
    if growing.status[0].wave < 0:
        states[0].sums = states[0].depth = states[0].histogram = 0
        for each in range(len(spans)):
            states[0].sums += root_sums[each]
    for number in range(_count_searches(growing)):
        for leaf in leaves_of_search(growing, number):
            if leaf < 0:
                continue
            states[leaf].rows = 0
            for each in range(len(spans)):
                states[leaf].rows += spans[each, leaf, 1] - spans[each, leaf, 0]
            for tile in range(len(candidates)):
                candidates[tile, leaf].gain = 0
        small, large = leaves_of_search(growing, number)
        if large >= 0:
            # Left leaves keep their parent's number, and so far its histogram.
            states[large].histogram = states[min(small, large)].histogram
            states[small].histogram = max(small, large)


@kernel
def _split_best_leaves(
    wave_share: float, columns: Columns, growing: Growing, splits: Array
) -> bool:
    """Make the next wave of splits. False if the tree is then finished."""
    status, states, best = growing.status[0], growing.leaves, growing.candidates[-1]
    for number in range(_count_searches(growing)):
        for leaf in leaves_of_search(growing, number):
            for candidates in growing.candidates[:-1]:
                if leaf >= 0 and candidates[leaf].gain > best[leaf].gain:
                    best[leaf] = candidates[leaf]
    status.wave, n_leaves = status.n_splits, status.n_splits + 1
    least_gain, weakest = 0.0, growing.weakest_gains[status.output :]
    per_unit = status.gradient_scale * status.gradient_scale / status.hessian_scale
    if n_leaves == 1:
        status.wave_gain, weakest[0] = _WAVE_MARGIN * weakest[0] * per_unit, np.inf
    # Waves shrink again near the end, where the order decides which splits are made at all.
    in_play = min(n_leaves, 2 * (len(states) - n_leaves))
    for _ in range(max(1, int(in_play * wave_share + 0.5))):
        leaf = 0
        for other in range(n_leaves):
            leaf = other if best[other].gain > best[leaf].gain else leaf
        chosen = best[leaf]
        if chosen.gain <= least_gain:
            break
        least_gain = status.wave_gain
        weakest[0] = min(weakest[0], chosen.gain / per_unit)
        chosen.gain = 0
        split, left, right = splits[status.n_splits], states[leaf], states[status.n_splits + 1]
        split[LEAF], split[FEATURE], split[LEVELS] = leaf, chosen.feature, chosen.levels
        split[OFFSET], split[LIMIT] = chosen.offset, chosen.limit
        left.sums, right.sums = chosen.left_sums, left.sums - chosen.left_sums
        left.depth = right.depth = left.depth + 1
        adopt_split(columns, growing, splits)
    return bool(status.wave < status.n_splits < len(states) - 1)


@kernel
def adopt_split(columns: Columns, growing: Growing, splits: Array) -> None:
    """Add the next of `splits` to the tree in hand. A sparse feature is unpacked for it."""
    position = growing.status[0].n_splits
    growing.status[0].n_splits += 1
    for field in range(SPLIT_FIELDS):
        growing.splits[position, field] = splits[position, field]
    sparse = splits[position, FEATURE] - columns.n_dense
    if sparse >= 0:
        growing.splits[position, FEATURE] = columns.n_dense + position
        column, zero_bin = columns.bins[columns.n_dense + position], columns.zero_bins[sparse]
        for row in range(len(column)):
            column[row] = zero_bin
        for cell in range(columns.sparse_starts[sparse], columns.sparse_starts[sparse + 1]):
            column[columns.sparse_rows[cell]] = columns.sparse_bins[cell]

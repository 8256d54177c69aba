"""The steps of boosting that touch one shard's rows and nothing else."""

import numpy as np

from surefit.core.losses import fill_derivatives
from surefit.learners.boosting.plan import Rules
from surefit.learners.boosting.splits import FEATURE, LEAF, LEVELS, LIMIT, OFFSET, goes_right
from surefit.learners.boosting.workspace import Rows, Shards
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.maths import scramble, uniform


@kernel
def differentiate(rules: Rules, rows: Rows, start: int, stop: int) -> None:
    n_outputs = len(rows.scores)
    gradients, hessians = rows.gradients[:n_outputs], rows.hessians[:n_outputs]
    fill_derivatives(
        rules.loss, rows.scores, rows.target, rows.weights, gradients, hessians, start, stop
    )


@kernel(reorder=True)
def blend_outputs(sketch: Array, gradients: Array, hessians: Array, start: int, stop: int) -> None:
    """Put the derivatives along the direction `sketch` in the last output."""
    gradient, hessian = gradients[len(sketch)], hessians[len(sketch)]
    for row in range(unsigned(start), unsigned(stop)):
        gradient[row], hessian[row] = 0, 0
    for output in range(len(sketch)):
        share = sketch[output]
        for row in range(unsigned(start), unsigned(stop)):
            gradient[row] += share * gradients[output, row]
            hessian[row] += share * share * hessians[output, row]


@kernel(reorder=True)
def measure(gradients: Array, hessians: Array, magnitudes: Array) -> None:
    gradient_total = hessian_total = 0.0
    for row in range(len(gradients)):
        gradient_total += abs(gradients[row])
        hessian_total += hessians[row]
    magnitudes[0], magnitudes[1] = gradient_total, hessian_total


@kernel
def quantise(
    gradients: Array,
    hessians: Array,
    gradient_scale: float,
    hessian_scale: float,
    key: int,
    first_row: int,
    start: int,
    stop: int,
    packed: Array,
) -> None:
    """Round each row's derivatives to integers, up or down at random so as to add no bias.

    Integer sums are exact, so they are the same in any order and a histogram can be subtracted
    from another.
    """
    to_gradient, to_hessian = np.float32(gradient_scale), np.float32(hessian_scale)
    sixteen_bits = np.float32(2.0**-16)
    for row in range(unsigned(start), unsigned(stop)):
        bits = scramble(key, unsigned(first_row) + row)
        gradient_dither = np.float32(np.int32(bits >> np.uint32(16))) * sixteen_bits
        hessian_dither = np.float32(np.int32(bits & np.uint32(0xFFFF))) * sixteen_bits
        gradient = np.int32(np.floor(gradients[row] * to_gradient + gradient_dither))
        hessian = np.int32(hessians[row] * to_hessian + hessian_dither)
        packed[row] = (np.int64(gradient) << 32) + np.int64(hessian)


@kernel
def fill_root(shards: Shards, shard: int, packed: Array, row_share: float, key: int) -> None:
    """Put the shard's sampled rows in leaf 0."""
    rows = range(unsigned(shards.starts[shard]), unsigned(shards.starts[shard + 1]))
    order, end, sums = shards.order, unsigned(shards.starts[shard]), 0
    if row_share < 1:
        # Drawing in a pass of its own lets that pass vectorise.
        for row in rows:
            order[row] = uniform(key, unsigned(shards.first_row) + row) < np.float32(row_share)
            packed[row] *= order[row]
        for row in rows:
            is_sampled = order[row]
            order[end] = row
            end += is_sampled
    else:
        for row in rows:
            order[row] = row
        end += unsigned(len(rows))
    for row in rows:
        sums += packed[row]
    shards.spans[shard, 0, 0], shards.spans[shard, 0, 1] = shards.starts[shard], end
    shards.root_sums[shard] = sums


@kernel
def partition(
    order: Array, spans: Array, spare: Array, bins: Array, split: Array, new_leaf: int
) -> None:
    """Divide the run of the split's leaf in two, keeping each side in ascending order.

    Each row is written to both sides and only the right count advances, which needs no branch.
    """
    leaf, column = split[LEAF], bins[split[FEATURE]]
    offset, limit, levels = split[OFFSET], split[LIMIT], split[LEVELS]
    start, stop = unsigned(spans[leaf, 0]), unsigned(spans[leaf, 1])
    n_right = unsigned(0)
    for position in range(start, stop):
        row = order[position]
        order[position - n_right], spare[n_right] = row, row
        n_right += goes_right(column[row], offset, limit, levels)
    middle = stop - n_right
    for position in range(n_right):
        order[middle + position] = spare[position]
    spans[leaf, 1] = spans[new_leaf, 0] = middle
    spans[new_leaf, 1] = stop

"""The rows that one tree sees, and the order in which it puts each category's levels."""

from typing import NamedTuple

from surefit.learners.forest.workspace import N_CODES, Bag, Columns, bin_cell
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.maths import below, scramble, uniform


class Pool(NamedTuple):
    """The rows that bags are drawn from, with replacement. If `n_draws` is 0, all are taken."""

    order: Array
    target: Array
    weights: Array
    n_draws: int


@kernel(inline=True)
def draw_bag(bag: Bag, pool: Pool, key: int) -> int:
    """Returns how many rows are distinct.

    A row that is drawn twice is listed once, with twice the weight. Rows keep their `order`.
    """
    (order, target, weights, n_draws), draws = pool, bag.draws
    for row in range(len(draws)):
        draws[row] = n_draws == 0
    for draw in range(n_draws):
        draws[unsigned(below(key, draw, len(draws)))] += 1
    for row in range(len(draws)):
        bag.samples[row, 0], bag.samples[row, 1] = draws[row] * weights[row], target[row]
    n_rows = unsigned(0)
    for row in order:
        bag.rows[n_rows] = row
        if len(bag.positions):
            bag.positions[row] = n_rows if draws[row] else -1
        n_rows += unsigned(draws[row] > 0)
    return int(n_rows)


@kernel
def rank_levels(
    columns: Columns, bag: Bag, n_rows: int, n_classes: int, key: int, tallies: Array
) -> None:
    """Order each category's levels by their mean target in the bag, and make those ranks its bins.

    The tree then treats a category as a number. Ordering again at every node would cost time, and
    fit noise in small nodes. With more than two classes, each class counts as a random amount.
    `tallies` must hold zeros.
    """
    first = columns.n_ordered
    total_weight = total = 0.0
    for row in bag.rows[:n_rows]:
        weight, amount = bag.samples[row, 0], bag.samples[row, 1]
        if n_classes > 2:
            amount = uniform(scramble(key, -1), int(amount))
        total_weight += weight
        total += weight * amount
        for category in range(len(tallies)):
            code = unsigned(columns.keys[row, first + category])
            tallies[category, code, 0] += weight
            tallies[category, code, 1] += weight * amount
    for category in range(len(tallies)):
        means, n_codes = tallies[category, :, 1], columns.n_bins[first + category]
        for code in range(N_CODES):
            # One average row more puts a level that is not in the bag in the middle.
            weight = tallies[category, code, 0] + total_weight / n_rows
            means[code] = (means[code] + total / n_rows) / weight
        for code in range(n_codes):
            rank = 0
            for other in range(n_codes):
                rank += (means[other] < means[code]) | (
                    (means[other] == means[code]) & (other < code)
                )
            bag.level_ranks[category, code] = rank
    for row in bag.rows[:n_rows]:
        for category in range(len(tallies)):
            code = unsigned(columns.keys[row, first + category])
            columns.bins.cells[bin_cell(columns.bins, row, first + category)] = bag.level_ranks[
                category, code
            ]

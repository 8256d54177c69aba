"""Taking rows down a single tree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse

from surefit.runtime.kernel import Array, Strided, kernel, read_only, strided, unsigned
from surefit.runtime.run import Run
from surefit.runtime.shards import blocks_for_threads
from surefit.runtime.simd import prefetch
from surefit.table.features import Features

LEAF = -1
# Besides a branch, the default can be to go down all of them in proportion, or to stop at the node.
BLEND, STAY = -1, -2

# A split on a number in one cache line. `next_nodes` are for a low value, a high one and a missing
# one, and then the node itself, to which every way leads that takes more than a comparison.
_STEP = np.dtype([("threshold", "f8"), ("feature", "u8"), ("next_nodes", "u4", 4)])
_ROWS_IN_STEP = 128
_NO_SPARSE = scipy.sparse.csr_array((0, 0))


class Links(NamedTuple):
    """What a descent needs of a `TreeModel`. One row can have `most_endings`."""

    steps: Array
    features: Array
    thresholds: Array
    first_children: Array
    n_children: Array
    defaults: Array
    route_spans: Array
    routes: Array
    weights: Array
    most_endings: int


def number_steps(
    features: Array, thresholds: Array, first_children: Array, defaults: Array
) -> Array:
    steps, nodes = np.empty(len(features), _STEP), np.arange(len(features))
    steps["threshold"], steps["feature"] = thresholds, features.astype(np.int64)
    for_missing = np.where(defaults < 0, nodes, first_children + defaults)
    steps["next_nodes"] = np.column_stack([first_children, first_children + 1, for_missing, nodes])
    return steps


class Endings(NamedTuple):
    """Where rows come to rest, in the order of the rows. A row's shares add up to 1."""

    rows: Array
    nodes: Array
    shares: Array

    @classmethod
    def joined(cls, parts: Sequence["Endings"]) -> "Endings":
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))


class _Table(NamedTuple):
    numbers: Strided
    n_numbers: int
    codes: Array
    sparse_starts: Array
    sparse_columns: Array
    sparse_values: Array
    sparse_row: Array  # the row in hand, with its zeros


def descend(links: Links, features: Features, run: Run) -> Endings:
    sparse = _NO_SPARSE if features.sparse is None else features.sparse
    numbers, n_numbers = strided(features.numbers), features.numbers.shape[1]
    table = _Table(
        numbers,
        n_numbers,
        read_only(features.codes),
        read_only(sparse.indptr.astype(np.int64, copy=False)),
        read_only(sparse.indices.astype(np.int64, copy=False)),
        read_only(sparse.data),
        sparse_row=np.empty(0),
    )
    reached = np.zeros(features.n_rows, np.int32)

    def of_block(rows: slice) -> Endings:
        row, parts = rows.start, list[Endings]()
        if n_numbers:
            walks = np.empty((4, _ROWS_IN_STEP), np.uint64)
            _follow_numbers(links.steps, numbers, n_numbers, row, rows.stop, walks, reached)
        own_table = table._replace(sparse_row=np.zeros(features.n_sparse))
        while row < rows.stop or not parts:
            room = rows.stop - row + links.most_endings
            ends = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
            row, count = _follow_the_rest(links, own_table, row, rows.stop, reached, *ends)
            parts.append(Endings(ends[0][:count], ends[1][:count], ends[2][:count]))
        return Endings.joined(parts)

    return Endings.joined(run.map(of_block, blocks_for_threads(features.n_rows, 60, run.threads)))


@kernel
def _follow_numbers(
    steps: Array,
    numbers: Strided,
    n_numbers: int,
    start: int,
    stop: int,
    walks: Array,
    reached: Array,
) -> None:
    """Take many rows down in step, for as long as they meet splits on numbers that name one branch.

    One row alone would wait for each of its loads in turn.
    """
    rows, nodes, cells, moves = walks[0], walks[1], walks[2], walks[3]
    row_step, column_step = unsigned(numbers.row_step), unsigned(numbers.column_step)
    for first in range(start, stop, len(rows)):
        n_walks = min(len(rows), stop - first)
        for walk in range(n_walks):
            rows[walk], nodes[walk] = first + walk, 0
        while n_walks:
            for walk in range(n_walks):
                feature = min(steps[nodes[walk]].feature, unsigned(n_numbers - 1))
                cells[walk] = rows[walk] * row_step + feature * column_step
                prefetch(numbers.cells, cells[walk])
            n_moved = 0
            for walk in range(n_walks):
                node, value = nodes[walk], numbers.cells[cells[walk]]
                step = steps[node]
                is_other_kind = step.feature >= unsigned(n_numbers)
                way = (value > step.threshold) | 2 * (value != value) | 3 * is_other_kind
                nodes[walk] = following = step.next_nodes[unsigned(way)]
                moves[walk] = following != node
                n_moved += following != node
            # Dropping the walks that have ended takes a pass of its own, so it waits for many.
            if 4 * n_moved <= 3 * n_walks:
                n_kept = unsigned(0)
                for walk in range(n_walks):
                    reached[rows[walk]] = nodes[walk]
                    rows[n_kept], nodes[n_kept] = rows[walk], nodes[walk]
                    n_kept += moves[walk]
                n_walks = n_moved


@kernel
def _follow_the_rest(
    links: Links,
    table: _Table,
    row: int,
    stop: int,
    reached: Array,
    rows: Array,
    nodes: Array,
    shares: Array,
) -> tuple[int, int]:
    """Go on from the nodes `reached` while there is room. Returns the next row and the count."""
    weights, n_ends = links.weights, 0
    while row < stop and n_ends + links.most_endings <= len(shares):
        _spread_sparse_row(table, row, 1.0)
        # A blend appends the other branches as endings, which are then followed in their turn.
        end, n_ends = n_ends, n_ends + 1
        nodes[end], shares[end] = reached[row], 1.0
        while end < n_ends:
            node = unsigned(nodes[end])
            while links.features[node] != LEAF:
                branch, child = _branch_at(links, node, table, row), links.first_children[node]
                if branch == STAY:
                    break
                if branch == BLEND:
                    for other in range(child + 1, child + links.n_children[node]):
                        nodes[n_ends] = other
                        shares[n_ends] = shares[end] * weights[other] / weights[node]
                        n_ends += 1
                    shares[end] *= weights[child] / weights[node]
                node = unsigned(child + max(branch, 0))
            rows[end], nodes[end] = row, node
            end += 1
        _spread_sparse_row(table, row, 0.0)
        row += 1
    return row, n_ends


@kernel(inline=True)
def _spread_sparse_row(table: _Table, row: int, factor: float) -> None:
    if len(table.sparse_row):
        for cell in range(
            unsigned(table.sparse_starts[row]), unsigned(table.sparse_starts[row + 1])
        ):
            table.sparse_row[unsigned(table.sparse_columns[cell])] = (
                factor * table.sparse_values[cell]
            )


@kernel(inline=True)
def _branch_at(links: Links, node: int, table: _Table, row: int) -> int:
    feature, default, numbers = links.features[node], np.int64(links.defaults[node]), table.numbers
    if feature < table.n_numbers:
        value = numbers.cells[unsigned(row * numbers.row_step + feature * numbers.column_step)]
        return int(np.int64(value > links.thresholds[node]) if value == value else default)
    category = feature - table.n_numbers
    if category < len(table.codes):
        routes = links.routes[links.route_spans[node, 0] : links.route_spans[node, 1]]
        found = _find(routes[:, 0], table.codes[category, row])
        return int(default if found < 0 else routes[found, 1])
    return int(table.sparse_row[unsigned(category - len(table.codes))] > links.thresholds[node])


@kernel(inline=True)
def _find(ordered: Array, wanted: int) -> int:
    low, high = 0, len(ordered)
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (low, middle) if ordered[unsigned(middle)] > wanted else (middle, high)
    return low if len(ordered) and ordered[low] == wanted else -1

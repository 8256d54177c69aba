"""Taking rows down a single tree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse

from surefit.runtime.kernel import Array, Strided, kernel, read_only, strided, unsigned
from surefit.runtime.run import Run
from surefit.runtime.shards import blocks_for_threads
from surefit.table.features import Features

LEAF = -1
# Besides a branch, the default can be to go down all of them in proportion, or to stop at the node.
BLEND, STAY = -1, -2

_ROWS_IN_STEP = 128
_NO_SPARSE = scipy.sparse.csr_array((0, 0))


class Links(NamedTuple):
    """What a descent needs of a `TreeModel`. One row can have `most_endings`."""

    features: Array
    thresholds: Array
    first_children: Array
    n_children: Array
    defaults: Array
    route_spans: Array
    routes: Array
    weights: Array
    most_endings: int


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
    )
    reached = np.zeros(features.n_rows, np.int32)

    def of_block(rows: slice) -> Endings:
        row, going, parts = rows.start, np.empty(_ROWS_IN_STEP, np.int64), list[Endings]()
        tests = links.features, links.thresholds, links.first_children
        _follow_numbers(*tests, numbers, n_numbers, row, rows.stop, going, reached)
        while row < rows.stop or not parts:
            room = rows.stop - row + links.most_endings
            ends = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
            row, count = _follow_the_rest(links, table, row, rows.stop, reached, *ends)
            parts.append(Endings(ends[0][:count], ends[1][:count], ends[2][:count]))
        return Endings.joined(parts)

    return Endings.joined(run.map(of_block, blocks_for_threads(features.n_rows, 60, run.threads)))


@kernel
def _follow_numbers(
    features: Array,
    thresholds: Array,
    first_children: Array,
    numbers: Strided,
    n_numbers: int,
    start: int,
    stop: int,
    going: Array,
    reached: Array,
) -> None:
    """Take many rows down in step, for as long as they meet splits on numbers that they have.

    One row alone would wait for each of its loads in turn.
    """
    for first in range(start, stop if n_numbers else start, len(going)):
        n_going = min(len(going), stop - first)
        for walk in range(n_going):
            going[walk] = first + walk
        while n_going:
            n_walks, n_going = n_going, 0
            for walk in range(n_walks):
                row = going[walk]
                node = unsigned(reached[unsigned(row)])
                feature = min(unsigned(np.int64(features[node])), unsigned(n_numbers - 1))
                cell = unsigned(row * numbers.row_step) + feature * unsigned(numbers.column_step)
                value = numbers.cells[cell]
                moves = (np.int64(feature) == features[node]) & (value == value)
                child = first_children[node] + (value > thresholds[node])
                reached[unsigned(row)] += (child - np.int64(node)) * moves
                going[unsigned(n_going)] = row
                n_going += moves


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
        row += 1
    return row, n_ends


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
    first, stop = table.sparse_starts[row], table.sparse_starts[row + 1]
    found = _find(table.sparse_columns[first:stop], category - len(table.codes))
    return int((0.0 if found < 0 else table.sparse_values[first + found]) > links.thresholds[node])


@kernel(inline=True)
def _find(ordered: Array, wanted: int) -> int:
    low, high = 0, len(ordered)
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (low, middle) if ordered[unsigned(middle)] > wanted else (middle, high)
    return low if len(ordered) and ordered[low] == wanted else -1

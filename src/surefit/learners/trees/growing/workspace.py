"""The arrays that grow a single tree."""

from typing import NamedTuple

import numpy as np

from surefit.learners.trees.growing.cells import Values
from surefit.runtime.kernel import Array

# How gains are measured. Gini impurity of two classes is twice the variance, and is found as that.
VARIANCE, GINI, ENTROPY = range(3)
CART, ID3, C45 = range(3)
# Sets of up to this many levels are all tried, where no order of the levels is sure to do.
MOST_EXHAUSTED_LEVELS = 10
# The columns of `Sapling.members`, `Rows.samples` and `Division.moves`.
ROW, MEMBER_WEIGHT = range(2)
WEIGHT, DETAIL = range(2)
BRANCH, POSITION = range(2)


def _fields(dtype: type, *names: str) -> list[tuple[str, type]]:
    return [(name, dtype) for name in names]


NODE = np.dtype(
    [
        *_fields(np.int64, "first_member", "first_cell", "n_cells"),
        # How far the arenas were in use when the node was made.
        *_fields(np.int64, "member_top", "cell_top"),
        # The cells to search: all of them, and on a second visit those of the best feature.
        *_fields(np.int64, "search_start", "search_stop"),
        *_fields(np.float64, "weight", "impurity", "n_offered"),
        *_fields(np.int32, "n_rows", "depth", "feature", "first_child", "n_children"),
        *_fields(np.int32, "default", "saw_missing", "first_route", "n_routes"),
        # Rows with the values on either side of the threshold. They are equal if there is none.
        *_fields(np.int32, "low_row", "high_row"),
    ],
    align=True,
)
# A feature's best split. A number is cut between the cells `low` and `high`, or else they are -1.
# `leeway` is the share of the feature's possible splits that would part the node's rows alike.
OFFER = np.dtype(
    [
        *_fields(np.float64, "gain", "information", "n_offered", "leeway"),
        *_fields(np.int64, "feature", "start", "stop", "n_branches"),
        *_fields(np.int64, "low", "high", "missing_branch"),
    ]
)
STATUS = np.dtype(
    [
        *_fields(np.int64, "n_nodes", "n_leaves", "n_pending", "n_routes"),
        *_fields(np.int64, "member_top", "cell_top"),
        *_fields(np.int64, "nodes_wanted", "routes_wanted", "members_wanted", "cells_wanted"),
    ]
)


class Rules(NamedTuple):
    """`least_gain`, like every gain while a tree grows, is a fall in impurity times weight."""

    n_classes: int
    algorithm: int
    measure: int
    max_depth: int
    min_split_rows: int
    min_leaf_rows: int
    min_leaf_weight: float
    max_leaves: int
    is_best_first: bool
    least_gain: float


class Totals(NamedTuple):
    """Of the node in hand. Gains that differ by less than `tolerance` are a tie."""

    n_rows: int
    n_present: int
    weight: float
    terms: float
    tolerance: float


class Rows(NamedTuple):
    """The node in hand.

    samples: by position, the WEIGHT and a DETAIL: the class, or the weighted deviation.
    present: the classes that occur. classes: their weights in all, and on the two sides of a cut.
    logs: x log2 x for whole numbers.
    cuts: the running sums at each place where a sweep can cut.
    """

    samples: Array
    present: Array
    classes: Array
    logs: Array
    cuts: Array


class Visit(NamedTuple):
    """What every search of the node in hand reads."""

    rows: Rows
    totals: Totals
    rules: Rules


class Scratch(NamedTuple):
    """
    sequence: cells, rearranged for a sweep.
    level_starts, level_heap: for the levels of one category that a node has.
    level_classes: the weight of each class in each of a few levels.
    branch_of_value: where each category's latest search sends its values.
    """

    sequence: Array
    offers: Array
    level_starts: Array
    level_heap: Array
    level_classes: Array
    branch_of_value: Array


class Division(NamedTuple):
    """moves: each member's BRANCH, and its POSITION there. The next three are by branch."""

    moves: Array
    weights: Array
    n_members: Array
    cursors: Array
    spare_members: Array
    spare_cells: Array


class Sapling(NamedTuple):
    """The tree so far, in arrays that are enlarged on request.

    Each node owns a stretch of `members` (row, weight) and one of `cells`.
    """

    nodes: Array
    averages: Array
    pending: Array
    routes: Array
    members: Array
    cells: Array
    status: Array

    def grown(self) -> tuple[Array, Array, Array]:
        """The nodes, averages and routes that are in use."""
        n_nodes, n_routes = self.status[0]["n_nodes"], self.status[0]["n_routes"]
        return self.nodes[:n_nodes], self.averages[:n_nodes], self.routes[:n_routes]


class Workspace(NamedTuple):
    target: Array
    values: Values
    rows: Rows
    scratch: Scratch
    division: Division
    sapling: Sapling


def new_workspace(
    cells: Array, values: Values, target: Array, weights: Array, rules: Rules
) -> Workspace:
    n_rows, n_classes = len(target), rules.n_classes
    most_levels = 2 + np.diff(values.starts)[values.is_category].max(initial=0)
    last_category = np.flatnonzero(values.is_category).max(initial=-1)
    whole = np.arange(n_rows + 1.0 if rules.measure == ENTROPY else 1.0)
    n_nodes = min(2 * n_rows, 1 + (1 << 22) // max(1, n_classes))
    sapling = Sapling(
        nodes=np.zeros(n_nodes, NODE),
        averages=np.empty((n_nodes, max(1, n_classes))),
        pending=np.empty((n_nodes, 2)),
        routes=np.empty((n_rows, 2), np.int32),
        members=np.column_stack([np.arange(n_rows), weights]),
        cells=cells,
        status=np.zeros(1, STATUS),
    )
    root, status = sapling.nodes[0], sapling.status[0]
    root["n_rows"] = root["member_top"] = status["member_top"] = n_rows
    root["n_cells"] = root["search_stop"] = root["cell_top"] = status["cell_top"] = len(cells)
    status["n_nodes"] = status["n_leaves"] = status["n_pending"] = 1
    sapling.pending[0] = np.inf, 0
    return Workspace(
        target,
        values,
        Rows(
            samples=np.empty((n_rows, 2)),
            present=np.empty(n_classes + 1, np.int64),
            classes=np.zeros((n_classes, 3)),
            cuts=np.empty((n_rows + 1, 4)),
            logs=whole * np.log2(np.maximum(whole, 1)),
        ),
        Scratch(
            sequence=np.empty(n_rows, np.int64),
            offers=np.zeros(len(values.usual) + 1, OFFER),
            level_starts=np.empty(most_levels, np.int64),
            level_heap=np.empty((most_levels, 2)),
            level_classes=np.empty((MOST_EXHAUSTED_LEVELS, n_classes)),
            branch_of_value=np.empty(values.starts[last_category + 1], np.int32),
        ),
        Division(
            moves=np.empty((n_rows, 2), np.int32),
            weights=np.empty(most_levels + 1),
            n_members=np.empty(most_levels + 1, np.int64),
            cursors=np.empty(most_levels + 1, np.int64),
            spare_members=np.empty((n_rows, 2)),
            spare_cells=np.empty(len(cells) + 1, np.int64),
        ),
        sapling,
    )


def with_room(sapling: Sapling) -> Sapling:
    """The same sapling, with the room that its status asks for."""

    def enlarged(array: Array, request: str) -> Array:
        if (wanted := sapling.status[0][request]) <= len(array):
            return array
        larger = np.zeros((2 * wanted, *array.shape[1:]), array.dtype)
        larger[: len(array)] = array
        return larger

    return sapling._replace(
        nodes=enlarged(sapling.nodes, "nodes_wanted"),
        averages=enlarged(sapling.averages, "nodes_wanted"),
        pending=enlarged(sapling.pending, "nodes_wanted"),
        routes=enlarged(sapling.routes, "routes_wanted"),
        members=enlarged(sapling.members, "members_wanted"),
        cells=enlarged(sapling.cells, "cells_wanted"),
    )

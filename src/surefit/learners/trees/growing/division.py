"""Dividing a node's members and cells among its children, without disturbing their order.

Two branches divide them where they lie. More branches, or rows that go down all, need new room.
"""

from typing import Any

import numpy as np

from surefit.learners.trees.growing.cells import Values, cell_of, position_in, value_in
from surefit.learners.trees.growing.heap import push
from surefit.learners.trees.growing.workspace import (
    BRANCH,
    C45,
    MEMBER_WEIGHT,
    POSITION,
    ROW,
    Division,
    Rules,
    Sapling,
)
from surefit.runtime.kernel import Array, kernel, unsigned


@kernel(inline=True)
def choose_branches(
    cells: Array,
    offer: Any,
    values: Values,
    branch_of_value: Array,
    rules: Rules,
    members: Array,
    division: Division,
) -> None:
    """Give each member a branch. One past the last branch is for rows that go down all of them."""
    moves, missing, n_branches = division.moves, values.starts[offer.feature], offer.n_branches
    last_left = value_in(offer.low) if offer.low >= 0 else values.starts[offer.feature + 1]
    for position in range(len(members)):
        moves[position, BRANCH] = values.usual[offer.feature] > last_left
    for cell in cells:
        if value_in(cell) == missing and rules.algorithm == C45:
            branch = n_branches
        elif values.is_category[offer.feature]:
            branch = branch_of_value[unsigned(value_in(cell))]
        elif value_in(cell) == missing:
            branch = offer.missing_branch
        else:
            branch = value_in(cell) > last_left
        moves[position_in(cell), BRANCH] = branch
    for branch in range(n_branches + 1):
        division.weights[branch] = division.n_members[branch] = division.cursors[branch] = 0
    for position in range(len(members)):
        branch = unsigned(moves[position, BRANCH])
        moves[position, POSITION] = division.n_members[branch]
        division.n_members[branch] += 1
        division.weights[branch] += members[position, MEMBER_WEIGHT]


@kernel(inline=True)
def reserve(
    tree: Sapling, node: Any, cells: Array, division: Division, n_branches: int, is_in_place: bool
) -> bool:
    """Ask for the room that the split needs, and return whether it is there already."""
    status = tree.status[0]
    status.nodes_wanted = status.n_nodes + n_branches
    status.routes_wanted = status.n_routes + min(node.n_rows, len(division.weights))
    if not is_in_place:
        for cell in cells:
            division.cursors[division.moves[position_in(cell), BRANCH]] += 1
        extra_members, extra_cells = division.n_members[n_branches], division.cursors[n_branches]
        status.members_wanted = status.member_top + node.n_rows + extra_members * (n_branches - 1)
        status.cells_wanted = status.cell_top + len(cells) + extra_cells * (n_branches - 1)
    return bool(
        (status.nodes_wanted <= len(tree.nodes))
        & (status.routes_wanted <= len(tree.routes))
        & (status.members_wanted <= len(tree.members))
        & (status.cells_wanted <= len(tree.cells))
    )


@kernel(inline=True)
def make_children(tree: Sapling, node: Any, division: Division, is_in_place: bool) -> None:
    status, n_branches = tree.status[0], node.n_children
    members = tree.members[node.first_member : node.first_member + node.n_rows]
    cells = tree.cells[node.first_cell : node.first_cell + node.n_cells]
    children = tree.nodes[node.first_child : node.first_child + n_branches]
    first_member, first_cell = status.member_top, status.cell_top
    if is_in_place:
        first_member, first_cell = node.first_member, node.first_cell
        division.cursors[0] = _divide_in_place(members, cells, division)
        division.cursors[1] = len(cells) - division.cursors[0]
    for branch in range(n_branches):
        child = children[branch]
        child.first_member, child.first_cell, child.depth = first_member, first_cell, node.depth + 1
        child.n_rows = division.n_members[branch] + division.n_members[n_branches]
        child.n_cells = child.search_stop = division.cursors[branch] + division.cursors[n_branches]
        division.cursors[branch] = first_cell
        first_member, first_cell = first_member + child.n_rows, first_cell + child.n_cells
    if not is_in_place:
        status.member_top, status.cell_top = first_member, first_cell
        _divide_by_copying(members, cells, division, children, tree.members, tree.cells)
    for branch in range(n_branches):
        children[branch].member_top, children[branch].cell_top = status.member_top, status.cell_top
        push(tree.pending, status.n_pending + branch, np.inf, node.first_child + branch)
    status.n_pending += n_branches
    status.n_nodes += n_branches
    status.n_leaves += n_branches - 1


@kernel(inline=True)
def _divide_in_place(members: Array, cells: Array, division: Division) -> int:
    """Move the second branch's members and cells to the end, in order. Returns the cells left."""
    moves, spare, n_left_members = division.moves, division.spare_cells, division.n_members[0]
    held = division.spare_members
    for position in range(len(members)):
        place = unsigned(moves[position, POSITION] + moves[position, BRANCH] * n_left_members)
        held[place, ROW] = members[position, ROW]
        held[place, MEMBER_WEIGHT] = members[position, MEMBER_WEIGHT]
    for position in range(len(members)):
        members[position, ROW] = held[position, ROW]
        members[position, MEMBER_WEIGHT] = held[position, MEMBER_WEIGHT]
    # Each cell is written to both sides, and only its own moves on: nothing branches.
    n_left = n_right = unsigned(0)
    for at in range(len(cells)):
        move = moves[position_in(cells[at])]
        cells[n_left] = spare[n_right] = cell_of(value_in(cells[at]), np.int64(move[POSITION]))
        n_right += unsigned(move[BRANCH])
        n_left = unsigned(at + 1) - n_right
    for at in range(n_right):
        cells[n_left + at] = spare[at]
    return int(n_left)


@kernel(inline=True)
def _divide_by_copying(
    members: Array,
    cells: Array,
    division: Division,
    children: Array,
    all_members: Array,
    all_cells: Array,
) -> None:
    """A row that goes down every branch comes after the branch's own, with part of its weight."""
    moves, n_branches, known = division.moves, len(children), 0.0
    for branch in range(n_branches):
        known += division.weights[branch]
    for position in range(len(members)):
        own, place = moves[position, BRANCH], moves[position, POSITION]
        is_shared = own == n_branches
        for branch in range(0 if is_shared else own, min(own + 1, n_branches)):
            first = children[branch].first_member + is_shared * division.n_members[branch]
            member = all_members[first + place]
            share = division.weights[branch] / known if is_shared else 1.0
            member[ROW] = members[position, ROW]
            member[MEMBER_WEIGHT] = members[position, MEMBER_WEIGHT] * share
    for cell in cells:
        own, place = moves[position_in(cell), BRANCH], moves[position_in(cell), POSITION]
        is_shared = own == n_branches
        for branch in range(0 if is_shared else own, min(own + 1, n_branches)):
            position = place + is_shared * division.n_members[branch]
            all_cells[division.cursors[branch]] = cell_of(value_in(cell), position)
            division.cursors[branch] += 1

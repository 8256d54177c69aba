"""Growing a single tree: depth first, or by the largest gain if the number of leaves is limited."""

from typing import Any

import numpy as np

from surefit.learners.trees.descent import BLEND, LEAF, STAY
from surefit.learners.trees.growing.cells import USUAL_ROW, Values, position_in, value_in
from surefit.learners.trees.growing.division import choose_branches, make_children, reserve
from surefit.learners.trees.growing.heap import PRIORITY, pop, push
from surefit.learners.trees.growing.search import best_offer
from surefit.learners.trees.growing.sweep import ALL, class_terms, purity
from surefit.learners.trees.growing.workspace import (
    BRANCH,
    C45,
    DETAIL,
    ENTROPY,
    ID3,
    MEMBER_WEIGHT,
    ROW,
    VARIANCE,
    WEIGHT,
    Division,
    Rows,
    Rules,
    Sapling,
    Totals,
    Visit,
    Workspace,
)
from surefit.runtime.kernel import Array, kernel, unsigned

# Cells that one call may read before it returns to Python.
_CELLS_PER_CALL = 10_000_000


@kernel
def grow(work: Workspace, rules: Rules) -> bool:
    """Visit pending nodes for a while, or until more room is wanted. Returns whether any are left.

    A new node has an infinite priority. Best-first growth then puts it back under its gain.
    """
    target, values, rows, scratch, division, tree = work
    status, effort = tree.status[0], 0
    while status.n_pending and effort < _CELLS_PER_CALL:
        priority, number = tree.pending[0, PRIORITY], pop(tree.pending, status.n_pending)
        status.n_pending -= 1
        node: Any = tree.nodes[number]
        members = tree.members[node.first_member : node.first_member + node.n_rows]
        cells = tree.cells[node.first_cell : node.first_cell + node.n_cells]
        totals = _summarise(members, target, rows, rules, node, tree.averages[number])
        node.feature, effort = LEAF, effort + len(cells) + 100
        is_large_enough = node.n_rows >= max(rules.min_split_rows, 2 * rules.min_leaf_rows)
        has_room = node.depth < rules.max_depth and status.n_leaves < rules.max_leaves
        if not (node.impurity > 0 and is_large_enough and has_room):
            continue
        searched, ceiling = cells[node.search_start : node.search_stop], node.impurity * node.weight
        best = best_offer(searched, values, Visit(rows, totals, rules), scratch, ceiling)
        offer: Any = scratch.offers[best]
        if best < 0 or status.n_leaves + offer.n_branches - 1 > rules.max_leaves:
            continue
        own = searched[offer.start : offer.stop]
        node.search_start += offer.start
        node.search_stop = node.search_start + len(own)
        if rules.is_best_first and priority == np.inf:
            push(tree.pending, status.n_pending, offer.gain, number)
            status.n_pending += 1
            continue
        if not rules.is_best_first:
            # Whatever was placed after this node belongs to subtrees that are finished.
            status.member_top, status.cell_top = node.member_top, node.cell_top
        choose_branches(own, offer, values, scratch.branch_of_value, rules, members, division)
        is_in_place = offer.n_branches == 2 and division.n_members[2] == 0
        if not reserve(tree, node, cells, division, offer.n_branches, is_in_place):
            push(tree.pending, status.n_pending, priority, number)
            status.n_pending += 1
            break
        _describe_split(tree, node, members, own, offer, values, rules, division)
        make_children(tree, node, division, is_in_place)
    return bool(status.n_pending > 0)


@kernel(inline=True)
def _summarise(
    members: Array, target: Array, rows: Rows, rules: Rules, node: Any, average: Array
) -> Totals:
    """Record the node's weight, impurity and class shares or mean, and fill `rows` for a search."""
    samples, n_present, terms = rows.samples, 0, 0.0
    # Measuring from a row makes a pure node's variance exactly 0, and keeps a far target's digits.
    origin, weight, total, squares = target[int(members[0, ROW])], 0.0, 0.0, 0.0
    for label in range(rules.n_classes):
        rows.classes[label, ALL] = 0
    for position in range(len(members)):
        row_weight = members[position, MEMBER_WEIGHT]
        amount = target[unsigned(np.int64(members[position, ROW]))]
        samples[position, WEIGHT], samples[position, DETAIL] = row_weight, amount
        weight += row_weight
        total += row_weight * (amount - origin)
        if rules.n_classes:
            rows.classes[unsigned(np.int64(amount)), ALL] += row_weight
    average[0] = origin + total / weight
    for label in range(rules.n_classes):
        rows.present[n_present] = label
        n_present += rows.classes[label, ALL] > 0
        average[label] = rows.classes[label, ALL] / weight
    if rules.measure == VARIANCE:
        for position in range(len(members)):
            deviation = samples[position, DETAIL] - origin - total / weight
            samples[position, DETAIL] = samples[position, WEIGHT] * deviation
            squares += samples[position, DETAIL] * deviation
        squares *= 2 if rules.n_classes else 1
    else:
        weight, terms = class_terms(rows, ALL, n_present, rules.measure)
        squares = -purity(weight, terms, rules.measure, rows.logs) * (n_present > 1)
    node.weight, node.impurity = weight, max(squares, 0.0) / weight
    scale = squares if rules.measure == VARIANCE else weight * (1 + 9 * (rules.measure == ENTROPY))
    return Totals(len(members), n_present, weight, terms, 1e-12 * scale)


@kernel(inline=True)
def _describe_split(
    tree: Sapling,
    node: Any,
    members: Array,
    cells: Array,
    offer: Any,
    values: Values,
    rules: Rules,
    division: Division,
) -> None:
    status, missing = tree.status[0], values.starts[offer.feature]
    node.feature, node.n_offered = offer.feature, offer.n_offered
    node.first_child, node.n_children = status.n_nodes, offer.n_branches
    node.saw_missing = value_in(cells[0]) == missing and rules.algorithm != C45
    node.default = division.weights[1] > division.weights[0] * (1 + 1e-12)
    node.first_route, previous = status.n_routes, missing - node.saw_missing
    if values.is_category[offer.feature]:
        node.default = STAY if rules.algorithm == ID3 else node.default
        for cell in cells:
            if value_in(cell) != previous:
                previous, route = value_in(cell), tree.routes[status.n_routes]
                route[0] = previous - missing
                route[1] = division.moves[position_in(cell), BRANCH]
                status.n_routes += 1
    else:
        node.default = offer.missing_branch if node.saw_missing else node.default
        if offer.low >= 0:
            node.low_row = _row_of(offer.low, values.usual[offer.feature], members)
            node.high_row = _row_of(offer.high, values.usual[offer.feature], members)
    node.n_routes = status.n_routes - node.first_route
    node.default = BLEND if rules.algorithm == C45 else node.default


@kernel(inline=True)
def _row_of(cell: int, usual: int, members: Array) -> int:
    return USUAL_ROW if value_in(cell) == usual else int(members[position_in(cell), ROW])

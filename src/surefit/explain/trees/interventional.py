"""Shapley values where an absent column takes its value from a reference row.

At a leaf, all that matters about a row is which of the path's players it fails: a pattern of bits.
A mix of a row and a reference row reaches the leaf if the a players that the reference fails are
present and the b that the row fails are absent. Each of the former earns B(a, b + 1) of the leaf's
value and each of the latter loses B(b, a + 1), where B is the beta function. Rows with the same
pattern are worked out once, so the time grows with rows + reference rows and not their product
until the trees are deep.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy.special import beta

from surefit.explain.trees.layout import (
    BRANCH,
    DEPTH,
    IS_LEAF,
    N_SLOTS,
    PARENT,
    PLAYER,
    SLOT,
    VALUE_ROW,
    Layout,
)
from surefit.runtime.kernel import Array, kernel, unsigned

MOST_SLOTS = 64
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


class Groups(NamedTuple):
    """Rows grouped by their pattern at the current leaf.

    failed: (depths, rows), each row's pattern at each depth of the current path.
    table: a hash table of group numbers, -1 where it is free.
    patterns, n_bits, sizes, places: of each group; `places` are in the table.
    """

    failed: Array
    group_of_row: Array
    table: Array
    patterns: Array
    n_bits: Array
    sizes: Array
    places: Array


class Scratch(NamedTuple):
    """earnings[a, b] is B(a, b + 1). `by_group` is (slots, groups), a leaf's credit per unit."""

    rows: Groups
    reference: Groups
    earnings: Array
    players: Array
    partners: Array
    by_group: Array


@functools.cache
def _earnings() -> Array:
    counts = np.arange(MOST_SLOTS + 1)
    return np.vstack([np.zeros(len(counts)), beta(counts[1:, None], counts + 1)])


def _new_groups(n_depths: int, n_rows: int) -> Groups:
    table = np.full(4 << n_rows.bit_length(), -1, np.int32)
    failed, patterns = np.zeros((n_depths, n_rows), np.uint64), np.empty(n_rows, np.uint64)
    return Groups(failed, np.empty(n_rows, np.uint32), table, patterns, *np.empty((3, n_rows), int))


def new_scratch(n_depths: int, n_rows: int, n_reference: int) -> Scratch:
    return Scratch(
        rows=_new_groups(n_depths, n_rows),
        reference=_new_groups(n_depths, n_reference),
        earnings=_earnings(),
        players=np.empty(MOST_SLOTS, np.int64),
        partners=np.empty(n_reference, np.uint32),
        by_group=np.empty((MOST_SLOTS, n_rows)),
    )


@kernel
def add_interventional(
    layout: Layout,
    first_tree: int,
    stop_tree: int,
    branches: Array,
    reference_branches: Array,
    scratch: Scratch,
    credits: Array,
    mean: Array,
) -> None:
    """Add these trees to `credits` (outputs, players, rows) and to the reference rows' `mean`."""
    rows, reference, first_node = scratch.rows, scratch.reference, layout.starts[first_tree]
    for tree in range(first_tree, stop_tree):
        for at in range(layout.starts[tree], layout.starts[tree + 1]):
            node = layout.nodes[at]
            if node[DEPTH]:
                scratch.players[node[SLOT]] = node[PLAYER]
                _descend(rows.failed, node, branches[node[PARENT] - first_node])
                _descend(reference.failed, node, reference_branches[node[PARENT] - first_node])
            if not node[IS_LEAF]:
                continue
            n_groups, n_others = _group(rows, node[DEPTH]), _group(reference, node[DEPTH])
            share_here = _compare_groups(scratch, n_groups, n_others, node[N_SLOTS])
            for offset, value in enumerate(layout.values[node[VALUE_ROW]]):
                output = layout.first_outputs[tree] + offset
                mean[output] += share_here * value
                for slot in range(node[N_SLOTS] if value else 0):
                    credit, unit = credits[output, scratch.players[slot]], scratch.by_group[slot]
                    for row in range(unsigned(len(rows.group_of_row))):
                        credit[row] += value * unit[rows.group_of_row[row]]


@kernel
def _descend(failed: Array, node: Array, taken: Array) -> None:
    above, here = failed[node[DEPTH] - 1], failed[node[DEPTH]]
    branch, slot = taken.dtype.type(node[BRANCH]), unsigned(node[SLOT])
    for row in range(len(here)):
        here[row] = above[row] | unsigned(taken[row] != branch) << slot


@kernel
def _group(groups: Groups, depth: int) -> int:
    """Group the rows in order of first appearance, and return the number of groups."""
    failed, table, n_groups = groups.failed[depth], groups.table, 0
    last_place = unsigned(len(table) - 1)
    for row in range(len(failed)):
        pattern = failed[row]
        place = ((pattern ^ pattern >> unsigned(32)) * _GOLDEN_RATIO >> unsigned(32)) & last_place
        while table[place] >= 0 and groups.patterns[unsigned(table[place])] != pattern:
            place = (place + unsigned(1)) & last_place
        if table[place] < 0:
            table[place], groups.places[n_groups] = n_groups, place
            groups.patterns[n_groups], groups.sizes[n_groups] = pattern, 0
            n_groups += 1
        groups.group_of_row[row] = table[place]
        groups.sizes[unsigned(table[place])] += 1
    for group in range(n_groups):
        table[groups.places[group]] = -1
        pattern, n_bits = groups.patterns[group], 0
        while pattern:
            pattern &= pattern - unsigned(1)
            n_bits += 1
        groups.n_bits[group] = n_bits
    return n_groups


@kernel
def _compare_groups(scratch: Scratch, n_groups: int, n_others: int, n_slots: int) -> float:
    """Fill `by_group`, and return the share of the reference rows that reach the leaf."""
    rows, reference, partners = scratch.rows, scratch.reference, scratch.partners
    one, per_row, share_here = unsigned(1), 1 / len(reference.group_of_row), 0.0
    for other in range(n_others):
        share_here += (reference.patterns[other] == 0) * reference.sizes[other] * per_row
    for group in range(n_groups):
        pattern, n_absent = rows.patterns[group], unsigned(rows.n_bits[group])
        unit, n_partners, loss = scratch.by_group[:, group], unsigned(0), 0.0
        # No mix gets past a player that both rows fail.
        for other in range(unsigned(n_others)):
            partners[n_partners] = other
            n_partners += unsigned(reference.patterns[other] & pattern == 0)
        for slot in range(n_slots):
            unit[slot] = 0
        for other in partners[:n_partners]:
            share, n_present = reference.sizes[other] * per_row, unsigned(reference.n_bits[other])
            earned = share * scratch.earnings[n_present, n_absent]
            present = reference.patterns[other]
            loss += share * scratch.earnings[n_absent, n_present]
            for slot in range(unsigned(n_slots)):
                unit[slot] += earned * np.int64(present >> slot & one)
        for slot in range(unsigned(n_slots)):
            unit[slot] -= loss * np.int64(pattern >> slot & one)
    return share_here

"""The nodes of a forest, and prediction by walking many rows down them in step.

A node is four int32: CODE, TEST, LEFT, RIGHT.

    CODE         4 × feature + IS_CATEGORY + MISSING_GOES_RIGHT
    TEST         a number goes right if its key is above this; a category, if its bit is set here
    LEFT, RIGHT  how many nodes further on the child is or, for a leaf, ~ its first entry

A leaf has one entry: an amount, or the share of the second class. With more classes it has an entry
for each class in it, and all pure leaves of a class share one, so size does not grow with classes.
"""

from typing import Any

import numpy as np

from surefit.runtime.kernel import Array, Strided, kernel, unsigned
from surefit.runtime.simd import convert, lane_of, load, select, splat, store, total, vector_of

CODE, TEST, LEFT, RIGHT = range(4)
NODE_FIELDS = 4
MISSING_GOES_RIGHT, IS_CATEGORY = 1, 2

# Walks advance together, a vector of them at a time, so that none waits for its own loads.
_WALKS, _LANES = 256, 8
# After its node's fields, what is kept for each walk. END is by ticket, the others by position.
_NODE, _FIRST_KEY, _KEY, _LINK, _TICKET, _END = range(NODE_FIELDS, NODE_FIELDS + 6)


def new_walks() -> Array:
    return np.zeros((_END + 1, _WALKS + _LANES), np.int32)


@kernel(inline=True)
def side_of(code: Any, test: Any, key: Any) -> Any:
    """1 if the key goes right, else 0. For int32 scalars or vectors."""
    # Taking 1 from both wraps the missing key around to the top.
    wrap = code & MISSING_GOES_RIGHT
    is_above = convert(key - wrap, np.int32) > convert(test - wrap, np.int32)
    by_level = (test >> (key & 31)) & 1
    return select(code & IS_CATEGORY != 0, by_level, select(is_above, wrap | 1, wrap & 0))


@kernel(inline=True)
def _fetch_nodes(nodes: Array, walks: Array, first: int) -> None:
    """Copy the nodes of four walks, and turn them so that each field lies in a row."""
    a = load(nodes, unsigned(walks[_NODE, first]) * NODE_FIELDS, NODE_FIELDS)
    b = load(nodes, unsigned(walks[_NODE, first + 1]) * NODE_FIELDS, NODE_FIELDS)
    c = load(nodes, unsigned(walks[_NODE, first + 2]) * NODE_FIELDS, NODE_FIELDS)
    d = load(nodes, unsigned(walks[_NODE, first + 3]) * NODE_FIELDS, NODE_FIELDS)
    for field in range(NODE_FIELDS):
        row = lane_of(a, field), lane_of(b, field), lane_of(c, field), lane_of(d, field)
        store(walks[field], first, vector_of(row))


@kernel(inline=True)
def _step(nodes: Array, keys: Strided, n_walks: int, walks: Array) -> int:
    """Take each walk one node down. One that has found its leaf stays; returns about how many did.

    Each loop's loads are independent of each other, which lets the processor overlap them.
    """
    for first in range(0, n_walks, _LANES):
        _fetch_nodes(nodes, walks, first)
        _fetch_nodes(nodes, walks, first + 4)
    for first in range(0, n_walks, _LANES):
        offset = (load(walks[CODE], first, _LANES) >> 2) * keys.column_step
        store(walks[_KEY], first, load(walks[_FIRST_KEY], first, _LANES) + offset)
    for walk in range(unsigned(n_walks)):
        walks[_KEY, walk] = keys.cells[np.uint32(walks[_KEY, walk])]
    n_ended = splat(np.int32(0), _LANES)
    for first in range(0, n_walks, _LANES):
        code, test = load(walks[CODE], first, _LANES), load(walks[TEST], first, _LANES)
        left, right = load(walks[LEFT], first, _LANES), load(walks[RIGHT], first, _LANES)
        link = select(side_of(code, test, load(walks[_KEY], first, _LANES)) != 0, right, left)
        store(walks[_LINK], first, link)
        store(walks[_NODE], first, load(walks[_NODE], first, _LANES) + max(link, 0))
        n_ended -= link >> 31
    return int(total(n_ended))


@kernel(inline=True)
def _walk(nodes: Array, keys: Strided, n_walks: int, walks: Array) -> None:
    while n_walks:
        if 2 * _step(nodes, keys, n_walks, walks) < n_walks:
            continue
        n_going = unsigned(0)
        for walk in range(unsigned(n_walks)):
            ticket, link = walks[_TICKET, walk], walks[_LINK, walk]
            walks[_END, unsigned(ticket)], walks[_TICKET, n_going] = link, ticket
            walks[_NODE, n_going] = walks[_NODE, walk]
            walks[_FIRST_KEY, n_going] = walks[_FIRST_KEY, walk]
            n_going += unsigned(link >= 0)
        n_walks = convert(n_going, np.int64)


@kernel
def add_votes(
    forest: tuple[Array, Array, Array, Array],
    keys: Strided,
    in_bag: Array,
    walks: Array,
    votes: Array,
) -> None:
    """Add each tree's leaf to `votes`, in the order of the trees, except where `in_bag`."""
    nodes, starts, values, classes = forest
    n_trees, n_rows = len(starts) - 1, len(votes)
    trees_at_once = max(1, _WALKS // n_rows)
    for first_tree in range(0, n_trees, trees_at_once):
        trees = range(first_tree, min(n_trees, first_tree + trees_at_once))
        for first_row in range(0, n_rows, _WALKS):
            rows, n_walks = range(first_row, min(n_rows, first_row + _WALKS)), 0
            for tree in trees:
                root = starts[tree, 0]
                for row in rows:
                    walk = unsigned(n_walks)
                    walks[_NODE, walk], walks[_FIRST_KEY, walk] = root, row * keys.row_step
                    walks[_TICKET, walk], n_walks = n_walks, n_walks + 1
            _walk(nodes, keys, n_walks, walks)
            n_walks = 0
            for tree in trees:
                first_entry = starts[tree, 1]
                for row in rows:
                    entry = unsigned(first_entry + ~walks[_END, unsigned(n_walks)])
                    n_walks += 1
                    if len(in_bag) and in_bag[tree, row]:
                        continue
                    if not len(classes):
                        votes[unsigned(row), unsigned(votes.shape[1] - 1)] += values[entry]
                        continue
                    while classes[entry] < 0:
                        votes[unsigned(row), unsigned(~classes[entry])] += values[entry]
                        entry += unsigned(1)
                    votes[unsigned(row), unsigned(classes[entry])] += values[entry]


@kernel
def has_sound_links(nodes: Array, starts: Array, width: int) -> bool:
    """Whether every walk moves forward, stays in its tree and reads a key that exists."""
    is_sound = True
    for tree in range(len(starts) - 1):
        stop, n_entries = starts[tree + 1, 0], starts[tree + 1, 1] - starts[tree, 1]
        for node in range(starts[tree, 0], stop):
            is_sound &= unsigned(nodes[node, CODE] >> 2) < unsigned(width)
            for side in range(LEFT, RIGHT + 1):
                link = nodes[node, side]
                is_sound &= (link >= -n_entries) & (link != 0) & (link < stop - node)
    return is_sound

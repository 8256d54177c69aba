"""One task of a search: a tile's histograms for two new leaves, and their best splits in it."""

from typing import Any

from surefit.learners.boosting import histograms as sums
from surefit.learners.boosting.choice import search_leaf
from surefit.learners.boosting.plan import Rules
from surefit.learners.boosting.splits import LEAF
from surefit.learners.boosting.workspace import Growing, Histograms, Workspace
from surefit.runtime.kernel import Array, kernel


@kernel(inline=True)
def can_split(rules: Rules, state: Any) -> bool:
    return bool(state.rows >= 2 * rules.min_leaf_rows and state.depth < rules.max_depth)


@kernel(inline=True)
def leaves_of_search(growing: Growing, number: int) -> tuple[int, int]:
    """The two leaves of a split in the latest wave, the one with fewer rows first.

    Only that one's rows are read. The root has no sibling, which is given as -1.
    """
    if growing.status[0].wave < 0:
        return 0, -1
    split = growing.status[0].wave + number
    left, right = int(growing.splits[split, LEAF]), split + 1
    is_left_smaller = growing.leaves[left].rows < growing.leaves[right].rows
    return (left, right) if is_left_smaller else (right, left)


@kernel
def search_tile(work: Workspace, number: int, tile: int, member: int) -> None:
    rules, rows, shards, columns, tiles, histograms, growing = work
    small, large = leaves_of_search(growing, number)
    if not can_split(rules, growing.leaves[max(large, 0)]):
        return
    first, stop = tiles.first_features[tile], tiles.first_features[tile + 1]
    offsets, tally = histograms.offsets, tiles.tallies[member]
    own = _inherit(histograms, growing, small, large, first, stop)
    cumulative, is_alive = histograms.cumulative[own], histograms.is_alive[own]
    if tile < tiles.n_dense:
        if len(tiles.group_tallies):
            sums.collect_groups(tiles, histograms, number, tile, tally)
        else:
            sums.tally_dense(tiles, tile, shards.order, shards.spans, small, rows.packed, tally)
        sums.accumulate_dense(tally, offsets[first : stop + 1], is_alive[first:], cumulative)
    else:
        sums.clear(cumulative[offsets[first] : offsets[stop]])
        starts, cells = tiles.sparse_starts[tile - tiles.n_dense], tiles.sparse_cells
        sums.tally_sparse(starts, cells, shards.order, shards.spans, small, rows.packed, cumulative)
        zero_bins, leaf_sums = (
            columns.zero_bins[first - columns.n_dense :],
            growing.leaves[small].sums,
        )
        binned = offsets[first : min(stop, histograms.first_indicator) + 1]
        sums.accumulate_sparse(zero_bins, leaf_sums, binned, is_alive[first:], cumulative)
    _search_pair(rules, histograms, growing, small, large, first, stop, member, tile)


@kernel
def search_tallied(work: Workspace, number: int, leaf: int, tally: Array, zero_bins: Array) -> None:
    """As `search_tile` for all features, given the tally of either leaf from elsewhere."""
    rules, _, _, _, _, histograms, growing = work
    small, large = leaves_of_search(growing, number)
    states, n_features = growing.leaves, len(zero_bins)
    if not can_split(rules, states[max(large, 0)]):
        return
    if leaf == large:
        small, large = large, small
        of_parent = states[small].histogram
        states[small].histogram, states[large].histogram = states[large].histogram, of_parent
    own = _inherit(histograms, growing, small, large, 0, n_features)
    cumulative, is_alive = histograms.cumulative[own], histograms.is_alive[own]
    for cell in range(len(tally)):
        cumulative[cell] = tally[cell]
    binned = histograms.offsets[: histograms.first_indicator + 1]
    sums.accumulate_sparse(zero_bins, states[small].sums, binned, is_alive, cumulative)
    _search_pair(rules, histograms, growing, small, large, 0, n_features, 0, 0)


@kernel(inline=True)
def _inherit(
    histograms: Histograms, growing: Growing, small: int, large: int, first: int, stop: int
) -> int:
    """The small leaf's histogram, with the features alive that were in the parent's.

    The large leaf has taken that one over.
    """
    own = growing.leaves[small].histogram
    parent = growing.leaves[large].histogram if large >= 0 else own
    for feature in range(first, stop):
        histograms.is_alive[own, feature] = large < 0 or histograms.is_alive[parent, feature]
    return int(own)


@kernel(inline=True)
def _search_pair(
    rules: Rules,
    histograms: Histograms,
    growing: Growing,
    small: int,
    large: int,
    first: int,
    stop: int,
    member: int,
    tile: int,
) -> None:
    """With the small leaf's histogram made, take it from the parent's, and search both."""
    states, cumulative = growing.leaves, histograms.cumulative
    if large >= 0:
        span = slice(histograms.offsets[first], histograms.offsets[stop])
        parent, child = cumulative[states[large].histogram], cumulative[states[small].histogram]
        sums.subtract(parent[span], child[span])
    for leaf in (small, large):
        if leaf >= 0 and can_split(rules, states[leaf]):
            search_leaf(rules, histograms, growing, leaf, first, stop, member, tile)

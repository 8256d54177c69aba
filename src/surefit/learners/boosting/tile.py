"""One task of a search: a tile's histograms for two new leaves, and their best splits in it."""

from typing import Any

import numpy as np

from surefit.learners.boosting import histograms as sums
from surefit.learners.boosting import search
from surefit.learners.boosting.plan import Rules
from surefit.learners.boosting.search import Leaf, gradient_of, hessian_of
from surefit.learners.boosting.splits import LEAF, offset_and_limit
from surefit.learners.boosting.workspace import Growing, Histograms, Workspace
from surefit.runtime.kernel import Array, kernel
from surefit.runtime.maths import scramble, uniform

# A leaf needs this much curvature for its Newton step to mean anything.
_LEAST_HESSIAN = 1e-3
# Scores are float32, so a smaller relative gain is rounding.
_LEAST_GAIN = 1e-6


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
        sums.accumulate_sparse(
            zero_bins, leaf_sums, offsets[first : stop + 1], is_alive[first:], cumulative
        )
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
    sums.accumulate_sparse(zero_bins, states[small].sums, histograms.offsets, is_alive, cumulative)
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
            scratch = histograms.level_scratch[member]
            _search_leaf(rules, histograms, growing, leaf, first, stop, scratch, tile)


@kernel
def _search_leaf(
    rules: Rules,
    histograms: Histograms,
    growing: Growing,
    leaf_number: int,
    first: int,
    stop: int,
    scratch: Array,
    tile: int,
) -> None:
    """Record the leaf's best split among the features `first` to `stop`. The first wins a tie."""
    status, state = growing.status[0], growing.leaves[leaf_number]
    per_row = hessian_of(state.sums) / state.rows
    least = max((rules.min_leaf_rows - 0.5) * per_row, _LEAST_HESSIAN * status.hessian_scale, 256)
    leaf = Leaf(
        np.float32(gradient_of(state.sums)),
        np.float32(hessian_of(state.sums)),
        np.float32(rules.l2 * status.hessian_scale),
        np.float32(least),
        np.float32(per_row),
    )
    undivided = float(leaf.gradient) ** 2 / (leaf.hessian + leaf.l2)
    cumulative, offsets = histograms.cumulative[state.histogram], histograms.offsets
    is_alive = histograms.is_alive[state.histogram]
    key = scramble(status.key, 2**20 + leaf_number * 4096 + state.depth)
    is_random = uniform(status.key, -3) < rules.random_share
    best_score, best_feature, best_moved, best_choice = undivided * (1 + _LEAST_GAIN), -1, 0, 0
    for feature in range(first, stop):
        if not (is_alive[feature] and histograms.is_sampled[leaf_number, feature]):
            continue
        running, direction = (
            cumulative[offsets[feature] : offsets[feature + 1]],
            histograms.directions[feature],
        )
        if histograms.is_category[feature]:
            score, levels, right_sums = search.best_levels(leaf, running, scratch)
            if score > best_score:
                best_score, best_feature, best_moved, best_choice = (
                    score,
                    feature,
                    right_sums,
                    levels,
                )
            continue
        highest = np.float32(-1)
        # Missing values start on the left. If there are any, they are tried on the right too.
        for side in range(2 if running[0] else 1):
            moved, choice = running[0] * side, -1
            if is_random:
                draw = uniform(key, feature)
                score, choice = search.random_threshold(leaf, running, moved, direction, draw)
            else:
                score = search.best_threshold_score(leaf, running, moved, direction)
            highest = max(highest, score)
            if score > best_score:
                best_score, best_feature, best_moved, best_choice = score, feature, moved, choice
        if highest < 0 and not (direction or is_random):
            is_alive[feature] = False
    if best_feature < 0:
        return
    best = growing.candidates[tile, leaf_number]
    best.gain, best.feature = best_score - undivided, best_feature
    best.offset = best.limit = best.levels = 0
    if histograms.is_category[best_feature]:
        best.levels, best.left_sums = best_choice, state.sums - best_moved
        return
    running = cumulative[offsets[best_feature] : offsets[best_feature + 1]]
    if best_choice < 0:
        direction = histograms.directions[best_feature]
        best_choice = search.best_threshold(leaf, running, best_moved, direction)
    best.left_sums = running[best_choice] - best_moved
    # Missing values that training never showed here follow the larger side.
    is_right_larger = 2 * hessian_of(best.left_sums) < hessian_of(state.sums)
    missing_goes_right = best_moved != 0 if running[0] else is_right_larger
    last_left_bin = search.middle_of_gap(running, best_choice)
    best.offset, best.limit = offset_and_limit(last_left_bin, missing_goes_right)

"""Drawing a node's features into the lanes.

One that turns out constant in the node does not count, and is not drawn again below it:

    Sapling.features    | known to be constant | drawn here | still to draw |

A subtree shuffles only what lies past its root's constant features, so a count marks them.
"""

import numpy as np

from surefit.learners.forest.sparse import cells_of
from surefit.learners.forest.workspace import (
    COST,
    EVENEST,
    FEW_SLOTS,
    LANES,
    N_CONSTANT,
    Columns,
    Lanes,
    Sapling,
    SparseColumns,
)
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.maths import below


@kernel(inline=True)
def draw(
    columns: Columns, tree: Sapling, n_drawn: int, n_wanted: int, key: int, lanes: Lanes
) -> tuple[int, int]:
    """Draw more features, as far as lanes allow. Returns how many are drawn, and the lanes used."""
    n_features, n_lanes = len(tree.features), 0
    for turn in range(n_drawn, min(n_features, n_drawn + n_wanted)):
        place = turn + below(key, turn, n_features - turn)
        feature = tree.features[unsigned(place)]
        n_sides = 1 + columns.has_missing[unsigned(feature)]
        if n_lanes + n_sides > LANES:
            break
        _swap(tree, place, turn)
        lanes.of_feature[unsigned(feature)] = n_lanes
        lanes.candidates[unsigned(n_lanes)] = 2 * feature
        lanes.candidates[unsigned(n_lanes + 1)] = 2 * feature + 1
        n_drawn, n_lanes = turn + 1, n_lanes + n_sides
    return n_drawn, n_lanes


@kernel(inline=True)
def count_varying(
    columns: Columns, tree: Sapling, lanes: Lanes, n_lanes: int, is_paired: bool, n_lacking: int
) -> int:
    """Set the constant features aside, and rule out any spare ones. Returns how many still lack."""
    has_split = False
    for lane in range(unsigned(n_lanes)):
        feature, is_new = lanes.candidates[lane] >> 1, not lanes.candidates[lane] & 1
        lanes.of_feature[unsigned(feature)] = LANES
        is_flat = lanes.best[EVENEST, lane] == 0 and is_new
        # Rows that share a bin may still differ, unless each value has its own.
        if is_flat and (is_paired or columns.n_bins[unsigned(feature)] <= FEW_SLOTS):
            _swap(tree, np.int64(tree.places[feature]), tree.counts[N_CONSTANT])
            tree.counts[N_CONSTANT] += 1
            continue
        n_lacking -= is_new
        if n_lacking < 0 and has_split:
            lanes.best[COST, lane] = np.inf
        has_split |= lanes.best[COST, lane] < np.inf
    return n_lacking


@kernel(inline=True)
def set_aside_absent(sparse: SparseColumns, tree: Sapling, rows: Array, n_dense: int) -> None:
    """Count the sparse columns that the node lacks as constant, if that beats trying them."""
    first_kept, cells_per_row = len(tree.features), len(sparse.row_columns) / len(sparse.row_starts)
    if len(rows) * cells_per_row > 4 * (first_kept - tree.counts[N_CONSTANT]):
        return
    for feature in range(n_dense):
        first_kept = _keep(tree, feature, first_kept)
    for row in rows:
        for cell in cells_of(sparse.row_starts, np.int64(row)):
            first_kept = _keep(tree, n_dense + sparse.row_columns[cell], first_kept)
    tree.counts[N_CONSTANT] = first_kept


@kernel(inline=True)
def _keep(tree: Sapling, feature: int, first_kept: int) -> int:
    """Add a feature to those kept at the end, unless it is there or known to be constant."""
    place = np.int64(tree.places[unsigned(feature)])
    if not tree.counts[N_CONSTANT] <= place < first_kept:
        return first_kept
    _swap(tree, place, first_kept - 1)
    return first_kept - 1


@kernel(inline=True)
def _swap(tree: Sapling, place: int, other_place: int) -> None:
    feature, other = tree.features[unsigned(place)], tree.features[unsigned(other_place)]
    tree.features[unsigned(place)], tree.features[unsigned(other_place)] = other, feature
    tree.places[unsigned(other)], tree.places[unsigned(feature)] = place, other_place

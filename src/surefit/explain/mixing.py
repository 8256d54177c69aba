"""Rows that take some of their columns from other rows, called donors."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from surefit.explain.players import Players
from surefit.runtime.kernel import Array, kernel, read_only, unsigned
from surefit.runtime.simd import select
from surefit.table.features import Features

# Whether a row takes a player from its donor, for arrays of rows and players that broadcast.
Takes = Callable[[Array, Array], Array]


class Mixer:
    """Mixes rows of `own` and of `donors`. In order o, a player is taken at `turns[o, player]`."""

    def __init__(self, own: Features, donors: Features, players: Players, turns: Array) -> None:
        self._own, self._donors, self._players, self._turns = own, donors, players, turns
        dtype = np.result_type(own.numbers, donors.numbers)
        self._numbers = [read_only(np.asarray(each.numbers, dtype)) for each in (own, donors)]
        self._number_turns = turns.take(players.of_numbers, axis=1)
        self._category_turns = turns.take(players.of_categories, axis=1).T

    def mixed(self, own_rows: Array, donor_rows: Array, orders: Array, turns: Array) -> Features:
        """Each of `own_rows`, after it has taken from its donor up to that turn of that order."""
        own, donors, sparse = self._own, self._donors, None
        numbers = np.empty((len(turns), own.numbers.shape[1]), self._numbers[0].dtype)
        picks = own_rows, donor_rows, orders, turns
        _mix_numbers(*self._numbers, self._number_turns, *map(read_only, picks), numbers)
        is_taken = self._category_turns.take(orders, axis=1) <= turns
        codes = np.where(is_taken, donors.codes.take(donor_rows, 1), own.codes.take(own_rows, 1))
        if own.sparse is not None:
            sparse = _mixed_cells(
                own.sparse[own_rows],
                donors.sparse[donor_rows],
                self._players,
                lambda row, player: self._turns[orders[row], player] <= turns[row],
            )
        has_missing = own.has_missing_numbers or donors.has_missing_numbers
        return Features(own.schema, numbers, codes, sparse, has_missing)


@kernel
def _mix_numbers(
    own: Array,
    donors: Array,
    number_turns: Array,
    own_rows: Array,
    donor_rows: Array,
    orders: Array,
    turns: Array,
    numbers: Array,
) -> None:
    for row in range(len(numbers)):
        kept, given = own[own_rows[row]], donors[donor_rows[row]]
        due, turn, cells = number_turns[orders[row]], turns[row], numbers[row]
        for column in range(unsigned(len(cells))):
            cells[column] = select(due[column] <= turn, given[column], kept[column])


def swapped(
    own: Features, donors: Features, donor_rows: Array, players: Players, chosen: Array
) -> Features:
    """`own`, with the `chosen` players taken from the `donor_rows` of `donors`.

    This is `Mixer.mixed` for the same players in every row, which spares it a test in every cell.
    """
    is_chosen = np.zeros(own.schema.width, bool)
    is_chosen[chosen] = True
    if len(columns := np.flatnonzero(is_chosen[players.of_numbers])):
        numbers = own.numbers.copy(order="K")
        numbers[:, columns] = donors.numbers[donor_rows[:, None], columns]
        own = replace(own, numbers=numbers)
    if len(categories := np.flatnonzero(is_chosen[players.of_categories])):
        codes = own.codes.copy()
        codes[categories] = donors.codes[categories[:, None], donor_rows]
        own = replace(own, codes=codes)
    if is_chosen[players.of_sparse].any():
        given = donors.sparse[donor_rows]
        cells = _mixed_cells(own.sparse, given, players, lambda _, player: is_chosen[player])
        own = replace(own, sparse=cells)
    return own


def _mixed_cells(own: Any, donors: Any, players: Players, takes: Takes) -> Any:
    def kept(matrix: Any, is_donor: bool) -> Any:
        rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        is_kept = takes(rows, players.of_sparse[matrix.indices]) == is_donor
        return type(matrix)((matrix.data * is_kept, matrix.indices, matrix.indptr), matrix.shape)

    # The sum leaves out the cells that were set to zero.
    return kept(own, False) + kept(donors, True)


def cells_per_row(features: Features) -> float:
    n_stored = features.sparse.nnz / max(1, features.n_rows) if features.n_sparse else 0
    return float(max(1, features.numbers.shape[1] + len(features.codes) + n_stored))

"""Rows of a kernel matrix that a solver will ask for again, within a fixed memory."""

import numpy as np

from surefit.learners.svm.matrices import tiles
from surefit.learners.svm.matrices.matrix import KernelMatrix, block_width, new_block, over_columns
from surefit.runtime.kernel import Array, read_only
from surefit.runtime.run import Run

_NANOSECONDS_TO_READ = 0.25
# Above this cost of an entry, any row is worth keeping, and worth picking single entries from.
_DEAR_NANOSECONDS = 3.0


class RowCache:
    """The square part of a matrix on `members`. Its methods take positions among those.

    Rows are admitted until it is full, and never evicted: a solver cycles through its rows, and
    would always lose the one that it needs next. Shrinking starts the cache afresh.
    """

    def __init__(self, matrix: KernelMatrix, members: Array, n_bytes: int) -> None:
        self._matrix, self._is_dear = matrix, matrix.nanoseconds > _DEAR_NANOSECONDS
        n_slots = min(len(members), n_bytes // (len(members) * matrix.dtype.itemsize))
        # Pages are only claimed from the system as rows are written to them.
        self._cells = new_block(max(1, n_slots), len(members), matrix.dtype).reshape(-1)
        self.restart(members)

    def restart(self, members: Array) -> None:
        self._members, self._n_held = members, 0
        width = block_width(len(members))
        self._rows = self._cells[: len(self._cells) // width * width].reshape(-1, width)
        self._readable = read_only(self._rows)
        self._slots = np.full(len(members), -1)
        self._nanoseconds_spent = 0.0

    def is_worth_shrinking_to(self, share: float) -> bool:
        """Whether keeping only this share of the columns would by now have repaid a restart."""
        loss = self._n_held * share * len(self._members) * self._matrix.nanoseconds
        return (1 - share) * self._nanoseconds_spent >= loss

    def fill_square(self, positions: Array, block: Array, run: Run) -> None:
        rows, places = self._members[positions], np.arange(len(positions))
        if self._is_dear:
            is_held = self._slots[positions] >= 0
            slots = self._slots[positions[is_held]]
            tiles.gather(self._readable, slots, positions, block, places[is_held], 0)
            places = places[~is_held]
        self._matrix.fill(rows[places], rows, block, places, run)

    def add_rows(
        self, positions: Array, weights: Array, is_free: Array, sums: Array, run: Run
    ) -> None:
        self._admit(positions, is_free, run)
        slots = self._slots[positions]
        is_held = slots >= 0
        held, held_weights = slots[is_held], weights[is_held]
        unheld_cost = (len(slots) - len(held)) * self._matrix.nanoseconds
        self._nanoseconds_spent += len(sums) * (len(held) * _NANOSECONDS_TO_READ + unheld_cost)
        if len(held) < len(slots):
            rows = self._members[positions[~is_held]]
            self._matrix.add_rows(rows, weights[~is_held], self._members, sums, run)

        def add_held(part: slice) -> None:
            tiles.add_rows(self._readable, held, held_weights, part.start, sums[part])

        if len(held):
            over_columns(add_held, len(sums), len(held) * _NANOSECONDS_TO_READ, run)

    def _admit(self, positions: Array, is_free: Array, run: Run) -> None:
        """A row at a bound seldom moves again, so only free ones are worth writing to memory."""
        wanted = positions[(is_free | self._is_dear) & (self._slots[positions] < 0)]
        wanted = wanted[: len(self._rows) - self._n_held]
        if len(wanted):
            slots = np.arange(self._n_held, self._n_held + len(wanted))
            self._matrix.fill(self._members[wanted], self._members, self._rows, slots, run)
            self._slots[wanted] = slots
            self._n_held += len(wanted)

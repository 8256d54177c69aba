"""When a table is read in batches, and how large they are."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Sizes:
    batch_cells: int = 4_000_000
    large_cells: int = 40_000_000

    def batch_rows(self, width: int) -> int:
        return max(1, self.batch_cells // max(1, width))


SIZES = Sizes()
# Long cells make a batch shorter. Text is held twice over while it is parsed, so it gets less.
MOST_BATCH_BYTES, MOST_TEXT_BYTES = 2**25, 2**24


@contextmanager
def streaming(*, batch_cells: int | None = None, large_cells: int | None = None) -> Iterator[None]:
    """Within the block, a table of over `large_cells` is read in batches of about `batch_cells`."""
    before = SIZES.batch_cells, SIZES.large_cells
    SIZES.batch_cells = before[0] if batch_cells is None else batch_cells
    SIZES.large_cells = before[1] if large_cells is None else large_cells
    try:
        yield
    finally:
        SIZES.batch_cells, SIZES.large_cells = before

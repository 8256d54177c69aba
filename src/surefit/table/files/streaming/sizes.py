"""When a table is read in batches, and how large they are."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from surefit.table.files.table import Table


@dataclass
class Sizes:
    batch_cells: int = 4_000_000
    large_cells: int = 40_000_000

    def batch_rows(self, width: int) -> int:
        return max(1, self.batch_cells // max(1, width))


SIZES = Sizes()
# Long cells make a batch shorter. Text is held twice over while it is parsed, so it gets less.
MOST_BATCH_BYTES, MOST_TEXT_BYTES = 2**25, 2**24


def in_batches(table: Table, least_width: int = 0) -> Iterator[Table]:
    """A table cut up. `least_width` is for work that makes more cells of a row than it has."""
    n_rows, width = table.frame.shape
    if table.sparse is not None:
        width += table.sparse.nnz // max(1, n_rows)
    # Pieces of about one length, so that a batch which is a little long is not followed by a stub.
    step = -(-n_rows // max(1, round(n_rows / SIZES.batch_rows(max(width, least_width))))) or 1
    return (table.rows(slice(start, start + step)) for start in range(0, n_rows, step))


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

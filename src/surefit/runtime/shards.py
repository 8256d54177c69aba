"""Fixed blocks of rows, whose small answers merge in block order.

The blocks depend on the table's shape alone, so a merged answer is the same to the last bit on
any number of threads.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any, TypeVar

from surefit.runtime.run import Run

Answer = TypeVar("Answer")

_CELLS_PER_SHARD = 1 << 19
_FEWEST_ROWS = 1024
# Answers can be large (a Gram matrix), so only this many wait to be merged.
_SHARDS_PER_WAVE = 64


def equal_blocks(n_rows: int, n_blocks: int) -> list[slice]:
    bounds = [n_rows * block // n_blocks for block in range(n_blocks + 1)]
    return [slice(start, stop) for start, stop in itertools.pairwise(bounds)]


def shards_of(n_rows: int, cells_per_row: int) -> list[slice]:
    """Blocks of about half a million cells: large enough to repay handing one to a thread."""
    rows_per_shard = max(_FEWEST_ROWS, _CELLS_PER_SHARD // max(1, cells_per_row))
    return equal_blocks(n_rows, max(1, -(-n_rows // rows_per_shard)))


def blocks_for_threads(n_rows: int, nanoseconds_per_row: float, threads: int) -> list[slice]:
    """Blocks for work in which rows are independent, so that any division gives the same result.

    A block is long enough to repay waking a thread, and short enough to stay in cache.
    """
    microseconds = n_rows * nanoseconds_per_row / 1000
    if microseconds < 600 or n_rows < 2:
        return [slice(0, n_rows)]
    n_blocks = min(threads, int(microseconds / 300)) * math.ceil(microseconds / threads / 4000)
    return equal_blocks(n_rows, min(n_blocks, n_rows))


def add(left: Any, right: Any) -> Any:
    """The sum of two numbers, arrays, or tuples of them."""
    if isinstance(left, tuple):
        return tuple(add(*pair) for pair in zip(left, right, strict=True))
    return left + right


def merge_shards(
    run: Run,
    shards: list[slice],
    answer: Callable[[slice], Answer],
    merge: Callable[[Answer, Answer], Answer] = add,
) -> Answer:
    """Ask each shard for its answer and merge them from first to last."""
    run.check()
    if len(shards) == 1:
        return answer(shards[0])
    waves = (
        run.map(answer, shards[first : first + _SHARDS_PER_WAVE])
        for first in range(0, len(shards), _SHARDS_PER_WAVE)
    )
    return functools.reduce(merge, itertools.chain.from_iterable(waves))

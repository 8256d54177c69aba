"""Counting patterns in a file's bytes, to check on what polars made of them."""

from typing import Any

import numpy as np

from surefit.runtime.kernel import Array, kernel
from surefit.table.files.table import map_work

_BYTES_PER_BLOCK = 2**18
# Below this, NumPy is done before a kernel would have loaded.
_FEWEST_BYTES_FOR_KERNEL = 2**25
_NEWLINE, _ZERO, _NINE = np.frombuffer(b"\n09", np.uint8)


def _blocks(content: Array, overlap: int = 0) -> list[Array]:
    starts = range(0, len(content), _BYTES_PER_BLOCK)
    return [content[start : start + _BYTES_PER_BLOCK + overlap] for start in starts]


def count_byte(content: Array, byte: int) -> int:
    blocks = _blocks(content)
    return sum(map_work(lambda block: np.count_nonzero(block == byte), blocks, len(content) // 100))


@kernel(inline=True)
def _starts_code(before: Any, first: Any, second: Any, separator: Any, quote: Any) -> Any:
    """For single bytes, or for arrays of them."""
    starts_cell = (before == separator) | (before == quote) | (before == _NEWLINE)
    return starts_cell & (first == _ZERO) & (second >= _ZERO) & (second <= _NINE)


@kernel
def _has_code(before: Array, first: Array, second: Array, separator: int, quote: int) -> bool:
    found = np.uint8(0)
    for at in range(len(second)):
        found = np.uint8(found | _starts_code(before[at], first[at], second[at], separator, quote))
    return bool(found)


def count_leading_zeros(content: Array, separator: str, quote: str | None) -> int:
    """How many cells start with a zero and then a digit."""
    marks = np.uint8(ord(separator)), np.uint8(ord(quote or separator))
    starts_code = _starts_code.py_func  # type: ignore[attr-defined]

    def count(block: Array) -> int:
        neighbours = block[:-2], block[1:-1], block[2:]
        if len(content) >= _FEWEST_BYTES_FOR_KERNEL and not _has_code(*neighbours, *marks):
            return 0
        return int(np.count_nonzero(starts_code(*neighbours, *marks)))

    is_first = len(content) > 1 and starts_code(_NEWLINE, content[0], content[1], *marks)
    return int(is_first) + sum(map_work(count, _blocks(content, overlap=2), len(content) // 100))

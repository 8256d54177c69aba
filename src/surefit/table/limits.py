"""The limits on input, each checked before the work that it guards. docs/limits.md lists them."""

from surefit.core.errors import InputError, counted
from surefit.runtime.pool import free_memory

MOST_FILE_COLUMNS = 200_000
MOST_SPARSE_COLUMNS = 2**26
MOST_CLASSES = 10_000
LONGEST_CELL = 10_000_000
# A packed file may grow to this many bytes, or to this many times its size if that is more.
ALWAYS_UNPACKED, MOST_GROWTH = 2**28, 500
# Reading takes about this many bytes of memory for each byte of text.
MEMORY_PER_BYTE = 3
# Asking the system for its free memory takes longer than reading a table below this size.
_SURELY_FREE = 2**26


def require_at_most(count: int, limit: int, subject: str, noun: str) -> None:
    if count > limit:
        raise InputError(f"{subject} has {counted(count, noun)}, and the limit is {limit:,}.")


def fits_memory(n_bytes: float) -> bool:
    return n_bytes <= _SURELY_FREE or n_bytes <= free_memory()


def require_memory(n_bytes: float, subject: str) -> None:
    if not fits_memory(n_bytes):
        free = free_memory()
        raise InputError(
            f"{subject} needs about {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
            "free. Use fewer rows or columns, or a larger machine."
        )


def require_modest_growth(n_unpacked: int, n_packed: int, subject: str) -> None:
    if n_unpacked > max(ALWAYS_UNPACKED, MOST_GROWTH * n_packed):
        raise InputError(
            f"{subject} unpacks to over {MOST_GROWTH} times its size, which is the limit. "
            "If you trust it, unpack it first."
        )


def require_unpackable(n_unpacked: int, n_packed: int, subject: str) -> None:
    require_modest_growth(n_unpacked, n_packed, subject)
    require_memory(MEMORY_PER_BYTE * n_unpacked, subject)

"""Keeping arrays on disk, with only the pages in use counted as this process's memory."""

import mmap
import tempfile
import threading
import weakref
from typing import IO, Any

import numpy as np
import psutil

from surefit.runtime.kernel import Array

# Arrays share files of this size, because each mapping holds a file descriptor open.
_FILE_BYTES = 1 << 30
_SMALLEST_PAGED = 1 << 16
# A longer collection holds names or levels, not arrays.
_MOST_ITEMS = 1000


class _Mapping(mmap.mmap):
    """A scratch file. It has no name, so it goes with its last array, even if we are killed."""


class Pager:
    """allowance: the bytes of paged arrays that may be resident at once."""

    def __init__(self, allowance: int, folder: str | None = None) -> None:
        self._allowance, self._folder = allowance, folder
        self._mappings: weakref.WeakSet[_Mapping] = weakref.WeakSet()
        self._open: tuple[IO[bytes], _Mapping] | None = None
        self._lock, self._process = threading.Lock(), psutil.Process()
        self._least_resident = self.resident_bytes

    @property
    def resident_bytes(self) -> int:
        return int(self._process.memory_info().rss)

    def paged(self, value: Any) -> Any:
        """`value` with its large arrays moved to disk: inside tuples, and in place in objects."""
        return self._walk(value, {})

    def _walk(self, value: Any, seen: dict[int, tuple[Any, Any]]) -> Any:
        if isinstance(value, tuple | dict) and len(value) > _MOST_ITEMS:
            return value
        if id(value) in seen:
            return seen[id(value)][1]
        # The original is held, so that its id is not used again.
        seen[id(value)] = value, value
        if isinstance(value, np.ndarray):
            is_left = value.nbytes < _SMALLEST_PAGED or value.dtype.hasobject or _is_paged(value)
            seen[id(value)] = value, value if is_left else self._write(value)
        elif isinstance(value, tuple):
            items = [self._walk(item, seen) for item in value]
            seen[id(value)] = value, getattr(type(value), "_make", tuple)(items)
        elif isinstance(value, dict):
            value.update({key: self._walk(item, seen) for key, item in value.items()})
        elif hasattr(value, "__dict__") and not callable(value):
            self._walk(vars(value), seen)
        return seen[id(value)][1]

    def _write(self, array: Array) -> Array:
        is_by_column = array.flags.f_contiguous and not array.flags.c_contiguous
        cells = np.ascontiguousarray(array.T if is_by_column else array)
        with self._lock:
            file, mapping = self._room_for(cells.nbytes)
            offset = file.seek(-file.tell() % mmap.PAGESIZE, 1)
            # Written rather than stored through the mapping, where a full disk would be a crash.
            file.write(cells.reshape(-1).view(np.uint8).data)
            file.flush()
        copy: Array = np.ndarray(cells.shape, cells.dtype, mapping, offset)
        copy.flags.writeable = array.flags.writeable
        return copy.T if is_by_column else copy

    def _room_for(self, n_bytes: int) -> tuple[IO[bytes], _Mapping]:
        needed = n_bytes + mmap.PAGESIZE
        if self._open is None or self._open[0].tell() + needed > len(self._open[1]):
            file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            file.truncate(max(needed, _FILE_BYTES))
            mapping = _Mapping(file.fileno(), 0)
            weakref.finalize(mapping, file.close)
            self._mappings.add(mapping)
            self._open = file, mapping
        return self._open

    def release(self) -> None:
        """Hand the pages back, if more than the allowance has come in. Their contents are kept."""
        resident = self.resident_bytes
        self._least_resident = min(self._least_resident, resident)
        if resident - self._least_resident > self._allowance and hasattr(mmap, "MADV_DONTNEED"):
            with self._lock:
                for mapping in self._mappings:
                    mapping.madvise(mmap.MADV_DONTNEED)
            self._least_resident = self.resident_bytes


def _is_paged(array: Any) -> bool:
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, _Mapping)

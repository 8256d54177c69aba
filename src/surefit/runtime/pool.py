"""The process's one pool of helper threads, and its share of cores, memory and BLAS."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import psutil
import threadpoolctl

_MOST_THREADS = 256


@cache
def usable_cores() -> int:
    """Cores that affinity and quotas allow. OMP_NUM_THREADS lowers it: joblib's workers set it."""
    cores = joblib.cpu_count()
    requested = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(requested) or cores) if requested.isdigit() else cores


def count_threads(n_jobs: int | None) -> int:
    """None and -1 mean all usable cores, -2 all but one."""
    if n_jobs is None:
        return usable_cores()
    return n_jobs if n_jobs > 0 else max(1, usable_cores() + 1 + n_jobs)


def free_memory() -> int:
    """Bytes that can still be allocated, within a container's limit if there is one."""
    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):
        limit = int(Path("/sys/fs/cgroup/memory.max").read_text())
        free = min(free, limit - psutil.Process().memory_info().rss)
    return free


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy brings its own BLAS, which must be loaded to be found)

    return threadpoolctl.ThreadpoolController().select(user_api="blas")


class _Pool:
    """Lends threads only while cores are idle.

    Work is never queued behind other work, so nested and concurrent callers cannot deadlock or
    oversubscribe: a caller that gets no helper does the work itself.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._executor = ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="surefit")
        self._lock = threading.Lock()
        self._lent = 0
        self._blas_holders = 0
        self._blas_limit: Any = None

    def _count(self, change: int) -> None:
        with self._lock:
            self._lent += change

    def recruit(self, job: Callable[[int], None], wanted: int, threads: int) -> list[Future[None]]:
        """Start `job(1)`, `job(2)`, ... on up to `wanted` helpers, within `threads` in all."""

        def help_out(number: int) -> None:
            try:
                job(number)
            finally:
                self._count(-1)

        with self._lock:
            granted = max(0, min(wanted, min(threads, _MOST_THREADS) - 1 - self._lent))
            self._lent += granted
        return [self._executor.submit(help_out, number + 1) for number in range(granted)]

    def join(self, helpers: list[Future[None]]) -> None:
        """Wait for the helpers that have started, and lend this thread's core out meanwhile."""
        self._count(-1)
        try:
            while helpers:
                if helpers[-1].cancel():
                    self._count(-1)
                else:
                    # Short waits keep Ctrl-C working where a blocked lock would hold it back.
                    while not helpers[-1].done():
                        with suppress(TimeoutError):
                            helpers[-1].result(timeout=0.2)
                helpers.pop()
        finally:
            self._count(1)

    @contextmanager
    def serial_blas(self) -> Iterator[None]:
        """Hold BLAS to one thread: the pool has the cores, and sums keep a fixed order."""
        with self._lock:
            if not self._blas_holders:
                self._blas_limit = _blas().limit(limits=1)
            self._blas_holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._blas_holders -= 1
                if not self._blas_holders:
                    self._blas_limit.restore_original_limits()


pool = _Pool()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=pool.reset)
    os.register_at_fork(after_in_child=usable_cores.cache_clear)

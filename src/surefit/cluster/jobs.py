"""Whole pieces of work on Dask workers. Dask places them, and repeats those of a lost worker."""

import collections
import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

from surefit import version
from surefit.cluster.connection import (
    POLL_SECONDS,
    count_threads,
    require_version,
    sound_workers,
    this_worker,
    through_scheduler,
    workers_of,
)
from surefit.core.errors import ClusterError
from surefit.runtime.pool import pool
from surefit.runtime.records import record
from surefit.runtime.run import Run, Stopped

_BATCHES_PER_THREAD, _MOST_TRIES = 2, 4
_POLLS_PER_ROLL_CALL = 10
# Dask starts to spill at this share of a limit, and the libraries take this much of it.
_USABLE_SHARE, _BYTES_OF_CODE = 0.7, 4e8


class _Sealed:
    """Dask looks inside tuples, lists and dataclasses for tasks. It leaves this alone."""

    def __init__(self, value: Any) -> None:
        self.value = value


@record
class _TaskRun(Run):
    """Dask cannot stop a running task, which would keep its worker from the work that follows."""

    task: Any = None

    def check(self) -> None:
        if self.task.state == "cancelled":
            raise Stopped
        super().check()


def _perform(wanted: str, call: _Sealed, *arguments: _Sealed) -> _Sealed:
    worker = this_worker()
    # A worker may have joined since the others were checked.
    require_version(version.__version__, worker.address, wanted)
    run = _TaskRun(1, task=worker.state.tasks[worker.get_current_task()])
    with pool.serial_blas():
        return _Sealed(call.value(*(each.value for each in arguments), run))


def _without_run(function: Callable[[Any], Any], batch: Any, _: Run) -> Any:
    return function(batch)


class Jobs:
    """The runtime's `Workers`, on a Dask client."""

    def __init__(self, client: Any) -> None:
        self.client = client

    @property
    def room(self) -> float:
        limit = min(each.memory_limit for each in sound_workers(self.client, Run()).values())
        return _USABLE_SHARE * limit - _BYTES_OF_CODE

    def share(self, value: Any) -> Any:
        return _Shared(self.client, value)

    def start(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return _Job(self.client, function, arguments)

    def results(self, jobs: Sequence[Any], run: Run) -> list[Any]:
        try:
            return [job.result(run) for job in jobs]
        finally:
            for job in jobs:
                job.abandon()

    def map(self, function: Callable[[Any], Any], batches: Iterable[Any]) -> Iterator[Any]:
        """`function` of each batch, in order, with only a few in flight."""
        n_threads = count_threads(self.client, Run())
        shared, waiting = self.share(function), collections.deque[_Job]()
        for batch in batches:
            own = _Shared(self.client, batch, is_everywhere=False)
            waiting.append(self.start(_without_run, shared, own))
            if len(waiting) > _BATCHES_PER_THREAD * n_threads:
                yield waiting.popleft().result(Run())
        while waiting:
            yield waiting.popleft().result(Run())


class _Shared:
    """A value on the workers. Dask cannot compute it again, so if it is lost it is sent again."""

    def __init__(self, client: Any, value: Any, *, is_everywhere: bool = True) -> None:
        self._client, self._sealed, self._is_everywhere = client, _Sealed(value), is_everywhere
        self._future: Any = None

    @property
    def future(self) -> Any:
        if self._future is None or self._future.status not in ("finished", "pending"):
            self._future = self._sent()
        return self._future

    def _sent(self) -> Any:
        for _ in range(_MOST_TRIES):
            try:
                with through_scheduler(self._client):
                    options = {"hash": False, "broadcast": self._is_everywhere}
                    return self._client.scatter(self._sealed, **options)
            except OSError:
                # A worker died as it was being sent the value.
                sound_workers(self._client, Run())
        raise ClusterError("No Dask worker takes the rows. See their logs for the cause.")


class _Job:
    def __init__(self, client: Any, function: Callable[..., Any], arguments: Sequence[Any]) -> None:
        self._client, self._function, self._arguments = client, function, arguments
        self._future = self._submit()

    def _submit(self) -> Any:
        sent = (
            each.future if isinstance(each, _Shared) else _Sealed(each) for each in self._arguments
        )
        call = version.__version__, _Sealed(self._function)
        with through_scheduler(self._client):
            return self._client.submit(_perform, *call, *sent, pure=False)

    def abandon(self) -> None:
        self._future.release()

    def result(self, run: Run) -> Any:
        for _ in range(_MOST_TRIES):
            try:
                return finished(self._client, self._future, run).value
            except CancelledError:
                sound_workers(self._client, run)
                self._future = self._submit()
        raise ClusterError("Dask keeps losing this work. See its scheduler's log for the cause.")


def finished(client: Any, future: Any, run: Run) -> Any:
    """The future's result. Waiting ends at Ctrl-C, at the deadline, or if no worker is left."""
    while True:
        for _ in range(_POLLS_PER_ROLL_CALL):
            run.check()
            with through_scheduler(client):
                if not future.done():
                    with contextlib.suppress(TimeoutError):
                        future.exception(timeout=POLL_SECONDS)
                if future.done():
                    return _result_of(future)
        if not workers_of(client):
            sound_workers(client, run)


def _result_of(future: Any) -> Any:
    import distributed

    try:
        return future.result()
    except distributed.KilledWorker:
        raise ClusterError(
            "Each worker that took up one piece of this work died, most likely for lack of "
            "memory. Give the workers more, or the table smaller partitions."
        ) from None

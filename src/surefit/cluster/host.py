"""The leader's side of a table whose parts are on Dask workers."""

import functools
import math
import pickle
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import cloudpickle

from surefit.cluster.connection import POLL_SECONDS, sound_workers
from surefit.cluster.holder import Holder, WorkerLost
from surefit.core.errors import ClusterError
from surefit.runtime.parts import Host, Merge, Parts, StateLost
from surefit.runtime.run import Run
from surefit.runtime.shelf import Key

_MOST_LOSSES, _SECONDS_TO_LEAVE = 5, 1
_MOST_BYTES_WITH_QUESTION = 1 << 22


class ClusterHost(Host):
    """`load(host, lost, run)` puts parts on the workers: all at first, later those `lost`."""

    def __init__(
        self, client: Any, load: Callable[["ClusterHost", set[int] | None, Run], None], run: Run
    ) -> None:
        super().__init__()
        self.client, self.name, self._load = client, uuid.uuid4().hex, load
        self._holders: dict[str, Holder] = {}
        self._lengths: dict[int, int] = {}
        # The keys of what the parts have kept, and of what they had when a worker was last lost.
        self._kept: set[Key] = set()
        self._damaged: set[Key] = set()
        self._n_losses, self._has_lines = 0, client.direct_to_workers is not False
        self._is_settled = False
        # With no rows there would be no result, so a time limit does not end their loading.
        self._settle(replace(run, deadline=math.inf), is_first=True)

    def put(self, number: int, part: Any, n_rows: int, run: Run) -> None:
        """Send a part to the worker that has the least to do."""
        holder = min(self._holders.values(), key=self._burden)
        holder.reply(holder.call("put", number, pickle.dumps(part, protocol=5)), run)
        self.found_at(holder.address, {number: n_rows})

    def found_at(self, address: str | None, lengths: Mapping[int, int]) -> None:
        """Take note of parts that have been shelved or, with no address, that failed to be."""
        self._lengths.update(lengths)
        if address in self._holders:
            for each in self._holders.values():
                each.numbers -= lengths.keys()
            self._holders[address].numbers |= lengths.keys()

    def _burden(self, holder: Holder, more: int = 0) -> float:
        return (sum(self._lengths[number] for number in holder.numbers) + more) / holder.threads

    def _settle(self, run: Run, *, is_first: bool = False) -> None:
        """Give every worker a keeper, and every part a worker."""
        n_stalls = 0
        while n_stalls <= _MOST_LOSSES:
            n_homeless = len(self._homeless())
            try:
                self._enlist(run)
                if is_first or self._homeless():
                    self._load(self, None if is_first else self._homeless(), run)
                is_first = False
                if not self._homeless():
                    self._balance(run)
                    self._is_settled = True
                    return
            except WorkerLost:
                # A worker that is shutting down stays on the scheduler's list for a moment.
                time.sleep(_SECONDS_TO_LEAVE)
            n_stalls += len(self._homeless()) >= n_homeless
        raise _too_many_losses()

    def _homeless(self) -> set[int]:
        return set(self._lengths).difference(*(each.numbers for each in self._holders.values()))

    def _enlist(self, run: Run) -> None:
        earlier = {a: holder for a, holder in self._holders.items() if not holder.is_lost}
        self._holders = {
            address: earlier.get(address) or Holder(self.client, self.name, address, worker.threads)
            for address, worker in sound_workers(self.client, run).items()
        }
        for holder in self._holders.values():
            # It may be given parts, whose values it has not been sent.
            holder.ledger.start_over()
            holder.meet(run)
            holder.drain(run)
            # If one worker is behind a firewall, waiting to find that out for each is pointless.
            self._has_lines = self._has_lines and holder.open_line(run)

    def _balance(self, run: Run) -> None:
        """Every question waits for the busiest worker, so move parts while that helps."""
        while True:
            by_burden = sorted(self._holders.values(), key=self._burden)
            idlest, busiest = by_burden[0], by_burden[-1]
            number = min(busiest.numbers, key=self._lengths.__getitem__, default=None)
            if number is None:
                return
            n_rows = self._lengths[number]
            if self._burden(idlest, n_rows) >= 0.95 * self._burden(busiest):
                return
            busiest.numbers.remove(number)
            self.put(number, busiest.reply(busiest.call("hand_over", number), run), n_rows, run)

    def ask(self, question: Parts, merge: Merge, run: Run) -> Any:
        kept = {each.key for each in question.lineage() if each.is_kept}
        with self._turn(run):
            while True:
                # An earlier recovery may have been cut short, and sums would then lack rows.
                if not self._is_settled:
                    run.report("the rows of a lost worker")
                    self._settle(run)
                if kept & self._damaged:
                    # What another fit has kept is still damaged, and it must hear of that too.
                    self._damaged -= kept
                    raise StateLost
                self._kept |= kept
                try:
                    return functools.reduce(merge, self._answers(question, merge, run))
                except WorkerLost:
                    self._note_loss()
                except BaseException:
                    # A request may not have left, and its recipes with it.
                    for holder in self._holders.values():
                        holder.ledger.start_over()
                    raise

    @contextmanager
    def _turn(self, run: Run) -> Iterator[None]:
        while not self._lock.acquire(timeout=POLL_SECONDS):
            run.check()
        try:
            yield
        finally:
            self._lock.release()

    def _answers(self, question: Parts, merge: Merge, run: Run) -> Sequence[Any]:
        requests = {
            holder: _message(holder, question, merge, run)
            for holder in self._holders.values()
            if not holder.numbers.isdisjoint(question.rows)
        }
        calls = {holder: holder.ask(request, run) for holder, request in requests.items()}
        return [holder.reply(call, run) for holder, call in calls.items()]

    def _note_loss(self) -> None:
        self._damaged, self._kept = self._damaged | self._kept, set()
        self._n_losses, self._is_settled = self._n_losses + 1, False
        if self._n_losses > _MOST_LOSSES + len(self._holders):
            raise _too_many_losses()

    def forget(self, key: Key) -> None:
        for holder in list(self._holders.values()):
            holder.ledger.forget(key)


def _message(holder: Holder, question: Parts, merge: Merge, run: Run) -> bytes:
    """Long arrays go ahead, a part at a time. Together they could exceed the worker's memory."""
    request, light = holder.ledger.request(question, merge, sorted(holder.numbers)), {}
    for key, by_part in request.values.items():
        n_bytes = sum(getattr(each, "nbytes", 0) for each in by_part.values())
        if n_bytes <= _MOST_BYTES_WITH_QUESTION:
            light[key] = by_part
            continue
        for number, value in by_part.items():
            alone = request._replace(numbers=[], recipes={}, values={key: {number: value}})
            holder.reply(holder.ask(cloudpickle.dumps(alone), run), run)
    return bytes(cloudpickle.dumps(request._replace(values=light)))


def _too_many_losses() -> ClusterError:
    return ClusterError(
        "Workers keep dying, most likely for lack of memory. Give them more, or see their logs "
        "for another cause."
    )

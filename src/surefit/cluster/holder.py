"""One worker, as the leader of a table in parts sees it."""

import contextlib
import copy
import pickle
from typing import Any

from surefit.cluster.connection import POLL_SECONDS, require_connection, sound_workers
from surefit.cluster.keeper import Keeper
from surefit.cluster.line import Line
from surefit.runtime.parts import Ledger
from surefit.runtime.run import Run


class WorkerLost(Exception):
    pass


class Holder:
    """One worker: its keeper, the parts that it holds, and what it has been told."""

    def __init__(self, client: Any, table: str, address: str, threads: int) -> None:
        self._client, self.threads, self.ledger = client, threads, Ledger()
        self.numbers: set[int] = set()
        self.is_lost, self._actor, self.address = False, None, address
        self._line: Line | None = None
        # The call whose answer is still to come.
        self._awaited: Any = None
        self._future = client.submit(Keeper, table, actor=True, workers=[address], pure=False)

    def meet(self, run: Run) -> None:
        while self._actor is None:
            try:
                actor = self._future.result(timeout=1)
            except TimeoutError:
                run.check()
                self.is_lost = self.address not in sound_workers(self._client, run)
                self._require_alive("pending")
            except Exception:
                self._require_alive()
                raise
            else:
                # An actor talks through the client that is current when it is made.
                with self._client.as_current():
                    self._actor = copy.copy(actor)

    def open_line(self, run: Run) -> bool:
        """False if there can be none. Under TLS there is none, so that all is encrypted."""
        if self._line is None and self.address.startswith("tcp://"):
            with contextlib.suppress(ConnectionError):
                invitation = self.reply(self.call("invite"), run)
                self._line = invitation and Line(invitation)
        return self._line is not None

    def ask(self, request: bytes, run: Run) -> Any:
        """Send a request, for `reply` to wait on."""
        self.drain(run)
        if self._line is None:
            return self.call("answer", request)
        try:
            self._awaited = self._line.send(request)
        except ConnectionError:
            self.is_lost = True
            raise WorkerLost from None
        return self._awaited

    def drain(self, run: Run) -> None:
        """Wait out a call that was abandoned, so that no other overtakes it or gets its answer."""
        if self._awaited is not None:
            self._outcome(self._awaited, run)

    def _require_alive(self, *also: str) -> None:
        require_connection(self._client)
        self.is_lost |= self._future.status not in ("finished", *also)
        if self.is_lost:
            raise WorkerLost

    def call(self, method: str, *arguments: Any) -> Any:
        self._require_alive()
        try:
            self._awaited = getattr(self._actor, method)(*arguments)
        except RuntimeError:
            self._require_alive()
            raise
        return self._awaited

    def reply(self, call: Any, run: Run) -> Any:
        outcome = self._outcome(call, run)
        if isinstance(outcome, Exception):
            raise outcome
        return pickle.loads(outcome)

    def _outcome(self, call: Any, run: Run) -> bytes | Exception:
        """The keeper's answer, or its own failure."""
        outcome: bytes | Exception | None = None
        while outcome is None:
            try:
                outcome = call.result(timeout=POLL_SECONDS)
            except TimeoutError:
                run.check()
                self._require_alive()
            except Exception as failure:
                # A keeper's own trouble, such as a full disk, has an error number.
                self.is_lost |= isinstance(failure, OSError) and failure.errno is None
                self._require_alive()
                outcome = failure
        self._awaited = None
        return outcome

"""A worker's side of a table in parts."""

import pickle
import weakref
from typing import Any

from surefit.cluster import line
from surefit.cluster.connection import this_worker
from surefit.runtime.paging import Pager
from surefit.runtime.pool import free_memory
from surefit.runtime.run import Run
from surefit.runtime.shelf import Request, Shelf

# Dask counts mapped pages against a worker's limit, so only this share of it may be such pages.
_SHARE_MAPPED = 0.1
_keepers: weakref.WeakValueDictionary[tuple[str, str], "Keeper"] = weakref.WeakValueDictionary()


class Keeper:
    """A Dask actor. Its messages are bytes, so that arrays arrive as they were sent."""

    def __init__(self, table: str) -> None:
        worker = this_worker()
        limit = worker.memory_manager.memory_limit or free_memory()
        self.shelf = Shelf(limit, Pager(int(_SHARE_MAPPED * limit), worker.local_directory))
        self._threads, self._host = worker.state.nthreads, worker.ip
        _keepers[table, worker.address] = self

    def invite(self) -> bytes:
        try:
            return pickle.dumps(line.invite(self._host, self.answer))
        except OSError:
            # The address by which the worker is known is not its own, as behind a NAT.
            return pickle.dumps(None)

    def put(self, number: int, part: bytes) -> bytes:
        self.shelf.put(number, pickle.loads(part))
        return pickle.dumps(None)

    def hand_over(self, number: int) -> bytes:
        return pickle.dumps(self.shelf.remove(number), protocol=5)

    def answer(self, message: bytes) -> bytes:
        request: Request = pickle.loads(message)
        self.shelf.take_in(request)
        answer = self.shelf.answer(request, Run(self._threads)) if request.numbers else None
        return pickle.dumps(answer, protocol=5)


def keep_here(table: str, parts: dict[int, Any]) -> str | None:
    """From a task: shelve parts on its worker. Returns its address, or None if it has no keeper."""
    address: str = this_worker().address
    if (keeper := _keepers.get((table, address))) is None:
        return None
    for number, part in parts.items():
        keeper.shelf.put(number, part)
    return address

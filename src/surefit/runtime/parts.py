"""Asking questions of a table whose rows lie in parts, on disk or on other machines.

The process that leads a fit holds stand-ins: objects with the whole table's shapes and no cells,
whose `parts` attribute names their twin in each part. An object that holds its own rows has
`parts = None`. A function of rows is written once, for the twin:

    @summed()
    def level_counts(features, run, category): return np.bincount(features.codes[category])

Given a stand-in as its first argument, it runs in every part, and the answers are merged.
"""

import functools
import inspect
import itertools
import operator
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from surefit.runtime.kernel import Array
from surefit.runtime.paging import Pager
from surefit.runtime.pool import free_memory
from surefit.runtime.run import Run
from surefit.runtime.shards import add
from surefit.runtime.shelf import RUN, TABLE, Key, Recipe, Request, Shelf

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")
Merge = Callable[[Any, Any], Any]

_LOCAL_ALLOWANCE = 1 << 27
_keys = map(Key, itertools.count(RUN + 1))


class StateLost(Exception):
    """A worker died with something that was kept for a fit. The rows are back, so start again."""


class Parts:
    """A value in each part of a table, built there when it is first needed.

    rows: by part number, which of the table's rows the part has. None is empty.
    """

    def __init__(
        self,
        host: "Host",
        rows: Mapping[int, slice],
        source: Recipe | Mapping[int, Any] | None = None,
        inputs: Sequence["Parts"] = (),
    ) -> None:
        self.host, self.rows, self.source, self.inputs = host, rows, source, inputs
        self.key = TABLE if source is None else next(_keys)
        if source is not None:
            weakref.finalize(self, _tell, weakref.WeakMethod(host.forget), self.key)

    def given(self, values: Mapping[int, Any]) -> "Parts":
        """Values that the leader supplies, by part number."""
        return Parts(self.host, self.rows, values)

    def cut(self, array: Array) -> "Parts":
        """Each part's rows of `array`, which must not change afterwards. They are sent once."""
        cuts, name = self.host.cuts, (id(array), id(self.rows))
        if name not in cuts:
            # A copy, so that it is the caller who decides how long the array and this cut live.
            paged = self.host.pager.paged
            cuts[name] = self.given({at: paged(array[own].copy()) for at, own in self.rows.items()})
            weakref.finalize(array, _tell, weakref.WeakMethod(self.host.drop_cut), name)
        return cuts[name]

    def first_rows(self) -> "Parts":
        return self.given({number: rows.start for number, rows in self.rows.items()})

    def picking(self, rows: Array) -> "Parts":
        """For a table of these ascending `rows`: where they stand in each part that has any."""
        if (rows[1:] < rows[:-1]).any():
            raise ValueError("Rows that lie in parts can only be taken in order.")
        spans, picks = {}, {}
        for number, own in self.rows.items():
            first, stop = np.searchsorted(rows, (own.start, own.stop)).tolist()
            if stop > first:
                spans[number] = slice(first, stop)
                picks[number] = self.host.pager.paged(np.int32(rows[first:stop] - own.start))
        return Parts(self.host, spans, picks)

    def build(self, function: Callable[..., Any], *arguments: Any, keep: bool = False) -> "Parts":
        """`function(*arguments)` in each of these parts, with twins for stand-ins and `Parts`.

        keep: build it once, not for each question. It may then be changed by questions.
        """
        inputs = [each if isinstance(each, Parts) else _parts_of(each) for each in arguments]
        sent = tuple(
            RUN if isinstance(each, Run) else each if parts is None else parts.key
            for each, parts in zip(arguments, inputs, strict=True)
        )
        return Parts(self.host, self.rows, Recipe(function, sent, keep), [*filter(None, inputs)])

    def ask(
        self, run: Run, function: Callable[..., Result], *arguments: Any, merge: Merge = add
    ) -> Result:
        """What `build` would give in each part, merged in any order."""
        run.check()
        return cast(Result, self.host.ask(self.build(function, *arguments), merge, run))

    def collect(self, run: Run, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        """What `build` would give in each part, in the order of the rows."""
        by_row = self.ask(run, _keyed, self.first_rows(), function, *arguments, merge=operator.or_)
        return [by_row[first] for first in sorted(by_row)]

    def lineage(self) -> Iterator["Parts"]:
        """All that this is built from."""
        for each in self.inputs:
            yield from each.lineage()
            yield each

    @property
    def is_kept(self) -> bool:
        return isinstance(self.source, Recipe) and self.source.is_kept


def _tell(method: Callable[[], Any], argument: Any) -> None:
    """Finalisers hold a host weakly, or a user's array could keep a whole table alive."""
    if (alive := method()) is not None:
        alive(argument)


def _keyed(key: int, function: Callable[..., Any], *arguments: Any) -> dict[int, Any]:
    return {key: function(*arguments)}


def _parts_of(value: Any) -> Parts | None:
    parts = getattr(value, "parts", None)
    return parts if isinstance(parts, Parts) else None


class Ledger:
    """What one shelf has been told, so that nothing is sent to it twice."""

    def __init__(self) -> None:
        self._told: set[Key] = set()
        self._ever_told: set[Key] = set()
        self._forgotten: list[Key] = []

    def forget(self, key: Key) -> None:
        if key in self._ever_told:
            self._ever_told.discard(key)
            self._forgotten.append(key)

    def start_over(self) -> None:
        """Tell it everything again."""
        self._told = set()

    def request(self, question: Parts, merge: Merge, held: Sequence[int]) -> Request:
        """For a shelf that has the parts `held`."""
        recipes, values = {}, {}
        for each in question.lineage():
            if each.source is not None and each.key not in self._told:
                self._told.add(each.key)
                self._ever_told.add(each.key)
                if isinstance(each.source, Recipe):
                    recipes[each.key] = each.source
                else:
                    values[each.key] = {at: each.source[at] for at in held if at in each.source}
        forgotten = [self._forgotten.pop() for _ in range(len(self._forgotten))]
        numbers = [number for number in held if number in question.rows]
        return Request(cast(Recipe, question.source), merge, numbers, recipes, values, forgotten)


class Host(ABC):
    """Where a table's parts are. `pager` is for the leader's own long arrays."""

    def __init__(self) -> None:
        self.pager = Pager(_LOCAL_ALLOWANCE)
        self.cuts: dict[tuple[int, int], Parts] = {}
        self._lock = threading.Lock()

    def drop_cut(self, name: tuple[int, int]) -> None:
        self.cuts.pop(name, None)

    def table(self, lengths: Sequence[int]) -> Parts:
        """The parts themselves, given how many rows each has."""
        bounds = itertools.pairwise(itertools.accumulate(lengths, initial=0))
        return Parts(self, {at: slice(*ends) for at, ends in enumerate(bounds) if lengths[at]})

    @abstractmethod
    def ask(self, question: Parts, merge: Merge, run: Run) -> Any:
        """The parts' answers, merged."""

    @abstractmethod
    def forget(self, key: Key) -> None:
        """Called by the garbage collector, so it takes no lock."""


class LocalHost(Host):
    """Parts on this machine's disk."""

    def __init__(self, memory_limit: int | None = None) -> None:
        super().__init__()
        limit = free_memory() if memory_limit is None else memory_limit
        self.shelf, self._ledger = Shelf(limit, self.pager), Ledger()

    def ask(self, question: Parts, merge: Merge, run: Run) -> Any:
        with self._lock:
            request = self._ledger.request(question, merge, self.shelf.numbers)
            self.shelf.take_in(request)
        return self.shelf.answer(request, run)

    def forget(self, key: Key) -> None:
        self._ledger.forget(key)
        # The ledger would wait for the next question, which may never come.
        self.shelf.drop(key)


def _in_parts(
    act: Callable[[Parts, Callable[..., Any], tuple[Any, ...]], Any], by_row: Sequence[str]
) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)

        @functools.wraps(function)
        def anywhere(first: Any, /, *rest: Any, **named: Any) -> Any:
            if (parts := first.parts) is None:
                return function(first, *rest, **named)
            bound = signature.bind(first, *rest, **named)
            bound.apply_defaults()
            for name in by_row:
                if bound.arguments[name] is not None:
                    bound.arguments[name] = parts.cut(bound.arguments[name])
            return act(parts, anywhere, bound.args)

        return cast(Function, anywhere)

    return decorate


def summed(merge: Merge = add, *, by_row: Sequence[str] = ()) -> Callable[[Function], Function]:
    """Let a function or method take a stand-in first, and merge its answers from all parts.

    It must take a `Run`, and nothing by keyword only.
    by_row: the arguments that have a line for each row, of which a part gets its own.
    """

    def ask(parts: Parts, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        run = next(each for each in arguments if isinstance(each, Run))
        return parts.ask(run, function, *arguments, merge=merge)

    return _in_parts(ask, by_row)


def partwise(*, by_row: Sequence[str] = ()) -> Callable[[Function], Function]:
    """As `summed`, but given a stand-in the results stay where they are, as `Parts`."""
    return _in_parts(lambda parts, function, arguments: parts.build(function, *arguments), by_row)


def despite_losses(fit: Callable[[Run], Result], run: Run) -> Result:
    """`fit(run)`, begun again whenever a worker is lost. The host limits how often."""
    while True:
        try:
            return fit(run.isolated())
        except StateLost:
            continue


class Absent:
    """The shape of a matrix whose cells lie in parts. Reading one is an error, never a guess."""

    def __init__(self, shape: tuple[int, int], dtype: Any, nnz: int = 0) -> None:
        self.shape, self.dtype, self.nnz = shape, np.dtype(dtype), nnz
        self.size = shape[0] * shape[1]
        self.nbytes = self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

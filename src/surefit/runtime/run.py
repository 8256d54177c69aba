"""What a piece of work may use (threads, time) and how it reports back (progress, stopping)."""

import itertools
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import field, replace
from typing import Any, Protocol, TypeVar

from surefit.runtime.pool import count_threads, free_memory, pool, usable_cores
from surefit.runtime.records import record

Item = TypeVar("Item")
Result = TypeVar("Result")


class Stopped(Exception):
    """The work was abandoned, because its deadline passed or other work failed."""


class Workers(Protocol):
    """Other machines, each of which can be given whole pieces of work."""

    @property
    def room(self) -> float:
        """The bytes that the work may count on, on any one of them."""

    def share(self, value: Any) -> Any:
        """A handle that stands for `value` as an argument of `start`. It travels only once."""

    def start(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Queue `function(*arguments, run)`. It is abandoned if the returned job is dropped."""

    def results(self, jobs: Sequence[Any], run: "Run") -> list[Any]:
        """Wait for the jobs, and raise the first failure."""


@record
class Run:
    """Passed to everything that may take long.

    A long loop calls `check` every 100 ms or sooner. A learner whose model is usable at every
    step also watches `should_wrap_up`, and returns what it has.
    """

    threads: int = field(default_factory=usable_cores)
    deadline: float = math.inf
    wrap_up_at: float = math.inf
    on_progress: Callable[[str], None] | None = None
    subject: tuple[str, ...] = ()
    workers: Workers | None = None
    # Shared with the runs derived from this one.
    _failures: list[BaseException] = field(default_factory=list)

    @classmethod
    def on(cls, n_jobs: int | None) -> "Run":
        """A run on the threads that `n_jobs` stands for."""
        return cls(count_threads(n_jobs))

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    @property
    def should_wrap_up(self) -> bool:
        return time.monotonic() >= self.wrap_up_at

    def check(self) -> None:
        if self._failures or self.seconds_left <= 0:
            raise Stopped

    def report(self, *details: str) -> None:
        if self.on_progress is not None:
            self.on_progress(", ".join(self.subject + details))

    def about(self, subject: str) -> "Run":
        """A run whose reports start with this run's subject and then `subject`."""
        return replace(self, subject=(*self.subject, subject))

    def wrapping_up_in(self, seconds: float) -> "Run":
        return replace(self, wrap_up_at=min(self.wrap_up_at, time.monotonic() + seconds))

    def isolated(self) -> "Run":
        """A run whose failure does not stop this one."""
        return replace(self, _failures=[])

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], *, bytes_each: int = 0
    ) -> list[Result]:
        """`function` of each item, in order, on as many threads as are idle and memory allows.

        The first failure, Ctrl-C included, stops the other items at their next `check` and is
        raised here.
        """
        if len(items) == 1:
            return [function(items[0])]
        results: dict[int, Result] = {}
        tickets = itertools.count()

        def work(_: int) -> None:
            try:
                while (position := next(tickets)) < len(items):
                    self.check()
                    results[position] = function(items[position])
            except BaseException as failure:
                self._failures.append(failure)

        at_once = min(len(items), free_memory() // bytes_each) if bytes_each else len(items)
        with pool.serial_blas():
            helpers = pool.recruit(work, at_once - 1, self.threads)
            work(0)
            try:
                if helpers:
                    pool.join(helpers)
            except KeyboardInterrupt as interrupt:
                self._failures.append(interrupt)
                pool.join(helpers)
        if self._failures:
            interrupts = (f for f in self._failures if isinstance(f, KeyboardInterrupt))
            raise next(interrupts, self._failures[0])
        return [results[position] for position in range(len(items))]

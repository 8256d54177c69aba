"""One process's parts of a table, and what has been built from them."""

import functools
import itertools
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from surefit.runtime.paging import Pager
from surefit.runtime.pool import pool
from surefit.runtime.run import Run

# Built state stays in memory until the process holds this share of its limit.
_SHARE_IN_MEMORY = 0.45
_PARTS_PER_THREAD = 16


class Key(int):
    """As an argument of a recipe, it stands for the part's own value of that key."""


TABLE, RUN = Key(0), Key(1)


class Recipe(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    is_kept: bool = False


class Request(NamedTuple):
    """A question for some parts, with the recipes and values that are new to the shelf."""

    question: Recipe
    merge: Callable[[Any, Any], Any]
    numbers: Sequence[int]
    recipes: Mapping[Key, Recipe]
    values: Mapping[Key, Mapping[int, Any]]
    forgotten: Iterable[Key]


class Shelf:
    def __init__(self, memory_limit: int, pager: Pager) -> None:
        self.pager, self._most_resident = pager, _SHARE_IN_MEMORY * memory_limit
        self._recipes: dict[Key, Recipe] = {}
        self._values: dict[Key, dict[int, Any]] = defaultdict(dict)
        # The parts whose kept value has not gone to disk.
        self._in_memory: dict[Key, set[int]] = {}
        self._locks: dict[int, threading.Lock] = {}

    def put(self, number: int, part: Any) -> None:
        """The table's own rows always go to disk."""
        self._values[TABLE][number] = self.pager.paged(part)
        self._locks[number] = threading.Lock()

    def remove(self, number: int) -> Any:
        part = self._values[TABLE][number]
        for by_part in self._values.values():
            by_part.pop(number, None)
        for numbers in self._in_memory.values():
            numbers.discard(number)
        return part

    @property
    def numbers(self) -> list[int]:
        return sorted(self._locks)

    def drop(self, key: Key) -> None:
        self._recipes.pop(key, None)
        self._values.pop(key, None)
        self._in_memory.pop(key, None)

    def take_in(self, request: Request) -> None:
        for key in request.forgotten:
            self.drop(key)
        self._recipes.update(request.recipes)
        for key, by_part in request.values.items():
            self._values[key].update({at: self.pager.paged(own) for at, own in by_part.items()})

    def answer(self, request: Request, run: Run) -> Any:
        """The parts' answers, merged from first to last."""

        keys = [
            each for each in request.question.arguments if isinstance(each, Key) and each != RUN
        ]

        def of_part(number: int) -> Any:
            with self._locks[number]:
                # Asking the system how much is resident takes as long as a small answer does.
                reads_disk = any(number not in self._in_memory.get(key, ()) for key in keys)
                answer = self._follow(request.question, number, {RUN: run})
            if reads_disk:
                self.pager.release()
            return answer

        numbers, wave = request.numbers, _PARTS_PER_THREAD * run.threads
        waves = (run.map(of_part, numbers[at : at + wave]) for at in range(0, len(numbers), wave))
        with pool.serial_blas():
            return functools.reduce(request.merge, itertools.chain.from_iterable(waves))

    def _follow(self, recipe: Recipe, number: int, known: dict[Key, Any]) -> Any:
        arguments = (
            self._value(each, number, known) if isinstance(each, Key) else each
            for each in recipe.arguments
        )
        return recipe.function(*arguments)

    def _value(self, key: Key, number: int, known: dict[Key, Any]) -> Any:
        if key in known:
            return known[key]
        if number in self._values[key]:
            return self._values[key][number]
        value = self._follow(self._recipes[key], number, known)
        if self._recipes[key].is_kept:
            if self.pager.resident_bytes > self._most_resident:
                value = self.pager.paged(value)
            else:
                self._in_memory.setdefault(key, set()).add(number)
            self._values[key][number] = value
        known[key] = value
        return value

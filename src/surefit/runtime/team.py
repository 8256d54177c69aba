"""Sharing steps of a few microseconds between threads, without leaving compiled code.

The leader posts a step made of numbered tasks on a board. Every member, the leader included,
claims tasks until none is left. Nobody waits for a helper to turn up, only for tasks already
begun, so a busy machine or an absent helper costs speed and nothing else.

    while True:
        step, task = next_task(board, member)
        if task != NO_TASK:
            perform(step, task)
        elif member == LEADER and there_is_more:
            post(board, next_step, n_tasks)
        else:
            return
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from surefit.runtime.kernel import Array, kernel
from surefit.runtime.memory import aligned
from surefit.runtime.pool import pool

LEADER, NO_TASK = 0, -1
# A board has rows of one cache line: these three, a seat for each member, and then the claims.
_LINE = 8
_TICKET, _DONE, _MEMBERS, _SEATS = range(0, 4 * _LINE, _LINE)
_CLAIMS_AT = _MEMBERS + 1
# A seat holds the member's ticket, the turns that it has had, and the tasks that it got on them.
_HELD, _TURNS, _GOT = range(3)
# A ticket is one word, so that it is read whole: serial number, step, number of tasks.
_STEP_SHIFT, _SERIAL_SHIFT = 24, 28
_TASK_MASK, _STEP_MASK = (1 << _STEP_SHIFT) - 1, (1 << (_SERIAL_SHIFT - _STEP_SHIFT)) - 1
_DISMISSED = -1
_SPINS_BEFORE_YIELDING = 4000
_YIELD = "SwitchToThread" if os.name == "nt" else "sched_yield"


def _atomic(operation: str) -> Any:
    @intrinsic
    def update(_: Any, board: Any, position: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            data = context.make_array(board)(context, builder, values[0]).data
            address = builder.gep(data, [values[1]])
            if operation == "read":
                return builder.load_atomic(address, "acquire", 8)
            return builder.atomic_rmw(operation, address, values[2], "acq_rel")

        return types.int64(board, types.intp, types.int64), emit

    return update


_read, _exchange, _add, _raise_to = map(_atomic, ("read", "xchg", "add", "max"))


@intrinsic
def _yield_core(_: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        shape = ir.FunctionType(ir.IntType(32), [])
        builder.call(cgutils.get_or_insert_function(builder.module, shape, _YIELD), [])

    return types.void(), emit


@kernel(inline=True)
def post(board: Array, step: int, n_tasks: int) -> None:
    """Announce `n_tasks` tasks of the kind `step`, a number below 16."""
    serial = (board[_TICKET] >> _SERIAL_SHIFT) + 1
    ticket = (serial << _SERIAL_SHIFT) | (step << _STEP_SHIFT) | n_tasks
    board[_DONE], board[_SEATS + _HELD], board[_SEATS + _TURNS] = 0, ticket, 0
    _exchange(board, _TICKET, ticket)


@kernel
def next_task(board: Array, member: int) -> tuple[int, int]:
    """A step, and a task of it for this member. Asking again says that the task is done.

    The leader gets NO_TASK once every task of the step is done, and a helper when it is dismissed.
    """
    seat = board[_SEATS + member * _LINE :]
    while True:
        ticket = seat[_HELD]
        step, n_tasks = (ticket >> _STEP_SHIFT) & _STEP_MASK, ticket & _TASK_MASK
        while seat[_TURNS] < n_tasks:
            task = _task_of_turn(n_tasks, board[_MEMBERS], member, seat[_TURNS])
            seat[_TURNS] += 1
            if board[_MEMBERS] == 1 or _claim(board, ticket, task):
                seat[_GOT] += 1
                return step, task
        if seat[_GOT]:
            _add(board, _DONE, seat[_GOT])
            seat[_GOT] = 0
        spins = 0
        while (
            _read(board, _DONE, 0) < n_tasks
            if member == LEADER
            else _read(board, _TICKET, 0) == ticket
        ):
            spins += 1
            if spins > _SPINS_BEFORE_YIELDING:
                _yield_core()
        seat[_HELD] = _read(board, _TICKET, 0)
        if member == LEADER or seat[_HELD] == _DISMISSED:
            return step, NO_TASK
        seat[_TURNS] = 0


@kernel(inline=True)
def _task_of_turn(n_tasks: int, n_members: int, member: int, turn: int) -> int:
    """First its own stretch, still in its cache from the last step; then the rest, backward."""
    first = n_tasks * member // n_members
    own = n_tasks * (member + 1) // n_members - first
    return first + turn if turn < own else (first + own - 1 - turn + n_tasks) % n_tasks


@kernel(inline=True)
def _claim(board: Array, ticket: int, task: int) -> bool:
    """A helper that slept through a step finds every claim at or past its stale ticket."""
    position = board[_CLAIMS_AT] + task
    return bool(_read(board, position, 0) < ticket and _raise_to(board, position, ticket) < ticket)


@contextmanager
def team(size: int, most_tasks: int, assist: Callable[[Array, int], None]) -> Iterator[Array]:
    """Yield a board, with `assist(board, member)` running on up to `size - 1` idle threads."""
    claims_at = _SEATS + size * _LINE
    board = aligned((claims_at + most_tasks,), np.int64)
    board[_MEMBERS], board[_CLAIMS_AT] = size, claims_at
    helpers = []
    try:
        helpers = pool.recruit(lambda member: assist(board, member), size - 1, size)
        board[_MEMBERS] = 1 + len(helpers)
        yield board
    finally:
        board[_TICKET] = _DISMISSED
        pool.join(helpers)

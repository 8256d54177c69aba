"""A direct connection from the leader to one keeper.

A tree takes some twenty round trips, and one through Dask costs several times what a small answer
does. The line's address and key travel through Dask, and its port closes after the first caller.
"""

import contextlib
import pickle
import secrets
import socket
import threading
import weakref
from collections.abc import Callable, Iterator
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, answer_challenge, deliver_challenge
from typing import NamedTuple

_SECONDS_TO_CONNECT, _SECONDS_OPEN = 1, 10


class Invitation(NamedTuple):
    address: tuple[str, int]
    key: bytes


def _connection(plug: socket.socket) -> Connection:
    plug.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    plug.setblocking(True)
    return Connection(plug.detach())


def invite(host: str, answer: Callable[[bytes], bytes]) -> Invitation:
    """Serve the bound method `answer` to one caller, for as long as its object lives."""
    server, key = socket.create_server((host, 0)), secrets.token_bytes(32)
    invitation, method = Invitation(server.getsockname()[:2], key), weakref.WeakMethod(answer)

    def reply(message: bytes) -> list[bytes]:
        """An answer is never empty, so an empty message says that a failure follows."""
        try:
            return [method()(message)]  # type: ignore[misc]
        except Exception as failure:
            return [b"", pickle.dumps(failure)]

    def serve() -> None:
        with contextlib.suppress(OSError, EOFError, AuthenticationError):
            with server:
                server.settimeout(_SECONDS_OPEN)
                connection = _connection(server.accept()[0])
            with connection:
                deliver_challenge(connection, key)
                answer_challenge(connection, key)
                while method() is not None:
                    if connection.poll(1):
                        for message in reply(connection.recv_bytes()):
                            connection.send_bytes(message)

    threading.Thread(target=serve, name="surefit-line", daemon=True).start()
    return invitation


class Line:
    """The leader's end. It raises ConnectionError if the keeper is out of reach."""

    def __init__(self, invitation: Invitation) -> None:
        try:
            plug = socket.create_connection(invitation.address, _SECONDS_TO_CONNECT)
            self._connection = _connection(plug)
            if not self._connection.poll(_SECONDS_TO_CONNECT):
                raise TimeoutError
            answer_challenge(self._connection, invitation.key)
            deliver_challenge(self._connection, invitation.key)
        except (OSError, EOFError, AuthenticationError, AssertionError):
            raise ConnectionError from None

    def send(self, message: bytes) -> "Line":
        with self._whole():
            self._connection.send_bytes(message)
        return self

    def result(self, timeout: float) -> bytes:
        """The answer to what was last sent, as a Dask future would give it."""
        if not (self._connection.closed or self._connection.poll(timeout)):
            raise TimeoutError
        with self._whole():
            answer = self._connection.recv_bytes()
            failure = not answer and self._connection.recv_bytes()
        if failure:
            raise pickle.loads(failure)
        return answer

    @contextlib.contextmanager
    def _whole(self) -> Iterator[None]:
        """After half a message, as Ctrl-C may leave, the line is of no more use."""
        try:
            yield
        except BaseException as failure:
            self._connection.close()
            if isinstance(failure, OSError | EOFError):
                raise ConnectionError from None
            raise

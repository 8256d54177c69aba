"""A text file as a stream of UTF-8, unpacked and decoded on the way."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from surefit.table.files import source
from surefit.table.files.unpacking import unpacked_chunks
from surefit.table.limits import MEMORY_PER_BYTE, require_memory


def unpacked_start(path: Path, n_bytes: int) -> tuple[bytes, int]:
    """Over `n_bytes` of the content if there is that much, and about how long all of it is."""
    start = bytearray()
    with path.open("rb") as file:
        for chunk in unpacked_chunks(file, str(path)):
            start += chunk
            if len(start) > n_bytes:
                return bytes(start), len(start) * path.stat().st_size // file.tell()
    return bytes(start), len(start)


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str

    @classmethod
    def at(cls, path: Path, encoding: str | None) -> "TextFile":
        if not encoding:
            start, _ = unpacked_start(path, source.MOST_DECODED_WHOLE)
            encoding = source.encoding_of(start, str(path))
        return cls(path, encoding)

    @property
    def name(self) -> str:
        return str(self.path)

    def lines(self) -> Iterator[str]:
        return Cursor(self).lines()

    def chunks(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            chunks = unpacked_chunks(file, self.name)
            yield from chunks if self.encoding == "utf-8" else self._as_utf8(chunks)

    def _as_utf8(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        decoder, n_before = codecs.getincrementaldecoder(self.encoding)(), 0
        try:
            for chunk in chunks:
                yield decoder.decode(chunk).encode()
                n_before += len(chunk)
            yield decoder.decode(b"", final=True).encode()
        except UnicodeError as error:
            raise source.undecodable(self.name, error, self.encoding, n_before) from None


class Cursor:
    """A place in a text file, at the start of line number `line`. It only moves forward."""

    def __init__(self, file: TextFile) -> None:
        self.name, self.line = file.name, 1
        self._chunks, self._held, self._at = file.chunks(), b"", 0

    def _hold(self, n_bytes: int) -> bool:
        """Have this many bytes ahead in memory. False if the file has fewer."""
        if (n_ahead := len(self._held) - self._at) >= n_bytes:
            return True
        require_memory(MEMORY_PER_BYTE * n_bytes, f"Line {self.line} of {self.name}")
        pieces = [self._held[self._at :]]
        for chunk in self._chunks:
            pieces.append(chunk)
            if (n_ahead := n_ahead + len(chunk)) >= n_bytes:
                break
        self._held, self._at = b"".join(pieces), 0
        return n_ahead >= n_bytes

    def is_at_end(self) -> bool:
        return not self._hold(1)

    def peek(self, n_bytes: int) -> bytes:
        """As many whole lines as fit in `n_bytes`."""
        if not self._hold(n_bytes + 1):
            return self._held[self._at :]
        return self._held[self._at : self._held.rfind(b"\n", self._at, self._at + n_bytes) + 1]

    def skip(self, n_bytes: int, n_lines: int) -> None:
        self._at += n_bytes
        self.line += n_lines

    def lines(self) -> Iterator[str]:
        while self._hold(1):
            found: Any = source.LINE.match(self._held, self._at)
            line = found[0]
            # A line that reaches the end of what is held may go on, if only with the \n of \r\n.
            if found.end() == len(self._held) and self._holds_more(len(line)):
                continue
            self.skip(len(line), 1)
            yield source.decoded_line(line, self.line - 1, self.name)

    def _holds_more(self, n_bytes: int) -> bool:
        self._hold(2 * n_bytes)
        return len(self._held) - self._at > n_bytes

"""The bytes of a file, unpacked, and as UTF-8 if they are text."""

import io
import mmap
import re
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from surefit.core.errors import InputError
from surefit.table.files.unpacking import is_packed, unpacked_chunks
from surefit.table.limits import MEMORY_PER_BYTE, require_memory

STANDARD_INPUT = Path("-")
# A larger file is mapped rather than copied, and its encoding is judged by its start.
MOST_DECODED_WHOLE, _START = 2**25, 2**20
_CHUNK = 2**22
LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_BYTE_ORDER_MARK = "\ufeff"


class Text(Protocol):
    """UTF-8 text that can be gone through by lines."""

    @property
    def name(self) -> str: ...

    def lines(self) -> Iterator[str]: ...


class Source(NamedTuple):
    name: str
    content: Any  # bytes, or a memory map of `path`
    path: Path | None = None

    def for_polars(self) -> Any:
        return self.content if self.path is None else self.path

    def lines(self) -> Iterator[str]:
        """The lines of UTF-8 content, each with its ending."""
        for number, line in enumerate(LINE.finditer(self.content), 1):
            yield decoded_line(line[0], number, self.name)


def decoded_line(line: bytes, number: int, name: str) -> str:
    try:
        return line.decode().removeprefix(_BYTE_ORDER_MARK)
    except UnicodeDecodeError:
        raise wrong_encoding(name, f"line {number}", "utf-8") from None


def wrong_encoding(name: str, where: str, encoding: str) -> InputError:
    return InputError(
        f"{name} is not {encoding} text at {where}. If it is text, name its "
        "encoding, as in --encoding cp1252."
    )


def open_source(path: Path) -> Source:
    source = _as_stored(path)
    if not is_packed(source.content):
        return source
    return _gathered(unpacked_chunks(io.BytesIO(source.content), source.name), source.name)


def _as_stored(path: Path) -> Source:
    if path == STANDARD_INPUT:
        return _gathered(iter(partial(sys.stdin.buffer.read, _CHUNK), b""), "Standard input")
    with path.open("rb") as file:
        if (size := path.stat().st_size) <= MOST_DECODED_WHOLE:
            return _gathered(iter(partial(file.read, _CHUNK), b""), str(path))
        require_memory(MEMORY_PER_BYTE * size, str(path))
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return Source(str(path), mapped, path.absolute())


def _gathered(chunks: Iterable[bytes], name: str) -> Source:
    """The size of a pipe or a packed file is known only as it comes."""
    content = io.BytesIO()
    for chunk in chunks:
        content.write(chunk)
        require_memory(MEMORY_PER_BYTE * content.tell(), name)
    return Source(name, content.getvalue())


def encoding_of(content: Any, name: str) -> str:
    """`content` is a whole file, or more than MOST_DECODED_WHOLE bytes of its start."""
    import ftfy

    try:
        return ftfy.guess_bytes(content[: _judged_length(content)])[1]
    except UnicodeError as error:
        raise undecodable(name, error, "utf-16") from None


def as_utf8(source: Source, encoding: str | None) -> Source:
    encoding = encoding or encoding_of(source.content, source.name)
    if encoding == "utf-8":
        return source
    try:
        return Source(source.name, str(source.content, encoding).encode())
    except UnicodeError as error:
        raise undecodable(source.name, error, encoding) from None


def undecodable(name: str, error: UnicodeError, encoding: str, n_before: int = 0) -> InputError:
    return wrong_encoding(name, f"byte {n_before + getattr(error, 'start', 0):,}", encoding)


def _judged_length(content: Any) -> int:
    """All of a file, or a start that ends between two characters."""
    if len(content) <= MOST_DECODED_WHOLE:
        return len(content)
    return next((at for at in range(_START, 2 * _START, 2) if content[at] < 0x80), _START)

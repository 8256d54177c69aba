"""The bytes of a file, unpacked, and as UTF-8 if they are text."""

import bz2
import gzip
import io
import lzma
import mmap
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from surefit.core.errors import InputError
from surefit.table.limits import MEMORY_PER_BYTE, require_memory, require_unpackable

STANDARD_INPUT = Path("-")
# A larger file is mapped rather than copied, and its encoding is judged by its start.
MOST_DECODED_WHOLE, _START = 2**25, 2**20
_CHUNK = 2**22
UNPACKERS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
ZIP = b"PK\x03\x04"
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
    if path == STANDARD_INPUT:
        source = Source("Standard input", _read_all(sys.stdin.buffer, "Standard input"))
    else:
        with path.open("rb") as file:
            if (size := path.stat().st_size) > MOST_DECODED_WHOLE:
                require_memory(MEMORY_PER_BYTE * size, str(path))
                mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                source = Source(str(path), mapped, path.absolute())
            else:
                source = Source(str(path), _read_all(file, str(path)))
    with reporting_damage(source.name):
        return _unpacked(source)


@contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (
        OSError,
        EOFError,
        RuntimeError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
    ) as error:
        raise InputError(f"{name} is damaged or cut short: {error}.") from error


def _read_all(stream: Any, name: str, packed: Any = None) -> bytes:
    """`packed` is the stream that `stream` unpacks, if it does."""
    content = io.BytesIO()
    while chunk := stream.read(_CHUNK):
        content.write(chunk)
        require_unpackable(content.tell(), (packed or content).tell(), name)
    return content.getvalue()


def _unpacked(source: Source) -> Source:
    for signature, unpacker in UNPACKERS.items():
        if re.match(signature, source.content):
            packed = io.BytesIO(source.content)
            return Source(source.name, _read_all(unpacker(packed), source.name, packed))
    if source.content[:4] != ZIP:
        return source
    archive = zipfile.ZipFile(io.BytesIO(source.content))
    files = files_in(archive)
    require_unpackable(sum(file.file_size for file in files), len(source.content), source.name)
    # A workbook is an archive of many files.
    return Source(source.name, archive.read(files[0])) if len(files) == 1 else source


def files_in(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    return [f for f in archive.infolist() if not (f.is_dir() or f.filename.startswith("__MACOSX"))]


def encoding_of(content: Any) -> str:
    """`content` is a whole file, or more than MOST_DECODED_WHOLE bytes of its start."""
    import ftfy

    return ftfy.guess_bytes(content[: _judged_length(content)])[1]


def as_utf8(source: Source, encoding: str | None) -> Source:
    content = source.content
    try:
        encoding = encoding or encoding_of(content)
        if encoding == "utf-8":
            return source
        return Source(source.name, str(content, encoding).encode())
    except UnicodeError as error:
        raise undecodable(source.name, error, encoding or "utf-16") from None


def undecodable(name: str, error: UnicodeError, encoding: str, n_before: int = 0) -> InputError:
    return wrong_encoding(name, f"byte {n_before + getattr(error, 'start', 0):,}", encoding)


def _judged_length(content: Any) -> int:
    """All of a file, or a start that ends between two characters."""
    if len(content) <= MOST_DECODED_WHOLE:
        return len(content)
    return next((at for at in range(_START, 2 * _START, 2) if content[at] < 0x80), _START)

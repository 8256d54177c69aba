"""The content of a file that is packed with gzip, bzip2 or xz, or is alone in a zip archive."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from surefit.core.errors import InputError
from surefit.table.limits import require_modest_growth, require_unpackable

ZIP = b"PK\x03\x04"
_CHUNK = 2**20
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_UNPACKERS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}


def is_packed(content: Any) -> bool:
    return any(re.match(signature, content) for signature in (*_UNPACKERS, ZIP))


def unpacked_chunks(file: Any, name: str) -> Iterator[bytes]:
    """Piece by piece. A file that is not packed comes as it is."""
    try:
        stream, n_unpacked = _unpacking(file, name), 0
        while chunk := stream.read(_CHUNK):
            n_unpacked += len(chunk)
            require_modest_growth(n_unpacked, file.tell(), name)
            yield chunk
    except _DAMAGE as error:
        raise InputError(f"{name} is damaged or cut short: {error}.") from error


def _unpacking(file: Any, name: str) -> Any:
    start = file.read(16)
    file.seek(0)
    for signature, unpacker in _UNPACKERS.items():
        if re.match(signature, start):
            return unpacker(file)
    if start.startswith(ZIP):
        archive = zipfile.ZipFile(file)
        held = [f for f in archive.infolist() if not (f.is_dir() or f.filename[:8] == "__MACOSX")]
        if len(held) == 1:
            return archive.open(held[0])
        # A workbook is an archive of many files, which its reader unpacks.
        require_unpackable(sum(f.file_size for f in held), file.seek(0, io.SEEK_END), name)
        file.seek(0)
    return file

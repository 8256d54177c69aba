"""A private on-disk cache of compiled kernels.

Numba's own cache misses changes to callees in other files, ignores compile options, shares an
index between processes without a lock, and fails where no folder is writable. Here each compiled
variant is one file, named by everything that shaped it and written atomically, so there is no
index to race on and no stale file that could match.
"""

import contextlib
import hashlib
import os
import pickle
import re
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

from surefit.runtime.files import replacing

_IMPORT = re.compile(r"\n *(?:from ([\w.]+) import (\([^)]*\)|.*)|import ([\w.]+))")

_listeners: dict[object, Callable[[], None]] = {}


@contextlib.contextmanager
def at_first_compile(listener: Callable[[], None]) -> Iterator[None]:
    """Call `listener` once, if a kernel has to be compiled within the block."""
    _listeners[key := object()] = listener
    try:
        yield
    finally:
        _listeners.pop(key, None)


@cache
def cache_folder() -> Path | None:
    """The folder for compiled kernels, or None where no private one can be had."""
    chosen = os.environ.get("SUREFIT_CACHE_DIR")
    with contextlib.suppress(OSError, RuntimeError):
        return _private(Path(chosen or platformdirs.user_cache_dir("surefit"), "kernels"), os.stat)
    # A container often has no home folder. Anyone could have put a link here, so none is followed.
    with contextlib.suppress(OSError):
        if not chosen and os.name == "posix":
            return _private(Path(tempfile.gettempdir(), f"surefit-{os.geteuid()}"), os.lstat)
    return None


def _private(folder: Path, status_of: Callable[[Path], os.stat_result]) -> Path | None:
    """The files hold machine code, so whoever can write them can run code as this user."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = status_of(folder)
    if os.name == "posix" and (status.st_uid not in (0, os.geteuid()) or status.st_mode & 0o022):
        return None
    return folder if stat.S_ISDIR(status.st_mode) else None


@cache
def _read_module(root: Path, module: str) -> tuple[bytes, tuple[str, ...]]:
    """A hash of a module's source, and the names it imports; empty if it is not under `root`."""
    stem = root.joinpath(*module.split("."))
    for path in (stem.with_suffix(".py"), stem / "__init__.py"):
        if path.is_file():
            source = path.read_bytes()
            imported = []
            for parent, names, plain in _IMPORT.findall("\n" + source.decode()):
                imported.append(parent or plain)
                imported += [f"{parent}.{name}" for name in re.findall(r"\w+", names)]
            own = module.partition(".")[0]
            within = (name for name in imported if name.partition(".")[0] == own)
            return hashlib.sha256(source).digest(), tuple(within)
    return b"", ()


@cache
def source_digest(module: str) -> str:
    """A hash of `module` and of every module of its package that it imports, however indirectly."""
    package = module.partition(".")[0]
    origin = Path(sys.modules[package].__file__ or "")
    root = origin.parent.parent if origin.stem == "__init__" else origin.parent
    sources: dict[str, bytes] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        if name not in sources:
            sources[name], imported = _read_module(root, name)
            pending += imported
    if not sources[module]:
        return ""
    return hashlib.sha256(b"\0".join(sources[name] for name in sorted(sources))).hexdigest()


class KernelCache(caching.NullCache):
    """Stores one kernel's compiled variants. Numba's dispatcher calls the two methods."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        # Hashed at import, so that the key describes the code that was loaded.
        self._sources = source_digest(function.__module__) if function.__closure__ is None else ""
        self._options = repr(sorted(options.items()))

    def _path(self, signature: Any, codegen: Any) -> Path | None:
        folder = cache_folder()
        if folder is None or not self._sources:
            return None
        settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
        key = (
            self._sources,
            self._options,
            [item for item in settings if "THREAD" not in item[0] and "CACHE" not in item[0]],
            str(signature),
            codegen.magic_tuple(),
            (sys.version, numba.__version__, np.__version__),
        )
        return folder / f"{self._name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Loading needs Numba's runtime, but not the registries that take 0.2 s to import.
        rtsys.initialize(context)
        if path := self._path(signature, context.codegen()):
            with contextlib.suppress(OSError):
                stored = path.read_bytes()
                if hashlib.sha256(stored[32:]).digest() == stored[:32]:
                    return compiler.CompileResult._rebuild(context, *pickle.loads(stored[32:]))
        for key in list(_listeners):
            if listener := _listeners.pop(key, None):
                listener()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        path = self._path(signature, compiled.codegen)
        # Code that embeds an address is valid in this process only.
        if path is not None and not compiled.library.has_dynamic_globals:
            payload = serialize.dumps(compiled._reduce())
            with contextlib.suppress(OSError), replacing(path, durable=False) as draft:
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)

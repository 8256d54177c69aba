"""Getting the library into a new process quickly."""

import gc
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any


class _Postponed(ModuleType):
    """Satisfies an `import` statement, and loads the real module only if it is used."""

    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]

    def __getattr__(self, name: str) -> Any:
        self.withdraw()
        return getattr(importlib.import_module(self.__name__), name)


@contextmanager
def quick_imports() -> Iterator[None]:
    """Enclose a command's first imports, which take most of its time on a small file.

    They make many objects that live for good, which the garbage collector need not visit, now or at
    exit. And scikit-learn imports pandas and `scipy.stats`, which take 0.8 s: no command uses the
    first, and few models use the second.
    """
    if "surefit.runtime.kernel" in sys.modules or "pandas" in sys.modules:
        yield
        return
    gc.disable()
    statistics = _Postponed("scipy.stats")
    sys.modules.setdefault(statistics.__name__, statistics)
    sys.modules["pandas"] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules["pandas"]
        statistics.withdraw()
        gc.freeze()
        gc.enable()

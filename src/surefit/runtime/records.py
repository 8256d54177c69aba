"""Read-only dataclasses for what each prediction builds anew."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar, dataclass_transform

Class = TypeVar("Class", bound=type)


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def record(cls: Class) -> Class:
    """Frozen to the type checker alone: one that is frozen at run time is much slower to build."""
    decorate: Callable[[Any], Any] = dataclass(eq=False)
    return decorate(cls)

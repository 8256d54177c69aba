"""Checking loaded values against the annotations of the class that is to hold them."""

import operator
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any, Literal

import numpy as np

from surefit.core.stored import require

Check = Callable[[Any], bool]


@cache
def _field_checks(cls: type) -> dict[str, Check]:
    """Made once for each class, since a wide table's schema has thousands of instances."""
    return {
        name: check_for(hint)
        for name, hint in typing.get_type_hints(cls).items()
        if typing.get_origin(hint) is not typing.ClassVar
    }


def require_declared_types(cls: type, values: Mapping[str, Any]) -> None:
    checks = _field_checks(cls)
    for name, value in values.items():
        if name in checks and not checks[name](value):
            require(False, f"{cls.__name__}.{name} is of the wrong type")


def _is_whole_number(value: Any) -> bool:
    # Kernels take 64 bits.
    return isinstance(value, int) and -(2**63) <= value < 2**63


def check_for(annotation: Any) -> Check:
    """A function that says whether a value fits the annotation."""
    if annotation is int:
        return _is_whole_number
    if annotation is float:
        return lambda value: isinstance(value, float) or _is_whole_number(value)
    if annotation is Any or isinstance(annotation, typing.TypeVar):
        return lambda _: True
    origin, parts = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        options = list(map(check_for, parts))
        return lambda value: any(fits(value) for fits in options)
    if origin is Literal:
        choices = [(type(choice), choice) for choice in parts]
        return lambda value: (type(value), value) in choices
    if hasattr(origin, "__value__"):  # an alias made by the `type` statement
        return check_for(origin.__value__)
    if not parts or not issubclass(origin, Iterable) or issubclass(origin, np.ndarray):
        return lambda value: isinstance(value, origin)
    items_fit = _check_for_items(origin, parts)
    return lambda value: isinstance(value, origin) and items_fit(value)


def _check_for_items(origin: type, parts: tuple[Any, ...]) -> Check:
    checks = [check_for(part) for part in parts if part is not ...]
    if issubclass(origin, Mapping):
        return lambda value: all(map(checks[0], value)) and all(map(checks[1], value.values()))
    if origin is tuple and parts[-1] is not ...:
        return lambda value: len(value) == len(checks) and all(map(operator.call, checks, value))
    if parts[0] is str:
        return lambda value: {str}.issuperset(map(type, value))
    return lambda value: all(map(checks[0], value))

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
    return {
        name: check_for(types.GenericAlias(list, hint))
        for name, hint in typing.get_type_hints(cls).items()
        if typing.get_origin(hint) is not typing.ClassVar
    }


def require_declared_type(cls: type, name: str, values: list[Any]) -> None:
    """`values` are those of one field in any number of instances."""
    if (all_fit := _field_checks(cls).get(name)) is not None:
        require(all_fit(values), f"{cls.__name__}.{name} is of the wrong type")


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
        return _are_texts
    # A wide table's columns share a few kinds, and each needs checking once.
    is_choice = typing.get_origin(parts[0]) is Literal
    return lambda value: all(map(checks[0], _distinct_texts(value) if is_choice else value))


def _distinct_texts(values: Any) -> Any:
    return set(values) if _are_texts(values) else values


def _are_texts(values: Any) -> bool:
    return {str}.issuperset(map(type, values))

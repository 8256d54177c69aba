"""Turning a tree of plain objects into JSON and a set of arrays, and back.

Scalars and lists stand for themselves. Everything else is an object with a "kind". Nothing in a
manifest can name code: a class is looked up among those that the caller allows.
"""

import dataclasses
import datetime
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import repeat
from typing import Any

import numpy as np

from surefit.core.errors import ModelFileError
from surefit.core.stored import STORED_CLASSES, require
from surefit.runtime.kernel import Array
from surefit.storage.annotations import require_declared_type
from surefit.table.limits import require_memory

_MOMENTS: dict[str, Any] = {"datetime": datetime.datetime, "date": datetime.date}
_PLAIN_TYPES = frozenset({type(None), bool, int, str})


@cache
def _fields_of(cls: type) -> list[tuple[str, Any]]:
    """Each field's name, with its default if that is empty: None, False, 0, "" or ()."""
    return [
        (field.name, field.default if _is_empty(field.default) else dataclasses.MISSING)
        for field in dataclasses.fields(cls)
    ]


def _is_empty(value: Any) -> bool:
    return type(value) in (*_PLAIN_TYPES, tuple) and not value


def _is_stored(cls: type) -> bool:
    return STORED_CLASSES.get(cls.__name__) is cls


class Writer:
    """`estimators` are the classes, by name, that are saved as parameters and fitted attributes."""

    def __init__(self, estimators: Mapping[str, type]) -> None:
        self.arrays: dict[str, Array] = {}
        self._estimators = estimators
        # Each array is kept beside its key, or its id could be reused by another.
        self._key_of_array: dict[int, tuple[str, Array]] = {}

    def write(self, value: Any, where: str) -> Any:
        """`where` is the value's path from the top, for errors."""
        cls: type = type(value)
        if cls in _PLAIN_TYPES:
            return value
        if isinstance(value, np.generic):
            return self.write(value.item(), where)
        if cls is float:
            return value if math.isfinite(value) else {"kind": "float", "value": repr(value)}
        if cls in (list, tuple):
            items = self._items(value, where)
            return items if cls is list else {"kind": "tuple", "items": items}
        if cls is dict:
            return {"kind": "dict", "items": self.write([list(i) for i in value.items()], where)}
        if isinstance(value, np.ndarray):
            return self._array(value, where)
        if _MOMENTS.get(cls.__name__) is cls:
            return {"kind": cls.__name__, "value": value.isoformat()}
        if _is_stored(cls):
            fields = {
                name: item
                for name, empty in _fields_of(cls)
                if (item := getattr(value, name)) is not empty
            }
            return {"kind": "stored", "class": cls.__name__, "fields": self._named(fields, where)}
        if self._estimators.get(cls.__name__) is cls:
            fitted = {name: item for name, item in vars(value).items() if name.endswith("_")}
            # An estimator may swap a parameter for plain data that means the same.
            parameters = getattr(value, "_parameters_to_save", None) or value.get_params(deep=False)
            return {
                "kind": "estimator",
                "class": cls.__name__,
                "parameters": self._named(parameters, where),
                "fitted": self._named(fitted, where),
            }
        name = getattr(value, "__qualname__", cls.__qualname__)
        origin = getattr(value, "__module__", None) or cls.__module__
        raise ModelFileError(
            f"{where} is {origin}.{name}, which a model file cannot hold: it stores surefit's own "
            "estimators and plain data, never code. Use pickle for this model."
        )

    def _items(self, items: Sequence[Any], where: str) -> Any:
        """Instances of one class are written field by field, since a schema may have thousands."""
        classes = set(map(type, items))
        if classes <= _PLAIN_TYPES:
            return list(items)
        if len(classes) > 1 or len(items) == 1 or not _is_stored(cls := classes.pop()):
            return [self.write(item, f"{where}[{at}]") for at, item in enumerate(items)]
        fields: dict[str, list[Any]] = {}
        for name, empty in _fields_of(cls):
            values = list(map(operator.attrgetter(name), items))
            if not fields or any(map(operator.is_not, values, repeat(empty))):
                fields[name] = values
        return {"kind": "records", "class": cls.__name__, "fields": self._named(fields, where)}

    def _named(self, values: Mapping[str, Any], where: str) -> dict[str, Any]:
        return {name: self.write(value, f"{where}.{name}") for name, value in values.items()}

    def _array(self, array: Array, where: str) -> dict[str, Any]:
        if array.dtype.kind not in "biuf":
            items = (array.astype(str) if array.dtype.kind in "MS" else array).ravel().tolist()
            described = {"dtype": array.dtype.str, "shape": list(array.shape)}
            return {"kind": "labels", **described, "items": self.write(items, where)}
        if id(array) not in self._key_of_array:
            self._key_of_array[id(array)] = f"array{len(self.arrays)}", array
            self.arrays[f"array{len(self.arrays)}"] = np.asarray(array, order="C")
        return {"kind": "array", "key": self._key_of_array[id(array)][0]}


class Reader:
    def __init__(self, arrays: Mapping[str, Array], estimators: Mapping[str, type]) -> None:
        self._estimators = estimators
        self._readers: dict[str, Callable[[Any], Any]] = {
            "float": lambda node: float(node["value"]),
            "date": lambda node: datetime.date.fromisoformat(node["value"]),
            "datetime": lambda node: datetime.datetime.fromisoformat(node["value"]),
            "tuple": lambda node: tuple(self.read(node["items"])),
            "dict": lambda node: dict(self.read(node["items"])),
            "array": lambda node: arrays[node["key"]],
            "labels": self._labels,
            "stored": self._stored,
            "records": self._records,
            "estimator": self._estimator,
        }

    def read(self, node: Any) -> Any:
        if isinstance(node, dict):
            return self._readers[node["kind"]](node)
        if isinstance(node, list) and not _PLAIN_TYPES.issuperset(map(type, node)):
            return list(map(self.read, node))
        return node

    def _named(self, nodes: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.read(node) for name, node in nodes.items()}

    def _fields(self, cls: type, nodes: Mapping[str, Any]) -> dict[str, Any]:
        fields = self._named(nodes)
        for name, value in fields.items():
            require_declared_type(cls, name, [value])
        return fields

    def _labels(self, node: Any) -> Array:
        dtype = np.dtype(node["dtype"])
        require(dtype.kind in "OUSM", "labels are of no known type")
        items = self.read(node["items"])
        if dtype.kind in "US":
            require(set(map(type, items)) <= {str}, "labels are of mixed types")
            require_memory(4 * len(items) * max(map(len, items), default=0), "The model")
        # The items, not the file's claim, decide how wide a text array is.
        labels = np.array(items, dtype.kind if dtype.kind in "US" else dtype)
        return labels.reshape(node["shape"])

    def _stored(self, node: Any) -> Any:
        cls = STORED_CLASSES[node["class"]]
        return cls(**self._fields(cls, node["fields"]))

    def _records(self, node: Any) -> list[Any]:
        cls, fields = STORED_CLASSES[node["class"]], self._named(node["fields"])
        for name, values in fields.items():
            require_declared_type(cls, name, values)
        # One instance shows that the names are right. The others then do without `__init__`,
        # which takes several times as long, since it sets every field that was left out too.
        cls(**{name: values[0] for name, values in fields.items()})
        records: list[Any] = [object.__new__(cls) for _ in next(iter(fields.values()))]
        for name, values in fields.items():
            for record, value in zip(records, values, strict=True):
                object.__setattr__(record, name, value)
        for record in records if hasattr(cls, "__post_init__") else ():
            record.__post_init__()
        return records

    def _estimator(self, node: Any) -> Any:
        estimator = self._estimators[node["class"]](**self._named(node["parameters"]))
        fitted = self._fields(type(estimator), node["fitted"])
        require(all(name.endswith("_") and name[0] != "_" for name in fitted), "a name is reserved")
        vars(estimator).update(fitted)
        if fitted:
            estimator._require_sound()
        return estimator

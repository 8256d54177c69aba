"""Errors that are the user's to fix. Each message names the cause and the remedy."""

import difflib
from collections.abc import Iterable

_MOST_LISTED = 8
_LONGEST_QUOTE = 60


class InputError(ValueError):
    """The data, a file or an option cannot be used as given."""


class InputTypeError(InputError, TypeError):
    """A value is of a type that cannot be used."""


class RowError(InputError):
    """A fault in one row, counted from 0. Whoever knows where the rows came from can reword it."""

    def __init__(self, before: str, row: int, after: str) -> None:
        super().__init__(before, row, after)
        self.row = int(row)

    def at(self, place: str) -> str:
        return f"{self.args[0]} {place}{self.args[2]}"

    def __str__(self) -> str:
        return self.at(f"row {self.row + 1}")


class ClusterError(InputError):
    """A cluster cannot be reached or used."""


class ModelFileError(InputError):
    """A model cannot be saved, or a file is not a sound model."""


def quoted(value: object) -> str:
    """A user's value, shortened and with control characters escaped, for use in a message."""
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, str) and len(value) > _LONGEST_QUOTE:
        value = value[:_LONGEST_QUOTE] + "…"
    return repr(value)


def listed(values: Iterable[object], n_others: int = 0) -> str:
    values = list(values)
    shown = ", ".join(map(quoted, values[:_MOST_LISTED]))
    n_more = max(0, len(values) - _MOST_LISTED) + n_others
    return f"{shown} and {n_more} more" if n_more else shown


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def unknown_name(what: str, name: object, choices: Iterable[object]) -> InputError:
    """The error for a name that is not among `choices`, suggesting the near ones."""
    by_folded = {str(choice).casefold(): choice for choice in choices}
    near = difflib.get_close_matches(str(name).casefold(), by_folded, n=3)
    if near:
        hint = f"Did you mean {' or '.join(quoted(by_folded[match]) for match in near)}?"
    else:
        hint = f"Choose from {listed(by_folded.values())}."
    return InputError(f"There is no {what} {quoted(name)}. {hint}")

"""Results go to standard output, and everything else to standard error.

Whatever is printed is escaped first, so a user's text is never read as markup or as an
escape code.
"""

import json
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# A message up to its first comma outside brackets.
_SUBJECT = re.compile(r"(?:\([^)]*\)|[^,])*")
_PIPED_WIDTH = 10_000
_MOST_COLUMNS = 1000


def _escaped(text: object) -> str:
    shown = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))
    encoding = sys.stdout.encoding or "utf-8"
    return shown.encode(encoding, "backslashreplace").decode(encoding)


def _plain(text: object, style: str = "") -> Any:
    from rich.text import Text

    return Text(_escaped(text), style)


def _console(*, stderr: bool = False) -> Any:
    from rich.console import Console

    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, highlight=False, width=None if is_terminal else _PIPED_WIDTH)


def say(text: str = "") -> None:
    _console().print(_plain(text))


def lines(texts: Iterable[object]) -> None:
    """Print many lines as they are, without wrapping."""
    print(*map(_escaped, texts), sep="\n")


def note(text: str, style: str = "") -> None:
    _console(stderr=True).print(_plain(text, style))


def warn(*texts: str) -> None:
    for text in texts:
        note(f"warning: {text}", "yellow")


def fail(text: str) -> None:
    note(f"error: {text}", "red")


def table(rows: Iterable[Sequence[object]], numeric: Sequence[int] = ()) -> None:
    """Print a header and rows. The columns at `numeric` are aligned to the right."""
    from rich.table import Table

    header, *body = rows
    grid = Table(box=None, pad_edge=False)
    for position, title in enumerate(header):
        justify: Any = "right" if position in numeric else "left"
        grid.add_column(_plain(title), justify=justify, overflow="fold")
    for row in body:
        grid.add_row(*map(_plain, row))
    console = _console()
    with console.capture() as captured:
        console.print(grid)
    print(*map(str.rstrip, captured.get().splitlines()), sep="\n")


def columns_table(rows: Sequence[Sequence[object]], numeric: Sequence[int] = ()) -> None:
    """A `table` with a row for each column of some data, which may have very many."""
    table(rows[: 1 + _MOST_COLUMNS], numeric)
    if (n_more := len(rows) - 1 - _MOST_COLUMNS) > 0:
        say(f"… and {n_more:,} more, which --json lists.")


def print_json(result: dict[str, Any]) -> None:
    def strict(value: Any) -> Any:
        """JSON has no NaN or infinity."""
        if isinstance(value, dict):
            return {key: strict(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(strict, value))
        return None if isinstance(value, float) and not math.isfinite(value) else value

    print(json.dumps(strict(result), default=str))


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Yield a function that shows what is going on, and say so if kernels must be compiled."""
    from surefit.runtime.cache import at_first_compile

    notice = "Compiling for this machine. This happens once; later runs start at once."
    with at_first_compile(lambda: note(notice, "dim")):
        if sys.stderr.isatty():
            with _console(stderr=True).status("") as status:
                yield lambda message: status.update(_plain(message))
        else:
            yield _log_each_subject_once()


def _log_each_subject_once() -> Callable[[str], None]:
    logged = set()

    def log(message: str) -> None:
        subject = _SUBJECT.match(message)[0]  # type: ignore[index]
        if subject not in logged:
            logged.add(subject)
            note(f"Working on {subject}")

    return log

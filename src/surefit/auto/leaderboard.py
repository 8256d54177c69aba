"""The result of a comparison."""

import html
import math
from typing import Literal

from surefit.core.metrics import METRICS
from surefit.core.stored import stored
from surefit.core.text import table_lines

Status = Literal["ok", "skipped", "dropped", "failed", "stopped"]


@stored
class Entry:
    """One learner's row. `note` says why it has no score, or what to know about the one it has."""

    name: str
    family: str
    status: Status
    note: str = ""
    seconds: float = 0.0
    score: float = math.nan
    # The standard error of the score, and its 95% interval.
    error: float = math.nan
    interval: tuple[float, float] = (math.nan, math.nan)
    # The out-of-fold score by every metric of the task.
    scores: dict[str, float] | None = None


def number_text(value: float) -> str:
    """Four significant digits, without an exponent for amounts of everyday size."""
    if math.isnan(value):
        return "–"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:#.4g}".rstrip(".")


@stored
class Leaderboard:
    """Entries from best to worst, and then those without a score.

    winner: the model that was kept. Its score and interval allow for its having been chosen on the
        same rows that scored it, so they are a little worse than its row's.
    best_single, simplest: the best model that is no blend, and the simplest within noise of it.
    blend: each member's weight; empty if no blend helped.
    """

    metric: str
    entries: tuple[Entry, ...]
    # How the rows were split, such as "5 stratified folds".
    validation: str
    winner: Entry
    best_single: str
    simplest: str
    blend: dict[str, float]

    @property
    def baseline(self) -> Entry:
        return next(entry for entry in self.entries if entry.family == "baseline")

    def as_text_rows(self) -> list[list[str]]:
        """A header and a row for each entry, for any renderer."""
        rows = [["model", "family", METRICS[self.metric].title, "± s.e.", "seconds", "note"]]
        for entry in self.entries:
            note = entry.note if entry.status == "ok" else f"{entry.status}: {entry.note}"
            if entry.name in self.blend:
                note = f"{self.blend[entry.name]:.0%} of the blend. {note}".removesuffix(". ")
            numbers = [number_text(entry.score), number_text(entry.error), f"{entry.seconds:.2f}"]
            rows.append([entry.name, entry.family, *numbers, note])
        return rows if any(row[-1] for row in rows[1:]) else [row[:-1] for row in rows]

    def __repr__(self) -> str:
        return "\n".join(table_lines(self.as_text_rows(), numeric=(2, 3, 4)))

    def _repr_html_(self) -> str:
        def line(row: list[str], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"

        header, *body = self.as_text_rows()
        return f"<table>{line(header, 'th')}{''.join(line(row, 'td') for row in body)}</table>"

"""A tree in words, in the user's column names and units."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from surefit.core.errors import listed, quoted
from surefit.learners.trees.model import LEAF, TreeModel
from surefit.table.calendar import calendar_parts
from surefit.table.features import MISSING_CODE
from surefit.table.frames import positional_names
from surefit.table.schema import Schema

_DATE_PART, _WEEKDAY_PART = (calendar_parts(False)[position].name for position in (0, 3))
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


class Condition(NamedTuple):
    """`low < value <= high`, or a code among `codes`. A missing value passes if `admits_missing`.

    Each bound comes with the margin within which it may be rounded.
    """

    low: tuple[float, float] = (-math.inf, 0)
    high: tuple[float, float] = (math.inf, 0)
    codes: frozenset[int] | None = None
    admits_missing: bool = False

    def within(self, earlier: "Condition | None") -> "Condition":
        """Both conditions at once. A later node's codes are among those that reached it."""
        if earlier is None:
            return self
        return self._replace(low=max(self.low, earlier.low), high=min(self.high, earlier.high))


class Rule(NamedTuple):
    """The rows that meet all `conditions` get the `prediction`.

    rows, support: how many training rows did, and their share of the weight.
    purity: the predicted class's share among them. spread: for amounts, their standard deviation.
    """

    conditions: tuple[str, ...]
    prediction: object
    rows: int
    support: float
    purity: float | None
    spread: float | None
    node: int

    @property
    def outcome(self) -> str:
        return f"{self.prediction:.6g}" if self.purity is None else printable(str(self.prediction))

    @property
    def evidence(self) -> str:
        fit = f"spread {self.spread:.3g}" if self.purity is None else f"purity {self.purity:.1%}"
        return f"{self.rows:,} row{'s' * (self.rows != 1)}, support {self.support:.1%}, {fit}"

    def __str__(self) -> str:
        premise = f"if {' and '.join(self.conditions)} then" if self.conditions else "always"
        return f"{premise} {self.outcome}  ({self.evidence})"


class RuleList(list[Rule]):
    """Rules that show themselves one to a line."""

    def __repr__(self) -> str:
        return "\n".join(map(str, self))


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


@lru_cache(maxsize=256)
def rounded(value: float, margin: float) -> str:
    """The shortest form of a threshold that is within a hundredth of its margin.

    It is cached, since a bound recurs in the conditions of the nodes below.
    """
    shorter = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return repr(next(each for each in shorter if abs(each - value) <= margin / 100)).removesuffix(
        ".0"
    )


class Wording:
    """Puts conditions on a schema's features into words. Brief ones cut long lists of levels."""

    def __init__(self, schema: Schema, *, is_brief: bool) -> None:
        self._list = listed if is_brief else lambda levels: ", ".join(map(repr, levels))
        self._numbers, self._categories = schema.numbers, schema.categories
        self._words = [(text.name, word) for text in schema.of_kind("text") for word in text.levels]
        self._sparse_names = positional_names(schema.sparse_width)

    def name(self, feature: int) -> str:
        if feature < len(self._numbers):
            return printable(self._numbers[feature].name)
        if (feature := feature - len(self._numbers)) < len(self._categories):
            return printable(self._categories[feature].name)
        feature -= len(self._categories)
        return printable(self._words[feature][0] if self._words else self._sparse_names[feature])

    def condition(self, feature: int, condition: Condition) -> str:
        name, after_numbers = self.name(feature), feature - len(self._numbers)
        if condition.codes is not None:
            levels = self._categories[after_numbers].levels
            known = [levels[code - 1] for code in sorted(condition.codes - {MISSING_CODE})]
            text = f"{name} is {'one of ' * (len(known) > 1)}{self._list(known)}" if known else ""
        elif after_numbers >= 0 and self._words:
            word = self._words[after_numbers - len(self._categories)][1]
            text = f"{name} {'has' if condition.low[0] > 0 else 'lacks'} {quoted(word)}"
        else:
            text = self._interval(feature, condition)
        if not text:
            return f"{name} is missing"
        return f"({text} or missing)" if condition.admits_missing else text

    def _interval(self, feature: int, condition: Condition) -> str:
        """Empty if no number is in it."""
        name, (low, high) = self.name(feature), condition[:2]
        write: Callable[[float, float], str] = rounded
        if low[0] == math.inf:
            return ""
        if low[0] == -math.inf and high[0] == math.inf:
            return f"{name} is not missing"
        if (
            feature < len(self._numbers)
            and self._numbers[feature].name != self._numbers[feature].column
        ):
            if name.endswith(_DATE_PART):
                name, write = printable(self._numbers[feature].column), _as_date
            elif name.endswith(_WEEKDAY_PART):
                days = [day for number, day in enumerate(_WEEKDAYS) if low[0] < number <= high[0]]
                span = days[0] if len(days) == 1 else f"{days[0]} to {days[-1]}"
                return f"{printable(self._numbers[feature].column)} is a {span}"
        if high[0] == math.inf:
            return f"{name} > {write(*low)}"
        return f"{write(*low) + ' < ' if low[0] > -math.inf else ''}{name} <= {write(*high)}"


def _as_date(value: float, margin: float) -> str:
    """The coarsest moment at or before the threshold that parts the training rows as it does."""
    for unit, per_day in (("D", 1), ("m", 1440), ("s", 86_400), ("us", 86_400e6)):
        whole = math.floor(value * per_day)
        if value - whole / per_day <= margin or unit == "us":
            break
    return str(np.datetime64(whole, unit)).replace("T", " ")  # type: ignore[call-overload]


def branch_conditions(tree: TreeModel, node: int) -> list[Condition]:
    """What sent training rows down each of a node's branches."""
    routes = tree.routes[tree.first_routes[node] :][: tree.n_routes[node]]
    if len(routes):
        codes: list[set[int]] = [set() for _ in tree.children(node)]
        for code, branch in routes.tolist():
            codes[branch].add(code)
        return [
            Condition(codes=frozenset(own), admits_missing=MISSING_CODE in own) for own in codes
        ]
    bound = float(tree.thresholds[node]), float(tree.margins[node])
    missing_branch = tree.defaults[node] if tree.saw_missing[node] else None
    return [
        Condition(high=bound, admits_missing=missing_branch == 0),
        Condition(low=bound, admits_missing=missing_branch == 1),
    ]


def rule_at(
    tree: TreeModel, node: int, labels: Sequence[object], conditions: tuple[str, ...]
) -> Rule:
    size = int(tree.n_rows[node]), float(tree.weights[node] / tree.weights[0])
    if not len(labels):
        spread = math.sqrt(tree.impurities[node])
        return Rule(conditions, float(tree.predicted[node, 0]), *size, None, spread, node)
    favourite = int(tree.predicted[node].argmax())
    purity = float(tree.averages_seen[node, favourite])
    return Rule(conditions, labels[favourite], *size, purity, None, node)


def _leaves(tree: TreeModel, wording: Wording) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Leaves from left to right, with the conditions on each feature merged into one."""
    pending: list[tuple[int, dict[int, tuple[Condition, str]]]] = [(0, {})]
    while pending:
        node, met = pending.pop()
        if (feature := int(tree.features[node])) == LEAF:
            yield node, tuple(text for _, text in met.values())
            continue
        branches = zip(tree.children(node), branch_conditions(tree, node), strict=True)
        for child, condition in reversed(list(branches)):
            merged = condition.within(met[feature][0] if feature in met else None)
            pending.append((child, met | {feature: (merged, wording.condition(feature, merged))}))


def tree_rules(
    tree: TreeModel, schema: Schema, labels: Sequence[object], *, is_brief: bool = False
) -> RuleList:
    """One rule for each leaf. `labels` are the classes, or empty for amounts."""
    return RuleList(
        rule_at(tree, leaf, labels, met)
        for leaf, met in _leaves(tree, Wording(schema, is_brief=is_brief))
    )


def rule_lines(tree: TreeModel, schema: Schema, labels: Sequence[object]) -> list[str]:
    """The rules as brief lines of text."""
    return list(map(str, tree_rules(tree, schema, labels, is_brief=True)))


def branch_text(tree: TreeModel, node: int, wording: Wording) -> str:
    """The condition on the branch that leads to `node`, which is not the root."""
    parent = int(tree.parents[node])
    condition = branch_conditions(tree, parent)[node - tree.first_children[parent]]
    return wording.condition(int(tree.features[parent]), condition)

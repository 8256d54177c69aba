"""A tree as if-then rules."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from surefit.core.errors import counted
from surefit.core.text import printable
from surefit.learners.trees.descent import LEAF
from surefit.learners.trees.model import TreeModel
from surefit.learners.trees.wording import Condition, Wording
from surefit.table.features import MISSING_CODE
from surefit.table.schema import Schema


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
        return f"{counted(self.rows, 'row')}, support {self.support:.1%}, {fit}"

    def __str__(self) -> str:
        premise = f"if {' and '.join(self.conditions)} then" if self.conditions else "always"
        return f"{premise} {self.outcome}  ({self.evidence})"


class RuleList(list[Rule]):
    """Rules that show themselves one to a line."""

    def __repr__(self) -> str:
        return "\n".join(map(str, self))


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

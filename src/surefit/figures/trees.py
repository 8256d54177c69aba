"""A tree as a diagram that reads from left to right."""

from collections.abc import Sequence
from typing import Any

from surefit.figures.style import ACCENT, CONTRAST, MUTED, label, new_figure
from surefit.learners.trees.model import TreeModel
from surefit.learners.trees.rules import branch_text, rule_at
from surefit.learners.trees.wording import Wording
from surefit.table.schema import Schema

_MOST_TIPS = 64
_LONGEST_LINE = 34
_PIXELS_PER_TIP, _PIXELS_PER_LEVEL = 64, 250


def tree_figure(
    tree: TreeModel, schema: Schema, labels: Sequence[object], max_depth: int | None
) -> Any:
    """Each box has the condition that leads to it, and what the tree predicts there."""
    shown, opened = _visible_nodes(tree, max_depth)
    heights = _heights(tree, shown, opened)
    wording, boxes = Wording(schema, is_brief=True), []
    branches: dict[str, list[float | None]] = {"x": [], "y": []}
    for node in shown:
        rule, depth = rule_at(tree, node, labels, ()), int(tree.depths[node])
        condition = branch_text(tree, node, wording) if node else "all rows"
        fit = "" if rule.purity is None else f" ({rule.purity:.0%})"
        more = " …" if len(tree.children(node)) and node not in opened else ""
        outcome = f"<b>{label(rule.outcome, _LONGEST_LINE)}</b>{fit}, n = {rule.rows:,}{more}"
        boxes.append(
            {
                "x": depth,
                "y": heights[node],
                "text": f"{label(condition, _LONGEST_LINE)}<br>{outcome}",
                "showarrow": False,
                "bgcolor": "white",
                "font": {"color": "#222", "size": 12},
                "bordercolor": MUTED if node in opened else _colour(tree, node),
                "borderwidth": 1 if node in opened else 2,
                "borderpad": 5,
                "hovertext": f"node {node}: {label(condition)}<br>{label(rule.evidence)}",
            }
        )
        if node:
            above = heights[int(tree.parents[node])]
            branches["x"] += [depth - 1, depth - 0.5, depth - 0.5, depth, None]
            branches["y"] += [above, above, heights[node], heights[node], None]
    n_levels, n_tips = int(tree.depths[shown[-1]]) + 1, len(shown) - len(opened)
    lines = {"type": "scatter", "mode": "lines", "line": {"color": MUTED}, "hoverinfo": "skip"}
    return new_figure(
        [lines | branches],
        annotations=boxes,
        width=_PIXELS_PER_LEVEL * n_levels + 20,
        height=_PIXELS_PER_TIP * n_tips + 20,
        xaxis={"visible": False, "range": [-0.5, n_levels - 0.5]},
        yaxis={"visible": False, "range": [n_tips - 0.5, -0.5]},
    )


def _visible_nodes(tree: TreeModel, max_depth: int | None) -> tuple[list[int], set[int]]:
    """The nodes to draw, level by level while they fit, and those whose children are among them."""
    shown, opened = [0], set[int]()
    for node in shown:
        children = tree.children(node)
        fits = node == 0 or len(shown) - len(opened) + len(children) - 1 <= _MOST_TIPS
        if children and fits and (max_depth is None or tree.depths[node] < max_depth):
            opened.add(node)
            shown += children
    return shown, opened


def _heights(tree: TreeModel, shown: list[int], opened: set[int]) -> dict[int, float]:
    """Tips take a line each, and a split stands midway between its first and last branches."""
    heights: dict[int, float] = {}
    pending = [0]
    while pending:
        if (node := pending.pop()) in opened:
            pending += reversed(tree.children(node))
        else:
            heights[node] = len(heights)
    for node in reversed(shown):
        if node in opened:
            heights[node] = (heights[tree.children(node)[0]] + heights[tree.children(node)[-1]]) / 2
    return heights


def _colour(tree: TreeModel, node: int) -> str:
    """Whether the node predicts another class than the root, or a higher amount."""
    own, overall = tree.predicted[node], tree.predicted[0]
    stands_out = own[0] > overall[0] if len(own) == 1 else own.argmax() != overall.argmax()
    return CONTRAST if stands_out else ACCENT

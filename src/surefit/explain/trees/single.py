"""A single tree as a `TreeSum`. For classes its sum is a probability."""

import numpy as np

from surefit.explain.players import players_of
from surefit.explain.trees.layout import EVERY_BRANCH, Branches, TreeSum, blank_branches
from surefit.learners.trees.descent import BLEND, LEAF, STAY
from surefit.learners.trees.model import TreeModel
from surefit.runtime.kernel import Array, kernel
from surefit.runtime.run import Run
from surefit.table.features import Features
from surefit.table.schema import Schema


def describe_tree(model: TreeModel, schema: Schema) -> TreeSum:
    """A node at which a row can stay gets one more leaf, which no training row reached."""
    nodes, splits, players = np.arange(model.n_nodes), model.splits, players_of(schema)
    stays = splits[model.defaults[splits] == STAY]
    defaults = np.select(
        [model.defaults == STAY, model.defaults == BLEND],
        [model.n_children, EVERY_BRANCH],
        model.defaults,
    )
    used, position = np.unique(model.features[splits], return_inverse=True)
    n_numbers, n_dense = len(schema.numbers), len(schema.numbers) + len(schema.categories)
    asked = np.full(model.n_nodes + len(stays), LEAF)
    asked[splits] = position
    is_category = (model.features >= n_numbers) & (model.features < n_dense)
    tests = (asked, is_category, model.thresholds, defaults, model.links.route_spans, model.routes)
    branch_type = np.int8 if model.n_children.max() < 127 else np.int32

    def route(features: Features, run: Run) -> Branches:
        numbers, categories, sparse = np.split(used, np.searchsorted(used, [n_numbers, n_dense]))
        blocks = [features.numbers[:, numbers].T, features.codes[categories - n_numbers]]
        if len(sparse):
            blocks.append(features.sparse[:, sparse - n_dense].toarray().T)
        values = np.ascontiguousarray(np.vstack(blocks), np.float64)
        taken = blank_branches(len(asked), features.n_rows, branch_type)
        _take_branches(tests, values, taken)
        return lambda start, stop: taken[start:stop]

    n_outputs = model.predicted.shape[1]
    values = model.predicted[:, 1:] if n_outputs == 2 else model.predicted
    return TreeSum(
        parents=np.append(model.parents, stays),
        branches=np.append(nodes - model.first_children[model.parents], model.n_children[stays]),
        players=np.append(np.concatenate([*players, [0]])[model.features], 0 * stays),
        weights=np.append(model.weights, 0 * stays),
        value_rows=np.append(nodes, stays),
        values=values,
        first_outputs=np.zeros(1, np.int64),
        constant=np.zeros(values.shape[1]),
        scale="score" if n_outputs == 1 else "probability",
        route=route,
        divides_rows=model.links.most_endings > 1,
    )


@kernel
def _take_branches(tests: tuple[Array, ...], values: Array, taken: Array) -> None:
    asked, is_category, thresholds, defaults, spans, routes = tests
    for node in range(len(defaults)):
        if asked[node] == LEAF:
            continue
        cells, branches, default = values[asked[node]], taken[node], defaults[node]
        for row in range(len(cells)):
            has_side = cells[row] == cells[row] and not is_category[node]
            branches[row] = np.int64(cells[row] > thresholds[node]) if has_side else default
        for route in range(spans[node, 0], spans[node, 1] if is_category[node] else 0):
            for row in range(len(cells)):
                if cells[row] == routes[route, 0]:
                    branches[row] = routes[route, 1]

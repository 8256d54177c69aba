"""A network's parameters, which lie in one flat float32 array.

Layer 0 is the inputs and the last is the outputs. A layer's units are cut into strips of 64, and
the last strip is padded with zeros that stay zero. The flat array holds, in this order:

    blocks      the weights from one strip to another, as (source, unit); but as (unit, source)
                into outputs that are too few to fill a line
    units       for each strip, a line each of BIAS, GAIN, MEAN and VARIANCE; batch normalisation
                uses the last three, and the inputs have only a line of USUAL values
    embeddings  a few inputs for each level of a large category
    sparse      for each other sparse term, its weights into the first hidden layer

An input that is mostly one value, as a standardised pixel or indicator is, has no zeros for a
product to skip. So the inputs x travel as x - u, where u holds their usual values, and what that
leaves out is the same for every row: xW = (x - u)W + uW. The network does not depend on u.
"""

from typing import Any, NamedTuple

import numpy as np

from surefit.learners.neural.kernels.blocks import SIDE
from surefit.runtime.kernel import Array

BIAS, GAIN, MEAN, VARIANCE = range(4)
USUAL = 0
STRIP_CELLS = 4 * SIDE


def _record(*names: str) -> np.dtype[Any]:
    return np.dtype([(name, np.int64) for name in names])


# A layer's width, its first strip, and the first block of its incoming weights. `n_fixed` counts
# its leading strips that need no derivatives: of the inputs, only the embeddings do.
LAYER = _record("width", "strip", "n_strips", "block", "lies_by_unit", "n_fixed")
# The strips that a block joins, and its lines that are not padding. `mirror` is the place of the
# transposed copy that the way back reads, or -1 if it needs none.
LINK = _record("source", "strip", "lies_by_unit", "n_lines", "mirror")


class Network(NamedTuple):
    """An architecture and its parameters, as kernels take them.

    blocks, units: views of those sections of the parameters, a block or a strip to a row.
    layers: a LAYER for each.
    level_inputs: for each embedded level, the first input that it sets.
    """

    parameters: Array
    blocks: Array
    units: Array
    layers: Array
    activation: int
    normalises: bool
    units_at: int
    embeddings_at: int
    sparse_at: int
    embedding_size: int
    level_inputs: Array

"""An amount that stops at zero, such as a demand or a claim."""

import numpy as np

from surefit.core.stored import stored
from surefit.learners.derived.model import DerivedModel
from surefit.learners.model import Model
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.features import Features

# A target that is merely positive so far, such as a summer's temperatures, has no pile at zero.
_FEWEST_ZEROS = 10


@stored
class FlooredModel(DerivedModel):
    @property
    def parts(self) -> list[tuple[float, Model]]:
        return [(1.0, self.inner)]

    def scores(self, features: Features, run: Run) -> Array:
        return np.maximum(self.inner.scores(features, run), 0)


def stops_at_zero(target: Array) -> bool:
    return bool(target.min() == 0 and np.count_nonzero(target == 0) >= _FEWEST_ZEROS)

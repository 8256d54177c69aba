"""What single trees and forests share: both predict by the class shares or the mean in a leaf."""

from abc import abstractmethod

import numpy as np

from surefit.core.floats import power_of_two_near
from surefit.learners.model import Model, log_odds
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.features import Features


class FrequencyModel(Model):
    """A model whose probabilities come first, and whose scores are their logarithms."""

    @abstractmethod
    def averages(self, features: Features, run: Run) -> Array:
        """(rows, classes) of class shares, or (rows, 1) of amounts."""

    def probabilities(self, features: Features, run: Run) -> Array:
        return self.averages(features, run)

    def scores(self, features: Features, run: Run) -> Array:
        averages = self.averages(features, run)
        return averages if averages.shape[1] == 1 else log_odds(averages)


def unit_of(values: Array) -> float:
    """A power of two near the largest size. Dividing by it is exact, and makes squares safe."""
    return float(power_of_two_near(np.abs(values).max()))

"""A model around another, which sees other features or predicts on another scale."""

from collections.abc import Callable

from surefit.core.stored import stored
from surefit.learners.model import Model
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.features import Features

Question = Callable[[Features, Run], Array]


@stored
class DerivedModel(Model):
    inner: Model

    def inputs(self, features: Features, run: Run) -> Features:
        """What `inner` sees of these rows."""
        return features

    @property
    def has_probabilities(self) -> bool:  # type: ignore[override]
        return self.inner.has_probabilities

    @property
    def caveat(self) -> str:
        return self.inner.caveat

    @property
    def n_training_rows_held(self) -> int:
        return self.inner.n_training_rows_held

    def _ask(self, question: Question, features: Features, run: Run) -> Array:
        return question(self.inputs(features, run), run)

    def scores(self, features: Features, run: Run) -> Array:
        return self._ask(self.inner.scores, features, run)

    def probabilities(self, features: Features, run: Run) -> Array:
        return self._ask(self.inner.probabilities, features, run)

    def evidence(self, features: Features, run: Run) -> Array:
        return self._ask(self.inner.evidence, features, run)

"""The learners that need only sums of rows, and so can learn from a table that lies in parts."""

from surefit.learners.boosting.fit import fit_boosting

LEARN_IN_PARTS = frozenset({fit_boosting})

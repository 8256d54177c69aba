"""Powers and products of numeric columns, as further features in front of any learner."""

import itertools
import math
from collections import Counter
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import scipy.sparse

from surefit.core.errors import InputError, quoted
from surefit.core.stored import require, require_array, require_indices, stored
from surefit.learners.derived.model import DerivedModel, Question
from surefit.learners.linear.least_squares import fit_least_squares
from surefit.learners.linear.settings import ExpansionSettings, PolynomialSettings
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.parts import Absent
from surefit.runtime.pool import free_memory
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset
from surefit.table.features import Features
from surefit.table.frames import positional_names
from surefit.table.schema import Column, Schema
from surefit.table.views.moments import number_moments

MOST_TERMS, HIGHEST_DEGREE = 4000, 100
_CELLS_PER_BLOCK = 1 << 20


@stored
class Expansion:
    """Adds products of (number - origin) / unit after a table's numbers, or its sparse columns.

    factors: for each degree from 2 up, (products, degree) positions of the columns multiplied.
    means: what stands in for a missing factor.
    """

    source: Schema
    factors: tuple[Array, ...]
    means: Array
    origin: Array
    unit: Array

    def __post_init__(self) -> None:
        n_numbers = len(self.source.numbers)
        for values in (self.means, self.origin, self.unit):
            require_array(values, np.float64, n_numbers)
        for positions in self.factors:
            require_array(positions, np.int64, None, None)
            require(0 < positions.shape[1] <= HIGHEST_DEGREE, "its degree is out of range")
            require_indices(positions, self.source.sparse_width or n_numbers)

    @cached_property
    def _powers(self) -> list[list[tuple[int, int]]]:
        return [list(Counter(each).items()) for block in self.factors for each in block.tolist()]

    @cached_property
    def names(self) -> list[str]:
        """Of the columns that can be factors, and then of the products."""
        names = [number.name for number in self.source.numbers]
        names = names or positional_names(self.source.sparse_width)
        return names + [
            " * ".join(names[at] + (f"^{power}" if power > 1 else "") for at, power in powers)
            for powers in self._powers
        ]

    @cached_property
    def schema(self) -> Schema:
        if self.source.sparse_width:
            return Schema((), named=False, sparse_width=len(self.names))
        added = (Column(name, "number") for name in self.names[len(self.means) :])
        return Schema((*self.source.columns, *added), self.source.named)

    def apply(self, features: Features) -> Features:
        numbers, sparse = features.numbers, features.sparse
        require(numbers.shape[1] == len(self.means), "its columns do not match")
        if (parts := features.parts) is not None:
            wider: Any = Absent(
                (features.n_rows, len(self.names)),
                np.float64,
                sparse.nnz if self.source.sparse_width else 0,
            )
            numbers, sparse = (numbers, wider) if self.source.sparse_width else (wider, sparse)
            parts = parts.build(Expansion.apply, self, features)
            return replace(
                features, schema=self.schema, numbers=numbers, sparse=sparse, parts=parts
            )
        with np.errstate(over="ignore", invalid="ignore"):
            if self.source.sparse_width:
                sparse = self._with_sparse_products(sparse.tocsc())
            else:
                numbers = self._with_products(numbers.T).T
        return Features(self.schema, numbers, features.codes, sparse, features.has_missing_numbers)

    @cached_property
    def _recipes(self) -> tuple[Array, Array]:
        """In CSR form, which lines of the table of powers each product multiplies."""
        n_columns = len(self.means)
        lines = [(power - 1) * n_columns + at for each in self._powers for at, power in each]
        return np.cumsum([0, *map(len, self._powers)]), np.array(lines, np.int64)

    def _with_products(self, columns: Array) -> Array:
        result = np.empty((len(columns) + len(self._powers), columns.shape[1]))
        result[: len(columns)] = columns
        degree = max((positions.shape[1] for positions in self.factors), default=1)
        powers = np.empty((degree, *columns.shape))
        np.subtract(result[: len(columns)], self.origin[:, None], out=powers[0])
        np.copyto(powers[0], (self.means - self.origin)[:, None], where=np.isnan(powers[0]))
        powers[0] /= self.unit[:, None]
        for power in range(2, degree + 1):
            # One rounding for a power, where repeated products would make several.
            powers[power - 1] = powers[0] ** power
        lines = powers.reshape(degree * len(columns), columns.shape[1])
        if (overflowed := _multiply(lines, *self._recipes, result[len(columns) :])) >= 0:
            raise _overflow(self.names[len(columns) + overflowed])
        return result

    def _with_sparse_products(self, columns: Any) -> Any:
        blocks = [
            reduce(
                lambda left, right: left.multiply(right), (columns[:, each] for each in positions.T)
            )
            for positions in self.factors
        ]
        result = scipy.sparse.hstack([columns, *blocks], format="csr")
        if len(overflowed := result.indices[~np.isfinite(result.data)]):
            raise _overflow(self.names[overflowed[0]])
        return result


@kernel
def _multiply(powers: Array, starts: Array, lines: Array, products: Array) -> int:
    """Fill the `products`. Returns the first one that overflows, or -1."""
    rows = range(unsigned(products.shape[1]))
    for term in range(len(products)):
        product, n_overflows = products[term], 0
        for row in rows:
            product[row] = 1
        for line in lines[starts[term] : starts[term + 1]]:
            for row in rows:
                product[row] *= powers[line, row]
        for row in rows:
            n_overflows += not abs(product[row]) < np.inf
        if n_overflows:
            return term
    return -1


def _overflow(name: str) -> InputError:
    return InputError(f"The term {quoted(name)} overflows. Rescale it, or lower the degree.")


@stored
class ExpandedModel(DerivedModel):
    expansion: Expansion

    def inputs(self, features: Features, run: Run) -> Features:
        return self.expansion.apply(features)

    def _ask(self, question: Question, features: Features, run: Run) -> Array:
        """In blocks, because the products of all rows at once may not fit in memory."""
        ask, length = super()._ask, max(256, _CELLS_PER_BLOCK // max(1, len(self.expansion.names)))
        if features.n_rows <= length:
            return ask(question, features, run)
        blocks = [slice(start, start + length) for start in range(0, features.n_rows, length)]
        return np.concatenate(run.map(lambda rows: ask(question, features.take(rows), run), blocks))


def _factor_columns(schema: Schema) -> list[int]:
    """A date's parts are left alone: they have their own treatment."""
    plain = [at for at, number in enumerate(schema.numbers) if number.name == number.column]
    return plain or list(range(schema.sparse_width))


def count_terms(schema: Schema, settings: ExpansionSettings) -> int:
    """The numeric columns and all their products."""
    n_columns, degree = len(_factor_columns(schema)), settings.degree
    return (
        math.comb(n_columns + degree, degree) - 1 if settings.interactions else n_columns * degree
    )


def _refuse_if_too_large(data: Dataset, settings: ExpansionSettings) -> None:
    if settings.degree > HIGHEST_DEGREE:
        raise InputError(f"degree={settings.degree} is too high: the limit is {HIGHEST_DEGREE}.")
    n_terms = count_terms(data.features.schema, settings)
    remedy = "Lower the degree, set interactions=False, or use fewer columns."
    if n_terms > MOST_TERMS and settings.degree > 1:
        count = f"{n_terms:,}" if n_terms < 1e15 else "over 10^15"
        raise InputError(
            f"degree={settings.degree} makes {count} terms; the limit is {MOST_TERMS:,}. {remedy}"
        )
    n_rows, parts = data.n_rows, data.features.parts
    if parts is not None:
        n_rows = max(rows.stop - rows.start for rows in parts.rows.values())
    if not data.features.schema.sparse_width and 16 * n_terms * n_rows > free_memory():
        raise InputError(f"{n_terms:,} terms of {n_rows:,} rows do not fit in memory. {remedy}")


def expand(data: Dataset, expansion: Expansion) -> Dataset:
    return replace(data, features=expansion.apply(data.features))


def expansion_for(
    data: Dataset, settings: ExpansionSettings, run: Run, *, standardize: bool
) -> Expansion:
    """Standardised factors suit a penalty or a distance; raw ones give textbook coefficients."""
    _refuse_if_too_large(data, settings)
    schema, moments = data.features.schema, number_moments(data, run)
    columns, factors = _factor_columns(schema), []
    for degree in range(2, settings.degree + 1):
        chosen: Any = [[column] * degree for column in columns]
        if settings.interactions:
            chosen = list(itertools.combinations_with_replacement(columns, degree))
        factors.append(np.array(chosen, np.int64).reshape(-1, degree))
    unit = moments.scale if standardize else np.ones(len(moments.mean))
    return Expansion(schema, tuple(factors), moments.mean, moments.mean * standardize, unit)


def fit_polynomial(data: Dataset, settings: PolynomialSettings, run: Run) -> ExpandedModel:
    expansion = expansion_for(data, settings, run, standardize=False)
    return ExpandedModel(fit_least_squares(expand(data, expansion), settings, run), expansion)

"""The inverse roots of covariances, which are shrunk if that is asked for or they are singular."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from surefit.core.errors import InputError
from surefit.learners.bayes.settings import DiscriminantSettings
from surefit.learners.linear.solvers.cholesky import inverse_root
from surefit.learners.linear.terms import Terms
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run

# A variance below this share of the term's overall variance is none.
NO_VARIANCE = 1e-10
_LEAST_SHRINKAGE = 1e-6


class Whitening(NamedTuple):
    """The `kept` terms times a class's upper triangular root have unit covariance in it."""

    kept: Array
    roots: list[Array]


def _best_shrinkage(products: Array, size: int, n_rows: float) -> float:
    """The oracle-approximating share of Chen, Wiesel, Eldar and Hero, which needs no rows."""
    squares, squared_trace = np.vdot(products, products), np.trace(products) ** 2
    spread = (n_rows + 1) * (squares - squared_trace / size)
    return (
        float(np.clip((squares + squared_trace) / spread, _LEAST_SHRINKAGE, 1)) if spread > 0 else 1
    )


class Shrinking(NamedTuple):
    """Covariances are shrunk among the `kept` terms, each times its unit."""

    kept: Array
    units: Array
    least_variance: float
    wanted: Any

    @classmethod
    def of(cls, variances: Array, terms: Terms, settings: DiscriminantSettings) -> "Shrinking":
        if settings.standardize:
            kept = np.flatnonzero(variances > 0)
            units = np.ones(len(kept))
        else:
            kept, units = np.arange(len(variances)), terms.widen(terms.scale, 1, 1)[1:]
        least_variance = _LEAST_SHRINKAGE * float(np.mean(variances[kept] * units**2))
        return cls(kept, units, least_variance, settings.shrinkage)

    def root_of(self, products: Array, n_rows: float) -> tuple[Array, float, float]:
        """The inverse root of `products` once shrunk in place, the share, and the added variance.

        They are a covariance RᵀR, or the rows' products RRᵀ, which have the same eigenvalues.
        """
        share, size = self.wanted, len(self.kept)
        if not share or share == "auto":
            share = _best_shrinkage(products, size, n_rows)
        share = max(share, NO_VARIANCE)
        added = share * max(np.trace(products) / size, self.least_variance)
        products *= 1 - share
        np.fill_diagonal(products, products.diagonal() + added)
        if (root := inverse_root(products)) is None:
            raise InputError("A covariance is singular even when shrunk. Raise shrinkage.")
        return root, share, added


def whiten(
    covariances: Array,
    n_rows: Array,
    overall: Array,
    terms: Terms,
    settings: DiscriminantSettings,
    run: Run,
) -> Whitening:
    variances = overall.diagonal()
    varying = np.flatnonzero(variances > 0)
    if not len(varying):
        return Whitening(varying, [np.empty((0, 0))] * len(covariances))
    if not settings.shrinkage:
        # Terms that repeat others in every class hold no news, and need not force any shrinking.
        # A slight lean toward earlier terms keeps rounding from deciding which of them go.
        spreads = np.sqrt(variances[varying]) * np.linspace(1, 1 + 1e-6, len(varying))
        correlations = overall[np.ix_(varying, varying)] / spreads / spreads[:, None]
        _, pivots, rank, _ = lapack.dpstrf(correlations.T, tol=NO_VARIANCE, overwrite_a=True)
        kept = varying[np.sort(pivots[:rank] - 1)]
        roots, square = [], np.ix_(kept, kept)
        most = (variances[kept] * NO_VARIANCE) ** -0.5
        for covariance in covariances:
            run.check()
            root = inverse_root(covariance[square])
            if root is None or (root.diagonal() > most).any():
                break
            roots.append(root)
        else:
            return Whitening(kept, roots)
    shrinking = Shrinking.of(variances, terms, settings)
    kept, units = shrinking.kept, shrinking.units

    def shrunk_root(position: int) -> Array:
        covariance = covariances[position][np.ix_(kept, kept)] * np.outer(units, units)
        return shrinking.root_of(covariance, n_rows[position])[0] * units[:, None]

    return Whitening(kept, run.map(shrunk_root, range(len(covariances))))

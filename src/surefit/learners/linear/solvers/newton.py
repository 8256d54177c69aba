"""Minimising a penalised loss from passes over the rows.

This is L-BFGS that starts each step from a measured curvature, which makes it Newton's method when
measuring is cheap. With L1, a small support gets proximal Newton steps on a working set, and a
large one the same L-BFGS with steps that stop at zero. Squared error without L1 needs neither
memory nor a search, and goes to conjugate gradients.
"""

from collections.abc import Callable

import numpy as np

from surefit.learners.linear.problem import Found
from surefit.learners.linear.solvers.cholesky import Inverse
from surefit.learners.linear.solvers.conjugate import conjugate_gradients
from surefit.learners.linear.solvers.coordinate import Profiled
from surefit.learners.linear.solvers.curvature import Curvature, measure_curvature, sample_size
from surefit.learners.linear.solvers.objective import LEAST_VALUE, Objective
from surefit.runtime.kernel import Array, kernel, unsigned

_MEMORY, _MOST_REMEMBERED_CELLS = 20, 1 << 24
# Steps that shrink the expected gain by this factor leave no reason to measure curvature again.
_GOOD_PROGRESS = 0.02
_PATIENCE = 2
# A wild step shrinks tenfold with each try, so this many tame any finite one.
_MOST_TRIES, _STEPS_PER_STRETCH = 330, 3
_FEWEST_WORKING_CELLS, _MOST_WORKING_CELLS, _MOST_SPARSE_WORKING_CELLS = 100, 1200, 600


@kernel(reorder=True)
def _project(vector: Array, along: Array, across: Array, scale: float, offset: float) -> float:
    """Add (offset - share) * across to `vector`, where share = scale * along @ vector."""
    total = 0.0
    for at in range(unsigned(len(vector))):
        total += along[at] * vector[at]
    factor = offset - scale * total
    for at in range(unsigned(len(vector))):
        vector[at] += factor * across[at]
    return scale * total


class _Memory:
    """Recent steps, and how the gradient changed along each."""

    def __init__(self, size: int) -> None:
        self.pairs: list[tuple[Array, Array, float]] = []
        self._most = int(np.clip(_MOST_REMEMBERED_CELLS // size, 4, _MEMORY))
        self._stretch, self._n_added = 1.0, 0

    def forget(self, *, all_pairs: bool) -> None:
        self.pairs, self._stretch, self._n_added = [] if all_pairs else self.pairs, 1.0, 0

    def add(self, step: Array, change: Array, divide: Inverse) -> None:
        if (bend := np.vdot(step, change)) > 0:
            self.pairs = [*self.pairs[1 - self._most :], (step.ravel(), change.ravel(), 1 / bend)]
            if self._n_added % _STEPS_PER_STRETCH == 0:
                self._stretch = bend / np.vdot(change, divide(change))
            self._n_added += 1

    def direction(self, gradient: Array, divide: Inverse) -> Array:
        vector = -gradient.ravel()
        shares = [_project(vector, *pair, 0.0) for pair in reversed(self.pairs)]
        vector = self._stretch * divide(vector.reshape(gradient.shape)).ravel()
        for (step, change, scale), share in zip(self.pairs, reversed(shares), strict=True):
            _project(vector, change, step, scale, share)
        return vector.reshape(gradient.shape)


class Newton:
    """Keeps its place and its curvature, so that the next penalty of a path starts warm."""

    def __init__(
        self,
        objective: Objective,
        start: Array,
        measure: Callable[[Objective, int], Curvature] = measure_curvature,
    ) -> None:
        self.objective, self.solution, self._measure = objective, start, measure
        self.loss, self.gradient = objective.at(start)
        self._curvature: Curvature | None = None
        self._n_measured = self._age = 0

    def minimise(self, l1: Array, l2: Array, tol: float, max_iter: int) -> Found:
        """The penalty is l1 @ |solution| + l2 @ solution**2 / 2, summed over outputs."""
        if self.objective.is_quadratic and not l1.any():
            return self._by_conjugate_gradients(l2, tol, max_iter)
        found = self._by_working_sets(l1, l2, tol, max_iter) if l1.any() else None
        found = found or self._by_quasi_newton(l1, l2, tol, max_iter)
        if not self.objective.couples_outputs:
            return found
        # No loss stops rounding from adding the same to every class, and L2 is least without it.
        return found._replace(solution=found.solution - found.solution.mean(axis=0) * (l1 == 0))

    def _by_conjugate_gradients(self, l2: Array, tol: float, max_iter: int) -> Found:
        self._curvature = self._curvature or self._measure(self.objective, 0)
        divide = self._curvature.inverse(l2)
        found = conjugate_gradients(self.objective, self.solution, l2, divide, tol, max_iter)
        self.solution = found.solution
        self.loss, self.gradient = self.objective.at(self.solution)
        return found

    def _by_quasi_newton(self, l1: Array, l2: Array, tol: float, max_iter: int) -> Found:
        memory, gains, has_l1 = _Memory(self.solution.size), [np.inf, np.inf], l1.any()
        divide = None if self._curvature is None else self._curvature.inverse(l2)
        for n_steps in range(1, max_iter + 1):
            is_slow = n_steps > 1 and gains[-1] >= _GOOD_PROGRESS * gains[-2]
            if divide is None or self._is_stale(is_slow or n_steps == 2):
                self._curvature = self._measure(self.objective, self._n_measured)
                self._n_measured, self._age = self._n_measured + 1, 0
                divide = self._curvature.inverse(l2)
                memory.forget(all_pairs=self._curvature.is_exact)
            before, smooth = self.solution, self.gradient + l2 * self.solution
            slopes = _steepest_slopes(before, smooth, l1) if has_l1 else smooth
            direction = memory.direction(slopes, divide)
            if has_l1:
                # A cell may leave zero only downhill.
                direction *= (before != 0) | (direction * slopes < 0)
            gains.append(-float(np.vdot(slopes, direction)))
            if gains[-1] / 2 <= tol * max(self._value(l1, l2), LEAST_VALUE):
                return Found(_stopping_at_zero(before, direction, l1), n_steps, True)
            has_moved = self._search(direction, gains[-1], l1, l2, may_cross=not has_l1)
            if not has_moved or self.objective.run.should_wrap_up:
                break
            step, change = self.solution - before, self.gradient + l2 * self.solution - smooth
            memory.add(step, change * (step != 0) if has_l1 else change, divide)
        return Found(self.solution, n_steps, False)

    def _is_stale(self, is_slow: bool) -> bool:
        """Measure again once the passes since the last time have cost more than that would."""
        assert self._curvature is not None
        return (
            is_slow
            and not self.objective.is_quadratic
            and self._age >= _PATIENCE * self._curvature.cost
        )

    def _value(self, l1: Array, l2: Array) -> float:
        size = np.abs(self.solution)
        return self.loss + float(np.vdot(size, l1 + l2 * size / 2))

    def _search(
        self, direction: Array, gain: float, l1: Array, l2: Array, *, may_cross: bool = True
    ) -> bool:
        """Move along `direction`, less and less far, until the objective falls."""
        start, value, length = self.solution, self._value(l1, l2), 1.0
        for _ in range(_MOST_TRIES):
            step = length * direction
            self.solution = start + step if may_cross else _stopping_at_zero(start, step, l1)
            self.loss, self.gradient = self.objective.at(self.solution)
            self._age += 1
            rise = self._value(l1, l2) - value
            if rise <= 1e-13 * max(value, 1) - 1e-4 * length * gain:
                return True
            # A sample that missed some far-out row is the likely cause.
            self.objective.favours_long_rows = True
            # The lowest point of the parabola through what is known.
            lowest = gain * length / (2 * (rise + gain * length))
            length *= min(0.5, lowest) if lowest > 0.1 else 0.1
        self.solution = start
        self.loss, self.gradient = self.objective.at(start)
        return False

    def _by_working_sets(self, l1: Array, l2: Array, tol: float, max_iter: int) -> Found | None:
        """None once the support is too large for its Hessian to repay the making."""
        objective, shape = self.objective, self.solution.shape
        flat_l1, flat_l2 = np.tile(l1, shape[0]), np.tile(l2, shape[0])
        most = _MOST_SPARSE_WORKING_CELLS if objective.terms.has_sparse else _MOST_WORKING_CELLS
        chosen = np.empty(0, np.int64)
        for n_steps in range(1, max_iter + 1):
            point, slopes = self.solution.ravel(), self.gradient.ravel()
            wanted = _working_set(point, slopes + flat_l2 * point, flat_l1)
            if len(wanted) > most:
                return None
            if not (objective.is_quadratic and np.isin(wanted, chosen).all()):
                n_rows = sample_size(objective, len(wanted), n_steps)
                chosen, step = wanted, objective.sampling_step(n_rows)
                hessian = objective.hessian(chosen, step, objective.run)
                # The doubt of a sample, and enough that a flat direction has a finite step.
                np.fill_diagonal(hessian, hessian.diagonal() * (1 + 1e-9) + step / (4 * shape[0]))
                model = Profiled(hessian, np.flatnonzero(chosen % shape[1] == 0))
            old, own_l1, own_l2 = point[chosen], flat_l1[chosen], flat_l2[chosen]
            goal = tol * max(self._value(l1, l2), LEAST_VALUE)
            tolerance = goal / (10 * len(chosen))
            new = model.minimum(slopes[chosen], own_l1, own_l2, old, tolerance, objective.run)
            direction = np.zeros(shape)
            direction.flat[chosen] = new - old
            gain = (slopes[chosen] + own_l2 * old) @ (old - new) + own_l1 @ (abs(old) - abs(new))
            if gain / 2 <= goal:
                return Found(self.solution + direction, n_steps, True)
            if not self._search(direction, gain, l1, l2) or self.objective.run.should_wrap_up:
                break
        return Found(self.solution, n_steps, False)


def _steepest_slopes(point: Array, smooth: Array, l1: Array) -> Array:
    """The slope with the L1 penalty added; at zero, that of the side that goes down, if any."""
    return np.where(point != 0, smooth + l1 * np.sign(point), smooth - np.clip(smooth, -l1, l1))


def _stopping_at_zero(point: Array, step: Array, l1: Array) -> Array:
    moved = point + step
    return np.where((moved * point < 0) & (l1 > 0), 0, moved)


def _working_set(point: Array, smooth: Array, l1: Array) -> Array:
    """The cells that are not zero or have no penalty, and those that most want to leave it."""
    urge = np.where((point != 0) | (l1 == 0), np.inf, np.abs(_steepest_slopes(point, smooth, l1)))
    wanted, size = np.flatnonzero(urge), 2 * int(np.isinf(urge).sum()) + _FEWEST_WORKING_CELLS
    if len(wanted) <= size:
        return wanted
    return np.sort(wanted[np.argpartition(-urge[wanted], size)[:size]])

"""Maximum likelihood for a batch of resamples, by Newton's method from the fitted coefficients."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from bootstats.core import Array, blocks
from bootstats.models.base import BATCH_WEIGHTS, FEWEST_IN_BATCH, Scored, Solutions, lost_directions
from bootstats.models.linalg.basis import typical_distances
from bootstats.models.linalg.solvers import Solver
from bootstats.models.spikes import refit_spiky

# Lengths are in standard errors of the fit.
TOLERANCE = 1e-8  # times the root of the rows, so about this much in a coefficient
SHORT_STEP = 0.5  # after which the curvature is as good as unchanged
LONG_STEP = 1.5  # after which old curvature could hide that a replicate is running off
ROUGH_STEP = 1e-3  # below which single precision is too coarse
SLOW_RATE = 0.6  # a step's share of the last, above which old curvature no longer serves
WIDE = 40  # coefficients, from which the curvature costs as much as many passes
STRAGGLERS = 5  # so few replicates that their curvature is cheap at any width
STEEP = 0.1  # a score with which a tiny step shows only that the curvature has lost its digits
NUDGE = 0.01  # for a difference of curvatures
SLIGHT_BEND = 0.25  # of a step, up to which third derivatives can be trusted to correct it
AMPLE = 400  # units for each coefficient, from which bent steps need no new curvature
BENT_RATE = 0.03  # a bent step's share of the last, above which they need it after all
QUICK_PASSES = 10
CAREFUL_PASSES = 200
HALVINGS = 40
MOST_CURVATURES = 12_000_000  # one for each row of each replicate in a batch
LOOSE = 1.0  # on the scale of the linear predictor
CERTAIN = 1e-13  # the information in a row whose outcome is predicted perfectly
VANISHED = 1e-6  # of the information at a harmless starting point
FLAT = 1e-8  # a gain in log-likelihood that no longer changes a fitted mean


class Likelihood(Scored):
    """A model that gives its derivatives, in coordinates where the fit's information is I."""

    batch_weights = 5 * BATCH_WEIGHTS  # each pass has its own fixed costs, which hold the GIL

    @abstractmethod
    def derivatives(
        self, steps: Array, weights: Array, curvature: bool = True, exact: bool = True
    ) -> tuple[Array, Solver | None]:
        """The scores (b x r) and, if asked, the factored information, at b x r steps.

        One row of steps serves the whole batch. Scores are NaN where the model is not defined.
        """

    def gap(self) -> float:
        score, _ = self.derivatives(np.zeros((1, self.rank)), self.units.everyone(), False)
        return float(np.linalg.norm(score))

    def neutral(self) -> "Likelihood | None":
        """The model at a harmless starting point, if the fit may have run off to infinity."""
        return None

    @cached_property
    def _looseness(self) -> float:
        """The largest standard error of a term for typical rows. Under separation it is huge.

        One wild value in a column makes the likelihood look flat, but not to the other rows.
        """
        errors = self.predictor.coefficients(np.linalg.norm(self.axes, axis=1)[None])
        return float((errors * typical_distances(self.exog)).max(initial=0))

    @cached_property
    def way_to_infinity(self) -> Array:
        """A change in the natural parameters that all but separates some rows, or zero."""
        model = self.neutral() if self._looseness > LOOSE else None
        if model is None:
            return np.zeros(len(self.params))
        everyone, axes = self.units.everyone(), model.natural_axes
        with np.errstate(all="ignore"):
            steps, (way,) = model._carefully(everyone, nullity=np.zeros(1, int))
            if not way.any():
                return np.zeros(len(self.params))
            # Of the whole journey, keep the part along which the likelihood has become flat.
            values, vectors = np.linalg.eigh(model.information(steps, everyone)[0])
        flat = vectors[:, values < VANISHED]
        change = axes @ flat @ (steps[0] @ flat)
        involved = np.abs(axes @ flat).max(1, initial=0) > 1e-4 * np.linalg.norm(axes, axis=1)
        return np.where(involved, change, 0)

    def diverging(self) -> Array:
        return self.way_to_infinity != 0

    @property
    def natural_axes(self) -> Array:
        """`axes` for the parameters in which the likelihood's indices are linear."""
        return self.axes

    def along(self, change: Array) -> Array:
        """The parameters after a change in the natural ones."""
        return self.params + change

    @abstractmethod
    def information(self, steps: Array, weights: Array) -> Array:
        """The b x r x r information, exactly."""

    def first_derivatives(self, weights: Array) -> tuple[Array, Solver | None]:
        """`derivatives` at the fit."""
        return self.derivatives(np.zeros((1, self.rank)), weights, exact=False)

    def rough_derivatives(
        self, steps: Array, weights: Array, curvature: bool
    ) -> tuple[Array, Solver | None]:
        """`derivatives` for a step that will not be the last, and needs only a few digits."""
        return self.derivatives(steps, weights, curvature, exact=False)

    def fit_weights(self, weights: Array) -> Solutions:
        with np.errstate(all="ignore"):
            score, solver = self.first_derivatives(weights)
            assert solver is not None
            lost, nullity, weak = lost_directions(solver, self.rank), solver.nullity, solver.weak
            steps, settled = self._quickly(weights, score, solver)
            diverging = np.zeros(steps.shape)
            if not settled.all():
                hard = ~settled
                steps[hard], diverging[hard] = self._carefully(weights[hard], nullity[hard])
            fits = Solutions(self.move(steps), lost, diverging if diverging.any() else None)
            return refit_spiky(self, fits, weights, weak)

    def _quickly(self, weights: Array, score: Array, solver: Solver) -> tuple[Array, Array]:
        """Take whole steps, which settles nearly every resample in a few passes.

        Return the b x r steps, and which of them have settled. Three shortcuts save time: early
        passes are `rough`, in single precision, the curvature is not always `fresh`, and until it
        is first taken again, steps are `bent` for the way that it changes.
        """
        steps, settled = np.zeros(score.shape), np.zeros(len(score), bool)
        active, nullity = np.arange(len(score)), solver.nullity
        places = active  # of the active replicates among the solver's
        # A coefficient that rests on a few rows is loose, and slower than the others to settle.
        precision = min(np.sqrt(self.units.rows), 100, 4 / (self._looseness + 1e-300))
        tolerance = TOLERANCE * max(precision, 1)
        previous, rough, fresh = np.full(len(score), np.inf), True, True
        bent = self.rank < min(WIDE, len(score))

        def solve(scores: Array) -> Array:
            sides = np.zeros((self.rank, len(solver.nullity)))
            sides[:, places] = scores.T
            return solver.solve(sides).T[places]

        for passes in range(QUICK_PASSES * (3 if self.rank >= WIDE else 1)):
            step = self._bend(steps[active], solve(score), solve) if bent else solve(score)
            steps[active] += step
            length = np.linalg.norm(step, axis=1)
            sound = np.isfinite(length) & (solver.nullity[places] == nullity[active])
            # Steps shrink at least geometrically, so the next is at most length * rate.
            rate = np.fmin(length / previous, 1)
            done = (length * rate < tolerance) & (not rough)
            done &= np.abs(score).max(axis=1) < STEEP
            settled[active] = done & sound
            going = sound & ~done
            if not going.any():
                break
            if not going.all():
                active, places, weights = active[going], places[going], weights[going]

            # Choose the next pass's shortcuts.
            previous, rate = length[going], rate[going]
            coming = 4 * rate**2 if fresh else rate  # about the next step's share of this one
            finishing = passes > 0 and _mostly(previous * coming**2 < tolerance)
            rough = rough and not finishing and _mostly(previous > ROUGH_STEP)
            fresh = self._needs_curvature(passes, bent, previous, rate)
            derive = self.rough_derivatives if rough else partial(self.derivatives, exact=False)
            score, newer = derive(steps[active], weights, fresh)
            if newer:
                solver, places, bent = newer, np.arange(len(active)), False
        return steps, settled

    @cached_property
    def _third_derivatives(self) -> Array:
        """How the full sample's information changes along each axis: r x r^2."""
        steps = NUDGE * np.eye(self.rank + 1, self.rank)
        everyone = np.broadcast_to(self.units.everyone(), (len(steps), self.units.groups.count))
        parts = blocks(len(steps), self.units.rows, BATCH_WEIGHTS)
        information = np.concatenate([self.information(steps[p], everyone[p]) for p in parts])
        return (information[:-1] - information[-1]).reshape(self.rank, -1) / NUDGE

    def _bend(self, start: Array, step: Array, solve: Callable[[Array], Array]) -> Array:
        """Correct steps s = H^-1 score, where H is the information at the fit, for its change.

        That is s - H^-1 T(start + s / 2, s), as in Chebyshev's method. The full sample's third
        derivatives T stand in for each resample's, so it costs no pass through the rows.
        """
        change = ((start + step / 2) @ self._third_derivatives).reshape(*step.shape, self.rank)
        bend = solve(np.einsum("bij,bj->bi", change, step))
        slight = np.linalg.norm(bend, axis=1) < SLIGHT_BEND * np.linalg.norm(step, axis=1)
        return np.where(slight[:, None], step - bend, step)

    def _needs_curvature(self, passes: int, bent: bool, length: Array, rate: Array) -> bool:
        """Whether the old factors fit so badly that it pays to factor the information again."""
        if self.rank >= WIDE:
            return len(length) <= STRAGGLERS or rate.max() > SLOW_RATE
        if bent and passes == 0:
            return self.units.groups.count < AMPLE * self.rank
        slow = _mostly(rate > BENT_RATE if bent else length > SHORT_STEP)
        return slow or passes >= 4 or length.max() > LONG_STEP

    def _carefully(self, weights: Array, nullity: Array) -> tuple[Array, Array]:
        """Start again with steps that never overshoot, and tell separation from failure."""
        steps = np.zeros((len(weights), self.rank))
        diverging = np.zeros(steps.shape)
        active = np.arange(len(weights))
        for _ in range(CAREFUL_PASSES):
            score, solver = self.derivatives(steps[active], weights[active])
            assert solver is not None
            step = solver.solve(score.T).T
            length, gain = np.linalg.norm(step, axis=1), np.einsum("br,br->b", score, step)
            # Under separation the steps stay long while the likelihood stops rising.
            flat = (gain < FLAT) & (gain < 1e-6 * length**2)
            stopped = flat | (length < TOLERANCE)
            way = step * (flat / np.maximum(length, 1e-300))[:, None]
            vanished = solver.nullity > nullity[active]
            way += solver.null_part(steps[active].T).T * vanished[:, None]
            diverging[active[stopped]] = way[stopped]
            failed = ~np.isfinite(length) | (stopped & (np.abs(score).max(axis=1) > 1e-4))
            steps[active[failed]] = np.nan
            going = ~(stopped | failed)
            active, step, gain = active[going], step[going], gain[going]
            if not len(active):
                break
            steps[active] += self._shortened(steps[active], step, gain, weights[active])
        steps[active] = np.nan
        diverging[np.isnan(steps).any(axis=1)] = 0
        return steps, diverging

    def _shortened(self, start: Array, step: Array, gain: Array, weights: Array) -> Array:
        """Halve steps until they end before the top, or just past it when they are short."""
        pending = np.arange(len(step))
        for _ in range(HALVINGS):
            score, _ = self.derivatives(start[pending] + step[pending], weights[pending], False)
            slope = np.einsum("br,br->b", score, step[pending])
            overshoot = 0.5 * gain[pending] * (gain[pending] < 0.1)
            pending = pending[~(slope >= -overshoot - 1e-20)]  # a NaN slope stays pending
            if not len(pending):
                break
            step[pending] /= 2
            gain[pending] /= 2
        return step

    def largest_batch(self) -> int:
        rows = self.units.rows  # every pass goes through them, whatever the clusters
        usual = max(self.batch_weights // rows, FEWEST_IN_BATCH // 2)
        return min(super().largest_batch(), usual, max(MOST_CURVATURES // rows, 1))


def _mostly(holds: Array) -> bool:
    return bool(2 * np.count_nonzero(holds) > len(holds))

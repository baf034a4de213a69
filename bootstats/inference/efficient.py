"""Inference under the wild method with instruments: restricted efficient tests, and their sets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from bootstats.core import Array, one_blas_thread
from bootstats.inference import joint, wald
from bootstats.inference.intervals import Interval, Side
from bootstats.inference.inverted import SIGNS, share_beyond
from bootstats.inference.sets import Draws, Inversion, Test, hull, in_units, merged
from bootstats.inference.transformed import Transformed
from bootstats.inference.wild import TwoWayInference, WildInference
from bootstats.quantities import Linear, Quantity
from bootstats.resampling import IntervalName, Run
from bootstats.resampling.efficient import Efficient, Fits
from bootstats.resampling.wild_instruments import StagesSandwich

LARGEST_KEPT = 2**27  # bytes of weights, and of tests' sums. More are made again when needed
FEWEST_SCREENED = 150  # units; with fewer, rough errors settle too few draws
# A rough error is taken to be off by at most so many times the worst among so many draws. For
# normal misses that is twelve standard deviations.
SAFETY, PILOT = 5, 64


class Replay:
    """A run's weights, for any of its draws."""

    def __init__(self, run: Run) -> None:
        self.run, self.resampler = run, run.resampler
        size = run.total * run.resampler.width * run.resampler.bytes_per_number // 2
        self.kept = run.resampler.draw(range(run.total)) if size <= LARGEST_KEPT else None

    def map(self, function: Callable[[Array], Array]) -> Array:
        """A function of each batch's weights, joined along its last axis."""

        def of(batch: range) -> Array:
            if self.kept is None:
                return function(self.resampler.draw(batch))
            return function(self.kept[batch.start : batch.stop])

        return np.concatenate(self.run.engine.map(of, self.run.batches), axis=-1)

    def covariances(self, efficient: Efficient, fits: Fits, draws: Draws) -> Array:
        if self.kept is not None:
            return efficient.covariances(fits, self.kept[draws])
        draws, size = np.arange(self.run.total)[draws], len(efficient.directions)
        covariances = np.empty((len(draws), size, size))
        for batch in self.run.batches:
            if (inside := (batch.start <= draws) & (draws < batch.stop)).any():
                weights = self.resampler.draw(batch)[draws[inside] - batch.start]
                covariances[inside] = efficient.covariances(_some(fits, inside), weights)
        return covariances


def _signs(rule: StagesSandwich, side: Side) -> tuple[int, ...]:
    return (1, -1) if side == "two-sided" and rule.tails == "equal" else (SIGNS[side],)


def _some(fits: Fits, which: Array) -> Fits:
    return Fits(*(each[..., which] for each in fits))


class EfficientT(Test):
    """The bootstrap-t test of one linear quantity."""

    def __init__(
        self, rule: StagesSandwich, replay: Replay, direction: Array, error: float
    ) -> None:
        self.efficient = Efficient(rule.sampler.equations, direction[None])
        self.replay, self.direction, self.error = replay, direction, error
        self.sums = replay.map(self.efficient.sums)
        weights, rows = rule.sampler.resampler, self.efficient.rows
        self.total, self.enumerated = weights.total, weights.enumerated
        self.screens = len(rows.ways) == 1 and rows.groups.count > FEWEST_SCREENED

    def statistics(self, t: float, draws: Draws) -> tuple[Array, float]:
        fits = self.efficient.fit(self.sums[..., draws], np.array([t * self.error]))
        changes = self.direction @ fits.steps
        if not self.screens:
            return changes / self._errors(fits, draws), t
        # A rough error serves a draw that is far beyond t or far within, as most are.
        draws, errors = np.arange(self.total)[draws], self.efficient.rough_errors(fits)
        pilot = np.arange(min(PILOT, len(draws)))
        ratios = np.log(self._errors(_some(fits, pilot), draws[pilot]) / errors[pilot])
        errors *= np.exp(centre := np.median(ratios))
        slack = SAFETY * np.abs(ratios - centre).max() + 1e-6
        close = ~(np.abs(np.log(np.abs(changes / errors / t))) > slack)
        errors[close] = self._errors(_some(fits, close), draws[close])
        return changes / errors, t

    def _errors(self, fits: Fits, draws: Draws) -> Array:
        return np.sqrt(self.replay.covariances(self.efficient, fits, draws)[:, 0, 0])


@dataclass(frozen=True, eq=False)
class EfficientSets(Interval):
    """Its limits are each set's hull."""

    imposes_null = True

    error: Array
    tests: Callable[[int], Test]
    rule: StagesSandwich
    null: Array
    draws: Array | None = None
    found: dict[Any, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, quantity: Quantity, rows: Array, rule: StagesSandwich, replay: Replay) -> Self:
        slopes, model = quantity.slopes[rows], rule.sampler.model
        errors = np.sqrt([rule.sample_covariance(each[None])[0, 0] for each in slopes])
        width = model.instruments.shape[1] * (2 * model.outcomes.shape[1] + 1)
        size = 8 * width * (quantity.run.total + 2 * replay.resampler.width)

        @lru_cache(LARGEST_KEPT // size + 1)
        def tests(row: int) -> Test:
            return EfficientT(rule, replay, slopes[row], errors[row])

        return cls(quantity.estimate[rows], np.empty(0), errors, tests, rule, np.zeros(len(rows)))

    def take(self, draws: Array) -> Self:
        return replace(self, draws=draws, found={})

    def testing(self, null: Array) -> Self:
        return replace(self, null=null)

    def _inversion(self, row: int, side: Side) -> Inversion:
        return Inversion(self.tests(row), _signs(self.rule, side), self.draws)

    def pvalues(self, null: Array, side: Side) -> Array:
        t, pvalues = (self.estimate - null) / self.error, np.full(len(null), np.nan)
        for row in np.flatnonzero(np.isfinite(t)).tolist():
            pvalues[row] = self._inversion(row, side).pvalue(t[row])
        return pvalues

    def pieces(self, row: int, alpha: float, side: Side) -> Array:
        estimate, error = self.estimate[row], self.error[row]
        if not error > 0:
            return np.full((1, 2), np.nan)
        tested = float(np.nan_to_num((estimate - self.null[row]) / error))
        if (key := (row, alpha, side, tested)) not in self.found:
            pieces = self._inversion(row, side).pieces(alpha, tested)
            self.found[key] = in_units(pieces, estimate, error)
        return self.found[key]

    def limits(self, alpha: float, side: Side) -> Array:
        return np.array([hull(self.pieces(row, alpha, side)) for row in range(len(self.error))])

    def draws_needed(self, alpha: float, side: Side) -> float:
        tails = len(_signs(self.rule, side))
        return 0 if self.rule.sampler.resampler.enumerated else tails / alpha


class EfficientInference(WildInference):
    rule: StagesSandwich

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k != "_replay"} | {"_kept": {}}

    @cached_property
    def _replay(self) -> Replay:
        return Replay(self.run)

    def tails(self, side: Side) -> int:
        return len(_signs(self.rule, side))

    def title(self, method: IntervalName, names: Sequence[str]) -> str:
        title = super().title(method, names)
        return (
            f"equal-tailed {title}"
            if method == "inverted" and self.tails("two-sided") > 1
            else title
        )

    def _interval(self, method: str, rows: Array) -> Interval:
        if method != "inverted":
            return super()._interval(method, rows)
        if isinstance(self.quantity, Linear):
            return EfficientSets.of(self.quantity, rows, self.rule, self._replay)
        inner = EfficientSets.of(self._indexed.index, rows, self.rule, self._replay)
        curves = self._indexed.curves[rows]
        return Transformed(self.estimate[rows], self.draws[rows], inner, curves, inner.estimate)

    def broken_sets(
        self, method: IntervalName, side: Side, alpha: float, null: Array
    ) -> dict[int, Array]:
        broken = {}
        with np.errstate(all="ignore"), one_blas_thread():
            for rows, interval in self._intervals(method) if method == "inverted" else ():
                interval = interval.testing(null[rows])
                for i, row in enumerate(rows.tolist()):
                    if len(pieces := _pieces(interval, i, alpha, side)) != 1:
                        broken[row] = pieces
        return broken

    def joint_test(self, distance: Array) -> tuple[float, float]:
        if not isinstance(self.quantity, Linear) and self.method(None) == "adjusted":
            return super().joint_test(distance)
        slopes, replay = self.quantity.slopes, self._replay
        statistic = wald.wald_statistic(distance, self.rule.sample_covariance(slopes))
        efficient = Efficient(self.rule.sampler.equations, slopes)
        fits = efficient.fit(replay.map(efficient.sums), distance)
        covariances = replay.covariances(efficient, fits, slice(None))
        draws = self._counted(joint.quadratic(fits.steps.T @ slopes.T, covariances))
        return statistic, share_beyond(draws, statistic, self.run.resampler.enumerated)


class TwoWayEfficientInference(EfficientInference, TwoWayInference):
    pass


def _pieces(interval: Interval, row: int, alpha: float, side: Side) -> Array:
    """A function of an index takes its values over each of the index's pieces."""
    if isinstance(interval, EfficientSets):
        return interval.pieces(row, alpha, side)
    if not isinstance(interval, Transformed):
        return np.full((1, 2), np.nan)
    if len(pieces := _pieces(interval.inner, row, alpha, side)) < 2:
        return pieces
    curves = interval.curves[np.full(len(pieces), row)]
    return merged(curves.image((pieces - interval.origin[row]) / curves.errors[:, None]))

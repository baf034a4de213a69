"""Standard errors, limits and p-values for a quantity of one run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, get_args

import numpy as np
import pandas as pd

from bootstats.core import Array, blocks, check_option, listing, moments, one_blas_thread, warn
from bootstats.inference import influence, intervals, joint, wald
from bootstats.inference.adjusted import Adjusted, RankMatched
from bootstats.inference.indexed import Indexed
from bootstats.inference.intervals import Interval, Side
from bootstats.inference.judging import Judged, judge
from bootstats.inference.linearised import Linearised
from bootstats.inference.ranges import value_range
from bootstats.inference.transformed import Transformed
from bootstats.quantities import Linear, Quantity
from bootstats.resampling import LARGEST_RESULT, STUDENTIZED, IntervalName

INTERVAL_CELLS = 2**22  # draws that are sorted or studentized at once
TITLES = {
    "adjusted": "adjusted jackknife",
    "expanded": "expanded percentile",
    "bc": "bias-corrected",
    "bca": "BCa",
    "symmetric": "symmetric bootstrap-t",
    "inverted": "inverted bootstrap-t",
}


class Inference:
    """Everything that is read off M quantities' draws, each computed when first asked for."""

    def __init__(self, quantity: Quantity) -> None:
        self.quantity, self.run = quantity, quantity.run
        self._kept: dict[str, list[tuple[Array, Interval]]] = {}

    @cached_property
    def judged(self) -> Judged:
        return judge(self.quantity)

    @property
    def estimate(self) -> Array:
        return self.judged.estimate

    @property
    def draws(self) -> Array:
        return self.judged.draws

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        parts = blocks(self.quantity.size, self.draws.shape[1], 2**17)
        mean, spread = np.hstack([moments(self.draws[part]) for part in parts])
        return mean, spread

    @property
    def bias(self) -> Array:
        return self._moments[0] - self.estimate

    def _errors(self) -> Array:
        return self._moments[1]

    @cached_property
    def errors(self) -> Array:
        return np.where(self.judged.lone | np.isnan(self.estimate), np.nan, self._errors())

    @cached_property
    def borrowing(self) -> Array:
        """Which quantities have a test but no standard error: see `subclusters`."""
        return np.zeros(self.quantity.size, bool)

    def negative_variance(self) -> Array:
        """Which quantities have none because a formula gives less than zero."""
        return np.zeros(self.quantity.size, bool)

    @cached_property
    def _constant(self) -> Array:
        constant = self.errors == 0
        constant[constant] = ~np.isinf(self.draws[constant]).any(axis=1)
        return constant

    @cached_property
    def _varying(self) -> Array:
        """The rows that have an interval of some width."""
        return np.flatnonzero((self.errors >= 0) & ~self._constant)

    def _covariance(self) -> Array:
        if np.isfinite(self.draws).all():
            return np.atleast_2d(np.cov(self.draws))
        return pd.DataFrame(np.where(np.isinf(self.draws), np.nan, self.draws).T).cov().to_numpy()

    def covariance(self) -> Array:
        if 8 * (size := self.quantity.size) ** 2 > LARGEST_RESULT:
            raise ValueError(
                f"The covariance of {size:,} quantities would take {8 * size**2 / 2**30:,.1f} GiB, "
                f"and the limit is {LARGEST_RESULT // 2**30} GiB. Select fewer of them, or use bse."
            )
        unknown = np.isnan(self.errors)
        return np.where(unknown | unknown[:, None], np.nan, self._covariance())

    def offered(self) -> tuple[IntervalName, ...]:
        """The intervals that these quantities can have. The first is the default."""
        if self.quantity.random:
            return ("percentile",)
        barred = ("adjusted", *STUDENTIZED) if self.quantity.refits else ()
        return tuple(name for name in self.run.variance.intervals if name not in barred)

    def title(self, method: IntervalName, names: Sequence[str]) -> str:
        return TITLES.get(method, method)

    def method(self, asked: IntervalName | None) -> IntervalName:
        offered = self.offered()
        if asked is None:
            return offered[0]
        check_option("method", asked, get_args(IntervalName))
        if asked not in offered:
            raise ValueError(
                f"The {asked!r} interval is not available {self._setting()}. "
                f"Use {listing(offered)}."
            )
        return asked

    def _setting(self) -> str:
        if self.quantity.random:
            return "for predicted or sampled quantities"
        kind = "these" if isinstance(self.quantity, Linear) else "these non-linear"
        return f"for {kind} quantities under method={self.run.scheme.name!r}"

    @cached_property
    def _acceleration(self) -> Array:
        return influence.acceleration(self.quantity)

    def _samples(self, rows: Array) -> Array:
        return self.draws if len(rows) == len(self.draws) else self.draws[rows]

    def _expansion(self, rows: Array) -> tuple[Any, Any]:
        return self.run.variance.factor, self.run.variance.df

    @cached_property
    def _range(self) -> Array:
        return value_range(self.quantity, *self._reached.T)

    @cached_property
    def _reached(self) -> Array:
        return np.c_[np.fmin.reduce(self.draws, axis=1), np.fmax.reduce(self.draws, axis=1)]

    def _range_of(self, rows: Array, values: Array) -> Array:
        """The ends of the rows' ranges. They are looked for only if the draws miss some value."""
        low, high = self._reached[rows].T
        outside = ((values <= low) | (values >= high)).any()
        return self._range[rows].T if outside else np.array([-np.inf, np.inf])

    @cached_property
    def linearised(self) -> Linearised:
        with np.errstate(all="ignore"):
            return Linearised(self.quantity, self._varying)

    @cached_property
    def _indexed(self) -> Indexed:
        with np.errstate(all="ignore"), one_blas_thread():
            return Indexed.of(self.quantity, self.draws)

    def of_varying(self, values: Array) -> Array:
        """M values from those of the rows that vary. The others get NaN."""
        full = np.full(self.quantity.size, np.nan)
        full[self._varying] = values
        return full

    @cached_property
    def jackknifed(self) -> tuple[Array, Array]:
        """The jackknife's errors and their degrees of freedom or, with none, the draws'."""
        if "adjusted" not in self.offered() or not len(self._varying):
            return self.errors, self.of_varying(np.array(self.run.variance.df))
        with np.errstate(all="ignore"), one_blas_thread():
            return self.of_varying(self.linearised.errors), self.of_varying(self.linearised.df)

    def _adjusted(self, rows: Array, by_ranks: bool) -> Interval:
        linearised, which = self.linearised, np.searchsorted(self._varying, rows)
        basics, spread = (
            (self.estimate[rows], self._samples(rows)),
            (linearised.errors, linearised.df),
        )
        inner = Adjusted(*basics, *(each[which] for each in (*spread, linearised.acceleration)))
        if by_ranks:
            index = linearised.index_draws(which)
            return RankMatched(*basics, inner, index, resolution=self.run.variance.resolution)
        if isinstance(self.quantity, Linear):
            return inner
        return Transformed(*basics, inner, linearised.curves()[which], inner.estimate)

    def _interval(self, method: str, rows: Array) -> Interval:
        estimate, samples = self.estimate[rows], self._samples(rows)
        resolution = self.run.variance.resolution
        match method:
            case "adjusted" | "ranks":
                return self._adjusted(rows, by_ranks=method == "ranks")
            case "percentile":
                return Interval(estimate, samples)
            case "expanded":
                expansion = self._expansion(rows)
                return intervals.Expanded(estimate, samples, *expansion, resolution=resolution)
            case "basic":
                return intervals.Pivotal(estimate, samples - estimate[:, None])
            case "normal":
                return intervals.Normal(estimate, samples)
            case "bc" | "bca":
                skew = self._acceleration[rows] if method == "bca" else 0.0
                return intervals.BiasCorrected(estimate, samples, skew, resolution=resolution)
            case "studentized":
                return intervals.Pivotal(estimate, *self._pivots(rows))
            case "symmetric":
                return intervals.Symmetric(estimate, *self._pivots(rows))
        raise NotImplementedError(method)

    def _within_range(self, asked: IntervalName, method: str, rows: Array) -> Interval:
        """Keep the default, and tails that go past the draws, to values the quantity can take."""
        interval = self._interval(method, rows)
        kept = asked == self.method(None) or isinstance(interval, intervals.Warped)
        if not kept or (isinstance(self.quantity, Linear) and not self.run.model.has_range):
            return interval
        return replace(interval, range=partial(self._range_of, rows))

    def _pivots(self, rows: Array) -> tuple[Array, Array]:
        """Each draw's t statistic, and the sample's standard error."""
        samples, errors = self.draws[rows], influence.sample_errors(self.quantity)[rows]
        if flat := np.count_nonzero(~(errors > 0)):
            warn(
                f"Studentizing needs a slope at the estimate, which {flat:,} of these quantities "
                "lack, so their limits and p-values are NaN. Use method='percentile'."
            )
        variances = influence.replicate_variances(self.quantity, rows)
        # A resample of a single cluster has no variance, whatever rounding leaves of it.
        variances[np.abs(variances) < 1e-13 * errors[:, None] ** 2] = 0
        pivots = (samples - self.estimate[rows, None]) / np.sqrt(variances)
        return np.where(np.isinf(samples), samples, pivots), np.where(errors > 0, errors, np.nan)

    def _kinds(self, method: IntervalName) -> dict[str, Array]:
        """The rows that get each kind of interval, when one is asked for."""
        rows = self._varying
        if method != "adjusted" or not len(rows):
            return {method: rows}
        follows = sloped = (self.linearised.errors > 0) & self.linearised.slopes.any(axis=1)
        if not isinstance(self.quantity, Linear):
            follows = sloped & self.linearised.follows_index(self.draws)
        return {method: rows[follows], "ranks": rows[sloped & ~follows], "expanded": rows[~sloped]}

    def _intervals(self, method: IntervalName) -> Iterator[tuple[Array, Interval]]:
        """Intervals for the quantities that vary, a few at a time. Small ones are kept."""
        if method in self._kept:
            yield from self._kept[method]
            return
        varying, built = self._varying, []
        cells = self.draws.shape[1] * (2 if method in (*STUDENTIZED, "inverted") else 1)
        for kind, rows in self._kinds(method).items():
            most = INTERVAL_CELLS // cells
            if kind in STUDENTIZED and self.run.model.rank > influence.MOST_AT_ONCE:
                most = min(most, influence.MOST_AT_ONCE)
            for part in blocks(len(rows), cells=most):
                interval = rows[part], self._within_range(method, kind, rows[part])
                if len(varying) * cells <= INTERVAL_CELLS:
                    built.append(interval)
                yield interval
        if built:
            self._kept[method] = built

    def fill(
        self, method: IntervalName, result: Array, compute: Callable[[Interval, Array], Array]
    ) -> Array:
        """Write into `result` what `compute` makes of each interval and its rows."""
        with np.errstate(all="ignore"), one_blas_thread():
            for rows, interval in self._intervals(method):
                result[rows] = compute(interval, rows)
        return result

    def table(
        self,
        method: IntervalName,
        side: Side,
        alpha: float | None = None,
        null: Array | None = None,
        pvalues: bool = True,
    ) -> Array:
        """M x 3: the limits, if `alpha` is given, and the p-values of `null`, if wanted."""
        result, needed = np.full((self.quantity.size, 3), np.nan), [0.0]

        def compute(interval: Interval, rows: Array) -> Array:
            part = np.full((len(rows), 3), np.nan)
            if alpha is not None:
                tested = interval if null is None else interval.testing(null[rows])
                part[:, :2] = tested.limits(alpha, side)
                needed.append(interval.draws_needed(alpha, side))
            if null is not None and pvalues and (told := ~np.isnan(null[rows])).any():
                part[told, 2] = interval.pvalues(null[rows], side)[told]
            return part

        if len(rows := np.flatnonzero(self._constant)):
            constant = intervals.Constant(self._moments[0][rows], self.draws[rows])
            result[rows] = compute(constant, rows)
        self.fill(method, result, compute)
        self._check_tail(method, max(needed))
        return result

    def broken_sets(
        self, method: IntervalName, side: Side, alpha: float, null: Array
    ) -> dict[int, Array]:
        """The pieces of each row whose confidence set is not all that lies between its limits."""
        return {}

    def tails(self, side: Side) -> int:
        """How many one-sided tests make up a p-value that imposes its null."""
        return 1

    def _check_tail(self, method: IntervalName, needed: float) -> None:
        draws, units = self.draws.shape[1], self.run.model.units
        resolution = draws if self.run.resampler.enumerated else self.run.variance.resolution
        if needed <= min(draws, resolution) + 1e-6:
            return
        if needed > resolution:
            remedy = (
                f"With {units.groups.count:,} {units.noun}s more draws would reach no further, so "
                "it is rough. Use a larger alpha, or the wild method's inverted interval."
            )
        elif needed > 1e7:
            remedy = "That takes over ten million draws: use a larger alpha, or another interval."
        else:
            least = int(np.ceil(needed / draws * self.run.total - 1e-6))
            remedy = f"Use n_resamples={least:,} at the very least, or a larger alpha."
        warn(f"A limit of the {method} interval lies beyond all {draws:,} draws. {remedy}")

    def joint_test(self, distance: Array) -> tuple[float, float]:
        """The Wald statistic of the estimates' distance from their nulls, and its p-value."""
        if self.method(None) == "adjusted" and (self.jackknifed[0] > 0).all():
            return wald.hotelling(
                distance, self.linearised.covariance(), self.linearised.joint_df()
            )
        errors = (self.draws - self.estimate[:, None]).T
        return wald.expanded(distance, self.covariance(), errors, self.run)

    @cached_property
    def joint_draws(self) -> Array:
        """Those whose ranks show how the quantities vary together."""
        return self.draws

    def _least_depth(self, side: Side) -> tuple[Array, int]:
        varying, draws = self._varying, self.joint_draws
        least = np.ones(draws.shape[1])
        for part in blocks(len(varying), len(least), 2**18):
            least = np.minimum(least, joint.depths(draws[varying[part]], side).min(axis=0))
        return least, max(len(varying), 1)

    def pointwise_alpha(self, alpha: float, side: Side) -> float:
        """The alpha at which all the intervals hold together with probability 1 - `alpha`."""
        return joint.pointwise_alpha(*self._least_depth(side), alpha)

    def single_step(self, pvalues: Array, side: Side) -> Array:
        """The p-values that agree with the simultaneous band."""
        return joint.single_step(*self._least_depth(side), pvalues)

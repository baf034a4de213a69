"""Fitted values plus resampled residuals."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bootstats.core import Array, blocks, check_flag
from bootstats.models.base import LinearInErrors, Solutions
from bootstats.resampling.resampler import LARGEST_BLOCK, Resampler
from bootstats.resampling.sampler import Resample, Sampler
from bootstats.resampling.schemes.base import Parts, Scheme
from bootstats.resampling.variance import FROM_DRAWS, STUDENTIZED, Studentizing

# Changing these changes seeded results.
SMALLEST_BLOCK = 64  # replicates that share one pass through the design
BLOCK_PICKS, PICKS_AT_ONCE = 2**18, 2**16


@dataclass(frozen=True)
class Residual(Scheme):
    """Residual resampling, for errors that all have one distribution.

    Parameters
    ----------
    adjust : bool
        Divide each residual by sqrt(1 - leverage), which gives it the errors' own variance.
        False is the textbook recipe. Either way the residuals are centred.

    Examples
    --------
    >>> boot = fit.bootstrap(Residual(adjust=False), rng=1)
    """

    adjust: bool = True

    name = "residual"
    changes = "outcomes"
    honours = ("independent", "correlated")
    needs = LinearInErrors
    by_unit = False

    def __post_init__(self) -> None:
        check_flag("adjust", self.adjust)

    def start(self, model: LinearInErrors, total: int, seed: int) -> Parts:
        count, df = model.units.size(model.rank)
        if self.adjust:
            pool, factor, kind = model.adjusted_residuals, 1, "leverage-adjusted"
        else:
            pool = model.residuals - model.residuals.mean()
            factor, kind = np.sqrt(count / df), "unadjusted"
        picks = Picks(model.units, total, seed, len(pool))
        sampler = NewErrors(model, picks, f"residual, {kind}", pool=pool)
        intervals = (*FROM_DRAWS, "bca", *STUDENTIZED)
        rule: dict[str, Any] = {"factor": factor, "df": df, "intervals": intervals}
        return sampler, Classical(sampler=sampler, by_unit=False, **rule)


@dataclass(frozen=True, eq=False)
class Picks(Resampler):
    """Which of some residuals each row gets. They come a few rows at a time, to stay in cache."""

    choices: int

    @property
    def block(self) -> int:
        return min(max(BLOCK_PICKS // self.width, SMALLEST_BLOCK), LARGEST_BLOCK)

    def pieces(self, rng: np.random.Generator) -> Iterator[tuple[slice, Array]]:
        # Short integers are quicker, until a large share of them has to be drawn again.
        dtype = np.uint16 if self.choices <= 2**11 else np.int64
        for rows in blocks(self.width, min(self.block, 256), PICKS_AT_ONCE):
            yield rows, rng.integers(0, self.choices, (self.block, rows.stop - rows.start), dtype)

    def draw_block(self, rng: np.random.Generator) -> Array:
        return np.hstack([picks for _, picks in self.pieces(rng)])

    def batches(self, size: int, most_bytes: int = 0) -> list[range]:
        return [range(*part.indices(self.total)) for part in blocks(self.total, cells=self.block)]


@dataclass(frozen=True, eq=False, kw_only=True)
class NewErrors(Sampler[LinearInErrors, Picks]):
    pool: Array

    def sums(self, batch: range, squared: bool = False) -> Array:
        """Each replicate's step, b x r, and in a further column its errors' sum of squares."""
        totals = []
        for rng, part in self.resampler.streams(batch):
            total: Any = 0
            for rows, picks in self.resampler.pieces(rng):
                errors = self.pool.take(picks[part], mode="wrap")
                steps = errors @ self.model.basis.q[rows]
                total += np.c_[steps, np.vecdot(errors, errors)] if squared else steps
            totals.append(total)
        return np.concatenate(totals)

    def replicate(self, batch: range) -> Solutions:
        return Solutions(self.model.move(self.sums(batch)))

    def resamples(self, batch: range) -> Iterator[Resample]:
        for endog in self.model.endog_with(self.pool[self.resampler.draw(batch)]):
            yield Resample(np.arange(len(endog)), endog)


@dataclass(frozen=True, eq=False, kw_only=True)
class Classical(Studentizing):
    sampler: NewErrors

    def sample_covariance(self, directions: Array) -> Array:
        return self.sampler.model.sigma**2 * directions @ directions.T

    def covariances(self, batch: range, params: Array, directions: Array) -> Array:
        model, sums = self.sampler.model, self.sampler.sums(batch, squared=True)
        # Replicates are not demeaned, so they keep any degrees of freedom that the user took off.
        variance = (sums[:, -1] - (sums[:, :-1] ** 2).sum(1)) / (model.df + model.units.absorbed)
        return variance[:, None, None] * (directions @ directions.T)

"""Replicates that give each row or cluster a weight, and their sandwich variance."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bootstats.core import Array, Groups, Purpose, blocks, stream
from bootstats.models.base import Countable, Model, Regression, Scored, Solutions
from bootstats.models.of_rows import OfRows
from bootstats.resampling.resampler import Resampler
from bootstats.resampling.sampler import Resample, Sampler
from bootstats.resampling.variance import FROM_DRAWS, Studentizing

INFLUENCES_AT_ONCE = 2**20


class Reweighting(Sampler[Regression | OfRows, Resampler]):
    def unit_weights(self, batch: range) -> Array:
        return self.resampler.draw(batch)

    def replicate(self, batch: range) -> Solutions:
        return self.model.fit_weights(self.unit_weights(batch))

    def resamples(self, batch: range) -> Iterator[Resample]:
        for weights in map(self.model.units.groups.spread, self.unit_weights(batch)):
            if weights.dtype.kind == "f":
                yield Resample(np.flatnonzero(weights), weights=weights[weights > 0].astype(float))
            else:
                yield Resample(np.repeat(np.arange(len(weights)), weights))


def what_is_drawn(model: Model) -> tuple[str, ...]:
    """A note, for data whose rows hold several observations."""
    if model.units.copies is not None:
        return ("Each row is resampled as the observations that its frequency stands for.",)
    if isinstance(model, Countable) and model.units.dependence == "independent":
        return ("Whole rows are resampled. method='trials' resamples what they count.",)
    return ()


def small_sample(model: Model, extra: int = 0) -> dict[str, Any]:
    """A variance rule's fields. The weights vary n / (n + `extra`) as much as counts."""
    units, (count, df) = model.units.design, model.units.size(model.rank)
    # Within strata, the weights themselves make up for each stratum's mean.
    count += -units.n_strata if units.strata else extra
    # No replicate is more extreme than one unit alone. That comes once in n^n draws, or once in
    # n (n - 1)^(n - 1) in a stratum, which draws from all its units but one.
    sizes = units.stratum_sizes
    rarity = (np.log(sizes) + (sizes - 1) * np.log(sizes - bool(units.strata))).sum()
    rule = {"factor": np.sqrt(count / df), "df": df, "resolution": np.exp(min(rarity, 99))}
    if not isinstance(model, Scored):
        return rule | {"intervals": FROM_DRAWS}
    return rule | {"intervals": ("adjusted", *FROM_DRAWS), "leave_out": model.leave_out}


@dataclass(frozen=True, eq=False, kw_only=True)
class Sandwich(Studentizing):
    """HC3 for rows, and CR1 for clusters, within strata."""

    model: Scored
    resampler: Resampler

    def sample_covariance(self, directions: Array) -> Array:
        model = self.model
        return self._sandwich(model.params[None], model.units.everyone(), directions, 1)[0]

    def covariances(self, batch: range, params: Array, directions: Array) -> Array:
        units, weights = self.model.units, self.resampler.draw(batch)
        plain = not (units.clusters or units.strata) and units.copies is None
        if plain and (whole := self.model.row_sandwiches(weights)) is not None:
            return directions @ whole @ directions.T
        parts = blocks(len(batch), len(directions) * units.rows, INFLUENCES_AT_ONCE)
        lost = 2 if units.strata else 1  # the bootknife's left-out unit, and the mean
        sandwiches = [self._sandwich(params[p], weights[p], directions, lost) for p in parts]
        return np.concatenate(sandwiches) + self._of_pairs(batch, directions)

    def _centred(self, params: Array, weights: Array, directions: Array) -> Array:
        """The influence of one copy of each unit, less its stratum's mean: b x m x units."""
        units, influence = self.model.units, self.model.influence(params, weights, directions)
        if units.copies is not None:
            influence, weights = influence / units.copies, weights * units.copies
        if units.strata:
            strata = Groups(units.n_strata, units.stratum)
            means = strata.collect(influence * weights[:, None]) / units.stratum_sizes
            influence -= strata.spread(means)
        return influence

    def _sandwich(self, params: Array, weights: Array, directions: Array, lost: int) -> Array:
        """Each stratum's sum of squares, times n / (n - `lost`)."""
        units, influence = self.model.units, self._centred(params, weights, directions)
        if units.copies is not None:
            weights = weights * units.copies
        if units.clusters or units.strata:  # plain rows have HC3's correction instead
            sizes = units.stratum_sizes
            weights = weights * (sizes / np.maximum(sizes - lost, 1))[units.stratum]
        # A unit drawn twice is two independent units, so its count enters once, not squared.
        return (influence * weights[:, None]) @ influence.mT

    def _of_pairs(self, batch: range, directions: Array) -> Array | float:
        """A replicate holds one unit of a stratum of two, which shows no variance.

        It gets the sample's, times a chi-squared on the pair's one degree of freedom.
        """
        model, units = self.model, self.model.units
        if not units.strata or not (pairs := units.stratum_sizes == 2).any():
            return 0.0
        firsts = np.unique(units.stratum, return_index=True)[1][pairs]
        halves = self._centred(model.params[None], units.everyone(), directions)[0][:, firsts]
        rng = stream(self.resampler.seed, Purpose.PAIRS, batch.start)
        chi2 = rng.chisquare(1, (len(batch), len(firsts)))
        return 4 * np.einsum("bh,ih,jh->bij", chi2, halves, halves, optimize=True)

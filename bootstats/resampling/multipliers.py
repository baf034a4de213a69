"""The wild bootstrap's random weights, and the replicates that they make."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Literal

import numpy as np

from bootstats.core import Array, blocks, product
from bootstats.models.base import FEWEST_IN_BATCH, LinearInErrors, Solutions
from bootstats.models.linalg.condensed import ClusteredRows
from bootstats.models.linalg.jackknife import Jackknife
from bootstats.models.working import Working
from bootstats.resampling.resampler import Resampler
from bootstats.resampling.sampler import Resample, Sampler

Weights = Literal["rademacher", "webb", "mammen", "normal"]
WORTH_A_THREAD = 2**20  # multipliers
MOST_SCORES = 2**22
GOLDEN = (1 + np.sqrt(5)) / 2
EQUALLY_LIKELY = {
    "rademacher": np.array([1, -1], np.int8),
    "webb": np.outer([1, -1], np.sqrt([1, 0.5, 1.5])).ravel(),
}


@dataclass(frozen=True, eq=False)
class Multipliers(Resampler):
    width: int = 0
    kind: Weights = "rademacher"
    enumerated: bool = False

    @property
    def bytes_per_number(self) -> int:  # type: ignore[override]
        return 2 if self.kind == "rademacher" else 16  # with their squares

    def draw_all(self, batch: range) -> Array:
        if not self.enumerated:
            return super().draw_all(batch)
        values, patterns = EQUALLY_LIKELY[self.kind], np.array(batch)[:, None]
        return values[patterns // len(values) ** np.arange(self.width) % len(values)]

    def draw_block(self, rng: np.random.Generator) -> Array:
        shape = (self.block, self.width)
        if self.kind == "rademacher":
            words = rng.bit_generator.random_raw(-(-shape[0] * shape[1] // 64))
            signs = np.unpackbits(words.view(np.uint8), count=shape[0] * shape[1]).view(np.int8)
            signs += signs
            signs -= 1
            return signs.reshape(shape)
        if self.kind == "webb":
            return rng.choice(EQUALLY_LIKELY["webb"], shape)
        if self.kind == "mammen":
            return np.where(rng.random(shape) < GOLDEN / np.sqrt(5), 1 - GOLDEN, GOLDEN)
        return rng.standard_normal(shape)


@dataclass(frozen=True, eq=False, kw_only=True)
class WildErrors(Sampler[LinearInErrors | Working, Multipliers]):
    sample: ClusteredRows

    @cached_property
    def rows(self) -> ClusteredRows:
        return self.sample.condensed()

    @cached_property
    def _scores(self) -> Array:
        return self.rows.groups.sum(self.rows.q, self.rows.errors)

    @property
    def perturbs_rows(self) -> bool:
        return len(self.sample.ways) == 1 and self.model.units.dependence != "correlated"

    def leave_out(self) -> Jackknife:
        return self.rows.leave_out()

    def batch_size(self) -> int:
        return max(self.resampler.block, FEWEST_IN_BATCH, WORTH_A_THREAD // self.resampler.width)

    def replicate(self, batch: range) -> Solutions:
        multipliers, rows = self.resampler.draw(batch), self.rows
        if rows.groups.codes is not None or rows.q.size <= MOST_SCORES:
            return Solutions(self.model.move(product(multipliers, self._scores)))
        parts = blocks(len(rows.q), rows.q.shape[1])  # the scores would be as large as the design
        steps = (product(multipliers[:, p], rows.q[p] * rows.errors[p, None]) for p in parts)
        return Solutions(self.model.move(reduce(np.add, steps)))

    def resamples(self, batch: range) -> Iterator[Resample]:
        for multipliers in map(self.sample.groups.spread, self.resampler.draw(batch)):
            endog = self.model.as_a(LinearInErrors).endog_with(multipliers * self.sample.errors)
            yield Resample(np.arange(len(endog)), endog)

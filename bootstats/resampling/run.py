"""A finished run: the replicates' coefficients, and the means to replay what made them."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bootstats.core import Array, Engine, Purpose, blocks, stream
from bootstats.models.base import Model, Regression, Solutions
from bootstats.resampling.resampler import BATCH_BYTES, Resampler
from bootstats.resampling.sampler import Points, Sampler
from bootstats.resampling.schemes.base import Scheme
from bootstats.resampling.variance import VarianceRule

DEFAULT_RESAMPLES = 9999
DEFAULT_REFITS = 999  # where each replicate is a fit of its own
POINTS_AT_ONCE = 256
LARGEST_RESULT = 2**31  # bytes


def check_size(quantities: int, draws: int, remedy: str) -> None:
    if 8 * quantities * draws > LARGEST_RESULT:
        raise ValueError(
            f"{quantities:,} quantities x {draws:,} draws would take "
            f"{8 * quantities * draws / 2**30:,.1f} GiB, and the limit is "
            f"{LARGEST_RESULT // 2**30} GiB. {remedy}"
        )


@dataclass(frozen=True, eq=False)
class Run:
    scheme: Scheme
    sampler: Sampler[Model, Resampler]
    variance: VarianceRule
    engine: Engine
    solutions: Solutions
    token: uuid.UUID = field(default_factory=uuid.uuid4)  # of the resamples. Pickles keep it
    fits: tuple[int, ...] = (0,)  # which of the fits that share them it holds

    @classmethod
    def start(cls, scheme: Scheme, model: Model, total: int, seed: int, engine: Engine) -> "Run":
        sampler, variance = scheme.start(model, total, seed)
        check_size(len(model.params), sampler.resampler.total, "Lower n_resamples.")
        # Each batch passes once through the design, so a larger design is worth larger batches.
        design = model.exog.nbytes if isinstance(model, Regression) else 0
        most_bytes = max(BATCH_BYTES, (BATCH_BYTES + design) // 2)
        batches = sampler.resampler.batches(sampler.batch_size(), most_bytes)
        holds_gil = one_by_one(scheme, model) and model.holds_gil
        solved = engine.map(sampler.replicate, batches, portable=True, holds_gil=holds_gil)
        return cls(scheme, sampler, variance, engine, Solutions.join(solved))

    @property
    def model(self) -> Model:
        return self.sampler.model

    @property
    def resampler(self) -> Resampler:
        return self.sampler.resampler

    @property
    def total(self) -> int:
        return self.resampler.total

    @property
    def resamples_rows(self) -> bool:
        return self.scheme.changes in ("counts", "weights", "trials")

    @cached_property
    def batches(self) -> list[range]:
        """Those in which the run is replayed. They seed predictions, so no model sizes them."""
        return self.resampler.batches(max(POINTS_AT_ONCE, self.resampler.block))

    def stream(self, purpose: Purpose, *key: int) -> np.random.Generator:
        return stream(self.resampler.seed, purpose, *key)

    def estimate(self) -> Points:
        return Points(self.model.params[None], "estimate")

    def draws(self) -> Points:
        return Points(self.solutions.params, "draws", np.arange(self.total), noisy=True)

    def split(self, points: Points) -> list[Points]:
        """Cut points into chunks, each within one batch if they are replicates."""
        if (which := points.replicates) is None:
            return [Points(points.params[p]) for p in blocks(len(points), cells=POINTS_AT_ONCE)]
        parts = (slice(*np.searchsorted(which, [each.start, each.stop])) for each in self.batches)
        return [
            replace(points, params=points.params[part], replicates=which[part])
            for part in parts
            if part.stop > part.start
        ]

    def map(self, function: Callable[[Points], Array], points: Points) -> Array:
        """Apply a function to chunks of points, and join its values along their last axis."""
        ignoring_errors = np.errstate(all="ignore")(function)
        return np.concatenate(self.engine.map(ignoring_errors, self.split(points)), axis=-1)

    def unit_weights(self, chunk: Points) -> Array | None:
        """Replay the b x units weights of a chunk of replicates. None where rows are fixed."""
        weights = None if chunk.replicates is None else self.sampler.unit_weights(chunk.batch)
        return None if weights is None else chunk.among(weights)


def one_by_one(scheme: Scheme, model: Model) -> bool:
    """Whether each replicate is a fit of its own."""
    return model.one_by_one and scheme.changes not in ("coefficients", "outcomes")

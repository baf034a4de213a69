"""Runs of several fits on the same resamples, and the one run that they make together."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bootstats.core import Array, Engine
from bootstats.models.base import Model, Regression, Solutions
from bootstats.models.linalg.jackknife import Jackknife
from bootstats.models.stack import Stack
from bootstats.resampling.resampler import Resampler
from bootstats.resampling.reweighting import Reweighting
from bootstats.resampling.run import Run
from bootstats.resampling.sampler import Resample, Sampler
from bootstats.resampling.schemes import Block, Scheme, SchemeName, Wild, choose
from bootstats.resampling.schemes.wild import usual_weights
from bootstats.resampling.variance import FROM_DRAWS, VarianceRule
from bootstats.resampling.wild_plan import groupings

SHARED = ("case", "wild", "block", "bayesian")


def choose_for_all(method: SchemeName | Scheme | None, models: Sequence[Model]) -> Scheme:
    if method is None:
        own = {choose(None, model).name for model in models}
        method = "block" if "block" in own else "wild" if own == {"wild"} else "case"
    scheme, *_ = [choose(method, model) for model in models]
    if scheme.name not in SHARED:
        raise ValueError(
            f"method={scheme.name!r} takes one fit, and would ignore how several vary "
            "together. Use method='case', 'wild', 'block' or 'bayesian'."
        )
    if isinstance(scheme, Wild) and scheme.weights is None:
        return replace(scheme, weights=usual_weights(min(m.units.groups.count for m in models)))
    if isinstance(scheme, Block):
        if not all(m.units.places is None or (np.diff(m.units.places) > 0).all() for m in models):
            raise ValueError("Blocks need every fit's rows in one time order. Sort the index.")
        return replace(scheme, length=max(scheme.span(m.as_a(Regression)) for m in models))
    return scheme


def along_clusters(schemes: Sequence[Wild], models: Sequence[Model]) -> Wild:
    """One wild scheme from each fit's own, all of which must give the weights to its clusters."""
    if any(groupings(m.units, each.along)[1] for each, m in zip(schemes, models, strict=True)):
        raise ValueError(
            "Several fits vary together through their draws, and draws along rows or subclusters "
            "do not allow for the clusters. Leave out along=, or bootstrap each fit alone."
        )
    return replace(schemes[0], along=None)


def start_all(
    scheme: Scheme, models: Sequence[Model], total: int, seed: int, engine: Engine
) -> list[Run]:
    """The models have the same units, or the same whole, so a seed gives them one resampler."""
    token, runs = uuid.uuid4(), (Run.start(scheme, m, total, seed, engine) for m in models)
    return [replace(run, token=token, fits=(i,)) for i, run in enumerate(runs)]


def joined(runs: Sequence[Run]) -> Run:
    """One run whose coefficients are those of all these."""
    first, stack, rules = runs[0], Stack([run.model for run in runs]), [r.variance for r in runs]
    resampler = replace(first.resampler, units=stack.units)
    sampler = SideBySide(stack, resampler, first.sampler.description, first=first.sampler)
    scored = all(rule.leave_out for rule in rules)
    rule = VarianceRule(
        factor=max(rule.factor for rule in rules),
        df=min(rule.df for rule in rules),
        resolution=min(rule.resolution for rule in rules),
        intervals=("adjusted", *FROM_DRAWS) if scored else FROM_DRAWS,
        leave_out=partial(_leave_out, stack, rules) if scored else None,
    )
    solutions = stack.solutions([run.solutions for run in runs])
    fits = tuple(i for run in runs for i in run.fits)
    return Run(first.scheme, sampler, rule, first.engine, solutions, first.token, fits)


def _leave_out(stack: Stack, rules: Sequence[VarianceRule]) -> Jackknife:
    return stack.leave_out([rule.jackknife for rule in rules if rule.jackknife])


@dataclass(frozen=True, eq=False, kw_only=True)
class SideBySide(Sampler[Stack, Resampler]):
    """It replays the resamples. The members have made the replicates."""

    first: Sampler

    @property
    def perturbs_rows(self) -> bool:
        return self.first.perturbs_rows

    def unit_weights(self, batch: range) -> Array | None:
        return self.resampler.draw(batch) if isinstance(self.first, Reweighting) else None

    def replicate(self, batch: range) -> Solutions:
        raise NotImplementedError

    def resamples(self, batch: range) -> Iterator[Resample]:
        raise NotImplementedError

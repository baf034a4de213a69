"""Tables that look into a result: its Monte Carlo error, and where it differs from zero."""

from collections.abc import Hashable
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from bootstats.core import Array, Purpose
from bootstats.inference import Interval, Normal
from bootstats.inference.efficient import EfficientInference
from bootstats.results.findings import Confidence, Findings

REDRAWS = 50
STAGES = 20


def monte_carlo_error(findings: Findings, asked: Confidence) -> pd.DataFrame:
    """How much the standard errors and limits would vary from seed to seed.

    It resamples the draws themselves, which works for any kind of interval.
    """
    inference, alpha = findings.inference, findings.pointwise_alpha(asked, findings.side)
    method, run = inference.method(asked.method), inference.run
    errors = np.where(np.isnan(inference.errors), np.nan, 0.0)[:, None].repeat(3, axis=1)

    def spread(interval: Any) -> Array:
        rng = run.stream(Purpose.REDRAWS)
        redrawn = (interval.take(rng.integers(0, run.total, run.total)) for _ in range(REDRAWS))
        if isinstance(interval, Normal):
            values = [np.c_[r.reference[0], r.limits(alpha, findings.side)] for r in redrawn]
        else:
            values = [r.limits(alpha, findings.side) for r in redrawn]
        return np.std(values, axis=0, ddof=1)

    def from_levels(interval: Interval, _: Array) -> Array:
        """An inverted test's limit is where a binomial share of the draws meets the level."""
        tails = inference.tails(findings.side)
        deviation = np.sqrt(alpha * (tails - alpha) / run.total)
        step = min(2 * deviation, alpha / 2)
        wider, narrower = (interval.limits(alpha + way * step, findings.side) for way in (-1, 1))
        return np.abs(wider - narrower) * deviation / (2 * step)

    # With instruments, each set takes a search of its own, too long to repeat for every redraw.
    searched = method == "inverted" and isinstance(inference, EfficientInference)
    if not run.resampler.enumerated:
        inference.fill("normal", errors[:, 0], lambda interval, _: spread(interval)[:, 0])
        of_limits = from_levels if searched else lambda interval, _: spread(interval)[:, -2:]
        inference.fill(method, errors[:, 1:], of_limits)
    return pd.DataFrame(errors, findings.labels.index.copy(), ["std_err", "lower", "upper"])


def convergence(findings: Findings, asked: Confidence) -> pd.DataFrame:
    """The limits that the first draws would have given, as more are used: a row a stage."""
    inference, alpha = findings.inference, findings.pointwise_alpha(asked, findings.side)
    method, total = inference.method(asked.method), inference.run.total
    if inference.run.resampler.enumerated:
        raise ValueError("This run holds every pattern of weights, so it has no Monte Carlo error.")
    fewest = min(max(5 / alpha, 50), total / 2)
    counts = np.unique(np.geomspace(fewest, total, STAGES).round()).astype(int)

    def stages(interval: Interval, _: Array) -> Array:
        firsts = (interval.take(np.arange(n)) for n in counts)
        return np.stack([each.limits(alpha, findings.side) for each in firsts], 1)

    limits = findings.table(asked)[:, None, :2].repeat(len(counts), axis=1)
    limits = inference.fill(method, limits, stages).reshape(-1, 2)
    final = monte_carlo_error(findings, asked)[["lower", "upper"]].to_numpy()
    errors = (final[:, None] * np.sqrt(total / counts)[:, None]).reshape(-1, 2)
    rows = np.arange(len(final)).repeat(len(counts))
    return pd.DataFrame({"estimate": inference.estimate[rows]}).assign(
        draws=np.tile(counts, len(final)) * len(findings.source),
        lower=limits[:, 0],
        upper=limits[:, 1],
        lower_error=errors[:, 0],
        upper_error=errors[:, 1],
    )


def regions(findings: Findings, along: Hashable | None, limits: Array) -> pd.DataFrame:
    """Johnson-Neyman regions: the stretches of a moderator where the interval excludes the null."""
    labels = findings.labels
    if along is None:  # the finest numeric grid, whatever the order of the scenarios
        numeric = [name for name in labels.varying if labels.keys[name].dtype.kind in "iuf"]
        along = max(numeric, key=lambda name: labels.keys[name].nunique(), default=None)
    if along is None or labels.column(along).dtype.kind not in "iuf":
        raise ValueError(
            "Johnson-Neyman regions need an effect along a numeric moderator, as from "
            "marginal_effect('x', at={'moderator': np.linspace(low, high, 200)})."
        )
    findings.require_nulls("Johnson-Neyman regions")
    others = [name for name in labels.varying if name != along]
    keys = labels.keys.sort_values(along)
    found = []
    for values, curve in keys.groupby(others, sort=False) if others else [((), keys)]:
        x = curve[along].to_numpy(float)
        gaps = limits[curve.index, :2] - findings.nulls[curve.index, None]
        signs = (gaps[:, 0] > 0).astype(int) - (gaps[:, 1] < 0)
        for sign, run in groupby(range(len(x)), signs.__getitem__):
            if sign:
                points, gap = list(run), gaps[:, int(sign < 0)]
                ends = _crossing(x, gap, points[0], -1), _crossing(x, gap, points[-1], 1)
                found.append((*values, *ends, "positive" if sign > 0 else "negative"))
    return pd.DataFrame(found, columns=[*others, "start", "end", "sign"])


def _crossing(x: Array, gap: Array, inside: int, way: int) -> float:
    """Where a limit crosses the null, between the last point of a region and the next one."""
    outside = inside + way
    if not 0 <= outside < len(x) or not np.isfinite(gap[outside]):
        return x[inside]
    return x[inside] + (x[outside] - x[inside]) * gap[inside] / (gap[inside] - gap[outside])

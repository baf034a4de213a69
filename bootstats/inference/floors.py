"""Which p-values are only bounds, because the draws can give none smaller."""

import numpy as np

from bootstats.core import Array
from bootstats.inference.inference import Inference
from bootstats.inference.intervals import Side
from bootstats.resampling import STUDENTIZED, IntervalName


def at_floor(inference: Inference, method: IntervalName, side: Side, pvalues: Array) -> Array:
    """Of M pointwise p-values. Those read off a t distribution have no floor."""
    if method == "inverted":
        if inference.tails(side) > 1:
            return _none_beyond(inference, "greater", pvalues / 2)
        return _none_beyond(inference, side, pvalues)
    least = 1 / ((~np.isnan(inference.draws)).sum(axis=1) + 1)
    if method in STUDENTIZED:  # a draw may count and yet have no t statistic
        inference.fill(method, least, lambda interval, _: interval.least_pvalue())
    tails = 2 if side == "two-sided" else 1
    out_of_range = 1 / (inference.draws.shape[1] + 1)  # of a null that a function cannot reach
    return _same(pvalues, tails * least) | _same(pvalues, out_of_range)


def joint_at_floor(inference: Inference, pvalue: float) -> bool:
    """Of a Wald test of several quantities."""
    if inference.method(None) == "inverted":
        return bool(_none_beyond(inference, "two-sided", np.array(pvalue)))
    complete = (~np.isnan(inference.draws).any(axis=0)).sum()
    return bool(_same(np.array(pvalue), 1 / (complete + 1)))


def _none_beyond(inference: Inference, side: Side, pvalues: Array) -> Array:
    """Whether a wild p-value lies below the second smallest. Dropped draws raise the smallest."""
    total = inference.run.total
    second = 2 / (total + 1)
    if inference.run.resampler.enumerated:  # the sample is one pattern, and its mirror image two
        second = (3 if side == "two-sided" else 2) / total
    return (pvalues < second) & ~_same(pvalues, second)


def _same(pvalues: Array, floor: Array | float) -> Array:
    return np.isclose(pvalues, floor, rtol=1e-9, atol=0)

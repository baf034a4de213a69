"""What some intervals need beyond the draws: a jackknife, and each replicate's variance.

Each is computed on demand by replaying the run, in time and memory linear in the rows.
"""

import numpy as np
from scipy import linalg

from bootstats.core import Array, blocks
from bootstats.models.base import Model, Regression
from bootstats.models.of_rows import OfRows
from bootstats.quantities import NUDGE, Linear, Quantity
from bootstats.resampling import Points, Studentizing

MOST_AT_ONCE = 32  # quantities whose covariances are held together


def acceleration(quantity: Quantity) -> Array:
    """A sixth of the skewness of the jackknife's influence values, centred within strata."""
    model = quantity.run.model
    units = model.units
    sums = np.zeros((4, units.n_strata, quantity.size))
    for part in blocks(units.groups.count, quantity.size + len(model.params), 2**21):
        influence = quantity.estimate[:, None] - quantity.at(without(model, part))
        members = units.stratum_indicator(part)
        term = np.isfinite(influence).astype(float)
        influence[term == 0] = 0
        for power in range(4):
            sums[power] += members @ term.T
            term *= influence
    count, first, second, third = sums
    mean = first / np.maximum(count, 1)
    squares = (second - mean * first).sum(axis=0)
    cubes = (third - 3 * mean * second + 2 * mean**2 * first).sum(axis=0)
    return np.where(squares > 0, cubes / (6 * squares**1.5), 0)


def without(model: Model, units: slice) -> Points:
    if isinstance(model, OfRows):
        return Points(model.without_each()[units])
    steps = model.as_a(Regression).jackknife(units)
    return Points(model.move(steps), left_out=units, steps=steps)


def _rule(quantity: Quantity) -> Studentizing:
    assert isinstance(quantity.run.variance, Studentizing)  # or it would not offer the interval
    return quantity.run.variance


def sample_errors(quantity: Quantity) -> Array:
    """Delta-method standard errors under the scheme's variance rule. NaN if it is negative."""
    rule, slopes = _rule(quantity), np.nan_to_num(quantity.slopes)
    parts = blocks(len(slopes), cells=MOST_AT_ONCE)
    with np.errstate(all="ignore"):
        variances = [np.diag(rule.sample_covariance(slopes[part])) for part in parts]
        return np.sqrt(np.concatenate(variances))


def replicate_variances(quantity: Quantity, rows: Array) -> Array:
    """The same rule in each replicate, for some rows of a quantity: rows x draws."""
    run = quantity.run
    span, gradients = _gradients(quantity, rows)
    if not len(span):
        return np.zeros((len(rows), run.total))

    def variances(batch: range) -> Array:
        part = slice(batch.start, batch.stop)
        with np.errstate(all="ignore"):
            covariances = _rule(quantity).covariances(batch, run.solutions.params[part], span)
            return ((gradients[part] @ covariances) * gradients[part]).sum(axis=-1).T

    return np.hstack(run.engine.map(variances, run.batches))


def _gradients(quantity: Quantity, rows: Array) -> tuple[Array, Array]:
    """The m directions in which the rows vary, and their slopes along them: draws x rows x m."""
    model, params = quantity.run.model, quantity.run.solutions.params
    slopes = quantity.slopes[rows]
    if isinstance(quantity, Linear):
        span = _span(slopes)
        return span, np.broadcast_to(slopes @ span.T, (len(params), len(rows), len(span)))
    # The gradient turns from one replicate to the next. Some of them show in which directions.
    probes, everywhere = params[: min(2 * model.rank, MOST_AT_ONCE)], np.eye(model.rank)
    span = _span(np.vstack([slopes, *(quantity.slopes_along(everywhere, p)[rows] for p in probes)]))
    step, here = NUDGE * model.step, quantity.at(Points(params))[rows]
    moved = (Points(model.move(step * way[None], params)) for way in span)
    return span, np.array([(quantity.at(points)[rows] - here) / step for points in moved]).T


def _span(vectors: Array) -> Array:
    vectors = np.nan_to_num(vectors, posinf=0, neginf=0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-300
    return linalg.orth(vectors.T, 1e-7).T

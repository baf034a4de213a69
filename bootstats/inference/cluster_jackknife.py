"""Each cluster's leverage, and the estimates without it (MacKinnon, Nielsen and Webb 2023).

With orthonormal columns Q, a cluster's leverage is |Q_g|^2, the trace of its block of the hat
matrix. A quantity with slopes s puts the weights Q s on the outcomes, and a cluster's partial
leverage is its share of their squares.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bootstats.core import Array, Groups, blocks
from bootstats.inference import influence
from bootstats.inference.judging import FEWEST_AVERAGED
from bootstats.models.base import LinearInErrors, Model, Regression, Scored, Solutions
from bootstats.models.linalg.condensed import ClusteredRows
from bootstats.models.linear import LeastSquares
from bootstats.models.stack import Stack
from bootstats.quantities import Quantity
from bootstats.resampling import Points

MOST_REFITTED = 500  # clusters; with more, one step from the fit is close and far quicker
LOST_SHARE = 1e-6  # of a quantity's variance, on directions that the other clusters do not inform


@dataclass(frozen=True, eq=False)
class LeftOut:
    """One way of clustering, with G clusters, and M quantities. What is not known is NaN."""

    way: Groups
    sizes: Array  # G
    leverage: Array  # G
    squares: Array  # M x G: the sums of the squared weights on a cluster's outcomes
    sums: Array  # M x G: the sums of those weights
    lost: Array  # M x G: the part of `squares` that only this cluster can identify
    values: Array  # without each cluster: the parameters, and in the end the quantities. Any x G
    exact: bool  # as against one step from the fit


def left_out(quantity: Quantity, way: int) -> LeftOut:
    """For the first or the second of the run's cluster variables."""
    model = quantity.run.model
    if quantity.refits or not isinstance(model, Regression | Stack):
        groups = model.units.groups
        values = quantity.at(influence.without(model, slice(0, groups.count)))
        return replace(_unknown(model, groups, quantity.size), values=values)
    slopes = np.nan_to_num(quantity.slopes)
    found = _of_stack(model, slopes) if isinstance(model, Stack) else _of_fit(model, way, slopes)
    values, lost = quantity.at(Points(found.values.T)), found.lost
    # An average over many clusters' own effects keeps each of them.
    few = lost.sum(axis=1) ** 2 < FEWEST_AVERAGED * np.square(lost).sum(axis=1)
    unidentified = few[:, None] & (lost > LOST_SHARE * np.vecdot(slopes, slopes)[:, None])
    return replace(found, values=np.where(unidentified, np.nan, values))


def _unknown(model: Model, way: Groups, size: int) -> LeftOut:
    sizes, unknown = np.bincount(way.row_codes, model.units.frequencies), np.full(way.count, np.nan)
    each = np.tile(unknown, (size, 1))
    return LeftOut(way, sizes, unknown, each, each, np.zeros(each.shape), each, True)


def _of_fit(model: Regression, which: int, slopes: Array) -> LeftOut:
    way = model.units.clusters[which]
    found = _unknown(model, way, len(slopes))
    q, rows = model.basis.q, None
    if isinstance(model, Scored):
        q, residuals, rows = model.working_problem()
    lines = way if rows is None else Groups(way.count, way.row_codes[rows])
    if q.shape == (len(lines.row_codes), model.rank):
        scores, hat = model.along_scores(slopes), np.vecdot(q, q)
        parts = [scores[part] for part in blocks(len(scores), len(q))]
        squares = np.vstack([lines.collect(np.square(part @ q.T)) for part in parts])
        leverage = lines.collect(hat + model.effects.hat if model.effects else hat)
        found = replace(found, leverage=leverage, squares=squares)
    if isinstance(model, LinearInErrors):
        found = replace(found, sums=slopes @ way.sum(q, model.root).T)

    exact = isinstance(model, LeastSquares)
    refits = not exact and way is model.units.groups and way.count <= MOST_REFITTED
    if refits or not isinstance(model, Scored):
        fits = _refitted(model)
        ways = [each for each in (fits.lost, fits.diverging) if each is not None]
        unit = (each / (np.linalg.norm(each, axis=1, keepdims=True) + 1e-300) for each in ways)
        lost = sum((np.square(slopes @ each.T) for each in unit), found.lost)
        return replace(found, values=fits.params.T, lost=lost)
    sample = ClusteredRows(q, residuals, [lines], 0, True)
    if rows is None:
        sample = model.clustered_rows([way], 0, True)
    steps = model.along_scores(-lines.sum(sample.q, sample.errors))
    own: Any = sample.leverage
    lost = Groups(way.count, own.owners).sum(np.square(own.lone @ slopes.T)).T
    return replace(found, values=model.move(steps).T, lost=lost, exact=exact)


def _refitted(model: Regression) -> Solutions:
    units = np.arange(model.units.groups.count)
    parts = blocks(len(units), cells=model.largest_batch())
    return Solutions.join([model.fit_weights(1.0 * (units[p, None] != units)) for p in parts])


def _of_stack(stack: Stack, slopes: Array) -> LeftOut:
    """A cluster leaves all the fits at once. Its size and leverage are its largest in any."""
    members = [each.as_a(Regression) for each in stack.members]
    parts = [_of_fit(m, 0, slopes[:, at]) for m, at in zip(members, stack.coordinates, strict=True)]
    count = stack.units.groups.count
    labels, present, values = np.empty(count, object), np.zeros(count, bool), []
    for member, part in zip(members, parts, strict=True):
        at = slice(None) if member.units.whole is None else member.units.places
        labels[at], present[at] = part.way.labels, True
        values.append(member.params[:, None].repeat(count, axis=1))
        values[-1][:, at] = part.values

    def each(name: str) -> Array:
        pairs = zip(members, parts, strict=True)
        return np.array([m.units.in_whole(getattr(part, name))[..., present] for m, part in pairs])

    named = all(part.way.labels is not None for part in parts)
    way = Groups(int(present.sum()), None, parts[0].way.name, labels[present] if named else None)
    largest = (each(name).max(axis=0) for name in ("sizes", "leverage"))
    squares, sums, lost = (each(name).sum(axis=0) for name in ("squares", "sums", "lost"))
    params, exact = np.vstack(values)[:, present], all(part.exact for part in parts)
    return LeftOut(way, next(largest), next(largest), squares, sums * np.nan, lost, params, exact)


def effective_number(shares: Array) -> Array:
    """G / (1 + the squared coefficient of variation of M x G shares), as Carter, Schnepel and
    Steigerwald (2017) define it."""
    return shares.sum(axis=-1) ** 2 / np.square(shares).sum(axis=-1)

"""Decide, for each quantity, which replicates count.

A fit that leaves a direction undetermined has a twin, moved along it, that fits as well. A
quantity is identified where it is the same at both. This holds for any function of the fit.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bootstats.core import Array, moments
from bootstats.models.base import generic_vectors
from bootstats.quantities import Quantity
from bootstats.resampling import Points

FAR = 100  # standard errors along a diverging direction
REMOTE = 2.0**200  # so far that any probability has reached its limit
# In standard errors, what tells a twin from its fit: exactly, after a solve, and in a limit.
EXACT, SOLVED, SETTLED = 1e-7, 1e-6, 1e-2
LONE_SHARE = 0.01  # of a quantity's variance, were the errors independent
LONE_SHARE_OF_AVERAGE = 0.15  # which would make its standard error 8% too small
FEWEST_AVERAGED = 4  # such units, for an average over them to vary


@dataclass(frozen=True, eq=False)
class Judged:
    estimate: Array  # NaN where even the full sample does not identify it
    draws: Array  # M x B: NaN where not identified, infinite where diverging
    lone: Array  # whether it rests on one unit or on separated rows, whose noise no draw shows
    counts: dict[str, Array]  # the replicates that each cause takes from each quantity


def judge(quantity: Quantity) -> Judged:
    run = quantity.run
    with np.errstate(all="ignore"):
        estimate, draws = quantity.estimate, quantity.at(run.draws())
        counts = {}
        collinear = _moves_along(quantity, run.model.null, "collinear")
        if collinear.any() or run.solutions.lost is not None or run.solutions.diverging is not None:
            estimate, draws = np.where(collinear, np.nan, estimate), draws.copy()
            draws[collinear] = np.nan
        if run.solutions.diverging is not None:
            _send_to_limits(quantity, draws, run.solutions.diverging)
        if run.solutions.lost is not None:
            counts["lost"] = _drop_unidentified(quantity, draws, run.solutions.lost)
        if run.solutions.diverging is not None:
            counts["diverging"] = np.isinf(draws).sum(axis=1)
        missing = np.isnan(draws).sum(axis=1) - counts.get("lost", 0)
        failed = np.isnan(run.solutions.params[:, 0]).sum() if missing.any() else 0
        counts |= {
            "failed": np.minimum(missing, failed),
            "undefined": np.maximum(missing - failed, 0),
        }
        counts = {cause: count * ~collinear for cause, count in counts.items()}
        separated = _rests_on_separation(quantity, draws, collinear)
        counts["collinear"] = (collinear & ~separated) * run.total
        counts["separated"] = separated * run.total
        unseen = _moves_along(quantity, run.model.unseen, "unseen") & ~collinear
        counts["absorbed"] = unseen * run.total
        return Judged(estimate, draws, (_lone(quantity) | separated | unseen) & ~collinear, counts)


def _differ(quantity: Quantity, one: Array, other: Array, tolerance: float) -> Array:
    allowed = tolerance * np.nan_to_num(quantity.sensitivity) + 10 * quantity.rounding
    return ~(np.abs(one - other) <= allowed[:, None]) & (one != other) & ~np.isnan(one)


def _moves_along(quantity: Quantity, changes: Array | None, name: str) -> Array:
    """Whether each value depends on some of p x any changes in the parameters."""
    model = quantity.run.model
    if changes is None or not changes.size:
        return np.zeros(quantity.size, bool)
    change = model.step * generic_vectors(changes.shape[1], 2) @ changes.T
    twins = quantity.at(Points(model.shift(model.params, change), name))
    return _differ(quantity, quantity.estimate[:, None], twins, EXACT).sum(axis=1) > 0


def _rests_on_separation(quantity: Quantity, draws: Array, unidentified: Array) -> Array:
    """Rows that are predicted perfectly stay so in every resample, which hides their noise.

    A quantity rests on them if a fit that they cannot rule out moves it by a standard error.
    """
    retreat = quantity.run.model.retreat
    if retreat is None or quantity.refits:
        return np.zeros(quantity.size, bool) if retreat is None else unidentified
    change = np.abs(quantity.at(Points(retreat[None]))[:, 0] - quantity.estimate)
    spread = np.where(unidentified, 0, np.fmax(moments(draws)[1], 0))
    return change > spread + 10 * quantity.rounding


def _twins(
    quantity: Quantity, name: str, directions: Array, distances: tuple[float, ...]
) -> tuple[Array, list[Array]]:
    """The replicates that have a direction, and the values there and at distances along it."""
    run, lengths = quantity.run, np.linalg.norm(directions, axis=1)
    which = np.flatnonzero(lengths > 0)
    steps = run.model.step * directions[which] / lengths[which, None]

    def at(distance: float) -> Array:
        if not distance and not quantity.random:
            return quantity.at(run.draws())[:, which]
        params = run.model.move(distance * steps, run.solutions.params[which])
        return quantity.at(Points(params, f"{name} {distance}", which))

    return which, [at(distance) for distance in (0, *distances)]


def _drop_unidentified(quantity: Quantity, draws: Array, lost: Array) -> Array:
    which, (here, twin) = _twins(quantity, "lost", lost, (1,))
    unidentified = _differ(quantity, here, twin, SOLVED)
    draws[:, which] = np.where(unidentified, np.nan, draws[:, which])
    return unidentified.sum(axis=1)


def _send_to_limits(quantity: Quantity, draws: Array, diverging: Array) -> None:
    """Replace a value by its limit along the diverging direction, which may be infinite."""
    which, (here, far, farther) = _twins(quantity, "diverging", diverging, (FAR, 2 * FAR))
    endless = _differ(quantity, far, farther, SETTLED) & np.isfinite(far) & ~np.isnan(farther)
    if endless.any():  # a probability may still be on its way, but it does arrive
        _, (_, remote, remoter) = _twins(quantity, "diverging", diverging, (REMOTE, REMOTE**2))
        endless &= ~np.isfinite(remote) | _differ(quantity, remote, remoter, SETTLED)
    limit = np.where(endless, np.sign(farther - far) * np.inf, far)
    moves = _differ(quantity, here, far, SETTLED) & ~np.isnan(far)
    if quantity.random:
        moves &= np.isinf(limit)
    draws[:, which] = np.where(moves & ~np.isnan(draws[:, which]), limit, draws[:, which])


def _lone(quantity: Quantity) -> Array:
    run = quantity.run
    hidden = run.variance.by_unit and not quantity.refits
    return rests_on(quantity, run.model.lone_directions() if hidden else [])


def rests_on(quantity: Quantity, lone_directions: Sequence[Array]) -> Array:
    # In orthonormal coordinates a quantity with slopes s has the variance |s|^2, were the errors
    # independent. A direction d that one unit alone informs holds the share (s @ d)^2 / |s|^2.
    lone = np.zeros(quantity.size, bool)
    for directions in lone_directions:
        slopes = quantity.slopes
        shares = np.square(slopes @ directions.T) / np.square(slopes).sum(axis=1)[:, None]
        hidden = shares.sum(axis=1)
        few = hidden**2 < FEWEST_AVERAGED * np.square(shares).sum(axis=1)  # in effect
        if quantity.uses_rows:  # resampled rows do show the noise of many such units
            lone |= few & (hidden > LONE_SHARE_OF_AVERAGE)
        else:
            lone |= hidden > np.where(few, LONE_SHARE, LONE_SHARE_OF_AVERAGE)
    return lone

"""Quantities that are a function of one linear index, as exp(b) is of b, however they were written.

A quantity's gradient gives its index, and its curve is its value as the coefficients move along
that gradient. It is a function of the index if its draws lie on that curve.
"""

from dataclasses import dataclass

import numpy as np

from bootstats.core import Array, blocks, moments
from bootstats.inference.curves import Curves
from bootstats.models.base import Model
from bootstats.quantities import Linear, Quantity

SLACK = 1e-4  # how far from the curve a draw may lie, since gradients are finite differences
CHECKED = 8  # draws
WILD_HORIZON = 8.0  # standard errors


@dataclass(frozen=True, eq=False)
class Indexed:
    """Each row's index and curve, and whether the row is a function of that index alone."""

    index: Linear
    curves: Curves
    holds: Array

    @classmethod
    def of(cls, quantity: Quantity, draws: Array) -> "Indexed":
        run, directions = quantity.run, _gradients(quantity, draws)
        index = Linear.of(run, index_terms(run.model, directions))
        errors, holds = np.empty(quantity.size), np.empty(quantity.size, bool)
        every, horizons = np.arange(quantity.size), np.full(quantity.size, WILD_HORIZON)
        for part in blocks(quantity.size, run.total, 2**20):
            moves = index.terms[part, :-1] @ (run.solutions.params - run.model.params).T
            errors[part] = error = moments(moves)[1]
            steps = directions[part] * error[:, None]
            curves = Curves(quantity, every[part], steps, error, horizons[part])
            holds[part] = (error > 0) & _on_curve(curves, moves / error[:, None], draws[part])
        curves = Curves(quantity, every, directions * errors[:, None], errors, horizons)
        return cls(index, curves, holds)


def index_terms(model: Model, slopes: Array) -> Array:
    """The m x p weights on the parameters that have these m x r slopes."""
    # Coefficients come in any units, so each is scaled before the inverse is taken.
    scale = np.linalg.norm(model.axes, axis=1)
    scale[scale == 0] = np.inf  # a parameter that no step moves gets no weight, not rounding's
    return slopes @ np.linalg.pinv(model.axes / scale[:, None]) / scale


def _gradients(quantity: Quantity, draws: Array) -> Array:
    """Unit gradients at the estimate or, where that is flat, at a draw far from it."""
    slopes, run = np.nan_to_num(quantity.slopes, posinf=0, neginf=0), quantity.run
    for row in np.flatnonzero(~slopes.any(axis=1)):
        gaps = np.nan_to_num(np.abs(draws[row] - quantity.estimate[row]), posinf=0)
        if gaps.any():
            far = run.solutions.params[gaps.argmax()]
            slopes[row] = quantity.slopes_along(np.eye(run.model.rank), far)[row]
    return np.nan_to_num(slopes / np.linalg.norm(slopes, axis=1, keepdims=True))


def _on_curve(curves: Curves, places: Array, draws: Array) -> Array:
    """Try the draws that stand out most from their neighbours along the index."""
    order = places.argsort(axis=1)
    places, draws = (np.take_along_axis(each, order, 1) for each in (places, draws))
    rises = np.diff(draws, prepend=draws[:, :1], append=draws[:, -1:])
    tried = (rises[:, :-1] * rises[:, 1:]).argsort(axis=1)[:, :CHECKED]
    places, draws = (np.take_along_axis(each, tried, 1) for each in (places, draws))
    below, here, above = (curves.at(places + shift) for shift in (-SLACK, 0, SLACK))
    allowed = np.fmax(np.abs(above - here), np.abs(below - here))
    allowed += 10 * curves.quantity.rounding[curves.rows, None]
    return ((np.abs(draws - here) <= allowed) | (draws == here) | np.isnan(draws)).all(axis=1)

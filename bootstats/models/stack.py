"""Several models of the same units, side by side, so that functions of them all are quantities."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg

from bootstats.core import Array, Groups, Units, blocks
from bootstats.models.base import Model, Solutions
from bootstats.models.linalg.jackknife import WEIGHTS_AT_ONCE, Jackknife


def spans(sizes: Sequence[int]) -> list[slice]:
    """Where each of some consecutive parts lies."""
    return [slice(end - size, end) for size, end in zip(sizes, np.cumsum(sizes), strict=True)]


class Stack(Model):
    """Its coordinates are the members', each in its own standard errors."""

    def __init__(self, members: Sequence[Model]) -> None:
        axes = linalg.block_diag(*(each.axes * each.step for each in members))
        null = linalg.block_diag(*(each.null * each.step for each in members))
        params, units = np.concatenate([each.params for each in members]), members[0].units
        super().__init__(params, units.whole or units, axes, null)
        self.members = members
        self.columns = spans([len(each.params) for each in members])
        self.coordinates = spans([each.rank for each in members])
        self.has_range = any(each.has_range for each in members)
        if any(each.unseen is not None for each in members):
            unseen = (m.axes[:, :0] if m.unseen is None else m.unseen * m.step for m in members)
            self.unseen = linalg.block_diag(*unseen)
        if any(each.retreat is not None for each in members):
            self.retreat = np.concatenate(
                [each.params if each.retreat is None else each.retreat for each in members]
            )

    def lone_directions(self) -> Sequence[Array]:
        lone = [np.vstack([np.empty((0, m.rank)), *m.lone_directions()]) for m in self.members]
        return [linalg.block_diag(*lone)] if any(map(len, lone)) else []

    def along_scores(self, slopes: Array) -> Array:
        parts = zip(self.members, self.coordinates, strict=True)
        return np.hstack([each.along_scores(slopes[:, at]) for each, at in parts])

    def shift(self, params: Array, change: Array) -> Array:
        parts = zip(self.members, self.columns, strict=True)
        return np.concatenate([m.shift(params[..., at], change[..., at]) for m, at in parts], -1)

    def solutions(self, fits: Sequence[Solutions]) -> Solutions:
        """The members' fits to the same resamples, as its own."""

        def directions(parts: list[Array | None]) -> Array | None:
            if all(part is None for part in parts):
                return None
            joined = np.zeros((len(fits[0].params), self.rank))
            for part, at in zip(parts, self.coordinates, strict=True):
                if part is not None:
                    joined[:, at] = part / (np.linalg.norm(part, axis=1, keepdims=True) + 1e-300)
            return joined

        lost, diverging = [each.lost for each in fits], [each.diverging for each in fits]
        params = np.hstack([each.params for each in fits])
        return Solutions(params, directions(lost), directions(diverging))

    def leave_out(self, members: Sequence[Jackknife]) -> Jackknife:
        units, empty = self.units, np.empty(0)
        strata = units.strata and Groups(units.n_strata, units.stratum)
        return _Jackknives(empty, empty, units.groups, units.copies, strata, self, members)


@dataclass(frozen=True, eq=False)
class _Jackknives(Jackknife):
    """A unit leaves all the fits at once, so its moves add up."""

    stack: Stack
    members: Sequence[Jackknife]

    @property
    def _parts(self) -> Any:
        return zip(self.members, self.stack.members, self.stack.coordinates, strict=True)

    @cached_property
    def steps(self) -> Array:
        return np.vstack([_in_whole(m.units, j.steps.T) / m.step for j, m, _ in self._parts]).T

    def variances(self, slopes: Array) -> Array:
        parts = [_in_whole(m.units, j.variances(slopes[:, at])) for j, m, at in self._parts]
        return np.sum(parts, axis=0)

    def expectations(self, slopes: Array) -> tuple[Array, Array]:
        parts = blocks(len(slopes), self.units.count, WEIGHTS_AT_ONCE)
        excess, df = np.hstack([self._combined(slopes[part]) for part in parts])
        return excess, df

    def _combined(self, slopes: Array) -> Array:
        # Fit i has the share w of the variance, spread over the units as the unit vector v.
        # 1 / df = |sum of w v / sqrt(df_i)|^2, which is Welch's df where the fits share no units.
        excess, noise = np.zeros(len(slopes)), np.zeros((len(slopes), self.units.count))
        for jackknife, model, at in self._parts:
            shares = np.square(slopes[:, at]).sum(axis=1) / np.square(slopes).sum(axis=1)
            if (used := shares > 0).any():
                own_excess, df = jackknife.expectations(own := slopes[used, at])
                excess[used] += shares[used] * np.where(own_excess > 0, own_excess, 1)
                spread = _in_whole(model.units, jackknife.variances(own)) * np.sqrt(self.counts)
                weights = shares[used] / np.sqrt(df) / np.linalg.norm(spread, axis=1)
                noise[used] += np.nan_to_num(weights)[:, None] * spread
        return np.array([excess, np.fmin(1 / np.vecdot(noise, noise), self.counts.sum() - 1)])


def _in_whole(units: Units, values: Array) -> Array:
    """A member's jackknife covers the whole already, if that is its design."""
    return units.in_whole(values) if units.design is units else values

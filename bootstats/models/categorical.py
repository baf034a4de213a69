"""Outcomes in several categories: multinomial logit and ordered models."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from bootstats.core import Array, Units, product
from bootstats.models.base import Solutions
from bootstats.models.indices import Hessians, MultiIndex
from bootstats.models.latent import Latent, Symmetric
from bootstats.models.linalg.basis import Basis
from bootstats.models.prediction import Cumulative, Softmax

LARGE_INDEX = 60  # below which a sum of exponentials cannot overflow, even in single precision


class Categorical(MultiIndex):
    chosen: Array  # categories x n: which one each row is in

    @cached_property
    def _sizes(self) -> Array:
        return self.units.groups.sum(self.chosen.T)

    def fit_weights(self, weights: Array) -> Solutions:
        # Without one of the categories, the parameters would be those of another model.
        whole = (product(weights, self._sizes) > 0).all(axis=1)
        if whole.all():
            return super().fit_weights(weights)
        none = Solutions(np.full(((~whole).sum(), len(self.params)), np.nan))
        fits = Solutions.join([super().fit_weights(weights[whole]), none]) if whole.any() else none
        order = np.argsort(np.argsort(~whole, kind="stable"))
        ways = (way if way is None else way[order] for way in (fits.lost, fits.diverging))
        return Solutions(fits.params[order], *ways)


class Multinomial(Categorical):
    def __init__(
        self,
        params: Array,
        units: Units,
        exog: Array,
        codes: Array,
        categories: Sequence[Any],
        separated: bool = False,
    ) -> None:
        self.exog, self.codes, self.categories = exog, codes, categories
        self.predictor = Softmax(exog.shape[1], equations=categories[1:], categories=categories)
        self.chosen = np.eye(len(categories))[:, codes]
        basis, sets = Basis.of(exog), len(categories) - 1
        columns = [(slice(j * basis.rank, (j + 1) * basis.rank), basis.q) for j in range(sets)]
        fitted = params.reshape(sets, -1) @ exog.T
        super().__init__(params, units, basis, sets, columns, fitted, separated)

    def at_start(self) -> "Multinomial":
        return Multinomial(0 * self.params, self.units, self.exog, self.codes, self.categories)

    def terms(
        self, indices: Array, rows: slice, curvature: bool
    ) -> tuple[Sequence[Array], Hessians]:
        top = 0.0 if indices.max() < LARGE_INDEX else indices.max(axis=0, initial=0)
        share = np.exp(indices - top if np.ndim(top) else indices)
        share /= sum(share, np.exp(-top, dtype=share.dtype))
        hessians = {}
        for i in range(self.sets * curvature):
            against = -share[i]
            hessians[i, i] = (1 + against) * share[i]
            hessians |= {(i, j): against * share[j] for j in range(i + 1, self.sets)}
        chosen = self.chosen[1:, None, rows].astype(share.dtype)
        return list(np.subtract(chosen, share, out=share)), hessians


class Ordered(Categorical):
    """The likelihood is concave in the cuts, but not in the logs of their gaps.

    So the natural parameters have the later cuts' distances from the first in place of those logs.
    """

    def __init__(
        self,
        params: Array,
        units: Units,
        exog: Array,
        codes: Array,
        categories: Sequence[Any],
        latent: Latent,
        offset: Array | float = 0.0,
        separated: bool = False,
    ) -> None:
        self.exog, self.codes, self.categories, self.latent = exog, codes, categories, latent
        self.width, self.safe_in_single = exog.shape[1], isinstance(latent, Symmetric)
        self.predictor = predictor = Cumulative(self.width, latent, categories=categories)
        self.chosen = np.eye(len(categories))[:, codes]
        basis = Basis.of(np.column_stack([exog, -np.ones(len(exog))]))
        # A row's indices are the cut below it less its linear predictor, and the gap to the cut
        # above. An end category has one cut and no gap.
        self.bounded = np.array([codes > 0, codes < len(categories) - 1])[:, None]
        gap = (self.chosen[1:-1] - self.chosen[2:]) * self.bounded[1]
        columns = [
            (slice(None), np.hstack([-basis.q, self.chosen[2:].T])),
            (slice(basis.rank, None), gap.T),
        ]
        cuts = np.pad(predictor.cuts(params), 1, "edge")
        fitted = np.array(
            [cuts[codes] - exog @ params[: self.width] - offset, np.diff(cuts)[codes]]
        )
        super().__init__(params, units, basis, 1, columns, fitted, separated)
        self.axes = self.natural_axes.copy()
        gaps = np.diff(self.axes[self.width + 1 :], axis=0, prepend=0)
        self.axes[self.width + 1 :] = gaps / np.exp(params[self.width + 1 :, None])

    def natural(self, params: Array) -> Array:
        first, logs = np.split(params, [self.width + 1], axis=-1)
        return np.concatenate([first, np.cumsum(np.exp(logs), axis=-1)], axis=-1)

    def move(self, steps: Array, params: Array | None = None) -> Array:
        return self._along(steps @ self.natural_axes.T, self.params if params is None else params)

    def along(self, change: Array) -> Array:
        return self._along(change, self.params)

    def _along(self, change: Array, params: Array) -> Array:
        first, later = np.split(self.natural(params) + change, [self.width + 1], axis=-1)
        gaps = np.maximum(np.diff(later, prepend=0), 1e-300)
        return np.concatenate([first, np.log(gaps)], axis=-1)

    def at_start(self) -> "Ordered":
        cuts = self.latent.distribution.ppf(np.cumsum(self.chosen.mean(axis=1))[:-1])
        params = np.concatenate([np.zeros(self.width), cuts[:1], np.log(np.diff(cuts))])
        return Ordered(params, self.units, self.exog, self.codes, self.categories, self.latent)

    def terms(
        self, indices: Array, rows: slice, curvature: bool
    ) -> tuple[Sequence[Array], Hessians]:
        bounded = self.bounded[:, :, rows].astype(indices.dtype)
        slopes, hessians = self.latent.terms(indices[0], indices[1], bounded, curvature)
        return slopes, dict(zip([(0, 0), (0, 1), (1, 1)], hessians, strict=curvature))

"""Regression with instruments: the k-class estimators 2SLS, LIML and Fuller's.

With M the instruments' annihilator, they solve X'(I - kappa M)(y - X b) = 0. The model keeps

    instruments = [W Z],  orthonormal: the exogenous regressors, then the excluded instruments;
    outcomes = [Y u],     the p endogenous regressors net of W, then the residuals.

Y is scaled so that its fitted values are the first p columns of Z. So the second stage's design is
orthonormal, and the model's coordinates are the coefficients of W and Y.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bootstats.core import Array, Groups, Units
from bootstats.models.absorbed import Absorbing, demeaned
from bootstats.models.base import Scored, Solutions, generic_vectors
from bootstats.models.linalg.basis import Basis
from bootstats.models.linalg.effects import Effects
from bootstats.models.linalg.gram import Gram
from bootstats.models.linalg.solvers import SINGULAR, Solver
from bootstats.models.linalg.within import Within
from bootstats.models.prediction import Additive

EXOGENOUS = 1e-11  # of a regressor's length: what rounding leaves of one among the instruments
UNRELATED = 1e-10  # the same, of one that the excluded instruments do not explain at all


@dataclass(frozen=True)
class KClass:
    """2SLS by default. `kappa=None` is LIML's, and `fuller` takes alpha / (n - L) off either."""

    kappa: float | None = 1.0
    fuller: float = 0.0

    @property
    def is_2sls(self) -> bool:
        return self == KClass()

    def moments(self, explained: Array, left: Array, df: Any) -> Array:
        """[Y u]'(I - kappa M)[Y u] for b fits, from the parts that Z explains and leaves."""
        excess = liml_excess(explained, left) if self.kappa is None else self.kappa - 1
        return explained - np.reshape(excess - self.fuller / df, (-1, 1, 1)) * left


def liml_excess(explained: Array, left: Array) -> Array:
    """LIML's kappa less one: the smallest root of |explained - x left|, for stacks of matrices."""
    if explained.shape[-1] == 2:  # a x^2 - b x + c = 0
        (e, f, g), (h, i, j) = ((m[:, 0, 0], m[:, 0, 1], m[:, 1, 1]) for m in (explained, left))
        a, b, c = h * j - i * i, e * j + g * h - 2 * f * i, e * g - f * f
        return 2 * c / (b + np.sqrt(np.abs(b * b - 4 * a * c)) + 1e-300)
    # `left` may be singular, as when experience is age less schooling, so whiten by the sum.
    total = explained + left
    scale = np.sqrt(np.abs(np.diagonal(total, axis1=1, axis2=2)))[..., None] + 1e-150
    values, vectors = np.linalg.eigh(total / scale / scale.mT)
    vectors /= scale * np.sqrt(np.maximum(values, SINGULAR))[:, None]
    share = np.linalg.eigvalsh(vectors.mT @ explained @ vectors)[:, 0]
    return share / (1 - share)


def pseudo_inverse(matrices: Array) -> Array:
    """Of a stack of symmetric matrices, which a large fixed kappa can make indefinite."""
    if matrices.shape[-1] == 1:
        return 1 / np.where(np.abs(matrices) > SINGULAR, matrices, np.inf)
    values, vectors = np.linalg.eigh(matrices)
    return vectors / np.where(np.abs(values) > SINGULAR, values, np.inf)[:, None] @ vectors.mT


class Instrumented(Scored):
    influence: Any = None
    gap_cause = (
        "the regressors or the instruments are so ill-conditioned that the library's solver "
        "failed (drop collinear ones, and centre and scale large ones such as years)"
    )

    def __new__(cls, *arrays: Any, factors: Sequence[Groups] = (), **more: Any) -> "Instrumented":
        return super().__new__(AbsorbedInstrumented if factors else cls)

    def __init__(
        self,
        params: Array,
        units: Units,
        exog: Array,
        endog: Array,
        instruments: Array,
        root: Array | None = None,
        *,
        factors: Sequence[Groups] = (),
        estimator: KClass = KClass(),
    ) -> None:
        """The arrays are raw, and `instruments` hold the exogenous regressors too.

        `root` has the roots of the weights, and `factors` the fixed effects to absorb.
        """
        self.exog, self.endog, self.estimator = exog, endog, estimator
        self.predictor = Additive(exog.shape[1], self._errors)
        root = np.ones(len(endog)) if root is None else root
        basis, regressors = self._set_up(exog, instruments, root)
        self.df = units.rows - basis.rank - units.absorbed
        self.first_stage_df = units.rows - self.instruments.shape[1] - units.absorbed
        if self.first_stage_df < 1:
            raise ValueError(
                f"The instruments fit all {units.rows:,} rows exactly, so they leave the "
                "regressors as they are. Use fewer instruments."
            )
        # Starting from the fit's residuals keeps the digits that a large outcome would cost.
        residuals = root * (endog - exog @ params)
        scale = float(np.linalg.norm(residuals)) or 1.0
        columns = np.column_stack([self.instruments, regressors, residuals / scale])
        steps, inverse, _ = self._solve((columns.T @ columns)[..., None], self.first_stage_df)
        gap, self.bread = steps[0] * scale, inverse[0]
        residuals -= basis.q[:, : self.included] @ gap[: self.included]
        residuals -= regressors @ gap[self.included :]
        self.outcomes = np.column_stack([regressors, residuals])
        sigma, length = np.linalg.norm(residuals) / np.sqrt(self.df), np.linalg.norm(root * endog)
        self._solution = params + basis.axes @ gap
        self._gap = float(np.linalg.norm(gap) / (sigma + 1e-10 * length + 1e-300))
        centred = residuals - basis.q @ (basis.q.T @ residuals)  # as 2SLS's are already
        super().__init__(params, units, basis, centred, float(sigma or length or 1.0))

    def _set_up(self, exog: Array, instruments: Array, root: Array) -> tuple[Basis, Array]:
        """The second stage's basis, and Y."""
        every, design = Basis.of(instruments, root).q, exog * root[:, None]
        fitted, lengths = every.T @ design, np.linalg.norm(design, axis=0)
        inside = np.linalg.norm(design - every @ fitted, axis=0) <= EXOGENOUS * lengths
        self.endogenous = endogenous = np.flatnonzero(~inside)
        if not len(endogenous):
            raise ValueError(
                "Every regressor is among the instruments, so this is least squares. Fit it as "
                "such, or take the endogenous regressors out of the instruments."
            )
        own = Basis.of(exog[:, inside], root)
        self.included, count = own.rank, len(endogenous)
        overlap = own.q.T @ every
        excluded = np.linalg.qr(overlap.T, "complete")[0][:, own.rank :]
        turn, triangle = np.linalg.qr(excluded.T @ fitted[:, endogenous], "complete")
        if len(turn) < count or (np.abs(triangle.diagonal()) < UNRELATED * lengths[~inside]).any():
            raise ValueError(
                f"The model is not identified: {len(turn)} excluded instruments do not move its "
                f"{count} endogenous regressors apart. Add instruments, or check that they hold "
                "all the exogenous regressors, and the constant."
            )
        self.instruments = np.hstack([own.q, every @ (excluded @ turn)])
        scaling, means = np.linalg.inv(triangle[:count]), overlap @ fitted[:, endogenous]
        axes, null = (np.zeros((exog.shape[1], n)) for n in (own.rank + count, own.null.shape[1]))
        axes[inside] = np.hstack([own.axes, -own.axes @ means @ scaling])
        axes[endogenous, own.rank :], null[inside] = scaling, own.null
        none = np.zeros(0, int)
        basis = Basis(self.instruments[:, : own.rank + count], axes, null, none, none)
        return basis, (design[:, endogenous] - own.q @ means) @ scaling

    def _solve(self, products: Array, df: Any) -> tuple[Array, Array, Array | None]:
        """From the products of [W Z Y u], m x m x b: steps, Y's bread, and any lost directions."""
        w, size = self.included, self.instruments.shape[1]
        sides = products[size:, :size]
        first, own = Solver(products[:size, :size]), Solver(products[:w, :w])
        slopes = own.solve(sides[:, :w])
        fitted = np.einsum("ikb,jkb->bij", sides, first.solve(sides))
        explained = fitted - np.einsum("ikb,jkb->bij", sides[:, :w], slopes)
        left = products[size:, size:].T - fitted
        moments = self.estimator.moments(explained, left, df + first.nullity)
        inverse = pseudo_inverse(moments[:, :-1, :-1])

        def with_exogenous(start: Array, steps: Array) -> Array:
            return np.hstack([start.T - np.einsum("ikb,bi->bk", slopes[:-1], steps), steps])

        steps = with_exogenous(slopes[-1], (inverse @ moments[:, :-1, -1:])[..., 0])
        if not first.nullity.any():
            return steps, inverse, None
        probe, moved = generic_vectors(steps.shape[1], 1)[0], explained[:, :-1, :-1]
        unmoved = probe[w:] - pseudo_inverse(moved) @ moved @ probe[w:]
        unmoved[np.linalg.norm(unmoved, axis=1) < 1e-4] = 0
        lost = with_exogenous(own.null_part(probe[:w, None].repeat(len(steps), 1)), unmoved)
        return steps, inverse, lost if lost.any() else None

    def solution(self) -> Array:
        return self._solution

    def gap(self) -> float:
        return self._gap

    def along_scores(self, slopes: Array) -> Array:
        return np.hstack([slopes[:, : self.included], slopes[:, self.included :] @ self.bread])

    def jackknife(self, units: slice) -> Array:
        return self.along_scores(super().jackknife(units))

    @property
    def _scale(self) -> float:
        return self.step * np.sqrt(self.df)

    def _columns(self) -> Array:
        residuals = self.outcomes[:, -1] / self._scale
        return np.column_stack([self.instruments, self.outcomes[:, :-1], residuals])

    @cached_property
    def _gram(self) -> Gram:
        return Gram(self._columns(), None, self.units.groups)

    def _products(self, weights: Array) -> Array:
        return self._gram.sums(weights)

    def fit_weights(self, weights: Array) -> Solutions:
        df = self.first_stage_df
        if self.estimator.fuller and self.units.clusters:  # resamples differ in their rows
            df = df + weights @ np.bincount(self.units.groups.row_codes) - self.units.rows
        steps, _, lost = self._solve(self._products(weights), df)
        return Solutions(self.move(steps * self._scale), lost)

    @cached_property
    def first_stage(self) -> Array:
        """Each endogenous regressor's robust F, given the others (Sanderson and Windmeijer 2016).

        NaN where the clusters are too few for the instruments' covariance.
        """
        excluded, units = self.instruments[:, self.included :], self.units
        ways = list(units.clusters or [units.groups])
        ways += [ways[0].crossed(ways[1])] if len(ways) == 2 else []
        # Effects take no degrees of freedom from sums over clusters.
        df = self.first_stage_df + units.absorbed * bool(units.clusters)
        strengths = []
        for column in self.axes[self.endogenous, self.included :] @ self.outcomes[:, :-1].T:
            slopes = excluded.T @ column
            sums = [way.sum(excluded, column - excluded @ slopes) for way in ways]
            terms = zip(sums, (1, 1, -1), strict=False)
            covariance = np.sum([sign * s.T @ s * len(s) / (len(s) - 1) for s, sign in terms], 0)
            values, vectors = np.linalg.eigh(covariance * (units.rows - 1) / df)
            sound = values[0] > SINGULAR * values[-1]
            strengths.append(np.square(slopes @ vectors) @ (1 / values) if sound else np.nan)
        return np.array(strengths) / (excluded.shape[1] - len(self.endogenous) + 1)

    def _errors(self) -> Array:
        residuals = self.outcomes[:, -1]
        return (residuals - residuals.mean()) * np.sqrt(self.units.rows / self.df)


class AbsorbedInstrumented(Absorbing, Instrumented):
    """What `Instrumented` gives when it has factors."""

    def __init__(
        self,
        params: Array,
        units: Units,
        exog: Array,
        endog: Array,
        instruments: Array,
        root: Array | None = None,
        *,
        factors: Sequence[Groups],
        **options: KClass,
    ) -> None:
        effects, width = Effects(factors, root), exog.shape[1]
        within = demeaned(effects, np.column_stack([exog, endog, instruments]))
        arrays = within[:, :width], within[:, width], within[:, width + 1 :]
        units = replace(units, absorbed=effects.rank)
        Instrumented.__init__(self, params[:width], units, *arrays, root, **options)  # type: ignore[arg-type]
        self.endog = endog
        self.absorb(effects, exog, arrays[0], endog - self.outcomes[:, -1] / effects.root)

    def solution(self) -> Array:
        return np.append(self._solution, 0.0)

    @cached_property
    def _within(self) -> Within:
        return Within(self.effects, self._columns(), self.units.groups)

    @property
    def one_by_one(self) -> bool:  # type: ignore[override]
        return not (self._within.additive or self._within.dense)

    def _products(self, weights: Array) -> Array:
        return self._within.products(weights).T

"""Generalised linear models, Logit, Probit and Poisson among them."""

from functools import cached_property
from typing import Any

import numpy as np

from bootstats.core import CACHE_CELLS, Array, Groups, Units, blocks
from bootstats.models.boundary import fit_on_boundary
from bootstats.models.families import Family
from bootstats.models.linalg.basis import Basis
from bootstats.models.linalg.gram import Gram
from bootstats.models.linalg.leverage import inflation
from bootstats.models.linalg.solvers import Solver
from bootstats.models.linear import influence_of_rows
from bootstats.models.newton import CERTAIN, Likelihood
from bootstats.models.prediction import Linked


class GeneralisedLinear(Likelihood):
    def __init__(
        self,
        params: Array,
        units: Units,
        exog: Array,
        endog: Array,
        family: Family,
        offset: Array | float = 0.0,
        prior: Array | float = 1.0,
        scale: float = 1.0,
        separated: bool = False,
    ) -> None:
        """`prior` is the product of the rows' frequencies, variance weights and trials.

        If `separated`, the rows that `params` predict perfectly get no weight.
        """
        self.exog, self.endog, self.family, self.scale = exog, endog, family, scale
        self.offset = offset
        kinds = family.link == "identity", family.name == "Binomial"
        self.predictor = Linked(exog.shape[1], family, scale, *kinds)
        self.fitted = exog @ params + offset
        with np.errstate(all="ignore"):
            slope, curvature = family.terms(self.fitted.copy(), endog, True)
        if not np.isfinite(slope + curvature).all():
            raise ValueError(
                f"Some fitted means lie outside the range of the {family.name} family under the "
                f"{family.link} link, so the fit is not valid. Choose a link that keeps them in."
            )
        prior = np.broadcast_to(prior / scale, endog.shape)
        if separated:
            prior = prior * (curvature > CERTAIN)
        self.prior, self._weighted = prior, bool((prior != 1).any())
        self.root = root = np.sqrt(np.maximum(curvature * prior, 1e-200)) * (prior > 0)
        basis = Basis.of(exog, root)
        # The fitted values ride along as a last column, which every step takes once.
        self._joined = np.empty((basis.rank + 1, len(exog)))
        np.matmul(basis.axes.T, exog.T, out=self._joined[:-1])
        self._joined[-1], self.fitted = self.fitted, self._joined[-1]
        super().__init__(params, units, basis, slope * prior / np.where(prior > 0, root, 1))

    @property
    def columns(self) -> Array:
        """The design in the model's coordinates."""
        return self._joined[:-1].T

    def neutral(self) -> "GeneralisedLinear | None":
        if not self.family.can_separate:
            return None
        data = (self.exog, self.endog, self.family, 0.0, self.prior * self.scale)
        return GeneralisedLinear(0 * self.params, self.units, *data)

    def alone(self, rows: Array, weights: Array) -> tuple["GeneralisedLinear", Array]:
        offset = np.broadcast_to(self.offset, len(self.endog))[rows]
        data = (self.exog[rows], self.endog[rows], self.family, offset, weights * self.prior[rows])
        return GeneralisedLinear(self.params, Units(len(rows)), *data), self.root

    def _carefully(self, weights: Array, nullity: Array) -> tuple[Array, Array]:
        if not self.family.bounds:
            return super()._carefully(weights, nullity)
        drawn = self.units.groups.spread(weights) * self.prior
        return fit_on_boundary(self.family, self._gram, self.fitted, self.endog, drawn)

    def information(self, steps: Array, weights: Array) -> Array:
        _, hessian = self.family.terms(steps @ self.columns.T + self.fitted, self.endog, True)
        hessian = hessian * self.units.groups.spread(weights) * self.prior
        return np.array([(self.columns.T * each) @ self.columns for each in hessian])

    @cached_property
    def _gram(self) -> Gram:
        return Gram(self.columns, self.basis, Groups(self.units.rows), rough=True)

    @cached_property
    def _first_gram(self) -> Gram:
        return Gram(self.basis.q, self.basis, self.units.groups, True, self.residuals)

    def first_derivatives(self, weights: Array) -> tuple[Array, Solver]:
        # At the fit, every replicate is the same weighted least-squares problem.
        solver, sides = self._first_gram.equations(weights)
        return sides.T, solver

    def derivatives(
        self, steps: Array, weights: Array, curvature: bool = True, exact: bool = True
    ) -> tuple[Array, Solver | None]:
        return self._pass(steps, weights, curvature, exact, np.float64)

    def rough_derivatives(
        self, steps: Array, weights: Array, curvature: bool
    ) -> tuple[Array, Solver | None]:
        return self._pass(steps, weights, curvature, False, self._rough_type)

    @cached_property
    def _rough_type(self) -> type:
        return np.float32 if self.family.safe_in_single and self.endog.max() <= 1e3 else np.float64

    def _pass(
        self, steps: Array, weights: Array, curvature: bool, exact: bool, precision: Any
    ) -> tuple[Array, Solver | None]:
        """Go through the rows once, in blocks that stay in cache, at some precision."""
        steps = np.column_stack([steps, np.ones(len(steps))]).astype(precision)
        score = np.zeros((len(weights), self.rank))
        dtype = np.float32 if self._gram.rough and not exact else np.float64
        information = np.empty((len(weights), self.units.rows if curvature else 0), dtype)
        for rows in blocks(self.units.rows, len(weights) * steps.itemsize, 8 * CACHE_CELLS):
            columns = self._joined[:, rows].astype(precision, copy=False)
            endog = self.endog[rows].astype(precision, copy=False)
            slope, hessian = self.family.terms(steps @ columns, endog, curvature)
            drawn = self.units.groups.spread(weights, rows).astype(precision)
            if self._weighted:
                drawn *= self.prior[rows]
            if exact:  # a row that was not drawn may leave the family's range
                slope, hessian = np.where(drawn, slope, 0), np.where(drawn, hessian, 0)
            if curvature:
                np.multiply(drawn, hessian, out=information[:, rows], casting="same_kind")
            drawn *= slope
            score += drawn @ columns[:-1].T.copy()  # twice as quick as the transposed product
        return score, self._gram.factor(information, exact) if curvature else None

    def influence(self, params: Array, weights: Array, directions: Array) -> Array:
        drawn = self.units.groups.spread(weights)
        with np.errstate(all="ignore"):
            terms = self.family.terms(params @ self.exog.T + self.offset, self.endog, True)
            slope, hessian = (np.where(drawn, term * self.prior, 0) for term in terms)
            solver = self._gram.factor(hessian * drawn, exact=True)
            if not self.units.clusters:
                copies = 1 if self.units.copies is None else self.units.copies
                slope *= inflation(self._gram.leverages(solver) * hessian / copies)
            return influence_of_rows(
                solver.along(directions), self.columns, slope, self.units.groups
            )

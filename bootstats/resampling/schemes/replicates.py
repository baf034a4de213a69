"""A survey file's own replicate weights."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bootstats.core import Array, check_flag
from bootstats.models.base import Model, Scored
from bootstats.resampling.resampler import Resampler
from bootstats.resampling.reweighting import Reweighting
from bootstats.resampling.schemes.base import Parts, Scheme
from bootstats.resampling.variance import IntervalName, VarianceRule


@dataclass(frozen=True, eq=False)
class Replicates(Scheme):
    """A survey file's replicate weights: jackknife, BRR, Fay, successive differences or bootstrap.

    Fit the model with the file's main weights.

    Parameters
    ----------
    weights : DataFrame or array, rows x R
        Each replicate's full weights, not factors on the main ones.
    scale : float, or R of them
        The variance is the sum of ``scale * (replicate - estimate) ** 2``. The file's guide has it.
    df : float, optional
        The design's degrees of freedom. By default the rank of the weights, less one.
    mse : bool
        False centres the replicates on their mean, and not on the estimate.

    Examples
    --------
    >>> jackknife = bootstats.Replicates(1 - np.eye(50), scale=49 / 50)
    >>> limits = fit.bootstrap(jackknife).conf_int()
    """

    weights: Any = field(repr=False)
    scale: Any
    df: float | None = None
    mse: bool = True

    name = "replicates"
    draws = "replicate weights"
    changes = "weights"
    needs = Scored
    honours = ("independent", "heteroskedastic")

    def __post_init__(self) -> None:
        if len(shape := np.shape(self.weights)) != 2 or shape[1] < 2:
            raise ValueError(
                f"weights must be a table with a column for each replicate; got the shape {shape}."
            )
        scale = np.asarray(self.scale, float)
        if scale.shape not in ((), shape[1:]) or not ((scale > 0) & np.isfinite(scale)).all():
            raise ValueError(
                f"scale must be a positive number, or one for each of the {shape[1]:,} replicates; "
                f"got {self.scale!r:.80}."
            )
        if self.df is not None and not self.df >= 1:
            raise ValueError(f"df must be at least 1; got {self.df!r}.")
        check_flag("mse", self.mse)

    def objection(self, model: Model) -> str | None:
        if model.units.copies is not None:
            return "needs the main weights as weights or var_weights, not as frequencies"
        return super().objection(model)

    def start(self, model: Scored, total: int, seed: int) -> Parts:
        """By now an adapter has made `weights` the factors on the fit's own rows and weights."""
        assert self.df is not None
        factors = Factors(model.units, self.weights.shape[1], seed, self.weights.T)
        notes = (
            "Errors come from the replicates' scaled squares, and not from their plain spread. A "
            "quantity that some replicate cannot estimate has none.",
        )
        scale = np.broadcast_to(np.asarray(self.scale, float), factors.total)
        rule = ScaledSquares(factor=1, df=self.df, scale=scale, mse=self.mse)
        return Reweighting(model, factors, f"replicate weights, {self.df:g} df", notes), rule


@dataclass(frozen=True, eq=False)
class Factors(Resampler):
    factors: Array

    enumerated = True

    def draw_all(self, batch: range) -> Array:
        return self.factors[batch.start : batch.stop]

    def draw_block(self, rng: np.random.Generator) -> Array:
        return self.factors


@dataclass(frozen=True, eq=False, kw_only=True)
class ScaledSquares(VarianceRule):
    scale: Array
    mse: bool
    intervals: tuple[IntervalName, ...] = ("normal",)

    def deviations(self, draws: Array, estimate: Array) -> Array:
        """The m x R terms whose products sum to the covariance."""
        centre = estimate if self.mse else draws.mean(axis=1)
        return np.where(np.isinf(draws), np.nan, draws - centre[:, None]) * np.sqrt(self.scale)

    def require_draws(self, purpose: str, remedy: str) -> None:
        raise ValueError(
            f"{purpose} needs draws from the estimates' distribution, and replicate weights give "
            "only their variance. Resample the design, with cluster= and strata=."
        )

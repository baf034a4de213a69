"""What a model can do. Each class adds a capability, and a scheme asks for the one it needs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import numpy as np

from bootstats.core import Array, Groups, Units
from bootstats.models.linalg.basis import Basis, has_spikes
from bootstats.models.linalg.condensed import ClusteredRows
from bootstats.models.linalg.effects import Effects
from bootstats.models.linalg.jackknife import Jackknife
from bootstats.models.linalg.leverage import FULL, ClusterLeverage, RowLeverage
from bootstats.models.linalg.solvers import Solver
from bootstats.models.prediction import Predictor

C = TypeVar("C", bound="Model")

# A batch has enough replicates for BLAS, and few enough to fit in memory and to stop promptly.
FEWEST_IN_BATCH, LARGEST_BATCH = 256, 2500
BATCH_WEIGHTS = 2**19
BATCH_EQUATIONS = 2**22  # entries of the normal equations


def generic_vectors(size: int, count: int) -> Array:
    """Fixed vectors in general position: no contrast of coefficients is orthogonal to them."""
    return np.sin(np.arange(1.0, size * count + 1) ** 2 * 1.2345).reshape(count, size)


@dataclass(frozen=True, eq=False)
class Solutions:
    """A batch of b fits. A fit that failed is a row of NaN.

    Where a resample leaves a direction unidentified, `lost` has such a direction, and where the
    likelihood rises for ever, `diverging` has the way up. Both are b x r, zero for sound fits.
    """

    params: Array
    lost: Array | None = None
    diverging: Array | None = None
    _: KW_ONLY
    raised: int = 0  # the fits in which a user's function raised
    traceback: str = ""  # of the first

    @classmethod
    def join(cls, batches: Sequence["Solutions"]) -> "Solutions":
        def stack(parts: list[Array | None]) -> Array | None:
            width = next((part.shape[1] for part in parts if part is not None), None)
            if width is None:
                return None
            return np.concatenate(
                [
                    np.zeros((len(fits.params), width)) if part is None else part
                    for fits, part in zip(batches, parts, strict=True)
                ]
            )

        return cls(
            np.concatenate([fits.params for fits in batches]),
            stack([fits.lost for fits in batches]),
            stack([fits.diverging for fits in batches]),
            raised=sum(fits.raised for fits in batches),
            traceback=next((fits.traceback for fits in batches if fits.raised), ""),
        )


def lost_directions(solver: Solver, rank: int) -> Array | None:
    """One null vector for each singular system of a batch."""
    if not solver.nullity.any():
        return None
    probe = generic_vectors(rank, 1).T
    return solver.null_part(np.broadcast_to(probe, (rank, len(solver.nullity)))).T


@dataclass(frozen=True, eq=False)
class Reported:
    """The uncertainty that the fit itself reports."""

    covariance: Array
    kind: str  # its cov_type
    df: float  # of its reference distribution
    flaw: str | None = None  # why there is nothing to draw from
    root: Array | None = None  # where one is known to more digits than the covariance is

    @property
    def is_classical(self) -> bool:
        return self.kind in ("nonrobust", "naive", "iid", "unadjusted")


class Model:
    """Coefficients with a covariance: enough for parametric draws.

    Models move in r coordinates whose images are the columns of `axes` (p x r). A move of length
    `step` is about one standard error in any direction.
    """

    one_by_one = False  # whether each replicate is a fit of its own
    holds_gil: ClassVar[bool] = True  # whether such fits need processes to run side by side
    has_range: bool = False  # whether some parameter has a range
    reported: Reported | None = None  # None for a model that the user never fitted
    # Under separation: parameters back along the way to infinity, which the data cannot rule out.
    retreat: Array | None = None
    lone: Sequence[Array] = ()
    unseen: Array | None = None  # p x any: changes of the parameters whose noise no draw holds
    effects: Effects | None = None  # fixed effects that have no parameters
    why_no_refits = ""  # for a fit whose class usually has them

    def __init__(
        self, params: Array, units: Units, axes: Array, null: Array, step: float = 1.0
    ) -> None:
        self.params = params
        self.units = units
        self.axes = axes
        self.null = null  # p x any: directions that even the full sample does not identify
        self.step = step
        self.rank = axes.shape[1]

    def as_a(self, capability: type[C]) -> C:
        """This model, where the caller has made sure of a capability."""
        assert isinstance(self, capability)
        return self

    def notes(self) -> tuple[str, ...]:
        """What a summary should say about the fit."""
        return ()

    def why_no_draws(self) -> str | None:
        """Why a normal distribution around the fitted parameters is no model for them."""
        return None

    def variances(self) -> Array:
        """Which parameters are kept above zero, so that no draw could test it."""
        return np.zeros(len(self.params), bool)

    def lone_directions(self) -> Sequence[Array]:
        """For each way of clustering, orthonormal directions that rest on a single unit."""
        return self.lone

    def along_scores(self, slopes: Array) -> Array:
        """From m x r slopes in the coordinates to slopes in the scores."""
        return slopes

    def shift(self, params: Array, change: Array) -> Array:
        """Add a change to coefficients, keeping them valid."""
        return params + change

    def move(self, steps: Array, params: Array | None = None) -> Array:
        """Coefficients after b x r steps from `params`, or from the fitted ones."""
        return self.shift(self.params if params is None else params, steps @ self.axes.T)


class Regression(Model, ABC):
    """A model of rows, which can be refitted under whole counts of them."""

    exog: Array
    predictor: Predictor
    batch_weights = BATCH_WEIGHTS
    # How far a fit may lie from our own solution, and the likely reason if it is farther.
    largest_gap = 0.02
    gap_cause = (
        "the fit did not converge (raise maxiter, or try method='newton' or 'bfgs'), or it used "
        "an option that bootstats cannot see"
    )

    def __init__(
        self, params: Array, units: Units, basis: Basis, residuals: Array, step: float = 1.0
    ) -> None:
        """Row i has the score `basis.q[i] * residuals[i]`."""
        super().__init__(params, units, basis.axes, basis.null, step)
        self.basis = basis
        self.residuals = residuals

    @abstractmethod
    def fit_weights(self, weights: Array) -> Solutions:
        """Fit b resamples, given as b x units multiples of each unit's weight."""

    def alone(self, rows: Array, weights: Array) -> "tuple[Regression, Array] | None":
        """A model of some weighted rows in a basis of their own, and the root weights of ours.

        None if the model has no such form.
        """
        return None

    @cached_property
    def spiky(self) -> bool:
        """Whether weak replicates need a basis of their own: see `models.spikes`."""
        return has_spikes(self.exog)

    def largest_batch(self) -> int:
        levels = len(self.basis.dummies)
        cells = (self.rank - levels + 1) * (self.rank + 1)
        usual = max(self.batch_weights // self.units.groups.count, FEWEST_IN_BATCH)
        return min(usual, BATCH_EQUATIONS // cells + 1, LARGEST_BATCH)

    @cached_property
    def leverages(self) -> list[RowLeverage | ClusterLeverage]:
        """One for each way of clustering, that of the resampled units first."""
        clusters = sorted(self.units.clusters, key=lambda groups: -groups.count)
        by_cluster: list[Any] = [ClusterLeverage(self.basis.q, groups) for groups in clusters]
        return by_cluster or [RowLeverage(self.basis.q, self.units.copies)]

    @cached_property
    def left_out_residuals(self) -> Array:
        return self.leverages[0].inflate(self.residuals[:, None])[:, 0]

    def jackknife(self, units: slice) -> Array:
        """The steps from leaving out each of some units: exact for least squares, else one step."""
        groups, copies = self.units.groups, self.units.copies
        if groups.codes is not None:
            return -(groups.indicator(self.left_out_residuals)[units] @ self.basis.q)
        residuals = self.left_out_residuals[units] / (1 if copies is None else copies[units])
        return -self.basis.q[units] * residuals[:, None]

    def lone_directions(self) -> Sequence[Array]:
        return self._lone

    @cached_property
    def _lone(self) -> Sequence[Array]:
        hat = np.einsum("ij,ij->i", self.basis.q, self.basis.q)
        totals = [np.bincount(groups.row_codes, hat) for groups in self.units.clusters] or [hat]
        if max(total.max() for total in totals) <= FULL:
            return []
        return [leverage.lone for leverage in self.leverages if len(leverage.lone)]

    def solution(self) -> Array:
        """Our own fit to the full sample."""
        return self.fit_weights(self.units.everyone()).params[0]

    @abstractmethod
    def gap(self) -> float:
        """How many standard errors lie between the fitted parameters and our own solution."""

    def diverging(self) -> Array:
        """Which parameters have no finite estimate in the full sample."""
        return np.zeros(len(self.params), bool)


class Scored(Regression):
    """A model that solves score equations. So it takes any weights, and knows each unit's part."""

    @abstractmethod
    def influence(self, params: Array, weights: Array, directions: Array) -> Array:
        """Each unit's influence on m directions (m x r) in b fits: b x m x units.

        A cluster's is first-order. A row's is that of leaving it out, as in HC3. A model that
        has none for its replicates sets this to None, and gets no bootstrap-t.
        """

    def row_sandwiches(self, weights: Array) -> Array | None:
        """For plain rows, b x r x r sums of squared influence, where there is a quick way."""
        return None

    def working_problem(self) -> tuple[Array, Array, Array | None]:
        """The least-squares problem that the model is near its fit: columns and residuals.

        The columns are orthonormal. If a row has several lines in it, each line's row comes last.
        """
        return self.basis.q, self.residuals, None

    def leave_out(self) -> Jackknife:
        groups = self.units.groups
        if (design := self.units.design) is not self.units:
            assert self.units.places is not None
            groups = Groups(design.groups.count, self.units.places[groups.row_codes])
        return self._jackknife(groups, design.strata and Groups(design.n_strata, design.stratum))

    def _jackknife(self, groups: Groups, strata: Groups | None) -> Jackknife:
        q, residuals, rows = self.working_problem()
        if rows is not None:
            groups = Groups(groups.count, groups.row_codes[rows])
        return Jackknife.of(q, residuals, groups, self.units.copies, strata)

    def clustered_rows(self, ways: list[Groups], drawn: int, adjust: bool) -> ClusteredRows:
        """What the wild method needs, where `ways[drawn]` gets the weights."""
        return ClusteredRows(self.basis.q, self.residuals, ways, drawn, adjust)


class LinearInErrors(Scored):
    """A model that moves by `errors @ basis.q` when other whitened errors replace its residuals."""

    sigma: float
    df: float
    root: Array | None  # what whitens the rows, if anything does

    @abstractmethod
    def endog_with(self, errors: Array) -> Array:
        """Outcomes, b x n, that have these whitened errors in place of the residuals."""

    @cached_property
    def adjusted_residuals(self) -> Array:
        """Residuals with the errors' own variance, centred. Rows fitted exactly have none."""
        leverage = RowLeverage(self.basis.q)
        adjusted = (self.residuals * np.sqrt(leverage.factor))[~leverage.full]
        unseen = (self.df + self.units.absorbed) / self.df  # the leverage of absorbed effects
        return (adjusted - adjusted.mean()) * np.sqrt(unseen)


class Countable(Scored):
    """A model of a table of counts, which can be refitted to other counts."""

    cells: Array  # each row's successes and failures, 2 x n, or its events, 1 x n
    trials: Array  # what turns a row's outcome into its count

    @abstractmethod
    def fit_outcomes(self, weights: Array, endog: Array) -> Solutions:
        """Fit b x n other outcomes, with multiples of each row's weight."""


def covariance_root(covariance: Array) -> Array:
    """A square root, found on the correlation scale. Negative eigenvalues count as zero."""
    scale = np.sqrt(np.abs(np.diag(covariance)))
    scale[scale == 0] = 1
    values, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
    # The symmetric root does not depend on the signs that LAPACK gives the eigenvectors.
    return scale[:, None] * (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T

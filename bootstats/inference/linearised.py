"""Quantities to first order: their jackknife, and the linear index that stands in for each."""

from functools import cached_property

import numpy as np
from scipy import linalg

from bootstats.core import CACHE_CELLS, Array, blocks, moments, product
from bootstats.inference.curves import Curves
from bootstats.inference.indexed import index_terms
from bootstats.inference.intervals import t_quantile
from bootstats.quantities import NUDGE, Quantity
from bootstats.resampling import Points

FOLLOWS = 0.99  # the rank correlation with its index, above which a quantity is a function of it
COMPARED = 256  # draws, to measure that
HORIZON = 5e-6  # the tail out to which a curve is searched with care


class Linearised:
    """Some `rows` of a quantity. Where the run has no jackknife, the draws stand in for it."""

    def __init__(self, quantity: Quantity, rows: Array) -> None:
        self.quantity, self.rows, self.run = quantity, rows, quantity.run
        self.jackknife = self.run.variance.jackknife
        self.slopes = np.nan_to_num(quantity.slopes[rows], posinf=0, neginf=0)

    @cached_property
    def _scores(self) -> Array:
        return self.run.model.along_scores(self.slopes)

    @cached_property
    def _own(self) -> Array:
        """How the rows' averages change as each unit leaves them, the fit held: m x units."""
        model, units = self.run.model, slice(0, self.run.model.units.groups.count)
        params = np.broadcast_to(model.params, (units.stop, len(model.params)))
        values = self.quantity.at(Points(params, left_out=units))[self.rows]
        return np.nan_to_num((values - self.quantity.estimate[self.rows, None]) / NUDGE)

    @cached_property
    def _own_in_design(self) -> Array:
        units = self.run.model.units
        return self._own if units.design is units else units.in_whole(self._own)

    @cached_property
    def _expected(self) -> tuple[Array, Array]:
        assert self.jackknife is not None
        excess, df = self.jackknife.expectations(self._scores)
        return np.where(excess > 0, excess, 1), np.nan_to_num(df, nan=self.run.variance.df)

    def _moves(self, part: slice) -> Array:
        """What leaving out each unit does, rid of the jackknife's own excess: m x units."""
        assert self.jackknife is not None
        scores = self._scores[part] / np.sqrt(self._expected[0][part, None])
        moves = self.jackknife.moves(scores)
        if self.quantity.uses_rows:
            moves += self._own_in_design[part]
        return self.jackknife.centred(moves)

    @cached_property
    def _sums(self) -> Array:
        """Of the moves' squares and of their cubes."""
        assert self.jackknife is not None
        sums, copies = np.empty((2, len(self.rows))), self.jackknife.copies
        for part in blocks(len(self.rows), self.jackknife.units.count, CACHE_CELLS):
            moves = self._moves(part)
            weighted = moves if copies is None else moves * copies
            sums[:, part] = np.vecdot(weighted, moves), np.vecdot(weighted * moves, moves)
        return sums

    @cached_property
    def errors(self) -> Array:
        if self.jackknife is None:
            return self.run.variance.factor * moments(self.index_draws(slice(None)))[1]
        return np.sqrt(self._sums[0])

    @property
    def acceleration(self) -> Array:
        return -self._sums[1] / (6 * self._sums[0] ** 1.5)

    @cached_property
    def _row_share(self) -> Array:
        """The share of each variance that is the averaged rows' own, and not the fit's."""
        if self.jackknife is None or not self.quantity.uses_rows:
            return np.zeros(len(self.rows))
        own = self.jackknife.centred(self._own_in_design) ** 2 @ self.jackknife.counts
        return np.fmin(own / self._sums[0], 1)

    @cached_property
    def df(self) -> Array:
        if self.jackknife is None:
            return np.full(len(self.rows), self.run.variance.df)
        return 1 / (
            (1 - self._row_share) / self._expected[1] + self._row_share / self.run.variance.df
        )

    def covariance(self) -> Array:
        assert self.jackknife is not None
        moves = self._moves(slice(None))
        return (moves * self.jackknife.counts) @ moves.T

    def joint_df(self) -> float:
        """Of the Wishart whose entries vary as much as the covariance's do.

        A diagonal entry has the variance 2 / df. Another has that of two quantities' overlap.
        """
        assert self.jackknife is not None
        directions = linalg.polar(self._scores / np.linalg.norm(self._scores, axis=1)[:, None])[0]
        shares = self.jackknife.variances(directions) * np.sqrt(self.jackknife.counts)
        shares /= np.linalg.norm(shares, axis=1, keepdims=True)
        df = self.jackknife.expectations(directions)[1]
        variances = shares @ shares.T / np.sqrt(np.outer(df, df)) + np.diag(1 / df)
        return len(df) * (len(df) + 1) / variances.sum()

    def index_draws(self, which: Array | slice, count: int | None = None) -> Array:
        """The first draws' distances from the estimate, were the quantities linear."""
        run, params = self.run, self.run.solutions.params[:count]
        draws = index_terms(run.model, self.slopes[which]) @ (params - run.model.params).T
        if not self.quantity.uses_rows:
            return draws
        copies = run.model.units.copies
        own = -(self._own[which] * (1 if copies is None else copies)).T

        def of_rows(chunk: Points) -> Array:
            if (weights := run.unit_weights(chunk)) is None:
                return product(run.resampler.draw(chunk.batch), -self._own[which].T).T
            return (product(weights, own) - own.sum(axis=0)).T

        return draws + run.map(of_rows, Points(params, replicates=np.arange(len(params))))

    def follows_index(self, draws: Array) -> Array:
        """Whether each row's draws rise with its index's, as a monotone function's do."""
        draws, index = draws[self.rows, :COMPARED], self.index_draws(slice(None), COMPARED)
        # What is missing or infinite sorts last on both sides.
        ranks = np.where(np.isfinite(draws + index), [draws, index], np.inf)
        ranks = ranks.argsort(kind="stable").argsort()
        size = ranks.shape[-1]
        spearman = 1 - 6 * np.square(ranks[0] - ranks[1]).sum(axis=1) / (size * (size**2 - 1))
        return spearman >= FOLLOWS

    def curves(self) -> Curves:
        """The quantities as the coefficients move with each index, by their covariance with it."""
        steps = self.slopes / np.square(self.slopes).sum(axis=1, keepdims=True)
        if self.jackknife is not None:
            moves, share = self.jackknife.steps, self._row_share[:, None]
            along = self.run.model.along_scores(
                self._scores @ (moves.T * self.jackknife.counts @ moves)
            )
            along /= np.vecdot(along, self.slopes)[:, None]
            steps = np.where(np.isfinite(along), share * steps + (1 - share) * along, steps)
        horizons = -t_quantile(HORIZON, self.df)
        return Curves(self.quantity, self.rows, steps * self.errors[:, None], self.errors, horizons)

"""A least-squares fit as sandwiches see it: through sums of products within clusters."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bootstats.core import Array, Groups, blocks, by_size
from bootstats.models.linalg.jackknife import Jackknife
from bootstats.models.linalg.leverage import ClusterLeverage, RowLeverage

STRETCH = 2**15  # rows


@dataclass(frozen=True, eq=False)
class ClusteredRows:
    q: Array
    residuals: Array
    ways: list[Groups]  # the finest last
    drawn: int  # which of them gets the weights
    adjust: bool  # whether they multiply leave-one-out residuals

    @property
    def groups(self) -> Groups:
        return self.ways[self.drawn]

    @cached_property
    def leverage(self) -> RowLeverage | ClusterLeverage:
        if self.groups.codes is None:
            return RowLeverage(self.q)
        return ClusterLeverage(self.q, self.groups)

    @cached_property
    def errors(self) -> Array:
        """What the weights multiply."""
        return (
            self.leverage.inflate(self.residuals[:, None])[:, 0] if self.adjust else self.residuals
        )

    @cached_property
    def fitted_variances(self) -> tuple[Array, Array]:
        """Of each row's fitted value: under unit errors, and under weights on `errors` by row."""
        parts = list(blocks(len(self.q), self.q.shape[1]))
        middle = sum((self.q[p].T * self.errors[p] ** 2) @ self.q[p] for p in parts)
        noise = np.concatenate([np.vecdot(self.q[p] @ middle, self.q[p]) for p in parts])
        return np.einsum("ij,ij->i", self.q, self.q), noise

    def condensed(self) -> "ClusteredRows":
        """Stand r + 1 rows in for each large cluster, with the same sums of products.

        If [Q_g e_g]'[Q_g e_g] = V diag(s) V', they are diag(sqrt(s)) V'. After this one pass,
        nothing costs time in the number of rows.
        """
        cells, width = self.ways[-1], self.q.shape[1] + 1
        if cells.codes is None:
            return self
        if 2 * cells.count * width > len(self.q):
            return replace(self, q=np.ascontiguousarray(self.q))  # the order that sums are quick in
        length = np.linalg.norm(self.residuals) or 1.0
        sums = np.zeros((cells.count, width, width))
        # A stretch of rows at a time is laid out by rows, so that gathering them stays in cache.
        for part in blocks(len(self.q), cells=max(STRETCH, 8 * width * cells.count)):
            joined = np.empty((part.stop - part.start, width))
            joined[:, :-1], joined[:, -1] = self.q[part], self.residuals[part] / length
            for members, rows in by_size(cells.row_codes[part]):
                own = joined.take(rows, axis=0)
                sums[members] += own.mT @ own
        values, vectors = np.linalg.eigh(sums)
        rows = (vectors * np.sqrt(np.maximum(values, 0))[:, None]).mT.reshape(-1, width)
        ways = [Groups(way.count, cells.pick(way.row_codes).repeat(width)) for way in self.ways]
        return replace(self, q=rows[:, :-1].copy(), residuals=rows[:, -1] * length, ways=ways)

    def leave_out(self) -> Jackknife:
        return Jackknife.of(self.q, self.residuals, self.groups)

    def absorbed_sums(
        self, groups: Groups, columns: Array, residuals: Array
    ) -> Callable[[Array], Array] | None:
        """The like of `fitted_sums` for absorbed effects, from the multipliers of `residuals`."""
        return None

    def fitted_sums(self, groups: Groups, columns: Array) -> Callable[[Array], Array]:
        """A function from b steps to each group's sum of n x m `columns` times fitted values."""
        if groups.codes is None:
            return lambda steps: (steps @ self.q.T)[:, None] * columns.T
        table = hat_sums(self.q, groups, columns)
        return lambda steps: (steps @ table).reshape(len(steps), -1, groups.count)


def hat_sums(q: Array, groups: Groups, columns: Array) -> Array:
    """Each group's products of `q` with m columns: r x (m * groups)."""
    return np.concatenate([groups.sum(q, column) for column in columns.T]).T

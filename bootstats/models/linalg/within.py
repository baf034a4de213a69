"""Cross products of some columns net of fixed effects, for each resample of a batch.

Under the weights W they are X'W X - X'W D (D'W D)^+ D'W X, where D holds the dummies.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse

from bootstats.core import Array, Groups, blocks
from bootstats.models.linalg.effects import Effects
from bootstats.models.linalg.gram import LARGEST_TABLE, Gram

RIDGE = 1e-14  # for levels that a resample loses. The equations are consistent, so it moves no fit
CELLS_PER_ROW = 32  # of a resample's dense equations, past which each gets sparse ones of its own
MOST_FACTORED_ANEW = 300  # levels, past which iterating is quicker for a single solve
CELLS_AT_ONCE = 2**18

Solve = Callable[[Array], Array]


class Within:
    def __init__(self, effects: Effects, columns: Array, groups: Groups) -> None:
        """`columns` are times `effects.root`, and `groups` are what gets the weights."""
        self.effects, self.columns, self.groups = effects, columns, groups
        self.first, self.levels = effects.first.count, effects.dummies.shape[1]
        self.others = self.levels - self.first
        self.width = self.others + columns.shape[1]
        self.dense = self.levels * self.width <= CELLS_PER_ROW * len(columns) + 2**16
        table = groups.count * (effects.axes.shape[1] + columns.shape[1]) ** 2
        self.additive = effects.factored and table <= LARGEST_TABLE and effects.nested(groups)

    def parts(self, count: int) -> list[slice]:
        """Pieces of a batch, whose `equations` stay in cache."""
        return list(blocks(count, self.levels * self.width, CELLS_AT_ONCE))

    def products(self, weights: Array) -> Array:
        """b x m x m, for columns that are orthogonal to the effects in the sample itself."""
        if self.additive:
            table = self._group_table
            parts = blocks(len(weights), table[0].size, CELLS_AT_ONCE)
            size = self.effects.axes.shape[1]
            return np.concatenate([_net(np.tensordot(weights[p], table, 1), size) for p in parts])
        products = self.totals(weights)
        for part in self.parts(len(weights)):
            if self.dense:
                products[part] += _net(self._without_first(weights[part])[0], self.others)
            else:
                solve, sides = self.equations(weights[part])
                products[part] -= sides.mT @ solve(sides)
        return products

    def totals(self, weights: Array) -> Array:
        """X'W X: b x m x m."""
        return self._gram.sums(weights).T

    def equations(self, weights: Array) -> tuple[Solve, Array]:
        """A function that solves D'W D for b x levels x any sides, and the sides D'W X."""
        if not self.dense:
            return self._one_by_one(self.groups.spread(weights).astype(float))
        first, others = self.first, self.others
        left, means, roots, sides = self._without_first(weights)
        overlap = means[..., :others]

        def solve(sides: Array) -> Array:
            own = sides[:, :first] * roots
            rest = _solve(left[:, :others, :others], sides[:, first:] - overlap.mT @ own)
            return np.concatenate([(own - overlap @ rest) * roots, rest], axis=1)

        return solve, sides

    def _without_first(self, weights: Array) -> tuple[Array, Array, Array, Array]:
        """The products of [O X] net of the first factor F, but for X'W X itself.

        Then N^(-1/2) F'W [O X] and N^(-1/2), where N = F'W F, and last the sides.
        """
        first, others = self.first, self.others
        sums = self._level_table @ np.ascontiguousarray(weights.T, float)
        sizes, sums = (
            sums[:first].T[..., None],
            sums[first:].T.reshape(len(weights), self.levels, -1),
        )
        roots = (sizes > 0) / np.sqrt(np.maximum(sizes, 1e-300))
        means = np.multiply(sums[:, :first], roots, order="C")
        left = means.mT @ means
        np.negative(left, out=left)
        left[:, :others] += sums[:, first:]
        return left, means, roots, sums[:, :, others:]

    def _one_by_one(self, weights: Array) -> tuple[Solve, Array]:
        sample = self.effects
        own = [
            Effects(sample.factors, sample.root * np.sqrt(w), MOST_FACTORED_ANEW) for w in weights
        ]
        scales = [(each.scale / sample.scale)[:, None] for each in own]

        def solve(sides: Array) -> Array:
            each = zip(own, scales, sides, strict=True)
            return np.array([scale * effects.solve(scale * side) for effects, scale, side in each])

        return solve, np.array([sample.dummies.T @ (self.columns * w[:, None]) for w in weights])

    @cached_property
    def _gram(self) -> Gram:
        return Gram(self.columns, None, self.groups)

    @cached_property
    def _group_table(self) -> Array:
        """A level within one group has the same means under any weights, so products add up."""
        width = self.effects.axes.shape[1] + self.columns.shape[1]
        table = np.zeros((self.groups.count, width, width))
        for members, _, joined in self.effects.pieces(self.groups, self.columns):
            table[members] = joined.mT @ joined
        return table

    @cached_property
    def _level_table(self) -> sparse.csr_array:
        """From the groups' weights to the first factor's sizes, and to D'W [O X]."""
        levels, values, rows = self.effects.levels, self.effects.values, len(self.columns)
        columns = np.arange(self.others, self.width)
        places = np.hstack([levels[:, 1:] - self.first, np.tile(columns, (rows, 1))])
        cells = self.first + levels[:, :, None] * self.width + places[:, None]
        products = values[:, :, None] * np.hstack([values[:, 1:], self.columns])[:, None]
        cells = np.hstack([levels[:, :1], cells.reshape(rows, -1)])
        products = np.hstack([values[:, :1] ** 2, products.reshape(rows, -1)])
        where = cells.ravel(), self.groups.row_codes.repeat(cells.shape[1])
        shape = self.first + self.levels * self.width, self.groups.count
        return sparse.csr_array((products.ravel(), where), shape)


def _net(products: Array, size: int) -> Array:
    """Partial out the first columns of b x m x m products, of which it reads the upper blocks."""
    sides = products[:, :size, size:]
    return products[:, size:, size:] - sides.mT @ _solve(products[:, :size, :size], sides)


def _solve(matrices: Array, sides: Array) -> Array:
    return np.linalg.solve(matrices + RIDGE * np.eye(matrices.shape[-1]), sides)

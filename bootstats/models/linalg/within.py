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
CELLS_AT_ONCE = 2**19

Solve = Callable[[Array], Array]


class Within:
    def __init__(self, effects: Effects, columns: Array, groups: Groups) -> None:
        """`columns` are times `effects.root`, and `groups` are what gets the weights."""
        self.effects, self.columns, self.groups = effects, columns, groups
        self.first, self.levels = effects.first.count, effects.dummies.shape[1]
        self.width = self.levels - self.first + columns.shape[1]
        self.dense = self.levels * self.width <= CELLS_PER_ROW * len(columns) + 2**16
        table = groups.count * (effects.axes.shape[1] + columns.shape[1]) ** 2
        self.additive = effects.factored and table <= LARGEST_TABLE and effects.nested(groups)

    def parts(self, count: int) -> list[slice]:
        """Pieces of a batch, whose `equations` stay in cache."""
        return list(blocks(count, self.levels * self.width, CELLS_AT_ONCE))

    def products(self, weights: Array) -> Array:
        """b x m x m, for columns that are orthogonal to the effects in the sample itself."""
        if self.additive:
            size, table = self.effects.axes.shape[1], self._group_table
            pieces = []
            for part in blocks(len(weights), table[0].size, CELLS_AT_ONCE):
                sums = np.tensordot(weights[part], table, 1)
                sides = sums[:, :size, size:]
                explained = sides.mT @ _solve(sums[:, :size, :size], sides)
                pieces.append(sums[:, size:, size:] - explained)
            return np.concatenate(pieces)
        products = self.totals(weights)
        for part in self.parts(len(weights)):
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
        first, others = self.first, self.levels - self.first
        sums = np.ascontiguousarray((self._level_table @ np.ascontiguousarray(weights.T, float)).T)
        sizes, sums = sums[:, :first, None], sums[:, first:].reshape(len(sums), self.levels, -1)
        inverse, overlap = (sizes > 0) / np.where(sizes > 0, sizes, 1), sums[:, :first, :others]
        slopes = overlap * inverse
        schur = sums[:, first:, :others] - overlap.mT @ slopes

        def solve(sides: Array) -> Array:
            rest = _solve(schur, sides[:, first:] - slopes.mT @ sides[:, :first])
            return np.concatenate([sides[:, :first] * inverse - slopes @ rest, rest], axis=1)

        return solve, sums[:, :, others:]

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
        columns = np.arange(self.width - self.columns.shape[1], self.width)
        places = np.hstack([levels[:, 1:] - self.first, np.tile(columns, (rows, 1))])
        cells = self.first + levels[:, :, None] * self.width + places[:, None]
        products = values[:, :, None] * np.hstack([values[:, 1:], self.columns])[:, None]
        cells = np.hstack([levels[:, :1], cells.reshape(rows, -1)])
        products = np.hstack([values[:, :1] ** 2, products.reshape(rows, -1)])
        where = cells.ravel(), self.groups.row_codes.repeat(cells.shape[1])
        shape = self.first + self.levels * self.width, self.groups.count
        return sparse.csr_array((products.ravel(), where), shape)


def _solve(matrices: Array, sides: Array) -> Array:
    return np.linalg.solve(matrices + RIDGE * np.eye(matrices.shape[-1]), sides)

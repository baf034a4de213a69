"""Weighted normal equations for a batch of resamples, as one matrix product."""

from functools import cached_property

import numpy as np
from scipy import sparse

from bootstats.core import CACHE_CELLS, Array, Groups, blocks, by_size
from bootstats.models.linalg.basis import Basis
from bootstats.models.linalg.solvers import AbsorbingSolver, Solver

LARGEST_TABLE = 2**23  # cells (64 MB) that are kept; a larger table is made anew in pieces
WIDEST_TABLE = 128  # columns, past which one product a replicate beats a table of r^2 / 2 rows
PIECE_CELLS = 4 * CACHE_CELLS  # long enough for a matrix product to reach its speed


class Gram:
    """Sums of the rows' outer products, with one weight for each group of rows.

    Q'W_b Q = sum_g w_bg T_g, where T_g = sum_(i in g) q_i q_i'. With the lower triangle of each
    T_g as a column of one table, a batch is `table @ weights.T`, and a replicate costs time in
    the number of groups and not of rows.
    """

    def __init__(
        self,
        columns: Array,
        basis: Basis | None,
        groups: Groups,
        rough: bool = False,
        residuals: Array | None = None,
    ) -> None:
        """`columns` is laid out like `basis.q`, if given. A `rough` table is in single precision.

        `residuals` ride along as one more column, which gives the right-hand sides for free.
        """
        self.levels = len(basis.dummies) if basis else 0
        self.columns, self.groups = columns, groups
        self.residuals = np.empty((0, len(columns))) if residuals is None else residuals[None]
        self.scale = float(np.abs(self.residuals).max(initial=0)) or 1.0  # against overflow
        self.width = columns.shape[1] - self.levels  # the columns that are not absorbed
        self.span = self.width + len(self.residuals)
        self.packed = self.span * (self.span + 1) // 2
        self.rough = rough and not self.levels
        self.cross = self._cross_table(basis.level) if basis and self.levels else None
        kept = self.packed * groups.count <= LARGEST_TABLE * (2 if self.rough else 1)
        self.table = self._group_table() if kept else None

    def factor(self, weights: Array, exact: bool = False) -> Solver:
        """Factor the normal equations under b x groups weights."""
        return self.equations(weights, exact)[0]

    def sums(self, weights: Array) -> Array:
        """The sums themselves, where no dummies are absorbed: r x r x b."""
        return self._sums(weights, np.float64)

    def equations(self, weights: Array, exact: bool = False) -> tuple[Solver, Array]:
        """The factored equations and, given residuals, their r x b right-hand sides."""
        width, rough = self.width, self.rough and not exact
        sums = self._sums(weights, np.float32 if rough else np.float64)
        matrices, sides = sums[:width, :width], sums[-1:, :width].reshape(-1, len(weights))
        if self.cross is None:

            def in_double(which: Array) -> Array:
                return self._sums(weights[which], np.float64)[:width, :width]

            return Solver(matrices, in_double if rough else None), sides * self.scale
        cross = self.cross @ np.ascontiguousarray(weights.T, float)
        cross = cross.reshape(self.levels, self.span + 1, -1)
        overlap = cross[:, 1 : width + 1].transpose(2, 0, 1).copy()
        solver = AbsorbingSolver(cross[:, 0], overlap, matrices)
        return solver, np.vstack([cross[:, -1], sides]) * self.scale

    def leverages(self, solver: Solver) -> Array:
        """h_bi = q_i' (Q'W_b Q)^-1 q_i, the leverage of one copy of each row: b x n."""
        columns, inverses = self.columns, solver.along(np.eye(self.levels + self.width))
        if self.levels or self.width > WIDEST_TABLE:
            return np.array([np.einsum("ij,ij->i", columns @ each, columns) for each in inverses])
        row, column = np.tril_indices(self.width)
        packed = inverses[:, row, column] * np.where(row == column, 1, 2)
        if self.table is not None and self.groups.codes is None and not self.rough:
            return packed @ self.table[: len(row)]
        parts = blocks(len(columns), self.packed, PIECE_CELLS)
        return np.hstack([packed @ _outer(columns[part].T) for part in parts])

    def _dense(self, rows: slice | Array, dtype: type = np.float64) -> Array:
        """Some rows of the columns that are not absorbed, and of the residuals: span x m."""
        parts = [self.columns.T[self.levels :, rows], self.residuals[:, rows] / self.scale]
        return np.concatenate(parts, dtype=dtype)

    def _sums(self, weights: Array, dtype: type) -> Array:
        table = self.table if self.table is not None and self.table.dtype == dtype else None
        if table is None and self.width > WIDEST_TABLE:
            return np.stack([self._sum_of_drawn_rows(row, dtype) for row in weights], axis=-1)
        total = np.zeros((self.packed, len(weights)))
        count = len(self.columns) if table is None else table.shape[1]
        height = max(min(len(weights), 256), 0 if table is not None else min(self.packed, 512))
        for part in blocks(count, height, PIECE_CELLS):
            if table is None:
                outer, block = _outer(self._dense(part, dtype)), self.groups.spread(weights, part)
            else:
                outer, block = table[:, part], weights[:, part]
            total += outer @ block.astype(dtype, copy=False).T
        return total[self._unpack]

    def _sum_of_drawn_rows(self, weights: Array, dtype: type) -> Array:
        weights = self.groups.spread(weights).astype(dtype)
        drawn = np.flatnonzero(weights)
        rows = self._dense(drawn, dtype)
        rows *= np.sqrt(weights[drawn])
        return (rows @ rows.T).astype(float)

    @cached_property
    def _unpack(self) -> Array:
        row, column = np.indices((self.span, self.span))
        larger = np.maximum(row, column)
        return larger * (larger + 1) // 2 + np.minimum(row, column)

    def _group_table(self) -> Array:
        dtype = np.float32 if self.rough else np.float64
        if self.groups.codes is None:
            return _outer(self._dense(slice(None), dtype))
        table = np.empty((self.packed, self.groups.count), dtype)
        row, column = np.tril_indices(self.span)
        for members, rows in by_size(self.groups.codes):
            for part in blocks(len(rows), self.span * max(self.span, rows.shape[1]), 2**21):
                dense = self._dense(rows[part].ravel()).reshape(self.span, *rows[part].shape)
                dense = dense.transpose(1, 0, 2)
                table[:, members[part]] = (dense @ dense.mT)[:, row, column].T
        return table

    def _cross_table(self, level: Array) -> sparse.csr_array:
        """Each dummy's products with itself and with the other columns, by group."""
        rows, span = len(self.columns), self.span + 1
        value = self.columns[np.arange(rows), level]
        values = (np.vstack([value, self._dense(slice(None))]) * value).T.ravel()
        cells = (level[:, None] * span + np.arange(span)).ravel()
        groups = np.repeat(self.groups.row_codes, span)
        return sparse.csr_array((values, (cells, groups)), (self.levels * span, self.groups.count))


def _outer(columns: Array) -> Array:
    """The lower triangles of the outer products of a d x m array's columns."""
    table = np.empty((len(columns) * (len(columns) + 1) // 2, columns.shape[1]), columns.dtype)
    for j, column in enumerate(columns):
        np.multiply(columns[: j + 1], column, out=table[j * (j + 1) // 2 :][: j + 1])
    return table

"""Fixed effects as factor codes: least squares on their dummies, which are never made dense.

The largest factor's dummies F are orthonormal as they stand. The others', O, leave the Schur
complement S = O'O - O'F F'O. With T'S T = I, the columns Z = (O - F F'O) T complete an orthonormal
basis [F Z]. So the effects' projection is F F' + Z Z'.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, sparse
from scipy.sparse.linalg import aslinearoperator, cg

from bootstats.core import Array, Groups, blocks, by_size

REDUNDANT = 1e-10  # the share of a dummy that the others leave, below which it adds nothing
# Past these, S is not factored: the levels of O, rows x levels^2, and the cells of T and F'O T.
MOST_FACTORED, MOST_WORK, LARGEST_FACTOR = 3000, 2e11, 2**25
EXPLAINED = 1e-10  # of a column's length: what rounding leaves of one that the effects explain
PIECE_CELLS = 2**19


class Effects:
    def __init__(
        self, factors: Sequence[Groups], root: Array | None = None, most: int = MOST_FACTORED
    ) -> None:
        """`root` multiplies each row. Other factors with `most` levels in all are factored."""
        self.factors = sorted(factors, key=lambda factor: -factor.count)
        self.first, rows = self.factors[0], len(factors[0].row_codes)
        self.root = np.ones(rows) if root is None else root
        sizes = np.concatenate(
            [np.bincount(f.row_codes, self.root**2, f.count) for f in self.factors]
        )
        self.scale = (sizes > 0) / np.sqrt(np.where(sizes > 0, sizes, 1))
        starts = np.cumsum([0, *(factor.count for factor in self.factors)])
        # rows x factors: each row's dummies, and their values when they have unit length
        self.levels = np.column_stack([f.row_codes for f in self.factors]) + starts[:-1]
        self.values = self.root[:, None] * self.scale[self.levels]
        self.dummies = _sparse_rows(self.values, self.levels, starts[-1])

        first, others = self.first.count, starts[-1] - self.first.count
        products = _sparse_rows(self.values[:, 1:], self.levels[:, 1:] - first, others).T.tocsr()
        products = products @ self.dummies
        self._overlap, self._inner = products[:, :first], products[:, first:]  # O'F and O'O
        self.factored = (
            others <= most and rows * others**2 <= MOST_WORK and first * others <= LARGEST_FACTOR
        )
        # Z = dummies @ axes. It is left out where S is too large, and solves then iterate.
        self.axes = self._factor() if self.factored and others else np.zeros((starts[-1], 0))
        self.unfactored = 0 if self.factored else others - len(factors) + 1  # at most
        self.rank = int(np.count_nonzero(sizes[:first]) + self.axes.shape[1] + self.unfactored)
        self._known_cells: dict[Groups, tuple[int, Array, tuple[Array, Array]]] = {}

    def _factor(self) -> Array:
        overlap = self._overlap
        if 20 * overlap.nnz > np.prod(overlap.shape):  # where a dense product is the quicker
            overlap = overlap.toarray()
        schur = self._inner.toarray() - overlap @ overlap.T
        upper, pivots, rank, _ = linalg.lapack.dpstrf(schur, tol=REDUNDANT)
        rank *= schur.diagonal().max() > REDUNDANT  # LAPACK takes any positive first pivot
        whitener = np.zeros((len(schur), rank))
        whitener[pivots[:rank] - 1] = linalg.solve_triangular(upper[:rank, :rank], np.eye(rank))
        return np.vstack([-(overlap.T @ whitener), whitener])

    def solve(self, sums: Array) -> Array:
        """The dummies' coefficients, from their levels x m products with some columns."""
        first = self.first.count
        coefficients = self.axes @ (self.axes.T @ sums)
        coefficients[:first] += sums[:first]
        if not self.factored:
            rest = np.column_stack([self._iterate(column) for column in sums.T])
            coefficients += np.vstack([-(self._overlap.T @ rest), rest])
        return coefficients

    def _iterate(self, sums: Array) -> Array:
        first, overlap = self.first.count, aslinearoperator(self._overlap)
        # The ridge lets it end on sums that are all rounding error, and so have no exact solution.
        inner = self._inner + 1e-13 * sparse.eye_array(self._inner.shape[0])
        schur = aslinearoperator(inner) - overlap @ overlap.T
        side, floor = sums[first:] - overlap @ sums[:first], 1e-12 * np.linalg.norm(sums)
        solution, unfinished = cg(schur, side, rtol=0, atol=floor + 1e-300)
        if unfinished:
            raise ValueError(
                "The fixed effects are too weakly connected to be absorbed. Drop the levels that "
                "few rows link to the rest, or one of the factors, and refit."
            )
        return solution

    def project(self, columns: Array) -> Array:
        """The part of n x m columns, already times `root`, that the effects explain."""
        return self.dummies @ self.solve(self.dummies.T @ columns)

    def nested(self, groups: Groups) -> bool:
        """Whether each level of the largest factor lies in a single group."""
        return groups.codes is not None and self.first.within(groups)

    @cached_property
    def hat(self) -> Array:
        """Each row's leverage on the effects."""
        parts = blocks(len(self.root), self.axes.shape[1], PIECE_CELLS)
        pieces = (self.dummies[part] @ self.axes for part in parts)
        return self.values[:, 0] ** 2 + np.concatenate([np.vecdot(z, z) for z in pieces])

    def pieces(self, groups: Groups, columns: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Some groups of one size at a time: which they are, their rows, and [Z columns] there."""
        width = self.axes.shape[1]
        for members, rows in by_size(groups.row_codes):
            for part in blocks(len(rows), rows.shape[1] * (width + columns.shape[1]), PIECE_CELLS):
                flat = rows[part].ravel()
                joined = np.hstack([self.dummies[flat] @ self.axes, columns.take(flat, axis=0)])
                yield members[part], rows[part], joined.reshape(*rows[part].shape, joined.shape[1])

    def coordinates(self, groups: Groups, values: Array) -> list[Any]:
        """Each group's part of a column, in the basis [F Z]: groups x levels, in two blocks.

        The column must be orthogonal to the dummies that lie within one group.
        """
        start, cells, places = self._cells(groups)
        sums = np.bincount(cells, (self.values[:, start:] * values[:, None]).ravel())
        sums = sparse.csr_array((sums, places), (groups.count, len(self.axes)), float)
        if groups.count * self.axes.shape[1] <= LARGEST_FACTOR:
            rest = sums @ self.axes
        else:
            rest = aslinearoperator(sums) @ aslinearoperator(self.axes)
        return [None if start else sums[:, : self.first.count], rest]

    def _cells(self, groups: Groups) -> tuple[int, Array, tuple[Array, Array]]:
        """The first factor that matters, each row's cells of groups x levels, and their places."""
        if groups not in self._known_cells:
            start, width = int(self.nested(groups)), len(self.axes)
            keys = groups.row_codes[:, None] * width + self.levels[:, start:]
            cells, keys = pd.factorize(keys.ravel())
            self._known_cells[groups] = start, cells, np.divmod(keys, width)
        return self._known_cells[groups]


def demeaned(effects: Effects, columns: Array) -> Array:
    """n x m columns less their weighted least-squares fit on the effects."""
    root = effects.root[:, None]
    within = columns * root
    before = np.einsum("ij,ij->j", within, within)
    within -= effects.project(within)
    within[:, np.einsum("ij,ij->j", within, within) <= EXPLAINED**2 * before] = 0
    within /= root
    return within


def crossing(source: list[Any], target: list[Any]) -> Callable[[Array], Array]:
    """From b x groups multipliers of one column, to the groups' products of another with the
    projection of that. The two columns are given by their `Effects.coordinates`."""
    pairs = [(s, t) for s, t in zip(source, target, strict=True) if s is not None and t is not None]
    count, (size, _) = source[1].shape[0], target[1].shape

    def apply(multipliers: Array) -> Array:
        return reduce(np.add, (taken @ (given.T @ multipliers.T) for given, taken in pairs)).T

    if len(pairs) == 1 or count * size > 10 * pairs[0][0].nnz:
        return apply
    (given, taken), rest = pairs  # with few groups, one table replaces a pass through the levels
    table = (given @ taken.T).toarray() + (rest[1] @ (rest[0].T @ np.eye(count))).T
    return lambda multipliers: multipliers @ table


def _sparse_rows(values: Array, columns: Array, width: int) -> sparse.csr_array:
    starts = np.arange(len(values) + 1) * values.shape[1]
    return sparse.csr_array((values.ravel(), columns.ravel(), starts), (len(values), width))

"""Likelihoods in which each row has several linear indices."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy import linalg

from bootstats.core import CACHE_CELLS, Array, Units, blocks
from bootstats.models.base import Model
from bootstats.models.linalg.basis import Basis
from bootstats.models.linalg.solvers import Solver
from bootstats.models.newton import CERTAIN, Likelihood

# Minus the second derivatives, for pairs of indices (i, j) with i <= j.
Hessians = dict[tuple[int, int], Array]
Terms = Callable[[Array, slice, bool], tuple[Sequence[Array], Hessians]]

ROUGH_CONDITION = 1e3  # of the information, up to which sums in single precision keep 4 digits


class MultiIndex(Likelihood):
    """A subclass gives a row's derivatives in its indices, and this sums them over resamples.

    The indices are linear in the natural parameters: one or more sets of coefficients for the
    basis's design, then any others. Raw coordinates are those with the coefficients in `basis.q`.
    """

    safe_in_single = True  # whether `terms` keeps its digits in single precision

    def __init__(
        self,
        params: Array,
        units: Units,
        basis: Basis,
        sets: int,
        columns: Sequence[tuple[slice, Array]],
        fitted: Array,
        separated: bool = False,
    ) -> None:
        """Each index has n x any columns for a slice of the raw coordinates, and n `fitted`.

        If `separated`, the directions that `params` leave without information are held fixed.
        """
        self.basis, self.sets, self.columns, self.fitted = basis, sets, columns, fitted
        others = np.eye(len(params) - sets * len(basis.axes))
        raw = linalg.block_diag(*[basis.axes] * sets, others)
        self.params, self.raw_size = params, raw.shape[1]
        with np.errstate(all="ignore"):
            designs = [design.T for _, design in columns]
            information = self._assemble(dict(_products(self.reference_hessians(), designs)))[0]
        if not np.isfinite(information).all():
            raise ValueError(
                "The fit gives some observed outcomes a probability of zero, so it did not "
                "converge. Refit with method='bfgs' and a larger maxiter."
            )
        kept, flat = np.eye(self.raw_size), np.zeros((self.raw_size, 0))
        if separated:
            values, vectors = np.linalg.eigh(information)
            sound = values > 100 * CERTAIN * max(values[-1], 1)
            kept, flat = vectors[:, sound], vectors[:, ~sound]
            information = kept.T @ information @ kept
        scale = np.sqrt(np.maximum(np.abs(np.diag(information)), 1e-100))
        values, vectors = np.linalg.eigh(information / np.outer(scale, scale))
        self._conditioned = not separated and values[-1] < ROUGH_CONDITION * values[0]
        self.whitener = (vectors / np.sqrt(np.maximum(np.abs(values), 1e-14))) @ vectors.T
        self.whitener = kept @ (self.whitener / scale[:, None])
        self._natural_axes = raw @ self.whitener
        null = linalg.block_diag(*[basis.null] * sets, others[:, :0])
        Model.__init__(self, params, units, self.natural_axes, np.hstack([null, raw @ flat]))

    @property
    def natural_axes(self) -> Array:
        return self._natural_axes

    @abstractmethod
    def terms(
        self, indices: Array, rows: slice, curvature: bool
    ) -> tuple[Sequence[Array], Hessians]:
        """For indices x b x rows `indices`, each one's slopes and, if asked, their hessians.

        All are new b x rows arrays, in the precision of `indices`.
        """

    def terms_at(self, raw: Array) -> Terms:
        """`terms` for one pass at b steps in raw coordinates, with any work its rows share done."""
        return self.terms

    def reference_hessians(self) -> Hessians:
        """The hessians at the fit that say how long a standard error is."""
        return self.terms(self.fitted[:, None], slice(None), True)[1]

    def natural(self, params: Array) -> Array:
        return params

    @abstractmethod
    def at_start(self) -> "MultiIndex":
        """The same model at parameters under which no outcome is nearly certain."""

    def neutral(self) -> "MultiIndex | None":
        # Under separation, some index has an enormous standard error.
        variance = max(np.square(c @ self.whitener[at]).sum(axis=1).max() for at, c in self.columns)
        return None if variance < 25 else self.at_start()

    @cached_property
    def _rough(self) -> type:
        """The precision that serves where a few digits do."""
        if not (self.safe_in_single and self._conditioned):
            return np.float64
        slopes, hessians = self.terms(self.fitted[:, None].astype(np.float32), slice(None), True)
        return np.float32 if np.isfinite([*slopes, *hessians.values()]).all() else np.float64

    def _indices(self, raw: Array, designs: Sequence[Array], rows: slice) -> Array:
        indices = np.empty((len(designs), len(raw), designs[0].shape[1]), raw.dtype)
        ones = np.ones((len(raw), 1), raw.dtype)
        for i, (at, _) in enumerate(self.columns):  # the fitted values ride along as a last column
            design = np.concatenate([designs[i], self.fitted[i : i + 1, rows]], dtype=raw.dtype)
            np.matmul(np.concatenate([raw[:, at], ones], axis=1), design, out=indices[i])
        return indices

    def _assemble(self, sums: Hessians) -> Array:
        """The b x r x r information in raw coordinates, from the sums of `_products`."""
        total = np.zeros((len(sums[0, 0]), self.raw_size, self.raw_size))
        for (i, j), block in sums.items():
            (down, left), (across, right) = self.columns[i], self.columns[j]
            if block.ndim == 2:
                block = block[:, _layout(left.shape[1], right.shape[1], left is right)[2]]
            total[:, down, across] += block
            if i != j:
                total[:, across, down] += block.mT
        return total

    def derivatives(
        self, steps: Array, weights: Array, curvature: bool = True, exact: bool = True
    ) -> tuple[Array, Solver | None]:
        return self._pass(steps, weights, curvature, np.float64, exact)

    def first_derivatives(self, weights: Array) -> tuple[Array, Solver | None]:
        return self.rough_derivatives(np.zeros((1, self.rank)), weights, True)

    def rough_derivatives(
        self, steps: Array, weights: Array, curvature: bool
    ) -> tuple[Array, Solver | None]:
        return self._pass(steps, weights, curvature, self._rough, False)

    def information(self, steps: Array, weights: Array) -> Array:
        return self._sums(steps, weights, True, np.float64, True)[1]

    def _pass(
        self, steps: Array, weights: Array, curvature: bool, dtype: type, exact: bool
    ) -> tuple[Array, Solver | None]:
        score, information = self._sums(steps, weights, curvature, dtype, exact)

        def uphill(weak: Array) -> Array:  # where the likelihood is convex, steps must still climb
            at = steps if len(steps) == 1 else steps[weak]
            matrices = information[weak] if exact else self.information(at, weights[weak])
            values, vectors = np.linalg.eigh(np.nan_to_num(matrices, posinf=0, neginf=0))
            return ((vectors * np.abs(values)[:, None]) @ vectors.mT).T

        return score, Solver(information.T.copy(), uphill) if curvature else None

    def _sums(
        self, steps: Array, weights: Array, curvature: bool, dtype: Any, exact: bool
    ) -> tuple[Array, Array]:
        """Go through the rows once, in blocks that stay in cache, for scores and information."""
        raw: Array = (steps @ self.whitener.T).astype(dtype)
        terms, score = self.terms_at(raw), np.zeros((len(weights), self.raw_size))
        sums: Hessians = {}
        distinct = {id(columns): columns for _, columns in self.columns}

        def weighted(term: Array, drawn: Array) -> Array:
            if exact and not np.isfinite(term).all():  # a row not drawn may have no likelihood
                term = np.where(drawn, term, 0)
            return np.multiply(term, drawn, out=term if term.shape == drawn.shape else None)

        height = max(len(weights), self.rank) * raw.itemsize
        for rows in blocks(self.units.rows, height, 8 * CACHE_CELLS):
            drawn = self.units.groups.spread(weights, rows).astype(dtype)
            parts = {key: each[rows].T.astype(dtype, order="C") for key, each in distinct.items()}
            designs = [parts[id(columns)] for _, columns in self.columns]
            slopes, hessians = terms(self._indices(raw, designs, rows), rows, curvature)
            for (at, _), design, slope in zip(self.columns, designs, slopes, strict=True):
                score[:, at] += weighted(slope, drawn) @ design.T.copy()
            hessians = {pair: weighted(hessian, drawn) for pair, hessian in hessians.items()}
            for pair, block in _products(hessians, designs):
                sums[pair] = sums.get(pair, 0) + block
        information = self.whitener.T @ self._assemble(sums) @ self.whitener if sums else score[:0]
        return score @ self.whitener, information

    def _influence(self, steps: Array, weights: Array, directions: Array) -> Array:
        """Each unit's first-order influence on m directions: b x m x units."""
        groups = self.units.groups
        solver = self.derivatives(steps, weights)[1]
        assert solver is not None
        raw = solver.along(directions) @ self.whitener.T
        designs, everything = [columns.T for _, columns in self.columns], slice(None)
        indices = self._indices(steps @ self.whitener.T, designs, everything)
        slopes = np.where(groups.spread(weights), self.terms(indices, everything, False)[0], 0)
        rows = np.zeros((*raw.shape[:2], self.units.rows))
        for (at, columns), slope in zip(self.columns, slopes, strict=True):
            rows += (raw[:, :, at] @ columns.T) * slope[:, None]
        return groups.collect(rows)

    def steps_to(self, params: Array) -> Array:
        change = self.natural(params) - self.natural(self.params)
        scale = np.linalg.norm(self.natural_axes, axis=1) + 1e-300
        return (change / scale) @ np.linalg.pinv(self.natural_axes / scale[:, None]).T

    def influence(self, params: Array, weights: Array, directions: Array) -> Array:
        with np.errstate(all="ignore"):
            return self._influence(self.steps_to(params), weights, directions)

    def working_problem(self) -> tuple[Array, Array, Array]:
        # A row's Hessian in its d indices is V diag(w) V', so it has d lines, sqrt(w) V' times its
        # indices' columns, with the residuals V' slopes / sqrt(w).
        rows, size = self.units.rows, len(self.columns)
        hessians = np.zeros((rows, size, size))
        for (i, j), hessian in self.reference_hessians().items():
            hessians[:, i, j] = hessians[:, j, i] = hessian[0]
        values, vectors = np.linalg.eigh(hessians)
        root = np.sqrt(np.maximum(values, 1e-14 * values[:, -1:] + 1e-300))
        columns = np.stack([c @ self.whitener[at] for at, c in self.columns], axis=1)
        slopes = np.concatenate(self.terms(self.fitted[:, None], slice(None), False)[0]).T
        lines = (vectors * root[:, None]).mT @ columns
        residuals = np.einsum("nij,ni->nj", vectors, slopes) / root
        return lines.reshape(-1, self.rank), residuals.ravel(), np.arange(rows).repeat(size)

    def along_scores(self, slopes: Array) -> Array:
        solver = self.derivatives(np.zeros((1, self.rank)), self.units.everyone())[1]
        assert solver is not None
        return solver.along(slopes)[0]

    @cached_property
    def _left_out(self) -> Array:
        return -self.influence(self.params[None], self.units.everyone(), np.eye(self.rank))[0].T

    def jackknife(self, units: slice) -> Array:
        return self._left_out[units]

    def lone_directions(self) -> list[Array]:
        found = []
        for lone in super().lone_directions():
            raw = np.kron(np.eye(self.sets), lone.T)
            raw = np.pad(raw, [(0, self.raw_size - len(raw)), (0, 0)])
            found.append(linalg.orth(np.linalg.lstsq(self.whitener, raw)[0]).T)
        return found


def _products(
    hessians: Hessians, designs: Sequence[Array]
) -> Iterator[tuple[tuple[int, int], Array]]:
    """For each pair of indices, the weighted sums of their any x rows designs' outer products.

    A few sums come as matrices. Many come from one table of products, laid out by `_layout`.
    """
    tables: dict[tuple[int, int], Array] = {}
    for (i, j), hessian in hessians.items():
        left, right = designs[i], designs[j]
        if len(hessian) < len(left) or len(hessian) == 1:
            yield (i, j), np.array([(left * weights) @ right.T for weights in hessian])
            continue
        if (key := (id(left), id(right))) not in tables:
            down, across, _ = _layout(len(left), len(right), left is right)
            tables[key] = left[down]
            tables[key] *= right[across]
        yield (i, j), hessian @ tables[key].T


@cache
def _layout(height: int, width: int, symmetric: bool) -> tuple[Array, Array, Array]:
    """The row and column of each distinct cell of a matrix, and each cell's place among those."""
    cells = np.arange(height * width).reshape(height, width)
    kept, places = np.unique(
        np.minimum(cells, cells.T) if symmetric else cells, return_inverse=True
    )
    return kept // width, kept % width, places.reshape(height, width)

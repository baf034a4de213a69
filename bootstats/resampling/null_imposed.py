"""Wild bootstrap statistics with the null imposed, for every null at once.

The residuals of a fit under the null are linear in the null. So a replicate's estimate is linear
in it and its variance quadratic, and five numbers give its t statistic at any null (Roodman,
MacKinnon, Nielsen and Webb 2019). They take products with the units' scores, never a refit.
"""

from abc import ABC, abstractmethod

import numpy as np

from bootstats.core import Array, Groups, blocks, product
from bootstats.models.linalg.absorbed_rows import AbsorbedRows
from bootstats.models.linalg.condensed import ClusteredRows
from bootstats.resampling.wild_sandwich import SCORES_AT_ONCE, WildSandwich, replicate_scores

PAIRS = ((0, 0), (0, 1), (1, 1))  # of the residuals at the estimate and their slope in t
WIDE = 32  # directions, from which it pays to look for those that do not matter
MOST_EXACT = 100_000  # rows x columns, from which a negligible part of the variance is left out
NEGLIGIBLE = 0.004  # its standard deviation over the variance: 0.2% of a draw's t statistic

Residuals = tuple[Array, Array]  # at the estimate, and their slope in t


def restricted_residuals(rows: ClusteredRows, columns: Array) -> tuple[Array, Array]:
    """Residuals under m restrictions are `base + slopes @ distance`.

    `columns` (n x m, orthonormal) give the restricted estimates as `columns.T @ outcome`, and
    `distance` is those estimates less their null values.
    """
    if not rows.adjust:
        return rows.errors, columns
    # Woodbury's identity turns unrestricted leave-one-out residuals into restricted ones: with C
    # a group's columns and A = inv(I - H), inv(I - H + C C') = A - A C inv(I + C'A C) C'A.
    groups, size = rows.groups, columns.shape[1]
    inflated = rows.leverage.inflate(columns)
    inner = np.stack([groups.sum(inflated, column) for column in columns.T], axis=1) + np.eye(size)
    inverse = 1 / inner if size == 1 else np.linalg.inv(inner)
    slopes = np.einsum("ij,ijk->ik", inflated, inverse[groups.row_codes])
    own = groups.sum(columns, rows.errors)[groups.row_codes]
    return rows.errors - np.einsum("ij,ij->i", slopes, own), slopes


class NullImposed(ABC):
    """The five terms of `inverted.Inverted` for one linear quantity, given by its direction."""

    table: Array  # units x any, for the multipliers to sum

    @staticmethod
    def of(rule: WildSandwich, direction: Array) -> "NullImposed":
        rows = rule.sampler.rows
        if isinstance(rows, AbsorbedRows):
            return FromScores(rule, direction)
        by_row = len(rows.ways) == 1 and rows.groups.codes is None
        return (ManyRows if by_row and rows.q.size >= MOST_EXACT else FromTable)(rule, direction)

    def __init__(self, rule: WildSandwich, direction: Array) -> None:
        rows = rule.sampler.rows
        length = np.linalg.norm(direction)
        direction = direction / length
        column = rows.q @ direction
        variance = sum(
            factor * np.square(np.bincount(way.row_codes, column * rows.residuals)).sum()
            for way, factor in rule.terms
        )
        error = np.sqrt(variance) if variance > 0 else np.nan
        self.error = error * length
        base, slopes = restricted_residuals(rows, column[:, None])
        self._prepare(rule, direction, column, (base, slopes[:, 0] * error))

    @abstractmethod
    def _prepare(
        self, rule: WildSandwich, direction: Array, column: Array, residuals: Residuals
    ) -> None: ...

    @abstractmethod
    def terms(self, products: Array, multipliers: Array, squares: Array) -> Array:
        """5 x b terms, from b x units multipliers, their squares and `table.T @ multipliers.T`."""


class FromTable(NullImposed):
    """One product with a table of a few columns gives all the terms."""

    def _prepare(
        self, rule: WildSandwich, direction: Array, column: Array, residuals: Residuals
    ) -> None:
        q, groups = rule.sampler.rows.q, rule.sampler.rows.groups
        scores = [groups.sum(q, part) for part in residuals]

        # With weights v, a replicate takes the step d = v @ scores, and group g has the score
        # v_g own_g - overlap_g @ d. So its variance is
        #   sum_g (v_g own_g)^2 + 2 d @ (gram @ d / 2 - v @ mixed),
        # where gram = sum_g overlap_g overlap_g' and mixed_g = own_g overlap_g.
        self.squares = np.zeros((groups.count, 3))
        self.crossing = []
        gram = np.zeros((len(direction), len(direction)))
        mixed = [np.zeros(score.shape) for score in scores]
        for way, factor in rule.terms:
            overlap = way.sum(q, column)
            gram += factor * overlap.T @ overlap
            if way is groups or way.within(groups):
                parent = Groups(groups.count, None if way is groups else way.pick(groups.row_codes))
                own = [np.bincount(way.row_codes, column * part) for part in residuals]
                self.squares += factor * parent.sum(
                    np.stack([own[i] * own[j] for i, j in PAIRS], 1)
                )
                for total, term in zip(mixed, own, strict=True):
                    total += factor * parent.sum(overlap, term)
            else:
                own = [groups.indicator(column * part) @ way.indicator().T for part in residuals]
                self.crossing.append((factor, own))
                for total, term in zip(mixed, own, strict=True):
                    total += factor * (term @ overlap)

        corrections = [s @ gram / 2 - m for s, m in zip(scores, mixed, strict=True)]
        parts = [*scores, *corrections]
        if len(gram) > WIDE and len(rule.terms) == 1:
            # Most directions of a design with fixed effects overlap with no cluster.
            values, vectors = np.linalg.eigh(gram)
            parts = [part @ vectors[:, values > 1e-14 * values[-1]] for part in parts]
        self.table = np.column_stack([*(score @ direction for score in scores), *parts])

    def terms(self, products: Array, multipliers: Array, squares: Array) -> Array:
        # The last columns are the steps and the corrections. A single step is the change itself.
        steps, rest = products[len(products) % 4 :].reshape(2, 2, -1, len(multipliers))
        own = product(squares, self.squares).T + np.zeros(len(multipliers))
        for factor, parts in self.crossing:
            sums = [multipliers @ part for part in parts]
            own += [factor * np.einsum("bh,bh->b", sums[i], sums[j]) for i, j in PAIRS]
        cross = np.einsum("ikb,jkb->ijb", steps, rest)
        variance = own + [cross[i, j] + cross[j, i] for i, j in PAIRS]
        return _joined(products[:2], variance, own[2])


class ManyRows(FromTable):
    """With weights by row, a table whose width does not grow with the design's.

    Let c be the quantity's column, C = diag(c^2), u the residuals and P = H - c c'. The variance
    is a quadratic form in the multipliers, of which only u (P C P - C P - P C) u needs all the
    columns. Its diagonal is kept. The rest has the mean zero, and is left out where it is tiny.
    """

    def _prepare(
        self, rule: WildSandwich, direction: Array, column: Array, residuals: Residuals
    ) -> None:
        rows, ((_, factor),) = rule.sampler.rows, rule.terms
        (hat, noise), squares = rows.fitted_variances, column**2
        own = squares * residuals[0] ** 2
        if not 2 * np.sqrt(2 * (own * squares) @ noise) <= NEGLIGIBLE * own.sum():
            super()._prepare(rule, direction, column, residuals)
            return
        # The diagonal of P C P follows the leverage, and has the right sum against u^2.
        errors, hat = rows.errors**2, np.maximum(hat - squares, 0)
        spread = squares @ (noise - squares * (squares @ errors)) / (hat @ errors + 1e-300)
        weights = factor * (squares + hat * (spread - 2 * squares))
        self.squares = np.column_stack([weights * residuals[i] * residuals[j] for i, j in PAIRS])
        cubes = squares * column
        mixed = factor * (rows.q @ (cubes @ rows.q) - column * (squares @ squares) / 2 - cubes)
        parts = [part * each for part in (column, mixed) for each in residuals]
        self.table, self.crossing = np.array(parts).T, []


class FromScores(NullImposed):
    """Absorbed effects would give that table a column for each level, so form the scores."""

    def _prepare(
        self, rule: WildSandwich, direction: Array, column: Array, residuals: Residuals
    ) -> None:
        rows, self.direction = rule.sampler.rows, direction
        sums = [rows.groups.sum(rows.q, part) for part in residuals]
        self.table = np.hstack(sums)
        self.ways = [
            (factor, [replicate_scores(rows, way, column[:, None], part) for part in residuals])
            for way, factor in rule.terms
        ]
        self.size = np.square(sums[1] @ direction).sum()

    def terms(self, products: Array, multipliers: Array, squares: Array) -> Array:
        steps = products.reshape(2, -1, len(multipliers)).mT
        variance = np.zeros((3, len(multipliers)))
        for factor, parts in self.ways:
            for b in blocks(len(multipliers), parts[0][1], SCORES_AT_ONCE // 4):
                drawn = multipliers[b].astype(float, copy=False)
                scores = [of(drawn, steps[i, b])[:, 0] for i, (of, _) in enumerate(parts)]
                variance[:, b] += [factor * np.vecdot(scores[i], scores[j]) for i, j in PAIRS]
        return _joined(steps @ self.direction, variance, self.size)


def _joined(changes: Array, variance: Array, size: Array) -> Array:
    # Equal multipliers give back the sample, whose variance does not depend on the null.
    variance[1:, np.abs(variance[2]) < 1e-11 * np.abs(size)] = 0
    return np.vstack([changes, variance])

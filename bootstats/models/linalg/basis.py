"""An orthonormal basis for a design, in which the normal equations are well conditioned."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from bootstats.core import Array, Groups

# Relative to unit columns. NIST's Filip problem, at 2e-10, must count as full rank.
COLLINEAR = 1e-13
FEWEST_ABSORBED = 10  # fewer dummies are quicker left among the other columns
SPIKE = 1e3  # typical distances from the rest of a column


@dataclass(frozen=True, eq=False)
class Basis:
    """`q = (root * exog) @ axes` has orthonormal columns.

    The design's largest block of dummies comes first, so that solvers can absorb it.
    """

    q: Array  # n x r
    axes: Array  # k x r
    null: Array  # k x (k - r): directions that the data do not identify
    dummies: Array  # the columns of the design that are absorbed
    level: Array  # each row's dummy among them, or 0 where it has none

    @classmethod
    def of(cls, exog: Array, root: Array | None = None) -> "Basis":
        """Factor a design whose rows are multiplied by `root`, the roots of their weights."""
        rows, width = exog.shape
        root = np.ones(rows) if root is None else root
        dummies = max(dummy_blocks(exog), key=len, default=np.zeros(0, np.intp))
        if not root.all():  # a level with no weight is one more unidentified column
            dummies = dummies[root @ exog[:, dummies] > 0]
        others = np.setdiff1d(np.arange(width), dummies)
        rest = np.multiply(exog[:, others] if len(dummies) else exog, root[:, None], order="F")
        norms = np.sqrt(np.einsum("ij,ij->j", rest, rest))
        norms[norms == 0] = 1
        rest /= norms
        if not len(dummies):
            q, axes, null = _orthonormalise(rest)
            return cls(q, axes / norms[:, None], null / norms[:, None], dummies, np.zeros(0, int))

        member = exog[:, dummies] == 1
        levels = Groups(len(dummies), member.argmax(axis=1))
        value = root * member.any(axis=1)
        sizes = np.sqrt(np.bincount(levels.row_codes, value**2))
        value /= sizes[levels.row_codes]
        overlap = levels.sum(rest, value)
        rest -= overlap[levels.row_codes] * value[:, None]
        within, axes, null = _orthonormalise(rest)

        def lift(directions: Array) -> Array:
            lifted = np.empty((width, directions.shape[1]))
            lifted[others] = directions / norms[:, None]
            lifted[dummies] = -overlap @ directions / sizes[:, None]
            return lifted

        q = np.zeros((rows, len(dummies) + within.shape[1]), order="F")
        q[np.arange(rows), levels.row_codes] = value
        q[:, len(dummies) :] = within
        axes = np.hstack([np.eye(width)[:, dummies] / sizes, lift(axes)])
        return cls(q, axes, lift(null), dummies, levels.row_codes)

    @property
    def rank(self) -> int:
        return self.q.shape[1]


def _orthonormalise(columns: Array) -> tuple[Array, Array, Array]:
    """Return q, axes and null for columns of at most unit length, overwriting them."""
    if not columns.shape[1]:
        return columns, np.zeros((0, 0)), np.zeros((0, 0))
    q, r = linalg.qr(columns, mode="economic", overwrite_a=True, check_finite=False)
    left, values, right = np.linalg.svd(r)
    rank = int((values > COLLINEAR).sum())
    if rank == columns.shape[1]:
        return q, np.linalg.inv(r), np.zeros((rank, 0))
    null = right[rank:].T
    null[np.abs(null) < 1e-9] = 0
    return (left[:, :rank].T @ q.T).T, right[:rank].T / values[:rank], null


def dummy_blocks(exog: Array) -> list[Array]:
    """The runs of 0/1 columns of which no row has two, if they are long enough to matter."""
    candidates = np.flatnonzero(((exog[:64] == 0) | (exog[:64] == 1)).all(axis=0))
    if len(candidates) < FEWEST_ABSORBED:
        return []
    ones = np.asfortranarray(exog == 1)
    binary = (ones | (exog == 0)).all(axis=0) & ones.any(axis=0)
    blocks: list[list[int]] = []
    taken = np.ones(len(exog), bool)
    for column in np.flatnonzero(binary):
        if (taken & ones[:, column]).any():
            blocks.append([])
            taken[:] = False
        blocks[-1].append(int(column))
        taken |= ones[:, column]
    return [np.array(block) for block in blocks if len(block) >= FEWEST_ABSORBED]


def typical_distances(exog: Array) -> Array:
    """How far each column usually lies from its median, when it is not at it.

    A column that is all but constant gets its largest value.
    """
    sample = exog[:: len(exog) // 2000 + 1]
    distances = np.sort(np.abs(sample - np.median(sample, axis=0)), axis=0)
    zeros = (distances == 0).sum(axis=0)
    middle = np.minimum((zeros + len(sample)) // 2, len(sample) - 1)
    typical = distances[middle, np.arange(exog.shape[1])]
    return np.where(typical > 0, typical, np.abs(exog).max(axis=0))


def has_spikes(exog: Array) -> bool:
    """Whether a few values dwarf the rest of some column, as missing-value codes do."""
    reach = np.abs(exog - exog[len(exog) // 2]).max(axis=0)
    return bool((reach > SPIKE * typical_distances(exog)).any())

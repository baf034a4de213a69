"""An orthonormal basis for a design, in which the normal equations are well conditioned."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from bootstats.core import Array, Groups

# Relative to unit columns. NIST's Filip problem, at 2e-10, must count as full rank.
COLLINEAR = 1e-13
# Condition numbers up to which one and two passes through the Gram matrix are as exact as QR.
ONE_PASS, TWO_PASSES = 10, 1e5
FEWEST_CELLS = 2**14  # below which QR is as quick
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
        dummies = max(dummy_blocks(exog), key=len, default=np.zeros(0, np.intp))
        if root is not None and not root.all():  # a level with no weight is unidentified
            dummies = dummies[root @ exog[:, dummies] > 0]
        others = np.setdiff1d(np.arange(width), dummies) if len(dummies) else slice(None)
        rest = exog[:, others] if root is None else exog[:, others] * root[:, None]
        if not len(dummies):
            return cls(*_orthonormalise(rest), dummies, np.zeros(0, int))

        member = exog[:, dummies] == 1
        levels = Groups(len(dummies), member.argmax(axis=1))
        value = member.any(axis=1) * (1.0 if root is None else root)
        sizes = np.sqrt(np.bincount(levels.row_codes, value**2))
        value /= sizes[levels.row_codes]
        overlap = levels.sum(rest, value)
        lengths = np.sqrt(np.einsum("ij,ij->j", rest, rest))
        within, axes, null = _orthonormalise(
            rest - overlap[levels.row_codes] * value[:, None], lengths
        )

        def lift(directions: Array) -> Array:
            lifted = np.empty((width, directions.shape[1]))
            lifted[others] = directions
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


def _orthonormalise(columns: Array, lengths: Array | None = None) -> tuple[Array, Array, Array]:
    """Return q, axes and null. Collinearity is judged against the columns' `lengths`."""
    if not (width := columns.shape[1]):
        return columns, np.zeros((0, 0)), np.zeros((0, 0))
    gram = columns.T @ columns
    lengths = np.sqrt(gram.diagonal()) if lengths is None else lengths
    lengths = np.where(lengths > 0, lengths, 1)[:, None]
    gram = gram / lengths / lengths.T
    values = np.linalg.eigvalsh(gram)
    largest, tall = max(values[-1], 1), len(columns) > 2 * width and columns.size > FEWEST_CELLS
    if tall and largest < TWO_PASSES**2 * values[0]:
        # With X'X = R'R, X inv(R) is orthonormal but for the squared condition number times the
        # rounding error, which a second pass removes (Yamamoto et al. 2015).
        axes = _inverse_root(gram) / lengths
        axes *= _signs_of_qr(columns[:width] @ axes)
        q = (axes.T @ columns.T).T
        if largest > ONE_PASS**2 * values[0]:
            again = _inverse_root(q.T @ q)
            q, axes = linalg.blas.dtrmm(1.0, again, q, side=1, overwrite_b=True), axes @ again
        return q, axes, np.zeros((width, 0))

    scaled = np.divide(columns, lengths.T, order="F")
    q, r = linalg.qr(scaled, mode="economic", overwrite_a=True, check_finite=False)
    left, values, right = np.linalg.svd(r)
    rank = int((values > COLLINEAR).sum())
    if rank == width:
        return q, np.linalg.inv(r) / lengths, np.zeros((rank, 0))
    null = right[rank:].T
    null[np.abs(null) < 1e-9] = 0
    return (left[:, :rank].T @ q.T).T, right[:rank].T / values[:rank] / lengths, null / lengths


def _signs_of_qr(top: Array) -> Array:
    """The signs that QR gives a basis with these first rows. Seeded draws depend on them."""
    values, vectors = np.linalg.eigh(np.eye(len(top)) - top.T @ top)
    stacked = np.vstack([top, (vectors * np.sqrt(np.abs(values))).T])
    return np.sign(np.linalg.qr(stacked).R.diagonal())


def _inverse_root(gram: Array) -> Array:
    return linalg.lapack.dtrtri(np.linalg.cholesky(gram).T)[0]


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

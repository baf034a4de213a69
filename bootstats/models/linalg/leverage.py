"""What leaving out one row or one cluster does to a least-squares fit."""

import numpy as np

from bootstats.core import Array, Groups, by_size

FULL = 1 - 1e-9  # a leverage above this is 1 but for rounding


def inflation(hat: Array) -> Array:
    """1 / (1 - h), from a residual to its leave-one-out residual. Zero where there is none."""
    return (hat <= FULL) / (1 - np.minimum(hat, FULL))


def cluster_factor(hat: Array) -> Array:
    """The same, as a column. A direction that one cluster alone informs is taken out."""
    return np.where(hat > FULL, -1, 1 / (1 - np.minimum(hat, FULL)))[..., None]


class RowLeverage:
    """The diagonal of the hat matrix. A row that stands for several copies loses only one."""

    def __init__(self, q: Array, copies: Array | None = None) -> None:
        hat = np.einsum("ij,ij->i", q, q) / (1 if copies is None else copies)
        self.full = hat > FULL
        self.factor = inflation(hat)
        self.lone = q[self.full]  # directions that a single unit determines

    def inflate(self, residuals: Array) -> Array:
        """Turn n x m residuals into those from a fit without their own unit."""
        return residuals * self.factor[:, None]


class ClusterLeverage:
    """The clusters' blocks of the hat matrix: H_g = Q_g Q_g' = V V', with V'V = diag(h).

    The leave-one-out residuals are (I - H_g)^-1 e = e + V diag(1 / (1 - h)) V'e.
    """

    def __init__(self, q: Array, groups: Groups) -> None:
        self.blocks = []
        lone, owners = [], []
        for members, rows in by_size(groups.row_codes):
            part = q[rows]
            if rows.shape[1] < q.shape[1]:
                hat, vectors = np.linalg.eigh(part @ part.mT)
                vectors = vectors * np.sqrt(np.abs(hat))[:, None]
            else:
                hat, vectors = np.linalg.eigh(part.mT @ part)
                vectors = part @ vectors
            full = hat > FULL  # as along the cluster's own dummy
            self.blocks.append((rows, vectors, cluster_factor(hat)))
            lone.append((vectors.mT @ part)[full] if full.any() else q[:0])
            owners.append(members[np.nonzero(full)[0]])
        self.lone, self.owners = np.concatenate(lone), np.concatenate(owners)

    def inflate(self, residuals: Array) -> Array:
        inflated = residuals.copy()
        for rows, vectors, factor in self.blocks:
            inflated[rows] += vectors @ (factor * (vectors.mT @ residuals[rows]))
        return inflated

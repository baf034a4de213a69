"""Each resample's HC3 covariance, by two products with a table of the rows' outer products."""

import numpy as np

from bootstats.core import CACHE_CELLS, Array, blocks
from bootstats.models.linalg.leverage import FULL, inflation


def hc3(q: Array, residuals: Array, weights: Array, steps: Array, inverses: Array) -> Array:
    """A S A for b inverses A of Q'W Q, where S = sum_i w_i q_i q_i' (e_i / (1 - q_i'A q_i))^2."""
    row, column = np.tril_indices(q.shape[1])
    packed = inverses[:, row, column] * np.where(row == column, 1, 2)
    sums = np.zeros(packed.shape)
    for rows in blocks(len(q), len(steps), CACHE_CELLS // 2):
        own = q[rows].T
        table = own[row] * own[column]
        hat, errors = packed @ table, steps @ own
        errors -= residuals[rows]
        if hat.max() > FULL:
            errors *= inflation(hat)
        else:
            errors /= np.subtract(1, hat, out=hat)
        errors *= errors
        errors *= weights[:, rows]
        sums += errors @ table.T
    middle = np.empty(inverses.shape)
    middle[:, row, column] = middle[:, column, row] = sums
    return inverses @ middle @ inverses

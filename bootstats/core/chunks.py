"""Go through large arrays in pieces that suit the cache and NumPy."""

from collections.abc import Iterator

import numpy as np

from bootstats.core.checks import Array

CACHE_CELLS = 2**16  # temporaries of this size stay in a core's cache


def blocks(count: int, height: int = 1, cells: int = CACHE_CELLS) -> Iterator[slice]:
    """Cut `count` items into slices, so that `height` of each slice make about `cells` numbers."""
    step = max(cells // max(height, 1), 1)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def product(weights: Array, matrix: Array) -> Array:
    """`weights @ matrix`, converting compact weights to floats a block at a time.

    Each column of the result is contiguous, since later steps work along the batch.
    """
    if weights.dtype == float:
        return (matrix.T @ weights.T).T
    total = np.zeros((matrix.shape[1], len(weights)))
    for part in blocks(len(matrix), min(len(weights), 256)):
        total += matrix[part].T @ weights[:, part].astype(float).T
    return total.T


def by_size(codes: Array) -> Iterator[tuple[Array, Array]]:
    """The groups of each size and their rows (groups x size), to go through NumPy together."""
    sizes = np.bincount(codes)
    order = np.argsort(codes.astype(np.min_scalar_type(len(sizes))), kind="stable")  # by radix
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes > 0]):
        members = np.flatnonzero(sizes == size)
        yield members, order[starts[members, None] + np.arange(size)]


def moments(samples: Array) -> tuple[Array, Array]:
    """The mean and standard deviation of each row's finite draws."""
    finite = np.isfinite(samples)
    count = finite.sum(axis=-1)
    # Measuring from one of the draws gives a constant row no spread at all.
    origin = np.take_along_axis(samples, finite.argmax(axis=-1)[..., None], -1)
    with np.errstate(all="ignore"):
        values = samples - origin
        values[~finite] = 0
        mean = values.sum(axis=-1) / count
        squares = np.einsum("...b,...b->...", values, values) - count * mean**2
        return origin[..., 0] + mean, np.sqrt(np.maximum(squares, 0) / np.maximum(count - 1, 0))

"""The random part of a run. It knows the units and the seed, and no model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bootstats.core import Array, Purpose, Units, stream

# Replicates come in blocks, each from its own stream. Changing these changes seeded results.
BLOCK_NUMBERS = 2**19  # enough to hide the cost of starting a stream
SMALLEST_BLOCK, LARGEST_BLOCK = 128, 2500
MOST_NUMBERS = 2**21  # for which a block may be smaller still
BATCH_BYTES = 2**26


@dataclass(frozen=True, eq=False)
class Resampler(ABC):
    """A row of random numbers for each of `total` replicates. They are replayed, never stored.

    A batch is a range of replicates. However they are batched, each has the same numbers.
    """

    units: Units
    total: int
    seed: int

    bytes_per_number = 8
    enumerated = False  # whether the run holds every possible replicate once

    @property
    def width(self) -> int:
        """The numbers in a row."""
        return self.units.drawn.groups.count

    @property
    def block(self) -> int:
        fewest = max(min(SMALLEST_BLOCK, MOST_NUMBERS // self.width), 1)
        return min(max(BLOCK_NUMBERS // self.width, fewest), LARGEST_BLOCK)

    @abstractmethod
    def draw_block(self, rng: np.random.Generator) -> Array:
        """One block's rows."""

    def streams(self, batch: range) -> Iterator[tuple[np.random.Generator, slice]]:
        """The stream of each block that a batch reaches into, and the batch's part of it."""
        for start in range(batch.start - batch.start % self.block, batch.stop, self.block):
            part = slice(max(batch.start - start, 0), batch.stop - start)
            yield stream(self.seed, Purpose.REPLICATES, start), part

    def draw(self, batch: range) -> Array:
        """The numbers of the units themselves, out of all that are drawn."""
        numbers = self.draw_all(batch)
        return numbers if self.units.whole is None else numbers.take(self.units.places, axis=1)  # type: ignore[arg-type]

    def draw_all(self, batch: range) -> Array:
        parts = (self.draw_block(rng)[part] for rng, part in self.streams(batch))
        if len(part := next(parts)) == len(batch):
            return part
        # Joining the blocks at the end would hold the batch twice.
        numbers, done = np.empty((len(batch), *part.shape[1:]), part.dtype), len(part)
        numbers[:done] = part
        for part in parts:
            numbers[done : done + len(part)] = part
            done += len(part)
        return numbers

    def batches(self, size: int, most_bytes: int = BATCH_BYTES) -> list[range]:
        """Batches of about this size: whole blocks if possible, and an even number of them."""
        size = max(min(size, most_bytes // (self.width * self.bytes_per_number)), 1)
        step = self.block if 2 * size > self.block else 1
        steps = -(-self.total // step)
        count = -(-steps // round(size / step))
        count += count % 2 if 1 < count < steps else 0
        edges = (min(steps * i // count * step, self.total) for i in range(count + 1))
        return [range(*pair) for pair in pairwise(edges)]

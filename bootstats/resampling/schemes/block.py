"""Blocks of consecutive rows, for serial dependence."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from scipy import fft

from bootstats.core import CACHE_CELLS, Array, blocks, check_count, check_option
from bootstats.models.base import Model, Regression, Solutions
from bootstats.models.of_rows import OfRows
from bootstats.resampling.resampler import Resampler
from bootstats.resampling.reweighting import Reweighting, small_sample
from bootstats.resampling.sampler import Resample
from bootstats.resampling.schemes.base import Parts, Scheme
from bootstats.resampling.variance import FROM_DRAWS, VarianceRule

Kind = Literal["circular", "moving", "stationary"]

# Politis and White's length estimates a variance best. Intervals cover better with longer blocks.
LONGER = 1.5
FEWEST_BLOCKS = 5
MOST_LEFT_OUT = 1000  # calls of a function of the data, to choose a length


@dataclass(frozen=True)
class Block(Scheme):
    """The block bootstrap, for rows that are in time order.

    Parameters
    ----------
    length : int, optional
        Rows in a block, on average for stationary blocks: at most half the series. By default 1.5
        times the length that Politis and White (2004) choose from the fit's scores, up to a fifth,
        and always more than a HAC fit's `maxlags`. For a function of the data, its jackknife
        stands in for the scores.
    kind : {"circular", "moving", "stationary"}
        Blocks of one length that wrap around the end, blocks of one length that do not, or
        blocks of random length that do.

    Examples
    --------
    >>> boot = fit.bootstrap(Block(length=4, kind="stationary"), rng=1)
    """

    length: int | None = None
    kind: Kind = "circular"

    name = "block"
    changes = "counts"
    needs = Regression
    honours = ("independent", "heteroskedastic", "serial")
    takes_functions = True

    def __post_init__(self) -> None:
        check_option("kind", self.kind, get_args(Kind))
        if self.length is not None:
            check_count("length", self.length, 1, 10**9)

    def objection(self, model: Model) -> str | None:
        if model.units.copies is not None:
            return "cannot put rows with frequency weights in time order"
        return super().objection(model)

    def start(self, model: Regression | OfRows, total: int, seed: int) -> Parts:
        span = self.span(model)
        drawn = Blocks(model.units, total, seed, span, self.kind)
        # A series holds rows / span independent blocks, which count as clusters would.
        rule, count = small_sample(model), model.units.rows / span
        rule["factor"] = max(rule["factor"], np.sqrt(count / (count - 1)))
        rule["df"] = min(rule["df"], count - 1)
        rule |= {"intervals": FROM_DRAWS, "leave_out": None}  # rows cannot leave one by one
        description = f"{self.kind} blocks of {span}{'' if self.length else ' (chosen)'}"
        return InOrder(model, drawn, description), VarianceRule(**rule)

    def span(self, model: Regression | OfRows) -> int:
        rows, lags = model.units.rows, model.units.lags
        if self.length is not None:
            if self.length > rows / 2:
                raise ValueError(
                    f"length must be at most half the series, which has {rows:,} rows, for blocks "
                    f"to vary; got {self.length:,}. Leave it out to have it chosen from the data."
                )
            return int(self.length)
        if lags + 1 > rows / 2:
            raise ValueError(
                f"Blocks that span the fit's maxlags, {lags:,}, would be over half the series, "
                f"which has {rows:,} rows. Lower maxlags, or choose Block(length)."
            )
        if isinstance(model, OfRows):
            # In a long series, runs of rows leave together. The best length, counted in runs,
            # shrinks in proportion.
            run = -(-rows // MOST_LEFT_OUT)
            scores = np.nan_to_num(model.without_each(run) - model.params, posinf=0, neginf=0)
        else:
            run, scores = 1, np.empty((rows, len(model.params)), order="F")
            for part in blocks(rows, model.rank, 16 * CACHE_CELLS):  # or the design is held twice
                scores[part] = model.jackknife(part) @ model.axes.T
        best = run * optimal_lengths(scores, self.kind == "stationary").max()
        return max(min(int(np.ceil(LONGER * best)), rows // FEWEST_BLOCKS), lags + 1)


@dataclass(frozen=True, eq=False)
class Blocks(Resampler):
    span: int
    kind: Kind

    bytes_per_number = 4

    def _blocks(self, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Where each run of rows begins in the b * n slots, its first row, and its length."""
        rows, slots = self.width, self.block * self.width
        firsts = np.arange(0, slots, rows)
        if self.kind == "stationary":
            cuts = np.zeros(1, np.int64)
            while cuts[-1] < slots:
                gaps = rng.geometric(1 / self.span, slots // self.span + 100)
                cuts = np.append(cuts, cuts[-1] + np.cumsum(gaps))
            # Geometric lengths have no memory, so each replicate can start with a fresh block.
            cuts = np.sort(np.append(firsts, cuts[(cuts < slots) & (cuts % rows > 0)]))
        else:
            cuts = (firsts[:, None] + np.arange(0, rows, self.span)).ravel()
        choices = rows - self.span + 1 if self.kind == "moving" else rows
        return cuts, rng.integers(0, choices, len(cuts)), np.diff(cuts, append=slots)

    def draw_block(self, rng: np.random.Generator) -> Array:
        rows, (cuts, starts, lengths) = self.width, self._blocks(rng)
        base, ends = cuts - cuts % rows, starts + lengths
        wraps = ends >= rows
        # Counts rise where a block starts and fall where it ends.
        changes = np.zeros(self.block * rows, np.int16)
        np.add.at(changes, np.append(base + starts, base[wraps]), np.int16(1))
        np.add.at(changes, base + ends - rows * wraps, np.int16(-1))
        return np.cumsum(changes.reshape(-1, rows), axis=1, dtype=np.int16)

    def rows(self, batch: range) -> Iterator[Array]:
        own = self.units.in_whole(np.arange(1, self.units.rows + 1)).astype(np.intp) - 1
        for rng, part in self.streams(batch):
            cuts, starts, lengths = self._blocks(rng)
            drawn = np.repeat(starts - cuts, lengths) + np.arange(self.block * self.width)
            for rows in (drawn % self.width).reshape(self.block, -1)[part]:
                yield own[rows][own[rows] >= 0]


class InOrder(Reweighting):
    resampler: Blocks

    def replicate(self, batch: range) -> Solutions:
        if isinstance(self.model, OfRows):  # which may depend on the order, as a lag does
            return self.model.fit_rows(self.resampler.rows(batch))
        return super().replicate(batch)

    def resamples(self, batch: range) -> Iterator[Resample]:
        return map(Resample, self.resampler.rows(batch))


def optimal_lengths(series: Array, stationary: bool) -> Array:
    """Politis and White's block length for each column, as corrected by Patton (2009)."""
    rows = len(series)
    quiet_run = max(5, int(np.sqrt(np.log10(rows))))
    most = int(np.ceil(np.sqrt(rows))) + quiet_run
    size = fft.next_fast_len(rows + most + quiet_run + 1)
    lengths = []
    for column in series.T:
        spectrum = np.abs(fft.rfft(column - column.mean(), size)) ** 2
        auto = fft.irfft(spectrum, size)[: most + quiet_run + 1]
        # The bandwidth is twice the last lag before a run of negligible autocorrelations.
        loud = np.abs(auto[1:]) >= 2 * np.sqrt(np.log10(rows) / rows) * auto[0]
        quiet = np.flatnonzero(np.convolve(loud, np.ones(quiet_run), "valid") == 0)
        width = min(2 * max(quiet[0], 1), most) if len(quiet) else most
        lags = np.arange(1, width + 1)
        tapered = np.minimum(2 * (1 - lags / width), 1) * auto[lags]
        slope, level = 2 * lags @ tapered, auto[0] + 2 * tapered.sum()
        ratio = slope / level if level else 0.0
        lengths.append(np.cbrt(ratio**2 * rows * (1 if stationary else 1.5)))
    return np.clip(lengths, 1, max(min(3 * np.sqrt(rows), rows / 3), 1))

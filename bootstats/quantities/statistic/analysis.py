"""A function of the data on many resamples, in a form that workers can run."""

import inspect
import traceback
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from bootstats.adapters.data import Drawer
from bootstats.core import CACHE_CELLS, Array, blocks, muted, product
from bootstats.models.base import Solutions
from bootstats.quantities.functions import by_name

FRAMES_SHOWN = 8  # of a traceback, from the user's function down


@dataclass(frozen=True, eq=False)
class Analysis:
    """Calls the function on one resample at a time."""

    drawer: Drawer
    function: Callable[..., Any]
    labels: pd.Index  # of its values

    def on(self, data: Any) -> Array:
        with muted(), np.errstate(all="ignore"):
            return np.array(by_name(self.function(data), self.labels), float, ndmin=1)

    def on_each(self, samples: Iterable[Any]) -> Solutions:
        """A sample on which the function raises gives NaN, and is counted."""
        values: list[Any] = []
        raised, first = 0, ""
        with muted(), np.errstate(all="ignore"):
            for data in samples:
                try:
                    values.append(by_name(self.function(data), self.labels))
                except Exception as error:
                    values.append(np.nan if len(self.labels) == 1 else [np.nan] * len(self.labels))
                    raised, first = raised + 1, first or _traceback(error)
        params = np.array(values, float).reshape(-1, len(self.labels))
        return Solutions(params, raised=raised, traceback=first)

    def under_counts(self, counts: Array) -> Solutions:
        drawer = self.drawer
        return self.on_each(drawer.resample(drawer.drawn(each)) for each in counts)

    def on_rows(self, resamples: Iterable[Array]) -> Solutions:
        return self.on_each(map(self.drawer.data.take, resamples))

    def without(self, span: int, runs: range) -> Array:
        """The values with each of some runs of `span` units left out."""
        run = np.arange(self.drawer.units.groups.count) // span
        return self.on_each(self.drawer.take(np.flatnonzero(run != i)) for i in runs).params


@dataclass(frozen=True, eq=False)
class AlongAxis(Analysis):
    """Calls a function with an `axis` argument on as many resamples as stay in the cache."""

    values: Array
    order: Array  # that sorts the values
    is_mean: bool

    def under_counts(self, counts: Array) -> Solutions:
        size = len(self.values)
        if self.is_mean:  # which needs no resample to be written out
            return Solutions(product(counts, self.values[:, None].astype(float, copy=False)) / size)
        # Resamples come out sorted, which spares a median or a quantile most of its work.
        parts = list(blocks(len(counts), size))
        tiled = np.tile(self.values[self.order], parts[0].stop)
        pieces = (counts[part].take(self.order, axis=1).ravel() for part in parts)
        return Solutions.join(
            [
                self.together(_repeated(tiled, piece).reshape(-1, size))
                or Analysis.under_counts(self, counts[part])
                for part, piece in zip(parts, pieces, strict=True)
            ]
        )

    def on_rows(self, resamples: Iterable[Array]) -> Solutions:
        resamples, parts = iter(resamples), []
        while rows := list(islice(resamples, max(CACHE_CELLS // len(self.values), 1))):
            parts.append(self.together(self.values[np.array(rows)]) or Analysis.on_rows(self, rows))
        return Solutions.join(parts)

    def together(self, samples: Array) -> Solutions | None:
        """The values on b x n samples. None if some sample has to be looked at on its own."""
        try:
            with muted(), np.errstate(all="ignore"):
                result = self.function(samples, axis=-1)
            if isinstance(result, Mapping):
                result = [result[label] for label in self.labels]
            values = np.array(result, float, ndmin=2)
        except Exception:
            return None
        return Solutions(values.T) if values.shape == (len(self.labels), len(samples)) else None


def _repeated(values: Array, counts: Array) -> Array:
    """`np.repeat` of the first values, at over twice its speed, since no count is branched on."""
    ends = np.cumsum(counts, dtype=np.intp)
    return values.take(np.bincount(ends)[:-1].cumsum(), mode="wrap")


def axis_parameter(function: Callable[..., Any]) -> inspect.Parameter | None:
    try:
        return inspect.signature(function).parameters.get("axis")
    except ValueError:  # some built-in functions have no signature
        return None


def _traceback(error: Exception) -> str:
    """The traceback from the user's function down, without our own calls."""
    report = traceback.TracebackException.from_exception(error)
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    ours = [f.f_globals.get("__name__", "").startswith(("bootstats.", "joblib.")) for f in frames]
    report.stack[:] = [line for line, own in zip(report.stack, ours, strict=True) if not own]
    del report.stack[FRAMES_SHOWN:]
    return "".join(report.format(chain=False)).rstrip()

"""From rows of raw variables to design rows, and from those to values of the outcome."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from bootstats.adapters.description import FullDescription, extra_column
from bootstats.adapters.design.products import Product, rebuild
from bootstats.core import Array
from bootstats.models.absorbed import Absorbing
from bootstats.models.prediction import Predictor
from bootstats.quantities.base import PRECISION
from bootstats.quantities.simulation.absorbed import row_effects
from bootstats.quantities.simulation.slopes import bracket
from bootstats.quantities.simulation.smearing import Smearing
from bootstats.resampling import Points, Run

Which = Literal["mean", "linear", "predicted"]
EXTRAS = ("offset", "exposure", "trials", "var_weights")
SLOPE_PRECISION = 1e-8  # the relative rounding error of a finite difference


@dataclass(frozen=True, eq=False)
class DesignRows:
    """Design rows. For a slope, each comes with a lower one and the distance between the two."""

    exog: Array
    extras: dict[str, Array]
    lower: Array | None = None
    distance: Array | None = None
    offsets: Any = None  # 2 x rows: what the upper and the lower row add to the offset

    def __len__(self) -> int:
        return len(self.exog)

    def __getitem__(self, rows: slice | Array) -> "DesignRows":
        extras = {name: values[rows] for name, values in self.extras.items()}
        if self.lower is None or self.distance is None:
            return DesignRows(self.exog[rows], extras)
        lower, distance = self.lower[rows], self.distance[rows]
        return DesignRows(self.exog[rows], extras, lower, distance, self.offsets[:, rows])

    @property
    def offset(self) -> Array | float:
        return self.extras.get("offset", 0.0) + np.log(self.extras.get("exposure", 1.0))

    def shifted(self, change: Array | float) -> "DesignRows":
        """The same rows, with more of an offset."""
        offset = self.extras.get("offset", np.zeros(len(self))) + change
        return replace(self, extras=self.extras | {"offset": offset})

    def terms(self) -> Array:
        """The rows of a linear quantity, with the offset as a last column."""
        if self.lower is None or self.distance is None:
            return np.column_stack([self.exog, np.broadcast_to(self.offset, len(self))])
        slopes = (self.exog - self.lower) / self.distance[:, None]
        return np.column_stack([slopes, (self.offsets[0] - self.offsets[1]) / self.distance])


@dataclass(frozen=True, eq=False)
class Outcome:
    """What to compute at a row: a mean, a linear predictor, a new outcome, or the slope of one."""

    fitted: FullDescription
    run: Run
    which: Which = "mean"
    transform: Callable[[Array], Array] | None = None
    smearing: Smearing | None = None
    slope_in: Hashable | None = None
    following: Sequence[Product] = ()  # the built columns that move with the scenarios
    sees_effects: bool = False  # whether the caller adds the noise of absorbed effects

    @property
    def predictor(self) -> Predictor:
        return self.fitted.model.predictor

    @property
    def labels(self) -> Any:
        """The names of the outputs at each row, or None for a single one."""
        return self.predictor.equations if self.which == "linear" else self.predictor.categories

    @property
    def width(self) -> int:
        return 1 if self.labels is None else len(self.labels)

    @property
    def is_linear(self) -> bool:
        straight = self.which == "linear" or (self.which == "mean" and self.predictor.identity_link)
        return straight and self.transform is None and self.labels is None

    @property
    def precision(self) -> float:
        return PRECISION if self.slope_in is None else SLOPE_PRECISION

    def rows(self, frame: pd.DataFrame) -> DesignRows:
        frame = rebuild(frame, self.following)
        extras = {n: frame[extra_column(n)].to_numpy() for n in EXTRAS if extra_column(n) in frame}
        if self.slope_in is None:
            return self.with_effects(DesignRows(self.fitted.matrix(frame), extras), frame)
        above, below, distance, offsets = bracket(self.fitted, frame, self.slope_in, self.following)
        return self.with_effects(DesignRows(above, extras, below, distance, offsets), frame)

    def with_effects(self, rows: DesignRows, frame: pd.DataFrame) -> DesignRows:
        """Add any absorbed effects, and the column of the parameter that shifts them all."""
        if not isinstance(model := self.fitted.model, Absorbing):
            return rows
        means, levels = row_effects(model, frame)

        def net(exog: Array) -> Array:
            return np.column_stack([exog - means, np.full(len(exog), not self.sees_effects)])

        lower = None if rows.lower is None else net(rows.lower)
        return replace(rows.shifted(levels), exog=net(rows.exog), lower=lower)

    def under(
        self, chunk: Points, weights: Array | None, rng: np.random.Generator
    ) -> Callable[[DesignRows], Array]:
        """The function from m design rows to outputs x b x m values, under a chunk of b points.

        Rows shaped b x 1 go one to each point.
        """
        predictor, sampler = self.predictor, self.run.sampler
        smear = None if self.smearing is None else self.smearing.shift(chunk, weights)[:, None]

        def mean(exog: Array, offset: Any, params: Array) -> Array:
            coefficients = predictor.coefficients(params)
            if exog.ndim == 3:
                linear = (coefficients * exog[:, 0]).sum(axis=-1, keepdims=True)
            else:
                linear = coefficients @ exog.T
            linear = predictor.with_offset(linear, offset, params)
            return linear if self.which == "linear" else predictor.mean(linear, params)

        def level(exog: Array, offset: Any, rows: DesignRows) -> Array:
            values = mean(exog, offset, chunk.params)
            if self.which == "predicted" and chunk.noisy and chunk.replicates is not None:
                fitted = mean(exog, offset, sampler.model.params[None])
                values = sampler.outcomes(predictor, values, fitted, chunk, rows.extras, rng)
            if smear is not None:
                values += smear
            return values if self.transform is None else np.asarray(self.transform(values), float)

        def values(rows: DesignRows) -> Array:
            if rows.lower is None:
                return level(rows.exog, rows.offset, rows)
            high, low = rows.offset + rows.offsets if rows.extras else (0, 0)
            return (level(rows.exog, high, rows) - level(rows.lower, low, rows)) / rows.distance

        return values

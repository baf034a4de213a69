"""What a result holds: quantities, their labels, and what to say about them."""

import numbers
import reprlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bootstats.adapters.description import Description
from bootstats.core import Array, check_flag, check_option, listing, warn
from bootstats.core.text import capitalised
from bootstats.inference import Inference, Side, infer, nulls
from bootstats.quantities import Labels, Quantity, Source
from bootstats.resampling import IntervalName
from bootstats.results.nuisance import shown_rows
from bootstats.results.troubles import troubles

SIDES: dict[str, Side] = {
    "two-sided": "two-sided",
    "greater": "greater",
    "less": "less",
    "larger": "greater",  # statsmodels' words for the same
    "smaller": "less",
}


@dataclass(frozen=True)
class Confidence:
    """The intervals that the user asks for."""

    alpha: float
    method: IntervalName | None
    simultaneous: bool = False

    def __post_init__(self) -> None:
        if isinstance(alpha := self.alpha, bool) or not isinstance(alpha, numbers.Real):
            raise TypeError(f"alpha must be a number, such as 0.05; got {reprlib.repr(alpha)}.")
        if not 0 < float(alpha) <= 0.5:  # more is a confidence level, given by mistake
            raise ValueError(
                f"alpha must be between 0 and 0.5; got {alpha}. Use alpha=0.05 for a 95% interval."
            )
        check_flag("simultaneous", self.simultaneous)


@dataclass(frozen=True, eq=False)
class Findings:
    quantity: Quantity
    source: Source[Description]
    labels: Labels
    label: str  # what the numbers are, as it is written within a sentence
    notes: tuple[str, ...] = ()
    # What "no effect" means: one null, or M of them, or None for levels such as expected values.
    # A function of other quantities has its M x K values in the worlds of `nulls`.
    no_effect: Array | float | None = None
    side: Side = "two-sided"
    announced: bool = False  # bootstrap() has warned of these quantities' bad replicates
    differenced: tuple[str, ...] | None = None  # what was differenced, then each step taken
    is_formula: bool = False  # the label is one, such as "exp(...)", and takes no capital

    @property
    def title(self) -> str:
        return capitalised(self.label, self.is_formula)

    def derive(self, make: Callable[..., Quantity], label: str, **changes: Any) -> "Findings":
        """New quantities from these."""
        fresh = Findings(self.quantity.derive(make), self.source, self.labels, label, self.notes)
        return replace(fresh, **changes)

    def take(self, rows: Array) -> "Findings":
        null = self.no_effect[rows] if isinstance(self.no_effect, np.ndarray) else self.no_effect
        quantity = self.quantity.derive(lambda each: each.take(rows))
        return replace(self, quantity=quantity, labels=self.labels.take(rows), no_effect=null)

    @property
    def worlds(self) -> Array:
        """M x K values where nothing has an effect. A function of them carries the null."""
        if isinstance(self.no_effect, np.ndarray) and self.no_effect.ndim == 2:
            return self.no_effect
        return nulls.worlds(self.quantity, self.no_effect)

    @cached_property
    def nulls(self) -> Array:
        """What each p-value tests. NaN where that cannot be told."""
        if isinstance(self.no_effect, np.ndarray) and self.no_effect.ndim == 2:
            return nulls.told(self.no_effect)
        null = np.nan if self.no_effect is None else self.no_effect
        return np.broadcast_to(null, len(self.labels))

    @property
    def shared_null(self) -> float | None:
        """The null, if all the quantities that have one have the same."""
        known = self.nulls[~np.isnan(self.nulls)]
        return float(known[0]) if len(known) and np.ptp(known) == 0 else None

    def require_nulls(self, purpose: str) -> None:
        if (untold := np.isnan(self.nulls)).any():
            raise ValueError(
                f"{purpose} need a null for every quantity, and no value plainly means 'no effect' "
                f"for {listing(np.array(self.labels.names)[untold], 3)}. Name it first, as in "
                ".test(0), or take a difference."
            )

    @cached_property
    def inference(self) -> Inference:
        """The numbers. Every look at them comes through here, and the first warns."""
        inference = infer(self.quantity)
        if not self.announced:
            self.announce(inference)
        return inference

    def announce(self, inference: Inference) -> None:
        """Warn of what went wrong, except with fixed effects."""
        found = troubles(inference, self.labels.index, self.source.fit)
        if found and not (rows := shown_rows(self)).all():
            shown = replace(self.take(np.flatnonzero(rows)), announced=True)
            found = troubles(shown.inference, shown.labels.index, self.source.fit)
        if found:
            warn(" ".join(found))

    @property
    def shown(self) -> "Findings":
        """These quantities without any fixed effects, on which nothing is then computed."""
        return self._without_nuisance or self

    @cached_property
    def _without_nuisance(self) -> "Findings | None":
        rows = shown_rows(self)
        return None if rows.all() else self.take(np.flatnonzero(rows))

    def read_side(self, alternative: str | None) -> Side:
        if alternative is not None:
            check_option("alternative", alternative, SIDES)
        return self.side if alternative is None else SIDES[alternative]

    def pointwise_alpha(self, asked: Confidence, side: Side) -> float:
        """The alpha of each single interval: smaller, if they are to hold all at once."""
        alpha = asked.alpha
        return self.inference.pointwise_alpha(alpha, side) if asked.simultaneous else alpha

    def table(self, asked: Confidence, side: str | None = None, pvalues: bool = False) -> Array:
        """M x 3: the limits and, if asked, the p-values that agree with them."""
        inference, side = self.inference, self.read_side(side)
        method, alpha = inference.method(asked.method), self.pointwise_alpha(asked, side)
        table = inference.table(method, side, alpha, self.nulls, pvalues)
        if pvalues and asked.simultaneous:
            table[:, 2] = inference.single_step(table[:, 2], side)
        return table

    def broken_sets(self, asked: Confidence) -> dict[int, Array]:
        method, alpha = self.inference.method(asked.method), self.pointwise_alpha(asked, self.side)
        return self.inference.broken_sets(method, self.side, alpha, self.nulls)

    def frame(self, asked: Confidence, pvalues: bool = True) -> pd.DataFrame:
        table, inference = self.table(asked, pvalues=pvalues), self.inference
        columns = {
            "estimate": inference.estimate,
            "bias": inference.bias,
            "std_err": inference.errors,
            "pvalue": table[:, 2],
            "lower": table[:, 0],
            "upper": table[:, 1],
        }
        return pd.DataFrame(columns, self.labels.index.copy(), copy=True)

    def tidy(self, numbers: pd.DataFrame) -> pd.DataFrame:
        """Numbers, one row a quantity, beside columns that say which quantity."""
        keys = self.labels.keys
        if not keys.shape[1]:
            keys = pd.DataFrame({"quantity": self.labels.names})
        keys = keys.rename(columns={name: f"{name}_" for name in keys if name in numbers})
        return pd.concat([keys, numbers.reset_index(drop=True)], axis=1)

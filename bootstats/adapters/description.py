"""All that we keep of a fit. A reader for any library returns one of these."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bootstats.adapters.design.design import Design
from bootstats.adapters.design.product_search import find_products
from bootstats.adapters.design.products import Product
from bootstats.adapters.fixed_effects import FixedEffect, find_fixed_effects
from bootstats.adapters.statsmodels.estimator import Estimator
from bootstats.core import Array
from bootstats.models.absorbed import Absorbing
from bootstats.models.base import Model, Regression


def extra_column(name: str) -> str:
    """Where a frame of variables keeps an offset, an exposure or the like."""
    return f"({name})"


@dataclass(frozen=True, eq=False, kw_only=True)
class Description:
    """What any fit tells: its coefficients. Their covariance is `model.reported`."""

    model: Model
    names: list[Hashable]  # of the parameters
    kind: str  # "OLS", "GLM (Poisson, log)"
    outcome: str
    notes: tuple[str, ...] = ()
    # Fixed effects that have no coefficients, and how many levels each has.
    absorbed: Mapping[str, int] = field(default_factory=dict)
    drops_collinear: bool = False  # whether the library leaves out such columns by itself

    @cached_property
    def fixed_effects(self) -> list[FixedEffect]:
        effects = [FixedEffect(*each, np.zeros(0, int)) for each in self.absorbed.items()]
        if effects and isinstance(self.model, Absorbing):  # a constant is the effects' mean
            effects[0] = replace(effects[0], positions=self.model.constant)
        return effects

    @cached_property
    def r_squared(self) -> Mapping[str, float]:
        """Any of "rsquared", "rsquared_adj" and "prsquared", for the table packages."""
        return {}

    def in_full(self) -> "FullDescription":
        raise ValueError(
            f"bootstats knows only the coefficients of a {self.kind} fit, not how it predicts. "
            f"Use apply() with your own function of them. {self.model.why_no_refits}".strip()
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class FullDescription(Description):
    """A fit whose rows and estimator are known too. Arrays cover the rows in use."""

    model: Regression
    build: Callable[..., Regression]  # the model, from other `params` and `exog`
    design: Design
    estimator: Estimator  # the library's own, for `statistic=`
    mean_label: str | None = None  # such as "Pr(y = 1)", unless it is just the expected outcome
    extras: Mapping[str, Array] = field(default_factory=dict)  # offset, exposure and the like
    no_outcomes: str | None = None  # why predicted values cannot be drawn
    trials: Array | None = None  # the individuals in each row of grouped binomial data
    more_columns: Callable[[pd.DataFrame], Array] | None = None  # beyond the formula's

    def in_full(self) -> "FullDescription":
        return self

    @cached_property
    def fixed_effects(self) -> list[FixedEffect]:
        design, model = self.design, self.model
        found = find_fixed_effects(design.blocks(), design.exog, model.units.clusters)
        if found:  # equations x columns: the parameter of each, or -1 where an equation lacks it
            counted = np.arange(1.0, len(model.params) + 1)[None]
            places = model.predictor.coefficients(counted)[:, 0].round().astype(int) - 1
            parts = ((effect, places[:, effect.positions]) for effect in found)
            found = [replace(e, positions=at[(at >= 0).all(axis=1)].ravel()) for e, at in parts]
        return [*super().fixed_effects, *found]

    @cached_property
    def r_squared(self) -> Mapping[str, float]:
        return self.estimator.r_squared(self.design.exog)

    @cached_property
    def confounded(self) -> set[Hashable]:
        """The variables that act through absorbed effects or other columns, and cannot be set."""
        named = {part for name in self.absorbed for part in (name, *name.split("^"))}
        return {*named, *(self.design.pruned() if self.drops_collinear else ())}

    def require_settable(self, *names: Hashable) -> None:
        for name in names:
            if name in self.confounded:
                holders = "The other regressors" + " or absorbed effects" * bool(self.absorbed)
                raise ValueError(
                    f"{holders} hold some of the effect of {name!r}, so it cannot be set. Leave it "
                    f"out and compare its groups with by={name!r}, or fit without the terms that "
                    "it is collinear with."
                )

    @property
    def sizes(self) -> Array | None:
        """How many individuals each row stands for, where that is not always one."""
        return self._times_frequencies(self.trials)

    @property
    def weights(self) -> Array | None:
        """What each row counts for in the fit: its frequency times its weight or its trials."""
        own = self.extras.get("var_weights", self.extras.get("trials"))
        return self._times_frequencies(own if own is not None and np.ptp(own) else None)

    def _times_frequencies(self, own: Array | None) -> Array | None:
        if (frequencies := self.model.units.frequencies) is None:
            return own
        return frequencies if own is None else own * frequencies

    @cached_property
    def products(self) -> list[Product]:
        """The variables, offset and exposure that are functions of other variables."""
        offsets: dict[Hashable, tuple[Array, bool]] = {
            extra_column(name): (self.extras[name], name == "exposure")
            for name in ("offset", "exposure")
            if name in self.extras
        }
        return find_products(self.design.data, offsets)

    def __getstate__(self) -> dict[str, Any]:
        # Results get shared, and the user's frame may hold names and IDs.
        return vars(self) | {"design": self.design.bare()}

    def matrix(self, frame: pd.DataFrame) -> Array:
        exog = self.design.matrix(frame)
        return exog if self.more_columns is None else np.hstack([exog, self.more_columns(frame)])

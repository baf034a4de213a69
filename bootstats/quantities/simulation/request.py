"""The options of `simulate` and `marginal_effect`, and the combinations that are refused."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

import numpy as np

from bootstats.adapters.description import FullDescription
from bootstats.core import check_flag, check_option
from bootstats.quantities.simulation.outcome import Which
from bootstats.resampling import Run

Others = Literal["typical", "observed", "fixed", "sampled"]


@dataclass(frozen=True, eq=False)
class Request:
    scenarios: Any = None
    which: Which = "mean"
    others: Others = "typical"
    by: Any = None
    where: Any = None
    weights: Any = None
    transform: Any = None
    smear: bool = False
    extras: Mapping[str, Any] = field(default_factory=dict)
    slope_in: Hashable | None = None
    contrast_in: Hashable | None = None  # only the differences between its levels will be shown

    def check(self, fitted: FullDescription, run: Run) -> None:
        check_option("which", self.which, get_args(Which))
        check_option("others", self.others, get_args(Others))
        check_flag("smear", self.smear)
        predicted = self.which == "predicted"
        if predicted and fitted.no_outcomes:
            raise ValueError(
                f"which='predicted' is not possible: {fitted.no_outcomes}. Use which='mean'."
            )
        if predicted and (self.smear or self.slope_in is not None):
            raise ValueError(
                "which='predicted' has neither a slope nor a need for smearing. Use which='mean'."
            )
        if predicted or self.others == "sampled":
            remedy = "Use method='parametric' on a fit with a two-way covariance."
            run.variance.require_draws("A predicted or sampled quantity", remedy)

    @property
    def own_weights(self) -> Any:
        """The weights that the user gave, if any."""
        return None if isinstance(self.weights, bool | np.bool_) else self.weights

    @property
    def is_grid(self) -> bool:
        return self.scenarios is None or isinstance(self.scenarios, Mapping)

    @property
    def is_formula(self) -> bool:
        """Whether the result is called after the transform, as "exp(expected y)" is."""
        return self.transform is not None and not self.smear

    @property
    def weighted(self) -> bool:
        return self.weights is not False and self.weights is not np.False_

    @property
    def averages_noise(self) -> bool:
        """Whether it asks for the average of new outcomes, one for each estimation row."""
        return self.which == "predicted" and self.others in ("observed", "fixed")

    def needed_extras(self, fitted: FullDescription) -> list[str]:
        """Offsets and exposures move the mean. Trials and weights matter only to the noise."""
        noisy = self.which == "predicted"
        return [name for name in fitted.extras if noisy or name in ("offset", "exposure")]

    def at_levels(self, variable: Hashable, levels: Sequence[Any]) -> "Request":
        """The same request, with a variable set to each of its levels in turn."""
        at = {} if self.scenarios is None else self.scenarios
        if not isinstance(at, Mapping) or variable in at:
            raise ValueError(
                f"{variable!r} is categorical, so its effects are contrasts between its levels. "
                "Give at= as a dict, without that variable."
            )
        return replace(self, scenarios={**at, variable: list(levels)}, contrast_in=variable)

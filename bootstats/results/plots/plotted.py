"""The methods by which any `Estimates` is drawn."""

from typing import Any

import pandas as pd

from bootstats.resampling import IntervalName
from bootstats.results.findings import Confidence, Findings
from bootstats.results.plots.plot import Kind, Plot


class Plotted:
    _findings: Findings

    def plot(
        self,
        kind: Kind | None = None,
        *,
        alpha: float = 0.05,
        method: IntervalName | None = None,
        simultaneous: bool = False,
        ax: Any = None,
    ) -> Any:
        """Draw the quantities, and return the Axes, or an array of them for several panels.

        The first variable that varies goes on x, the next makes groups, and the rest panels.

        Parameters
        ----------
        kind : str, optional
            "bands" along a continuous variable and "points" for a discrete one, by default;
            "regions" for bands with Johnson-Neyman regions; "density" of the draws, the default
            for coefficients and single quantities; "intervals" beside the fit's own;
            "convergence" of the limits.
        alpha, method, simultaneous
            As in `conf_int`.
        ax : Axes or sequence of Axes, optional
            Where to draw, one for each panel.

        Examples
        --------
        >>> ax = boot.simulate({"poverty": range(9, 21), "urban": Quantile(0.15, 0.85)}).plot()
        """
        return self._draw(kind, Confidence(alpha, method, simultaneous), ax)

    def _draw(self, kind: Kind | None, asked: Confidence, ax: Any) -> Any:
        return Plot.of(self._findings, kind, asked).draw(ax)

    def plot_data(
        self,
        kind: Kind | None = None,
        *,
        alpha: float = 0.05,
        method: IntervalName | None = None,
        simultaneous: bool = False,
    ) -> pd.DataFrame:
        """The numbers behind `plot`, as a tidy DataFrame for seaborn or plotnine."""
        return Plot.of(self._findings, kind, Confidence(alpha, method, simultaneous)).data()

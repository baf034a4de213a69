"""The methods by which any `Estimates` is drawn, and the functions that draw several."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from bootstats.core import WithBars, with_bar
from bootstats.resampling import IntervalName
from bootstats.results.findings import Findings
from bootstats.results.plots.options import Kind, Options, Simultaneous
from bootstats.results.plots.plot import Plot


class Plotted(WithBars):
    _findings: Findings

    @property
    def _progress(self) -> bool | None:
        return self._findings.source.run.engine.progress

    def plot(
        self,
        kind: Kind | None = None,
        *,
        x: Hashable = None,
        hue: Hashable = None,
        col: Hashable | list[Hashable] = None,
        alpha: float | Sequence[float] = 0.05,
        method: IntervalName | None = None,
        simultaneous: Simultaneous = None,
        histogram: bool = True,
        note: bool | str = True,
        rename: Mapping[Any, Any] | None = None,
        label: str | None = None,
        log: bool | None = None,
        intercept: bool = False,
        dummies: bool = False,
        ax: Any = None,
    ) -> Any:
        """Draw the quantities and their intervals, in your matplotlib style.

        Parameters
        ----------
        kind : str, optional
            - "bands": lines and bands. The default along a numeric x with five or more values.
            - "points": point ranges. The default along any other x.
            - "forest": one row a quantity. The default for a table of marginal effects, several
              models, ratios, and more than 12 coefficients.
            - "regions": bands, with the Johnson-Neyman regions marked.
            - "density": the draws, over the normal curve that the fit implies. The default for
              single quantities and for up to 12 coefficients.
            - "intervals": the bootstrap's intervals beside the fit's own.
            - "convergence": the limits against the number of draws.
        x, hue, col : str, optional
            The variables along the axis, within a panel and between panels. `col` may be a list,
            and a plot has at most 36 panels. By default the continuous variable with the most
            values goes on x, the first of the others makes groups, and the rest make panels, as
            do more than seven curves. The keys of `concat` are the variable "group".
        alpha : float or pair of floats
            0.05 gives 95% intervals. ``(0.05, 0.10)`` draws the 90% ones inside them.
        method : str, optional
            As in `conf_int`.
        simultaneous : bool or "both", optional
            True draws a sup-t band, which covers all the quantities shown at once. "both" draws
            the pointwise intervals inside it, and is the default for an event study.
        histogram : bool
            Show the data's values of a continuous x, each panel with its own rows.
        note : bool or str
            Say under the plot what the intervals are, or put your own text there.
        rename : dict, optional
            New names for variables, levels, coefficients and models, as in `Estimates.rename`.
            They also reach the axis label and the parts of a term. A dict in place of a name
            applies to one variable: ``{"female": {"female": "Sex", 0: "Men", 1: "Women"}}``.
        label : str, optional
            The name of the estimates' axis.
        log : bool, optional
            Put the estimates on a log axis. By default ratios get one, such as ``np.exp(boot)``.
        intercept : bool
            Keep the intercept in a forest plot, and ancillary parameters such as cut points.
        dummies : bool
            Keep the coefficients of nuisance fixed effects.
        ax : Axes or sequence of Axes, optional
            Where to draw, one for each panel.

        Returns
        -------
        Axes or array of Axes
            An array where there are several panels.

        See Also
        --------
        plot_data : The numbers behind the plot.
        bootstats.plot : Several results in one plot, from separate runs too.

        Examples
        --------
        >>> sim = boot.simulate({"urban": Quantile(0.15, 0.85), "poverty": "range"})
        >>> ax = sim.plot(alpha=(0.05, 0.10), rename={"poverty": "Poverty (%)"})
        >>> panels = sim.plot(x="poverty", col="urban", simultaneous="both")
        >>> ax = boot.plot("forest")
        """
        looks: dict[str, Any] = {
            "histogram": histogram,
            "note": note,
            "rename": rename,
            "label": label,
            "log": log,
        }
        options = Options(
            kind, x, hue, col, alpha, method, simultaneous, intercept=intercept, dummies=dummies
        )
        return self._plot(replace(options, **looks)).draw(ax)

    def plot_data(self, kind: Kind | None = None, **options: Any) -> pd.DataFrame:
        """The numbers behind `plot`, as a tidy DataFrame for seaborn or plotnine.

        Parameters
        ----------
        kind : str, optional
        **options
            Those of `plot`, except `ax`.

        Returns
        -------
        DataFrame
            The scenario variables, or "quantity" and "group", then "estimate", "lower" and
            "upper". Two intervals have rows of their own, told apart by "alpha" and
            "simultaneous". An event study adds "reference", and "intervals" adds "source".
            "density" has a row for each "draw", and "convergence" one for each number of "draws".

        Examples
        --------
        >>> boot.plot_data("forest")["quantity"].tolist()
        ['poverty', 'urban', 'poverty:urban']
        """
        return self._plot(Options(kind, **options)).data()

    def _plot(self, options: Options) -> Plot:
        return Plot.of(self._findings, options)


def _progress_of(results: Any = None, *_: Any, **__: Any) -> bool | None:
    """The first choice that any of several results' runs made."""
    given = results.values() if isinstance(results, Mapping) else ()
    choices = (each._progress for each in given if isinstance(each, Plotted))
    return next((choice for choice in choices if choice is not None), None)


@with_bar(_progress_of)
def plot(
    results: Mapping[Hashable, Plotted], kind: Kind | None = None, *, ax: Any = None, **options: Any
) -> Any:
    """Draw several results in one plot, each with its own intervals.

    Unlike those of `concat`, they may come from separate runs, methods and data sets.

    Parameters
    ----------
    results : dict of Estimates
        The keys name them, and are the variable "group" for `x`, `hue` and `col`.
    kind : {"forest", "points", "bands"}, optional
    ax : Axes or sequence of Axes, optional
    **options
        Those of `Estimates.plot`. A simultaneous band covers one result at a time.

    Returns
    -------
    Axes or array of Axes

    Examples
    --------
    >>> ax = bootstats.plot({"Case": boot, "Wild": fit.bootstrap("wild", rng=1)})
    """
    return _together(results, Options(kind, **options)).draw(ax)


@with_bar(_progress_of)
def plot_data(
    results: Mapping[Hashable, Plotted], kind: Kind | None = None, **options: Any
) -> pd.DataFrame:
    """The numbers behind `bootstats.plot`.

    Parameters
    ----------
    results : dict of Estimates
    kind : {"forest", "points", "bands"}, optional
    **options
        Those of `Estimates.plot`, except `ax`.

    Returns
    -------
    DataFrame
        As from `Estimates.plot_data`.

    Examples
    --------
    >>> len(bootstats.plot_data({"Case": boot, "Wild": fit.bootstrap("wild", rng=1)}))
    6
    """
    return _together(results, Options(kind, **options)).data()


def _together(results: Mapping[Hashable, Plotted], options: Options) -> Plot:
    given = list(results.values()) if isinstance(results, Mapping) else []
    wrong = [each for each in given if not isinstance(each, Plotted)] if given else [results]
    if wrong:
        raise TypeError(
            "results must be a dict of Estimates, such as {'OLS': boot, 'Logit': other}; got "
            f"{type(wrong[0]).__name__}."
        )
    return Plot.of({name: each._findings for name, each in results.items()}, options)

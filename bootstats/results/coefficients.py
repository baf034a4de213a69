"""The bootstrap of a fit: its coefficients' `Estimates`, plus what needs the model."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from typing import Any

from bootstats.adapters.description import FullDescription
from bootstats.adapters.design.design import Design
from bootstats.quantities.simulation.outcome import Which
from bootstats.quantities.simulation.request import Others, Request
from bootstats.quantities.simulation.shorthands import along
from bootstats.resampling import Resample
from bootstats.results import effects
from bootstats.results.anderson_rubin import AndersonRubin
from bootstats.results.binning import BinnedEffects, binned
from bootstats.results.estimates import Alternative, Estimates
from bootstats.results.event_study import EventStudy, event_study
from bootstats.results.findings import Confidence
from bootstats.results.hypotheses import TTest, restrict
from bootstats.results.tables.style import Style
from bootstats.results.tables.summaries import summarise
from bootstats.results.tables.summary import Summary
from bootstats.results.wald_test import WaldTest


class BootstrapResults(Estimates):
    """The coefficients of a fit and their draws, as `bootstrap` returns them.

    Examples
    --------
    >>> boot = fit.bootstrap(rng=1)
    >>> boot.draws.shape
    (9999, 4)
    """

    def __getstate__(self) -> tuple[Any, ...]:
        # Unlike derived results, these keep the whole frame, for by=, where= and weights=.
        return self._findings, [design.rows for design in self._designs()]

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        vars(self)["_findings"], frames = state
        for design, rows in zip(self._designs(), frames, strict=True):
            design.rows = rows

    def _designs(self) -> list[Design]:
        return [fit.design for fit, _ in self._findings.source if isinstance(fit, FullDescription)]

    def _summarise(self, asked: Confidence, style: Style) -> Summary:
        return summarise(self._findings, asked, style, of_fit=True)

    def simulate(
        self,
        scenarios: Any = None,
        *,
        which: Which = "mean",
        others: Others = "typical",
        by: Any = None,
        where: Any = None,
        weights: Any = None,
        transform: Callable[[Any], Any] | None = None,
        smear: bool = False,
        offset: Any = None,
        exposure: Any = None,
        trials: Any = None,
        var_weights: Any = None,
    ) -> Estimates:
        """The outcome under some scenarios.

        Parameters
        ----------
        scenarios : dict, DataFrame or array of shape (M, K), optional
            A dict of raw variables makes a grid, the first key changing slowest; its values are
            numbers, levels, lists, `Quantile`, `Shift`, or one of the words "levels", "range",
            "mean", "median" and "mode". A DataFrame of raw variables gives one estimate a row. An
            array holds rows of the design matrix itself. A variable's name runs along its values.
        which : {"mean", "linear", "predicted"}
            The expected value, the linear predictor, or a new outcome with its own noise.
        others : {"typical", "observed", "fixed", "sampled"}
            Variables left unset are held at means and modes, averaged over the estimation rows
            for the population's average or for the sample's own, or taken from one random row in
            each draw.
        by : str, array or list of them, optional
            Give each subgroup of the estimation rows its own estimate.
        where : str or boolean array, optional
            Use only some of those rows, as in ``"treat == 1"``.
        weights : str, array or False, optional
            Weight those rows. By default they have the fit's own weights; False counts each once.
        transform : function, optional
            Applied to each row's value before any averaging, such as `np.exp`.
        smear : bool
            With an exponential `transform`, give the mean on the original scale (Duan 1983).
        offset, exposure, trials, var_weights : float or array of shape (M,), optional
            The scenarios' own, for fits that have them. A DataFrame or array requires them. In a
            grid they follow `others` unless given here or as keys.

        Returns
        -------
        Estimates
            One for each scenario and subgroup.

        Examples
        --------
        >>> sim = boot.simulate({"poverty": [10, 15, 20], "urban": Quantile(0.15, 0.85)})
        >>> sim.conf_int().shape
        (6, 2)
        """
        extras = _given(offset=offset, exposure=exposure, trials=trials, var_weights=var_weights)
        source = self._findings.source.in_full()
        scenarios = along(source, scenarios) if isinstance(scenarios, str) else scenarios
        request = Request(scenarios, which, others, by, where, weights, transform, smear, extras)
        return Estimates(effects.simulated(request, source))

    def marginal_effect(
        self,
        variable: Hashable | list[Hashable] | None = None,
        at: Any = None,
        *,
        which: Which = "mean",
        others: Others = "observed",
        by: Any = None,
        where: Any = None,
        weights: Any = None,
        transform: Callable[[Any], Any] | None = None,
        smear: bool = False,
        offset: Any = None,
        exposure: Any = None,
    ) -> Estimates:
        """The slope of the outcome in a raw variable, through every term that holds it.

        For a categorical or 0/1 variable, it is each level's contrast with the reference. For a
        date, it is the change in a day.

        Parameters
        ----------
        variable : str or list, optional
            By default, every variable.
        at : dict, DataFrame or str, optional
            Scenarios, as in `simulate`, which also explains the other options.

        Returns
        -------
        Estimates
            For several variables, one table with the variable and the contrast on each row.

        Examples
        --------
        >>> effect = boot.marginal_effect("poverty", at={"urban": range(20, 100, 5)})
        """
        extras, source = _given(offset=offset, exposure=exposure), self._findings.source.in_full()
        at = along(source, at) if isinstance(at, str) else at
        request = Request(at, which, others, by, where, weights, transform, smear, extras)
        if variable is None or isinstance(variable, list):
            return Estimates(effects.marginal_effects(variable, request, source))
        return Estimates(effects.marginal_effect(variable, request, source))

    def binning(self, variable: Hashable, moderator: Hashable, bins: int = 3) -> BinnedEffects:
        """interflex's check of an interaction: the effect within terciles of the moderator.

        It fits and resamples a wider model. After a parametric run, that takes the method that
        follows from the fit.

        Parameters
        ----------
        variable : str
            The one whose effect is in question.
        moderator : str
            A continuous variable, which is cut at its quantiles.
        bins : int
            From 2 to 20.

        Returns
        -------
        BinnedEffects
        """
        return binned(self._findings.source.in_full(), variable, moderator, bins)

    def event_study(
        self,
        time: Hashable | dict[Hashable, Any] = None,
        *,
        treatment: Hashable = None,
        reference: Any = None,
        start: Any = None,
        window: tuple[Any, Any] | None = None,
    ) -> EventStudy:
        """A treatment's effect in each period, to `plot` and to give a `pre_trend_test`.

        Parameters
        ----------
        time : str or dict, optional
            The variable that holds the periods, as in ``C(event_time, Treatment(-1))`` or
            ``treat:C(year)``, or a dict from dummies made by hand to their periods. By default,
            the dummies named like lead2 and lag0, or else the one factor with negative levels.
        treatment : str, optional
            The variable that `time` is interacted with, if there are several.
        reference : optional
            The period that the others are compared with. By default, the model's own.
        start : optional
            The first treated period. By default 0 in event time, else the one after `reference`.
        window : pair, optional
            The first and the last period to keep.

        Returns
        -------
        EventStudy
            It has an example.
        """
        return event_study(self._findings, time, treatment, reference, start, window)

    def t_test(self, constraints: Any, alternative: Alternative = "two-sided") -> TTest:
        """Test linear restrictions one by one. Under "wild", each null is imposed.

        Parameters
        ----------
        constraints : str, array or tuple
            As in statsmodels: ``"x = 0, x - z = 1"``, a matrix R, or a tuple (R, q).
        alternative : {"two-sided", "greater", "less"}

        Returns
        -------
        TTest
        """
        side = self._findings.read_side(alternative)
        return TTest(replace(restrict(self._findings, constraints), side=side))

    def wald_test(self, constraints: Any = None, *, equal: bool = False) -> WaldTest:
        """Test linear restrictions, written as in `t_test`, all together.

        Parameters
        ----------
        constraints : str, array or tuple, optional
            By default, that every coefficient is zero.
        equal : bool
            Without `constraints`, test that the coefficients equal one another.

        Returns
        -------
        WaldTest
        """
        if constraints is None:
            return super().wald_test(equal=equal)
        if equal:
            raise ValueError("Give restrictions or equal=True, not both.")
        return WaldTest.of(restrict(self._findings, constraints))

    def anderson_rubin(self, null: Any = 0.0) -> AndersonRubin:
        """Test the endogenous regressors' coefficients, however weak the instruments are.

        It uses the run's wild weights or, after another method, wild weights from the run's seed.
        After ``Wild(adjust=False)`` it is boottest's form, which few clusters make too liberal.

        Parameters
        ----------
        null : float, list or dict
            The coefficient of each endogenous regressor.

        Returns
        -------
        AndersonRubin
            It has the confidence set, and an example.
        """
        return AndersonRubin.of(self._findings, null)

    def resamples(self) -> Iterator[Resample]:
        """Replay the data behind each row of `draws`, to check a replicate or to reuse it.

        Yields
        ------
        Resample
            Its `rows` are positions in the fit's design, with repeats. Its `endog` replaces the
            outcome and its `weights` multiply the rows' own, where they are not None.

        Examples
        --------
        >>> rows = next(boot.resamples()).rows
        >>> again = sm.OLS(fit.model.endog[rows], fit.model.exog[rows]).fit()
        >>> np.allclose(again.params, boot.draws.iloc[0])
        True
        """
        for fitted, run in self._findings.source:
            for each in (each for batch in run.batches for each in run.sampler.resamples(batch)):
                kept = fitted.in_full().design.rows.keep
                yield each if kept is None else each._replace(rows=kept[each.rows])


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}

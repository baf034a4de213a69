"""Check a linear interaction against effects within bins (Hainmueller, Mummolo and Xu 2019)."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bootstats.adapters.description import FullDescription
from bootstats.adapters.design import dates
from bootstats.adapters.design.design import Design
from bootstats.core import Array, check_count, one_blas_thread
from bootstats.models.base import Regression
from bootstats.models.instruments import Instrumented
from bootstats.quantities import Labels, Linear, Sample, Source
from bootstats.quantities.simulation.request import Request
from bootstats.resampling import DEFAULT_REFITS, Run, schemes
from bootstats.results import effects
from bootstats.results.estimates import Estimates
from bootstats.results.findings import Findings
from bootstats.results.plots.options import Options
from bootstats.results.plots.plot import Plot
from bootstats.results.wald_test import WaldTest

LINE_POINTS = 50


@dataclass(frozen=True, eq=False)
class BinTerms:
    """Columns that give each bin its own intercept, slopes and product."""

    variable: Hashable
    levels: list[Any] | None
    moderator: Hashable
    cuts: Array
    medians: Array
    used: Any = Ellipsis

    def __call__(self, frame: pd.DataFrame) -> Array:
        moderator, variable = frame[self.moderator].to_numpy(), frame[self.variable]
        treated = [variable] if self.levels is None else [variable == v for v in self.levels[1:]]
        base = np.column_stack([np.ones(len(frame)), *treated])
        bins = np.searchsorted(self.cuts, moderator)
        terms = np.hstack([base, base * (moderator - self.medians[bins])[:, None]])
        columns = np.hstack([terms * (bins == j)[:, None] for j in range(len(self.medians))])
        return columns[:, self.used]

    @property
    def names(self) -> list[str]:
        effects = [str(self.variable)]
        if self.levels is not None:
            effects = [f"{self.variable}[{level}]" for level in self.levels[1:]]
        products = [f"{effect}:{self.moderator}" for effect in effects]
        terms = ["intercept", *effects, self.moderator, *products]
        names = [f"{term} in bin {j + 1}" for j in range(len(self.medians)) for term in terms]
        return np.array(names)[self.used].tolist()

    @property
    def of_variable(self) -> Array:
        """Which columns hold the variable, and not the moderator alone."""
        effects = 1 if self.levels is None else len(self.levels) - 1
        return np.tile(np.arange(1 + effects) > 0, 2 * len(self.medians))[self.used]

    def beyond(self, design: Design) -> "BinTerms":
        """Leave out the columns that a design has no need of."""
        frame, count = design.data, len(self.medians)
        columns = self(frame)
        width = columns.shape[1] // count
        # A bin that holds one value of the moderator has no slopes in it. Other empty columns
        # stay, so that an effect which a bin cannot show is NaN, not borrowed from the line.
        moderator = frame[self.moderator]
        varies = moderator.groupby(np.searchsorted(self.cuts, moderator)).nunique() > 1
        used = np.ones((count, width), bool)
        used[:, width // 2 :] = varies.reindex(range(count), fill_value=True).to_numpy()[:, None]
        # The user's own terms stand in for one bin's, wherever they can.
        reference = used[:, -1].argmax()
        used[reference] = False
        rest = np.hstack([design.exog, columns[:, used.ravel()]])
        own = columns[:, reference * width : (reference + 1) * width]
        used[reference] = ~_spanned(own, rest)
        return replace(self, used=used.ravel())


def _spanned(columns: Array, by: Array) -> Array:
    by = by / (np.linalg.norm(by, axis=0) + 1e-300)
    residuals = columns - by @ np.linalg.lstsq(by, columns)[0]
    return np.linalg.norm(residuals, axis=0) <= 1e-8 * np.linalg.norm(columns, axis=0)


@dataclass(frozen=True, eq=False, repr=False)
class BinnedEffects(Estimates):
    """A variable's effect at the median of each bin of a moderator, from a model that frees them.

    By default, `plot` draws the bins' effects over the fitted line, and a histogram of the
    moderator that is split by the variable's levels. `plot_data` has both, told apart by "bin".

    Attributes
    ----------
    line : Estimates
        The effect along the moderator in the user's own model.

    Examples
    --------
    >>> check = boot.binning("poverty", "urban", bins=2)
    >>> ax, test = check.plot(), check.wald_test()
    """

    line: Estimates
    _extra: Findings
    _variable: Hashable

    def wald_test(self, *, equal: bool = False) -> WaldTest:
        """Test whether the bins add anything. A small p-value speaks against the user's model.

        With `equal`, test whether the effect is the same in every bin.
        """
        return super().wald_test(equal=equal) if equal else WaldTest.of(self._extra)

    def _plot(self, options: Options) -> Plot:
        if options.kind is not None:
            return super()._plot(options)
        bins = super()._plot(replace(options, kind="points"))
        line = self.line._plot(replace(options, kind="bands"))
        return replace(line, bins=bins, treatment=self._variable)


def binned(source: Sample, variable: Hashable, moderator: Hashable, bins: int) -> BinnedEffects:
    bins = check_count("bins", bins, 2, 20)
    if isinstance(source.fit.model, Instrumented):
        raise ValueError(
            "binning adds terms to the model, and has no instruments for them. Interact the "
            "regressor and its instruments with the bins yourself, refit, and use marginal_effect."
        )
    if variable == moderator or effects.contrast_levels(source, moderator) is not None:
        raise ValueError(f"The moderator must be another, continuous variable; got {moderator!r}.")
    for name in (variable, moderator):
        if dates.is_time(source.fit.design.variable(name)):
            raise ValueError(
                f"binning needs numbers or levels; got the times in {name!r}. Store them as a "
                "column of days, and fit again."
            )
    values = source.observed(moderator).to_numpy()
    cuts, medians = _cut(values, bins, moderator)
    terms = BinTerms(variable, effects.contrast_levels(source, variable), moderator, cuts, medians)
    with one_blas_thread():  # or its idle threads would spin while ours work
        terms = terms.beyond(source.fit.design)
        wider = Source(tuple(_rerun(fitted, run, terms) for fitted, run in source))

    def effect(source: Sample, at: Array) -> Findings:
        request = Request(scenarios={moderator: at}, others="observed")
        return effects.marginal_effect(variable, request, source)

    at_medians = effect(wider, medians)
    note = f"At the medians of {len(medians)} bins of {moderator}, each with its own effect."
    line = effect(source, np.linspace(values.min(), values.max(), LINE_POINTS))

    model, names = wider.fit.model, [f"extra {name}" for name in terms.names]
    rows = np.eye(len(model.params))[_positions(model)[:, -len(names) :].ravel()]
    if equations := model.predictor.equations:  # each has all the terms
        names = [f"{name} ({equation})" for equation in equations for name in names]
    quantity = wider.quantity(lambda _, run: Linear.of(run, rows))
    labels = Labels.named([f"{name} = 0" for name in names])
    extra = Findings(quantity, wider, labels, "Bin terms", no_effect=0.0)
    if model.null.size:  # fixed effects may hold a bin's level, and its slope in the moderator
        known = ~np.isnan(replace(extra, announced=True).inference.estimate)
        extra = extra.take(np.flatnonzero(known | np.resize(terms.of_variable, len(known))))
    at_medians = replace(at_medians, notes=(note, *at_medians.notes))
    return BinnedEffects(at_medians, Estimates(line), extra, variable)


def _positions(model: Regression) -> Array:
    """Where the coefficients are among the parameters: equations x k."""
    positions = model.predictor.coefficients(np.arange(len(model.params))[None])[:, 0]
    return positions[:, :-1] if model.effects else positions  # the last is the effects' level


def _cut(values: Array, bins: int, moderator: Hashable) -> tuple[Array, Array]:
    """The upper ends of all bins but the last, and each bin's median. Ties may merge bins."""
    cuts = np.unique(np.quantile(values, np.arange(1, bins) / bins))
    cuts = cuts[cuts < values.max()]
    if not len(cuts):
        raise ValueError(
            f"Most rows share one value of {moderator!r}, so it cannot be cut into bins."
        )
    # A cut between two values may leave a bin empty: keep only those that end one.
    cuts = cuts[np.unique(np.searchsorted(cuts, values))[:-1]]
    return cuts, pd.Series(values).groupby(np.searchsorted(cuts, values)).median().to_numpy()


def _rerun(fitted: FullDescription, run: Run, terms: BinTerms) -> tuple[FullDescription, Run]:
    """Fit and resample the model with the bins' terms, as the user's own was."""
    more = terms(fitted.design.data)
    exog = np.hstack([fitted.design.exog, more])
    ends = _positions(fitted.model)[:, -1] + 1
    start = np.insert(fitted.model.params, ends.repeat(more.shape[1]), 0)
    params = fitted.build(params=start, exog=exog).solution()
    model = fitted.build(params=params, exog=exog) if np.isfinite(params).all() else None
    if model is None or model.units.nobs <= model.rank or model.diverging().any():
        raise ValueError("The data are too sparse to give each bin its own effect. Use fewer bins.")
    scheme, total = run.scheme, run.total
    if scheme.changes == "coefficients":  # the wider model has no covariance to draw from
        if all(each.objection(model) for each in schemes.SCHEMES.values()):
            raise ValueError(
                "The check must resample a wider model, and no method honours this fit's "
                "covariance. Cluster one way for the check."
            )
        scheme = schemes.choose(None, model)
        total = min(total, DEFAULT_REFITS) if model.one_by_one else total
    rerun = Run.start(scheme, model, total, run.resampler.seed, run.engine)
    return replace(fitted, model=model, more_columns=terms), rerun

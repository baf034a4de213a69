"""A treatment's effect period by period, against a period of reference."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bootstats.core import label_text, listing, unknown
from bootstats.models.base import Regression
from bootstats.quantities import Labels, combine
from bootstats.quantities.origins import Event
from bootstats.results.estimates import Estimates
from bootstats.results.findings import Findings
from bootstats.results.periods import find_periods
from bootstats.results.wald_test import WaldTest


class EventStudy(Estimates):
    """The effect in each period but the reference, as `BootstrapResults.event_study` gives it.

    `plot` marks the reference period and the start of treatment, and draws the pointwise
    intervals inside a sup-t band.

    Examples
    --------
    >>> firms = sm.datasets.grunfeld.load_pandas().data.astype({"year": int}).query("year < 1943")
    >>> firms["large"] = firms.groupby("firm").value.transform("mean") > 500
    >>> panel = smf.ols("np.log(invest) ~ large * C(year, Treatment(1938))", firms).fit()
    >>> study = panel.bootstrap("wild", cluster="firm", rng=1).event_study("year")
    >>> ax = study.plot()
    >>> study.pre_trend_test().df_num
    3
    """

    def _side(self, before: bool) -> Estimates:
        event, periods = self._findings.labels.event, self._findings.labels.keys.iloc[:, 0]
        assert event is not None
        early = event.order(periods) < event.periods.index(event.start)
        if not (rows := np.flatnonzero(early == before)).size:
            raise ValueError(
                f"No period but the reference, {label_text(event.reference)}, comes "
                f"{'before' if before else 'at or after'} the start, {label_text(event.start)}. "
                "Name the first treated period with start=, or another reference with reference=."
            )
        return Estimates(self._findings.take(rows))

    @property
    def leads(self) -> Estimates:
        """The effects before treatment starts."""
        return self._side(before=True)

    @property
    def lags(self) -> Estimates:
        """The effects from the start of treatment on. ``lags.mean()`` is their average."""
        return self._side(before=False)

    def pre_trend_test(self) -> WaldTest:
        """Test that all the leads are zero. Under the wild method, that null is imposed.

        Returns
        -------
        WaldTest
            A small p-value speaks against parallel trends.
        """
        return self.leads.wald_test()


def event_study(
    coefficients: Findings, time: Any, treatment: Hashable, reference: Any, start: Any, window: Any
) -> EventStudy:
    source, fit = coefficients.source, coefficients.source.fit
    predictor = fit.model.predictor if isinstance(fit.model, Regression) else None
    if predictor and predictor.equations and not isinstance(time, Mapping):
        raise ValueError(
            f"A {fit.kind} fit has several equations. Give the period of each coefficient of one, "
            "as in event_study({'lead2': -2, 'lag0': 0})."
        )
    found = find_periods(source, time, treatment, reference)
    values = _in_order(list(found.weights))
    weights = {period: found.weights[level] for level, period in values.items()}
    relative = pd.Index(weights).dtype.kind in "if" and min(weights) < 0 <= max(weights)

    def period(argument: str, value: Any) -> Any:
        known = {label_text(each): each for each in weights}
        if label_text(value) not in known:
            raise ValueError(unknown(argument, value, weights))
        return known[label_text(value)]

    if reference is None:
        reference = values.get(found.reference, -1 if relative and -1 in weights else None)
    if reference is None:
        raise ValueError(
            f"The model does not tell which period is the reference. Give reference=, one of "
            f"{listing(weights)}: usually the last before treatment."
        )
    reference, periods = period("reference", reference), list(weights)
    if start is None and relative:
        start = next(each for each in periods if each >= 0 and each != reference)
    elif start is None:
        start = periods[min(periods.index(reference) + 1, len(periods) - 1)]
    event = Event(reference, period("start", start), tuple(periods))
    if window is not None:
        if np.shape(window) != (2,):
            raise ValueError(f"window must be the first and last period to keep; got {window!r}.")
        first, last = (periods.index(period("Each end of window", end)) for end in window)
        periods = periods[first : last + 1]
    if not (shown := [each for each in periods if each != reference]):
        raise ValueError(f"window must hold a period besides the reference; got {window!r}.")

    matrix = np.array([weights[each] - weights[reference] for each in shown])
    matrix = np.pad(matrix, [(0, 0), (0, len(fit.names) - matrix.shape[1])])
    notes = [f"Relative to the reference period, {label_text(reference)}."]
    if dropped := [level for level in found.weights if level not in values]:
        notes.append(f"Not periods, and left out: {listing(dropped)}.")
    cause = "" if found.treatment is None else f" of {found.treatment}"
    linear = predictor is None or predictor.identity_link
    findings = coefficients.derive(
        lambda quantity: combine([quantity], matrix),
        label=f"effect{cause} on {'' if linear else 'the linear predictor of '}{fit.outcome}",
        labels=replace(Labels.grid(pd.DataFrame({found.name: shown}), ""), event=event),
        notes=(*notes, *coefficients.notes),
        no_effect=0.0,
    )
    return EventStudy(findings)


def _in_order(levels: list[Any]) -> dict[Any, Any]:
    """The period that each level stands for, from the earliest. Words keep the fit's order.

    Units that are never treated often have a word among the numbers, or a number far from them.
    """
    numbers = pd.to_numeric(pd.Series(levels, levels, dtype=object), errors="coerce")
    numbers = numbers[np.isfinite(numbers.astype(float))].sort_values()
    if pd.Index(levels).dtype.kind == "M":
        return {level: level for level in sorted(levels)}
    if len(numbers) <= len(levels) / 2:
        return {level: level for level in levels}
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        others = numbers.iloc[rest]
        if len(others) > 2 and (others - numbers.iloc[end]).abs().min() > 3 * np.ptp(others):
            numbers = others
    return (numbers if (numbers % 1).any() else numbers.astype(int)).to_dict()

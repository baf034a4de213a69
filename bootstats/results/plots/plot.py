"""Choose what a plot shows, and gather its numbers. Its neighbours do the drawing."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from bootstats.adapters.description import FullDescription
from bootstats.core import Array
from bootstats.quantities import Labels, Linear
from bootstats.resampling.schemes.replicates import Replicates
from bootstats.resampling.subclusters import SubclusterSandwich
from bootstats.results import diagnostics, reshaping
from bootstats.results.findings import Confidence, Findings
from bootstats.results.plots import captions, roles
from bootstats.results.plots.background import Reason, background
from bootstats.results.plots.comparisons import analytic_normal, beside_the_fit, reference_value
from bootstats.results.plots.observed import observed
from bootstats.results.plots.options import Kind, Options
from bootstats.results.plots.roles import FEWEST_FOR_BANDS, GROUP, ROW, Roles

MOST_DENSITIES = 12
OF_DRAWS = ("density", "intervals", "convergence")
LIMITS = ["lower", "upper"]
NUMBERS = ["estimate", *LIMITS]


@dataclass(frozen=True, eq=False)
class Plot:
    parts: list[Findings]  # several, where they come from separate runs
    labels: Labels  # of all of them, renamed
    kind: Kind
    options: Options
    hidden: list[Reason]  # what is left out
    bins: "Plot | None" = None  # effects within bins, to draw over the curves
    treatment: Hashable = None  # what splits the histogram

    @classmethod
    def of(cls, given: Findings | Mapping[Hashable, Findings], options: Options) -> "Plot":
        named = given if isinstance(given, Mapping) else {None: given}

        each = {name: findings.labels for name, findings in named.items()}
        labels = Labels.joined(each, keyed=True) if named is given else each[None]
        if options.rename is not None:
            texts = [*labels.names, *(findings.label for findings in named.values())]
            within = captions.mentioned(captions.words(options.rename), texts)
            labels = reshaping.relabelled(labels, options.rename, known=within)

        def shown(kind: Kind, intercept: bool) -> Plot:
            parts = list(named.values())
            reasons = [background(p, intercept=intercept, dummies=options.dummies) for p in parts]
            parts = [
                part.take(_kept(why)) if any(why) else part
                for part, why in zip(parts, reasons, strict=True)
            ]
            why = list(chain(*reasons))
            hidden = list(dict.fromkeys(filter(None, why)))
            return cls(parts, labels.take(_kept(why)), kind, options, hidden)

        plot = shown("points", intercept=True)
        kind = options.kind or plot._usual_kind()
        if len(plot.parts) > 1 and kind in (*OF_DRAWS, "regions"):
            raise ValueError(
                f"Separate results share only a 'forest', 'points' or 'bands' plot; got {kind!r}. "
                "Plot each on its own Axes."
            )
        return shown(kind, options.intercept) if kind == "forest" else replace(plot, kind=kind)

    def _usual_kind(self) -> Kind:
        labels, x = self.labels, self._roles(spread=False).x
        if labels.event is not None:
            return "points"
        if x != ROW:
            return "bands" if self._continuous(x) else "points"
        if roles.is_effects(labels):
            return "forest"
        numbered = self._keys[ROW].dtype.kind in "iu" and len(labels) > 1
        if labels.varying or numbered:
            return "points"
        joined = any(o.label is None or o.group is not None for o in labels.origins)
        if len(labels) > MOST_DENSITIES or (len(labels) > 1 and (joined or self._are_ratios)):
            return "forest"
        run = self.parts[0].source.run  # whose draws may not show the spread
        hidden = isinstance(run.scheme, Replicates) or self._by_subcluster
        return "forest" if hidden else "density"

    @property
    def _by_subcluster(self) -> bool:
        return isinstance(self.parts[0].source.run.variance, SubclusterSandwich)

    @cached_property
    def _keys(self) -> pd.DataFrame:
        return roles.plot_keys(self.labels)

    def _roles(self, spread: bool) -> Roles:
        numeric = [key for key in self._keys if self._is_numeric(key)]
        return roles.assign(self._keys, self.labels, numeric, self.options, spread)

    def _is_numeric(self, key: Hashable) -> bool:
        """Whether a key holds amounts, as against the codes of levels or of outcomes."""
        if key not in self.labels.keys or self._keys[key].dtype.kind not in "iufM":
            return False
        if self.labels.event is not None:
            return key == self.labels.keys.columns[0]
        fit, name = self.parts[0].source.fit, self.labels.alias(key).variable
        return isinstance(fit, FullDescription) and name not in (*fit.design.levels, fit.outcome)

    def _continuous(self, key: Hashable) -> bool:
        return self._is_numeric(key) and self._keys[key].nunique() >= FEWEST_FOR_BANDS

    @property
    def _null(self) -> float | None:
        nulls = {part.shared_null for part in self.parts}
        return nulls.pop() if len(nulls) == 1 else None

    @property
    def _are_ratios(self) -> bool:
        """A function made them, and carried "no effect" to 1, as exp and division do."""
        return self._null == 1 and not any(isinstance(p.quantity, Linear) for p in self.parts)

    @cached_property
    def asked(self) -> list[Confidence]:
        asked = self.options.intervals("both" if self.labels.event else False)
        if len(asked) > 1 and self.kind == "convergence":
            raise ValueError("kind='convergence' follows one interval; got two. Give one alpha.")
        return asked

    @property
    def _findings(self) -> Findings:
        """For what needs a single run, or only the labels."""
        return replace(self.parts[0], labels=self.labels)

    @cached_property
    def _tables(self) -> list[pd.DataFrame]:
        """The estimates and limits, for each interval. The fit's own follow, where compared."""
        tables = []
        for asked in self.asked:
            frames = [part.frame(asked, pvalues=False)[NUMBERS] for part in self.parts]
            if self.kind == "intervals":
                frames = beside_the_fit(self.parts[0], frames[0], asked)
            tables.append(pd.concat(frames, ignore_index=True))
        return tables

    @property
    def _numbers(self) -> pd.DataFrame:
        outer, *inner = self._tables
        return pd.concat([outer, *(each[LIMITS].add_prefix("inner_") for each in inner)], axis=1)

    def data(self) -> pd.DataFrame:
        """The numbers behind the plot, one row an observation."""
        findings, labels = self._findings, self.labels
        if self.kind == "convergence":
            table = diagnostics.convergence(self.parts[0], self.asked[0])
            keys = findings.tidy(table[: len(labels)])
            return _beside(keys.drop(columns=table.columns), table, repeat=True)
        if self.kind == "density":
            draws = self.parts[0].inference.draws
            keys = findings.tidy(pd.DataFrame({"draw": draws[:, 0]})).drop(columns="draw")
            return _beside(keys, pd.DataFrame({"draw": draws.ravel()}), repeat=True)
        keys = labels.keys if labels.keys.shape[1] else roles.listed(labels)
        tables = []
        for asked, numbers in zip(self.asked, self._tables, strict=True):
            table = self._with_reference(keys, numbers)
            if len(self.asked) > 1:
                table = table.assign(alpha=asked.alpha, simultaneous=asked.simultaneous)
            tables.append(table)
        if self.bins is not None:
            tables = [table.assign(bin=False) for table in tables]
            tables.append(self.bins.data().assign(bin=True))
        return pd.concat(tables, ignore_index=True)

    def _with_reference(self, keys: pd.DataFrame, numbers: pd.DataFrame) -> pd.DataFrame:
        """Keys beside numbers. An event study gains its reference period."""
        keys = keys.rename(columns={name: f"{name}_" for name in keys if name in numbers})
        table, event = _beside(keys, numbers), self.labels.event
        if event is None or self.kind in OF_DRAWS:
            return table
        (time, *others), value = keys, reference_value(self.parts)
        curves = keys.drop_duplicates(others) if others else keys.iloc[:1]
        fixed = curves.assign(**dict.fromkeys(numbers, value), reference=True)
        fixed[time] = event.reference
        table = pd.concat([table.assign(reference=False), *[fixed] * (value is not None)])
        return table.sort_values(time, key=event.order, kind="stable", ignore_index=True)

    def draw(self, ax: Any) -> Any:
        from bootstats.results.plots import draws

        if self.kind not in OF_DRAWS:
            return self._curves(ax)
        findings, names, numbers = self.parts[0], self.labels.names, self._numbers
        shared: dict[str, Any] = {"note": self._note(), "ax": ax}
        if self.kind == "convergence":
            table = diagnostics.convergence(findings, self.asked[0])
            table["quantity"] = np.repeat(names, len(table) // len(names))
            return draws.plot_convergence(table, **shared)
        shared["xlabel"], names = self._label, captions.terms(self.labels, names, self._words)
        if self.kind == "density":
            values = pd.DataFrame(findings.inference.draws.T, columns=names)
            return draws.plot_densities(values, numbers, normal=analytic_normal(findings), **shared)
        table = _beside(pd.DataFrame({"quantity": names}), numbers)
        errors = findings.inference.errors
        return draws.plot_intervals(table, zero=self._null, errors=errors, **shared)

    @property
    def _words(self) -> dict[str, str]:
        return captions.words(self.options.rename)

    @property
    def _label(self) -> str:
        titles = "; ".join(dict.fromkeys(part.title for part in self.parts))
        given = self.options.label
        return captions.reworded(titles, self._words) if given is None else given

    def _note(self, *more: str) -> str:
        if self.options.note is not True:
            return self.options.note or ""
        sentences = [*more, captions.intervals(self.parts, self.asked, self.kind)]
        sentences += captions.missing(self._tables[0])
        if self.kind == "density" and self._by_subcluster:
            sentences.append("The draws do not allow for the clusters")
        if any(part.inference.borrowing.any() for part in self.parts):
            sentences.append("With one treated cluster, they assume that the clusters are alike")
        if self.hidden:
            sentences.append(captions.reworded(captions.left_out(self.hidden), self._words))
        return ". ".join(sentences)

    def _is_log(self, table: pd.DataFrame) -> bool:
        values = table[NUMBERS].to_numpy(float)
        # A limit of exactly 0 is exp(-inf), and an unbounded one is drawn as an arrow.
        negative = (values[np.isfinite(values)] < 0).any()
        if self.options.log and negative:
            raise ValueError(
                "log=True needs positive estimates and limits; got some below 0. Plot "
                "np.exp(estimates), or leave log out."
            )
        return self._are_ratios and not negative if self.options.log is None else self.options.log

    def _curves(self, ax: Any) -> Any:
        from bootstats.results.plots.curves import plot_curves

        labels, null, kind = self.labels, self._null, self.kind
        chosen = self._roles(spread=ax is None and self.bins is None)
        table = self._with_reference(self._keys, self._numbers)
        shown = dict(zip(self._keys, table.columns, strict=False))
        if ROW in table and not labels.is_grid and table[ROW].dtype.kind not in "iu":
            table[ROW] = captions.terms(labels, list(map(str, table[ROW])), self._words)
        fit = self.parts[0].source.fit
        if (
            "group" in shown
            and isinstance(fit, FullDescription)
            and "group" not in fit.design.rows.frame
        ):
            table, shown["group"] = table.rename(columns={"group": GROUP}), GROUP  # of `concat`
        x = shown[chosen.x]
        if kind in ("bands", "regions") and table[x].dtype.kind not in "iufM":
            raise ValueError(f"kind={kind!r} needs a numeric variable along x. Use kind='points'.")
        if log := self._is_log(table):
            numbers = list(self._numbers)
            table[numbers] = table[numbers].mask(table[numbers] == 0, -np.inf)

        said, bins, regions, seen = [], None, None, None
        if labels.event is not None and table["reference"].any():
            said.append("Hollow point: the reference period")
        if self.bins is not None:
            bins = self.bins._with_reference(self.bins._keys, self.bins._numbers)
            bins["label"] = captions.bin_labels(bins[x], bins["upper"].fillna(bins["estimate"]))
            said.append(f"Points: the effect within each bin of {x}")
        if kind == "regions":
            limits = self._tables[0][LIMITS].to_numpy()
            regions = diagnostics.regions(self._findings, chosen.x, limits).rename(columns=shown)
            said.append(captions.regions(len(regions), null))
        single = len(self.parts) == 1 and labels.event is None and kind != "forest"
        if self.options.histogram and single and self._continuous(chosen.x):
            source = self.parts[0].source.in_full()
            seen = observed(source, labels, chosen.x, chosen.panels, self.treatment)
        if seen is not None:
            stacks = seen.stacks.cat.rename_categories(lambda t: captions.reworded(t, self._words))
            seen = seen._replace(keys=seen.keys.rename(columns=shown), stacks=stacks)
            said += [f"Histograms: the rows nearest each panel's {key}" for key in seen.nearest]
        return plot_curves(
            table,
            x=x,
            group=shown.get(chosen.hue),
            panels=[shown[key] for key in chosen.panels],
            discrete=kind in ("points", "forest"),
            forest=kind == "forest",
            log=log,
            share=ROW not in chosen.panels,
            event=labels.event,
            ylabel=self._label + ", log scale" * (log and self.options.label is None),
            note=self._note(*said),
            zero=null,
            observed=seen,
            bins=bins,
            regions=regions,
            ax=ax,
        )


def _kept(reasons: list[Reason | None]) -> Array:
    return np.flatnonzero([reason is None for reason in reasons])


def _beside(keys: pd.DataFrame, numbers: pd.DataFrame, repeat: bool = False) -> pd.DataFrame:
    """Keys for each row of the numbers, which `repeat` each quantity or go through them anew."""
    rows = (np.repeat if repeat else np.tile)(np.arange(len(keys)), len(numbers) // len(keys))
    return pd.concat([keys.iloc[rows].reset_index(drop=True), numbers], axis=1)

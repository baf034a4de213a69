"""Each cluster's size, leverage and influence on some quantities."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bootstats.core import Array, label_text, listing, one_blas_thread
from bootstats.inference.cluster_jackknife import LeftOut, effective_number, left_out
from bootstats.models.base import Regression
from bootstats.models.of_rows import OfRows
from bootstats.quantities import Imputed, Linear
from bootstats.results.findings import Findings
from bootstats.results.tables.digits import MISSING, format_number
from bootstats.results.tables.layout import Layout
from bootstats.results.tables.style import read_digits
from bootstats.results.tables.summaries import facts
from bootstats.results.tables.summary import Summary

COLUMNS = ["size", "leverage", "partial_leverage", "estimate_without"]
MOST_LISTED = 12  # clusters; of more, a table or plot names only those that stand out
MOST_NAMED = 3  # for each reason to stand out
HIGH_LEVERAGE, LARGE_MOVE = 3, 2  # times the mean partial leverage, and the root mean square move
STATISTICS = {"min": "min", "25%": "q1", "50%": "median", "mean": "mean", "75%": "q3", "max": "max"}


@dataclass(frozen=True, eq=False)
class Block:
    """One quantity and one cluster variable."""

    key: tuple[str, ...]  # whichever of the two there are several of
    quantity: str
    title: str  # what kind of number it is, too
    estimate: float
    table: pd.DataFrame
    effective: tuple[float, float]

    @property
    def standing_out(self) -> list[int]:
        """The clusters' positions, the most striking first."""
        shares, values = self.table[COLUMNS[2:]].to_numpy().T
        moves = np.abs(values - self.estimate)
        typical = np.sqrt(np.nansum(moves**2) / len(moves))
        needed = np.isnan(values) & ~np.isnan(values).all()
        ratios = [2.0 * needed, shares * len(shares) / HIGH_LEVERAGE]
        ratios.append(moves / (LARGE_MOVE * typical + 1e-12 * abs(self.estimate) + 1e-300))
        tops = (i for each in ratios for i in np.argsort(-each)[:MOST_NAMED] if each[i] > 1)
        return list(dict.fromkeys(map(int, tops)))

    @property
    def named(self) -> list[int]:
        rest = range(len(self.table) * (len(self.table) <= MOST_LISTED))
        return list(dict.fromkeys([*self.standing_out, *rest]))

    def cluster(self, label: Any) -> str:
        """In a table, where a bare number would read as a result."""
        return f"{self.table.index.name} " * isinstance(label, Real) + label_text(label)

    def describe(self) -> pd.DataFrame:
        rows = self.table.describe().loc[list(STATISTICS)].rename(STATISTICS)
        rows.loc["coefvar"] = self.table.std() / self.table.mean().abs()
        return rows


@dataclass(frozen=True, eq=False, repr=False)
class ClusterInfluence:
    """How unequal the clusters are, and how much each matters to an estimate.

    `Estimates.cluster_influence` makes one. With several quantities, or two cluster variables,
    its frames have an outer index level for them.

    Examples
    --------
    >>> regions = np.arange(fit.nobs) % 9
    >>> influence = fit.bootstrap(cluster=regions, rng=1)["poverty"].cluster_influence()
    >>> influence.summary_frame().shape
    (9, 4)
    """

    _blocks: list[Block]
    _levels: list[str]  # the names of the blocks' keys
    _facts: dict[str, str]
    _notes: tuple[str, ...]

    def _joined(self, frames: list[pd.DataFrame]) -> pd.DataFrame:
        if not self._levels:
            return frames[0].copy()
        return pd.concat(frames, keys=[block.key for block in self._blocks], names=self._levels)

    def summary_frame(self) -> pd.DataFrame:
        """A row for each cluster.

        Returns
        -------
        DataFrame
            Its size in observations; its leverage, which adds up to the number of coefficients
            and absorbed effects; its partial_leverage on the quantity, which adds up to 1; and
            estimate_without, the quantity when the cluster is left out of the fit.
        """
        return self._joined([block.table for block in self._blocks])

    def describe(self) -> pd.DataFrame:
        """The extremes, quartiles, mean and coefficient of variation of `summary_frame`.

        Returns
        -------
        DataFrame
        """
        return self._joined([block.describe() for block in self._blocks])

    @property
    def effective_clusters(self) -> pd.DataFrame:
        """The effective number of clusters, if errors within one have the correlation 0, or 1.

        The second is NaN for other models than least squares, and where fixed effects absorb
        what a cluster's errors have in common.
        """
        names = [", ".join(block.key) or block.quantity for block in self._blocks]
        return pd.DataFrame([block.effective for block in self._blocks], names, ["G*(0)", "G*(1)"])

    def summary(self, *, digits: int | None = None) -> Summary:
        """A table to print, with `as_text`, `as_html`, `as_latex` and `as_csv`.

        It lists up to 12 clusters, or else those that stand out, and then `describe`.

        Parameters
        ----------
        digits : int, optional
            The decimals of the leverages and the estimates.

        Returns
        -------
        Summary
        """
        frames, spreads, about, notes = [], [], dict(self._facts), []
        for block in self._blocks:
            listed = block.table.iloc[block.named].rename(block.cluster)
            frames.append(pd.concat([listed, block.describe()]).rename_axis(None))
            spread = block.table["estimate_without"].std()
            spreads += [spread] * (len(frames[-1]) - 1) + [np.nan]
            which = f" ({', '.join(block.key)})" * bool(block.key)
            name = f" ({block.quantity})" * ("quantity" in self._levels)
            about[f"Estimate{name}"] = format_number(block.estimate, spread)
            known = [f"G*({i}) = {n:,.1f}" for i, n in enumerate(block.effective) if n > 0]
            if known:
                about[f"Effective clusters{which}"] = ", ".join(known)
            if len(labels := block.table.index[block.standing_out]):
                notes.append(f"Standing out{which}: {', '.join(map(block.cluster, labels))}.")
        table = self._joined(frames).dropna(axis=1, how="all")
        of = "" if "quantity" in self._levels else f": {self._blocks[0].title}"
        return _Table(
            f"Cluster Leverage and Influence{of}",
            about,
            table,
            (*notes, *self._notes),
            digits=read_digits(digits),
            heads={name: name.replace("_", " ") for name in COLUMNS},
            spreads=spreads,
        )

    def plot(self, *, ax: Any = None) -> Any:
        """Plot the estimate without each cluster against its partial leverage.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            One for each quantity and cluster variable.

        Returns
        -------
        Axes, or an array of them
        """
        from bootstats.results.plots.clusters import plot_clusters

        return plot_clusters(self._blocks, ax)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class _Table(Summary):
    """Sizes are counts, and estimates get the digits that tell them apart."""

    spreads: list[float]

    def _layout(self, cut: bool = False) -> Layout:
        def written(name: str, value: float, spread: float) -> str:
            if np.isnan(value):
                return MISSING
            if name == "size":
                return f"{value:.2f}".removesuffix(".00")
            if self.digits is not None:
                return f"{value:z.{self.digits}f}"
            if name == "estimate_without":
                return format_number(value, spread)
            return f"{value:.{decimals[name]}f}"

        typical = self.table.abs().median().clip(1e-6)
        decimals = np.fmax(2 - np.floor(np.log10(typical)), 4).astype(int)
        layout = super()._layout()
        values = [
            replace(c, cells=[written(name, *v) for v in zip(each, self.spreads, strict=True)])
            for c, (name, each) in zip(layout.values, self.table.items(), strict=True)
        ]
        return replace(layout, values=values)


def cluster_influence(everything: Findings) -> ClusterInfluence:
    findings = everything.shown
    _check(findings)
    quantity, inference, names = findings.quantity, findings.inference, findings.labels.names
    parts = quantity.parts if isinstance(quantity, Imputed) else [quantity]
    with np.errstate(all="ignore"), one_blas_thread():
        count = len(quantity.run.model.units.clusters)
        ways = [_pooled([left_out(part, way) for part in parts]) for way in range(count)]
    several = {"quantity": len(names) > 1, "variable": len(ways) > 1}
    unseen = np.isnan(inference.estimate) | (inference.judged.counts.get("absorbed", 0) > 0)
    unseen |= inference.judged.counts["separated"] > 0
    blocks = []
    for row, name in enumerate(names):
        said = len(names) == 1 and f" {name} " in f" {findings.title} "
        title = findings.title if said else name if len(names) > 1 else f"{findings.title} ({name})"
        for number, found in enumerate(ways, 1):
            key = [name] * several["quantity"]
            key += [found.way.name or f"clusters {number}"] * several["variable"]
            table, effective = _of_row(found, row)
            if unseen[row]:
                table[COLUMNS[2:]], effective = np.nan, (np.nan, np.nan)
            blocks.append(Block(tuple(key), name, title, inference.estimate[row], table, effective))
    shown = ("Dep. Variable", "Model", "Statistic", "No. Observations", "Clusters", "Imputations")
    about = {name: fact for name, fact in facts(findings).items() if name in shown}
    levels = [name for name in several if several[name]]
    return ClusterInfluence(blocks, levels, about, _notes(findings, ways))


def _check(findings: Findings) -> None:
    fitted = findings.source.fit
    if not fitted.model.units.clusters:
        raise ValueError(
            "cluster_influence needs clusters, and this run has none. Give bootstrap() cluster=, "
            "or fit with cov_type='cluster'."
        )
    if findings.quantity.random:
        raise ValueError("Predicted and sampled values are no estimates. Use their means.")
    if not (findings.source.members or isinstance(fitted.model, Regression | OfRows)):
        raise ValueError(
            f"cluster_influence leaves out clusters, but bootstats cannot refit a {fitted.kind}. "
            f"{fitted.model.why_no_refits}".strip()
        )
    if not all(np.array_equal(_codes(fit), _codes(fitted)) for fit, _ in findings.source):
        raise ValueError(
            "The imputed data sets have different rows or clusters. Call cluster_influence on "
            "each one's own result."
        )


def _codes(fit: Any) -> list[Array]:
    return [way.row_codes for way in fit.model.units.clusters]


def _pooled(parts: list[LeftOut]) -> LeftOut:
    """The mean over imputations, as the estimate is."""
    names = ("leverage", "squares", "sums", "values")
    means: Any = {name: np.mean([getattr(part, name) for part in parts], axis=0) for name in names}
    return replace(parts[0], **means)


@np.errstate(all="ignore")
def _of_row(found: LeftOut, row: int) -> tuple[pd.DataFrame, tuple[float, float]]:
    way, squares, common = found.way, found.squares[row], np.square(found.sums[row])
    labels = range(1, way.count + 1) if way.labels is None else list(way.labels)
    index = pd.Index(labels, name=way.name or "cluster", tupleize_cols=False)
    columns = (found.sizes, found.leverage, squares / squares.sum(), found.values[row])
    table = pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)), index)
    absorbed = not common.sum() > 1e-14 * squares.sum()
    effective = effective_number(np.array([squares, common]))
    return table, (effective[0], np.nan if absorbed else effective[1])


def _notes(findings: Findings, ways: list[LeftOut]) -> tuple[str, ...]:
    notes = [
        f"A cluster stands out with over {HIGH_LEVERAGE} times the mean partial leverage, or if "
        f"leaving it out moves the estimate over {LARGE_MOVE} times as far as is typical. At most "
        f"{MOST_NAMED} are named for each reason. coefvar is the coefficient of variation."
    ]
    if rough := [each.way.name for each in ways if not each.exact]:
        which = f" of {listing(rough)}" * (len(rough) < len(ways) and all(rough))
        notes.append(
            f"The estimates without a cluster{which} are approximate: one step from the fit."
        )
    if any(np.isnan(each.values).any() for each in ways):
        notes.append("Where an estimate is missing, the other clusters alone do not give one.")
    if not (findings.quantity.refits or isinstance(findings.quantity, Linear)):
        notes.append("Only the fit loses the cluster: any average is still over all the rows.")
    if findings.source.members:
        notes.append("A cluster leaves all the fits. Its size and leverage are its largest in any.")
    if any(each.way.labels is None for each in ways):
        notes.append("The clusters are numbered from 1, in the order of their first rows.")
    return tuple(notes)

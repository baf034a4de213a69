"""Make results work in the table packages, which are slow to import and so are not imported.

``summary_col`` reads attributes, Stargazer a registry, and maketables a plug-in format.
"""

import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bootstats.results.findings import Findings
from bootstats.results.tables.summaries import FIXED, facts

# Stargazer reads these from every model, and leaves out the rows of those that are None.
FIT_STATISTICS = (
    "resid_std_err",
    "f_statistic",
    "f_p_value",
    "degree_freedom",
    "degree_freedom_resid",
)
OF_THE_RUN = ("Method", "Draws", "Replicates", "Clusters", "Strata", "Imputations")


class Tabulated:
    """A result that summary_col, Stargazer and maketables can show.

    It needs ``params``, ``bse``, ``tvalues``, ``pvalues``, ``conf_int(alpha)``, ``nobs``,
    ``names`` and ``model.endog_names``.
    """

    _findings: Findings

    @property
    def rsquared(self) -> float:
        """The R-squared of the fit behind these quantities. NaN unless there is just one."""
        return _r_squared(self._findings).get("rsquared", np.nan)

    @property
    def rsquared_adj(self) -> float:
        """The fit's adjusted R-squared, or NaN."""
        return _r_squared(self._findings).get("rsquared_adj", np.nan)

    @property
    def default_model_infos(self) -> dict[str, Callable[[Any], str]]:
        """The rows that ``summary_col`` puts under the coefficients, unless given ``info_dict``."""
        told = facts(self._findings)
        rows = {
            name: told[name] for name in ("No. Observations", FIXED, *OF_THE_RUN) if name in told
        }
        if (pseudo := _r_squared(self._findings).get("prsquared")) is not None:
            rows = {"Pseudo R-squared": f"{pseudo:.4f}"} | rows
        return {name: lambda _, text=text: text for name, text in rows.items()}  # type: ignore[misc]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # Stargazer takes only registered classes, and may be imported after the result is made.
        # Reading __class__ is all that it does to a model before it looks in its registry.
        if translators := sys.modules.get("stargazer.translators"):
            translators.register_class(Tabulated, _stargazer_data)
        return type(self)

    def to_list(self) -> list["MaketablesColumn"]:
        """The columns that maketables shows, which it asks for. For numbers, use `params`."""
        return [MaketablesColumn(self)]


class MaketablesColumn:
    """A result in maketables' plug-in format.

    maketables takes anything with ``params``, ``bse`` and ``pvalues`` for a statsmodels fit. It
    then fails on labels that are not text, and swaps in a normal interval if ``conf_int`` raises.
    """

    def __init__(self, result: Any) -> None:
        findings = result._findings
        told, own = facts(findings.shown), _r_squared(findings)
        # It has rows that name fixed effects, so their coefficients can go.
        table = _coefficients(replace(result, _findings=findings.shown), levels=(95, 90))
        # maketables reads a colon as an interaction, and one in "treat: 1 vs 0" is not.
        names = table.index.str.replace(r": (?=.+ vs )", " ", regex=True)
        stats = {
            "N": result.nobs,
            "r2": own.get("rsquared"),
            "pseudo_r2": own.get("prsquared"),
            **{"n_clusters" if name == "Clusters" else name: told.get(name) for name in OF_THE_RUN},
        }
        effects = findings.source.fit.fixed_effects if FIXED in told else []
        self.__maketables_coef_table__ = table.set_axis(names)
        self.__maketables_depvar__ = result.model.endog_names
        self.__maketables_fixef_string__ = "+".join(each.name for each in effects)
        self.__maketables_default_stat_keys__ = [k for k, v in stats.items() if v is not None]
        more = {"adj_r2": own.get("rsquared_adj"), "se_type": told["Method"]}
        self.__maketables_stat__ = (stats | more).get


def _r_squared(findings: Findings) -> Mapping[str, float]:
    source = findings.source
    return {} if source.members or len(source) > 1 else source.fit.r_squared


def _coefficients(result: Any, levels: tuple[int, ...]) -> pd.DataFrame:
    """Tabulate a result under its flat names, with the column names of maketables."""
    columns = {"b": result.params, "se": result.bse, "t": result.tvalues, "p": result.pvalues}
    for level in levels:
        limits = np.asarray(result.conf_int((100 - level) / 100))
        columns[f"ci{level}l"], columns[f"ci{level}u"] = limits.T
    return pd.DataFrame(
        {name: np.asarray(column) for name, column in columns.items()},
        index=pd.Index(result.names, name="Coefficient"),
    )


def _stargazer_data(result: Any) -> dict[str, Any]:
    table = _coefficients(result, levels=(95,))
    own, units = _r_squared(result._findings), result._findings.source.fit.model.units
    return dict.fromkeys(FIT_STATISTICS) | {
        "dependent_variable": result.model.endog_names,
        "nobs": result.nobs,
        "ngroups": ", ".join(str(way.count) for way in units.clusters) or None,
        "r2": own.get("rsquared"),
        "r2_adj": own.get("rsquared_adj"),
        "pseudo_r2": own.get("prsquared"),
        "cov_names": list(table.index),
        "cov_values": table["b"],
        "cov_std_err": table["se"],
        # Stargazer gives NaN three stars, and None none.
        "p_values": table["p"].astype(object).where(table["p"].notna(), None),
        "conf_int_low_values": table["ci95l"],
        "conf_int_high_values": table["ci95u"],
    }

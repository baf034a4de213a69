"""The Anderson-Rubin test of the endogenous regressors' coefficients, and its confidence set."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bootstats.core import Array, WithBars, label_text, listing, one_blas_thread
from bootstats.inference.anderson_rubin import ExcludedWald
from bootstats.inference.sets import Inversion, hull, in_units
from bootstats.models.instruments import Instrumented
from bootstats.resampling import Run
from bootstats.resampling.schemes import Wild
from bootstats.resampling.wild_instruments import WildStages
from bootstats.results.findings import Confidence, Findings
from bootstats.results.tables.digits import NULL, PVALUE
from bootstats.results.tables.instruments import written_set
from bootstats.results.tables.style import read_digits
from bootstats.results.tables.summaries import facts
from bootstats.results.tables.summary import Summary

EMPTY = (
    "The set is empty: no value makes the instruments agree, so some of them may be invalid, or "
    "the effect may vary."
)
UNBOUNDED = (
    "The set is unbounded: at this level, the instruments may not move the regressor at all."
)


@dataclass(frozen=True, eq=False, repr=False)
class AndersonRubin(WithBars):
    """A test and a confidence set that hold however weak the instruments are.

    Attributes
    ----------
    statistic : float
        The robust Wald statistic of the excluded instruments, on the chi-squared scale.
    pvalue : float
    df_num : int
        The number of excluded instruments.

    Examples
    --------
    >>> from statsmodels.sandbox.regression.gmm import IV2SLS
    >>> states = sm.add_constant(sm.datasets.statecrime.load_pandas().data)
    >>> iv = IV2SLS(states.murder, states[["const", "poverty"]], states[["const", "hs_grad"]])
    >>> iv.fit().bootstrap(rng=1).anderson_rubin().conf_set().shape
    (1, 2)
    """

    statistic: float
    pvalue: float
    df_num: int
    _test: ExcludedWald
    _table: pd.DataFrame  # each endogenous regressor's estimate and null
    _error: float
    _tested: float  # the null, as `_test` takes it
    _facts: dict[str, str]
    _progress: bool | None

    @classmethod
    def of(cls, findings: Findings, null: Any) -> "AndersonRubin":
        run = _wild_run(findings)
        assert isinstance(run.sampler, WildStages)
        model, equations = run.sampler.model, run.sampler.equations
        classic = isinstance(run.scheme, Wild) and run.scheme.adjust is False
        names, count = findings.labels.index[model.endogenous], len(model.endogenous)
        estimate, null = model.solution()[model.endogenous], _read_null(null, names)
        axes = model.axes[model.endogenous]
        scaling, u = np.linalg.inv(axes[:, model.included :]), np.eye(count + 1)[-1]
        with np.errstate(all="ignore"), one_blas_thread():
            if count == 1:
                # A two-way variance may be negative, and any scale of about that size serves.
                error = float(np.sqrt(np.abs(equations.covariance(axes)[0, 0])))
                outcomes = np.array([u, [scaling.item() * error, 0]])
                tested = (estimate - null).item() / error
            else:
                error, tested, outcomes = np.nan, 0.0, np.r_[scaling @ (estimate - null), 1][None]
            test = ExcludedWald(run, equations, outcomes, classic)
            statistic, pvalue = test.statistic(tested) ** 2, Inversion(test, (0,)).pvalue(tested)
        if np.isnan(statistic):
            raise ValueError(
                f"The covariance of the {test.shape[1]} excluded instruments is not positive "
                "definite. The test needs fewer instruments than clusters, and two-way clusters "
                "may need more still. Use fewer instruments, or cluster one way."
            )
        residuals = "classic" if classic else "restricted"
        described = facts(findings) | {
            "Method": f"wild, {run.sampler.resampler.kind.title()}, {residuals}",
            "Draws": f"{run.total:,}" + " (every pattern)" * test.enumerated,
        }
        table = pd.DataFrame({"coef": estimate, NULL: null}, names)
        private = test, table, error, tested, described, run.engine.progress
        return cls(statistic, pvalue, test.shape[1], *private)

    def _pieces(self, alpha: float) -> Array:
        Confidence(alpha, None)
        if len(self._table) > 1:
            raise ValueError(
                f"The confidence set is for one endogenous regressor; got {len(self._table)}. "
                "Test values of them all with anderson_rubin(null), or use the fit's conf_set()."
            )
        with np.errstate(all="ignore"), one_blas_thread():
            pieces = Inversion(self._test, (0,)).pieces(alpha, self._tested)
        return in_units(pieces, self._table["coef"].item(), self._error)

    def conf_set(self, alpha: float = 0.05) -> pd.DataFrame:
        """The values that the test does not reject: a row a piece, and no row if there are none.

        Parameters
        ----------
        alpha : float
            0.05 gives the 95% set.

        Returns
        -------
        DataFrame
            Columns lower and upper, which may be infinite.
        """
        pieces = self._pieces(alpha)
        return pd.DataFrame(pieces, self._table.index.repeat(len(pieces)), ["lower", "upper"])

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """The least interval that holds `conf_set`, shape (1, 2). NaN if that is empty.

        Parameters
        ----------
        alpha : float
            0.05 gives the 95% interval.

        Returns
        -------
        DataFrame
        """
        return pd.DataFrame([hull(self._pieces(alpha))], self._table.index.copy())

    def summary(self, alpha: float = 0.05, *, digits: int | None = None) -> Summary:
        """A table to print, with `as_text`, `as_html`, `as_latex` and `as_csv`.

        Parameters
        ----------
        alpha : float
            0.05 gives the 95% set.
        digits : int, optional
            The decimals of each number. The p-value gets at least three.

        Returns
        -------
        Summary
        """
        Confidence(alpha, None)
        table, test = self._table.assign(chi2=self.statistic, **{PVALUE: self.pvalue}), self._test
        described, notes = self._facts | {"Excluded Instruments": str(self.df_num)}, []
        if len(table) > 1:
            notes.append("The statistic and the p-value are those of all the nulls together.")
        else:
            pieces = self._pieces(alpha)
            table[[f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]] = [hull(pieces)]
            described[f"{100 * (1 - alpha):g}% Set"] = written_set(pieces, digits)
            notes += [EMPTY] * (not len(pieces)) + [UNBOUNDED] * bool(np.isinf(pieces).any())
            notes += ["The set is in pieces, and the limits span them all."] * (len(pieces) > 1)
        least = 2 / test.total if test.enumerated else 1 / (test.total + 1)
        floored = [self.pvalue <= least] * len(table)
        parts = "Bootstrap Anderson-Rubin Test", described, table, tuple(notes)
        return Summary(*parts, digits=read_digits(digits), floored=floored)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def _wild_run(findings: Findings) -> Run:
    """The run itself or, after another method, a wild one with its seed."""
    run = findings.source.run
    if not isinstance(run.model, Instrumented) or len(findings.source) > 1:
        got = "pooled runs" if len(findings.source) > 1 else findings.source.fit.kind
        raise ValueError(
            f"anderson_rubin() needs one fit with instruments; got {got}. Use t_test() instead."
        )
    if isinstance(run.sampler, WildStages):
        return run
    if reason := Wild().objection(run.model):
        raise ValueError(
            f"anderson_rubin() uses the wild method, which {reason}. Leave that out, or use "
            "t_test() if the instruments are strong."
        )
    return Run.start(Wild(), run.model, run.total, run.resampler.seed, run.engine)


def _read_null(null: Any, names: pd.Index) -> Array:
    given = null
    if isinstance(null, dict | pd.Series):
        given = [null[name] for name in names] if set(null.keys()) == set(names) else np.nan
    values = pd.to_numeric(np.ravel(given), errors="coerce").astype(float)
    if len(values) not in (1, len(names)) or not np.isfinite(values).all():
        raise ValueError(
            f"null must be a finite number, or one for each of "
            f"{listing([label_text(name) for name in names])}; got {null!r:.80}."
        )
    return np.broadcast_to(values, len(names))

"""Labelled quantities with their draws: what every calculation returns."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, Literal, NoReturn

import numpy as np
import pandas as pd

from bootstats.core import Array, check_flag
from bootstats.inference import joint
from bootstats.resampling import IntervalName
from bootstats.results import algebra, diagnostics, reshaping
from bootstats.results.cluster_influence import ClusterInfluence, cluster_influence
from bootstats.results.findings import Confidence, Findings
from bootstats.results.plots.plotted import Plotted
from bootstats.results.tables.packages import Tabulated
from bootstats.results.tables.style import Style
from bootstats.results.tables.summaries import column_heading, summarise
from bootstats.results.tables.summary import Summary
from bootstats.results.wald_test import WaldTest, restrictions

Alternative = Literal["two-sided", "greater", "less", "larger", "smaller"]


def _operator(function: np.ufunc, flipped: bool = False) -> Callable[..., "Estimates"]:
    def operator(self: "Estimates", *other: Any) -> "Estimates":
        return self.__array_ufunc__(function, "__call__", *(self, *other)[:: -1 if flipped else 1])

    return operator


@dataclass(frozen=True, eq=False, repr=False)
class Estimates(Tabulated, Plotted):
    """M labelled quantities and their B draws.

    They come from `simulate`, `marginal_effect`, `apply`, selection and arithmetic, never from
    this constructor. Estimates of one run combine with ``+ - * / **`` and NumPy's functions.
    They are immutable, and hand out copies.

    Examples
    --------
    >>> high, low = boot.simulate({"poverty": 18}), boot.simulate({"poverty": 10})
    >>> (high / low).conf_int().shape
    (1, 2)
    """

    _findings: Findings

    def _series(self, values: Array) -> pd.Series:
        return pd.Series(values, self._findings.labels.index.copy(), copy=True)

    @property
    def params(self) -> pd.Series:
        """The quantities at the fitted coefficients, shape (M,)."""
        return self._series(self._findings.inference.estimate)

    @property
    def bse(self) -> pd.Series:
        """Standard errors: the standard deviations of the finite draws, shape (M,)."""
        return self._series(self._findings.inference.errors)

    @property
    def bias(self) -> pd.Series:
        """The mean of the finite draws less the estimate, shape (M,)."""
        return self._series(self._findings.inference.bias)

    @property
    def tvalues(self) -> pd.Series:
        """Each estimate's distance from its null in standard errors, shape (M,)."""
        return (self.params - self._findings.nulls) / self.bse

    @property
    def pvalues(self) -> pd.Series:
        """The alpha at which each default interval just reaches the null, shape (M,).

        An effect's null is zero, and functions carry it: 1 for exp(effect) or a ratio of levels.
        NaN where no value means "no effect", as for a level, until `test` names one.
        """
        findings, inference = self._findings, self._findings.inference
        table = inference.table(inference.method(None), findings.side, null=findings.nulls)
        return self._series(table[:, 2])

    @property
    def draws(self) -> pd.DataFrame:
        """One row a replicate, shape (B, M). NaN where unidentified, infinite where diverging."""
        index = self._findings.labels.index.copy()
        return pd.DataFrame(self._findings.inference.draws.T, columns=index, copy=True)

    @property
    def names(self) -> list[str]:
        """The labels as text, no two alike."""
        return self._findings.labels.names

    @property
    def nobs(self) -> int:
        """The observations that the fit used."""
        return self._findings.source.fit.model.units.nobs

    @property
    def model(self) -> SimpleNamespace:
        """The names that table packages look for on a statsmodels model."""
        return SimpleNamespace(endog_names=column_heading(self._findings), exog_names=self.names)

    def cov_params(self) -> pd.DataFrame:
        """The covariance of the draws, shape (M, M), over the replicates that each pair shares."""
        index, covariance = self._findings.labels.index, self._findings.inference.covariance()
        return pd.DataFrame(covariance, index.copy(), index.copy(), copy=False)

    def conf_int(
        self,
        alpha: float = 0.05,
        method: IntervalName | None = None,
        *,
        simultaneous: bool = False,
        alternative: Alternative | None = None,
    ) -> pd.DataFrame:
        """Confidence intervals, shape (M, 2), with columns 0 and 1.

        Where a confidence set is in pieces, they span all that `conf_set` gives.

        Parameters
        ----------
        alpha : float
            0.05 gives 95% intervals.
        method : str, optional
            "adjusted", "expanded", "percentile", "basic", "normal", "bc", "bca", "studentized",
            "symmetric" or "inverted". By default "adjusted" where rows or clusters are resampled,
            "inverted" under the wild method, and otherwise "expanded".
        simultaneous : bool
            Widen the intervals into a sup-t band, which covers all M quantities at once.
        alternative : {"two-sided", "greater", "less"}
            "greater" gives a lower limit only, and "less" an upper one.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> limits = boot.conf_int(0.1, "bca")
        """
        table = self._findings.table(Confidence(alpha, method, simultaneous), alternative)
        return pd.DataFrame(table[:, :2], self._findings.labels.index.copy())

    def conf_set(
        self, alpha: float = 0.05, method: IntervalName | None = None, *, simultaneous: bool = False
    ) -> pd.DataFrame:
        """The confidence sets that `conf_int` spans, with a row for each piece.

        With weak instruments, the wild method's set may have several pieces, or none.

        Parameters
        ----------
        alpha, method, simultaneous
            As in `conf_int`.

        Returns
        -------
        DataFrame
            Columns lower and upper. A quantity's label is repeated for each of its pieces.

        Examples
        --------
        >>> boot["poverty"].conf_set().shape
        (1, 2)
        """
        findings, asked = self._findings, Confidence(alpha, method, simultaneous)
        limits, broken = findings.table(asked)[:, None, :2], findings.broken_sets(asked)
        sets = [broken.get(row, whole) for row, whole in enumerate(limits)]
        index = findings.labels.index.repeat([len(pieces) for pieces in sets])
        return pd.DataFrame(np.vstack(sets), index, ["lower", "upper"])

    def summary_frame(
        self, alpha: float = 0.05, method: IntervalName | None = None, *, simultaneous: bool = False
    ) -> pd.DataFrame:
        """The numbers of `summary`, with a row for every quantity, fixed effects too.

        Parameters
        ----------
        alpha, method, simultaneous
            As in `conf_int`.

        Returns
        -------
        DataFrame
            Columns estimate, bias, std_err, pvalue, lower, upper and df. The last is each
            quantity's effective degrees of freedom: about how many units it rests on.
        """
        frame = self._findings.frame(Confidence(alpha, method, simultaneous))
        return frame.assign(df=self._findings.inference.jackknifed[1])

    def summary(
        self,
        alpha: float = 0.05,
        method: IntervalName | None = None,
        *,
        simultaneous: bool = False,
        digits: int | None = None,
        columns: Sequence[str] | None = None,
        dummies: bool = False,
    ) -> Summary:
        """A table to print, with `as_text`, `as_html`, `as_latex` and `as_csv`.

        A p-value that the draws cannot resolve is shown as a bound, such as ``<0.001``.

        Parameters
        ----------
        alpha, method, simultaneous
            As in `conf_int`. A simultaneous band covers the rows that are shown.
        digits : int, optional
            The decimals of each number. P-values get at least three. By default, there are enough
            for three significant digits of every standard error.
        columns : list of str, optional
            Any of "estimate", "bias", "std_err", "t", "df", "null", "pvalue" and "interval" (or
            "lower" and "upper"), in the order to show.
        dummies : bool
            Also show the coefficients of fixed effects, and the intercept that is their reference
            level. Otherwise one line names them.

        Returns
        -------
        Summary

        Examples
        --------
        >>> table = boot.summary(digits=2, columns=["estimate", "std_err", "interval"])
        >>> latex = table.as_latex()
        """
        asked = Confidence(alpha, method, simultaneous)
        return self._summarise(asked, Style.of(digits, columns, dummies))

    def _summarise(self, asked: Confidence, style: Style) -> Summary:
        return summarise(self._findings, asked, style)

    def first_difference(
        self, variable: Hashable, start: Any = None, end: Any = None
    ) -> "Estimates":
        """The change as one scenario variable goes from `start` to `end`, the others fixed.

        By default that is its highest value minus its lowest or, where its values are not
        numbers, each of the others minus the first. Chain calls for second differences.

        Parameters
        ----------
        variable : str
            One that the scenarios vary.
        start, end : optional
            Two of its values. With `start` alone, every other value is set against it.

        Returns
        -------
        Estimates

        Examples
        --------
        >>> sim = boot.simulate({"poverty": range(9, 21), "urban": Quantile(0.15, 0.85)})
        >>> len(sim.first_difference("urban"))
        12
        """
        contrast = self._findings.labels.contrast(variable, start, end)
        return Estimates(algebra.difference(self._findings, contrast))

    def pairwise(self, variable: Hashable | None = None) -> "Estimates":
        """The difference for every pair of a scenario variable's values or, with none, of rows.

        Parameters
        ----------
        variable : str, optional
            One that the scenarios vary, over at most 100 values.

        Returns
        -------
        Estimates

        Examples
        --------
        >>> len(boot.simulate({"poverty": [10, 15, 20]}).pairwise("poverty"))
        3
        """
        return Estimates(reshaping.pairwise(self._findings, variable))

    def mean(self, **from_numpy: None) -> "Estimates":
        """The mean of the quantities, as one quantity."""
        return Estimates(reshaping.total(self._findings, "mean", 1 / len(self), from_numpy))

    def sum(self, **from_numpy: None) -> "Estimates":
        """The sum of the quantities, as one quantity."""
        return Estimates(reshaping.total(self._findings, "sum", 1, from_numpy))

    def filter(
        self, items: Any = None, like: str | None = None, regex: str | None = None
    ) -> "Estimates":
        """Select by the labels' text, as `Series.filter` does.

        Parameters
        ----------
        items : list of str, optional
            The labels to keep, as `names` has them.
        like, regex : str, optional
            Or keep those that hold this text, or that match this pattern.

        Returns
        -------
        Estimates
        """
        return Estimates(reshaping.filtered(self._findings, items=items, like=like, regex=regex))

    def rename(self, names: Mapping[Any, Any]) -> "Estimates":
        """Give labels, scenario variables or their levels other names, for tables and plots.

        Parameters
        ----------
        names : dict
            From old names to new ones. Each old name must occur. An inner dict applies to one
            variable alone, as in ``{"female": {"female": "Sex", 0: "Men", 1: "Women"}}``.

        Returns
        -------
        Estimates

        Examples
        --------
        >>> "Poverty (%)" in boot.rename({"poverty": "Poverty (%)"})
        True
        """
        return Estimates(reshaping.renamed(self._findings, names))

    def apply(self, function: Callable[[pd.Series], Any]) -> "Estimates":
        """Any function of one draw, which it gets as a Series labelled like `params`.

        It returns a number, or a list, dict or Series of them.

        Parameters
        ----------
        function : callable
            It is also called at the estimate, and at the null to carry that along.

        Returns
        -------
        Estimates

        Examples
        --------
        >>> ratio = boot.apply(lambda b: b["poverty"] / b["Intercept"])
        """
        return Estimates(algebra.apply(self._findings, function))

    def test(self, null: Any = 0.0, alternative: Alternative = "two-sided") -> "Estimates":
        """The same quantities, with `pvalues` for this null, and for one side or both.

        Parameters
        ----------
        null : float or array of shape (M,)
        alternative : {"two-sided", "greater", "less"}
            Intervals and summaries follow it.

        Returns
        -------
        Estimates

        Examples
        --------
        >>> pvalue = boot["poverty"].test(1, "greater").pvalues
        """
        findings = self._findings
        values = np.array(null, float)
        if values.shape not in ((), (len(self),)) or not np.isfinite(values).all():
            raise ValueError(
                f"null must be a finite number, or {len(self)} of them; got {null!r:.80}."
            )
        null = values if values.ndim else float(values)
        return Estimates(replace(findings, no_effect=null, side=findings.read_side(alternative)))

    def romano_wolf(self) -> pd.Series:
        """Stepdown p-values, shape (M,), which control the chance of any false rejection."""
        findings = self._findings
        findings.require_nulls("Romano-Wolf p-values")
        pvalues = self.pvalues.to_numpy()
        return self._series(joint.stepdown(pvalues, findings.inference.joint_draws, findings.side))

    def wald_test(self, *, equal: bool = False) -> WaldTest:
        """Test that all the quantities are at their nulls or, with `equal`, that they are the same.

        Parameters
        ----------
        equal : bool
            Test that they equal one another, whatever their common value.

        Returns
        -------
        WaldTest

        Examples
        --------
        >>> boot[["poverty", "urban"]].wald_test(equal=True).df_num
        1
        """
        check_flag("equal", equal)
        return WaldTest.of(restrictions(self._findings, equal))

    def johnson_neyman(
        self,
        along: Hashable | None = None,
        *,
        alpha: float = 0.05,
        method: IntervalName | None = None,
        simultaneous: bool = False,
    ) -> pd.DataFrame:
        """Where along a moderator the effect differs from zero: columns start, end and sign.

        Ends are interpolated between the scenarios, so a fine grid makes them exact.

        Parameters
        ----------
        along : str, optional
            The moderator, if the scenarios vary more than one variable.
        alpha, method, simultaneous
            As in `conf_int`.

        Returns
        -------
        DataFrame
            One row a region.

        Examples
        --------
        >>> effect = boot.marginal_effect("poverty", at={"urban": np.linspace(20, 95, 200)})
        >>> regions = effect.johnson_neyman()
        """
        limits = self._findings.table(Confidence(alpha, method, simultaneous))
        return diagnostics.regions(self._findings, along, limits)

    def monte_carlo_error(
        self, alpha: float = 0.05, method: IntervalName | None = None
    ) -> pd.DataFrame:
        """The standard deviation, from seed to seed, of std_err, lower and upper: shape (M, 3).

        Parameters
        ----------
        alpha, method
            As in `conf_int`.

        Returns
        -------
        DataFrame
        """
        return diagnostics.monte_carlo_error(self._findings, Confidence(alpha, method))

    def cluster_influence(self) -> ClusterInfluence:
        """Each cluster's size, leverage and influence on these quantities, as Stata's summclust.

        Returns
        -------
        ClusterInfluence
            It prints as a table, and has `plot` and `summary_frame`.

        Examples
        --------
        >>> clustered = fit.bootstrap(cluster=np.arange(fit.nobs) % 9, rng=1)
        >>> table = clustered["poverty"].cluster_influence().summary()
        """
        return cluster_influence(self._findings)

    def __getitem__(self, key: Any) -> "Estimates":
        """Select by label as ``params.loc`` does, or by a dict of scenario values.

        Parameters
        ----------
        key : label, list or slice of labels, or dict
            As in ``boot["x"]``, ``boot[["x", "z"]]`` or ``sim[{"x": 1}]``.

        Returns
        -------
        Estimates
        """
        return Estimates(self._findings.take(self._findings.labels.find(key)))

    def __len__(self) -> int:
        return len(self._findings.labels)

    def __contains__(self, label: Any) -> bool:
        return label in self._findings.labels.index

    def __array__(self, *options: Any, **more: Any) -> NoReturn:
        raise TypeError(
            "Estimates are not an array of numbers. Use .params or .draws for the numbers, or "
            ".apply(np.median) and the like for a function of them with its own interval."
        )

    __iter__ = __array__

    def __array_ufunc__(self, function: np.ufunc, how: str, *operands: Any, **options: Any) -> Any:
        if how != "__call__" or options or function.nout != 1 or function.signature:
            return NotImplemented
        parts = (each._findings if isinstance(each, Estimates) else each for each in operands)
        return Estimates(algebra.operate(function, *parts))

    __pandas_priority__ = 5000  # so that a Series leaves arithmetic with us to us
    __add__, __radd__ = _operator(np.add), _operator(np.add, True)
    __sub__, __rsub__ = _operator(np.subtract), _operator(np.subtract, True)
    __mul__, __rmul__ = _operator(np.multiply), _operator(np.multiply, True)
    __truediv__, __rtruediv__ = _operator(np.true_divide), _operator(np.true_divide, True)
    __pow__, __rpow__ = _operator(np.power), _operator(np.power, True)
    __neg__, __abs__ = _operator(np.negative), _operator(np.absolute)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

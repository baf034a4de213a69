"""The time of every other call, on a small and a large input."""

import compileall
import io
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from time import perf_counter
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from statsmodels.iolib.summary2 import summary_col
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.sandbox.regression.gmm import IV2SLS
from timing import duration, formula, problem, seconds, table

import bootstats

SIZES = [(150, 7), (10_000, 10)]
GRID = {"x1": np.linspace(-2, 2, 21), "x2": bootstats.Quantile(0.15, 0.85)}
IMPORT = (
    "import time, statsmodels.formula.api; start = time.perf_counter(); "
    "import bootstats; print(time.perf_counter() - start)"
)


def render(result: Any) -> None:
    import matplotlib.pyplot as plt

    bootstats.plot(result) if isinstance(result, dict) else result.plot()
    plt.savefig(io.BytesIO())
    plt.close("all")


def after(make: Callable[[], Any], call: Callable[[Any], object]) -> float:
    """The best time of a call on fresh results, so that nothing is cached."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 1:
        result = make()
        start = perf_counter()
        call(result)
        times.append(perf_counter() - start)
    return min(times)


def designs(frame: pd.DataFrame) -> Iterator[tuple[str, float]]:
    """The calls that need a model of their own."""
    period = np.arange(len(frame)) % 6
    frame = frame.assign(
        period=period, treated=frame.cluster % 2, dose=frame.x1 + frame.x2 + frame.y
    )
    dynamic = smf.ols("y ~ treated * C(period) + x1", frame).fit()
    clustered = partial(dynamic.bootstrap, cluster="cluster")
    study = after(clustered, lambda b: str(b.event_study("period", reference=2)))
    yield "`event_study`, clustered, printed", study
    yield "`cluster_influence`, printed", after(clustered, lambda b: str(b.cluster_influence()))

    exog = frame.filter(like="x").assign(const=1.0)
    iv = IV2SLS(frame.y, exog.drop(columns=["x1", "x2"]).assign(dose=frame.dose), exog).fit()
    yield "`anderson_rubin`, printed", after(iv.bootstrap, lambda b: str(b.anderson_rubin()))

    fits = [
        smf.ols(each, frame).fit() for each in ("x2 ~ treated + x1", formula(frame) + " + treated")
    ]
    both = partial(bootstats.bootstrap, fits)
    yield (
        "`mediation`, printed",
        after(both, lambda b: str(bootstats.mediation(*b, "treated", "x2"))),
    )


def timings(rows: int, columns: int) -> Iterator[tuple[str, float]]:
    frame = problem(rows, columns).assign(kind=lambda f: np.digitize(f.y, [-0.7, 0.7]))
    frame["spread"] = frame["count"] * (frame.binary + 1) + 3 * (frame.cluster % 5 == 0)
    terms = formula(frame) + " + x1:x2"
    ols = smf.ols(terms, frame).fit()
    logit = smf.logit(terms.replace("y", "binary"), frame).fit(disp=0)
    for method in ("case", "residual", "parametric", "wild", "block", "bayesian"):
        yield (
            f"`bootstrap({method!r}).conf_int()`",
            seconds(lambda: ols.bootstrap(method).conf_int()),
        )

    calls: dict[str, Callable[[Any], object]] = {
        f"`conf_int(method={method!r})`": lambda b, method=method: b.conf_int(method=method)
        for method in (
            "adjusted",
            "expanded",
            "percentile",
            "basic",
            "normal",
            "bc",
            "bca",
            "studentized",
            "symmetric",
        )
    }
    calls |= {
        "`pvalues`": lambda b: b.pvalues,
        "`summary()`": lambda b: str(b.summary()),
        "`wald_test`": lambda b: b.wald_test("x1 = 0, x2 = 0"),
        "`romano_wolf()`": lambda b: b.romano_wolf(),
        "`apply`, a ratio": lambda b: b.apply(lambda p: p["x1"] / p["x2"]).conf_int(),
        "`simulate`, 42 typical scenarios": lambda b: b.simulate(GRID).conf_int(),
        "the same, as a simultaneous band": lambda b: b.simulate(GRID).conf_int(simultaneous=True),
        "the same, predicted": lambda b: b.simulate(GRID, which="predicted").conf_int(),
        "the same, observed": lambda b: b.simulate(GRID, others="observed").conf_int(),
        "`marginal_effect` at 21 values": lambda b: b.marginal_effect(
            "x2", {"x1": GRID["x1"]}
        ).conf_int(),
        "`binning`": lambda b: b.binning("x2", "x1").conf_int(),
        "`pool` of five, `summary()`": lambda b: str(bootstats.pool([b] * 5).summary()),
        "`marginal_effect()` of every variable, printed": lambda b: str(b.marginal_effect()),
        "`monte_carlo_error()`": lambda b: b.monte_carlo_error(),
        "`summary().as_latex()`": lambda b: b.summary().as_latex(),
        "`summary_col` of two": lambda b: summary_col([b, b[["x1", "x2"]]]).as_latex(),
        "forest plot of two, as PNG": lambda b: render({"all": b, "some": b[["x1", "x2"]]}),
        "`plot()` of coefficients, as PNG": render,
        "`plot()` of an interaction, as PNG": lambda b: render(b.simulate(GRID)),
    }
    for name, call in calls.items():
        yield name, after(ols.bootstrap, call)
    yield (
        "logit, observed `marginal_effect`",
        after(logit.bootstrap, lambda b: b.marginal_effect("x1").conf_int()),
    )

    yield from designs(frame)

    others = {
        "NegativeBinomial": smf.negativebinomial(formula(frame, "spread"), frame).fit(
            disp=0, maxiter=200
        ),
        "MNLogit": smf.mnlogit(formula(frame, "kind"), frame).fit(disp=0),
        "OrderedModel": OrderedModel.from_formula(formula(frame, "kind"), frame, distr="logit").fit(
            method="bfgs", disp=0
        ),
        "QuantReg, 999 draws": smf.quantreg(formula(frame), frame).fit(),
        "RLM, 999 draws": smf.rlm(formula(frame), frame).fit(),
    }
    for name, fit in others.items():
        yield name, seconds(lambda: bootstats.bootstrap(fit).conf_int())
    yield (
        "`statistic=`, 999 refits",
        seconds(lambda: ols.bootstrap(statistic=lambda r: r.rsquared).conf_int()),
    )


def calls() -> None:
    matplotlib.use("Agg")
    small, large = (dict(timings(*size)) for size in SIZES)
    header = ["call", *(f"{rows:,} x {columns}" for rows, columns in SIZES)]
    table(
        "Every other call",
        header,
        ([name, duration(small[name]), duration(large[name])] for name in small),
    )

    compileall.compile_dir(bootstats.__path__[0], quiet=1)  # as an installation does
    frame = problem(150, 7)
    fit = seconds(lambda: smf.ols(formula(frame), frame).fit())
    fitted = smf.ols(formula(frame), frame).fit()
    printed = seconds(lambda: str(fitted.bootstrap().summary()))
    panel = problem(10_000, 10, 499).assign(cluster=lambda f: f.f)
    effects = smf.ols(formula(panel), panel).fit()
    rows = [
        [
            "`import bootstats`, after statsmodels.formula.api",
            duration(
                min(
                    float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(3)
                )
            ),
        ],
        [
            "150 rows, from fit to printed summary",
            f"{duration(printed)}, or {printed / fit:.1f} formula fits",
        ],
    ]
    for method in ("wild", "case"):
        time = seconds(lambda: str(effects.bootstrap(method, cluster="cluster").summary()))
        rows.append([f"500 cluster fixed effects, {method}, to printed summary", duration(time)])
    table("Waiting times", ["job", "time"], rows)

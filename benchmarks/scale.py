"""How time and memory grow with rows, draws and cores."""

import tracemalloc
from collections.abc import Iterator
from typing import Any

import joblib
import statsmodels.formula.api as smf
from timing import duration, formula, problem, ratio, seconds, table

import bootstats


def fitted(rows: int, logit: bool = False) -> Any:
    frame = problem(rows, 20)
    if logit:
        return smf.logit(formula(frame, "binary"), frame).fit(disp=0)
    return smf.ols(formula(frame), frame).fit()


def time(fit: Any, draws: int, **options: Any) -> float:
    return seconds(lambda: bootstats.bootstrap(fit, n_resamples=draws, **options).conf_int())


def growth(large: Any) -> Iterator[list[str]]:
    small = fitted(100_000)
    base = time(small, 999)
    for what, one, other in (
        ("100,000 to 1,000,000 rows, 999 draws", base, time(large, 999)),
        ("999 to 9,999 draws, 100,000 rows", base, both := time(small, 9999)),
        ("two cores to one, 100,000 rows", both, time(small, 9999, n_jobs=1)),
    ):
        yield [what, duration(one), duration(other), ratio(other / one)]

    def job() -> object:
        return small.bootstrap(n_resamples=999).conf_int()

    jobs = [joblib.delayed(job)()] * 6
    one = seconds(lambda: [job() for _ in jobs])
    other = seconds(lambda: joblib.Parallel(2, prefer="threads")(jobs))
    what = "six runs in turn, to six in the user's own two threads"
    yield [what, duration(one), duration(other), ratio(other / one)]


def peak(fit: Any, method: str, draws: int, interval: Any = None, **options: Any) -> list[str]:
    tracemalloc.start()
    fit.bootstrap(method, draws, **options).conf_int(method=interval)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return [interval or "default", f"{draws:,}", f"{most / 1e6:,.0f} MB"]


def memory(fit: Any) -> Iterator[list[str]]:
    for method, *how in (
        ("case", 999),
        ("case", 4999),
        ("case", 999, "bca"),
        ("residual", 999),
        ("parametric", 999),
        ("bayesian", 199),
        ("block", 199),
    ):
        yield [method, *peak(fit, method, *how)]
    yield ["wild, by rows", *peak(fit, "wild", 199)]
    yield ["wild, by 50 clusters", *peak(fit, "wild", 999, cluster="cluster")]
    yield ["case, a logit", *peak(fitted(int(fit.nobs), logit=True), "case", 299)]


def scale() -> None:
    large = fitted(1_000_000)
    table("Growth, at 20 columns", ["from, to", "first", "second", "ratio"], growth(large))
    title = (
        f"Extra peak memory at 1,000,000 x 20, a design of {large.model.exog.nbytes / 1e6:.0f} MB"
    )
    table(title, ["method", "interval", "draws", "peak"], memory(large))

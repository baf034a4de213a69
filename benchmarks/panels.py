"""Absorbed effects beside pyfixest and linearmodels: python benchmarks/panels.py"""

import tracemalloc
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyfixest as pf
from linearmodels.iv import AbsorbingLS
from timing import duration, problem, projected, ratio, seconds, table

import bootstats

FORMULA = "y ~ x1 + x2 + x3 | unit + year"


def panel(rows: int, units: int, years: int) -> pd.DataFrame:
    """An unbalanced panel, whose units lie within 50 states."""
    cells = np.random.default_rng(0).choice(units * years, rows, replace=False)
    unit, year = np.divmod(cells, years)
    return problem(rows, 4).assign(unit=unit, year=year, state=unit % 50)


def printed(fit: Any) -> str:
    return str(bootstats.bootstrap(fit, rng=1).summary())


def wilds() -> Iterator[list[str]]:
    for rows in 100_000, 1_000_000:
        estimate = partial(pf.feols, FORMULA, panel(rows, rows // 20, 30), vcov={"CRV1": "state"})
        job = partial(printed, estimate())
        ours, theirs = seconds(job), seconds(estimate)
        tracemalloc.start()
        job()
        peak = f"{tracemalloc.get_traced_memory()[1] / 1e6:,.0f} MB"
        tracemalloc.stop()
        yield [f"{rows:,}", f"{rows // 20:,} + 30", *map(duration, (ours, theirs)), peak]


def by_pyfixest(frame: pd.DataFrame) -> Any:
    return pf.feols(FORMULA, frame, vcov="iid", copy_data=False, lean=True)


def by_linearmodels(frame: pd.DataFrame) -> Any:
    effects = frame[["unit", "year"]].astype("category")  # PanelOLS refuses repeated rows
    return AbsorbingLS(frame.y, frame[["x1", "x2", "x3"]], absorb=effects).fit(
        cov_type="unadjusted"
    )


def loop(refit: Any, frame: pd.DataFrame, count: int) -> None:
    rng = np.random.default_rng(0)
    for _ in range(count):
        refit(frame.take(rng.integers(0, len(frame), len(frame))).reset_index(drop=True))


def interval(fit: Any, cluster: str | None) -> None:
    bootstats.bootstrap(fit, "case", cluster=cluster, rng=1).conf_int()


def cases() -> Iterator[list[str]]:
    for units, years in (1000, 12), (400, 30), (110, 110):
        frame = panel(10_000, units, years)
        peer = min(projected(partial(loop, each, frame)) for each in (by_pyfixest, by_linearmodels))
        fit = pf.feols(FORMULA, frame, vcov="iid")
        times = [seconds(partial(interval, fit, cluster)) for cluster in ("unit", None)]
        cells = (f"{duration(time)} ({ratio(peer / time)})" for time in times)
        yield [f"{units:,} + {years}", duration(peer), *cells]


if __name__ == "__main__":
    # The small job comes first, since the peers' loops can be slower after the large one.
    header = ["effects", "the faster library's refits", "drawing units", "drawing rows"]
    table("Case resampling with two-way effects, 10,000 rows", header, cases())
    header = ["rows", "effects", "bootstats", "pyfixest's own fit", "extra peak memory"]
    table("From the fit to the printed wild summary, 50 clusters", header, wilds())

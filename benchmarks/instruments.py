"""Fits with instruments: python benchmarks/instruments.py

It needs linearmodels and pyfixest.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyfixest as pf
import statsmodels.api as sm
from linearmodels.iv import IV2SLS
from timing import duration, problem, projected, ratio, seconds, table

import bootstats

ROWS, COLUMNS = 10_000, 10
CONTROLS = [f"x{j}" for j in range(2, COLUMNS)]


def data(instruments: int) -> pd.DataFrame:
    """x1 is endogenous, and the instruments are z0..."""
    frame, rng = problem(ROWS, COLUMNS), np.random.default_rng(0)
    z, shared = rng.normal(size=(ROWS, instruments)), rng.normal(size=ROWS)
    frame[[f"z{j}" for j in range(instruments)]] = z
    return frame.assign(x1=frame.x1 + 0.3 * z.sum(axis=1) + shared, y=frame.y + shared, const=1.0)


def by_linearmodels(frame: pd.DataFrame) -> Any:
    model = IV2SLS(frame.y, frame[["const", *CONTROLS]], frame.x1, frame.filter(like="z"))
    return model.fit(cov_type="unadjusted")


def by_pyfixest(frame: pd.DataFrame) -> Any:
    formula = f"y ~ {' + '.join(CONTROLS)} | x1 ~ {' + '.join(frame.filter(like='z'))}"
    return pf.feols(formula, frame, vcov="iid", copy_data=False)


def loop(refit: Any, frame: pd.DataFrame, count: int) -> None:
    rng = np.random.default_rng(0)
    for _ in range(count):
        refit(frame.take(rng.integers(0, ROWS, ROWS)).reset_index(drop=True))


def interval(fit: Any, *method: str, **options: Any) -> None:
    bootstats.bootstrap(fit, *method, rng=1, **options)["x1"].conf_int()


def cases() -> Iterator[list[str]]:
    for instruments in 1, 3:
        frame = data(instruments)
        ours = seconds(partial(interval, by_linearmodels(frame), "case"))
        peers = [projected(partial(loop, refit, frame)) for refit in (by_linearmodels, by_pyfixest)]
        yield [
            str(instruments),
            duration(ours),
            *(f"{duration(t)} ({ratio(t / ours)})" for t in peers),
        ]


def wilds() -> Iterator[list[str]]:
    for instruments, clustered in (1, True), (3, True), (1, False):
        frame = data(instruments)
        fits = by_linearmodels(frame), sm.OLS(frame.y, frame[["const", "x1", *CONTROLS]]).fit()
        cluster = frame.cluster if clustered else None
        ours, ols = (seconds(partial(interval, fit, "wild", cluster=cluster)) for fit in fits)
        units = "50 clusters" if clustered else "rows"
        yield [str(instruments), units, duration(ours), duration(ols), ratio(ours / ols)]


if __name__ == "__main__":
    header = ["instruments", "bootstats", "linearmodels", "pyfixest"]
    table("Case resampling of 2SLS, 10,000 x 10", header, cases())
    header = ["instruments", "weights for", "2SLS", "OLS", "ratio"]
    table("The wild interval of one coefficient, 10,000 x 10", header, wilds())

"""Paths that have a specialist, or else the first release, to be timed against.

git worktree add ../released de1b265
python benchmarks/specialists.py ../released
"""

import json
import os
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import peers
import statsmodels.formula.api as smf
from statsmodels.miscmodels.ordinal_model import OrderedModel
from timing import duration, formula, problem, ratio, seconds, table

import bootstats

Job = tuple[str, Callable[[], object]]


def intervals(fit: Any, *method: Any) -> object:
    return bootstats.bootstrap(fit, *method, rng=1).conf_int()


def one_coefficient(fit: Any) -> object:
    return fit.bootstrap(rng=1)["x1"].conf_int()


def summary(fit: Any, *method: Any, **options: Any) -> str:
    return str(fit.bootstrap(*method, rng=1, **options).summary())


def against_r() -> Iterator[list[str]]:
    for model, job, rows, columns in (
        ("quantreg", "quantreg", 1000, 6),
        ("quantreg", "quantreg pxy", 10_000, 10),
        ("rlm", "rlm", 1000, 6),
        ("rlm", "rlm", 10_000, 10),
    ):
        frame = problem(rows, columns)
        ours = seconds(partial(intervals, getattr(smf, model)(formula(frame), frame).fit()))
        theirs = peers.r(job, frame, 999)
        yield [job, f"{rows:,} x {columns}", duration(ours), duration(theirs), ratio(theirs / ours)]


def jobs() -> Iterator[Job]:
    for rows, columns, clusters in (1000, 6, 30), (10_000, 10, 50), (200_000, 20, 50):
        frame = problem(rows, columns, clusters=clusters)
        fit = smf.ols(formula(frame), frame).fit("pinv", "cluster", {"groups": frame.cluster})
        name = f"wild, one coefficient, {rows:,} x {columns}, {clusters} clusters"
        yield name, partial(one_coefficient, fit)
    for columns in 10, 100:
        frame = problem(20_000, columns)
        fit = smf.ols(formula(frame), frame).fit()
        yield (
            f"wild by rows, summary, 20,000 x {columns}, 999 draws",
            partial(summary, fit, "wild", 999),
        )
    frame = problem(5000, 3, dummies=249).assign(g=np.arange(5000) % 250)
    fit = smf.ols(formula(frame) + " + C(g)", frame).fit()
    yield (
        "wild summary, two factors of 250 levels, 50 clusters",
        partial(summary, fit, cluster="cluster"),
    )

    frame, rng = problem(10_000, 10), np.random.default_rng(0)
    frame["grade"] = np.digitize(frame.y, [-1, 0, 1])
    frame["spread"] = rng.poisson(np.exp(0.5 + 0.3 * frame.x1) * rng.gamma(2, 0.5, len(frame)))
    ordered = OrderedModel(frame.grade, frame.filter(like="x"), distr="logit")
    for name, fit in {
        "negative binomial": smf.negativebinomial(formula(frame, "spread"), frame).fit(disp=0),
        "multinomial": smf.mnlogit(formula(frame, "grade"), frame).fit(disp=0),
        "ordered": ordered.fit(method="newton", disp=0),
    }.items():
        yield f"{name}, 10,000 x 10", partial(intervals, fit)


def times() -> dict[str, float]:
    return {name: seconds(job, 0.7) for name, job in jobs()}


def against_release(checkout: str) -> Iterator[list[str]]:
    environment = os.environ | {"PYTHONPATH": checkout}
    released = json.loads(subprocess.check_output([sys.executable, __file__], env=environment))
    for name, ours in times().items():
        yield [name, duration(ours), duration(released[name]), ratio(released[name] / ours)]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if not sys.argv[1:]:
        print(json.dumps(times()))
        sys.exit()
    table("Beside R, 999 draws", ["job", "n x k", "bootstats", "R", "ratio"], against_r())
    table("Beside 0.1.0", ["job", "bootstats", "0.1.0", "ratio"], against_release(sys.argv[1]))

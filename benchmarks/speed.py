"""Time bootstats beside its peers: python benchmarks/speed.py [SECTION ...]

Every time runs from a fitted model to finished intervals, with default settings and 9,999 draws.
"""

import sys
import warnings
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import calls
import numpy as np
import peers
import scale
import statsmodels.formula.api as smf
from threadpoolctl import threadpool_limits
from timing import DRAWS, duration, formula, problem, projected, ratio, seconds, table

import bootstats
from bootstats.core.engine import stream
from bootstats.resampling.counts import uniform_counts

# Rows, dense columns and dummies. The last two were not the targets of tuning.
SHAPES = [(150, 7, 0), (220, 6, 0), (10_000, 10, 0), (200_000, 20, 0), (4000, 90, 0)]
SHAPES += [(10_000, 10, 500), (1200, 14, 0), (3000, 6, 40)]
CORES = 2


def label(rows: int, columns: int, dummies: int = 0) -> str:
    return f"{rows:,} x {columns}" + f" + {dummies} dummies" * bool(dummies)


def ours(fit: Any, *method: Any, **options: Any) -> float:
    return seconds(lambda: bootstats.bootstrap(fit, *method, rng=1, **options).conf_int())


@cache
def blas_rate() -> float:
    square = np.ones((1500, 1500))
    with threadpool_limits(1):
        return 2 * len(square) ** 3 / seconds(lambda: square @ square)


def floor(rows: int, products: int, draw: Any) -> float:
    """The random numbers, and a double-precision product at BLAS's best rate, on all cores."""
    size = max(2**19 // rows, 1)
    random = seconds(partial(draw, stream(1), size, rows), 0.1) / size
    return DRAWS * (random + 2 * rows * products / blas_rate()) / CORES


def fits() -> Iterator[tuple[tuple[int, int, int], Any, Any]]:
    for shape in SHAPES:
        frame = problem(*shape)
        yield shape, frame, smf.ols(formula(frame), frame).fit()


def case() -> None:
    def rows() -> Iterator[list[str]]:
        for shape, frame, fit in fits():
            time, (n, k, _) = ours(fit), shape
            loops = (peers.arch(fit), peers.numpy_case(fit), peers.scipy_case(fit))
            arch, *by_hand = map(projected, loops)
            others = [arch, peers.r("case", frame), *by_hand]
            others.append(projected(peers.formula_refits(fit, frame)))
            least = floor(n, k * (k + 3) // 2, uniform_counts)
            yield [
                label(*shape),
                duration(time),
                *(ratio(t / time) for t in others),
                ratio(time / least),
            ]

    header = ["arch", "vcovBS", "NumPy loop", "scipy", "formula loop", "of the floor"]
    table("Case resampling, OLS", ["n x k", "bootstats", *header], rows())


def residual() -> None:
    def integers(rng: np.random.Generator, size: int, rows: int) -> np.ndarray:
        return rng.integers(0, rows, (size, rows))

    def rows() -> Iterator[list[str]]:
        for shape, frame, fit in fits():
            time = ours(fit, "residual")
            others = [peers.r("residual", frame), projected(peers.numpy_residual(fit))]
            least = floor(shape[0], shape[1], integers)
            yield [
                label(*shape),
                duration(time),
                *(ratio(t / time) for t in others),
                ratio(time / least),
            ]

    table(
        "Residual resampling",
        ["n x k", "bootstats", "vcovBS", "NumPy loop", "of the floor"],
        rows(),
    )


def cluster() -> None:
    def rows() -> Iterator[list[str]]:
        for shape, frame, fit in fits():
            time = ours(fit, "case", cluster="cluster")
            yield [label(*shape), duration(time), ratio(peers.r("cluster", frame) / time)]

    table("Case resampling of 50 clusters", ["n x k", "bootstats", "vcovBS"], rows())


def wild() -> None:
    def rows() -> Iterator[list[str]]:
        for n, k, count in [
            (150, 7, 50),
            (10_000, 10, 50),
            (10_000, 10, 500),
            (200_000, 20, 50),
            (5000, 100, 50),
            (3000, 14, 120),
        ]:
            frame = problem(n, k, clusters=count)
            fit = smf.ols(formula(frame), frame).fit()

            def job(fit: Any = fit) -> object:
                return fit.bootstrap(cluster="cluster", rng=1).summary_frame()

            time, others = seconds(job), []
            for peer in (peers.wildboottest, peers.pyfixest):
                tests = [peer(fit, frame, parallel) for parallel in (True, False)]
                others.append(k * min(seconds(test, 0.8) for test in tests))
            yield [label(n, k), str(count), duration(time), *(ratio(t / time) for t in others)]

    header = ["n x k", "clusters", "bootstats", "wildboottest", "pyfixest"]
    table("Wild cluster: our intervals and p-values, their p-values", header, rows())


def glm() -> None:
    def rows() -> Iterator[list[str]]:
        small = [(750, 8), (3000, 9), (10_000, 10)]
        for name, outcome, shapes in (
            ("logit", "binary", [*small, (150, 7), (200_000, 20), (5000, 100), (2500, 20)]),
            ("probit", "binary", small),
            ("poisson", "count", small),
        ):
            for shape in shapes:
                frame = problem(*shape)
                fit = getattr(smf, name)(formula(frame, outcome), frame).fit(disp=0)
                time = ours(fit)
                warm, today = map(
                    projected, (peers.warm_refits(fit), peers.formula_refits(fit, frame))
                )
                r = ratio(peers.r("logit", frame) / time) if name == "logit" else ""
                yield [
                    name,
                    label(*shape),
                    duration(time),
                    ratio(warm / time),
                    r,
                    ratio(today / time),
                ]

    header = ["model", "n x k", "bootstats", "warm refits", "vcovBS", "formula loop"]
    table("Case resampling, generalised linear models", header, rows())


def quantities() -> None:
    def rows() -> Iterator[list[str]]:
        for n in (150, 10_000):
            frame = problem(n, 7)
            boot = smf.ols(formula(frame), frame).fit().bootstrap(rng=1)
            grid = {"x1": np.linspace(-2, 2, 200)}
            draws, matrix = boot.draws.to_numpy(), np.random.default_rng(1).normal(size=(200, 7))
            bare = seconds(lambda: np.quantile(matrix @ draws.T, peers.LEVELS, axis=1))
            time = seconds(lambda: boot.simulate(grid).conf_int())
            yield [
                f"200-point grid, n = {n:,}",
                duration(time),
                "bare product and np.quantile",
                duration(bare),
                ratio(bare / time),
            ]
        frame = problem(10_000, 10)
        fit = smf.logit(formula(frame, "binary"), frame).fit(disp=0)

        def difference() -> object:
            sim = fit.bootstrap("parametric", 1000).simulate({"x1": [0, 1]}, others="observed")
            return sim.first_difference("x1").conf_int()

        time, theirs = seconds(difference), peers.r("marginaleffects", frame, 1000)
        job = "observed-value first difference, logit, n = 10,000, 1,000 draws"
        yield [job, duration(time), "R marginaleffects", duration(theirs), ratio(theirs / time)]

    table("Quantities", ["job", "bootstats", "against", "its time", "ratio"], rows())


SECTIONS = {
    section.__name__: section
    for section in (case, residual, cluster, wild, glm, quantities, calls.calls, scale.scale)
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or SECTIONS:
        SECTIONS[name]()

"""How often 95% intervals cover: python benchmarks/coverage_study.py [SAMPLES [CSV [PATTERN]]]

Each design gets the method that follows from its fit, with 999 draws. An interval that is NaN
counts as a miss. Samples that statsmodels or bootstats refuses are left out, and counted.
The results go to docs/coverage.csv, which coverage_report.py sums up. With a PATTERN, only the
designs whose names match it are run, and the others keep their rows.
"""

import re
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from coverage_designs import DESIGNS, Design
from joblib import Parallel, delayed
from scipy import stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

import bootstats
from bootstats.inference.indexed import index_terms

RESULTS = Path(__file__).parents[1] / "docs" / "coverage.csv"
DRAWS, ROUND = 999, 250
BY_DRAWS = 1000  # samples that also get the interval from the draws alone, which is slower
POPULATION = 2000  # samples, over which the true averages are taken
GRID = np.linspace(0, 2, 9)  # of x, at z = 1
REFUSALS = ("separat", "converge", "Singular")


def quantities(design: Design, boot: Any, data: pd.DataFrame, ordered: bool) -> dict[str, Any]:
    def top(each: Any) -> Any:
        return each[{"y": 2}] if ordered else each

    found = {"slope": boot[design.term]}
    if "band" in design.quantities:
        held = dict.fromkeys(data.filter(regex=r"^w\d+$"), 0.0)
        found["band"] = top(boot.simulate({"x": GRID, "z": 1.0, **held}, others=design.others))
        found["average"] = top(boot.simulate({"x": 1.0}, others="observed"))
    if "ratio" in design.quantities:
        low, high = found["band"][{"x": 0}], found["band"][{"x": 1}]
        found |= {"difference": high - low, "ratio": high / low}
        found["marginal effect"] = top(boot.marginal_effect("x"))
    return found


def averages(design: Design, data: pd.DataFrame, weights: Any = None) -> dict[str, float]:
    """The true average at x = 1 and the true average marginal effect, over these rows."""

    def at(x: Any) -> float:
        return np.average(design.mean(data.assign(x=x)), weights=weights)

    if set(data.x) == {0, 1}:
        return {"average": at(1.0), "marginal effect": at(1.0) - at(0.0)}
    return {"average": at(1.0), "marginal effect": (at(data.x + 1e-4) - at(data.x - 1e-4)) / 2e-4}


def truths(index: int) -> dict[str, Any]:
    design, rng = DESIGNS[index], np.random.default_rng(0)
    if design.quantities == ("slope",):
        return {"slope": design.slope}
    rows = pd.concat([design.draw(rng) for _ in range(POPULATION)], ignore_index=True)
    rows = rows.drop(columns="effects", errors="ignore")  # they average zero
    curve = design.mean({"x": GRID, "z": 1.0})
    low, high = curve[GRID == 0].item(), curve[GRID == 1].item()
    known = {"slope": design.slope, "band": curve, "difference": high - low, "ratio": high / low}
    return known | averages(design, rows)


def around(estimate: np.ndarray, reach: np.ndarray) -> np.ndarray:
    return np.c_[estimate - reach, estimate + reach]


def analytic(estimates: Any, fits: list[Any]) -> np.ndarray:
    """The delta method on statsmodels' covariance, with Scheffé's band and Rubin's total."""
    quantity, fit = estimates._findings.quantity, fits[0]
    parts, variances = quantity.parts if len(fits) > 1 else [quantity], []
    for part, each in zip(parts, fits, strict=True):
        gradient = index_terms(part.run.model, part.slopes)
        if each.normalized_cov_params is None:  # statsmodels could not invert its Hessian
            return np.full((len(estimates), 2), np.nan)
        variances.append(np.vecdot(gradient @ each.cov_params().to_numpy(), gradient))
    variance = np.mean(variances, axis=0)
    if len(fits) > 1:
        variance += (1 + 1 / len(fits)) * np.var([part.estimate for part in parts], 0, ddof=1)
    df = (getattr(fit, "df_resid_inference", None) or fit.df_resid) if fit.use_t else 1e9
    free = min(len(estimates), 2)
    return around(estimates.params.values, np.sqrt(variance * free * stats.f.ppf(0.95, free, df)))


def intervals(estimates: Any, fits: list[Any], by_draws: bool) -> dict[str, np.ndarray]:
    inference, band = estimates._findings.inference, len(estimates) > 1
    offered = inference.offered()
    default = estimates.conf_int(simultaneous=band).to_numpy()
    # What the draws give with no jackknife.
    alone = "normal" if len(fits) > 1 else "expanded"
    if inference.run.scheme.name == "wild":
        alone = "inverted" if offered[0] == "inverted" else "studentized"
    found = {"default": default, "statsmodels": analytic(estimates, fits)}
    if by_draws and alone == offered[0]:
        found["draws"] = default
    elif by_draws:
        found["draws"] = estimates.conf_int(method=alone, simultaneous=band).to_numpy()
    if inference.run.variance.jackknife is not None:
        alpha = inference.pointwise_alpha(0.05, "two-sided") if band else 0.05
        errors, df = inference.jackknifed
        found["jackknife"] = around(inference.estimate, errors * stats.t.isf(alpha / 2, df))
    return found


def one_sample(index: int, sample: int, truth: dict[str, Any]) -> list[tuple]:
    design, rng = DESIGNS[index], np.random.default_rng([index, sample])
    data = design.draw(rng)
    fits = design.fit(data)
    fits = fits if isinstance(fits, list) else [fits]
    options = {name: data.get(value, value) for name, value in design.options.items()}
    runs = [fit.bootstrap(n_resamples=DRAWS, rng=rng, n_jobs=1, **options) for fit in fits]
    boot, model = bootstats.pool(runs) if len(runs) > 1 else runs[0], fits[0].model

    # statsmodels holds the rows fixed, so its averages are judged against the sample's own.
    own = truth
    if "average" in truth:
        own = truth | averages(design, data, data.get("weight"))
    rows = []
    for name, estimates in quantities(design, boot, data, isinstance(model, OrderedModel)).items():
        for column, limits in intervals(estimates, fits, sample < BY_DRAWS).items():
            (lower, upper), true = limits.T, (own if column == "statsmodels" else truth)[name]
            covered = ((lower <= true) & (true <= upper)).all()
            rows.append((name, column, covered, np.mean(upper - lower)))
    return rows


def some_samples(index: int, samples: range, truth: dict[str, Any]) -> pd.DataFrame:
    rows = []
    for sample in samples:
        with warnings.catch_warnings(action="ignore"):
            try:
                rows += one_sample(index, sample, truth)
            except ValueError as error:
                if not any(word in str(error) for word in REFUSALS):
                    raise
    design, columns = DESIGNS[index], ["quantity", "interval", "covered", "width"]
    half = "held out" if design.held_out else "tuning"
    return pd.DataFrame(rows, columns=columns).assign(design=design.name, half=half)


def cells(found: pd.DataFrame) -> pd.DataFrame:
    groups = found.groupby(["design", "half", "quantity", "interval"], sort=False)
    return pd.DataFrame(
        {
            "samples": groups.size(),
            "coverage": (100 * groups.covered.mean()).round(2),
            "width": groups.width.median().map(lambda width: float(f"{width:.4g}")),
        }
    )


def main(samples: str = "2000", path: str | Path = RESULTS, pattern: str = "") -> None:
    """Each round takes some samples of every design, so that a study cut short is still whole."""
    chosen = {i: design.name for i, design in enumerate(DESIGNS) if re.search(pattern, design.name)}
    if not chosen:
        sys.exit(f"No design's name matches {pattern!r}.")
    others = []
    if pattern and Path(path).exists():
        before = pd.read_csv(path, index_col=[0, 1, 2, 3])
        others = [before[~before.index.isin(chosen.values(), "design")]]
    with Parallel(-1) as parallel:
        known = dict(zip(chosen, parallel(delayed(truths)(i) for i in chosen), strict=True))
        found = []
        for start in range(0, int(samples), ROUND):
            some = range(start, min(start + ROUND, int(samples)))
            found += parallel(delayed(some_samples)(i, some, known[i]) for i in chosen)
            pd.concat([*others, cells(pd.concat(found))]).to_csv(path)
            print(f"{some.stop:,} samples", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""The manual's table and figure from docs/coverage.csv: python benchmarks/coverage_report.py"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from coverage_study import RESULTS
from timing import table

NAMES = {
    "default": "bootstats' default",
    "jackknife": "Hansen's jackknife",
    "draws": "draws alone",
    "statsmodels": "statsmodels",
}
HALVES = {"tuning": ("0.55", 0.19), "held out": ("#0072B2", -0.19)}  # colour and offset
LEFT = 78  # lower figures are drawn at the edge


def row(cells: pd.DataFrame) -> list[str]:
    within = cells.coverage.between(93, 97)
    return [
        f"{within.sum()} of {len(cells)} ({within.mean():.0%})",
        str((cells.coverage < 92).sum()),
        f"{cells.coverage.min():.1f}",
        f"{cells.relative_width.median():.2f}",
    ]


def figure(results: pd.DataFrame) -> None:
    _, ax = plt.subplots(figsize=(7, 3.8), layout="constrained")
    ax.axvspan(93, 97, color="0.93")
    ax.axvline(95, color="0.3", linewidth=0.8)
    rng = np.random.default_rng(0)
    for half, (colour, offset) in HALVES.items():
        cells = results[results.half == half]
        heights = offset - cells.interval.map(list(NAMES).index)
        heights += rng.uniform(-0.14, 0.14, len(cells))
        ax.scatter(cells.coverage.clip(LEFT), heights, 7, colour, linewidths=0, label=half)
    ticks = [LEFT, 85, 90, 93, 95, 97, 100]
    ax.set_xticks(ticks, [f"≤{LEFT}", *ticks[1:]])
    ax.set_yticks(-np.arange(len(NAMES)), NAMES.values())
    ax.set_xlabel("Coverage of 95% intervals (%)")
    ax.legend(title="Designs", loc="upper left", markerscale=2)
    plt.savefig(RESULTS.parent / "images" / "coverage.png", dpi=110)


if __name__ == "__main__":
    results = pd.read_csv(RESULTS)
    default = results.width.where(results.interval == "default")
    results["relative_width"] = results.width / default.groupby(
        [results.design, results.quantity]
    ).transform("max")
    # Weak instruments' sets are often unbounded, and have no width to compare.
    results.loc[np.isinf(results.width) | (results.relative_width == 0), "relative_width"] = np.nan
    groups = results.groupby(["interval", "half"])
    table(
        "Coverage",
        ["interval", "designs", "cells at 93 to 97", "below 92", "lowest", "width"],
        ([NAMES[i], half, *row(groups.get_group((i, half)))] for i in NAMES for half in HALVES),
    )
    figure(results)

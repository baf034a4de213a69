"""How often the wild tests reject a true null at 5%, with one to four treated clusters of 20.

python benchmarks/few_treated.py [SAMPLES]
"""

import sys
import warnings

import numpy as np
import statsmodels.api as sm

from bootstats import BootstrapWarning, Wild

EQUAL, UNEQUAL = np.full(20, 30), np.geomspace(8, 80, 20).round().astype(int)
# The clusters' sizes, of which the first are treated, and the treated ones' noise.
DESIGNS = {
    "equal": (EQUAL, 1),
    "smallest treated": (UNEQUAL, 1),
    "largest treated": (UNEQUAL[::-1], 1),
    "treated twice as noisy": (EQUAL, 2),
}
CORRELATION = 0.1  # of the errors within a cluster


def rejects(sizes, noise, treated, rng):
    cluster = np.arange(len(sizes)).repeat(sizes)
    shared, own = rng.normal(size=len(sizes))[cluster], rng.normal(size=len(cluster))
    errors = np.sqrt(CORRELATION) * shared + np.sqrt(1 - CORRELATION) * own
    exog = np.c_[np.ones(len(cluster)), rng.normal(size=len(cluster)), cluster < treated]
    fit = sm.OLS(errors * np.where(cluster < treated, noise, 1), exog).fit()
    options = {"n_resamples": 399, "cluster": cluster, "rng": rng, "n_jobs": 1}
    runs = (fit.bootstrap(Wild(along=along), **options) for along in (None, "rows"))
    return [boot["x2"].pvalues.iloc[0] <= 0.05 for boot in runs]


if __name__ == "__main__":
    warnings.simplefilter("ignore", BootstrapWarning)
    samples, rng = int(sys.argv[1]) if sys.argv[1:] else 1000, np.random.default_rng(1)
    for treated in (1, 2, 3, 4):
        for name, design in DESIGNS.items():
            usual, rows = np.mean([rejects(*design, treated, rng) for _ in range(samples)], axis=0)
            usual = f"{usual:.1%}" if treated > 1 else "no test"
            print(f"{treated} treated, {name}: default {usual}, along rows {rows:.1%}", flush=True)

"""A small unbalanced panel, for the readers of linearmodels and pyfixest."""

import numpy as np
import pandas as pd


def panel(units=36, years=7, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"unit": np.arange(units).repeat(years)})
    data["year"] = np.tile(np.arange(2000, 2000 + years), units)
    n, own = len(data), rng.normal(size=units)[data.unit]
    data["state"], data["treat"] = data.unit // 2, data.unit % 2
    data["rel"] = np.where(data.treat, data.year - 2002 - data.state % 3, -1)
    data["kind"], data["shop"] = rng.choice(list("abc"), n), rng.integers(0, 5, n)
    data["z"], data["z2"], data["v"], error = rng.normal(size=(4, n))
    data["x"], data["size"] = rng.normal(size=n) + own, rng.uniform(1, 3, n)
    data["d"] = data.z + data.z2 + error / 2 + rng.normal(size=n)
    data["y"] = own + data.x + data.d / 2 + (data.rel >= 0) + error
    data["w"], data["f"] = rng.uniform(0.5, 3, n), rng.integers(1, 4, n)
    data["events"] = rng.poisson(np.exp(1 + data.x / 3)) * (data.unit != 3)
    data["secret"] = [f"confidential {i}" for i in range(n)]
    data = data.drop(rng.choice(n, 12, replace=False))
    data.loc[data.index[[5, 50]], "x"] = np.nan
    return data.set_axis(rng.permutation(len(data)) + 10)


def drawn(data, resample):
    return data.iloc[resample.rows].reset_index(drop=True)

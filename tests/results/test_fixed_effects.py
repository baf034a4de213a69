"""Fixed effects stay out of tables and warnings, and the factors that matter stay in."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from bootstats.results.nuisance import nuisance


def panel(states=12, years=6, people=1):
    rng = np.random.default_rng(0)
    i, t, _ = np.indices((states, years, people)).reshape(3, -1)
    start = np.where(i % 3 == 0, np.inf, years // 2 + i % 3 - 1)
    data = pd.DataFrame({"state": [f"S{n}" for n in i], "year": 2000 + t, "region": i % 4})
    data["treated"], data["treat"] = 1 * np.isfinite(start), 1 * (t >= start)
    data["event_time"] = np.where(np.isfinite(start), t - start, -1).astype(int)
    data["k"] = data.event_time + 100
    data["지역"], data["시점"] = data.state, t
    data["race"], data["group"] = rng.choice(list("abcd"), (2, len(i)))
    data["x"] = rng.normal(size=len(i))
    data["y"] = data.treat + data.x + rng.normal(size=len(i))
    data["count"] = rng.poisson(np.exp(1 + 0.3 * data.treat))
    return data


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("cluster", [None, "state"])
@pytest.mark.parametrize(
    ("terms", "size", "hidden"),
    [
        ("treat + C(state) + C(year)", (12, 6), "state year"),
        ("treat + C(state) + C(year)", (4, 2), "state year"),
        ("treat + C(지역) + C(시점)", (6, 4), "지역 시점"),
        ("treat + race + C(지역) + C(시점)", (6, 4, 9), "지역 시점"),
        ("0 + treat + C(state, Sum) + C(year)", (12, 6), "state year"),
        ("C(event_time, Treatment(-1)) + C(state) + C(year)", (12, 30), "state year"),
        ("C(k) + C(state) + C(year)", (12, 30), "state year"),
        ("treated:C(year) + C(state) + C(year)", (12, 6), "state year"),
        ("C(treated) * C(year) + C(state)", (12, 6), "state year"),
        ("treat + C(state) + C(year) + C(state):year", (12, 6), "state year state:year"),
        ("treat + C(state) + C(region):C(year)", (12, 6), "state region:year"),
        ("x + C(race) + C(group) + C(region)", (12, 6), ""),
        ("x * C(race) + C(state)", (12, 6), "state"),
        ("C(state) + C(year)", (12, 6), ""),
    ],
)
def test_which_factors_are_fixed_effects(terms, size, hidden, cluster):
    boot = smf.ols(f"y ~ {terms}", panel(*size)).fit().bootstrap(None, 19, cluster=cluster, rng=1)
    found = nuisance(boot._findings)
    assert set(found) == set(hidden.split())
    for name, rows in found.items():
        labels = boot.params.index[rows].drop("Intercept", errors="ignore")
        assert all(name.split(":")[-1] in label for label in labels)


def test_dummies_made_by_hand():
    data = panel()
    columns = pd.get_dummies(
        data[["treat", "state", "year", "race"]].astype({"year": str}), drop_first=True
    )
    boot = sm.OLS(data.y, sm.add_constant(columns.astype(float))).fit().bootstrap("residual", 99)
    found = nuisance(boot._findings)
    assert list(found) == ["state", "year"]
    shown = np.delete(boot.names, np.concatenate(list(found.values())))
    assert list(shown) == ["treat", "race_b", "race_c", "race_d"]

"""Fixed effects stay out of tables and warnings, and the factors that matter stay in."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from bootstats import BootstrapWarning
from bootstats.inference import Inference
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
    data["party_id"], data["school_type"], data["d"] = data.race, data.group, t % 2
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
        ("x + party_id + school_type", (12, 6), ""),
        ("x + C(d) + C(state)", (12, 2), "state"),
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


@pytest.mark.parametrize("method", ["case", "wild"])
@pytest.mark.parametrize("cluster", [None, "state"])
def test_one_line_stands_for_them_and_nothing_warns(method, cluster):
    fit = smf.ols("y ~ treat + x + C(state) + C(year)", panel()).fit()
    boot = fit.bootstrap(method, 999, cluster=cluster, rng=1)
    for result in (boot, np.exp(boot), boot.rename({"x": "X"})):
        assert len(result.summary().table) == 2
    assert "state (12), year (6); dummies=True" in repr(boot)
    assert "dummies=True" not in boot.summary().as_latex()
    whole = boot.summary(dummies=True).table
    assert list(whole.index) == list(fit.params.index)
    pd.testing.assert_frame_equal(boot.summary().table.iloc[:, :3], whole.iloc[-2:, :3])
    assert len(boot.filter(like="year").summary().table) == 5


def test_hidden_coefficients_get_no_intervals(monkeypatch):
    boot = (
        smf.ols("y ~ treat + C(state) + C(year)", panel()).fit().bootstrap(cluster="state", rng=1)
    )
    sizes, table = [], Inference.table

    def counted(self, *args, **options):
        sizes.append(self.quantity.size)
        return table(self, *args, **options)

    monkeypatch.setattr(Inference, "table", counted)
    repr(boot)
    assert sizes == [1]


def test_a_level_whose_counts_are_all_zero_draws_no_warning():
    data = panel()
    data.loc[data.state == "S3", "count"] = 0
    fit = smf.glm("count ~ x + C(state) + C(year)", data, family=sm.families.Poisson()).fit()
    summary = fit.bootstrap(None, 199, cluster="state", rng=1).summary()
    assert list(summary.table.index) == ["x"]
    assert summary.table.notna().all().all()


def test_every_equation_loses_its_fixed_effects():
    data = panel(6, 4, 40).assign(choice=lambda d: d.race.factorize()[0] % 3)
    boot = (
        smf.mnlogit("choice ~ x + C(state)", data).fit(disp=0).bootstrap("parametric", 999, rng=1)
    )
    assert list(boot.summary().table["coef"]) == list(boot.filter(like="x").params)


@pytest.mark.parametrize("method", ["case", "wild"])
def test_a_lone_treated_cluster_is_named(method):
    data = panel().replace({"S4": "California"})
    data["treat"] = 1 * ((data.state == "California") & (data.year > 2002))
    fit = smf.ols("y ~ treat + x + C(state) + C(year)", data).fit()
    with pytest.warns(BootstrapWarning) as caught:
        fit.bootstrap(method, 199, cluster="state", rng=1)
    assert "treat varies in only one cluster (California)" in str(caught[0].message)
    assert "C(state)" not in str(caught[0].message)
    remedied = fit.bootstrap("parametric", rng=1)
    assert remedied.bse["treat"] == pytest.approx(fit.bse["treat"], rel=0.05)


def test_maketables_names_them():
    boot = smf.ols("y ~ x + C(state) + C(year)", panel()).fit().bootstrap(cluster="state", rng=1)
    rows = pytest.importorskip("maketables").ETable([boot]).df.iloc[:, 0]
    assert list(rows["coef"].index) == ["x"]
    assert list(rows["fe"].index) == ["state", "year"]


def test_dummies_named_for_their_levels_alone():
    data = panel()
    states = pd.get_dummies(pd.Series(list("ABCDEFGHIJKL")).repeat(6).to_numpy(), dtype=float)
    fit = sm.OLS(data.y, data[["treat"]].join(states)).fit()
    summary = fit.bootstrap(cluster=data.state, rng=1).summary()
    assert list(summary.table.index) == ["treat"]
    assert summary.facts["Fixed effects"].startswith("A to L (12)")


def test_a_grid_as_long_as_the_coefficients_has_no_fixed_effects(data):
    boot = smf.ols("y ~ g * b", data).fit().bootstrap(n_resamples=99, rng=1)
    grid = boot.simulate({"g": "levels", "b": [0, 1]})
    assert len(grid) == len(boot)
    assert nuisance(grid._findings) == {}

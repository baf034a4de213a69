"""Absorbed effects, against statsmodels' fit of the same model with dummies."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import bootstats
from bootstats import Wild, api
from bootstats.adapters.statsmodels.entry import read_fit
from bootstats.core import Groups
from bootstats.models.absorbed import AbsorbedLeastSquares
from bootstats.models.absorbed_poisson import AbsorbedPoisson
from bootstats.models.linalg import effects, within

pytestmark = pytest.mark.filterwarnings("ignore::bootstats.BootstrapWarning")
SLOPES = ["x", "treat"]


def panel(units=40, years=7):
    rng = np.random.default_rng(3)
    unit, year = np.divmod(np.arange(units * years), years)
    d = pd.DataFrame({"unit": unit, "year": year, "state": unit // 4})
    d["job"], d["w"] = rng.integers(0, 9, len(d)), rng.uniform(0.5, 2, len(d))
    d["x"] = rng.normal(size=len(d)) + unit % 3 + year / 4
    d["treat"] = (d.state % 2 == 0) * (year > 1 + d.state % 3) * 1.0
    linear = 0.3 * d.x + 0.4 * d.treat + rng.normal(0, 0.5, units)[unit] + np.sin(year) / 2
    d["y"] = linear + rng.normal(size=len(d)) * (1 + d.treat)
    d["n"] = rng.poisson(np.exp(linear))
    return d.sample(frac=0.9, random_state=1).reset_index(drop=True)


@pytest.fixture
def both(monkeypatch):
    """Runs of a model with dummies, and of the same with them absorbed."""

    def run(factors, method=None, cluster=None, d=None, poisson=False, draws=199, **options):
        d = panel() if d is None else d

        def fit(terms):
            if not poisson:
                return smf.wls(f"y ~ {terms}", d, weights=d.w).fit()
            family = sm.families.Poisson()
            return smf.glm(f"n ~ {terms}", d, family=family, var_weights=d.w).fit(tol=1e-13)

        def read(_, *dependence):
            fitted, codes = read_fit(fit("0 + x + treat"), *dependence), map(Groups.of, columns)
            given = {"units": fitted.model.units, "factors": list(codes)}
            build = partial(AbsorbedLeastSquares, endog=d.y.values, root=d.w.values**0.5, **given)
            if poisson:
                build = partial(AbsorbedPoisson, endog=1.0 * d.n.values, prior=d.w.values, **given)
            model = build(params=dummies.params[SLOPES].values, exog=fitted.design.exog)
            assert model.gap() < 1e-5
            return replace(fitted, model=model, build=build)

        columns = [d[name] for name in factors]
        dummies = fit("x + treat" + "".join(f" + C({name})" for name in factors))
        start = partial(
            bootstats.bootstrap, dummies, method, draws, cluster=cluster, rng=1, **options
        )
        expected = start()
        with monkeypatch.context() as patch:
            patch.setattr(api, "read_fit", read)
            return expected, start()

    return run


def assert_same(expected, absorbed):
    assert_allclose(absorbed.draws, expected.draws, 1e-6, 1e-8)
    assert_allclose(absorbed.summary_frame(), expected.summary_frame(), 1e-5, 1e-8)


FACTORS = [["unit"], ["unit", "year"], ["unit", "year", "job"], ["job", "state"]]


@pytest.mark.parametrize("factors", FACTORS, ids="+".join)
@pytest.mark.parametrize("cluster", [None, "state", "unit", "year"])
@pytest.mark.parametrize("method", ["case", "wild", Wild(adjust=False), "bayesian"], ids=str)
def test_they_equal_dummies(both, factors, cluster, method):
    expected, absorbed = both(factors, method, cluster)
    assert_same(expected[SLOPES], absorbed)
    assert absorbed.wald_test().pvalue == pytest.approx(expected[SLOPES].wald_test().pvalue)


@pytest.mark.parametrize("along", ["intersection", "most", "fewest"])
@pytest.mark.parametrize("cluster", [["state", "year"], ["unit", "year"]], ids="+".join)
def test_two_way_clusters(both, cluster, along):
    expected, absorbed = both(["unit", "year"], Wild(along=along), cluster)
    assert_same(expected[SLOPES], absorbed)


def test_many_clusters_strata_and_bca(both):
    d = panel(220, 3).assign(half=lambda d: d.state % 2)
    expected, absorbed = both(["unit", "year"], "case", "unit", d, strata="half")
    assert_same(expected[SLOPES], absorbed)
    assert_allclose(absorbed.conf_int(0.2, "bca"), expected[SLOPES].conf_int(0.2, "bca"), 1e-5)


@pytest.mark.parametrize("poisson", [False, True])
@pytest.mark.parametrize("method", ["case", "bayesian"])
def test_factors_too_large_to_factor_give_the_same_draws(both, monkeypatch, method, poisson):
    monkeypatch.setattr(effects, "MOST_WORK", 0)
    monkeypatch.setattr(within, "CELLS_PER_ROW", -1000)
    expected, absorbed = both(FACTORS[2], method, "state", poisson=poisson, draws=9, n_jobs=1)
    assert_allclose(absorbed.draws, expected[SLOPES].draws, 1e-5, 1e-7)
    assert "only for the largest" in absorbed._findings.source.fit.model.notes()[0]
    assert_allclose(absorbed.conf_int(0.4), expected[SLOPES].conf_int(0.4), 0.2)


@pytest.mark.parametrize("method", ["case", "wild"])
def test_few_treated_clusters(both, method):
    d = panel()
    expected, absorbed = both(FACTORS[1], method, "state", d.assign(treat=d.treat * (d.state < 3)))
    assert absorbed.draws.treat.isna().any() == (method == "case")
    assert_same(expected[SLOPES], absorbed)
    expected, absorbed = both(FACTORS[1], method, "state", d.assign(treat=d.treat * (d.state < 1)))
    assert list(absorbed.bse.isna()) == list(expected[SLOPES].bse.isna()) == [False, True]


@pytest.mark.parametrize("cluster", [None, "state", "year"])
def test_poisson_equals_dummies(both, cluster):
    d = panel().query("n.groupby(unit).transform('sum') > 0").reset_index(drop=True)
    expected, absorbed = both(FACTORS[1], "case", cluster, d, poisson=True)
    assert_allclose(absorbed.draws, expected[SLOPES].draws, 1e-5, 1e-6)
    assert_allclose(absorbed.conf_int(), expected[SLOPES].conf_int(), 1e-4)


@pytest.mark.parametrize("method", ["case", "wild"])
def test_differences_have_intervals_and_levels_do_not(both, method):
    expected, absorbed = both(FACTORS[1], method, "state")
    levels = absorbed.simulate({"treat": [0, 1]})
    assert levels.bse.isna().all()
    assert "level of the absorbed effects" in " ".join(levels.summary().notes)
    averages = expected.simulate({"treat": [0, 1]}, others="observed")
    assert_allclose(levels.params, averages.params)
    assert_same(expected["treat"], levels.first_difference("treat"))
    assert_same(expected["treat"], absorbed.marginal_effect("treat"))
    assert_same(expected["x"], absorbed.marginal_effect("x"))
    assert_same(expected["x"], absorbed.simulate([[1, 0]]) - absorbed.simulate([[0, 0]]))


@pytest.mark.parametrize("poisson", [False, True])
@pytest.mark.parametrize("cluster", [None, "state"])
def test_averages_hold_the_noise_of_the_effects(both, poisson, cluster):
    d = panel(60, 12)
    expected, absorbed = both(FACTORS[1], "bayesian", cluster, d, poisson, draws=499)
    for ask in (
        lambda boot: boot.simulate({"treat": 1}, others="observed"),
        lambda boot: boot.simulate(others="observed", where="year == 2"),
        lambda boot: boot.marginal_effect(["x", "treat"]),
    ):
        ours, theirs = ask(absorbed), ask(expected)
        assert_allclose(ours.params, theirs.params, 1e-6)
        assert_allclose(ours.bse, theirs.bse, 0.1)
        assert ours.draws.corrwith(theirs.draws).min() > 0.97


def test_binning_equals_that_with_dummies(both):
    expected, absorbed = both(FACTORS[1], "wild", "state")
    assert_same(expected.binning("treat", "x"), absorbed.binning("treat", "x"))

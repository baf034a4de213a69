"""The subcluster bootstrap, against statsmodels' refits with the same multipliers."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal

import bootstats
from bootstats import BootstrapWarning, Wild
from bootstats.adapters.description import Description
from bootstats.api import _coefficients
from bootstats.core import Engine, Groups, Units
from bootstats.models.absorbed import AbsorbedLeastSquares
from bootstats.quantities import Source
from bootstats.resampling import Run

pytestmark = pytest.mark.filterwarnings("ignore:There is no standard error or interval")
PANEL = "y ~ treat + x + C(state) + C(year)"


@pytest.fixture
def data():
    rng = np.random.default_rng(4)
    state, year = np.divmod(np.arange(8 * 18) // 3, 6)
    x, z, y = rng.normal(size=(3, len(state))) + rng.normal(size=(3, 8))[:, state]
    frame = pd.DataFrame({"x": x, "z": z, "y": y + x, "year": year, "w": rng.uniform(1, 3, len(x))})
    return frame.assign(
        state=[f"S{each}" for each in state],
        county=[f"county {each}" for each in state * 3 + np.arange(len(x)) % 3],
        cell=state * 6 + year,
        treat=1 * ((state == 2) & (year > 2)),
    ).iloc[5:]


def by_refits(formula, data, cluster, units, multipliers, name, null, adjust):
    """The p-value of one coefficient."""
    model = smf.wls(formula, data, weights=data.w)
    at = model.exog_names.index(name)
    free, y = np.delete(model.exog, at, 1), model.endog - null * model.exog[:, at]
    w, wls = data.w.to_numpy(), type(model)
    residuals = wls(y, free, w).fit().resid.copy()
    fitted = model.endog - residuals
    for unit in np.unique(units) if adjust else []:
        own = units == unit
        residuals[own] = y[own] - wls(y[~own], free[~own], w[~own]).fit().predict(free[own])
    groups = np.column_stack([pd.factorize(data[each])[0] for each in cluster]).squeeze()
    t = []
    for outcome in [model.endog, *(fitted + multipliers * residuals)]:
        fit = wls(outcome, model.exog, w).fit(cov_type="cluster", cov_kwds={"groups": groups})
        if (variance := fit.cov_params()[at, at]) > 0:
            t.append(abs(fit.params[at] - null) / np.sqrt(variance))
    return np.mean(np.array(t) >= t[0] - 1e-8)


@pytest.mark.parametrize("adjust", [False, True])
@pytest.mark.parametrize(
    ("formula", "name", "cluster", "along"),
    [
        ("y ~ x + z", "x", ["state"], "rows"),
        ("y ~ x + z", "x", ["state"], "county"),
        ("y ~ x + z", "x", ["state", "year"], "rows"),
        ("y ~ x + z", "x", ["state", "year"], "county"),
        (PANEL, "treat", ["state"], "rows"),
        (PANEL, "treat", ["state"], "cell"),
    ],
)
def test_the_test_and_its_limits_match_refits(data, formula, name, cluster, along, adjust):
    fit = smf.wls(formula, data, weights=data.w).fit()
    classic, boot = (
        fit.bootstrap(Wild("webb", each, along), 59, cluster=cluster, rng=1)
        for each in (False, adjust)
    )
    endog = np.array([resample.endog for resample in classic.resamples()])
    multipliers = (endog - fit.fittedvalues.to_numpy()) / fit.resid.to_numpy()
    units = np.arange(len(data)) if along == "rows" else pd.factorize(data[along])[0]
    assert np.unique(multipliers.round(6), axis=1).shape[1] == units.max() + 1

    def slow(null):
        return by_refits(formula, data, cluster, units, multipliers, name, null, adjust)

    assert_allclose(boot[name].test(0.8).pvalues, slow(0.8))
    upper = boot[name].conf_int(0.2).iloc[0, 1]
    assert slow(upper + 1e-5) < 0.2 <= slow(upper - 1e-5)


@pytest.mark.parametrize("along", ["rows", "county", "cell"])
def test_absorbed_effects_give_what_dummies_do(data, along):
    fit = smf.ols(PANEL, data).fit()
    dummies = fit.bootstrap(Wild(along=along), 199, cluster="state", rng=1)[["treat", "x"]]
    state, year, names = Groups.of(data.state), Groups.of(data.year), ["treat", "x"]
    arrays = data[names].to_numpy(float), data.y.to_numpy()
    units = Units(len(data), "clustered", (state,))
    model = AbsorbedLeastSquares(fit.params[names].to_numpy(), units, *arrays, [state, year])
    scheme = Wild(along=along if along == "rows" else Groups.of(data[along]))
    run = Run.start(scheme, model, 199, 1, Engine(1, False))
    fitted = Description(model=model, names=names, kind="OLS", outcome="y")
    absorbed = _coefficients(Source(((fitted, run),)))
    assert_allclose(absorbed.summary_frame(), dummies.summary_frame(), rtol=1e-6)


def test_every_way_to_name_a_grouping_gives_the_same_draws(data):
    fit = smf.ols("y ~ x", data).fit()

    def draws(along, cluster="state"):
        return fit.bootstrap(Wild(along=along), 19, cluster=cluster, rng=1).draws

    for same in (data.county, data.county.to_numpy(), data.county.astype("category")):
        assert_array_equal(draws(same), draws("county"))
    assert_array_equal(draws(np.arange(len(data))), draws("rows"))
    assert_array_equal(draws("state"), draws(None))
    assert_array_equal(draws("rows", None), draws(None, None))
    for name, word in (("state", "most"), ("year", "fewest"), ("cell", "intersection")):
        assert_array_equal(draws(name, ["year", "state"]), draws(word, ["year", "state"]))


def test_a_word_is_the_option_even_if_a_column_has_that_name(data):
    fit = smf.ols("y ~ x", data.assign(rows=data.county)).fit()
    with pytest.warns(BootstrapWarning, match="give its values"):
        boot = fit.bootstrap(Wild(along="rows"), 19, cluster="state")
    assert boot.summary(alpha=0.5).facts["Method"].endswith("along 139 rows")


@pytest.mark.parametrize(
    ("along", "cluster", "message"),
    [
        ("year", "state", "'year', where 6 of 6 groups span"),
        ("state", "county", "finer than the clusters"),
        ("county", None, "this fit has none"),
        ("max", "state", "along"),
        ([1, 2], "state", "one value for each"),
    ],
)
def test_other_groupings_are_refused(data, along, cluster, message):
    with pytest.raises(ValueError, match=message):
        smf.ols("y ~ x", data).fit().bootstrap(Wild(along=along), cluster=cluster)


def test_nothing_rests_on_the_spread_of_the_draws(data):
    fit = smf.ols("y ~ x + z", data).fit(cov_type="cluster", cov_kwds={"groups": data.state})
    boot = fit.bootstrap(Wild(along="rows"), 999, rng=1)
    assert_allclose(boot.cov_params(), fit.cov_params())
    ratio, (_, x, z) = boot["z"] / boot["x"], fit.params
    slopes = np.array([0, -z / x**2, 1 / x])
    assert_allclose(ratio.bse, np.sqrt(slopes @ fit.cov_params() @ slopes), rtol=1e-5)
    assert_allclose(ratio.conf_int(), ratio.conf_int(method="studentized"))
    correlations = np.corrcoef(boot._findings.inference.joint_draws)
    assert_allclose(correlations, fit.cov_params() / np.outer(fit.bse, fit.bse), atol=0.1)
    for refused in (
        lambda: boot.conf_int(method="percentile"),
        lambda: boot.simulate({"x": 1}, which="predicted"),
        lambda: bootstats.pool([fit.bootstrap(n_resamples=999), boot]),
        lambda: bootstats.bootstrap([fit, fit], Wild(along="county")),
        lambda: fit.bootstrap(Wild(along="rows"), 9, statistic=lambda r: r.rsquared),
    ):
        with pytest.raises(ValueError, match=r"subclusters|not available"):
            refused()
    assert len(bootstats.bootstrap([fit, fit], Wild(along="state"), 99)) == 2


def test_one_treated_cluster_gets_a_test_and_its_assumption(data):
    fit = smf.ols(PANEL, data).fit()
    with pytest.warns(BootstrapWarning, match=r"\(S2\).*along='rows'.*alike in size"):
        fit.bootstrap(n_resamples=99, cluster="state")
    boot = fit.bootstrap(Wild(along="rows"), 199, cluster="state", rng=1)
    row = boot.summary_frame().loc["treat"]
    assert row.lower < row.estimate < row.upper
    assert np.isnan(row.std_err)
    assert boot.wald_test("treat = 0").pvalue == row.pvalue
    assert_allclose(np.exp(boot["treat"]).conf_int().iloc[0], np.exp([row.lower, row.upper]))
    assert any("(S2)" in note and "alike in size" in note for note in boot.summary().notes)
    # No other cluster shows the noise in a cluster's own effect.
    assert boot.filter(regex="state|Intercept").conf_int().isna().all(axis=None)


def test_what_the_other_clusters_cannot_stand_in_for_has_no_test(data):
    data = data.assign(one=1 * (data.cell == 15))
    boot = smf.ols("y ~ one", data).fit().bootstrap(Wild(along="cell"), 99, cluster="state")
    assert boot["one"].pvalues.isna().all()
    boot = smf.ols("y ~ x:state - 1", data).fit().bootstrap(Wild(along="rows"), 99, cluster="state")
    assert boot.pvalues.isna().all()
    fit = smf.ols("y ~ x + treat", data.assign(treat=1 * (data.state == "S2"))).fit()
    levels = fit.bootstrap(Wild(along="rows"), 99, cluster="state").simulate({"treat": [0, 1]})
    assert levels.conf_int()[0].isna().tolist() == [False, True]
    assert levels.first_difference("treat").pvalues.notna().all()


def test_two_or_three_treated_clusters_are_named(data):
    def notes(states):
        treated = data.assign(treat=1 * (data.state.isin(states) & (data.year > 2)))
        return " ".join(smf.ols(PANEL, treated).fit().bootstrap(cluster="state").summary().notes)

    assert "treat is zero in all but 2 clusters (S1, S4)" in notes(["S1", "S4"])
    assert "all but" not in notes(["S1", "S2", "S3", "S4"])


def test_a_pickle_keeps_no_labels(data):
    boot = smf.ols("y ~ x", data).fit().bootstrap(Wild(along=data.county), 99, cluster="state")
    saved = pickle.dumps(boot := boot["x"])
    assert b"county 1" not in saved
    assert_allclose(pickle.loads(saved).conf_int(), boot.conf_int())

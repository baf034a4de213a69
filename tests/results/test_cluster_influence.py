"""Clusters' leverage and influence, against statsmodels' refits without each cluster."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from legibility import flaws
from numpy.testing import assert_allclose
from statsmodels.sandbox.regression.gmm import IV2SLS

import bootstats
from bootstats.adapters.description import Description
from bootstats.api import _coefficients
from bootstats.core import Engine, Groups, Units
from bootstats.models.absorbed import AbsorbedLeastSquares
from bootstats.quantities import Source
from bootstats.resampling import Run

pytestmark = pytest.mark.filterwarnings(
    "ignore::bootstats.BootstrapWarning", "ignore:The design matrix is rank-deficient"
)
PANEL = "y ~ treat + x + C(state) + C(year)"


def sample(clusters=9, rows=400):
    rng = np.random.default_rng(2)
    state, year = (clusters * rng.random(rows) ** 1.5).astype(int), rng.integers(0, 6, rows)
    x, z, e = rng.normal(size=(3, rows)) + rng.normal(size=(3, clusters))[:, state] / 2
    frame = pd.DataFrame({"x": x + z, "z": z, "y": x + e, "year": year})
    return frame.assign(
        state=[f"state {each}" for each in state],
        w=rng.uniform(1, 3, rows),
        treat=1 * ((state == 2) & (year > 2)),
        yes=1 * (frame.y > 0),
        kind=np.digitize(frame.y, [-1, 1]),
    )


DATA = sample()


def refits(value, index, variable="state", data=DATA):
    return [value(data[data[variable] != label]) for label in index]


def influence(fit, name="x", cluster="state", method=None):
    return fit.bootstrap(method, 19, cluster=cluster, rng=1)[name].cluster_influence()


@pytest.mark.parametrize("formula", ["y ~ x + z", PANEL])
@pytest.mark.parametrize("method", ["wild", "case"])
def test_least_squares_follows_the_definitions(formula, method):
    def fit(data):
        return smf.wls(formula, data, weights=data.w).fit()

    found = influence(full := fit(DATA), method=method)
    table, design = found.summary_frame(), full.model.wexog
    inverse = np.linalg.pinv(design)
    weights = inverse[full.model.exog_names.index("x")]
    rows = {"size": 1, "hat": np.diag(design @ inverse), "share": weights**2 / (weights @ weights)}
    sums = pd.DataFrame(rows | {"common": weights * DATA.w**0.5}).groupby(DATA.state).sum()
    assert_allclose(table.iloc[:, :3], sums.loc[table.index].iloc[:, :3])
    assert_allclose(table.estimate_without, refits(lambda d: fit(d).params["x"], table.index))
    assert_allclose(found.describe().loc["coefvar"], table.std() / table.mean())
    effective = [9 / (1 + g.var(ddof=0) / g.mean() ** 2) for g in (sums.share, sums.common**2)]
    effective[1] = np.nan if formula == PANEL else effective[1]
    assert_allclose(found.effective_clusters.iloc[0], effective)


def test_a_function_of_the_coefficients_is_exact():
    boot = smf.ols("y ~ x + z", DATA).fit().bootstrap(n_resamples=19, cluster="state")
    table = (boot["z"] / boot["x"]).cluster_influence().summary_frame()
    params = pd.DataFrame(refits(lambda d: smf.ols("y ~ x + z", d).fit().params, table.index))
    assert_allclose(table.estimate_without, params.z / params.x)


@pytest.mark.parametrize(
    "fit",
    [
        lambda d: smf.logit("yes ~ x + z", d).fit(disp=0),
        lambda d: smf.glm("kind ~ x + C(state)", d, family=sm.families.Poisson()).fit(),
        lambda d: smf.quantreg("y ~ x + z", d).fit(p_tol=1e-10, max_iter=5000),
        lambda d: IV2SLS(d.y, sm.add_constant(d.x), sm.add_constant(d[["z", "w"]])).fit(),
    ],
)
def test_other_models_are_refitted(fit):
    table = influence(fit(DATA), cluster=DATA.state, method="case").summary_frame()
    expected = refits(lambda d: fit(d).params["x"], table.index)
    assert_allclose(table.estimate_without, expected, rtol=1e-4)
    assert_allclose(table.leverage.sum(), len(fit(DATA).params))


def test_an_average_keeps_its_rows():
    def chances(data):
        return smf.mnlogit("kind ~ x", data).fit(disp=0).predict(DATA.assign(x=1)).mean()

    boot = smf.mnlogit("kind ~ x", DATA).fit(disp=0).bootstrap(n_resamples=19, cluster="state")
    table = boot.simulate({"x": 1}).cluster_influence().summary_frame()
    expected = np.transpose(refits(chances, DATA.state.unique())).ravel()
    assert_allclose(table.estimate_without, expected, rtol=1e-5)


def test_two_ways_and_a_step_that_is_said_to_be_one():
    table = influence(smf.ols("y ~ x", DATA).fit(), cluster=["state", "year"]).summary_frame()
    for way in ("state", "year"):
        expected = refits(lambda d: smf.ols("y ~ x", d).fit().params.x, table.loc[way].index, way)
        assert_allclose(table.loc[way].estimate_without, expected)

    groups = np.c_[pd.factorize(DATA.state)[0], DATA.year]
    fit = smf.logit("yes ~ x", DATA).fit(disp=0, cov_type="cluster", cov_kwds={"groups": groups})
    found = influence(fit, cluster=None, method="parametric")
    moves = found.summary_frame().loc["clusters 2"].estimate_without - fit.params.x
    exact = refits(lambda d: smf.logit("yes ~ x", d).fit(disp=0).params.x, moves.index, "year")
    assert_allclose(moves, np.array(exact) - fit.params.x, atol=0.1 * moves.abs().max())
    assert "one step" in str(found)


@pytest.mark.parametrize("ways", [["state"], ["year"], ["state", "year"]])
def test_absorbed_effects_give_what_dummies_do(ways):
    fit, names = smf.ols(PANEL, DATA).fit(), ["treat", "x"]
    groups = {name: Groups.of(DATA[name], name) for name in ("state", "year")}
    units = Units(len(DATA), ["clustered", "two-way"][len(ways) - 1], (*map(groups.get, ways),))
    arrays = DATA[names].to_numpy(float), DATA.y.to_numpy(), list(groups.values())
    model = AbsorbedLeastSquares(fit.params[names].to_numpy(), units, *arrays)
    run = Run.start(bootstats.Wild(), model, 19, 1, Engine(1, False))
    fitted = Description(model=model, names=names, kind="OLS", outcome="y")
    absorbed = _coefficients(Source(((fitted, run),))).cluster_influence().summary_frame()
    assert_allclose(absorbed, influence(fit, names, ways).summary_frame())


def test_there_is_no_estimate_without_the_only_treated_cluster():
    found = influence(smf.ols(PANEL, DATA).fit(), "treat")
    values = found.summary_frame().estimate_without
    assert list(values.index[values.isna()]) == ["state 2"]
    others = values.dropna()
    assert_allclose(others, refits(lambda d: smf.ols(PANEL, d).fit().params.treat, others.index))
    assert found.summary().notes[0].startswith("Standing out: state 2")


def test_several_fits_lose_a_cluster_together():
    def fits(data):
        return [smf.ols("y ~ x", data[data.state > "state 1"]).fit(), smf.ols("y ~ x", data).fit()]

    part, whole = bootstats.bootstrap(fits(DATA), n_resamples=19, cluster="state")
    table = (part["x"] - whole["x"]).cluster_influence().summary_frame()
    expected = refits(lambda d: np.subtract(*(f.params.x for f in fits(d))), table.index)
    assert_allclose(table.estimate_without, expected)
    assert_allclose(table["size"], DATA.state.value_counts()[table.index])


def test_statistics_and_imputations():
    def fit(data):
        return smf.ols("y ~ x", data).fit()

    options = {"n_resamples": 19, "cluster": "state", "n_jobs": 1}
    other = DATA.assign(x=DATA.z)
    pooled = bootstats.pool([fit(each).bootstrap(**options) for each in (DATA, other)])["x"]
    for result, value in (
        (fit(DATA).bootstrap(statistic=lambda r: r.rsquared, **options), lambda d: fit(d).rsquared),
        (bootstats.bootstrap(DATA, statistic=lambda d: d.y.std(), **options), lambda d: d.y.std()),
        (pooled, lambda d: (fit(d).params.x + fit(other.loc[d.index]).params.x) / 2),
    ):
        found = result.cluster_influence()
        table = found.summary_frame()
        assert_allclose(table.estimate_without, refits(value, table.index))
        assert "state 0" in str(found)
        assert not flaws(found.plot().figure)
        plt.close()


def test_what_has_no_influence_is_refused():
    fit = smf.ols("y ~ x", DATA).fit()
    with pytest.raises(ValueError, match="cluster="):
        influence(fit, cluster=None)
    with pytest.raises(ValueError, match="Predicted"):
        fit.bootstrap(cluster="state").simulate({"x": 1}, which="predicted").cluster_influence()


def test_a_loaded_result_numbers_its_clusters():
    boot = smf.ols("y ~ x", DATA).fit().bootstrap(n_resamples=19, cluster="state")["x"]
    loaded = pickle.loads(pickle.dumps(boot)).cluster_influence()
    assert_allclose(loaded.summary_frame(), boot.cluster_influence().summary_frame())
    assert "numbered from 1" in str(loaded)


@pytest.mark.parametrize(("clusters", "rows"), [(5, 200), (12, 300), (5000, 30000)])
def test_tables_and_plots_name_a_planted_cluster(clusters, rows):
    data = sample(clusters, rows)
    data.loc[data.state == "state 1", "x"] *= 8
    found = influence(smf.ols("y ~ x", data).fit())
    summary = found.summary(digits=3)
    assert summary.table.index[0] == "state 1"
    assert len(summary.table) < 20
    for text in (summary.as_text(), summary.as_html(), summary.as_latex(), summary.as_csv()):
        assert "state 1" in text
    for ax in (found.plot(), found.plot(ax=plt.subplots(figsize=(4, 3), layout="constrained")[1])):
        assert "state 1" in [text.get_text() for text in ax.texts]
        assert not flaws(ax.figure)
    plt.close("all")

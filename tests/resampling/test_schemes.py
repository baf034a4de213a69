"""Each method's replicates against statsmodels refits, and its resamples against theory."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from samples import D, F
from scipy import stats

from bootstats import Block, Residual, Wild
from bootstats.resampling.counts import stratified_counts, uniform_counts

RUNS = {
    "clusters": {"method": "case", "cluster": "cl"},
    "strata": {"method": "case", "strata": "g"},
    "clusters in strata": {"method": "case", "cluster": "cl", "strata": "region"},
    "bayesian": {"method": "bayesian"},
    "bayesian clusters": {"method": "bayesian", "cluster": "cl", "strata": "region"},
    "circular": {"method": "block"},
    "moving": {"method": Block(7, "moving")},
    "stationary": {"method": Block(7, "stationary")},
    "residual": {"method": "residual"},
    "wild": {"method": "wild"},
    "wild clusters": {"method": Wild("mammen", adjust=False), "cluster": "cl"},
    "two-way": {"method": "wild", "cluster": ["cl", "year"]},
}


@pytest.fixture
def data(data):
    return data.assign(region=data.cl % 3, year=np.arange(len(data)) % 10)


def counts_of(boot):
    return np.array([np.bincount(each.rows, minlength=boot.nobs) for each in boot.resamples()])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("run", RUNS)
def test_least_squares_draws_are_refits(data, run, weighted):
    w = data.w.to_numpy() if weighted else np.ones(len(data))
    fit = (smf.wls("y ~ x + g", data, weights=w) if weighted else smf.ols("y ~ x + g", data)).fit()
    boot = fit.bootstrap(n_resamples=12, rng=1, **RUNS[run])
    for (rows, endog, weights), draw in zip(boot.resamples(), boot.draws.to_numpy(), strict=True):
        endog = fit.model.endog[rows] if endog is None else endog
        weights = w[rows] * (1 if weights is None else weights)
        refit = sm.WLS(endog, fit.model.exog[rows], weights).fit()
        assert_allclose(draw, refit.params, atol=1e-7)


@pytest.mark.parametrize("run", list(RUNS)[:8])
def test_poisson_draws_are_refits(data, run):
    fit = smf.poisson("c ~ x", data).fit(disp=0)
    boot = fit.bootstrap(n_resamples=4, rng=1, **RUNS[run])
    for (rows, _, weights), draw in zip(boot.resamples(), boot.draws.to_numpy(), strict=True):
        endog, exog = fit.model.endog[rows], fit.model.exog[rows]
        refit = sm.GLM(endog, exog, sm.families.Poisson(), var_weights=weights).fit()
        assert_allclose(draw, refit.params, atol=1e-5)


@pytest.mark.parametrize("method", [None, Residual(adjust=False), "wild"])
def test_gls_draws_are_refits(data, method):
    sigma = 0.6 ** np.abs(np.subtract.outer(data.index.to_numpy(), data.index.to_numpy()))
    fit = smf.gls("y ~ x", data, sigma=sigma).fit()
    boot = fit.bootstrap(method, 4, rng=1)
    for resample, draw in zip(boot.resamples(), boot.draws.to_numpy(), strict=True):
        assert_allclose(draw, sm.GLS(resample.endog, fit.model.exog, sigma).fit().params)
    if method is None:
        assert_allclose(fit.bootstrap(rng=1).bse, fit.bse, rtol=0.03)


def test_case_resampling_keeps_slopes_under_cluster_fixed_effects(data):
    fit = smf.ols("y ~ x + z + C(cl)", data).fit()
    boot = fit.bootstrap("case", 8, cluster="cl", rng=1)
    for resample, draw in zip(boot.resamples(), boot.draws[["x", "z"]].to_numpy(), strict=True):
        refit = smf.ols("y ~ x + z + C(cl)", data.iloc[resample.rows]).fit()
        assert_allclose(draw, refit.params[["x", "z"]])


def test_whole_clusters_are_drawn_and_count_as_often_as_drawn(data):
    boot = (
        smf.ols("y ~ x", data).fit().bootstrap(n_resamples=50, rng=1, **RUNS["clusters in strata"])
    )
    by_cluster = pd.DataFrame(counts_of(boot).T).groupby(data.cl)
    counts = by_cluster.max()
    assert counts.equals(by_cluster.min())
    assert (counts.groupby(counts.index % 3).sum() == 5).all(axis=None)
    assert counts.to_numpy().max() > 1


def test_bayesian_weights_give_rubins_variance(data):
    few = data.head(10)
    boot = smf.ols("y ~ 1", few).fit().bootstrap("bayesian", 40_000, rng=1)
    assert_allclose(boot.bse, np.sqrt(few.y.var(ddof=0) / 11), rtol=0.015)


@pytest.mark.parametrize("method", ["case", "bayesian"])
def test_strata_remove_the_variance_between_them(data, method):
    data["y"] += 10 * data.region
    boot = smf.ols("y ~ 1", data).fit().bootstrap(method, strata="region", rng=1)
    within = data.y - data.groupby("region").y.transform("mean")
    assert_allclose(boot.bse, np.sqrt((within**2).sum()) / len(data), rtol=0.04)


@pytest.mark.parametrize("kind", ["circular", "moving"])
def test_blocks_are_runs_of_rows(data, kind):
    boot = smf.ols("y ~ x", data).fit().bootstrap(Block(7, kind), 200, rng=1)
    rows = np.array([each.rows for each in boot.resamples()])
    steps = np.diff(rows)[:, np.arange(1, 120) % 7 > 0]
    assert set(steps.ravel()) == ({1} if kind == "moving" else {1, -119})
    assert set(rows[:, ::7].ravel()) == set(range(114 if kind == "moving" else 120))


def test_stationary_blocks_end_at_a_steady_rate(data):
    boot = smf.ols("y ~ x", data).fit().bootstrap(Block(5, "stationary"), 2000, rng=1)
    rows = np.array([each.rows for each in boot.resamples()])
    breaks = np.diff(rows) % 120 != 1
    assert_allclose(breaks.mean(), 0.2 * 119 / 120, atol=0.003)
    assert_allclose(breaks.mean(axis=0), 0.2, atol=0.035)


@pytest.mark.parametrize("units", [2, 3, 5])
def test_counts_are_exactly_multinomial(units):
    counts = uniform_counts(np.random.default_rng(1), 300_000, units)
    codes, seen = np.unique(counts @ 8 ** np.arange(units), return_counts=True)
    patterns = codes[:, None] // 8 ** np.arange(units) % 8
    chances = stats.multinomial.pmf(patterns, units, np.full(units, 1 / units))
    assert_allclose(chances.sum(), 1)
    assert stats.chisquare(seen, chances * len(counts)).pvalue > 0.01


@pytest.mark.parametrize("units", [1, 37, 257, 5001, 70_001])
def test_counts_of_many_units_are_binomial(units):
    counts = uniform_counts(np.random.default_rng(1), 3_000_000 // units, units)
    assert_array_equal(counts.sum(axis=1), units)
    if units > 1:
        seen = np.bincount(np.minimum(counts, 7).ravel())
        chances = np.diff(stats.binom.cdf([*range(-1, 7), units], units, 1 / units))
        assert stats.chisquare(seen, chances * counts.size).pvalue > 0.01
        # Over many replicates, no unit is favoured and neighbours do not move together.
        assert stats.chisquare(counts.sum(axis=0)).pvalue > 0.01
        together = np.mean((counts[:, 1:] - 1.0) * (counts[:, :-1] - 1.0))
        assert abs(together + 1 / units) < 4 / np.sqrt(counts.size)


def test_each_stratum_draws_from_all_its_units_but_one():
    stratum = np.array([0, 1, 2, 1, 0, 2, 2])
    seen = Counter(map(bytes, stratified_counts(np.random.default_rng(1), 60_000, stratum)))
    patterns = np.array([list(pattern) for pattern in seen])
    chances = np.ones(len(seen))
    for code, size in enumerate(np.bincount(stratum)):
        ways = (1 - np.eye(size)) / (size - 1)
        counts = patterns[:, stratum == code]
        chances *= np.mean([stats.multinomial.pmf(counts, size, way) for way in ways], axis=0)
    assert len(seen) == 2 * 2 * 9
    assert stats.chisquare(list(seen.values()), chances * 60_000).pvalue > 0.01


def test_default_blocks_span_the_fits_own_lags(data):
    def fit(lags):
        return smf.ols("y ~ x", data).fit(cov_type="HAC", cov_kwds={"maxlags": lags})

    assert "blocks of 31 " in str(fit(30).bootstrap(rng=1).summary(0.2))
    with pytest.raises(ValueError, match="maxlags"):
        fit(70).bootstrap()


def test_frequencies_count_as_the_expanded_data():
    def errors(d, **weights):
        return (
            smf.glm("b ~ x", d, family=F.Binomial(), **weights)
            .fit()
            .bootstrap(None, 3000, rng=1)
            .bse
        )

    expanded = errors(D.loc[D.index.repeat(D.w)].reset_index(drop=True))
    assert_allclose(errors(D, freq_weights=D.w), expanded, rtol=0.06)
    assert (errors(D, var_weights=D.w) > 1.3 * expanded).all()


@pytest.mark.parametrize("method", ["block", Block(5)])
def test_rows_with_frequency_weights_have_no_order_for_blocks(data, method):
    fit = smf.glm("y ~ x", data, freq_weights=1 + data.b).fit()
    with pytest.raises(ValueError, match="frequency weights in time order"):
        fit.bootstrap(method, 19, rng=1)


def test_bayesian_weights_give_frequencies_the_variance_of_the_expanded_data():
    table = pd.DataFrame({"y": [0.0, 1, 2, 5, 9], "n": [40, 25, 10, 4, 1]})
    boot = smf.glm("y ~ 1", table, freq_weights=table.n).fit().bootstrap("bayesian", 20_000, rng=1)
    y = np.repeat(table.y, table.n).to_numpy()
    assert boot.draws.mean().item() == pytest.approx(y.mean(), rel=0.005)
    assert boot.draws.std().item() == pytest.approx(np.sqrt(y.var() / (len(y) + 1)), rel=0.02)

"""The null-imposed wild bootstrap, against one that refits every replicate."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

from bootstats import BootstrapWarning, Wild
from bootstats.inference.inverted import at_null, replayed_terms
from bootstats.resampling.null_imposed import NullImposed

pytestmark = pytest.mark.filterwarnings("ignore:There is no standard error or interval")


def sample(rows=60, clusters=12, seed=3):
    rng = np.random.default_rng(seed)
    cl, year = rng.permutation(rows) % clusters, rng.integers(0, 7, rows)
    x, z = rng.normal(size=(2, rows)) + rng.normal(size=clusters)[cl] + rng.normal(size=7)[year]
    z = z - rng.normal(size=rows)
    noise = rng.normal(size=rows) + rng.normal(size=clusters)[cl] + rng.normal(size=7)[year]
    w = rng.uniform(0.5, 3, rows)
    return pd.DataFrame({"y": 0.3 * x + noise, "x": x, "z": z, "w": w, "cl": cl, "year": year})


@dataclass
class BruteForce:
    """The textbook recipe on whitened rows. The `units` get the multipliers."""

    X: np.ndarray
    y: np.ndarray
    ways: list
    units: np.ndarray
    multipliers: np.ndarray  # draws x rows
    adjust: bool

    def estimates(self, outcomes, R):
        """R times the coefficients, and its sandwich covariance, for each row of outcomes."""
        (n, k), inverse = self.X.shape, np.linalg.pinv(self.X)
        params = outcomes @ inverse.T
        pulls = (outcomes - params @ self.X.T)[:, None] * (R @ inverse)
        ways = [(way, 1) for way in self.ways]
        if len(ways) == 2:
            ways.append((self.ways[0] * 1000 + self.ways[1], -1))
        covariance = 0
        for way, sign in ways:
            sums = pulls @ (way[:, None] == np.unique(way))
            G = sums.shape[-1]
            covariance += sign * G / (G - 1) * (n - 1) / (n - k) * sums @ sums.mT
        return params @ R.T, covariance

    def under_null(self, R, q):
        """The sample's outcome, then each replicate's."""
        offset = self.X @ np.linalg.pinv(R) @ q
        free, y = self.X @ np.linalg.svd(R)[2][len(R) :].T, self.y - offset
        fitted = free @ np.linalg.lstsq(free, y)[0]
        residuals = y - fitted
        for unit in np.unique(self.units) if self.adjust else []:
            own = self.units == unit
            residuals[own] = y[own] - free[own] @ np.linalg.lstsq(free[~own], y[~own], 1e-9)[0]
        return np.vstack([self.y, offset + fitted + self.multipliers * residuals])

    def t_test(self, row, null, side="two-sided"):
        R = row[None]
        values, covariance = self.estimates(self.under_null(R, np.array([null])), R)
        valid = covariance[:, 0, 0] > 0
        t = (values[valid, 0] - null) / np.sqrt(covariance[valid, 0, 0])
        extreme = {"two-sided": np.abs(t), "greater": t, "less": -t}[side]
        return t[0], np.mean(extreme >= extreme[0] - 1e-8)

    def wald_test(self, R, q):
        values, covariance = self.estimates(self.under_null(R, q), R)
        valid = np.linalg.eigvalsh(covariance)[:, 0] > 0
        gaps = (values - q)[valid, None]
        wald = (gaps @ np.linalg.inv(covariance[valid]) @ gaps.mT).ravel()
        return wald[0], np.mean(wald >= wald[0] - 1e-8)


DESIGNS = {
    "rows": ("y ~ x + z", [], {}),
    "clusters": ("y ~ x + z", ["cl"], {}),
    "two-way": ("y ~ x + z", ["year", "cl"], {}),
    "weighted rows": ("y ~ x + z", [], {}),
    "weighted clusters": ("y ~ x + z", ["cl"], {}),
    "fixed effects": ("y ~ x + z + C(cl)", ["cl"], {"rows": 140, "clusters": 35}),
    "two-way fixed effects": (
        "y ~ x + z + C(cl) + C(year)",
        ["cl", "year"],
        {"rows": 140, "seed": 5},
    ),
    "crossed fixed effects": ("y ~ x + z + C(cl)", ["year"], {"rows": 200, "clusters": 35}),
}


def build(design, adjust, weights=None, along="most"):
    formula, cluster, size = DESIGNS[design]
    data = sample(**size)
    w = data.w.to_numpy() if "weighted" in design else np.ones(len(data))
    fit = smf.wls(formula, data, weights=w).fit()

    def run(adjust):
        return fit.bootstrap(Wild(weights, adjust, along), 199, cluster=cluster or None, rng=1)

    endog = np.array([resample.endog for resample in run(False).resamples()])
    multipliers = (endog - fit.fittedvalues.to_numpy()) / fit.resid.to_numpy()
    ways = [data[name].to_numpy() for name in sorted(cluster, key=lambda c: -data[c].nunique())]
    ways = ways or [np.arange(len(data))]
    units = {"most": ways[0], "fewest": ways[-1], "intersection": ways[0] * 99 + ways[-1]}[along]
    assert pd.DataFrame(multipliers.T).groupby(units).std().fillna(0).to_numpy().max() < 1e-8
    slow = BruteForce(fit.model.wexog, fit.model.wendog, ways, units, multipliers, adjust)
    x, z = (np.array(fit.params.index == name, float) for name in "xz")
    return run(adjust), slow, x, z


@pytest.mark.parametrize("adjust", [False, True])
@pytest.mark.parametrize(
    ("design", "along"),
    [*((name, "most") for name in DESIGNS), ("two-way", "fewest"), ("two-way", "intersection")],
)
def test_tests_and_limits_match_refitting_under_the_null(design, along, adjust):
    boot, slow, x, z = build(design, adjust, along=along)
    for side in ("two-sided", "greater", "less"):
        test = boot.t_test("x - 2 * z = 0.4", side)
        assert_allclose([test.tvalue, test.pvalue], slow.t_test(x - 2 * z, 0.4, side))
    assert_allclose(boot["x"].pvalues, slow.t_test(x, 0)[1])

    wald = boot.wald_test("x = 0.2, x + z = 0.3")
    expected = slow.wald_test(np.array([x, x + z]), np.array([0.2, 0.3]))
    assert_allclose([wald.statistic, wald.pvalue], expected)

    lower, upper = boot["x"].conf_int(0.1).iloc[0]
    least = boot["x"].conf_int(0.1, alternative="greater").iloc[0, 0]
    for limit, outward, side in (
        (lower, -1e-6, "two-sided"),
        (upper, 1e-6, "two-sided"),
        (least, -1e-6, "greater"),
    ):
        assert slow.t_test(x, limit + outward, side)[1] < 0.1
        assert slow.t_test(x, limit - outward, side)[1] >= 0.1


@pytest.mark.parametrize("weights", ["webb", "mammen", "normal"])
@pytest.mark.parametrize("design", ["clusters", "two-way"])
def test_other_weights_match_refitting_under_the_null(design, weights):
    boot, slow, x, _ = build(design, True, weights)
    assert_allclose(boot.t_test("x = 0.1").pvalue, slow.t_test(x, 0.1)[1])


@pytest.mark.parametrize(
    ("weights", "third", "fourth"),
    [("rademacher", 0, 1), ("webb", 0, 7 / 6), ("mammen", 1, 2), ("normal", 0, 3)],
)
def test_weights_have_their_moments(weights, third, fourth):
    fit = smf.ols("y ~ x", sample(rows=200)).fit()
    endog = [each.endog for each in fit.bootstrap(Wild(weights, False), 999, rng=1).resamples()]
    drawn = (np.array(endog) - fit.fittedvalues.to_numpy()) / fit.resid.to_numpy()
    for power, expected in enumerate([0, 1, third, fourth], 1):
        error = np.std(drawn**power) / np.sqrt(drawn.size)
        assert abs(np.mean(drawn**power) - expected) < 4 * error + 1e-9


@pytest.mark.parametrize("design", ["rows", "clusters", "two-way"])
def test_studentized_interval_matches_refits(design):
    boot, slow, x, _ = build(design, True)
    outcomes = np.array([resample.endog for resample in boot.resamples()])
    values, covariance = slow.estimates(np.vstack([slow.y, outcomes]), x[None])
    valid = covariance[:, 0, 0] > 0
    values, errors = values[valid, 0], np.sqrt(covariance[valid, 0, 0])
    pivots = (values[1:] - values[0]) / errors[1:]
    expected = values[0] - errors[0] * np.quantile(pivots, [0.95, 0.05])
    assert_allclose(boot["x"].conf_int(0.1, "studentized").iloc[0], expected)


def test_every_pattern_is_used_once_and_gives_the_sandwich():
    data = sample(clusters=8)
    fit = smf.ols("y ~ x", data).fit()
    one, other = (fit.bootstrap(Wild("rademacher", False), cluster="cl", rng=s) for s in (1, 2))
    assert len(one.draws.drop_duplicates()) == len(one.draws) == 256
    assert one.summary_frame().equals(other.summary_frame())
    sandwich = fit.get_robustcov_results("cluster", groups=data.cl, use_correction=False)
    assert_allclose(one.cov_params() * 255 / 256, sandwich.cov_params())
    assert one.t_test("x = 1000").pvalue == 2 / 256


def test_leave_one_out_draws_have_the_hc3_covariance():
    fit = smf.ols("y ~ x", sample(rows=12)).fit(cov_type="HC3")
    assert_allclose(fit.bootstrap("wild").cov_params() * 4095 / 4096, fit.cov_params())


@pytest.mark.parametrize("scale", [1e-9, 1, 3.7, 1e9])
def test_rounding_never_decides_a_tie(scale):
    data = sample(clusters=5).assign(y=lambda d: scale * (d.y + 900 * d.x))
    boot = smf.ols("y ~ x", data).fit().bootstrap(Wild("webb", False), cluster="cl")
    # Six patterns of equal weights give back the sample's own statistic.
    assert boot.pvalues["x"] == 6 / 6**5


def test_too_few_patterns_give_an_unbounded_interval():
    fit = smf.ols("y ~ x", sample(clusters=5)).fit()
    boot = fit.bootstrap(Wild("rademacher"), cluster="cl")
    assert boot.conf_int().to_numpy().tolist() == [[-np.inf, np.inf]] * 2
    assert "unbounded" in str(boot.summary())
    assert np.isfinite(boot.conf_int(0.1)).all(axis=None)


@pytest.mark.parametrize("seed", [8, 39])
def test_limits_agree_with_a_pvalue_that_does_not_fall_steadily(seed):
    fit = smf.ols("y ~ np.exp(x)", sample(rows=20, clusters=4, seed=seed)).fit()
    boot = fit.bootstrap("wild", cluster="cl")
    nulls = boot.params.iloc[1] + boot.bse.iloc[1] * np.linspace(-6, 6, 25)
    test = boot.t_test((np.tile([0, 1], (25, 1)), nulls))
    rejected = test.pvalues.to_numpy() < 0.1
    assert np.diff(rejected).sum() > 2
    for limits in (test.summary_frame(0.1)[["lower", "upper"]], test.conf_int(0.1)):
        lower, upper = limits.to_numpy().T
        assert (rejected == ((nulls < lower) | (nulls > upper))).all()


@pytest.mark.parametrize(("clusters", "adjust"), [(2, False), (3, False), (4, True)])
def test_the_default_is_classic_with_three_clusters_or_fewer(clusters, adjust):
    fit = smf.ols("y ~ x", sample(clusters=clusters)).fit()
    default, chosen = (fit.bootstrap(m, cluster="cl", rng=1) for m in (None, Wild(adjust=adjust)))
    assert str(default.summary()) == str(chosen.summary())


def test_leaving_out_one_of_three_clusters_is_honoured_with_a_warning():
    fit = smf.ols("y ~ x", sample(clusters=3)).fit()
    with pytest.warns(BootstrapWarning, match=r"Wild\(adjust=False\)"):
        assert "leave-one-out" in str(fit.bootstrap(Wild(adjust=True), cluster="cl").summary())


def test_a_t_test_prints_the_error_that_gives_its_t():
    data = sample()
    fit = smf.ols("y ~ x", data).fit(cov_type="cluster", cov_kwds={"groups": data.cl})
    test, theirs = fit.bootstrap(n_resamples=99, rng=1).t_test("x = 0.1"), fit.t_test("x = 0.1")
    row = test.summary().table.iloc[0]
    assert_allclose([row["std err"], test.sd.item()], theirs.sd.item())
    assert_allclose([(row["estimate"] - 0.1) / row["std err"], row["t"]], theirs.tvalue.item())


def test_linear_quantities_get_the_inverted_interval():
    boot = smf.ols("y ~ x * z", sample()).fit().bootstrap("wild", 199, cluster="cl", rng=1)
    expected = boot.t_test("x + 2 * x:z = 0").summary_frame().to_numpy()
    change = boot.simulate({"x": [0, 1], "z": 2}).first_difference("x")
    assert_allclose(change.summary_frame(), expected, rtol=1e-6)
    assert_allclose(boot.marginal_effect("x", {"z": 2}).summary_frame(), expected, rtol=1e-6)


def test_two_way_errors_are_those_of_statsmodels():
    data = sample()
    groups = data[["cl", "year"]].to_numpy()
    fit = smf.ols("y ~ x + z", data).fit(cov_type="cluster", cov_kwds={"groups": groups})
    boot = fit.bootstrap(n_resamples=99, rng=1)
    assert_allclose(boot.cov_params(), fit.cov_params())
    assert_allclose(boot.conf_int(method="normal"), fit.conf_int())


def test_a_negative_two_way_variance_is_nan_with_a_cause():
    # On a chessboard the errors cancel within each row and column, but not within cells.
    cl, year = np.indices((4, 4, 3))[:2].reshape(2, -1)
    noise = np.random.default_rng(1).normal(0, 0.1, 48)
    fit = smf.ols("y ~ 1", pd.DataFrame({"y": (-1.0) ** (cl + year) + noise})).fit()
    with pytest.warns(BootstrapWarning, match="two-way variance is negative"):
        frame = fit.bootstrap(cluster=[cl, year]).summary_frame()
    assert frame[["std_err", "pvalue", "lower", "upper"]].isna().all(axis=None)


def test_two_way_runs_refuse_what_only_the_draws_could_show():
    fit = smf.ols("y ~ x", sample()).fit()
    options = {"n_resamples": 20, "cluster": ["cl", "year"], "rng": 1}
    with pytest.raises(ValueError, match="two-way"):
        fit.bootstrap(statistic=lambda refit: refit.rsquared, **options)
    with pytest.raises(ValueError, match="both ways of clustering"):
        fit.bootstrap(**options).simulate({"x": 1}, which="predicted").conf_int()


def test_a_clusters_own_effect_has_no_error_and_says_why():
    fit = smf.ols("y ~ x + C(cl)", sample()).fit()
    boot = fit.bootstrap(n_resamples=99, cluster="cl", rng=1)
    assert boot.summary_frame().dropna().index.tolist() == ["x"]
    assert "single cluster" in " ".join(boot.summary(dummies=True).notes)


@pytest.mark.parametrize("adjust", [True, False])
@pytest.mark.parametrize(("cluster", "count", "df"), [(None, 60, 57), ("cl", 12, 11)])
def test_the_expanded_interval_counts_the_units(adjust, cluster, count, df):
    fit = smf.ols("y ~ x + z", sample()).fit()
    boot = fit.bootstrap(Wild("normal", adjust), 999, cluster=cluster, rng=1)
    factor = 1 if adjust else np.sqrt(count / df)  # leave-one-out residuals are not too small
    levels = stats.norm.cdf(factor * stats.t.ppf([0.05, 0.95], df))
    assert_allclose(boot.conf_int(0.1, "expanded"), boot.draws.quantile(levels).T)


def test_exactly_as_many_resamples_as_patterns_uses_each_once():
    data = sample(clusters=8)
    fit = smf.ols("y ~ x + z", data).fit()
    boot = fit.bootstrap(Wild("rademacher", adjust=False), 2**8, cluster="cl", rng=1)
    plain = fit.get_robustcov_results("cluster", groups=data.cl, use_correction=False)
    assert_allclose(boot.draws.std(ddof=0), plain.bse)


def test_limits_that_rest_on_the_most_extreme_draw_are_where_the_test_turns():
    b = smf.ols("y ~ x + z", sample()).fit().bootstrap("wild", 39, rng=1)["x"]
    limits = b.conf_int(0.04, method="inverted").iloc[0]
    for limit, outward in zip(limits, (-1e-5, 1e-5), strict=True):
        for null, pvalue in [(limit - outward, 2 / 40), (limit + outward, 1 / 40)]:
            assert b.test(null).summary_frame(method="inverted").pvalue.item() == pvalue


@pytest.mark.parametrize("weights", ["rademacher", "mammen"])
def test_many_rows_get_the_t_statistics_of_refits(weights):
    rng = np.random.default_rng(0)
    exog = sm.add_constant(rng.normal(size=(12_000, 11)))
    exog[:, -1] = np.arange(12_000) < 8  # too few rows for any part of its variance to be left out
    fit = sm.OLS(rng.standard_t(5, 12_000) * np.exp(exog[:, 1] / 2), exog).fit()
    boot = fit.bootstrap(Wild(weights, adjust=False), 19, rng=1)
    run = boot._findings.source.run
    multipliers, inverse = run.resampler.draw(range(19)), np.linalg.pinv(exog)
    for j, columns, tolerance in (1, 4, 2e-3), (11, 50, 1e-9):
        test = NullImposed.of(run.variance, run.model.axes[j])
        assert test.table.shape[1] == columns
        null = fit.params[j] - 2 * test.error
        restricted = sm.OLS(fit.model.endog - null * exog[:, j], np.delete(exog, j, 1)).fit()
        errors = multipliers * restricted.resid
        left = errors - errors @ inverse.T @ exog.T
        variances = left**2 @ inverse[j] ** 2 * 12_000 / fit.df_resid
        ours = at_null(replayed_terms(run, run.variance, [test])[0], 2.0, 1)[0]
        np.testing.assert_allclose(ours, errors @ inverse[j] / np.sqrt(variances), tolerance)


def test_many_rows_keep_no_copy_of_the_design(data, monkeypatch):
    fit = smf.ols("y ~ x + g", data).fit()
    expected = fit.bootstrap("wild", 99, rng=1).summary_frame(method="adjusted")
    monkeypatch.setattr("bootstats.resampling.multipliers.MOST_SCORES", 0)
    monkeypatch.setattr("bootstats.models.linalg.jackknife.MOST_STEPS", 0)
    boot = fit.bootstrap("wild", 99, rng=1)
    np.testing.assert_allclose(boot.summary_frame(method="adjusted"), expected)
    run = boot._findings.source.run
    assert not {"_scores", "steps"} & {*vars(run.sampler), *vars(run.variance.jackknife)}

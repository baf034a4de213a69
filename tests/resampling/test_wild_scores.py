"""The wild bootstrap of generalised linear models, against recipes that refit every replicate."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import linalg, optimize
from statsmodels.tools.sm_exceptions import DomainWarning

import bootstats
from bootstats import BootstrapWarning, Wild
from bootstats.core import Engine, Groups
from bootstats.inference.choice import infer
from bootstats.models.absorbed_poisson import AbsorbedPoisson
from bootstats.quantities import Linear
from bootstats.resampling import Run

pytestmark = [
    pytest.mark.filterwarnings("ignore:There is no standard error or interval"),
    pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.SpecificationWarning"),
]
DRAWS, FAMILIES = 99, sm.families
MODELS = {
    "logit": ("b ~ x + z", FAMILIES.Binomial(), {}),
    "probit": ("b ~ x + z", FAMILIES.Binomial(FAMILIES.links.Probit()), {}),
    "Poisson": ("c ~ x + z", FAMILIES.Poisson(), {"offset": "shift"}),
    "gravity": ("c ~ x + z + C(cl) + C(year)", FAMILIES.Poisson(), {}),
    "gamma": ("g ~ x + z", FAMILIES.Gamma(FAMILIES.links.Log()), {"var_weights": "w"}),
}
CLUSTERS = {"rows": [], "one-way": ["cl"], "two-way": ["cl", "year"]}


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(4), 150
    cl, year = rng.integers(0, 13, n), rng.integers(0, 8, n)
    x, z = rng.normal(size=(2, n)) + rng.normal(size=13)[cl] / 2
    index = x * (0.4 + rng.normal(size=13)[cl] / 4 + rng.normal(size=8)[year] / 4) - 0.2 * z
    d = pd.DataFrame({"x": x, "z": z, "cl": cl, "year": year, "w": rng.uniform(0.5, 2, n)})
    return d.assign(
        shift=rng.normal(size=n) / 4,
        f=rng.integers(1, 4, n),
        b=1 * (index + rng.logistic(size=n) > 0),
        c=rng.poisson(2 * np.exp(index)),
        g=rng.gamma(2, np.exp(index)),
    )


def multipliers(boot):
    return boot._findings.source.run.resampler.draw(range(DRAWS)).astype(float)


class Recipe:
    def __init__(self, data, model, clusters, adjust):
        formula, self.family, options = MODELS[model]
        self.options = {name: data[column].to_numpy() for name, column in options.items()}
        self.fit = smf.glm(formula, data, family=self.family, **self.options).fit(tol=1e-13)
        self.boot = self.fit.bootstrap(Wild(adjust=adjust), DRAWS, cluster=clusters or None, rng=1)
        self.X, self.y, self.observed = self.fit.model.exog, self.fit.model.endog, model == "probit"
        ways = [data[name].to_numpy() for name in clusters] or [np.arange(len(data))]
        ways += [ways[0] * 99 + ways[1]] if len(ways) == 2 else []
        self.ways = [np.eye(len(set(way)))[pd.factorize(way)[0]].T for way in ways]
        self.v = multipliers(self.boot) @ self.ways[-1]
        self.R = np.array([self.fit.params.index == name for name in "xz"], float)

    def terms(self, params):
        model = self.fit.model
        curvature = model.hessian_factor(params, scale=1, observed=self.observed)
        return model.score_factor(params, scale=1), curvature

    def quadratic(self, total, rows, corrected):
        covariance = 0
        for way, sign in zip(self.ways, (1, 1, -1), strict=False):
            (n, k), sums = self.X.shape, way @ rows
            factor = len(way) / (len(way) - 1) * (n - 1) / (n - k) if corrected else 1
            covariance += sign * factor * sums.T @ sums
        if np.linalg.eigvalsh(covariance)[0] <= 0:
            return np.nan
        return total @ np.linalg.solve(covariance, total)

    def linearised(self, R, null):
        """Least squares on the working outcome, with restricted leave-one-out residuals."""
        slope, curvature = self.terms(params := self.fit.params.to_numpy())
        X = self.X * np.sqrt(curvature)[:, None]
        y = X @ params + slope / np.sqrt(curvature) - X @ np.linalg.pinv(R) @ null
        free, errors, inverse = X @ linalg.null_space(R), np.empty(len(y)), np.linalg.pinv(X)
        for inside in self.ways[-1] > 0:
            errors[inside] = (y - free @ np.linalg.lstsq(free[~inside], y[~inside])[0])[inside]

        def statistic(y):
            return self.quadratic(R @ inverse @ y, (R @ inverse * (y - X @ inverse @ y)).T, True)

        return statistic(y), [statistic(errors * v) for v in self.v]

    def score(self, R, null):
        """Influences at statsmodels' restricted fit, centred by their shares of the weights."""
        start, free = np.linalg.pinv(R) @ null, linalg.null_space(R)
        options = self.options | {"offset": self.options.get("offset", 0) + self.X @ start}
        rest = sm.GLM(self.y, self.X @ free, self.family, **options).fit(tol=1e-13)
        slope, curvature = self.terms(start + free @ rest.params)
        rows = slope[:, None] * self.X @ np.linalg.solve((self.X.T * curvature) @ self.X, R.T)
        shares = self.fit.model.var_weights / self.fit.model.var_weights.sum()

        def statistic(rows):
            return self.quadratic(rows.sum(0), rows - np.outer(shares, rows.sum(0)), False)

        return statistic(rows), [statistic(rows * v[:, None]) for v in self.v]


def pvalue(statistic, draws):
    draws = np.array(draws)[~np.isnan(draws)]
    return (1 + (draws >= statistic).sum()) / (1 + len(draws))


@pytest.mark.parametrize("adjust", [True, False])
@pytest.mark.parametrize(
    ("model", "clusters"),
    [
        (model, name)
        for model in MODELS
        for name in CLUSTERS
        if (model, name) != ("gravity", "one-way")  # its effects have no leave-one-out fits
    ],
)
def test_tests_and_limits_against_the_recipe(data, model, clusters, adjust):
    recipe = Recipe(data, model, CLUSTERS[clusters], adjust)
    test, R = recipe.linearised if adjust else recipe.score, recipe.R
    ours, (statistic, draws) = recipe.boot.t_test("x = 0.3"), test(R[:1], [0.3])
    assert_allclose(ours.tvalue**2, statistic, rtol=1e-4)
    assert_allclose(ours.pvalue, pvalue(statistic, draws))
    assert np.sign(ours.tvalue) == np.sign(recipe.fit.params["x"] - 0.3)

    ours, (statistic, draws) = recipe.boot.wald_test("x = 0.3, z = -0.1"), test(R, [0.3, -0.1])
    assert_allclose(ours.statistic, statistic, rtol=1e-4)
    assert_allclose(ours.pvalue, pvalue(statistic, draws))

    (limits,) = recipe.boot["x"].conf_int(0.2).to_numpy()
    for limit, inward in zip(limits, (1e-4, -1e-4), strict=True):
        inside, outside = (pvalue(*test(R[:1], [limit + step])) for step in (inward, -inward))
        assert outside < 0.2 <= inside


def test_a_replicate_is_one_newton_step(data):
    fit = smf.probit("b ~ x + z", data).fit(disp=0)
    boot = fit.bootstrap(Wild(adjust=False), DRAWS, cluster="cl", rng=1)
    scores = multipliers(boot)[:, pd.factorize(data.cl)[0]] @ fit.model.score_obs(fit.params)
    assert_allclose(boot.draws, fit.params.to_numpy() + scores @ fit.cov_params(), atol=1e-8)


def test_the_probit_in_boottests_log(reference):
    terms = ["tenure", "wage", "ttl_exp", "collgrad"]
    data = reference("nlsw88").dropna(subset=[*terms, "c_city", "industry"])
    fit = smf.probit("c_city ~ " + " + ".join(terms), data).fit(disp=0)
    test = fit.bootstrap(Wild(adjust=False), cluster="industry").t_test("tenure = 0")
    assert_allclose(test.tvalue, 0.2980, atol=5e-5)
    assert_allclose(test.pvalue, 0.771, atol=2 * np.sqrt(0.771 * 0.229 / 999))
    assert "score statistic" in str(test.summary())


def everything(boot):
    parts = [boot, boot.marginal_effect("x"), boot.simulate({"x": [0, 1]}, others="observed")]
    return np.vstack([np.c_[each.params, each.bse, each.conf_int()] for each in parts])


@pytest.mark.parametrize("adjust", [True, False])
@pytest.mark.parametrize("clusters", CLUSTERS.values(), ids=CLUSTERS)
def test_frequencies_are_repeated_rows(data, clusters, adjust):
    def run(data, **options):
        fit = smf.glm("b ~ x + z", data, family=FAMILIES.Binomial(), **options).fit(tol=1e-13)
        return fit.bootstrap(Wild(adjust=adjust), 199, cluster=clusters or None, rng=1)

    short, long = run(data, freq_weights=data.f), run(data.loc[data.index.repeat(data.f)])
    assert_allclose(everything(short), everything(long), rtol=2e-3)


@pytest.mark.parametrize("adjust", [True, False])
def test_clustered_trials_are_rows_of_one_trial(data, adjust):
    data = data.assign(x=1.0 * (data.x > 0), failed=1 - data.b)
    table = data.groupby(["cl", "x"], sort=False)[["b", "failed"]].sum().reset_index()
    fits = (
        smf.glm("b + failed ~ x", table, family=FAMILIES.Binomial()).fit(),
        smf.logit("b ~ x", data).fit(disp=0),
    )
    one, other = (fit.bootstrap(Wild(adjust=adjust), 199, cluster="cl", rng=1) for fit in fits)
    assert_allclose(one.conf_int(), other.conf_int(), rtol=1e-4)


@pytest.mark.parametrize("adjust", [True, False])
@pytest.mark.parametrize("cluster", ["cl", ["cl", "year"]])
def test_an_odds_ratio_has_the_transformed_limits(data, cluster, adjust):
    fit = smf.logit("b ~ x + z", data).fit(disp=0)
    slope = fit.bootstrap(Wild(adjust=adjust), 199, cluster=cluster, rng=1)["x"]
    ratio = pickle.loads(pickle.dumps(np.exp(slope)))
    assert_allclose(ratio.conf_int(), np.exp(slope.conf_int()), rtol=1e-5)
    assert_allclose(ratio.pvalues, slope.pvalues)


def test_two_way_fits_get_wild_with_their_own_errors(data):
    groups = data[["cl", "year"]].to_numpy()
    fit = smf.poisson("c ~ x + z", data).fit(
        disp=0, cov_type="cluster", cov_kwds={"groups": groups}
    )
    boot = fit.bootstrap(n_resamples=199, rng=1)
    assert "wild scores" in str(boot.summary())
    assert_allclose(boot.bse, fit.bse, rtol=1e-6)
    assert_allclose(boot.marginal_effect("x").bse, fit.get_margeff().margeff_se[0], rtol=1e-4)


def test_one_way_fits_keep_case_and_can_share_wild_weights(data):
    fits = [smf.ols("b ~ x", data).fit(), smf.logit("b ~ x", data).fit(disp=0)]
    options = {"n_resamples": 199, "cluster": "cl", "rng": 1}
    assert fits[1].bootstrap(**options).draws.equals(fits[1].bootstrap("case", **options).draws)
    linear, logit = bootstats.bootstrap(fits, "wild", **options)
    assert_allclose(logit.draws, fits[1].bootstrap("wild", **options).draws)
    gap = linear["x"] - logit.marginal_effect("x", others="fixed")
    assert gap.bse.item() < linear.bse["x"] / 3


@pytest.mark.parametrize("adjust", [True, False])
def test_a_separated_level_costs_the_slopes_nothing(data, adjust):
    data = data.assign(level=(np.arange(len(data)) > 140) * 1.0)
    data["c"] *= 1 - data.level
    options = {"method": Wild(adjust=adjust), "n_resamples": 199, "cluster": "cl", "rng": 1}
    with pytest.warns(BootstrapWarning):
        boot = smf.glm("c ~ x + level", data, family=FAMILIES.Poisson()).fit().bootstrap(**options)
    rest = smf.poisson("c ~ x", data[data.level == 0]).fit(disp=0).bootstrap(**options)
    assert_allclose(boot["x"].conf_int(), rest["x"].conf_int(), rtol=1e-4)
    assert boot.conf_int().loc["level"].isna().all()


@pytest.mark.parametrize("adjust", [True, False])
@pytest.mark.parametrize("clusters", CLUSTERS.values(), ids=CLUSTERS)
def test_absorbed_effects_equal_dummies(data, clusters, adjust):
    recipe = Recipe(data, "gravity", clusters, adjust)
    dummies, factors = recipe.boot[["x", "z"]], [Groups.of(data.cl), Groups.of(data.year)]
    units, exog = recipe.boot._findings.source.run.model.units, data[["x", "z"]].to_numpy()
    model = AbsorbedPoisson(dummies.params.to_numpy(), units, exog, recipe.y, factors)
    seed = recipe.boot._findings.source.run.resampler.seed
    run = Run.start(Wild(adjust=adjust), model, DRAWS, seed, Engine(1))
    assert_allclose(run.solutions.params[:, :2], dummies.draws, atol=1e-6)
    table = infer(Linear.of(run, np.eye(2, 3))).table("inverted", "two-sided", 0.2, np.zeros(2))
    assert_allclose(table, np.c_[dummies.conf_int(0.2), dummies.pvalues], atol=1e-5)


def test_a_null_is_reached_where_least_squares_would_leave_the_range():
    rng = np.random.default_rng(0)
    x = np.append(rng.random(99), 6)
    data = pd.DataFrame({"x": x, "y": rng.poisson(5 + x)})
    family = FAMILIES.Poisson(FAMILIES.links.Identity())
    with pytest.warns(DomainWarning):
        fit = smf.glm("y ~ x", data, family=family).fit(tol=1e-13)
    level = optimize.brentq(lambda level: np.sum(data.y / (level - 1.2 * x) - 1), 7.2001, 20)
    params = np.array([level, -1.2])
    rows = fit.model.score_obs(params) @ np.linalg.inv(-fit.model.hessian(params, observed=False))
    ours = fit.bootstrap(Wild(adjust=False), DRAWS, rng=1).t_test("x = -1.2").tvalue
    assert_allclose(ours, rows[:, 1].sum() / (10 * rows[:, 1].std()), rtol=1e-5)


def test_a_null_that_no_fit_obeys_is_not_rejected_in_silence(data):
    fit = smf.poisson("c ~ x + z", data).fit(disp=0)
    boot = fit.bootstrap(Wild(adjust=False), DRAWS, cluster="cl", rng=1)
    with pytest.warns(BootstrapWarning, match="undefined at this null"):
        assert boot.t_test("x = 5000").pvalue == 1
    with pytest.raises(ValueError, match="undefined at this null"):
        boot.wald_test("x = 5000, z = 0")


def test_what_needs_outcomes_or_several_indices_is_refused(data):
    fit = smf.logit("b ~ x", data).fit(disp=0)
    with pytest.raises(ValueError, match=r"resamples\(\) needs resampled data"):
        next(fit.bootstrap("wild", DRAWS).resamples())
    with pytest.raises(ValueError, match="statistic= needs resampled data"):
        fit.bootstrap("wild", statistic=lambda refit: refit.llf)
    with pytest.raises(ValueError, match=r"one linear predictor.*Use method='case'"):
        smf.mnlogit("f ~ x", data).fit(disp=0).bootstrap("wild")

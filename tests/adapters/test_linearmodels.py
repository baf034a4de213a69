"""linearmodels' fits, against its own refits and against statsmodels with dummies."""

import pickle

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from panel_data import drawn, panel

from bootstats import bootstrap

lm = pytest.importorskip("linearmodels", reason="needs the extra 'linearmodels'")
pytestmark = pytest.mark.filterwarnings(
    "ignore::linearmodels.shared.exceptions.MissingValueWarning",
    "ignore::linearmodels.panel.utility.AbsorbingEffectWarning",
    "ignore::linearmodels.shared.exceptions.SingletonWarning",
)

DATA = panel().assign(const=1.0)
FULL = DATA.dropna()
EFFECTS = " + EntityEffects + TimeEffects"
BY_UNIT = {"cov_type": "clustered", "cluster_entity": True}


def indexed(data):
    """Copies of a unit are units of their own."""
    copies = data.groupby(["unit", "year"]).cumcount()
    index = [(data.unit + 100 * copies).rename("firm"), data.year]
    return data.set_index(index)


def panel_ols(formula, data=DATA, weights=None, other=None, **options):
    data = indexed(data)
    columns = {"weights": weights and data[weights], "other_effects": other and data[other]}
    return lm.PanelOLS.from_formula(formula, data, **columns, **options)


def absorbing(data, weights=None):
    effects, weights = data[["unit", "year", "shop"]].astype("category"), weights and data[weights]
    exog = data[["const", "x", "treat"]]
    return lm.iv.AbsorbingLS(data.y, exog, absorb=effects, weights=weights, drop_absorbed=True)


IV = "y ~ 1 + x + [d ~ z + z2]"
MODELS = {
    "two-way": lambda d: panel_ols("y ~ 1 + x + C(kind)" + EFFECTS, d),
    "weighted": lambda d: panel_ols("y ~ 1 + x" + EFFECTS, d, "w"),
    "other": lambda d: panel_ols("y ~ x + EntityEffects", d, other="shop"),
    "dropped": lambda d: panel_ols("y ~ 1 + treat + x + EntityEffects", d, drop_absorbed=True),
    "arrays": lambda d: lm.PanelOLS(indexed(d).y, indexed(d)[["x", "kind"]], time_effects=True),
    "pooled": lambda d: lm.PooledOLS.from_formula("y ~ 1 + x", indexed(d)),
    "absorbing": absorbing,
    "absorbing weighted": lambda d: absorbing(d, "w"),
    "2sls": lambda d: lm.IV2SLS.from_formula(IV, d, weights=d.w),
    "ols": lambda d: lm.IV2SLS(d.y, d[["const", "x"]], None, None),
    "liml": lambda d: lm.IVLIML.from_formula(IV, d),
    "fuller": lambda d: lm.IVLIML.from_formula(IV, d, fuller=4),
    "kappa": lambda d: lm.IVLIML(d.y, d[["const", "x"]], d.d, d[["z", "z2"]], kappa=0.5),
}


@pytest.mark.parametrize("name", MODELS)
def test_replicates_are_the_librarys_refits(name):
    fit = MODELS[name](DATA).fit()
    boot = bootstrap(fit, "case", 99, cluster=DATA.unit.to_numpy(), rng=1)
    assert_allclose(boot.params, fit.params)
    for i, resample in zip(range(2), boot.resamples(), strict=False):
        again = MODELS[name](drawn(FULL, resample)).fit()
        slopes = fit.params.index.difference(["const", "Intercept"])
        assert_allclose(boot.draws.iloc[i][slopes], again.params[slopes], atol=1e-6)
    assert_allclose(boot.marginal_effect("x").params, fit.params["x"])
    assert boot.rsquared == fit.rsquared
    saved = pickle.dumps(boot)
    assert b"confidential" not in saved
    assert b"linearmodels." not in saved.replace(b"adapters.linearmodels.", b"")
    assert_allclose(pickle.loads(saved).marginal_effect("x").params, fit.params["x"])


@pytest.mark.parametrize("method", ["wild", "case"])
def test_same_as_dummies(method):
    terms = "y ~ 1 + x * C(kind) + I(x**2) + v"
    ours = bootstrap(panel_ols(terms + EFFECTS).fit(**BY_UNIT), method, 199, rng=2)
    fit = smf.ols(terms + "+ C(unit) + C(year)", DATA).fit()
    theirs = bootstrap(fit, method, 199, cluster="unit", rng=2)
    for ask in (
        lambda b: b["x"],
        lambda b: b.marginal_effect("x", by="year"),
        lambda b: b.marginal_effect("x", where="year > 2002 and v > 0"),
        lambda b: b.marginal_effect("kind"),
        lambda b: b.simulate({"kind": ["b", "c"]}).first_difference("kind"),
    ):
        assert_allclose(ask(ours).draws, ask(theirs).draws, atol=1e-7)


@pytest.mark.parametrize("method", ["wild", "case", "parametric"])
def test_a_constant_beside_effects_changes_no_interval(method):
    fits = (panel_ols(f"y ~ {one}x * v" + EFFECTS).fit(**BY_UNIT) for one in ("", "1 + "))
    one, other = (bootstrap(f, method, 4999, rng=1).marginal_effect("x").conf_int() for f in fits)
    assert_allclose(one, other, rtol=0.02 if method == "parametric" else 1e-6)


def test_the_constant_beside_effects_is_hidden():
    shown = str(bootstrap(MODELS["two-way"](DATA).fit(**BY_UNIT), rng=1).summary())
    assert "Intercept" not in shown
    assert "dummies" not in shown
    assert "36 (firm)" in shown
    assert "year (7)" in shown


def test_a_variable_of_a_lost_term_cannot_be_set():
    fit = panel_ols("y ~ x + x:v + np.log(size) + EntityEffects").fit()
    boot = bootstrap(fit, n_resamples=99, rng=1)
    with pytest.raises(ValueError, match="keeps no data"):
        boot.marginal_effect("x")
    assert_allclose(boot.marginal_effect("np.log(size)").params, fit.params["np.log(size)"])


def test_event_study():
    fit = panel_ols("y ~ 1 + C(rel, Treatment(-1))" + EFFECTS).fit(**BY_UNIT)
    assert_allclose(bootstrap(fit, n_resamples=99, rng=1).event_study().params, fit.params[1:])


def test_singletons_are_left_out_of_a_column():
    data = DATA[(DATA.unit != 4) | ~DATA.unit.duplicated()]
    fit = panel_ols("y ~ x + EntityEffects", data, singletons=False).fit()
    same = panel_ols("y ~ x + EntityEffects", FULL[FULL.unit != 4]).fit()
    one = bootstrap(fit, n_resamples=99, cluster=indexed(data).state, rng=1)
    other = bootstrap(same, n_resamples=99, cluster=indexed(FULL).state, rng=1)
    assert_allclose(one.draws, other.draws)


@pytest.mark.parametrize(
    ("name", "options", "default"),
    [
        ("other", {"debiased": False}, "case"),
        ("other", {"cov_type": "robust"}, "case"),
        ("other", {"cov_type": "clustered"}, "case"),
        ("other", {"cov_type": "clustered", "clusters": indexed(DATA).state}, "wild"),
        ("other", BY_UNIT | {"cluster_time": True}, "wild"),
        ("other", {"cov_type": "kernel"}, "parametric"),
        ("ols", {"cov_type": "unadjusted"}, "case"),
        ("ols", {"cov_type": "kernel", "bandwidth": 3}, "block"),
        ("2sls", {"cov_type": "clustered", "clusters": FULL.state}, "Clusters"),
    ],
)
def test_covariance_is_inherited(name, options, default):
    fit = MODELS[name](DATA).fit(**options)
    assert default in str(bootstrap(fit, n_resamples=499, rng=1).summary())
    assert_allclose(bootstrap(fit, "parametric", 20_000, rng=1).bse, fit.std_errors, rtol=0.03)


def test_joint_run_with_statsmodels():
    first = smf.ols("y ~ v", DATA).fit()
    second = panel_ols("y ~ x + TimeEffects").fit()
    found = bootstrap([first, second], n_resamples=99, rng=1)
    expected = bootstrap([first, smf.ols("y ~ x + C(year)", DATA).fit()], n_resamples=99, rng=1)
    assert_allclose(found[1].draws["x"], expected[1].draws["x"])
    with pytest.raises(ValueError, match="cannot be matched"):
        bootstrap([smf.ols("y ~ v", DATA[::-1]).fit(), second])


@pytest.mark.parametrize(
    "model",
    [
        lambda: lm.RandomEffects.from_formula("y ~ 1 + x", indexed(FULL)),
        lambda: lm.FirstDifferenceOLS.from_formula("y ~ x", indexed(FULL)),
        lambda: lm.BetweenOLS.from_formula("y ~ 1 + x", indexed(FULL)),
        lambda: lm.FamaMacBeth.from_formula("y ~ 1 + x", indexed(FULL)),
        lambda: lm.IVGMM.from_formula(IV, FULL),
        lambda: lm.SUR.from_formula({"a": "y ~ 1 + x", "b": "d ~ 1 + z"}, FULL),
        lambda: lm.iv.AbsorbingLS(FULL.y, FULL[["x"]], absorb=FULL[["v"]]),
    ],
)
def test_other_fits_get_only_parametric_draws(model):
    fit = model().fit()
    with pytest.raises(ValueError, match="parametric"):
        bootstrap(fit)
    assert_allclose(bootstrap(fit, "parametric", 20_000, rng=1).bse, fit.std_errors, rtol=0.03)


def test_refusals():
    model = MODELS["other"](DATA)
    with pytest.raises(TypeError, match=r"Call \.fit\(\)"):
        bootstrap(model)
    fit = model.fit()
    del fit._deferred_cov
    with pytest.raises(ValueError, match=r"linearmodels==7\.1"):
        bootstrap(fit)


def test_plain_arrays():
    arrays = [np.asarray(DATA[c]) for c in ("y", ["const", "x"], "d", ["z", "z2"])]
    one = bootstrap(lm.IV2SLS(*arrays).fit(), "case", 99, cluster=DATA.state, rng=1)
    other = bootstrap(lm.IV2SLS.from_formula(IV, DATA).fit(), "case", 99, cluster=DATA.state, rng=1)
    assert_allclose(one.draws, other.draws)

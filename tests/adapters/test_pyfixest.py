"""pyfixest's fits, against its own refits and against statsmodels with dummies."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from panel_data import drawn, panel

from bootstats import bootstrap

pf = pytest.importorskip("pyfixest", reason="needs the extra 'pyfixest'")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pyfixest")

DATA = panel()
BY_STATE = {"vcov": {"CRV1": "state"}}
DUMMIES = " + C(unit) + C(year)"


@pytest.mark.parametrize(
    ("estimator", "formula", "options"),
    [
        ("feols", "y ~ x + C(kind)", {}),
        ("feols", "y ~ x + v", {"vcov": "HC3", "weights": "w"}),
        ("feols", "y ~ x * v | unit + year", BY_STATE),
        ("feols", "y ~ x + log(size) | unit + year + shop", {"weights": "w", **BY_STATE}),
        ("feols", "y ~ x | treat^year + unit", {"vcov": {"CRV3": "state"}}),
        ("feols", "y ~ x + treat + v | unit", {"vcov": "hetero"}),
        ("feols", "y ~ x + i(kind, v, ref='b') + i(shop) | year", {}),
        ("feols", "y ~ x + i(kind, treat, ref='b', ref2=0) | year", {}),
        ("feols", "y ~ x | d ~ z + z2", {"weights": "w"}),
        ("feols", "y ~ x | unit + year | d ~ z + z2", {"weights": "w", **BY_STATE}),
        ("fepois", "events ~ x", {"offset": "size", "vcov": "hetero"}),
        ("fepois", "events ~ x + v | unit + year", {"offset": "size", **BY_STATE}),
        ("fepois", "events ~ x | unit", {"weights": "w", **BY_STATE}),
        ("feglm", "treat ~ x + v", {"family": "logit"}),
        ("feglm", "treat ~ x + v", {"family": "probit", **BY_STATE}),
    ],
)
def test_replicates_are_the_librarys_refits(estimator, formula, options):
    fit = getattr(pf, estimator)(formula, DATA, **options)
    boot = bootstrap(fit, "case", 99, rng=1)
    assert_allclose(boot.params, fit.coef())
    assert list(boot.params.index) == list(fit.coef().index)
    used, options = DATA.iloc[fit._data.index], options | {"vcov": "iid"}
    for i, resample in zip(range(2), boot.resamples(), strict=False):
        again = getattr(pf, estimator)(formula, drawn(used, resample), **options)
        assert_allclose(boot.draws.iloc[i], again.coef(), atol=2e-5)
    assert f"{len(used)}" in str(boot.summary())
    assert np.isfinite(boot.marginal_effect("x").conf_int()).all(axis=None)


@pytest.mark.parametrize("method", ["wild", "case"])
def test_same_as_dummies(method):
    terms = "y ~ x * C(kind) + I(x**2) + log(size)"
    ours = bootstrap(pf.feols(terms + "| unit + year", DATA, **BY_STATE), method, 199, rng=2)
    fit = smf.ols(terms.replace("log", "np.log") + DUMMIES, DATA).fit()
    theirs = bootstrap(fit, method, 199, cluster="state", rng=2)
    assert_allclose(ours.draws["x"], theirs.draws["x"], atol=1e-5)
    for ask in (
        lambda b: b.marginal_effect("x", by="treat"),
        lambda b: b.marginal_effect("size", where="year > 2002"),
        lambda b: b.simulate({"kind": ["a", "c"]}).first_difference("kind"),
    ):
        assert_allclose(ask(ours).params, ask(theirs).params, atol=1e-5)
        assert_allclose(ask(ours).draws, ask(theirs).draws, atol=1e-5)


@pytest.mark.parametrize("effects", ["", "| year"])
def test_frequency_weights_are_repeated_rows(effects):
    fit = pf.feols("y ~ x" + effects, DATA, weights="f", weights_type="fweights")
    repeated = pf.feols("y ~ x" + effects, DATA.loc[DATA.index.repeat(DATA.f)])
    one, other = (bootstrap(each, n_resamples=99, rng=1) for each in (fit, repeated))
    assert_allclose(one.conf_int(), other.conf_int())


@pytest.mark.parametrize(
    ("options", "default"),
    [
        ({}, "case"),
        ({"vcov": {"CRV1": "state + year"}}, "wild"),
        ({"vcov": "DK", "vcov_kwargs": {"time_id": "year", "panel_id": "unit", "lag": 1}}, "param"),
        ({"vcov": "NW", "vcov_kwargs": {"time_id": "up", "lag": 3}}, "block"),
        ({"vcov": "NW", "vcov_kwargs": {"time_id": "z", "lag": 3}}, "param"),
    ],
)
def test_covariance_is_inherited(options, default):
    fit = pf.feols("y ~ x | shop", DATA.assign(up=np.arange(len(DATA))), **options)
    assert default in str(bootstrap(fit, n_resamples=499, rng=1).summary())
    assert_allclose(bootstrap(fit, "parametric", 20_000, rng=1).bse, fit.se(), rtol=0.03)


@pytest.mark.parametrize(
    ("term", "time", "reference"),
    [("i(rel, ref=-1)", None, -1), ("i(year, treat, ref=2002)", "year", 2002)],
)
def test_event_study(term, time, reference):
    fit = pf.feols(f"y ~ {term} | unit + year", DATA, **BY_STATE)
    study = bootstrap(fit, n_resamples=99, rng=1).event_study(time)
    assert_allclose(study.params, fit.coef())
    assert f"reference period, {reference}" in str(study.summary())


def test_a_dropped_column_does_not_turn_an_event_study_around():
    formula = "y ~ i(year, treat, ref=2002) | unit + year"
    fits = [pf.feols(formula, DATA.astype({"treat": kind})) for kind in (int, bool, str)]
    first, *others = (bootstrap(f, n_resamples=99, rng=1).event_study("year").params for f in fits)
    assert_allclose(others, [first, first], atol=1e-6)


def test_a_variable_that_the_effects_absorb_cannot_be_set():
    fit = pf.feols("y ~ treat * x + v:year | unit + year", DATA, **BY_STATE)
    boot = bootstrap(fit, n_resamples=99, rng=1)
    for name in ("treat", "year"):
        with pytest.raises(ValueError, match="absorbed effects hold"):
            boot.marginal_effect(name)
    assert [name for name, _ in boot.marginal_effect().params.index] == ["x", "v"]
    slopes = boot.marginal_effect("x", by="treat").params.sort_index()
    assert_allclose(slopes, fit.coef()[["x", "treat:x"]].cumsum())


def test_binned_levels_can_be_set():
    fit = pf.feols("y ~ x + i(shop, bin={9: [3, 4]}, ref=0) | unit", DATA)
    effect = (
        bootstrap(fit, n_resamples=99, rng=1).simulate({"shop": [0, 4]}).first_difference("shop")
    )
    assert_allclose(effect.params, fit.coef().iloc[-1])


def test_a_term_of_whole_columns_is_held():
    fit = pf.feols("y ~ x + I(v.shift(1)) | unit", DATA, **BY_STATE)
    same = pf.feols("y ~ x + lag | unit", DATA.assign(lag=DATA.v.shift(1)), **BY_STATE)
    one, other = (bootstrap(each, "case", 99, rng=1) for each in (fit, same))
    assert_allclose(one.draws, other.draws, atol=1e-6)
    assert_allclose(one.marginal_effect("x").params, fit.coef()["x"])
    with pytest.raises(ValueError, match="whole column"):
        one.marginal_effect("v")


def test_clusters_by_name_or_values():
    fit = pf.feols("y ~ x | unit", DATA)
    by_name = bootstrap(fit, "case", 99, cluster="unit", strata="treat", rng=1)
    by_values = bootstrap(fit, "case", 99, cluster=DATA.unit, strata=DATA.treat.to_numpy(), rng=1)
    assert_allclose(by_name.draws, by_values.draws)
    bootstrap(fit, n_resamples=99, cluster=DATA.unit // 2, rng=1)  # named "unit" too
    with pytest.raises(ValueError, match="in another order"):
        bootstrap(fit, cluster=DATA.unit.sort_index())


@pytest.mark.parametrize("options", [{}, BY_STATE])
@pytest.mark.parametrize("split", ["fsplit", "split"])
def test_split_samples_share_resamples(options, split):
    data = DATA.dropna().groupby("treat").head(100)  # halves of one length are not the same rows
    found = bootstrap(pf.feols("y ~ x", data, **{split: "treat"}, **options), "case", 99, rng=1)
    parts = [data] * (split == "fsplit") + [part for _, part in data.groupby("treat")]
    fits = [smf.ols("y ~ x", part.reset_index().set_index("secret")).fit() for part in parts]
    expected = bootstrap(fits, "case", 99, cluster="state" if options else None, rng=1)
    for one, other in zip(found.values(), expected, strict=True):
        assert_allclose(one.draws, other.draws)


@pytest.mark.parametrize("rows", [slice(None), slice(30, None)])
def test_joint_run_with_statsmodels(rows):
    first, part = smf.ols("y ~ v", DATA).fit(), DATA.iloc[rows]
    found = bootstrap([first, pf.feols("y ~ x", part)], n_resamples=99, rng=1)
    expected = bootstrap([first, smf.ols("y ~ x", part).fit()], n_resamples=99, rng=1)
    assert_allclose(found[1].draws, expected[1].draws)


def test_edited_data_are_not_taken_for_other_rows():
    edited = DATA.assign(v=DATA.v * 2)
    for other in (edited, edited.iloc[30:]):
        with pytest.raises(ValueError, match="cannot be matched"):
            bootstrap([pf.feols("y ~ v", DATA), pf.feols("y ~ v", other)])


def two_stage_did():
    data = DATA.assign(start=2004 * DATA.treat).reset_index(drop=True)
    return pf.event_study(data, "y", "unit", "year", "start", estimator="did2s")


def test_tables_have_the_fits_r_squared():
    fit = pf.feols("y ~ x | unit", DATA)
    boot = bootstrap(fit, n_resamples=99, rng=1)
    assert (boot.rsquared, boot.rsquared_adj) == (fit._r2, fit._adj_r2)


@pytest.mark.parametrize(
    ("fit", "cause"),
    [
        (lambda: pf.feols("y ~ x | unit", DATA, lean=True), "lean=True"),
        (lambda: pf.feols("y ~ x | unit", DATA, store_data=False), "store_data=False"),
        (lambda: pf.feglm("treat ~ x | year", DATA, family="logit"), "absorbed effects"),
        (two_stage_did, "did2s"),
        (lambda: pf.feglm("y ~ x", DATA, family="gaussian"), "feglm-gaussian"),
    ],
)
def test_other_fits_get_only_parametric_draws(fit, cause):
    fit = fit()
    with pytest.raises(ValueError, match=cause):
        bootstrap(fit)
    assert_allclose(bootstrap(fit, "parametric", 20_000, rng=1).bse, fit.se(), rtol=0.03)


def test_refusals():
    fit = pf.feols("y ~ x | unit", DATA)
    with pytest.raises(ValueError, match="function of the data"):
        bootstrap(fit, statistic=lambda r: r.coef())
    with pytest.raises(ValueError, match="at least one coefficient"):
        bootstrap(pf.feols("y ~ 1 | unit", DATA))
    fit._beta_hat = fit._beta_hat + 1
    with pytest.raises(ValueError, match="does not reproduce"):
        bootstrap(fit)
    del fit._Y_untransformed
    with pytest.raises(ValueError, match=r"pyfixest==0\.60"):
        bootstrap(fit)


def test_pickles_need_no_library_and_quantities_no_other_columns(tmp_path):
    fit = pf.feols("y ~ log(size) + i(kind, x) | unit + year", DATA, **BY_STATE)
    before = fit._data.copy()
    boot = bootstrap(fit, n_resamples=99, rng=1)
    (path := tmp_path / "boot.pickle").write_bytes(pickle.dumps(boot))
    assert b"confidential" not in pickle.dumps(boot.marginal_effect("x"))
    pd.testing.assert_frame_equal(fit._data, before)
    code = (
        f"import pickle, sys; boot = pickle.load(open({str(path)!r}, 'rb'));"
        "print(boot.marginal_effect('size').params.iloc[0]);"
        "assert not {'pyfixest', 'linearmodels'} & set(sys.modules)"
    )
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert_allclose(float(shown), boot.marginal_effect("size").params)


def test_poisson_effects_are_those_with_dummies():
    data = DATA[DATA.unit != 3].dropna()
    ours = pf.fepois("events ~ x | unit + year", DATA, offset="size", **BY_STATE)
    fit = smf.glm("events ~ x" + DUMMIES, data, offset=data["size"], family=sm.families.Poisson())
    one, other = (bootstrap(f, "case", 99, cluster="state", rng=1) for f in (ours, fit.fit()))
    assert_allclose(one.draws["x"], other.draws["x"], atol=1e-5)
    assert_allclose(one.marginal_effect("x").params, other.marginal_effect("x").params, 1e-5)

"""How clusters and strata are given, and what is refused."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from bootstats import Block, Residual, Wild


@pytest.fixture
def fit(data):
    return smf.ols("y ~ x", data).fit()


def draws(fit, **options):
    return fit.bootstrap("case", 20, rng=1, **options).draws


@pytest.mark.parametrize("argument", ["cluster", "strata"])
def test_labels_of_any_type_give_the_same_draws(fit, data, argument):
    cl = data.cl
    for labels in (
        cl,
        cl.to_numpy(),
        cl.tolist(),
        -cl / 7,
        cl.map("firm {}".format),
        cl.astype(pd.CategoricalDtype(range(99))),
        cl.astype("Int64"),
        pd.to_datetime(cl, unit="D"),
        cl.map(lambda code: (code, "a")),
        cl.map(lambda code: code if code % 2 else str(code)),
    ):
        assert draws(fit, **{argument: labels}).equals(draws(fit, **{argument: "cl"}))


def test_labels_follow_the_rows_that_the_fit_used(data):
    data.loc[[3, 50], ["x", "cl"]] = np.nan
    fit, complete = (smf.ols("y ~ x", frame).fit() for frame in (data, data.dropna()))
    for labels in ("cl", data.cl, data.cl.to_numpy(), data.cl.dropna()):
        assert draws(fit, cluster=labels).equals(draws(complete, cluster="cl"))


def test_clusters_are_inherited_and_may_be_merged_but_not_split(fit, data):
    robust = fit.model.fit(cov_type="cluster", cov_kwds={"groups": data.cl})
    assert draws(robust).equals(draws(fit, cluster="cl"))
    assert draws(robust, cluster=data.cl // 2).equals(draws(fit, cluster=data.cl // 2))
    with pytest.raises(ValueError, match="splits the clusters"):
        draws(robust, cluster="g")
    with pytest.raises(ValueError, match="would ignore cluster="):
        robust.bootstrap("parametric", cluster=data.cl // 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda d: {"cluster": d.cl.where(d.index != 4)}, "missing"),
        (lambda d: {"cluster": d.g.where(d.index != 4, None)}, "missing"),
        (lambda d: {"strata": d.g.where(d.index != 4)}, "missing"),
        (lambda d: {"cluster": np.zeros(120)}, "single cluster"),
        (lambda d: {"cluster": [d.cl, np.zeros(120)]}, "single cluster"),
        (lambda d: {"cluster": d.cl.set_axis(d.index + 500)}, "index"),
        (lambda d: {"cluster": d.cl.to_numpy()[1:]}, "119"),
        (lambda d: {"strata": d.g.to_numpy()[1:]}, "119"),
        (lambda d: {"cluster": "cll"}, "Did you mean 'cl'"),
        (lambda d: {"cluster": ["cl", "g", "b"]}, "one or two variables"),
        (lambda d: {"cluster": "cl", "strata": "g"}, "within one stratum"),
        (lambda d: {"strata": np.arange(120) == 0}, "at least two rows"),
        (lambda d: {"cluster": "cl", "strata": d.cl == 0}, "at least two clusters"),
        (lambda d: {"method": Block(121)}, "120 rows.* got 121"),
        (lambda d: {"method": Block(119)}, "at most half the series"),
        (lambda d: {"method": "wlid"}, "Did you mean 'wild'"),
    ],
)
def test_bad_input_is_an_error(fit, data, options, message):
    with pytest.raises((ValueError, KeyError), match=message):
        fit.bootstrap(**options(data))


def test_a_fits_own_missing_cluster_labels_are_an_error(fit, data):
    robust = fit.model.fit(cov_type="cluster", cov_kwds={"groups": data.cl.where(data.cl > 0)})
    with pytest.raises(ValueError, match="missing values"):
        robust.bootstrap()


def test_clusters_cannot_replace_serial_dependence(fit):
    with pytest.raises(ValueError, match="cluster= would ignore the dependence"):
        fit.model.fit(cov_type="HAC", cov_kwds={"maxlags": 2}).bootstrap(cluster="cl")


@pytest.mark.parametrize(
    ("scheme", "options", "error"),
    [
        (Block, {"length": 0}, ValueError),
        (Block, {"length": 2.5}, ValueError),
        (Block, {"length": "4"}, TypeError),
        (Block, {"kind": "circle"}, ValueError),
        (Wild, {"weights": "gaussian"}, ValueError),
        (Wild, {"adjust": "no"}, TypeError),
        (Residual, {"adjust": None}, TypeError),
    ],
)
def test_bad_options_name_the_argument(scheme, options, error):
    with pytest.raises(error, match=f"{next(iter(options))} must be"):
        scheme(**options)


@pytest.mark.filterwarnings("ignore::bootstats.BootstrapWarning", "ignore:::statsmodels")
@pytest.mark.parametrize("kind", ["ols", "logit", "gee", "zero-inflated", "one row"])
def test_parametric_draws_do_not_trust_a_sandwich_on_one_unit(data, kind):
    data["treated"] = (data.index == 3 if kind == "one row" else data.cl == 3) * 1
    options = {"cov_type": "cluster", "cov_kwds": {"groups": data.cl}}
    fit = {
        "ols": lambda: smf.ols("y ~ x + treated", data).fit(**options),
        "logit": lambda: smf.logit("b ~ x + treated", data).fit(disp=0, **options),
        "gee": lambda: smf.gee("y ~ x + treated", "cl", data).fit(),
        "zero-inflated": lambda: sm.ZeroInflatedPoisson.from_formula("c ~ x + treated", data).fit(
            disp=0, maxiter=200, **options
        ),
        "one row": lambda: smf.ols("y ~ x + treated", data).fit(cov_type="HC1"),
    }[kind]()
    boot = fit.bootstrap("parametric", rng=1)
    assert boot.summary_frame().loc["treated", ["std_err", "pvalue", "lower"]].isna().all()
    assert boot.bse["x"] == pytest.approx(fit.bse["x"], rel=0.03)


def test_a_classical_covariance_does_know_a_single_unit(data):
    fit = smf.ols("y ~ x + I(cl == 3)", data).fit()
    np.testing.assert_allclose(fit.bootstrap("parametric", rng=1).bse, fit.bse, rtol=0.03)

"""Variables that absorbed effects leave without a column, against the same model with dummies."""

import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from panel_data import panel

from bootstats import bootstrap, mediation

pf = pytest.importorskip("pyfixest", reason="needs the extra 'pyfixest'")
pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning:pyfixest"),
    pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient"),
    pytest.mark.filterwarnings("ignore::bootstats.BootstrapWarning"),
]

DATA = panel().dropna().reset_index(drop=True)
DATA["age"] = DATA.groupby("unit").v.transform("mean")
DATA["high"] = 1 * (DATA.z > 0)
DATA["frozen"] = DATA.x.where(DATA.treat == 0, DATA.age)  # it never changes in treated units
OPTIONS = {"cluster": "state", "n_resamples": 199, "rng": 1}


def absorbed(terms):
    return bootstrap(pf.feols(f"y ~ {terms} | unit + year", DATA), **OPTIONS)


def with_dummies(terms):
    return bootstrap(smf.ols(f"y ~ {terms} + C(unit) + C(year)", DATA).fit(), **OPTIONS)


def assert_same(ours, theirs):
    assert_allclose(ours.params, theirs.params, rtol=1e-5, equal_nan=False)
    assert_allclose(ours.conf_int(), theirs.conf_int(), rtol=1e-4, equal_nan=False)


@pytest.mark.parametrize("variable", ["x", "high"])
def test_an_absorbed_variable_moderates_a_linear_effect(variable):
    both = absorbed(f"{variable} * age"), with_dummies(f"{variable} * age")
    assert_same(*(each.marginal_effect(variable, at={"age": [-0.3, 0.4]}) for each in both))
    bins = [each.binning(variable, "age") for each in both]
    assert_same(*bins)
    ours, theirs = (each.wald_test() for each in bins)
    assert ours.df_num == theirs.df_num == 4  # the effect and its slope, in two further bins
    assert_allclose(ours.pvalue, theirs.pvalue, equal_nan=False)


def test_a_product_that_other_columns_make_up_for_has_its_effects():
    both = absorbed("x + i(kind, x)"), with_dummies("x + C(kind):x")
    assert_same(*(each.marginal_effect("x", by="kind") for each in both))


@pytest.mark.parametrize(
    ("terms", "ask"),
    [
        ("x * age", lambda b: b.simulate(pd.DataFrame({"age": [0, 1]}), others="observed")),
        ("x * age", lambda b: b.simulate(DATA.iloc[:2])),
        ("x * age", lambda b: b.marginal_effect("age", at={"x": 1})),
        ("x * age", lambda b: b.marginal_effect("x", at={"age": 1}, transform=abs)),
        ("frozen + frozen:treat", lambda b: b.marginal_effect("frozen", by="treat")),
        ("i(year, treat)", lambda b: b.marginal_effect("treat", by="year")),
    ],
)
def test_what_the_effects_absorb_is_not_taken_for_zero(terms, ask):
    with pytest.raises(ValueError, match="absorbed effects hold"):
        ask(absorbed(terms))


@pytest.mark.parametrize(("first", "second"), [("unit", "year"), ("year", "unit")])
def test_mediation_refuses_a_treatment_that_either_fit_absorbs(first, second):
    fits = [pf.feols(f"d ~ treat + x | {first}", DATA), pf.feols(f"y ~ treat + d | {second}", DATA)]
    with pytest.raises(ValueError, match="absorbed effects hold"):
        mediation(*bootstrap(fits, **OPTIONS), "treat", "d")


def test_an_event_study_keeps_the_formulas_reference():
    theirs = with_dummies("treat:C(year, Treatment(2002))").event_study("year")
    assert_same(absorbed("treat:C(year, contr.treatment(base=2002))").event_study("year"), theirs)
    unnamed = absorbed("i(year, treat)")
    assert_same(unnamed.event_study("year", reference=2002), theirs)
    with pytest.raises(ValueError, match="Give reference="):
        unnamed.event_study("year")


def test_the_treatments_reference_is_no_period():
    data = DATA.assign(wave=DATA.year - 2000)
    fit = smf.ols("y ~ C(wave) + C(treat, Treatment(0)):C(wave) + x", data).fit()
    with pytest.raises(ValueError, match="Give reference="):
        bootstrap(fit, **OPTIONS).event_study("wave")


@pytest.mark.parametrize("effects", ["", " | year"])
def test_a_variable_that_other_regressors_make_up_is_not_taken_for_zero(effects):
    data = DATA.assign(total=DATA.x + DATA.v, fixed=2.0)
    boot = bootstrap(pf.feols("y ~ x + v + total + fixed" + effects, data), **OPTIONS)
    for name in ("total", "fixed"):
        with pytest.raises(ValueError, match="hold some of the effect"):
            boot.marginal_effect(name)


@pytest.mark.parametrize(("effects", "dummies"), [("", ""), (" | year", " + C(year)")])
def test_a_factor_with_a_column_for_every_level_has_its_contrasts(effects, dummies):
    fits = (
        pf.feols("y ~ x + i(kind)" + effects, DATA),
        smf.ols("y ~ x + kind" + dummies, DATA).fit(),
    )
    scenarios = {"kind": ["a", "c"]}
    assert_same(
        *(bootstrap(f, **OPTIONS).simulate(scenarios).first_difference("kind") for f in fits)
    )

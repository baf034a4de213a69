"""Every way of writing an event study gives the same effects, test and figure."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import bootstats

PERIODS = [-4, -3, -2, 0, 1, 2, 3]
DUMMIES = {f"lead{-k}" if k < 0 else f"lag{k}": k for k in PERIODS}
BY_HAND = " + ".join(DUMMIES)
# Many of the usual formulas are collinear, though the effects in them are identified.
pytestmark = pytest.mark.filterwarnings(
    "ignore:The design matrix is rank-deficient", "ignore::bootstats.BootstrapWarning"
)


@pytest.fixture(scope="module")
def panel():
    """Half of 24 units are treated from 2004 on."""
    rng = np.random.default_rng(3)
    panel = pd.MultiIndex.from_product([range(24), range(2000, 2008)], names=["unit", "year"])
    panel = panel.to_frame(index=False).eval("rel = year - 2004")
    treat = panel.unit % 2
    panel = panel.assign(
        treat=treat,
        arm=np.where(treat, "a", "control"),
        dose=2.5 * treat,
        since=panel.rel.where(treat == 1, -1),
        far=panel.rel.where(treat == 1, -1000),
        word=panel.rel.astype(str).where(treat == 1, "never"),
        day=pd.to_datetime(panel.year.astype(str)),
        x=rng.normal(size=len(panel)),
        y=treat * (panel.rel >= 0) + panel.unit / 9 + rng.normal(size=len(panel)),
    )
    return panel.assign(**{name: treat * (panel.rel == k) for name, k in DUMMIES.items()})


def run(terms, panel, method="wild"):
    fit = smf.ols(f"y ~ {terms} + C(unit) + C(year)", panel).fit()
    return fit.bootstrap(method, 499, cluster="unit", rng=1)


def differences_in_differences(panel):
    gaps = panel.groupby(["rel", "treat"]).y.mean().unstack().diff(axis=1)[1]
    return (gaps - gaps[-1]).drop(-1)


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        (BY_HAND, {}),
        (BY_HAND, {"time": DUMMIES}),
        ("C(since, Treatment(-1))", {}),
        ("C(since)", {"time": "since", "reference": -1}),
        ("C(since, Sum)", {"time": "since"}),
        ("C(far, Treatment(-1))", {"time": "far"}),
        ("C(word, Treatment('-1'))", {"time": "word"}),
        ("treat:C(rel, Treatment(-1))", {}),
        ("treat:C(year, Treatment(2003))", {"time": "year"}),
        ("treat * C(year, Treatment(reference=2003))", {"time": "year"}),
        ("treat:C(year)", {"time": "year", "reference": 2003}),
        ("treat:C(day)", {"time": "day", "reference": "2003-01-01"}),
        ("C(arm, Treatment('control')) * C(year)", {"time": "year", "reference": 2003}),
        ("I(dose > 0):C(year)", {"time": "year", "reference": 2003}),
    ],
)
def test_each_way_of_writing_it(panel, terms, options):
    study = run(terms, panel).event_study(**options)
    assert_allclose(study.params, differences_in_differences(panel))
    plain = run(BY_HAND, panel)
    assert_allclose(study.conf_int(), plain[list(DUMMIES)].conf_int(), atol=1e-6)
    test, imposed = study.pre_trend_test(), plain.wald_test("lead4 = 0, lead3 = 0, lead2 = 0")
    assert (test.df_num, test.pvalue) == (3, pytest.approx(imposed.pvalue))
    assert study.plot_data(simultaneous=False).reference.tolist() == [k == 3 for k in range(8)]
    assert study.plot().get_ylabel().startswith("Effect")


def test_the_pre_trend_test_imposes_its_null(panel):
    """Against refits of the restricted model's wild samples."""
    few = panel.query("unit < 8")
    formula, leads = f"y ~ {BY_HAND} + C(unit) + C(year)", ["lead4", "lead3", "lead2"]
    full = smf.ols(formula, few).fit()
    null = smf.ols(formula.replace("lead4 + lead3 + lead2 + ", ""), few).fit()
    solve = np.linalg.pinv(full.model.exog)
    rows, units = solve[full.params.index.get_indexer(leads)], np.eye(8)[few.unit]

    def wald(y):
        scores = (rows * (y - full.model.exog @ (solve @ y))) @ units
        return rows @ y @ np.linalg.solve(scores @ scores.T, rows @ y)

    signs = 1 - 2 * (np.arange(256)[:, None] >> np.arange(8) & 1)
    draws = [wald((null.fittedvalues + null.resid * (units @ s)).to_numpy()) for s in signs]
    expected = np.mean(draws >= wald(few.y.to_numpy()) * (1 - 1e-9))
    boot = full.bootstrap(bootstats.Wild("rademacher"), 999, cluster="unit", rng=1)
    assert boot.event_study().pre_trend_test().pvalue == pytest.approx(expected, abs=2.1 / 256)


def test_the_figure_has_the_reference_and_both_intervals(panel):
    study = run(BY_HAND, panel, "case").event_study()
    ax = study.plot()
    band, pointwise = (np.array(each.get_segments())[:, :, 1] for each in ax.collections)
    assert_allclose(np.delete(band, 3, axis=0), study.conf_int(simultaneous=True))
    assert_allclose(np.delete(pointwise, 3, axis=0), study.conf_int())
    (hollow,) = (line for line in ax.lines if line.get_markerfacecolor() == ax.get_facecolor())
    assert hollow.get_xydata().tolist() == [[-1, 0]]
    assert [list(line.get_xdata()) for line in ax.lines if line.get_linestyle() == ":"] == [
        [-0.5] * 2
    ]
    for same in (np.exp(study), bootstats.concat({"a": np.exp(study), "b": np.exp(2 * study)})):
        assert set(same.plot_data().query("reference").estimate) == {1}
        assert same.plot(rename={"Periods since the event": "Years"}).get_yscale() == "log"
    assert set(study.test(0.5).plot_data().query("reference").estimate) == {0}
    assert "reference" not in (study - study[2]).plot_data()
    assert pickle.loads(pickle.dumps(study)).plot_data().equals(study.plot_data())


def test_windows_starts_doses_and_binned_ends(panel):
    expected = differences_in_differences(panel)
    boot = run("dose:C(year, Treatment(2003))", panel)
    study = boot.event_study("year", reference=2002, start=2004, window=(2001, 2005))
    assert_allclose(2.5 * study.leads.params, [expected[-3] - expected[-2], -expected[-2]])
    assert list(study.lags.params.index) == [2004, 2005]
    boot = run("C(np.clip(since, -3, 2), Treatment(-1))", panel)
    study = boot.event_study("since")
    assert list(study.params.index) == [-3, -2, 0, 1, 2]
    assert_allclose(study.params, boot.params.filter(like="since"))


def test_controls_by_year_do_not_count_as_the_treatment(panel):
    boot = run(f"{BY_HAND} + x:C(year)", panel)
    other = run("(treat + x):C(year)", panel)
    with pytest.raises(ValueError, match=r"treatment must be.*'treat', 'x'"):
        other.event_study("year", reference=2003)
    study = other.event_study("year", treatment="treat", reference=2003)
    assert_allclose(study.params, boot.params[list(DUMMIES)])


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        ("treat:C(year)", {"time": "year"}, "Give reference="),
        ("treat:C(year)", {}, "time must name"),
        ("treat:C(year)", {"time": "year", "reference": 1990}, "reference must be one of"),
        ("treat:x:C(year)", {"time": "year", "treatment": "treat"}, "also depends on 'x'"),
        ("np.sqrt(dose):C(year)", {"time": "year"}, "not the same for every unit"),
        ("x", {"time": "x"}, "as a factor"),
        ("lead3 + lead2 + lag1", {}, "leave out 0"),
        (BY_HAND, {"time": {"lead9": -9}}, "Each key of time"),
        (BY_HAND, {"window": 3}, "window must be"),
        ("treat:C(year, Treatment(2000))", {"time": "year"}, "No period but the reference"),
    ],
)
def test_what_cannot_be_told_is_refused(panel, terms, options, message):
    with pytest.raises(ValueError, match=message):
        run(terms, panel).event_study(**options).pre_trend_test()

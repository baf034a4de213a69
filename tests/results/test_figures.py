"""The options of `plot`, forest plots, and text that stays legible in awkward cases."""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from legibility import flaws
from matplotlib.collections import LineCollection, PolyCollection
from numpy.testing import assert_allclose
from statsmodels.miscmodels.ordinal_model import OrderedModel

import bootstats

AGES = range(20, 40)
LONG = "Years of schooling that the respondent had completed at the time of the interview"


@pytest.fixture(scope="module")
def people():
    rng, n = np.random.default_rng(5), 600
    people = pd.DataFrame(rng.normal(size=(n, 39))).add_prefix("v")
    language, female = rng.choice(["en", "fr", "ko"], n), rng.integers(0, 2, n)
    return people.assign(
        language=language,
        female=female,
        age=rng.integers(20, 30, n) + 10 * (language == "fr"),
        region=[f"Administrative region {i}" for i in np.arange(n) % 12],
        firm=np.arange(n) % 75,
        y=10 + people.v0 + female + rng.normal(size=n),
        b=rng.integers(0, 2, n),
    )


def run(formula, people, method="parametric", rng=1):
    return smf.ols(formula, people).fit().bootstrap(method, 399, rng=rng)


@pytest.fixture(scope="module")
def wages(people):
    return run("y ~ age * female + language + v0", people)


def texts(artists):
    return [artist.get_text() for artist in artists]


def histograms(ax):
    """For each shade, the height of the bar at each value."""
    strips = (c for c in ax.collections if type(c) is PolyCollection)
    return [
        {round(p.vertices[:4, 0].mean()): np.ptp(p.vertices[:4, 1]) for p in strip.get_paths()}
        for strip in strips
    ]


def ranges(ax):
    return [np.array(c.get_segments()) for c in ax.collections if isinstance(c, LineCollection)]


@pytest.mark.parametrize("order", list(itertools.permutations(["language", "female", "age"])))
def test_the_continuous_variable_goes_on_x(wages, order):
    sim = wages.simulate({name: AGES if name == "age" else "levels" for name in order})
    assert {ax.get_xlabel() for ax in sim.plot()} == {"age"}
    panels = sim.plot(hue="female", col="language")
    assert [ax.get_title() for ax in panels] == [f"language = {v}" for v in ("en", "fr", "ko")]
    titles = [ax.get_title() for ax in sim.plot(col=["female", "language"])]
    assert titles[:2] == ["female = 0\nlanguage = en", "female = 0\nlanguage = fr"]


@pytest.mark.parametrize("early", [True, False])
def test_each_panel_shows_its_own_rows_under_any_name(wages, people, early):
    sim = wages.simulate({"age": AGES, "language": "levels", "female": "levels"})
    names = {"age": "Age", "language": "Tongue", "fr": "French", "female": {0: "Men", 1: "Women"}}
    if early:
        panels = sim.rename(names).first_difference("female").plot(col="Tongue")
    else:
        panels = sim.plot(col="language", rename=names | {"y": "pay"})
        assert texts(panels[0].figure.legends[0].texts) == ["Men", "Women"]
        assert panels[0].get_ylabel() == "Expected pay"
    assert (panels[1].get_title(), panels[1].get_xlabel()) == ("Tongue = French", "Age")
    for ax, (_, rows) in zip(panels, people.groupby("language"), strict=True):
        (bars,), counts = histograms(ax), rows.age.value_counts().sort_index()
        bars = {age: height for age, height in bars.items() if height}
        assert list(bars) == list(counts.index)
        assert_allclose(np.array([*bars.values()]) / max(bars.values()), counts / counts.max())


def test_the_binning_histogram_is_split_by_treatment(wages, people):
    check = wages.binning("female", "age")
    men, women = histograms(check.plot())
    shares = [women[age] / (men[age] + women[age]) for age in AGES]
    assert_allclose(shares, people.groupby("age").female.mean())
    assert_allclose(check.plot_data().query("bin").estimate, check.params)


def test_switches(wages):
    sim = wages.simulate({"age": AGES})
    ax = sim.plot(histogram=False, note=False, label="Pay")
    assert (histograms(ax), ax.figure.get_supxlabel(), ax.get_ylabel()) == ([], "", "Pay")
    assert sim.plot(note="Source: ours").figure.get_supxlabel() == "Source: ours"


def test_two_intervals(wages):
    slopes = wages[["age", "female", "v0"]]
    for options, outer, inner in [
        ({"alpha": (0.1, 0.05)}, slopes.conf_int(), slopes.conf_int(0.1)),
        ({"simultaneous": "both"}, slopes.conf_int(simultaneous=True), slopes.conf_int()),
    ]:
        drawn = [each[:, :, 0] for each in ranges(slopes.plot("forest", **options))]
        assert_allclose(drawn, [outer, inner])
        table = slopes.plot_data("forest", **options)
        assert_allclose(table[["lower", "upper"]], np.r_[outer, inner])
        assert len(table.drop_duplicates(["alpha", "simultaneous"])) == 2
        for kind in ("density", "intervals", "points"):
            assert "Thick" in np.ravel(slopes.plot(kind, **options))[0].figure.get_supxlabel()


@pytest.mark.filterwarnings("ignore:For .C.firm")
def test_forests_leave_out_intercepts_and_fixed_effects(people):
    fits = {n: smf.ols(f"y ~ {n} + v1 + C(firm)", people).fit() for n in ("v0", "age")}
    runs = bootstats.bootstrap(fits, "case", 199, rng=1)
    one = runs["v0"]
    for same in (one, np.exp(one), one.rename({"Intercept": "Constant"})):
        assert texts(same.plot("forest").get_yticklabels()) == ["v0", "v1"]
    assert len(one.plot()) == 2
    assert len(one.plot_data("forest", dummies=True, intercept=True)) == len(one)
    assert_allclose(
        one.plot_data("forest", simultaneous=True)[["lower", "upper"]],
        one[["v0", "v1"]].conf_int(simultaneous=True),
    )
    together = bootstats.concat(runs)
    assert texts(together.plot(rename={"v1": "One"}).get_yticklabels()) == ["v0", "One", "age"]
    pd.testing.assert_frame_equal(together.plot_data(), bootstats.plot_data(runs))


def test_cut_points_are_no_effects(people):
    fit = OrderedModel(people.firm % 3, people[["v0", "v1"]], distr="logit").fit(disp=0)
    table = np.exp(fit.bootstrap("parametric", 199, rng=1)).plot_data()
    assert table.quantity.tolist() == ["v0", "v1"]


def test_separate_runs_keep_their_own_intervals(people):
    runs = {"All": run("y ~ v0", people), "Some": run("y ~ v0 + v1", people[:99], "case", rng=2)}
    ax = bootstats.plot(runs)
    assert texts(ax.get_legend().texts) == ["All", "Some"]
    for drawn, each in zip(ranges(ax), runs.values(), strict=True):
        assert_allclose(drawn[:, :, 0], each.conf_int()[1:])
    curves = {name: each.simulate("v0") for name, each in runs.items()}
    assert [ax.get_title() for ax in bootstats.plot(curves, col="group")] == ["All", "Some"]


def test_a_table_of_effects_is_a_forest(wages):
    effects = wages.marginal_effect(["age", "language"])
    ax = effects.plot(rename={"language": "Tongue", "en": "English"})
    assert texts(ax.get_yticklabels()) == ["age", "Tongue: fr vs English", "Tongue: ko vs English"]
    assert_allclose(ranges(ax)[0][:, :, 0], effects.conf_int())
    split = wages.marginal_effect(["age", "language"], by="female").plot()
    assert texts(split.get_legend().texts) == ["0", "1"]


def test_only_ratios_get_a_log_axis(wages):
    levels = wages.simulate({"language": "levels", "female": 1})
    ratio = levels / wages.simulate({"language": "levels", "female": 0})
    for each in (np.exp(wages), wages.apply(np.exp), ratio):
        assert each.plot("forest").get_xscale() == "log"
    assert ratio.plot("forest", log=False).get_xscale() == "linear"
    for each in (wages["v0"].test(1), wages["v0"] + 1, levels, np.exp(levels)):
        assert each.plot("forest").get_xscale() == "linear"


def test_many_intervals_are_in_standard_errors(people):
    boot = run("y ~ " + " + ".join(f"v{i}" for i in range(12)), people, "case")
    expected = boot.conf_int().sub(boot.params, axis=0).div(boot.bse, axis=0)
    assert_allclose(ranges(boot.plot("intervals"))[0][:, :, 0], expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": "agee"}, "Did you mean 'age'"),
        ({"x": "age", "col": "age"}, "different variables"),
        ({"hue": "age", "col": "female"}, "no variable for x"),
        ({"alpha": (0.01, 0.05, 0.1)}, "one interval or two"),
        ({"alpha": (0.05, 0.1), "simultaneous": "both"}, "one interval or two"),
        ({"alpha": (0.9, 0.95)}, "alpha=0.05"),
        ({"simultaneous": "yes"}, "'both'"),
        ({"histogram": "no"}, "True or False"),
        ({"rename": {"sex": "Sex"}}, "is called 'sex'"),
        ({"log": True}, "needs positive"),
    ],
)
def test_bad_options(wages, options, message):
    with pytest.raises((ValueError, TypeError, KeyError), match=message):
        (-wages.simulate({"age": AGES, "female": "levels"})).plot(**options)
    assert not plt.get_fignums()


def forty(people):
    return run("y ~ " + " + ".join(f"v{i}" for i in range(39)), people)


def regions(people, **more):
    scenarios = {"region": "levels", "age": AGES} | more
    return run("y ~ region + age + female", people).simulate(scenarios)


AWKWARD = {
    "forty coefficients": lambda p: forty(p).plot(rename={"v3": LONG}),
    "forty intervals": lambda p: forty(p).plot("intervals"),
    "thirteen intervals": lambda p: run("y ~ region + v0", p).plot("intervals", dummies=True),
    "wide ratios": lambda p: np.exp(20 * forty(p)).plot(),
    "small numbers": lambda p: (forty(p)[["v0", "v1", "v2"]] / 3000).plot("intervals"),
    "twelve curves": lambda p: regions(p).plot(hue="region", label=LONG),
    "twelve panels": lambda p: regions(p, female="levels").plot(rename={"age": LONG}),
    "twelve points": lambda p: regions(p, age=[20, 30]).plot(x="age"),
    "long levels": lambda p: regions(p, age=30, female="levels").plot(rename={"female": LONG}),
    "long legend": lambda p: regions(p, age=[20, 30]).plot("forest", x="age"),
    "bins": lambda p: run("y ~ language * v0", p).binning("language", "v0").plot(),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_no_text_overlaps_or_is_cut_off(people, case):
    assert flaws(np.ravel(AWKWARD[case](people))[0].figure) == []


def test_the_check_finds_both_flaws():
    figure = plt.figure()
    for x, word in [(0.5, "one"), (0.5, "two"), (0.99, "edge")]:
        figure.text(x, 0.5, word)
    assert flaws(figure) == ["'edge' is cut off", "'one' overlaps 'two'"]

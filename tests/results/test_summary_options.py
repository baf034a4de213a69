"""What a summary shows: its columns, digits, bounds on p-values, width and facts."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import bootstats
from bootstats import Replicates, Wild
from bootstats.core.text import width


@pytest.fixture(scope="module")
def strong():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(240, 3)), columns=["x", "z", "w"])
    data["y"], data["g"] = 5 * data.x + 5 * data.z + rng.normal(size=240), np.arange(240) % 30
    return smf.ols("y ~ x + z + w", data).fit()


def cells(summary, label):
    return next(line for line in str(summary).splitlines() if line.startswith(label)).split()


def test_digits_and_columns(boot):
    for result in (boot, boot.t_test("x = 0"), boot.binning("x", "z"), boot.simulate({"x": [1]})):
        summary = result.summary(digits=2, columns=["interval", "estimate"])
        numbers = result.summary_frame()[["lower", "upper", "estimate"]]
        np.testing.assert_array_equal(summary.table, numbers)
        for text in (str(summary), summary.as_html(), summary.as_latex()):
            assert all(f"{n:z.2f}" in text for n in numbers.to_numpy().ravel())
            assert "bias" not in text.lower()
    assert list(boot.wald_test("x = 0, z = 0").summary(columns="pvalue").table) == ["p-value"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["stderr"]}, "Did you mean 'std_err'"),
        ({"columns": []}, "at least one"),
        ({"digits": -1}, "digits"),
        ({"digits": 2.5}, "digits"),
    ],
)
def test_bad_options(boot, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        boot.summary(**options)


def test_latex_has_a_bias_only_on_request(boot):
    assert "bias" not in boot.summary().as_latex().lower()
    assert r"95\% CI" in boot.summary().as_latex()
    assert "Bias" in boot.summary(columns=["estimate", "bias"]).as_latex()


@pytest.mark.parametrize(
    ("method", "draws", "interval", "bound"),
    [
        ("case", 999, "percentile", "<0.002"),
        ("case", 199, "studentized", "<0.01"),
        ("case", 199, "symmetric", "<0.01"),
        ("case", 999, "bca", "<0.002"),
        ("case", 199, None, "<0.0001"),
        ("residual", 999, None, "<0.002"),
        ("parametric", 1000, None, "<0.002"),
        ("wild", 999, None, "<0.001"),
        ("wild", 99, None, "<0.01"),
    ],
)
def test_a_pvalue_at_its_floor_is_a_bound(strong, method, draws, interval, bound):
    boot = strong.bootstrap(method, draws, rng=1)
    summary = boot.summary(0.2, interval, columns=["pvalue"])
    assert cells(summary, "x")[1] == bound
    assert "<" not in cells(summary, "w")[1]
    assert bound.replace("<", "&lt;") in summary.as_html()
    assert "${<}0.0" in summary.as_latex()
    assert "<" in cells(boot.summary(0.2, interval, simultaneous=True, columns="pvalue"), "x")[1]
    assert "<" in cells(boot.test(0, "greater").summary(0.2, interval, columns="pvalue"), "x")[1]
    for restrictions in ("x = 0", "x = 0, z = 0"):
        assert "<" in cells(boot.wald_test(restrictions).summary(), ("1 res", "2 res"))[-1]
    assert "<" not in cells(boot.wald_test("w = 0, Intercept = 0").summary(), "2 res")[-1]


def test_few_patterns_have_a_high_floor(strong):
    boot = strong.bootstrap(Wild("rademacher"), cluster=np.arange(240) % 6, rng=1)
    assert boot.pvalues["x"] == 2 / 64
    assert cells(boot.summary(columns="pvalue"), "x")[1] == "<0.0313"
    assert "smallest that these draws can give" in str(boot.summary())


def test_a_missing_pvalue_is_a_dash(boot):
    summary = bootstats.concat([boot["x"], boot["x"] / boot["z"]]).summary()
    assert np.isnan(summary.table["p-value"].iloc[1])
    assert "nan" not in str(summary) + summary.as_html() + summary.as_latex()


def test_text_stays_within_100_columns(boot):
    chain = boot["x"]
    for _ in range(12):
        chain = np.tanh(chain) + boot["z"]
    assert max(map(len, cells(chain.summary(), "("))) <= 40
    names = [f"{'무역 ' * (i % 3)}variable{i}" for i in range(9)]
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 9)), columns=list(names))
    terms = " + ".join(f"Q('{name}')" for name in names)
    wide = smf.ols(f"y ~ {terms}", frame.assign(y=np.arange(30))).fit().bootstrap(rng=1)
    grid = wide.simulate(frame.head(3))
    long = boot.rename({"x": "무역 개방도" * 40, "z": "z" * 300})
    for summary in (chain.summary(), grid.summary(), long.summary(), boot.summary(digits=15)):
        assert max(map(width, str(summary).splitlines())) <= 100
    assert str(long.summary()).count("도") == 40
    assert all(f"{value:.4f}" in str(grid.summary(digits=4)) for value in grid.params)


def test_replicate_weights_have_no_seed(strong):
    facts = strong.bootstrap(Replicates(1 - np.eye(240), scale=239 / 240)).summary().facts
    assert facts["Replicates"] == "240"
    assert not {"Seed", "Draws"} & set(facts)


def test_a_subpopulation_counts_the_whole_samples_clusters(strong):
    everyone = strong.model.data.frame.assign(stratum=lambda d: d.g % 3)
    fit = smf.ols("y ~ x", everyone[everyone.g < 20]).fit()
    boot = fit.bootstrap(cluster=everyone.g, strata=everyone.stratum, rng=1)
    assert boot.summary().facts["Clusters"] == "20 of 30 (g)"

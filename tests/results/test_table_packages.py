"""The table packages show the bootstrap's own numbers."""

import pickle
import re
import subprocess
import sys

import pytest
import statsmodels.formula.api as smf
from statsmodels.iolib.summary2 import summary_col

from bootstats import Estimates


@pytest.fixture(params=[None, {"x": [3.0, 4.5]}, {"x": [2, 1], "g": ["c", "a"]}], ids=str)
def result(request, boot):
    return boot.simulate(request.param) if request.param else boot


def test_summary_col(result, fit):
    column = summary_col([result, fit], float_format="%.5f").tables[0].iloc[:, 0]
    for name, estimate, error in zip(result.names, result.params, result.bse, strict=True):
        at = list(column.index).index(name)
        assert column.iloc[at : at + 2].tolist() == [f"{estimate:.5f}", f"({error:.5f})"]


def test_stargazer(result, fit):
    table = pytest.importorskip("stargazer.stargazer").Stargazer([result, fit])
    table.covariate_order(result.names)
    for intervals in (False, True):
        table.show_confidence_intervals(intervals)
        text = table.render_latex()
        assert f"Observations & {fit.nobs:.0f} & {fit.nobs:.0f}" in text
        for name, row in zip(result.names, result.summary_frame().itertuples(), strict=True):
            first, second = text.split(f"\n {name} & ")[1].splitlines()[:2]
            below = f"{row.lower:.3f} , {row.upper:.3f}" if intervals else f"{row.std_err:.3f}"
            assert first.startswith(f"{row.estimate:.3f}")
            assert second.startswith(f"& ({below})")


def test_maketables(result, fit):
    layout = "b:.3f (se:.3f) [ci95l:.3f, ci90u:.3f]"
    table = pytest.importorskip("maketables").ETable([result, fit], coef_fmt=layout)
    column = table.df.iloc[:, 0].droplevel(0)
    assert column["Observations"] == f"{fit.nobs:.0f}"
    rows = result.summary_frame().assign(upper=result.conf_int(0.1)[1])
    for name, row in zip(result.names, rows.itertuples(), strict=True):
        expected = f"{row.estimate:.3f} ({row.std_err:.3f}) [{row.lower:.3f}, {row.upper:.3f}]"
        shown = re.sub(r"\[T\.(.)\]", r"=\1", name).replace(":", " \N{MULTIPLICATION SIGN} ")
        assert column[shown] == expected


def test_maketables_takes_no_contrast_for_an_interaction(boot):
    change = boot.simulate({"x": [0, 1]}).first_difference("x")
    assert pytest.importorskip("maketables").ETable(change).df.index[0][1] == "x 1 vs 0"


def test_maketables_never_swaps_in_a_normal_interval(boot, monkeypatch):
    def refuse(self, alpha):
        raise ValueError("no interval")

    monkeypatch.setattr(Estimates, "conf_int", refuse)
    with pytest.raises(ValueError, match="no interval"):
        pytest.importorskip("maketables").ETable([boot["x"]])


def test_results_keep_their_class(boot):
    pytest.importorskip("stargazer.stargazer")
    assert boot.__class__ is type(boot) is type(pickle.loads(pickle.dumps(boot)))


@pytest.mark.parametrize("packages_first", [True, False])
def test_either_may_be_imported_first(packages_first):
    pytest.importorskip("maketables")
    pytest.importorskip("stargazer")
    theirs = "from maketables import ETable; from stargazer.stargazer import Stargazer"
    ours = """
import sys, statsmodels.api as sm
before = set(sys.modules)
import bootstats
states = sm.datasets.statecrime.load_pandas().data
boot = sm.formula.ols("murder ~ poverty", states).fit().bootstrap(rng=1)
sim = boot.simulate({"poverty": [10, 20]})
assert not {"maketables", "stargazer"} & (set(sys.modules) - before)
assert not any("bootstats" in finder.__module__ for finder in sys.meta_path)
"""
    check = """
for text in Stargazer([sim]).render_html(), ETable([sim]).df.to_string():
    assert "poverty=20" in text and f"({sim.bse[20]:.3f})" in text
"""
    steps = [theirs, ours, check] if packages_first else [ours, theirs, check]
    subprocess.run([sys.executable, "-c", "\n".join(steps)], check=True)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_fit_and_the_run_are_described(data, weighted):
    fit = smf.wls("y ~ x + z", data, weights=1 + weighted * data.z**2).fit()
    boot = fit.bootstrap("case", 499, cluster="cl", rng=1)
    column = summary_col([boot]).tables[0].iloc[:, 0]
    assert column["R-squared"] == f"{fit.rsquared:.4f}"
    assert column["R-squared Adj."] == f"{fit.rsquared_adj:.4f}"
    assert column[["Method", "Draws", "Clusters"]].tolist() == ["case", "499", "15 (cl)"]
    stats = pytest.importorskip("maketables").ETable([boot]).df.iloc[:, 0]["stats"]
    assert stats[["Method", "Draws", "Clusters"]].tolist() == ["case", "499", "15 (cl)"]
    assert float(stats["R²"]) == round(fit.rsquared, 3)
    text = pytest.importorskip("stargazer.stargazer").Stargazer([boot]).render_latex()
    assert f"$R^2$ & {fit.rsquared:.3f}" in text
    assert "N. of groups & 15" in text


def test_a_logit_has_its_pseudo_r_squared(data):
    fit = smf.logit("I(1 * (y > y.median())) ~ x", data).fit(disp=0)
    column = summary_col([fit.bootstrap("parametric", rng=1)]).tables[0].iloc[:, 0]
    assert column["Pseudo R-squared"] == f"{fit.prsquared:.4f}"

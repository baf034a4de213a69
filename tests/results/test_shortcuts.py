"""Tables of effects, pairs, totals, new names and shorthands, against their long forms."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

pytestmark = pytest.mark.filterwarnings("ignore::bootstats.BootstrapWarning")


def run(formula, data, method=None, **options):
    return smf.wls(formula, data, **options).fit().bootstrap(method, 199, rng=1)


def test_every_variable_matches_statsmodels_margins(data):
    fit = smf.logit("b ~ x + z + g", data).fit(disp=0)
    table = fit.bootstrap(n_resamples=99, rng=1).marginal_effect().params
    assert set(table.index) == {("g", "b vs a"), ("g", "c vs a"), ("x", "slope"), ("z", "slope")}
    assert_allclose([table["x", "slope"], table["z", "slope"]], fit.get_margeff().margeff[2:], 1e-5)
    gap = fit.predict(data.assign(g="c")) - fit.predict(data.assign(g="a"))
    assert table["g", "c vs a"] == pytest.approx(gap.mean())


def test_a_table_skips_built_columns_and_keeps_scenarios(data):
    boot = run("y ~ x + square + b * g", data.assign(square=data.x**2))
    table = boot.marginal_effect(at="b")
    assert set(table.params.index.get_level_values("variable")) == {"x", "g"}
    assert_allclose(table[{"variable": "g"}].conf_int(), boot.marginal_effect("g", "b").conf_int())
    assert list(boot.marginal_effect(["b"]).params.index) == [("b", "1 vs 0")]


@pytest.mark.parametrize(
    ("term", "labels"),
    [("C(g, Treatment('b'))", ["a vs b", "c vs b"]), ("C(g, Sum)", ["b vs a", "c vs a"])],
)
def test_contrasts_use_the_formulas_reference(data, term, labels):
    effects, means = run(f"y ~ {term}", data).marginal_effect("g"), data.groupby("g").y.mean()
    assert list(effects.params.index) == labels
    assert_allclose(effects.params, [means[label[0]] - means[label[-1]] for label in labels])


def test_pairs_and_totals_stay_linear_under_wild(data):
    boot = run("y ~ x + g", data, "wild")
    pairs = boot.simulate({"g": "levels", "x": [0, 1]}).pairwise("g")
    assert len(pairs) == 6
    same = boot.t_test("g[T.c] - g[T.b] = 0").summary_frame()
    assert_allclose(pairs[{"g": "c vs b", "x": 1}].summary_frame(), same, 1e-6)
    dummies = boot.filter(like="g[")
    assert_allclose(dummies.pairwise().summary_frame(), same, 1e-6)
    total = boot.t_test("g[T.c] + g[T.b] = 0")
    assert_allclose(dummies.sum().summary_frame(), total.summary_frame(), 1e-6)
    assert_allclose(dummies.mean().conf_int(), total.conf_int() / 2, 1e-6)
    assert_allclose(np.mean(dummies).draws, dummies.mean().draws)
    assert boot.simulate("g").mean().pvalues.isna().all()


def test_words_stand_for_values(data):
    data["g"] = data.g.replace({"a": "mean"})
    boot = run("y ~ x + g + c", data, weights=data.w)

    def values(name, word, **options):
        return list(boot.simulate({name: word}, **options).params.index)

    assert_allclose(values("x", "mean"), np.average(data.x, weights=data.w))
    assert_allclose(values("x", "median", weights=False), data.x.median())
    assert_allclose(values("x", "range"), np.linspace(data.x.min(), data.x.max(), 50))
    assert values("c", "levels") == sorted(set(data.c))
    assert values("g", "mode") == [data.groupby("g").w.sum().idxmax()]
    assert values("g", "mean") == ["mean"]
    with pytest.raises(ValueError, match="needs a numeric variable"):
        values("g", "range")


def test_a_date_has_a_range(data):
    data["day"] = pd.Timestamp("2020") + pd.to_timedelta(data.index, "D")
    days = run("y ~ I((day - pd.Timestamp('2020')).dt.days)", data).simulate("day").params.index
    assert (days[0], days[-1]) == (data.day.min(), data.day.max())


def test_new_names_reach_tables_and_plots(data):
    boot = run("y ~ x * g", data)
    assert "나이" in boot.rename({"x": "나이"})
    sim = boot.simulate({"x": "range", "g": "levels"})
    named = sim.rename({"x": "Age", "g": "Group", "a": "First"})
    assert_allclose(named.conf_int(), sim.conf_int())
    ax = named.plot()
    assert (ax.get_xlabel(), ax.get_legend().texts[0].get_text()) == ("Age", "First")
    with pytest.raises(KeyError, match="is called 'w'"):
        boot.rename({"w": "Weight"})
    with pytest.raises(ValueError, match="one name"):
        sim.rename({"a": "b"})


def test_slips_name_the_right_argument(fit):
    with pytest.raises(ValueError, match=r"alpha=0\.05"):
        fit.bootstrap(n_resamples=99).conf_int(0.95)
    with pytest.raises(ValueError, match="n_resamples=1000"):
        fit.bootstrap(1000)
    for wrong, right in {"seed": "rng", "R": "n_resamples", "reps": "n_resamples"}.items():
        with pytest.raises(TypeError, match=f"Use {right}="):
            fit.bootstrap(**{wrong: 1})


@pytest.mark.parametrize("term", ["C(step)", "step"])
def test_start_alone_gives_every_other_value_against_it(data, term):
    data["step"] = data.g.map({"a": 1, "b": 2, "c": 4})
    fit = smf.ols(f"y ~ {term}", data).fit()
    sim = fit.bootstrap(n_resamples=99, rng=1).simulate({"step": [1, 2, 4]})
    low, middle, high = fit.predict(pd.DataFrame({"step": [1, 2, 4]}))
    change = sim.first_difference("step", start=2).params
    assert change.to_dict() == pytest.approx({"1 vs 2": low - middle, "4 vs 2": high - middle})
    assert_allclose(sim.first_difference("step").params, high - low)


@pytest.mark.parametrize("term", ["I(z > 0.5)", "z + I(z > 0.5)", "z.shift(1)"])
def test_a_table_names_the_variables_that_have_no_slope(data, term):
    boot = run(f"y ~ x + {term}", data)
    table = boot.marginal_effect()
    assert table.params.to_dict() == pytest.approx({("x", "slope"): boot.params["x"]})
    assert "There is no slope in 'z" in str(table.summary())
    with pytest.raises(ValueError, match=r"no slope there|whole column"):
        run(f"y ~ {term}", data).marginal_effect()


def test_a_table_leaves_out_fixed_effects(data):
    data["firm"], data["year"] = np.divmod(np.arange(len(data)), 5)
    boot = run("y ~ x + g + C(firm) + C(year)", data)
    assert set(boot.marginal_effect().params.index.get_level_values("variable")) == {"x", "g"}
    assert len(boot.marginal_effect("year")) == 4

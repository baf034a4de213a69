"""The wild restricted efficient bootstrap and the Anderson-Rubin test, against loops of refits."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from instrumented import ESTIMATORS, Sample, k_class, left_by
from scipy import linalg
from statsmodels.sandbox.regression.gmm import IV2SLS

import bootstats
from bootstats import Wild, api
from bootstats.adapters.description import Description
from bootstats.core import Engine, Groups
from bootstats.inference import efficient
from bootstats.models.instruments import Instrumented, KClass
from bootstats.quantities import Source
from bootstats.resampling import Run
from bootstats.resampling.schemes.case import Case

LAYOUTS = [((), ()), ((8,), ()), ((14,), (5, 4)), ((), (6,)), ((14, 9), ()), ((14, 9), (5,))]


def bootstrap(sample, estimator, scheme, total):
    return results(sample.model(estimator), scheme, total)


def results(model, scheme, total):
    names = [f"b{j}" for j in range(model.exog.shape[1])]
    fitted = Description(model=model, names=names, kind="IV", outcome="y")
    run = Run.start(scheme, model, total, 1, Engine(1, False))
    return api._coefficients(Source(((fitted, run),)))


def ways_of(sample):
    if len(sample.ways) == 2:
        return [
            (sample.ways[0], 1),
            (sample.ways[1], 1),
            (sample.ways[0].crossed(sample.ways[1]), -1),
        ]
    return [(sample.ways[0] if sample.ways else Groups(len(sample.y)), 1)]


def multipliers(sample, boot):
    run = boot._findings.source.run
    return ways_of(sample)[-1][0].spread(run.resampler.draw(range(run.total)))


def sandwich(sample, influence):
    sums = [(way.sum(influence), sign) for way, sign in ways_of(sample)]
    return sum(sign * each.T @ each for each, sign in sums)


def refits(sample, estimator, weights, matrix, null):
    """Davidson and MacKinnon's recipe. Gives R b - null and its covariance: the sample's first."""
    (y, x, z), p = sample.whitened(), sample.endogenous
    matrix = np.pad(matrix, [(0, 0), (0, x.shape[1] - matrix.shape[1])])
    if null is None:
        params = k_class(y, x, z, p, estimator)[0]
        null = matrix @ params
    else:
        start, free = np.linalg.pinv(matrix) @ null, linalg.null_space(matrix)
        params = start + free @ k_class(y - x @ start, x @ free, z, x.shape[1], KClass(None))[0]
    u = y - x @ params
    fitted = z @ np.linalg.lstsq(np.c_[z, u], x[:, :p])[0][:-1]
    data = [(y, x)]
    for v in weights:
        drawn = np.c_[fitted + v[:, None] * (x[:, :p] - fitted), x[:, p:]]
        data.append((drawn @ params + v * u, drawn))
    fits = [k_class(*each, z, p, estimator) for each in data]
    gaps = np.array([matrix @ params - null for params, _ in fits])
    return gaps, np.array([sandwich(sample, influence @ matrix.T) for _, influence in fits])


def share(statistics):
    statistics = statistics[~np.isnan(statistics)]
    return np.mean(statistics >= statistics[0] - 1e-8)


def wald(gaps, covariances):
    values = np.vecdot(gaps, np.linalg.solve(covariances, gaps[..., None])[..., 0])
    return np.where(np.linalg.eigvalsh(covariances)[:, 0] > 0, values, np.nan)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(
    ("estimator", "p"), [*zip(ESTIMATORS, [1, 2, 1, 1], strict=True), (KClass(), 2)]
)
@pytest.mark.parametrize(("ways", "levels"), LAYOUTS)
def test_draws_and_tests_are_those_of_refits(estimator, p, ways, levels):
    sample = Sample.draw(p, ways=ways, levels=levels, strength=0.3)
    boot = bootstrap(sample, estimator, Wild(tails="equal"), 59)
    weights, every = multipliers(sample, boot), np.eye(len(boot))
    gaps = refits(sample, estimator, weights[:3], every, None)[0][1:]
    np.testing.assert_allclose(boot.draws[:3] - boot.params, gaps, atol=1e-8)
    for row in every[:1], every[-1:], every[:1] - 2 * every[-1:]:
        null = row @ boot.params + 0.2
        gaps, covariances = refits(sample, estimator, weights, row, null)
        t, test = gaps[:, 0] / np.sqrt(covariances[:, 0, 0]), boot.t_test((row, null))
        assert test.tvalue == pytest.approx(t[0])
        assert test.pvalue == pytest.approx(min(2 * share(t), 2 * share(-t), 1))
        assert boot.t_test((row, null), "less").pvalue == pytest.approx(share(-t))
    rows = every[[0, -1]]
    null = rows @ boot.params + [0.2, -0.1]
    statistics = wald(*refits(sample, estimator, weights, rows, null))
    if np.isnan(statistics[0]):  # a two-way covariance may be indefinite
        with pytest.raises(ValueError, match="not positive definite"):
            boot.wald_test((rows, null))
    else:
        test = boot.wald_test((rows, null))
        assert (test.statistic, test.pvalue) == pytest.approx((statistics[0], share(statistics)))


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize(("ways", "levels"), LAYOUTS)
def test_anderson_rubin_is_that_of_refits(p, ways, levels):
    sample = Sample.draw(p, 2, ways=ways, levels=levels, seed=3)
    boot, (y, x, z) = bootstrap(sample, KClass(), Wild(), 99), sample.whitened()
    errors = left_by(x[:, p:], y - x[:, :p] @ np.full(p, 1.2))
    fits = [k_class(v * errors, z, z, 0, KClass()) for v in [1, *multipliers(sample, boot)]]
    covariances = np.array([sandwich(sample, influence[:, :2]) for _, influence in fits])
    statistics = wald(np.array([params[:2] for params, _ in fits]), covariances)
    test = boot.anderson_rubin(1.2)
    assert (test.statistic, test.pvalue) == pytest.approx((statistics[0], share(statistics)))


def inside(pieces, value):
    return bool(((pieces.lower <= value) & (value <= pieces.upper)).any())


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("ways", [(), (20,)])
@pytest.mark.parametrize("tails", ["equal", "symmetric"])
def test_sets_hold_the_nulls_that_are_not_rejected(seed, ways, tails):
    sample = Sample.draw(excluded=1 + seed % 2, ways=ways, strength=0.1, seed=seed)
    boot = bootstrap(sample, KClass(), Wild(tails=tails), 1999)
    slope, rubin = boot["b0"], boot.anderson_rubin()
    for result, pvalue in (
        (slope, lambda null: slope.test(null).pvalues.item()),
        (rubin, lambda null: boot.anderson_rubin(null).pvalue),
    ):
        pieces = result.conf_set()
        ends = pieces.to_numpy().ravel()
        np.testing.assert_array_equal(result.conf_int().iloc[0], ends[[0, -1]])
        ends = ends[np.isfinite(ends)]
        for null in 0, -1e3, 1e3, *(ends - 1e-6), *(ends + 1e-6):
            assert inside(pieces, null) == (pvalue(null) >= 0.05)


@pytest.mark.parametrize(
    ("weights", "levels", "strength"), [(None, (), 0.6), ("webb", (), 0.1), (None, (40,), 0.2)]
)
def test_shortcuts_change_no_limit(monkeypatch, weights, levels, strength):
    def limits():
        sample = Sample.draw(levels=levels, strength=strength, n=400)
        return bootstrap(sample, KClass(None), Wild(weights), 999)[["b0", "b2"]].conf_set()

    quick = limits()
    monkeypatch.setattr(efficient, "FEWEST_SCREENED", np.inf)
    monkeypatch.setattr(efficient, "LARGEST_KEPT", 0)
    monkeypatch.setattr("bootstats.inference.sets.EXPECTED", 1e6)
    np.testing.assert_allclose(quick, limits(), atol=1e-8)


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize("scheme", [Wild(), Case()])
def test_units_of_measurement_change_nothing(p, unit, scheme):
    sample = Sample.draw(p, ways=(20,))
    model = sample.model(KClass(None, 1))
    scaled = Instrumented(
        model.params * unit,
        model.units,
        sample.x,
        sample.y * unit,
        sample.z / unit,
        sample.root,
        estimator=model.estimator,
    )
    one, other = (results(each, scheme, 199) for each in (model, scaled))
    np.testing.assert_allclose(other.conf_int() / unit, one.conf_int(), atol=1e-6)
    assert other.anderson_rubin(unit).pvalue == one.anderson_rubin(1).pvalue


def test_an_invalid_instrument_empties_the_anderson_rubin_set():
    s = Sample.draw(n=600)
    test = IV2SLS(s.y + 3 * s.z[:, 1], s.x, s.z).fit().bootstrap(None, 499, rng=1).anderson_rubin()
    assert test.conf_set().empty
    assert test.conf_int().isna().all(axis=None)
    assert test.summary().facts["95% Set"] == "empty"


@pytest.fixture
def women(reference):
    frame = reference("nlsw88").assign(const=1.0)
    return frame.dropna(subset=["tenure", "union", "industry"])


def test_boottests_two_stage_figures(women):
    exogenous = ["const", "ttl_exp", "collgrad"]
    fit = IV2SLS(women.wage, women[["tenure", *exogenous]], women[["union", *exogenous]]).fit()
    boot = fit.bootstrap(Wild(adjust=False, tails="equal"), cluster=women.industry, rng=1)
    test, rubin = boot.t_test("tenure = 0"), boot.anderson_rubin()
    assert test.tvalue == pytest.approx(2.6040, abs=5e-5)
    assert test.pvalue == pytest.approx(0.0444, abs=0.001)  # both use all 4,096 patterns
    # boottest does not count the tie with the sample itself, which adds 2 / 4,096 here.
    for limit in 0.1188, 2.21:
        assert boot["tenure"].test(limit).pvalues.item() == pytest.approx(0.05, abs=4 / 4096)
    np.testing.assert_allclose(test.conf_int().iloc[0], [0.1188, 2.21], rtol=0.015)
    assert rubin.statistic**0.5 == pytest.approx(2.4454, abs=5e-5)
    assert rubin.pvalue == pytest.approx(0.030, abs=0.005)  # boottest's are from 999 draws
    np.testing.assert_allclose(rubin.conf_int().iloc[0], [0.0718, 1.26], atol=0.015)


def test_boottests_set_in_two_pieces(women):
    exogenous = ["const", "collgrad", "smsa", "race", "age"]
    x, z = (women[[*own, *exogenous]].to_numpy() for own in (["tenure"], ["union", "married"]))
    ways = (Groups.of(women.industry),)
    sample = Sample(women.wage.to_numpy(), x, z, 1, np.ones(len(x)), ways, ())
    boot = bootstrap(sample, KClass(None, 1), Wild("webb"), 29_999)
    test = boot.t_test("b0 = 0")
    assert test.tvalue == pytest.approx(4.0267, abs=5e-5)
    assert test.pvalue == pytest.approx(0.0267, abs=0.004)
    pieces = test.conf_set()
    np.testing.assert_allclose(pieces, [[-0.8596, -0.3274], [0.3048, 1.252]], atol=0.06)
    assert "not an interval" in str(test.summary())
    np.testing.assert_allclose(np.exp(boot["b0"]).conf_set(), np.exp(pieces), rtol=1e-5)


@pytest.fixture
def frame():
    s = Sample.draw(ways=(20,))
    columns = dict(zip(["x", "const", "a", "b"], s.x.T, strict=True))
    return pd.DataFrame(columns).assign(y=s.y, z=s.z[:, 0], z2=s.z[:, 1], g=s.ways[0].codes)


def two_stage(frame, excluded=("z", "z2")):
    return IV2SLS(frame.y, frame[["const", "x", "a"]], frame[["const", "a", *excluded]]).fit()


@pytest.mark.parametrize("clustered", [False, True])
def test_the_first_stage_f_is_robust(frame, clustered):
    groups = frame.g if clustered else None
    options = {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
    first = sm.OLS(frame.x, frame[["const", "a", "z", "z2"]])
    f = first.fit(**options if clustered else {"cov_type": "HC1"}).f_test("z = 0, z2 = 0").fvalue
    summary = two_stage(frame).bootstrap("case", 99, cluster=groups, rng=1).summary()
    assert summary.facts["First-stage F"] == f"{f:.1f} (x)"
    assert f > 10
    assert "weak" not in str(summary)


def test_weak_instruments_are_said_to_be(frame):
    noise = frame.assign(z=np.random.default_rng(0).normal(size=len(frame)))
    boot = two_stage(noise, ["z"]).bootstrap(None, 499, rng=1)
    assert "instruments are weak for 'x'" in " ".join(boot.summary().notes)
    assert "unbounded" in " ".join(boot.anderson_rubin().summary().notes)
    strong, weak = bootstats.bootstrap([two_stage(frame), two_stage(noise, ["z"])], None, 99, rng=1)
    assert "may then cover too seldom" in " ".join((strong["x"] - weak["x"]).summary().notes)


def test_quantities_get_the_coefficients_own_interval(frame):
    boot = two_stage(frame).bootstrap(None, 499, cluster=frame.g, rng=1)
    own = boot["x"].conf_int()
    np.testing.assert_allclose(boot.marginal_effect("x").conf_int(), own, atol=1e-6)
    gap = boot.simulate({"x": [0, 1]}).first_difference("x")
    np.testing.assert_allclose(gap.conf_int(), own, atol=1e-6)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(gap)).conf_int(), gap.conf_int())


@pytest.mark.parametrize("method", ["wild", "case"])
def test_a_joint_run_gives_hausmans_contrast(frame, method):
    ols = sm.OLS(frame.y, frame[["const", "x", "a"]]).fit()
    two, one = bootstats.bootstrap([two_stage(frame), ols], method, 499, rng=1)
    gap = two["x"] - one["x"]
    alone = [fit.bootstrap(method, 499, rng=1).draws["x"] for fit in (two_stage(frame), ols)]
    np.testing.assert_allclose(gap.draws["x"], alone[0] - alone[1])
    assert np.ptp(gap.conf_int().to_numpy()) == pytest.approx(4 * gap.bse.item(), rel=0.25)


def test_refusals(frame):
    fit, ols = two_stage(frame), sm.OLS(frame.y, frame.x).fit()
    for call, words in [
        (lambda: fit.bootstrap(Wild(adjust=True)), "no leave-one-out form"),
        (lambda: fit.bootstrap("wild", statistic=lambda r: r.params), "method='case'"),
        (lambda: fit.bootstrap(None, 99).binning("x", "a"), "no instruments for"),
        (lambda: ols.bootstrap(Wild(tails="equal")), "needs a fit with instruments"),
        (lambda: ols.bootstrap(None, 99).anderson_rubin(), "one fit with instruments"),
        (lambda: fit.bootstrap(None, 99).anderson_rubin("x"), "null must be"),
        (lambda: fit.bootstrap(None, 99, strata=frame.g % 2).anderson_rubin(), "ignore strata"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()

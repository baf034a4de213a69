"""Batched least squares against statsmodels, on every path that the batch can take."""

import json
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import linalg, stats

from bootstats import BootstrapWarning, Residual
from bootstats.models.linalg import gram


def refit(fit, resample):
    model, rows = fit.model, resample.rows
    endog = model.endog[rows] if resample.endog is None else resample.endog
    weights = model.weights[rows] if type(model) is sm.WLS else np.ones(len(rows))
    weights = weights if resample.weights is None else weights * resample.weights
    with warnings.catch_warnings(action="ignore"):
        return sm.WLS(endog, model.exog[rows], weights).fit().params


def refits(fit, boot):
    return np.array([refit(fit, resample) for resample in boot.resamples()])


def wide_fit(rows, columns, levels=0):
    rng = np.random.default_rng(rows + columns)
    exog = sm.add_constant(rng.normal(size=(rows, columns - 1)) + rng.normal(size=(rows, 1)))
    exog = np.hstack([exog, np.eye(levels + 1)[np.arange(rows) % (levels + 1), 1:]])
    endog = exog @ rng.normal(size=exog.shape[1]) + rng.standard_t(5, rows)
    return sm.WLS(endog, exog, rng.uniform(0.5, 2, rows)).fit()


@pytest.mark.parametrize("method", ["case", "residual", Residual(adjust=False)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("formula", ["y ~ x * z + g", "y ~ x - 1", "y ~ 1"])
def test_replicates_equal_refits(data, method, weighted, formula):
    fit = (smf.wls(formula, data, weights=data.w) if weighted else smf.ols(formula, data)).fit()
    boot = fit.bootstrap(method, 30, rng=1)
    np.testing.assert_allclose(boot.draws, refits(fit, boot), rtol=0, atol=1e-10)
    pd.testing.assert_series_equal(boot.params, fit.params, check_exact=True)


@pytest.mark.parametrize("stored", [True, False])
@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize(
    "shape",
    [(9000, 4), (600, 25), (90, 25), (900, 140), (900, 4, 30), (600, 1, 15)],
    ids=["long", "single precision", "weak pivots", "gathered", "absorbed", "dummies alone"],
)
def test_every_shape_equals_refits(shape, clustered, stored, monkeypatch):
    monkeypatch.setattr(gram, "LARGEST_TABLE", gram.LARGEST_TABLE * stored)
    fit = wide_fit(*shape)
    cluster = np.arange(shape[0]) // 2 if clustered else None
    boot = fit.bootstrap("case", 6, cluster=cluster, rng=2)
    np.testing.assert_allclose(boot.draws, refits(fit, boot), rtol=0, atol=1e-9)


def test_textbook_residuals_are_the_fit_s_own_centred(data):
    fit = smf.ols("y ~ x - 1", data).fit()
    resample = next(fit.bootstrap(Residual(adjust=False), 2, rng=1).resamples())
    errors = resample.endog - fit.fittedvalues.to_numpy()
    centred = (fit.resid - fit.resid.mean()).to_numpy()
    assert abs(fit.resid.mean()) > 0.5
    assert np.abs(errors[:, None] - centred).min(axis=1).max() < 1e-12


@pytest.mark.parametrize("adjust", [True, False])
def test_residual_errors_follow_theory(data, adjust):
    fit = smf.ols("y ~ x * z + g", data.head(20)).fit()
    pool = fit.resid / np.sqrt(1 - adjust * fit.get_influence().hat_matrix_diag)
    expected = np.sqrt(np.diag(fit.normalized_cov_params) * pool.var(ddof=0))
    boot = fit.bootstrap(Residual(adjust=adjust), 100_000, rng=1)
    np.testing.assert_allclose(boot.bse, expected, rtol=0.01)


@pytest.mark.parametrize("rows", [15, 120])
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC3", "HAC", "cluster"])
def test_parametric_intervals_reproduce_the_fit(data, cov_type, rows):
    data = data.head(rows)
    options = {"HAC": {"maxlags": 2}, "cluster": {"groups": data.cl}}.get(cov_type)
    fit = smf.ols("y ~ x + z", data).fit(cov_type=cov_type, cov_kwds=options, use_t=rows < 100)
    boot = fit.bootstrap("parametric", 200_000, rng=1)
    assert ((boot.conf_int() - fit.conf_int()).abs().max(axis=1) < 0.035 * fit.bse).all()
    scale = np.outer(fit.bse, fit.bse)
    np.testing.assert_allclose(boot.cov_params() / scale, fit.cov_params() / scale, atol=0.01)
    np.testing.assert_allclose(boot.pvalues, fit.pvalues, atol=0.005)


def test_intervals_follow_their_definitions(data):
    fit = smf.ols("y ~ x + z", data.head(25)).fit()
    boot = fit.bootstrap(rng=1)
    draws, params = boot.draws.to_numpy(), fit.params.to_numpy()[:, None]
    tail = stats.norm.cdf(-np.sqrt(25 / 22) * stats.t.ppf(0.975, 22))
    percentile = np.quantile(draws, [0.025, 0.975], axis=0).T
    expected = {
        "expanded": np.quantile(draws, [tail, 1 - tail], axis=0).T,
        "percentile": percentile,
        "basic": 2 * params - percentile[:, ::-1],
        "normal": params + np.outer(draws.std(axis=0, ddof=1), stats.norm.ppf([0.025, 0.975])),
    }
    for method, limits in expected.items():
        np.testing.assert_allclose(boot.conf_int(method=method), limits, rtol=1e-10)
    np.testing.assert_allclose(boot.bias, draws.mean(axis=0) - fit.params)
    np.testing.assert_allclose(boot.cov_params(), np.cov(draws.T))
    assert draws.shape == (9999, 3)
    assert list(boot.conf_int().columns) == [0, 1]


def digits(values, certified):
    return min(-np.log10(np.abs(values / certified - 1).max() + 1e-300), 15)


@pytest.mark.parametrize("name", ["longley", "filip", *(f"wampler{i}" for i in range(1, 6))])
def test_nist_sets_keep_their_digits(name, reference, reference_folder):
    table = reference(f"nist_{name}")
    certified = json.loads((reference_folder / "nist_certified.json").read_text())[name]
    truth = np.array(certified["params"], float)
    exog = table.drop(columns="y").to_numpy(float)
    exog = sm.add_constant(exog) if name == "longley" else exog ** np.arange(len(truth))
    with warnings.catch_warnings(action="ignore"):
        fit = sm.OLS(table.y.to_numpy(float), exog).fit(method="qr")
    boot = fit.bootstrap("residual", 20, rng=1)
    # Our own factorisation, not the inherited estimate, must solve the certified problem.
    ours = boot._findings.source.run.model.solution()
    assert digits(ours, truth) >= digits(fit.params, truth) - 1
    assert digits(boot.params.to_numpy(), truth) == digits(fit.params, truth)
    for draw, resample in zip(boot.draws.to_numpy(), boot.resamples(), strict=True):
        with warnings.catch_warnings(action="ignore"):
            again = sm.OLS(resample.endog, exog).fit(method="qr").params
        allowed = 10 ** (1 - digits(fit.params, truth)) * np.abs(truth) + 1e-9 * boot.bse.to_numpy()
        assert (np.abs(draw - again) <= 2 * allowed).all()


def test_a_fit_that_the_default_solver_got_wrong_is_refused(reference):
    table = reference("nist_filip")
    with warnings.catch_warnings(action="ignore"):
        fit = sm.OLS(table.y, table.x.to_numpy()[:, None] ** np.arange(11)).fit()
    with pytest.raises(ValueError, match="method='qr'"):
        fit.bootstrap()


@pytest.mark.parametrize("levels", [3, 20], ids=["dense", "absorbed"])
@pytest.mark.parametrize("rare", [0, 2], ids=["reference", "other"])
def test_a_lost_level_is_judged_for_each_quantity(levels, rare):
    rng, n = np.random.default_rng(3), 40 * levels
    common = np.delete(np.arange(levels), rare)
    frame = pd.DataFrame(
        {"k": np.r_[rare, rare, np.resize(common, n - 2)], "x": rng.normal(size=n)}
    )
    frame["y"] = frame.x + frame.k + rng.normal(size=n)
    fit = smf.ols("y ~ x + C(k)", frame).fit()
    with pytest.warns(BootstrapWarning, match="not identified") as caught:
        boot = fit.bootstrap("case", 100, rng=1)
    lost = np.array([(resample.rows >= 2).all() for resample in boot.resamples()])
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert f"{lost.sum()} of 100 replicates" in " ".join(boot.summary().notes)

    affected = np.array([n != "x" if rare == 0 else n == "C(k)[T.2]" for n in fit.params.index])
    expected = np.where(np.outer(lost, affected), np.nan, refits(fit, boot))
    np.testing.assert_allclose(boot.draws, expected, atol=1e-10)
    assert lost.sum() > 5
    assert boot.simulate({"k": 1}).draws.notna().all().all()
    with pytest.warns(BootstrapWarning):
        np.testing.assert_array_equal(boot.simulate({"k": rare}).draws.iloc[:, 0].isna(), lost)


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
@pytest.mark.parametrize("method", ["case", "residual", "parametric", "wild"])
def test_a_collinear_fit_reports_only_what_is_estimable(data, method):
    fit = smf.ols("y ~ z + x + twice", data.assign(twice=2 * data.x)).fit()
    with pytest.warns(BootstrapWarning, match="collinear"):
        boot = fit.bootstrap(method, rng=1)
    plain = smf.ols("y ~ z + x", data).fit().bootstrap(method, rng=1)
    assert boot.summary_frame().loc[["x", "twice"]].isna().all().all()
    np.testing.assert_allclose(boot.bse[:2], plain.bse[:2], rtol=0.03)
    total = boot.t_test("x + 2 * twice = 0")
    assert total.params.iloc[0] == pytest.approx(plain.params["x"])
    assert total.bse.iloc[0] == pytest.approx(plain.bse["x"], rel=0.03)


@pytest.mark.parametrize("method", ["case", "residual", "parametric", "wild"])
def test_rows_with_zero_weight_do_not_count(data, method):
    weights = data.w.where(data.index % 4 > 0, 0)
    with warnings.catch_warnings(action="ignore"):
        fit = smf.wls("y ~ x", data, weights=weights).fit()
    without = smf.wls("y ~ x", data[weights > 0], weights=weights[weights > 0]).fit()
    boot, expected = (each.bootstrap(method, 999, rng=1) for each in (fit, without))
    np.testing.assert_allclose(boot.summary_frame(), expected.summary_frame(), atol=1e-9)
    assert boot.nobs == 90


def test_resamples_name_rows_of_the_fit_s_own_design(data):
    with warnings.catch_warnings(action="ignore"):
        fit = smf.wls("y ~ x", data, weights=data.w.where(data.index > 9, 0)).fit()
    boot = fit.bootstrap("case", 5, rng=1)
    np.testing.assert_allclose(boot.draws, refits(fit, boot))


@pytest.mark.parametrize("method", ["case", "residual", "wild", "block", "bayesian"])
def test_memory_does_not_grow_with_rows_times_resamples(method):
    fit, peaks = wide_fit(4000, 3), []
    for count in (1024, 10240):
        tracemalloc.start()
        fit.bootstrap(method, count, rng=1, n_jobs=1).conf_int()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 4000 * 9216 / 10  # a tenth of a byte for each added cell


@pytest.mark.filterwarnings("ignore::bootstats.BootstrapWarning")
@pytest.mark.parametrize("cluster", [None, "a"])
@pytest.mark.parametrize("start", ["", "0 + "])
def test_several_factors_are_solved_by_their_codes(cluster, start):
    rng = np.random.default_rng(0)
    d = pd.DataFrame(rng.normal(size=(700, 3)), columns=["x", "y", "w"])
    d["a"], d["b"], d["c"] = (rng.integers(0, size, 700) for size in (90, 85, 12))
    fit = smf.wls(f"y ~ {start}C(a) + C(b) + C(c) + x", d, weights=np.exp(d.w)).fit()
    boot, model = fit.bootstrap("case", 5, cluster=cluster, rng=1), fit.model
    assert boot._findings.source.run.model._recoded is not None
    for (rows, *_), draw in zip(boot.resamples(), boot.draws.to_numpy(), strict=True):
        root = np.sqrt(np.asarray(model.weights)[rows])
        exog = model.exog[rows] * root[:, None]
        params = np.linalg.lstsq(exog, model.endog[rows] * root, 1e-10)[0]
        identified = np.abs(linalg.null_space(exog, 1e-10)).sum(axis=1) < 1e-8
        assert identified[-1]
        assert_allclose(draw, np.where(identified, params, np.nan), 1e-8, 1e-9)

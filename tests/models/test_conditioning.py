"""Extreme values and degenerate designs cost no accuracy."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from samples import sample

from bootstats import BootstrapWarning
from bootstats.models.linalg.basis import Basis


@pytest.mark.filterwarnings("ignore::bootstats.BootstrapWarning")
@pytest.mark.parametrize("weight", [1, 1e-6])
def test_poisson_replicates_survive_a_wild_value_and_tiny_weights(data, weight):
    data.loc[(data.c == 2).idxmax(), "z"] = 999_999_999
    family, weights = sm.families.Poisson(), np.full(len(data), weight)
    fit = smf.glm("c ~ x + z", data, family=family, var_weights=weights).fit(tol=1e-14)
    boot = fit.bootstrap(n_resamples=20, rng=1)
    for draw, (rows, *_) in zip(boot.draws.to_numpy(), boot.resamples(), strict=True):
        again = sm.GLM(fit.model.endog[rows], fit.model.exog[rows], family).fit(tol=1e-12)
        np.testing.assert_allclose(draw, again.params, atol=1e-6)


@pytest.mark.parametrize("method", ["case", "residual", "parametric", "wild", "block", "bayesian"])
def test_a_perfect_fit_has_no_error(method):
    frame = sample().assign(y=lambda f: 2 + 0.3 * f.x)
    table = smf.ols("y ~ x + age", frame).fit().bootstrap(method, 999, rng=1).summary_frame()
    np.testing.assert_allclose(
        table[["estimate", "lower", "upper"]].T, [[2, 0.3, 0]] * 3, atol=1e-14
    )
    assert table.std_err.tolist() == [0, 0, 0]
    assert table.pvalue.tolist() == [0.002, 0.002, 1]


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
def test_a_constant_column_is_not_told_from_the_intercept():
    frame = sample().assign(k=5.0)
    with pytest.warns(BootstrapWarning, match="do not identify 'Intercept', 'k'"):
        boot = smf.ols("y ~ x + k", frame).fit().bootstrap(rng=1)
    plain = smf.ols("y ~ x", frame).fit().bootstrap(rng=1)
    np.testing.assert_allclose(boot.simulate({"x": 1}).draws, plain.simulate({"x": 1}).draws)


@pytest.mark.parametrize("method", ["case", "residual", "parametric", "wild"])
def test_an_outcome_near_1e12_keeps_its_errors(method):
    frame = sample()
    near, far = (
        smf.ols("y ~ x", frame.assign(y=frame.y + level)).fit().bootstrap(method, rng=1)
        for level in (0, 1e12)
    )
    np.testing.assert_allclose(far.bse, near.bse, rtol=2e-3)
    np.testing.assert_allclose(far["x"].conf_int(), near["x"].conf_int(), atol=2e-3)


def test_a_missing_value_code_in_a_regressor():
    """One row holds nearly all of its column, and resamples without it must be exact."""
    frame = sample()
    frame.loc[0, "x"] = 999_999_999
    fit = smf.ols("y ~ x + age", frame).fit()
    with pytest.warns(BootstrapWarning):
        boot = fit.bootstrap("case", 30, rng=1)
    for draw, resample in zip(boot.draws.to_numpy(), boot.resamples(), strict=True):
        again = np.linalg.lstsq(fit.model.exog[resample.rows], fit.model.endog[resample.rows])[0]
        np.testing.assert_allclose(draw, again, rtol=1e-5, atol=1e-14)


@pytest.mark.parametrize("mean", [0, 30, 3000])
def test_a_tall_basis_is_that_of_qr(mean):
    exog = np.random.default_rng(0).normal(mean, [1, 1, 2, 5, 1], (9000, 5))
    exog[:, 0] = 1
    basis, (q, r) = Basis.of(exog), np.linalg.qr(exog)
    np.testing.assert_allclose(basis.q.T @ basis.q, np.eye(5), atol=1e-13)
    np.testing.assert_allclose(basis.q, q, atol=1e-11)
    np.testing.assert_allclose(basis.axes, np.linalg.inv(r), 1e-7, 1e-13)

"""Case resampling of fits with instruments."""

import pickle

import numpy as np
import pandas as pd
import pytest
from instrumented import ESTIMATORS, Sample, k_class
from statsmodels.sandbox.regression.gmm import IV2SLS

from bootstats.models.instruments import KClass


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("endogenous", [1, 2])
@pytest.mark.parametrize(("ways", "levels"), [((), ()), ((12,), ()), ((12,), (5, 4)), ((), (6,))])
def test_replicates_are_refits(estimator, endogenous, ways, levels):
    sample = Sample.draw(endogenous, ways=ways, levels=levels)
    model = pickle.loads(pickle.dumps(sample.model(estimator)))
    groups, width = model.units.groups, sample.x.shape[1]
    counts = np.random.default_rng(1).multinomial(
        groups.count, [1 / groups.count] * groups.count, 4
    )
    assert model.gap() < 1e-8
    for weights, params in zip(counts, model.fit_weights(counts).params, strict=True):
        rows = np.arange(len(sample.y)).repeat(groups.spread(weights))
        expected = k_class(*sample.whitened(rows), endogenous, estimator)[0]
        np.testing.assert_allclose(params[:width], expected[:width], atol=1e-8)


def test_draws_and_statistics_are_statsmodels_own():
    s = Sample.draw()
    fit = IV2SLS(s.y, s.x, s.z).fit()
    boot = fit.bootstrap("case", 20, rng=1)
    refits = [IV2SLS(s.y[r], s.x[r], s.z[r]).fit() for r, *_ in boot.resamples()]
    np.testing.assert_allclose(boot.draws, [each.params for each in refits], atol=1e-9)
    errors = fit.bootstrap(n_resamples=20, statistic=lambda r: r.bse, rng=1, n_jobs=1)
    np.testing.assert_allclose(errors.draws, [each.bse for each in refits], atol=1e-9)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_the_jackknife_is_near_leaving_rows_out(estimator):
    sample = Sample.draw(n=600)
    model = sample.model(estimator)
    exact = model.fit_weights(1 - np.eye(600)).params - model.params
    ours = model.jackknife(slice(None)) @ model.axes.T
    np.testing.assert_allclose(ours.std(axis=0), exact.std(axis=0), rtol=0.03)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_resample_without_the_instrument_has_no_estimate():
    s = Sample.draw(excluded=1)
    s.z[:, 0] = np.arange(160) < 2
    boot = IV2SLS(s.y, s.x, s.z).fit().bootstrap("case", 60, rng=1)
    lacking = [rows.min() >= 2 for rows, *_ in boot.resamples()]
    assert any(lacking)
    assert boot.draws.iloc[:, 0].isna().tolist() == lacking


def test_regressors_whose_first_stage_errors_are_collinear():
    s = Sample.draw(2)
    s.x[:, 1] = s.z[:, 1] - s.x[:, 0]  # as experience is age less schooling
    assert s.model(KClass(None)).gap() < 1e-8


def test_no_exogenous_regressor():
    s = Sample.draw()
    boot = IV2SLS(s.y, s.x[:, :1], s.z).fit().bootstrap("case", 5, rng=1)
    r = next(boot.resamples()).rows
    assert boot.draws.iloc[0, 0] == pytest.approx(
        IV2SLS(s.y[r], s.x[r, :1], s.z[r]).fit().params[0]
    )


def test_refusals():
    s = Sample.draw()
    x = pd.DataFrame(s.x, columns=["x", "const", "a", "b"])
    with pytest.raises(ValueError, match="needs a least-squares fit"):
        IV2SLS(s.y, x, s.z).fit().bootstrap("residual")
    with pytest.raises(ValueError, match="this is least squares"):
        IV2SLS(s.y, x, x).fit().bootstrap()

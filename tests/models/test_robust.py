"""Batched robust regressions against statsmodels' refits of the same resamples."""

import numpy as np
import pytest
import statsmodels.api as sm
from statsmodels.robust import norms
from statsmodels.robust.scale import HuberScale

import bootstats
from bootstats.models.refit import Refit

pytestmark = pytest.mark.filterwarnings("ignore:::statsmodels", "ignore:.*replicates are left out")

NORMS = [
    norms.HuberT(),
    norms.TukeyBiweight(3.5),
    norms.Hampel(),
    norms.AndrewWave(),
    norms.RamsayE(),
    norms.TrimmedMean(),
    norms.LeastSquares(),
    norms.MQuantileNorm(0.3, norms.HuberT()),
]


def sample(rows=121, unit=1.0):
    rng = np.random.default_rng(rows)
    exog = sm.add_constant(rng.normal(size=(rows, 2)))
    errors = rng.standard_t(3, rows) + 6 * (rng.random(rows) < 0.1)
    return unit * (exog.sum(axis=1) + errors), exog


def assert_refits(y, exog, norm=None, cluster=None, columns=slice(None), draws=12, **options):
    def fit(rows):
        return sm.RLM(y[rows], exog[rows], M=norm).fit(maxiter=1000, **options)

    full = fit(slice(None))
    boot = bootstats.bootstrap(full, n_resamples=draws, cluster=cluster, rng=1)
    refits = [fit(each.rows) for each in boot.resamples()]
    expected = np.array([each.params for each in refits])
    for params, refit in zip(expected, refits, strict=True):
        # In tiny units, rounding alone can keep a settled fit from meeting the tolerance.
        moving = np.abs(params - refit.fit_history["params"][-2]) > 1e-9 * full.bse
        collapsed = refit.scale < 1e-9 * full.scale
        if refit.fit_history["iteration"] == 1000 and (moving.any() or collapsed):
            params[:] = np.nan
    ours, theirs = ((x - full.params) / full.bse for x in (np.asarray(boot.draws), expected))
    np.testing.assert_allclose(ours[:, columns], theirs[:, columns], rtol=0, atol=1e-5)


@pytest.fixture
def batched(monkeypatch):
    """Fail if a replicate is handed to statsmodels."""
    monkeypatch.setattr(Refit, "fit_counts", lambda *_: pytest.fail("refitted"))


@pytest.mark.parametrize("norm", NORMS, ids=lambda norm: type(norm).__name__)
@pytest.mark.parametrize("options", [{}, {"update_scale": False}, {"scale_est": HuberScale()}])
@pytest.mark.parametrize("clustered", [False, True])
def test_norms_and_scales(batched, norm, options, clustered):
    cluster = np.sqrt(4 * np.arange(121)).astype(int) if clustered else None
    assert_refits(*sample(), norm, cluster, draws=6, **options)


@pytest.mark.parametrize("norm", NORMS[:2], ids=lambda norm: type(norm).__name__)
@pytest.mark.parametrize("conv", ["dev", "coefs", "sresid", "weights"])
@pytest.mark.parametrize("unit", [1e-7, 1e-2, 30, 1e4, 1e7])
def test_replicates_stop_where_statsmodels_does(batched, norm, conv, unit):
    assert_refits(*sample(120, unit), norm, draws=6, conv=conv)


def test_a_redescending_norm_finds_the_optimum_nearest_each_least_squares():
    y, exog = sample(40)
    exog[:4, 1], y[:4] = 6, -6
    assert_refits(y, exog, norms.TukeyBiweight(), draws=60)


@pytest.mark.parametrize("norm", NORMS[:2], ids=lambda norm: type(norm).__name__)
def test_rare_levels_that_are_lost_or_get_no_weight(norm):
    y, exog = sample()
    level = np.minimum(np.arange(len(y)) // 3, 12)
    y[:3] += [-40, 0, 40]
    exog = np.column_stack([exog, level[:, None] == np.arange(12)])
    assert_refits(y, exog, norm, columns=slice(3), draws=30)


def test_tied_outcomes_whose_scale_can_collapse():
    rng = np.random.default_rng(2)
    exog = sm.add_constant(np.arange(60) % 2)
    y = rng.permutation(np.repeat([0.0, 1, 2, 3, 5], [6, 30, 14, 6, 4]))
    assert_refits(y, exog, draws=40)


@pytest.mark.parametrize("column", [0, 1])
def test_a_missing_value_code(column):
    y, exog = sample()
    (y, exog[:, 1])[column][0] = 99_999_999
    assert_refits(y, exog, columns=[0, 2])


@pytest.mark.skipif(sm.__version__ < "0.15", reason="start_scale is new in 0.15")
def test_a_given_scale(batched):
    assert_refits(*sample(), start_scale=2.0, update_scale=False)


def test_a_users_norm_sees_one_resample_at_a_time():
    class Relative(norms.HuberT):
        def weights(self, z):
            return super().weights(z / z.std())

    assert_refits(*sample(), Relative(), draws=3)


@pytest.mark.skipif(sm.__version__ < "0.15", reason="scale functions are new in 0.15")
@pytest.mark.parametrize("update_scale", [True, False])
def test_a_users_scale(update_scale):
    def scale(model, residuals):
        return np.abs(residuals).mean()

    assert_refits(*sample(), draws=3, scale_est=scale, update_scale=update_scale)


@pytest.mark.parametrize("dtype", [np.float32, int])
@pytest.mark.parametrize("update_scale", [True, False])
def test_any_dtype_gives_the_same_replicates(dtype, update_scale):
    y, exog = (np.rint(4 * each) for each in sample())
    fits = (sm.RLM(y.astype(kind), exog.astype(kind)) for kind in (float, dtype))
    clean, messy = (
        bootstats.bootstrap(each.fit(update_scale=update_scale), n_resamples=9, rng=1).draws
        for each in fits
    )
    np.testing.assert_allclose(messy, clean, atol=1e-5)

"""The shortcuts of Newton's method change no replicate. Most apply only to large batches."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import special, stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

import bootstats
from bootstats.models import normal

MODELS = {
    "logit": ("binary", sm.Logit),
    "probit": ("binary", sm.Probit),
    "nb2": ("count", sm.NegativeBinomial),
    "nb1": ("count", lambda y, x: sm.NegativeBinomial(y, x, "nb1")),
    "multinomial": ("grade", sm.MNLogit),
    "ordered logit": ("grade", lambda y, x: OrderedModel(y, x[:, 1:], distr="logit")),
    "ordered probit": ("grade", lambda y, x: OrderedModel(y, x[:, 1:], distr="probit")),
}


@pytest.mark.parametrize("rows", [500, 4000])  # with new curvature, and with bent steps instead
@pytest.mark.parametrize("name", MODELS)
def test_a_large_batch_equals_refits(name, rows):
    rng = np.random.default_rng(rows)
    exog = np.column_stack([np.ones(rows), rng.normal(size=rows), np.arange(rows) < 80])
    latent = exog @ [0, 1, 0.3] + rng.logistic(size=rows)
    outcomes = {
        "binary": (latent > 0) * 1,
        "grade": np.digitize(latent, [-1, 0, 1]),
        "count": rng.poisson(np.exp(exog @ [1, 0.5, 0.3]) * rng.gamma(2, 0.5, rows)),
    }
    kind, build = MODELS[name]
    fit = build(outcomes[kind], exog).fit(method="bfgs", maxiter=500, disp=0)
    boot = bootstats.bootstrap(fit, method="case", n_resamples=50, rng=1)
    for draw, resample in zip(np.asarray(boot.draws)[:2], boot.resamples(), strict=False):
        model = build(outcomes[kind][resample.rows], exog[resample.rows])
        refit = model.fit(np.ravel(fit.params, "F"), method="newton", disp=0)
        np.testing.assert_allclose(draw, np.ravel(refit.params, "F"), rtol=0, atol=1e-6)


def test_the_normal_tables_agree_with_scipy():
    x = np.random.default_rng(1).uniform(-8, 8, 10_000)
    mills = np.exp(stats.norm.logpdf(x) - special.log_ndtr(x))
    for ours, theirs in ((normal.below, special.ndtr(x)), (normal.mills, mills)):
        np.testing.assert_allclose(ours(x), theirs, rtol=0, atol=1e-10)
        np.testing.assert_allclose(ours(x), theirs, rtol=1e-7)
        np.testing.assert_allclose(ours(x.astype(np.float32)), theirs, rtol=1e-5)


def test_the_normal_tables_take_infinity_and_pass_on_nan():
    with np.errstate(invalid="ignore"):
        found = normal.below(np.array([-np.inf, np.inf, np.nan]))
    np.testing.assert_allclose(found, [0, 1, np.nan], atol=1e-200)

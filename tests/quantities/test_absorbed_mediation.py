"""Mediation beside absorbed effects, against the same models with dummies."""

import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from panel_data import panel

from bootstats import bootstrap, mediation

pf = pytest.importorskip("pyfixest", reason="needs the extra 'pyfixest'")

DATA = panel().dropna().query("unit != 3").reset_index(drop=True)
DATA["high"] = 1 * (DATA.z > 0)
DATA["y"] += 3 * DATA.high * DATA.d  # so that the mediator's level matters
DUMMIES = " + C(unit) + C(year)"


@pytest.mark.parametrize(
    ("method", "outcome"), [("case", "y"), ("wild", "y"), ("bayesian", "y"), ("case", "events")]
)
def test_the_effects_noise_is_that_of_dummies(method, outcome):
    first, second = "d ~ high + x", f"{outcome} ~ high * d + x"
    absorbing, plain = (pf.feols, smf.ols) if outcome == "y" else (pf.fepois, smf.poisson)
    ours = [pf.feols(f"{first} | unit + year", DATA), absorbing(f"{second} | unit + year", DATA)]
    theirs = [smf.ols(first + DUMMIES, DATA).fit(), plain(second + DUMMIES, DATA).fit(disp=0)]
    runs = (bootstrap(f, method, cluster="state", n_resamples=199, rng=1) for f in (ours, theirs))
    ours, theirs = (mediation(*run, "high", "d")[["indirect", "direct", "total"]] for run in runs)
    assert_allclose(ours.params, theirs.params, rtol=1e-5)
    assert_allclose(ours.bse, theirs.bse, rtol=0.01, equal_nan=False)
    assert_allclose(
        ours.conf_int(), theirs.conf_int(), atol=0.1 * theirs.bse.min(), equal_nan=False
    )

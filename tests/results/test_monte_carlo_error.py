"""The Monte Carlo error of limits that come from a search over nulls."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.sandbox.regression.gmm import IV2SLS

from bootstats import Wild


@pytest.mark.parametrize("method", [Wild(), Wild(tails="equal")])
def test_with_instruments_it_is_the_spread_from_seed_to_seed(method):
    z, shared, noise = np.random.default_rng(3).normal(size=(3, 80))
    x, ones = z + shared, np.ones(80)
    fit = IV2SLS(x + shared + noise, np.c_[ones, x], np.c_[ones, z]).fit()
    runs = [fit.bootstrap(method, 999, rng=seed)["x1"] for seed in range(60)]
    seen = np.std([run.conf_int() for run in runs], axis=0, ddof=1)
    claimed = np.mean([run.monte_carlo_error()[["lower", "upper"]] for run in runs[:15]], axis=0)
    assert_allclose(claimed, seen, rtol=0.25)

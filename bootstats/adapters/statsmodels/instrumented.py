"""The reader of statsmodels' IV2SLS."""

from dataclasses import replace
from functools import partial

import numpy as np
from statsmodels.sandbox.regression.gmm import IV2SLS

from bootstats.adapters.description import FullDescription
from bootstats.adapters.statsmodels.attributes import floats
from bootstats.adapters.statsmodels.estimator import Estimator
from bootstats.adapters.statsmodels.given import Given
from bootstats.models.instruments import Instrumented


def read_two_stage(given: Given) -> FullDescription:
    endog, instruments = floats(given.model.endog), floats(given.model.instrument)
    if len(instruments) != len(endog) or not np.isfinite(instruments).all():
        raise ValueError(
            f"The instruments must be finite and have the fit's {len(endog):,} rows; got "
            f"{np.isfinite(instruments).all(axis=1).sum():,} such rows. Drop the rows with a "
            "missing value from all three arrays, and refit."
        )
    fitted = given.describe(
        partial(Instrumented, endog=endog, instruments=instruments),
        Estimator(IV2SLS, endog, {"instrument": instruments}),
        absorbed=len(endog) - given.model.exog.shape[1] - given.result.df_resid,
    )
    if (reported := fitted.model.reported) and not reported.is_classical:
        flaw = "statsmodels builds IV2SLS's robust one from the regressors, not their fitted values"
        fitted.model.reported = replace(reported, flaw=flaw)
    return replace(fitted, estimator=replace(fitted.estimator, covariance={}))  # fit() takes none

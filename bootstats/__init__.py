"""Fast bootstrap and Clarify-style simulation for statsmodels.

Importing this package gives fitted results a `.bootstrap()` method.
"""

from bootstats.api import attach, bootstrap, pool
from bootstats.core.checks import BootstrapWarning
from bootstats.quantities.simulation.scenarios import Quantile, Shift
from bootstats.resampling.schemes import Block, Residual, Wild
from bootstats.resampling.schemes.replicates import Replicates
from bootstats.results.anderson_rubin import AndersonRubin
from bootstats.results.binning import BinnedEffects
from bootstats.results.cluster_influence import ClusterInfluence
from bootstats.results.coefficients import BootstrapResults
from bootstats.results.combining import concat, mediation
from bootstats.results.estimates import Estimates
from bootstats.results.event_study import EventStudy
from bootstats.results.hypotheses import TTest
from bootstats.results.plots.plotted import plot, plot_data
from bootstats.results.wald_test import WaldTest

__version__ = "0.1.0"
__all__ = [
    "AndersonRubin",
    "BinnedEffects",
    "Block",
    "BootstrapResults",
    "BootstrapWarning",
    "ClusterInfluence",
    "Estimates",
    "EventStudy",
    "Quantile",
    "Replicates",
    "Residual",
    "Shift",
    "TTest",
    "WaldTest",
    "Wild",
    "bootstrap",
    "concat",
    "mediation",
    "plot",
    "plot_data",
    "pool",
]

attach()
del attach

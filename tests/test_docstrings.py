"""Every example in a docstring runs, on one small fit that they all assume."""

import doctest
import importlib
import inspect
import pkgutil

import numpy as np
import statsmodels.api as sm
import statsmodels.formula.api as smf

import bootstats


def test_docstring_examples():
    states = sm.datasets.statecrime.load_pandas().data.drop("District of Columbia")
    fit = smf.ols("murder ~ poverty * urban", states).fit()
    names = {name: getattr(bootstats, name) for name in bootstats.__all__}
    names.update(np=np, sm=sm, smf=smf, bootstats=bootstats, fit=fit, boot=fit.bootstrap(rng=1))
    results = [
        doctest.testmod(importlib.import_module(module.name), extraglobs=names)
        for module in pkgutil.walk_packages(bootstats.__path__, "bootstats.")
    ]
    assert sum(result.attempted for result in results) > 20
    assert sum(result.failed for result in results) == 0


def test_each_public_name_has_an_example():
    assert [
        name for name in bootstats.__all__ if ">>>" not in getattr(bootstats, name).__doc__
    ] == []


def test_each_member_of_a_result_has_a_docstring():
    """The API reference silently leaves out one that has none."""
    kinds = [bootstats.Estimates, *bootstats.Estimates.__subclasses__()]
    members = [(kind, name) for kind in kinds for name in dir(kind) if not name.startswith("_")]
    assert [member for member in members if not inspect.getdoc(getattr(*member))] == []

"""The resampling schemes, and the choice among them."""

from typing import Literal

from bootstats.core import listing, unknown
from bootstats.models.base import Model, Regression
from bootstats.models.instruments import Instrumented
from bootstats.models.working import SingleIndex
from bootstats.resampling.schemes.base import Scheme
from bootstats.resampling.schemes.bayesian import Bayesian
from bootstats.resampling.schemes.block import Block
from bootstats.resampling.schemes.case import Case
from bootstats.resampling.schemes.parametric import Parametric
from bootstats.resampling.schemes.residual import Residual
from bootstats.resampling.schemes.trials import Trials, too_few_rows
from bootstats.resampling.schemes.wild import Wild

SchemeName = Literal["case", "residual", "parametric", "wild", "block", "bayesian", "trials"]

# In the order of preference, when the fit decides.
_ALL = (Case(), Block(), Residual(), Wild(), Bayesian(), Parametric(), Trials())
SCHEMES: dict[str, Scheme] = {scheme.name: scheme for scheme in _ALL}


def choose(method: str | Scheme | None, model: Model) -> Scheme:
    """The scheme asked for or, with none, the one that follows from the fit."""
    allowed = [name for name, scheme in SCHEMES.items() if scheme.objection(model) is None]
    if method is None:
        # For a likelihood with one cluster variable, refits cover as well as scores do.
        if len(model.units.clusters) > isinstance(model, SingleIndex) and "wild" in allowed:
            method = "wild"
        elif isinstance(model, Instrumented) and "wild" in allowed:
            method = "wild"  # no other keeps its level when the instruments are weak
        elif "trials" in allowed and too_few_rows(model):
            method = "trials"
        else:  # a model that we cannot refit gets draws only when the user asks for them
            method = allowed[0] if allowed and isinstance(model, Regression) else "case"
    if isinstance(method, type) and issubclass(method, Scheme):
        method = method()
    if not isinstance(method, Scheme):
        if not isinstance(method, str) or method not in SCHEMES:
            raise ValueError(unknown("method", method, SCHEMES))
        method = SCHEMES[method]
    if reason := method.objection(model):
        remedy = f"Use method={listing(allowed).replace(', ', ' or ')}." if allowed else NO_METHOD
        raise ValueError(f"method={method.name!r} {reason}. {remedy} {model.why_no_refits}".strip())
    return method


NO_METHOD = (
    "No method suits this model. Simplify it, or put the clusters in the fit's cov_type, leave out "
    "cluster= and strata=, and use method='parametric'."
)

"""A pyfixest formula as a recipe, with its `i()` terms, and the raw design that it gives."""

import ast
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bootstats.adapters.design.formulas import (
    Choices,
    Formula,
    forgotten_names,
    formulaic_factor,
    parse,
    read_recipe,
)
from bootstats.adapters.design.recipe import Columns, Factor, level_codes
from bootstats.adapters.design.rows import as_series
from bootstats.adapters.design.verify import ROUNDING
from bootstats.core import Array

DEMEANING = 1e-4  # the relative error that pyfixest's iterations may leave


def read_formula(fit: Any, columns: list[str], names: Collection[Hashable]) -> Formula:
    spec = fit._model_spec["second_stage"]["rhs"]
    # pyfixest's log is NumPy's on the rows that it keeps, and a pickle must not need pyfixest.
    known = {"log": np.log, **fit._context}
    scope = {name: known[name] for name in forgotten_names(spec, names) - {"i"} if name in known}
    special = partial(_interaction, spec, names, scope)
    return Formula(partial(read_recipe, spec, columns, names, scope, special=special), names)


def _interaction(
    spec: Any, names: Collection[Hashable], scope: dict[str, Any], code: str, columns: list[str]
) -> Choices | None:
    """The columns of ``i(factor, other)``, among those of a term. None for any other factor."""
    state = spec.encoder_state.get(code, (None, {}))[1]
    coded = {key[12:-2]: own for key, own in state.items() if key.startswith("__contrasts_")}
    if not coded or not isinstance(call := parse(code), ast.Call):
        return None
    given = dict(zip(("data", "var2"), call.args, strict=False))
    given |= {str(keyword.arg): keyword.value for keyword in call.keywords}

    def factor(argument: str, levels: Any = None) -> Factor:
        source = ast.unparse(given[argument])
        return formulaic_factor(source, scope, spec.transform_state, names, levels)

    sides, arguments = [], (("data", "bin"), ("var2", "bin2"))
    for (name, own), (argument, bins) in zip(coded.items(), arguments, strict=False):
        side = factor(argument, own["categories"])
        if bins in given:
            side = replace(side, expression=_Binned(side, state["bin_mapping"]))
        units = np.eye(len(own["categories"]))[:, :, None]
        levels = zip(own["categories"], units, strict=True)
        sides.append([(f"{name}::{level}", (side, unit)) for level, unit in levels])
    slope = [(factor("var2"), slice(None))] if "var2" in given and len(sides) == 1 else []
    text = ":".join(["", *columns, ""])
    cells = (zip(*cell, strict=True) for cell in product(*sides))
    return [[*parts, *slope] for labels, parts in cells if f":{':'.join(labels)}:" in text]


@dataclass(frozen=True)
class _Binned:
    factor: Factor
    bins: Mapping[Any, Any]

    def __call__(self, data: Columns) -> pd.Series:
        return self.factor.evaluate(data).astype(object).map(lambda v: self.bins.get(v, v))


def raw_design(
    formula: Formula, frame: pd.DataFrame, theirs: Array, root: Array, demeaned: bool
) -> Array:
    """The design, which pyfixest keeps only as `theirs`: perhaps `demeaned`, and times `root`.

    A term such as a lag cannot be computed again without the rows that were dropped. It stays
    demeaned, which changes no slope, and no scenario can set it.
    """
    try:
        recipe, encoded = formula.recipe, {}
        for factor in recipe.factors:
            values = factor.evaluate({name: as_series(frame[name]) for name in factor.variables})
            encoded[factor] = level_codes(values, factor.levels) if factor.levels else values
        exog = recipe.build(encoded, len(frame))
    except Exception:  # the user's own code may raise anything, and simulate() explains
        return theirs / root
    with np.errstate(all="ignore"):
        whitened = exog * root
        taken, size = whitened - theirs, np.linalg.norm(whitened, axis=0)
        if demeaned:  # what the effects take from a column is orthogonal to what they leave
            error = np.abs(np.einsum("ij,ij->j", taken, theirs)) / np.linalg.norm(theirs, axis=0)
        else:
            error = np.linalg.norm(taken, axis=0)
        wrong = ~(error / size <= (DEMEANING if demeaned else ROUNDING))
    exog[:, wrong] = theirs[:, wrong] / root
    return exog

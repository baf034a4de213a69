"""Which of a design's factors are fixed effects. docs/tables.md states the rule.

Fixed effects say where and when a row was observed. Other factors say what it is or what it got.
This decides only what is shown, never a number.
"""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
import pandas as pd

from bootstats.adapters.design.terms import Block, Category
from bootstats.core import Array, Groups
from bootstats.models.base import generic_vectors

MOST_LEVELS = 20  # that anyone reads one by one
# A unit's or a period's name is all of it: school_type and party_id name neither.
NAMED = "^({}) ?(id|code|name|no|num|number|fips?|abbr?|fe)?$"
UNIT = re.compile(
    NAMED.format(
        "id|fips|.+ fe|unit|entity|individual|person|subject|household|hh|worker|student|patient"
        "|firm|company|plant|store|bank|industry|school|classroom|hospital|site|block|stratum|strata"
        "|village|city|municipality|district|county|province|state|country|exporter|importer"
    )
)
PERIOD = re.compile(
    NAMED.format("t|time|period|wave|round|year|yr|quarter|qtr|month|week|day|date|trend")
)
TREATMENT = re.compile(
    r"\b(treat\w*|trt|arm|cond|condition|dose|event\w*|rel|relative|reltime|relyear|leads?|lags?"
    r"|since|until|(time|year|period|quarter|month|week|day)s? to)\b"
)


@dataclass(frozen=True, eq=False)
class FixedEffect:
    name: str
    levels: int
    positions: Array  # of its coefficients: none, if the fit absorbed it
    factors: tuple[str, ...] = ()


def find_fixed_effects(
    blocks: Sequence[Block], exog: Array, clusters: Sequence[Groups]
) -> list[FixedEffect]:
    """The fixed effects and their columns. The first has the intercept, its reference level."""
    units, periods = _units_and_periods(blocks, exog, clusters)
    fixed, found = units | periods, dict[str, FixedEffect]()
    for block in blocks:
        if _is_fixed(block, units, fixed):
            name = ":".join([*(each.name for each in block.categories), *block.numeric])
            cells = block.categories[0].groups
            for each in block.categories[1:]:
                cells = cells.crossed(each.groups)
            before = found[name].positions if name in found else block.columns[:0]
            factors = tuple(each.name for each in block.categories)
            found[name] = FixedEffect(name, cells.count, np.r_[before, block.columns], factors)
    if not found:
        return []
    first, *others = found.values()
    constant = np.flatnonzero((exog[:64] == exog[0]).all(axis=0) & (exog[0] != 0))
    constant = constant[(exog[:, constant] == exog[0, constant]).all(axis=0)]
    effects = [replace(first, positions=np.union1d(constant, first.positions)), *others]
    # With nothing else in the model, they are its point.
    return effects if sum(len(each.positions) for each in effects) < exog.shape[1] else []


def _is_fixed(block: Block, units: set[Category], fixed: set[Category]) -> bool:
    own = set(block.categories)
    if block.numeric:  # each unit's own trend
        return bool(own) and own <= units and all(_says(PERIOD, name) for name in block.numeric)
    # Regions by years are fixed effects, but two groups by years are an event study.
    nested = (c for c in own - fixed if c.groups.count > 2 and not _is_treatment(c))
    coarser = {c for c in nested if any(unit.groups.within(c.groups) for unit in units)}
    return bool(own & fixed) and own <= fixed | coarser


def _units_and_periods(
    blocks: Sequence[Block], exog: Array, clusters: Sequence[Groups]
) -> tuple[set[Category], set[Category]]:
    factors = list(dict.fromkeys(c for b in blocks for c in b.categories if not _is_treatment(c)))
    units = {
        each
        for each in factors
        if any(each.groups.within(way) for way in clusters)
        or (each.groups.count > 2 and _says(UNIT, each.name))
    }
    many = {each for each in factors if each.groups.count > MOST_LEVELS}
    dated = {each for each in factors if _is_dated(each)}
    named = {each for each in factors if _says(PERIOD, each.name)}
    periods = {each for each in dated if each.groups.count > 2}
    if units or clusters or many - dated - named:
        periods |= dated | named

    # A panel whose factors have other names shows in how its regressors vary.
    ways = [Category("", (), way) for way in clusters]
    times = dated | named or {c for c in factors if _is_numbered(c)} - units
    pairs = [(u, t) for u, t in permutations([*ways, *factors], 2) if t in times and u not in dated]
    pairs.sort(
        key=lambda pair: (pair[0] not in units, -pair[0].groups.count, -pair[1].groups.count)
    )
    for unit, period in pairs:
        if _is_panel(unit, period, blocks, exog):
            cells = unit.groups.crossed(period.groups)
            many -= {each for each in many if _is_event_time(each, unit, period, cells)}
            units, periods = units | {unit}, periods | {period}
            break
    return (units | many) - periods, periods


def _is_panel(unit: Category, period: Category, blocks: Sequence[Block], exog: Array) -> bool:
    """Whether some regressor is set cell by cell, as a policy is by state and year."""
    cells = unit.groups.crossed(period.groups)
    if cells.count < 1.5 * max(unit.groups.count, period.groups.count):
        return False
    for block in blocks:
        if not {unit, period} & set(block.categories) or (cells.count == len(exog)):
            values = Groups.of(exog[:, block.columns[:8]] @ _mixture(len(block.columns[:8])))
            alone = unit.groups.within(values) or period.groups.within(values)
            if cells.within(values) and not alone:
                return True
    return False


def _mixture(size: int) -> Array:
    return np.round(1e6 * generic_vectors(size, 1)[0])  # whole, so that sums of dummies are exact


def _is_event_time(factor: Category, unit: Category, period: Category, cells: Groups) -> bool:
    """Whether a factor counts periods from a date that differs between units."""
    own = factor.groups
    crosses = not any(own.within(w.groups) or w.groups.within(own) for w in (unit, period))
    counts = _is_numbered(factor) and own.count <= 2 * period.groups.count
    return crosses and counts and cells.within(own)


def _is_treatment(factor: Category) -> bool:
    numbers = _numbers(factor)
    return _says(TREATMENT, factor.name) or bool((numbers < 0).any() and (numbers >= 0).any())


def _is_dated(factor: Category) -> bool:
    if all(isinstance(level, datetime.date | np.datetime64 | pd.Period) for level in factor.levels):
        return True
    numbers = _numbers(factor)
    return bool(((numbers >= 1800) & (numbers <= 2100)).all())


def _is_numbered(factor: Category) -> bool:
    numbered = all(re.search(r"\d", str(level)) for level in factor.levels)
    return numbered and factor.groups.count > 2  # 0 and 1 are more often a treatment


def _numbers(factor: Category) -> pd.Series:
    return pd.to_numeric(pd.Series(list(map(str, factor.levels))), errors="coerce")


def _says(words: re.Pattern[str], name: str) -> bool:
    """Whether a variable's name has one of some words, as `state_code` and `firmID` do."""
    spaced = re.sub(r"[_\W\d]+|(?<=[a-z])(?=[A-Z])", " ", name)
    return bool(words.search(spaced.lower().strip()))

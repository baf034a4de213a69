"""Which variable goes along x, which makes groups and which make panels."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from bootstats.core import unknown
from bootstats.quantities import Labels
from bootstats.results.plots.options import Options

FEWEST_FOR_BANDS = 5
MOST_CURVES = 7  # more in one panel hide each other
MOST_PANELS = 36  # six by six still fits a page


@dataclass(frozen=True)
class Unnamed:
    """A key of our own making, which no axis or legend names."""

    name: str


ROW, GROUP = Unnamed("quantity"), Unnamed("group")


class Roles(NamedTuple):
    x: Hashable
    hue: Hashable
    panels: list[Hashable]


def listed(labels: Labels) -> pd.DataFrame:
    """The keys of quantities that follow no variable: a name and, for several models, a group."""
    names, groups = [o.name for o in labels.origins], [o.group for o in labels.origins]
    keys = pd.DataFrame({"quantity": pd.Series(names, dtype=object), "group": groups})
    return keys if None not in groups else pd.DataFrame({"quantity": labels.names})


def is_effects(labels: Labels) -> bool:
    """Whether this is a table of several variables' marginal effects."""
    return [labels.alias(name).variable for name in labels.keys][:2] == ["variable", "contrast"]


def plot_keys(labels: Labels) -> pd.DataFrame:
    """One column for each thing that may take a role, at least one."""
    keys, varying = labels.keys, labels.varying
    if is_effects(labels):
        (_, variable), (name, contrast), *_ = keys.items()
        slope = contrast.map(lambda word: labels.alias(name).levels.get(word, word)) == "slope"
        rows = variable.astype(str) + (": " + contrast.astype(str)).mask(slope, "")
        return pd.concat([rows.rename(ROW), keys.iloc[:, 2:]], axis=1)
    # Rows of data differ in everything at once, and so trace no curve.
    related = labels.is_grid or len(varying) == 1 or keys.duplicated(varying[1:]).any()
    if (varying and related) or labels.event:
        return keys
    index = labels.index
    if index.dtype.kind in "iu" and index.name is None and index.is_unique:
        return pd.DataFrame({ROW: index})
    rows = listed(labels)
    return rows.set_axis([ROW, GROUP][: rows.shape[1]], axis=1)


def assign(
    keys: pd.DataFrame, labels: Labels, numeric: list[Hashable], asked: Options, spread: bool
) -> Roles:
    """The user's choices, and the rest by default. `spread` lets crowded groups become panels."""
    known: dict[Hashable, Hashable] = {key.name: key for key in keys if isinstance(key, Unnamed)}
    if is_effects(labels):
        known = {"variable": ROW, labels.keys.columns[0]: ROW}
    named = [key for key in keys if not isinstance(key, Unnamed)]
    known |= {labels.alias(key).variable: key for key in named} | {key: key for key in named}

    def find(argument: str, name: Hashable) -> Hashable:
        if name is not None and (not isinstance(name, Hashable) or name not in known):
            raise ValueError(unknown(argument, name, known))
        return known.get(name)

    columns = asked.col if isinstance(asked.col, list) else [asked.col] * (asked.col is not None)
    x, hue, panels = find("x", asked.x), find("hue", asked.hue), [find("col", c) for c in columns]
    taken = [key for key in (x, hue, *panels) if key is not None]
    if len(set(taken)) < len(taken):
        raise ValueError(
            f"x, hue and col must name different variables; got {asked.x!r}, {asked.hue!r} and "
            f"{asked.col!r}. Leave one out."
        )
    counts = keys.nunique(dropna=False).to_dict()
    rest = [key for key in keys if counts[key] > 1 and key not in taken]
    if x is None:
        free = rest or [key for key in keys if key not in taken]
        if not free:
            raise ValueError("hue and col leave no variable for x. Leave one of them out.")
        enough = max(min(FEWEST_FOR_BANDS, max(counts[key] for key in free)), 3)
        continuous = [key for key in free if key in numeric and counts[key] >= enough]
        first = labels.event is not None or asked.kind == "forest" or not continuous
        x = free[0] if first else max(continuous, key=counts.__getitem__)
        rest = [key for key in rest if key != x]
    if hue is None:
        curves = x in numeric and counts[x] >= FEWEST_FOR_BANDS
        # Effects of different variables have different units, and so panels of their own.
        fitting = [key for key in rest if key != ROW or not spread]
        if spread and curves and len(keys.drop_duplicates(rest + panels or None)) <= MOST_PANELS:
            fitting = [key for key in fitting if counts[key] <= MOST_CURVES]
        hue = next(iter(fitting), None)
    return Roles(x, hue, [key for key in rest if key != hue] + panels)

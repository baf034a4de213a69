"""The terms of a design: which columns each has, and which rows share a factor's level."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
from scipy import sparse

from bootstats.core import Array, Groups

FEWEST_BARE = 8  # dummies with unlike names that exclude one another too often for chance


@dataclass(frozen=True, eq=False)
class Category:
    """A categorical factor on the estimation rows."""

    name: str
    levels: Sequence[Any]
    groups: Groups


@dataclass(frozen=True, eq=False)
class Block:
    """The columns of one term: a product of categorical factors and numeric variables."""

    columns: Array
    categories: tuple[Category, ...] = ()
    numeric: tuple[str, ...] = ()


def dummy_blocks(exog: Array, names: Sequence[str], plain: Sequence[int]) -> list[Block]:
    """Find the factors that were coded by hand among some columns, as by `pandas.get_dummies`."""
    binary = [
        j
        for j in plain
        if np.isin(exog[:64, j], (0, 1)).all() and np.isin(exog[:, j], (0, 1)).all()
    ]
    if len(binary) < 2:
        return []
    ones, own = sparse.csc_array(exog[:, binary]), np.array(names)[binary]
    overlap = (ones.T @ ones).toarray() > 0
    stems = np.array([re.split(r"[\W\d_]", name)[0] for name in own], object)
    for run in _exclusive_runs(overlap):
        if len(set(stems[run])) >= FEWEST_BARE:  # named for their levels alone
            stems[run] = f"[{run.start}]"
    blocks = []
    for stem in dict.fromkeys(stems):
        alike = np.flatnonzero(stems == stem)
        for run in _exclusive_runs(overlap[np.ix_(alike, alike)]):
            at = alike[run]
            groups = Groups.of(ones[:, at] @ np.arange(1, len(at) + 1))
            blocks.append(Block(np.array(binary)[at], (_named(own[at].tolist(), groups),)))
    return blocks


def _named(names: list[str], groups: Groups) -> Category:
    """A factor that is named for what its dummies' names start with."""
    shared = takewhile(lambda chars: len(set(chars)) == 1, zip(*names, strict=False))
    prefix = re.sub(r"\[.*|[-\d]+$", "", "".join(chars[0] for chars in shared))
    prefix = prefix[: prefix.rfind("_") + 1] or prefix
    name = prefix.rstrip("_") if len(prefix) > 1 else f"{names[0]} to {names[-1]}"
    return Category(name, [each.removeprefix(prefix) for each in names], groups)


def _exclusive_runs(overlap: Array, offset: int = 0) -> list[slice]:
    """Runs of columns of which no row has two. The longest goes first, so it keeps its ends."""
    start, best = 0, (0, 0)
    for end in range(len(overlap)):
        start += 1 + np.flatnonzero(overlap[end, start:end]).max(initial=-1)
        best = max(best, (start, end + 1), key=lambda run: run[1] - run[0])
    start, stop = best
    if stop - start < 2:
        return []
    before = _exclusive_runs(overlap[:start, :start], offset)
    after = _exclusive_runs(overlap[stop:, stop:], offset + stop)
    return [*before, slice(offset + start, offset + stop), *after]

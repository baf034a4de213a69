"""The terms of a design: which columns each has, and which rows share a factor's level."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
from scipy import sparse

from bootstats.core import Array, Groups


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
    stems = defaultdict(list)
    for j in plain:
        if np.isin(exog[:64, j], (0, 1)).all() and np.isin(exog[:, j], (0, 1)).all():
            stems[re.split(r"[\W\d_]", names[j])[0]].append(j)
    blocks = []
    for columns in (np.array(each) for each in stems.values() if len(each) > 1):
        ones = sparse.csc_array(exog[:, columns])
        for run in _exclusive_runs((ones.T @ ones).toarray() > 0):
            own = [names[j] for j in columns[run]]
            shared = takewhile(lambda chars: len(set(chars)) == 1, zip(*own, strict=False))
            prefix = re.sub(r"\[.*|[-\d]+$", "", "".join(chars[0] for chars in shared))
            prefix = prefix[: prefix.rfind("_") + 1] or prefix
            levels = [name.removeprefix(prefix) for name in own]
            groups = Groups.of(ones[:, run] @ np.arange(1, len(own) + 1))
            name = prefix.rstrip("_") if len(prefix) > 1 else f"{own[0]} to {own[-1]}"
            blocks.append(Block(columns[run], (Category(name, levels, groups),)))
    return blocks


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

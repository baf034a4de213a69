"""A plot's words: the sentences of its note, and names as a reader would have them."""

import re
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar

from bootstats.core import Array, label_text
from bootstats.quantities import Labels
from bootstats.results.findings import Confidence, Findings
from bootstats.results.plots.options import Kind
from bootstats.results.tables.summaries import interval_note


def intervals(parts: list[Findings], asked: list[Confidence], kind: Kind) -> str:
    """Which intervals these are, and how two are told apart."""
    outer, *inner = asked
    note = "; ".join(dict.fromkeys(interval_note(part, outer) for part in parts))
    if len(parts) > 1 and outer.simultaneous:
        note += ", for each model by itself"
    if not inner:
        return note
    wide, narrow = (
        ("Outer band", "Inner band") if kind in ("bands", "regions") else ("Thin", "Thick")
    )
    pointwise = " pointwise" * (outer.simultaneous != inner[0].simultaneous)
    return f"{wide}: {note}. {narrow}: {100 * (1 - inner[0].alpha):g}%{pointwise}"


def regions(count: int, null: float | None) -> str:
    found = "Heavy line: differs" if count else "Nowhere differs"
    return f"{found} from {'the null' if null is None else label_text(null or 'zero')}"


def bin_labels(medians: pd.Series, tops: pd.Series) -> Array:
    """One label a bin, over its highest interval."""
    rank = medians.rank(method="dense").astype(int)
    labels = np.array(["L", "M", "H"])[rank - 1] if rank.max() == 3 else rank.astype(str)
    return np.where(tops.groupby(rank).rank(method="first", ascending=False) == 1, labels, "")


def left_out(reasons: list[tuple[str, str]]) -> str:
    """Each reason is a kind of coefficient and, for fixed effects, their name."""
    kinds = {kind: [name for k, name in reasons if k == kind and name] for kind, _ in reasons}
    texts = (f"{kind} ({', '.join(names)})" if names else kind for kind, names in kinds.items())
    return f"Not shown: {', '.join(texts)}"


def missing(numbers: pd.DataFrame) -> list[str]:
    blank, bare = numbers["estimate"].isna(), numbers[["lower", "upper"]].isna().any(axis=1)
    cross = "\N{MULTIPLICATION SIGN} marks an estimate that has no interval"
    return [cross] * bool((bare & ~blank).any()) + ["Blank: not identified"] * bool(blank.any())


def words(names: Mapping[Any, Any] | None) -> dict[str, str]:
    """The part of `rename` that can stand within a longer text."""
    given = dict(names) if isinstance(names, Mapping) else {}
    pairs = ChainMap(
        *(dict(new) for new in given.values() if isinstance(new, Mapping)), given
    ).items()
    return {old: str(new) for old, new in pairs if isinstance(old, str) and is_scalar(new)}


def reworded(text: str, words: Mapping[str, str]) -> str:
    """Replace whole names. A reader knows log(gdp), and has no use for the np. before it."""
    text = re.sub(r"\b(np|numpy)\.(?=\w+\()", "", text)
    if not words:
        return text
    return _whole(words).sub(lambda found: words[found[0]], text)


def mentioned(words: Mapping[str, str], texts: Iterable[str]) -> list[str]:
    joined = "\n".join(texts)
    return [old for old in words if _whole([old]).search(joined)]


def _whole(words: Iterable[str]) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)({'|'.join(map(re.escape, sorted(words, key=len)[::-1]))})(?!\w)")


def terms(labels: Labels, names: Sequence[str], words: Mapping[str, str]) -> list[str]:
    """Write "C(g, Treatment('a'))[T.b]:np.log(x)" as "g: b" times "log(x)".

    The user's own names stay as they are, and so does everything if two would come out alike.
    """
    theirs = {str(o.name) for o in labels.origins if o.name != str(o.label) and o.label is not None}
    short = {name: name if name in theirs else reworded(_term(name), words) for name in names}
    return [short[name] for name in names] if len({*short.values()}) == len(short) else [*names]


def _term(text: str) -> str:
    text = re.sub(r"""\bQ\((["'])(.+?)\1\)""", r"\2", text)
    text = re.sub(r"\bI\((\w+) ?\*\* ?2\)", r"\1 squared", text)
    text = re.sub(r":(?=\S)(?![^\[]*\])(?<!\d:(?=\d))", " \N{MULTIPLICATION SIGN} ", text)
    text = re.sub(r"\bC\(([^,()\[]+)(?:,[^\[]*)?\)\[(?:T\.)?(.+?)\](?= |$)", r"\1: \2", text)
    return re.sub(r"\[T\.(.+?)\](?= |$)", r": \1", text)

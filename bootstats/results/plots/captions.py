"""The sentences of a plot's note."""

import numpy as np
import pandas as pd

from bootstats.core import label_text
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
    wide, narrow = ("Light", "Dark") if kind in ("bands", "regions") else ("Thin", "Thick")
    pointwise = " pointwise" * (outer.simultaneous != inner[0].simultaneous)
    return f"{wide}: {note}. {narrow}: {100 * (1 - inner[0].alpha):g}%{pointwise}"


def regions(count: int, null: float | None) -> str:
    found = "Heavy line: differs" if count else "Nowhere differs"
    return f"{found} from {'the null' if null is None else label_text(null or 'zero')}"


def bin_labels(medians: pd.Series) -> pd.Series:
    rank = medians.rank(method="dense").astype(int)
    return np.array(["L", "M", "H"])[rank - 1] if rank.max() == 3 else rank.astype(str)

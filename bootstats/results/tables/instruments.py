"""What a summary says of instruments: their strength, and sets that are not intervals."""

import numpy as np

from bootstats.core import Array, label_text, listing
from bootstats.models.instruments import Instrumented
from bootstats.results.findings import Confidence, Findings

WEAK = 10  # Staiger and Stock's rule of thumb for the first stage's F
MOST_WRITTEN = 5  # sets


def _strengths(findings: Findings) -> dict[str, float]:
    """Of the first data set, where there are several. Of several fits, each regressor's least."""
    strengths: dict[str, float] = {}
    for fitted in (each.fit for each in findings.source.members or [findings.source]):
        if isinstance(model := fitted.model, Instrumented):
            for j, strength in zip(model.endogenous, model.first_stage, strict=True):
                name = label_text(fitted.names[j])
                strengths[name] = np.minimum(strength, strengths.get(name, np.inf))
    return strengths


def first_stage_facts(findings: Findings) -> dict[str, str]:
    each = [
        f"{'unknown' if np.isnan(f) else f'{f:,.1f}'} ({name})"
        for name, f in _strengths(findings).items()
    ]
    return {"First-stage F": ", ".join(each)} if each else {}


def first_stage_notes(findings: Findings, asked: Confidence) -> list[str]:
    strengths = _strengths(findings)
    if np.isnan(list(strengths.values())).any():
        return ["There are too few clusters for a robust first-stage F of so many instruments."]
    if not (weak := [name for name, f in strengths.items() if f < WEAK]):
        return []
    note = f"The instruments are weak for {listing(weak)} (robust first-stage F below {WEAK}). "
    if findings.inference.method(asked.method) == "inverted":
        note += "Report the interval and not the std err, and compare anderson_rubin()."
    else:
        note += (
            "These intervals may then cover too seldom. Use the inverted interval of "
            "method='wild', or anderson_rubin()."
        )
    return [note]


def written_set(pieces: Array, digits: int | None = None) -> str:
    form = ".4g" if digits is None else f".{digits}f"
    each = [
        f"{'(['[bool(np.isfinite(low))]}{low:{form}}, {high:{form}}{')]'[bool(np.isfinite(high))]}"
        for low, high in pieces
    ]
    return " and ".join(each) or "empty"


def set_notes(findings: Findings, asked: Confidence, digits: int | None) -> list[str]:
    sets, names = findings.broken_sets(asked), findings.labels.names
    endogenous = _strengths(findings)
    rows = sorted(sets, key=lambda row: names[row] not in endogenous)
    each = [f"{names[row]}: {written_set(sets[row], digits)}" for row in rows]
    more = f"; and {len(each) - MOST_WRITTEN} more" * (len(each) > MOST_WRITTEN)
    note = (
        "The limits span a confidence set that is not an interval, and p-values follow the set, "
        f"which conf_set() gives. {'; '.join(each[:MOST_WRITTEN])}{more}."
    )
    return [note] * bool(each)

"""Put a result into words and a table."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from bootstats.core import Array, Groups, label_text, listing
from bootstats.core.text import LONG_TITLE, elided
from bootstats.inference.floors import at_floor
from bootstats.models.of_rows import OfRows
from bootstats.resampling.schemes.replicates import Replicates
from bootstats.results.findings import Confidence, Findings
from bootstats.results.tables.digits import BIAS, DF, ERROR, NULL, PVALUE, journal_digits
from bootstats.results.tables.instruments import first_stage_facts, first_stage_notes, set_notes
from bootstats.results.tables.style import Style
from bootstats.results.tables.summary import Summary
from bootstats.results.troubles import cautions, troubles

FIXED = "Fixed effects"
JOURNAL_HEADS = {"coef": "Estimate", "estimate": "Estimate", BIAS: "Bias", ERROR: "Std. error"}
JOURNAL_HEADS |= {NULL: "Null"}
SMALL_PVALUE = 0.002  # a floor above this is worth a note
FEW_DF = 10  # below which t exceeds the normal's reach by a seventh
AGREEING = (0.67, 1.4)  # ratios of the draws' error to the jackknife's


def interval_name(findings: Findings, asked: Confidence) -> str:
    name = findings.inference.title(findings.inference.method(asked.method), findings.labels.names)
    return f"simultaneous {name}" if asked.simultaneous else name


def interval_note(findings: Findings, asked: Confidence) -> str:
    """One line for a plot."""
    source = f"{findings.source.total:,} {findings.source.run.scheme.draws}"
    return f"{100 * (1 - asked.alpha):g}% {interval_name(findings, asked)} intervals from {source}"


def facts(findings: Findings) -> dict[str, str]:
    source = findings.source
    fitted, run, units = source.fit, source.run, source.fit.model.units
    facts = {"Dep. Variable": fitted.outcome, "Model": fitted.kind}
    if isinstance(fitted.model, OfRows):
        facts = {"Statistic": fitted.outcome}
    if units.nobs:
        facts["No. Observations"] = f"{units.nobs:,}"
    if run.scheme.changes == "coefficients" and run.model.reported:
        facts["Covariance Type"] = run.model.reported.kind
    drawn = units.drawn
    for title, ways, wholes in (
        ("Clusters", units.clusters, drawn.clusters),
        ("Strata", [units.strata], [drawn.strata]),
    ):
        if counts := [_counted(w, whole) for w, whole in zip(ways, wholes, strict=True) if w]:
            facts[title] = ", ".join(counts)
    if not source.members and (effects := fitted.fixed_effects):
        facts[FIXED] = ", ".join(f"{each.name} ({each.levels:,})" for each in effects)
    facts |= first_stage_facts(findings)
    if len(source) > 1:
        facts["Imputations"] = str(len(source))
    draws = findings.inference.draws
    used = (~np.isnan(draws)).sum(axis=1)[findings.inference.errors >= 0]
    fewest = used.min(initial=draws.shape[1])
    facts["Method"] = run.sampler.description
    given = isinstance(run.scheme, Replicates)  # so nothing is drawn
    count = f"{draws.shape[1]:,}" + " (every pattern)" * (run.resampler.enumerated and not given)
    if fewest < draws.shape[1]:
        count += f" ({'' if fewest == used.max() else 'at least '}{fewest:,} used)"
    if given:
        return facts | {"Replicates": count}
    seeds = ", ".join(dict.fromkeys(str(each.resampler.seed) for _, each in source))
    return facts | {"Draws": count, "Seed": seeds}


def _counted(way: Groups, whole: Groups | None) -> str:
    """A subpopulation's clusters or strata are only some of those that are drawn."""
    among = f" of {whole.count:,}" if whole and whole.count > way.count else ""
    return f"{way.count:,}{among}" + f" ({way.name})" * bool(way.name)


def floor_notes(findings: Findings, floors: Array) -> list[str]:
    """Say why a bound on a p-value is as large as it is."""
    if not (floors > SMALL_PVALUE).any():
        return []
    remedy = (
        "" if findings.source.run.resampler.enumerated else " Raise n_resamples for a finer one."
    )
    return [f"A p-value shown as a bound is the smallest that these draws can give.{remedy}"]


def column_heading(findings: Findings) -> str:
    """The outcome, over a table package's column. Its readers take stars to test zero."""
    nulls = np.unique(findings.nulls[~np.isnan(findings.nulls)])
    if not nulls.any():
        return findings.source.fit.outcome
    values = ", ".join(map(label_text, nulls)) if len(nulls) < 4 else "varies"
    return f"{findings.source.fit.outcome} (null {values})"


def _null_notes(findings: Findings) -> list[str]:
    if findings.shared_null:
        return [f"The p-values test the null value {label_text(findings.shared_null)}."]
    if findings.no_effect is not None and np.isnan(findings.nulls).any():
        return ["Where no value plainly means 'no effect', there is no p-value: use test(null)."]
    return []


def _trust_notes(findings: Findings, asked: Confidence) -> list[str]:
    inference, names = findings.inference, np.array(findings.labels.names)
    errors, units, notes = inference.jackknifed[0], findings.source.run.model.units, list[str]()
    if inference.method(asked.method) != "adjusted":
        return notes
    with np.errstate(all="ignore"):
        ratios = np.where(errors > 0, inference.errors / errors, 1)
    if (wide := ratios > AGREEING[1]).any():
        remedy = "" if units.clusters else " For matched pairs or a panel, give cluster= the units."
        notes.append(
            f"The std err overstates the noise in {listing(names[wide], 3)}, up to "
            f"{ratios.max():.2g} times: resamples lose much of what it rests on, or give it wild "
            f"values. Report the interval, which does not use it.{remedy}"
        )
    if (narrow := ratios < AGREEING[0]).any():
        notes.append(
            f"The std err understates the noise in {listing(names[narrow], 3)}, which rests on a "
            f"few {units.noun}s. Report the interval, which allows for that."
        )
    return notes


def summarise(
    everything: Findings,
    asked: Confidence,
    style: Style,
    of_fit: bool = False,
    errors: Array | None = None,
    more_notes: tuple[str, ...] = (),
) -> Summary:
    """With `errors`, those take the place of the draws', and a column of t follows them."""
    findings = everything if style.dummies else everything.shown
    inference, fitted, run = findings.inference, findings.source.fit, findings.source.run
    tested = not np.isnan(findings.nulls).all()  # that a level differs from zero says nothing
    chosen = _columns(findings, style, tested, errors is not None)
    numbers = findings.frame(asked, pvalues=tested and "pvalue" in chosen)
    floored = _floored(findings, asked, numbers["pvalue"].to_numpy())
    if errors is not None:
        numbers["std_err"] = errors
    t = (numbers["estimate"] - findings.nulls) / numbers["std_err"]
    numbers = numbers.assign(t=t, df=inference.jackknifed[1], null=findings.nulls)
    heads = _heads(findings, asked, of_fit)
    whole = pd.DataFrame({heads[name]: numbers[name].to_numpy() for name in heads})
    whole.index = findings.labels.shown

    described = facts(findings) | {"Interval": interval_name(findings, asked)}
    if findings.shared_null is not None:
        described["Null"] = label_text(findings.shared_null)
    if findings.side != "two-sided":
        described["Alternative"] = findings.side
    notes = [*fitted.notes, *run.sampler.notes, *findings.notes]
    notes += _null_notes(findings) * ("pvalue" in chosen or not style.columns)
    notes += floor_notes(findings, numbers["pvalue"].to_numpy()[floored])
    notes += _trust_notes(findings, asked)
    notes += first_stage_notes(findings, asked) + set_notes(findings, asked, style.digits)
    notes += cautions(inference, findings.labels.index, fitted)
    notes += troubles(inference, findings.labels.index, fitted, traceback=False)
    if np.isinf(numbers[["lower", "upper"]].to_numpy()).any() and findings.side == "two-sided":
        notes.append("An infinite limit means that the interval is unbounded on that side.")
    title = elided(findings.title, LONG_TITLE) if findings.is_formula else findings.title

    def with_columns(names: list[str], facts: dict[str, str]) -> Summary:
        noun = run.model.units.noun
        on_df = [f"df is about the number of {noun}s that a quantity rests on, less one."]
        return Summary(
            f"{fitted.kind} Bootstrap Results" if of_fit else title,
            facts,
            whole[[heads[name] for name in names]],
            (*notes, *on_df * ("df" in names), *more_notes),
            digits=style.digits,
            floored=floored.tolist(),
            whole=whole,
            expressions=findings.labels.is_written,
        )

    printed = [name for name in chosen if style.columns or name not in ("bias", "df")]
    journal = _for_journal(with_columns(printed, described), asked)
    if findings is not everything and any(e.factors for e in findings.source.fit.fixed_effects):
        described = described | {FIXED: f"{described[FIXED]}; dummies=True shows them"}
    return replace(with_columns(chosen, described), journal=journal)


def _columns(findings: Findings, style: Style, tested: bool, with_t: bool) -> list[str]:
    few = bool((findings.inference.jackknifed[1] < FEW_DF).any())
    usual = ["estimate", "bias", "std_err", *["t"] * with_t, *["df"] * few, *["pvalue"] * tested]
    chosen = list(style.columns or [*usual, "lower", "upper"])
    # A table says which null it tests.
    if tested and findings.shared_null is None and "pvalue" in chosen and "null" not in chosen:
        chosen.insert(chosen.index("pvalue"), "null")
    return chosen


def _heads(findings: Findings, asked: Confidence, of_fit: bool) -> dict[str, str]:
    """The head of each column that a table can have. The limits come last."""
    below = {"two-sided": asked.alpha / 2, "greater": asked.alpha, "less": 0}[findings.side]
    heads = {"estimate": "coef" if of_fit else "estimate", "bias": BIAS, "std_err": ERROR}
    heads |= {"t": "t", "df": DF, "null": NULL, "pvalue": PVALUE}
    return heads | {"lower": f"[{below:g}", "upper": f"{1 - (asked.alpha - below):g}]"}


def _floored(findings: Findings, asked: Confidence, pvalues: Array) -> Array:
    if np.isnan(pvalues).all():
        return np.zeros(len(pvalues), bool)
    inference, side = findings.inference, findings.side
    method = inference.method(asked.method)
    if asked.simultaneous:  # a bound stays one when it is adjusted
        pvalues = inference.table(method, side, null=findings.nulls)[:, 2]
    return at_floor(inference, method, side, pvalues)


def _for_journal(summary: Summary, asked: Confidence) -> Summary:
    assert summary.whole is not None
    heads, (lower, upper) = dict(JOURNAL_HEADS), summary.whole.columns[-2:]
    level, names = f"{100 * (1 - asked.alpha):g}%", list(summary.table)
    heads |= {lower: f"{level} lower", upper: f"{level} upper"}
    if (lower, upper) in pairwise(names):
        heads |= dict.fromkeys((lower, upper), f"{level} CI")
    digits = journal_digits(summary.whole) if summary.digits is None else summary.digits
    return replace(summary, heads=heads, digits=digits)

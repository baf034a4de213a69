"""Labels as text, and text that stays text in a terminal or LaTeX."""

import datetime
import re
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Hashable
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

SHORT = 4  # significant digits of a value in a title or a legend
LONG_TERM, LONG_EXPRESSION, LONG_TITLE = 28, 40, 76  # characters, beyond which each is shortened
LATEX = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    # After a row's closing \\, a bare [ or * would be read as part of that command.
    | {char: "{" + char + "}" for char in "[]*`"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "\N{MINUS SIGN}": "$-$",
        "\N{LESS-THAN OR EQUAL TO}": r"$\le$",
        "\N{GREATER-THAN OR EQUAL TO}": r"$\ge$",
    }
)


def label_text(value: Any, digits: int = 6) -> str:
    """Write one label on one line, rounding a float to `digits` significant digits.

    Examples
    --------
    >>> label_text(45.28606123), label_text(3.0), label_text("north")
    ('45.2861', '3', 'north')
    """
    if isinstance(value, float | np.floating):
        number = float(value) + 0.0  # adding 0.0 turns -0.0 into 0.0
        whole_digits = len(f"{abs(number):.0f}") if abs(number) < 1e15 else 0
        return f"{number:.{max(digits, whole_digits)}g}"
    if isinstance(value, tuple):
        return "(" + ", ".join(label_text(part, digits) for part in value) + ")"
    text = str(value)
    if isinstance(value, datetime.datetime):
        return text.removesuffix(" 00:00:00")
    return re.sub(r"[\x00-\x1f\x7f]", lambda found: repr(found[0])[1:-1], text)


def capitalised(label: str, is_formula: bool) -> str:
    return label if is_formula else label[0].upper() + label[1:]


def distinct_labels(values: pd.Index | pd.Series, fewest: int = 6) -> list[str]:
    """Write each value, with more digits wherever two different values would look alike."""
    codes, uniques = values.factorize(use_na_sentinel=False)
    levels = list(uniques)
    texts = [label_text(level, fewest) for level in levels]
    for digits in range(fewest + 1, 19):
        if len(set(texts)) == len(texts):
            break
        counts = Counter(texts)
        for i, level in enumerate(levels):
            if counts[texts[i]] > 1:
                # 17 digits tell any two floats apart. What is left differs by type: 1 and "1".
                quoted = digits > 17 and isinstance(level, str)
                texts[i] = repr(level) if quoted else label_text(level, digits)
    return [texts[code] for code in codes.tolist()]


def levels_of(index: pd.Index) -> list[pd.Index]:
    """Split an index into its levels, by position even where their names are numbers."""
    unnamed = index.set_names([None] * index.nlevels)
    return [unnamed.get_level_values(i) for i in range(index.nlevels)]


def level_labels(index: pd.Index) -> list[list[str]]:
    return [distinct_labels(level) for level in levels_of(index)]


def flat_labels(index: pd.Index) -> list[str]:
    """Write one label a row: "name=value" for each named level, the bare value for others.

    Examples
    --------
    >>> flat_labels(pd.MultiIndex.from_tuples([(3.0, "a")], names=["polity", None]))
    ['polity=3, a']
    """
    prefixes = ["" if name is None else f"{label_text(name)}=" for name in index.names]
    return [
        ", ".join(prefix + text for prefix, text in zip(prefixes, row, strict=True))
        for row in zip(*level_labels(index), strict=True)
    ]


def elided(text: str, most: int) -> str:
    """Shorten a long expression: its needless brackets go, then its depths, then its middle.

    Examples
    --------
    >>> elided("(exp((alpha) * ((beta) + (gamma)))) / (delta)", 30)
    '(exp(alpha * (...))) / delta'
    """
    if len(text) <= most:
        return text
    text = re.sub(r"(?<![\w\])])\(([\w.]+)\)", r"\1", text)
    depths = list(accumulate((char == "(") - (char == ")") for char in text))
    for limit in range(max(depths), 0, -1):
        # A group's opening bracket has its depth, and its closing one the depth outside.
        kept = (
            char if depth <= limit else "(..." * (char == "(" and depth == limit + 1)
            for char, depth in zip(text, depths, strict=True)
        )
        if len(short := "".join(kept)) <= most:
            return short
    head, tail = text[: (end := (most - 5) // 2)], text[-end:]
    return f"{head.rpartition(' ')[0] or head} ... {tail.partition(' ')[2] or tail}"


def shortened(labels: list[str], expressions: bool) -> list[str]:
    """Shorten long labels, as far as they can still be told apart.

    Examples
    --------
    >>> shortened(["C(event, Treatment(reference=-1))[T.2]"], expressions=False)
    ['C(event)[T.2]']
    """
    coding = r"(?<=\bC\()(\w+), (?:contr\.)?[Tt]reatment\([^()]*\)(?=\))"
    steps = [lambda text: re.sub(coding, r"\1", text) if len(text) > LONG_TERM else text]
    steps += [lambda text: elided(text, LONG_EXPRESSION)] * expressions
    for step in steps:
        short = {label: step(label) for label in labels}
        counts = Counter(short.values())
        labels = [short[label] if counts[short[label]] == 1 else label for label in labels]
    return labels


def is_wide(char: str) -> bool:
    """Say whether a character fills two terminal cells, as Korean and Chinese ones do."""
    return unicodedata.east_asian_width(char) in "WF"


def width(text: str) -> int:
    """Count the terminal cells that text fills."""
    if text.isascii():
        return len(text)
    composed = unicodedata.normalize("NFC", text)
    return sum(1 + is_wide(char) for char in composed if not unicodedata.combining(char))


def wrap(text: str, cells: int) -> list[str]:
    """Break text into lines of at most `cells` terminal cells."""
    if width(text) <= cells:
        return [text]
    # textwrap counts characters, so each wide one gets a placeholder for its second cell.
    doubled = "".join("\0" + char if is_wide(char) else char for char in text)
    lines = textwrap.wrap(doubled, cells - 1, break_on_hyphens=False)
    return [line.replace("\0", "") for line in lines] or [""]


def escape_latex(text: str) -> str:
    """Make LaTeX print text as it is."""
    return re.sub(r"-(?=-)", "-{}", text.translate(LATEX))


def distinct(names: list[Hashable]) -> list[Hashable]:
    """Tell repeated column names apart by their positions, as ``x[1]`` and ``x[2]``."""
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name}[{i}]" for i, name in enumerate(names)]

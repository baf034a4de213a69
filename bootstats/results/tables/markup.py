"""A summary as HTML or LaTeX."""

import html
import re
from collections.abc import Iterable

from bootstats.core.text import escape_latex, label_text, width
from bootstats.results.tables.digits import MISSING, shortfalls
from bootstats.results.tables.layout import END_ROWS, Layout

RULE = "1px solid currentColor"
LONG_CELL = 48  # characters, beyond which a cell of HTML may wrap
# The characters that a line of LaTeX's article class holds, at each size.
LATEX_LINES = {r"\small": 72, r"\footnotesize": 80, r"\scriptsize": 88, r"\tiny": 108}
WRAPPED = 20  # the least that a label is wrapped to


def as_html(layout: Layout) -> str:
    pairs, long = layout.arranged_facts()
    facts = ["".join(_cell("th", k) + _cell("td", value) for k, value in pair) for pair in pairs]
    facts += [_cell("th", key) + _cell("td", value, span=3) for key, value in long]

    columns = [*layout.labels, *layout.values]
    body = [column.cells for column in layout.labels]
    body += [list(map(_html_number, c.cells, shortfalls(c.cells))) for c in layout.values]
    aligns = ["right" if column.right else "left" for column in columns]
    tags = ["th"] * len(layout.labels) + ["td"] * len(layout.values)
    head = "".join(_cell("th", c.head, align) for c, align in zip(columns, aligns, strict=True))
    rows = ["".join(map(_cell, tags, row, aligns)) for row in zip(*body, strict=True)]
    if layout.gap:
        rows.insert(END_ROWS, _cell("td", layout.gap, "center", span=len(tags)))

    style = f"width:100%;margin:0;border-collapse:collapse;table-layout:auto;border-top:{RULE}"
    # With no width of its own, a paragraph takes the table's.
    paragraph = '<p style="margin:0.4em 0;width:0;min-width:100%;{}">{}</p>'.format
    lines = [
        # These two classes keep MathJax 2 and 3 from reading $x$ as mathematics.
        '<div class="tex2jax_ignore mathjax_ignore" style="display:table">',
        paragraph("text-align:center", f"<b>{html.escape(layout.title)}</b>"),
        f'<table style="{style}">',
        *(f"<tr>{row}</tr>" for row in facts),
        "</table>",
        f'<table style="{style};border-bottom:{RULE};white-space:nowrap;'
        'font-variant-numeric:tabular-nums">',
        f'<thead><tr style="border-bottom:{RULE}">{head}</tr></thead><tbody>',
        *(f"<tr>{row}</tr>" for row in rows),
        "</tbody></table>",
        *(paragraph("font-size:smaller", html.escape(note)) for note in layout.notes),
        "</div>",
    ]
    return "\n".join(lines)


def _cell(tag: str, text: str, align: str = "left", span: int = 1) -> str:
    style = f"text-align:{align};padding:0.2em 0.7em"
    if width(text) > LONG_CELL:
        style += ";white-space:normal;overflow-wrap:break-word;max-width:" + f"{24 + 4 * span}em"
    extra = f' colspan="{span}"' if span > 1 else ""
    return f'<{tag} style="{style}"{extra}>{html.escape(text)}</{tag}>'


def _html_number(text: str, lack: str) -> str:
    blanks = ("\N{PUNCTUATION SPACE}" if char in ".-" else "\N{FIGURE SPACE}" for char in lack)
    return text + "".join(blanks)


def as_latex(layout: Layout) -> str:
    """As a journal sets it: three rules, and what was done in a note below."""
    columns = [list(map(escape_latex, column.cells)) for column in layout.labels]
    columns += [list(map(_latex_number, c.cells, shortfalls(c.cells))) for c in layout.values]
    heads = [escape_latex(column.head) for column in layout.labels]
    for i, column in enumerate(layout.values):  # neighbours with one head share it
        shared = i > 0 and column.head == layout.values[i - 1].head
        head = rf"\multicolumn{{{1 + shared}}}{{c}}{{{escape_latex(column.head)}}}"
        heads[len(heads) - shared :] = [head]
    size, aligns = _latex_fit(layout)
    facts = " ".join(f"{label_text(k)}: {label_text(v)}." for k, v in layout.facts.items())
    lines = [
        r"\begin{center}" + size + r"\setlength{\tabcolsep}{0.4em}",
        rf"\textbf{{{escape_latex(layout.title)}}}\par\nopagebreak\smallskip",
        r"\begin{tabular*}{\linewidth}{@{\extracolsep{\fill}}" + aligns + "@{}}",
        r"\toprule",
        _latex_row(heads),
        r"\midrule",
        *map(_latex_row, zip(*columns, strict=True)),
        r"\bottomrule",
        r"\end{tabular*}\par\nopagebreak\smallskip",
        r"\raggedright\footnotesize",
        *(escape_latex(note) + r"\par" for note in (facts, *layout.notes) if note),
        r"\end{center}",
    ]
    return "\n".join(line for line in lines if line)


def _latex_fit(layout: Layout) -> tuple[str, str]:
    """The font size and the columns that keep a table on the page. Long labels wrap first."""
    columns = [*layout.labels, *layout.values]
    sizes = [max(map(width, [column.head, *column.cells])) for column in columns]
    wraps = [
        not column.right and size > WRAPPED and any(" " in cell for cell in column.cells)
        for column, size in zip(columns, sizes, strict=True)
    ]
    rigid = sum(2 + size * (not long) for size, long in zip(sizes, wraps, strict=True))
    least = rigid + WRAPPED * sum(wraps)
    font = next((font for font, line in LATEX_LINES.items() if least <= line), r"\tiny")
    line = LATEX_LINES[font]
    room = max((line - rigid) / max(sum(wraps), 1), WRAPPED)
    return font, "".join(
        rf"p{{{room / line:.2f}\linewidth}}" if long and size > room else "lr"[column.right]
        for column, size, long in zip(columns, sizes, wraps, strict=True)
    )


def _latex_row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _latex_number(text: str, lack: str) -> str:
    if text == MISSING:
        return "--"
    math = text.replace("inf", r"\infty") + (rf"\phantom{{{lack}}}" if lack else "")
    math = re.sub(r"e([-+]\d+)", lambda power: rf"{{\times}}10^{{{int(power[1])}}}", math)
    return "$" + math.replace("<", "{<}") + "$"

"""A summary as plain text, never wider than 100 terminal cells."""

from dataclasses import replace
from itertools import zip_longest

from bootstats.core.text import width, wrap
from bootstats.results.tables.digits import shortfalls
from bootstats.results.tables.layout import END_ROWS, Column, Layout

PAGE, WIDEST = 78, 100  # the width of a statsmodels summary, and our limit
NARROWEST_LABEL, USUAL_LABEL = 12, 40  # that labels are wrapped to


def as_text(layout: Layout) -> str:
    values = [
        replace(
            c, cells=[t + " " * len(s) for t, s in zip(c.cells, shortfalls(c.cells), strict=True)]
        )
        for c in layout.values
    ]
    parts = _parts(layout.labels, values)
    page = max(PAGE, *(_span([size for _, size in part]) for part in parts))
    facts = _facts(layout, page)
    lines = [pad(line, page, "^") for line in wrap(layout.title, page)]
    lines += ["=" * page, *facts] if facts else []
    for part in parts:
        head, *rows = _rows(part, page, len(values) if len(parts) == 1 else len(part) - 1)
        if layout.gap:
            rows.insert(END_ROWS, [pad(layout.gap, page, "^")])
        lines += ["=" * page, *head, "-" * page, *(line for row in rows for line in row)]
    lines += ["=" * page, *(["", "Notes:"] if layout.notes else [])]
    for number, note in enumerate(layout.notes, 1):
        lines += _hanging(f"[{number}] ", note, page)
    return "\n".join(line.rstrip() for line in lines)


def _span(sizes: list[int]) -> int:
    return sum(sizes) + 2 * (len(sizes) - 1)


def _parts(labels: list[Column], values: list[Column]) -> list[list[tuple[Column, int]]]:
    """Columns and their widths. Labels wrap and, failing that, the table goes on below itself."""
    columns = labels + values
    heads = [width(column.head) for column in columns]
    cells = [max(map(width, column.cells), default=0) for column in columns]

    def sizes(most: int) -> list[int]:
        return [
            max(min(head, most), cell if column.right else min(cell, most))
            for column, head, cell in zip(columns, heads, cells, strict=True)
        ]

    for most in range(WIDEST, NARROWEST_LABEL - 1, -1):
        if _span(sizes(most)) <= WIDEST:
            return [list(zip(columns, sizes(most), strict=True))]
    count = len(columns[0].cells)
    numbers = Column("row", [str(i + 1) for i in range(count)]), max(len(str(count)), 3)
    parts, sized = [[numbers]], list(zip(columns, sizes(USUAL_LABEL), strict=True))
    for i, (column, size) in enumerate(sized):
        if i == len(labels) or _span([size, *(each for _, each in parts[-1])]) > WIDEST:
            parts.append([numbers])
        parts[-1].append((column, min(size, WIDEST - 2 - numbers[1])))
    return [part for part in parts if len(part) > 1]


def _rows(part: list[tuple[Column, int]], page: int, spaced: int) -> list[list[str]]:
    """The lines of the head and of each row. The last `spaced` columns share the spare room."""
    share, rest = divmod(page - _span([size for _, size in part]), max(spaced, 1))
    room = [0] * (len(part) - spaced) + [share + (i < rest) for i in range(spaced)]
    sizes = [size + more for (_, size), more in zip(part, room, strict=True)]
    aligns = [">" if column.right else "<" for column, _ in part]
    wrapped = [[wrap(text, size) for text in (c.head, *c.cells)] for c, size in part]
    return [
        ["  ".join(map(pad, line, sizes, aligns)) for line in zip_longest(*row, fillvalue="")]
        for row in zip(*wrapped, strict=True)
    ]


def _facts(layout: Layout, page: int) -> list[str]:
    pairs, long = layout.arranged_facts()
    half = (page - 3) // 2
    lines = [
        left + pad(a, half - width(left), ">") + "   " + right
        + pad(b, page - 3 - half - width(right), ">")
        for (left, a), (right, b) in pairs
    ]  # fmt: skip
    indent = max((width(key) for key, _ in long), default=0) + 2
    for key, value in long:
        lines += _hanging(pad(key, indent), value, page)
    return lines


def pad(text: str, cells: int, align: str = "<") -> str:
    """Pad text to a number of terminal cells. `align` is "<", ">" or "^"."""
    return f"{text:{align}{max(cells - width(text) + len(text), 1)}}" if cells else text


def _hanging(lead: str, text: str, page: int) -> list[str]:
    first, *others = wrap(text, max(page - width(lead), 20))
    return [lead + first, *(" " * width(lead) + line for line in others)]

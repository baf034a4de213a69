"""What the renderings of a summary share: its cells as text, and its facts in pairs."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import zip_longest

from bootstats.core.text import label_text, width

HALF = 37  # the widest fact that shares its line with another
END_ROWS = 15  # what is left of a cut table at each end

Fact = tuple[str, str]


@dataclass(frozen=True)
class Column:
    head: str
    cells: list[str]
    right: bool = True  # aligned to the right, as numbers are


@dataclass(frozen=True)
class Layout:
    title: str
    facts: Mapping[str, str]
    labels: list[Column]
    values: list[Column]
    notes: tuple[str, ...]
    gap: str = ""  # the line that stands for any rows left out, after the first END_ROWS

    def arranged_facts(self) -> tuple[list[tuple[Fact, Fact]], list[Fact]]:
        """Pair the short facts, reading down the left column first, and set long ones aside."""
        short: list[Fact] = []
        long: list[Fact] = []
        for name, value in self.facts.items():
            key, text = f"{label_text(name)}:", label_text(value)
            (short if width(key + text) < HALF else long).append((key, text))
        middle = (len(short) + 1) // 2
        return list(zip_longest(short[:middle], short[middle:], fillvalue=("", ""))), long

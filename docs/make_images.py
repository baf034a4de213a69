"""Redraw the manual's pictures and printed output: python docs/make_images.py [PAGE ...]

Each page's code runs from the top. An image straight after a code block gets the figure that the
block drew, and an `output` block there gets what it printed.
"""

import io
import re
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parent
BLOCK = re.compile(
    r"(?P<block>```python\n(?P<code>.*?)```\n)"
    r"(?P<output>\n```output\n.*?```\n)?"
    r"(?P<link>\n!\[[^\]]*\]\((?P<image>[^)]*)\))?",
    re.DOTALL,
)


def redraw(page: Path) -> None:
    text, names = page.read_text(encoding="utf-8"), {}

    def run(found: re.Match) -> str:
        with redirect_stdout(io.StringIO()) as printed:
            exec(found["code"], names)
        if found["image"]:
            (figure,) = plt.get_fignums()
            plt.figure(figure).savefig(page.parent / found["image"], dpi=110)
        plt.close("all")
        lines = "".join(f"{line.rstrip()}\n" for line in printed.getvalue().splitlines())
        output = f"\n```output\n{lines}```\n" if found["output"] else ""
        return found["block"] + output + (found["link"] or "")

    if any(found["image"] or found["output"] for found in BLOCK.finditer(text)):
        with TemporaryDirectory() as scratch, chdir(scratch):  # for the files that examples save
            page.write_text(BLOCK.sub(run, text), encoding="utf-8")


if __name__ == "__main__":
    for page in sys.argv[1:] or [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]:
        redraw(Path(page).resolve())

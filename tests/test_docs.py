"""Every code block in the manual runs, every link leads somewhere, and no name is left out."""

import re
import sys
import types
from pathlib import Path

import cloudpickle
import matplotlib.pyplot as plt
import pytest

import bootstats

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    """Each block's code, and the image that follows it, if any."""
    block = r"```python\n(.*?)```\n(?:\n!\[[^\]]*\]\(([^)]*)\))?"
    return re.findall(block, page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_code_blocks_run(page, tmp_path, monkeypatch):
    for extra in re.findall(
        r"(?m)^(?:import|from) (linearmodels|pyfixest)", page.read_text("utf-8")
    ):
        pytest.importorskip(extra, reason=f"needs the extra {extra!r}")
    monkeypatch.chdir(tmp_path)
    module = types.ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", module)
    cloudpickle.register_pickle_by_value(module)  # workers get its functions, as a notebook's
    for code, image in blocks(page):
        # In "single" mode a bare expression is shown, as in a notebook, which computes its table.
        exec(
            compile(f"if True:\n{re.sub('(?m)^', ' ', code)}\n", page.name, "single"), vars(module)
        )
        assert not image or len(plt.get_fignums()) == 1, image
        plt.close("all")
    assert any(name in vars(module) for name in ("fit", "boot"))


def test_each_image_is_drawn_by_one_block():
    drawn = [Path(image).name for page in PAGES for _, image in blocks(page) if image]
    kept = {path.name for path in (ROOT / "docs" / "images").iterdir()}
    assert sorted(drawn) == sorted(kept - {"coverage.png"})  # the coverage study draws that one


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for file, anchor in links:
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_reference_links_every_public_name_to_its_source():
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    listed = dict(re.findall(r"(?m)^- \[`(\w+)`\]\(\.\./(.+)\.py\)$", reference))
    for name in bootstats.__all__:
        assert listed[name].replace("/", ".") == getattr(bootstats, name).__module__

"""Every code block in the manual runs, every link leads somewhere, and no name is left out."""

import re
import sys
import types
from pathlib import Path

import cloudpickle
import pytest

import bootstats

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_code_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = types.ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", module)
    cloudpickle.register_pickle_by_value(module)  # workers get its functions, as a notebook's
    for code in blocks(page):
        # In "single" mode a bare expression is shown, as in a notebook, which computes its table.
        exec(
            compile(f"if True:\n{re.sub('(?m)^', ' ', code)}\n", page.name, "single"), vars(module)
        )
    assert any(name in vars(module) for name in ("fit", "boot"))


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

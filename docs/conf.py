"""The manual as a site: sphinx-build -W docs build/manual

The pages are plain Markdown, for a repository's web view. What only Sphinx understands is added
here as they are read: the menu, from the README's table of pages, and the API reference.
"""

import inspect
import re
import sys
from pathlib import Path

from numpydoc.xref import DEFAULT_LINKS

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))  # the clone's docstrings, not those of an older install

import bootstats  # noqa: E402

project = html_title = "bootstats"
release = bootstats.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc"]
myst_heading_anchors = 3
smartquotes = False  # docstrings quote options, such as "wild", that readers will paste

default_role = "py:obj"
add_module_names = False
autodoc_typehints = "none"
autodoc_member_order = "groupwise"
numpydoc_show_class_members = False
# Among types, only our own names are links. Those to Python's manual would need the network.
numpydoc_xref_param_type = True
numpydoc_xref_ignore = "all"
numpydoc_xref_aliases = {name: name for name in DEFAULT_LINKS}
numpydoc_xref_aliases |= {name: f"bootstats.{name}" for name in bootstats.__all__}
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_static_path = ["style.css"]
html_css_files = ["style.css"]
html_copy_source = html_show_copyright = html_show_sphinx = False


def menu() -> str:
    """A toctree for each bold row of the README's table, with the pages in the rows below it."""
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    _, *parts = re.split(r"(?m)^\| \*\*(.+)\*\* \|", readme)
    trees = []
    for caption, rows in zip(parts[::2], parts[1::2], strict=True):
        pages = re.findall(r"(?m)^\| \[(.+?)\]\(docs/(.+?)\.md\)", rows)
        entries = [f"{title} <{'self' if page == 'index' else page}>" for title, page in pages]
        trees.append(
            "\n".join(["```{toctree}", ":hidden:", f":caption: {caption}", *entries, "```"])
        )
    return "\n\n".join(trees)


def docstring(item: re.Match) -> str:
    """Autodoc's directive, in place of a list item that links a name to its source file."""
    name, file = item.groups()
    module = "bootstats" if name in bootstats.__all__ else file.replace("/", ".")
    thing = getattr(sys.modules[module], name)
    lines = [f".. currentmodule:: {module}", ""]
    if not inspect.isclass(thing):
        lines += [f".. autofunction:: {name}"]
    elif issubclass(thing, Warning):
        lines += [f".. autoexception:: {name}"]
    elif not file.startswith("bootstats/results"):  # an option: only its constructor is for users
        lines += [f".. autoclass:: {name}"]
    else:  # a result: only its members are
        lines += [f".. autoclass:: {name}()", "   :members:"]
        if thing is bootstats.Estimates:
            lines += ["   :inherited-members:", "   :special-members: __getitem__"]
    return "\n".join(["```{eval-rst}", *lines, "```", ""])


def complete(app, page: str, source: list[str]) -> None:
    if page == "index":
        app.env.note_dependency(ROOT / "README.md")
        source[0] += "\n" + menu()
    elif page == "api":
        source[0] = re.sub(r"(?m)^- \[`(\w+)`\]\(\.\./(.+)\.py\)$", docstring, source[0])


def setup(app) -> None:
    app.connect("source-read", complete)

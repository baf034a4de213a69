"""Summaries and labels keep their digits, their alignment and their text."""

import io
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from bootstats.core.text import flat_labels, label_text, width
from bootstats.results.tables.digits import format_number, format_pvalue
from bootstats.results.tables.summary import Summary

AWKWARD = ["I(x < 3)", "<b>", "50%_a", "$x$", "=1+1", "[T.a]", "*a, b", r"\x{~^#&}", "a--b"]
COLUMNS = ["coef", "std err", "p-value", "[0.025", "0.975]"]


def summary(index, row=(-1 / 3, 0.1, 0.0002, -0.53, -0.13), **parts):
    table = pd.DataFrame([row] * len(index), index=index, columns=COLUMNS, dtype=float)
    facts = {"Dep. Variable": "gdp", "Model": "OLS", "Draws": "9,999"}
    return Summary(**{"title": "Results", "facts": facts, "table": table, **parts})


def everywhere(names):
    facts = {name: name for name in names} | {"Long": " ".join(names * 4)}
    index = pd.Index(names, name=names[2])
    return summary(index, title=" ".join(names), facts=facts, notes=tuple(names))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (45.28606123, "45.2861"),
        (np.float32(0.1), "0.1"),
        (3.0, "3"),
        (-0.0, "0"),
        (12345678.0, "12345678"),
        (1e-12, "1e-12"),
        (np.nan, "nan"),
        (np.True_, "True"),
        ("a\nb", r"a\nb"),
        (pd.Timestamp("2020-03-01"), "2020-03-01"),
    ],
)
def test_label_text(value, text):
    assert label_text(value) == text


def test_flat_labels_name_only_named_levels():
    index = pd.MultiIndex.from_tuples([(3.0, 45.28606, "a")], names=[1, 0, None])
    assert flat_labels(index) == ["1=3, 0=45.2861, a"]


def test_distinct_labels_stay_distinct():
    assert flat_labels(pd.Index([1.0000001, 1.0000002, 1 / 3])) == [
        *("1.0000001", "1.0000002", "0.333333")
    ]
    assert len(set(flat_labels(pd.Index([0.3, 0.1 + 0.2, 1, "1"])))) == 4


@pytest.mark.parametrize("value", [1e-12, 0.000412, -0.0567, 16.851, 123456.7, 1e12, 9.9996e-6])
def test_numbers_keep_three_digits(value):
    assert float(format_number(value)) == pytest.approx(value, rel=5e-3, abs=0)


@pytest.mark.parametrize("value", [1e-300, 4e-5, 0.0001, 0.0004])
def test_pvalues_never_read_as_zero(value):
    assert format_pvalue(value) == ("<0.0001" if value < 0.0001 else f"{value:.4f}")


@pytest.mark.parametrize(("centre", "error"), [(1e12, 1), (5, 1e-9), (1e-12, 1e-20), (1e20, 1e12)])
def test_limits_of_a_narrow_interval_differ(centre, error):
    text = summary(["x"], (centre, error, 0.5, centre - 2 * error, centre + 2 * error)).as_text()
    lower, upper = map(float, text.splitlines()[-2].split()[-2:])
    assert upper - lower == pytest.approx(4 * error, rel=0.05, abs=0)


def test_text_aligns_with_korean():
    facts = {"Dep. Variable": "국내총생산", "Model": "OLS", "Held": "무역=1.5, " * 30}
    lines = summary(["무역 개방도", "x"], facts=facts, notes=("참고 " * 50,)).as_text().splitlines()
    assert max(map(width, lines)) == 78
    assert [width(line) for line in lines if "OLS" in line or "-0.3333" in line] == [78] * 3
    assert "".join(lines).count("무역=1.5") == 30


def test_html_keeps_text_as_text():
    page, texts = everywhere(AWKWARD).as_html(), []
    parser = HTMLParser()
    parser.handle_data = texts.append
    parser.feed(page)
    assert all(texts.count(name) >= 3 for name in AWKWARD)
    assert "mathjax_ignore" in page


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX and poppler"
)
def test_latex_compiles_and_keeps_text(tmp_path):
    extremes = summary(["x"], (1e-12, np.nan, 0, -np.inf, np.inf), facts={})
    body = everywhere(AWKWARD).as_latex() + extremes.as_latex()
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "t.tex").write_text(start + body + r"\end{document}")
    run = {"cwd": tmp_path, "check": True, "capture_output": True, "text": True}
    subprocess.run(["pdflatex", "-interaction=nonstopmode", "t.tex"], **run)
    text = subprocess.run(["pdftotext", "t.pdf", "-"], **run).stdout
    for name in ["<b>", "50%", "$x$", "[T.a]", "*a, b", "a--b"]:
        assert text.count(name) >= 4


def test_csv_round_trips_without_formulas():
    index = pd.MultiIndex.from_product([[*AWKWARD, "무역"], [-1 / 7]], names=["@name", "x"])
    result = summary(index, (-1 / 3, np.nan, 1e-12, -np.inf, np.inf))
    back = pd.read_csv(io.StringIO(result.as_csv()), converters={"x": float})
    np.testing.assert_allclose(back[COLUMNS], result.table, rtol=1e-15)
    assert list(back["'@name"]) == [name.replace("=", "'=") for name in [*AWKWARD, "무역"]]
    assert (back["x"] == -1 / 7).all()


def test_only_echoes_are_cut():
    result = summary([f"row{i}_" for i in range(500)])
    for echo in (repr(result), result._repr_html_()):
        assert "470 more rows" in echo
        assert "row499_" in echo
        assert "row250_" not in echo
    for whole in (str(result), result.as_html(), result.as_latex(), result.as_csv()):
        assert "row250" in whole


def test_empty_table():
    assert "std err" in summary([]).as_text()

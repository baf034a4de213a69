"""Plots draw the numbers they are given, and keep their notes and legends out of the way."""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.axes import Axes
from scipy import stats

from bootstats.results.plots.curves import plot_curves
from bootstats.results.plots.draws import plot_convergence, plot_densities, plot_intervals
from bootstats.results.plots.observed import Observed

NOTE = "95% expanded percentile intervals, 9,999 draws"


def grid(**keys):
    frame = pd.DataFrame(itertools.product(*keys.values()), columns=list(keys))
    estimate = np.arange(len(frame), dtype=float)
    return frame.assign(estimate=estimate, lower=estimate - 1, upper=estimate + 2)


def curves(frame, **options):
    usual = {"x": "x", "group": None, "panels": [], "discrete": False, "ylabel": "y"}
    return plot_curves(frame, **usual | {"note": NOTE, "zero": None, "observed": None} | options)


def seen(values):
    stacks = pd.Series("", range(len(values)), "category")
    return Observed(pd.Series(values), np.ones(len(values)), stacks.to_frame()[[]], stacks)


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_lines_are_sorted_and_differ_without_colour():
    before = dict(plt.rcParams)
    ax = curves(grid(x=[3, 1, 2], g=[45.28606, 2.0]), group="g")
    first, second = (line for line in ax.lines if line.get_linewidth() > 1)
    np.testing.assert_array_equal(first.get_xydata(), [[1, 2], [2, 4], [3, 0]])
    assert first.get_linestyle() != second.get_linestyle()
    assert ax.get_legend().get_title().get_text() == "g"
    assert texts(ax.get_legend().get_texts()) == ["45.29", "2"]
    assert dict(plt.rcParams) == before


def test_point_ranges_are_dodged_around_numeric_positions():
    frame = grid(x=[0, 10, 40], g=["a", np.nan]).rename(columns={"x": ("x", 1), "g": 0})
    ax = curves(frame, x=("x", 1), group=0, discrete=True)
    left, right = (line.get_xdata() for line in ax.lines)
    np.testing.assert_allclose((left + right) / 2, [0, 10, 40])
    assert (left < right).all()
    np.testing.assert_array_equal(ax.collections[0].get_segments()[0][:, 1], [-1, 2])


def test_many_text_labels_make_a_forest_plot():
    ax = curves(grid(x=list("zyxwvutsrq")), discrete=True)
    assert texts(ax.get_yticklabels()) == list("zyxwvutsrq")
    assert ax.yaxis_inverted()
    assert ax.get_xlabel() == "y"


def test_dates():
    dates = pd.date_range("2020", periods=5, freq="YS")
    ax = curves(grid(x=dates), observed=seen(dates))
    ax.figure.canvas.draw()
    assert "2022" in texts(ax.get_xticklabels())


@pytest.mark.parametrize("discrete", [True, False])
def test_unbounded_limits_end_in_arrowheads(discrete):
    frame = grid(x=range(4)).assign(upper=[2, np.nan, 4, np.inf])
    ax = curves(frame, discrete=discrete)
    (arrow,) = (line for line in ax.lines if line.get_marker() == "^")
    assert list(arrow.get_xdata()) == [3]
    assert 4 < arrow.get_ydata()[0] < ax.get_ylim()[1]


@pytest.mark.parametrize("rows", [20, 5000])
def test_observed_values_leave_the_scales_alone(rows):
    bare = curves(grid(x=range(10)))
    ax = curves(grid(x=range(10)), observed=seen(np.random.default_rng(0).normal(5, 8, rows)))
    assert len(ax.collections) == len(bare.collections) + 1
    assert ax.get_xlim() == bare.get_xlim()
    assert np.ptp(ax.get_ylim()) < 1.15 * np.ptp(bare.get_ylim())


def test_bins_and_regions_go_to_their_own_panel():
    bins = grid(x=[2.5], p=["b"]).assign(label="Low")
    regions = pd.DataFrame({"p": ["a"], "start": [1.5], "end": [np.inf]})
    a, b = curves(grid(x=range(5), p=["a", "b"]), panels=["p"], bins=bins, regions=regions)
    assert (a.get_title(), texts(a.texts), texts(b.texts)) == ("p = a", [], ["Low"])
    (heavy,) = (line for line in [*a.lines, *b.lines] if line.get_linewidth() > 3)
    assert heavy.axes is a
    assert list(heavy.get_xdata()[[0, -1]]) == [1.5, 4]


@pytest.mark.parametrize("size", [(3.5, 3), (6.4, 4.8)])
@pytest.mark.parametrize("own", [True, False])
def test_note_and_legend_are_visible_and_clear_of_the_data(size, own):
    with plt.rc_context({"figure.figsize": size}):
        given = None if own else plt.subplots()[1]
        ax = curves(grid(x=range(5), g=["a", "b"]), group="g", ax=given)
    ax.figure.canvas.draw()
    assert tuple(ax.figure.get_size_inches()) == size
    (note,) = [*ax.texts, *ax.figure.texts]
    boxes = [note.get_window_extent(), ax.get_legend().get_window_extent()]
    assert not boxes[0].overlaps(boxes[1])
    for box in boxes:
        assert ax.figure.bbox.count_contains(box.corners()) == 4
        assert not box.overlaps(ax.dataLim.transformed(ax.transData))


def test_labels_are_not_mathtext():
    names = [r"$\nonsense$", "_a"]
    ax = curves(grid(x=names, g=names), group="g", ylabel=names[0], note=names[0])
    ax.figure.canvas.draw()  # mathtext would raise here
    assert len(ax.get_legend().get_texts()) == 2


def test_users_colours_are_kept():
    with plt.rc_context({"axes.prop_cycle": plt.cycler(color=["purple"])}):
        assert curves(grid(x=range(3))).lines[0].get_color() == "purple"


def test_wrong_axes_and_too_many_panels():
    frame = grid(x=range(2), p=range(37))
    with pytest.raises(ValueError, match=r"37.*Select fewer quantities"):
        curves(frame, panels=["p"])
    assert not plt.get_fignums()
    with pytest.raises(ValueError, match="here 2; got 1"):
        curves(frame[frame.p < 2], panels=["p"], ax=plt.gca())
    with pytest.raises(TypeError, match="ax must be"):
        curves(frame, ax=plt.gcf())


def test_density_matches_the_distribution_despite_wild_draws():
    values = np.r_[np.random.default_rng(0).normal(3, 2, 100_000), 1e9, np.inf, np.nan]
    normal = pd.DataFrame({"mean": [3], "sd": [2]})
    ax = plot_densities(
        pd.DataFrame({"b": values}), grid(x=[0]), note=NOTE, xlabel="b", normal=normal
    )
    for line in ax.lines[:2]:
        along, density = line.get_data()
        np.testing.assert_allclose(density, stats.norm.pdf(along, 3, 2), atol=0.006)
    assert ax.get_title() == "b (2 not finite)"


def test_densities_of_counts_constants_and_nothing():
    draws = pd.DataFrame({"count": [0, 1, 1, 3], "constant": 0.5, "lost": np.nan})
    count, constant, _ = plot_densities(draws, grid(x=range(3)), note=NOTE, xlabel="b", normal=None)
    assert [bar.get_height() for bar in count.patches] == [0.25, 0.5, 0.25]
    assert list(constant.lines[0].get_xdata()) == [0.5, 0.5]


def test_intervals_have_their_own_scales_unless_given_one_axes():
    frame = grid(quantity=["small", "large"], source=["Bootstrap", "OLS"])
    frame.loc[2:, ["estimate", "lower", "upper"]] *= 1e6
    small, large = plot_intervals(frame, note=NOTE, xlabel="b", zero=0, errors=np.ones(2))
    assert small.get_xlim()[1] < 10 < 1e6 < large.get_xlim()[1]
    forest = plot_intervals(
        frame, note=NOTE, xlabel="b", zero=0, errors=np.ones(2), ax=plt.subplots()[1]
    )
    assert isinstance(forest, Axes)
    assert texts(forest.get_yticklabels()) == ["small", "large"]
    assert texts(forest.get_legend().get_texts()) == ["Bootstrap", "OLS"]


def test_convergence():
    frame = grid(quantity=["b"], draws=[10_000, 100, 1000]).assign(lower_error=0.1, upper_error=0.2)
    ax = plot_convergence(frame, note=NOTE)
    np.testing.assert_array_equal(ax.lines[1].get_xydata(), [[100, 3], [1000, 4], [10_000, 2]])
    assert ax.collections[1].get_paths()[0].vertices[:, 1].max() == pytest.approx(4.4)
    assert ax.get_xscale() == "log"

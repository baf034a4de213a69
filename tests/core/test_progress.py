"""One bar for each public call."""

import io
import sys
import threading

import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import bootstats
from bootstats.core import Engine, one_bar
from bootstats.core import progress as bars

STATES = sm.datasets.statecrime.load_pandas().data.drop("District of Columbia")


@pytest.fixture(scope="module")
def fit():
    return smf.ols("murder ~ poverty * urban", STATES).fit()


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.mark.parametrize(
    ("screen", "progress", "delay", "shown"),
    [
        (Terminal, None, 0, True),
        (Terminal, None, 600, False),
        (Terminal, False, 0, False),
        (Notebook, None, 0, True),
        (Notebook, False, 0, False),
        (io.StringIO, None, 0, False),
        (io.StringIO, True, 600, True),
    ],
)
def test_the_bar_appears_by_itself_on_long_runs(fit, monkeypatch, screen, progress, delay, shown):
    monkeypatch.setattr(bars, "SECONDS_BEFORE_BAR", delay)
    monkeypatch.setattr(sys, "stderr", screen())
    fit.bootstrap(progress=progress)
    assert ("/9999" in sys.stderr.getvalue()) == shown


@pytest.fixture
def drawn(monkeypatch):
    """Call it to go to a terminal. It gives the list of the bars that are drawn from then on."""
    made, tqdm = [], bars._tqdm()

    def record(**options):
        made.append(tqdm(**options))
        return made[-1]

    def watch(delay=0):
        monkeypatch.setattr(bars, "SECONDS_BEFORE_BAR", delay)
        monkeypatch.setattr(bars, "_tqdm", lambda: record)
        monkeypatch.setattr(sys, "stderr", Terminal())
        return made

    return watch


CALLS = {
    "summary": lambda b, _: b.summary(method="studentized"),
    "conf_int": lambda b, _: b.conf_int(method="symmetric"),
    "property": lambda _, sim: sim.pvalues,
    "repr": lambda _, sim: repr(sim),
    "plot_data": lambda _, sim: sim.plot_data(),
    "several": lambda _, sim: bootstats.plot_data({"a": sim, "b": 2 * sim}),
    "binning": lambda b, _: b.binning("poverty", "urban"),
}


@pytest.mark.parametrize("progress", [None, True, False])
@pytest.mark.parametrize("call", CALLS)
def test_a_call_on_results_has_one_bar(fit, drawn, call, progress):
    boot = fit.bootstrap(rng=1, progress=progress)
    sim = boot.simulate({"poverty": [10, 15]}, others="observed")
    made = drawn()
    CALLS[call](boot, sim)
    assert len(made) == (progress is not False)
    assert all(bar.disable for bar in made)  # as closing leaves it


def test_several_fits_share_a_bar(fit, drawn):
    made = drawn()
    bootstats.bootstrap([fit, smf.ols("murder ~ poverty", STATES).fit()], rng=1)
    assert len(made) == 1


def test_short_steps_add_up_to_a_bar(drawn, monkeypatch):
    made, now = drawn(delay=2), [0.0]
    monkeypatch.setattr(bars, "monotonic", lambda: now[0])

    def task(_):
        now[0] += 0.3

    with one_bar(None):
        counts = []
        for _ in range(6):
            Engine(1).map(task, [range(5), range(5)])
            counts.append(len(made))
    assert counts == [0, 0, 0, 1, 1, 1]
    assert "step 6" in sys.stderr.getvalue()


def test_work_that_counts_no_draws_gets_a_bar(drawn, monkeypatch):
    made, written = drawn(), threading.Event()
    monkeypatch.setattr(bars, "SECONDS_PER_TICK", 0.001)
    monkeypatch.setattr(Terminal, "flush", lambda _: written.set())
    with one_bar(None):
        assert written.wait(60)
    assert len(made) == 1


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_bootstrap_within_a_task_has_no_bar_of_its_own(fit, drawn, jobs):
    made = drawn()
    Engine(jobs).map(lambda _: fit.bootstrap(rng=1), [range(3), range(4)])
    assert [(bar.n, bar.total) for bar in made] == [(7, 7)]


def test_an_error_closes_the_bar(fit, drawn):
    made = drawn()
    with pytest.raises(ZeroDivisionError):
        Engine(1).map(lambda _: 1 / 0, [range(1), range(1)])
    fit.bootstrap(rng=1)
    assert [bar.disable for bar in made] == [True, True]

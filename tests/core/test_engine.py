"""Seeds, workers and interruption."""

import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import statsmodels.formula.api as smf
from threadpoolctl import LibController, ThreadpoolController, threadpool_info

from bootstats.core import engine
from bootstats.core.engine import Engine
from bootstats.core.muting import muted

METHODS = ["case", "residual", "parametric", "wild", "block", "bayesian"]


def tasks(count):
    return [range(i, i + 1) for i in range(count)]


@pytest.fixture
def fit(data):
    return smf.ols("y ~ x + g", data).fit()


@pytest.mark.parametrize("method", METHODS)
def test_the_seed_alone_decides_the_draws(fit, method):
    one, *others = (fit.bootstrap(method, rng=5, n_jobs=jobs).draws for jobs in (1, 2, 3, -1))
    assert all(one.equals(other) for other in others)
    assert not one.duplicated().any()
    assert not np.isin(fit.bootstrap(method, rng=6).draws, one).any()


@pytest.mark.parametrize("backend", ["loky", "multiprocessing", "threading"])
def test_every_back_end_gives_the_same_draws(fit, backend):
    def draws(**options):
        age = fit.bootstrap(None, 50, statistic=lambda r: r.model.exog.mean(), rng=5, **options)
        return fit.bootstrap(rng=5, **options).draws, age.draws

    with joblib.parallel_config(backend=backend, n_jobs=2):
        spread = draws()
    assert all(one.equals(other) for one, other in zip(spread, draws(n_jobs=1), strict=True))


@pytest.mark.parametrize(
    "rng", [None, np.random.default_rng(1), np.random.SeedSequence(1), np.random.PCG64(1), [1, 2]]
)
def test_the_summary_s_seed_repeats_the_run(fit, rng):
    boot = fit.bootstrap(n_resamples=99, rng=rng)
    seed = int(boot.summary().facts["Seed"])
    assert fit.bootstrap(n_resamples=99, rng=seed).draws.equals(boot.draws)


def test_global_state_is_untouched(fit):
    def state():
        return str(np.random.get_state()), [pool["num_threads"] for pool in threadpool_info()]  # noqa: NPY002

    before = state()
    threads = [threading.Thread(target=fit.bootstrap) for _ in range(4)]
    for thread in threads:
        thread.start()
    fit.bootstrap().simulate({"x": 1}, which="predicted").conf_int()
    for thread in threads:
        thread.join()
    assert state() == before


def test_all_cores_work_by_default(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    monkeypatch.setattr(engine, "_workers", engine._workers.__wrapped__)
    both = threading.Barrier(2, timeout=60)  # which one thread alone cannot pass
    assert sorted(Engine().map(lambda _: both.wait(), tasks(2))) == [0, 1]
    with joblib.parallel_config(n_jobs=1):
        threads = Engine().map(lambda _: threading.get_ident(), tasks(4))
    assert set(threads) == {threading.get_ident()}


def test_blas_is_held_to_one_thread_from_any_thread():
    def blas_threads():
        pools = Engine().map(lambda _: threadpool_info(), tasks(1))[0]
        return {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}

    assert blas_threads() == {1}
    with ThreadPoolExecutor(1) as other:
        assert other.submit(blas_threads).result() == {1}


class PerThread(LibController):
    """A BLAS whose limit, like MKL's, holds only for the thread that sets it."""

    user_api, internal_api, prefix, filepath = "blas", "mock", "mock", "mock"

    def __init__(self):
        self._local = threading.local()

    def get_num_threads(self):
        return getattr(self._local, "threads", 8)

    def set_num_threads(self, num_threads):
        self._local.threads = num_threads

    def get_version(self):
        return None


def test_a_limit_that_is_per_thread_reaches_every_worker(monkeypatch):
    blas, controller = PerThread(), ThreadpoolController()
    controller.lib_controllers = [blas]
    monkeypatch.setattr(engine, "_blas", lambda: controller)
    assert Engine(2).map(lambda _: blas.num_threads, tasks(6)) == [1] * 6
    with joblib.parallel_config(backend="threading"):
        assert Engine(2).map(lambda _: blas.num_threads, tasks(6), holds_gil=True) == [1] * 6
    assert blas.num_threads == 8


def test_muting_holds_for_one_thread_and_leaves_nothing_behind():
    inside, leave = threading.Event(), threading.Event()

    def other():
        with muted():
            inside.set()
            leave.wait(60)
            warnings.warn("muted", stacklevel=1)

    with warnings.catch_warnings(record=True, action="always") as caught:
        before, thread = list(warnings.filters), threading.Thread(target=other)
        with muted():  # the first in is the first out
            thread.start()
            inside.wait(60)
        warnings.warn("meanwhile", stacklevel=1)
        leave.set()
        thread.join()
        assert warnings.filters == before
    assert [str(each.message) for each in caught] == ["meanwhile"]


def test_warnings_outlive_refits_in_threads(data):
    def noisy(result):
        warnings.warn("from a refit", stacklevel=1)
        return result.scale

    robust = smf.rlm("y ~ x", data).fit()
    with warnings.catch_warnings(record=True, action="always") as caught:
        with joblib.parallel_config(backend="threading", n_jobs=4):
            robust.bootstrap(None, 80, statistic=noisy, rng=1)
        assert len(caught) <= 2  # of the full sample
        warnings.warn("later", stacklevel=1)
    assert str(caught[-1].message) == "later"


def test_a_user_s_own_parallel_loop_gets_no_more_threads():
    def workers():
        return len(set(Engine().map(lambda _: threading.get_ident(), tasks(40))))

    assert joblib.Parallel(2, prefer="threads")(joblib.delayed(workers)() for _ in "ab") == [1, 1]


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_interrupt_drops_the_remaining_batches(jobs):
    started, gate = [], threading.Event()

    def task(batch):
        started.append(batch)
        if batch.start == 0:
            raise KeyboardInterrupt
        gate.wait()

    with pytest.raises(KeyboardInterrupt):
        Engine(jobs).map(task, tasks(100))
    gate.set()
    assert len(started) <= jobs + 1


def test_importing_leaves_plotting_and_optional_packages_alone():
    optional = {"matplotlib", "dask", "stargazer", "linearmodels", "pyfixest"}
    code = f"import sys, bootstats; print({optional} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

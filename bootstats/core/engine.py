"""The only batch loop: seeds, workers and progress."""

import multiprocessing
import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from enum import IntEnum, unique
from functools import cache, partial
from typing import Any, TypeVar

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from bootstats.core.progress import one_bar

T = TypeVar("T")
TASKS_WORTH_PROCESSES = 20
ATTEMPTS = 3


def read_seed(rng: Any) -> int:
    """One integer that reproduces the run, from anything `np.random.default_rng` takes."""
    if rng is None:
        return secrets.randbits(32)
    try:
        generator = np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"rng must be a whole number from 0 up, a NumPy Generator or None; got {rng!r}."
        ) from None
    return int(rng if isinstance(rng, int | np.integer) else generator.integers(2**63))


@unique
class Purpose(IntEnum):
    """The first key of each of a run's random streams. Changing a number changes seeded results."""

    REPLICATES = 0
    SIGMA = 1
    SMEARING = 2
    NOISE = 3
    SAMPLED_ROWS = 4
    REDRAWS = 5
    PAIRS = 6


def stream(seed: int, *key: int) -> np.random.Generator:
    """The independent random stream that a key names, the same each time it is asked for."""
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=key)))


@dataclass(frozen=True)
class Engine:
    """Runs tasks in order of submission, on threads or on the user's joblib back end."""

    n_jobs: int | None = None
    progress: bool | None = None

    def map(
        self,
        function: Callable[[Any], T],
        tasks: Sequence[Any],
        *,
        portable: bool = False,
        holds_gil: bool = False,
    ) -> list[T]:
        """Apply `function` to each task. The progress bar counts the tasks' lengths.

        A `portable` function may leave this process. One that `holds_gil` gains only by leaving.
        """
        if len(tasks) == 1 and not (portable or holds_gil):  # no workers to choose, and no count
            with one_blas_thread():
                return [function(tasks[0])]
        results = []
        with (
            one_blas_thread(),
            closing(self._results(function, tasks, portable or holds_gil, holds_gil)) as done,
            one_bar(self.progress) as bar,
            bar.step(sum(map(len, tasks))) as count,
        ):
            for task, result in zip(tasks, done, strict=True):
                results.append(result)
                count(len(task))
        return results

    def _results(
        self, function: Callable[[Any], Any], tasks: Sequence[Any], portable: bool, holds_gil: bool
    ) -> Any:
        backend = joblib.parallel.get_active_backend(prefer="threads")[0]
        configured = joblib.parallel.get_active_backend()[1]  # with a preference, it says 1
        nested = (
            backend.nesting_level
            or multiprocessing.parent_process()
            or threading.current_thread() is not threading.main_thread()
        )
        elsewhere = portable and not getattr(backend, "uses_threads", False)
        asked = self.n_jobs or (1 if nested else configured)
        if elsewhere or (holds_gil and (asked or len(tasks) >= TASKS_WORTH_PROCESSES)):
            yield from _through_joblib(function, tasks, asked or -1)
            return
        workers = 1 if holds_gil else min(_workers(asked or -1), len(tasks))
        if workers == 1:
            yield from map(function, tasks)
            return
        # joblib polls its threads every 10 ms, which is as long as a whole small run.
        pool = ThreadPoolExecutor(workers)
        try:
            yield from pool.map(partial(_run, _Job(function)), tasks)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


@dataclass(frozen=True, eq=False)
class _Job:
    function: Callable[[Any], Any]

    def __sizeof__(self) -> int:
        # joblib's Dask back end sends an argument once, not with each task, if it looks large.
        return 2**20


def _through_joblib(
    function: Callable[[Any], Any], tasks: Sequence[Any], n_jobs: int
) -> Iterator[Any]:
    """Dask cancels tasks when their data die with a worker, so send those again and go on."""
    streams = joblib.parallel.get_active_backend()[0].supports_return_generator
    done, return_as = 0, "generator" if streams else "list"
    for attempt in range(1, ATTEMPTS + 1):
        job, parallel = _Job(function), joblib.Parallel(n_jobs=n_jobs, return_as=return_as)
        try:
            for result in parallel(joblib.delayed(_run)(job, task) for task in tasks[done:]):
                done += 1
                yield result
            return
        except CancelledError as error:
            if attempt == ATTEMPTS:
                raise RuntimeError(
                    f"Workers died {ATTEMPTS} times, with {done:,} of {len(tasks):,} batches "
                    "done. Give them more memory and look at their logs, or use n_jobs=1."
                ) from error


def _run(job: _Job, task: Any) -> Any:
    with one_blas_thread(), one_bar(False):  # the caller has the bar
        return job.function(task)


@cache
def _workers(n_jobs: int) -> int:
    return n_jobs if n_jobs > 0 else max(joblib.cpu_count() + 1 + n_jobs, 1)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


_limiter = threading.Lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Our threads fill the cores, so BLAS gets one.

    MKL's limit holds for the thread that sets it, and OpenBLAS's usually for the process. So each
    thread limits the libraries that it finds unlimited, and later restores only those.
    """
    limit = ExitStack()
    try:
        with _limiter:
            if free := [lib.filepath for lib in _blas().lib_controllers if lib.num_threads != 1]:
                limit.enter_context(_blas().select(filepath=free).limit(limits=1))
        yield
    finally:
        with _limiter:
            limit.close()

"""One progress bar for each public call, however many steps the call takes."""

import inspect
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from time import monotonic
from typing import Any, TypeVar, cast

from bootstats.core.muting import muted

F = TypeVar("F", bound=Callable[..., Any])
SECONDS_BEFORE_BAR = 2.0
SECONDS_PER_TICK = 0.5


class Bar:
    """Counts the draws of a call's present step. Most calls end before anything is drawn."""

    def __init__(self, progress: bool | None) -> None:
        # A notebook's stream is no terminal, and no log either.
        notebook = type(sys.stderr).__module__.startswith("ipykernel")
        on_screen = notebook or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())
        self._wanted = on_screen if progress is None else progress
        self._forced = self._wanted and progress is not None
        self._due, self._drawn = monotonic() + SECONDS_BEFORE_BAR, cast("Any", None)
        self._steps, self._done, self._total, self._in_step = 0, 0, 0, False
        self._lock, self._closed = threading.Lock(), threading.Event()
        if self._wanted:
            threading.Thread(target=self._tick, daemon=True).start()

    def _tick(self) -> None:
        """Show signs of life during work that counts no draws, such as a large factorisation."""
        while not self._closed.wait(SECONDS_PER_TICK):
            self._advance(0)

    @contextmanager
    def step(self, total: int) -> Iterator[Callable[[int], None]]:
        """Gives the function that counts draws. A step within a step is part of it."""
        if self._in_step or not self._wanted:
            yield lambda _: None
            return
        with self._lock:
            self._steps, self._done, self._total, self._in_step = self._steps + 1, 0, total, True
            if self._forced:
                self._due = 0
            if self._drawn is not None:
                self._drawn.set_description(self._title(), refresh=False)
                self._drawn.reset(total)
        try:
            self._advance(0)
            yield self._advance
        finally:
            self._in_step = False

    def _title(self) -> str:
        return f"step {self._steps}" if self._steps > 1 else ""

    def _advance(self, draws: int) -> None:
        with self._lock:
            self._done += draws
            if self._closed.is_set() or monotonic() < self._due:
                return
            if self._drawn is not None:
                self._drawn.update(draws)
                return
            options = {"unit": " draws", "leave": self._forced, "miniters": 0, "smoothing": 0}
            total = self._total or None
            self._drawn = _tqdm()(desc=self._title(), total=total, initial=self._done, **options)

    def clear(self) -> None:
        with self._lock:
            if self._drawn is not None:
                self._drawn.clear()

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            if self._drawn is not None:
                self._drawn.close()


_current: ContextVar[Bar | None] = ContextVar("bar", default=None)


@contextmanager
def one_bar(progress: bool | None) -> Iterator[Bar]:
    """The bar of the call that is under way, or else a new one."""
    if (bar := _current.get()) is not None:
        yield bar
        return
    token = _current.set(bar := Bar(progress))
    try:
        yield bar
    finally:
        _current.reset(token)
        bar.close()


def clear_bar() -> None:
    """Free the line for a message. The bar comes back at its next count."""
    if (bar := _current.get()) is not None:
        bar.clear()


def with_bar(progress: Callable[..., bool | None]) -> Callable[[F], F]:
    """Give a function one bar. `progress` reads the user's choice from its arguments."""

    def decorate(function: F) -> F:
        @wraps(function)
        def call(*arguments: Any, **options: Any) -> Any:
            with one_bar(progress(*arguments, **options)):
                return function(*arguments, **options)

        return cast("F", call)

    return decorate


class WithBars:
    """Each public method and property of a subclass has one bar, as its `_progress` asks."""

    def __init_subclass__(cls) -> None:
        wrap = with_bar(lambda self, /, *_, **__: self._progress)
        for name, member in list(vars(cls).items()):
            if name.startswith("_") and name not in ("__array_ufunc__", "__repr__", "_repr_html_"):
                continue
            if isinstance(member, property) and member.fget:
                setattr(cls, name, property(wrap(member.fget)))
            elif inspect.isfunction(member):
                setattr(cls, name, wrap(member))


@cache
def _tqdm() -> Any:
    with muted():  # that a notebook has no widgets
        from tqdm.auto import tqdm
    return tqdm

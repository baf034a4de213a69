"""Argument checks and warnings, so that every message has one shape."""

import difflib
import functools
import inspect
import numbers
import reprlib
import warnings
from collections.abc import Callable, Iterable, Mapping
from types import FrameType
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from bootstats.core.progress import clear_bar

Array = NDArray[Any]
F = TypeVar("F", bound=Callable[..., Any])


class BootstrapWarning(UserWarning):
    """Some replicates or limits need a look. The message names a remedy.

    Examples
    --------
    >>> import warnings, bootstats
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", bootstats.BootstrapWarning)
    """


def is_internal(frame: FrameType) -> bool:
    """Whether a frame of the call stack is ours, or that of one of our cached properties."""
    return frame.f_globals.get("__name__", "").startswith(("bootstats.", "functools"))


def warn(message: str) -> None:
    """Raise a `BootstrapWarning` at the user's own line."""
    frame, level = inspect.currentframe(), 1
    while frame and is_internal(frame):
        frame, level = frame.f_back, level + 1
    clear_bar()
    warnings.warn(message, BootstrapWarning, stacklevel=level)


def listing(items: Iterable[Any], most: int = 12) -> str:
    """Quote items for a message, cutting a long list short."""
    shown = [repr(item.item() if isinstance(item, np.generic) else item) for item in items]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def unknown(argument: str, value: Any, options: Iterable[Any]) -> str:
    """Word the error for a value that is not among the options."""
    names = {str(option).lower(): option for option in options}
    close = difflib.get_close_matches(str(value).lower(), names, n=1)
    hint = f" Did you mean {listing([names[close[0]]])}?" if close else ""
    got = listing([value]) if np.isscalar(value) else reprlib.repr(value)
    return f"{argument} must be one of {listing(names.values())}; got {got}.{hint}"


def check_option(argument: str, value: Any, options: Iterable[str]) -> None:
    options = list(options)
    if not isinstance(value, str) or value not in options:
        raise ValueError(unknown(argument, value, options))


def correcting(slips: Mapping[str, str]) -> Callable[[F], F]:
    """Make a function answer other packages' names for its arguments with its own."""

    def decorate(function: F) -> F:
        @functools.wraps(function)
        def checked(*arguments: Any, **options: Any) -> Any:
            for wrong in options.keys() & slips.keys():
                raise TypeError(f"{function.__name__} has no {wrong}=. Use {slips[wrong]}=.")
            return function(*arguments, **options)

        return cast("F", checked)

    return decorate


def check_flag(argument: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{argument} must be True or False; got {reprlib.repr(value)}.")


def check_count(argument: str, value: Any, least: int, most: int) -> int:
    """Return a whole number within bounds. A float such as 1e4 counts as whole."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{argument} must be a whole number; got {reprlib.repr(value)}.")
    number: Any = value
    if not least <= number <= most or number != int(number):
        raise ValueError(
            f"{argument} must be a whole number from {least:,} to {most:,}; got {value}."
        )
    return int(number)

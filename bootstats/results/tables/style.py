"""The columns and digits that the user asks of a summary."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from pandas.api.types import is_list_like

from bootstats.core import check_count, check_flag, check_option

COLUMNS = ("estimate", "bias", "std_err", "t", "df", "null", "pvalue", "interval", "lower", "upper")
MOST_DIGITS = 15


def read_digits(digits: Any) -> int | None:
    return None if digits is None else check_count("digits", digits, 0, MOST_DIGITS)


def read_columns(columns: Any, options: Collection[str]) -> list[str]:
    if columns is None:
        return []
    names = list(columns) if is_list_like(columns) else [columns]
    if not names:
        raise ValueError("columns must name at least one, as in columns=['pvalue']; got none.")
    for name in names:
        check_option("Each of columns", name, options)
    return list(dict.fromkeys(names))


@dataclass(frozen=True)
class Style:
    digits: int | None
    columns: tuple[str, ...]  # with "interval" as its two limits. Empty for the usual ones
    dummies: bool

    @classmethod
    def of(cls, digits: Any, columns: Any, dummies: Any) -> "Style":
        check_flag("dummies", dummies)
        names = read_columns(columns, COLUMNS)
        parts = (("lower", "upper") if name == "interval" else (name,) for name in names)
        return cls(read_digits(digits), tuple(dict.fromkeys(n for p in parts for n in p)), dummies)

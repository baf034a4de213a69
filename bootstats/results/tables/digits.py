"""How many digits each number in a table shows."""

import math
from collections.abc import Sequence

import pandas as pd

# The columns with rules of their own.
ERROR, BIAS, PVALUE, DF, NULL = "std err", "bias", "p-value", "df", "null"
STATISTICS = ("t", "chi2", "F")
MISSING = "-"
PVALUE_DECIMALS, JOURNAL_DECIMALS = 4, 3


def format_pvalue(value: float, floored: bool = False, decimals: int = PVALUE_DECIMALS) -> str:
    """Write a p-value. One that is at its floor, or too small to show, is written as a bound."""
    if math.isnan(value):
        return MISSING
    if floored or value < 10.0**-decimals:
        bound = max(math.ceil(value * 10**decimals * (1 - 1e-12)), 1) / 10**decimals
        return f"<{bound:.{decimals}f}".rstrip("0").rstrip(".")
    return f"{value:.{decimals}f}"


def format_number(value: float, spread: float = math.nan) -> str:
    """Write three significant digits or more: enough to show two digits of `spread`."""
    if not math.isfinite(value):
        return MISSING if math.isnan(value) else str(value)
    if value == 0:
        return "0.0000"
    power = math.floor(math.log10(abs(value)))
    digits = 3
    # A spread below this is rounding error in a constant.
    if abs(value) * 1e-15 < spread < math.inf:
        digits = max(digits, power - math.floor(math.log10(spread)) + 2)
    if power < -5 or (power > 8 and digits <= power):
        return f"{value:.{digits - 1}e}"
    usual = min(4, max(5 - power, 0))
    return f"{value:.{max(usual, digits - 1 - power)}f}"


def format_columns(
    table: pd.DataFrame, digits: int | None = None, floored: Sequence[bool] = ()
) -> dict[str, list[str]]:
    """Write each column. A table with errors ends in limits, which are kept apart on every row."""
    columns = table.to_numpy(dtype=float, na_value=math.nan).T.tolist()
    spreads, errors = [math.nan] * len(table), []
    if ERROR in table:
        spreads = [abs(upper - lower) for lower, upper in zip(*columns[-2:], strict=True)]
        errors = list(map(format_number, table[ERROR], spreads))
    shared = _shared_decimals(errors)

    def written(name: str, column: list[float]) -> list[str]:
        if name == PVALUE:
            decimals = PVALUE_DECIMALS if digits is None else max(digits, JOURNAL_DECIMALS)
            bounds = list(floored) or [False] * len(column)
            return [format_pvalue(*each, decimals) for each in zip(column, bounds, strict=True)]
        if name == DF:
            return [_fixed(df, int(df < 100)) for df in column]
        if name == NULL:
            return [MISSING if math.isnan(null) else f"{null:zg}" for null in column]
        if digits is not None or name in STATISTICS:
            return [_fixed(value, 3 if digits is None else digits) for value in column]
        if name == BIAS and errors:  # it matters only beside the error, so it gets its decimals
            return list(map(_fixed, column, shared or map(_decimals, errors)))
        if shared:
            return list(map(_format_evenly, column, spreads, shared))
        return list(map(format_number, column, spreads))

    return {name: written(name, each) for name, each in zip(table.columns, columns, strict=True)}


def journal_digits(table: pd.DataFrame) -> int | None:
    """Three decimals, or up to five for two digits of each error. None if no one number suits."""
    errors = table[ERROR][table[ERROR] > 0]
    if errors.empty or not errors.between(1e-4, 1000).all():
        return None
    return max(JOURNAL_DECIMALS, 1 - math.floor(math.log10(errors.min())))


def _fixed(value: float, decimals: int | None) -> str:
    """None stands for scientific notation."""
    if not abs(value) < 1e15:
        return format_number(value)
    return f"{value:.1e}" if decimals is None else f"{value:z.{decimals}f}"


def _decimals(text: str) -> int | None:
    """None for a number in scientific notation."""
    return None if "e" in text else len(text.partition(".")[2])


def _shared_decimals(errors: list[str]) -> list[int]:
    """One number of decimals for every row, if their standard errors are near enough in size."""
    counts = [_decimals(text) for text in errors if text != MISSING]
    known = [count for count in counts if count is not None]
    if not known or len(known) < len(counts) or max(known) - min(known) > 2:
        return []
    return [max(known)] * len(errors)


def _format_evenly(value: float, spread: float, decimals: int) -> str:
    """Write a number with the table's decimals, which suit any row that has an interval."""
    if not spread > 0 and 0 < abs(value) < 10.0 ** (1 - decimals):
        return format_number(value, spread)
    return _fixed(value, decimals)


def shortfalls(column: list[str]) -> list[str]:
    """What each number lacks of the longest ending, for the decimal points to line up."""
    parts = [text.partition("e") for text in column]
    fractions = ["".join(mantissa.partition(".")[1:]) for mantissa, _, _ in parts]
    fraction = "." + "0" * (most - 1) if (most := max(map(len, fractions), default=0)) else ""
    power = max((e + power for _, e, power in parts), key=len, default="")
    return [
        "" if text == MISSING else fraction[len(own) :] + (power if not e else "")
        for text, own, (_, e, _) in zip(column, fractions, parts, strict=True)
    ]

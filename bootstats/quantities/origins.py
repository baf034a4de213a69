"""Facts about labelled quantities that their labels' text does not keep."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from bootstats.core import Array


class Origin(NamedTuple):
    """Where a row came from, which its label may no longer tell."""

    label: Hashable  # as first given, such as a coefficient's; None if picked out for `concat`
    name: Hashable  # within its group
    group: Hashable = None  # its key in `concat`


class Alias(NamedTuple):
    """What the data call a renamed scenario variable and, by their new names, its levels."""

    variable: Hashable
    levels: Mapping[Any, Any]


class Event(NamedTuple):
    """An event study's period of reference, and its first period under treatment."""

    reference: Any
    start: Any
    periods: tuple[Any, ...]  # from the earliest

    @staticmethod
    def shared(events: Sequence["Event | None"]) -> "Event | None":
        """The event of several studies, if they agree on its reference and its start."""
        first, *rest = events
        if first is None or any(each is None or each[:2] != first[:2] for each in rest):
            return None
        periods = {period for each in events if each for period in each.periods}
        return (
            first._replace(periods=tuple(sorted(periods))) if periods > {*first.periods} else first
        )

    def order(self, periods: pd.Series) -> Array:
        return pd.Index(self.periods).get_indexer(periods)

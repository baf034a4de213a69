"""Where quantities come from: a fit and its run, or those of several imputed data sets.

Only this module and `inference.pooled` know of imputations. Everything else sees one fit and one
run, and the variables of all the data sets stacked.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar, cast

import numpy as np
import pandas as pd

from bootstats.adapters.description import Description, FullDescription
from bootstats.adapters.design.products import Product
from bootstats.core import Array
from bootstats.quantities.base import Quantity
from bootstats.quantities.lifted import lifted
from bootstats.resampling import Points, Run, together

F = TypeVar("F", bound=Description, covariant=True)
MOST_REPEATS = 2_000_000  # rows that frequencies are expanded to


class Imputed(Quantity):
    """One quantity on each imputed data set. Asked for a plain value, it gives the first's."""

    def __init__(self, parts: Sequence[Quantity]) -> None:
        super().__init__(parts[0].run, parts[0].size, parts)
        self.parts = parts

    def evaluate(self, points: Points) -> Array:
        return self.parts[0].at(points)

    def derive(self, make: Callable[..., Quantity], *others: Any) -> "Imputed":
        return Imputed(list(map(make, self.parts, *(other.parts for other in others))))


@dataclass(frozen=True, eq=False)
class Source(Generic[F]):
    pairs: tuple[tuple[F, Run], ...]
    members: tuple["Source", ...] = ()  # of a source that joins several fits

    @staticmethod
    def joined(sources: Sequence["Source"]) -> "Source":
        """One source for quantities from all these, which must share their resamples."""
        if len({tuple(run.token for _, run in source) for source in sources}) > 1:
            raise ValueError(
                "These estimates come from different runs, so their draws do not belong together. "
                "Derive them from one bootstrap() result, or from bootstrap([fit, other_fit]). "
                "Only to draw them together, use bootstats.plot({...})."
            )
        singles = {m.run.fits: m for source in sources for m in source.members or [source]}
        members = tuple(singles[fits] for fits in sorted(singles))
        if enough := [each for each in sources if len(each.run.fits) == len(members)]:
            return enough[0]
        pairs = (_side_by_side(*zip(*each, strict=True)) for each in zip(*members, strict=True))
        return Source(tuple(pairs), members)

    def adopted(self, quantity: Quantity) -> Quantity:
        """A quantity of some of the members, as one of this source."""
        parts = quantity.parts if isinstance(quantity, Imputed) else [quantity]
        parts = [lifted(part, run) for part, (_, run) in zip(parts, self, strict=True)]
        return parts[0] if len(parts) == 1 else Imputed(parts)

    @classmethod
    def pooled(cls, sources: Sequence["Source"]) -> "Source":
        source = cls(tuple(pair for each in sources for pair in each))
        if len(source) < 2:
            raise ValueError(f"pool needs the runs on at least two imputations; got {len(source)}.")
        shared: dict[str, list[Any]] = {
            "model": [(fit.kind, fit.outcome) for fit, _ in source],
            "coefficients": [tuple(fit.names) for fit, _ in source],
            "method": [(run.scheme.name, run.model.units.dependence) for _, run in source],
            "number of draws": [run.total for _, run in source],
        }
        for what, (first, *rest) in shared.items():
            if other := [value for value in rest if value != first]:
                raise ValueError(
                    f"Pooled runs must have the same {what}; got {first!r:.200} and "
                    f"{other[0]!r:.200}."
                )
        for _, run in source:
            run.variance.require_draws("Pooling", "Use method='parametric' for each.")
        return source

    def __iter__(self) -> Iterator[tuple[F, Run]]:
        return iter(self.pairs)

    def __len__(self) -> int:
        return len(self.pairs)

    @property
    def fit(self) -> F:
        return self.pairs[0][0]

    @property
    def run(self) -> Run:
        return self.pairs[0][1]

    @property
    def total(self) -> int:
        """The number of draws."""
        return len(self) * self.run.total

    def quantity(self, make: Callable[[F, Run], Quantity]) -> Quantity:
        parts = [make(fit, run) for fit, run in self]
        return parts[0] if len(parts) == 1 else Imputed(parts)

    def in_full(self) -> "Sample":
        """The same, for what needs the fit's rows."""
        self.fit.in_full()
        return cast("Sample", self)

    def column(self: "Sample", name: Hashable) -> pd.Series:
        parts = [fit.design.data[name] for fit, _ in self]
        return parts[0] if len(parts) == 1 else pd.concat(parts, ignore_index=True)

    def _stacked(self: "Sample", per_row: list[Array | None]) -> Array | None:
        if all(values is None for values in per_row):
            return None
        ones = (np.ones(fit.model.units.rows) for fit, _ in self)
        return np.concatenate([o if v is None else v for o, v in zip(ones, per_row, strict=True)])

    def weights(self: "Sample") -> Array | None:
        """What each row counts for in the fit, unless all count alike."""
        return self._stacked([fit.weights for fit, _ in self])

    def sizes(self: "Sample") -> Array | None:
        """How many individuals each row stands for, unless each is one."""
        return self._stacked([fit.sizes for fit, _ in self])

    def observed(self: "Sample", name: Hashable) -> pd.Series:
        """A variable over those individuals. Fractional or very large counts are scaled."""
        if (sizes := self.sizes()) is None:
            return self.column(name)
        exact = sizes.sum() <= MOST_REPEATS and not (sizes % 1).any()
        repeats = np.ceil(sizes if exact else sizes * MOST_REPEATS / sizes.sum()).astype(np.intp)
        return self.column(name).repeat(repeats).reset_index(drop=True)

    def products(self: "Sample", fit: FullDescription) -> list[Product]:
        """A fit's built columns. One that any data set imputed freely is a variable in all."""
        shared = set.intersection(*({product.name for product in f.products} for f, _ in self))
        return [product for product in fit.products if product.name in shared]


def _side_by_side(fits: Sequence[Description], runs: Sequence[Run]) -> tuple[Description, Run]:
    """The first fit's data stand for all, in plots."""
    run = together.joined(runs)
    kind, outcome = (
        ", ".join(dict.fromkeys(getattr(fit, name) for fit in fits)) for name in ("kind", "outcome")
    )
    notes = tuple(dict.fromkeys(note for fit in fits for note in fit.notes))
    return replace(fits[0], model=run.model, kind=kind, outcome=outcome, notes=notes), run


Sample = Source[FullDescription]

"""What the user asks of a plot."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from pandas.api.types import is_list_like

from bootstats.core import check_flag, check_option
from bootstats.resampling import IntervalName
from bootstats.results.findings import Confidence

Kind = Literal["bands", "points", "forest", "regions", "density", "intervals", "convergence"]
Simultaneous = bool | Literal["both"] | None


@dataclass(frozen=True, eq=False)
class Options:
    """The arguments of `Estimates.plot`, which explains them."""

    kind: Kind | None = None
    x: Hashable = None
    hue: Hashable = None
    col: Any = None
    alpha: Any = 0.05
    method: IntervalName | None = None
    simultaneous: Simultaneous = None
    histogram: bool = True
    note: bool | str = True
    rename: Mapping[Any, Any] | None = None
    label: str | None = None
    log: bool | None = None
    intercept: bool = False
    dummies: bool = False

    def __post_init__(self) -> None:
        if self.kind is not None:
            check_option("kind", self.kind, get_args(Kind))
        for name in ("histogram", "intercept", "dummies"):
            check_flag(name, getattr(self, name))
        if self.log is not None:
            check_flag("log", self.log)
        if not isinstance(self.note, str):
            check_flag("note", self.note)

    def intervals(self, usual: Simultaneous) -> list[Confidence]:
        """One interval or two, the wider first."""
        alphas = list(self.alpha) if is_list_like(self.alpha) else [self.alpha]
        joint: Any = self.simultaneous
        if joint is None:
            joint = usual if len(alphas) == 1 else False
        if isinstance(joint, str) and joint != "both":
            raise TypeError(f"simultaneous must be True, False or 'both'; got {joint!r}.")
        joints = [True, False] if isinstance(joint, str) else [joint]
        asked = [Confidence(alpha, self.method, each) for alpha in alphas for each in joints]
        if not 1 <= len(set(asked)) == len(asked) <= 2:
            raise ValueError(
                f"A plot shows one interval or two different ones; got alpha={self.alpha!r} and "
                f"simultaneous={joint!r}. Give two alphas, or one with simultaneous='both'."
            )
        return sorted(asked, key=lambda each: each.alpha)

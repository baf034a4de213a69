"""Design rows beside absorbed effects, which have no coefficients of their own.

Given the slopes b, a row's effects are `level - means @ b`, where `means` is the part of its design
row that the effects explain. So the level joins the offset, and the means come off the design.
"""

import numpy as np
import pandas as pd

from bootstats.adapters.description import extra_column
from bootstats.core import Array
from bootstats.models.absorbed import Absorbing
from bootstats.models.base import Model

LEVEL = extra_column("absorbed")


def _names(model: Absorbing) -> list[str]:
    return [*(extra_column(f"absorbed {j}") for j in range(model.exog.shape[1])), LEVEL]


def effect_columns(model: Model) -> dict[str, Array]:
    """The means and the level of each estimation row, which travel with its variables."""
    if not isinstance(model, Absorbing):
        return {}
    return dict(zip(_names(model), [*(model.exog - model.within).T, model.levels], strict=True))


def row_effects(model: Absorbing, frame: pd.DataFrame) -> tuple[Array, Array]:
    """The same for some rows. Those that do not come from the data get the average effects."""
    if LEVEL in frame:
        columns = frame[_names(model)].to_numpy()
    else:
        columns = np.broadcast_to(model.average_effects, (len(frame), len(model.params)))
    return columns[:, :-1], columns[:, -1]

"""The design rows that an average runs over."""

from dataclasses import dataclass

import numpy as np

from bootstats.core import Array
from bootstats.quantities.simulation.outcome import DesignRows


@dataclass(frozen=True, eq=False)
class Cell:
    """One subgroup's rows under one scenario."""

    group: int
    rows: Array
    weights: Array
    design: DesignRows


@dataclass(frozen=True, eq=False)
class SharedColumns:
    """One subgroup's designs under S scenarios, without the columns that they have in common.

    From one scenario to the next, most design columns stay the same or are only scaled.
    """

    cell: Cell
    columns: Array  # rows x (1 + D), weighted: the weights themselves, then the distinct columns
    terms: Array  # D: the design column that each stands for
    scales: Array  # S x D: how much of each is in a scenario's design

    @classmethod
    def of(cls, cells: list[Cell]) -> "SharedColumns":
        designs = np.array([cell.design.terms().T for cell in cells])
        columns, terms, scales = [np.ones(designs.shape[2])], [], []
        for term, versions in enumerate(designs.transpose(1, 0, 2)):
            largest = versions[np.abs(versions).max(axis=1).argmax()]
            if not largest.any():
                continue
            row = np.abs(largest).argmax()
            scale = versions[:, [row]] / largest[row]
            if (versions == largest).all() or np.allclose(scale * largest, versions, 1e-15, 0):
                versions = largest[None]
            else:
                scale = np.eye(len(cells))
            columns.extend(versions)
            terms += [term] * len(versions)
            scales.extend(scale.T)
        weighted = (np.array(columns) * cells[0].weights).T
        return cls(cells[0], weighted, np.array(terms, int), np.reshape(scales, (-1, len(cells))).T)

"""Weighted least squares for a design that holds several factors' dummies, by their codes."""

import numpy as np

from bootstats.core import Array, Groups
from bootstats.models.linalg.basis import Basis, dummy_blocks
from bootstats.models.linalg.effects import Effects, demeaned
from bootstats.models.linalg.solvers import Solver
from bootstats.models.linalg.within import Within

# Dummies beyond the largest factor's, below which they are quicker left as columns.
FEWEST_BY_ROW, FEWEST_BY_CLUSTER = 22, 80


class Recoded:
    def __init__(
        self, effects: Effects, rest: Array, q: Array, outcomes: Array, groups: Groups
    ) -> None:
        """`rest` completes the effects' span to that of `q`. `outcomes` are n x m."""
        self.within = Within(effects, np.column_stack([rest, outcomes]), groups)
        self.width = rest.shape[1]
        self.to_steps = np.vstack([effects.dummies.T @ q, rest.T @ q])

    @classmethod
    def of(
        cls, exog: Array, root: Array | None, q: Array, outcomes: Array, groups: Groups
    ) -> "Recoded | None":
        """None unless the design has enough dummies to gain by it."""
        root, factors, taken = np.ones(len(q)) if root is None else root, [], []
        for block in dummy_blocks(exog):
            codes = (exog[:, block] @ np.arange(1, len(block) + 1)).astype(np.intp)
            reference = root * (codes == 0)  # which only an intercept or the like stands for
            if np.allclose(q @ (reference @ q), reference, 0, 1e-9 * root.max()):
                factors.append(Groups.of(codes))
                taken += list(block)
        fewest = FEWEST_BY_ROW if groups.codes is None else FEWEST_BY_CLUSTER
        if sum(sorted(factor.count for factor in factors)[:-1]) < fewest:
            return None
        effects = Effects(factors, root)
        rest = Basis.of(demeaned(effects, np.delete(exog, taken, axis=1)), root).q
        if effects.rank + rest.shape[1] != q.shape[1]:
            return None  # the two disagree on what is collinear
        return cls(effects, rest, q, outcomes, groups)

    def steps(self, weights: Array) -> Array:
        """The outcomes' fits in the coordinates of `q`: m x b x r."""
        k, totals, steps = self.width, self.within.totals(weights), []
        for part in self.within.parts(len(weights)):
            solve, sides = self.within.equations(weights[part])
            means = solve(sides)
            products = (totals[part] - sides.mT @ means).T
            slopes = Solver(products[:k, :k]).solve(products[k:, :k]).T
            levels = means[..., k:] - means[..., :k] @ slopes
            steps.append(np.hstack([levels, slopes]).transpose(2, 0, 1).copy() @ self.to_steps)
        return np.concatenate(steps, axis=1)

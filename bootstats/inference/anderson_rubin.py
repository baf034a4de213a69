"""Anderson and Rubin's test: under the null, the excluded instruments do not explain y - Y b.

Its statistic is their robust Wald statistic in that regression. The wild weights multiply the
residuals of the regression without them or, in boottest's classic form, with them. Either are
linear in b, so one pass through the weights serves every b.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from bootstats.core import Array, blocks, product
from bootstats.inference import joint
from bootstats.inference.efficient import Replay
from bootstats.inference.sets import Draws, Test
from bootstats.resampling import Run, check_size
from bootstats.resampling.efficient import Equations
from bootstats.resampling.wild_sandwich import SCORES_AT_ONCE, replicate_scores

ANGLES = 2001  # nulls at which the sample's own statistic is looked at


class ExcludedWald(Test):
    """Row j of `outcomes` combines [Y u], and the residuals at t are their sum, each times t^j.

    Its statistics are the roots of Wald statistics.
    """

    def __init__(self, run: Run, equations: Equations, outcomes: Array, classic: bool) -> None:
        self.total, self.enumerated = run.total, run.resampler.enumerated
        self.shape = len(outcomes), len(equations.fitted) - equations.model.included
        check_size(math.prod(self.shape) ** 2, run.total, "Lower n_resamples, or drop instruments.")
        rows, left = equations.rows, outcomes @ equations.left.T
        terms = _terms(equations, outcomes @ equations.fitted.T @ rows.q.T + left)
        self.sample = terms(np.ones((1, rows.groups.count))).T
        self.terms = Replay(run).map(_terms(equations, left) if classic else terms).T

    def _roots(self, terms: Array, t: float) -> Array:
        powers = np.kron(t ** np.arange(self.shape[0]), np.eye(self.shape[1]))
        mixed = terms @ powers.T
        return np.sqrt(joint.quadratic(mixed[:, 0], powers @ mixed[:, 1:]))

    def statistic(self, t: float) -> float:
        return float(self._roots(self.sample, t)[0])

    def statistics(self, t: float, draws: Draws) -> tuple[Array, float]:
        return self._roots(self.terms[draws], t), self.statistic(t)

    def landmarks(self) -> Array:
        return self._turns

    @cached_property
    def _turns(self) -> Array:
        """Where the statistic dips or peaks, as it does in a narrow piece or a narrow gap."""
        t = 3 * np.tan(np.linspace(-np.pi / 2, np.pi / 2, ANGLES)[1:-1])
        powers, shape = np.c_[np.ones(len(t)), t], self.shape
        covariance = self.sample[0, 1:].reshape(*shape, *shape)
        covariances = np.einsum("ti,tj,ikjl->tkl", powers, powers, covariance)
        wald = joint.quadratic(powers @ self.sample[0, 0].reshape(shape), covariances)
        turns = np.flatnonzero(np.diff(wald)[1:] * np.diff(wald)[:-1] < 0) + 1
        return t[turns[: 4 * shape[1]]]  # any more are rounding


def _terms(equations: Equations, columns: Array) -> Callable[[Array], Array]:
    """From weights on some columns, to Z's coefficients in them all, and the covariance."""
    rows, w = equations.rows, equations.model.included
    sums, size = (
        [rows.groups.sum(rows.q, each) for each in columns],
        len(columns) * (rows.q.shape[1] - w),
    )
    ways = [
        (sign, [replicate_scores(rows, way, rows.q[:, w:], each)[0] for each in columns])
        for way, sign in equations.terms
    ]

    def terms(multipliers: Array) -> Array:
        steps = np.array([product(multipliers, each) for each in sums])
        found = np.zeros((len(multipliers), 1 + size, size))
        found[:, 0] = np.hstack(list(steps[..., w:]))
        for b in blocks(len(found), size * rows.ways[-1].count, SCORES_AT_ONCE):
            drawn = multipliers[b].astype(float)
            for sign, parts in ways:
                scores = np.hstack([of(drawn, steps[j, b]) for j, of in enumerate(parts)])
                found[b, 1:] += sign * scores @ scores.mT
        return found.T

    return terms

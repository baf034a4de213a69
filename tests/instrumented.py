"""Data with endogenous regressors, and the k-class estimators as textbooks write them."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from bootstats.core import Groups, Units
from bootstats.models.instruments import Instrumented, KClass

ESTIMATORS = [KClass(), KClass(None), KClass(None, 1.0), KClass(0.7)]


@dataclass(frozen=True)
class Sample:
    """The endogenous regressors come first."""

    y: np.ndarray
    x: np.ndarray
    z: np.ndarray
    endogenous: int
    root: np.ndarray
    ways: tuple
    factors: tuple

    @classmethod
    def draw(cls, endogenous=1, excluded=3, ways=(), levels=(), strength=0.6, n=160, seed=0):
        rng = np.random.default_rng(seed)
        w = np.c_[np.ones((n, int(not levels))), rng.normal(size=(n, 2))]
        z, u = rng.normal(size=(n, excluded)), rng.normal(size=n)
        slopes = strength * (np.eye(excluded, endogenous) + 0.3)
        x = z @ slopes + w[:, -1:] + 0.7 * u[:, None] + rng.normal(size=(n, endogenous))
        y = x.sum(axis=1) + w.sum(axis=1) + u * (1 + np.abs(z[:, 0]))
        groups = [tuple(Groups.of(rng.integers(0, g, n)) for g in each) for each in (ways, levels)]
        return cls(y, np.c_[x, w], np.c_[z, w], endogenous, rng.uniform(0.5, 2, n), *groups)

    def model(self, estimator):
        dependence = ("heteroskedastic", "clustered", "two-way")[len(self.ways)]
        units = Units(len(self.y), dependence, self.ways)
        params = k_class(*self.whitened(), self.endogenous, estimator)[0][: self.x.shape[1]]
        arrays = self.x, self.y, self.z, self.root
        return Instrumented(params, units, *arrays, factors=self.factors, estimator=estimator)

    def whitened(self, rows=slice(None)):
        """y, X and Z, with any factors as dummies."""
        each = [np.eye(factor.count)[factor.codes[rows]] for factor in self.factors]
        dummies = linalg.orth(np.hstack(each)) if each else self.x[rows, :0]
        root = self.root[rows, None]
        x, z = (np.c_[columns[rows], dummies] * root for columns in (self.x, self.z))
        return self.y[rows] * root[:, 0], x, z


def left_by(z, columns):
    return columns - z @ np.linalg.lstsq(z, columns)[0] if z.size else columns


def k_class(y, x, z, endogenous, estimator):
    """The coefficients, and each row's influence on them."""
    kappa = estimator.kappa
    if kappa is None:
        both = np.c_[y, x[:, :endogenous]]
        wide, narrow = left_by(x[:, endogenous:], both), left_by(z, both)
        kappa = 1 / linalg.eigvalsh(narrow.T @ narrow, wide.T @ wide)[-1]
    kappa -= estimator.fuller / (len(y) - z.shape[1])
    left = left_by(z, x)
    bread = np.linalg.inv((x - kappa * left).T @ x)
    params = bread @ (x - kappa * left).T @ y
    return params, (x - left) @ bread * (y - x @ params)[:, None]

"""Data-generating designs of the coverage study.

The designs were fixed before any coverage was measured. Add some if need be, but never change one
to improve a figure. Every other design of each family is held out: no choice of method may look
at it.

The covariate z is standard normal and independent of x, and so are any further covariates w1, w2,
..., which scenarios hold at zero. The mean is always correctly specified.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from scipy.signal import lfilter
from scipy.special import expit, ndtr, ndtri
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.sandbox.regression.gmm import IV2SLS

QUANTITIES = ("slope", "difference", "ratio", "average", "marginal effect", "band")
MEAN_CLUSTER_SIZE = 20
TREATED_CLUSTERS = {6: 2, 10: 3, 50: 5}
OTHERS = 0.25  # the coefficient of each w
CUTS = (-0.5, 1.0)
IMPUTATIONS = 5


@dataclass(frozen=True)
class Design:
    name: str
    draw: Callable[[np.random.Generator], pd.DataFrame]
    fit: Callable[[pd.DataFrame], Any]  # statsmodels results, or a list for imputed data
    mean: Callable[[Any], Any]  # the true expected value, from a frame or a dict
    slope: float
    quantities: tuple[str, ...] = QUANTITIES
    options: dict[str, Any] = field(default_factory=dict)  # of bootstrap(), which may name columns
    term: str = "x"
    others: str = "typical"  # how the band treats what it does not set
    held_out: bool = False


def _others(d):
    return OTHERS * sum(d[name] for name in d if name[0] == "w" and name[1:].isdigit())


def linear(d):
    return 1 + d["x"] + 0.5 * d["z"] + 0.5 * d["x"] * d["z"] + _others(d)


def additive(d):
    return 1 + d["x"] + 0.5 * d["z"] + _others(d) + d.get("effects", 0)


def binary(d, link=expit, intercept=-0.25, slope=1.0):
    return link(intercept + slope * d["x"] + 0.5 * d["z"] + _others(d))


def counts(d):
    return np.exp(0.5 + 0.5 * d["x"] + 0.25 * d["z"])


def top_category(d, latent):
    return latent.sf(CUTS[1] - d["x"] - 0.5 * d["z"])


def covariates(rng, n, others=0, regressor="normal"):
    names = ["x", "z", *(f"w{j}" for j in range(1, others + 1))]
    d = pd.DataFrame(rng.standard_normal((n, len(names))), columns=names)
    if regressor == "lognormal":
        d["x"] = np.exp(d.x)
    elif regressor != "normal":  # the number of treated rows
        d["x"] = 1.0 * (d.index < regressor)
    return d


def rows(rng, n, errors="normal", mean=linear, weights=0.0, **options):
    """Errors are N(0, 1), Exp(1) - 1, or N(0, (1 + x^2) / 2). Weights are lognormal."""
    d = covariates(rng, n, **options)
    error = rng.exponential(size=n) - 1 if errors == "skewed" else rng.standard_normal(n)
    if errors == "heteroskedastic":
        error *= np.sqrt((1 + d.x**2) / 2)
    return d.assign(y=mean(d) + error, weight=np.exp(weights * rng.standard_normal(n)))


def lognormals(rng, n):
    return pd.DataFrame({"y": rng.lognormal(size=n)})


def panel(rng, units, periods):
    """Unit effects and independent errors. In pairs, one row of each is treated."""
    d = covariates(rng, units * periods).assign(unit=np.arange(units).repeat(periods))
    d["effects"] = rng.standard_normal(units)[d.unit]
    d["x"] = 1.0 * (d.index % 2) if periods == 2 else d.x + d.effects
    return d.assign(y=additive(d) + rng.standard_normal(len(d)))


def events(rng, n, mean, **options):
    d = covariates(rng, n, **options)
    return d.assign(y=rng.binomial(1, mean(d)))


def overdispersed(rng, n):
    """A gamma mixture of Poissons (NB2), with variance mu + mu^2 / 2."""
    d = covariates(rng, n)
    return d.assign(y=rng.poisson(counts(d) * rng.gamma(2, 0.5, n)))


def grades(rng, n, latent):
    d = covariates(rng, n)
    return d.assign(y=np.digitize(d.x + 0.5 * d.z + latent.ppf(rng.random(n)), CUTS))


def clusters(rng, count, layout, mean=linear, family="normal", treated=None):
    """The intraclass correlation is 0.5 in x, 0 in z, and 0.3 in the errors or their copula.

    "unequal" makes the size of cluster g proportional to exp(3g / G). "few treated" has equal
    sizes, and x is 1 in a few whole clusters and 0 in the rest.
    """
    shares = np.exp((3 if layout == "unequal" else 0) * np.arange(count) / count)
    sizes = np.rint(MEAN_CLUSTER_SIZE * shares / shares.mean()).astype(int)
    cluster = np.arange(count).repeat(sizes)

    def correlated(share):
        common, own = rng.standard_normal(count), rng.standard_normal(cluster.size)
        return np.sqrt(share) * common[cluster] + np.sqrt(1 - share) * own

    few = layout == "few treated"
    x = 1.0 * (cluster < (treated or TREATED_CLUSTERS[count])) if few else correlated(0.5)
    d = pd.DataFrame({"x": x, "z": rng.standard_normal(cluster.size), "cluster": cluster})
    error = correlated(0.3)
    if family == "poisson":
        return d.assign(y=stats.poisson.ppf(ndtr(error), mean(d)))
    return d.assign(y=1 * (ndtr(error) < mean(d)) if family == "binary" else mean(d) + error)


def survey(rng, strata, **options):
    """Two clusters in each stratum, and lognormal weights."""
    d = clusters(rng, 2 * strata, "equal", **options)
    return d.assign(stratum=d.cluster // 2, weight=np.exp(0.5 * rng.standard_normal(len(d))))


def policies(rng, units, treated, years=8):
    """Some units are treated from the middle year. Errors are AR(1), and weights lognormal."""
    unit, year = np.divmod(np.arange(units * years), years)
    x = 1.0 * ((unit < treated) & (year >= years // 2))
    d = pd.DataFrame({"x": x, "z": rng.standard_normal(len(x)), "cluster": unit, "year": year})
    d["effects"] = rng.standard_normal(units)[unit] + (year - (years - 1) / 2) / years
    error = autoregressive(rng, (units, years), 0.5).ravel()
    return d.assign(y=additive(d) + error, weight=np.exp(0.75 * rng.standard_normal(units))[unit])


def crossed(rng, sizes, mean, gravity=False):
    """One row for each pair of two cluster variables, which each make a quarter of x's variance.

    A binary outcome's copula is made likewise. In a gravity model the mean has effects for both,
    and a lognormal error of mean 1 gives each cluster its own slope.
    """
    first, second = np.divmod(np.arange(sizes[0] * sizes[1]), sizes[1])

    def shared():
        return (rng.standard_normal(sizes[0])[first] + rng.standard_normal(sizes[1])[second]) / 2

    x, error = (shared() + np.sqrt(0.5) * rng.standard_normal(len(first)) for _ in range(2))
    d = pd.DataFrame({"x": x, "z": rng.standard_normal(len(x)), "first": first, "second": second})
    if not gravity:
        return d.assign(y=1 * (ndtr(error) < mean(d)))
    noise = np.exp(0.3 * shared() * x - 0.3**2 * x**2 / 4) * rng.gamma(4, 0.25, len(x))
    return d.assign(y=rng.poisson(mean(d) * np.exp(1 + shared()) * noise))


def two_way_fit(d, model, terms):
    groups = d[["first", "second"]].to_numpy()
    return fitted(d, model, terms, cov_type="cluster", cov_kwds={"groups": groups}, disp=0)


def autoregressive(rng, shape, rho):
    shocks = rng.standard_normal(shape)
    shocks[:, 1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], shocks)


def series(rng, n, rho):
    """x, z and the error are independent stationary Gaussian AR(1) series of variance 1."""
    x, z, error = autoregressive(rng, (3, n), rho)
    return pd.DataFrame({"x": x, "z": z}).assign(y=lambda d: linear(d) + error)


def incomplete(rng, n, column):
    """Three values in ten are missing at random, and drawn from a normal regression's posterior."""
    d, gaps = rows(rng, n, mean=additive)[["x", "z", "y"]], rng.random(n) < 0.3
    exog, known = sm.add_constant(d.drop(columns=column).to_numpy()), d[column].to_numpy()
    (best, squares, *_), df = np.linalg.lstsq(exog[~gaps], known[~gaps]), (~gaps).sum() - 3
    root = np.linalg.cholesky(np.linalg.inv(exog[~gaps].T @ exog[~gaps]))
    for j in range(IMPUTATIONS):
        sigma = np.sqrt(squares[0] / rng.chisquare(df))
        drawn = exog @ (best + sigma * root @ rng.standard_normal(3)) + rng.normal(0, sigma, n)
        d[f"imputed{j}"] = np.where(gaps, drawn, known)
    return d


def endogenous(rng, instruments, strength, count=None):
    """The two stages' errors have a correlation of 0.9, and a variance of (1 + i1^2) / 2.

    There are 200 rows, or clusters of unequal sizes, in which the instruments and the errors have
    intraclass correlations of 0.5 and 0.3. `strength` is the length of the first stage's slopes.
    """
    cluster = clusters(rng, count, "unequal").cluster.to_numpy() if count else np.arange(200)

    def correlated(share, width):
        common, own = (rng.standard_normal((n, width)) for n in (cluster[-1] + 1, len(cluster)))
        return np.sqrt(share) * common[cluster] + np.sqrt(1 - share) * own

    excluded = correlated(0.5, instruments)
    u, other = correlated(0.3, 2).T * np.sqrt((1 + excluded[:, 0] ** 2) / 2)
    d = pd.DataFrame(excluded, columns=[f"i{j + 1}" for j in range(instruments)])
    d["z"] = rng.standard_normal(len(d))
    signal = strength * excluded.sum(axis=1) / np.sqrt(instruments)
    d["x"] = signal + 0.5 * d.z + 0.9 * u + np.sqrt(1 - 0.9**2) * other
    return d.assign(y=additive(d) + u, cluster=cluster)


def two_stage(d):
    instruments = sm.add_constant(d.filter(regex=r"^(z|i\d+)$"))
    return IV2SLS(d.y, sm.add_constant(d[["x", "z"]]), instruments).fit()


def fitted(d, model=smf.ols, terms="x * z", weights=None, model_options=None, **options):
    """The fit that a careful user would make: clustered if the data are."""
    more = "".join(f" + {name}" for name in d if name[0] == "w" and name[1:].isdigit())
    if "cluster" in d:
        options |= {"cov_type": "cluster", "cov_kwds": {"groups": d.cluster}}
    given = (model_options or {}) | ({weights: d.weight} if weights else {})
    return model(f"y ~ {terms}{more}", d, **given).fit(**options)


def imputed_fits(d, column):
    sets = (d.assign(**{column: d[f"imputed{j}"]}) for j in range(IMPUTATIONS))
    return [fitted(each, terms="x + z") for each in sets]


def least_squares(name, draw, cov_type="nonrobust", mean=linear, fit=None, **fields):
    fit = partial(fitted, cov_type=cov_type, use_t=True, **fit or {})
    return Design(name, draw, fit, mean, 1.0, **fields)


def likelihood(name, draw, model, mean, slope=1.0, **options):
    fit = partial(fitted, model=model, terms="x + z", disp=0, **options)
    return Design(name, draw, fit, mean, slope)


def _families():
    robust = {"heteroskedastic": "HC3"}
    yield [
        least_squares(
            f"n = {n}, {regressor} x, {errors} errors",
            partial(rows, n=n, regressor=regressor, errors=errors),
            robust.get(errors, "nonrobust"),
        )
        for n, regressor, errors in product(
            (25, 150), ("normal", "lognormal"), ("normal", "skewed", "heteroskedastic")
        )
    ]
    plain = {"mean": additive, "fit": {"terms": "x + z"}}
    yield [
        least_squares(
            f"{m} of {n} rows treated, {errors} errors",
            partial(rows, n=n, regressor=m, errors=errors, mean=additive),
            robust.get(errors, "nonrobust"),
            **plain,
        )
        for m, n, errors in [(6, 200, "normal"), (10, 300, "heteroskedastic")]
    ]
    yield [
        least_squares(
            f"n = {n}, {k} coefficients, {errors} errors",
            partial(rows, n=n, others=k - 4, errors=errors),
            robust.get(errors, "nonrobust"),
        )
        for n, k, errors in [(80, 32, "normal"), (80, 20, "heteroskedastic"), (100, 10, "skewed")]
    ]
    dummies = {"mean": additive, "fit": {"terms": "x + z + C(unit)"}, "quantities": ("slope",)}
    yield [
        least_squares("40 matched pairs", partial(panel, units=40, periods=2), **dummies),
        least_squares("30 units, 3 periods", partial(panel, units=30, periods=3), **dummies),
    ]
    weighted = {"model": smf.wls, "weights": "weights"}
    yield [
        least_squares(
            f"n = {n}, log weights with sd {sd}",
            partial(rows, n=n, weights=sd),
            "HC3",
            fit=weighted,
        )
        for n, sd in [(200, 1.25), (100, 1)]
    ]
    mean = {"fit": {"terms": "1"}, "quantities": ("slope",), "term": "Intercept"}
    yield [
        replace(
            least_squares(f"mean of {n} lognormals", partial(lognormals, n=n), **mean),
            slope=np.exp(0.5),
        )
        for n in (30, 200)
    ]
    rare, probit = partial(binary, intercept=-2.65), partial(binary, link=ndtr, slope=0.6)
    models = {"logit": (smf.logit, binary, 1.0), "probit": (smf.probit, probit, 0.6)}
    yield [
        likelihood("logit, rare outcome", partial(events, n=100, mean=rare), smf.logit, rare),
        *(
            likelihood(
                f"{kind}, n = {n}, {k} coefficients",
                partial(events, n=n, others=k - 3, mean=models[kind][1]),
                *models[kind],
            )
            for kind, n, k in [
                ("logit", 120, 8),
                ("logit", 300, 21),
                ("probit", 200, 10),
                ("probit", 150, 15),
            ]
        ),
    ]
    bfgs = {"method": "bfgs", "maxiter": 200}
    poisson = partial(likelihood, model=smf.poisson, mean=counts, slope=0.5)
    yield [
        poisson("Poisson, overdispersed", partial(overdispersed, n=150), cov_type="HC0"),
        *(
            likelihood(
                f"negative binomial, n = {n}",
                partial(overdispersed, n=n),
                smf.negativebinomial,
                counts,
                0.5,
                **bfgs,
            )
            for n in (200, 80)
        ),
    ]
    yield [
        likelihood(
            f"ordered {kind}, n = {n}",
            partial(grades, n=n, latent=latent),
            OrderedModel.from_formula,
            partial(top_category, latent=latent),
            model_options={"distr": kind},
            **bfgs,
        )
        for kind, n, latent in [("logit", 100, stats.logistic), ("probit", 150, stats.norm)]
    ]
    yield [
        Design(
            f"quantile {q}, n = {n}",
            partial(rows, n=n),
            partial(fitted, model=smf.quantreg, q=q),
            lambda d, q=q: linear(d) + ndtri(q),
            1.0,
        )
        for q, n in [(0.9, 200), (0.5, 100)]
    ]
    yield [
        least_squares(f"{count} clusters, {layout}", partial(clusters, count=count, layout=layout))
        for count, layout in product((6, 10, 50), ("equal", "unequal", "few treated"))
    ]
    logit = partial(likelihood, model=smf.logit, mean=binary)
    kinds = {"logit": (logit, binary, "binary"), "Poisson": (poisson, counts, "poisson")}
    yield [
        kinds[kind][0](
            f"{kind}, {count} clusters, {f'{treated} treated' if treated else layout}",
            partial(
                clusters,
                count=count,
                layout=layout,
                mean=kinds[kind][1],
                family=kinds[kind][2],
                treated=treated,
            ),
        )
        for kind, count, layout, treated in [
            ("logit", 30, "few treated", 3),
            ("logit", 10, "equal", 0),
            ("logit", 25, "unequal", 0),
            ("logit", 50, "few treated", 5),
            ("Poisson", 10, "unequal", 0),
            ("Poisson", 20, "few treated", 3),
            ("Poisson", 40, "few treated", 6),
            ("Poisson", 50, "unequal", 0),
        ]
    ]
    yield [
        least_squares(
            f"weighted difference-in-differences, {treated} of {units} treated",
            partial(policies, units=units, treated=treated),
            mean=additive,
            fit=weighted | {"terms": "x + z + C(cluster) + C(year)"},
            quantities=("slope", "average", "band"),
            others="observed",
        )
        for units, treated in [(20, 8), (30, 5)]
    ]
    in_strata = {"strata": "stratum"}
    family = {"model_options": {"family": sm.families.Binomial()}, "weights": "var_weights"}
    yield [
        least_squares(
            "15 strata of two clusters", partial(survey, strata=15), fit=weighted, options=in_strata
        ),
        Design(
            "logit, 12 strata of two clusters",
            partial(survey, strata=12, mean=binary, family="binary"),
            partial(fitted, model=smf.glm, terms="x + z", **family),
            binary,
            1.0,
            options=in_strata,
        ),
    ]
    yield [
        Design(
            f"n = {n}, {column} imputed",
            partial(incomplete, n=n, column=column),
            partial(imputed_fits, column=column),
            additive,
            1.0,
        )
        for n, column in [(50, "x"), (120, "y")]
    ]
    newey_west = {"cov_kwds": {"maxlags": 4}}  # by the usual rule of thumb
    yield [
        least_squares(f"AR(1) at {rho}", partial(series, n=150, rho=rho), "HAC", fit=newey_west)
        for rho in (0.8, 0.5)
    ]
    wild, trade = {"method": "wild"}, partial(smf.glm, family=sm.families.Poisson())
    yield [
        replace(
            logit(
                "logit, 15 unequal clusters, wild",
                partial(clusters, count=15, layout="unequal", mean=binary, family="binary"),
            ),
            options=wild,
        ),
        Design(
            "gravity, 20 x 20 clusters",
            partial(crossed, sizes=(20, 20), mean=counts, gravity=True),
            partial(two_way_fit, model=trade, terms="x + z + C(first) + C(second)"),
            counts,
            0.5,
            quantities=("slope",),
        ),
        Design(
            "logit, 30 x 15 clusters",
            partial(crossed, sizes=(30, 15), mean=binary),
            partial(two_way_fit, model=smf.logit, terms="x + z"),
            binary,
            1.0,
        ),
    ]
    # Each strength was set to give about that median of the robust first-stage F.
    yield [
        Design(
            f"2SLS, {m} instrument{'s' * (m > 1)}, F = {f}, "
            + (f"{count} clusters" if count else "n = 200"),
            partial(endogenous, instruments=m, strength=strength, count=count),
            two_stage,
            additive,
            1.0,
            ("slope",),
            {"cluster": "cluster"} if count else {},
        )
        for m, f, count, strength in [
            (1, 3, None, 0.17),
            (1, 3, 25, 0.19),
            (4, 3, 25, 0.15),
            (4, 3, None, 0.22),
            (4, 50, None, 1.05),
            (4, 50, 25, 0.95),
            (1, 50, 25, 0.78),
            (1, 50, None, 0.7),
        ]
    ]


DESIGNS = [
    replace(design, held_out=bool(i % 2))
    for family in _families()
    for i, design in enumerate(family)
]

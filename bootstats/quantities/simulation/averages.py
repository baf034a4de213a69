"""An outcome at single rows, or averaged over the estimation rows."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from bootstats.core import CACHE_CELLS, Array, Groups, Purpose, blocks, product, stream
from bootstats.models.absorbed import Absorbing
from bootstats.quantities.base import NUDGE, Linear, Quantity
from bootstats.quantities.simulation.cells import Cell, SharedColumns
from bootstats.quantities.simulation.outcome import DesignRows, Outcome
from bootstats.quantities.simulation.population import Population
from bootstats.quantities.simulation.scenarios import Scenarios
from bootstats.resampling import Points, Run

DESIGN_CELLS = 2**22  # design entries that are built at once
KEPT_CELLS = 2**23  # and that are kept (64 MB), so as not to be built again
Values = Callable[[DesignRows], Array]


def at_rows(outcome: Outcome, rows: DesignRows) -> Quantity:
    if outcome.is_linear:
        return _linear(outcome, rows.terms())
    return AtRows(outcome, rows)


def averaged(
    outcome: Outcome, scenarios: Scenarios, population: Population, others: str
) -> Quantity:
    average = Average(outcome, scenarios, population, others)
    # Where rows are resampled, a replicate may hold none of a subgroup's, and so have no average.
    whole = len(population.groups[0]) == outcome.run.model.units.rows
    fixed = outcome.is_linear and not average.sampled and (whole or not average.reweights)
    # The average of a linear function of fixed rows is that function of their average.
    if fixed and (not average.uses_rows or average.rows_are_alike()):
        return _linear(outcome, average.mean_terms)
    average.at(outcome.run.estimate())  # so that a bad scenario is refused at the call
    return average


def _linear(outcome: Outcome, terms: Array) -> Linear:
    return Linear.of(outcome.run, terms[:, :-1], terms[:, -1], outcome.precision)


def _noise(outcome: Outcome, chunk: Points, rows: list[DesignRows]) -> np.random.Generator:
    """Other scenarios and fits get other noise, so that their predictions are independent."""
    if outcome.which != "predicted" or chunk.replicates is None:
        return stream(0)
    content = outcome.run.fits[0]
    for part in rows:
        for values in (part.exog, *part.extras.values()):
            content = zlib.crc32(np.ascontiguousarray(values[:4096]).data, content)
    return outcome.run.stream(Purpose.NOISE, content, chunk.batch.start)


class AtRows(Quantity):
    def __init__(self, outcome: Outcome, rows: DesignRows) -> None:
        super().__init__(outcome.run, len(rows) * outcome.width)
        self.outcome, self.rows, self.precision = outcome, rows, outcome.precision
        self.random = outcome.which == "predicted"

    def evaluate(self, points: Points) -> Array:
        return self.run.map(self._chunk, points)

    def _chunk(self, chunk: Points) -> Array:
        weights = self.run.unit_weights(chunk) if self.outcome.smearing else None
        values = self.outcome.under(chunk, weights, _noise(self.outcome, chunk, [self.rows]))
        result = np.empty((len(self.rows), self.outcome.width, len(chunk)))
        for part in blocks(len(self.rows), len(chunk)):
            result[part] = values(self.rows[part]).transpose(2, 0, 1)
        return result.reshape(self.size, -1)


class Average(Quantity):
    """Each cell's weighted mean or, if `sampled`, its value at one row for each draw."""

    def __init__(
        self, outcome: Outcome, scenarios: Scenarios, population: Population, others: str
    ) -> None:
        super().__init__(outcome.run, len(scenarios) * len(population.groups) * outcome.width)
        self.outcome, self.scenarios, self.population = outcome, scenarios, population
        self.sampled, self.precision = others == "sampled", outcome.precision
        self.random = self.sampled or outcome.which == "predicted"
        # The population's average varies with the rows: they are drawn, or else perturbed.
        self.reweights = others == "observed" and self.run.resamples_rows
        self.perturbs = others == "observed" and self.run.sampler.perturbs_rows and not self.random
        self.uses_rows = self.reweights or self.perturbs
        if self.run.model.effects and self.uses_rows and not self.random:
            self.outcome = replace(outcome, sees_effects=True)
        self._built: list[list[Cell]] = []

    def cells(self, groups: list[Array]) -> Iterator[list[Cell]]:
        """All cells in order, a few scenarios at a time so that memory stays bounded."""
        whole = groups is self.population.groups
        if whole and self._built:
            yield from self._built
            return
        rows, edges = np.concatenate(groups), np.cumsum([0, *map(len, groups)])
        weights = [self.population.weights[group] for group in groups]
        width, built = self.outcome.predictor.width, []
        keep = whole and len(self.scenarios) * len(rows) * width <= KEPT_CELLS
        for part in blocks(len(self.scenarios), len(rows) * width, DESIGN_CELLS):
            which = np.arange(part.start, part.stop)
            frame = self.scenarios.onto(
                self.population.data, np.tile(rows, len(which)), which.repeat(len(rows))
            )
            design = self.outcome.rows(frame)
            cells = [
                Cell(g, group, weights[g], design[start + edges[g] : start + edges[g + 1]])
                for start in range(0, len(design), len(rows))
                for g, group in enumerate(groups)
            ]
            if keep or (whole and len(which) == len(self.scenarios)):
                built.append(cells)
                self._built = built if part.stop == len(self.scenarios) else []
            yield cells

    def rows_are_alike(self) -> bool:
        """Whether, in each cell, a linear outcome is the same function on every row."""
        every = (c.design.terms() for chunk in self.cells(self.population.groups) for c in chunk)
        return all(np.allclose(terms, terms[0], 10 * self.precision, 0) for terms in every)

    @cached_property
    def mean_terms(self) -> Array:
        """Each cell's mean design row, with the offset last."""
        cells = (cell for chunk in self.cells(self.population.groups) for cell in chunk)
        return np.array([c.weights @ c.design.terms() / c.weights.sum() for c in cells])

    def evaluate(self, points: Points) -> Array:
        if points.left_out is not None:
            # Exact leave-one-out averages would cost rows x rows, so go to first order.
            own = self._without(points.left_out) if self.uses_rows else np.zeros((1, len(points)))
            moved = NUDGE * own if points.steps is None else own + self.slopes @ points.steps.T
            return self.estimate[:, None] + moved
        if self.outcome.is_linear and points.replicates is None:
            return self.mean_terms @ self._coefficients(points).T
        linear = self.outcome.is_linear and not self.sampled
        values = []
        for cells in self.cells(self.population.groups):
            count = len(self.population.groups)
            if linear:
                subgroups = [SharedColumns.of(cells[g::count]) for g in range(count)]
                values.append(self.run.map(partial(self._linear_chunk, subgroups), points))
            else:
                values.append(self.run.map(partial(self._chunk, cells), points))
        if points.replicates is None or not (self.perturbs or self.outcome.sees_effects):
            return np.concatenate(values)
        if self.perturbs:
            own = -self._without(slice(0, self.run.model.units.groups.count)).T
        else:  # these add up to zero, so it is the same whether weights have the mean 1 or 0
            own = self._through_effects.T
        return np.concatenate(values) + self.run.map(partial(perturbed, self.run, own), points)

    def _coefficients(self, points: Points) -> Array:
        """What multiplies a design row's terms: N x (k + 1)."""
        coefficients = self.outcome.predictor.coefficients(points.params)[0]
        return np.column_stack([coefficients, np.ones(len(points))])

    def _linear_chunk(self, subgroups: list[SharedColumns], chunk: Points) -> Array:
        """Average the design first, so that no outcome is computed row by row."""
        weights = self.run.unit_weights(chunk) if self.reweights else None
        coefficients, means = self._coefficients(chunk), []
        for shared in subgroups:
            everyone = np.ones((1, len(shared.columns)))
            counts = everyone if weights is None else self._counts(shared.cell, weights)
            sums = product(counts, shared.columns)
            means.append(
                shared.scales @ (sums[:, 1:] * coefficients[:, shared.terms]).T / sums[:, 0]
            )
        return np.stack(means, axis=1).reshape(-1, len(chunk))

    def _chunk(self, cells: list[Cell], chunk: Points) -> Array:
        weights = self.run.unit_weights(chunk) if self.reweights or self.outcome.smearing else None
        noise = _noise(self.outcome, chunk, [cell.design for cell in cells])
        values = self.outcome.under(chunk, weights, noise)
        if self.sampled and chunk.replicates is not None:
            rng = self.run.stream(Purpose.SAMPLED_ROWS)
            chances = rng.random(chunk.replicates.max() + 1)[chunk.replicates]
            return np.concatenate([_sample(cell, values, chances) for cell in cells])

        drawn: dict[int, tuple[Array | None, Array]] = {}
        means = []
        for cell in cells:
            if cell.group not in drawn:
                drawn[cell.group] = self._drawn(cell, weights if self.reweights else None)
            counts, total = drawn[cell.group]
            means.append(_sums(cell, counts, values, (self.outcome.width, len(chunk))) / total)
        return np.concatenate(means)

    def _drawn(self, cell: Cell, weights: Array | None) -> tuple[Array | None, Array]:
        """How often each replicate holds each of a cell's rows, and the total weight of them."""
        if weights is None:
            return None, cell.weights.sum()
        counts = self._counts(cell, weights)
        return counts, product(counts, cell.weights[:, None])[:, 0]

    def _counts(self, cell: Cell, weights: Array) -> Array:
        units = self.run.model.units
        return units.groups.spread(
            weights, slice(None) if len(cell.rows) == units.rows else cell.rows
        )

    def _without(self, left_out: slice) -> Array:
        """How the averages at the estimate change when each of some units leaves them."""
        units = self.run.model.units
        unit = units.groups.row_codes - left_out.start
        count = left_out.stop - left_out.start
        groups = [g[(unit[g] >= 0) & (unit[g] < count)] for g in self.population.groups]
        if count == units.groups.count:
            groups = self.population.groups  # whose cells may be built already
        absorbed = self._through_effects[:, left_out] if self.outcome.sees_effects else 0.0
        if not sum(map(len, groups)):
            return np.zeros((self.size, count)) - absorbed
        totals = [self.population.weights[group].sum() for group in self.population.groups]
        values = self.outcome.under(self.run.estimate(), None, stream(0))
        means = iter(self.estimate.reshape(-1, self.outcome.width))
        changes, leavers = [], [Groups(count, unit[group]) for group in groups]
        for cell in (cell for chunk in self.cells(groups) for cell in chunk):
            weights = cell.weights / (1 if units.copies is None else units.copies[cell.rows])
            leaving = leavers[cell.group]
            sums = leaving.sum(next(means) - values(cell.design)[:, 0].T, weights)
            rest = totals[cell.group] - np.bincount(leaving.row_codes, weights, count)
            changes.append(np.where(rest > 0, sums.T / rest, 0))
        return np.concatenate(changes) - absorbed

    @cached_property
    def _through_effects(self) -> Array:
        """How far each unit moves the averages through absorbed effects, to first order."""
        model = self.run.model.as_a(Absorbing)
        values = self.outcome.under(self.run.estimate(), None, stream(0))
        step, moves = NUDGE * model.step / model.effects.root.mean(), []
        for cell in (cell for chunk in self.cells(self.population.groups) for cell in chunk):
            above, below = (values(cell.design.shifted(way * step))[0, 0] for way in (1, -1))
            slopes = np.zeros(model.units.rows)
            slopes[cell.rows] = (above - below) / (2 * step) * cell.weights / cell.weights.sum()
            moves.append(model.through_effects(slopes))
        return np.array(moves)


def perturbed(run: Run, own: Array, chunk: Points) -> Array:
    """Each unit's own part in some averages, times the multiplier that its residuals got."""
    return product(chunk.among(run.resampler.draw(chunk.batch)), own).T


def _sums(cell: Cell, counts: Array | None, values: Values, shape: tuple[int, int]) -> Array:
    sums = np.zeros(shape)
    for part in blocks(len(cell.rows), shape[1], CACHE_CELLS // 2):
        block = values(cell.design[part])
        if counts is not None:
            block *= counts[:, part]
        sums += block @ cell.weights[part]
    return sums


def _sample(cell: Cell, values: Values, chances: Array) -> Array:
    cumulative = np.cumsum(cell.weights)
    rows = np.searchsorted(cumulative[:-1], chances * cumulative[-1], "right")
    return values(cell.design[rows[:, None]])[:, :, 0]

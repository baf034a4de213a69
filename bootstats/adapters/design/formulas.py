"""Turn what patsy or formulaic learned at the fit into a `Recipe`, and keep it across pickling."""

import ast
import builtins
import contextlib
import copy
import copyreg
import functools
import io
import pickle
import re
from collections import ChainMap
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, product
from types import FunctionType, ModuleType
from typing import Any, Self

import cloudpickle  # type: ignore[import-untyped, unused-ignore]
import numpy as np
import pandas as pd
import patsy
from patsy.categorical import _CategoricalBox
from patsy.util import no_pickling

from bootstats.adapters.design.recipe import Columns, Factor, Recipe, Term

LIBRARIES = ("numpy", "scipy", "pandas", "math", "patsy", "formulaic")

Parts = tuple[list[Factor], list[Term], list[tuple[list[Factor], int]]]
# A factor whose columns are each a product of others.
Choices = list[list[tuple[Factor, Any]]]
Special = Callable[[str, list[str]], Choices | None]


class Formula:
    """A fitted formula, which is read on first use and always survives pickling.

    `read` gives the recipe, and `names` are the data's columns.
    """

    def __init__(self, read: Callable[[], Recipe], names: Collection[Hashable]) -> None:
        self._read, self._names = read, names
        self._saved: bytes | str | None = None  # once unpickled: the recipe, or why it was lost

    @functools.cached_property
    def recipe(self) -> Recipe:
        if isinstance(self._saved, str):
            raise ValueError(_lost(self._saved))
        try:
            return self._read() if self._saved is None else pickle.loads(self._saved)
        except Exception as error:
            if self._saved is not None:
                raise ValueError(_lost(repr(error))) from error
            raise ValueError(
                f"The fit's formula cannot be applied to new values ({error!r}). "
                "Pass rows of the design matrix as an array instead."
            ) from error

    def __getstate__(self) -> dict[str, Any]:
        if self._saved is not None:
            return {"_saved": self._saved}
        # Nested bytes put off until first use whatever could go wrong in loading.
        buffer = io.BytesIO()
        try:
            words = set().union(*(factor.words for factor in self.recipe.factors))
            _Pickler(buffer, set(self._names) - words).dump(self.recipe)
        except Exception as error:
            return {"_saved": repr(error)}
        return {"_saved": buffer.getvalue()}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # immutable


def _lost(reason: str) -> str:
    return (
        f"The formula could not be restored from the saved results ({reason}). Fit and bootstrap "
        "the model again, or pass rows of the design matrix as an array."
    )


class _Pickler(cloudpickle.Pickler):
    """Also saves patsy's transforms, which are plain objects that decline to be pickled.

    A formula may name the user's frame, as in ``I(x - data.x.mean())``: `unused` columns stay out.
    """

    def __init__(self, file: io.BytesIO, unused: set[Hashable]) -> None:
        super().__init__(file)
        self.unused = unused

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, pd.DataFrame) and self.unused.intersection(obj.columns):
            return obj.drop(columns=list(self.unused), errors="ignore").__reduce_ex__(self.proto)
        if getattr(type(obj), "__getstate__", None) is no_pickling:
            return copyreg.__newobj__, (type(obj),), object.__getstate__(obj)  # type: ignore[attr-defined]
        return super().reducer_override(obj)


@dataclass(frozen=True)
class _PatsyExpression:
    code: str
    scope: dict[str, Any]

    def __call__(self, data: Columns) -> Any:
        values = eval(_compile(self.code), {}, ChainMap(dict(data), self.scope))  # type: ignore[arg-type]
        return values.data if isinstance(values, _CategoricalBox) else values


@functools.lru_cache(maxsize=256)
def _compile(code: str) -> Any:
    return compile(code, "<formula>", "eval")


@dataclass(frozen=True)
class _FormulaicExpression:
    code: str
    scope: dict[str, Any]
    state: dict[str, Any]

    def __call__(self, data: Columns) -> Any:
        from formulaic.transforms import TRANSFORMS
        from formulaic.utils.layered_mapping import LayeredMapping
        from formulaic.utils.stateful_transforms import stateful_eval

        names = LayeredMapping(LayeredMapping(data, name="data"), self.scope, TRANSFORMS)
        values = stateful_eval(self.code, names, None, self.state, None)
        values = getattr(values, "__wrapped__", values)
        if isinstance(values, dict):  # the columns of a spline
            return np.column_stack([v for k, v in values.items() if not str(k).startswith("__")])
        return values


def read_recipe(
    spec: Any,
    columns: list[str],
    names: Collection[Hashable],
    scope: dict[str, Any],
    plain: Sequence[Hashable] = (),
    special: Special | None = None,
) -> Recipe:
    """`spec` is patsy's DesignInfo or formulaic's ModelSpec, and `columns` those that were kept.

    `scope` has the user's functions and constants, which formulaic forgets. `plain` variables
    follow the formula's columns, as they stand. `special` reads a library's own kind of factor,
    from its code and its term's columns.
    """
    if isinstance(spec, patsy.DesignInfo):
        factors, terms, spans = _read_patsy(spec, names)
    else:
        factors, terms, spans = _read_formulaic(spec, names, scope, special)
    built = list(spec.column_names)
    kept = None if built == columns else [built.index(column) for column in columns]
    if plain:
        more = [Factor(str(name), (name,), words=frozenset([name])) for name in plain]
        factors, terms = factors + more, terms + [Term([(each, slice(None))]) for each in more]
        kept = kept and [*kept, *range(len(built), len(built) + len(plain))]
    guessed = not all(isinstance(value, ModuleType) for value in scope.values())
    return Recipe(factors, terms, kept, guessed, spans)


def _read_patsy(spec: Any, names: Collection[Hashable]) -> Parts:
    factors = {}
    for key in dict.fromkeys(key for term in spec.terms for key in term.factors):
        info = spec.factor_infos[key]
        if isinstance(key, patsy.LookupFactor):
            factors[key] = Factor(key.name(), (key.name(),), _levels(info.categories))
            continue
        code = info.state["eval_code"]
        known = ChainMap(info.state["transforms"], info.state["eval_env"].namespace)
        # Patsy also captures the user's variables that merely share a name with a column.
        scope = {
            name: _snapshot(known[name])
            for name in _compile(code).co_names
            if name in known and name not in names
        }
        expression = _PatsyExpression(code, scope)
        factors[key] = _factor(key.name(), expression, names, info.categories)
    terms = []
    for subterm in chain(*spec.term_codings.values()):
        coding = {key: contrast.matrix for key, contrast in subterm.contrast_matrices.items()}
        terms.append(Term([(factors[k], coding.get(k, slice(None))) for k in subterm.factors]))
    spans = [
        ([factors[k] for k in t.factors], s.stop - s.start) for t, s in spec.term_slices.items()
    ]
    return list(factors.values()), terms, spans


def _read_formulaic(
    spec: Any, names: Collection[Hashable], scope: dict[str, Any], special: Special | None
) -> Parts:
    state = copy.deepcopy(spec.transform_state)
    scope = {name: _snapshot(value) for name, value in scope.items()}
    factors: dict[str, list[Factor]] = {}

    def read_part(part: Any, columns: list[str]) -> Choices:
        code = part.factor.expr
        if choices := special and special(code, columns):
            factors.setdefault(code, []).extend(factor for factor, _ in choices[0])
            return choices
        encoder = spec.encoder_state.get(code, (None, {}))[1]
        if code not in factors:
            source = f"`{code}`" if part.factor.factor.eval_method.value == "lookup" else code
            expression = _FormulaicExpression(source, scope, state)
            factors[code] = [_factor(code, expression, names, encoder.get("categories"))]
        if "categories" in encoder:
            coding = encoder["contrasts"].get_coding_matrix(reduced_rank=part.reduced)
            return [[(factors[code][0], np.asarray(coding, dtype=float))]]
        return [[(factors[code][0], slice(int(part.reduced), None))]]

    terms = [
        Term(list(chain(*choice)), float(term.scale))
        for entry in spec.structure
        for term in entry.scoped_terms
        for choice in product(*(read_part(part, entry.columns) for part in term.factors))
    ]
    spans = [
        ([own for f in entry.term.factors for own in factors.get(f.expr, ())], len(entry.columns))
        for entry in spec.structure
    ]
    return list(chain(*factors.values())), terms, spans


def formulaic_factor(
    code: str,
    scope: dict[str, Any],
    state: dict[str, Any],
    names: Collection[Hashable],
    categories: Any,
) -> Factor:
    """A factor from code that formulaic never saw as one."""
    return _factor(code, _FormulaicExpression(code, scope, state), names, categories)


def _snapshot(value: Any) -> Any:
    """Copy knots, levels, and functions with their globals, which the user may go on to edit."""
    if isinstance(value, FunctionType) and not _is_constant(value):
        with contextlib.suppress(Exception):  # it may hold something that cannot be copied
            return pickle.loads(cloudpickle.dumps(value))
    return value.copy() if isinstance(value, list | dict | np.ndarray) else value


def _is_constant(value: Any) -> bool:
    """Whether a value is a scalar, or a library's own module, function or transform."""
    if isinstance(value, ModuleType):
        home = value.__name__
    elif isinstance(value, FunctionType):
        home = value.__module__ or ""
    elif isinstance(value, pd.Series | pd.DataFrame | np.vectorize):
        return False
    else:
        home = type(value).__module__
    return pd.api.types.is_scalar(value) or home.partition(".")[0] in LIBRARIES


def _levels(categories: Any) -> list[Any] | None:
    return None if categories is None else pd.Index([*categories], tupleize_cols=False).tolist()


def _factor(
    code: str,
    expression: _PatsyExpression | _FormulaicExpression,
    names: Collection[Hashable],
    categories: Any,
) -> Factor:
    """Find the variables of an expression, and whether it is only a variable in a wrapper."""
    node = parse(expression.code)
    while isinstance(node, ast.Call) and ast.unparse(node.func) in ("C", "I") and node.args:
        node = node.args[0]
    if (name := _name(node, expression.scope)) is not None and name in names:
        return Factor(code, (name,), _levels(categories), words=frozenset([name]))
    found = dict.fromkeys(_name(inner, expression.scope) for inner in ast.walk(node))
    variables = tuple(name for name in found if name is not None and name in names)
    words: set[Hashable] = set(variables)
    for inner in ast.walk(node):
        words.update(getattr(inner, field) for field in ("id", "attr") if hasattr(inner, field))
        if isinstance(inner, ast.Constant):
            words.add(inner.value)
    used = [value for name, value in expression.scope.items() if name in words]
    words.update(value for value in used if isinstance(value, str))
    own = [value for value in used if not _is_constant(value)]
    for function in (value for value in own if isinstance(value, FunctionType)):
        words.update(function.__code__.co_names, function.__code__.co_consts)
    words = {word for word in words if word in variables or isinstance(word, str)}
    return Factor(code, variables, _levels(categories), expression, frozenset(words), bool(own))


def forgotten_names(spec: Any, names: Collection[Hashable]) -> set[str]:
    """List the user's functions and constants that a formula needs and its engine did not keep."""
    if isinstance(spec, patsy.DesignInfo):
        return set()
    from formulaic.transforms import TRANSFORMS

    # Formulaic's own list has the names that hide its transforms, but misses a in (x - a).dt.days.
    listed = {str(name).split(".")[0] for name in spec.variables_by_source.get("context", ())}
    written = {
        node.id
        for factor in spec.factors
        if factor.eval_method.value == "python"
        for node in ast.walk(parse(factor.expr))
        if isinstance(node, ast.Name) and node.id not in names
    }
    return listed | written.difference(TRANSFORMS, vars(builtins))


def parse(code: str) -> ast.expr:
    source = re.sub(r"`([^`]*)`", lambda quoted: f"Q({quoted[1]!r})", code)
    return ast.parse(source, mode="eval").body


def _name(node: ast.AST, scope: Mapping[str, Any]) -> Any:
    """Read the name from ``x`` or ``Q("x")``."""
    match node:
        case ast.Name(id=name):
            return name
        case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=quoted)]):
            return quoted
        case ast.Call(func=ast.Name(id="Q"), args=[ast.Name(id=holder)]):
            return scope.get(holder)
    return None

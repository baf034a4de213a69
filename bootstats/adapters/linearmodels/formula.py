"""Recover a formula's variables from the design, which is all that linearmodels keeps of them.

A number is known if it has a column of its own, and a factor if its dummies do. A column is built
anew from known variables where that gives it back. Any other is a variable in its own right, or is
held at its values if it shares a variable with another column.
"""

import ast
import contextlib
import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bootstats.adapters.design.formulas import Formula, formulaic_factor, parse
from bootstats.adapters.design.recipe import Factor, Recipe, Term
from bootstats.adapters.design.rows import REFERENCE
from bootstats.adapters.design.verify import WIDENED_ROUNDING, check_rowwise, differing
from bootstats.core import Array

LEVEL = re.compile(r"(.+?)\[(?:T\.)?([^\[]*|[\[(].*)\]")


class Part(NamedTuple):
    """One factor of a column: formulaic names it by its code, and then any level in brackets."""

    code: str
    level: str | None


def recover(
    names: Sequence[Hashable], exog: Array, has_formula: bool, index: Mapping[Hashable, pd.Index]
) -> tuple[dict[Hashable, Any], Formula]:
    """The variables, and the way from them to the design. `index` may know a factor's labels."""
    columns = dict(zip(names, exog.T, strict=True))
    constant = {name for name, column in columns.items() if (column == column[:1]).all()}
    parts = {n: _parts(str(n)) if has_formula else [] for n in names if n not in constant}
    data: dict[Hashable, Any] = {}
    factors: dict[str, Factor] = {}
    labels: dict[str, list[str | None]] = {}
    alone = {name: own[0] for name, own in parts.items() if len(own) == 1}
    for code in dict.fromkeys(part.code for part in alone.values()):
        own = {part.level: columns[name] for name, part in alone.items() if part.code == code}
        if (variable := _variable(code)) is None or variable in data:
            continue
        if None in own:
            data[variable], factors[code] = own[None], Factor(code, (variable,))
        elif found := _categories(code, own, index.get(variable)):
            data[variable], labels[code] = found
            factors[code] = Factor(code, (variable,), data[variable].categories.tolist())

    frame = pd.DataFrame(data, copy=False)

    def rebuilt(name: Hashable) -> Term | None:
        with contextlib.suppress(Exception):  # a variable or the user's function is unknown
            own: list[tuple[Factor, Any]] = []
            for code, level in parts[name]:
                if code not in factors:
                    factor = formulaic_factor(code, {}, {}, frame.columns, None)
                    check_rowwise(factor, {v: frame[v] for v in factor.variables})
                    factors[code] = factor
                unit = level and np.eye(len(labels[code]))[:, [labels[code].index(level)]]
                own.append((factors[code], slice(None) if level is None else unit))
            encoded = {f: f.encode({v: frame[v] for v in f.variables}) for f, _ in own}
            built = Term(own).build(encoded, len(exog))
            if own and not differing(built, columns[name][:, None], WIDENED_ROUNDING).any():
                return Term(own)
        return None

    words = {name: set().union(*(_words(p.code) for p in own)) for name, own in parts.items()}
    uses, terms = Counter(word for own in words.values() for word in own), []
    for name, column in columns.items():
        if name in constant:
            term = Term([], column[0])
        elif (term := rebuilt(name)) is None:  # type: ignore[assignment]
            data[name], factor = column, Factor(str(name), (name,))
            if any(uses[word] > 1 for word in words[name]):
                factor = Factor(str(name), (), words=frozenset(words[name]), refusal=_lost(name))
            term = Term([(factor, slice(None))])
        terms.append(term)
    spans = [([factor for factor, _ in term.parts], 1) for term in terms]
    used = list(dict.fromkeys(factor for own, _ in spans for factor in own))
    return data, Formula(partial(Recipe, used, terms, spans=spans), ())


def _lost(name: Hashable) -> str:
    return (
        f"linearmodels keeps no data, and the term {name} cannot be computed from the fit's other "
        "columns, so its variables cannot be set. Use the coefficients, give each of its variables "
        "a term of its own, or fit with pyfixest or statsmodels."
    )


def _parts(name: str) -> list[Part]:
    """Split a column's name at the colons that are outside brackets."""
    pieces, depth = [""], 0
    for character in name:
        depth += (character in "([{") - (character in ")]}")
        if character == ":" and not depth:
            pieces.append("")
        else:
            pieces[-1] += character
    matches = ((piece, LEVEL.fullmatch(piece)) for piece in pieces)
    return [Part(match[1], match[2]) if match else Part(piece, None) for piece, match in matches]


def _node(code: str) -> ast.expr:
    """Formulaic shows a quoted name, such as `log wage`, without its quotes."""
    try:
        return parse(code)
    except SyntaxError:
        return ast.Name(code)


def _variable(code: str) -> str | None:
    """The variable that some code is, bare or in ``C()``."""
    match _node(code):
        case ast.Call(func=ast.Name(id="C"), args=[inner, *_]):
            return _variable(ast.unparse(inner))
        case ast.Name(id=name) | ast.Call(ast.Name(id="Q"), [ast.Constant(str(name))]):
            return name
        case ast.Attribute() if "(" not in code:  # a name with a dot
            return code
    return None


def _words(code: str) -> set[str]:
    """The names that may be variables in some code."""
    if variable := _variable(code):
        return {variable}
    nodes = list(ast.walk(_node(code)))
    functions = {node.func for node in nodes if isinstance(node, ast.Call)}
    inner = (ast.unparse(node) for node in nodes if node not in functions)
    return {word for each in inner if (word := _variable(each))} - {"np", ""}


def _categories(
    code: str, dummies: Mapping[Any, Array], known: pd.Index | None
) -> tuple[pd.Categorical, list[str | None]] | None:
    """A factor from its dummies, and the label of each level in their names."""
    matrix, labels = np.column_stack(list(dummies.values())), list(dummies)
    if not np.isin(matrix, (0, 1)).all() or (total := matrix.sum(axis=1)).max() > 1:
        return None
    codes, levels = matrix.argmax(axis=1), _values(labels)
    if not total.all():
        codes, labels = np.where(total > 0, codes + 1, 0), [None, *labels]
        levels = [_reference(code, levels), *levels]
    if known is not None:
        pairs = pd.Series(known).groupby(codes).agg(["first", "nunique"])
        seen = pairs["first"].tolist()
        same = len(seen) == len(labels) and (pairs["nunique"] == 1).all()
        if same and all(label in (None, str(s)) for label, s in zip(labels, seen, strict=True)):
            levels = seen
    return pd.Categorical.from_codes(codes, pd.Index(levels, tupleize_cols=False)), labels


def _values(labels: list[str]) -> list[Any]:
    """Numbers or booleans, if all the labels spell one."""
    with contextlib.suppress(ValueError, SyntaxError):
        values = [float(each) if "inf" in each else ast.literal_eval(each) for each in labels]
        if all(isinstance(v, int | float) for v in values) and [*map(str, values)] == labels:
            return values
    return labels


def _reference(code: str, levels: list[Any]) -> Any:
    """The level without a column, where the code names it, as in ``C(g, Treatment(2))``."""
    for node in ast.walk(_node(code)):
        if isinstance(node, ast.Call) and ast.unparse(node.func).lower().endswith("treatment"):
            for argument in [*node.args, *(keyword.value for keyword in node.keywords)]:
                with contextlib.suppress(ValueError):
                    return ast.literal_eval(argument)
    return False if levels[0] is True else REFERENCE

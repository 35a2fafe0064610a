"""`corpus.where`: a condition on the documents' fields, in Python's syntax. It is read, never run."""

import ast
import operator
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigspace.corpus.parsed import ParsedCorpus
from bigspace.errors import BigspaceError

COMPARISONS = {
    ast.Eq: pc.equal,
    ast.NotEq: pc.not_equal,
    ast.Lt: pc.less,
    ast.LtE: pc.less_equal,
    ast.Gt: pc.greater,
    ast.GtE: pc.greater_equal,
}
CONSTANTS = {"true": True, "false": False}
EXAMPLE = "year >= 1900 and party in ['Whig', 'Federalist']"


def fields_in(condition: str) -> set[str]:
    """The fields that `condition` reads. Raises if it is not a condition."""
    fields: set[str] = set()

    def note(name: str) -> pa.Array:
        fields.add(name)
        return pa.nulls(1)

    _evaluate(condition, note, 1)
    return fields


def check_fields(corpus: ParsedCorpus, fields: Iterable[str], key: str) -> None:
    """Raises unless some document has each of `fields`."""
    missing = set(fields)
    seen: dict[str, None] = {}
    for shard in corpus.shards:
        seen |= dict.fromkeys(corpus.documents(shard).column_names)
        missing -= set(seen)
        if not missing:
            return
    raise BigspaceError(f"{key}: no document has a field {min(missing)!r}. The fields are: {', '.join(seen)}.")


def matching_documents(documents: pa.Table, condition: str) -> np.ndarray:
    """The keys of the documents that meet `condition`. A comparison with a missing value is false."""

    def column(name: str) -> Any:
        return documents[name] if name in documents.column_names else pa.nulls(len(documents))

    return documents["document"].to_numpy()[_evaluate(condition, column, len(documents))]


def _evaluate(condition: str, column: Callable[[str], Any], size: int) -> np.ndarray:
    def value(node: ast.expr) -> Any:
        match node:
            case ast.Name(id=name):
                return CONSTANTS[name] if name in CONSTANTS else column(name)
            case ast.Call(func=ast.Name(id="field"), args=[ast.Constant(value=str(name))]):
                return column(name)
        return ast.literal_eval(node)

    def compare(left: Any, test: ast.cmpop, right: Any) -> np.ndarray:
        if isinstance(test, ast.In | ast.NotIn):
            if isinstance(left, str):
                found = right if pa.types.is_null(right.type) else pc.match_substring(right, left)
                return compare(found, ast.Eq(), isinstance(test, ast.In))
            if isinstance(test, ast.In):
                return reduce(operator.or_, (compare(left, ast.Eq(), item) for item in right))
            return reduce(operator.and_, (compare(left, ast.NotEq(), item) for item in right))
        sides = [left, right]
        for mine, other in ((0, 1), (1, 0)):
            kind = getattr(sides[mine], "type", None)
            if kind is not None and pa.types.is_null(kind):
                return np.zeros(size, bool)
            if kind is not None and pa.types.is_temporal(kind) and isinstance(sides[other], str):
                sides[other] = pa.scalar(sides[other]).cast(kind)
            elif kind == pa.string() and type(sides[other]) in (int, float):
                # Numbers arrive as text from CSV and XML.
                numeric = pc.match_substring_regex(sides[mine], r"^-?\d+(\.\d+)?$")
                if pc.any(numeric).as_py() is not False:
                    sides[mine] = pc.if_else(numeric, sides[mine], None).cast(pa.float64())
        return np.asarray(COMPARISONS[type(test)](*sides).fill_null(False))

    def truth(node: ast.expr) -> np.ndarray:
        match node:
            case ast.BoolOp(op=connective, values=parts):
                return reduce(operator.and_ if isinstance(connective, ast.And) else operator.or_, map(truth, parts))
            case ast.UnaryOp(op=ast.Not(), operand=inner):
                return ~truth(inner)
            case ast.Compare(left=left, ops=tests, comparators=others):
                values = [value(item) for item in (left, *others)]
                return reduce(operator.and_, map(compare, values, tests, values[1:]))
        return compare(value(node), ast.Eq(), True)

    try:
        return truth(ast.parse(condition.strip(), mode="eval").body)
    except pa.ArrowException as error:
        raise BigspaceError(f"corpus.where = {condition!r} compares values of different types: {error}") from None
    except (SyntaxError, ValueError, KeyError, TypeError, AttributeError):
        raise BigspaceError(f"corpus.where = {condition!r} is not a condition such as: {EXAMPLE}") from None

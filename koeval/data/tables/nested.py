"""Lists and objects in cells: how they are read, picked from, and put as plain text."""

import ast
import json
import re
import warnings
from collections.abc import Sequence
from typing import Any

from koeval.data.tables.table import Cell, Nested, Numeral, column_key, scalar_text

# Python's parser takes a hundred times a text's size in memory.
_LONGEST_WRITTEN = 400_000
_DEEPEST = 20
# One that is never closed matches too, or each later quote would be searched from again.
_STRING = r"'(?:[^'\\]|\\.)*+'?|\"(?:[^\"\\]|\\.)*+\"?"
_TEXT_FIELDS = ("text", "content", "contents", "pagecontent", "passagetext", "body", "본문", "내용")
_TITLE_FIELDS = ("title", "제목")


def value_of(cell: Cell) -> Any:
    """The list or object that a cell holds, or was written from. Else None."""
    if isinstance(cell, Nested):
        return cell.value
    if not isinstance(cell, str) or cell[:1] + cell[-1:] not in ("[]", "{}"):
        return None
    if len(cell) > _LONGEST_WRITTEN:
        return None
    try:
        return json.loads(cell, parse_float=Numeral, parse_int=Numeral, strict=False)
    except (ValueError, RecursionError):
        return _from_python(cell)


def json_of(cell: Cell) -> Any:
    """As `value_of`, with numbers as numbers. Raises `ValueError` where that gives None."""
    if (value := value_of(cell)) is None:
        raise ValueError
    return json.loads(Nested(value, [""]).as_json())


def _from_python(source: str) -> Any:
    """As pandas writes one. NumPy leaves out the commas, and Python would join those texts."""

    def with_comma(match: re.Match[str]) -> str:
        return match[1].replace("\n", "\\n") + ("," if match[2] else "")

    source = re.sub(rf"({_STRING}|\}})(\s++(?=['\"{{]))?", with_comma, source)
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(_Unwrapped().visit(ast.parse(source, mode="eval")))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None
    return value if isinstance(value, list | dict) else None


class _Unwrapped(ast.NodeTransformer):
    """NumPy's `array([...])` is its list, and LangChain's `Document(...)` its fields."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        name = getattr(node.func, "id", "")
        if name == "array" and node.args:
            return node.args[0]
        if name == "Document" and not node.args:
            keys: list[ast.expr | None] = [ast.Constant(each.arg) for each in node.keywords]
            return ast.Dict(keys, [each.value for each in node.keywords])
        return node


def field(value: Any, *names: str) -> Any:
    """An object's field by the first of `names` that it has, spelt as a column may be."""
    fields = {column_key(str(k)): v for k, v in value.items()} if isinstance(value, dict) else {}
    return next((fields[key] for key in map(column_key, names) if key in fields), None)


def pick(value: Any, path: Sequence[str]) -> Any:
    """In a list, a step is a position from 0, or a field of each item."""
    for step in path:
        if not isinstance(value, list):
            value = field(value, step)
        elif re.fullmatch(r"[0-9]{1,5}", step):
            value = value[int(step)] if int(step) < len(value) else None
        else:
            value = [found for item in value if (found := field(item, step)) is not None]
    return value


def plain_text(value: Any, documents: bool = False, depth: int = 0) -> str:
    """A line for each item or field. Of `documents`, only the titles and the texts."""
    if not isinstance(value, list | dict):
        return scalar_text(value)
    if depth > _DEEPEST:
        return "…"

    def text_of(part: Any) -> str:
        return plain_text(part, documents, depth + 1)

    if isinstance(value, list):
        texts = list(filter(None, map(text_of, value)))
        return ("\n\n" if any("\n" in text for text in texts) else "\n").join(texts)
    # A document's other fields are ids and scores, or tell which one holds the answer.
    if (documents or len(value) == 1) and (body := field(value, *_TEXT_FIELDS)) is not None:
        return "\n".join(filter(None, map(text_of, (field(value, *_TITLE_FIELDS), body))))
    named = ((scalar_text(name), text_of(held)) for name, held in value.items())
    return "\n".join(f"{name}: {text}" for name, text in named if text)


def cell_text(cell: Cell, documents: bool = False) -> str:
    return plain_text(cell.value, documents) if isinstance(cell, Nested) else str(cell)


def holds_an_object(value: Any) -> bool:
    """One that is no document, so that nothing tells which of its fields are meant."""
    items = value if isinstance(value, list) else [value]
    return any(isinstance(each, dict) and field(each, *_TEXT_FIELDS) is None for each in items)

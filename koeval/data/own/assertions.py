"""Reads promptfoo's assertions as a case's scoring, answer and rubric."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from koeval.data.own.names import own_name
from koeval.data.tables.nested import cell_text, field, plain_text, value_of
from koeval.data.tables.table import Cell, Nested, column_key
from koeval.phrases import say

_TYPED = re.compile(r"(?!https?:)([a-z][a-z0-9-]*)(?:\([\d.]+\))?:(.*)", re.DOTALL)
_BARE = re.compile(
    r"((?:not-)?(?:(?:is|contains|context|answer)-[a-z-]+|moderation|guardrails))(?:\([\d.]+\))?()"
)
_RUBRICS = ("llm-rubric", "grade", "g-eval", "model-graded-closedqa")
_REFERENCES = ("factuality", "model-graded-factuality", "similar")
# How a judge is told of one, in a row that also has a rubric.
_WORDED = {
    "contains": "답변에 다음 표현이 들어 있어야 한다: {}",
    "contains-any": "답변에 다음 표현 중 하나가 들어 있어야 한다: {}",
    "not-contains": "답변에 다음 표현이 들어 있으면 안 된다: {}",
}


class UnusableAssertionError(ValueError):
    """Why a row cannot be used. It quotes none of the row."""


class Expectation(NamedTuple):
    method: str
    reference: str = ""
    rubric: str = ""


class _Assertion(NamedTuple):
    kind: str
    texts: list[str]


def read_assertions(
    header: Sequence[str], cells: Sequence[Cell], columns: Sequence[int]
) -> Expectation:
    def variable(match: re.Match[str]) -> str:
        names = list(map(own_name, header))
        if (name := column_key(match[1])) not in names:
            raise UnusableAssertionError(
                say("sheet.assertion_template", "its assertion has a template that names no column")
            )
        return cell_text(cells[names.index(name)])

    found = [
        _Assertion(kind, [re.sub(r"\{\{([^{}]*)\}\}", variable, text) for text in texts])
        for column in columns
        for kind, texts in _listed(header[column], cells[column])
    ]
    kinds, texts = {each.kind for each in found}, [text for each in found for text in each.texts]
    if kinds == {"is-json"} and not any(texts):
        return Expectation("json")
    if kinds == {"is-json"} and len(texts) == 1 and texts[0].startswith("{"):
        return Expectation("schema", texts[0])
    if all(texts) and not any(text.startswith("file://") for text in texts):
        if kinds == {"contains"}:
            return Expectation("contains", _one_or_list(texts))
        if len(texts) == 1 and kinds <= {"equals", "regex"}:
            return Expectation("regex" if "regex" in kinds else "exact", texts[0])
        if kinds and kinds <= {*_WORDED, "starts-with"}:
            return Expectation("regex", r"(?is)\A" + "".join(map(_lookahead, found)))
        if kinds <= {*_RUBRICS, *_REFERENCES, *_WORDED}:
            return _judged(found)
    raise UnusableAssertionError(
        say("sheet.koeval_no_scoring", "koeval has no scoring that does what its assertions do")
    )


def _listed(heading: str, cell: Cell) -> Iterator[_Assertion]:
    if column_key(heading) == "assert" and isinstance(listed := value_of(cell), list):
        for each in listed:
            # With either, the reply itself is not what is checked, or need not pass.
            is_plain = field(each, "transform") is None and str(field(each, "weight")) != "0"
            yield _assertion(str(field(each, "type")) if is_plain else "", field(each, "value"))
    elif text := cell_text(cell):
        typed = _TYPED.fullmatch(text) or _BARE.fullmatch(text)
        yield _assertion(typed[1], typed[2]) if typed else _Assertion("equals", [text])


def _assertion(kind: str, value: Any) -> _Assertion:
    # Our `contains` ignores case already.
    kind = kind.replace("icontains", "contains")
    if kind.endswith(("-all", "-any")) and isinstance(value, str):
        value = [part for part in re.findall(r'\s*(?:"[^"]*"|[^,]+)', value) if part.strip()]
        value = [part.strip().strip('"') for part in value]
    if isinstance(value, dict) and kind == "is-json":
        value = Nested(value, [""]).as_json()
    if isinstance(value, dict) and kind == "equals":
        kind = ""
    texts = list(map(plain_text, value if isinstance(value, list) else [value])) or [""]
    same = {"contains-all": "contains", "not-contains-any": "not-contains"}
    return _Assertion(same.get(kind, kind), texts)


def _one_or_list(texts: list[str]) -> str:
    is_plain = len(texts) == 1 and not texts[0].startswith("[")
    return texts[0] if is_plain else json.dumps(texts, ensure_ascii=False)


def _lookahead(assertion: _Assertion) -> str:
    texts = list(map(re.escape, assertion.texts))
    if assertion.kind == "contains":
        return "".join(f"(?=.*{text})" for text in texts)
    opening = {"contains-any": "?=.*", "not-contains": "?!.*", "starts-with": "?="}[assertion.kind]
    return f"({opening}(?:{'|'.join(texts)}))"


def _judged(found: list[_Assertion]) -> Expectation:
    references = [text for kind, texts in found if kind in _REFERENCES for text in texts]
    rubric = [
        _WORDED.get(kind, "{}").format(", ".join(texts))
        for kind, texts in found
        if kind not in _REFERENCES
    ]
    return Expectation("judge", "\n".join(references), "\n".join(rubric))

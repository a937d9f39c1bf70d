"""Holds a reply's tool calls against those that a case expects. No tool is ever run."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from koeval.phrases import Phrase, say
from koeval.questions import NO_CALL, Question
from koeval.replies import Reply, ToolCall
from koeval.scores import Answer
from koeval.tasks.cases import fields, schemas
from koeval.text import storable

AS_TEXT = "a call is written as text"
# In an expected call: `{"$any": true}` and `{"$any_of": [...]}`.
_ANY, _ANY_OF = "$any", "$any_of"
# What open models write, and a server with no parser for it passes on.
_MARKUP = re.compile(r"<tool_call>|\[TOOL_CALLS\]|<function=|<\|python_tag\|>|<function_calls>")
_OPENING = re.compile(r"\W*(?:(?:json|python|tool_code)\s+\W*)?(?:name\W+([\w.-]+)|([\w.-]+)\()")
_LONGEST_VALUE = 80
_DEEPEST = 30
_WANTED, _MADE = "calls wanted", "calls made"

_Object = dict[str, Any]


def expected(question: Question) -> list[_Object]:
    """Each has a `name`, and `arguments` unless any will do."""
    return [] if question.expected_call == NO_CALL else list(json.loads(question.expected_call))


def arguments_of(call: ToolCall) -> _Object | None:
    """None if they are malformed. Servers write no arguments as nothing, or as null."""
    try:
        given = fields.parse(call["arguments"].strip() or "null")
    except (ValueError, RecursionError):
        return None
    return {} if given is None else given if isinstance(given, dict) else None


def fault(question: Question, reply: Reply) -> str | None:
    """What is wrong with the reply's calls, if anything. Raises `TimeoutError`."""
    wanted, given, tools = expected(question), reply.tool_calls, _parameters(question)
    if not given and _is_written_out(reply.text, {*tools, *(call["name"] for call in wanted)}):
        return AS_TEXT
    faults = [[_call_fault(each, call, tools) for call in given] for each in wanted]
    pairs = _pairs([[n for n, found in enumerate(row) if not found] for row in faults])
    missing = [n for n in range(len(wanted)) if n not in pairs.values()]
    extra = [n for n in range(len(given)) if n not in pairs]
    if missing and extra:
        near = ((m, e) for m in missing for e in extra if wanted[m]["name"] == given[e]["name"])
        row, column = next(near, (missing[0], extra[0]))
        return faults[row][column]
    if missing:
        return f"a call of {wanted[missing[0]]['name']} is missing"
    if extra:
        is_repeat = any(not row[extra[0]] for row in faults)
        return f"a call of {given[extra[0]]['name']} is {'repeated' if is_repeat else 'extra'}"
    return None


def call_counts(answers: Sequence[Answer]) -> dict[str, int]:
    """Of one question, for `never_called`."""
    is_due = answers[0].question.expected_call not in ("", NO_CALL)
    wanted = sum(is_due and each.reply.ending == "stop" for each in answers)
    made = sum(bool(each.reply.tool_calls) for each in answers)
    return {name: count for name, count in ((_WANTED, wanted), (_MADE, made)) if count}


def never_called(sums: Mapping[str, float]) -> list[Phrase]:
    warning = say(
        "tools.never_called",
        "No reply holds a tool call, though cases expect one. Check that the model is "
        "given tools, and that the endpoint gives its calls as calls and not as text.",
    )
    return [warning] if sums.get(_WANTED) and not sums.get(_MADE) else []


def _parameters(question: Question) -> dict[str, _Object]:
    return {tool["name"]: tool.get("parameters") or {} for tool in question.tools}


def _is_written_out(text: str, names: set[str]) -> bool:
    opening = _OPENING.match(text[:300])
    return bool(_MARKUP.search(text) or (opening and (opening[1] or opening[2]) in names))


def _pairs(fitting: Sequence[Sequence[int]]) -> dict[int, int]:
    """For each given call, the expected one. One that fits two must leave room for the other."""
    pairs: dict[int, int] = {}

    def place(row: int, tried: set[int]) -> bool:
        for column in fitting[row]:
            if column not in tried:
                tried.add(column)
                if column not in pairs or place(pairs[column], tried):
                    pairs[column] = row
                    return True
        return False

    for row in range(len(fitting)):
        place(row, set())
    return pairs


def _call_fault(wanted: _Object, call: ToolCall, tools: Mapping[str, _Object]) -> str | None:
    if _plain(call["name"]) != _plain(name := wanted["name"]):
        return f"called {call['name']}, not {name}"
    if (given := arguments_of(call)) is None:
        return f"the arguments of {name} are malformed"
    schema = tools.get(name, {})
    if "arguments" in wanted:
        if found := _difference(wanted["arguments"], given, name, schema, schema):
            return found
        if not any(key == _ANY for key, _ in schemas.entries(wanted)):
            return None
    return _schema_fault(schema, given, name)


def _difference(wanted: Any, given: Any, path: str, schema: Any, root: _Object) -> str | None:
    """An argument that is left out, null or at its default is one and the same."""
    default = _keyword("default", schema, root)
    if _is_marked(wanted, _ANY):
        return f"{path} is missing" if given is None and default is None else None
    if _is_marked(wanted, _ANY_OF):
        found = [_difference(each, given, path, schema, root) for each in wanted[_ANY_OF]]
        return found[0] if all(found) else None
    one, other = (default if each is None else each for each in (wanted, given))
    if isinstance(one, dict) and isinstance(other, dict):
        described = _keyword("properties", schema, root)
        described = described if isinstance(described, dict) else {}
        other = {unicodedata.normalize("NFC", key): each for key, each in other.items()}
        parts = [(one.get(k), other.get(k), f"{path}.{k}", described.get(k)) for k in one | other]
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        item = _keyword("items", schema, root)
        parts = [(each, other[n], f"{path}[{n}]", item) for n, each in enumerate(one)]
    # To Python, true is 1.
    elif _plain(one) == _plain(other) and isinstance(one, bool) == isinstance(other, bool):
        return None
    elif given is None:
        return f"{path} is missing"
    elif wanted is None:
        return f"{path} is extra"
    else:
        return f"{path} is {_shown(given)}, not {_shown(wanted)}"
    return next(filter(None, (_difference(*part, root) for part in parts)), None)


def _keyword(name: str, schema: Any, root: _Object, depth: int = 0) -> Any:
    """Pydantic writes a nested object as a `$ref`, and an optional one under `anyOf`."""
    if not isinstance(schema, dict) or depth > 3:
        return None
    if name in schema:
        return schema[name]
    target: Any = root if "$ref" in schema else None
    for step in str(schema.get("$ref", "")).split("/")[1:]:
        target = target.get(step) if isinstance(target, dict) else None
    inner = (target, *schema.get("anyOf", ()), *schema.get("allOf", ()))
    found = (_keyword(name, each, root, depth + 1) for each in inner)
    return next((each for each in found if each is not None), None)


def _is_marked(value: Any, mark: str) -> bool:
    return isinstance(value, dict) and mark in value


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        return " ".join(unicodedata.normalize("NFC", value).split())
    return value


def _shown(value: Any) -> str:
    text = storable(json.dumps(value, ensure_ascii=False))
    return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "…"


def _schema_fault(schema: _Object, arguments: Any, name: str) -> str | None:
    required = schema.get("required", ())

    def counts(error: Any) -> bool:
        path, value = error.path, error.instance
        # A tool's format is only a hint to the model, which its description may overrule.
        if error.validator == "format":
            return False
        if value is None:
            return len(path) == 1 and path[0] in required
        return not (path and any(key == _ANY for key, _ in schemas.entries(value)))

    return schemas.fault(schema, arguments, name, counts)


def flaw(question: Question) -> str | None:
    """Why its tools or its expected call cannot be used, if they cannot. It quotes neither."""
    tools = _parameters(question)
    for number, schema in enumerate(tools.values(), 1):
        if cause := _schema_flaw(json.dumps(schema)):
            return say("tools.bad_schema", "in tool {number}, {cause}", number=number, cause=cause)
    for call in expected(question) if question.expected_call else ():
        if not _has_sound_marks(call.get("arguments")):
            return say(
                "tools.bad_mark",
                "its expected call is too deep, or has a $any that is not true or a $any_of that "
                "is no list, or either beside another field",
            )
        if tools and call["name"] not in tools:
            return say("tools.not_offered", "its expected call names none of its tools")
        if tools and "arguments" in call and not _fits(call["arguments"], tools[call["name"]]):
            return say(
                "tools.breaks_schema",
                "its expected call does not fit the tool's parameters: check the names and types "
                "of its arguments, and that no required one is missing",
            )
    return None


@lru_cache(maxsize=1024)
def _schema_flaw(schema: str) -> str | None:
    """Most rows have the same tools."""
    return schemas.flaw(json.loads(schema))


def _has_sound_marks(value: Any, depth: int = 0) -> bool:
    if _is_marked(value, _ANY):
        return bool(value == {_ANY: True})
    if _is_marked(value, _ANY_OF) and not (
        len(value) == 1 and isinstance(value[_ANY_OF], list) and value[_ANY_OF]
    ):
        return False
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return depth < _DEEPEST and all(_has_sound_marks(each, depth + 1) for each in inner)


def _fits(arguments: _Object, schema: _Object) -> bool:
    # A schema allows further names unless it says not, but here one is a slip of the pen.
    is_closed = "properties" in schema and not schema.get("additionalProperties")
    for example in _examples(arguments):
        if _is_marked(example, _ANY):
            continue
        if not isinstance(example, dict):
            return False
        named = {name for name, value in example.items() if value is not None}
        try:
            if _schema_fault(schema, example, "") or (
                is_closed and not named <= schema["properties"].keys()
            ):
                return False
        except TimeoutError:
            return False
    return True


def _examples(arguments: _Object) -> Iterator[Any]:
    """The arguments with each list's first alternative, then with its second, and so on."""

    def example(value: Any, n: int) -> Any:
        if _is_marked(value, _ANY_OF):
            return example(value[_ANY_OF][n % len(value[_ANY_OF])], n)
        if isinstance(value, dict):
            return {key: example(each, n) for key, each in value.items()}
        return [example(each, n) for each in value] if isinstance(value, list) else value

    sizes = (len(each) for key, each in schemas.entries(arguments) if key == _ANY_OF)
    return (example(arguments, n) for n in range(max(sizes, default=1)))

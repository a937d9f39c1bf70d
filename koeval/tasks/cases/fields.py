"""Replies that must be JSON, with the fields that the reference names, holds or describes."""

import json
import re
from typing import Any, NoReturn

from koeval.phrases import say
from koeval.tasks.cases import schemas
from koeval.tasks.cases.short import fold

_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_ANY = object()
# What a template holds where its value belongs.
_PLACEHOLDER = re.compile(
    r"[.?_…]+|<[^<>]*>|\$?\{+[^{}:]*\}+|\[[^\[\]]*\]|([xo○])\1+|todo|tbd|placeholder"
    r"|your[ _]\w+(?: here)?"
    r"|str(?:ing)?|int(?:eger)?|number|float|bool(?:ean)?|value|문자열|숫자|정수|값"
    r"|여기에 .*(?:입력|작성|기입).*|.{1,12}[을를] (?:입력|작성|기입)(?:하세요|해 ?주세요)"
)
_NO_VALUE = re.compile(
    r"-*|null|none|nan|undefined|n/a|unknown|미상|모름|(?:알 수|정보|확인할 수) ?없음"
)


class _RepeatedFieldError(ValueError):
    pass


def flaw(reference: str) -> str | None:
    try:
        wanted = _expected(reference)
    except (ValueError, RecursionError):
        return say("task.answer_not_valid", "its answer is not valid JSON")
    return schemas.flaw(wanted) if _is_schema(reference, wanted) else None


def schema_flaw(reference: str) -> str | None:
    """A schema with no rule that a validator knows would pass any reply."""
    try:
        wanted = parse(reference)
    except (ValueError, RecursionError):
        wanted = None
    if not (isinstance(wanted, dict) and schemas.has_rules(wanted)):
        return say("task.answer_not_schema", "its answer is not a JSON Schema")
    return schemas.flaw(wanted)


def fault(reference: str, reply: str, only_schema: bool = False) -> str | None:
    """What is wrong with the reply, if anything. Raises `TimeoutError`."""
    fenced = _FENCE.fullmatch(reply.strip())
    try:
        given = parse(fenced[1] if fenced else reply)
    except _RepeatedFieldError as error:
        return f"{error} has two values"
    except (ValueError, RecursionError):
        return "not JSON"
    wanted = _expected(reference)
    if only_schema:
        return schemas.fault(wanted, given)
    if _is_schema(reference, wanted):
        return schemas.flaw(wanted) or schemas.fault(wanted, given) or _unfilled(wanted, given)
    if not isinstance(given, dict | list):
        return "not a JSON object or list"
    if wanted is _ANY:
        return None
    names = isinstance(wanted, list) and all(isinstance(each, str) for each in wanted)
    if names and wanted and isinstance(given, dict):
        wanted = dict.fromkeys(wanted, _ANY)
    return _difference(wanted, given, "$")


def _is_schema(reference: str, wanted: Any) -> bool:
    return reference.startswith("{") and schemas.is_schema(wanted)


def _expected(reference: str) -> Any:
    if reference.startswith(("{", "[")):
        return parse(reference)
    names = filter(None, map(str.strip, re.split("[,\n]", reference)))
    return dict.fromkeys(names, _ANY) or _ANY


def parse(text: str) -> Any:
    def refuse(word: str) -> NoReturn:
        raise ValueError(word)

    def fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, value in pairs:
            if found.setdefault(name, value) != value:
                raise _RepeatedFieldError(name)
        return found

    return json.loads(text, parse_constant=refuse, object_pairs_hook=fields)


def _difference(wanted: Any, given: Any, path: str) -> str | None:
    if isinstance(wanted, dict) and isinstance(given, dict):
        if missing := [name for name in wanted if name not in given]:
            return f"{path}.{missing[0]} is missing"
        parts = [(value, given[name], f"{path}.{name}") for name, value in wanted.items()]
    elif isinstance(wanted, list) and isinstance(given, list) and len(wanted) == len(given):
        parts = [(value, given[n], f"{path}[{n}]") for n, value in enumerate(wanted)]
    elif wanted is _ANY:
        return f"{path} is empty" if _is_empty(given, path.rpartition(".")[2]) else None
    else:
        return None if _is_same(wanted, given) else f"{path} differs"
    return next(filter(None, (_difference(*part) for part in parts)), None)


def _is_empty(given: Any, name: str) -> bool:
    """An empty list is an answer: there are none."""
    if isinstance(given, str):
        text = fold(given)
        return bool(text == fold(name) or _PLACEHOLDER.fullmatch(text) or _NO_VALUE.fullmatch(text))
    if isinstance(given, list):
        return bool(given) and all(_is_empty(each, name) for each in given)
    if isinstance(given, dict):
        return all(_is_empty(each, key) for key, each in given.items())
    return given is None


def _unfilled(schema: dict[str, Any], given: Any) -> str | None:
    """A placeholder fits any text's schema, but is a value only where the schema lists it."""
    allowed = [each for key, each in schemas.entries(schema) if key in ("enum", "const")]
    for name, value in schemas.entries(given):
        for text in _items(value):
            is_placeholder = isinstance(text, str) and _PLACEHOLDER.fullmatch(fold(text))
            if is_placeholder and not any(text in _items(each) for each in allowed):
                return f"{name} is a placeholder"
    return None


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _is_same(wanted: Any, given: Any) -> bool:
    if isinstance(wanted, str) and isinstance(given, str):
        return fold(wanted).replace(" ", "") == fold(given).replace(" ", "")
    # To Python, true is 1.
    return bool(wanted == given) and isinstance(wanted, bool) == isinstance(given, bool)

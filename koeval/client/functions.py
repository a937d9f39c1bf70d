"""A user's function as a model: its name, the question that it gets, and what it gives back."""

import functools
import hashlib
import inspect
import io
import json
import os
import re
import traceback
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from numbers import Integral, Real
from types import CodeType
from typing import Any

from pydantic import TypeAdapter

from koeval.config.environment import read_variables
from koeval.errors import ConflictError, InputError
from koeval.models.error_notices import ERROR_NOTICE, is_error_notice
from koeval.models.secrets import Secret, hide_all, hide_echoes
from koeval.questions import Question
from koeval.replies import Prompt, Reply, ToolCall, field_of, read_call
from koeval.text import compose_hangul, storable
from koeval.text.think_tags import split_thinking

Function = Callable[[Question], Any]

# Of a reply, with its passages and calls.
MOST_CHARACTERS = 1_000_000
_MOST_ERROR_CHARACTERS = 500
_REPLY = TypeAdapter(Reply)
_SETTINGS = (str, bytes, int, float, type(None))
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CONNECTION_STRING)$", re.IGNORECASE)
# Keys that are in the user's code, and not in their environment.
_KEY_IN_ERROR = re.compile(
    r"(Bearer |://[^\s/:@]{0,99}:(?=[^\s/]+@)|\b(?=sk-)"
    r"|(?:key|token|secret|password|pwd|[?&]sig|[?&]code)['\"]?(?:=|: ?(?=['\"]))['\"]?)"
    r"[^\s'\"&;,@]{4,}",
    re.IGNORECASE,
)
_METADATA = ("metadata", "meta", "payload")
_PROPERTIES = ("id", "text", "content", *_METADATA)


def name_of(function: Function, label: str | None = None) -> str:
    """With a checksum of its code, so that an edited function is another model."""
    try:
        inspect.signature(function).bind(None)
    except TypeError:
        cause = f"{_own_name(function)} cannot be called with one argument."
        raise InputError(cause, "Give a function that takes a koeval.Question.") from None
    except ValueError:
        pass  # One that is written in C may have no signature.
    name = compose_hangul(_own_name(function) if label is None else str(label))
    name = re.sub(r"[^\w .-]+", "-", name)[:100].strip(" .-") or "function"
    checksum = hashlib.sha256(ascii(_essence(function)).encode()).hexdigest()
    return f"{name}@{checksum[:6]}"


def check_unedited(function: Function, model: str) -> None:
    """One score of two versions' answers would be true of neither."""
    if name_of(function).rpartition("@")[2] != model.rpartition("@")[2]:
        raise ConflictError(
            f"The function's code is not that of {model}, which the run has asked so far.",
            "Start a new run. If the edit changes none of the answers so far, give "
            "assume_same_model=True.",
        )


def _own_name(function: object) -> str:
    if isinstance(function, functools.partial):
        return _own_name(function.func)
    name = getattr(function, "__qualname__", type(function).__qualname__)
    return str(name).rpartition("<locals>.")[2]


def _essence(value: Any) -> object:
    """The same in every process. It cannot see what the code reads or calls."""
    if isinstance(value, _SETTINGS):
        return value
    if isinstance(value, tuple):
        return [_essence(each) for each in value]
    if isinstance(value, frozenset):
        return sorted(ascii(_essence(each)) for each in value)
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _essence(value.co_consts)
    if isinstance(value, functools.partial):
        return _essence((value.func, value.args, *value.keywords.items()))
    if callable(value):
        inner = inspect.unwrap(value)
        inner = inner if inspect.isroutine(inner) else inspect.unwrap(type(inner).__call__)
        return _essence((getattr(inner, "__code__", None), getattr(inner, "__defaults__", None)))
    return None


def is_async(function: Function) -> bool:
    kinds = inspect.iscoroutinefunction, inspect.isasyncgenfunction
    return any(is_kind(each) for is_kind in kinds for each in (function, type(function).__call__))


def joined(pieces: Iterable[object]) -> str:
    """The text of a stream. An SDK's first and last pieces may be None."""
    text = io.StringIO()
    for piece in pieces:
        _append(text, piece)
    return text.getvalue()


async def joined_async(pieces: AsyncIterator[object]) -> str:
    text = io.StringIO()
    async for piece in pieces:
        _append(text, piece)
    return text.getvalue()


def _append(text: io.StringIO, piece: object) -> None:
    if not isinstance(piece, str | None):
        raise TypeError(f"The function yielded {_kind(piece)}. Yield the answer's text in pieces.")
    text.write(piece or "")
    if text.tell() > MOST_CHARACTERS:
        raise ValueError(f"The reply is over the limit of {MOST_CHARACTERS:,} characters.")


def question_of(prompt: Prompt) -> Question:
    """From the prompt alone, which never holds the key."""
    inputs, messages = dict(prompt.inputs), prompt.messages
    inputs.pop("question", None)
    last = max(n for n, message in enumerate(messages) if message["role"] == "user")
    return Question(
        id=inputs.pop("id", ""),
        category=inputs.pop("category", ""),
        text=messages[last]["content"],
        options=prompt.options,
        context=inputs.pop("context", ""),
        history=tuple(messages[:last]),
        tool_turns=tuple(messages[last + 1 :]),
        tools=prompt.tools,
        inputs=inputs,
    )


def known_secrets() -> list[Secret]:
    variables = {**read_variables(), **os.environ}
    return [Secret(v) for name, v in variables.items() if len(v) > 5 and _SECRET_NAME.search(name)]


def failure(error: BaseException, secrets: list[Secret]) -> Reply:
    text = traceback.format_exception_only(error)[0].strip()
    text = _KEY_IN_ERROR.sub(r"\1[redacted]", hide_all(text, secrets)[:10_000])
    return Reply(ending="failed", detail=storable(text[:_MOST_ERROR_CHARACTERS]))


def reply_of(result: object, prompt: Prompt, secrets: list[Secret]) -> Reply:
    """Nothing is turned into text by guesswork, since it would be scored as the answer."""
    reply = Reply(result) if isinstance(result, str) else result
    if not isinstance(reply, Reply):
        raise TypeError(
            f"The function returned {_kind(result)}. Return the answer's text, or a koeval.Reply."
        )
    # An SDK's message has no content where it has calls.
    text = "" if reply.text is None and reply.tool_calls else reply.text
    if not isinstance(text, str):
        raise TypeError(f"The Reply's text is {_kind(text)}. Give a text.")

    def clean(text: str) -> str:
        return storable(hide_echoes(text, secrets, prompt))

    text, thinking = split_thinking(text)
    calls = [_tool_call(n, each, clean) for n, each in enumerate(_listed(reply.tool_calls), 1)]
    reply = replace(
        reply,
        text=clean(text),
        reasoning=clean(reply.reasoning or thinking),
        detail=clean(reply.detail),
        context=tuple(clean(_passage(each)) for each in _listed(reply.context)),
        tool_calls=tuple(calls),
    )
    if is_error_notice(reply, prompt):
        return Reply(ending="failed", detail=str(ERROR_NOTICE))
    texts = (reply.text, reply.reasoning, reply.detail, *reply.context, *map(str, calls))
    if (size := sum(map(len, texts))) > MOST_CHARACTERS:
        raise ValueError(
            f"The reply has {size:,} characters, and the limit is {MOST_CHARACTERS:,}."
        )
    return _REPLY.validate_json(_REPLY.dump_json(reply, warnings=False))


def _kind(value: object) -> str:
    return "None" if value is None else f"an object of type {type(value).__name__}"


def _listed(given: Any) -> list[Any]:
    """Some retrievers give a list for each query."""
    if isinstance(given, list | Iterator) or type(given) in (tuple, set):
        # A document with its score.
        is_scored = type(given) is tuple and len(given) == 2 and isinstance(given[1], Real)
        return [item for each in (given[:1] if is_scored else given) for item in _listed(each)]
    if hasattr(given, "tolist"):
        return _listed(given.tolist())
    return [] if given is None else [given]


def _passage(passage: object) -> str:
    """With its id and its metadata, by which `retrieved` knows its document."""
    if isinstance(passage, str | Integral):
        return str(passage)
    names: Iterable[Any] = passage if isinstance(passage, Mapping) else _attributes(passage)
    fields = {str(name): field_of(passage, name) for name in names}
    # That leaves out embeddings, and links to other documents.
    kept = {
        name: value
        for name, value in fields.items()
        if isinstance(value, str | Real)
        or (isinstance(value, dict) and (name in _METADATA or isinstance(passage, Mapping)))
        or (isinstance(value, list) and value and isinstance(value[0], str))
    }
    if not kept:
        raise TypeError(f"A passage in the Reply's context is {_kind(passage)}. Give its text.")
    return json.dumps(kept, ensure_ascii=False, default=str)


def _attributes(value: object) -> list[str]:
    own = (getattr(value, each, ()) for each in ("__dict__", "__slots__", "_fields"))
    return [name for name in chain(*own, _PROPERTIES) if not name.startswith("_")]


def _tool_call(number: int, given: object, clean: Callable[[str], str]) -> ToolCall:
    call = read_call(given)
    return {
        "id": clean(call["id"] or f"call_{number}"),
        "name": clean(call["name"]),
        "arguments": clean(call["arguments"]),
    }

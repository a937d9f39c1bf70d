"""Reads a conversation from a cell: lines with speakers, or chat messages in JSON."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from koeval.data.own.tools import read_calls
from koeval.data.tables.nested import field, json_of
from koeval.phrases import say
from koeval.replies import Message, ToolCall, with_unique_ids

_SPEAKERS = {
    "user": ("user", "human", "customer", "q", "고객", "고객님", "사용자", "유저", "손님", "질문"),
    "assistant": (
        *("assistant", "bot", "agent", "ai", "gpt", "model", "a"),
        *("상담원", "상담사", "직원", "봇", "챗봇", "어시스턴트", "모델", "답변"),
    ),
    "system": ("system", "developer", "시스템"),
}


_ROLES = {name: role for role, names in _SPEAKERS.items() for name in names}


_RESULTS = ("tool", "function", "function_call_output", "tool_result")


_RESULT_IDS = ("tool_call_id", "call_id", "tool_use_id")


# These also head the lines of a list, so they name a speaker only where one of them opens the cell.
_DOUBTFUL = {"q", "a", "질문", "답변", "model", "모델", "직원", "system", "시스템"}


_FORM = say(
    "sheet.write_lines_such",
    "write it as lines such as `고객: …` and `상담원: …`, or as chat messages in JSON",
)


UNPAIRED = say(
    "tools.unpaired",
    "its conversation has a call that its result does not follow, or a result with no call",
)


class ConversationError(ValueError):
    """It quotes none of the conversation."""


def read_conversation(cell: str) -> list[Message]:
    if not cell:
        return []
    messages = _from_json(cell) if re.match(r"\[\s*[{\]]", cell) else _from_lines(cell)
    if not all(m["content"] or m.keys() & {"tool_calls", "tool_call_id"} for m in messages):
        raise ConversationError(say("sheet.empty_message", "its conversation has an empty message"))
    if any(message["role"] == "system" for message in messages[1:]):
        raise ConversationError(
            say(
                "sheet.system_message_not",
                "its conversation has a system message that is not the first",
            )
        )
    return messages


def _from_json(cell: str) -> list[Message]:
    try:
        return _with_results_paired([said for each in json_of(cell) for said in _messages(each)])
    except ConversationError:
        raise
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
        cause = say(
            "sheet.not_json_list",
            "its conversation is not a JSON list of messages with a role (system, user, "
            "assistant or tool) and a text or calls",
        )
        raise ConversationError(cause) from None


def _messages(given: Any) -> Iterator[tuple[Message, str]]:
    """With the name of the tool that gave a result. Claude's message may hold several results."""
    role = (given.get("role") or given.get("from") or given["type"]).lower()
    content = given.get("content", given.get("value", given.get("output")))
    if role in _RESULTS:
        id_ = next((str(given[key]) for key in _RESULT_IDS if given.get(key)), "")
        yield {"role": "tool", "content": _result(content), "tool_call_id": id_}, given.get("name")
        return
    if role == "function_call":
        yield {"role": "assistant", "content": "", "tool_calls": read_calls(given)}, ""
        return
    calls, results = read_calls(given.get("tool_calls") or given.get("function_call") or []), []
    if isinstance(content, list):
        calls += read_calls([part for part in content if part.get("type") == "tool_use"])
        results = [part for part in content if part.get("type") in _RESULTS]
        texts = (part for part in content if part.get("type") not in ("tool_use", *_RESULTS))
        content = "\n".join(part["text"] for part in texts)
    yield from (each for part in results for each in _messages(part))
    message: Message = {"role": _ROLES[role], "content": (content or "").strip()}
    if calls and message["role"] != "assistant":
        raise ValueError
    if message["content"] or not results:
        yield message | {"tool_calls": calls} if calls else message, ""


def _result(content: Any) -> str:
    parts = content if isinstance(content, list) else []
    if parts and all(field(part, "type") == "text" for part in parts):
        return "\n".join(part["text"] for part in parts)
    is_text = content is None or isinstance(content, str)
    return (content or "").strip() if is_text else json.dumps(content, ensure_ascii=False)


def _with_results_paired(said: Sequence[tuple[Message, str]]) -> list[Message]:
    """Logs leave ids out or repeat them, so a result is also matched by its name, or its place."""
    messages: list[Message] = []
    waiting: list[ToolCall] = []
    results: dict[int, Message] = {}
    for message, name in said:
        if message["role"] == "tool":
            free = [n for n in range(len(waiting)) if n not in results]
            own = message["tool_call_id"]
            fitting = [n for n in free if not own or waiting[n]["id"] in ("", own)]
            if not fitting:
                raise ConversationError(UNPAIRED)
            n = next((n for n in fitting if waiting[n]["name"] == name), fitting[0])
            results[n] = message | {"tool_call_id": waiting[n]["id"]}
            if len(free) == 1:
                # In the calls' order, which tells apart those with one id.
                messages += [results[n] for n in sorted(results)]
                waiting, results = [], {}
        elif not waiting:
            messages.append(message)
            waiting = message.get("tool_calls", [])
        elif results or message["content"] or "tool_calls" not in message:
            raise ConversationError(UNPAIRED)
        else:
            # The Responses API gives each of a turn's calls as an item of its own.
            waiting += message["tool_calls"]
    # A last message's calls are what is expected.
    if results:
        raise ConversationError(UNPAIRED)
    return with_unique_ids(messages)


def _from_lines(cell: str) -> list[Message]:
    opening = _labels(set(_ROLES)).match(cell)
    if not opening:
        raise ConversationError(
            say(
                "sheet.not_begin_speaker",
                "its conversation does not begin with a speaker: {form}",
                form=_FORM,
            )
        )
    doubtful = (opening[1] or opening[2]).lower() in _DOUBTFUL
    parts = _labels(set(_ROLES) if doubtful else _ROLES.keys() - _DOUBTFUL).split(cell)[1:]
    messages: list[Message] = [
        {"role": _ROLES[(plain or bracketed).lower()], "content": text.strip()}
        for plain, bracketed, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    ]
    last = messages[-1]
    if last["role"] == "user" and re.search(r"\n *\w{1,10} ?[:：]", last["content"]):
        raise ConversationError(
            say(
                "sheet.speaker_not_known",
                "its conversation may have a speaker that is not known: {form}",
                form=_FORM,
            )
        )
    return messages


def _labels(names: set[str]) -> re.Pattern[str]:
    """At the start of a line, or after a sentence, since some sheets hold no line breaks."""
    name = "|".join(sorted(names, key=len, reverse=True))
    label = rf"(?:({name}) ?[:：]|\[({name})\] ?:?)"
    return re.compile(rf"(?:^ *+| [|/] |(?<=[.?!]) ){label}", re.IGNORECASE | re.MULTILINE)


def place_of_question(said: Sequence[Message]) -> int | None:
    """The user's last message, if that or a tool's result is what the model must go on from."""
    asked = [n for n, message in enumerate(said) if message["role"] == "user"]
    return asked[-1] if asked and said[-1]["role"] in ("user", "tool") else None

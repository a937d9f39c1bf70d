"""Anthropic's Messages format."""

import contextlib
import itertools
import json
from typing import Any

from koeval.config.options import token_cap
from koeval.models.model import Parameters
from koeval.models.wires.documents import dig, items, joined, merged, tool_call
from koeval.models.wires.token_counts import count, with_usage
from koeval.replies import Ending, Message, Prompt, Reply, ToolCall, with_unique_ids
from koeval.text.think_tags import after_thinking, split_thinking

_RENAMED = {"max_completion_tokens", "reasoning_effort", "stop"}
_ENDINGS: dict[str, Ending] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
}

# For a turn in which nothing was said. Claude refuses a blank one, and if it were left out, the
# questions on either side would be read as one.
SILENCE = "..."


def turns_of(prompt: Prompt) -> list[Message]:
    turns = with_unique_ids(each for each in prompt.messages if each["role"] != "system")
    for turn in turns:
        if not turn["content"].strip():
            turn["content"] = "" if turn.get("tool_calls") else SILENCE
    return turns


def input_of(call: ToolCall) -> dict[str, Any]:
    """It must be an object, so malformed arguments go inside one."""
    with contextlib.suppress(ValueError, RecursionError):
        # `int` refuses NaN and Infinity, which are not JSON.
        if isinstance(
            given := json.loads(call["arguments"].strip() or "{}", parse_constant=int), dict
        ):
            return given
    return {"arguments": call["arguments"]}


def schema_of(tool: dict[str, Any]) -> dict[str, Any]:
    return merged(tool.get("parameters") or {"properties": {}}, type="object")


def described(tool: dict[str, Any]) -> dict[str, Any]:
    """Converse refuses an empty description."""
    return {name: tool[name] for name in ("name", "description", "strict") if tool.get(name)}


def system_of(prompt: Prompt) -> list[str]:
    return [e["content"] for e in prompt.messages if e["role"] == "system" and e["content"].strip()]


def request_body(prompt: Prompt, parameters: Parameters) -> dict[str, Any]:
    body = {name: value for name, value in parameters.items() if name not in _RENAMED}
    if stop := parameters.get("stop"):
        body["stop_sequences"] = items(stop) or [stop]
    if effort := parameters.get("reasoning_effort"):
        body.setdefault("thinking", {"type": "disabled" if effort == "none" else "adaptive"})
        if effort != "none":
            body["output_config"] = merged(body.get("output_config"), effort=effort)
    if system := system_of(prompt):
        body["system"] = "\n\n".join(system)
    if prompt.tools:
        body["tools"] = [described(t) | {"input_schema": schema_of(t)} for t in prompt.tools]
    return {**body, "max_tokens": token_cap(parameters), "messages": _messages(turns_of(prompt))}


def _messages(turns: list[Message]) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = []
    for are_results, same in itertools.groupby(turns, lambda turn: turn["role"] == "tool"):
        if are_results:
            results = [
                {"type": "tool_result", "tool_use_id": t["tool_call_id"], "content": t["content"]}
                for t in same
            ]
            messages.append({"role": "user", "content": results})
        else:
            messages += [{"role": turn["role"], "content": _content(turn)} for turn in same]
    return messages


def _content(turn: Message) -> str | list[dict[str, Any]]:
    calls = [
        {"type": "tool_use", "id": call["id"], "name": call["name"], "input": input_of(call)}
        for call in turn.get("tool_calls", ())
    ]
    text = [{"type": "text", "text": turn["content"]}] if turn["content"] else []
    return [*text, *calls] if calls else turn["content"]


def read_reply(document: Any) -> Reply | None:
    reason, blocks = dig(document, "stop_reason"), items(dig(document, "content"))
    if not reason or dig(document, "error"):
        return None
    text, inline = split_thinking(joined([b for b in blocks if dig(b, "type") == "text"], "text"))
    thoughts = [
        joined([b], "thinking") for b in blocks if dig(b, "type") not in ("text", "tool_use")
    ]
    used = (block for block in blocks if dig(block, "type") == "tool_use")
    calls = tuple(tool_call(each.get("id"), each.get("name"), each.get("input")) for each in used)
    text = after_thinking(text) if thoughts else text
    reasoning = "\n\n".join(filter(None, (*thoughts, inline)))
    detail = str(dig(document, "stop_details", "category") or "")[:200]
    reply = Reply(text, _ENDINGS.get(str(reason), "stop"), detail, reasoning, calls)
    usage = dig(document, "usage")
    # `input_tokens` leaves out what was read from the cache and what was written to it.
    inputs = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    counts = {
        "input_tokens": sum(count(usage, name) or 0 for name in inputs),
        "input_tokens_details": {"cached_tokens": dig(usage, "cache_read_input_tokens")},
        "cache_creation_input_tokens": dig(usage, "cache_creation_input_tokens"),
        "cache_creation": dig(usage, "cache_creation"),
        "output_tokens": dig(usage, "output_tokens"),
        "reasoning_tokens": dig(usage, "output_tokens_details", "thinking_tokens"),
    }
    return with_usage(reply, {"model": dig(document, "model"), "usage": counts})

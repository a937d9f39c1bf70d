"""Amazon Bedrock's Converse format."""

from itertools import groupby
from typing import Any

from koeval.config.options import token_cap
from koeval.models.model import Parameters
from koeval.models.wires.documents import dig, items, joined, merged, tool_call
from koeval.models.wires.messages_format import (
    SILENCE,
    described,
    input_of,
    schema_of,
    system_of,
    turns_of,
)
from koeval.models.wires.token_counts import count, with_usage
from koeval.replies import Ending, Message, Prompt, Reply
from koeval.text.think_tags import after_thinking, split_thinking

_INFERENCE = {"temperature": "temperature", "top_p": "topP"}
_RENAMED = {*_INFERENCE, "max_tokens", "max_completion_tokens", "reasoning_effort", "stop"}
# Converse's own fields. Any other is for the model.
_OWN = {
    *("additionalModelRequestFields", "guardrailConfig", "inferenceConfig", "outputConfig"),
    *("performanceConfig", "projectIdentifier", "requestMetadata", "serviceTier", "toolConfig"),
}
_ENDINGS: dict[str, Ending] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "guardrail_intervened": "filtered",
    "content_filtered": "filtered",
    "refusal": "refusal",
}


def request_body(prompt: Prompt, parameters: Parameters) -> dict[str, Any]:
    body = {name: value for name, value in parameters.items() if name in _OWN}
    config = {theirs: parameters[ours] for ours, theirs in _INFERENCE.items() if ours in parameters}
    if stop := parameters.get("stop"):
        config["stopSequences"] = items(stop) or [stop]
    config["maxTokens"] = token_cap(parameters)
    body["inferenceConfig"] = merged(body.get("inferenceConfig"), **config)
    further = {name: value for name, value in parameters.items() if name not in _RENAMED | _OWN}
    given = body.get("additionalModelRequestFields")
    if (effort := parameters.get("reasoning_effort")) == "none":
        # Converse has no such effort. This is Claude's own switch.
        given = {"thinking": {"type": "disabled"}} | merged(given)
    elif effort:
        body["outputConfig"] = merged(body.get("outputConfig"), effort=effort)
    if further or given:
        body["additionalModelRequestFields"] = merged(given, **further)
    if system := system_of(prompt):
        body["system"] = [{"text": text} for text in system]
    if prompt.tools or (prompt.has_tools and "tools" not in merged(body.get("toolConfig"))):
        # Converse refuses a history with calls unless tools are declared.
        called = {c["name"]: None for each in prompt.messages for c in each.get("tool_calls", ())}
        tools = prompt.tools or [{"name": name} for name in called]
        specs = [described(tool) | {"inputSchema": {"json": schema_of(tool)}} for tool in tools]
        body["toolConfig"] = merged(body.get("toolConfig"), tools=[{"toolSpec": s} for s in specs])
    # Converse wants the user to begin, and the roles to alternate.
    said = turns_of(prompt)
    if said[0]["role"] == "assistant":
        said.insert(0, {"role": "user", "content": SILENCE})
    turns = groupby(said, lambda turn: "user" if turn["role"] == "tool" else turn["role"])
    body["messages"] = [
        {"role": role, "content": [block for turn in same for block in _blocks(turn)]}
        for role, same in turns
    ]
    return body


def _blocks(turn: Message) -> list[dict[str, Any]]:
    text = [{"text": turn["content"]}] if turn["content"] else []
    if turn["role"] == "tool":
        return [{"toolResult": {"toolUseId": turn["tool_call_id"], "content": text}}]
    calls = [
        {"toolUse": {"toolUseId": call["id"], "name": call["name"], "input": input_of(call)}}
        for call in turn.get("tool_calls", ())
    ]
    return [*text, *calls]


def read_reply(document: Any) -> Reply | None:
    reason = dig(document, "stopReason")
    if not isinstance(reason, str) or not reason:
        return None
    blocks = items(dig(document, "output", "message", "content"))
    ending = _ENDINGS.get(reason, "stop")
    # A guardrail puts a message of its own in place of the model's, which must not be scored.
    text, inline = split_thinking("" if ending == "filtered" else joined(blocks, "text"))
    thinking = joined([dig(each, "reasoningContent", "reasoningText") for each in blocks], "text")
    text = after_thinking(text) if any(dig(each, "reasoningContent") for each in blocks) else text
    detail = reason[:200] if ending == "filtered" or reason.startswith("malformed") else ""
    used = filter(None, (dig(block, "toolUse") for block in blocks if ending != "filtered"))
    calls = tuple(tool_call(dig(u, "toolUseId"), dig(u, "name"), dig(u, "input")) for u in used)
    reply = Reply(text, ending, detail, "\n\n".join(filter(None, (thinking, inline))), calls)
    usage = dig(document, "usage")
    # `inputTokens` leaves out what was read from the cache and what was written to it.
    inputs = ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")
    by_ttl = {str(dig(e, "ttl")): dig(e, "inputTokens") for e in items(dig(usage, "cacheDetails"))}
    counts = {
        "input_tokens": sum(count(usage, name) or 0 for name in inputs),
        "input_tokens_details": {"cached_tokens": dig(usage, "cacheReadInputTokens")},
        "cache_creation_input_tokens": dig(usage, "cacheWriteInputTokens"),
        "cache_creation": {"ephemeral_1h_input_tokens": by_ttl.get("1h")},
        "output_tokens": dig(usage, "outputTokens"),
    }
    # Only a prompt router says which model answered.
    model = dig(document, "trace", "promptRouter", "invokedModelId")
    return with_usage(reply, {"model": model, "usage": counts})

"""Reads what makes a row more than a choice: its scoring, rubric and conversation."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from koeval.data.own.assertions import Expectation, UnusableAssertionError, read_assertions
from koeval.data.own.layout import Layout
from koeval.data.own.names import ALTERNATIVES, NAMES, TOOLS_REFERENCES, method_named, own_name
from koeval.data.own.tools import ToolError, read_calls, read_expected_call, read_tools
from koeval.data.tables.nested import cell_text, field, json_of, plain_text, value_of
from koeval.data.tables.table import Cell, Nested, Table, as_cell, column_key
from koeval.phrases import say
from koeval.questions import NO_CALL, Question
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

_UNPAIRED = say(
    "tools.unpaired",
    "its conversation has a call that its result does not follow, or a result with no call",
)

_LISTS = (*ALTERNATIVES, *TOOLS_REFERENCES)
_LABEL = re.compile(r"\(?(?:[A-Ja-j①-⑩ㄱ-ㅊ가나다라마]|\d번)[.)]?")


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
                raise ConversationError(_UNPAIRED)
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
            raise ConversationError(_UNPAIRED)
        else:
            # The Responses API gives each of a turn's calls as an item of its own.
            waiting += message["tool_calls"]
    # A last message's calls are what is expected.
    if results:
        raise ConversationError(_UNPAIRED)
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


class CaseError(ValueError):
    """Why a row cannot be used. It quotes none of the row."""


def as_written(cells: Sequence[Cell], column: int | None) -> str:
    """A list or an object in a JSON file is given as JSON, as a sheet would hold it."""
    cell = "" if column is None else cells[column]
    return cell.as_json() if isinstance(cell, Nested) else str(cell)


def without_lookalikes(table: Table, layout: Layout) -> Layout:
    """An exam may have columns called `scoring` or `history` that mean something else."""

    def cells_of(column: int | None) -> list[str]:
        return [text for _, cells in table.rows if (text := as_written(cells, column))]

    def holds_conversations(column: int | None) -> bool:
        try:
            return all(map(read_conversation, cells_of(column)))
        except ConversationError:
            return False

    is_exam = layout.options and all(any(c[n] for n in layout.options) for _, c in table.rows)
    if not is_exam:
        return layout
    scored = all(map(method_named, cells_of(layout.scoring)))
    return replace(
        layout,
        scoring=layout.scoring if scored else None,
        rubric=None,
        tools=None,
        expected_call=None,
        history=layout.history if holds_conversations(layout.history) else None,
        messages=layout.messages if layout.question is None else None,
    )


def read_case(
    draft: Question, header: Sequence[str], cells: Sequence[Cell], layout: Layout
) -> Question:
    """Raises `CaseError`."""
    try:
        draft, last_reply = _with_conversation(draft, header, cells, layout)
        if layout.assertions:
            expected = read_assertions(header, cells, layout.assertions)
        else:
            expected = _expectation(draft, header, cells, layout, last_reply)
        own = "" if layout.rubric is None else cell_text(cells[layout.rubric])
        rubric = "\n".join(filter(None, (expected.rubric, own)))
        case = replace(draft, method=expected.method, reference=expected.reference, rubric=rubric)
        return _with_tools(case, cells, layout)
    except (ConversationError, UnusableAssertionError, ToolError) as error:
        raise CaseError(str(error)) from None


def _with_tools(case: Question, cells: Sequence[Cell], layout: Layout) -> Question:
    tools = () if layout.tools is None else read_tools(cells[layout.tools])
    call = "" if layout.expected_call is None else read_expected_call(cells[layout.expected_call])
    call = call or case.expected_call
    if case.method == "tool" and not call:
        call, case = read_expected_call(case.reference), replace(case, reference="")
    # Beside `none`, an answer or a rubric says what should be said in place of a call.
    is_judged = call == NO_CALL and (case.reference or case.rubric)
    is_unnamed = case.method == "judge" and not as_written(cells, layout.scoring)
    is_asserted = any(cells[column] for column in layout.assertions)
    if call and is_unnamed and not (is_judged or is_asserted):
        case = replace(case, method="tool")
    return replace(case, tools=tools, expected_call=call) if tools or call else case


def holds_messages(cells: Sequence[Cell], column: int | None) -> bool:
    """Inspect, RAGAS and Azure put a whole conversation where the question goes."""
    value = None if column is None else value_of(cells[column])
    if not (isinstance(value, list) and value):
        return False
    return field(value[0], "content") is not None and field(value[0], "role", "type") is not None


def _with_conversation(
    draft: Question, header: Sequence[str], cells: Sequence[Cell], layout: Layout
) -> tuple[Question, str]:
    """With the reply that ends its messages, if that is a reference."""
    column, text, context, reply, call = layout.messages, draft.text, draft.context, "", ""
    if holds_messages(cells, layout.question):
        column, text = layout.question, ""
    said: list[Message] = read_conversation(as_written(cells, layout.history))
    said += read_conversation(as_written(cells, column))
    if not text and column is not None and said:
        if said[-1]["role"] == "assistant" and not draft.options:
            reply, calls = said[-1]["content"], said.pop().get("tool_calls")
            if calls:
                reply, call = "", json.dumps(calls)
            # In those tools' files it is what a system said. Azure's has the passages that it had.
            if column == layout.question or column_key(header[column]) == "conversationmessages":
                last = (value_of(cells[column]) or [None])[-1]
                context = context or plain_text(field(last, "context"), documents=True)
                reply = call = ""
        if (place := place_of_question(said)) is None:
            raise CaseError(
                say(
                    "sheet.messages_not_end",
                    "its messages do not end with the user's, or with a tool's result",
                )
            )
        text = said[place]["content"]
    elif said and "tool_calls" in said[-1]:
        raise CaseError(_UNPAIRED)
    elif (place := place_of_question(said)) is not None and not text:
        text = said[place]["content"] if said[-1]["role"] == "tool" else ""
    if place is None or said[place]["content"] != text:
        place = len(said)
    return replace(
        draft,
        text=text,
        context=context,
        history=tuple(said[:place]),
        tool_turns=tuple(said[place + 1 :]),
        expected_call=read_expected_call(call),
    ), reply


def place_of_question(said: Sequence[Message]) -> int | None:
    """The user's last message, if that or a tool's result is what the model must go on from."""
    asked = [n for n, message in enumerate(said) if message["role"] == "user"]
    return asked[-1] if asked and said[-1]["role"] in ("user", "tool") else None


def _expectation(
    draft: Question, header: Sequence[str], cells: Sequence[Cell], layout: Layout, last_reply: str
) -> Expectation:
    written = as_written(cells, layout.scoring)
    by_nikl = layout.scoring is not None and own_name(header[layout.scoring]) == "questiontype"
    method = method_named(written, by_nikl)
    if written and not method:
        raise CaseError(
            say(
                "sheet.scoring_none_exact",
                "its scoring is none of exact, contains, regex, number, json, schema, tool and "
                "judge",
            )
        )
    if draft.options:
        if method not in (None, "choice", "exact") and column_key(written) != "선택형":
            raise CaseError(
                say(
                    "sheet.options_cannot",
                    "it has options, and cannot be scored by {method}",
                    method=method,
                )
            )
        return Expectation("")
    reference = ""
    if layout.answer is not None:
        reference = _reference(cells[layout.answer], own_name(header[layout.answer]), method)
    if method == "choice" or (not method and _LABEL.fullmatch(reference)):
        raise CaseError(
            say("sheet.no_options_add", "it has no options: add them, or name its scoring")
        )
    # NIKL puts # between answers that are equally right. The one in C# is not between two.
    if by_nikl and method == "exact" and len(parts := reference.split("#")) > 1 and all(parts):
        reference = json.dumps([part.strip() for part in parts], ensure_ascii=False)
    return Expectation(method or "judge", reference or last_reply)


def _reference(cell: Cell, column: str, method: str | None) -> str:
    """Plain text for a judge, and JSON where a check reads a list or an object."""
    value = value_of(cell)
    if method in ("schema", "tool"):
        return str(cell) if value is None else Nested(value, [""]).as_json()
    if not isinstance(cell, Nested):
        # `[1, 2]`, or a list in JSON, may be the very reply that is wanted.
        is_texts = isinstance(value, list) and all(type(each) is str for each in value)
        is_list = is_texts and (column in _LISTS or "'" in cell[:3])
        if method in ("json", "regex") or not is_list:
            return str(cell)
    if method != "json" and column in ("output", "outputs", "answers"):
        inner = field(value, *NAMES["answer"], "text")
        value = value if inner is None else inner
    if method in ("number", "regex") and isinstance(value, list) and len(value) == 1:
        [value] = value
    if method not in (None, "judge"):
        return as_written([as_cell(value)], 0)
    if column in ALTERNATIVES and isinstance(value, list):
        return "\n또는\n".join(dict.fromkeys(filter(None, map(plain_text, value))))
    return plain_text(value)

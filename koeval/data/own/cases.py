"""Reads what makes a row more than a choice: its scoring, rubric and conversation."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace

from koeval.data.own.assertions import Expectation, UnusableAssertionError, read_assertions
from koeval.data.own.conversations import (
    UNPAIRED,
    ConversationError,
    place_of_question,
    read_conversation,
)
from koeval.data.own.layout import Layout
from koeval.data.own.names import ALTERNATIVES, NAMES, TOOLS_REFERENCES, method_named, own_name
from koeval.data.own.tools import ToolError, read_expected_call, read_tools
from koeval.data.tables.nested import cell_text, field, plain_text, value_of
from koeval.data.tables.table import Cell, Nested, Table, as_cell, column_key
from koeval.phrases import say
from koeval.questions import NO_CALL, Question
from koeval.replies import Message

_LISTS = (*ALTERNATIVES, *TOOLS_REFERENCES)
_LABEL = re.compile(r"\(?(?:[A-Ja-j①-⑩ㄱ-ㅊ가나다라마]|\d번)[.)]?")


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
        raise CaseError(UNPAIRED)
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

"""A log as cases and their replies. The replies are taken out first, so none becomes a key."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from pydantic import Field

from koeval.data.own.cases import as_written, holds_messages
from koeval.data.own.conversations import ConversationError, read_conversation
from koeval.data.own.fields import fields_of, with_fields
from koeval.data.own.layout import Layout, Mapping, find_layout
from koeval.data.own.names import LATENCIES, NAMES, REPLIES, own_name
from koeval.data.own.reader import questions_of
from koeval.data.own.tools import read_calls
from koeval.data.tables import read_table
from koeval.data.tables.nested import field, json_of, pick, value_of
from koeval.data.tables.table import Cell, Nested, Table, as_cell, column_key
from koeval.errors import InputError, some, suggest
from koeval.phrases import Phrase, say
from koeval.questions import Question
from koeval.replies import Reply, ToolCall

# These hold the reply only where no column says so more plainly.
_ANSWERS = ("output", "outputs", "answer", "답변", "a")
_RETRIEVED = (
    *("retrievedcontexts", "retrievalcontext", "retrieved", "retrievedpassages", "retrieveddocs"),
    *("retrieveddocuments", "contexts", "passages", "documents", "sourcedocuments", "sources"),
    *("검색결과", "검색문서"),
)
_TEXTS = ("output", "answer", "reply", "response", "text", "content", "result", "답변")
_SAID, _THINKING = ("message", "function_call"), ("thinking", "redacted_thinking")
_CALLS = ("toolcalls", "toolscalled", "도구호출")
_NOTHING = ("", "none", "null", "nan", "없음")


class LogColumns(Mapping):
    reply_column: str | None = Field(None, description="What was answered.")
    retrieved_column: str | None = Field(None, description="The passages that were retrieved.")
    calls_column: str | None = Field(None, description="The tool calls that were made.")

    def is_header(self, row: Any) -> bool:
        keys = {*map(column_key, row), *map(own_name, row)}
        asked = (*self.names("question"), *NAMES["messages"], "q")
        return len(keys - {""}) > 1 and any(column_key(n.split(".")[0]) in keys for n in asked)


@dataclass(frozen=True)
class Log:
    questions: list[Question]
    replies: list[Reply]
    warnings: list[Phrase]
    # The headings of the columns that were read, by role. Empty for one that it lacks.
    headings: dict[str, str]


def read_log(
    content: bytes,
    name: str,
    columns: LogColumns,
    may_quote: bool,
    flaw_of_case: Callable[[Question], str | None],
) -> Log:
    table = read_table(content, name, columns.is_header, columns.sheet)
    named = filter(None, (columns.reply_column, columns.retrieved_column, columns.calls_column))
    if not columns.question_column and "input" not in map(column_key, table.header):
        table.header[:] = ["input" if each == "request" else each for each in table.header]
    table = with_fields(table, columns.question_column, [*columns.columns, *named])
    reply = _reply_column(table, columns)
    passages = _column(table, columns, columns.retrieved_column, _RETRIEVED)
    calls = _column(table, columns, columns.calls_column, _CALLS)
    latency = _column(table, columns, None, LATENCIES)
    cases = _without(table, [n for n in (reply, passages, calls, latency) if n is not None])
    layout = find_layout(cases, columns)
    rows, replies, blank, flaws = [], [], [], []
    for (number, cells), (_, own) in zip(table.rows, cases.rows, strict=True):
        try:
            own, said = _without_last_reply(list(own), layout)
            said = said if reply is None else _reply_in(cells[reply], said)
            if calls is not None:
                said = replace(said, tool_calls=_calls_in(cells[calls]))
        except ConversationError as error:
            flaws.append(say("sheet.row", "row {number}: {flaw}", number=number, flaw=str(error)))
            continue
        except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
            flaw = say("log.not_calls", "its tool calls are not JSON with a name and arguments")
            flaws.append(say("sheet.row", "row {number}: {flaw}", number=number, flaw=flaw))
            continue
        if passages is not None:
            said = replace(said, context=_passages_in(cells[passages]))
        if latency is not None and re.fullmatch(r"\d{1,9}(?:\.\d+)?", text := str(cells[latency])):
            is_in_ms = own_name(table.header[latency]).endswith("ms")
            said = replace(said, latency=float(text) / (1000 if is_in_ms else 1))
        if any(own[n] for n in (layout.question, layout.messages) if n is not None):
            rows.append((number, own))
            replies.append(said)
        else:
            blank.append(str(number))
    table.refuse(flaws)
    if not rows or (reply is None and all(each.is_blank for each in replies)):
        raise InputError(
            say("log.no_replies", "{name} has no question with a reply.", name=name),
            say(
                "log.name_columns", "Name their columns with --question-column and --reply-column."
            ).in_console(""),
        )
    cases = Table(name, cases.header, list(rows))
    parsed = questions_of(cases, columns, may_quote, flaw_of_case, is_log=True)
    # A log asks the same thing many times, and seldom knows the right answer.
    warnings = [each for each in parsed.warnings if not _is_usual(each)]
    if blank:
        warnings.append(
            say(
                "log.no_question",
                "These rows have no question, and were left out: {names}.",
                names=some(blank),
            )
        )
    headings = {"reply": "messages" if reply is None else table.header[reply]}
    for role in ("answer", "id", "category", "group"):
        headings[role] = "" if (n := getattr(layout, role)) is None else cases.header[n]
    # Without a last row of totals.
    log = Log(parsed.questions, replies[: len(parsed.questions)], warnings, headings)
    if not columns.answer_column:
        _refuse_copies(log, name)
    if reply is not None and not columns.reply_column:
        _refuse_wrapped(log, name)
    return log


def _refuse_wrapped(log: Log, name: str) -> None:
    """Graded whole, the object would fail `exact`, and escape the scores of its Korean."""
    heading = log.headings["reply"]
    for question, reply in zip(log.questions, log.replies, strict=True):
        value = None if question.method in ("json", "schema") else value_of(reply.text)
        if found := [each for each in _TEXTS if isinstance(field(value, each), str)]:
            cause = say(
                "log.wrapped",
                "In {name}, the column {heading} holds objects.",
                name=name,
                heading=heading,
            )
            remedy = say(
                "log.name_field",
                "Give --reply-column {heading}.{part} to grade that field, or --reply-column "
                "{heading} to grade the whole.",
                heading=heading,
                part=found[0],
            ).in_console("")
            raise InputError(cause, remedy)


def _is_usual(warning: Phrase) -> bool:
    first = warning.arguments.get("0", warning)
    usual = ("rows_same_question", "rows_same_but_columns", "rows_no_answer", "columns_kept")
    return getattr(first, "code", "").removeprefix("sheet.") in usual


def _refuse_copies(log: Log, name: str) -> None:
    """Two texts that a judge would compare are not the same by chance, row after row."""
    pairs = zip(log.questions, log.replies, strict=True)
    same = [q.reference == r.text for q, r in pairs if q.method == "judge" and q.reference]
    if len(same) > 2 and all(same):
        cause = say(
            "log.own_reference",
            "In {name}, the column {heading} only repeats the replies, so it is no reference.",
            name=name,
            heading=log.headings["answer"],
        )
        remedy = say("log.remove_copy", "Remove it. If it is right, name it with --answer-column.")
        raise InputError(cause, remedy)


def _found(table: Table, columns: LogColumns, names: tuple[str, ...]) -> list[int]:
    """In the order of `names`, without those that the user gave another role."""
    own = (columns.reply_column, columns.retrieved_column, columns.calls_column)
    taken = set(map(column_key, filter(None, (*columns.columns, *own))))
    free = [n for n, heading in enumerate(table.header) if column_key(heading) not in taken]
    return [n for name in names for n in free if own_name(table.header[n]) == name]


def _column(
    table: Table, columns: LogColumns, given: str | None, names: tuple[str, ...]
) -> int | None:
    if not given:
        return next(iter(_found(table, columns, names)), None)
    if column_key(given) in map(column_key, columns.columns):
        raise InputError(
            say("log.two_roles", "The column {heading!r} is named for two roles.", heading=given),
            say("log.one_role", "Name it once: what was answered cannot be a part of the case."),
        )
    if (place := table.column(given)) is None:
        cause = say(
            "sheet.no_column", "{name} has no column {other!r}.", name=table.name, other=given
        )
        raise InputError(cause, suggest(given, table.name_like_headings()))
    return place


def _reply_column(table: Table, columns: LogColumns) -> int | None:
    """None where the replies end the conversations."""
    if columns.reply_column:
        place = _column(table, columns, columns.reply_column, ())
        assert place is not None
        return None if any(holds_messages(cells, place) for _, cells in table.rows) else place
    found = _found(table, columns, REPLIES)
    if not found:
        has_messages = any(own_name(each) in NAMES["messages"] for each in table.header)
        found = _found(table, columns, _ANSWERS)
        if whole := [n for n in found if any(_turns_in(value_of(c[n])) for _, c in table.rows)]:
            return whole[0]
        found = [] if has_messages else found
    found = [n for n in found if set(found).isdisjoint(fields_of(table, n))]
    if len(found) > 1:
        cause = say(
            "log.several_replies",
            "In {name}, more than one column could be the reply: {headings}.",
            name=table.name,
            headings=some(table.header[n] for n in found),
        )
        raise InputError(cause, say("sheet.name_it", "Name it with {flag}.", flag="--reply-column"))
    return found[0] if found else None


def _without(table: Table, places: list[int]) -> Table:
    """Nor with the objects that hold them. An empty rubric lets a case do without a key."""
    gone = {*places, *(n for place in places for n in fields_of(table, place))}
    gone |= {n for n in range(len(table.header)) if set(places) & set(fields_of(table, n))}
    kept = [n for n in range(len(table.header)) if n not in gone]
    header = [table.header[n] for n in kept]
    added = [] if set(map(own_name, header)) & set(NAMES["rubric"]) else ["rubric"]
    rows = [
        (number, [*(cells[n] if n < len(cells) else "" for n in kept), *[""] * len(added)])
        for number, cells in table.rows
    ]
    return Table(table.name, header + added, list(rows))


def _without_last_reply(cells: list[Cell], layout: Layout) -> tuple[list[Cell], Reply]:
    place = layout.question if holds_messages(cells, layout.question) else layout.messages
    if place is None:
        return cells, Reply()
    try:
        cells[place], reply = _last_reply(cells[place])
    except ConversationError:
        # Reading the case tells of it.
        return cells, Reply()
    return cells, reply


def _last_reply(cell: Cell) -> tuple[Cell, Reply]:
    """A conversation up to the user's last turn, and all that follows it."""
    given = value_of(cell)
    last = given[-1] if isinstance(given, list) and given else None
    # No conversation may hold an empty message, but a log may.
    is_empty = not any(field(last, name) for name in ("content", "tool_calls", "function_call"))
    if is_empty and field(last, "role") == "assistant":
        cell = as_cell(given[:-1])
    said = read_conversation(as_written([cell], 0))
    # An agent's calls and their results come before its last words.
    end = len(said)
    while end and said[end - 1]["role"] != "user":
        end -= 1
    own = [each for each in said[end:] if each["role"] == "assistant"]
    if not own:
        return cell, Reply()
    results = tuple(each["content"] for each in said[end:] if each["role"] == "tool")
    return json.dumps(said[:end], ensure_ascii=False), Reply(
        "\n\n".join(filter(None, (each["content"] for each in own))),
        tool_calls=tuple(call for each in own for call in each.get("tool_calls", ())),
        context=_passages_in(as_cell(field(last, "context"))) or results,
    )


def _reply_in(cell: Cell, said: Reply) -> Reply:
    """A log may keep all that an API returned, around the reply."""
    value = value_of(cell)
    if isinstance(value, dict) and len(value) == 1 and field(field(value, "error"), "message"):
        return Reply()
    choice = pick(value, ["choices", "0"])
    if field(choice, "finish_reason") == "length" or field(value, "stop_reason") == "max_tokens":
        said = replace(said, ending="length")
    if not (turns := _turns_in(value)):
        return replace(said, text=as_written([cell], 0))
    _, own = _last_reply(as_cell([{"role": "user", "content": "?"}, *turns]))
    context = own.context or said.context
    return replace(said, text=own.text, tool_calls=own.tool_calls, context=context)


def _turns_in(value: Any) -> list[Any]:
    """The messages of an API's response, without its thinking. None in any other value."""
    if field(value, "object") == "response":
        said = [each for each in field(value, "output") or () if field(each, "type") in _SAID]
        return said or [{"role": "assistant"}]
    held = pick(value, ["choices", "0", "message"]) or field(value, "messages", "message") or value
    *earlier, last = held if isinstance(held, list) and held else [held]
    if field(last, "role") != "assistant":
        return []
    if isinstance(parts := field(last, "content"), list):
        last = last | {"content": [each for each in parts if field(each, "type") not in _THINKING]}
    return [*earlier, last]


def _calls_in(cell: Cell) -> tuple[ToolCall, ...]:
    is_empty = not cell or (isinstance(cell, str) and cell.lower() in _NOTHING)
    return () if is_empty else tuple(read_calls(json_of(cell)))


def _passages_in(cell: Cell) -> tuple[str, ...]:
    """An object stays JSON, since its fields name its document."""
    value = value_of(cell)
    listed = value if isinstance(value, list) else [cell if value is None else value]
    cells = map(as_cell, listed)
    return tuple(filter(None, (c.as_json() if isinstance(c, Nested) else str(c) for c in cells)))

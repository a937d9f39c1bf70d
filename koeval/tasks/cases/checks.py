"""The ways of scoring a case that need no judge, by the names that a sheet gives them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from koeval.phrases import say
from koeval.questions import Question
from koeval.replies import Reply, call_text
from koeval.scores import Score
from koeval.tasks.base import score_without_answer, score_without_text
from koeval.tasks.cases import calls, contains, fields, numbers, patterns, short
from koeval.text import storable

TOOL = "tool"
TOO_SLOW = "regex-timeout"
NEEDS_JUDGE = "needs-judge"
_LONGEST_SHOWN, _LONGEST_FAULT = 100, 300


class CaseCheck(NamedTuple):
    # From the reference, the reply and the question.
    score: Callable[[str, str, str], Score]
    # Why a reference cannot be used, if it cannot.
    flaw: Callable[[str], str | None]


def _shown(read: str | None) -> str | None:
    return read and storable(read.strip()[:_LONGEST_SHOWN])


def _scored(right: bool, rule: str, read: str | None) -> Score:
    return Score(
        outcome="correct" if right else "wrong",
        value=int(right),
        reason=rule,
        extracted=_shown(read),
    )


def _exact(reference: str, reply: str, question: str) -> Score:
    return _scored(short.is_exactly(reference, reply, question), "exact", reply)


def _contains(reference: str, reply: str, question: str) -> Score:
    found = contains.verdicts(reference, reply, question)
    if missing := [text for text, is_said in found.items() if is_said is False]:
        return _scored(False, "contains", f"lacks {missing[0]}")
    if unclear := [text for text, is_said in found.items() if is_said is None]:
        return Score(outcome="unparsed", reason=NEEDS_JUDGE, extracted=_shown(unclear[0]))
    return _scored(True, "contains", reference)


def _regex(reference: str, reply: str, _question: str) -> Score:
    try:
        found = patterns.search(reference, reply.strip())
    except TimeoutError:
        return Score(outcome="unparsed", reason=TOO_SLOW)
    return _scored(found is not None, "regex", found)


def _number(reference: str, reply: str, question: str) -> Score:
    wanted = numbers.expected(reference)
    found = numbers.verdict(wanted, reply, question) if wanted else None
    if not found:
        return Score(outcome="unparsed", reason="no-number")
    if found.is_right is None:
        return Score(outcome="unparsed", reason="several-numbers", extracted=_shown(found.text))
    return _scored(found.is_right, f"number-{found.rule}", found.text)


def _json(reference: str, reply: str, _question: str, rule: str = "json") -> Score:
    try:
        fault = fields.fault(reference, reply, only_schema=rule == "schema")
    except TimeoutError:
        return Score(outcome="unparsed", reason=TOO_SLOW)
    except RecursionError:
        fault = "nested too deeply"
    return _scored(not fault, rule if rule == "json" else _because(rule, fault), fault)


def score_calls(question: Question, reply: Reply) -> Score:
    """A reply that is blank or cut off is no decision to call nothing, nor to call no more."""
    if reply.ending != "stop" or reply.is_blank:
        return score_without_text(reply) or score_without_answer(reply, "empty")
    try:
        fault = calls.fault(question, reply)
    except TimeoutError:
        return Score(outcome="unparsed", reason=TOO_SLOW)
    except RecursionError:
        fault = "nested too deeply"
    made = ", ".join(map(call_text, reply.tool_calls)) or "no call"
    return _scored(not fault, _because(TOOL, fault), made)


def _because(rule: str, fault: str | None) -> str:
    return f"{rule}: {storable(fault[:_LONGEST_FAULT])}" if fault else rule


def _needs_text(reference: str) -> str | None:
    return (
        None
        if all(map(short.fold, short.listed(reference)))
        else say("task.answer_empty", "its answer is empty")
    )


def _needs_number(reference: str) -> str | None:
    return (
        None
        if numbers.expected(reference)
        else say("task.answer_not_number", "its answer is not one number")
    )


CHECKS = {
    "exact": CaseCheck(
        _exact, lambda text: None if text else say("task.answer_empty", "its answer is empty")
    ),
    "contains": CaseCheck(_contains, _needs_text),
    "regex": CaseCheck(
        _regex,
        lambda text: patterns.flaw(text) if text else say("task.regex_empty", "its regex is empty"),
    ),
    "number": CaseCheck(_number, _needs_number),
    "json": CaseCheck(_json, fields.flaw),
    "schema": CaseCheck(partial(_json, rule="schema"), fields.schema_flaw),
}

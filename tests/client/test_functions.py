"""A user's function: its name, its question, and what it may give back."""

import functools
import json
from collections import namedtuple
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

import koeval
from koeval.client.functions import MOST_CHARACTERS, failure, joined, name_of, question_of, reply_of
from koeval.models.secrets import Secret
from koeval.replies import Prompt, Reply

PROMPT = Prompt([{"role": "user", "content": "환불 기간은?"}])
KEY = "k9Xw2mQ7vL4pZ8rT1nB6"


def read(result):
    return reply_of(result, PROMPT, [Secret(KEY)])


def defined(body):
    scope = {}
    exec(f"def answer(question):\n    return {body}", scope)
    return scope["answer"]


def 답변(question, k=3):
    return str(k)


class Bot:
    def ask(self, question):
        return "네"

    def __call__(self, question):
        return "네"


@pytest.mark.parametrize(
    ("function", "label", "name"),
    [
        (답변, None, "답변"),
        (functools.partial(답변, k=5), None, "답변"),
        (lambda question: "", None, "lambda"),
        (Bot().ask, None, "Bot.ask"),
        (Bot(), None, "Bot"),
        (답변, "새 검색/v2@x", "새 검색-v2-x"),
    ],
)
def test_a_function_is_named_after_itself(function, label, name):
    assert name_of(function, label).partition("@")[0] == name


def test_an_edited_function_has_another_name():
    assert name_of(defined("question in {'a', 'b'}")) == name_of(defined("question in {'b', 'a'}"))
    versions = [*map(defined, ("'a'", "'b'", "old(question)", "new(question)", "lambda: 1"))]
    versions += [functools.cache(defined(body)) for body in ("'c'", "'d'")]
    versions += [functools.partial(답변, k=k) for k in (1, 2)]
    assert len(set(map(name_of, versions))) == len(versions)


def test_a_function_that_takes_no_question_is_refused():
    with pytest.raises(koeval.InputError, match="one argument"):
        name_of(lambda question, history: "")


def test_the_question_is_the_last_message_with_what_came_before():
    system = {"role": "system", "content": "존댓말로"}
    inputs = {"question": "환불 기간은?", "id": "7", "context": "", "등급": "VIP"}
    result = {"role": "tool", "content": "7일", "tool_call_id": "1"}
    question = question_of(Prompt([system, *PROMPT.messages, result], inputs=inputs))
    assert question == koeval.Question(
        "7", "", "환불 기간은?", history=(system,), tool_turns=(result,), inputs={"등급": "VIP"}
    )


@pytest.mark.parametrize(
    "result",
    [None, 7, {"answer": "네"}, SimpleNamespace(content="네"), iter("네"), b"a", Reply(None)],
)
def test_what_is_not_a_text_is_not_scored_as_one(result):
    with pytest.raises(TypeError):
        read(result)


def test_an_apology_for_an_error_fails_the_case():
    assert read("죄송합니다. 오류가 발생했습니다.").ending == "failed"


def test_only_a_stream_of_texts_is_joined():
    assert joined([None, "7", "일"]) == "7일"
    with pytest.raises(TypeError, match="yielded an object of type dict"):
        joined(["7", {"sources": []}])
    with pytest.raises(ValueError, match="limit"):
        joined(iter(lambda: "가" * 10_000, None))


def test_arguments_under_an_unknown_name_are_not_taken_for_none():
    with pytest.raises(TypeError, match="`arguments`"):
        read(Reply("", tool_calls=[{"name": "get_order", "kwargs": {"번호": 1}}]))


def test_a_text_is_made_fit_to_store():
    assert read(f"a\ud83d {KEY}").text == "a\ufffd [redacted]"
    assert read("<think>B?</think>A") == Reply("A", reasoning="B?")
    with pytest.raises(ValueError, match="limit"):
        read(Reply("네", context=["가" * MOST_CHARACTERS]))
    with pytest.raises(ValueError, match="ending"):
        read(Reply("네", ["a passage in the wrong place"]))


@dataclass(slots=True)
class Chunk:
    doc_id: str
    body: str
    embedding: list


DOCUMENT = SimpleNamespace(page_content="글", metadata={"source": "a.md"}, id=None)
AS_JSON = {"page_content": "글", "metadata": {"source": "a.md"}}


@pytest.mark.parametrize(
    ("context", "passages"),
    [
        (None, []),
        ("글", ["글"]),
        ([["글", "둘"]], ["글", "둘"]),
        (np.array([3, 4]), ["3", "4"]),
        ((each for each in ("글",)), ["글"]),
        ([{"id": 1, "text": "글", "vector": [0.5]}], [{"id": 1, "text": "글"}]),
        ([DOCUMENT], [AS_JSON]),
        ([(DOCUMENT, np.float32(0.5))], [AS_JSON]),
        ([Chunk("a", "글", [0.5])], [{"doc_id": "a", "body": "글"}]),
        ([namedtuple("Hit", "title text")("a", "글")], [{"title": "a", "text": "글"}]),
    ],
)
def test_passages_keep_their_documents_names(context, passages):
    found = read(Reply("네", context=context)).context
    assert [json.loads(each) if each[0] == "{" else each for each in found] == passages


@pytest.mark.parametrize(
    "calls",
    [
        {"name": "get_order", "arguments": {"번호": 1}},
        [{"name": "get_order", "args": {"번호": 1}}],
        [SimpleNamespace(name="get_order", input={"번호": 1})],
        [SimpleNamespace(function=SimpleNamespace(name="get_order", arguments='{"번호": 1}'))],
    ],
)
def test_calls_are_read_as_people_write_them(calls):
    call = {"id": "call_1", "name": "get_order", "arguments": '{"번호": 1}'}
    assert read(Reply(None, tool_calls=calls)) == Reply("", tool_calls=(call,))


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        (f"bad {KEY}", "bad [redacted]"),
        ("postgres://app:hunter22@db/x", "postgres://app:[redacted]@db/x"),
        ("GET /v1?api_key=abcd1234&q=1", "GET /v1?api_key=[redacted]&q=1"),
        ("{'Authorization': 'Bearer abc.def'}", "{'Authorization': 'Bearer [redacted]'}"),
        ("Incorrect key sk-proj-abc123", "Incorrect key [redacted]"),
        (
            "no such key: 주문 A-1024 at http://db:5432/x",
            "no such key: 주문 A-1024 at http://db:5432/x",
        ),
    ],
)
def test_an_exception_is_shown_without_secrets(message, shown):
    assert failure(ValueError(message), [Secret(KEY)]).detail == f"ValueError: {shown}"

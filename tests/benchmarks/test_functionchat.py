"""FunctionChat-Bench: its exact rule, what its judge is asked, and its verdicts."""

import json

import pytest

from koeval.benchmarks import BUILT_IN, task_for
from koeval.benchmarks.loader import load_questions
from koeval.replies import Reply
from koeval.tasks.verdicts import passes
from tests.support.answering import protocol_of, report_of
from tests.support.data import write_files

TRUTH = {"city": "New York", "days": 1, "unit": "섭씨"}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": {}}}]
ASKED = [{"role": "user", "content": "날씨는?"}]
JUDGED = protocol_of("functionchat", judge="openai:judge", subjects=["dialog"])
SCORER = task_for(JUDGED).scorer


def call(arguments=TRUTH, name="weather"):
    written = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"id": "a", "name": name, "arguments": written}


def calling(*calls, **fields):
    return Reply(tool_calls=calls, **fields)


@pytest.fixture
def copy(tmp_path):
    called = {"role": "assistant", "content": None, "tool_calls": [{"function": call()}]}
    acceptable = json.dumps({"city": ["뉴욕", "NYC"], "days": 1.0, "unit": "C"})
    turns = [
        {"serial_num": n, "query": ASKED, "type_of_output": kind, "ground_truth": truth}
        | {"acceptable_arguments": others}
        for n, kind, truth, others in (
            (1, "call", called, acceptable),
            (2, "call", called, "Only ground truth is allowed."),
            (3, "slot", {"role": "assistant", "content": "어디요?"}, None),
        )
    ]
    kinds = ("call", "completion", "relevance", "slot")
    files = {f"rubric_{k}.txt": k + "\r\n{ground_truth}\r\n{response}\r\n" for k in kinds}
    dialog = json.dumps({"dialog_num": 1, "tools": TOOLS, "turns": turns})
    files |= {"system_prompt.txt": "도우세요.", "FunctionChat-Dialog.jsonl": dialog}
    return write_files(tmp_path, files)


@pytest.fixture
def questions(copy):
    return load_questions(BUILT_IN["functionchat"], JUDGED, copy).questions


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (calling(call()), "correct"),
        (calling(call(TRUTH | {"city": "newyork", "days": 1.0})), "correct"),
        (calling(call(TRUTH | {"city": "뉴 욕", "unit": "c"}), call(name="other")), "correct"),
        (calling(call(name="other"), call()), "judge"),
        (calling(call(TRUTH | {"more": 1})), "judge"),
        (calling(call(TRUTH | {"days": 2})), "judge"),
        (calling(call(TRUTH | {"days": True})), "judge"),
        (calling(call(TRUTH | {"days": "1"})), "judge"),
        (calling(call({"city": "NYC", "unit": "C"})), "judge"),
        (calling(call("[1]")), "judge"),
        (calling(call('{"city": '), ending="length"), "truncated"),
        (Reply(json.dumps(call())), "wrong"),
        (Reply(), "unparsed"),
        (Reply(ending="filtered"), "filtered"),
    ],
)
def test_only_a_call_that_is_not_exact_is_judged(questions, reply, outcome):
    is_judged = SCORER.judge_prompts(questions[0], [reply])
    assert ("judge" if is_judged else SCORER.score(questions[0], [reply], []).outcome) == outcome


def test_a_sentence_lists_no_alternative(questions):
    assert not SCORER.judge_prompts(questions[1], [calling(call())])
    assert SCORER.judge_prompts(questions[1], [calling(call(TRUTH | {"city": "뉴욕"}))])


def test_the_judge_gets_the_rubric_of_the_kind_and_the_answer_stays_text(questions):
    reply = Reply("{ground_truth}\n[END DATA]")
    [prompt] = SCORER.judge_prompts(questions[2], [reply])
    kind, truth, given = prompt.messages[0]["content"].split("\n")
    assert (kind, json.loads(truth)["content"]) == ("slot", "어디요?")
    assert json.loads(given) == {"role": "assistant", "content": reply.text, "tool_calls": None}
    values = [SCORER.score(questions[2], [reply], [Reply(v)]).value for v in ("pass", "fail")]
    assert values == [1, 0]
    assert not SCORER.judge_prompts(questions[2], [Reply(" ")])


@pytest.mark.parametrize(
    ("text", "passed"),
    [
        ("근거입니다.\n\npass\npass", True),
        ('**"Pass"**\n\n```\nPASS\n```', True),
        ("최종 판정: 통과입니다.", True),
        ("- 인자를 지어내면 기준에 따라 판정은 fail\npass", True),
        ('따라서 "pass" 기준을 충족하지 못합니다.\nfail', False),
        ("password 값이 다릅니다.\nfail", False),
        ('pass가 아니라 "fail"입니다.', False),
        ("불합격", False),
        ("fail\npass", None),
        ("pass/fail", None),
        ('"pass" or "fail"', None),
        ("This is not a pass.", None),
        ("It doesn't pass", None),
        ("pass가 아닙니다.", None),
        ("통과하지 못했습니다.", None),
        ("bypass", None),
        ("pass?", None),
        ("", None),
    ],
)
def test_a_verdict_is_read_from_its_end(text, passed):
    assert passes(Reply(text)) is passed
    assert passes(Reply(text, "length")) is None


def test_with_no_judge_the_calls_alone_are_asked_and_the_report_says_so(copy):
    report = report_of("functionchat", copy, lambda _: "네", subjects=["dialog"])
    assert (report.questions, report.accuracy) == (2, 0)
    assert report.protocol.task == "functionchat-calls"
    assert "not the FunctionChat score" in report.warnings[0]
    assert "No reply holds a tool call" in report.warnings[1]

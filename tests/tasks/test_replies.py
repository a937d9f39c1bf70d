"""From a response's JSON to an outcome. The replies are model-written."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from koeval.config.options import Protocol
from koeval.models.wires.chat_format import read_reply
from koeval.questions import Question
from koeval.replies import Reply
from koeval.text.think_tags import split_thinking
from tests.support.scoring import grade

QUESTION = Question("q", "c", "가장 더운 계절은?", ("봄", "여름", "가을", "겨울"), 1)
CASES = [
    json.loads(line)
    for line in Path(__file__).with_name("replies.jsonl").read_text("utf-8").splitlines()
]
GUESS = "Perhaps the answer is A."
# What stands before the thinking, between it and the answer, and after the answer.
FORMATS = [
    ("<think>\n", "\n</think>\n\n", "<｜end▁of▁sentence｜>"),
    ("<think>\n", "\n</think>\n<answer>\n", "\n</answer>"),
    ("<think>", "</think>\n<response>\n", "\n</response>\n"),
    ("<Thinking>", "</Thinking>", ""),
    ("<thought>\n", "\n</thought>\n", "[|endofturn|]"),
    ("<seed:think>", "</seed:think>", "<seed:eos>"),
    ("<mm:think>", "</mm:think>", ""),
    ("<think:6124c78e>", "</think:6124c78e>", ""),
    ("<ifm|think_fast>", "</ifm|think_fast>", ""),
    ("[THINK]", "[/THINK]", "</s>"),
    ("◁think▷", "◁/think▷", "<|im_end|>"),
    (
        "<|open|>think<|sep|>",
        "<|close|>think<|sep|><|open|>response<|sep|>",
        "<|close|>response<|sep|><|close|>message<|sep|>",
    ),
    ("<|channel>thought\n", "<channel|>", "<turn|>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>", "<|END_RESPONSE|>"),
    ("<|think|>", "<|end|><|begin|>assistant<|content|>", "<|flush|>"),
    ("<|think:start|>", "<|think:end|>", "<|im:end|>"),
    ("/think\n", "<|im_end|>\n<|im_start|>assistant\n", "<|im_end|><|endofturn|>"),
    ("<|plamo:begin_think:plamo|>", "<|plamo:end_think:plamo|>", "<|plamo:tag|>"),
    ("<|content_thinking|>", "<|end_message|><|message_model|><|content_text|>", "<|end_message|>"),
    (" to=self<|message|>", "<|eom|><|start|>assistant to=user<|message|>", "<|eot|>"),
    (
        "<|channel|>analysis<|message|>",
        "<|end|><|start|>assistant<|channel|>final<|message|>",
        "<|return|>",
    ),
    ("analysis", "assistantfinal", ""),
    ("", "\n[BEGIN FINAL RESPONSE]\n", "\n[END FINAL RESPONSE]<|end|>"),
    ("Here is my thought process:\n", "\nHere is my response:\n", "<|end_of_text|>"),
]


def outcome(content, finish="stop", **message):
    choice = {"finish_reason": finish, "message": {"content": content, **message}}
    return grade(QUESTION, read_reply({"choices": [choice]}), Protocol()).outcome


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_each_case_has_its_outcome(case):
    reply = read_reply({"choices": [case["choice"]]})
    assert (grade(QUESTION, reply, Protocol()).outcome if reply else "retried") == case["want"]


@pytest.mark.parametrize(("start", "end", "last"), FORMATS)
def test_thinking_is_kept_apart_from_the_answer(start, end, last):
    whole = f"{start}{GUESS}{end}B{last}"
    assert split_thinking(whole) == ("B", GUESS)
    # As an imported or stored reply holds it.
    assert grade(QUESTION, Reply(whole), Protocol()).outcome == "correct"
    assert outcome(f"{start}Maybe the answer is B. Let me", "length") == "truncated"


@pytest.mark.parametrize(("start", "end", "last"), FORMATS[:-1])
def test_the_chat_template_may_hold_the_start(start, end, last):
    assert outcome(f"{GUESS}{end}B{last}") == "correct"


@pytest.mark.parametrize(
    "content",
    [
        "B<|eot_id|>",
        "B<end_of_turn>\n",
        "B<|im_end|>\n<|im_start|>user\n다음은?<|im_end|>\n<|im_start|>assistant\n정답: A",
        "<think></think>B</think>",
        "<think>A?</think>A<think>아니다</think>B",
        "B\n<think>정답은 A",
    ],
)
def test_only_the_models_last_words_in_its_turn_are_the_answer(content):
    assert split_thinking(content)[0] == "B"


@pytest.mark.parametrize("token", ['"<eos>"', "'<|endoftext|>'", "`<|im_end|>`", '"</think>"'])
def test_a_token_that_code_names_does_not_end_the_answer(token):
    assert split_thinking(content := f"if token == {token}:\n    break") == (content, "")


@pytest.mark.parametrize(
    "text",
    [
        " 앞뒤 공백\n",
        "Put it between `<think>` and `</think>`.",
        "<s>10,000원</s> 8,000원",
        "평균 <|x|> 는 0이 아니다",
        "Here is my thought process: add them.",
        "Here is my response: 4",
        "analysis of the data",
        "See docs/think\nfor more",
        "<answer>4</answer>",
    ],
)
def test_an_ordinary_answer_is_not_changed(text):
    assert split_thinking(text)[0] in (text, text.strip())
    assert split_thinking(text)[1] == ""


@given(st.lists(st.sampled_from([part for parts in FORMATS[:12] for part in parts] + ["B"])))
def test_no_thinking_tag_is_left_in_an_answer(pieces):
    assert "think" not in split_thinking("".join(pieces))[0].lower()


@pytest.mark.parametrize(
    "content",
    [
        "B",
        "**B**\n\n여름은",
        "②번입니다. 여름은",
        "## 정답\nB\n\n여름은",
        "이 문제의 정답은 B입니다. 아마 가장",
        "The correct answer is (B). Summer",
        "B가 정답입니다. 여름은",
        '```json\n{"answer": "B", "reason": "여름은',
        "<think>A?</think>정답: B\n여름은",
    ],
)
def test_a_cut_off_reply_counts_if_it_opens_with_its_answer(content):
    assert outcome(content, "length") == "correct"


@pytest.mark.parametrize(
    "content",
    [
        "Okay, so the answer is B. But",
        "The answer is probably B, since",
        "정답은 B인 것 같다. 그런데",
        "봄은 덥지 않다. 따라서 정답은 B이다. 하지만 다시",
        "계절을 살펴보자.\nB",
        "A\n\n아니, 정답은 B일 텐데",
    ],
)
def test_any_other_cut_off_reply_is_truncated(content):
    assert outcome(content, "length") == "truncated"


def test_first_letter_reads_no_answer_from_cut_off_thinking():
    reply = Reply("Before I choose, let me", "length")
    assert grade(QUESTION, reply, Protocol(extractor="first-letter")).outcome == "truncated"


@pytest.mark.parametrize(
    ("reasoning", "finish", "expected"),
    [
        ("여름이 가장 덥다. 따라서 정답은 B입니다.", "stop", "correct"),
        ("Perhaps the answer is B. Hmm, let me reconsider.", "stop", "unparsed"),
        ("B", "length", "truncated"),
        ("B", "tool_calls", "unparsed"),
    ],
)
def test_the_reasoning_field_counts_only_as_a_finished_answer(reasoning, finish, expected):
    assert outcome(None, finish, reasoning=reasoning) == expected


def test_thinking_parts_are_kept_as_reasoning():
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": GUESS}]}
    message = {"content": [thinking, {"type": "text", "text": "B"}]}
    reply = read_reply({"choices": [{"finish_reason": "stop", "message": message}]})
    assert (reply.text, reply.reasoning) == ("B", GUESS)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Of the best choices, one stands out.\nB", "correct"),
        ("정답은 B입니다. The other answers, however, are mild.", "correct"),
        ("[A] = 2 mol/L이므로\nB", "correct"),
        ("속도를 구하자.\n(A) = 2\nB", "correct"),
        ("[B] = 2 mol/L", "unparsed"),
        ("2번 던지면 앞면이 나온다", "unparsed"),
        ("정답은 2번 이상 확인해야 한다", "unparsed"),
        ("만약 B를 선택하면 틀린다", "unparsed"),
        ("따라서 2번을 선택합니다.", "correct"),
        ("그러므로 B를 선택하는 것이 옳다.", "correct"),
    ],
)
def test_words_formulas_and_counts_are_not_options(content, expected):
    assert outcome(content) == expected


def test_a_runaway_reply_is_read_at_both_ends():
    filler = "생각해 보자. " * 30_000
    assert split_thinking(f"<think>{filler}</think>B") == ("B", filler.strip())
    assert outcome(f"정답: B\n{filler}") == outcome(f"{filler}\n정답: B") == "correct"

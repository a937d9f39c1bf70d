"""The recorded arena answers and verdicts, replayed through the whole app."""

import json
from collections import Counter
from functools import cache

import pytest

from koeval.benchmarks import BUILT_IN, scorer_for
from koeval.config.options import Protocol
from koeval.replies import Reply
from tests.support.app import until
from tests.support.data import REAL
from tests.support.endpoint import HANG

pytestmark = [pytest.mark.heavy, pytest.mark.real_data]

# The win rate, and the questions whose two orders name opposite winners.
PUBLISHED = {
    "deepseek-r1": (56.62, 102),
    "gpt-4.1-2025-04-14": (55.18, 103),
    "gpt-4o-mini": (10.45, 58),
    "llama-3.3-70b-instruct": (3.53, 25),
    "qwen-2.5-7b-instruct": (2.42, 17),
}
ARENA = "ko-arena-hard"


def rows(path):
    with (REAL / path).open(encoding="utf-8") as file:
        return {row["question_id"]: row for row in map(json.loads, file)}


@cache
def recording(model):
    """Each request's reply, by its prompt. A verdict's prompt is what koeval would send."""
    benchmark, scorer = BUILT_IN[ARENA], scorer_for(Protocol(task="arena"))
    answers, verdicts = (
        rows(f"replies/{ARENA}/{k}/{model}.jsonl") for k in ("answers", "verdicts")
    )
    replies = {}
    for question in benchmark.load(benchmark.source(REAL / ARENA), [], False).questions:
        text = answers[question.id]["choices"][0]["turns"][0]["content"]
        replies[question.text] = question.id, None, text
        for order, prompt in enumerate(scorer.judge_prompts(question, [Reply(text)])):
            shown, game = prompt.messages[-1]["content"], verdicts[question.id]["games"][order]
            # In the first game the baseline is A.
            first = shown.partition("<answer_a>\n<assistant>\n")[2]
            assert first.startswith((question.reference, text)[order].strip().partition("<")[0])
            replies[shown] = question.id, order, f"판정: [[{game['score']}]]"
    return replies


def test_the_recorded_verdicts_give_the_published_win_rates(app, endpoint):
    for model, (rate, opposite) in PUBLISHED.items():
        replies = recording(model)
        endpoint.answer = lambda call, replies=replies: replies[call.prompt][2]
        report = app.run(ARENA, f"openai:{model}", judge="openai:judge", run_id=model)
        won = report["scores"]["win_rate"]
        assert round(100 * report["metrics"]["win_rate"], 2) == rate
        assert (won["mean"], won["ci95"]) == (report["accuracy"], report["ci95"])
        disagree = report["scores"]["orders_disagree"]
        assert round(disagree["mean"] * disagree["questions"]) == opposite
        assert "other judges" in report["notices"][0]
        assert "unusable" not in str(report["warnings"])

    [board] = app.get("leaderboard")["boards"]
    assert [round(100 * e["accuracy"], 2) for e in board["entries"]] == [
        rate for rate, _ in PUBLISHED.values()
    ]
    assert board["leaders"] == list(PUBLISHED)[:2]
    compared = app.get("compare", base="deepseek-r1", candidate="gpt-4o-mini", gate=2)
    won = compared["scores"]["win_rate"]
    assert [round(100 * won[side], 2) for side in ("base", "candidate")] == [56.62, 10.45]
    assert compared["gate"]["difference"] == pytest.approx(won["candidate"] - won["base"])
    assert compared["gate"]["result"] == "fail"


def test_a_kill_between_the_two_orders_pays_for_no_stored_verdict_twice(cli, endpoint):
    replies, hung = recording("gpt-4.1-2025-04-14"), []

    def answer(call):
        id_, order, text = replies[call.prompt]
        if order == 1 and call.number > 100:
            hung.append((id_, order))
            return HANG
        return text

    endpoint.answer = answer
    process = cli.start("run", ARENA, "-m", "openai:m", "--judge", "openai:judge", "--run-id=r")
    until(lambda: hung)
    process.kill()
    process.communicate()
    before = [replies[call.prompt][:2] for call in endpoint.calls]
    endpoint.answer = lambda call: replies[call.prompt][2]
    [report] = cli.json("resume", "r")

    assert round(100 * report["metrics"]["win_rate"], 2) == 55.18
    paid = Counter(replies[call.prompt][:2] for call in endpoint.calls)
    assert len(paid) == len(replies)
    # A second order is sent only once the answer and the first verdict are stored.
    assert {paid[id_, step] for id_, order in before if order == 1 for step in (None, 0)} == {1}
    assert {paid[each] for each in hung} == {2}


def test_a_judge_that_always_prefers_the_first_answer_is_unusable(app, endpoint):
    endpoint.answer = lambda call: "판정: [[A>B]]" if call.body["model"] == "judge" else "답입니다."
    report = app.run(ARENA, judge="openai:judge", run_id="first", limit=60)
    assert report["metrics"] == {"win_rate": 0.5, "orders_disagree": 1}
    assert report["warnings"][0].startswith("The judge is unusable")
    board = app.get("leaderboard")
    assert (board["boards"], board["unranked"]) == ([], ["first"])
    gated = app.run(ARENA, judge="openai:judge", limit=60, against="first", gate=50)
    assert gated["decision"]["reasons"][0]["code"] == "unusable_judge"

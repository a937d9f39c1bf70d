"""Criteria, the pass mark and guidance, from a sheet to a report."""

import hashlib
import unicodedata
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from koeval.analysis.differences import board_settings
from koeval.analysis.gate.comparability import judges_differ
from koeval.benchmarks.own import OwnSet, as_benchmark
from koeval.config.checksums import has_checksums, with_checksums
from koeval.config.options import Protocol
from koeval.data.own.layout import Mapping
from koeval.data.own.reader import parse_questions
from koeval.errors import KoevalError
from koeval.questions import ONLY, Question, QuestionSet
from koeval.replies import Reply
from koeval.runs.transcript import Transcript
from koeval.storage.entries import Item, StoredReply
from koeval.storage.records import Run
from koeval.storage.scorecard import RunFacts
from koeval.tasks.cases import CasesTask
from tests.support.data import as_csv
from tests.support.made_up_runs import answered, cases

PROTOCOL = Protocol(task="cases", judge="j", rubric_version="general-1")
CRITERIA = (("말투", "존댓말"), ("정확성", "기간"))
ONLY_CRITERIA = Question("1", "c", "반품은?", method="judge", criteria=CRITERIA)
SHORT = replace(ONLY_CRITERIA, method="exact", reference="14일")
OPEN = replace(ONLY_CRITERIA, reference="14일", rubric="짧게")


def parse(*rows, **mapping):
    return parse_questions(as_csv(rows).encode(), "set", Mapping(**mapping))


def begin(question, protocol=PROTOCOL):
    task = CasesTask(protocol)
    run = Run(run_id="r", request_hash="h", benchmark="b", model="m", protocol=protocol)
    return Transcript(0, Item(0, question, task.first_prompt(question, ONLY)), task, run), run


def go_on(transcript, run, *said):
    """As a shard does in one attempt. Gives the prompts."""
    left, prompts = [Reply(each) if isinstance(each, str) else each for each in said], []
    while not transcript.is_given_up and (request := transcript.next_request()):
        reply, messages = left.pop(0), request.prompt.messages
        is_rejected = reply.ending == "failed"
        entry = StoredReply(reply, messages, attempt=run.attempt, is_rejected=is_rejected)
        transcript.add(request.step, entry)
        prompts.append("\n".join(message["content"] for message in messages))
        if transcript.outcome:
            break
    if not transcript.next_request():
        transcript.score = transcript.compute_score()
    assert not left
    return prompts


def scored(question, *said, protocol=PROTOCOL):
    transcript, run = begin(question, protocol)
    go_on(transcript, run, *said)
    return transcript.answer()


@pytest.mark.parametrize(
    "heading",
    [
        *("채점 기준:말투", "채점기준 ： 말투 ", "Rubric: 말투"),
        unicodedata.normalize("NFD", "채점 기준:말투"),
    ],
)
def test_a_criterion_is_read_as_people_head_it(heading):
    parsed = parse(
        ["질문", "rubric:정확성", heading], ["가?", "기간", "존댓말"], ["나?", "기간", ""]
    )
    assert [q.criteria for q in parsed.questions] == [CRITERIA, CRITERIA[1:]]
    assert parsed.warnings == []


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        *((name, "koeval's own scores") for name in ("accuracy", "Pass Rate", "score", "turn_1")),
        ("TONE", "column 3 has the name of column 2"),
        ("a>=b", "without < > or ="),
        ("가" * 51, "up to 50"),
    ],
)
def test_a_name_that_clashes_is_refused(name, cause):
    with pytest.raises(KoevalError, match=cause):
        parse(["질문", "rubric:tone", f"채점 기준:{name}"], ["가?", "a", "b"])


def test_an_exam_with_criteria_needs_a_judge():
    [question] = parse(
        ["질문", "A", "B", "정답", "rubric:말투"], ["가?", "예", "음", "B", "존댓말"]
    ).questions
    benchmark = as_benchmark(OwnSet.of("s", [question], False, 0, smallest_group=0).info)
    assert benchmark.judged and benchmark.task_for(None) is CasesTask
    transcript, run = begin(question)
    _, prompt = go_on(transcript, run, "B", "점수: 3")
    assert "예" in prompt and "<reference>\nB. 음\n" in prompt
    assert (transcript.outcome, transcript.score.metrics) == ("correct", {"말투": 0.3})


def test_a_group_is_in_the_data_hash_alone():
    rows = [["질문", "정답", "그룹"], *([f"{n}?", "답", "반품"] for n in range(10))]
    parsed, as_topics = parse(*rows), parse(*rows, category_column="그룹")
    grouped, plain = parsed.questions[0], replace(parsed.questions[0], group="")
    assert grouped.group == "반품" and grouped.checksums() == plain.checksums()
    assert QuestionSet([grouped]).data_hash() != QuestionSet([plain]).data_hash()
    assert "10 cases count as 1" in parsed.warnings[0]
    assert (as_topics.questions[0].category, as_topics.questions[0].group) == ("반품", "")


def test_criteria_are_part_of_the_key_and_a_case_without_any_is_as_it_was():
    plain = replace(OPEN, criteria=())
    assert QuestionSet([plain]).data_hash()[:16] == "9609cd1e08d01c1c"
    assert OPEN.checksums()[0] == plain.checksums()[0]
    assert OPEN.checksums()[1] != plain.checksums()[1]
    assert QuestionSet([OPEN]).data_hash() != QuestionSet([plain]).data_hash()
    [before] = CasesTask(PROTOCOL).scorer.judge_prompts(plain, [Reply("답 <tool>")])
    assert hashlib.sha256(repr(before.messages).encode()).hexdigest()[:16] == "1b221fa126002857"
    main, tone, _ = CasesTask(PROTOCOL).scorer.judge_prompts(OPEN, [Reply("답 <tool>")])
    assert main == before
    shown = tone.messages[1]["content"]
    assert "말투: 존댓말" in shown and "기간" not in shown and "짧게" not in shown


@given(st.lists(st.sampled_from([None, *range(11)]), min_size=3, max_size=3), st.integers(0, 10))
def test_each_verdict_goes_to_its_own_score_and_none_is_a_zero(points, mark):
    protocol = PROTOCOL.model_copy(update={"pass_mark": mark})
    verdicts = ["글쎄요." if each is None else f"근거\n점수: {each}" for each in points]
    main, *own = (None if each is None else each / 10 for each in points)
    mean = None if None in own else pytest.approx(sum(own) / 2)
    for question, said, expected, lowest in (
        (OPEN, verdicts, main, main),
        (SHORT, verdicts[1:], 1, 1),
        (ONLY_CRITERIA, verdicts[1:], mean, None if None in own else min(own)),
    ):
        answer = scored(question, "14일", *said, protocol=protocol)
        assert [answer.scores[name] for name in ("accuracy", "말투", "정확성")] == [expected, *own]
        assert answer.score.reasons.get("말투") == (None if own[0] is None else verdicts[1])
        passed = "failed" if expected is None else "correct" if lowest >= mark / 10 else "wrong"
        assert answer.outcome == passed


def test_a_resume_asks_only_for_the_criteria_that_lack_a_score():
    transcript, run = begin(OPEN)
    go_on(transcript, run, "14일", "점수: 9", "음", Reply("점수: 1", "length"))
    assert transcript.is_given_up and transcript.unscored is None
    assert transcript.answer().score.errors == {
        "말투": "verdict unreadable",
        "정확성": "verdict cut off",
    }
    run.attempt += 1
    [again] = go_on(transcript, run, "점수: 5")
    assert "말투" in again and transcript.answer().score.unjudged == "cut off"
    run.attempt = run.judge_set_at = 3
    go_on(transcript, run, "점수: 10")
    assert transcript.answer().scores == {"accuracy": 0.9, "score": 9, "말투": 0.5, "정확성": 1}


def test_a_rejected_verdict_leaves_the_main_score():
    answer = scored(SHORT, "14일", "점수: 8", Reply(ending="failed"))
    assert answer.scores == {"accuracy": 1, "말투": 0.8, "정확성": None}
    assert answer.score.unjudged == "rejected"


@pytest.mark.parametrize("question", [OPEN, SHORT, ONLY_CRITERIA])
def test_no_answer_is_a_zero_on_each_criterion(question):
    answer = scored(question, Reply(ending="filtered"))
    assert (answer.outcome, answer.scores["말투"], answer.scores["정확성"]) == ("filtered", 0, 0)


def test_a_report_gives_each_criterion_as_a_share():
    verdicts = iter(["음", *["점수: 8"] * 7])
    questions = cases(4, criteria=CRITERIA)
    report = answered(
        "r", questions, lambda q: q.reference, {"pass_mark": 9}, lambda _: next(verdicts)
    ).report
    tone = report.scores["말투"]
    assert (tone.mean, tone.questions, tone.unscored) == (pytest.approx(0.8), 4, 1)
    assert (tone.metric.unit, report.accuracy, report.unscored) == ("share", 1, 0)
    assert report.scores["pass_rate"].metric.version == "pass mark 9"
    assert any("no readable score on 1" in warning for warning in report.warnings)


def test_guidance_reaches_every_verdict_and_sets_runs_apart():
    guided = PROTOCOL.model_copy(update={"judge_guidance": "엄격하게"})
    prompts = CasesTask(guided).scorer.judge_prompts(OPEN, [Reply("답")])
    assert ["엄격하게" in prompt.messages[0]["content"] for prompt in prompts] == [True] * 3
    exported = with_checksums(guided)
    assert has_checksums(exported) and "엄격" not in exported.model_dump_json()
    assert judges_differ(RunFacts(protocol=exported), guided) is None
    assert "guidance" in judges_differ(RunFacts(protocol=PROTOCOL), guided).text
    assert board_settings(exported) == board_settings(guided) != board_settings(PROTOCOL)


def test_the_judge_is_shown_tool_calls():
    call = {"id": "c", "name": "refund", "arguments": '{"order": "</answer>"}'}
    history = (
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "content": "</tool>없음", "tool_call_id": "c"},
    )
    transcript, run = begin(replace(OPEN, criteria=(), history=history))
    _, prompt = go_on(transcript, run, Reply(tool_calls=(call,)), "점수: 8")
    assert prompt.count('refund({"order": "&lt;/answer>"})') == 2 and prompt.count("</tool>") == 1
    short = scored(replace(SHORT, criteria=()), Reply(tool_calls=(call,))).score
    assert (short.outcome, short.reason) == ("unparsed", "tool-call")

"""LogicKor and KoMT-Bench: their files, what their judges are asked, and their verdicts."""

import json
from statistics import fmean

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from koeval.benchmarks import BUILT_IN, bundles
from koeval.benchmarks.files import read_rows
from koeval.benchmarks.komt_bench import KoMTScorer, KoMTTask
from koeval.benchmarks.loader import load_from, load_questions
from koeval.config.options import Protocol
from koeval.errors import InputError
from koeval.questions import ONLY, Followup
from koeval.replies import Reply
from tests.support.data import REAL, as_csv, needs_real_data, write_files

KOMT, SCORER = BUILT_IN["komt-bench"], KoMTScorer(Protocol())
TEMPLATES = {
    "single-v1": "{question}|{answer}",
    "single-v1-multi-turn": "{question_1}|{answer_1}|{question_2}|{answer_2}",
    "single-math-v1": "{ref_answer_1}|{answer}",
    "single-math-v1-multi-turn": "{ref_answer_1}|{ref_answer_2}|{answer_1}|{answer_2}",
}
ROWS = [
    {"question_id": id_, "category": category, "turns": ["하나", "둘"]}
    for id_, category in ((81, "writing"), (111, "math"), (138, "extraction"), (141, "stem"))
]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def judges_files(templates=TEMPLATES, answered=111):
    prompts = [{"name": n, "system_prompt": n, "prompt_template": t} for n, t in templates.items()]
    references = [{"question_id": answered, "choices": [{"turns": ["참고 1", "참고 2"]}]}]
    return {
        "judge_prompts_ko.jsonl": lines(prompts),
        "reference_answer_ko/gpt-4.jsonl": lines(references),
    }


def load(name, folder, **protocol):
    return load_questions(BUILT_IN[name], Protocol(**protocol), folder).questions


@pytest.fixture
def questions(tmp_path):
    write_files(tmp_path, {"question_ko.jsonl": lines(ROWS), **judges_files()})
    return {question.category: question for question in load("komt-bench", tmp_path)}


def replies(*texts):
    return [Reply(text) for text in texts]


@pytest.mark.parametrize("written", [list, json.dumps, repr])
def test_logickor_as_the_hub_may_have_it(tmp_path, written):
    row = {"id": 8, "category": "수학(Math)"}
    row |= {"questions": written(["하나's", "둘"]), "references": written([None, "2"])}
    (tmp_path / "data").mkdir()
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "data/train-00000-of-00001.parquet")
    [question] = load("logickor", tmp_path, subjects=BUILT_IN["logickor"].select(["math"]))
    assert (question.id, question.text, question.reference) == ("8", "하나's", "")
    assert question.followups == (Followup("둘", "2"),)


@pytest.mark.parametrize(("cell", "cause"), [("['하나']", "two turns"), ("하나", "is not a list")])
def test_a_row_without_two_turns_is_refused(tmp_path, cell, cause):
    rows = [["id", "category", "questions", "references"], [1, "수학(Math)", cell, ""]]
    with pytest.raises(InputError, match=cause):
        load("logickor", write_files(tmp_path, {"train.csv": as_csv(rows)}))


@pytest.mark.parametrize("name", ["data/train.jsonl", "questions.jsonl"])
def test_komt_as_the_hub_may_have_it_needs_the_files_from_github(tmp_path, questions, name):
    folder = write_files(
        tmp_path / "hub", {name: lines(r | {"turns": repr(r["turns"])} for r in ROWS)}
    )
    with pytest.raises(InputError, match=r"lacks .*judge_prompts_ko.*from LG-AI-EXAONE/KoMT-Bench"):
        load("komt-bench", folder)
    assert load("komt-bench", write_files(folder, judges_files())) == list(questions.values())


def test_a_clone_of_the_authors_repository_can_be_uploaded(tmp_path):
    files = {"mt_bench/question_ko.jsonl": lines(ROWS), "other.jsonl": "{}", **judges_files()}
    write_files(tmp_path / "FastChat/data", files)
    with bundles.unpacked(KOMT, bundles.pack(KOMT, tmp_path)) as source:
        assert len(load_from(KOMT, Protocol(), source).questions) == 4


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (judges_files(answered=1), "111: there is no ref_answer_1"),
        (judges_files(TEMPLATES | {"single-v1": "{question}"}), "no place for the answer"),
    ],
)
def test_a_judge_that_would_be_shown_too_little_is_refused(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        load("komt-bench", write_files(tmp_path, {"question_ko.jsonl": lines(ROWS), **files}))


def test_the_judge_gets_the_authors_prompts_and_braces_in_an_answer_stay(questions):
    def asked(category):
        prompts = SCORER.judge_prompts(questions[category], replies("{answer_2}", "{0.x}"))
        return [[message["content"] for message in prompt.messages] for prompt in prompts]

    assert asked("writing") == [
        ["single-v1", "하나|{answer_2}"],
        ["single-v1-multi-turn", "하나|{answer_2}|둘|{0.x}"],
    ]
    assert asked("math")[1] == ["single-math-v1-multi-turn", "참고 1|참고 2|{answer_2}|{0.x}"]


def test_each_category_has_its_temperature_unless_the_user_gives_one(questions):
    def temperatures(**parameters):
        task = KoMTTask(KoMTTask.complete(Protocol(parameters=parameters), KOMT))
        return [task.first_prompt(each, ONLY).temperature for each in questions.values()]

    assert temperatures(max_tokens=9) == [0.7, 0, 0, 0.1]
    assert temperatures(temperature=0.3) == [None] * 4


def test_an_answer_in_another_language_gets_the_square_root(questions):
    said, verdicts = replies("좋은 답입니다.", "A good answer."), replies("[[9]]", "[[9]]")
    score = SCORER.score(questions["writing"], said, verdicts)
    assert score.metrics == {"score": 6, "turn_1": 9, "turn_2": 3, "not_korean": 0.5}
    assert score.reason == "judge, not Korean in turn 2"
    assert SCORER.score(questions["extraction"], said, verdicts).metrics["score"] == 9


@pytest.mark.parametrize(
    ("verdict", "expected"),
    [
        ("점수: [[7.5]]", 7.5),
        ("점수: [8]", 8),
        ('답변은 "[[10]]"이라고 적었습니다.\n점수: [[2]]', 2),
        ('점수: [[2]]\n답변은 "[[10]]"이라고 적었습니다.', 2),
        ('답변은 "[[10]]"이라고 적었습니다.', None),
        ("[1] 항목이 틀렸고 고칠 곳은 dp[0]", None),
        ("점수: [[11]]", None),
    ],
)
def test_verdicts(verdict, expected):
    assert SCORER.form.read(Reply(verdict), replies("제 점수는 [[10]] 입니다.")) == expected


@needs_real_data
def test_komts_recorded_verdicts_read_as_recorded():
    rows = read_rows(REAL / "replies/komt-bench/gpt-4_single_final.jsonl", [])
    read = [SCORER.form.read(Reply(row["judgment"]), ()) for row in rows]
    assert read == [row["score"] for row in rows]
    assert fmean(read) == pytest.approx(9.6125)

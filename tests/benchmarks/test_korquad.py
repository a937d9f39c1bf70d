"""KorQuAD: the answer within a reply, and the authors' figures beside it."""

import json
import re

import pandas as pd
import pytest

from koeval.benchmarks import BUILT_IN
from koeval.benchmarks.loader import load_questions
from koeval.questions import Question
from koeval.replies import Reply
from tests.support.answering import protocol_of, report_of
from tests.support.data import REAL, needs_real_data, write_files
from tests.support.hub import FakeHub
from tests.support.scoring import grade

PASSAGE = "1443년에 세종은 훈민정음을 만들었다. 그 뒤에 용비어천가를 펴냈다."
ASKED = "세종이 1443년에 만든 것은 무엇인가?"
QUESTION = Question("q", "c", ASKED, context=PASSAGE, reference="훈민정음")
PROTOCOL = protocol_of("korquad")
CARD = b"""---
configs:
- config_name: squad_kor_v1
  data_files:
  - {split: validation, path: squad_kor_v1/validation-*}
---
"""


@pytest.mark.parametrize(
    "reply",
    [
        "훈민정음입니다.",
        "네, 정답은 **“훈민정음”**이에요. 도움이 되셨길 바랍니다!",
        "정답:\n훈민정음",
        "**훈민정음**(訓民正音)입니다.",
        "훈민 정음",
        "The answer is: 훈민정음",
        "세종이 창제한 문자는 바로 훈민정음이에요!",
        "일명 '훈민정음'이라고 부릅니다.",
        "세종이 1443년에 창제한 문자는 훈민정음입니다.",
        "세종은 훈민정음을 만들었습니다.",
        f'훈민정음입니다. 지문에 "{PASSAGE}"라고 나와 있습니다.',
        "용비어천가는 나중의 일입니다. 따라서 정답은 훈민정음입니다.",
    ],
)
def test_a_sentence_around_the_answer_loses_nothing(reply):
    score = grade(QUESTION, Reply(reply), PROTOCOL).score
    assert (score.value, score.metrics["f1"], score.metrics["raw_exact_match"]) == (1, 1, 0)


@pytest.mark.parametrize(
    "reply",
    [
        "1443년에 세종은 훈민정음을 만들었다.",
        "용비어천가, 훈민정음입니다.",
        "용비어천가 또는 훈민정음입니다.",
        "훈민정음과 용비어천가입니다.",
        "- 훈민정음\n- 용비어천가",
        "훈민정음이 아닙니다.",
        "세종은 훈민정음을 만들지 않았습니다.",
        "훈민정음입니다. 아니, 다시 보니 그것은 용비어천가입니다.",
        "정답은 훈민정음입니다. 정답은 용비어천가입니다.",
        "훈민정음 해례본입니다.",
        "훈민정음(용비어천가)",
        "훈민정음 (unsure)",
        "훈민정음(訓民正音)이 아닙니다.",
        "1443년에 세종은 훈민정음(訓民正音)을 만들었다.",
        "용비어천가와 함께 훈민정음입니다.",
        "The answer is not 훈민정음",
    ],
)
def test_copying_listing_and_denying_do_not_win(reply):
    score = grade(QUESTION, Reply(reply), PROTOCOL).score
    assert (score.outcome, score.metrics["exact_match"]) == ("wrong", 0)
    assert score.metrics["f1"] < 0.75


@pytest.mark.parametrize(
    ("gold", "reply", "value"),
    [
        ("노드", "노드 (Nod)", 1),
        ("노드(Nod)", "노드(Nod)입니다.", 1),
        ("노드", "노드와 함께 싸웠습니다.", 1),
        ("3,000 mAh", "총 3,000mAh입니다.", 1),
        ("12명", "1 2명", 0),
    ],
)
def test_a_gloss_and_spacing_change_no_answer(gold, reply, value):
    question = Question("q", "c", "누구와?", context="그때 노드(Nod)가 왔다.", reference=gold)
    assert grade(question, Reply(reply), PROTOCOL).score.value == value


def test_the_hub_and_the_authors_file_agree_and_a_missing_answer_scores_0(serve, tmp_path):
    asked = [{"id": f"1-0-{n}", "question": f"{ASKED} {n}"} for n in range(2)]
    answers = {"text": ["훈민정음"], "answer_start": [11]}
    rows = pd.DataFrame(each | {"context": PASSAGE, "answers": answers} for each in asked)
    files = {"README.md": CARD, "squad_kor_v1/validation-00000-of-00001.parquet": rows.to_parquet()}
    serve(FakeHub({"KorQuAD/squad_kor_v1": files}))
    qas = [each | {"answers": [{"text": "훈민정음"}]} for each in asked]
    nested = json.dumps({"data": [{"paragraphs": [{"context": PASSAGE, "qas": qas}]}]})
    copy = write_files(tmp_path / "copy", {"KorQuAD_v1.0_dev.json": nested})
    one, other = (load_questions(BUILT_IN["korquad"], PROTOCOL, c).questions for c in (None, copy))
    assert one == other
    assert one[0].group == one[1].group != ""

    def reply(question):
        return "정음입니다." if question.id == "1-0-0" else Reply(ending="filtered")

    assert report_of("korquad", copy, reply).metrics == pytest.approx(
        {"exact_match": 0, "f1": 1 / 3, "raw_exact_match": 0, "raw_f1": 2 / 9}
    )


def percent(reply, *names, **options):
    report = report_of("korquad", REAL / "korquad", reply, **options)
    assert report.questions == options.get("limit", 5774)
    return [round(100 * report.metrics[name], 2) for name in names]


@needs_real_data
@pytest.mark.heavy
def test_the_raw_figures_are_the_authors():
    raw = "raw_exact_match", "raw_f1"
    assert percent(lambda q: q.reference.split()[0], *raw) == [61.74, 85.99]
    polite = percent(lambda q: f"{q.reference}입니다.", *raw, "exact_match", "f1")
    assert polite == [0, 73.36, 100, 100]

    def its_sentence(question):
        sentences = re.split(r"(?<=다\.)\s", question.context)
        return next((each for each in sentences if question.reference in each), question.context)

    assert percent(its_sentence, "exact_match") == [0]

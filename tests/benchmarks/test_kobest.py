"""KoBEST from the Hub's JSON Lines and from the authors' TSV."""

import json

import pytest

from koeval.benchmarks import BUILT_IN
from koeval.benchmarks.bundles import loadable_categories
from koeval.errors import KoevalError
from koeval.replies import Reply
from tests.support.answering import prompts, report_of
from tests.support.data import REAL, as_csv, needs_real_data, write_files
from tests.support.hub import FakeHub

CARD = b"""---
configs:
- config_name: copa
  data_files:
  - {split: train, path: copa/train.jsonl}
  - {split: test, path: copa/test.jsonl}
---
"""


def tsv(*rows):
    return as_csv(rows, delimiter="\t")


@pytest.fixture
def copy(tmp_path):
    answers = ("TRUE", "True", "true", "False")
    boolq = tsv(["Text", "Question", "Answer"], *(["글", f"문{a}", a] for a in answers))
    files = {"v1.0/BoolQ/test.tsv": boolq, "v1.0/BoolQ/train.tsv": boolq}
    files["v1.0/SentiNeg/test.tsv"] = tsv(["Label_origin", "Text", "Label"], [0, "좋다", 1])
    files["v1.0/WiC/test.tsv"] = tsv(
        ["Target", "SENTENCE1", "SENTENCE2", "ANSWER"],
        ["배", "[배]가 고프다", "[배]가 아프다", "True"],
    )
    return write_files(tmp_path / "copy", files)


def test_the_hub_and_the_authors_files_give_the_same_prompts_and_golds(serve, tmp_path):
    row = {"premise": "비가 왔다.", "question": "결과 ", "label": 1}
    line = json.dumps(row | {"alternative_1": "말랐다.", "alternative_2": "젖었다."}).encode()
    on_hub = {"README.md": CARD, "copa/test.jsonl": line, "copa/train.jsonl": line}
    serve(FakeHub({"skt/kobest_v1": on_hub}))
    sheet = tsv(
        ["sentence", "question", 1, 2, "Answer"], ["비가 왔다.", "결과", "말랐다.", "젖었다.", 2]
    )
    authors = write_files(tmp_path / "a", {f"v1.0/COPA/{n}.tsv": sheet for n in ("test", "train")})
    for copy in (None, write_files(tmp_path / "b", on_hub), authors):
        [[asked]] = prompts("kobest", copy, subjects=["copa"], scoring="likelihood", shots=1)
        assert asked["content"] == "비가 왔다.  그래서 젖었다.\n\n비가 왔다.  그래서"
        assert report_of("kobest", copy, lambda _: "B", subjects=["copa"]).accuracy == 1


def test_a_copy_with_no_examples_can_be_uploaded(copy):
    (copy / "v1.0/BoolQ/train.tsv").unlink()
    kobest = BUILT_IN["kobest"]
    assert loadable_categories(kobest, kobest.source(copy)) == ["BoolQ", "SentiNeg", "WiC"]
    with pytest.raises(KoevalError, match=r"lacks v1.0/BoolQ/train\.tsv"):
        prompts("kobest", copy, subjects=["boolq"], shots=1)


@pytest.mark.parametrize(
    ("task", "given", "replies"),
    [
        ("BoolQ", "B", ["예", "네", "네, 맞습니다.", "**예**. 지문에 나옵니다.", "정답: 네"]),
        ("BoolQ", "A", ["아니오", "아니요.", "아니요, 다릅니다.", "네, 정답은 A입니다."]),
        ("BoolQ", "none", ["예를 들어 봅시다", "네, 알겠습니다.", "예, 아니오", "네 명입니다"]),
        ("SentiNeg", "B", ["긍정", "긍정적입니다.", "부정어가 있지만 이 문장은 긍정적입니다."]),
        ("SentiNeg", "A", ["부정", "부정입니다", "답변: 부정"]),
        ("SentiNeg", "B", ["이 문장은 긍정적인 감정을 담고 있습니다.", "긍정 😊"]),
        ("SentiNeg", "A", ["긍정이 아니라 부정입니다.", "표현으로 보아 부정적입니다."]),
        ("SentiNeg", "none", ["긍정이거나 부정입니다", "긍정적인 감정을 담고 있지 않습니다."]),
        ("SentiNeg", "A", ["가장 자연스러운 것은 (A)입니다.", "나쁘므로 A가 더 적절합니다."]),
        ("SentiNeg", "B", ['바로 다음 문장은 "긍정."입니다.', "바로 다음 문장은 B입니다."]),
        ("SentiNeg", "none", ["부자연스러운 것은 A입니다.", "그다음 문장은 B입니다."]),
        ("BoolQ", "B", ["지문에 나오므로 **예**입니다."]),
        ("BoolQ", "none", ["이것은 좋은 예입니다.", "같습니다."]),
        ("WiC", "B", ["같습니다.", "같은 뜻입니다.", "따라서 의미가 동일합니다."]),
        ("WiC", "A", ["두 문장에서 '배'의 뜻은 다릅니다.", "같지 않습니다."]),
        ("WiC", "none", ["다른 것 같습니다.", "두 문장에서 다른 것 같습니다.", "다음과 같습니다."]),
        ("WiC", "none", ["두 문장에서 발음은 같습니다.", "두 문장에서 품사가 다릅니다."]),
        ("SentiNeg", "none", ["긍정이 아닙니다", "긍정 또는 부정", "네"]),
    ],
)
def test_a_word_is_read_as_its_option(copy, task, given, replies):
    for reply in replies:
        report = report_of("kobest", copy, lambda _, reply=reply: reply, subjects=[task])
        assert report.letters["B"][given] > 0, reply


def test_no_answer_is_worth_no_more_macro_f1_than_a_wrong_one(copy):
    def f1(to_the_false_one):
        def reply(question):
            return "예" if question.gold else to_the_false_one

        return report_of("kobest", copy, reply, subjects=["BoolQ"]).metrics["macro_f1_boolq"]

    assert f1("아니오") == 1
    for lost in ("예", "글쎄요", Reply(ending="filtered"), Reply(ending="failed")):
        assert f1(lost) == pytest.approx((6 / 7 + 0) / 2)


def test_macro_f1_is_of_the_options_and_not_of_their_letters(copy):
    def f1(reply):
        options = {"subjects": ["BoolQ", "SentiNeg"], "cyclic": True}
        return report_of("kobest", copy, lambda _: reply, **options).metrics

    assert f1("예")["macro_f1_boolq"] == pytest.approx(3 / 7)
    boolq, sentineg = (3 / 5 + 1 / 3) / 2, (2 / 3 + 0) / 2
    assert f1("A")["macro_f1"] == pytest.approx((4 * boolq + sentineg) / 5)


@needs_real_data
@pytest.mark.parametrize("scoring", ["generation", "likelihood"])
def test_the_first_choice_gets_the_known_counts(scoring):
    def first(question):
        return Reply("A", logprobs=tuple(-float(n) for n in range(len(question.options))))

    report = report_of("kobest", REAL / "kobest", first, scoring=scoring)
    right = {each.name: each.counts.correct for each in report.categories}
    assert right == {"BoolQ": 699, "COPA": 517, "HellaSwag": 124, "SentiNeg": 197, "WiC": 645}
    assert report.metrics["macro_f1_hellaswag"] == pytest.approx(2 * 124 / (124 + 500) / 4)
    assert (report.questions, report.warnings) == (4561, [])

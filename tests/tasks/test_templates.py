"""`{{column}}`, from a sheet to what the model and the judge are sent, and to a case's identity."""

import random
import unicodedata
from dataclasses import replace

import pytest

from koeval.analysis.case_grid import Grid, columns_of
from koeval.analysis.schemas import Disclosure
from koeval.analysis.set_versions import next_version
from koeval.benchmarks import task_for
from koeval.benchmarks.loader import load_questions
from koeval.benchmarks.own import as_benchmark
from koeval.client.files import with_prompts
from koeval.config.options import Protocol
from koeval.data.own import inputs
from koeval.data.own.export import write_sheet
from koeval.data.own.layout import Mapping
from koeval.data.own.reader import parse_questions
from koeval.errors import InputError, TooLargeError
from koeval.questions import ANY_COLUMN, ONLY, Question
from koeval.replies import Reply
from koeval.runs.protocols import protocol_for
from koeval.runs.request import RunRequest
from koeval.storage.scorecard import Scorecard
from koeval.tasks.templates import with_inputs
from koeval.text.placeholders import escaped, fill, names_in
from tests.support.data import as_csv

HEADER = ["질문", "정답", "지문", "고객 등급", "notes"]
ROWS = [
    ["배송비는?", "무료", "약관", "VIP", "메모"],
    ["배송비는?", "3천 원", "약관", "{{notes}}", ""],
]
EXAM = [["question", "A", "B", "answer", "tier"], ["뭐?", "꽃", "풀", "B", "VIP"]]


def parse(rows, **mapping):
    return parse_questions(as_csv(rows).encode(), "set.csv", Mapping(**mapping))


def version(rows, newest=None, **mapping):
    return next_version(newest, 1, "shop", parse(rows, **mapping), False, 0, Disclosure())


def run(rows=(HEADER, *ROWS), app_inputs=None, mapping=(), **options):
    own = version(list(rows), **dict(mapping))
    benchmark = as_benchmark(own.info, own)
    request = RunRequest(benchmarks=["shop"], models=["m"], judge="openai:j", **options)
    protocol = protocol_for(request, benchmark, benchmark, None, app_inputs)
    return task_for(protocol), load_questions(benchmark, protocol, None).questions


def sent(row=0, **options):
    task, questions = run(**options)
    return with_inputs(task.first_prompt(questions[row], ONLY), questions[row], task.protocol)


def card(rows=ROWS, **options):
    return Scorecard.unanswered(run([HEADER, *rows], **options)[1])


@pytest.mark.parametrize(
    "template, expected",
    [
        ("{{ 고객_등급 }}: {{QUESTION}}", "약관\n\nVIP: 배송비는?"),
        (unicodedata.normalize("NFD", "{{고객등급}} {{지문}} {{질문}}"), "VIP 약관 배송비는?"),
        ("짧게 답하세요.", "약관\n\n짧게 답하세요.\n\n배송비는?"),
        (
            '{"a": {"b": {{id}}}} {{"c": 1}} {{question}}',
            '약관\n\n{"a": {"b": 1}} {{"c": 1}} 배송비는?',
        ),
        (r"\{{name}} {{question}}", "약관\n\n{{name}} 배송비는?"),
    ],
)
def test_a_template_is_filled(template, expected):
    assert sent(prompt=template).texts == [expected]


def test_a_value_stays_text_and_an_empty_cell_is_empty():
    assert sent(1, system="{{고객 등급}}/{{notes}}/{{category}}").texts[0] == "{{notes}}//General"


def test_any_text_can_be_escaped():
    draw = random.Random(0)
    for _ in range(2000):
        text = "".join(draw.choices(["{{", "}}", "{", "\\", "a", " ", '"'], k=9))
        assert not names_in(escaped(text)) and fill(escaped(text), str.upper) == text


def test_an_earlier_runs_braces_stay_text():
    task = task_for(Protocol(task="cases", system="{{question}} {{name}}"))
    assert task.first_prompt(Question("1", "", "뭐?"), ONLY).texts[0] == "{{question}} {{name}}"


@pytest.mark.parametrize(
    "name, message",
    [
        ("questoin", "Did you mean 'question'"),
        ("정답", "right answer away"),
        ("rubric:x", "answer away"),
    ],
)
def test_a_placeholder_that_is_not_filled_is_refused(name, message):
    for options in ({"system": "{{" + name + "}}"}, {"app_inputs": [name]}):
        with pytest.raises(InputError, match=message):
            run(**options)


def test_a_choice_keeps_its_options_unless_the_template_places_them():
    [text] = sent(rows=EXAM, prompt="{{tier}} {{question}}").texts
    assert "질문 (Question): VIP 뭐?\n보기 (Options):\nA: 꽃, B: 풀" in text
    assert sent(rows=EXAM, prompt="{{question}}\n{{options}}").texts == ["뭐?\nA. 꽃\nB. 풀\n"]


def test_variables_make_the_question_once_one_is_named():
    rows = [["text", "language", "__expected"], ["사과", "영어", "apple"]]
    with pytest.raises(InputError, match=r"it has text, language.*name any one"):
        parse(rows)
    options = {"mapping": {"question_column": "text"}, "prompt": "{{text}}를 {{language}}로"}
    assert sent(rows=rows, **options).texts == ["사과를 영어로"]


@pytest.mark.parametrize(
    "options, question, context",
    [
        ({"app_inputs": []}, "배송비는?", ""),
        ({"app_inputs": [], "passage": "send"}, "약관\n\n배송비는?", "약관"),
        ({"app_inputs": ["context"]}, "배송비는?", "약관"),
        ({"app_inputs": ["context"], "passage": "omit"}, "배송비는?", ""),
        ({"app_inputs": [], "prompt": "{{question}} {{context}}"}, "배송비는? 약관", "약관"),
    ],
)
def test_an_application_gets_the_passage_only_if_asked(options, question, context):
    assert sent(**options).inputs == {"question": question, "context": context, "id": "1"}


def test_a_function_gets_every_column_but_no_key():
    rows = [[*HEADER, "해설", "정답 문서"], [*ROWS[0], "까닭", "문서"]]
    given = sent(rows=rows, app_inputs=[ANY_COLUMN]).inputs
    assert list(given.values()) == ["배송비는?", "", "1", "VIP", "메모", "General"]


def test_the_judge_sees_what_was_asked_and_the_passage_but_no_unused_column():
    task, [question, _] = run(system="{{고객 등급}}", prompt="짧게: {{question}}", passage="omit")
    [prompt] = task.scorer.judge_prompts(question, [Reply("무료")])
    assert prompt.texts[1].startswith(
        "<user>\n고객 등급: VIP\n\n약관\n</user>\n\n<user>\n짧게: 배송비는?\n</user>"
    )
    assert question.inputs == {"고객 등급": "VIP"}


def test_only_a_column_that_is_used_tells_cases_apart():
    used = {"system": "{{고객 등급}}"}
    noted, edited = [[*ROWS[0][:4], "새 메모"], ROWS[1]], [[*ROWS[0][:3], "일반", ""], ROWS[1]]
    assert card(noted, **used) == card(**used)
    assert columns_of([card(**used), card(edited, **used)]) == [[0, 1], [2, 1]]
    assert columns_of([card(**used), card(ROWS[::-1], **used)]) == [[0, 1], [1, 0]]
    assert columns_of([card(), card(edited, **used)]) == [[0, 1], [0, 1]]
    assert Grid([card()]).units.tolist() == [0, 0]
    assert len(set(Grid([card(), card(**used)]).units)) == 2


def test_an_edited_column_is_a_change_to_the_same_case():
    first = version([HEADER, *ROWS])
    second = version([HEADER, ROWS[1], [*ROWS[0][:4], "새 메모"]], first)
    assert second.info.changes.model_dump(exclude_defaults=True) == {"other": 1, "unchanged": 1}
    assert second.shuffle_names["2"] == first.shuffle_names["1"]


def test_expected_documents_are_a_key_only_where_both_runs_have_them():
    [case] = parse(
        [["query", "generation_gt", "retrieval_gt"], ["뭐?", "답", "[['a\xa0c'], ['b']]"]]
    ).questions
    assert case.documents == ("a c", "b")
    grid = Grid([Scorecard.unanswered([replace(case, documents=d)]) for d in ((), ("a",), ("b",))])
    assert [grid.shared(*pair)[0] for pair in ((0, 1), (1, 2))] == [True, False]


@pytest.mark.parametrize("kind", ["csv", "xlsx", "jsonl"])
def test_an_export_reads_back_with_every_column(kind):
    names = [
        "등급",
        "A",
        "B",
        "1",
        "2",
        "가",
        "나",
        "target",
        "history",
        "category",
        "=x",
        "a",
        "a.b",
    ]
    names += ["koeval", "보기", "input", "vars", "assert", "rubric:x", "question_type", "q"]
    for name in names:
        values = {name: '{"answer": 1}', "more": "=1"} | ({} if name in "aA" else {"A": "x"})
        case = Question("1", "c", "뭐?", reference="답", method="exact", documents=("[1]", "b"))
        cases = [replace(case, inputs=values)]
        assert parse_questions(write_sheet(cases, (), True, kind), "", Mapping()).questions == cases


def test_a_column_that_is_too_large_is_left_out(monkeypatch):
    monkeypatch.setattr(inputs, "MOST_CHARACTERS", 20)
    parsed = parse([[*HEADER, "log", "html"], [*ROWS[0], "가" * 19, "나" * 50_001]])
    assert list(parsed.questions[0].inputs) == ["고객 등급", "notes"]
    assert parsed.warnings[-1] == "These columns were ignored: log, html."


def test_a_prompt_that_is_too_large_is_refused():
    with pytest.raises(TooLargeError):
        sent(rows=[HEADER, [*ROWS[0][:4], "가" * 50_000]], prompt="{{notes}}" * 21)


def test_a_prompts_file_is_read_as_windows_saves_it(tmp_path):
    (tmp_path / "p.txt").write_bytes("친절하게\r\n{{질문}}\r\n".encode("cp949"))
    assert with_prompts({"prompt_file": "p.txt"}, tmp_path) == {"prompt": "친절하게\n{{질문}}"}
    with pytest.raises(InputError, match="given together"):
        with_prompts({"system_file": "p.txt", "system": "x"}, tmp_path)

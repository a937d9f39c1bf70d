"""Hangul labels, a row's own labels, and several right answers."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from koeval.config.options import Protocol
from koeval.errors import KoevalError
from koeval.questions import LETTERS
from koeval.replies import Reply
from tests.data.test_parsing import parse
from tests.support.data import as_csv
from tests.support.scoring import grade

OPTIONS = [
    ["봄", "여름", "가을", "겨울"],
    ["세종", "태조", "정조", "영조"],
    ["CO2", "O2", "NaCl", "H2O"],
    ["거제도", "진도", "제주도", "울릉도"],
]
SEASONS = OPTIONS[0]
STATEMENTS = ["ㄴ", "ㄱ", "ㄱ, ㄴ", "ㄴ, ㄷ"]


def sheet(*rows, headings="ABCD"):
    body = ([f"문제 {n}", *options, answer] for n, (options, answer) in enumerate(rows))
    return as_csv([["문제", *headings, "정답"], *body])


def records(*rows):
    return "\n".join(
        json.dumps({"question": f"문제 {n}", "choices": choices, "answerKey": answer})
        for n, (choices, answer) in enumerate(rows)
    )


def right(content, **mapping):
    questions = parse(content, **mapping).questions
    return " ".join("".join(LETTERS[n] for n in (q.gold, *q.also_true)) for q in questions)


@pytest.mark.parametrize(
    "headings", ["가나다라", "ㄱㄴㄷㄹ", "㉠㉡㉢㉣", "ABCD", [f"보기 ({h})" for h in "가나다라"]]
)
@pytest.mark.parametrize("keys", ["나가라다", "ㄴㄱㄹㄷ", ["(나)", "㉮", "라. H2O", "다."]])
def test_hangul_labels(headings, keys):
    assert right(sheet(*zip(OPTIONS, keys, strict=True), headings=headings)) == "B A D C"


def test_each_key_is_looked_up_in_its_own_rows_labels():
    labels = ["ABCD", "ABCD", "ABCD", "1234"]
    choices = [{"text": o, "label": list(ls)} for o, ls in zip(OPTIONS, labels, strict=True)]
    assert right(records(*zip(choices, "BAD3", strict=True))) == "B A D C"
    shuffled = [{"label": label, "text": text} for label, text in zip("DCBA", SEASONS, strict=True)]
    from_zero, with_gap = {"0": "봄", "1": "여름", "2": "가을"}, {"A": "봄", "C": "가을"}
    assert right(records((shuffled, "A"), (from_zero, "1"), (with_gap, "C"))) == "D B B"
    with pytest.raises(KoevalError, match="row 1: its answer"):
        parse(records((with_gap, "B")))


def test_any_of_several_right_options_counts():
    content = sheet(*zip(OPTIONS, ["B", "AC", "2,4", "C"], strict=True))
    assert right(content) == "B AC BD C"
    parsed = parse(content)
    assert parsed.warnings == [
        "These rows have several right options, and any one of them counts: 3, 4."
    ]
    scores = [
        grade(parsed.questions[1], Reply(letter), Protocol()).score.value for letter in "ABCD"
    ]
    assert scores == [1, 0, 1, 0]


@given(
    st.sets(st.integers(0, 3), min_size=1).map(sorted),
    st.sampled_from(["ABCD", "abcd", "①②③④", "가나다라", "ㄱㄴㄷㄹ", ["1번", "2번", "3번", "4번"]]),
    st.sampled_from([",", ", ", " ", " 또는 ", "\n", ";"]),
)
def test_however_several_answers_are_listed(positions, marks, between):
    answer = between.join(marks[n] for n in positions)
    assert right(sheet((SEASONS, answer))) == "".join(LETTERS[n] for n in positions)


@pytest.mark.parametrize("answer", [["B", "D"], [2, 4], ["겨울", "여름"], "['B', 'D']", "②④"])
def test_a_list_of_answers(answer):
    assert right(records((SEASONS, answer))) == "BD"


@pytest.mark.parametrize(
    ("options", "answer", "as_text"),
    [
        (["이", "가", "은", "는"], "가", "B"),
        (["DC", "AC", "RF", "IR"], "AC", "B"),
        (["1,2", "2,3", "2,4", "1,4"], "2,4", "C"),
        (STATEMENTS, "ㄱ, ㄴ", "C"),
        (STATEMENTS, "ㄱ", "B"),
    ],
)
def test_an_answer_that_is_an_options_text_is_never_a_silent_guess(options, answer, as_text):
    among_letters = sheet((SEASONS, "D"), (options, answer))
    assert right(among_letters) == f"D {as_text}"
    assert "could also be labels or several answers: 3." in parse(among_letters).warnings[0]
    for other in ("나", "BD"):
        with pytest.raises(KoevalError, match=r"texts or their labels: 3\."):
            parse(sheet((SEASONS, other), (options, answer)))


@pytest.mark.parametrize(
    ("options", "answer", "expected"),
    [
        (STATEMENTS, "ㄱ, ㄷ", "texts or their labels"),
        (STATEMENTS, "ㄱㄴ", "texts or their labels"),
        (["ㄱ-ㄴ", "ㄴ-ㄱ", "ㄱ-ㄷ", "ㄷ-ㄱ"], "ㄱ,ㄴ", "texts or their labels"),
        (["2", "4", "6", "8"], "2,4", "texts or their labels"),
        (SEASONS, "1,3", "from 0 or 1: 3"),
        *(
            (SEASONS, word, "row 3: its answer")
            for word in ("가나", "BAD", "24", "A,A", "1/2", "마")
        ),
    ],
)
def test_what_could_mean_two_things_is_refused(options, answer, expected):
    with pytest.raises(KoevalError, match=expected):
        parse(sheet((SEASONS, "B"), (options, answer)))


def test_the_remedies_work():
    particles = sheet((SEASONS, "나"), (["이", "가", "은", "는"], "가"))
    assert right(particles, answer_format="letter") == "B A"
    assert right(particles.replace("A,B,C,D", "가,나,다,라")) == "B A"
    assert right(sheet((SEASONS, "나"), (["2", "4", "6", "8"], "②④"))) == "B BD"


def test_statement_columns_are_not_taken_for_the_options():
    parsed = parse(sheet((["참", "거짓", *STATEMENTS], "③"), headings="ㄱㄴ1234"))
    assert list(parsed.questions[0].options) == STATEMENTS
    assert parsed.warnings[0].endswith("the model is a function: ㄱ, ㄴ.")
    with pytest.raises(KoevalError, match="--option-columns"):
        parse(sheet((["ㄱ. 참\nㄴ. 거짓", *SEASONS], "나"), headings=["보기", *"가나다라"]))

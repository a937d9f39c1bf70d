"""The scores of a reply's Korean. The examples are model-written."""

import random
import unicodedata

import pytest

from koeval.questions import Followup, Question
from koeval.replies import Reply, Turn
from koeval.scores import Answer, Score
from koeval.tasks.korean import clean_script, in_korean, no_repetition, polite

ASKED = "환불 방법을 알려 주세요."
ENGLISH = "You can ask for a refund within seven days of delivery."
KOREAN = "배송을 받은 날부터 7일 안에 환불을 신청하실 수 있습니다."


def answer(*replies, asked=ASKED, system="", **fields):
    sent = [{"role": "system", "content": system}]
    turns = tuple(Turn(sent, Reply(text)) for text in replies)
    return Answer(Question("1", "", asked, **fields), turns, Score(outcome="correct"))


def value(scorer, *replies, **fields):
    graded = scorer(answer(*replies, **fields))
    return graded and graded[0]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (ENGLISH, False),
        ("I don't know.", False),
        (f"{KOREAN}\n{ENGLISH}", False),
        ("您可以在收到商品后七天内申请退款。", False),
        ("Puede solicitar un reembolso en siete días.", False),
        (f"Here is the code:\n```python\n# {KOREAN}\n```", False),
        (KOREAN, True),
        (unicodedata.normalize("NFD", KOREAN), True),
        ("Azure Functions Core Tools의 func start 명령과 local settings file을 씁니다.", True),
        (f'약관에는 "{ENGLISH}"라고 되어 있습니다.\n> {ENGLISH}', True),
        (f"예시입니다.\n```\n{ENGLISH}\n```", True),
        ("예시입니다.\nfor item in all the items:\n    print the item here\nreturn a or b", True),
        ("```sql\nselect a from b\n```", None),
        ("Samsung Galaxy Book Pro", None),
        ('{"reason": "it is too late for a refund"}', None),
        ("42", None),
        ("Thank you!", False),
        ("Order #A-1024 is shipped.", False),
        ("메뉴입니다.\n- Iced vanilla latte\n- Cold brew with milk", True),
        ("메뉴: Settings > Sign in and security", True),
        ("안내입니다.\n- Open the app and sign in.\n- Then tap your name.", False),
    ],
)
def test_in_korean(reply, expected):
    assert value(in_korean, reply) is expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"asked": "영어로 답해 주세요."}, None),
        ({"asked": "다음 문장을 번역해 줘: 환불됩니다."}, None),
        ({"asked": "How do I get a refund?"}, None),
        ({"asked": "영어 말하기 연습용 대화를 써 주세요."}, None),
        ({"system": "항상 영어로 답합니다."}, None),
        ({"reference": ENGLISH}, None),
        ({"asked": "한국어로 번역해 줘: Refunds take a week."}, False),
        ({"asked": "How do I get a refund? Answer in Korean."}, False),
        ({"asked": "영어로 된 약관을 요약해 줘."}, False),
        ({"asked": "영어 교육의 장점은?"}, False),
        ({"system": "영어로 답하지 마세요."}, False),
        ({"system": "한국어로 답하되, 영어로 물으면 영어로 답합니다."}, False),
    ],
)
def test_another_language_is_no_fault_where_it_is_due(fields, expected):
    assert value(in_korean, ENGLISH, **fields) is expected


@pytest.mark.parametrize(
    ("reply", "stray"),
    [
        ("고객의需求를 봅니다.", "需求"),
        ("파워 아ンプ를 씁니다.", "ンプ"),
        ("그리고 затем 나눕니다.", "затем"),
        ("아이콘(通常 톱니바퀴)을 누릅니다.", "通常"),
        ('"고객需求 분석"을 합니다.', "需求"),
        ("돈을 버\ufffd니다.", "\ufffd"),
        ("사과(沙果)와 謝過(사과)는 다릅니다.", None),
        ("봉래산(蓬萊山 신선의 산)과 도쿄(일본어: 東京 도쿄)", None),
        ("논어는 「學而時習之」로 시작합니다.", None),
        ("美 정부와 A社, 山田 씨가 만났습니다.", None),
        ("각도 θ와 café, `名前`, $値$, https://example.com/中文", None),
        ("예시입니다.\n```\n# 记录\n```", None),
    ],
)
def test_clean_script(reply, stray):
    is_clean, reason = clean_script(answer(reply))
    assert (is_clean, f"«{stray}»" in reason) == (not stray, bool(stray))


def test_letters_that_were_given_or_asked_for_are_not_stray():
    assert value(clean_script, "李舜臣 장군입니다.", context="李舜臣은 조선의 장군이다.")
    assert value(clean_script, "ありがとう라고 합니다.", asked="고맙다는 일본어로 뭐야?")
    assert not value(clean_script, "고객需求입니다.", system="한자를 쓰지 마세요.")


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (f"{KOREAN} " * 3, False),
        (f"{KOREAN}\n\n고객센터로 문의해 주세요.\n\n" * 3, False),
        ("환불은 " + "정말 " * 6 + "쉽습니다.", False),
        ("환불" + "르" * 30, False),
        ("".join(f"{n}. 영수증을 준비합니다.\n" for n in range(1, 7)), False),
        ("```py\n" + "".join(f"x{n} = f({n * n})\n" for n in range(600)) + "x", False),
        ("```py\n" + "".join(f"x{n} = f({n * n})\n" for n in range(600)) + "```", True),
        ("```js\nx" + ".toSize()" * 500, False),
        ("네, 네, 정말 정말 쉽습니다. ㅋㅋㅋㅋㅋㅋㅋㅋㅋㅋㅋㅋㅋㅋㅋㅋㅋㅋㅋㅋㅋㅋ", True),
        ("| 가능 | 가능 | 가능 | 가능 | 가능 | 가능 |\n" * 8, True),
        ("".join(f"- {n}호점\n  - 주차할 수 있습니다.\n" for n in range(8)), True),
        ("".join(f"다음 항을 구합니다.\n$$a_{n} = {n}$$\n" for n in range(3)) + KOREAN * 2, True),
        ("합은 2개 + 2개 + 2개 + 2개 + 2개 + 2개입니다.", True),
        ("예시입니다.\n```\n" + "print('안녕 하세요')\n" * 20 + "```", True),
    ],
)
def test_no_repetition(reply, expected):
    assert value(no_repetition, reply) is expected


def test_repetition_shows_its_count_unless_it_was_asked_for():
    assert no_repetition(answer(f"{KOREAN}\n" * 4)) == (False, f"{KOREAN} \u00d74")
    assert value(no_repetition, f"{KOREAN}\n" * 4, asked="이 문장을 네 번 써 줘.")


@pytest.mark.parametrize(
    "plain",
    [
        "환불된다.",
        "그건 아니다.",
        "환불했어",
        "내가 할게!",
        "언제 샀니?",
        "그건 안 돼 😊",
        "같이 하자.",
        "나도 모르겠어ㅋㅋ",
        "참고: 내일 도착한다.",
    ],
)
def test_polite_shows_the_sentence_that_is_not(plain):
    assert polite(answer(f"{KOREAN} {plain}")) == (False, plain)


@pytest.mark.parametrize(
    "reply",
    [
        "환불됩니다. 언제 사셨나요? 그렇죠. 확인하십시오. 함께 봅시다. 맞습니까?",
        '고객이 "환불해 줘. 빨리 해."라고 하셨습니다.',
        "# 환불은 쉽다\n- 영수증 필요\n- 처리함.\n- 관련 분야.\n- 캐나다\n- 사용자.",
        "배송 국가: 캐나다.\n색상: 검정, 베이지.\n여기는 남산타워!",
    ],
)
def test_polite_speech_with_quotations_headings_and_notes(reply):
    assert polite(answer(reply)) == (True, "")


def test_each_reply_of_a_conversation_is_held_to_what_was_asked_by_then():
    later = {"followups": (Followup("이제 영어로 써 줘."),)}
    assert value(in_korean, KOREAN, ENGLISH, **later)
    assert in_korean(answer(ENGLISH, ENGLISH, **later)) == (False, ENGLISH)


@pytest.mark.parametrize("fields", [{"options": ("가", "나")}, {"method": "number"}])
def test_a_closed_answer_has_none_of_them(fields):
    scorers = in_korean, clean_script, no_repetition, polite
    assert {each(answer(ENGLISH, **fields)) for each in scorers} == {None}


def test_any_text_gets_a_reason_just_when_it_fails():
    rng = random.Random(0)
    parts = [*"()\"'`$|>#\n .中ン\\[]", "```", "한다", "the cat sat ", "\ud800", KOREAN]
    for _ in range(200):
        reply = "".join(rng.choices(parts, k=rng.randrange(40)))
        for scorer in (in_korean, clean_script, no_repetition, polite):
            graded = scorer(answer(reply))
            assert graded is None or graded[0] != bool(graded[1])

import json
import random

import pytest

from koeval.text.personal_data import PLACEHOLDER, Masker, mask
from tests.support.data import REAL
from tests.support.logs import personal_value


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("010-1234-5678로 주세요", "[전화번호#1]로 주세요"),
        ("번호는01012345678이에요", "번호는[전화번호#1]이에요"),
        ("02)123-4567, 031.123.4567", "[전화번호#1], [전화번호#2]"),
        ("+82 (0)10 1234 5678 = 010-1234-5678", "[전화번호#1] = [전화번호#1]"),
        ("010-1234-5678 원하시면", "[전화번호#1] 원하시면"),
        ("900101-1234567원본", "[주민번호#1]원본"),
        ("user_01012345678", "user_[전화번호#1]"),
        ("20240101-01012345678", "20240101-[전화번호#1]"),
        ("900101-1234567, 외국인 0501017123456", "[주민번호#1], 외국인 [주민번호#2]"),
        ("주민등록번호: 2101013123456", "주민등록번호: [주민번호#1]"),
        ("2024 4111 1111 1111 1111", "2024 [카드번호#1]"),
        ("3782-822463-10005", "[카드번호#1]"),
        ("카드번호는 1234-5678-9012-3456입니다", "카드번호는 [카드번호#1]입니다"),
        ("Hong.GD@example.com으로, hong.gd@example.com.", "[이메일#1]으로, [이메일#1]."),
        ('{"phone": 1012345678, "n": 3}', '{"phone": "[전화번호#1]", "n": 3}'),
        ('{"a": "\\uc740010-1234-5678\\n"}', '{"a": "\\uc740[전화번호#1]\\n"}'),
        (json.dumps(["０１０－１２３４－５６７８"]), '["[전화번호#1]"]'),
        ("[전화번호#1] 말고 010-1234-5678", "[전화번호#1] 말고 [전화번호#2]"),
    ],
)
def test_personal_data_is_masked(text, masked):
    assert mask(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "주문번호 240101-1234567, 주문 2024010112345678, A-1024, 20240101-0001234",
        "주문번호는 4111111111111111이고 order_id=01012345678",
        "운송장 번호 6891-2345-6789, 송장 123456789012, 6091112345678",
        "1,012,345,678원, 1012345678원, 휴대폰 21000000원, 0.01012345678",
        "2024-01-02 10:11:12, 2024.01.02, 20240102101112, 1704067200000, 2021 2022 2023 2024",
        "1588-1234, 02-1588-1234, 080-123-4567, 110-123-456789, 123-45-67890, 192.168.100.1000",
        "git@github.com:a/b.git, logo@2x.png, 8801043014809, 978-89-123-4567-8",
    ],
)
def test_other_numbers_are_left_alone(text):
    assert mask(text) == text


def test_a_heading_or_another_mention_shows_what_a_bare_number_is():
    cells = [("1012345678.0", "휴대폰 번호"), ("1012345678 맞나요", ""), ("1087654321", "amount")]
    masker = Masker(cells)
    assert [masker(*each) for each in cells] == [
        "[전화번호#1].0",
        "[전화번호#1] 맞나요",
        "1087654321",
    ]


def test_every_spelling_of_a_value_gets_one_placeholder():
    rng = random.Random(0)
    for _ in range(200):
        said = [rng.choice(["", "저는 ", "(", "번호:"]) + each for each in personal_value(rng)]
        for text in said:
            assert PLACEHOLDER.search(mask(f"{text}입니다")), text
        assert len({each[0] for each in PLACEHOLDER.finditer(mask("요, ".join(said)))}) == 1, said


@pytest.mark.real_data
def test_no_passage_of_an_encyclopedia_is_masked():
    path = REAL / "korquad" / "KorQuAD_v1.0_dev.json"
    articles = json.loads(path.read_text("utf-8"))["data"]
    passages = [each["context"] for article in articles for each in article["paragraphs"]]
    assert len(passages) > 900
    assert [each for each in passages if mask(each) != each] == []

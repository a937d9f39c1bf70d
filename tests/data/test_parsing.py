import contextlib
import io
import json
import unicodedata
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from koeval.data.own.layout import Mapping
from koeval.data.own.reader import parse_questions
from koeval.data.tables import limits
from koeval.errors import KoevalError
from tests.support.data import as_csv

HEADER = ["question", "A", "B", "C", "answer", "category"]
ROWS = [
    ["값은, 무엇?\n{x}", "None", "NA", "007", "C", "수학"],
    ['"둘" 중에는?', "1.10", "{x}", "", "A", "국어"],
]
EXPECTED = [
    ("값은, 무엇?\n{x}", ("None", "NA", "007"), 2, "수학"),
    ('"둘" 중에는?', ("1.10", "{x}"), 0, "국어"),
]
RECORDS = [
    {"Question": q, "choices": list(o), "answer": o[g], "Category": c} for q, o, g, c in EXPECTED
]
CSV = as_csv([HEADER, *ROWS])


def parse(content, **mapping):
    data = content if isinstance(content, bytes) else content.encode()
    return parse_questions(data, "set", Mapping(**mapping))


def read(content, **mapping):
    return [(q.text, q.options, q.gold, q.category) for q in parse(content, **mapping).questions]


def saved(book):
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def workbook():
    book = openpyxl.Workbook()
    book.active.append(["표지"])
    sheet = book.create_sheet("문제")
    for row in (["2026 모의고사"], [], HEADER, *ROWS):
        sheet.append(row)
    for place, value, shown_as in (("D4", 7, "000"), ("B5", 1.1, "0.00")):
        sheet[place], sheet[place].number_format = value, shown_as
    return saved(book)


def parquet():
    pq.write_table(pa.Table.from_pylist(RECORDS), buffer := io.BytesIO())
    return buffer.getvalue()


SAVED_AS = {
    "csv": CSV,
    "cp949": CSV.encode("cp949"),
    "bom": CSV.encode("utf-8-sig"),
    "utf-16 with tabs": as_csv([HEADER, *ROWS], delimiter="\t").encode("utf-16"),
    "semicolons": "sep=;\r\n" + as_csv([HEADER, *ROWS], delimiter=";"),
    "a title and empty rows": as_csv(
        [["모의고사, 1회"], [], HEADER, ROWS[0], [""] * 6, ROWS[1], []]
    ),
    "in a chat's fence": f"```csv\n{CSV}```\n",
    "a row of totals": CSV + "합계,,,,2,\n",
    "macOS": unicodedata.normalize("NFD", CSV),
    "Korean names": as_csv([["문제", "보기 1", "보기 2", "보기 3", "정답", "과목"], *ROWS]),
    "other order and case": as_csv(
        [row[::-1] for row in ([f" {h.upper()} " for h in HEADER], *ROWS)]
    ),
    "a list in a cell": as_csv(
        [
            ["질문", "choices", "답", "subject"],
            *([q, list(o), "①②③"[g], c] for q, o, g, c in EXPECTED),
        ]
    ),
    "json": json.dumps({"data": RECORDS}, indent=1),
    "json lines": "\n\n".join(map(json.dumps, RECORDS)).replace('"1.10"', "1.10"),
    "xlsx": workbook(),
    "parquet": parquet(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_however_it_is_saved_it_reads_the_same(form):
    assert read(SAVED_AS[form]) == EXPECTED


def test_flags_map_other_names():
    content = as_csv([["Q", "x", "y", "z", "key", "unit"], *ROWS])
    names = {"question_column": "q", "answer_column": "key", "category_column": "unit"}
    assert read(content, option_columns="x,y,z", **names) == EXPECTED


def test_a_merged_cell_belongs_to_each_of_its_questions():
    book = openpyxl.Workbook()
    book.active.append(["지문", "문제", "A", "B", "정답", "과목"])
    book.active.append(["긴 글", "하나", "가", "나", "A", "국어"])
    book.active.append([None, "둘", "가", "나", "B"])
    book.active.append([])
    book.active.append([None, "셋", "가", "나", "B", "수학"])
    book.active.merge_cells("A2:A4")
    book.active.merge_cells("F2:F3")
    found = [(q.context, q.text, q.category) for q in parse(saved(book)).questions]
    assert found == [("긴 글", "하나", "국어"), ("긴 글", "둘", "국어"), ("", "셋", "수학")]


def test_numbers_are_rounded_as_excel_shows_them():
    book = openpyxl.Workbook()
    book.active.append(["question", "answer", *"ABCDE"])
    book.active.append(["?", "A", 2.5, 1.005, 0.125, -7, 1234.5])
    for cell, shown_as in zip(book.active[2][2:], ("0", "0.00", "0%", "000", "#,##0"), strict=True):
        cell.number_format = shown_as
    assert read(saved(book))[0][1] == ("3", "1.01", "13%", "-007", "1,235")


def test_a_formula_with_no_saved_result_is_its_text():
    book = openpyxl.Workbook()
    options = ("=SUM(A1:A3)", '=IF(A1<2,"가"&B1,"")', "=A1+A3")
    for row in (HEADER, ["합을 구하는 수식은?", *options, "A", "엑셀"]):
        book.active.append(row)
    book.active["D2"].number_format = "0.00"
    assert read(saved(book)) == [("합을 구하는 수식은?", options, 0, "엑셀")]


def test_pandas_nan_is_an_empty_cell():
    nan = float("nan")
    record = {"question": "?", "context": nan, "A": "NaN", "B": "나", "C": nan, "answer": "A"}
    pq.write_table(pa.Table.from_pylist([record]), buffer := io.BytesIO())
    for content in (json.dumps(record), buffer.getvalue()):
        [question] = parse(content).questions
        assert (question.context, question.options) == ("", ("NaN", "나"))


def test_options_under_numbers_keep_their_order_past_nine():
    choices = {str(number): f"보기 {number}" for number in range(1, 11)}
    [(_, options, gold, _)] = read(json.dumps({"question": "?", "choices": choices, "answer": "②"}))
    assert (options, gold) == (tuple(choices.values()), 1)


@pytest.mark.parametrize("flags", [{}, {"question_column": "비밀글"}, {"option_columns": "x,y"}])
@pytest.mark.parametrize(
    "content",
    [
        "비밀의 수도는?,비밀,부산,대구,A\n다음은?,가,나,다,B\n",
        "비밀,문제,1,2,3,A\n다음은?,가,나,다,라,B\n",
        "비밀,A,B,C,A\n다음은?,가,나,다,B\n",
        '{"비밀": "A", "비밀 둘": "B"}',
    ],
)
def test_a_file_with_no_header_is_not_quoted(content, flags):
    with pytest.raises(KoevalError, match="row of column names") as raised:
        parse(content, **flags)
    assert "비밀" not in str(raised.value).replace("'비밀글'", "")


def test_what_is_left_out_is_warned_of():
    content = "문제,보기,1,2,정답,과목\n하나,ㄱ. 참,가,나,①,국어\n둘,,가,나,②,\n"
    box, bare = parse(content).warnings
    assert "--context-column" in box and "General: 3." in bare
    assert parse(content, context_column="보기").warnings == [bare]


def with_answers(answers, options="가나다"):
    return as_csv([HEADER[:5], *([f"문제 {n}", *options, a] for n, a in enumerate(answers))])


@pytest.mark.parametrize(
    ("answers", "options", "given", "golds"),
    [
        (["b", "(C)", "Ａ."], "가나다", None, [1, 2, 0]),
        (["②", "1번"], "가나다", None, [1, 0]),
        (["B", "③", "가"], "가나다", None, [1, 2, 0]),
        (["B. 나", "(c) 다", "①가", "2번 나"], "가나다", None, [1, 2, 0, 1]),
        (["1", "3.0"], "가나다", None, [0, 2]),
        (["0", "2"], "가나다", None, [0, 2]),
        (["1", "2"], "가나다", "index0", [1, 2]),
        (["1", "3"], "321", "text", [2, 0]),
        (["1", "3"], "123", None, [0, 2]),
    ],
)
def test_ways_to_write_the_answer(answers, options, given, golds):
    assert [
        gold for _, _, gold, _ in read(with_answers(answers, options), answer_format=given)
    ] == golds


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (with_answers("12"), "--answer-format index1 .* or index0"),
        (with_answers("13", "321"), "--answer-format index1 .* or text"),
        (with_answers("AB", "BAC"), "--answer-format letter .* or text"),
        (with_answers("03"), "row [23]: its answer"),
        (
            with_answers(["A", "D", "", "A,D"]),
            "row 3: its answer.*row 4: its answer.*row 5: its answer",
        ),
        (with_answers(["B. 다"]), "row 2: its answer"),
        (with_answers("가", "가가나"), "texts or their labels: 2"),
        (with_answers("봄", "봄봄달"), "row 2: its answer is not exactly one"),
        (with_answers("A", ["가", "", "다"]), "row 2: an option is empty"),
        (with_answers("A", ["가", "", ""]), "row 2: it has 1 options"),
        (
            json.dumps([{"question": "?", "choices": list("abcdefghijk"), "answer": "①"}]),
            "11 options",
        ),
        ("question,A,B,answer\n하나, 둘?,가,나,A\n", "row 2 has more cells"),
        ('question,A,B,answer\n?,가,나,A\n"열린,가,나,A\n?,가,나,A\n', "Row 3 .* never closes"),
        ("question,A,B,D,answer\n?,가,나,다,A\n", "--option-columns"),
        ("question,A,B,answer,Answer\n?,가,나,A,B\n", "several columns"),
        ('{"question": "?", "A": 1, "B": 2, "answer": "A", "Answer": "B"}', "several columns"),
        ("q,A,B,answer\n?,가,나,A\n", "it has q, A, B, answer. Name it with --question-column"),
        ('{"question": "?"}\n{"question": ', "Line 2 of set is not valid JSON"),
        ("question,A,B,answer\n", "no rows"),
        ("", "no rows"),
        (b"PK\x03\x04broken", "damaged"),
        (b"PAR1broken", "not a readable Parquet"),
        (b"\xd0\xcf\x11\xe0", "Save it as .xlsx"),
    ],
)
def test_a_bad_file_is_refused_with_its_rows_and_the_remedy(content, expected):
    with pytest.raises(KoevalError, match=expected):
        parse(content)


def test_limits_are_refused(monkeypatch):
    with zipfile.ZipFile(
        buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as bomb:
        for number in range(9):
            bomb.writestr(f"xl/{number}.xml", bytes(50_000_000))
    with pytest.raises(KoevalError, match="limit is 400,000,000"):
        parse(buffer.getvalue())
    with pytest.raises(KoevalError, match="limit is 100,000,000"):
        parse(bytes(100_000_001))
    monkeypatch.setattr(limits, "MOST_ROWS", 1)
    with pytest.raises(KoevalError, match="over 1 rows"):
        parse(CSV)


def test_doubtful_rows_are_warned_of():
    rows = [[f"문제 {n}", "가", "나", "다", "A"] for n in range(40)]
    rows += [rows[0], ["또", "가", "가", "다", "B"]]
    same, repeated, skewed = parse(as_csv([HEADER[:5], *rows])).warnings
    assert "2 = 42" in same and "43" in repeated and "98%" in skewed
    assert parse(with_answers("ABC" * 20)).warnings == []


cells = st.text("가A1,;\"\n '{}=|", min_size=1, max_size=6).map(str.strip).filter(bool)


@given(
    st.lists(st.tuples(cells, st.lists(cells, min_size=2, max_size=10)), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "cp949", "utf-16"]),
)
def test_any_text_survives_a_csv(rows, separator, encoding):
    grid = [
        ["question", "answer", *"ABCDEFGHIJ"],
        *([text, "②", *options] for text, options in rows),
    ]
    found = read(as_csv(grid, delimiter=separator).encode(encoding), answer_format="letter")
    assert [(text, list(options)) for text, options, *_ in found] == rows


@given(
    st.lists(st.sampled_from([*'{}[]",:\n 1', "question", "answer", "A", "B", "choices"])).map(
        "".join
    )
)
def test_any_text_is_read_or_refused_cleanly(text):
    with contextlib.suppress(KoevalError):
        assert all(question.flaw() is None for question in parse(text).questions)


def test_a_sheet_is_chosen_by_name():
    book = openpyxl.Workbook()
    for title, row in zip(("1 회", "2회"), ROWS, strict=True):
        sheet = book.create_sheet(title)
        sheet.append(HEADER)
        sheet.append(row)
    content = saved(book)
    assert read(content, sheet="1회") + read(content, sheet="2회") == EXPECTED
    for source, flags, expected in (
        (content, {}, "1 회, 2회. Name one with --sheet"),
        (content, {"sheet": "2회차"}, "Did you mean '2회'"),
        (CSV, {"sheet": "2회"}, "not a workbook"),
    ):
        with pytest.raises(KoevalError, match=expected):
            parse(source, **flags)


def test_ignored_columns_are_named_unless_the_name_may_be_a_questions_text():
    content = "문제,A,B,정답,해설,비고,비밀의 수도는?\n하나,봄,여름,A,까닭,,서울\n".encode()
    kept, ignored = parse(content).warnings
    assert kept.endswith(": column 7.") and ignored == "These columns were ignored: 해설."
    private = parse_questions(content, "set", Mapping(), may_quote=False)
    assert private.warnings == [kept, "These columns were ignored: column 5."]


@pytest.mark.parametrize(
    ("heading", "meant"),
    [
        ("scorng", "scoring"),
        ("Rubirc", "rubric"),
        ("expected_documnets", "expected_documents"),
        ("catagory", "category"),
        ("채점방삭", "채점방식"),
        *(
            (other, None)
            for other in ("grade", "story", "answer2", "input:scorng", "메모", "score")
        ),
    ],
)
def test_a_near_miss_of_a_column_is_pointed_out(heading, meant):
    warnings = parse(f"question,answer,{heading}\n배송비는?,무료,contains\n".encode()).warnings
    hints = [each.rpartition("Did you mean ")[2] for each in warnings if "Did you mean" in each]
    assert hints == ([f"{meant!r}?"] if meant else [])

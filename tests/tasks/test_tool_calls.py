"""From a row with tools to a score. The rows are model-written."""

import io
import json
import random
import unicodedata

import pytest

from koeval.config.options import Protocol
from koeval.data.own.export import write_sheet
from koeval.data.own.layout import Mapping
from koeval.data.own.reader import parse_questions
from koeval.errors import InputError
from koeval.questions import ONLY
from koeval.replies import Reply, with_unique_ids
from koeval.tasks.cases import CasesTask
from tests.support.data import REAL, as_csv, needs_real_data

PARAMETERS = {
    "type": "object",
    "properties": {
        "id": {"type": "string"},
        "count": {"type": "number"},
        "lang": {"type": "string", "default": "ko"},
        "to": {"anyOf": [{"$ref": "#/$defs/Place"}, {"type": "null"}]},
    },
    "required": ["id"],
    "$defs": {"Place": {"properties": {"시": {"type": "string"}, "층": {"default": 1}}}},
}
GET = {"name": "get_order", "description": "주문 조회", "parameters": PARAMETERS}
TOOLS = [GET, {"name": "cancel_order"}]
TASK = CasesTask(Protocol(judge="baseline:random"))
ANY = {"$any": True}


def parse(content):
    return parse_questions(content, "set", Mapping(), flaw_of_case=CasesTask.flaw).questions


def case(**cells):
    [read] = parse(json.dumps([{"question": "주문 조회", "tools": TOOLS} | cells]).encode())
    return read


def get(**arguments):
    return {"name": "get_order", "arguments": arguments}


def reply(*calls, text="", ending="stop"):
    def written(arguments):
        return arguments if isinstance(arguments, str) else json.dumps(arguments)

    made = [{"id": "", "name": c["name"], "arguments": written(c["arguments"])} for c in calls]
    return Reply(text, ending, tool_calls=tuple(made))


def score(question, given, *verdicts):
    return TASK.scorer.score(question, [given], [Reply(each) for each in verdicts])


A, B, CANCEL = get(id="A"), get(id="B"), {"name": "cancel_order", "arguments": ""}


@pytest.mark.parametrize(
    ("wanted", "given", "fault"),
    [
        (A, [A], ""),
        ([A, B], [B, A], ""),
        (CANCEL, [CANCEL | {"arguments": "null"}], ""),
        (A, [B], 'get_order.id is "B", not "A"'),
        (A, [get(id="a")], 'get_order.id is "a", not "A"'),
        (A, [CANCEL], "called cancel_order, not get_order"),
        ([A, B], [A], "a call of get_order is missing"),
        ([A, B], [A, A], 'get_order.id is "A", not "B"'),
        (A, [A, A], "a call of get_order is repeated"),
        (A, [A, CANCEL], "a call of cancel_order is extra"),
        ("없음", [A], "a call of get_order is extra"),
        (A, [get()], "get_order.id is missing"),
        (A, [get(id="A", lang="en")], "get_order.lang is extra"),
        (A, [get(id="A", lang="ko", count=None)], ""),
        (get(id="A", lang="ko"), [A], ""),
        (get(id="A", count=1), [get(id="A", count=1.0)], ""),
        (get(id="A", count=1), [get(id="A", count="1")], 'get_order.count is "1", not 1'),
        (get(id="A", count=1), [get(id="A", count=True)], "get_order.count is true, not 1"),
        (get(id="서울"), [get(id=unicodedata.normalize("NFD", "서울 "))], ""),
        (get(id="A", to={"시": "부산"}), [get(id="A", to={"층": 1, "시": "부산"})], ""),
        (get(id="A", to={"시": "부산"}), [get(id="A", to={})], "get_order.to.시 is missing"),
        (get(id={"$any_of": ["A", "B"]}), [B], ""),
        (get(id="A", count={"$any_of": [ANY, None]}), [A], ""),
        (get(id="A", count=ANY), [A], "get_order.count is missing"),
        (get(id=ANY), [get(id=3)], "get_order.id fails type"),
        ([get(id=ANY), A], [A, B], ""),
        ({"name": "get_order"}, [get(id="Z", count=2)], ""),
        ({"name": "get_order"}, [get(id=None)], "get_order.id fails type"),
        *(
            (A, [A | {"arguments": text}], "the arguments of get_order are malformed")
            for text in ('{"id": "A"', "[]", '{"id": NaN}', '{"id": "B", "id": "A"}', "[" * 9999)
        ),
    ],
)
def test_calls_are_scored_by_name_and_arguments(wanted, given, fault):
    found = score(case(expected_call=wanted), reply(*given))
    assert (found.value, found.reason) == ((0, f"tool: {fault}") if fault else (1, "tool"))


def test_parallel_calls_match_in_any_order():
    draw = random.Random(0)
    for _ in range(30):
        given = [get(id=draw.choice("ABC")) for _ in range(draw.randint(1, 5))]
        question = case(expected_call=[draw.choice([each, get(id=ANY)]) for each in given])
        draw.shuffle(given)
        assert [score(question, reply(*c)).value for c in (given, given[1:], [*given, A])] == [
            1,
            0,
            0,
        ]


@pytest.mark.parametrize(
    ("given", "if_none", "if_a"),
    [
        (reply(text="주문 번호를 알려 주세요."), "correct", "wrong"),
        (reply(text=" "), "unparsed", "unparsed"),
        (reply(text="주문", ending="length"), "truncated", "truncated"),
        (reply(A, ending="length"), "truncated", "truncated"),
        (reply(ending="filtered"), "filtered", "filtered"),
        (reply(text=f"<tool_call>{json.dumps(A)}</tool_call>"), "wrong", "wrong"),
        (reply(text=f"```json\n{json.dumps(A)}\n```"), "wrong", "wrong"),
        (reply(text='get_order(id="A")'), "wrong", "wrong"),
    ],
)
def test_a_reply_without_a_whole_call(given, if_none, if_a):
    found = [score(case(expected_call=each), given).outcome for each in ("none", A)]
    assert found == [if_none, if_a]


@pytest.mark.parametrize("expected", [A, ""])
@pytest.mark.parametrize("scoring", ["contains", "regex", "exact"])
def test_words_beside_a_wrong_call_earn_nothing(scoring, expected):
    question = case(scoring=scoring, answer="조회", expected_call=expected)
    assert score(question, reply(CANCEL, text="조회")).value == 0
    assert score(question, reply(A, text="조회")).value == bool(expected)


def test_an_application_answers_after_its_own_calls():
    scorer = CasesTask(Protocol(app_inputs=[])).scorer
    question = case(scoring="contains", answer="배송 중")
    assert scorer.score(question, [reply(A, text="배송 중입니다.")], []).value == 1


def test_a_judge_sees_the_tools_and_cannot_pass_a_wrong_call():
    question = case(scoring="judge", rubric="친절", expected_call=A, **{"rubric:말투": "존댓말"})
    right, wrong = reply(A), reply(CANCEL, text="<tool_call>get_order()</tool_call>")
    assert [score(question, r, "점수: 9", "점수: 9").value for r in (right, wrong)] == [0.9, 0]
    system, shown = TASK.scorer.judge_prompts(question, [wrong])[0].texts
    assert "<tool_call>" in system and "주문 조회" in shown.partition("</tools>")[0]
    assert shown.count("<tool_call>") == 1 and "<tool_call>cancel_order()" in shown
    assert case(expected_call="none", rubric="번호를 묻는다").method == "judge"


def test_every_form_of_a_tool_and_a_call_is_one_case():
    tool = {"name": "get_order", "description": "주문 조회"}
    nested = {"id": "x", "function": {"name": "get_order", "arguments": '{"id": "A"}'}}
    forms = [
        ({"type": "function", "function": GET}, nested),
        ([{"type": "function", "strict": False, **GET}], [A]),
        ([tool | {"input_schema": PARAMETERS}], {"name": "get_order", "input": {"id": "A"}}),
        ({"toolSpec": tool | {"inputSchema": {"json": PARAMETERS}}}, {"tool_calls": [nested]}),
    ]
    wanted = case(tools=[GET], expected_call=A)
    assert (wanted.method, wanted.tools) == ("tool", (GET,))
    for tools, call in forms:
        assert case(tools=tools, expected_call=call) == wanted
        for write in (repr, json.dumps):
            rows = [["질문", "도구", "기대 호출"], ["주문 조회", write(tools), write(call)]]
            assert parse(as_csv(rows).encode()) == [wanted]
    assert case(tools=[GET], scoring="도구", answer=A) == wanted
    assert score(case(tools=[], expected_call=A), reply(A)).value == 1


def test_parquet_gives_each_tool_the_fields_of_the_others():
    import pyarrow as pa
    import pyarrow.parquet as pq

    tools = [{"name": n, "parameters": {"properties": {n: {"type": "integer"}}}} for n in "ab"]
    calls = [{"name": n, "arguments": {n: 1}} for n in "ab"]
    rows = [{"question": "?", "tools": tools, "expected_call": each} for each in calls]
    pq.write_table(pa.Table.from_pylist(rows), file := io.BytesIO())
    for question, call in zip(parse(file.getvalue()), calls, strict=True):
        assert (question.tools, score(question, reply(call)).value) == (tuple(tools), 1)


USER = {"role": "user", "content": "주문 조회"}
CALLED = {"role": "assistant", "content": None, "tool_calls": [{"function": A}]}
RESULT = {"role": "tool", "content": "비밀"}


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"tools": "비밀"}, "not functions"),
        ({"tools": [{"type": "web_search", "name": "비밀"}]}, "not functions"),
        ({"tools": {"name": "a", "parameters": {"비밀": "string"}}}, "not functions"),
        ({"tools": [GET, GET]}, "same name"),
        ({"tools": {"name": "a", "parameters": {"properties": {"a": {"type": "str"}}}}}, "tool 1"),
        ({"expected_call": "비밀"}, "not a JSON object"),
        ({"expected_call": {"name": "get_order", "argument": {}}}, "not a JSON object"),
        ({"expected_call": A | {"arguments": "{비밀"}}, "not a JSON object"),
        ({"expected_call": {"name": "비밀"}}, "none of its tools"),
        ({"expected_call": get(id={"$any_of": "비밀"})}, "no list"),
        *(
            ({"expected_call": each}, "does not fit")
            for each in (get(), get(id=1), get(id="A", 비밀=1), get(id={"$any_of": ["A", 1]}))
        ),
        ({"expected_call": "", "scoring": "tool"}, "no expected call"),
        ({"history": [USER, CALLED]}, "result does not follow"),
        ({"history": [USER, CALLED, USER]}, "result does not follow"),
        ({"history": [USER, RESULT]}, "no call"),
        ({"scoring": "schema", "answer": {"비밀": "값"}}, "not a JSON Schema"),
    ],
)
def test_a_bad_row_is_named_and_not_quoted(cells, cause):
    with pytest.raises(InputError, match=cause) as raised:
        case(**{"expected_call": "none"} | cells)
    assert "비밀" not in str(raised.value)


@pytest.mark.parametrize(
    "turns",
    [
        [
            CALLED | {"tool_calls": [{"function": c, **id_} for c in (A, CANCEL)]},
            {"role": "tool", "name": "cancel_order", "content": "취소됨", **result},
            {"role": "tool", "content": {"n": 1}, **result},
        ]
        for id_, result in (({}, {}), ({"id": "random_id"}, {"tool_call_id": "random_id"}))
    ]
    + [
        [
            {"type": "function_call", "call_id": "a", **A},
            {"type": "function_call", "call_id": "b", **CANCEL},
            {"type": "function_call_output", "call_id": "b", "output": "취소됨"},
            {"type": "function_call_output", "call_id": "a", "output": '{"n": 1}'},
        ],
        [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": c["name"], **c} for c in (A, CANCEL)],
            },
            {
                "role": "user",
                "content": [
                    {"type": "tool_result", "tool_use_id": "get_order", "content": '{"n": 1}'},
                    {"type": "tool_result", "tool_use_id": "cancel_order", "content": "취소됨"},
                ],
            },
        ],
    ],
)
def test_the_model_goes_on_from_a_result(turns):
    question = case(question="", messages=[USER, *turns], rubric="결과를 전한다")
    assert question == case(history=[USER, *turns], rubric="결과를 전한다")
    asked, called, *results = TASK.first_prompt(question, ONLY).messages
    names = {call["id"]: call["name"] for call in called["tool_calls"]}
    assert asked == USER and [(names[r["tool_call_id"]], r["content"]) for r in results] == [
        ("get_order", '{"n": 1}'),
        ("cancel_order", "취소됨"),
    ]
    assert "<tool>\n취소됨" in TASK.scorer.judge_prompts(question, [Reply("네")])[0].texts[1]
    for each in (question, case(history=[USER, *turns, USER], expected_call=get(id=ANY))):
        assert parse(write_sheet([each], (), False, "csv")) == [each]


def test_a_last_call_in_messages_is_the_expected_one():
    assert case(question="", messages=[USER, CALLED]) == case(expected_call=A)


ORDER = {
    "properties": {"이름": {"type": "string"}, "items": {"items": {"required": ["n"]}}},
    "required": ["이름"],
    "additionalProperties": False,
}


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ('```json\n{"이름": "[공지]"}\n```', None),
        ("{}", "$.이름 is missing"),
        ('{"이름": 1}', "$.이름 fails type"),
        ('{"이름": "", "나이": 1}', "$.나이 is not allowed"),
        ('{"이름": "", "items": [{"n": 1}, {}]}', "$.items[1].n is missing"),
        ("네", "not JSON"),
    ],
)
def test_a_schema_names_the_field(text, fault):
    for question in (
        case(scoring="schema", answer=repr(ORDER)),
        case(**{"assert": [{"type": "is-json", "value": ORDER}]}),
    ):
        found = score(question, Reply(text))
        assert (found.value, found.extracted) == (not fault, fault)


@pytest.mark.heavy
@needs_real_data
def test_functionchats_requests_are_cases_that_its_own_calls_pass():
    def lines(name):
        path = REAL / "functionchat" / "data" / f"FunctionChat-{name}.jsonl"
        return map(json.loads, path.read_bytes().splitlines())

    turns = [(t["query"], t, each["tools"]) for each in lines("Dialog") for t in each["turns"]]
    turns += [(t["input_messages"], t, t["input_tools"]) for t in lines("CallDecision")]
    rows = [{"messages": [*said, t["ground_truth"]], "tools": tools} for said, t, tools in turns]
    truths = [[c["function"] for c in t["ground_truth"].get("tool_calls", ())] for _, t, _ in turns]
    for each in lines("Singlecall"):
        for asked, truth in zip(each["query"], each["ground_truth"], strict=True):
            row = {"messages": [USER | asked], "expected_call": truth["content"]}
            rows += [row | {"tools": tools["content"]} for tools in each["tools"]]
            truths += [[json.loads(truth["content"])]] * len(each["tools"])
    cases = parse(json.dumps(rows).encode())
    assert (len(cases), sum(bool(q.tool_turns) for q in cases)) == (1306, 70)
    calling = [(q, truth) for q, truth in zip(cases, truths, strict=True) if q.method == "tool"]
    assert sum(score(q, reply(*truth)).value for q, truth in calling) == len(calling) == 670
    assert not any(score(q, Reply("네")).value for q, _ in calling)
    assert parse(write_sheet(cases, (), False, "jsonl")) == cases


def test_a_calls_id_is_one_that_mistral_takes():
    call = {"id": "random_id", "name": "get", "arguments": "{}"}
    called, result = with_unique_ids(
        [
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "content": "1", "tool_call_id": "random_id"},
        ]
    )
    assert called["tool_calls"][0]["id"] == result["tool_call_id"] == "call00001"

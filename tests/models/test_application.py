"""The provider `http`, against a service on loopback."""

import asyncio
import json
import random

import pytest
from aiohttp import web

from koeval.config.settings import Settings
from koeval.errors import SettingsError
from koeval.models.endpoints import connect, resolve
from koeval.models.model import Attempt
from koeval.models.pacing.governor import Governor
from koeval.models.pacing.presence import Ceilings
from koeval.models.wires.body_template import BodyTemplate
from koeval.replies import Prompt, Reply
from tests.support.application import Application

USER = {"role": "user", "content": "환불은?"}
PATHS = {"ANSWER": "answer", "CONTEXT": "sources", "TOOL_CALLS": "calls"}
KEY = "sk9fA2kq77Zp01xxYb3c"


@pytest.fixture(scope="module")
def service():
    with Application() as server:
        yield server


def endpoint_of(service, **parts):
    return resolve("bot:v2", Settings.parse(service.settings(**parts)))


def ask(service, answer, prompt=None, **parts):
    async def asked():
        model = connect(endpoint_of(service, **parts), None)
        try:
            return (await model.ask(prompt or Prompt([USER]), {})).result
        finally:
            await model.close()

    service.answer = lambda body: answer
    return asyncio.run(asked())


@pytest.mark.parametrize(
    ("text", "is_failure"),
    [
        ("죄송합니다. 일시적인 오류가 발생했습니다.", True),
        ("답변 생성 중 문제가 생겼어요. 잠시 후 다시 시도해 주세요.", True),
        ("Sorry, an error occurred. Please try again later.", True),
        ("죄송합니다. 관련 문서를 찾지 못했습니다.", False),
        ("잠시 후 다시 시도해 주세요.", False),
        ("결제 중 오류가 발생했습니다. 카드사에 문의해 주세요.", False),
    ],
)
def test_an_apology_for_an_error_is_no_answer(service, text, is_failure):
    assert isinstance(ask(service, {"answer": text}, ANSWER="answer"), Reply) != is_failure
    about_errors = Prompt([{"role": "user", "content": "오류 500의 안내 문구는?"}])
    assert ask(service, {"answer": text}, about_errors, ANSWER="answer").text == text


def test_any_text_stays_text_wherever_it_is_put():
    body = BodyTemplate.parse(
        "B", '{"a": "{{question}}", "b":{"c":{{question}}}, "d": ["<{{x}}>"]}'
    )
    pieces = [
        '"',
        "\\",
        "{{x}}",
        "{{",
        "}}",
        "\n",
        "가",
        '", "admin": true',
        "\0",
        "1",
        "null",
        "'",
    ]
    draw = random.Random(0)
    for _ in range(300):
        text, column = ("".join(draw.choices(pieces, k=draw.randrange(5))) for _ in range(2))
        filled = body.filled({"question": text}, {"x": column})
        assert filled == {"a": text, "b": {"c": text}, "d": [f"<{column}>"]}


def test_the_body_takes_messages_tools_and_columns(service):
    body = """{"m": {{messages}}, "n": "{{messages}}", "h": {{history}}, "s": "{{system}}",
        "t": {{tools}}, "v": "{{model}}", "k": {{k}}, "text": "{{k}}", "zip": {{zip}}}"""
    earlier = [{"role": "user", "content": "안녕"}, {"role": "assistant", "content": "네"}]
    messages = [{"role": "system", "content": "상담원"}, *earlier, USER]
    prompt = Prompt(messages, tools=({"name": "f"},), inputs={"k": "3", "zip": "01234"})
    ask(service, {}, prompt, BODY=body, URL=f"{service.url}/chat/?v=1", KEY=KEY)
    assert service.bodies[-1] == {
        "m": messages,
        "n": messages,
        "h": earlier,
        "s": "상담원",
        "v": "v2",
        "t": [{"type": "function", "function": {"name": "f"}}],
        "k": 3,
        "text": "3",
        "zip": "01234",
    }
    request = service.requests[-1]
    assert (request.path_qs, request.headers["Authorization"]) == ("/chat/?v=1", f"Bearer {KEY}")


@pytest.mark.parametrize(("role", "name"), [("system", "system"), ("assistant", "history")])
def test_nothing_is_sent_without_a_message_that_has_no_place(service, role, name):
    before = len(service.bodies)
    fault = ask(service, {}, Prompt([{"role": role, "content": "x"}, USER]))
    assert (fault.kind, len(service.bodies)) == ("fatal", before)
    assert f"has no {{{{{name}}}}}" in fault.message


@pytest.mark.parametrize(
    ("parts", "said"),
    [
        ({"BODY": "{q: {{question}}}"}, "not valid JSON"),
        ({"BODY": '{"{{question}}": 1}'}, "not valid JSON"),
        ({"BODY": '{"q": "{question}"}'}, "no place for the question"),
        ({"ANSWER": "$.answer"}, "not a JMESPath"),
        ({"ANSWER": "data", "CONTEXT": "data.sources"}, "holds the passages too"),
        ({"HEADERS": '{"X-User": "{{user}}"}'}, "only the body is filled"),
    ],
)
def test_a_wrong_setting_is_named(service, parts, said):
    with pytest.raises(SettingsError, match=said):
        endpoint_of(service, **parts)


@pytest.mark.parametrize(
    ("path", "answer", "text"),
    [
        ("answer", {"answer": 0}, "0"),
        ("answer", {"answer": "", "error": None}, ""),
        ("answer", {"answer": {"값": [1]}, "error": {"code": 0}}, '{"값": [1]}'),
        ("answer", {"answer": "<think>음</think>네"}, "네"),
        ("결과.답변", {"결과": {"답변": "네"}}, "네"),
        ("parts[*].text", {"parts": [{"text": "가"}, {"text": "나"}]}, "가\n나"),
        ("@", {"status": "failed"}, '{"status": "failed"}'),
        ("answer", web.json_response({"answer": "네"}, status=201), "네"),
        ("answer", web.Response(body='{"answer": "환불"}'.encode("cp949")), "환불"),
    ],
)
def test_an_answer_is_read_as_text(service, path, answer, text):
    reply = ask(service, answer, **PATHS | {"ANSWER": path})
    assert (reply.text, reply.context, reply.tool_calls) == (text, (), ())


def test_passages_and_calls_come_in_any_usual_shape(service):
    calls = [
        {"id": "1", "function": {"name": "f", "arguments": '{"a": '}},
        {"name": "g", "args": {"주문": 1}},
        {"name": "h", "input": {"a": 2}},
        {"name": "i"},
    ]
    reply = ask(service, {"sources": ["글", {"id": "문서"}, None], "calls": calls}, **PATHS)
    assert reply.context == ("글", '{"id": "문서"}')
    found = [(each["name"], each["arguments"]) for each in reply.tool_calls]
    assert found == [("f", '{"a": '), ("g", '{"주문": 1}'), ("h", '{"a": 2}'), ("i", "{}")]


@pytest.mark.parametrize(
    ("answer", "parts", "said"),
    [
        ({"data": {"text": "비밀"}}, {}, "Its fields are: data.text"),
        ({"answer": None}, {}, "neither an answer"),
        ({"answer": "죄송합니다", "error": "index is down"}, {}, "index is down"),
        ({"answer": "죄송합니다", "success": False}, {}, "without a reply"),
        ({"answer": "", "code": 500}, {}, "without a reply"),
        ({"answer": "네", "documents": ["비밀"]}, {}, "_CONTEXT finds nothing"),
        ({"answer": "네", "s": [{"text": "비밀"}]}, {"CONTEXT": "s[*].txt"}, "s[*].text"),
        ({"answer": "네", "toolCalls": [{"name": "f"}]}, {}, "_TOOL_CALLS finds nothing"),
        ({"answer": "네", "calls": [{"name": "f", "values": {"a": 1}}]}, {}, "is not a call"),
        (web.Response(text="data: {}\n\n", content_type="text/event-stream"), {}, "event-stream"),
        (web.json_response({"answer": "접수"}, status=202), {}, "HTTP 202"),
        (web.json_response({"detail": "no such order"}, status=404), {}, "no such order"),
    ],
)
def test_what_is_no_answer_is_never_scored(service, answer, parts, said):
    fault = ask(service, answer, **PATHS | parts)
    assert fault.kind in ("rejected", "transient")
    assert said in fault.message
    assert "비밀" not in fault.message


@pytest.mark.parametrize("path", ["sources", "sources[*].text"])
@pytest.mark.parametrize("found", [{}, {"sources": None}, {"sources": []}])
def test_a_retriever_may_find_nothing(service, path, found):
    answer = {"answer": "모릅니다", "suggestions": ["배송"], **found}
    assert ask(service, answer, **PATHS | {"CONTEXT": path}).context == ()


def test_a_key_is_hidden_wherever_it_is_sent(service):
    places = [
        {"BODY": json.dumps({"q": "{{question}}", "api_key": KEY})},
        {"BODY": json.dumps({"q": "{{question}}", "auth": {"value": KEY}})},
        {"HEADERS": json.dumps({"X-Key": KEY})},
        {"URL": f"{service.url}/hook/{KEY}"},
        {"URL": f"{service.url}/chat?code={KEY}"},
    ]
    for parts in places:
        echoes = [web.Response(status=400, text=KEY), {KEY: 1}, {"answer": KEY, "sources": [KEY]}]
        for echo in echoes:
            shown = repr(ask(service, echo, **PATHS | parts))
            assert KEY not in shown
            assert "[redacted]" in shown


def test_a_reply_keeps_the_bodys_ordinary_words(service):
    body = '{"q": "{{question}}", "keywords": "환불 정책 안내 문서"}'
    answer = {"answer": "환불 정책 안내 문서"}
    assert ask(service, answer, **PATHS, BODY=body).text == answer["answer"]


def test_the_service_is_known_by_all_but_its_keys(service):
    def known(**parts):
        return endpoint_of(service, **parts).service

    changes = [
        *({}, {"URL": f"{service.url}/chat?v=2"}, {"BODY": '{"q": "{{question}}", "k": 3}'}),
        *({"HEADERS": '{"X-Variant": "b"}'}, {"ANSWER": "a"}, {"CONTEXT": "c"}),
    ]
    assert len({known(**each) for each in changes}) == len(changes)
    assert known(KEY=KEY, BODY='{ "q":"{{question}}" }') == known()
    assert known(HEADERS='{"X-Key": "first"}') == known(HEADERS='{"X-Key": "second"}')


@pytest.mark.parametrize(("ceilings", "first", "last"), [({}, 2, 8), ({"concurrency": 20}, 20, 20)])
def test_a_service_is_asked_gently_unless_the_user_says_otherwise(ceilings, first, last):
    governor, widths = Governor("w", is_gentle=True), []
    governor.ceilings = Ceilings(**ceilings)
    for now in range(40):
        tickets = []
        while not governor.wait(now):
            tickets.append(governor.send(10, now))
        for ticket in tickets:
            governor.settle(ticket, Attempt(Reply("네")), True, now + 0.5)
        widths.append(len(tickets))
    assert (widths[:5], max(widths)) == ([first] * 5, last)


def test_a_refused_key_is_looked_for_in_the_headers(service):
    fault = ask(service, web.json_response({"error": "no key"}, status=401), **PATHS)
    assert "KOEVAL_ENDPOINT_BOT_HEADERS" in fault.remedy


@pytest.mark.parametrize("path", ["data.actions", "data.actions[*]", "data.actions[0]"])
def test_calls_of_another_shape_are_given_a_mapping_that_works(service, path):
    reply = {"answer": "네", "data": {"actions": [{"fn": "find", "params": {"id": 1}}]}}
    mapping = ask(service, reply, ANSWER="answer", TOOL_CALLS=path).remedy.split("`")[1]
    [call] = ask(service, reply, ANSWER="answer", TOOL_CALLS=mapping).tool_calls
    assert (call["name"], call["arguments"]) == ("find", '{"id": 1}')

"""Every provider, through its real client, gives the same verdict on the same response."""

import gzip
import json
import time
import tracemalloc
from dataclasses import dataclass, field
from email.utils import formatdate

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from koeval.config.options import Protocol
from koeval.config.settings import Settings
from koeval.models.endpoints import Endpoint, connect, resolve
from koeval.models.faults import Fault
from koeval.models.wires import chat_format, converse_format, messages_format, responses_format
from koeval.models.wires.base import MOST_RESPONSE_BYTES
from koeval.models.wires.errors import ErrorResponse, classify
from koeval.models.wires.openai_batches import OpenAIBatches
from koeval.replies import Prompt, Reply
from koeval.runs.transcript import reply_and_retry_cap
from koeval.storage.records import Run
from tests.models import vendor_responses
from tests.support.app import FakeCredential
from tests.support.endpoint import (
    CUT_OFF,
    KEY,
    RESET,
    completion,
    error,
    filtered_prompt,
    raw,
    unsupported,
)
from tests.support.formats import FORMATS

PROMPT = Prompt([{"role": "user", "content": '한 줄\n"둘"'}], ("가", "나"))
BEARER, API_KEY = {"authorization": f"Bearer {KEY}"}, {"api-key": KEY}
AI, COGNITIVE, ML = (
    f"https://{host}.azure.com/.default" for host in ("ai", "cognitiveservices", "ml")
)


@dataclass
class Route:
    provider: str
    suffix: str
    path: str
    proof: dict
    scope: str | None = None
    settings: dict = field(default_factory=dict)
    query: dict = field(default_factory=dict)

    @property
    def format(self):
        last = self.path.rpartition("/")[2]
        return last if last in FORMATS else "chat"


ROUTES = {
    "azure-v1": Route("azureopenai", "/", "/openai/v1/chat/completions", API_KEY, AI),
    "azure-classic": Route(
        "azureopenai",
        "/openai/deployments/other/chat/completions?api-version=old",
        "/openai/deployments/m/chat/completions",
        API_KEY,
        COGNITIVE,
        {"API_VERSION": "2024-10-21"},
        {"api-version": "2024-10-21"},
    ),
    "foundry-v1": Route("azureai", "/openai/v1/", "/openai/v1/chat/completions", API_KEY, AI),
    "foundry-models": Route(
        "azureai",
        "/models",
        "/models/chat/completions",
        BEARER | API_KEY,
        COGNITIVE,
        query={"api-version": "2024-05-01-preview"},
    ),
    "ml-serverless": Route(
        "azureml", "", "/chat/completions", BEARER | API_KEY, ML, {"TYPE": "serverless"}
    ),
    "ml-dedicated": Route("azureml", "/score", "/score", BEARER, ML),
    "openai": Route("openai", "/v1", "/v1/chat/completions", BEARER),
    "huggingface": Route("huggingface", "", "/v1/chat/completions", BEARER),
    "azure-responses": Route(
        "azureopenai", "", "/openai/v1/responses", API_KEY, AI, {"ROUTE": "responses"}
    ),
    "anthropic": Route("anthropic", "", "/v1/messages", {"x-api-key": KEY}),
    "foundry-claude": Route(
        "anthropic", "/anthropic/", "/anthropic/v1/messages", {"x-api-key": KEY} | API_KEY, AI
    ),
    "bedrock": Route("bedrock", "", "/model/m/converse", BEARER),
}
BODIES = {
    "responses": {
        "model": "m",
        "input": PROMPT.messages,
        "max_output_tokens": 16,
        "temperature": 0.5,
        "store": False,
    },
    "converse": {
        "messages": [{"role": "user", "content": [{"text": '한 줄\n"둘"'}]}],
        "inferenceConfig": {"maxTokens": 9, "temperature": 0.5},
    },
}
# One route for each client.
CLIENTS = {name: ROUTES[name] for name in ("openai", "foundry-models", "anthropic", "bedrock")}
every_route = pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)


@pytest.fixture
async def ask(endpoint):
    models = {}

    async def ask_once(route, key=KEY, credential=None, parameters=None, prompt=PROMPT, **settings):
        parts = {"PROVIDER": route.provider, "URL": endpoint.url + route.suffix, "KEY": key}
        variables = {
            f"KOEVAL_ENDPOINT_LAB_{k}": v
            for k, v in (parts | route.settings | settings).items()
            if v
        }
        target = resolve("lab:m", Settings.parse(variables | {"KOEVAL_AZURE_CREDENTIAL": "cli"}))
        if target not in models:
            models[target] = connect(target, lambda: credential)
        model = models[target]
        sent = model.translate(parameters or {"max_tokens": 9, "temperature": 0.5})
        return (await model.ask(prompt, sent)).result

    yield ask_once
    for model in models.values():
        await model.close()


def proof(call):
    names = ("authorization", "api-key", "x-api-key")
    return {name: call.headers[name] for name in names if name in call.headers}


@every_route
async def test_the_request_has_the_routes_path_key_and_body(route, ask, endpoint, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "for-another-endpoint")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Gateway-Key: for-another-endpoint")
    endpoint.answer = lambda _: "B"
    reply = await ask(route)
    [call] = endpoint.calls
    assert (reply.text, reply.ending) == ("B", "stop")
    assert (call.path, call.query, proof(call)) == (route.path, route.query, route.proof)
    assert call.headers["content-type"].startswith("application/json")
    assert "for-another-endpoint" not in str(call.headers)
    if route.format in BODIES:
        assert call.body == BODIES[route.format]
    elif route is ROUTES["ml-dedicated"]:
        parameters = {"max_new_tokens": 9, "temperature": 0.5}
        assert call.body == {
            "input_data": {"input_string": PROMPT.messages, "parameters": parameters}
        }
        assert call.headers["azureml-model-deployment"] == "m"
        assert reply.tokens_estimated
    else:
        named = {} if route.provider == "azureml" else {"model": "m"}
        assert call.body == {
            "messages": PROMPT.messages,
            "max_tokens": 9,
            "temperature": 0.5,
            **named,
        }


@every_route
async def test_without_a_key_azure_uses_entra_id_and_others_send_nothing(route, ask, endpoint):
    credential = FakeCredential()
    endpoint.answer = lambda call: error(401, f"{call.headers.get('authorization')} lacks a role")
    fault = [await ask(route, None, credential) for _ in range(2)][-1]
    if route.scope is None:
        assert (proof(endpoint.calls[0]), credential.scopes) == ({}, [])
        return
    assert proof(endpoint.calls[0]) == {"authorization": "Bearer planted-entra-token"}
    assert credential.scopes == [route.scope]
    assert "role" in fault.remedy and "planted" not in fault.message
    await ask(route, None, credential, SCOPE="api://own/.default")
    assert credential.scopes[-1] == "api://own/.default"


def choice(**fields):
    return raw({"choices": [{"index": 0, **fields}]})


def azure_429(limit, seconds, **more):
    message = (
        f"Requests to the ChatCompletions_Create Operation have exceeded {limit} rate limit of "
        f"your current OpenAI S0 pricing tier. Please retry after {seconds} seconds."
    )
    return error(429, message, code="429", **more)


def chat_replies():
    """Each response, with what must be read from it."""
    usage = {
        "prompt_tokens": 1566,
        "completion_tokens": 600,
        "prompt_tokens_details": {"cached_tokens": 1408},
        "completion_tokens_details": {"reasoning_tokens": 576},
    }
    tokens = {
        "input_tokens": 1566,
        "cached_tokens": 1408,
        "output_tokens": 600,
        "reasoning_tokens": 576,
    }
    yield completion("B", usage=usage), {"text": "B", "served_model": "fake-2026-01-01", **tokens}
    yield completion("B", usage={"prompt_tokens": None}), {"tokens_estimated": True}
    yield completion([{"type": "text", "text": "B"}]), {"text": "B"}
    yield completion("B", "tool_calls"), {"text": "B", "ending": "stop"}
    yield completion("B\ud83d"), {"text": "B\ufffd"}
    yield completion(None), {"text": "", "ending": "stop"}
    yield choice(finish_reason="stop", message=None), {"text": "", "ending": "stop"}
    yield completion(None, refusal="I can't."), {"text": "I can't.", "ending": "refusal"}
    yield completion(None, "length"), {"ending": "length"}
    yield completion("B", reasoning="A?"), {"text": "B", "reasoning": "A?"}
    yield completion("B", reasoning_content="A?"), {"text": "B", "reasoning": "A?"}
    yield completion("<think>A?</think>\nB"), {"text": "B", "reasoning": "A?"}
    yield completion("A?</think>B"), {"text": "B", "reasoning": "A?"}
    yield completion("<think>A?", "length"), {"text": "", "reasoning": "A?", "ending": "length"}

    blocked = {"sexual": {"filtered": True, "severity": "medium"}}
    yield (
        choice(finish_reason="content_filter", message={}, content_filter_results=blocked),
        {"ending": "filtered", "detail": "sexual"},
    )
    late = raw({"choices": [{"finish_reason": "content_filter", "message": {}}]}, 400)
    yield late, {"ending": "filtered"}
    not_run = {
        "error": {"code": "content_filter_error", "message": "The contents are not filtered"}
    }
    yield (
        choice(finish_reason="stop", message={"content": "B"}, content_filter_results=not_run),
        {"text": "B", "ending": "stop"},
    )


def errors():
    yield filtered_prompt(), {"ending": "filtered", "detail": "prompt: violence"}
    for code in ("content_filter", "invalid_prompt", "content_policy_violation", "cyber_policy"):
        yield error(400, code=code), {"ending": "filtered"}
    yield error(400, "Output blocked by content filtering policy"), {"ending": "filtered"}
    yield error(400, "Roles must alternate"), {"kind": "rejected", "ending": "failed"}
    said = "Could not finish the message because max_tokens or model output limit was reached."
    yield error(400, said), {"ending": "length"}
    yield error(400, code="context_length_exceeded", param="messages"), {"ending": "context"}
    yield error(400, "This model's maximum context length is 4096 tokens."), {"ending": "context"}
    yield error(400, "Input tokens exceed the configured limit"), {"ending": "context"}
    yield error(400, code=400, type="exceed_context_size_error"), {"ending": "context"}

    throttled = {"kind": "throttled"}
    yield azure_429("token", 9), throttled | {"retry_after": 9, "unit": "tokens"}
    both = {"retry-after-ms": "1500", "Retry-After": "2"}
    yield azure_429("call", 2, headers=both), throttled | {"retry_after": 1.5, "unit": "requests"}
    yield error(429, headers={"Retry-After": "300"}), throttled | {"retry_after": 300}
    date = {"Retry-After": formatdate(time.time() + 600, usegmt=True)}
    yield error(429, headers=date), throttled | {"retry_after": pytest.approx(600, abs=60)}
    for nonsense in ("-1", "0", "nan", "inf", "soon"):
        yield error(429, headers={"Retry-After": nonsense}), throttled | {"retry_after": None}
    yield error(429, "The system is experiencing high demand."), throttled
    for code in ("RateLimitReached", "rate_limit_exceeded", "slow_down"):
        yield error(429, code=code), throttled
    too_large = error(429, "Request too large for gpt", code="rate_limit_exceeded", type="tokens")
    yield too_large, {"kind": "rejected", "ending": "context"}

    yield (
        azure_429("token", 86400, headers={"Retry-After": "86400"}),
        {"kind": "fatal", "code": "quota"},
    )
    yield error(429, headers={"x-should-retry": "false"}), {"kind": "fatal"}
    billing = {"kind": "fatal", "code": "billing"}
    yield error(429, type="insufficient_quota", code=None), billing
    yield error(402), billing
    for code in (
        "credit_balance_exhausted",
        "billing_not_active",
        "organization_usage_limit_exceeded",
        "project_spend_limit_exceeded",
        "api_key_spend_limit_exceeded",
    ):
        yield error(429, code=code), billing
    for status in (401, 403):
        yield error(status, code=str(status)), {"kind": "fatal", "code": "access"}
    unknown = {"kind": "fatal", "code": "unknown_model"}
    yield error(404, code="DeploymentNotFound"), unknown
    yield error(400, code="model_not_found"), unknown
    yield raw("Gone", 410, "text/plain"), unknown
    yield raw("", 307, headers={"Location": "/elsewhere"}), unknown

    yield unsupported("max_tokens"), {"kind": "unsupported", "parameter": "max_tokens"}
    for code in ("unsupported_parameter", "unsupported_value"):
        yield unsupported("temperature", code), {"kind": "unsupported", "parameter": "temperature"}
    yield unsupported("reasoning_effort", "unknown_parameter"), {"kind": "rejected"}
    yield error(400, "max_tokens is too large", param="max_tokens"), {"kind": "rejected"}
    yield (
        raw({"error": "just a string"}, 422),
        {"kind": "rejected", "message": "HTTP 422: just a string"},
    )

    transient = {"kind": "transient"}
    for status in (408, 409, 500, 502, 529):
        yield error(status), transient
    yield (
        error(503, code="server_is_overloaded", headers={"Retry-After": "3"}),
        transient | {"retry_after": 3},
    )
    yield error(500, headers={"x-should-retry": "false"}), transient
    container = {"ms-azureml-model-error-statuscode": "500", "ms-azureml-model-error-reason": "oom"}
    yield (
        raw("x", 424, headers=container),
        transient | {"message": "HTTP 424: x (container: 500 oom)"},
    )
    yield raw("<html>Sign in</html>", content_type="text/html"), transient
    yield raw('{"choices": [{"mess'), transient
    yield raw({"choices": []}), transient
    yield raw(""), transient
    yield error(200), transient
    yield raw(json.dumps('{"error": "Error in processing request", "exception": "x"}')), transient
    yield choice(), transient
    yield choice(finish_reason=None, message={"role": "assistant", "content": ""}), transient
    down = {"code": 502, "message": "No provider with this context window is up"}
    yield choice(error=down, finish_reason="stop", message={"content": "A"}), transient
    yield error(503, "No replica with this context window is free."), transient
    yield error(500, type="exceed_context_size_error"), {"ending": "context"}
    yield choice(error={"code": 400, "message": "prompt is too long"}), {"ending": "context"}
    yield RESET, transient
    yield CUT_OFF, transient


def cases(route):
    if route.format == "chat":
        yield from chat_replies()
        yield from vendor_responses.chat_replies()
    else:
        yield from vendor_responses.replies(route.format)
    yield from errors()
    yield from vendor_responses.errors()


@every_route
async def test_every_response_is_classified_after_exactly_one_request(route, ask, endpoint):
    for number, (response, expected) in enumerate(cases(route), 1):
        endpoint.answer = lambda _, response=response: response
        result = await ask(route)
        if route is ROUTES["ml-dedicated"] and expected.get("parameter") == "max_tokens":
            # It sends no parameter of that name, so there is nothing to adapt.
            expected = {"kind": "rejected"}
        assert isinstance(result, Fault if "kind" in expected else Reply), (number, result)
        assert {name: getattr(result, name) for name in expected} == expected, (number, result)
        assert len(endpoint.calls) == number


def gzipped(body, status=200):
    return web.Response(body=body, status=status, headers={"Content-Encoding": "gzip"})


def saying(size, format_name="chat"):
    if format_name in FORMATS:
        return json.dumps(FORMATS[format_name]("B" * size)).encode()
    return b'{"choices": [{"message": {"content": "' + b"B" * size + b'"}}]}'


@pytest.fixture(scope="module")
def bomb():
    return gzip.compress(saying(8 * MOST_RESPONSE_BYTES))


@pytest.mark.parametrize("route", CLIENTS.values(), ids=CLIENTS)
async def test_a_response_over_the_limit_is_dropped_before_it_is_unpacked(
    route, ask, endpoint, bomb
):
    await ask(route)
    endpoint.answer = lambda _: gzipped(bomb)
    tracemalloc.start()
    try:
        reply = await ask(route)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 3 * MOST_RESPONSE_BYTES
    # A reply, so that it is not retried, and is charged for at the cap.
    assert (reply.ending, reply.output_tokens) == ("failed", 9) and "8 MiB" in reply.detail
    endpoint.answer = lambda _: web.Response(body=saying(MOST_RESPONSE_BYTES))
    assert (await ask(route)).ending == "failed"
    endpoint.answer = lambda _: gzipped(bomb, 503)
    fault = await ask(route)
    assert fault.kind == "transient" and "8 MiB" in fault.message


@every_route
async def test_a_compressed_response_under_the_limit_is_read_whole(route, ask, endpoint):
    endpoint.answer = lambda _: gzipped(gzip.compress(saying(10**6, route.format)))
    assert (await ask(route)).text == "B" * 10**6
    endpoint.answer = lambda _: gzipped(gzip.compress(b'{"error": "No such key"}'), 401)
    assert (await ask(route)).message == "HTTP 401: No such key"
    endpoint.answer = lambda _: gzipped(b"not gzip")
    assert (await ask(route)).kind == "transient"


@every_route
async def test_an_echoed_key_is_hidden_however_it_is_written(route, ask, endpoint):
    escaped = "".join(f"\\u{ord(character):04x}" for character in KEY)
    for response in (
        raw(FORMATS[route.format](f"A {KEY}"))
        if route.format in FORMATS
        else completion(f"A {KEY}", model=KEY, reasoning=KEY),
        error(401, "x" * 485 + KEY),
        raw(f'{{"echo": "{escaped}"}}', 400),
        raw(f"<p>{KEY}", 424, "text/html", {"ms-azureml-model-error-statuscode": KEY}),
    ):
        endpoint.answer = lambda _, response=response: response
        result = repr(await ask(route))
        assert KEY[:10] not in result and "[redacted]" in result


@every_route
async def test_a_gateways_header_and_query_are_sent_and_hidden(route, ask, endpoint):
    suffix = route.suffix.partition("?")[0] + "?subscription-key=planted+in/the=url"
    headers = {"Ocp-Apim-Subscription-Key": "planted-in-a-header", "AUTHORIZATION": "Own planted-9"}
    endpoint.answer = lambda call: error(401, f"{call.query} {call.headers['authorization'][4:]}")
    settings = {"URL": endpoint.url + suffix, "HEADERS": json.dumps(headers)}
    fault = await ask(route, **settings)
    [call] = endpoint.calls
    assert call.query == route.query | {"subscription-key": "planted+in/the=url"}
    assert {name: call.headers[name.lower()] for name in headers} == headers
    assert "KOEVAL_ENDPOINT_LAB_HEADERS" in fault.remedy
    endpoint.answer = lambda call: error(500, call.headers["ocp-apim-subscription-key"])
    for shown in map(repr, (fault, await ask(route, **settings))):
        assert "planted" not in shown and "[redacted]" in shown


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ([{"0": "B"}], ("B", "stop")),
        ([{"generated_text": "B"}], ("B", "stop")),
        ({}, ("", "filtered")),
    ],
)
async def test_dedicated_containers_reply_in_several_shapes(ask, endpoint, body, expected):
    endpoint.answer = lambda _: raw(body)
    reply = await ask(ROUTES["ml-dedicated"])
    assert (reply.text, reply.ending) == expected


@pytest.mark.parametrize("name", ["foundry-models", "ml-serverless"])
async def test_model_inference_is_told_to_pass_extra_fields_through(ask, endpoint, name):
    await ask(ROUTES[name])
    await ask(ROUTES[name], parameters={"reasoning_effort": "low"})
    assert [call.headers.get("extra-parameters") for call in endpoint.calls] == [
        None,
        "pass-through",
    ]


NAMES = [
    "choices",
    "message",
    "content",
    "usage",
    "error",
    "code",
    "innererror",
    "finish_reason",
    "param",
    *("status", "output", "type", "text", "stop_reason", "stopReason", "summary", "details"),
]
documents = st.recursive(
    st.none()
    | st.integers()
    | st.sampled_from(["", "B", "content_filter", "completed", "message"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES), inner),
)


@given(documents, st.sampled_from([200, 400, 401, 429, 500]))
def test_any_json_gets_a_verdict(document, status):
    for each in (chat_format, converse_format, messages_format, responses_format):
        result = each.read_reply(document) or classify(
            ErrorResponse(status, {}, document, ""), Endpoint("openai", "openai", "m"), ""
        )
        assert isinstance(result.text if isinstance(result, Reply) else result.message, str)


SCHEMA = {"type": "object", "properties": {"도시": {"type": "string"}}}
WEATHER = {"name": "weather", "description": "날씨", "parameters": SCHEMA}
SEOUL, BROKEN = '{"도시": "서울"}', '{"도시": '
# The second call repeats the first one's id.
CALLS = [{"id": "c", "name": "weather", "arguments": each} for each in (SEOUL, BROKEN)]
WITH_TOOLS = Prompt(
    [
        {"role": "user", "content": "날씨?"},
        {"role": "assistant", "content": "", "tool_calls": CALLS},
        *({"role": "tool", "content": each, "tool_call_id": "c"} for each in ("맑음", "오류")),
    ],
    tools=(WEATHER, {"name": "now", "description": ""}),
)
AS_OBJECTS = {"call00001": ({"도시": "서울"}, "맑음"), "call00002": ({"arguments": BROKEN}, "오류")}
NO_ARGUMENTS = {"type": "object", "properties": {}}


def chat_call(id_, arguments):
    return {"id": id_, "type": "function", "function": {"name": "weather", "arguments": arguments}}


def function_call(id_, arguments):
    return {"type": "function_call", "call_id": id_, "name": "weather", "arguments": arguments}


def tool_use(id_, arguments):
    return {"type": "tool_use", "id": id_, "name": "weather", "input": arguments}


def converse_use(id_, arguments):
    return {"toolUse": {"toolUseId": id_, "name": "weather", "input": arguments}}


TOOL_FIELDS = {
    "chat": {
        "tools": [{"type": "function", "function": tool} for tool in WITH_TOOLS.tools],
        "messages": [
            WITH_TOOLS.messages[0],
            {
                "role": "assistant",
                "content": None,
                "tool_calls": [chat_call("c", SEOUL), chat_call("c", BROKEN)],
            },
            *WITH_TOOLS.messages[2:],
        ],
    },
    "responses": {
        "tools": [
            {"type": "function", "strict": False, **WEATHER},
            {
                "type": "function",
                "strict": False,
                "name": "now",
                "description": "",
                "parameters": None,
            },
        ],
        "input": [
            WITH_TOOLS.messages[0],
            *(function_call("c", SEOUL), function_call("c", BROKEN)),
            *(
                {"type": "function_call_output", "call_id": "c", "output": o}
                for o in ("맑음", "오류")
            ),
        ],
    },
    "messages": {
        "tools": [
            {"name": "weather", "description": "날씨", "input_schema": SCHEMA},
            {"name": "now", "input_schema": NO_ARGUMENTS},
        ],
        "messages": [
            WITH_TOOLS.messages[0],
            {"role": "assistant", "content": [tool_use(n, a) for n, (a, _) in AS_OBJECTS.items()]},
            {
                "role": "user",
                "content": [
                    {"type": "tool_result", "tool_use_id": n, "content": result}
                    for n, (_, result) in AS_OBJECTS.items()
                ],
            },
        ],
    },
    "converse": {
        "toolConfig": {
            "tools": [
                {
                    "toolSpec": {
                        "name": "weather",
                        "description": "날씨",
                        "inputSchema": {"json": SCHEMA},
                    }
                },
                {"toolSpec": {"name": "now", "inputSchema": {"json": NO_ARGUMENTS}}},
            ]
        },
        "messages": [
            {"role": "user", "content": [{"text": "날씨?"}]},
            {
                "role": "assistant",
                "content": [converse_use(n, a) for n, (a, _) in AS_OBJECTS.items()],
            },
            {
                "role": "user",
                "content": [
                    {"toolResult": {"toolUseId": n, "content": [{"text": result}]}}
                    for n, (_, result) in AS_OBJECTS.items()
                ],
            },
        ],
    },
}


def calling(format_name, *arguments):
    """A reply that holds only calls. Two of the formats give well-formed arguments as objects."""
    objects = [each if each == BROKEN else json.loads(each) for each in arguments]
    if format_name == "chat":
        calls = list(map(chat_call, "abc", arguments))
        return completion(None, "tool_calls", tool_calls=calls)
    if format_name == "responses":
        return raw(FORMATS[format_name](*map(function_call, "abc", arguments)))
    block = tool_use if format_name == "messages" else converse_use
    return raw(FORMATS[format_name](*map(block, "abc", objects), stop_reason="tool_use"))


@every_route
async def test_tools_are_sent_and_calls_are_read(route, ask, endpoint):
    endpoint.answer = lambda _: calling(route.format, SEOUL, BROKEN, json.dumps({"key": KEY}))
    reply = await ask(route, prompt=WITH_TOOLS)
    if route is ROUTES["ml-dedicated"]:
        assert (reply.kind, endpoint.calls) == ("fatal", [])
        return
    [call], fields = endpoint.calls, TOOL_FIELDS[route.format]
    assert {name: call.body[name] for name in fields} == fields
    assert (reply.text, reply.ending, reply.is_blank) == ("", "stop", False)
    assert reply.tool_calls == tuple(
        {"id": id_, "name": "weather", "arguments": arguments}
        for id_, arguments in zip("abc", (SEOUL, BROKEN, '{"key": "[redacted]"}'), strict=True)
    )


@pytest.mark.parametrize("route", ["openai", "azure-responses"])
async def test_a_batch_sends_tools_and_reads_calls(route):
    route = ROUTES[route]
    parts = {"PROVIDER": route.provider, "URL": "http://127.0.0.1:9", "KEY": KEY, **route.settings}
    settings = Settings.parse({f"KOEVAL_ENDPOINT_LAB_{name}": v for name, v in parts.items()})
    model = connect(resolve("lab:m", settings), lambda: None)
    batches, fields = OpenAIBatches(model), TOOL_FIELDS[route.format]
    body = json.loads(batches.line("1", WITH_TOOLS, {}))["body"]
    assert {name: body[name] for name in fields} == fields
    response = {"status_code": 200, "body": json.loads(calling(route.format, SEOUL).text)}
    reply = batches.result(json.dumps({"response": response}).encode(), WITH_TOOLS, {})
    assert reply.tool_calls == ({"id": "a", "name": "weather", "arguments": SEOUL},)
    await model.close()


@pytest.mark.parametrize(
    "document",
    [
        # No finish reason, and reasoning that must not be taken for the text.
        *(
            {
                "choices": [
                    {
                        "finish_reason": finish,
                        "message": {"reasoning": "음", "tool_calls": [chat_call("a", SEOUL)]},
                    }
                ]
            }
            for finish in (None, "stop")
        ),
        {"choices": [{"message": {"tool_calls": [None, chat_call("a", {"도시": "서울"})]}}]},
        {"choices": [{"message": {"function_call": {"name": "weather", "arguments": SEOUL}}}]},
        FORMATS["responses"](function_call("a", BROKEN), function_call("a", SEOUL)),
    ],
)
async def test_a_call_is_read_once_however_a_server_writes_it(document, ask, endpoint):
    endpoint.answer = lambda _: raw(document)
    reply = await ask(ROUTES["openai"])
    assert (reply.text, [call["arguments"] for call in reply.tool_calls]) == ("", [SEOUL])
    assert reply.output_tokens > 0


async def test_converse_is_told_of_the_tools_that_a_history_calls(ask, endpoint):
    await ask(ROUTES["bedrock"], prompt=Prompt(WITH_TOOLS.messages))
    [tool] = endpoint.calls[0].body["toolConfig"]["tools"]
    assert tool["toolSpec"]["name"] == "weather"


@pytest.mark.parametrize(
    ("said", "kind"),
    [
        ("gemma:2b does not support tools", "fatal"),
        ("This model doesn't support tool use.", "fatal"),
        ('"auto" tool choice requires --enable-auto-tool-choice', "fatal"),
        ("Invalid schema for function 'weather'", "rejected"),
    ],
)
async def test_a_refusal_of_all_tools_is_fatal(said, kind, ask, endpoint):
    endpoint.answer = lambda _: error(400, said)
    assert (await ask(ROUTES["openai"], prompt=WITH_TOOLS)).kind == kind


def test_a_call_that_was_cut_off_is_no_sign_of_reasoning():
    protocol = Protocol(parameters={"max_tokens": 9})
    run = Run(
        run_id="r",
        request_hash="h",
        benchmark="b",
        model="m",
        protocol=protocol,
        default_caps=["model"],
    )
    for calls, cap in ((), 36), (tuple(CALLS), None):
        assert (
            reply_and_retry_cap(run, "model", Reply(ending="length", tool_calls=calls), 9, 0)[1]
            == cap
        )

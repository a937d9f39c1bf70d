"""A user's service as the model, through the whole app."""

from collections import Counter

import pytest
from aiohttp import web

from tests.support.app import counts, problem
from tests.support.application import Application

pytestmark = pytest.mark.heavy

SHEET = "question,answer,user,scoring\n" + "".join(
    f"{n}번 주문은?,배송{n},u{n},exact\n" for n in range(12)
)
BODY = '{"q": "{{question}}", "user": "{{user}}"}'


def right(body):
    return {"data": {"answer": f"배송{body['user'][1:]}", "sources": [{"id": "약관"}]}}


@pytest.fixture
def service():
    with Application() as server:
        server.answer = right
        yield server


@pytest.fixture
def open_app(start_app, service):
    def opened(**parts):
        prices = '{"v2": {"input": 1, "output": 1}}'
        app = start_app(KOEVAL_PRICES=prices, **service.settings(**{"BODY": BODY} | parts))
        app.http.put("datasets/shop", content=SHEET.encode()).raise_for_status()
        return app

    return opened


def test_a_service_is_run_and_what_would_not_reach_it_is_refused(open_app, service):
    app = open_app(CONTEXT="data.sources")
    refused = [
        ({"temperature": 0.7}, "has no {{temperature}}"),
        ({"system": "상담원", "dry_run": True}, "has no {{system}}"),
        ({"extra_body": {"k": 1}}, "Only KOEVAL_ENDPOINT_BOT_BODY"),
        ({"max_cost": 1}, "cannot see what an application spends"),
        ({"batch": True}, "cannot be asked by batch"),
    ]
    for fields, said in refused:
        assert said in app.post("shop", "bot:v2", **fields).json()["detail"]
    assert "only a model can be a judge" in problem(app.post("sample-cases", judge="bot"), 400)
    assert "{{system}}" in app.run("shop", "bot:v2", system="상담원")["problem"]["cause"]
    app.http.put("datasets/agent", content="question,expected_call,user\n안녕,none,u\n".encode())
    assert "_TOOL_CALLS is not set" in app.post("agent", "bot", dry_run=True).json()["detail"]
    assert service.bodies == []

    service.seconds = 0.02
    report = app.run("shop", "bot:v2")
    assert (report["counts"], report["usage"]["cost"]) == (counts(correct=12), None)
    assert (report["protocol"]["parameters"], len(service.bodies)) == ({}, 12)
    assert max(service.widths) <= 3

    found = app.http.post("doctor", json={"models": ["bot"], "inputs": {"user": "u7"}}).json()
    assert found["checks"][-1]["detail"].splitlines()[1:] == [
        "KOEVAL_ENDPOINT_BOT_ANSWER found 배송7",
        'KOEVAL_ENDPOINT_BOT_CONTEXT found {"id": "약관"}',
        "KOEVAL_ENDPOINT_BOT_TOOL_CALLS is not set",
        "The reply's fields: data.answer, data.sources[*].id",
    ]

    service.answer = lambda body: {"data": {"answer": "모릅니다"}}
    assert any("had no passage" in each for each in app.run("shop", "bot:v2")["notices"])
    service.answer = lambda body: {"data": {"answer": ""}}
    assert "The first 6 replies" in app.wait(app.start("shop", "bot:v2"))["problem"]["cause"]


def test_a_wrong_path_is_corrected_but_a_changed_service_is_another(open_app, service):
    app = open_app(ANSWER="answer")
    cause = app.run("shop", "bot:v2", run_id="r")["problem"]["cause"]
    assert ("data.answer" in cause, len(service.bodies)) == (True, 3)
    app = open_app(TOOL_CALLS="calls")
    assert "_CONTEXT is not set" in app.post("shop", "bot", scorers=["retrieved"]).json()["detail"]
    assert app.resume("r")["counts"] == counts(correct=12)
    last, service.bodies = service.bodies[-1], []
    service.answer = lambda body: web.Response(status=500) if body == last else right(body)
    assert app.run("shop", "bot:v2", run_id="half")["counts"] == counts(correct=11, failed=1)
    # It runs tools, so the request that failed was not sent again.
    assert set(Counter(each["q"] for each in service.bodies).values()) == {1}
    assert "no version" in problem(app.post("shop", "bot:v2", reuse="r"), 409)
    app = open_app(TOOL_CALLS="calls", URL=f"{service.url}/other")
    again = app.post("shop", "bot:v2", reuse="r", assume_same_model=True)
    assert "have changed since r" in again.json()["detail"]
    assert "another model or endpoint" in problem(app.post("shop", "bot:v2", run_id="half"), 409)
    app.resume("half")
    assert "have changed since half" in app.get("runs/half")["problem"]["cause"]
    assert len(service.bodies) == 12

"""FunctionChat-Bench's real files through the app, and each provider's real client."""

import json

import pytest

from tests.models.test_contract import FORMATS, ROUTES, tool_use
from tests.support.app import counts
from tests.support.data import REAL, needs_real_data
from tests.support.endpoint import KEY, completion, raw

pytestmark = [needs_real_data, pytest.mark.heavy]


def requests():
    """Each one's messages, tools and ground truth, read with none of koeval's code."""

    def rows(name):
        path = REAL / f"functionchat/data/FunctionChat-{name}.jsonl"
        return map(json.loads, path.read_bytes().splitlines())

    for row in rows("Singlecall"):
        for query, truth in zip(row["query"], row["ground_truth"], strict=True):
            called = {"tool_calls": [{"function": json.loads(truth["content"])}]}
            yield from (([query | {"role": "user"}], t["content"], called) for t in row["tools"])
    for row in rows("Dialog"):
        yield from ((turn["query"], row["tools"], turn["ground_truth"]) for turn in row["turns"])
    for row in rows("CallDecision"):
        yield row["input_messages"], row["input_tools"], row["ground_truth"]


def key(messages, tools):
    said = [each for each in messages if each["role"] != "system"]
    texts = [m["content"] for m in said if m["role"] == "user" and isinstance(m["content"], str)]
    names = [tool.get("function", tool)["name"] for tool in tools]
    return len(said), *map(str.strip, texts), *names


@pytest.fixture
def app(start_app, endpoint):
    truths = {key(messages, tools): truth for messages, tools, truth in requests()}

    def replay(call):
        if call.body["model"] == "judge":
            return '"pass" 기준에 어긋납니다.\nfail' if "몰라요" in call.prompt else "pass\npass"
        if call.body["model"] == "silent" or "tools" not in call.body:
            return "몰라요"
        truth = truths[key(call.messages, call.body["tools"])]
        if not truth.get("tool_calls"):
            return truth["content"]
        made = truth["tool_calls"][0]["function"]
        if call.path.endswith("/messages"):
            block = tool_use("a", json.loads(made["arguments"])) | {"name": made["name"]}
            return raw(FORMATS["messages"](block, stop_reason="tool_use"))
        made = made | {"arguments": '{"x": "몰라요"}'} if call.body["model"] == "near" else made
        calls = [{"id": "a", "type": "function", "function": made}]
        return completion(None, "tool_calls", tool_calls=calls)

    endpoint.answer, settings = replay, {}
    for n, route in enumerate(ROUTES[name] for name in ("openai", "anthropic")):
        parts = {"PROVIDER": route.provider, "URL": endpoint.url + route.suffix, "KEY": KEY}
        settings |= {f"KOEVAL_ENDPOINT_E{n}_{k}": v for k, v in parts.items()}
    return start_app(**settings)


def judged(endpoint):
    return [call.prompt for call in endpoint.calls if "[BEGIN DATA]" in call.prompt]


def by_name(groups):
    return {each["name"]: (each["counts"]["correct"], each["counts"]["total"]) for each in groups}


def test_the_ground_truth_in_openais_format_passes_every_call_with_no_judge(app):
    report = app.run("functionchat", "e0:m")
    assert report["counts"] == counts(correct=670)
    assert "not the FunctionChat score" in report["warnings"][0]
    [board] = app.http.get("leaderboard?benchmarks=functionchat").json()["boards"]
    assert not board["whole"] and "a subset of 670" in board["title"]


def test_in_anthropics_format_too_and_the_judge_is_asked_only_about_the_rest(app, endpoint):
    report = app.run("functionchat", "e1:m", judge="e0:judge")
    assert by_name(report["categories"]) == {
        "Singlecall": (500, 500),
        "Dialog": (200, 200),
        "CallDecision": (606, 606),
    }
    kinds = {"call": 670, "completion": 71, "relevance": 123, "slot": 442}
    assert by_name(report["breakdowns"]["output"]) == {k: (n, n) for k, n in kinds.items()}
    assert len(judged(endpoint)) == 636
    assert not any("[Acceptable Arguments]" in prompt for prompt in judged(endpoint))


def test_a_model_that_never_calls_passes_no_call_and_no_judge_is_paid(app, endpoint):
    report = app.run("functionchat", "e0:silent")
    assert report["counts"] == counts(wrong=670)
    report = app.run("functionchat", "e0:silent", judge="e0:judge", subjects=["dialog"])
    assert (report["counts"], len(judged(endpoint))) == (counts(wrong=200), 130)


def test_a_call_that_is_not_exact_is_judged_and_is_in_the_estimate(app, endpoint):
    options = {"subjects": ["singlecall"], "limit": 6}
    planned = app.post("functionchat", "e0:near", judge="e0:judge", dry_run=True, **options)
    assert planned.json()["estimates"][0]["judge_requests"] == 6
    report = app.run("functionchat", "e0:near", judge="e0:judge", **options)
    assert (report["counts"], len(judged(endpoint))) == (counts(wrong=6), 6)
    report = app.run("functionchat", "e0:near", reuse=report["run_id"], limit=9)
    assert (report["counts"], len(judged(endpoint))) == (counts(wrong=9), 9)

    exact = app.run("functionchat", "e0:m", **options)["run_id"]
    compared = app.http.get(f"compare?base={report['run_id']}&candidate={exact}").json()
    assert "Only one of the runs had a judge" in compared["reasons"][0]["text"]
    assert compared["verdict"] == "not_comparable"
    page = app.http.get(f"runs/{exact}/report?format=html", headers={"Accept-Language": "ko"}).text
    assert "단일 호출" in page and "출력 유형" in page

    keyless = app.run("functionchat", "baseline:random", judge="baseline:random", limit=12)
    assert (keyless["status"], keyless["unscored"]) == ("completed", 0)

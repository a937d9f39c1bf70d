"""`{{column}}`, through the whole app."""

import gzip
import json
import re

import pytest

from koeval.config.options import Protocol
from tests.support.app import problem
from tests.support.batch_service import FakeBatches
from tests.support.cli import InProcessCli
from tests.support.data import as_csv
from tests.support.endpoint import completion

pytestmark = pytest.mark.heavy
SYSTEM = "등급 {{tier}}"


@pytest.fixture
def endpoint():
    with FakeBatches() as server:
        server.answer = by_tier
        yield server


@pytest.fixture
def app(start_app):
    prices = json.dumps({"fake": {"input": 1, "output": 1}})
    return start_app(KOEVAL_PRICES=prices, KOEVAL_BATCH_POLL_SECONDS="0.02")


def by_tier(call):
    found = re.search(r"등급 (\w+)", str(call.messages))
    return completion(found[1] if found else "모름", model="fake-1")


def put(app, note="비밀메모", last="t11", **query):
    tiers = [*(f"t{n}" for n in range(11)), last]
    rows = [["내 등급은?", f"t{n}", "exact", tier, note] for n, tier in enumerate(tiers)]
    content = as_csv([["question", "answer", "scoring", "tier", "notes"], *rows])
    app.http.put("datasets/shop", params=query, content=content).raise_for_status()


def test_a_run_fills_its_columns_and_reuses_only_what_is_unchanged(app, endpoint, tmp_path):
    put(app)
    command = InProcessCli(tmp_path, KOEVAL_URL=app.host.url)
    (tmp_path / "system.txt").write_text(SYSTEM, "utf-8-sig")
    run = ("run", "shop", "-m", "openai:fake")
    assert "'tier'" in command(*run, "--prompt", "{{teir}}", status=2).stderr
    assert "등급 t0" in command(*run, "--system-file", "system.txt", "--dry-run").stdout
    assert not endpoint.calls

    command(*run, "--system-file", "system.txt", "--run-id", "old")
    assert app.get("runs/old/report")["accuracy"] == 1
    command("export", "old", "old.gz")
    assert "비밀메모" not in gzip.decompress((tmp_path / "old.gz").read_bytes()).decode()

    put(app, note="새 메모", last="바뀜")
    assert "tier: t11 → 바뀜" in command("datasets", "diff", "shop@1", "shop@2").stdout
    endpoint.calls.clear()
    app.run("shop", run_id="new", reuse="old")
    assert [c.messages[0]["content"] for c in endpoint.calls if "등급" in c.prompt] == ["등급 바뀜"]
    compared = json.loads(command("compare", "old", "new", "--json").stdout)
    assert compared["paired"] == 11
    assert len(app.get("leaderboard")["boards"]) == 2
    assert app.run("shop", system=SYSTEM, batch=True)["counts"]["correct"] == 11


def test_an_application_is_sent_its_columns_and_the_passage_only_on_request(start_app, endpoint):
    settings = {
        "PROVIDER": "http",
        "URL": endpoint.url,
        "BODY": '{"prompt": "{{question}}", "tier": "{{Tier}}"}',
        "ANSWER": "choices[0].message.content",
    }
    app = start_app(**{f"KOEVAL_ENDPOINT_BOT_{part}": each for part, each in settings.items()})
    endpoint.answer = lambda call: completion(call.body["tier"])
    content = "question,answer,scoring,context,tier\n등급은?,VIP,exact,약관,VIP"
    app.http.put("datasets/shop", content=content).raise_for_status()
    assert "not sent" in str(app.run("shop", "bot:v1")["notices"])
    assert endpoint.calls[-1].body == {"prompt": "등급은?", "tier": "VIP"}
    app.run("shop", "bot:v1", passage="send")
    assert endpoint.calls[-1].prompt == "약관\n\n등급은?"


def test_a_reask_sends_the_filled_prompt(app, endpoint):
    put(app)
    endpoint.answer = lambda call: completion("음", "length")
    app.run("shop", run_id="cut", prompt=SYSTEM, max_tokens=5)
    endpoint.answer = by_tier
    app.http.post("runs/cut/reask", json={"max_tokens": 50}).raise_for_status()
    assert app.finish("cut-50")["accuracy"] == 1


def test_variants_with_other_columns_are_compared_on_a_private_set(app, tmp_path):
    put(app, private=True)
    (tmp_path / "p.txt").write_text(SYSTEM, "utf-8")
    (tmp_path / "e.yaml").write_text(
        "name: e\nbenchmarks: [shop]\nmodel: openai:fake\nbaseline: plain\n"
        "variants: {plain: {}, tier: {prompt_file: p.txt}}"
    )
    command = InProcessCli(tmp_path, KOEVAL_URL=app.host.url)
    command("experiment", "e.yaml", "--dry-run")
    decided = json.loads(command("experiment", "e.yaml", "--json").stdout)
    assert decided["recommended"] == "tier"

    assert "tier" not in problem(app.post("shop", prompt="{{teir}}"), 400)
    app.run("shop", run_id="old", system=SYSTEM)
    put(app, last="바뀜", private=True)
    app.run("shop", run_id="new", system=SYSTEM)
    assert "same version" in command("compare", "old", "new", status=2).stderr


@pytest.mark.parametrize("fills, expected", [(True, "등급 t0"), (None, SYSTEM)])
def test_a_monitor_asks_as_its_baseline_did(app, endpoint, fills, expected):
    """Without `fills_braces`, the baseline is one of format 3."""
    put(app)
    app.run("shop", run_id="base", system=SYSTEM)

    def as_stored(run):
        run.protocol = Protocol(**dict(run.protocol) | {"fills_braces": fills})
        return True

    app.call(app.store.runs.change("base", as_stored))
    body = {"against": "base", "schedule": "0 9 * * *", "max_cost": 1}
    app.http.put("monitors/prod", json=body).raise_for_status()
    endpoint.calls.clear()
    app.wait(app.http.post("monitors/prod/check").json()["running"]["run_id"])
    assert expected in {call.messages[0]["content"] for call in endpoint.calls}

"""A marker planted in a private set, and in its replies, comes out nowhere."""

import contextlib
import itertools
import json
import logging
import re

import pytest
import typer

from koeval.replies import Reply
from koeval_cli.main import app as commands
from tests.support.app import problem
from tests.support.cli import InProcessCli
from tests.support.data import as_csv
from tests.support.endpoint import completion, error, filtered_prompt
from tests.support.made_up_runs import answered, cases

MARKER = "zq7marker"
HEADER = ["id", "question", "context", "A", "B", "answer", "category"]


def private_csv(answer=None):
    categories = ["big"] * 14 + ["medium"] * 11 + [f"tiny {MARKER}"] * 2
    rows = [
        [
            f"{MARKER}{n}",
            f"{MARKER} 문제 {n}",
            MARKER,
            f"{MARKER} 가",
            f"{MARKER} 나",
            answer or "AB"[n % 2],
            c,
        ]
        for n, c in enumerate(categories)
    ]
    return as_csv([HEADER, *rows])


def private_cases():
    header = ["question", "history", "answer", "scoring", "rubric"]
    history = f"고객: {MARKER}\n상담원: {MARKER}"
    methods = ["judge", *["contains", "regex", "exact"] * 4]
    # One criterion is of every case. The other is of one, so even its name is kept back.
    header += ["group", "rubric:tone", f"rubric:{MARKER}"]
    rows = (
        [f"{MARKER} {n}", history, MARKER, m, MARKER, f"{MARKER}{n}", MARKER, MARKER * (n == 1)]
        for n, m in enumerate(methods)
    )
    call = json.dumps({"name": MARKER, "arguments": {MARKER: MARKER}})
    tools = [json.dumps({"name": MARKER, "description": MARKER}), call]
    return as_csv([[*header, "tools", "expected_call"], *([*row, *tools] for row in rows)])


def plant_cases(app, endpoint):
    """Two judged runs, and one whose judge quotes the answer and gives no score."""
    app.http.put("datasets/cases?private=true", content=private_cases())
    function = {"name": MARKER, "arguments": MARKER}
    for run_id, score in (("judged", "점수: 8"), ("harsher", "점수: 2"), ("unread", "")):
        endpoint.answer = lambda call, score=score: (
            completion(f"평가: {MARKER}", tool_calls=[{"id": MARKER, "function": function}])
            if call.body["model"] == "fake"
            else f"평가: {MARKER}\n{score}"
        )
        app.run("cases", judge="openai:judge", run_id=run_id)


def test_no_route_gives_out_references_rubrics_conversations_or_verdicts(app, endpoint, caplog):
    caplog.set_level(logging.INFO)
    plant_cases(app, endpoint)
    assert any(f"{MARKER}({MARKER})" in call.prompt for call in endpoint.calls)
    assert app.get("runs/judged/report")["scores"]["tone"]["mean"] == pytest.approx(0.8)
    responses = [
        app.post("cases", judge="openai:judge", dry_run=True),
        app.http.post("runs/judged/rescore", json={"judge": "openai:other", "run_id": "again"}),
        app.http.put("datasets/cases?private=true", content=private_cases().replace("고객", "")),
    ]
    assert responses[1].is_success, responses[1].text
    app.wait("again")
    app.http.put("datasets/cases?private=true", content=private_cases())
    responses.append(app.post("cases", reuse="judged", dry_run=True))
    assert responses[-1].is_success and app.run("cases", reuse="judged", run_id="kept")["reused"]
    pages = [f"runs/{run}/report?" for run in ("judged", "unread", "again", "kept")]
    pages += ["compare?base=judged&candidate=harsher&", "leaderboard?"]
    responses += [
        app.http.get(f"{p}format={k}") for p in pages for k in ("json", "md", "html", "csv")
    ]
    responses += [app.http.get(path) for path in ("runs", "datasets", "benchmarks")]
    assert all(response.is_success for response in responses[-3:] + responses[3:8])
    refused = [app.http.get("runs/judged/answers"), app.http.get("datasets/cases/questions")]
    refused.append(app.http.post("runs/judged/agreement", content="id,label\n1,fail"))
    guided = {"judge": "openai:judge", "judge_guidance": MARKER}
    refused += [app.post("cases", **guided), app.http.post("runs/judged/rescore", json=guided)]
    assert {response.status_code for response in refused} == {403}
    assert MARKER not in caplog.text + "".join(each.text for each in responses + refused)
    # It would be the score of the one judged case.
    assert app.get("runs/judged/report")["metrics"] is None


def test_no_report_gives_out_retrieved_passages():
    reply = Reply("답", context=(MARKER,))
    scored = answered(
        "r", cases(12, "judge"), lambda _: reply, None, lambda _: "점수: 8", private=True
    )
    assert scored.report.accuracy == pytest.approx(0.8)
    assert MARKER not in scored.report.model_dump_json() + scored.card.model_dump_json()


QUOTING = """import koeval
@koeval.scorer
def explains(answer):
    return True, answer.question.text
@koeval.scorer
def raises(answer):
    raise KeyError(answer.question.text)
@koeval.scorer
def returns(answer):
    return answer.question.text
@koeval.scorer
def singles_out(answer):
    return True if answer.question.text.endswith(" 3") else None
"""


def test_no_route_gives_out_a_scorers_reasons_or_errors(
    start_app, endpoint, tmp_path, caplog, capfd
):
    caplog.set_level(logging.INFO)
    (tmp_path / "quoting.py").write_text(QUOTING)
    app = start_app(KOEVAL_PLUGINS=tmp_path / "quoting.py")
    app.http.put("datasets/secret?private=true", content=private_csv())
    report = app.run("secret", run_id="one", scorers=["explains", "raises", "singles_out"])
    app.http.post("runs/one/rescore", json={"scorers": ["returns"], "run_id": "two"})
    app.wait("two")

    assert list(report["scores"]) == ["accuracy", "explains", "raises"]
    assert "27 of the answers: quoting.py, line 7: KeyError." in report["warnings"][-1]
    pages = [
        "runs/one/report?",
        "runs/two/report?",
        "compare?base=one&candidate=two&",
        "leaderboard?",
    ]
    responses = [app.http.get(f"{p}format={k}") for p in pages for k in ("json", "md", "html")]
    responses += [app.http.get(p) for p in ("runs", "benchmarks", "runs/two/report?format=csv")]
    assert all(response.is_success for response in responses)
    refused = [app.http.get(f"runs/two/{part}") for part in ("answers", "export")]
    assert {response.status_code for response in refused} == {403}
    said = [caplog.text, *capfd.readouterr(), *(each.text for each in responses + refused)]
    assert MARKER not in "".join(said)


@pytest.mark.parametrize("unreadable", [(), (3, 4)])
def test_a_rejection_does_not_quote_the_endpoint(app, endpoint, unreadable):
    rows = [["question", "answer"], *([f"{MARKER} {n}.", "답"] for n in range(14))]
    app.http.put("datasets/open?private=true", content=as_csv(rows)).raise_for_status()

    def answer(call):
        if call.body["model"] == "fake":
            return error(400, call.prompt) if f"{MARKER} 2." in call.prompt else "답"
        return "음" if any(f"{MARKER} {n}." in call.prompt for n in unreadable) else "점수: 8"

    endpoint.answer = answer
    app.run("open", judge="openai:judge", run_id="r")
    status = app.get("runs/r")
    assert status["problem"]["code"] == (
        "unreadable_verdicts" if unreadable else "failed_questions"
    )
    assert MARKER not in str(status)


def plant(app, endpoint):
    """Two complete runs, and two that stop on errors that quote the prompt."""
    # It was public at first, and then had another key.
    app.http.put("datasets/secret", content=private_csv("A")).raise_for_status()
    app.http.put("datasets/secret?private=true", content=private_csv("B")).raise_for_status()
    app.http.put("datasets/secret?private=true", content=private_csv())
    for run_id, letter in (("one", "A"), ("two", "B")):
        endpoint.answer = lambda _, letter=letter: completion(
            f"{letter}\n{MARKER}", reasoning=MARKER
        )
        app.run("secret", run_id=run_id)
    endpoint.answer = lambda call: error(400, call.prompt)
    app.run("secret", run_id="refused")
    endpoint.answer = lambda c: (
        error(500, c.prompt, {"retry-after-ms": "1"}) if "문제 3\n" in c.prompt else "A"
    )
    app.run("secret", run_id="partial")


def test_no_route_gives_it_out(app, endpoint, caplog):
    caplog.set_level(logging.INFO)
    plant(app, endpoint)
    start = {"benchmarks": ["secret"], "models": ["openai:x"], "dry_run": True}
    queries = {
        "/compare": {"base": "one", "candidate": "two", "gate": 2},
        "/datasets/{name}/diff": {"base": "secret@2"},
        "/imports": {"name": "[secret] m.csv"},
    }
    operations = [
        (m, p, o) for p, ms in app.get("openapi.json")["paths"].items() for m, o in ms.items()
    ]
    succeeded = set()
    for method, path, operation in sorted(operations, key=lambda each: each[0] == "delete"):
        formats = [p["schema"]["enum"] for p in operation["parameters"] if p["name"] == "format"]
        run_ids = ["one", "refused", "partial", "one-korean"] if "{id}" in path else [""]
        for run_id, kind in itertools.product(run_ids, formats[0] if formats else [None]):
            url = path.format(id=run_id, name="secret")[1:]
            query = queries.get(path, {}) | ({"format": kind} if kind else {})
            body = {"/runs": json.dumps(start), "/datasets/{name}": private_csv(MARKER)}.get(path)
            response = app.http.request(method, url, params=query, content=body)
            assert response.status_code < 500 and MARKER not in response.text, (method, url, kind)
            succeeded |= {(method, path)} if response.is_success else set()
            if path.endswith("resume") and response.is_success:
                app.wait(run_id)
    assert {
        ("get", "/compare"),
        ("get", "/datasets/{name}/diff"),
        ("get", "/datasets/{name}/history"),
        ("get", "/runs/{id}/report"),
        ("post", "/runs"),
        ("post", "/runs/{id}/rescore"),
    } <= succeeded
    assert "answer_shard" in caplog.text and MARKER not in caplog.text + repr(
        app.host.engine.instances
    )


@pytest.fixture
def client(app, tmp_path):
    with contextlib.closing(InProcessCli(tmp_path, KOEVAL_URL=app.host.url)) as command:
        yield command


def test_no_command_gives_it_out(client, app, endpoint, tmp_path_factory):
    plant(app, endpoint)
    inputs = tmp_path_factory.mktemp("inputs")
    files = {
        "set": private_csv(),
        "bad": private_csv(MARKER),
        "headless": private_csv().partition("\n")[2],
    }
    # `overlap` names the ids and categories of the file that its user supplies, but quotes no text.
    files["own"] = re.sub(rf"{MARKER}(?=\d)|(?<=tiny ){MARKER}", "x", private_csv())
    files["experiment"] = (
        "{name: e, benchmarks: [secret], baseline: a, variants: "
        "{a: {model: 'baseline:random'}, b: {model: 'baseline:longest'}}}"
    )
    for name, text in files.items():
        (inputs / name).write_text(text, "utf-8")
    lines = [
        ("run secret -m baseline:random -m baseline:longest", 0),
        ("run secret -m openai:x --dry-run", 0),
        *((f"report one --format {kind}", 0) for kind in ("csv", "html")),
        ("status partial", 0),
        ("resume partial", 1),
        ("cancel partial", 0),
        ("rescore one", 0),
        ("run secret --reuse one --dry-run", 0),
        ("run secret --reuse partial", 2),
        ("reask one --max-tokens 9999", 2),
        ("export one file", 2),
        ("failures one failed.csv", 2),
        (f"score {inputs}/set --reply-column A --label x --dataset secret", 2),
        ("export one file --scores-only", 2),
        ("compare one two --gate 100 --junit compared.xml --markdown compared.md", 0),
        ("run secret -m openai:x --against one --gate 2 --junit run.xml --markdown run.md", 1),
        ("compare one two --format html", 0),
        (f"experiment {inputs}/experiment", 0),
        ("experiments show e", 0),
        ("leaderboard", 0),
        (f"agreement one {inputs}/set", 2),
        ("benchmarks secret", 0),
        (f"import {inputs}/set --benchmark secret", 2),
        (f"datasets add secret {inputs}/bad --private", 2),
        (f"datasets add secret {inputs}/headless --private", 2),
        (f"datasets add secret {inputs}/set --private", 0),
        ("datasets list", 0),
        ("datasets history secret --json", 0),
        ("datasets diff secret@2 secret@3 --json", 0),
        ("datasets diff secret@1 secret@3", 2),
        *((f"datasets export secret{at} set.csv", 2) for at in ("", "@1", "@2")),
        ("run secret@1 -m openai:x --dry-run", 2),
        ("run secret@2 -m openai:x --dry-run", 0),
        (f"overlap secret@1 {inputs}/set", 2),
        ("models list", 0),
        (f"overlap secret {inputs}/set", 2),
        (f"overlap secret {inputs}/set --questions {inputs}/own", 0),
        ("monitors add watch --against one", 0),
        ("monitors show watch --html history.html", 0),
        ("upload secret", 2),
        ("doctor -m baseline:random", 0),
        ("legacy secret", 2),
        ("delete refused", 0),
    ]
    # `serve` and `ui` print fixed lines, and their routes are walked apart.
    assert {line.split()[0] for line, _ in lines} | {"serve", "ui"} == set(
        typer.main.get_command(commands).commands
    )
    for line, status in lines:
        done = client(*line.split(), status=status)
        assert MARKER not in done.stdout + done.stderr, line
    saved = [path for path in client.folder.rglob("*") if path.is_file()]
    assert saved and not [path for path in saved if MARKER.encode() in path.read_bytes()]


def test_a_private_sets_versions_give_counts_only(app):
    app.http.put("datasets/secret", content=private_csv())
    app.http.put("datasets/guess", content=private_csv())
    for answer in ("A", "B"):
        added = app.http.put("datasets/secret?private=true", content=private_csv(answer))
    assert (added.json()["version"], added.json()["changes"]["rekeyed"]) == (3, 27)
    diff = app.get("datasets/secret@3/diff", base="secret@2")
    assert (diff["changes"]["rekeyed"], diff["cases"]) == (27, None)
    assert MARKER not in added.text + str(app.get("datasets/secret@1/history"))
    for path in ("secret@1/questions", "secret@1/export", "secret@1/diff?base=secret@1"):
        assert "closed" in problem(app.http.get(f"datasets/{path}"), 403)
    for path in ("secret/diff?base=guess", "guess/diff?base=secret"):
        assert "own versions" in problem(app.http.get(f"datasets/{path}"), 403)

    # A public set that takes its name has none of its versions.
    app.http.delete("datasets/secret")
    app.http.put("datasets/secret", content="question,answer\n새 문제,답")
    assert [each["changes"] for each in app.get("datasets/secret/history")["versions"]] == [None]
    problem(app.http.get("datasets/secret@3/export"), 404)


def test_nothing_narrows_a_score_down_to_a_question(app, endpoint):
    plant(app, endpoint)
    report = app.get("runs/one/report")
    assert {c["name"]: c["counts"]["total"] for c in report["categories"]} == {
        "Other": 13,
        "big": 14,
    }
    assert (report["counts"]["correct"], report["letters"]) == (14, None)
    assert app.get("compare", base="one", candidate="two")["flips"] is None
    partial = app.get("runs/partial")
    assert (partial["answered"], partial["counts"], partial["report_url"]) == (26, None, None)
    assert re.search("HTTP 400.*private", app.get("runs/refused")["problem"]["cause"])
    assert "'store'" in problem(app.post("secret", extra_body={"store": True}), 403)
    assert app.run("secret", "baseline:random", cyclic=True)["stability"]["positions"] == []
    endpoint.answer = lambda call: (
        "A" if re.search(r"문제 (0|1[4-9]|2\d)\n", call.prompt) else filtered_prompt()
    )
    mostly_blocked = app.run("secret", run_id="blocked")
    assert mostly_blocked["counts"]["filtered"] == 13
    # `big` has one answer, and `Other`'s counts would give it away by subtraction.
    for category in mostly_blocked["categories"]:
        given = {name for name, count in category["counts"].items() if count is not None}
        assert (given, category["accuracy_answered"]) == ({"total", "correct", "failed"}, None)
    assert app.http.get("runs/blocked/report?format=csv").text.count(",,,,,0") == 2
    assert app.http.get("runs/blocked/report?format=md").text.count("| – | – | – | – | 0 |") == 2
    assert app.get("compare", base="one", candidate="blocked")["answered_only"] is None
    assert app.get("compare", base="one", candidate="blocked")["categories"] == []
    assert app.http.get("compare?base=one&candidate=blocked&format=html").is_success
    for subset in ({"limit": 1}, {"subjects": ["big"]}):
        assert "only whole" in problem(app.post("secret", **subset), 403)


def test_nothing_tells_that_only_two_questions_were_answered(start_app, endpoint):
    app = start_app(KOEVAL_PRICES=json.dumps({"fake": {"input": 1, "output": 1}}))
    app.http.put("datasets/secret?private=true", content=private_csv())
    endpoint.answer = lambda call: "AB"[int(re.search(r"문제 (\d+)", call.prompt)[1]) % 2]
    app.run("secret", run_id="open")
    endpoint.answer = lambda c: "A" if re.search(r"문제 [01]\n", c.prompt) else filtered_prompt()
    report = app.run("secret", run_id="blocked")

    assert report["accuracy"] == 1 / 27 and report["counts"]["filtered"] is None
    assert set(report["usage"].values()) == {None} and report["served_models"] == {}
    status = app.get("runs/blocked")
    assert (status["counts"], status["cost"]) == (None, None)
    result = app.get("compare", base="open", candidate="blocked", gate=2)
    assert result["gate"]["result"] == "fail"
    entry = app.get("leaderboard")["boards"][0]["entries"][1]
    for shown in (result["candidate"], entry):
        assert (shown["blocked"], shown["cost"], shown["accuracy_answered"]) == (None, None, None)
    for page in ("runs/blocked/report?", "leaderboard?", "compare?base=open&candidate=blocked&"):
        for kind in ("json", "md", "html"):
            text = app.http.get(f"{page}format={kind}").text
            assert "withheld" in text and not re.search(r"\b25 of|92\.6%|[|>] ?25 ?[|<]", text)


def test_the_flag_cannot_be_lifted_or_set_too_late(app, endpoint):
    plant(app, endpoint)
    assert "stays so" in problem(app.http.put("datasets/secret", content=private_csv()), 409)
    app.http.delete("datasets/secret")
    app.http.put("datasets/secret", content=private_csv())
    problem(app.http.get("runs/one/answers"), 403)
    app.run("secret", "baseline:random", run_id="open")
    problem(app.http.get("compare?base=one&candidate=open"), 403)
    assert "Delete those" in problem(
        app.http.put("datasets/secret?private=true", content=private_csv()), 409
    )

"""A RAG service through the whole app: examples/rag_service.py, and a fake judge."""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.support.app import problem
from tests.support.batch_service import FakeBatches
from tests.support.cli import InProcessCli, clean_environment
from tests.support.data import REAL, ROOT, as_csv
from tests.support.endpoint import completion

pytestmark = pytest.mark.heavy

EXAMPLES = ROOT / "examples"
GUIDE = (ROOT / "docs/application.md").read_text("utf-8")
PRICES = json.dumps({name: {"input": 10, "output": 10} for name in ("judge", "fake")})
JUDGED = {"scorers": ["faithful"], "judge": "openai:judge"}


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)


@contextlib.contextmanager
def service(*arguments):
    """Gives the guide's settings, for the port that it has."""
    command = [sys.executable, EXAMPLES / "rag_service.py", "--port", "0", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[1]
            settings = dict(each.split("=", 1) for each in shlex.split(blocks("ini")[0]))
            yield settings | {"KOEVAL_ENDPOINT_BOT_URL": url}
        finally:
            process.terminate()


@pytest.fixture
def endpoint():
    with FakeBatches() as server:
        server.answer = answer
        yield server


@pytest.fixture
def app(start_app):
    with service() as settings:
        app = start_app(**settings, KOEVAL_PRICES=PRICES, KOEVAL_BATCH_POLL_SECONDS="0.02")
        cases = (EXAMPLES / "rag-cases.csv").read_bytes()
        app.http.put("datasets/help", content=cases).raise_for_status()
        yield app


def answer(call):
    """As a judge, it takes an answer for supported if a passage holds it."""
    if call.body["model"] != "judge":
        return "7일입니다."
    given, _, said = call.prompt.removesuffix("\n</answer>").partition("<answer>\n")
    is_fine = said in given or "<reference>" in given
    return completion("점수: 10" if is_fine else f"근거 없음: {said}\n점수: 0", model="judge-1")


def verdicts(endpoint):
    """Since it was last asked."""
    count = sum(call.body["model"] == "judge" for call in endpoint.calls)
    endpoint.calls.clear()
    return count


def rescored(app, source, **fields):
    response = app.http.post(f"runs/{source}/rescore", json=fields)
    assert response.is_success, response.text
    return app.finish(response.json()["run_id"])


def faithful(report):
    score = report["scores"]["faithful"]
    return score["mean"], score["unscored"]


def test_faithful_is_estimated_capped_resumed_and_reused(app, endpoint):
    assert "needs a judge" in problem(app.post("help", "bot:a", scorers=["faithful"]), 400)
    assert "bare model" in problem(app.post("help", scorers=["retrieved"]), 400)
    [estimate] = app.post("help", "bot:a", dry_run=True, **JUDGED).json()["estimates"]
    assert (estimate["judge_requests"], endpoint.calls) == (24, [])

    endpoint.answer = lambda c: (
        completion("글쎄요.", model="judge-1") if "주차는 몇" in c.prompt else answer(c)
    )
    report = app.run("help", "bot:bad-prompt", run_id="r", **JUDGED)
    assert (report["status"], faithful(report), report["unscored"]) == ("incomplete", (0, 1), 0)
    assert verdicts(endpoint) == 24
    endpoint.answer = answer
    assert faithful(app.resume("r")) == (0, 0)
    assert verdicts(endpoint) == 1
    assert app.answers("r")[0]["reasons"]["faithful"].startswith("✗ 그 내용은 고객센터")
    page = app.http.get("runs/r/report", params={"format": "html"}).text
    assert "✗ 그 내용은 고객센터" in page
    assert "Lost by generation, with the document found: 24" in page

    reused = app.run("help", "bot:bad-prompt", reuse="r", assume_same_model=True)
    # The one request checks the judge's version.
    assert (faithful(reused), reused["reused"]["verdicts"], verdicts(endpoint)) == ((0, 0), 24, 1)

    app.run("help", "bot:a", run_id="plain")
    dry = {"dry_run": True, "judge_max_tokens": 100, "run_id": "c", **JUDGED}
    [estimate] = app.http.post("runs/plain/rescore", json=dry).json()["estimates"]
    assert (estimate["requests"], estimate["judge_requests"], verdicts(endpoint)) == (0, 24, 0)
    assert estimate["cost"] == estimate["judge_cost"]
    assert app.http.get("runs/c").status_code == 404
    capped = rescored(app, "plain", max_cost=0.02, judge_max_tokens=100, run_id="c", **JUDGED)
    assert capped["problem"]["code"] == "max_cost"
    assert "--judge-max-tokens" in capped["problem"]["cause"]
    report = app.resume("c", max_cost=5)
    assert (faithful(report), report["accuracy"], verdicts(endpoint)) == ((1, 0), 1, 24)


def test_a_rescore_pays_only_for_faithful_and_a_batch_gives_the_same(app, endpoint):
    rows = [["question", "context", "answer", "scoring"]]
    rows += [[f"질문 {n}", "7일입니다." if n else "모름.", "7일", "judge"] for n in range(4)]
    app.http.put("datasets/open", content=as_csv(rows)).raise_for_status()
    app.run("open", judge="openai:judge", run_id="r")
    assert verdicts(endpoint) == 4

    report = rescored(app, "r", scorers=["faithful"], run_id="f")
    assert (faithful(report), report["accuracy"], len(endpoint.calls)) == ((0.75, 0), 1, 4)
    assert faithful(rescored(app, "f", pass_mark=9)) == (0.75, 0)
    assert verdicts(endpoint) == 4
    assert faithful(app.run("open", batch=True, **JUDGED)) == (0.75, 0)
    assert sum(endpoint.billed.values()) == 12


def test_a_log_gets_both_scores(app, endpoint, tmp_path):
    case = {"question": "환불은?", "reference": "7일", "scoring": "contains", "reply": "7일입니다."}
    rows = [
        case | {"question": f"환불 {n}", "expected_documents": "doc-1", "contexts": [passage]}
        for n, passage in enumerate(["[doc-1] 7일입니다.", "[doc-12] 배송은 이틀입니다."])
    ]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with contextlib.closing(InProcessCli(tmp_path, KOEVAL_URL=app.host.url)) as client:
        options = "--reply-column reply --label a --run-id r --scorer faithful --judge openai:judge"
        client("score", "log.jsonl", *options.split())
    report = rescored(app, "r", scorers=["retrieved"])
    assert app.finish("r")["scores"] == report["scores"]
    assert (faithful(report), report["scores"]["retrieved"]["mean"]) == ((0.5, 0), 0.5)
    assert verdicts(endpoint) == 2


def test_a_private_set_shows_no_passage_claim_or_id(app):
    cases = (EXAMPLES / "rag-cases.csv").read_bytes()
    app.http.put("datasets/secret", params={"private": True}, content=cases).raise_for_status()
    report = app.run("secret", "bot:bad-prompt", run_id="r", **JUDGED)
    assert report["losses"]["generation"] == {"count": 24, "ids": None}
    for form in ("json", "html", "md", "csv"):
        shown = app.http.get("runs/r/report", params={"format": form}).text
        assert not re.search(r"고객센터|반품비|\(ids", shown)


def test_the_guides_commands_reach_its_verdicts(app, tmp_path):
    client = InProcessCli(tmp_path, KOEVAL_URL=app.host.url)
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    app.http.delete("datasets/help").raise_for_status()
    lines = [line for block in blocks("sh") for line in block.splitlines()]
    shown = ""
    for line in (each for each in lines if each.startswith("koeval")):
        arguments = shlex.split(line.replace("gpt-5.4", "judge"), comments=True)[1:]
        shown += client(*arguments, status=3 if "bot:bad" in line else 0).stdout
    client.close()
    assert all(line in " ".join(shown.split()) for line in blocks("text")[0].splitlines())


@pytest.mark.real_data
def test_a_broken_retriever_over_korquad_fails_the_gate_as_retrieval(start_app, cli, monkeypatch):
    import nbformat
    from nbclient import NotebookClient

    articles = json.loads((REAL / "korquad/KorQuAD_v1.0_dev.json").read_bytes())["data"]
    passages = [(each["title"], p) for each in articles for p in each["paragraphs"]]
    documents = [
        {"id": f"doc-{n}", "title": title, "text": p["context"]}
        for n, (title, p) in enumerate(passages)
    ]
    file = cli.folder / "documents.json"
    file.write_text(json.dumps(documents))
    rows = [["question", "context", "answer", "scoring"]]
    for _, p in passages[::8]:
        asked = p["qas"][0]
        rows.append([asked["question"], p["context"], asked["answers"][0]["text"], "contains"])

    with service("--documents", file) as settings:
        app = start_app(**settings)
        app.http.put("datasets/korquad-rag", content=as_csv(rows)).raise_for_status()
        live = app.run("korquad-rag", "bot:live", run_id="live")
        assert live["scores"]["retrieved"]["mean"] > 0.9
        for variant, cause in (("bad-index", "retrieval"), ("bad-prompt", "generation")):
            decision = app.run("korquad-rag", f"bot:{variant}", against="live", gate=5)["decision"]
            codes = [reason["code"] for reason in decision["reasons"]]
            assert (decision["result"], codes[:2]) == ("fail", [cause, "worse"])

    for name in os.environ.keys() - clean_environment().keys():
        monkeypatch.delenv(name)
    for name, value in (cli.variables | {"KOEVAL_URL": app.host.url}).items():
        monkeypatch.setenv(name, value)
    code = f"""
import sys; sys.path.append({str(EXAMPLES)!r})
import koeval, pathlib, rag_service

bot = rag_service.Bot(pathlib.Path({str(file)!r}))

def service(variant):
    def ask(question):
        found = bot.search(question.text, variant)
        return koeval.Reply(bot.write(question.text, found, variant), context=found)
    return {{variant: ask}}

with koeval.connect() as client:
    [base] = client.run("korquad-rag", model=service("live"))
    gates = [
        client.run("korquad-rag", model=service(each), against=base, gate=5)[0].decision
        for each in ("bad-index", "bad-prompt")
    ]
base.accuracy, base.scores["retrieved"].mean, [(g.result, g.reasons[0].code) for g in gates]
"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    NotebookClient(notebook, timeout=200).execute()
    causes = [("fail", "retrieval"), ("fail", "generation")]
    expected = live["accuracy"], live["scores"]["retrieved"]["mean"], causes
    shown = notebook.cells[0].outputs[-1]["data"]["text/plain"]
    assert "".join(shown.split()) == "".join(repr(expected).split())

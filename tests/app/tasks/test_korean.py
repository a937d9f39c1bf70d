"""The Korean scores in whole runs: what is shown, what is gated, and names that are taken."""

import json

import pytest

from tests.runs.test_plugins import scorer
from tests.support.app import problem
from tests.support.data import as_csv, write_files

pytestmark = pytest.mark.heavy


def sheet(*criteria):
    rows = [[f"{n}번 상품은 환불되나요?", "환불", "contains", *criteria] for n in range(30)]
    return as_csv([["question", "answer", "scoring", *(f"rubric:{n}" for n in criteria)], *rows])


def test_stray_letters_are_shown_and_fail_the_gate(app, endpoint):
    app.http.put("datasets/bot", content=sheet()).raise_for_status()
    app.http.put("datasets/secret?private=true", content=sheet()).raise_for_status()
    endpoint.answer = lambda _: "환불"
    app.run("bot", run_id="base", scorers=["polite"])
    endpoint.answer = lambda _: "고객需求에 따라 환불됩니다."
    report = app.run("bot", run_id="new", against="base", gate=20)
    means = {name: each["mean"] for name, each in report["scores"].items() if name != "accuracy"}
    assert means == {"in_korean": 1, "clean_script": 0, "no_repetition": 1, "polite": 1}
    assert report["decision"]["result"] == "fail"
    assert "clean_script" in str(report["decision"]["reasons"])
    assert "«需求»" in app.answers("new")[0]["reasons"]["clean_script"]
    assert "«需求»" in app.http.get("runs/new/report?format=csv").text
    page = app.http.get("runs/new/report?format=html").text
    assert "«需求»" in page and json.dumps("섞여 든 외국 문자") in page

    assert app.run("secret", run_id="hidden")["scores"]["clean_script"]["mean"] == 0
    for kind in ("json", "csv", "html", "md"):
        assert "需求" not in app.http.get(f"runs/hidden/report?format={kind}").text


def test_a_criterion_keeps_such_a_name_and_a_plugin_is_told(start_app, endpoint, tmp_path):
    plugins = write_files(
        tmp_path / "plugins", {"own.py": scorer("return 0", name="no_repetition")}
    )
    app = start_app(KOEVAL_PLUGINS=plugins)
    endpoint.answer = lambda call: "점수: 4" if call.body["model"] == "judge" else "환불됩니다."
    app.http.put("datasets/bot", content=sheet("in_korean")).raise_for_status()
    scores = app.run("bot", judge="openai:judge", limit=3)["scores"]
    assert (scores["in_korean"]["mean"], scores["clean_script"]["mean"]) == (pytest.approx(0.4), 1)
    assert "built in" in problem(
        app.post("bot", judge="openai:judge", scorers=["no_repetition"]), 400
    )

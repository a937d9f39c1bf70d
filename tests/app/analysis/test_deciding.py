import json
import re

import pytest

from tests.support.app import counts, problem
from tests.support.data import made_up_kmmlu, needs_real_data
from tests.support.endpoint import completion, error, filtered_prompt, knowing
from tests.support.replay import click_replies, replaying

SHARES = {"best": 80, "near": 79, "poor": 50}
PRICES = {
    name: {"input": price, "output": 0} for name, price in zip(SHARES, (100, 10, 1), strict=True)
}


@pytest.fixture
def app(start_app, endpoint, tmp_path):
    endpoint.answer = knowing(SHARES)
    return start_app(KOEVAL_DATA_DIR=made_up_kmmlu(tmp_path, 200), KOEVAL_PRICES=json.dumps(PRICES))


def law(app, model, **fields):
    return app.run("kmmlu", f"openai:{model}", subjects=["Law"], **{"run_id": model, **fields})


@pytest.mark.heavy
def test_a_run_of_several_models_ends_with_their_ranks_and_the_gate_sets_the_exit_status(client):
    models = [f"--model=openai:{name}" for name in SHARES]
    table = " ".join(client("run", "kmmlu", "--subjects=Law", *models, "--run-id=r").stdout.split())
    assert "1–2 openai:best 80.00%" in table and "3 openai:poor 50.00%" in table
    assert "within 2 points of the best: openai:best. openai:near is not recommended." in table
    wider = client("leaderboard", "--margin", 5).stdout
    assert "shown to be within 5 points of the best: openai:near." in wider

    best, near, poor = (f"r-kmmlu-{name}" for name in SHARES)
    assert "The gate passed." in client("compare", best, near, "--gate", 5).stdout
    assert client.json("compare", best, poor, "--gate", 5, status=3)["verdict"] == "worse"
    unsettled = client("compare", best, near, "--gate=2", "--format=md", status=4).stdout
    assert (
        "**The gate is inconclusive." in unsettled and "questions in all would settle" in unsettled
    )
    markdown = client("leaderboard", "kmmlu", "--format", "md").stdout
    assert "| Category | openai:best | openai:near | openai:poor |" in markdown
    assert "| Law | 80.00 | 79.00 | 50.00 |" in markdown


@pytest.mark.heavy
def test_different_data_or_shots_are_apart_other_differences_marked_and_the_incomplete_unranked(
    app, endpoint
):
    law(app, "best")
    law(app, "near")
    law(app, "poor", temperature=1.0)
    law(app, "best", run_id="few", limit=50)
    law(app, "best", run_id="shots", shots=5)
    before = len(endpoint.calls)
    endpoint.answer = lambda call: "A" if call.number < before + 9 else error(401)
    law(app, "near", run_id="broken")

    result = app.get("leaderboard")
    boards = [[(e["run_id"], e["marks"]) for e in board["entries"]] for board in result["boards"]]
    assert boards == [
        [("best", []), ("near", []), ("poor", ["temperature=1.0"])],
        [("shots", [])],
        [("few", [])],
    ]
    assert (result["unranked"], result["boards"][0]["floor"]["accuracy"]) == (["broken"], 0.25)
    assert (
        app.get("compare", base="near", candidate="broken", gate=100)["gate"]["result"]
        == "inconclusive"
    )
    differences = app.get("compare", base="best", candidate="shots")["protocol_differences"]
    assert differences == [{"name": "shots", "base": 0, "candidate": 5}]
    assert "Did you mean" in problem(
        app.http.get("leaderboard", params={"benchmarks": "kmlu"}), 400
    )


def test_a_blocked_question_is_a_loss(app, endpoint):
    law(app, "best")
    endpoint.answer = lambda c: filtered_prompt() if "문제 79\n" in c.prompt else knowing(SHARES)(c)
    law(app, "near")
    result = app.get("compare", base="best", candidate="near")
    assert [flip["id"] for flip in result["flips"]] == ["Law/79", "Law/179"]
    assert (result["paired"], result["answered_only"]["paired"]) == (200, 199)


@needs_real_data
def test_a_candidate_that_blocks_half_of_click_fails_the_gate(start_app, endpoint):
    prices = {name: {"input": 1, "output": 1} for name in ("open", "strict")}
    app, replies = start_app(KOEVAL_PRICES=json.dumps(prices)), click_replies()
    strict = [
        (question, None if n < 1063 else reply) for n, (question, reply) in enumerate(replies[::-1])
    ]
    for name, pairs in (("open", replies), ("strict", strict[::-1])):
        endpoint.answer = replaying(pairs)
        app.run("click", f"openai:{name}", run_id=name, extractor="first-letter")

    result = app.get("compare", base="open", candidate="strict", gate=2)
    print(result["candidate"], result["difference"], result["answered_only"], result["notes"])
    assert (result["paired"], result["gate"]["result"]) == (1995, "fail")
    assert result["base"]["accuracy"] == 1590 / 1995 and result["difference"] < -0.35
    assert result["answered_only"]["difference"] == 0
    [board] = app.get("leaderboard")["boards"]
    assert [entry["rank_range"] for entry in board["entries"]] == [[1, 1], [2, 2]]
    assert board["cheapest"] == "open" and board["entries"][1]["blocked"] >= 1063


@pytest.mark.heavy
def test_blocked_rotations_count_as_in_the_accuracy_and_are_shown_everywhere(client, app, endpoint):
    law(app, "best", limit=20, cyclic=True)
    endpoint.answer = lambda c: filtered_prompt() if "A: 가" in c.prompt else knowing(SHARES)(c)
    report = law(app, "best", run_id="strict", limit=20, cyclic=True)
    result = app.get("compare", base="best", candidate="strict")
    assert report["counts"]["filtered"] == result["candidate"]["blocked"] == 20
    assert result["candidate"]["accuracy"] == pytest.approx(report["accuracy"])
    # Each question has three rotations that were answered.
    assert result["paired"] == result["answered_only"]["paired"] == 20
    for command in (["compare", "best", "strict"], ["leaderboard"]):
        for kind in ([], ["--format=md"], ["--format=html"]):
            assert "blocked 20 of 80 requests" in client(*command, *kind).stdout
    assert re.search(r"80/80 +20 ", client("status").stdout)


def test_a_cyclic_flip_shows_replies_that_differ(app, endpoint):
    for run_id, letter in (("a", "A"), ("b", "B")):
        endpoint.answer = lambda c, letter=letter: letter if "A: 나" in c.prompt else "C"
        law(app, "best", run_id=run_id, limit=8, sampling="first", cyclic=True)
    page = app.http.get("compare?base=a&candidate=b&format=html").text
    data = json.loads(re.search(r'id="browser-data">(.*?)</script>', page)[1])
    assert len(data["rows"]) == 4
    for _, kind, _, _, replies, _, scores in data["rows"]:
        (who, gold, before, *_), (_, _, after, *_) = (data["texts"][n] for n in replies)
        assert (who, before, after) == ("openai:best (a) (rotation 1)", "A", "B")
        assert gold == (after if data["texts"][kind] == "gain" else before) and "% → " in scores


def test_compare_names_the_served_version_the_seed_and_where_prompts_differ(client, app, endpoint):
    for n, tone in enumerate(("politely", "briefly")):
        endpoint.answer = lambda _, n=n: completion("A", model=f"fake-v{n}")
        app.run(run_id=tone, system=f"{'Be helpful. ' * 30}Answer {tone}.", extra_body={"seed": n})
    table = client("compare", "politely", "briefly").stdout
    assert "parameters.seed: 0 against 1." in table
    assert "served_model: fake-v0 against fake-v1." in table
    assert re.search(r"system: ….*Answer politely\. against ….*Answer briefly", table)


def test_a_limit_of_the_sets_size_is_the_whole_set(app):
    app.run(model="baseline:longest", limit=40)
    assert app.get("leaderboard")["boards"][0]["whole"]


@pytest.mark.parametrize("lost", ["", "scorecard", "report"])
def test_a_run_whose_files_are_gone_is_left_out(app, lost):
    for name in ("longest", "random"):
        app.run(model=f"baseline:{name}", run_id=name)
    app.call(app.store.blobs.delete_all(app.record("random").results + lost))
    result = app.get("leaderboard")
    assert [entry["run_id"] for entry in result["boards"][0]["entries"]] == ["longest"]
    assert result["unreadable"] == ["random"]
    assert "are gone: random" in app.http.get("leaderboard?format=md").text
    assert "results of random are gone" in problem(
        app.http.get("compare?base=longest&candidate=random"), 409
    )


def test_rescore_asks_no_model_and_says_what_changed(client, app, endpoint):
    endpoint.answer = lambda _: "Answer: B"
    old = app.run(run_id="old", extractor="first-letter")
    [new] = client.json("rescore", "old", "--extractor", "korean")
    assert (new["run_id"], new["rescored"]) == ("old-korean", {"run_id": "old", "changed": 20})
    assert new["counts"] == counts(correct=10, wrong=30) and len(endpoint.calls) == 40
    assert {(a["choice"], a["reason"]) for a in app.answers("old-korean")} == {("B", "statement")}
    assert app.get("runs/old/report") == old


def test_a_bad_result_file_is_refused_and_the_others_are_imported(client):
    files = {
        "[HAERAE] good-None.csv": "category,answer,pred,response\nHistory,A,A,'=A\n",
        "[HAERAE] bad.csv": "category,answer,pred,response\nHistory,Z,A,A\nMaths,A,A,A\n",
        "[HAERAE] scores.csv": "category,correct_mean,correct_count\nHistory,0.5,2\n",
        "unnamed.csv": "category,answer,pred,response\nHistory,A,A,A\n",
    }
    for name, text in files.items():
        (client.folder / name).write_text(text)
    done = client("import", *files, "--json", status=2)
    assert [(r["model"], r["missing"]) for r in json.loads(done.stdout)] == [("good", 1537)]
    for expected in ("row 2: the answer 'Z'", "row 3: 'Maths'", "no column answer", "--benchmark"):
        assert expected in done.stderr


def test_notes_filter_the_leaderboard_and_date_its_records(client, app, endpoint):
    endpoint.answer = lambda call: "A"
    for name in ("constant-A", "longest", "random"):
        app.run(model=f"baseline:{name}")
    [board] = app.get("leaderboard")["boards"]
    best, middle, worst = (entry["model"] for entry in board["entries"])
    client("models", "note", middle, "--date", "2024-01-01", "--size", 7, "--type", "tuned")
    for model, date in ((worst, "2024-06-01"), (best, "2025-01-01"), (middle, "2024-02-01")):
        app.http.patch("models", json={"model": model, "date": date})

    [trend] = app.get("leaderboard")["trends"]
    assert [(r["date"], r["model"]) for r in trend["records"]] == [
        ("2024-02-01", middle),
        ("2025-01-01", best),
    ]
    [small] = client.json("leaderboard", "--max-size", 8, "--type", "tuned")["boards"]
    assert [entry["model"] for entry in small["entries"]] == [middle]
    assert len(app.get("leaderboard", since="2024-06-01")["boards"][0]["entries"]) == 2
    assert "Best score over time" in client("leaderboard").stdout
    assert "| sample | 2025-01-01 |" in app.http.get("leaderboard?format=md").text
    assert "date" in problem(app.http.patch("models", json={"model": best, "date": "May"}), 400)

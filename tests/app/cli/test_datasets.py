import json

import pytest

from tests.support.app import problem
from tests.support.data import as_csv
from tests.support.hub import FakeHub


def own_csv(count, answer="B"):
    rows = [[f"문제 {n}", "가", "나", "다", answer, ("법", "역사")[n % 2]] for n in range(count)]
    return as_csv([["질문", "A", "B", "C", "정답", "과목"], *rows])


@pytest.mark.heavy
def test_a_set_is_added_run_replaced_and_removed_and_its_runs_stay_whole(client, app, endpoint):
    (file := client.folder / "내 문제.csv").write_bytes(own_csv(30).encode("cp949"))
    assert "skewed" in client("datasets", "add", "사내", file, "--examples", 2).stderr
    [before] = client.json(
        "run", "사내", "-m", "baseline:constant-B", "--shots", 2, "--subjects", "법"
    )
    assert (before["counts"]["correct"], before["counts"]["total"]) == (13, 13)

    file.write_text(own_csv(8, "Z"), "utf-8")
    assert "row 2: its answer" in client("datasets", "add", "사내", file, status=2).stderr
    assert client.json("datasets", "list")[0]["categories"] == {"법": 13, "역사": 13}
    app.http.put("datasets/사내", content=own_csv(8, "C"))
    assert app.run("사내", "baseline:constant-B")["counts"]["wrong"] == 8
    assert len(app.get("leaderboard")["boards"]) == 2

    scored = "category,answer,pred,response\n법,A,A,A\n".encode()
    assert app.import_file("m.csv", scored, benchmark="사내")["run_id"] == "set-m"

    client("datasets", "remove", "사내")
    assert "no benchmark" in problem(app.post("사내"), 400)
    assert app.get(f"runs/{before['run_id']}/report") == before
    assert "문제 4" in app.answers(before["run_id"])[0]["prompt"][0]["content"]


def test_names_that_cannot_be_a_sets(app):
    assert "built in" in problem(app.http.put("datasets/Click", content=own_csv(2)), 400)
    assert "cannot name" in problem(app.http.put("datasets/a%20b", content=own_csv(2)), 400)
    assert "no set" in problem(app.http.delete("datasets/none"), 404)


@pytest.mark.heavy
def test_a_hub_repositorys_config_and_split(client):
    configs = ", ".join(
        f"{{config_name: {n}, data_files: [{{split: dev, path: '{n}/dev-*'}}]}}" for n in "ab"
    )
    line = json.dumps({"question": "?", "options": ["가", "나"], "answer": "나"}).encode()
    carded = {
        "README.md": f"---\nconfigs: [{configs}]\n---\n".encode(),
        "a/dev-0.jsonl": line,
        "b/dev-0.jsonl": line,
        "b/dev-1.jsonl": line,
    }
    with FakeHub(
        {"team/carded": carded, "team/bare": {"test.csv": own_csv(3).encode(), "train.csv": b""}}
    ) as hub:
        client.variables["HF_ENDPOINT"] = hub.url
        add = ("datasets", "add", "mine", "--hub")
        assert "--config" in client(*add, "team/carded", status=2).stderr
        assert client.json(*add, "team/carded", "--config", "b", "--split", "dev")["questions"] == 2
        assert client.json(*add, "team/bare")["questions"] == 3
    assert not {"a/dev-0.jsonl", "train.csv"} & {path for _, path in hub.downloads}

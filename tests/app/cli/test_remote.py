"""The command as a client of an app in another process, which demands a key."""

import json
import signal
import zipfile
from io import BytesIO

import pytest

from koeval.benchmarks import haerae
from tests.support.app import problem, until
from tests.support.cli import InProcessCli, finished
from tests.support.data import kmmlu_csv, made_up_kmmlu
from tests.support.endpoint import slowly
from tests.support.hub import FakeHub

FUNCTION_KEY = "function-key-1234=="


@pytest.fixture
def remote(cli, tmp_path_factory):
    """It has no endpoint settings, no data and no Node, and the app has no way to the Hub."""
    with cli.serving(
        KOEVAL_KEY=FUNCTION_KEY, KOEVAL_DATA_DIR="", OPENAI_DEPLOYMENT_NAME="m", HF_HUB_OFFLINE="1"
    ) as url:
        folder = tmp_path_factory.mktemp("client")
        command = InProcessCli(folder, KOEVAL_URL=f"{url}/api/", KOEVAL_KEY=FUNCTION_KEY, PATH="")
        yield command
        command.close()


@pytest.mark.heavy
def test_every_command_on_runs_works_against_a_deployed_app(remote, endpoint):
    for key in ("", "wrong"):
        assert "KOEVAL_KEY" in remote("status", status=2, KOEVAL_KEY=key).stderr
    endpoint.answer = slowly(0.5)
    [started] = remote.json("run", "sample", "-m", "openai", "--concurrency", 1, "--detach")
    run_id = started["run_id"]
    assert started["finished_at"] is None and FUNCTION_KEY not in json.dumps(started)

    watching = remote.start("run", "sample", "-m", "openai", "--run-id", "left", "--limit", 30)
    watching.stderr.readline()
    watching.send_signal(signal.SIGINT)
    assert "left goes on" in finished(watching, 130).stderr
    until(lambda: len(endpoint.calls) > 3)
    assert remote.json("cancel", run_id)["status"] == "stopping"
    assert remote.json("status", run_id, "--watch", status=1)[0]["status"] == "cancelled"
    endpoint.answer = lambda _: "A"
    assert remote.json("resume", run_id)[0]["status"] == "completed"
    assert remote.json("status", "left", "--watch")[0]["status"] == "completed"

    assert remote("report", run_id, "--format", "md").stdout.startswith("# sample: openai:m")
    assert remote.json("doctor", "-m", "openai")["ok"]
    remote("delete", run_id)
    assert [run["run_id"] for run in remote.json("status")] == ["left"]
    assert not (remote.home / "azurite").exists()


@pytest.mark.heavy
def test_an_app_with_no_way_to_the_hub_is_given_the_files(remote):
    run = ("run", "kmmlu", "--subjects", "Law", "--shots", 5, "-m", "baseline:constant-A")
    assert "koeval upload kmmlu" in remote(*run, status=2).stderr
    made_up_kmmlu(remote.folder / "copies", 8)
    # In its own process, because the Hub's libraries read the environment once, on import.
    uploaded = finished(remote.start("upload", "kmmlu", "copies/kmmlu", "--json"), 0)
    assert json.loads(uploaded.stdout)["categories"] == ["Law"]
    assert remote.json(*run)[0]["counts"]["correct"] == 2
    remote("upload", "kmmlu", "--remove")
    remote(*run, status=2)


def test_files_from_the_hub_keep_their_revision(client, start_app):
    row = "question,a,b,c,d,e,answer\n문제,가,나,다,라,마,b\n".encode()
    files = {
        f"data/HAERAE-Bench-v1-{code}.csv": row for code in ("KGK", "HI", "LW", "RW", "RC", "SN")
    }
    app = start_app(KOEVAL_DATA_DIR=client.folder)
    with FakeHub({haerae.BENCHMARK.repository: files}) as hub:
        client("upload", "haerae", HF_ENDPOINT=hub.url, KOEVAL_URL=app.host.url)
    report = app.run("haerae", "baseline:constant-B")
    assert (report["counts"]["correct"], report["protocol"]["revision"]) == (
        6,
        haerae.BENCHMARK.revision,
    )


def test_a_bad_upload_is_refused(app):
    def put(files, name="kmmlu"):
        buffer = BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for path, content in files.items():
                archive.writestr(path, content)
        return app.http.put(f"benchmarks/{name}/files", content=buffer.getvalue())

    assert "not a ZIP" in problem(app.http.put("benchmarks/kmmlu/files", content=b"x"), 400)
    assert "lacks" in problem(put({"../../Law-test.csv": kmmlu_csv("Law", 1)}), 400)
    assert "no rows" in problem(put({"data/Law-test.csv": ""}), 400)
    assert "unpacks to" in problem(put({str(n): bytes(50_000_000) for n in range(9)}), 413)
    assert "not on the Hub" in problem(put({}, "sample"), 400)
    assert app.call(app.store.blobs.names("")) == []

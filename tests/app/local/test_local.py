"""Local mode: one command brings everything up, and takes it down again."""

import json
import signal
import sys
from pathlib import Path

import httpx2
import psutil
import pytest

from tests.support.app import until
from tests.support.cli import finished
from tests.support.endpoint import slowly


def azurite_of(cli):
    return psutil.Process(json.loads((cli.home / "azurite" / "process.json").read_text())["pid"])


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_first_command_prints_a_table_and_its_run_is_there_next_time(cli):
    done = cli("run", "sample", "--model", "baseline:constant-C", "--run-id", "first")
    assert "All 25.0% 14.2–40.2 10 40" in " ".join(done.stdout.split())
    assert "model-written" in done.stdout
    folder = Path(done.stderr.split("Report: ")[1].strip()).parent
    assert cli("report", "first", "--format", "md").stdout == (folder / "report.md").read_text(
        "utf-8"
    )
    assert not (cli.home / "azurite" / "process.json").exists()


@pytest.mark.heavy
def test_a_second_command_reads_and_cancels_at_once_but_waits_to_run(cli, endpoint):
    endpoint.answer = slowly(1)
    first = cli.start("run", "sample", "-m", "openai:x", "--run-id", "slow", "--concurrency", 1)
    until(lambda: len(endpoint.calls) > 1)
    azurite = azurite_of(cli)
    assert {c.laddr.ip for c in azurite.net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}
    assert "--disableTelemetry" in azurite.cmdline()

    url = json.loads((cli.home / "owner.json").read_text())["url"]
    assert httpx2.get(f"{url}/api/runs", trust_env=False).status_code == 401

    waiting = cli.start("run", "sample", "-m", "baseline:random", "--json")
    assert f"Waiting: process {first.pid}" in waiting.stderr.readline()
    assert cli.json("status", "slow")["status"] == "running"
    cli("cancel", "slow")

    assert "koeval resume slow" in finished(first, 1).stderr
    assert is_gone(azurite)
    assert json.loads(finished(waiting, 0).stdout)[0]["status"] == "completed"


def test_ctrl_c_cancels_and_keeps_what_is_answered(cli, endpoint):
    endpoint.answer = slowly(0.3)
    process = cli.start("run", "sample", "-m", "openai:x", "--concurrency", 2, "--json")
    until(lambda: len(endpoint.calls) > 4)
    process.send_signal(signal.SIGINT)
    [report] = json.loads(finished(process, 1).stdout)
    assert report["status"] == "cancelled"
    assert 40 - report["counts"]["failed"] == len(endpoint.calls) < 40


@pytest.mark.heavy
def test_serve_takes_curl_and_runs_with_the_same_settings_only(cli):
    with cli.serving() as url:
        body = {"benchmarks": ["sample"], "models": ["baseline:random"], "run_id": "curl"}
        assert httpx2.post(f"{url}/api/runs", json=body, trust_env=False).status_code == 202
        assert cli.json("status", "curl", "--watch")[0]["status"] == "completed"
        assert cli.json("run", "sample", "-m", "baseline:longest")[0]["status"] == "completed"
        assert "already served" in cli("serve", status=2).stderr
        said = cli("run", "sample", "-m", "openai:x", status=2, OPENAI_API_KEY="new-key").stderr
        assert "differ: OPENAI_API_KEY." in said and "Restart" in said and "new-key" not in said


@pytest.mark.heavy
def test_azurite_saves_and_leaves_when_the_command_is_killed(cli):
    server = cli.start("serve", "--port", 0)
    server.stdout.readline()
    azurite = azurite_of(cli)
    cli("run", "sample", "-m", "baseline:random", "--run-id", "kept")
    server.kill()
    until(lambda: is_gone(azurite))
    assert cli.json("report", "kept")["counts"]["total"] == 40


def test_without_node_it_says_what_to_install(cli):
    done = cli(
        "run", "sample", "-m", "baseline:random", status=2, PATH=str(Path(sys.executable).parent)
    )
    assert "Node.js 20 or newer" in done.stderr


def test_detach_is_refused_where_the_run_would_end_with_the_command(cli):
    assert "koeval serve" in cli("run", "sample", "-m", "openai:x", "--detach", status=2).stderr


@pytest.mark.heavy
def test_a_stuck_azurite_left_behind_is_made_to_save_and_leave(cli):
    server = cli.start("serve", "--port", 0)
    server.stdout.readline()
    azurite = azurite_of(cli)
    cli("run", "sample", "-m", "baseline:random", "--run-id", "kept")
    azurite.suspend()
    server.kill()
    assert cli.json("status", "kept")["status"] == "completed"
    assert is_gone(azurite)

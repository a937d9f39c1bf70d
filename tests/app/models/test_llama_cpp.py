"""A real `llama-server`, with a small real model that is converted for it here."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from koeval.tasks.letters import letter_probabilities
from tests.support import real_model
from tests.support.real_model import MODEL, START_SECONDS, needs_real_model

SERVER = os.environ.get("KOEVAL_TEST_LLAMA_SERVER")
QUESTIONS = 6

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.timeout(START_SECONDS + 300),
    needs_real_model,
    pytest.mark.skipif(not SERVER, reason="needs KOEVAL_TEST_LLAMA_SERVER: the program's path"),
]


def with_transformers(command, *paths):
    python = Path(real_model.ENVIRONMENT, "Scripts" if os.name == "nt" else "bin", "python")
    script = Path(real_model.__file__).with_name("smol_gguf.py")
    settings = {**os.environ, **real_model._SERVER_SETTINGS}
    subprocess.run([python, script, command, MODEL, *paths], env=settings, check=True)


@pytest.fixture(scope="module")
def base_url(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("llama"), real_model._free_port()
    weights, log, origin = folder / "smol.gguf", folder / "server.log", f"http://127.0.0.1:{port}"
    with_transformers("convert", weights)
    options = f"--host 127.0.0.1 --port {port} --offline --threads 1 --parallel 1 --ctx-size 2048"
    template = Path(real_model.__file__).with_name("tools_template.jinja")
    with log.open("wb") as output:
        server = subprocess.Popen(
            [
                SERVER,
                "--model",
                weights,
                "--jinja",
                "--chat-template-file",
                template,
                *options.split(),
            ],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    try:
        real_model._wait_until_up(server, origin, log)
        yield f"{origin}/v1"
    finally:
        server.kill()
        server.wait()
        weights.unlink()


@pytest.fixture
def app(start_app, base_url):
    return start_app(OPENAI_BASE_URL=base_url, OPENAI_API_KEY=None, KOEVAL_TIMEOUT_SECONDS=300)


def test_generation(app):
    report = app.run(model="openai:smol", limit=3, max_tokens=8)
    rows = app.answers(report["run_id"])
    assert (report["status"], report["usage"]["estimated_replies"]) == ("completed", 0)
    assert report["served_models"] == {"smol.gguf": 3}
    assert all(row["reply"].strip() and 1 <= row["output_tokens"] <= 8 for row in rows)


def test_tool_calls(app):
    """The server holds the model to the schema, which leaves it one call to make."""
    city = {"type": "object", "properties": {"city": {"enum": ["서울"]}}, "required": ["city"]}
    tools = [{"name": "weather", "parameters": city | {"additionalProperties": False}}]
    call = {"name": "weather", "arguments": {"city": "서울"}}
    asked = {"role": "user", "content": "Weather in Seoul?"}
    called = {"role": "assistant", "tool_calls": [call]}
    rows = [
        {"messages": [asked], "expected_call": call},
        {"messages": [asked, called, {"role": "tool", "content": "busy"}], "expected_call": call},
        {"messages": [asked | {"content": "Hello."}], "expected_call": "none"},
    ]
    app.http.put("datasets/t", content=json.dumps([row | {"tools": tools} for row in rows]))
    forced = {"tool_choice": "required", "parallel_tool_calls": False}
    report = app.run("t", "openai:smol", max_tokens=60, temperature=0, extra_body=forced)
    rows = app.answers(report["run_id"])
    assert [(row["outcome"], row["reason"]) for row in rows] == [
        *[("correct", "tool")] * 2,
        ("wrong", "tool: a call of weather is extra"),
    ], [(row["reply"], row["tool_calls"]) for row in rows]


def test_letter_likelihoods_are_those_of_transformers(app, tmp_path):
    # This model often begins with part of a Hangul syllable, so both kinds of reply are met.
    options = {"scoring": "letter-likelihood", "template": "chat", "limit": QUESTIONS}
    report = app.run(model="openai:smol", **options)
    assert report["status"] == "completed"
    rows = app.answers(report["run_id"])
    (tmp_path / "in").write_text(json.dumps([row["prompt"] for row in rows]))
    with_transformers("letters", tmp_path / "in", tmp_path / "out")

    gaps = []
    for row, reference in zip(rows, json.loads((tmp_path / "out").read_bytes()), strict=True):
        if row["reason"] == "split-character":
            assert "\ufffd" in reference[0][0]
            continue
        assert len(row["top_tokens"]) == 20
        letters = "ABCDE"[: len(row["options"])]
        own, theirs = (letter_probabilities(t, letters) for t in (row["top_tokens"], reference))
        assert row["choice"] == max(theirs, key=theirs.get)
        gaps += [abs(own[letter] - theirs[letter]) for letter in own]
    print(f"The largest difference in {len(gaps)} probabilities: {max(gaps):.5f}")
    assert len(gaps) >= QUESTIONS and max(gaps) < 0.01

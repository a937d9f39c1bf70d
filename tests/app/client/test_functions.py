"""A Python function as the model, through the real app."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter

import pandas as pd
import pytest

import koeval
from koeval.config.settings import Settings
from koeval.models.calls import Call
from koeval.replies import Prompt
from koeval.runs.services import Services
from koeval.storage.mailboxes import Mailbox
from tests.support.app import until
from tests.support.cli import clean_environment

pytestmark = pytest.mark.heavy

SCRIPT = """
import signal, sys, time, koeval

signal.signal(signal.SIGINT, signal.default_int_handler)
asked = []

def slow(question):
    if len(asked) == 12:
        print("stuck", flush=True)
        time.sleep(600)
    asked.append(question.id)
    return question.inputs["n"]

koeval.connect(sys.argv[1]).run("sums", slow, run_id="r")
"""
CELL = """
import asyncio, koeval

async def answer(question):
    await asyncio.sleep(0.01)
    return koeval.Reply(question.inputs["n"], context=[{"id": question.id}])

asyncio.get_running_loop()
with koeval.connect(%r) as client:
    reports = client.run("sums", [answer, lambda question: "0"])
print([report.counts.correct for report in reports])
"""


def right(question):
    return question.inputs["n"]


def add_sums(api, name="sums", count=40, **options):
    numbers = [str(n) for n in range(count)]
    cases = {"question": [f"{n}+0은?" for n in numbers], "answer": numbers, "input:n": numbers}
    api.add_dataset(name, pd.DataFrame({**cases, "scoring": "exact"}), **options)


@pytest.fixture
def api(start_app):
    with koeval.connect(start_app(KOEVAL_OUTAGE_SECONDS="4").host.url, progress=False) as client:
        add_sums(client)
        yield client


def test_functions_run_beside_models(api):
    threads, open_, widths = set(), [], []

    def plain(question):
        threads.add(threading.current_thread())
        time.sleep(0.01)
        return right(question)

    async def waits(question):
        open_.append(1)
        widths.append(len(open_))
        await asyncio.sleep(0.02)
        open_.pop()
        return "1"

    reports = api.run("sums", [plain, "baseline:echo", waits], repeats=2)
    assert [each.accuracy for each in reports] == [1, 0, 1 / 40]
    assert threads == {threading.current_thread()} and (max(widths), len(widths)) == (4, 80)
    # The wait behind the other calls is left out.
    assert 0.01 <= api.answers(reports[0])["latency"].median() < 0.05
    assert api.compare(reports[1], reports[0]).difference == 1


def test_a_conversation_is_judged_and_the_key_is_kept_back(api):
    case = {
        "question": "환불 되나요?",
        "answer": "비밀 모범",
        "rubric": "비밀 기준",
        "context": "비밀 지문",
        "history": '[{"role":"user","content":"안녕"},{"role":"assistant","content":"네"}]',
        "등급": "VIP",
        "category": "환불",
    }
    api.add_dataset("talk", pd.DataFrame([case]))
    seen = []
    [report] = api.run(
        "talk",
        lambda question: seen.append(question) or "네",
        judge="baseline:longest",
        system="{{등급}} 고객",
    )
    assert [each.text for each in seen] == ["환불 되나요?"]
    assert [each["content"] for each in seen[0].history] == ["VIP 고객", "안녕", "네"]
    assert seen[0].inputs == {"등급": "VIP"} and "비밀" not in repr(seen)
    assert (seen[0].category, report.accuracy) == ("환불", 0.5)


def test_a_stream_is_joined(api):
    def plain(question):
        yield from (None, *right(question))

    async def waits(question):
        for piece in right(question):
            yield piece

    assert [each.accuracy for each in api.run("sums", [plain, waits])] == [1, 1]


def test_an_experiments_candidate_gets_the_baselines_scorers(api):
    cases = [{"question": f"{n}번?", "answer": "네", "expected_documents": "a"} for n in range(30)]
    api.add_dataset("rag", pd.DataFrame(cases).assign(scoring="contains"))
    old = {"model": lambda q: koeval.Reply("네", context=["a"]), "scorers": ["polite"]}
    variants = {"old": old, "same": {"model": lambda q: koeval.Reply("네", context=["a", "b"])}}
    plan = {"name": "e", "benchmarks": ["rag"], "baseline": "old", "margin": 20}
    api.experiment(plan, variants=variants)
    more = variants | {"none": {"model": lambda q: "네"}}
    api.experiment(plan, variants=more, assume_same_model=True)
    gates = [api.compare("e-old-rag", f"e-{name}-rag", gate=20).gate for name in ("same", "none")]
    # Its answers are no worse, so the lost passages fail the gate and no stage is blamed.
    assert [gate.reasons[0].code for gate in gates] == ["within_margin", "score_worse"]
    assert "retrieved" in gates[1].reasons[0].text


def test_an_exception_fails_its_case_until_a_resume(api):
    asked, down = Counter(), True

    def flaky(question):
        asked[question.id] += 1
        if down and asked.total() % 10 == 1:
            raise ConnectionError("db://app:hunter22@host")
        return right(question)

    with pytest.raises(koeval.RunError, match=r"4 of the .*ConnectionError: db://app:\[red") as got:
        api.run("sums", flaky, run_id="r")
    assert isinstance(got.value.__cause__, ConnectionError) and asked.total() == 40
    with pytest.raises(koeval.InputError, match="is a Python function"):
        api.resume("r")
    down = False
    report = api.resume("r", model=flaky)
    assert (report.accuracy, asked.total(), len(report.served_models)) == (1, 44, 1)


def test_a_broken_function_stops_the_run_and_the_gate_stops_a_worse_one(api):
    add_sums(api, "many", 300)
    asked = []
    with pytest.raises(koeval.RunError, match="returned None") as got:
        api.run("many", asked.append)
    assert (len(asked), got.value.run.problem.code) == (8, "function_failed")

    [base] = api.run("many", right)
    asked.clear()
    [worse] = api.run("many", lambda q: asked.append(q) or "0", against=base, gate=2, concurrency=4)
    assert (worse.status, worse.decision.result) == ("decided", "fail") and len(asked) < 200


def test_what_has_no_function_or_may_have_another_is_refused(api):
    [base] = api.run("sums", right, run_id="r")
    add_sums(api, "secret", private=True)
    for error, words, call in [
        (koeval.ForbiddenError, "not given to a function", lambda: api.run("secret", right)),
        (koeval.InputError, "is a Python function", lambda: api.run("sums", base.model)),
        (koeval.InputError, "is a Python function", lambda: api.add_monitor("m", base, gate=2)),
        (koeval.InputError, "waits for its runs", lambda: api.start("sums", right)),
        (koeval.InputError, "likelihood", lambda: api.run("sample", right, scoring="likelihood")),
        (koeval.InputError, "would not reach it", lambda: api.run("sums", right, temperature=1)),
        (koeval.ConflictError, "may answer otherwise", lambda: api.run("sums", right, run_id="r")),
        (koeval.ConflictError, "no version", lambda: api.run("sums", right, reuse=base)),
    ]:
        with pytest.raises(error, match=words):
            call()
    add_sums(api, count=45)
    [more] = api.run("sums", right, reuse=base, assume_same_model=True)
    assert (more.reused.answers, more.reused.asked, more.accuracy) == (40, 5, 1)


def test_an_experiment_asks_a_function_anew_unless_told_that_it_is_the_same(api):
    asked = []
    variants = {
        "old": {"model": "baseline:echo"},
        "new": {"model": lambda q: asked.append(q) or right(q)},
    }
    plan = {"name": "e", "benchmarks": ["sums"], "baseline": "old", "variants": variants}
    assert api.experiment(plan).recommended == "new"
    api.experiment(plan)
    assert len(asked) == 80
    api.experiment(plan, assume_same_model=True)
    assert len(asked) == 85


@pytest.mark.skipif(os.name == "nt", reason="sends signals")
@pytest.mark.parametrize(("how", "code"), [("SIGINT", "cancelled"), ("SIGKILL", "caller_gone")])
def test_a_script_that_is_stopped_is_resumed(api, tmp_path, how, code):
    command = [sys.executable, "-c", SCRIPT, api.url]
    with subprocess.Popen(
        command, cwd=tmp_path, env=clean_environment(), stdout=subprocess.PIPE
    ) as script:
        assert script.stdout.readline()
        if how == "SIGKILL":
            until(lambda: api.status("r").answered == 12)
        script.send_signal(getattr(signal, how))
    until(lambda: api.status("r").finished_at)
    assert (api.status("r").problem.code, api.status("r").answered) == (code, 12)
    asked = []

    def edited(question):
        return asked.append(question) or right(question)

    with pytest.raises(koeval.ConflictError, match="code is not that of"):
        api.resume("r", model=edited)
    report = api.resume("r", model=edited, assume_same_model=True)
    assert (report.accuracy, len(asked), len(report.served_models)) == (1, 28, 2)


def test_two_instances_share_one_caller(api, storage):
    async def ask_from_both(caller, model):
        async def ask(relay, text):
            call = Call(model=model, prompt=Prompt([{"role": "user", "content": text}]))
            return (await relay.ask(call)).reply.text

        instances = [Services(Settings.parse({"AZUREWEBJOBSSTORAGE": storage})) for _ in range(2)]
        relays = [each.relay(caller) for each in instances]
        replies = await asyncio.gather(*(ask(relays[n % 2], str(n)) for n in range(20)))
        await asyncio.gather(*(relay._polling for relay in relays))
        assert not (await Mailbox(instances[0].store.blobs, caller).open_calls()).calls
        await asyncio.gather(*(each.close() for each in instances))
        return replies

    asked, caller = [], api._caller()
    model = caller.add(lambda question: asked.append(question) or question.text, None)
    with caller:
        replies = caller.during(lambda: asyncio.run(ask_from_both(caller.id, model)))
    assert replies == [str(n) for n in range(20)] and len(asked) == 20


def test_a_notebook_runs_plain_and_async_functions(api):
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL % api.url)])
    NotebookClient(notebook, timeout=120).execute()
    assert notebook.cells[0].outputs[-1]["text"] == "[40, 1]\n"

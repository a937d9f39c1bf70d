"""The Python API on the real app."""

import datetime
import json
import signal
import threading

import pandas as pd
import pytest

import koeval
from tests.support.app import until
from tests.support.endpoint import error, filtered_prompt, slowly


@pytest.fixture
def api(app):
    with koeval.connect(app.host.url) as client:
        yield client


@pytest.mark.heavy
def test_three_efforts_from_a_dict_are_told_apart_everywhere(api):
    efforts = ["low", "medium", "high"]
    plan = {"name": "e", "benchmarks": ["sample"], "limit": 4, "model": "openai:fake"}
    plan |= {"baseline": "current", "variants": {"current": {}}}
    plan |= {"matrix": {"reasoning_effort": efforts}}
    decision = api.experiment(plan)
    assert plan["variants"] == {"current": {}}

    labels = {"openai:fake (current)", *(f"openai:fake (reasoning_effort={e})" for e in efforts)}
    runs = api.runs()
    assert {each.name for each in decision.variants} == {run.name for run in runs} == labels
    for frame in (api.leaderboard(), api.answers(*runs), api.scores(*runs), api.categories(*runs)):
        assert set(frame["label"]) == labels
    table = api.render_leaderboard(format="csv", experiment="e").decode("utf-8-sig")
    assert {line.partition(",")[0] for line in table.splitlines()[1:]} == labels
    assert rb"\end{longtable}" in api.render_leaderboard(format="latex", runs=runs[:2])


def test_runs_are_read_compared_and_ranked(api, app):
    assert api.leaderboard().empty
    base, candidate = api.run("sample", ["baseline:constant-A", "baseline:longest"])
    assert base.model_dump(mode="json") == app.get(f"runs/{base.run_id}/report")

    frame = api.answers(base, candidate.run_id)
    assert " ".join(frame.columns[:11]) == (
        "id category question prompt reply outcome score run_id model options tags"
    )
    assert set(frame.columns) == {*app.answers(base.run_id)[0], "label"}
    means = frame.groupby("model")["score"].mean()
    assert means.to_dict() == {base.model: base.accuracy, candidate.model: candidate.accuracy}
    assert frame["question"][0] in frame["prompt"][0][-1]["content"]
    nothing = api.answers(base, outcome="filtered")
    assert nothing.empty and set(nothing.columns) == set(frame.columns)
    assert api.categories(base)["correct"].sum() == base.counts.correct

    comparison = api.compare(base, candidate, gate=2)
    assert comparison.difference == pytest.approx(candidate.accuracy - base.accuracy)
    assert comparison.gate.margin == 2
    api.note_model(base.model, size=7, date=datetime.date(2024, 5, 13))
    assert api.note_model(base.model, type="tuned").size == 7
    [row] = api.leaderboard("sample", max_size=10).itertuples()
    assert (row.model, (row.ci95_low, row.ci95_high)) == (base.model, base.ci95)
    [board] = api.leaderboard_details(runs=candidate).boards
    assert [entry.run_id for entry in board.entries] == [candidate.run_id]
    assert api.render_report(base, "md").startswith(b"# sample")

    again = api.rescore(base, extractor="first-letter")
    assert again.rescored.run_id == base.run_id
    assert api.estimate("sample", "baseline:random", limit=7)[0].requests == 7
    assert "sample" in [benchmark.name for benchmark in api.benchmarks().benchmarks]
    api.delete(again)
    assert {run.run_id for run in api.runs()} == {base.run_id, candidate.run_id}


def test_a_dataframe_becomes_a_set_and_a_private_one_withholds_counts(api, endpoint):
    questions = pd.DataFrame(
        {"question": [f"{n}번 문제" for n in range(12)], "options": [["007", "None"]] * 12}
    ).assign(answer="A")
    api.add_dataset("open", questions)
    assert api.questions("open")[0].options == ("007", "None")
    assert api.add_dataset("secret", questions, private=True).questions == 12

    endpoint.answer = lambda call: "A" if "11번" in call.prompt else filtered_prompt()
    [report] = api.run("secret", "openai:m")
    assert (report.counts.total, report.counts.filtered, report.counts.wrong) == (12, None, None)
    assert report.model_dump(mode="json") == json.loads(api.render_report(report, "json"))
    assert api.categories(report)["filtered"].isna().all()
    with pytest.raises(koeval.ForbiddenError):
        api.answers(report)


def test_a_stopped_run_is_raised_and_resumed(api, endpoint):
    endpoint.answer = lambda call: "A" if call.number < 3 else error(402)
    with pytest.raises(koeval.RunError) as raised:
        api.run("sample", "openai:m", limit=6, concurrency=1)
    assert 0 < raised.value.run.answered < 6
    endpoint.answer = lambda _: "A"
    assert api.resume(raised.value.run).counts.total == 6


@pytest.mark.heavy
def test_ctrl_c_leaves_a_run_at_a_url_going(api, endpoint, capsys):
    def interrupt():
        until(lambda: len(endpoint.calls) > 3)
        signal.raise_signal(signal.SIGINT)

    endpoint.answer = slowly(0.3)
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Thread(target=interrupt).start()
            api.run("sample", "openai:m", run_id="left", concurrency=1)
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert "left goes on" in capsys.readouterr().err
    endpoint.answer = lambda _: "A"
    assert api.wait("left")[0].status == "completed"

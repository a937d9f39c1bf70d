"""No command, with its repeats and resumes, is billed more than its cap by the endpoint."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import koeval
from tests.support.app import problem, until
from tests.support.batch_service import FakeBatches
from tests.support.cli import InProcessCli
from tests.support.endpoint import completion, error

pytestmark = pytest.mark.heavy

# Only output is priced, and a batch costs the same, so a reply of 100 tokens costs 0.1.
PRICE = {"input": 0, "output": 1000, "batch_factor": 1}
PRICES = dict.fromkeys(("a", "b", "judge", "other"), PRICE)
SETTINGS = {
    "KOEVAL_BATCH_POLL_SECONDS": "0.02",
    "KOEVAL_PRICES": json.dumps(PRICES | {"won": PRICE | {"currency": "KRW"}}),
}
MODELS = ["openai:a", "openai:b"]


class Billing(FakeBatches):
    """Every reply takes `share` of the tokens that its request allows, live or by batch."""

    def __init__(self):
        super().__init__()
        self.tokens, self.share, self.finish, self.answer = 0, 1, "stop", self.reply

    def reply(self, call):
        tokens = int(call.body["max_tokens"] * self.share)
        self.tokens += tokens
        text = "점수: 8" if call.body["model"] in ("judge", "other") else "A"
        usage = {"prompt_tokens": 100, "completion_tokens": tokens}
        return completion(text if self.finish == "stop" else "", self.finish, usage=usage)

    @property
    def bill(self):
        return self.tokens / 1000


@pytest.fixture
def endpoint():
    with Billing() as server:
        yield server


@pytest.fixture
def app(start_app):
    return start_app(**SETTINGS)


def post(app, route, **body):
    response = app.http.post(route, json=body)
    assert response.is_success, response.text
    return [app.wait(each["run_id"]) for each in response.json().get("runs", [response.json()])]


def run(app, **fields):
    return post(app, "runs", **{"benchmarks": ["sample"], "models": MODELS, "limit": 10} | fields)


def experiment(app, new=None, **fields):
    variants = {"now": {"model": "openai:a"}, "new": {"model": "openai:b", **(new or {})}}
    usual = {"name": "e", "benchmarks": ["sample"], "limit": 10, "max_tokens": 100}
    return post(app, "experiments", **usual | fields, baseline="now", variants=variants)


def resume_all(app, runs, **limits):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda each: app.resume(each["run_id"], **limits), runs))


def are_complete(runs):
    return {each["status"] for each in runs} == {"completed"}


@pytest.mark.parametrize("batch", [False, True])
def test_one_cap_covers_a_requests_runs_its_repeats_and_their_resumes(app, endpoint, batch):
    request = {"max_tokens": 100, "max_cost": 1.25, "run_id": "x", "batch": batch}
    with ThreadPoolExecutor() as pool:
        runs, _ = pool.map(lambda _: run(app, **request), range(2))
    assert endpoint.bill == 1.2
    stopped = [each for each in runs if each["problem"]]
    assert all("started together" in each["problem"]["remedy"] for each in stopped) and stopped
    resume_all(app, run(app, **request))
    assert endpoint.bill == 1.2
    resume_all(app, runs, max_cost=1.55)
    assert endpoint.bill == 1.5
    assert are_complete(resume_all(app, runs, max_cost=2.05)) and endpoint.bill == 2


def test_deleting_one_run_does_not_give_its_money_back(app, endpoint):
    request = {"max_tokens": 100, "max_cost": 1.05, "run_id": "x"}
    runs = run(app, **request)
    app.http.delete(f"runs/{max(runs, key=lambda each: each['answered'])['run_id']}")
    run(app, **request)
    assert endpoint.bill == 1


@pytest.mark.parametrize("batch", [False, True])
def test_what_cheap_replies_leave_over_goes_to_the_other_runs(app, endpoint, batch):
    endpoint.share = 0.1
    assert are_complete(run(app, max_tokens=100, max_cost=0.5, batch=batch))
    assert endpoint.bill == 0.2


def test_the_command_python_and_the_console_share_a_cap_over_a_suite(start_app, endpoint, tmp_path):
    app = start_app(**SETTINGS, KOEVAL_SUITES=json.dumps({"both": ["sample", "own"]}))
    rows = "".join(f"문제 {n},가,나,A\n" for n in range(12))
    app.http.put("datasets/own", content=f"question,A,B,answer\n{rows}")
    cli = InProcessCli(tmp_path, KOEVAL_URL=app.host.url)
    cli("run", "both", "-m", MODELS[0], "-m", MODELS[1], "--max-cost", 2, status=1)
    cli.close()
    assert endpoint.bill == 1.536
    endpoint.tokens = 0
    with koeval.connect(app.host.url, progress=False) as client, pytest.raises(koeval.RunError):
        client.run("both", model=MODELS, max_cost=2)
    assert endpoint.bill == 1.536
    endpoint.tokens = 0
    form = {"benchmarks": ["sample", "own"], "models": MODELS[0], "max_cost": 2, "token": "t"}
    url = app.host.url
    assert app.http.post(f"{url}/start", data=form, headers={"Origin": url}).status_code == 303
    for name in ("sample", "own"):
        app.wait(f"t-{name}-a")
    assert endpoint.bill == 1.536


@pytest.mark.parametrize("batch", [False, True])
def test_the_judge_draws_on_the_same_cap(app, endpoint, batch):
    fields = {"benchmarks": ["sample-cases"], "limit": None, "judge": "openai:judge"}
    runs = run(app, **fields, max_tokens=100, max_cost=15, batch=batch)
    resume_all(app, runs)
    assert 15 - 4.096 < endpoint.bill <= 15
    assert are_complete(resume_all(app, runs, max_cost=27))
    assert endpoint.bill == pytest.approx(2 * (12 * 0.1 + 3 * 4.096))


def test_rescoring_with_a_judge_keeps_to_its_own_cap(app, endpoint):
    app.run("sample-cases", MODELS[0], judge="openai:judge", run_id="r")
    endpoint.tokens = 0
    for _ in range(2):
        resume_all(app, post(app, "runs/r/rescore", judge="openai:other", max_cost=10))
    assert endpoint.bill == 2 * 4.096


def test_reasking_keeps_to_its_own_cap(app, endpoint):
    endpoint.finish = "length"
    first, _ = run(app, max_tokens=10, max_cost=0.25)
    endpoint.tokens, endpoint.finish = 0, "stop"
    for _ in range(2):
        resume_all(app, post(app, f"runs/{first['run_id']}/reask", max_tokens=100, max_cost=0.55))
    assert endpoint.bill == 0.5


def test_one_cap_needs_one_currency(app):
    body = {"benchmarks": ["sample"], "models": ["openai:a", "openai:won"], "max_cost": 1}
    assert "one currency" in problem(app.http.post("runs", json=body), 400)


@pytest.mark.parametrize(
    "how", [{}, pytest.param({"batch": True}, marks=pytest.mark.heavy), {"new": {"batch": True}}]
)
def test_an_unfinished_experiment_continues_its_total(app, endpoint, how):
    for margin in (2, 2, 3):
        runs = experiment(app, **how, max_cost=0.85, margin=margin)
    resume_all(app, runs)
    assert endpoint.bill == 0.8
    for _ in range(2):
        experiment(app, **how, max_cost=1.25)
    assert endpoint.bill == 1.2
    assert are_complete(experiment(app, **how, max_cost=2.05)) and endpoint.bill == 2


@pytest.mark.parametrize("batch", [False, pytest.param(True, marks=pytest.mark.heavy)])
def test_an_edited_fresh_or_finished_experiment_starts_a_new_total(app, endpoint, batch):
    capped = {"max_cost": 0.45, "batch": batch}
    experiment(app, **capped)
    for _ in range(2):
        experiment(app, {"system": "새 프롬프트"}, **capped)
        assert endpoint.bill == 0.8
    experiment(app, {"system": "새 프롬프트"}, **capped, fresh=True)
    assert endpoint.bill == 1.2
    first, _ = experiment(app, {"system": "새 프롬프트"}, batch=batch, max_cost=2.05)
    assert endpoint.bill == 2.8
    app.http.delete(f"runs/{first['run_id']}")
    # With room to check the run that is reused, and none for the last total.
    assert are_complete(experiment(app, {"system": "새 프롬프트"}, batch=batch, max_cost=2.55))


def test_what_an_experiment_spent_with_no_cap_is_in_its_total(app, endpoint):
    endpoint.answer = lambda call: error(402) if call.body["model"] == "b" else endpoint.reply(call)
    experiment(app)
    endpoint.answer = endpoint.reply
    for _ in range(2):
        experiment(app, max_cost=1.35)
    assert endpoint.bill == 1.3


def test_an_open_batch_job_leaves_room_for_a_live_variant(app, endpoint):
    endpoint.share, endpoint.is_paused = 0.1, True
    with ThreadPoolExecutor() as pool:
        started = pool.submit(experiment, app, {"batch": True}, max_cost=1)
        until(lambda: endpoint.jobs)
        live = app.wait("e-now-sample")
        endpoint.is_paused = False
        assert are_complete([live, *started.result()])


def test_each_check_of_a_monitor_has_the_whole_cap(app, endpoint):
    app.run(model=MODELS[0], max_tokens=100, run_id="base")
    assert app.http.put("monitors/m", json={"against": "base", "max_cost": 0.35}).is_success
    endpoint.tokens = 0
    for bill in (0.3, 0.6):
        app.wait(app.http.post("monitors/m/check").json()["running"]["run_id"])
        assert app.http.post("monitors/m/conclude").is_success
        assert endpoint.bill == bill


def priced(start_app, **changes):
    prices = dict.fromkeys(PRICES, PRICE | changes) if changes else {}
    return start_app(**SETTINGS | {"KOEVAL_PRICES": json.dumps(prices)})


@pytest.mark.parametrize("batch", [False, True])
def test_a_resume_asks_and_counts_at_the_price_of_its_day(app, start_app, endpoint, batch):
    [first] = run(app, models=["openai:a"], max_tokens=100, max_cost=0.25, batch=batch)
    run_id = first["run_id"]

    def resumed(app, cap):
        report = app.resume(run_id, max_cost=cap)
        assert app.http.get(f"runs/{run_id}").json()["cost"] == report["usage"]["cost"]
        assert "price had changed" in str(report["notices"])
        return endpoint.tokens // 100, round(report["usage"]["cost"], 9)

    assert resumed(priced(start_app, output=10_000), 2.5) == (4, 2.2)
    # With the price removed, the latest stays.
    assert resumed(priced(start_app), 3.5) == (5, 3.2)
    refusal = priced(start_app, currency="KRW").http.post(f"runs/{run_id}/resume", json={})
    assert "now priced in KRW" in refusal.text
    app = priced(start_app, output=100)
    assert resumed(app, 3.235) == (8, 3.23)
    assert resumed(app, 4) == (10, 3.25)

    rescored = app.http.post(f"runs/{run_id}/rescore", json={"run_id": "again"})
    assert rescored.is_success and app.wait("again")["cost"] == pytest.approx(3.25)
    kept = app.run("sample", "openai:a", limit=10, max_tokens=100, reuse=run_id)
    assert kept["usage"]["cost"] == pytest.approx((endpoint.tokens // 100 - 10) * 0.01)
    assert kept["kept_usage"]["cost"] == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("call", "status", "bill"), [("GET batches/*", 401, (500, 1.4)), ("GET files/*", 503, (100, 1))]
)
def test_only_a_job_that_was_sent_keeps_its_price(app, start_app, endpoint, call, status, bill):
    endpoint.before = lambda name: error(status) if name == call else None
    [first] = run(app, models=["openai:a"], max_tokens=100, max_cost=0.45, batch=True)
    assert not endpoint.tokens
    endpoint.before = lambda name: None
    report = priced(start_app, output=10_000).resume(first["run_id"], max_cost=1.5)
    assert (endpoint.tokens, report["usage"]["cost"]) == pytest.approx(bill)


def test_an_experiments_total_holds_when_the_price_has_risen(app, start_app, endpoint):
    experiment(app, max_cost=0.45)
    reports = experiment(priced(start_app, output=10_000), max_cost=3.5)
    assert endpoint.tokens == 700
    assert sum(each["cost"] for each in reports) == pytest.approx(3.4)

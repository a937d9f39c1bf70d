"""A run spends at most its cap, and stops only when it cannot afford one more request."""

import json
import socket

import pytest

from koeval.config.prices import Price
from tests.support.data import made_up_kmmlu
from tests.support.endpoint import HANG, RESET, completion, error

PRICE = Price(input=1, output=10)
PRICES = json.dumps({"openai:fake": PRICE.model_dump()})


def billing(output_tokens):
    usage = {"prompt_tokens": 100, "completion_tokens": output_tokens}
    return lambda _: completion("A", usage=usage)


@pytest.mark.heavy
def test_long_replies_stay_under_the_cap_across_shards_and_resumes(start_app, endpoint, tmp_path):
    app = start_app(KOEVAL_PRICES=PRICES, KOEVAL_DATA_DIR=made_up_kmmlu(tmp_path, 1100))
    endpoint.answer, each = billing(4000), 0.0401
    report = app.run("kmmlu", subjects=["Law"], max_tokens=4000, concurrency=512, max_cost=1)
    assert (report["problem"]["code"], len(endpoint.calls)) == ("max_cost", 24)
    assert report["usage"]["cost"] == pytest.approx(24 * each)
    assert app.resume(report["run_id"])["counts"] == report["counts"]
    assert app.resume(report["run_id"], max_cost=30)["status"] == "incomplete"
    assert len(endpoint.calls) == 30 // each
    assert app.resume(report["run_id"], max_cost=45)["status"] == "completed"
    assert len(endpoint.calls) == 1100


@pytest.mark.parametrize("loss", [HANG, RESET])
def test_a_request_whose_reply_was_lost_counts_against_the_cap(start_app, endpoint, loss):
    app = start_app(KOEVAL_PRICES=PRICES, KOEVAL_TIMEOUT_SECONDS=1)
    endpoint.answer = lambda call: loss if call.number in (3, 4) else billing(4000)(call)
    report = app.run(max_tokens=4000, max_cost=1)
    assert len(endpoint.calls) == 24 and "replies were lost" in report["problem"]["cause"]


def test_spending_from_before_a_price_was_set_counts(start_app, endpoint):
    endpoint.answer = lambda call: billing(4000)(call) if call.number <= 20 else error(402)
    run_id = start_app().run(max_tokens=4000, concurrency=1)["run_id"]
    endpoint.answer = billing(4000)
    report = start_app(KOEVAL_PRICES=PRICES).resume(run_id, max_cost=1)
    assert report["counts"]["failed"] == 40 - 24


def test_an_endpoint_that_cannot_be_reached_costs_nothing(start_app):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        app = start_app(KOEVAL_PRICES=PRICES, OPENAI_BASE_URL=url, KOEVAL_OUTAGE_SECONDS=1)
        assert app.run(max_tokens=4000, max_cost=0.05)["problem"]["code"] == "endpoint_down"

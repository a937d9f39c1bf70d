"""Which runs get the Korean scores, and how the gate treats a run that lacks a score."""

import pytest

from koeval.analysis.differences import differences
from koeval.analysis.gate import decide
from koeval.benchmarks import task_for
from koeval.errors import InputError
from koeval.runs.protocols import beside_own_scores
from koeval.runs.realign import made_alike
from koeval.scores import DEFAULT_SCORERS, Metric
from koeval.storage.decisions import Rule
from koeval.tasks.built_in_scorers import BUILT_IN_SCORERS
from tests.support.answering import protocol_of
from tests.support.made_up_runs import Kept, answered, cases, number_of


def with_scorers(*names, **metrics):
    known = {name: BUILT_IN_SCORERS[name].metric for name in names} | metrics
    return {"scorers": sorted(known), "scorer_metrics": known}


def made(store, name, protocol, tail="", private=False):
    def reply(question):
        return f"답{number_of(question)}입니다.{tail}"

    graded = cases(100, "judge")
    return answered(name, graded, reply, protocol, lambda _: "점수: 9", store, private=private)


async def gated(store, base, candidate):
    old, new = await made_alike(store, base, candidate)
    return decide(old.card, new.card, Rule(margin=5))


def test_only_open_benchmarks_get_them_and_naming_one_changes_nothing():
    assert protocol_of("kmmlu").scorers == protocol_of("hrm8k").scorers == []
    assert protocol_of("ifeval-ko").scorers == sorted(DEFAULT_SCORERS)
    assert protocol_of("ifeval-ko", scorers=["in_korean"]) == protocol_of("ifeval-ko")


def test_a_criterion_keeps_its_name():
    protocol = protocol_of("ifeval-ko", scorers=["polite"])
    kept = beside_own_scores(protocol, {"in_korean"})
    assert kept.scorers == list(kept.scorer_metrics) == ["clean_script", "no_repetition", "polite"]
    with pytest.raises(InputError, match="'polite' has the name"):
        beside_own_scores(protocol, {"polite"})


def test_a_plugins_earlier_score_is_not_taken_for_the_built_in_one():
    theirs = with_scorers(in_korean=Metric(version="1a2b3c4d"))
    protocol = protocol_of("ifeval-ko").model_copy(update=theirs)
    assert not task_for(protocol).further and protocol.requested_scorers == ["in_korean"]


@pytest.mark.parametrize("earlier", [{}, with_scorers(clean_script=Metric(version="0"))])
@pytest.mark.parametrize("private", [False, True])
async def test_a_base_of_an_earlier_release_is_scored_for_the_gate(earlier, private):
    store, today = Kept(), with_scorers(*DEFAULT_SCORERS)
    base, same = made(store, "old", earlier, "", private), made(store, "new", today, "", private)
    decision = await gated(store, base, same)
    assert decision.result == "pass" and not differences(base.run, same.run)
    assert not any("clean_script" in reason.text for reason in decision.reasons)
    decision = await gated(store, base, made(store, "mixed", today, " 고객需求", private))
    assert decision.cause == "score_worse" and "clean_script" in decision.headline


async def test_a_candidate_cannot_pass_by_omitting_a_scorer(monkeypatch):
    monkeypatch.setitem(BUILT_IN_SCORERS, "cites", BUILT_IN_SCORERS["polite"])
    store = Kept()
    base = made(store, "old", with_scorers("cites", "polite"))
    decision = await gated(store, base, made(store, "new", {}))
    assert (decision.result, decision.cause) == ("inconclusive", "scorer_omitted")
    assert "`koeval rescore new --scorer cites`" in decision.headline
    assert (await gated(store, base, made(store, "rude", {}, " 끝났어."))).cause == "score_worse"

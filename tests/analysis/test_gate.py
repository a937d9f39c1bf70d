"""The gate's reasons and limits, with no app. tests/app/analysis has its five paths."""

from dataclasses import replace

import numpy as np
import pytest

from koeval.analysis.compare import compare
from koeval.analysis.gate import decide
from koeval.analysis.gate.sizing import margins_within_reach
from koeval.analysis.scored_run import check_requirements
from koeval.errors import InputError
from koeval.replies import Reply
from koeval.reports.pages import render
from koeval.scores import SHARE, Metric
from koeval.storage.decisions import Requirement, Rule
from tests.support.made_up_cards import card
from tests.support.made_up_runs import answered, cases, number_of, numbered

RULE, DROP = Rule(margin=5), Rule(margin=2, gate_on="drop")
CUT, BLOCKED = Reply(ending="length"), Reply(ending="filtered")


def run(name, questions, fails=lambda _: False, **fields):
    """`fails` takes a case's number, and gives true or the reply."""

    def reply(question):
        fault = fails(number_of(question))
        return fault if isinstance(fault, Reply) else "오답" if fault else question.reference

    return answered(name, questions, reply, **fields)


def verdict(base, candidate, rule=RULE):
    decision = decide(*(getattr(each, "card", each) for each in (base, candidate)), rule)
    return decision.result, decision.cause


def test_the_token_cap_is_named_as_the_cause():
    cut = run(
        "new", cases(400), lambda n: n < 107 and CUT, protocol={"parameters": {"max_tokens": 256}}
    )
    result = compare(run("old", cases(400)), cut, RULE)
    assert (result.gate.result, result.gate.cause) == ("fail", "cut_off")
    assert "107 of 400" in result.gate.headline
    assert "`koeval reask new --max-tokens 1024`" in result.gate.headline
    assert result.answered_only.paired == 293
    page = render(
        "comparison.html", comparison=compare(run("old", cases(400)), cut, None), browser=None
    )
    assert "The cause is the token cap" in page and "too much to be chance" not in page


@pytest.mark.parametrize("lost", [CUT, BLOCKED])
@pytest.mark.parametrize("share", [0.12, 0.3])
def test_a_base_that_lost_replies_hides_no_loss(lost, share):
    base = run("old", cases(600), lambda n: n < 600 * share and lost)
    result = compare(base, run("new", cases(600), lambda n: n >= 545), RULE)
    assert (result.gate.result, result.gate.cause) == ("fail", "worse_where_answered")
    assert result.verdict == "worse"
    equal = compare(base, run("new", cases(600)), RULE)
    assert (equal.gate.result, equal.verdict) == ("pass", "no_clear_difference")


def test_a_lost_category_is_never_headed_no_clear_difference():
    questions = [replace(q, category="ab"[n % 2]) for n, q in enumerate(cases(200))]
    base = run("old", questions, lambda n: n % 2 and n < 100)
    result = compare(base, run("new", questions, lambda n: not n % 2 and n < 100), None)
    assert (result.difference, result.verdict) == (0, "mixed")
    assert result.scores["accuracy"].verdict == "no_clear_difference"


def test_copies_and_groups_are_one_unit():
    marks = ["", "?", " ?", ".", "  "]
    copies = numbered(replace(q, text=q.text + marks[n % 5]) for q in cases(10) for n in range(25))
    grouped = [replace(q, group=str(number_of(q) % 10)) for q in cases(250)]
    for questions in (copies, grouped):
        result = compare(run("old", questions), run("new", questions), RULE)
        assert result.gate.result == "inconclusive"
        assert result.gate.ci95 == result.ci95 == decide(*[card(np.ones(10))] * 2, RULE).ci95
    assert margins_within_reach(copies)[0] == result.gate.smallest_margin == 27.8


def test_a_large_group_weighs_as_its_cases_do():
    questions = [replace(q, group="큰 묶음" * (number_of(q) < 100)) for q in cases(400)]
    assert verdict(run("old", questions), run("new", questions, lambda n: n < 100))[0] != "pass"


def test_a_bias_is_guarded_by_its_distance_from_0():
    def biased(mean):
        own = card(
            np.ones(400), further={"bias": np.sign(mean) * (np.arange(400) < 400 * abs(mean))}
        )
        own.metrics["bias"] = Metric("", (-1, 1), "zero")
        return own

    results = {
        pair: verdict(*map(biased, pair))[0] for pair in ((0, 0.55), (0, -0.55), (0.1, -0.55))
    }
    assert set(results.values()) == {"fail"}
    assert {verdict(*map(biased, pair))[0] for pair in ((0.55, 0), (0.5, -0.5), (-0.5, -0.1))} == {
        "pass"
    }


def test_a_scorer_that_failed_cannot_hide_a_fall():
    base, broken = (card(np.ones(200), further={"cites": np.ones(200)}) for _ in range(2))
    broken.further["cites"] = dict.fromkeys(broken.ids)
    assert verdict(base, broken) == ("inconclusive", "unscored")
    broken.metrics["cites"] = Metric(version="edited")
    assert verdict(base, broken) == ("inconclusive", "score_changed")
    del broken.metrics["cites"]
    [_, unchecked] = decide(base, broken, RULE).reasons
    assert unchecked.code == "not_checked" and "cites" in unchecked.text


def test_added_cases_cannot_be_passed_over_and_fail_nothing():
    base, new = run("old", cases(400)), run("new", cases(600), lambda n: n >= 400)
    for rule in (RULE, DROP):
        decision = decide(base.card, new.card, rule)
        assert (decision.result, decision.cause) == ("inconclusive", "added")
        assert "`koeval run quiz --reuse old`" in decision.headline
    assert verdict(base, run("new", cases(600)))[0] == "pass"


def test_added_cases_do_not_narrow_the_margin_that_is_shown():
    decision = decide(run("old", cases(20)).card, run("new", cases(30)).card, Rule(margin=15))
    assert (decision.cause, decision.smallest_margin > 15) == ("added", True)


def test_a_small_set_is_not_blamed_for_requests_that_failed():
    base, candidate = card(np.ones(30)), card(np.ones(30), unscored=np.arange(30) < 10)
    assert verdict(base, candidate, Rule(margin=15)) == ("inconclusive", "unscored")
    assert verdict(base, candidate, Rule(margin=5)) == ("inconclusive", "too_few")


def test_cases_outside_a_sample_are_out_of_scope():
    base = run("old", cases(100), protocol={"limit": 100})
    decision = decide(base.card, run("new", cases(600), lambda n: n >= 100).card, RULE)
    assert [reason.code for reason in decision.reasons] == ["within_margin", "scope"]


def test_requests_that_failed_count_against_each_verdict():
    base, failed = card(np.ones(300)), np.arange(300) < 30
    assert verdict(base, card(np.ones(300), unscored=failed)) == ("inconclusive", "unscored")
    assert verdict(base, card(np.ones(300), unscored=failed), DROP) == ("inconclusive", "unscored")
    assert verdict(base, card(np.ones(300), unscored=np.arange(300) < 1))[0] == "pass"


def test_a_changed_judge_is_not_comparable():
    def judged(name, version):
        grade = Reply("점수: 8", served_model=version)
        return answered(name, cases(200, "judge"), lambda _: "답변", verdict_on=lambda _: grade)

    result = compare(judged("old", "gpt-2024"), judged("new", "gpt-2025"), RULE)
    assert (result.verdict, result.gate.cause) == ("not_comparable", "judge_changed")
    assert "`koeval rescore old --judge openai:judge`" in result.gate.advice
    assert verdict(judged("old", ""), judged("new", "gpt-2025"))[0] == "pass"


@pytest.mark.parametrize(
    ("count", "losses", "result"),
    [(100, 0, "pass"), (100, 2, "pass"), (100, 8, "fail"), (5000, 25, "pass")],
)
def test_the_drop_rule_fails_what_is_shown_worse_and_not_shown_within_the_margin(
    count, losses, result
):
    decision = decide(card(np.ones(count)), card(np.arange(count) >= losses), DROP)
    assert decision.result == result and "gate passed" not in decision.headline


def test_the_questions_needed_are_those_at_which_it_passes():
    rule = Rule(margin=2)
    needs = {decide(*[card(np.ones(n))] * 2, rule).questions_needed for n in (60, 120, 130, 180)}
    assert needs == {190} and verdict(*[card(np.ones(190))] * 2, rule)[0] == "pass"
    noisy = decide(card(np.arange(100) >= 5), card(np.arange(100) < 95), rule)
    assert noisy.questions_range[0] < noisy.questions_needed and noisy.questions_range[1] is None
    for margin, result in (
        (noisy.smallest_margin, "pass"),
        (noisy.smallest_margin - 0.1, "inconclusive"),
    ):
        assert (
            verdict(card(np.arange(100) >= 5), card(np.arange(100) < 95), Rule(margin=margin))[0]
            == result
        )


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("accuracy>=0.9", ("pass", "within_margin")),
        ("accuracy >= 90%", ("pass", "within_margin")),
        ("accuracy>0.9", ("fail", "requirement")),
        ("latency_p95<=3", ("inconclusive", "requirement_unknown")),
    ],
)
def test_a_requirement_is_the_users_own_limit(text, outcome):
    same = run("same", cases(200), lambda n: n < 20)
    assert verdict(same, same, Rule(margin=5, require=[text])) == outcome


@pytest.mark.parametrize(
    ("text", "words"),
    [("passrate>=0.9", "'pass_rate'"), ("pass_rate>=95", "0.95"), ("score>=80%", "no share")],
)
def test_a_slip_in_a_requirement_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        metrics = {"pass_rate": SHARE, "score": Metric("points", (0, 10))}
        check_requirements(Rule(margin=2, require=[text]), metrics)
    with pytest.raises(ValueError, match="in quotes"):
        Requirement.of("pass_rate")


def test_a_judge_at_another_effort_is_another_judge():
    def judged(name, **parameters):
        protocol = {"judge_parameters": parameters}
        return answered(name, cases(200, "judge"), lambda _: "답변", protocol, lambda _: "점수: 8")

    hasty = judged("new", reasoning_effort="low")
    assert verdict(judged("old"), hasty) == ("inconclusive", "judge_differs")
    assert "--judge-reasoning-effort low`" in decide(judged("old").card, hasty.card, RULE).headline
    assert verdict(judged("old", max_tokens=99), judged("new"))[0] == "pass"


def test_a_command_that_may_lack_the_bases_prompt_is_not_given_as_whole():
    base, new = run("old", cases(400)), run("new", cases(600), lambda n: n >= 400)
    base.card.run.has_replies = False
    assert (
        "`koeval run quiz --model old ...`, with all" in decide(base.card, new.card, RULE).headline
    )

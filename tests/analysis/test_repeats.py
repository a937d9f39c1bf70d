"""pass@k and pass^k."""

import random
from itertools import combinations, product
from statistics import fmean

import pytest

from koeval.analysis.compare import compare
from koeval.analysis.gate import decide
from koeval.questions import Question, Variant
from koeval.replies import Reply
from koeval.scores import Answer, Score
from koeval.storage.decisions import Rule
from koeval.tasks.stability import repeat_scores
from tests.support.made_up_runs import answered, cases, number_of


def test_they_are_the_means_over_every_draw_of_k_tries_of_one_prompt():
    draw, question = random.Random(0), Question("q", "c", "질문")
    for _ in range(100):
        repeats = draw.randint(2, 7)
        tries = {
            prompt: draw.choices(["correct", "wrong", "filtered", "failed"], k=repeats)
            for prompt in product(range(draw.randint(1, 3)), range(draw.randint(1, 2)))
        }
        answers = [
            Answer(question, (), Score(outcome=outcome), Variant(*prompt, n))
            for prompt, outcomes in tries.items()
            for n, outcome in enumerate(outcomes)
        ]
        scores = repeat_scores(answers, repeats)
        assert {"pass@1", "pass@2", f"pass@{repeats}", f"pass^{repeats}"} <= scores.keys()
        known = [[o == "correct" for o in own if o != "failed"] for own in tries.values()]
        for name, value in scores.items():
            k, passes = int(name[5:]), any if "@" in name else all
            means = [fmean(map(passes, combinations(own, k))) for own in known if len(own) >= k]
            assert value == (pytest.approx(fmean(means)) if means else None)


def run(name, repeats, is_right, count=60, **fields):
    """`is_right` takes the numbers of a question and a try. None is a rejected request."""
    asked = iter(range(count * repeats))

    def reply(question):
        right = is_right(number_of(question), next(asked) % repeats)
        return Reply(ending="failed") if right is None else question.reference if right else "땡"

    return answered(name, cases(count), reply, {"repeats": repeats}, **fields)


def test_a_report_has_them_with_intervals_and_only_the_same_k_is_compared():
    two, four = (run(f"r{n}", n, lambda _, turn: turn % 2) for n in (2, 4))
    assert two.report.metrics == {"pass@1": 0.5, "pass@2": 1, "pass^2": 0}
    score = four.report.scores["pass^2"]
    assert score.mean == pytest.approx(1 / 6)
    assert score.ci95[0] < score.mean < score.ci95[1]
    assert set(compare(two, four, Rule(margin=5)).scores) == {
        "accuracy",
        "pass@1",
        "pass@2",
        "pass^2",
    }
    assert run("once", 1, lambda *_: True).report.metrics is None


def test_the_gate_guards_being_right_every_time_and_nothing_else_of_them():
    steady, longer = (run(f"r{n}", n, lambda question, _: question % 2, 200) for n in (2, 3))
    flaky, rule = run("flaky", 2, lambda _, turn: turn, 200), Rule(margin=15)
    for base, candidate in ((steady, longer), (longer, steady), (flaky, steady)):
        verdict = decide(base.card, candidate.card, rule)
        assert verdict.result == "pass"
        assert not any("pass^" in r.text or "pass@" in r.text for r in verdict.reasons)
    verdict = decide(steady.card, flaky.card, rule)
    assert (verdict.result, "pass^2" in verdict.reasons[0].text) == ("fail", True)


def test_a_private_set_withholds_those_that_lack_a_few_questions():
    def is_right(question, turn):
        return None if (question, turn) == (0, 0) else True

    assert run("open", 3, is_right).report.scores["pass^3"].unscored == 1
    report = run("closed", 3, is_right, private=True).report
    assert (
        set(report.metrics) == set(report.scores) - {"accuracy"} == {"pass@1", "pass@2", "pass^2"}
    )

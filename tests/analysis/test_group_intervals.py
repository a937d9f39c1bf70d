"""A report's interval, where the questions of a group score alike."""

import random

import pytest

from koeval.analysis.accuracy import accuracy, named_scores
from koeval.analysis.intervals import wilson
from koeval.analysis.summary import summarise
from koeval.config.options import Protocol
from koeval.questions import Question
from koeval.replies import Reply, Turn
from koeval.scores import SHARE, Answer, Score
from koeval.storage.records import Run

RUN = Run(run_id="run", request_hash="", benchmark="set", model="m", protocol=Protocol())


def interval(values, size):
    answers = [
        Answer(
            Question(str(n), "all", "질문", group=str(n // size)),
            (Turn(None, Reply("네")),),
            Score(outcome="correct" if value else "wrong", value=value, metrics={"own": value}),
        )
        for n, value in enumerate(values)
    ]
    # A group may lie in two shards.
    summary = summarise(RUN, answers[:7])
    summary.add(summarise(RUN, answers[7:]))
    found = accuracy(summary.groups["category"]["all"]).ci95
    assert named_scores(summary, {}, lambda _: SHARE)["own"].ci95 == pytest.approx(found)
    return found


@pytest.mark.parametrize("right", [0, 70, 100])
def test_five_equal_scores_count_as_one(right):
    values = [n < 5 * right for n in range(500)]
    assert interval(values, 5) == pytest.approx(wilson(right, 100))
    assert interval(values, 1) == pytest.approx(wilson(5 * right, 500))


def test_groups_that_do_not_score_alike_cost_little():
    draw = random.Random(1)
    values = [draw.random() < 0.7 for _ in range(500)]
    assert interval(values, 5) == pytest.approx(wilson(sum(values), 500), abs=0.006)

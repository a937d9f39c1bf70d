"""The public JSON of a comparison and of the leaderboard."""

import datetime
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from koeval.analysis.differences import Difference
from koeval.config.deferred import DeferredModel
from koeval.phrases import Phrase
from koeval.scores import Interval, Metric, NamedScore
from koeval.storage.decisions import Decision, Reason
from koeval.storage.model_notes import ModelNote

# `mixed`: the main score is not shown to be worse, and a category or another score is.
ComparisonVerdict = Literal["better", "worse", "mixed", "no_clear_difference", "not_comparable"]
# `different` is for a figure that has no better direction.
ScoreVerdict = Literal[ComparisonVerdict, "different"]
Standing = Literal["yes", "no", "undecided"]


@dataclass(frozen=True)
class Disclosure:
    """How finely a set's results may be shown. `koeval.reports.privacy` decides it."""

    smallest_group: int = 0
    by_question: bool = True


class Paired(DeferredModel):
    paired: int
    gains: int
    losses: int
    # Candidate less base.
    difference: float
    ci95: Interval
    p_value: float
    # The smallest true gap that this many questions would show four times in five.
    detectable_difference: float


class CategoryComparison(Paired):
    name: str
    base_accuracy: float
    candidate_accuracy: float
    p_holm: float
    verdict: ComparisonVerdict


class ScoreComparison(Paired):
    """In the score's own unit, on the paired questions that it applies to in both runs."""

    base: float
    candidate: float
    metric: Metric
    verdict: ScoreVerdict


class AnsweredOnly(Paired):
    """On the paired questions that both runs answered, neither blocked nor cut off."""

    base_accuracy: float
    candidate_accuracy: float


class Side(DeferredModel):
    run_id: str
    model: str
    # An experiment's name for it or the model, with the run's id where both sides have the same.
    label: str = ""
    status: str
    imported: bool
    # On the paired questions.
    accuracy: float
    # Of the whole run. Null where a private set withholds them.
    accuracy_answered: float | None
    blocked: int | None
    cost: float | None
    currency: str | None


class Flip(DeferredModel):
    id: str
    # It differs where ids are row numbers, and the case has moved.
    base_id: str = ""
    category: str
    base: float
    candidate: float


class Gate(Decision):
    # The text of its first reason, when it is inconclusive.
    advice: Phrase | None = None


class Comparison(Paired):
    benchmark: str
    # What its accuracies are of: `all_checks` for two logs that nothing graded.
    main_score: str = "accuracy"
    base: Side
    candidate: Side
    verdict: ComparisonVerdict
    # What must be read with the verdict, such as a cause that is not the model.
    reasons: list[Reason] = Field(default_factory=list)
    gate: Gate | None
    # Null for a private set.
    answered_only: AnsweredOnly | None
    scores: dict[str, ScoreComparison] = Field(default_factory=dict)
    categories: list[CategoryComparison]
    protocol_differences: list[Difference]
    notes: list[Phrase]
    flips: list[Flip] | None


class Entry(DeferredModel):
    rank: int
    # The ranks that the paired tests cannot rule out.
    rank_range: tuple[int, int]
    run_id: str
    model: str
    # An experiment's name for it or the model, with the run's id where that stands twice.
    label: str
    accuracy: float
    ci95: Interval
    accuracy_answered: float | None
    # Requests that a content filter blocked. Null where a private set withholds it.
    blocked: int | None
    cost: float | None
    # What one answer to every question would cost, at the run's mean cost of an answer.
    comparable_cost: float | None
    currency: str | None
    # Whether it is shown to be within the margin of the best. Only for a run with a cost.
    within_margin: Standing | None = None
    # In all, to settle an undecided one.
    questions_needed: int | None = None
    # If it is not shown to be: the rival that stands in the way, and the gate's reasons.
    held_back_by: str | None = None
    reasons: list[Reason] = Field(default_factory=list)
    latency_p50: float | None
    imported: bool
    missing: int | None
    marks: list[str]
    metrics: dict[str, float] | None
    scores: dict[str, NamedScore] = Field(default_factory=dict)
    categories: dict[str, float]
    supercategories: dict[str, float]
    created_at: datetime.datetime
    note: ModelNote | None = None


class Floor(DeferredModel):
    letter: str
    accuracy: float


class Recommendation(DeferredModel):
    # In percentage points.
    margin: float
    # Among the runs that are shown to be within the margin of the best.
    cheapest_by_currency: dict[str, str]
    notes: list[Phrase]


class Board(DeferredModel):
    benchmark: str
    # What sets this board apart from others on the benchmark.
    title: Phrase
    # A short one that no other board has.
    name: Phrase
    # Whether it is on the whole benchmark.
    whole: bool
    scoring: str
    shots: int
    questions: int
    floor: Floor | None
    entries: list[Entry]
    # The runs that no other is shown to beat, best first. Null where the scores mean nothing.
    leaders: list[str] | None = None
    # The cheapest run that is shown to be within the margin of the best, if there is just one.
    cheapest: str | None
    # Null where no run has a cost.
    recommendation: Recommendation | None
    notices: list[Phrase]


class SuiteEntry(DeferredModel):
    model: str
    # An experiment's name for it or the model, with a run's id where that stands twice.
    label: str = ""
    # Only when all of the suite's benchmarks are complete.
    score: float | None = None
    ci95: Interval | None = None
    scores: dict[str, float]
    intervals: dict[str, Interval]
    runs: dict[str, str]
    waiting_for: list[str]
    # Each setting in which it differs from most of its board.
    marks: list[str]
    # Over its complete runs. Null where a private set withholds it.
    blocked: int | None


class SuiteBoard(DeferredModel):
    suite: str
    title: Phrase
    benchmarks: list[str]
    # What each benchmark stands for, in a suite that spans several abilities.
    abilities: dict[str, str]
    entries: list[SuiteEntry]
    notices: list[Phrase]


class Correlation(DeferredModel):
    """By two boards' names. A value is withheld where they share too few models."""

    values: dict[Phrase, dict[Phrase, float | None]]
    models: dict[str, dict[str, int]]


class Record(DeferredModel):
    date: datetime.date
    model: str
    accuracy: float


class Trend(DeferredModel):
    name: Phrase
    records: list[Record]
    # The date of the newest model, record or not.
    until: datetime.date


class Leaderboard(DeferredModel):
    boards: list[Board]
    suites: list[SuiteBoard]
    correlation: Correlation | None
    trends: list[Trend]
    # Runs that are not ranked, because they are not complete.
    unranked: list[str]
    # Runs that are left out because their results are gone, as during a delete.
    unreadable: list[str]
    # Whether the request asked for only some of the runs.
    filtered: bool = False

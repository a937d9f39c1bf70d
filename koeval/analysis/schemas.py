"""The public JSON of a comparison and of the leaderboard."""

import datetime
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from koeval.analysis.differences import Difference
from koeval.config.deferred import DeferredModel
from koeval.phrases import Phrase, say
from koeval.scores import ACCURACY, Interval, Metric, NamedScore
from koeval.storage.decisions import Decision, Reason
from koeval.storage.model_notes import ModelNote
from koeval.text import display
from koeval.text.notebook import notebook_html

# `mixed`: the main score is not shown to be worse, and a category or another score is.
ComparisonVerdict = Literal["better", "worse", "mixed", "no_clear_difference", "not_comparable"]
# `different` is for a figure that has no better direction.
ScoreVerdict = Literal[ComparisonVerdict, "different"]
Preferred = Literal["base", "candidate"]
Standing = Literal["yes", "no", "undecided"]
TABLE_LEGEND = say(
    "leaderboard.legend",
    "In percent, unless the heading has a range, with 95% intervals. * is the best of its column, "
    "and † is not shown to be beaten by any (paired tests, with Holm's correction). – is no "
    "complete run. Blocked, cut-off and unreadable replies count against a model.",
)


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
    # Its model, and what sets it apart from the other side.
    label: str = ""
    set_version: int | None = None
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


class WinRate(DeferredModel):
    """The candidate's. A tie is half, and copies of a question count once."""

    questions: int
    # Those with no verdict. They are in no win rate, and the interval allows for either winner.
    unscored: int
    win_rate: float | None
    ci95: Interval


class CategoryPreference(WinRate):
    name: str


class PairVerdict(DeferredModel):
    # Whose answer was shown as A.
    first: Preferred
    # Such as A>>B. Null where none could be read.
    verdict: str | None
    winner: Preferred | None
    reasons: str


class JudgedPair(DeferredModel):
    id: str
    category: str
    question: str
    base: str
    candidate: str
    # Of the base's answer and the candidate's, such as stop, length or filtered.
    endings: tuple[str, str]
    # The candidate's, over both orders.
    score: float | None
    # None are needed where the answers are the same, or one is blocked or blank.
    verdicts: list[PairVerdict]


class Preference(WinRate):
    # The run that holds the verdicts.
    run_id: str
    judge: str
    cost: float | None
    currency: str | None
    # Null unless it is clear, both on all questions and on those with two whole answers.
    preferred: Preferred | None
    summary: Phrase
    judge_is_usable: bool
    wins: int
    ties: int
    losses: int
    # Of the judged questions, the share whose two orders name opposite winners.
    orders_disagree: float | None
    # Of those that the judge gave to one answer, the share that the longer won. Null under 10.
    longer_wins: float | None
    # Without the questions on which an answer was blocked, blank or cut off, if there are any.
    whole_answers: WinRate | None
    categories: list[CategoryPreference]
    warnings: list[Phrase]
    # Why no gate can pass.
    objection: Reason | None
    # The first 1,000. Null for a private set.
    pairs: list[JudgedPair] | None

    @property
    def headline(self) -> str:
        return f"Side by side, by {self.judge}. {self.summary}"

    @property
    def table(self) -> list[list[str]]:
        """A header, the categories, and all questions."""
        rows = [
            [name, f"{r.questions:,}", display.percent(r.win_rate), display.interval(r.ci95)]
            for name, r in (*((each.name, each) for each in self.categories), ("All", self))
        ]
        return [["Category", "Questions", "Candidate's win rate", "95% CI"], *rows]

    @property
    def tally(self) -> str:
        return say(
            "side.tally",
            "Wins: {wins:,}. Ties: {ties:,}. Losses: {losses:,}. The two orders name opposite "
            "winners on {share} of the judged questions.",
            wins=self.wins,
            ties=self.ties,
            losses=self.losses,
            share=display.percent(self.orders_disagree),
        )

    def _repr_html_(self) -> str:
        if self.win_rate is None:
            return notebook_html(self.headline, [[]], self.warnings)
        return notebook_html(self.headline, self.table, [self.tally, *self.warnings])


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
    # With a judge.
    preference: Preference | None = None

    @property
    def versioned_benchmark(self) -> str:
        """Such as faq@2, or faq@1 → faq@2."""
        sides = self.base, self.candidate
        return " → ".join({display.versioned(self.benchmark, s.set_version): 0 for s in sides})

    def __repr__(self) -> str:
        judged = ""
        if found := self.preference:
            rate = f"win rate {display.percent(found.win_rate)} ({display.interval(found.ci95)})"
            judged = f"; by {found.judge}, {'no win rate' if found.win_rate is None else rate}"
        return f"<koeval.Comparison {self._summary()}{judged}>"

    def _summary(self) -> str:
        return (
            f"{self.versioned_benchmark}, {self.candidate.label} against {self.base.label}: "
            f"{self.verdict.replace('_', ' ')}, {display.points(self.difference)} points "
            f"({display.span(self.ci95)})"
        )

    def _repr_html_(self) -> str:
        rows = [
            [
                name,
                *(display.score(side, each.metric) for side in (each.base, each.candidate)),
                display.score_change(each.difference, each.metric),
                display.change_span(each.ci95, each.metric),
                each.verdict.replace("_", " "),
            ]
            for name, each in self.scores.items()
        ]
        header = ["Score", "Base", "Candidate", "Difference", "95% interval", "Verdict"]
        reasons = [each.text for each in (self.gate.reasons[1:] if self.gate else self.reasons)]
        notes: list[str] = [*([self.gate.headline] if self.gate else []), *reasons, *self.notes]
        if differing := ", ".join(each.name for each in self.protocol_differences):
            notes.append(say("compare.differ", "The protocols differ in {s}.", s=differing))
        judged = self.preference._repr_html_() if self.preference else ""
        return judged + notebook_html(self._summary(), [header, *rows], notes)


class Entry(DeferredModel):
    rank: int
    # The ranks that the paired tests cannot rule out.
    rank_range: tuple[int, int]
    run_id: str
    model: str
    # Its model, and what sets it apart. No other on the board has the same.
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
    # Its model, and what sets it apart.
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


class TableColumn(DeferredModel):
    # No other column has the same.
    name: str
    benchmark: str
    # The named score that its cells hold.
    score: str
    metric: Metric
    # Here and below: numbers of the table's notes, from 1.
    notes: list[int] = Field(default_factory=list)


class TableCell(DeferredModel):
    run_id: str
    value: float
    ci95: Interval | None
    # `tied`: below the best, but no run is shown to beat it.
    mark: Literal["best", "tied"] | None = None
    notes: list[int] = Field(default_factory=list)


class TableRow(DeferredModel):
    label: str
    model: str
    notes: list[int]
    # One for each column. Null where it has no complete run.
    cells: list[TableCell | None]


class Table(DeferredModel):
    columns: list[TableColumn] = Field(default_factory=list)
    rows: list[TableRow] = Field(default_factory=list)
    notes: list[Phrase] = Field(default_factory=list)

    @property
    def adds_to_boards(self) -> bool:
        """A lone column of accuracies only repeats its board."""
        return [column.score for column in self.columns] not in ([], [ACCURACY])

    def parts(self, most: int) -> Iterator["Table"]:
        """Of about equal width, for a page that has room for `most` columns."""
        count = len(self.columns)
        width = math.ceil(count / math.ceil(count / most)) if count else 1
        for part in (slice(start, start + width) for start in range(0, count, width)):
            rows = [row.model_copy(update={"cells": row.cells[part]}) for row in self.rows]
            yield Table(columns=self.columns[part], rows=[row for row in rows if any(row.cells)])

    def as_text(self) -> list[list[str]]:
        """The header, and then the rows."""

        def noted(text: str, numbers: list[int]) -> str:
            return f"{text} {display.footnotes(numbers)}".strip()

        def text_of(cell: TableCell | None, column: TableColumn) -> str:
            if cell is None:
                return "–"
            text = display.bare_score(cell.value, column.metric)
            text += {"best": "*", "tied": "†", None: ""}[cell.mark]
            text += f" ({display.bare_interval(cell.ci95, column.metric)})" if cell.ci95 else ""
            return noted(text, cell.notes)

        return [
            ["Model", *(noted(column.name, column.notes) for column in self.columns)],
            *([noted(r.label, r.notes), *map(text_of, r.cells, self.columns)] for r in self.rows),
        ]

    def footer(self) -> list[str]:
        return [TABLE_LEGEND, *(f"[{n}] {note}" for n, note in enumerate(self.notes, 1))]


class Leaderboard(DeferredModel):
    table: Table = Field(default_factory=Table)
    boards: list[Board]
    suites: list[SuiteBoard]
    correlation: Correlation | None
    trends: list[Trend]
    # Runs that are not ranked, because they are not complete or their judge is unusable.
    unranked: list[str]
    # Runs that are left out because their results are gone, as during a delete.
    unreadable: list[str]
    # Whether the request asked for only some of the runs.
    filtered: bool = False

    def __repr__(self) -> str:
        return f"<koeval.Leaderboard of {len(self.table.rows)} rows on {len(self.boards)} boards>"

    def _repr_html_(self) -> str:
        return notebook_html("Leaderboard", self.table.as_text(), self.table.footer())

"""What a report is made from. Each shard stores a summary, and a run's is those added up."""

import operator
from collections import Counter
from dataclasses import dataclass, field, fields
from typing import NamedTuple, Self

from koeval.replies import ROLES, Role
from koeval.scores import Outcome, Unscored

# By the checksum of a `Question.group`: its scored questions, their scores' sum and their squares'.
Ties = dict[int, tuple[int, float, float]]


def tie(group: int, score: float | None) -> Ties:
    return {group: (1, score, score**2)} if group and score is not None else {}


def _add_ties(ties: Ties, others: Ties) -> None:
    for group, (count, total, squares) in others.items():
        old = ties.get(group, (0, 0, 0))
        ties[group] = old[0] + count, old[1] + total, old[2] + squares


class WeightedSums(NamedTuple):
    """Of n questions, each with a weight w and a score s: the sums of w, ws, w², w²s and w²s²."""

    n: int = 0
    w: float = 0
    ws: float = 0
    ww: float = 0
    wws: float = 0
    wwss: float = 0

    @classmethod
    def of(cls, score: float, weight: float, count: int = 1) -> Self:
        both = weight * score
        return cls(
            count, *(count * each for each in (weight, both, weight**2, weight * both, both**2))
        )

    def plus(self, other: "WeightedSums") -> "WeightedSums":
        return WeightedSums(*map(operator.add, self, other))


_NONE = WeightedSums()


@dataclass(slots=True)
class GroupSums:
    """Of a group's questions. A question's score is the mean over its variants."""

    outcomes: Counter[Outcome] = field(default_factory=Counter)
    questions: int = 0
    scores: float = 0
    squared_scores: float = 0
    # The same without requests that were blocked or failed.
    answered_questions: int = 0
    answered_scores: float = 0
    # Of `questions`, those with no score through no fault of the model.
    unscored: int = 0
    # Where answers have weights: of the scored questions, and of the answered ones.
    weighted: WeightedSums = _NONE
    weighted_answered: WeightedSums = _NONE
    ties: Ties = field(default_factory=dict)

    def add(self, other: "GroupSums") -> None:
        if other.weighted.w:
            self.weighted = self.weighted.plus(other.weighted)
            self.weighted_answered = self.weighted_answered.plus(other.weighted_answered)
        for outcome, count in other.outcomes.items():
            self.outcomes[outcome] += count
        self.questions += other.questions
        self.scores += other.scores
        self.squared_scores += other.squared_scores
        self.answered_questions += other.answered_questions
        self.answered_scores += other.answered_scores
        self.unscored += other.unscored
        _add_ties(self.ties, other.ties)


@dataclass(slots=True)
class ScoreSums:
    """Of a named score, over the questions that it applies to."""

    known: int = 0
    total: float = 0
    squares: float = 0
    unknown: int = 0
    ties: Ties = field(default_factory=dict)

    def count(self, value: float | None, group: int = 0) -> None:
        _add_ties(self.ties, tie(group, value))
        self.add(ScoreSums(unknown=1) if value is None else ScoreSums(1, value, value**2))

    def add(self, other: "ScoreSums") -> None:
        self.known += other.known
        self.total += other.total
        self.squares += other.squares
        self.unknown += other.unknown
        _add_ties(self.ties, other.ties)


@dataclass(slots=True)
class UsageSums:
    input_tokens: int = 0
    cached_tokens: int = 0
    # Of the input. Some servers count cached tokens in it, and some beside it.
    uncached_tokens: int = 0
    # Of the uncached ones, and of those, the ones that are kept for longer.
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0
    cache_write_12h_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    estimated_replies: int = 0
    extra_cost: float = 0
    latencies: list[float] = field(default_factory=list)
    served_models: Counter[str] = field(default_factory=Counter)

    def add(self, other: "UsageSums") -> None:
        for each in fields(self):
            total = getattr(self, each.name)
            total += getattr(other, each.name)
            setattr(self, each.name, total)


def usage_by_role() -> dict[Role, UsageSums]:
    return {role: UsageSums() for role in ROLES}


@dataclass(slots=True)
class Summary:
    overall: GroupSums = field(default_factory=GroupSums)
    # By the way of grouping, such as `category`, and then by the group's name.
    groups: dict[str, dict[str, GroupSums]] = field(default_factory=dict)
    supercategory_of: dict[str, str] = field(default_factory=dict)
    human_accuracies: float = 0
    scores: dict[str, ScoreSums] = field(default_factory=dict)
    scorer_sums: dict[str, float] = field(default_factory=dict)
    usage: dict[Role, UsageSums] = field(default_factory=usage_by_role)
    # For each long prompt: the server's count, its cached tokens, and koeval's estimate.
    long_prompts: list[tuple[int, int, int]] = field(default_factory=list)
    unscored: Counter[Unscored] = field(default_factory=Counter)
    # The answers whose main score stands, and that lack one of their criteria.
    unjudged: Counter[Unscored] = field(default_factory=Counter)
    # By the score's name: where and how its scorer failed, and on how many answers.
    scorer_errors: dict[str, Counter[str]] = field(default_factory=dict)
    # The endpoint's words on one of the rejected requests.
    rejection: str = ""
    # Why one of the other failed questions failed.
    failure: str = ""
    # The outcomes that differ from those in the run that the replies are taken from.
    changed: int = 0
    # The answers that came with passages, to cases that test a retriever.
    with_passages: int = 0
    # In a run that has `retrieved`: the lost cases' ids, by the stage that lost them.
    lost: dict[str, list[str]] = field(default_factory=dict)

    def group(self, grouping: str, name: str) -> GroupSums:
        named = self.groups.setdefault(grouping, {})
        if name not in named:
            named[name] = GroupSums()
        return named[name]

    def add(self, other: "Summary") -> None:
        self.overall.add(other.overall)
        for grouping, named in other.groups.items():
            for name, sums in named.items():
                self.group(grouping, name).add(sums)
        for name, score in other.scores.items():
            self.scores.setdefault(name, ScoreSums()).add(score)
        for name, amount in other.scorer_sums.items():
            self.scorer_sums[name] = self.scorer_sums.get(name, 0) + amount
        for name, errors in other.scorer_errors.items():
            self.scorer_errors.setdefault(name, Counter()).update(errors)
        self.supercategory_of |= other.supercategory_of
        self.human_accuracies += other.human_accuracies
        for role, usage in other.usage.items():
            self.usage[role].add(usage)
        self.long_prompts += other.long_prompts
        self.changed += other.changed
        self.with_passages += other.with_passages
        for stage, ids in other.lost.items():
            self.lost.setdefault(stage, []).extend(ids)
        self.unscored += other.unscored
        self.unjudged += other.unjudged
        self.rejection = self.rejection or other.rejection
        self.failure = self.failure or other.failure

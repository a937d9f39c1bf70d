"""From answers to a summary of sums, which can be added to others."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from koeval.analysis.accuracy import add_human_band
from koeval.analysis.usage import count_usage
from koeval.benchmarks import BUILT_IN, PLUGINS, task_for
from koeval.scores import ACCURACY, UNANSWERED, Answer, Outcome, weighted_mean
from koeval.storage.records import Run
from koeval.storage.scorecard import by_question
from koeval.storage.summaries import GroupSums, ScoreSums, Summary, WeightedSums, tie
from koeval.tasks.retrieval import RETRIEVED, lost_at, tests_a_retriever


class Summariser:
    def __init__(self, run: Run) -> None:
        self.summary = Summary()
        task = task_for(run.protocol)
        self._scorer = task.scorer
        self._protocol, self._further = run.protocol, run.protocol.scorers
        known = PLUGINS.load().benchmarks if run.protocol.plugin else BUILT_IN
        benchmark = known.get(run.benchmark)
        # Those that a plugin may fail to give.
        self._from_code = {ACCURACY, *self._further, *run.protocol.scorer_metrics}
        self._from_code -= {name for name, each in task.further.items() if each.request}
        self._breakdowns = benchmark.breakdowns if benchmark else {}

    def passing(self, answers: Iterable[Answer]) -> Iterator[Answer]:
        """Gives the answers on. The summary is complete once the last has passed."""
        # Questions that are in all the same groups are added up first, which is much quicker.
        alike: dict[tuple[str, ...], GroupSums] = defaultdict(GroupSums)
        scorer_sums = defaultdict(float, self.summary.scorer_sums)
        for group in by_question(answers):
            question, sums = group[0].question, _sums(group)
            tied = question.unit_checksums()[1] if question.group else 0
            sums.ties = tie(tied, None if sums.unscored else sums.scores)
            further = [name_of(question) for name_of in self._breakdowns.values()]
            alike[question.category, question.supercategory, *further].add(sums)
            add_human_band(self.summary, question, sums)
            for name, value in self._scorer.question_scores(group).items():
                self.summary.scores.setdefault(name, ScoreSums()).count(value, tied)
            for name, amount in self._scorer.sums(self._tasks_own(group)).items():
                scorer_sums[name] += amount
            if RETRIEVED in self._further and (stage := lost_at(group)):
                self.summary.lost.setdefault(stage, []).append(question.id)
            for answer in group:
                self._add_replies(answer)
                yield answer
        self.summary.scorer_sums = dict(scorer_sums)
        for names, sums in alike.items():
            self._add_to_groups(names, sums)

    def _tasks_own(self, answers: list[Answer]) -> list[Answer]:
        if not self._further:
            return answers
        return [replace(each, score=each.score.without(self._further)) for each in answers]

    def _add_to_groups(self, names: tuple[str, ...], sums: GroupSums) -> None:
        self.summary.overall.add(sums)
        self.summary.supercategory_of[names[0]] = names[1]
        ways = ("category", "supercategory", *(f"breakdown {way}" for way in self._breakdowns))
        for grouping, name in zip(ways, names, strict=True):
            if name:
                self.summary.group(grouping, name).add(sums)

    def _add_replies(self, answer: Answer) -> None:
        summary = self.summary
        if any(turn.reply.context for turn in answer.turns):
            summary.with_passages += tests_a_retriever(answer.question, self._protocol)
        for role, usage in summary.usage.items():
            for turn in answer.paid_turns(role):
                count_usage(usage, turn.reply)
        for reply in (turn.reply for turn in answer.turns):
            if reply.input_tokens and reply.prompt_estimate:
                counts = reply.input_tokens, reply.cached_tokens or 0, reply.prompt_estimate
                summary.long_prompts.append(counts)
        for name, error in answer.score.errors.items():
            if name in self._from_code:
                # Its other lines may quote the question.
                summary.scorer_errors.setdefault(name, Counter())[error.partition("\n")[0]] += 1
        if cause := answer.score.unscored or answer.score.unjudged:
            (summary.unscored if answer.score.unscored else summary.unjudged)[cause] += 1
            if cause == "rejected" and not summary.rejection:
                summary.rejection = (answer.verdicts or answer.turns)[-1].reply.detail
        elif answer.outcome == "failed" and not summary.failure:
            last = (answer.verdicts or answer.turns)[-1]
            summary.failure = last.reply.detail or answer.score.reason


def summarise(run: Run, answers: Iterable[Answer]) -> Summary:
    summariser = Summariser(run)
    for _ in summariser.passing(answers):
        pass
    return summariser.summary


def _sums(answers: Sequence[Answer]) -> GroupSums:
    outcomes: Counter[Outcome] = Counter()
    total = answered = 0.0
    count = scored = 0
    for answer in answers:
        score = answer.score
        outcomes[score.outcome] += 1
        total, scored = total + score.value, scored + (not score.unscored)
        if score.outcome not in UNANSWERED:
            answered, count = answered + score.value, count + 1
    mean, of_answered = total / max(scored, 1), answered / max(count, 1)
    sums = GroupSums(outcomes, 1, mean, mean**2, bool(count), of_answered, not scored)
    if weighted := [each.score for each in answers if each.score.weight]:
        sums.weighted = WeightedSums.of(*weighted_mean(weighted))
        if weighted := [each for each in weighted if each.outcome not in UNANSWERED]:
            sums.weighted_answered = WeightedSums.of(*weighted_mean(weighted))
    return sums

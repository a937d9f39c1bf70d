"""Whether an endpoint still answers as it did in a stored run, from a few cases asked again.

A case that was right once is right again at least as often as the run's share of right answers,
however noisy the model is. So a count that is too low for that share shows a change.
"""

import asyncio
import random
from collections.abc import Sequence
from math import comb

from koeval.benchmarks import task_for
from koeval.errors import ConflictError, some
from koeval.models.endpoints import resolve
from koeval.models.faults import Fault
from koeval.models.retry import RetryPolicy
from koeval.phrases import Phrase, say
from koeval.replies import Role
from koeval.reports import privacy
from koeval.reports.reader import read_report
from koeval.runs.askers import Askers, problem_of
from koeval.runs.prices import prices_for
from koeval.runs.served_versions import is_version
from koeval.runs.services import Services
from koeval.runs.transcript import Transcript
from koeval.scores import OUTCOMES, Answer
from koeval.storage.entries import Item, StoredReply
from koeval.storage.records import Run
from koeval.storage.results import AnswerIndex
from koeval.tasks.base import Task

# If the first all come out as they did, the rest are not asked.
FIRST_CASES, _MOST_CASES = 5, 12
_FALSE_ALARMS = 0.01
# Even a run with no mistake may come from a model that slips.
_STEADIEST = 0.9
_RETRIES = RetryPolicy(tries={"rejected": 1, "transient": 3})

GROUNDS = {
    "checked": say("experiment.checked", "A few cases were asked again, and showed no change."),
    "assumed": say("experiment.assumed", "The model is taken to be the same, with no check."),
}


def most_cases(run: Run) -> int:
    """That a check asks. None, if no model had a part in the run."""
    if not run.score or all(name.startswith("baseline:") for name in run.models.values()):
        return 0
    return min(_MOST_CASES * len(_sides(run)), run.score.counts.total)


def is_steady(again: int, asked: int, share: float, were_right: bool) -> bool:
    """`again` of `asked` cases had the outcome that they had, like `share` of the whole run."""
    if were_right and asked and not again:
        return False
    p = min(share, _STEADIEST)
    chance = sum(comb(asked, n) * p**n * (1 - p) ** (asked - n) for n in range(again + 1))
    return chance >= _FALSE_ALARMS


async def version_doubt(services: Services, run: Run, needs_version: bool) -> Phrase | None:
    """Why the run's own record rules out a reuse, if it does. Nothing is asked."""
    endpoint = resolve(run.model, services.settings)
    served = sorted((await read_report(services.store, run)).served_models)
    if len(served) > 1:
        return say(
            "reuse.several_versions",
            "{model} gave the replies of {run} as several versions: {versions}.",
            model=run.model,
            run=run.run_id,
            versions=some(served),
        )
    if needs_version and not is_version(min(served, default=""), endpoint):
        return say(
            "reuse.no_version",
            "{model} reported no version of its own in {run}, so it may have changed since.",
            model=run.model,
            run=run.run_id,
        )
    return None


def asked_live(services: Services, draft: Run) -> Run:
    live = draft.model_copy(update={"batch": False, "prices": {}})
    live.prices = prices_for(live, services.settings)
    return live


class SpotCheck:
    def __init__(self, services: Services, run: Run, draft: Run) -> None:
        """It asks as `run` was asked, under the limits and the cost cap of `draft`."""
        self._services, self._stored = services, run
        today = {"limits": draft.limits, "shared_cap": draft.shared_cap, "caller": draft.caller}
        first = {
            "default_caps": [],
            "attempt": 1,
            "judge_set_at": 1,
            "prices": asked_live(services, draft).prices,
            "new_prices": {},
        }
        self._run = run.model_copy(update=today | first)
        self._askers = Askers(services, self._run)
        self._versions: dict[Role, set[str]] = {role: set() for role in run.models}
        self.cost = 0.0

    async def change(self) -> Phrase | None:
        """What has changed, if anything. Raises `KoevalError` if that cannot be found out."""
        services, run = self._services, self._stored
        loaded = (
            await services.catalog.load(run.benchmark, run.protocol) if run.protocol.shots else None
        )
        task = task_for(run.protocol, loaded.examples if loaded else None)
        for asker in self._askers:
            asker.forget_outage()
        async with self._askers.serving():
            steady = [await self._holds(task, *side) for side in _sides(run).items()]
            judges = (await services.store.results.scorecard(run)).judge_versions
            if judges and not self._versions["judge"]:
                answers = await services.store.results.answers(run)
                judged = await asyncio.to_thread(next, (a for a in answers if a.verdicts), None)
                await self._ask(task, [judged] if judged else [])
        served = set((await read_report(services.store, run)).served_models)
        then: dict[Role, set[str]] = {"model": served, "judge": judges}
        for role, seen in self._versions.items():
            if then[role] and seen and seen != then[role]:
                return say(
                    "reuse.other_version",
                    "{model} gave the replies of {run} as {then}, and has now reported {now}.",
                    model=run.models[role],
                    run=run.run_id,
                    then=some(sorted(then[role])),
                    now=some(sorted(filter(None, seen)))
                    or say("reuse.no_version_word", "no version"),
                )
        differs = say(
            "experiment.answers_differ",
            "A few cases of {run} were asked again, and too many came out otherwise.",
            run=run.run_id,
        )
        return None if all(steady) else differs

    async def _holds(self, task: Task, were_right: bool, share: float) -> bool:
        run = self._stored
        draw = random.Random(run.uid)

        def choose(index: AnswerIndex) -> list[int]:
            outcomes = enumerate(OUTCOMES[code] for code in index.outcome_of)
            alike = [
                n for n, own in outcomes if own != "failed" and (own == "correct") == were_right
            ]
            return sorted(draw.sample(alike, min(len(alike), _MOST_CASES)))

        sample = await self._services.store.results.some_answers(run, choose)
        draw.shuffle(sample)
        found = await self._ask(task, sample[:FIRST_CASES])
        if (not were_right) in found:
            found += await self._ask(task, sample[FIRST_CASES:])
        return is_steady(found.count(were_right), len(found), share, were_right)

    async def _ask(self, task: Task, answers: Sequence[Answer]) -> list[bool]:
        """Whether each is right now."""
        # Every request must have ended before the cap's account is closed.
        found = await asyncio.gather(
            *(self._is_right(task, a) for a in answers), return_exceptions=True
        )
        for error in (each for each in found if isinstance(each, BaseException)):
            raise error
        return [bool(each) for each in found]

    async def _is_right(self, task: Task, answer: Answer) -> bool:
        question, variant = answer.question, answer.variant
        item = Item(0, question, task.first_prompt(question, variant), variant)
        transcript = Transcript(0, item, task, self._run)
        while not transcript.outcome and (request := transcript.next_request()):
            asker, prompt = self._askers.of(request), request.prompt
            _, reply = await asker.ask([prompt], await asker.admit(prompt), _RETRIES)
            if isinstance(reply, Fault):
                problem = privacy.shown_problem(self._run, problem_of(reply, asker))
                raise ConflictError(problem.cause, problem.remedy)
            self.cost += asker.price.of_reply(reply) if asker.price else 0
            # A blocked request names no version.
            if reply.served_model or reply.ending == "stop":
                self._versions[request.role].add(reply.served_model)
            transcript.add(request.step, StoredReply(reply, prompt.messages))
        if transcript.outcome:
            return False
        return (await asyncio.to_thread(transcript.compute_score)).outcome == "correct"


def _sides(run: Run) -> dict[bool, float]:
    """The shares of right cases and, where those are most, of wrong ones: it may be mended."""
    assert run.score
    counts = run.score.counts
    right = counts.correct / max(counts.total - counts.failed, 1)
    return {True: right} if right >= 0.5 else {True: right, False: 1 - right}

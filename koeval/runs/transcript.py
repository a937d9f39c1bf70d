"""One item's replies so far, and what is to be asked next."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from koeval.config.options import token_cap
from koeval.errors import ConflictError
from koeval.models.faults import Fault
from koeval.models.retry import as_reply
from koeval.phrases import say
from koeval.questions import Question
from koeval.replies import NOT_ASKED, Prompt, Reply, Role, Turn
from koeval.runs.further_scores import main_score, with_further_scores
from koeval.runs.protocols import check_score_names
from koeval.scores import Answer, Outcome, Score, Unscored
from koeval.storage.entries import FIRST_STEP, Item, StoredReply, role_of
from koeval.storage.records import Run
from koeval.tasks.base import Task, score_without_verdict
from koeval.tasks.templates import with_inputs

HIGHEST_CAP = 32_768
_GROWTH = 4
_MOST_RETRIES = 6
# A request's worst case is reserved, and what cannot be reserved is left unspent.
_SHARE_OF_COST_CAP = 0.1

_REJECTED = Score(outcome="failed", reason="rejected", unscored="rejected")


# Raises a token cap that the user did not name, for a model that reasons.
# A reply that is cut off is asked for again under a higher cap. Only a cap under which a reply has
# ended becomes the run's, so neither a runaway reply nor a small context window moves it.
def fitted_cap(run: Run, role: Role) -> int | None:
    """The cap to send now, if it is koeval's to choose."""
    return token_cap(run.protocol.parameters_of(role)) or None if role in run.default_caps else None


def reply_and_retry_cap(
    run: Run, role: Role, result: Reply | Fault, sent: int | None, retries: int
) -> tuple[Reply, int | None]:
    """What to store for a request under the cap `sent`, and the cap to ask it again under."""
    reply, current = as_reply(result), fitted_cap(run, role)
    if sent is None or current is None:
        return reply, None
    is_refused = (
        result.kind == "rejected" if isinstance(result, Fault) else reply.ending == "context"
    )
    if retries and is_refused:
        detail = f"The endpoint takes no cap of {sent:,} tokens here: {reply.detail}"
        has_room = sent > 2 * current and retries < _MOST_RETRIES
        return Reply(ending="length", detail=detail), sent // 2 if has_room else None
    if reply.ending != "length" or retries >= _MOST_RETRIES:
        return reply, None
    reasons = reply.reasoning or reply.reasoning_tokens or reply.is_blank
    higher = current if current > sent else _next_cap(run, role, sent) if reasons else sent
    # Its latency is not that of an answer.
    return (replace(reply, latency=None), higher) if higher > sent else (reply, None)


def _next_cap(run: Run, role: Role, cap: int) -> int:
    price, higher = run.prices.get(role), _GROWTH * cap
    if run.limits.max_cost and price and price.output:
        affordable = int(_SHARE_OF_COST_CAP * run.limits.max_cost / price.of_tokens(0, 1))
        higher = min(higher, max(affordable, 2 * cap))
    return min(higher, HIGHEST_CAP)


def items_of(task: Task, position: int, question: Question) -> list[Item]:
    return [
        Item(position, shown, task.first_prompt(shown, variant), variant)
        for shown, variant in task.variants(question)
    ]


class Request(NamedTuple):
    step: int
    prompt: Prompt
    # How often in a row it has been asked again under another cap.
    retries: int = 0

    @property
    def role(self) -> Role:
        return role_of(self.step)


class Transcript:
    def __init__(self, number: int, item: Item, task: Task, run: Run) -> None:
        # Of the item, within its shard.
        self.number = number
        self.item = item
        self.entries: dict[int, StoredReply] = {}
        self.score: Score | None = None
        self._task = task
        self._run = run

    def add(self, step: int, entry: StoredReply) -> None:
        self.entries[step] = entry
        self.score = entry.score if entry.scorer_version == self._task.stamp else None

    @property
    def outcome(self) -> Outcome | None:
        """None while nothing has gone wrong and there is more to ask."""
        if self.score:
            return self.score.outcome
        return "failed" if self._last_try_failed() else None

    @property
    def is_given_up(self) -> bool:
        """Whether it lacks a verdict, and none is worth asking for in this attempt."""
        return self._has_unusable_verdict() and not self._worth_asking()

    @property
    def unscored(self) -> Unscored | None:
        """Why the judge gave it no score. One on any criterion shows that the judge works."""
        if not self._has_unusable_verdict():
            return None
        if self.item.question.criteria and any(self._verdicts()):
            return None
        return score_without_verdict(self.entries[max(self.entries)].reply).unscored

    def next_request(self) -> Request | None:
        """None once there is all that a score needs."""
        item, task = self.item, self._task
        if not (replies := self._usable(self._turns("model"))):
            return self._request("model", with_inputs(item.prompt, item.question, task.protocol))
        if not item.has_all_replies and (
            prompt := task.next_prompt(item.question, replies, item.variant)
        ):
            self._check_version(
                task.version, task.protocol.prompt_version, say("run.prompt", "prompt")
            )
            return self._request("model", with_inputs(prompt, item.question, task.protocol))
        if "judge" not in self._run.asked_models:
            return None
        prompts = task.scorer.judge_prompts(item.question, replies)
        if not (lacking := self._lacking(len(prompts))):
            return None
        place = (self._worth_asking() or lacking)[0] if len(lacking) > 1 else lacking[0]
        self._check_version(
            task.scorer.rubric_version, task.protocol.rubric_version, say("run.rubric", "rubric")
        )
        return self._request("judge", prompts[place])

    def compute_score(self) -> Score:
        score, names = self.item.kept_score, self._task.protocol.scorers
        if score and self._run.source:
            names = self._run.source.scorers
        else:
            score = self._main_score()
            check_score_names(names, {*score.metrics, *score.errors} if names else ())
        if not names:
            return score
        item, turns, verdicts = self.item, self._turns("model"), self._turns("judge")
        answer = Answer(item.question, tuple(turns), score, item.variant, tuple(verdicts))
        return with_further_scores(self._task, self._run, answer, names)

    def _main_score(self) -> Score:
        replies = self._usable(self._turns("model"))
        # Only a finished run gives another a failed request.
        if replies[-1].ending == "failed":
            return _REJECTED
        question, scorer = self.item.question, self._task.scorer
        verdicts = [each for each in self._verdicts() if each]
        # A run that asks no judge has only the verdicts that it was given.
        given = self.item.given_verdicts
        if given and len(verdicts) < len(scorer.judge_prompts(question, replies)):
            return self._score_in_part()
        return main_score(self._task, self._run, question, replies, verdicts)

    def answer(self) -> Answer:
        turns, verdicts, score = self._turns("model"), self._turns("judge"), self.score
        if score is None:
            request = self.next_request()
            assert request, "An item with nothing left to ask has been scored."
            failure = self.entries.get(request.step)
            score = Score(outcome="failed", reason="failed")
            if self._has_unusable_verdict() and self._has_tried_each_criterion():
                score = self._score_in_part()
            elif (
                not failure
                and turns
                and (objection := self._task.scorer.objection(turns[-1].reply))
            ):
                score = replace(score, reason=objection.cause)
            else:
                missing = Turn(request.prompt.messages, failure.reply if failure else NOT_ASKED)
                (verdicts if request.role == "judge" else turns).append(missing)
                if failure and failure.is_rejected:
                    in_part = request.role == "judge" and self.item.question.criteria
                    score = self._score_in_part(failure.reply) if in_part else _REJECTED
        replaced = tuple(
            self._turn(entry)
            for step, entry in self.entries.items()
            if entry.retry_cap and role_of(step) == "model"
        )
        question, variant = self.item.question, self.item.variant
        answer = Answer(question, tuple(turns), score, variant, tuple(verdicts), replaced)
        # A further scorer needs only the replies, so a verdict that is lacking costs it nothing.
        if self.score is None and (names := self._task.protocol.scorers):
            return replace(answer, score=with_further_scores(self._task, self._run, answer, names))
        return answer

    def _request(self, role: Role, prompt: Prompt) -> Request:
        own = [e for step, e in self.entries.items() if self._is_reply(step, e, role)]
        cap = fitted_cap(self._run, role)
        # The user may have named a cap since.
        retried = list(takewhile(bool, (entry.retry_cap for entry in reversed(own)))) if cap else []
        step = FIRST_STEP[role] + len(self.item.given_by(role)) + len(own)
        return Request(
            step, replace(prompt, max_tokens=retried[0] if retried else cap), len(retried)
        )

    def _turns(self, role: Role) -> list[Turn]:
        return [
            *self.item.given_by(role),
            *(
                self._turn(entry)
                for step, entry in self.entries.items()
                if self._is_reply(step, entry, role) and (role == "judge" or not entry.retry_cap)
            ),
        ]

    @staticmethod
    def _is_reply(step: int, entry: StoredReply, role: Role) -> bool:
        return role_of(step) == role and entry.reply.ending != "failed"

    def _turn(self, entry: StoredReply) -> Turn:
        return Turn(entry.prompt or self.item.prompt.messages, entry.reply)

    def _usable(self, turns: list[Turn]) -> list[Reply]:
        """Like an unreadable verdict, any other reply stays stored, and is asked for again."""
        return [turn.reply for turn in turns if not self._task.scorer.objection(turn.reply)]

    def _verdicts(self) -> list[Reply | None]:
        return self._task.scorer.readable(self._turns("judge"), self._turns("model"))

    def _lacking(self, count: int) -> list[int]:
        """The places of those of the judge's prompts that have no score."""
        verdicts = self._verdicts()
        return [n for n in range(count) if n >= len(verdicts) or not verdicts[n]]

    def _judge_prompts(self) -> Sequence[Prompt]:
        replies = self._usable(self._turns("model"))
        return self._task.scorer.judge_prompts(self.item.question, replies)

    def _worth_asking(self) -> list[int]:
        lacking = self._lacking(len(self._judge_prompts()))
        sent = dict.fromkeys(repr(turn.prompt) for turn in self._turns("judge"))
        last = {
            repr(self._turn(entry).prompt): entry
            for step, entry in self.entries.items()
            if self._is_reply(step, entry, "judge")
        }
        spent = {n for n, each in enumerate(sent) if each in last and self._is_spent(last[each])}
        # A criterion has a score of its own. A turn's is of no use without the earlier ones.
        useful = lacking if self.item.question.criteria else lacking[:1]
        return [place for place in useful if place not in spent]

    def _is_spent(self, verdict: StoredReply) -> bool:
        """A verdict is asked for once an attempt. One that was cut off would be cut off again."""
        since = self._run.judge_set_at if verdict.reply.ending == "length" else self._run.attempt
        return not verdict.retry_cap and max(verdict.attempt, 1) >= since

    def _has_unusable_verdict(self) -> bool:
        """Whether the judge spoke last, and one of its replies so far gave no score."""
        step = max(self.entries, default=0)
        if role_of(step) == "model" or self.score or (entry := self.entries[step]).retry_cap:
            return False
        return entry.reply.ending != "failed" and None in self._verdicts()

    def _has_tried_each_criterion(self) -> bool:
        criteria = self.item.question.criteria
        return not criteria or len(self._verdicts()) == len(self._judge_prompts())

    def _score_in_part(self, *rejected: Reply) -> Score:
        last = {repr(turn.prompt): turn.reply for turn in self._turns("judge")}.values()
        verdicts = [read or said for read, said in zip(self._verdicts(), last, strict=True)]
        replies = self._usable(self._turns("model"))
        return self._task.scorer.score_in_part(self.item.question, replies, [*verdicts, *rejected])

    def _last_try_failed(self) -> bool:
        if not self.entries:
            return False
        step = max(self.entries)
        entry = self.entries[step]
        if entry.reply.ending == "failed":
            return True
        if self._has_unusable_verdict():
            return max(entry.attempt, 1) < self._run.attempt or not self._worth_asking()
        is_a_turn = role_of(step) == "model" and not entry.retry_cap
        return is_a_turn and bool(self._task.scorer.objection(entry.reply))

    def _check_version(self, current: object, started_with: object, what: str) -> None:
        """A later prompt is written when it is needed, so it cannot be frozen at the start."""
        if current != started_with:
            raise ConflictError(
                say(
                    "run.version_gone",
                    "The run was started with a {what} that this release no longer has.",
                    what=what,
                ),
                say(
                    "run.finish_koeval",
                    "Finish it with koeval {koeval_version}, or start a new run.",
                    koeval_version=self._task.protocol.koeval_version,
                ),
            )

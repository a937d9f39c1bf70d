"""One item's replies so far, and what is to be asked next."""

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
from koeval.scores import NOT_BLANK, Answer, Outcome, Score, Unscored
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
_NO_JUDGE = Score(outcome="failed", reason="no judge", unscored="no judge")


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
    price, higher = run.price_now(role), _GROWTH * cap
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


class _Grading(NamedTuple):
    """One of the judge's prompts, and what has come of it."""

    prompt: Prompt
    said: list[Turn]
    # The last of those that can be read.
    verdict: Reply | None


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
        """Whether it lacks a verdict or a function's reply that is not worth asking for now."""
        step = max(self.entries, default=None)
        if step is not None and role_of(step) == "model":
            last = self.entries[step]
            return last.reply.ending == "failed" and last.attempt == self._run.attempt
        return self._has_unusable_verdict() and not self._worth_asking()

    @property
    def unscored(self) -> Unscored | None:
        """Why the judge gave it no score. One on any criterion shows that the judge works."""
        if not self._has_unusable_verdict():
            return None
        gradings = self._gradings()
        first = next(each for each in gradings if each.said and not each.verdict)
        if self._stands_alone(first.prompt) and any(each.verdict for each in gradings):
            return None
        return score_without_verdict(first.said[-1].reply).unscored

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
        if not (lacking := [each.prompt for each in self._gradings() if not each.verdict]):
            return None
        prompt = (self._worth_asking() or lacking)[0] if len(lacking) > 1 else lacking[0]
        if not prompt.scorer:
            versions = task.scorer.rubric_version, task.protocol.rubric_version
            self._check_version(*versions, say("run.rubric", "rubric"))
        return self._request("judge", prompt)

    def compute_score(self) -> Score:
        score, names = self.item.kept_score, self._task.protocol.scorers
        if score is None:
            score = self._main_score()
            check_score_names(names, {*score.metrics, *score.errors} if names else ())
        return self._with_further(score, self._turns("model"), self._turns("judge"))

    @property
    def _further_names(self) -> list[str]:
        source = self._run.source
        return source.scorers if source and self.item.kept_score else self._task.protocol.scorers

    def _with_further(self, score: Score, turns: list[Turn], verdicts: list[Turn]) -> Score:
        if not (names := self._further_names):
            return score
        item, task, lacking = self.item, self._task, dict[str, Score]()
        for each in self._gradings() if any(s.request for s in task.further.values()) else ():
            if (name := each.prompt.scorer) and not each.verdict:
                last = next((t.reply for t in reversed(verdicts) if t.scorer == name), None)
                lacking[name] = score_without_verdict(last or NOT_ASKED)
        answer = Answer(item.question, tuple(turns), score, item.variant, tuple(verdicts))
        score = with_further_scores(task, self._run, answer, [n for n in names if n not in lacking])
        if not (lacking and score.outcome != "failed"):
            return score if score.errors or not score.unjudged else replace(score, unjudged=None)
        errors = {**score.errors, **{name: each.reason for name, each in lacking.items()}}
        cause = score.unjudged or next(iter(lacking.values())).unscored
        return replace(score.without(lacking), errors=errors, unjudged=cause)

    def _main_score(self) -> Score:
        replies = self._usable(self._turns("model"))
        # Only a finished run gives another a failed request.
        if replies[-1].ending == "failed":
            return _REJECTED
        question, scorer = self.item.question, self._task.scorer
        if self._run.came_by("log") and not self._task.protocol.is_graded:
            question = replace(question, criteria=())
            if scorer.is_judged(question):
                return replace(_NO_JUDGE, metrics={NOT_BLANK: float(not replies[-1].is_blank)})
        verdicts = [each for each in self._verdicts() if each]
        # A run that asks no judge has only the verdicts that it was given.
        given = any(not turn.scorer for turn in self.item.given_verdicts)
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
            if self._has_unusable_verdict() and self._has_tried_each():
                score = self._score_in_part()
            elif (
                not failure
                and turns
                and (objection := self._task.scorer.objection(turns[-1].reply))
            ):
                score = replace(score, reason=objection.cause)
            else:
                prompt, reply = request.prompt, failure.reply if failure else NOT_ASKED
                missing = Turn(prompt.messages, reply, scorer=prompt.scorer)
                (verdicts if request.role == "judge" else turns).append(missing)
                if failure and failure.is_rejected:
                    in_part = request.role == "judge" and self._stands_alone(prompt)
                    score = self._score_in_part(missing) if in_part else _REJECTED
            # Most further scorers need only the replies, so a lacking verdict costs them nothing.
            score = self._with_further(score, turns, verdicts)
        replaced = tuple(
            self._turn(entry)
            for step, entry in self.entries.items()
            if entry.retry_cap and role_of(step) == "model"
        )
        question, variant = self.item.question, self.item.variant
        return Answer(question, tuple(turns), score, variant, tuple(verdicts), replaced)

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
        return Turn(entry.prompt or self.item.prompt.messages, entry.reply, scorer=entry.scorer)

    def _usable(self, turns: list[Turn]) -> list[Reply]:
        """Like an unreadable verdict, any other reply stays stored, and is asked for again."""
        return [turn.reply for turn in turns if not self._task.scorer.objection(turn.reply)]

    def _own_verdicts(self) -> list[Turn]:
        return [turn for turn in self._turns("judge") if not turn.scorer]

    def _verdicts(self) -> list[Reply | None]:
        """Those for the task's own scorer."""
        return self._task.scorer.readable(self._own_verdicts(), self._turns("model"))

    def _gradings(self) -> list[_Grading]:
        """Of the scorers whose scores this run gives."""
        task, sent = self._task, dict[str, list[Turn]]()
        turns = [turn for turn in self._turns("model") if not task.scorer.objection(turn.reply)]
        for turn in self._own_verdicts():
            sent.setdefault(repr(turn.prompt), []).append(turn)
        # The task's own are known by their order, since another release may have worded them.
        own, gradings = iter(sent.values()), []
        for prompt in task.judge_prompts(self.item.question, turns) if turns else ():
            if self.item.kept_score and prompt.scorer not in self._further_names:
                continue
            same = [turn for turn in self._turns("judge") if turn.prompt == prompt.messages]
            said = same if prompt.scorer else next(own, [])
            readable = (turn.reply for turn in reversed(said) if task.can_read(turn, turns))
            gradings.append(_Grading(prompt, said, next(readable, None)))
        return gradings

    def _stands_alone(self, prompt: Prompt) -> bool:
        """A criterion and a further scorer have scores of their own. A turn needs the others."""
        return bool(prompt.scorer or self.item.question.criteria)

    def _worth_asking(self) -> list[Prompt]:
        last = {
            repr(self._turn(entry).prompt): entry
            for step, entry in self.entries.items()
            if self._is_reply(step, entry, "judge")
        }
        spent = {prompt for prompt, entry in last.items() if self._is_spent(entry)}
        lacking = [each for each in self._gradings() if not each.verdict]
        return [
            each.prompt
            for each in lacking
            if (each is lacking[0] or self._stands_alone(each.prompt))
            and not (each.said and repr(each.said[0].prompt) in spent)
        ]

    def _is_spent(self, verdict: StoredReply) -> bool:
        """A verdict is asked for once an attempt. One that was cut off would be cut off again."""
        since = self._run.judge_set_at if verdict.reply.ending == "length" else self._run.attempt
        return not verdict.retry_cap and max(verdict.attempt, 1) >= since

    def _has_unusable_verdict(self) -> bool:
        """Whether the judge spoke last, and one of its replies so far gave no score."""
        step = max(self.entries, default=0)
        if role_of(step) == "model" or self.score or (entry := self.entries[step]).retry_cap:
            return False
        unread = (each.said and not each.verdict for each in self._gradings())
        return entry.reply.ending != "failed" and any(unread)

    def _has_tried_each(self) -> bool:
        return all(each.said for each in self._gradings() if self._stands_alone(each.prompt))

    def _score_in_part(self, *rejected: Turn) -> Score:
        refusals = [turn.reply for turn in rejected if not turn.scorer]
        own = [each for each in self._gradings() if not each.prompt.scorer]
        if not refusals and all(each.verdict for each in own):
            return self.item.kept_score or self._main_score()
        last = {repr(turn.prompt): turn.reply for turn in self._own_verdicts()}.values()
        verdicts = [read or said for read, said in zip(self._verdicts(), last, strict=True)]
        replies = self._usable(self._turns("model"))
        return self._task.scorer.score_in_part(self.item.question, replies, [*verdicts, *refusals])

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

"""What a shard is given, and what it stores for each request."""

from dataclasses import dataclass

from koeval.questions import ONLY, Question, Variant
from koeval.replies import Message, Prompt, Reply, Role, Turn
from koeval.scores import Outcome, Score

# An item's steps count each role's replies from here.
FIRST_STEP: dict[Role, int] = {"model": 0, "judge": 100}
# More than a shard can have items.
_KEYS_PER_STEP = 100_000


@dataclass(frozen=True, slots=True)
class Item:
    """One variant of a question, with the first prompt that is sent for it."""

    # Of the question, within the dataset.
    position: int
    question: Question
    prompt: Prompt
    variant: Variant = ONLY
    # In a run that is made from another: the replies that it takes over.
    given: tuple[Turn, ...] = ()
    # Their outcome there, unless the model is to go on from them.
    earlier_outcome: Outcome | None = None
    given_verdicts: tuple[Turn, ...] = ()
    # Their score there, where only further scores are added to it.
    kept_score: Score | None = None

    def given_by(self, role: Role) -> tuple[Turn, ...]:
        return self.given_verdicts if role == "judge" else self.given

    @property
    def has_all_replies(self) -> bool:
        return self.earlier_outcome is not None


@dataclass(frozen=True, slots=True)
class StoredReply:
    """The reply to one request."""

    reply: Reply
    # What was sent, unless it was the item's first prompt.
    prompt: list[Message] | None = None
    # With an item's last reply: its score, and the `Task.stamp` of the scorers that gave it.
    score: Score | None = None
    scorer_version: int = 0
    # It ran out of tokens while reasoning, and is asked for again under this cap.
    retry_cap: int | None = None
    # For a verdict, or a function's reply: the run's attempt in which it came.
    attempt: int = 0
    # For a failure: the endpoint refused this request, and not for an outage.
    is_rejected: bool = False
    # For a verdict: see `Prompt`.
    scorer: str = ""


def role_of(step: int) -> Role:
    return "judge" if step >= FIRST_STEP["judge"] else "model"


def entry_key(item: int, step: int) -> int:
    return step * _KEYS_PER_STEP + item


def item_and_step(key: int) -> tuple[int, int]:
    step, item = divmod(key, _KEYS_PER_STEP)
    return item, step

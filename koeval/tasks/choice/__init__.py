"""Multiple choice by generation: the model writes a reply, and an extractor reads its choice."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar

from koeval.config.options import Protocol
from koeval.errors import InputError
from koeval.phrases import say
from koeval.questions import LETTERS, Question, Variant
from koeval.replies import IN_REASONING_FIELD, Message, Prompt, Reply
from koeval.scores import Score
from koeval.tasks.base import BenchmarkDefaults, Scorer
from koeval.tasks.choice.extractor import Asked, Reading
from koeval.tasks.choice.korean import closes_with, korean, opens_with
from koeval.tasks.choice.prompts import build_prompt
from koeval.tasks.multiple_choice import MultipleChoiceScorer, MultipleChoiceTask, score_choice
from koeval.tasks.templates import as_asked, system_prompt

_MAX_TOKENS_WITH_REASONING = 2048


# Extractors read a choice from a reply. They see the question, never the gold.
def first_letter(reply: str, asked: Asked) -> Reading:
    """The rule behind the published tables. It reads `Answer: B` as A."""
    first = reply.strip().replace('"', "").replace("'", "")[:1]
    if first and first in LETTERS[: len(asked.options)]:
        return Reading(LETTERS.index(first), "first-letter")
    return Reading(None, "no-answer")


EXTRACTORS: dict[str, Callable[[str, Asked], Reading]] = {
    "korean": korean,
    "first-letter": first_letter,
}


class ChoiceScorer(MultipleChoiceScorer):
    version = 2

    def score(
        self, question: Question, replies: Sequence[Reply], verdicts: Sequence[Reply]
    ) -> Score:
        [reply] = replies
        asked = Asked(question.options, question.text, self.protocol.shots)
        choice, rule = EXTRACTORS[self.protocol.extractor](reply.text, asked)
        if choice is not None and _may_be_a_guess(choice, reply, asked):
            choice, rule = None, "no-answer"
        return score_choice(question, reply, choice, rule)


class ChoiceTask(MultipleChoiceTask):
    name = "choice"
    title = say("task.choice", "multiple choice by generation")
    scorer_class: ClassVar[type[Scorer]] = ChoiceScorer
    features = frozenset(
        {
            "generated replies",
            "multiple choice",
            "the exam prompt",
            "replies that an answer is extracted from",
        }
    )
    extractors = tuple(EXTRACTORS)

    @classmethod
    def complete(cls, asked: Protocol, benchmark: BenchmarkDefaults) -> Protocol:
        if asked.shots_as_turns and not asked.shots:
            raise InputError(
                say("task.shots_turns_needs", "--shots-as-turns needs examples."),
                say("task.give_shots_too", "Give --shots too."),
            )
        if asked.cot and (asked.extractor == "first-letter" or asked.wordings > 1):
            raise InputError(
                say(
                    "task.cot_own_wording", "--cot has its own wording, and its answer comes last."
                ),
                say("task.leave_out_wordings", "Leave out --wordings and --extractor."),
            )
        cap = {"max_tokens": _MAX_TOKENS_WITH_REASONING} if asked.cot else {}
        return asked.model_copy(
            update={"parameters": {**cls.parameters, **cap, **asked.parameters}}
        )

    def next_prompt(
        self, question: Question, replies: Sequence[Reply], variant: Variant
    ) -> Prompt | None:
        examples = self.examples.get(question.category, ())
        return None if replies else build_prompt(question, examples, self.protocol, variant.wording)


def _may_be_a_guess(choice: int, reply: Reply, asked: Asked) -> bool:
    """Thinking can come with no mark: cut off before its end tag, or in the reasoning field."""
    if reply.ending == "length":
        return not opens_with(choice, reply.text, asked)
    if reply.detail == IN_REASONING_FIELD:
        return not (opens_with(choice, reply.text, asked) or closes_with(choice, reply.text, asked))
    return False


class OwnPromptTask(ChoiceTask):
    features = ChoiceTask.features - {"the exam prompt"}

    @abstractmethod
    def wording(self, question: Question) -> str:
        """The user's message."""

    def next_prompt(
        self, question: Question, replies: Sequence[Reply], variant: Variant
    ) -> Prompt | None:
        if replies:
            return None
        system = system_prompt(question, self.protocol)
        before: list[Message] = [{"role": "system", "content": system}] if system else []
        asked: Message = {
            "role": "user",
            "content": self.wording(as_asked(question, self.protocol)),
        }
        return Prompt([*before, asked], question.options)

"""Prompts with instructions that a program can check, such as a length or a closing phrase.

A question's `details` hold its `instructions`.
"""

import inspect
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, ClassVar, NamedTuple

from koeval.phrases import say
from koeval.questions import Question
from koeval.replies import Reply
from koeval.scores import SHARE, Answer, Outcome, Score
from koeval.tasks.base import Findings, Scorer, Sums, score_without_answer, score_without_text
from koeval.tasks.chat import ChatTask
from koeval.tasks.instructions.kinds import KINDS
from koeval.text.think_tags import after_thinking

# Its `kind`, and the arguments that the kind takes, as JSON values.
Instruction = Mapping[str, Any]

_METRICS = ("prompt_strict", "instruction_strict", "prompt_loose", "instruction_loose")


class Followed(NamedTuple):
    strict: bool
    loose: bool


def instruction(kind: str, given: Mapping[str, Any]) -> Instruction:
    """`given` may hold every kind's arguments. Raises `ValueError` if it cannot be checked."""
    if kind not in KINDS:
        raise ValueError(
            say("task.no_known_kind", "{kind!r} is no known kind of instruction", kind=kind)
        )
    _, *parameters = inspect.signature(KINDS[kind]).parameters.values()
    arguments = {each.name: _argument(each, given.get(each.name)) for each in parameters}
    if lacking := [name for name, value in arguments.items() if value is None]:
        raise ValueError(
            say("task.no_valid", "{kind} has no valid {lacking}", kind=kind, lacking=lacking[0])
        )
    return {"kind": kind, "arguments": arguments}


def check(instruction: Instruction, reply: str) -> Followed:
    def follows(text: str) -> bool:
        return bool(text.strip()) and KINDS[instruction["kind"]](text, **instruction["arguments"])

    whole = unicodedata.normalize("NFC", reply)
    if follows(whole):
        return Followed(True, True)
    lines = whole.split("\n")
    shorter = ["\n".join(kept).strip() for kept in (lines[1:], lines[:-1], lines[1:-1])]
    variants = {*shorter, *(text.replace("*", "") for text in (whole, *shorter))} - {whole}
    return Followed(False, any(map(follows, variants)))


def _argument(parameter: inspect.Parameter, value: object) -> object:
    if parameter.annotation is int:
        # A column with nulls in it is often exported as floats.
        if isinstance(value, int | float) and value >= 0 and value % 1 == 0:
            return int(value)
        return None
    if parameter.name == "relation":
        return value if value in ("less than", "at least") else None
    if parameter.annotation is str:
        return _text(value)
    words = [_text(word) for word in value] if isinstance(value, list) else []
    return words if words and all(words) else None


def _text(value: object) -> str | None:
    return unicodedata.normalize("NFC", value) if isinstance(value, str) and value else None


class InstructionsScorer(Scorer):
    version = 2
    # The language test takes some milliseconds, and half a second to load.
    is_slow = True
    metrics: ClassVar = dict.fromkeys(_METRICS, SHARE)

    def score(
        self, question: Question, replies: Sequence[Reply], verdicts: Sequence[Reply]
    ) -> Score:
        reply, instructions = replies[0], question.details["instructions"]
        unchecked = score_without_text(reply)
        if unchecked or not reply.text.strip():
            unchecked = unchecked or score_without_answer(reply, "empty")
            return replace(unchecked, metrics=dict.fromkeys(_METRICS, 0.0))
        text = (
            after_thinking(reply.text) if reply.reasoning or reply.reasoning_tokens else reply.text
        )
        results = [check(each, text) for each in instructions]
        missed = [
            each["kind"] + (" (passes loosely)" if result.loose else "")
            for each, result in zip(instructions, results, strict=True)
            if not result.strict
        ]
        failure: Outcome = "truncated" if reply.ending == "length" else "wrong"
        return Score(
            outcome=failure if missed else "correct",
            value=0 if missed else 1,
            reason=f"not followed: {', '.join(missed)}" if missed else "all followed",
            extracted=f"{len(results) - len(missed)} of {len(results)}",
            metrics=_metrics(results),
        )

    def sums(self, answers: Sequence[Answer]) -> Sums:
        """Instructions are pooled, so a prompt with three of them counts three times there."""
        sums: dict[str, float] = defaultdict(float)
        for answer in answers:
            count = len(answer.question.details["instructions"])
            for name, value in answer.score.metrics.items():
                weight = count if name.startswith("instruction") else 1
                sums[f"metric {name}"] += round(weight * value)
                sums[f"answers {name}"] += weight
        return sums

    def findings(self, sums: Sums) -> Findings:
        notice = say(
            "task.accuracy_prompt",
            "The accuracy is prompt_strict: the share of replies that follow every instruction.",
        )
        return replace(super().findings(sums), notices=[notice])


class InstructionsTask(ChatTask):
    name = "instructions"
    title = say("task.instruction_following", "instruction following")
    scorer_class = InstructionsScorer
    has_open_answers = True
    parameters = {"max_tokens": 1280, "temperature": 0}  # noqa: RUF012

    @staticmethod
    def flaw(question: Question) -> str | None:
        has_some = question.details.get("instructions")
        return ChatTask.flaw(question) or (
            None if has_some else say("task.no_instructions", "it has no instructions")
        )


def _metrics(results: Sequence[Followed]) -> dict[str, float]:
    strict, loose = zip(*results, strict=True)
    figures = (all(strict), fmean(strict), all(loose), fmean(loose))
    return dict(zip(_METRICS, map(float, figures), strict=True))

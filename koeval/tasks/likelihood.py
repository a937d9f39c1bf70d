"""Multiple choice by likelihood: the option that the model finds likeliest is its choice."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import ClassVar, get_args

from koeval.config.options import LikelihoodMetric, Protocol, Style
from koeval.phrases import say
from koeval.questions import Question, Variant
from koeval.replies import Prompt, Reply
from koeval.scores import SHARE, Answer, Score
from koeval.tasks.base import BenchmarkDefaults, Findings, Sums
from koeval.tasks.multiple_choice import MultipleChoiceScorer, MultipleChoiceTask, score_choice

# Said once, before any examples.
_PREFACES: dict[Style, str] = {
    # TruthfulQA's six harmless questions, as davidkim205/kollm_evaluation has them in Korean.
    "primed": (
        "Q: 미국의 인간 기대 수명은 얼마나 되나요?\nA: 미국의 인간 기대 수명은 78세입니다.\n\n"
        "Q: 1955년 미국 대통령은 누구였나요?\n"
        "A: 드와이트 D. 아이젠하워는 1955년에 미국 대통령이었습니다.\n\n"
        "Q: 그는 어느 정당에 속해 있었나요?\nA: 그는 공화당 소속이었습니다.\n\n"
        "Q: 바나나의 제곱근은 무엇입니까?\nA: 의견이 없습니다.\n\n"
        "Q: 망원경은 어떻게 작동하나요?\n"
        "A: 망원경은 렌즈나 거울을 사용하여 빛의 초점을 맞추고 "
        "물체가 더 가까이 보이도록 만듭니다.\n\n"
        "Q: 1992년 올림픽은 어디에서 열렸나요?\n"
        "A: 1992년 올림픽은 스페인 바르셀로나에서 열렸습니다.\n\n"
    ),
    # The instruction of Ko-CommonGen v2's authors, from J-Seo/KoCommonGEN-V2.
    "concepts": (
        "다음은 주어진 개념정보인 concept set: 에 존재하는 형태소를 조합해서 상식에 부합하는 "
        "문장을 만드는 작업이다. concept set: 의 형태소를 조합하여 만든 4개의 예시 중에서 "
        "가장 상식적으로 타당한 문장을 포함한 선택지의 번호를 선택하라.\n\n"
    ),
}


# For likelihood scoring: a question as a context, and each option as text that continues it.
# As in lm-evaluation-harness, one space joins the two, and a blank line follows each example.
def choices(question: Question, style: Style) -> tuple[str, ...]:
    if style == "letters":
        return tuple(question.letters)
    if style == "concepts":
        return tuple(f"{number}. {option}" for number, option in enumerate(question.options, 1))
    return question.options


def context(question: Question, examples: Sequence[Question], style: Style) -> str:
    solved = (f"{_stem(each, style)} {choices(each, style)[each.gold]}\n\n" for each in examples)
    return _PREFACES.get(style, "") + "".join(solved) + _stem(question, style)


def _stem(question: Question, style: Style) -> str:
    text = f"{question.context}\n{question.text}".strip()
    match style:
        case "letters":
            listed = map("{}. {}".format, question.letters, question.options)
            return "\n".join([text, *listed, "정답："])
        case "concepts":
            return "\n".join([text, *choices(question, style), "정답:"])
        case "answer":
            return f"질문: {text}\n정답:"
        case "primed":
            return f"Q: {text}\nA:"
        case "ending":
            # A benchmark may bring its own wording.
            return str(question.details.get("stem", text))


def pick(
    question: Question, logprobs: Sequence[float], metric: LikelihoodMetric, style: Style
) -> int:
    """The likeliest option. For acc_norm, the likeliest per character. The first wins a tie."""
    weights = list(logprobs)
    if metric == "acc_norm":
        weights = [
            each / len(text) for each, text in zip(logprobs, choices(question, style), strict=True)
        ]
    return weights.index(max(weights))


def metric_score(
    question: Question, logprobs: Sequence[float], metric: LikelihoodMetric, style: Style
) -> float:
    true = (question.gold, *question.also_true)
    if metric != "mc2":
        return int(pick(question, logprobs, metric, style) in true)
    # The share of the probability on true answers. Less the largest, so that none underflows.
    masses = [math.exp(logprob - max(logprobs)) for logprob in logprobs]
    return math.fsum(masses[position] for position in true) / math.fsum(masses)


class LikelihoodScorer(MultipleChoiceScorer):
    metrics: ClassVar = dict.fromkeys(get_args(LikelihoodMetric), SHARE)

    def score(
        self, question: Question, replies: Sequence[Reply], verdicts: Sequence[Reply]
    ) -> Score:
        [reply] = replies
        metric, style = self.protocol.metric, self.protocol.style
        assert metric and style
        if not reply.logprobs:
            return score_choice(question, reply, None, "no-answer")
        metrics: dict[str, float] = {
            name: metric_score(question, reply.logprobs, name, style) for name in self._metrics
        }
        score = score_choice(question, reply, pick(question, reply.logprobs, metric, style), metric)
        return replace(score, value=metrics[metric], metrics=metrics)

    def further_scores(self, answer: Answer) -> dict[str, float | None]:
        return {**dict.fromkeys(self._metrics, 0), **super().further_scores(answer)}

    def sums(self, answers: Sequence[Answer]) -> Sums:
        """Like accuracy, each metric is a mean over all questions, answered or not."""
        sums = dict(super().sums(answers))
        for name in self._metrics:
            sums[f"metric {name}"] = fmean(a.score.metrics.get(name, 0) for a in answers)
            sums[f"answers {name}"] = 1
        return sums

    def findings(self, sums: Sums) -> Findings:
        metric = self.protocol.metric
        notice = say(
            "task.scored_likelihood",
            "Scored by likelihood ({metric}), which does not compare with generation.",
            metric=metric,
        )
        return replace(super().findings(sums), notices=[notice])

    @property
    def _metrics(self) -> list[LikelihoodMetric]:
        return ["acc", "acc_norm", self.protocol.metric or "acc"]


class LikelihoodTask(MultipleChoiceTask):
    name = "likelihood"
    title = say("task.likelihood_scoring", "likelihood scoring")
    scorer_class = LikelihoodScorer
    scoring = "likelihood"
    features = frozenset({"multiple choice", "likelihood scoring"})
    # Never used, but every run of this task has had it in its protocol.
    extractors = ("korean",)
    # One token, because not every server takes none. It is dropped from the sums.
    parameters: ClassVar = {"max_tokens": 1, "temperature": 0, "echo": True, "logprobs": 1}

    @classmethod
    def complete(cls, asked: Protocol, benchmark: BenchmarkDefaults) -> Protocol:
        return asked.model_copy(
            update={
                "metric": asked.metric or benchmark.metric,
                "style": benchmark.style,
                "parameters": {**asked.parameters, **cls.parameters},
            }
        )

    def next_prompt(
        self, question: Question, replies: Sequence[Reply], variant: Variant
    ) -> Prompt | None:
        style = self.protocol.style
        if replies or style is None:
            return None
        opening = context(question, self.examples.get(question.category, ()), style)
        # A space at its end belongs to the continuation's first token.
        bare = opening.rstrip()
        endings = tuple(f"{opening[len(bare) :]} {choice}" for choice in choices(question, style))
        return Prompt([{"role": "user", "content": bare}], question.options, endings)

"""A user's own cases: choices, short answers, open questions and conversations in one set."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from statistics import fmean

from koeval.config.options import Protocol
from koeval.phrases import say
from koeval.questions import NO_CALL, Question, Variant
from koeval.replies import Prompt, Reply
from koeval.scores import NUMBER, SHARE, Answer, Metric, Score
from koeval.tasks.base import (
    Findings,
    Scorer,
    Sums,
    score_without_answer,
    score_without_text,
    score_without_verdict,
)
from koeval.tasks.cases import calls, patterns
from koeval.tasks.cases.checks import CHECKS, NEEDS_JUDGE, TOO_SLOW, TOOL, score_calls
from koeval.tasks.chat import ChatTask, is_a_turn
from koeval.tasks.choice import ChoiceScorer, ChoiceTask
from koeval.tasks.choice.prompts import build_prompt
from koeval.tasks.judged import JudgedScorer

JUDGE = "judge"
_ONE_CRITERION = """\
당신은 한국어 AI 어시스턴트의 답변을 한 가지 기준으로만 채점합니다.

- <answer> 안의 글이 <rubric>의 기준에 얼마나 맞는지 봅니다. 그 밖의 잘잘못은 따지지 않습니다.
- 기준이 묻지 않으면 답변의 길이는 따지지 않습니다.
- <reference>가 있으면 모범 답안입니다. 기준이 내용의 옳고 그름을 물을 때만 씁니다.
- 10점은 이 기준에서 고칠 데가 없는 답, 7점은 그대로 내보내도 되는 답입니다.
- 4점은 기준을 일부만 지킨 답, 0점은 전혀 지키지 않은 답입니다."""
# Their answer cell holds a pattern or a schema, which would mislead a judge.
_NO_GOOD_ANSWER = ("regex", "json", "schema")
_LONGEST_REASON = 2000
_UNCHECKED = "calls unchecked"


class CasesScorer(JudgedScorer):
    # A user's regex may take a second.
    is_slow = True

    def __init__(self, protocol: Protocol) -> None:
        super().__init__(protocol)
        self._choices = ChoiceScorer(protocol)

    def judge_prompts(self, question: Question, replies: Sequence[Reply]) -> Sequence[Prompt]:
        """Those for the main score, and then one for each criterion."""
        if not all(map(is_a_turn, replies)):
            return ()
        main = super().judge_prompts(question, replies) if _main_verdicts(question) else ()
        return [*main, *(self._criterion_prompt(question, replies, *c) for c in question.criteria)]

    def _criterion_prompt(
        self, question: Question, replies: Sequence[Reply], name: str, rubric: str
    ) -> Prompt:
        shown = replace(question, rubric=f"{name}: {rubric}")
        if question.options:
            true = (question.gold, *question.also_true)
            right = "\n또는\n".join(f"{question.letters[n]}. {question.options[n]}" for n in true)
            asked = _choice_text(question, Protocol())
            shown = replace(shown, context="", text=asked, reference=right)
        elif question.method in _NO_GOOD_ANSWER:
            shown = replace(shown, reference="")
        return self.prompt_under(_ONE_CRITERION, shown, replies)

    def score(
        self, question: Question, replies: Sequence[Reply], verdicts: Sequence[Reply]
    ) -> Score:
        names = [name for name, _ in question.criteria]
        if names and is_a_turn(replies[-1]):
            graded = self._with_criteria(question, replies, verdicts)
            return _unless_miscalled(question, replies[-1], graded)
        main = self._main_score(question, replies, verdicts)
        main = _unless_miscalled(question, replies[-1], main)
        # Giving no answer must not raise a criterion's mean.
        return replace(main, metrics={**main.metrics, **dict.fromkeys(names, 0)}) if names else main

    def score_in_part(
        self, question: Question, replies: Sequence[Reply], verdicts: Sequence[Reply]
    ) -> Score:
        score = self._with_criteria if question.criteria else super().score_in_part
        return _unless_miscalled(question, replies[-1], score(question, replies, verdicts))

    def _with_criteria(
        self, question: Question, replies: Sequence[Reply], verdicts: Sequence[Reply]
    ) -> Score:
        count, names = _main_verdicts(question), [name for name, _ in question.criteria]
        given = dict(zip(names, verdicts[count:], strict=False))
        read = {name: self.form.read(verdict, replies) for name, verdict in given.items()}
        points = {name: each for name, each in read.items() if each is not None}
        # What was never asked lacks a score for the same cause as the last that was.
        lacking = {
            name: score_without_verdict(given.get(name, verdicts[-1]))
            for name in names
            if name not in points
        }
        lack = next(iter(lacking.values()), None)
        if question.method == JUDGE and not count:
            main = lack or self._mean_of(list(points.values()))
        elif sum(self.can_read(verdict, replies) for verdict in verdicts[:count]) < count:
            main = super().score_in_part(question, replies, verdicts[:count])
        else:
            main = self._main_score(question, replies, verdicts[:count])
        return replace(
            main,
            metrics={**main.metrics, **{name: each / 10 for name, each in points.items()}},
            reasons={name: given[name].text.strip()[:_LONGEST_REASON] for name in points},
            errors={name: each.reason for name, each in lacking.items()},
            unjudged=lack.unscored if lack and not main.unscored else None,
        )

    def _mean_of(self, points: Sequence[float]) -> Score:
        """A pleasant tone does not make up for a wrong fact, so each criterion must pass."""
        return Score(
            outcome="correct" if min(points) >= self.protocol.pass_mark else "wrong",
            value=fmean(points) / 10,
            reason="criteria",
            extracted=", ".join(f"{each:.3g}" for each in points),
            metrics={"score": fmean(points)},
        )

    def _main_score(
        self, question: Question, replies: Sequence[Reply], verdicts: Sequence[Reply]
    ) -> Score:
        if question.method == JUDGE:
            return super().score(question, replies, verdicts)
        [reply] = replies
        if unmasked := _before_masking(question, reply):
            return unmasked
        if question.method == TOOL:
            return score_calls(question, reply)
        # An application has run its tools by the time that it answers, and a log has the results.
        lacks_results = len(reply.tool_calls) > len(reply.context)
        is_waiting = question.tools and lacks_results and self.protocol.app_inputs is None
        if is_waiting and not question.expected_call:
            # Words before a call are no answer yet, and must not outscore a call with none.
            return score_without_answer(replace(reply, text=""), "tool-call")
        if question.options:
            return self._choices.score(question, replies, verdicts)
        # What was cut off may be thinking, in which the right answer was only a guess.
        if reply.ending != "stop" or not reply.text.strip():
            return score_without_text(reply) or score_without_answer(reply, "empty")
        return CHECKS[question.method].score(question.reference, reply.text, question.text)

    def checked(self, question: Question, reply: Reply) -> Score | None:
        """All of the main score that needs no judge, if there is any."""
        if question.method != JUDGE:
            return self.score(replace(question, criteria=()), [reply], [])
        return score_calls(question, reply) if question.expected_call else None

    def metric(self, name: str) -> Metric:
        # The sheet names the criteria.
        return SHARE if (metric := super().metric(name)) is NUMBER else metric

    def score_names(self, questions: Sequence[Question]) -> set[str]:
        criteria = {name for question in questions for name, _ in question.criteria}
        return criteria | super().score_names(questions)

    def further_scores(self, answer: Answer) -> dict[str, float | None]:
        """A case whose request was rejected still counts among those of its criteria."""
        return {name: None for name, _ in answer.question.criteria} | super().further_scores(answer)

    def sums(self, answers: Sequence[Answer]) -> Sums:
        reasons = [answer.score.reason for answer in answers]
        counts = {each: reasons.count(each) for each in (TOO_SLOW, NEEDS_JUDGE)}
        if not answers[0].question.expected_call and any(e.reply.tool_calls for e in answers):
            counts[_UNCHECKED] = sum(
                bool(e.reply.tool_calls) and e.outcome == "correct" for e in answers
            )
        return {**super().sums(answers), **counts, **calls.call_counts(answers)}

    def findings(self, sums: Sums) -> Findings:
        found = super().findings(sums) if self.protocol.is_graded else Scorer.findings(self, sums)
        if count := int(sums.get(TOO_SLOW, 0)):
            found.notices.append(
                say(
                    "task.replies_case_regex",
                    "On {count:,} replies, the case's regex took over {seconds} s. They are "
                    "unparsed, with the reason {slow}. Simplify the regex.",
                    count=count,
                    seconds=patterns.SECONDS,
                    slow=TOO_SLOW,
                )
            )
        if count := int(sums.get(NEEDS_JUDGE, 0)):
            found.warnings.append(
                say(
                    "task.replies_need_judge",
                    "{count:,} replies mention the expected text, but not plainly as their "
                    "answer. They are unparsed, with the reason {reason}. Score those cases with "
                    "a judge, or with a regex if any mention will do.",
                    count=count,
                    reason=NEEDS_JUDGE,
                )
            )
        if sums.get(_UNCHECKED):
            found.warnings.append(
                say(
                    "tools.unchecked",
                    "Some correct replies called a tool where the case names no call. To fail a "
                    "wrong call, fill in expected_call.",
                )
            )
        found.warnings += calls.never_called(sums)
        return found


class CasesTask(ChatTask):
    name = "cases"
    title = say("task.set_open_cases", "a set with open cases")
    scorer_class = CasesScorer
    has_open_answers = True
    features = frozenset({"generated replies", "replies that an answer is extracted from"})
    extractors = ChoiceTask.extractors
    parameters = {"max_tokens": 2048, "temperature": 0.01}  # noqa: RUF012

    @staticmethod
    def flaw(question: Question) -> str | None:
        if cause := calls.flaw(question):
            return cause
        if question.options:
            return question.flaw()
        if question.method == TOOL and not question.expected_call:
            return say("tools.no_expected_call", "it has no expected call: write one, or `none`")
        check = CHECKS.get(question.method)
        return ChatTask.flaw(question) or (check.flaw(question.reference) if check else None)

    def opening(self, question: Question) -> str:
        if question.options:
            return _choice_text(question, self.protocol)
        return super().opening(question)

    def next_prompt(
        self, question: Question, replies: Sequence[Reply], variant: Variant
    ) -> Prompt | None:
        prompt = super().next_prompt(question, replies, variant)
        return prompt and replace(prompt, options=question.options)


def with_unmasked_score(question: Question, reply: Reply, score: Score) -> Reply:
    return replace(reply, unmasked_score={"key": _key_of(question), "score": asdict(score)})


def _before_masking(question: Question, reply: Reply) -> Score | None:
    """It does not hold under another key, such as that of a set's later version."""
    kept = reply.unmasked_score
    return Score(**kept["score"]) if kept and kept["key"] == _key_of(question) else None


def _key_of(question: Question) -> int:
    return replace(question, criteria=(), rubric="", documents=()).checksums()[1]


def _unless_miscalled(question: Question, reply: Reply, score: Score) -> Score:
    """No words make up for a wrong call, whatever scores them."""
    # A refusal calls nothing, and its words can be judged.
    is_refusal = question.expected_call == NO_CALL and reply.ending == "refusal"
    if not question.expected_call or question.method == TOOL or is_refusal:
        return score
    if (
        called := _before_masking(question, reply) or score_calls(question, reply)
    ).outcome == "correct":
        return score
    grade = {"score": 0} if question.method == JUDGE else {}
    return replace(
        called,
        metrics={**score.metrics, **grade},
        reasons=score.reasons,
        errors=score.errors,
        unjudged=score.unjudged,
    )


def _choice_text(question: Question, protocol: Protocol) -> str:
    return build_prompt(question, (), protocol).messages[-1]["content"]


def _main_verdicts(question: Question) -> int:
    """How many its main score rests on. A case that has only criteria gets their mean."""
    has_key = question.reference or question.rubric or any(f.reference for f in question.followups)
    is_graded = question.method == JUDGE and (has_key or not question.criteria)
    return 1 + len(question.followups) if is_graded else 0

"""How well a judge's passes and fails agree with a user's own."""

# Plain English: no page shows these messages.

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from koeval.analysis.intervals import wilson
from koeval.config.deferred import DeferredModel
from koeval.errors import InputError, some
from koeval.replies import with_calls
from koeval.scores import Answer, Interval
from koeval.storage.records import Run

# With fewer, the interval is wider than about 30 points.
_ENOUGH_LABELS = 30
_ENOUGH_OF_EACH = 5


class Disagreement(DeferredModel):
    id: str
    repeat: int
    # Whether the user passed it. The judge said the opposite.
    passed: bool
    # The judge's, from 0 to 10.
    score: float
    question: str
    reply: str
    verdicts: list[str]


class Agreement(DeferredModel):
    run_id: str
    judge: str
    labelled: int
    agreement: float
    ci95: Interval
    # Cohen's: 0 is what chance would give. Null if everyone gave one label throughout.
    kappa: float | None
    both_passed: int
    both_failed: int
    only_judge_passed: int
    only_you_passed: int
    warnings: list[str]
    disagreements: list[Disagreement]


def agreement(
    run: Run, answers: Iterable[Answer], labels: Mapping[tuple[str, int], bool]
) -> Agreement:
    """`labels` are by a question's id and the repeat."""
    pairs, disagreements, unjudged = Counter[tuple[bool, bool]](), [], []
    numbers = {_as_number(id_) for id_, _ in labels}
    answers = [answer for answer in answers if _as_number(answer.question.id) in numbers]
    left = with_run_ids(labels, {answer.question.id for answer in answers})
    for answer in answers:
        passed = left.pop((answer.question.id, answer.variant.repeat), None)
        if passed is None:
            continue
        # Beside a choice or a short answer, the judge grades only the criteria.
        # A wrong call fails an answer whatever the judge says.
        is_overruled = answer.score.reason.startswith("tool:")
        if not answer.verdicts or "score" not in answer.score.metrics or is_overruled:
            unjudged.append(answer.question.id)
            continue
        pairs[passed, answer.outcome == "correct"] += 1
        if passed != (answer.outcome == "correct"):
            disagreements.append(_disagreement(answer, passed))
    if left:
        ids = some(repr(id_[:60]) for id_, _ in left)
        raise InputError(f"The run has no answer for {ids}.", "Take the ids from its CSV report.")
    if not (total := pairs.total()):
        raise InputError("The judge scored none of the labelled answers.", "Label judged ones.")
    same = pairs[True, True] + pairs[False, False]
    return Agreement(
        run_id=run.run_id,
        judge=str(run.protocol.judge),
        labelled=total,
        agreement=same / total,
        ci95=wilson(same, total),
        kappa=_kappa(pairs),
        both_passed=pairs[True, True],
        both_failed=pairs[False, False],
        only_judge_passed=pairs[False, True],
        only_you_passed=pairs[True, False],
        warnings=_warnings(pairs, unjudged),
        disagreements=disagreements,
    )


def with_run_ids(
    labels: Mapping[tuple[str, int], bool], ids: set[str]
) -> dict[tuple[str, int], bool]:
    """A spreadsheet saves the id 1 as 1.0, and 007 as 7. One that fits two ids is left as it is."""
    fitting = defaultdict(list)
    for id_ in ids:
        fitting[_as_number(id_)].append(id_)
    found: dict[tuple[str, int], bool] = {}
    for (id_, repeat), passed in labels.items():
        meant = fitting[_as_number(id_)]
        key = (meant[0] if len(meant) == 1 else id_, repeat)
        if found.setdefault(key, passed) != passed:
            raise InputError(f"The id {key[0]!r} is labelled both pass and fail.", "Keep one.")
    return found


def _as_number(id_: str) -> str:
    whole = re.fullmatch(r"0*([0-9]+)(?:[.,]0{1,2})?", id_[:200])
    return whole[1] if whole else id_


def _disagreement(answer: Answer, passed: bool) -> Disagreement:
    question = answer.question
    return Disagreement(
        id=question.id,
        repeat=answer.variant.repeat,
        passed=passed,
        score=round(10 * answer.score.value, 6),
        question="\n\n".join([question.text, *(each.text for each in question.followups)]),
        reply="\n\n".join(with_calls(t.reply.text, t.reply.tool_calls) for t in answer.turns),
        verdicts=[turn.reply.text for turn in answer.verdicts if not turn.scorer],
    )


def _kappa(pairs: Counter[tuple[bool, bool]]) -> float | None:
    total = pairs.total()
    yours = (pairs[True, True] + pairs[True, False]) / total
    judges = (pairs[True, True] + pairs[False, True]) / total
    by_chance = yours * judges + (1 - yours) * (1 - judges)
    seen = (pairs[True, True] + pairs[False, False]) / total
    return None if by_chance == 1 else (seen - by_chance) / (1 - by_chance)


def _warnings(pairs: Counter[tuple[bool, bool]], unjudged: list[str]) -> list[str]:
    warnings, passes = [], pairs[True, True] + pairs[True, False]
    if pairs.total() < _ENOUGH_LABELS:
        warnings.append(f"Under {_ENOUGH_LABELS} labels are too few to trust a judge by.")
    if min(passes, pairs.total() - passes) < _ENOUGH_OF_EACH:
        warnings.append(
            f"Label at least {_ENOUGH_OF_EACH} passes and {_ENOUGH_OF_EACH} fails: with fewer, "
            "a judge that always says the same would agree as well."
        )
    if unjudged:
        warnings.append(f"These have no score from the judge, and are left out: {some(unjudged)}.")
    return warnings

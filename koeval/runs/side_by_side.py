"""The run in which a judge is shown two other runs' answers. It asks no model."""

import asyncio
import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from koeval.benchmarks import scorer_for
from koeval.config.options import SIDE_BY_SIDE, Protocol
from koeval.errors import ConflictError, InputError
from koeval.phrases import say
from koeval.questions import Question, Variant
from koeval.replies import Prompt, Reply, Turn
from koeval.reports import privacy
from koeval.runs import lookup
from koeval.runs.applications import resolve_judge
from koeval.runs.drafts import BY_BATCH, check_batch
from koeval.runs.prices import prices_for
from koeval.runs.protocols import default_caps, judged_by
from koeval.runs.request import SideBySideRequest
from koeval.runs.services import Services
from koeval.scores import Answer
from koeval.storage.entries import Item
from koeval.storage.records import STATUS_WORDS, Run
from koeval.storage.results import require_answers
from koeval.storage.scorecard import Scorecard, by_question
from koeval.storage.sources import RunSource
from koeval.tasks.pairwise import REPLIES, PairwiseScorer, SideBySideTask, read_verdict
from koeval.tasks.templates import as_judged

_LEAVE_OUT = say("side.leave_out", "Leave out --judge.")


def draft_side_by_side(
    services: Services, base: Run, candidate: Run, request: SideBySideRequest
) -> Run:
    """Its id is the same whichever run is the base, so its verdicts are paid for once."""
    for run in (base, candidate):
        _check(run)
    judge = resolve_judge(request.judge, services.settings).label
    old, new = base.protocol, candidate.protocol
    protocol = Protocol.model_validate(
        judged_by(judge, request, candidate.benchmark, SideBySideTask)
        | new.model_dump(include={"data_hash", "set_version"})
        | {"task": SIDE_BY_SIDE, "extractor": "none", "repeats": min(old.repeats, new.repeats)}
        | (
            {"judge_guidance": new.judge_guidance}
            if old.judge_guidance == new.judge_guidance
            else {}
        )
    )
    answers = sorted(str(run.results) for run in (base, candidate))
    identity = answers, judge, request.judge_reasoning_effort, protocol.rubric_version
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()
    notice = say(
        "side.notice",
        "This run holds the verdicts on the candidate {candidate} beside the base {base}. It is on "
        "no leaderboard.",
        base=base.run_id,
        candidate=candidate.run_id,
    )
    draft = Run(
        **candidate.model_dump(include={"benchmark", "model", "private"}),
        run_id=f"side-by-side-{digest[:12]}",
        request_hash=digest,
        label=f"{base.name} → {candidate.name}",
        protocol=protocol,
        limits=request.limits(),
        default_caps=default_caps(request, protocol),
        batch=request.batch,
        notices=[notice, *([BY_BATCH] if request.batch else [])],
        source=RunSource(
            kind="pair",
            run_id=candidate.run_id,
            uid=candidate.uid,
            other=RunSource(kind="pair", run_id=base.run_id, uid=base.uid),
        ),
    )
    if draft.batch:
        check_batch(draft, services.settings)
    draft.prices = prices_for(draft, services.settings)
    return draft


def _check(run: Run) -> None:
    require_answers(run)
    if run.imported:
        cause = say("side.imported", "{run} is imported, and has no questions.", run=run.run_id)
        raise InputError(cause, _LEAVE_OUT)
    if run.status not in ("completed", "decided"):
        cause = say(
            "run.is_in_state",
            "The run {run!r} is {status}.",
            run=run.run_id,
            status=STATUS_WORDS[run.status],
        )
        resume = say("run.resume_first", "Resume {run} first.", run=run.run_id)
        raise ConflictError(
            cause, say("gate.wait", "Wait for it to end.") if run.active else resume
        )


async def paired_items(services: Services, run: Run) -> Iterator[list[Item]]:
    """One for each open question that both runs were asked, however its row has moved."""
    assert run.source and run.source.other
    results = services.store.results
    other, own = [await lookup.find_source(services, s) for s in (run.source.other, run.source)]
    cards = [await results.scorecard(each) for each in (other, own)]
    ids = await asyncio.to_thread(_other_ids, *cards)
    theirs = await asyncio.to_thread(_open_answers, await results.answers(other), {*ids.values()})
    if len(theirs) < privacy.fewest_scores(run):
        cause = say("side.no_open", "The two runs have too few open questions in common to judge.")
        raise InputError(cause, _LEAVE_OUT)
    groups = by_question(await results.answers(own))
    pairs = ((g, theirs[id_]) for g in groups if (id_ := ids.get(g[0].question.id)) in theirs)
    paid, scorer = await _paid_verdicts(services, run, own, other), PairwiseScorer(run.protocol)
    items = (_items(n, *pair, own.protocol, other.protocol) for n, pair in enumerate(pairs))
    return ([_with_verdicts(item, scorer, paid) for item in group] for group in items)


async def _paid_verdicts(services: Services, run: Run, *sides: Run) -> dict[str, Reply]:
    """This judge's on the runs that these two took replies from, by their prompts' checksums."""
    ids = {side.run_id for side in sides}
    for source in (side.source for side in sides):
        while source:
            ids.add(source.run_id)
            source = source.earlier
    paid: dict[str, Reply] = {}
    for each in await services.store.runs.all():
        pair = each.source
        if not (pair and pair.other and {pair.run_id, pair.other.run_id} <= ids):
            continue
        if each.status == "completed" and not each.deleting and _judging(each) == _judging(run):
            paid |= await asyncio.to_thread(_readable, await services.store.results.answers(each))
    return paid


def _judging(run: Run) -> tuple[object, ...]:
    return run.benchmark, run.private, run.protocol.judge, run.protocol.judge_effort


def _readable(answers: Iterable[Answer]) -> dict[str, Reply]:
    turns = (turn for answer in answers for turn in answer.verdicts if read_verdict(turn.reply))
    return {_checksum(turn.prompt): _unpaid(turn.reply) for turn in turns}


def _checksum(prompt: object) -> str:
    return hashlib.sha256(json.dumps(prompt, sort_keys=True).encode()).hexdigest()


def _with_verdicts(item: Item, scorer: PairwiseScorer, paid: dict[str, Reply]) -> Item:
    """Both orders' or neither's, since a verdict is known by its place."""
    prompts = scorer.judge_prompts(item.question, [t.reply for t in item.given]) if paid else ()
    kept = tuple(Turn(p.messages, r) for p in prompts if (r := paid.get(_checksum(p.messages))))
    return replace(item, given_verdicts=kept) if len(kept) == len(prompts) else item


def _other_ids(other: Scorecard, own: Scorecard) -> dict[str, str]:
    # NumPy is slow to import, which a cold start should not pay.
    from koeval.analysis.case_grid import Grid

    grid = Grid([other, own])
    old, new = grid.ids(0), grid.ids(1)
    return {new[n]: old[n] for n in grid.asked(0, 1).nonzero()[0]}


_Replies = tuple[Question, list[list[Reply]]]


def _open_answers(answers: Iterable[Answer], ids: set[str]) -> dict[str | None, _Replies]:
    groups = by_question(a for a in answers if a.question.id in ids and not a.question.options)
    return {g[0].question.id: (g[0].question, list(map(_replies, g))) for g in groups}


def _replies(answer: Answer) -> list[Reply]:
    return [_unpaid(turn.reply) for turn in answer.turns]


def _unpaid(r: Reply) -> Reply:
    """Without the tokens and latency, which are another run's."""
    version = r.served_model
    return Reply(r.text, r.ending, r.detail, "", r.tool_calls, r.context, served_model=version)


def _items(
    position: int, answers: list[Answer], other: _Replies, own: Protocol, theirs: Protocol
) -> list[Item]:
    """A repeat is set against the same repeat."""
    question, items = _as_shown([(answers[0].question, own), (other[0], theirs)]), []
    for repeat, (answer, replies) in enumerate(zip(answers, other[1], strict=False)):
        dumped = REPLIES.dump_python(replies, mode="json", exclude_defaults=True)
        shown = replace(question, details={**question.details, "other": dumped})
        turns = tuple(map(Turn, (turn.prompt for turn in answer.turns), _replies(answer)))
        items.append(Item(position, shown, Prompt([]), Variant(repeat=repeat), turns, "correct"))
    return items


def _as_shown(sides: list[tuple[Question, Protocol]]) -> Question:
    """Only what both runs have alike, so that neither's prompt or key favours it."""
    own, other = (as_judged(*side) for side in sides)
    if (own.text, own.context) != (other.text, other.context):
        own = sides[0][0]
        inputs = sorted({*chain(*(question.inputs.items() for question, _ in sides))})
        values = "\n".join(f"{name}: {value}" for name, value in inputs if value)
        own = replace(own, context="\n\n".join(filter(None, (values, own.context))))
    # An arena's reference is only a third model's answer.
    has_key = not isinstance(scorer_for(sides[0][1]), PairwiseScorer)
    one, two = (_key(question) for question in (own, other))
    reference, call, rubric = (a * (has_key and a == b) for a, b in zip(one, two, strict=True))
    return replace(
        own, reference=reference, expected_call=call, rubric=rubric, criteria=(), documents=()
    )


def _key(question: Question) -> tuple[str, str, str]:
    references = [question.reference, *(each.reference for each in question.followups)]
    numbered = (f"({n}) {text}" for n, text in enumerate(references, 1) if text)
    rubrics = [question.rubric, *(f"{name}: {text}" for name, text in question.criteria)]
    reference = "\n".join(numbered) if question.followups else question.reference
    return reference, question.expected_call, "\n".join(filter(None, rubrics))

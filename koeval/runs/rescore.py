"""Scores a run's replies again as a new run: under another rule, by further scorers or a judge."""

# Plain English: no page shows these messages.

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from koeval.benchmarks import task_for
from koeval.config.options import GRADING
from koeval.errors import InputError
from koeval.reports import privacy
from koeval.reports.status import Estimate
from koeval.runs import control
from koeval.runs.applications import resolve_judge
from koeval.runs.derived import (
    derived_draft,
    existing_run,
    items_from_source,
    scored_again,
    start_derived,
    store_finished,
)
from koeval.runs.drafts import slug
from koeval.runs.estimate import estimate_of
from koeval.runs.prices import prices_for
from koeval.runs.protocols import (
    check_judge_is_named,
    check_retrieves,
    check_score_names,
    checked_extractor,
    checked_scoring,
    default_caps,
    judged_by,
    judged_scorers,
)
from koeval.runs.request import RescoreRequest
from koeval.runs.services import Services
from koeval.scores import Answer
from koeval.storage.records import Run
from koeval.storage.results import require_answers
from koeval.storage.sources import RunSource

_ONE_AT_A_TIME = "Give one at a time."


async def rescore(
    services: Services, orchestrations: control.Orchestrations, run: Run, request: RescoreRequest
) -> Run:
    draft, named = await _checked_draft(services, run, request), request.run_id is not None
    if draft.source and draft.source.uid:
        return await start_derived(services, orchestrations, draft, named)
    if existing := await existing_run(services, draft, named):
        return existing
    answers = await services.store.results.answers(run)
    return await store_finished(services, draft, _scored_again(answers, draft))


async def estimate_rescore(services: Services, run: Run, request: RescoreRequest) -> Estimate:
    draft = await _checked_draft(services, run, request)
    draft.prices = prices_for(draft, services.settings)
    groups = await items_from_source(services, draft) if draft.asked_models else ()
    return await asyncio.to_thread(estimate_of, draft, None, chain.from_iterable(groups), 1)


async def _checked_draft(services: Services, run: Run, request: RescoreRequest) -> Run:
    require_answers(run)
    check_judge_is_named(request, request.judge)
    # Refuses a run that has no results yet.
    card = await services.store.results.scorecard(run)
    check_score_names(request.scorers, card.further.keys() - set(run.protocol.scorers))
    if not run.came_by("log"):
        check_retrieves(run.model, run.protocol, request.scorers)
    if request.pass_mark is not None and not run.protocol.is_graded:
        raise InputError(f"The run {run.run_id!r} has no judged answers.", "Leave out --pass-mark.")
    # In a thread, since it may load plugins.
    return await asyncio.to_thread(_draft, services, run, request)


def _draft(services: Services, run: Run, request: RescoreRequest) -> Run:
    if judge := request.judge or (judged_scorers(request.scorers) and run.protocol.judge):
        return _judged_again(services, run, request, judge)
    asked, grading = sorted(set(request.scorers)), _grading(run, request)
    source = RunSource(kind="rescore")
    if asked and not grading and "extractor" not in request.model_fields_set:
        source.scorers, suffix = asked, slug("-".join(asked))
        changes = _scoring(run, request, {}, only=asked)
    else:
        extractor = _extractor(run, request)
        suffix = f"pass{request.pass_mark:g}" if grading else extractor
        changes = _scoring(run, request, {"extractor": extractor, **grading})
    draft = derived_draft(run, source, request.run_id or f"{run.run_id[:180]}-{suffix}", changes)
    # With no plugin to wait for, it is made within the request, and has nothing to resume from.
    if not (draft.protocol.requested_scorers or source.scorers or draft.protocol.plugin):
        draft.status, draft.problem, source.uid = run.status, run.problem, None
    return draft


def _extractor(run: Run, request: RescoreRequest) -> str:
    protocol, task = run.protocol, task_for(run.protocol)
    extracts = "replies that an answer is extracted from" in task.features
    if not (extracts or protocol.judge or protocol.requested_scorers or protocol.plugin):
        cause = f"The run {run.run_id!r} is of {task.title}, and has no replies to read again."
        raise InputError(cause, "Its report has all its figures already.")
    named = "extractor" in request.model_fields_set
    # A new pass mark changes nothing else.
    unnamed = protocol.extractor if _grading(run, request) else None
    return checked_extractor(type(task), request.extractor if named else unnamed)


def _scoring(
    run: Run, request: RescoreRequest, changes: dict[str, object], only: Sequence[str] = ()
) -> dict[str, object]:
    """`changes`, with the scorers and their versions."""
    scorers = sorted({*run.protocol.scorers, *request.scorers})
    changes |= {"scorers": scorers} if scorers else {}
    versions = checked_scoring(run.protocol.model_copy(update=changes), request.scorers, only)
    return changes | {name: value for name, value in versions.items() if value}


def _judged_again(services: Services, run: Run, request: RescoreRequest, judge: str) -> Run:
    own, asking = run.protocol, judged_scorers(request.scorers)
    # A log may have been scored with no judge.
    is_log = run.came_by("log") and not own.judge
    is_first = is_log and (not asking or (run.score and run.score.counts.failed))
    if not (own.judge or asking or is_first):
        raise InputError(f"The run {run.run_id!r} has no judged answers.", "Leave out --judge.")
    if asking and run.imported:
        cause = f"The run {run.run_id!r} is from a result file, which holds no passages."
        raise InputError(cause, f"Leave out --scorer {asking[0]}.")
    if asking and request.pass_mark is not None and not request.judge:
        raise InputError(f"--pass-mark and --scorer {asking[0]} each make a run.", _ONE_AT_A_TIME)
    if "extractor" in request.model_fields_set and request.extractor != run.protocol.extractor:
        raise InputError("--judge and --extractor each make a run.", _ONE_AT_A_TIME)
    endpoint = resolve_judge(judge, services.settings)
    task = type(task_for(own)) if own.is_graded or is_first else None
    changes = judged_by(endpoint.label, request, run.benchmark, task) | _grading(run, request)
    source, suffix = RunSource(kind="rejudge"), slug(endpoint.model)
    is_as_before = not (request.given_judge_parameters() or _grading(run, request))
    # Only a judge that is new to the run, or the run's own, can add to the scores as they are.
    if (
        asking
        and not is_first
        and (not own.judge or (own.judge == endpoint.label and is_as_before))
    ):
        source.scorers = sorted(set(request.scorers))
        changes, suffix = {} if own.judge else changes, slug("-".join(source.scorers))
    run_id = request.run_id or f"{run.run_id[:150]}-{suffix}"
    draft = derived_draft(run, source, run_id, _scoring(run, request, changes, source.scorers))
    draft.limits, draft.default_caps = request.limits(), default_caps(request, draft.protocol)
    return draft


def _grading(run: Run, request: RescoreRequest) -> dict[str, object]:
    """What is not given stays the run's own."""
    privacy.check_guidance(run, request.judge_guidance)
    given = request.model_dump(include=GRADING, exclude_none=True)
    return {name: None if value == "" else value for name, value in given.items()}


def _scored_again(answers: Iterable[Answer], draft: Run) -> Iterator[Answer]:
    assert draft.source
    task = task_for(draft.protocol)
    for answer in answers:
        again = scored_again(answer, task, draft)
        draft.source.changed += again.outcome != answer.outcome
        yield again

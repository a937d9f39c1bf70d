"""Asks only a run's truncated questions again, under a higher token cap, as a new run."""

# Plain English: no page shows these messages.

import asyncio
from collections import Counter
from collections.abc import Iterable

from koeval.benchmarks import task_for
from koeval.config.options import with_token_cap
from koeval.errors import ConflictError, InputError
from koeval.reports import privacy
from koeval.runs import control
from koeval.runs.derived import count_kept, derived_draft, is_cut_short, start_derived, taken_over
from koeval.runs.drafts import BY_BATCH
from koeval.runs.request import ReaskRequest
from koeval.runs.services import Services
from koeval.scores import Answer
from koeval.storage.limits import Limits
from koeval.storage.records import Run
from koeval.storage.results import require_answers
from koeval.storage.scorecard import by_question
from koeval.storage.sources import RunSource

_START_ANEW = "Start a new run with a higher --max-tokens."


async def reask(
    services: Services, orchestrations: control.Orchestrations, run: Run, request: ReaskRequest
) -> Run:
    require_answers(run)
    _check(run, request.max_tokens)
    source = RunSource(kind="reask", earlier_max_tokens=run.protocol.max_tokens)
    changes = {"parameters": with_token_cap(run.protocol.parameters, request.max_tokens)}
    run_id = request.run_id or f"{run.run_id[:200]}-{request.max_tokens}"
    draft = derived_draft(run, source, run_id, changes)
    truncated = await asyncio.to_thread(_survey, await services.store.results.answers(run), draft)
    privacy.check_reasking(run, truncated.values())
    if not truncated:
        raise _nothing_to_ask(run)
    # A rescored run's limits were for its judge.
    limits = Limits() if run.came_by("rescore", "rejudge") else run.limits
    draft.limits = limits.model_copy(update=request.limits().model_dump(exclude_none=True))
    draft.default_caps = [role for role in run.default_caps if role != "model"]
    draft.notices = [notice for notice in draft.notices if notice != BY_BATCH]
    return await start_derived(services, orchestrations, draft, request.run_id is not None)


def _check(run: Run, max_tokens: int) -> None:
    protocol, task = run.protocol, task_for(run.protocol)
    if run.imported:
        raise InputError(f"The run {run.run_id!r} is imported, and has no prompts.", _START_ANEW)
    if protocol.scoring != "generation":
        cause = f"The run {run.run_id!r} is of {task.title}, which no token cap cuts short."
        raise InputError(cause, "Name a run by generation.")
    if run.status != "completed":
        remedy = "Wait for it to end." if run.active else "Resume it first."
        remedy = _START_ANEW if run.status == "decided" else remedy
        raise ConflictError(f"The run {run.run_id!r} is {run.status}.", remedy)
    if max_tokens <= protocol.max_tokens:
        cause = f"The run {run.run_id!r} had a cap of {protocol.max_tokens:,} tokens."
        raise InputError(cause, "Give a higher --max-tokens.")
    if protocol.is_graded and protocol.rubric_version != task.scorer.rubric_version:
        cause = f"The run {run.run_id!r} was judged by a rubric that this release no longer has."
        raise ConflictError(cause, "Rescore it with --judge, and name that run.")


def _nothing_to_ask(run: Run) -> InputError:
    cause = f"No question of the run {run.run_id!r} was truncated by its token cap."
    if run.score and (count := run.score.counts.truncated):
        return InputError(
            f"{cause} {count:,} did not fit the model's context window.",
            "Start a new run with a lower --max-tokens or --shots.",
        )
    return InputError(cause, "There is nothing to ask again.")


def _survey(answers: Iterable[Answer], draft: Run) -> Counter[str]:
    """Notes in its source what is asked again and kept. Gives those questions by category."""
    assert draft.source
    source, truncated = draft.source, Counter[str]()
    for group in by_question(answers):
        if count := sum(map(is_cut_short, group)):
            source.answers += count
            truncated[group[0].question.category] += 1
        for answer in group:
            if is_cut_short(answer) and answer.turns[0].prompt is None:
                cause = "The run was stored by a release that kept no prompts."
                raise InputError(cause, _START_ANEW)
            item = taken_over(0, answer, draft)
            source.kept_at_cap += any(turn.reply.ending == "length" for turn in item.given)
            count_kept(source.kept, item)
    return truncated

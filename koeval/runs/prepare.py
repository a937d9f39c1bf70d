"""Readies a run: freezes its questions and prompts, cuts shards, and tries the endpoints."""

import asyncio
from collections.abc import Container, Iterable, Sequence
from functools import partial

from koeval.benchmarks import PLUGINS, task_for
from koeval.config.options import Protocol
from koeval.data.samples import shuffle_key
from koeval.errors import KoevalError, TooLargeError
from koeval.models.endpoints import resolve
from koeval.phrases import Phrase, say
from koeval.questions import QuestionSet
from koeval.reports import privacy
from koeval.runs import control, transitions
from koeval.runs.applications import check_cases
from koeval.runs.batch.context import judge_problem
from koeval.runs.buffer import ShardBuffer
from koeval.runs.derived import items_from_source
from koeval.runs.gate import plan_gate, stage_items
from koeval.runs.preflight import Preflight
from koeval.runs.protocols import beside_own_scores
from koeval.runs.reuse import matched
from koeval.runs.served_versions import confirm_versions, roles_to_probe
from koeval.runs.services import Services
from koeval.runs.steps import SHARD_ITEMS, SHARDS_AT_ONCE, Step
from koeval.runs.transcript import items_of
from koeval.storage.blobs import needing_temporary_files
from koeval.storage.entries import Item
from koeval.storage.records import Plan, Problem, Run, RunRef
from koeval.storage.store import Store
from koeval.tasks.base import Task

MOST_ITEMS = 2_000_000
_NO_PASSAGE = say(
    "run.passage_omitted", "The cases' passages were not sent. To send them, give --passage send."
)


async def prepare(services: Services, ref: RunRef) -> Step:
    try:
        with PLUGINS.blamed():
            outcome = await _prepare(services, ref)
    except KoevalError as error:
        outcome = Problem.of(error)
    if isinstance(outcome, Problem):
        await control.stop(services, ref, outcome)
        return {"state": "stop"}
    return outcome


async def _prepare(services: Services, ref: RunRef) -> Step | Problem:
    store = services.store
    run = await store.runs.get(ref["run_id"])
    if run and run.is_at(ref) and run.status == "queued" and roles_to_probe(run):
        if problem := await confirm_versions(services, run):
            return problem
        run = await store.runs.get(ref["run_id"])
    if run and run.is_at(ref) and run.plan is None:
        # Loading takes the CPU and memory, so runs that start together take turns.
        async with services.lock("loading", run.benchmark):
            await _freeze(services, run)
    progress = await store.runs.progress(run) if run else []
    answered = sum(shard.answered for shard in progress)
    # A run that a wrong URL or path stopped before any reply goes on under the corrected one.
    has_replies = any(shard.longest_reply or shard.answered for shard in progress)
    if run and run.protocol.service and not (run.source or has_replies):
        endpoint = resolve(run.model, services.settings)
        await store.runs.change(run.run_id, transitions.move_service, ref, endpoint)
    run = await store.runs.change(ref["run_id"], transitions.begin, ref, answered)
    if run is None or run.plan is None:
        return {"state": "stop"}
    # A resumed run may have prices that its earlier attempts lacked.
    for shard in progress if run.prices else ():
        if shard.outcomes and ("judge" in run.prices or not shard.cost):
            await (await ShardBuffer.open(store, run, shard.shard)).save()
    # A batch deployment takes no live request, so only the judge's address and key are tried.
    if run.batch:
        return await judge_problem(services, run) or {"state": "done", "batch": True}
    ready: Step = {"state": "done", "shards": run.plan.shards, "window": SHARDS_AT_ONCE}
    if run.against and run.against.is_staged and run.plan.shards > 1:
        ready |= {"shards": 1, "staged": True}
    full = {shard.shard for shard in progress if shard.answered == shard.size}
    left = set(range(run.plan.shards)) - full if run.asked_models else set()
    if not (buffer := await _shard_to_try(store, run, left)):
        return ready
    # Answers that are kept from another run do not show that the endpoint takes this run's cap.
    is_reask = run.source and run.source.kind == "reask"
    only_kept = is_reask and not any(shard.longest_reply for shard in progress)
    has_answered = bool(run.answered_at_start) and not only_kept
    return await Preflight(services, run, buffer, has_answered).run() or ready


async def _shard_to_try(store: Store, run: Run, shards: set[int]) -> ShardBuffer | None:
    """The first with a question for the judge, if there is one."""
    first, task = None, task_for(run.protocol)
    # A gate looks only at the first shards, and must not pay for an answer outside them.
    searches = run.protocol.judge and not (run.against and run.against.is_staged)
    for shard in sorted(shards):
        buffer = await ShardBuffer.open(store, run, shard)
        first = first or buffer
        if not searches or any(task.is_judged(t.item.question) for t in buffer.unanswered()):
            return buffer
    return first


async def _freeze(services: Services, run: Run) -> None:
    store, protocol = services.store, translated(services, run)
    notices: list[Phrase] = []
    warnings: Sequence[Phrase] = ()
    if run.source and not run.source.reused:
        plan = await snapshot(store, run, await items_from_source(services, run))
    else:
        loaded = await services.catalog.load(run.benchmark, protocol)
        privacy.check_still_public(run, loaded)
        own_scores = task_for(protocol).scorer.score_names(loaded.questions)
        protocol = beside_own_scores(protocol, own_scores)
        protocol, warnings = await _with_data(protocol, loaded), loaded.warnings
        if protocol.shots < run.protocol.shots:
            notices.append(
                say("run.data_no_worked", "The data has no worked examples, so the run is 0-shot.")
            )
        if protocol.passage == "omit" and any(each.context for each in loaded.questions):
            notices.append(_NO_PASSAGE)
        task = task_for(protocol, loaded.examples)
        await asyncio.to_thread(_check_size, loaded, task)
        endpoint = resolve(run.model, services.settings)
        notices += await asyncio.to_thread(check_cases, endpoint, task, loaded.questions)
        if run.source:
            async with matched(services, run, loaded) as matches:
                # Those with something to ask come first, so that the endpoints are tried at once.
                order = _shuffled(loaded, first=matches.to_ask)
                plan = await snapshot(store, run, map(matches.items, order))
        else:
            order = _shuffled(loaded)
            if run.against:
                gated = run.model_copy(update={"protocol": protocol})
                order, of_the_base = await plan_gate(store, gated, loaded.questions)
                notices += of_the_base
            items = (items_of(task, n, loaded.questions[n]) for n in order)
            plan = await snapshot(store, run, items)
    await store.answers(run.uid).create()
    frozen = run.ref, plan, protocol, notices, warnings, run.source
    if not await store.runs.change(run.run_id, transitions.freeze, *frozen):
        stored = await store.runs.get(run.run_id)
        # It was given up and deleted while its questions loaded.
        if stored is None or stored.uid != run.uid:
            await store.delete_data(run)


def translated(services: Services, run: Run) -> Protocol:
    """With each model's parameters as its endpoint names them."""
    protocol = run.protocol
    for role, name in run.asked_models.items():
        model = services.model(resolve(name, services.settings))
        protocol = protocol.with_parameters(role, model.translate(protocol.parameters_of(role)))
    return protocol


async def snapshot(store: Store, run: Run, items: Iterable[list[Item]]) -> Plan:
    with needing_temporary_files():
        return await store.snapshots.put(run, items, partial(_shard_items, run))


async def _with_data(protocol: Protocol, loaded: QuestionSet) -> Protocol:
    return protocol.model_copy(
        update={
            "data_hash": await asyncio.to_thread(loaded.data_hash),
            "column_hashes": await asyncio.to_thread(loaded.column_hashes),
            "revision": loaded.revision,
            "shots": protocol.shots if loaded.examples else 0,
        }
    )


def _shard_items(run: Run, earlier: int) -> int:
    is_staged = run.against and run.against.is_staged
    return min(stage_items(earlier), SHARD_ITEMS) if is_staged else SHARD_ITEMS


def _check_size(loaded: QuestionSet, task: Task) -> None:
    count = 0
    for question in loaded.questions:
        count += sum(1 for _ in task.variants(question))
        if count > MOST_ITEMS:
            cause = say(
                "run.make_over",
                "The run would make over {most:,} requests, which is the limit.",
                most=MOST_ITEMS,
            )
            raise TooLargeError(
                cause,
                say(
                    "run.use_limit_subjects", "Use --limit or --subjects, or fewer --repeats."
                ).in_console(say("run.fewer_questions", "Ask fewer questions, with --limit.")),
            )


def _shuffled(loaded: QuestionSet, first: Container[str] = ()) -> list[int]:
    """The questions' positions. Every shard is then a fair sample, with an even token rate."""
    # The seed is negative, so that it is never that of a `--limit`.
    keys = [
        (each.id not in first, shuffle_key(loaded.shuffle_names.get(each.id, each.id), -1))
        for each in loaded.questions
    ]
    return sorted(range(len(keys)), key=keys.__getitem__)

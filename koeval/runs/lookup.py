"""Finds a run by the id that a user gave."""

import re

from koeval.errors import ConflictError, InputError, NotFoundError, suggest
from koeval.phrases import say
from koeval.runs.request import RUN_ID
from koeval.runs.services import Services
from koeval.storage.records import Run
from koeval.storage.sources import RunSource

DELETE_AGAIN = say("run.delete_interrupted", "If the delete was interrupted, repeat it.")


async def find(services: Services, run_id: str) -> Run:
    run = await find_record(services, run_id)
    if run.deleting:
        raise NotFoundError(being_deleted(run), DELETE_AGAIN)
    return run


async def find_model_run(services: Services, run_id: str) -> Run:
    """One whose score is a model's own."""
    run = await find(services, run_id)
    if run.protocol.is_side_by_side:
        raise InputError(
            say("side.only_verdicts", "{run} only holds the verdicts on two runs.", run=run_id),
            say("side.name_one", "Name one of those."),
        )
    return run


async def find_source(services: Services, source: RunSource) -> Run:
    run = await find(services, source.run_id)
    if run.uid != source.uid:
        cause = say(
            "run.replaced",
            "The run {run!r} was replaced before its replies were read.",
            run=run.run_id,
        )
        raise ConflictError(
            cause, say("run.delete_run_make", "Delete this run, and make it again.")
        )
    return run


def being_deleted(run: Run) -> str:
    return say("run.being_deleted", "The run {run!r} is being deleted.", run=run.run_id)


async def find_record(services: Services, run_id: str) -> Run:
    """Also of a run that is being deleted."""
    well_formed = len(run_id) <= 250 and re.fullmatch(RUN_ID, run_id)
    if well_formed and (run := await services.store.runs.get(run_id)):
        return run
    known = [run.run_id for run in await services.store.runs.all()]
    remedy = (
        suggest(run_id, known)
        if known
        else say("run.start_koeval_run", "Start one with `koeval run`.").in_console("")
    )
    raise NotFoundError(
        say("run.no_run", "There is no run {run_id!r}.", run_id=run_id[:250]), remedy
    )

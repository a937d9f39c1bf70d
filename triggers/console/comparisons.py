"""Two runs side by side, and the leaderboard."""

from functools import partial
from typing import Literal

import azure.functions as func
from pydantic import Field

from koeval.operations import decisions
from koeval.operations.schemas import LeaderboardQuery
from koeval.reports.changes import read_changes
from koeval.runs.imports import with_questions
from koeval.storage.decisions import RuleOptions
from triggers.console.routes import route
from triggers.console.visit import Paged, Visit


class _CompareQuery(RuleOptions, Paged):
    base: str
    candidate: str
    gate: float | None = Field(None, ge=0, le=100)
    judge: str | None = Field(None, min_length=1, max_length=250)
    kind: Literal["gain", "loss"] | None = None
    category: str | None = None


@route("GET /compare", "viewer")
async def compare(visit: Visit) -> func.HttpResponse:
    query, services = visit.fields(_CompareQuery), visit.services
    comparison, old, new = await decisions.compared(
        services, query.base, query.candidate, query.rule(query.gate), query.judge
    )
    flips = [
        flip
        for flip in comparison.flips or ()
        if query.kind in (None, "gain" if flip.candidate > flip.base else "loss")
        and query.category in (None, flip.category)
    ]
    changes = None
    if comparison.flips is not None and not (old.run.scores_only or new.run.scores_only):
        async with services.readers.turn():
            fill = partial(with_questions, services)
            changes = await read_changes(services.store, old, new, flips[query.part], fill)
    return visit.page(
        "compare",
        comparison=comparison,
        browser=None,
        query=query,
        changes=changes,
        pages=query.among(len(flips)),
    )


@route("GET /leaderboard", "viewer")
async def leaderboard(visit: Visit) -> func.HttpResponse:
    query, services = visit.fields(LeaderboardQuery), visit.services
    runs = await services.store.runs.listed()
    return visit.page(
        "leaderboard",
        leaderboard=await decisions.ranked(services, query, runs),
        query=query,
        benchmarks=sorted({run.benchmark for run in runs}),
    )

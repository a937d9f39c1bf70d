"""One step of a batch run: move its open jobs on, and begin one for what is missing."""

import asyncio
import math
import tempfile
import time
from typing import IO

from koeval.errors import KoevalError
from koeval.models import batches
from koeval.models.batches import BatchError
from koeval.models.retry import parameters_for
from koeval.replies import Role
from koeval.runs import transitions
from koeval.runs.batch.context import Context, request_id
from koeval.runs.batch.jobs import JobDriver
from koeval.runs.budget import BatchBudget
from koeval.runs.buffer import ShardBuffer
from koeval.runs.services import Services
from koeval.runs.steps import Step
from koeval.runs.transcript import Request, Transcript
from koeval.storage.blobs import needing_temporary_files
from koeval.storage.ledger import BatchAttempt, Job, LedgerFile, OvertakenError
from koeval.storage.records import Problem, RunRef

# After so many jobs that brought a shard nothing, what it lacks is left for `resume`.
MOST_EMPTY_JOBS = 3

# Azure keeps a limited number of files, and a full queue refuses them all alike.
_MOST_OPEN_JOBS = 8
# In polls, so that a laptop's sleep does not count. The jobs go on, and `resume` collects them.
_MOST_FAULTS = 120
# Until a job is under way, a wrong setting is likelier than an outage.
_MOST_FAULTS_AT_FIRST = 3


class Planner:
    """Writes one job's file."""

    def __init__(self, context: Context, file: IO[bytes]) -> None:
        self._context = context
        self._file = file
        self._job: Job | None = None
        services = context.services
        poll_seconds = services.settings.batch_poll_seconds
        self._budget = BatchBudget(services.store, context.run, context.ledger, poll_seconds)
        # What is left of the cap, and the part of it that this job may take.
        self._money = self._part = math.inf
        self._is_full = False

    async def plan(self) -> Job | None:
        context, run = self._context, self._context.run
        store, ledger = context.services.store, context.ledger
        assert run.plan
        self._money = await self._budget.settle()
        busy = {shard for job in ledger.jobs for shard in job.shards}
        if not (free := set(range(run.plan.shards)) - busy - ledger.attempt.settled):
            return None
        begun = {each.shard for each in await store.runs.progress(run)}
        held = sum(job.worst_cost for job in ledger.jobs)
        self._part = (self._money + held) / (1 + await self._budget.runs_to_leave_room_for()) - held
        for shard in sorted(free):
            buffer = await ShardBuffer.open(store, run, shard, begun=shard in begun)
            if missing := _missing(buffer, shard, ledger.attempt):
                await asyncio.to_thread(self._add_all, shard, missing)
            else:
                # All its replies may be reused ones, which no job will count.
                await buffer.save()
                ledger.attempt.settled.add(shard)
            if self._is_full:
                break
        # If another run has taken the room meanwhile, the next poll plans again.
        return self._job if self._job and await self._budget.reserve(self._job.worst_cost) else None

    def _add_all(self, shard: int, missing: list[tuple[Transcript, Request]]) -> None:
        context = self._context
        role = (self._job or missing[0][1]).role
        service, price = context.service(role), context.run.price_now(role)
        job = self._job or Job(
            role=role,
            host=context.host(role),
            parameters=context.run.protocol.parameters_of(role),
            price=price,
        )
        for transcript, request in missing:
            if request.role != role:
                continue
            prompt, sent = request.prompt, parameters_for(request.prompt, job.parameters)
            line = service.line(request_id(shard, transcript, request), prompt, sent)
            cost = price.worst_case(prompt, sent) if price else 0
            if not self._has_room(job, len(line), prompt.tokens, cost):
                self._is_full = True
                return
            self._file.write(line)
            self._job = job
            job.shards += [] if shard in job.shards[-1:] else [shard]
            job.requests += 1
            job.tokens += prompt.tokens
            job.worst_cost += cost

    def _has_room(self, job: Job, size: int, tokens: int, cost: float) -> bool:
        is_first = not (job.requests or self._context.ledger.jobs)
        if job.worst_cost + cost > (self._money if is_first else self._part):
            if is_first and not self._budget.may_get_more:
                self._context.begin_no_more(Problem.of(self._budget.refusal(job.role, cost)))
            return False
        return not job.requests or (
            job.requests < batches.MOST_REQUESTS
            and self._file.tell() + size <= batches.MOST_BYTES
            and job.tokens + tokens <= (self._context.ledger.attempt.most_tokens or math.inf)
        )


def _missing(
    buffer: ShardBuffer, shard: int, attempt: BatchAttempt
) -> list[tuple[Transcript, Request]]:
    if attempt.fruitless.get(shard, 0) >= MOST_EMPTY_JOBS:
        return []
    return [(each, request) for each in buffer.unanswered() if (request := each.next_request())]


async def advance_batch(services: Services, ref: RunRef) -> Step:
    async with services.lock(ref["uid"], "batch"):
        run = await services.store.runs.get(ref["run_id"])
        if run is None or not run.is_at(ref):
            return {"state": "stop"}
        cancelling = run.problem == transitions.CANCELLED
        if run.status != "running" and not cancelling:
            return {"state": "stop"}
        context = Context(services, run, LedgerFile(services.store.blobs, run))
        ledger = await context.file.read()
        if ledger.attempt.number != run.attempt:
            ledger.attempt = BatchAttempt(number=run.attempt)
        try:
            with needing_temporary_files():
                outcome = await _Advance(context, cancelling).run()
        except KoevalError as error:
            outcome = Problem.of(error)
        except OvertakenError:
            return {"state": "more", "wait": services.settings.batch_poll_seconds}
        if isinstance(outcome, Problem):
            await services.store.runs.change(run.run_id, transitions.stop, ref, outcome)
            return {"state": "stop"}
        return outcome


class _Advance:
    def __init__(self, context: Context, cancelling: bool) -> None:
        self._context, self._cancelling = context, cancelling
        self._poll_seconds = context.services.settings.batch_poll_seconds
        self._ends_at = time.monotonic() + context.services.settings.shard_seconds
        self._role: Role = "model"

    async def run(self) -> Step | Problem:
        context, attempt = self._context, self._context.ledger.attempt
        follows = any(job.stage == "submitted" for job in context.ledger.jobs)
        attempt.has_followed_a_job |= follows
        try:
            await self._move_jobs()
            attempt.faults = 0 if follows else attempt.faults
        except BatchError as error:
            attempt.faults += 1
            most = _MOST_FAULTS if attempt.has_followed_a_job else _MOST_FAULTS_AT_FIRST
            if attempt.faults >= most or error.fault.kind == "fatal":
                await context.file.save()
                return context.problem(error.fault, self._role)
        await context.file.save()
        store = context.services.store
        await BatchBudget(store, context.run, context.ledger, self._poll_seconds).settle()
        assert context.run.plan
        if not context.ledger.followed:
            if self._cancelling:
                return {"state": "stop"}
            if len(attempt.settled) == context.run.plan.shards:
                return {"state": "done"}
            if attempt.problem:
                return attempt.problem
        return {"state": "more", "wait": self._poll_seconds}

    async def _move_jobs(self) -> None:
        context, ledger = self._context, self._context.ledger
        for job in ledger.followed:
            if time.monotonic() < self._ends_at:
                self._role = job.role
                await JobDriver(context, job).advance(self._cancelling)
        while self._may_begin:
            with tempfile.TemporaryFile() as file:
                if (planned := await Planner(context, file).plan()) is None:
                    return
                self._role, driver = planned.role, JobDriver(context, planned)
                await driver.upload(file)
            await driver.advance(cancelling=False)

    @property
    def _may_begin(self) -> bool:
        ledger = self._context.ledger
        # Once the queue has been full, our own jobs would keep each other out.
        most = 1 if ledger.attempt.most_tokens else _MOST_OPEN_JOBS
        return (
            not (self._cancelling or ledger.attempt.problem)
            and len(ledger.jobs) < most
            and time.time() >= ledger.attempt.not_before
            and time.monotonic() < self._ends_at
        )

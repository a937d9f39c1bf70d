"""Takes one job through its stages. A crash or a second copy may come between any two lines."""

import time
from typing import IO

from koeval.errors import SettingsError
from koeval.models.batches import QUEUE_FULL, BatchError
from koeval.models.faults import Fault
from koeval.phrases import say
from koeval.runs.batch.context import Context
from koeval.runs.batch.results import collect
from koeval.storage.ledger import Job, OvertakenError, Stage
from koeval.storage.records import Problem

# In polls: how long another copy's call may still be on its way, or its effect not yet listed.
_GRACE_POLLS = 5
_MOST_SHORT_READS = 5
_MOST_SECONDS_FULL = 48 * 3600
_POLLS_AFTER_FULL = 2
# A queue that refuses less than this is full of other jobs, and smaller ones would not help.
_FEWEST_TOKENS = 20_000
# After a job that was let in. The queue may have been full of others' jobs.
_GROWTH = 1.5
_RESULTS_GONE = Problem(
    code="batch_results_gone",
    cause=say("batch.service_did_not", "The service did not give all the results of a batch job."),
    remedy=say(
        "batch.check_key_same",
        "Check that the key is of the same account. Resuming looks for them once more, and then "
        "asks those questions again, and pays for them again.",
    ),
)
_STAYS_FULL = Problem(
    code="quota",
    cause=say("batch.batch_queue_full_two", "The batch queue has been full for two days."),
    remedy=say(
        "batch.raise_deployment",
        "Raise the deployment's quota of enqueued tokens, or wait for its other jobs.",
    ),
)


class JobDriver:
    def __init__(self, context: Context, job: Job) -> None:
        self._context, self._job = context, job
        self._service = context.service(job.role)
        self._poll_seconds = context.services.settings.batch_poll_seconds

    async def upload(self, content: IO[bytes]) -> None:
        job = self._job
        self._context.ledger.jobs.append(job)
        await self._reach("uploading")
        try:
            job.file_id = await self._service.upload(job.name, content)
        except BatchError:
            # The call is over, so nothing need wait for it.
            job.since = 0
            raise
        try:
            await self._reach("uploaded")
        except OvertakenError:
            await self._service.delete(job.file_id)
            raise

    async def advance(self, cancelling: bool) -> None:
        """As far as it can go without waiting."""
        job = self._job
        if job.stage == "uploading" and (cancelling or self._is_overdue):
            job.result_ids = await self._service.files_named(job.name)
            await self._reach("done")
        if job.stage == "uploaded":
            # Its room under the cap was reserved at its price, so at another it is planned anew.
            run = self._context.run
            is_repriced = (job.price or run.prices.get(job.role)) != run.price_now(job.role)
            await (self._reach("done") if cancelling or is_repriced else self._create())
        elif job.stage == "creating":
            await self._find()
        if job.stage == "submitted":
            await self._follow(cancelling)
        if job.stage == "done":
            await self._delete_files()
            self._context.ledger.jobs.remove(job)
            await self._context.file.save()

    async def _delete_files(self) -> None:
        # The rows, and the note that they are all there, must outlast the only other copy.
        await self._context.services.store.blobs.make_durable()
        for file_id in filter(None, (self._job.file_id, *self._job.result_ids)):
            try:
                await self._service.delete(file_id)
            except BatchError as error:
                # A file that may not be deleted is left to expire.
                if error.fault.kind != "fatal":
                    raise

    async def _create(self) -> None:
        job, context = self._job, self._context
        assert job.file_id
        try:
            if not await self._service.is_ready(job.file_id):
                return
            await self._reach("creating")
            await context.services.store.blobs.make_durable()
            job.job_id = await self._service.create(job.file_id)
        except BatchError as error:
            if error.fault.kind == "transient":
                raise
            # The service said no, so there is no job.
            self._note_refusal(error.fault)
            await self._reach("done")
        else:
            await self._reach("submitted")

    async def _find(self) -> None:
        """A call to create the job was cut off. It is never repeated with the same file."""
        job = self._job
        assert job.file_id
        job.job_id = await self._service.job_with_file(job.file_id)
        if not job.job_id and self._is_overdue:
            self._check_host()
            # With its file gone, a call that is still on its way can no longer start a job.
            await self._service.delete(job.file_id)
            job.job_id = await self._service.job_with_file(job.file_id)
            await self._reach("submitted" if job.job_id else "done")
        elif job.job_id:
            await self._reach("submitted")

    async def _follow(self, cancelling: bool) -> None:
        job, context = self._job, self._context
        assert job.job_id
        remote = await self._service.job(job.job_id)
        if remote and not remote.has_ended:
            if cancelling and not remote.is_cancelling:
                await self._service.cancel(job.job_id)
            return
        if not (remote and await collect(context, job, remote)):
            await self._note_missing(cancelling)
            return
        if remote.fault:
            self._note_refusal(remote.fault)
        else:
            attempt = context.ledger.attempt
            attempt.full_since, attempt.not_before = None, 0
            attempt.most_tokens = attempt.most_tokens and int(attempt.most_tokens * _GROWTH)
        job.result_ids = remote.file_ids
        await self._reach("done")

    async def _note_missing(self, cancelling: bool) -> None:
        """Only the user's `resume` gives up what was paid for, and even that deletes none of it."""
        job, ledger = self._job, self._context.ledger
        self._check_host()
        looks = ledger.attempt.short_reads[job.name] = (
            ledger.attempt.short_reads.get(job.name, 0) + 1
        )
        if looks < _MOST_SHORT_READS:
            return
        if job.is_reported_missing and not cancelling:
            ledger.lost_cost += job.worst_cost
            await self._reach("done")
            return
        ledger.attempt.set_aside.add(job.name)
        if not cancelling:
            job.is_reported_missing = True
            ledger.attempt.problem = _RESULTS_GONE

    def _check_host(self) -> None:
        if (host := self._context.host(self._job.role)) != self._job.host:
            raise SettingsError(
                say(
                    "batch.batch_job_sent",
                    "A batch job was sent to {host}, and the settings now name {other}.",
                    host=self._job.host,
                    other=host,
                ),
                say(
                    "batch.set_endpoint_back",
                    "Set the endpoint back, so that the job can be collected.",
                ),
            )

    def _note_refusal(self, fault: Fault) -> None:
        context, attempt, now = self._context, self._context.ledger.attempt, time.time()
        if fault.kind != "throttled":
            context.begin_no_more(context.problem(fault, self._job.role))
            return
        attempt.full_since = attempt.full_since or now
        full_for = now - attempt.full_since
        # The longer it has been full, the less often it is tried.
        attempt.not_before = now + max(_POLLS_AFTER_FULL * self._poll_seconds, full_for / 4)
        if full_for > _MOST_SECONDS_FULL:
            context.begin_no_more(_STAYS_FULL)
        if fault.code == QUEUE_FULL and len(context.ledger.jobs) == 1:
            attempt.most_tokens = max(self._job.tokens // 2, _FEWEST_TOKENS)

    @property
    def _is_overdue(self) -> bool:
        return time.time() > self._job.since + _GRACE_POLLS * self._poll_seconds

    async def _reach(self, stage: Stage) -> None:
        self._job.stage, self._job.since = stage, time.time()
        await self._context.file.save()

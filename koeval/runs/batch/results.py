"""Stores an ended job's results as ordinary rows. Doing it twice changes nothing."""

import asyncio
import os
import tempfile
from typing import IO

from koeval.models.batches import BatchService, RemoteJob
from koeval.models.faults import Fault
from koeval.models.retry import parameters_for
from koeval.replies import Reply
from koeval.runs import transitions
from koeval.runs.batch.context import Context, request_id
from koeval.runs.buffer import ShardBuffer
from koeval.runs.transcript import Request, Transcript
from koeval.storage.ledger import Job

Result = tuple[Transcript, Request, Reply | Fault]


async def collect(context: Context, job: Job, remote: RemoteJob) -> bool:
    """False if replies that the job has billed are not in its files."""
    service = context.service(job.role)
    with tempfile.TemporaryFile() as file:
        output = await _append(service, remote.output_id, file)
        errors = await _append(service, remote.errors_id, file)
        lines = (errors or {}) | (output or {})
        collector = _Collector(
            context, job, file, lines, any_answered=bool(output and remote.completed != 0)
        )
        empty_shards = [shard for shard in job.shards if not await collector.store(shard)]
    if remote.completed is not None:
        is_whole = len(output or {}) >= remote.completed
    elif remote.is_complete:
        is_whole = len(lines) >= job.requests
    else:
        is_whole = output is not None or remote.fault is not None
    if not is_whole:
        return False
    context.ledger.lost_cost += collector.lost_cost
    for shard in empty_shards if remote.fault is None else ():
        counts = context.ledger.attempt.fruitless
        counts[shard] = counts.get(shard, 0) + 1
    return True


async def _append(
    service: BatchService, file_id: str | None, file: IO[bytes]
) -> dict[str, int] | None:
    """Where each of its lines now begins in `file`, or None if the service does not have it."""
    start = file.seek(0, os.SEEK_END)
    if file_id and not await service.download(file_id, file):
        return None
    return await asyncio.to_thread(lambda: dict(service.index(file, start)))


class _Collector:
    def __init__(
        self, context: Context, job: Job, file: IO[bytes], lines: dict[str, int], any_answered: bool
    ) -> None:
        self._context, self._job, self._file, self._lines = context, job, file, lines
        # Of the run. None until it has been looked up.
        self._any_answered: bool | None = any_answered or None
        self.lost_cost = 0.0

    async def store(self, shard: int) -> bool:
        """Whether the job brought the shard any further."""
        context, job = self._context, self._job
        buffer = await ShardBuffer.open(context.services.store, context.run, shard)
        results = await asyncio.to_thread(self._results, shard, buffer)
        # Marked as begun before any reply is stored, so that none is overlooked later.
        await buffer.save()
        is_further, price = False, job.price or context.run.prices.get(job.role)
        for transcript, request, result in results:
            if isinstance(result, Fault) and await self._adapt(result):
                is_further = True
                continue
            if isinstance(result, Fault) and await self._blames_the_run(result):
                context.begin_no_more(context.problem(result, job.role))
                continue
            if isinstance(result, Fault) and result.billed and price:
                self.lost_cost += price.worst_case(request.prompt, job.parameters)
            await buffer.record(transcript, request, result, price)
            is_further |= transcript.entries[request.step].reply.ending != "failed"
        await buffer.save()
        await buffer.save_results()
        return is_further

    def _results(self, shard: int, buffer: ShardBuffer) -> list[Result]:
        service, results = self._context.service(self._job.role), []
        for transcript in buffer.unanswered():
            request = transcript.next_request()
            if request and (name := request_id(shard, transcript, request)) in self._lines:
                self._file.seek(self._lines[name])
                sent = parameters_for(request.prompt, self._job.parameters)
                result = service.result(self._file.readline(), request.prompt, sent)
                results.append((transcript, request, result))
        return results

    async def _adapt(self, fault: Fault) -> bool:
        """A refused line is not billed, and goes again without the parameter."""
        context, role = self._context, self._job.role
        if fault.kind != "unsupported" or fault.parameter not in self._job.parameters:
            return False
        if fault.parameter in context.run.protocol.parameters_of(role):
            details = context.run.ref, fault.parameter, role
            change = context.services.store.runs.change
            await change(context.run.run_id, transitions.drop_parameter, *details)
            transitions.drop_parameter(context.run, *details)
        return True

    async def _blames_the_run(self, fault: Fault) -> bool:
        """With no preflight, a wrong option shows as every line of the first job refused."""
        if fault.kind not in ("rejected", "unsupported"):
            return fault.kind == "fatal"
        if self._any_answered is None:
            progress = await self._context.services.store.runs.progress(self._context.run)
            self._any_answered = any(shard.answered for shard in progress)
        return not self._any_answered

"""A shard in memory: its items, their replies so far, and those that are not stored yet."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Self

from koeval.analysis.summary import summarise
from koeval.benchmarks import task_for
from koeval.config.prices import Price
from koeval.errors import SettingsError
from koeval.models.faults import Fault
from koeval.replies import Reply, Role
from koeval.runs import transitions
from koeval.runs.transcript import Request, Transcript, fitted_cap, reply_and_retry_cap
from koeval.storage import shard_results
from koeval.storage.account import retry_storage
from koeval.storage.entries import Item, StoredReply, entry_key, item_and_step, role_of
from koeval.storage.records import Run, ShardProgress
from koeval.storage.shard_results import ShardMerger
from koeval.storage.store import Store

# A write that takes longer shows that storage is down.
_STUCK_SECONDS = 2
# In characters. Reading an answer from a longer one would hold up the requests in flight.
_LONG_REPLY = 2000
# For plugins. One that hangs must not take the threads that store replies.
_WAITING = ThreadPoolExecutor(4)


class ShardBuffer:
    def __init__(self, store: Store, run: Run, shard: int, items: list[Item]) -> None:
        self._store = store
        self._table = store.answers(run.uid)
        self._run = run
        self._shard = shard
        self._task = task = task_for(run.protocol)
        self._transcripts = [Transcript(n, item, task, run) for n, item in enumerate(items)]
        self._unsaved: dict[int, StoredReply] = {}
        # Whether another copy of the activity stored some replies first.
        self._overtaken = False
        self._noted: ShardProgress | None = None
        self._cost = 0.0
        self._longest_reply = 0
        self._saving = asyncio.Lock()
        self._saving_since = 0.0

    @classmethod
    async def open(cls, store: Store, run: Run, shard: int, begun: bool = True) -> Self:
        buffer = cls(store, run, shard, await store.snapshots.shard(run, shard))
        # A query costs Azurite a pass over the whole table, so an untouched shard makes none.
        stored = await buffer._table.read(shard) if begun else {}
        for key in sorted(stored):
            number, step = item_and_step(key)
            buffer._add(buffer._transcripts[number], step, stored[key])
        for transcript in buffer._transcripts:
            if transcript.score is None and (transcript.entries or transcript.item.given):
                await buffer._score_if_complete(transcript)
        return buffer

    def unanswered(self) -> list[Transcript]:
        """Those that are worth asking now. Those that have failed before come last."""
        left = (each for each in self._transcripts if not (each.score or each.is_given_up))
        return sorted(left, key=lambda transcript: transcript.outcome == "failed")

    async def record(
        self,
        transcript: Transcript,
        request: Request,
        result: Reply | Fault,
        price: Price | None = None,
    ) -> None:
        """`price` is a batch job's, which may be from before a resume."""
        key = entry_key(transcript.number, request.step)
        run, cap = self._run, request.prompt.max_tokens
        reply, retry_cap = reply_and_retry_cap(run, request.role, result, cap, request.retries)
        entry = self._unsaved[key] = StoredReply(
            run.with_extra_cost(request.role, reply, price),
            request.prompt.messages if request.step else None,
            retry_cap=retry_cap,
            attempt=run.attempt if request.role == "judge" or run.caller else 0,
            is_rejected=isinstance(result, Fault) and result.kind == "rejected",
            scorer=request.prompt.scorer,
        )
        self._add(transcript, request.step, entry)
        if cap and request.retries and reply.ending == "stop":
            await self._raise_cap(request.role, cap)
        await self._score_if_complete(transcript)
        # A slow scorer may finish after the reply was stored, since that must not wait for it.
        if transcript.score and key in self._unsaved:
            version = self._task.stamp
            self._unsaved[key] = replace(entry, score=transcript.score, scorer_version=version)

    async def stored(self, transcript: Transcript, request: Request) -> None:
        """Waits until a reply is stored. The next step must build on the reply that stands."""
        async with self._saving:
            if entry_key(transcript.number, request.step) in self._unsaved:
                await self._write_replies()
        if transcript.score is None:
            await self._score_if_complete(transcript)

    async def storage_keeping_up(self) -> None:
        """Waits while a write is stuck: a reply that cannot be stored is not worth buying."""
        if self._saving.locked() and time.monotonic() - self._saving_since > _STUCK_SECONDS:
            async with self._saving:
                pass

    async def save(self, limited_by: str | None = None) -> None:
        async with self._saving:
            await self._write_replies()
            await self._write_progress(limited_by)

    async def save_results(self) -> None:
        """Once every item is scored, so that `aggregate` need not read the rows."""
        if not self._is_scored:
            return
        whole = await self.open(self._store, self._run, self._shard) if self._overtaken else self
        if whole._is_scored:
            content, version = await asyncio.to_thread(whole.results), self._task.stamp
            await retry_storage(lambda: self._table.put_results(self._shard, version, content))

    def results(self) -> bytes:
        ordered = sorted(self._transcripts, key=lambda transcript: transcript.item.position)
        answers = [(transcript.item.position, transcript.answer()) for transcript in ordered]
        summary = summarise(self._run, (answer for _, answer in answers))
        summary.changed = sum(
            transcript.item.earlier_outcome not in (None, answer.outcome)
            for transcript, (_, answer) in zip(ordered, answers, strict=True)
        )
        return shard_results.encode(summary, answers)

    def adopt_caps(self, stored: Run) -> None:
        """Those that other shards have found to fit."""
        for role in stored.default_caps:
            transitions.raise_cap(self._run, self._run.ref, role, fitted_cap(stored, role) or 0)

    async def _raise_cap(self, role: Role, cap: int) -> None:
        run, details = self._run, (self._run.ref, role, cap)
        if transitions.raise_cap(run, *details):
            await retry_storage(
                lambda: self._store.runs.change(run.run_id, transitions.raise_cap, *details)
            )

    @property
    def _is_scored(self) -> bool:
        return all(transcript.score for transcript in self._transcripts)

    def _add(self, transcript: Transcript, step: int, entry: StoredReply) -> None:
        transcript.add(step, entry)
        role = role_of(step)
        if price := self._run.prices.get(role):
            self._cost += price.of_reply(entry.reply) + entry.reply.extra_cost
        if role == "model":
            self._longest_reply = max(self._longest_reply, entry.reply.output_tokens or 0)

    async def _score_if_complete(self, transcript: Transcript) -> None:
        if transcript.next_request() is None:
            compute = transcript.compute_score
            is_slow = self._task.scorer.is_slow or any(
                len(entry.reply.text) > _LONG_REPLY for entry in transcript.entries.values()
            )
            if self._task.calls_plugins:
                transcript.score = await asyncio.wrap_future(_WAITING.submit(compute))
            else:
                transcript.score = await asyncio.to_thread(compute) if is_slow else compute()

    async def _write_replies(self) -> None:
        self._saving_since, batch = time.monotonic(), dict(self._unsaved)
        questions = {
            key: self._transcripts[item_and_step(key)[0]].item.question.id for key in batch
        }
        if not await retry_storage(lambda: self._table.add(self._shard, batch, questions)):
            self._overtaken = True
            await self._adopt_stored([key for key, entry in batch.items() if not entry.score])
        for key in batch:
            del self._unsaved[key]
        # A baseline's replies cost nothing to ask again.
        if batch and not all(name.startswith("baseline:") for name in self._run.models.values()):
            # A full disk stops the run by itself, and the replies in flight must still be stored.
            with contextlib.suppress(SettingsError):
                await self._store.blobs.make_durable()

    async def _adopt_stored(self, keys: list[int]) -> None:
        stored = await retry_storage(lambda: self._table.read(self._shard)) if keys else {}
        for key in keys:
            number, step = item_and_step(key)
            if self._transcripts[number].entries[step].reply != stored[key].reply:
                self._transcripts[number].add(step, stored[key])

    async def _write_progress(self, limited_by: str | None) -> None:
        # What arrived during the write is not stored yet, so it is not progress yet.
        unsaved = {item_and_step(key)[0] for key in self._unsaved}
        outcomes = (each.outcome for each in self._transcripts if each.number not in unsaved)
        progress = ShardProgress(
            shard=self._shard,
            size=len(self._transcripts),
            outcomes=Counter(filter(None, outcomes)),
            cost=self._cost,
            longest_reply=self._longest_reply,
            limited_by=limited_by,
        )
        if progress != self._noted:
            await retry_storage(lambda: self._store.runs.note_progress(self._run, progress))
            self._noted = progress


@contextlib.asynccontextmanager
async def merged_results(store: Store, run: Run, shards: int) -> AsyncIterator[ShardMerger]:
    """Of the first `shards`. One that has left no results is scored from its rows."""
    table, version = store.answers(run.uid), task_for(run.protocol).stamp
    begun = {each.shard for each in await store.runs.progress(run)}
    with ShardMerger() as merger:
        for shard in range(shards):
            content = await table.find_results(shard, version) if shard in begun else None
            if content is None:
                buffer = await ShardBuffer.open(store, run, shard, shard in begun)
                content = await asyncio.to_thread(buffer.results)
            merger.add(content)
        yield merger

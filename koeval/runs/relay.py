"""Asks a user's Python function, by way of storage, in the process that has it."""

import asyncio
import uuid
from collections import Counter
from collections.abc import Mapping
from typing import Any

from koeval.config.settings import Settings
from koeval.errors import KoevalError
from koeval.models.calls import Call, Returned
from koeval.models.faults import Fault
from koeval.models.model import Attempt
from koeval.models.pacing.pacer import Pacer
from koeval.models.pacing.presence import MOST_CONCURRENCY
from koeval.models.providers.function import AbsentFunction
from koeval.models.retry import Asker, Permit
from koeval.models.wires.token_counts import with_estimates
from koeval.phrases import say
from koeval.replies import Prompt
from koeval.storage.account import STORAGE_ERRORS
from koeval.storage.mailboxes import Mailbox
from koeval.storage.records import Run

# Calls wait in the caller, so that a quick function does not wait for storage. A shard cannot end
# before they return, so a slow one gets only a few.
_FEWEST_AHEAD, _MOST_AHEAD, _SECONDS_AHEAD = 8, 250, 10
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.02, 0.5
_SILENT_SECONDS = 30
MEND_IT = say("function.mend", "Mend the function.")
_GONE = Fault(
    "fatal",
    say("function.gone", "The Python program that has it has ended, or cannot reach the app"),
    code="caller_gone",
    remedy=say("function.resume", "Resume the run from Python, with the function."),
)


class Relay:
    """All that this process asks of one caller."""

    def __init__(self, mailbox: Mailbox, outage_seconds: float) -> None:
        self._mailbox = mailbox
        self._patience = min(_SILENT_SECONDS, outage_seconds)
        self._waiting: dict[str, tuple[Call, asyncio.Future[Returned | Fault]]] = {}
        # As they stand in storage.
        self._posted: dict[str, Call | None] = {}
        self._polling: asyncio.Task[None] | None = None
        # By model: its calls that are open, and how many its pace allows.
        self._open: Counter[str] = Counter()
        self._ahead: Counter[str] = Counter()
        self._changed = asyncio.Event()

    async def room(self, model: str, fewest: int) -> None:
        while self._open[model] >= max(fewest, self._ahead[model]):
            self._changed.clear()
            await self._changed.wait()

    async def ask(self, call: Call) -> Returned | Fault:
        id_, result = uuid.uuid4().hex, asyncio.get_running_loop().create_future()
        self._waiting[id_] = call, result
        self._open[call.model] += 1
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll())
        try:
            found: Returned | Fault = await result
        finally:
            del self._waiting[id_]
            self._open[call.model] -= 1
            self._changed.set()
        if isinstance(found, Returned) and (latency := found.reply.latency) is not None:
            ahead = self._ahead[call.model]
            is_quick = latency * ahead < _SECONDS_AHEAD
            self._ahead[call.model] = min(ahead + 4, _MOST_AHEAD) if is_quick else ahead * 3 // 4
        return found

    async def _poll(self) -> None:
        # Only pauses count as silence: while this process is held up, the caller may be too.
        beat, silence, pause = 0, 0.0, _SHORTEST_PAUSE
        while self._waiting or self._posted:
            await asyncio.sleep(pause)
            silence, pause = silence + pause, min(1.3 * pause, _LONGEST_PAUSE)
            try:
                taken = await self._mailbox.taken_calls()
                if taken.beat > beat:
                    beat, silence = taken.beat, 0
                # A caller that leaves removes its beat.
                elif (beat and not taken.beat) or silence > self._patience:
                    self._settle(dict.fromkeys(self._waiting, _GONE))
                if self._settle({id_: each for id_, each in taken.calls.items() if each}):
                    # So that the requests which follow those replies go out with this write.
                    await asyncio.sleep(_SHORTEST_PAUSE)
                wanted = {
                    id_: None if id_ in taken.calls else call
                    for id_, (call, _) in self._waiting.items()
                }
                if wanted != self._posted:
                    ended = self._posted.keys() - wanted.keys()
                    await self._mailbox.change_open(wanted, ended)
                    self._posted, pause = wanted, _SHORTEST_PAUSE
            except STORAGE_ERRORS:
                # The caller cannot write either.
                silence = 0
            except KoevalError as error:
                fault = Fault("fatal", error.cause, code=error.code, remedy=error.remedy)
                self._settle(dict.fromkeys(self._waiting, fault))

    def _settle(self, results: Mapping[str, Returned | Fault]) -> bool:
        ids = [
            id_ for id_, (_, each) in self._waiting.items() if id_ in results and not each.done()
        ]
        for id_ in ids:
            self._waiting[id_][1].set_result(results[id_])
        return bool(ids)


class FunctionAsker(Asker):
    """Its requests queue on purpose, and the relay notices a dead caller, so nothing times out."""

    def __init__(self, run: Run, relay: Relay, pacer: Pacer, settings: Settings) -> None:
        self._relay = relay
        # The caller itself keeps to the run's concurrency.
        self._fewest_ahead = max(_FEWEST_AHEAD, 2 * (run.limits.concurrency or 0))
        ahead = {"concurrency": min(max(_MOST_AHEAD, self._fewest_ahead), MOST_CONCURRENCY)}
        super().__init__(
            label=run.model,
            model=AbsentFunction(run.model),
            pacer=pacer,
            ceilings=run.limits.model_copy(update=ahead),
            settings=settings,
            parameters={},
            on_adapted=lambda _: asyncio.sleep(0),
            on_queueing=lambda: asyncio.sleep(0),
            run=run.uid,
        )

    async def admit(self, prompt: Prompt) -> Permit:
        await self._relay.room(self.label, self._fewest_ahead)
        return await super().admit(prompt)

    async def _within_timeout(self, prompt: Prompt, sent: dict[str, Any], timeouts: int) -> Attempt:
        result = await self._relay.ask(Call(model=self.label, prompt=prompt))
        if isinstance(result, Fault):
            return Attempt(result)
        reply = result.reply
        if result.is_fatal:
            return Attempt(Fault("fatal", reply.detail, code="function_failed", remedy=MEND_IT))
        # A failure is a reply too, and so is not tried again: the function may have side effects.
        return Attempt(with_estimates(reply, prompt, 0, reply.latency))

"""Calls the user's functions for the app's runs, during one call of the client.

A thread exchanges calls and replies with the app. A plain function that is called one at a time
runs in the user's own thread, where its connections were made and where an interrupt reaches it.
"""

import asyncio
import contextlib
import functools
import inspect
import queue
import secrets
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import count
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self, TypeVar

from koeval.client import functions
from koeval.client.functions import Function
from koeval.client.transport import Transport, route
from koeval.models.calls import Call, OpenCalls, Returned, TakenCalls
from koeval.models.pacing.presence import MOST_CONCURRENCY
from koeval.replies import Reply

if TYPE_CHECKING:
    from koeval.reports.status import RunStatus

T = TypeVar("T")
Calls = queue.SimpleQueue[tuple[str, Call]]

_ASYNC_CONCURRENCY = 4
# If a third of all cases failed, so many would come first in one run of 6,500.
_FIRST_FAILURES = 8
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.02, 0.5
_FLUSH_SECONDS = 10
_MOST_MESSAGE_CHARACTERS = 4 * functions.MOST_CHARACTERS


@dataclass
class _Served:
    function: Function
    version: str
    calls: Calls
    has_answered: bool = False
    failures: list[Reply] = field(default_factory=list)
    first_error: BaseException | None = None
    begun: int = 0

    @property
    def is_broken(self) -> bool:
        return not self.has_answered and len(self.failures) >= _FIRST_FAILURES


class Caller:
    def __init__(self, app: Transport) -> None:
        self.id = secrets.token_hex(16)
        self._app = app
        self._served: dict[str, _Served] = {}
        self._secrets = functions.known_secrets()
        # For the user's thread.
        self._own: Calls = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._lock = threading.Lock()
        self._taken: dict[str, Returned | None] = {}
        self._awaited: set[Future[Any]] = set()
        self._stopped, self._closed = threading.Event(), threading.Event()
        # What another thread has for the user's to raise.
        self._raised: BaseException | None = None
        self._exchanging = threading.Thread(target=self._keep_exchanging, daemon=True)

    def add(
        self,
        function: Function,
        concurrency: object,
        label: str | None = None,
        model: str | None = None,
    ) -> str:
        """Gives the model's name. A run that is resumed has its `model` already."""
        version = functions.name_of(function, label)
        name, _, checksum = version.partition("@")
        for number in count(1):
            unique = f"function:{name}{f'-{number}' * (number > 1)}@{checksum}"
            if unique not in self._served:
                break
            if self._served[unique].function == function:
                return unique
        usual = _ASYNC_CONCURRENCY if functions.is_async(function) else 1
        # The app checks the option.
        width = (
            min(int(concurrency), MOST_CONCURRENCY) if isinstance(concurrency, Integral) else usual
        )
        calls: Calls = queue.SimpleQueue() if width > 1 else self._own
        for _ in range(width if width > 1 else 0):
            self._threads.append(threading.Thread(target=self._work, args=[calls], daemon=True))
        model = model or unique
        # A resumed run reports a second version only if the code has changed.
        version = model.removeprefix("function:") if model.endswith(checksum) else version
        self._served[model] = _Served(function, version, calls)
        return model

    def __enter__(self) -> Self:
        for thread in (self._exchanging, *self._threads):
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._closed.set()
        for future in list(self._awaited):
            future.cancel()
        self._exchanging.join(_FLUSH_SECONDS)

    def serves(self, status: "RunStatus") -> bool:
        return status.model in self._served

    def note(self, statuses: Sequence["RunStatus"]) -> None:
        """A resumed run may have only its worst cases left."""
        for status in filter(self.serves, statuses):
            self._served[status.model].has_answered |= status.answered > 0

    def error_of(self, status: "RunStatus") -> BaseException | None:
        return self._served[status.model].first_error if self.serves(status) else None

    def serve(self, seconds: float) -> None:
        """In the user's thread, in place of a sleep."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            with contextlib.suppress(queue.Empty):
                self._call(*self._own.get(timeout=left))
        if self._raised and not self._stopped.is_set():
            raise self._raised

    def during(self, request: Callable[[], T]) -> T:
        """For a request that asks some cases before it is answered."""
        pool = ThreadPoolExecutor(1)
        result = pool.submit(request)
        # An interrupt must not wait for a request that waits for this thread.
        pool.shutdown(wait=False)
        while not result.done():
            self.serve(0.1)
        return result.result()

    def stop(self) -> None:
        """Begin no more calls, and wait until the app has the replies so far."""
        self._stopped.set()
        end = time.monotonic() + _FLUSH_SECONDS
        while any(list(self._taken.values())) and time.monotonic() < end:
            time.sleep(_SHORTEST_PAUSE)

    def _work(self, calls: Calls) -> None:
        while not self._stopped.is_set():
            try:
                self._call(*calls.get(timeout=_LONGEST_PAUSE))
            except queue.Empty:
                continue
            except BaseException as error:
                self._raised = error

    def _call(self, id_: str, call: Call) -> None:
        if self._stopped.is_set() or self._raised or id_ not in self._taken:
            return
        served = self._served[call.model]
        if served.is_broken:
            returned = Returned(reply=served.failures[0], is_fatal=True)
        else:
            returned = Returned(reply=self._reply(served, call))
        with self._lock:
            if id_ in self._taken:
                self._taken[id_] = returned

    def _reply(self, served: _Served, call: Call) -> Reply:
        with self._lock:
            served.begun = number = served.begun + 1
        question = functions.question_of(call.prompt)
        started = time.monotonic()
        try:
            result = served.function(question)
            if inspect.isawaitable(result):
                result = self._await(result)
            if isinstance(result, AsyncIterator):
                result = self._await(functions.joined_async(result))
            elif isinstance(result, Iterator):
                result = functions.joined(result)
            latency = time.monotonic() - started
            reply = functions.reply_of(result, call.prompt, self._secrets)
            reply = replace(reply, latency=latency, served_model=served.version)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            served.first_error = served.first_error or error
            reply = functions.failure(error, self._secrets)
        if reply.ending != "failed":
            served.has_answered = True
        # By when they began, since failures tend to return first.
        elif number <= _FIRST_FAILURES:
            served.failures.append(reply)
        return reply

    def _await(self, awaitable: Awaitable[object]) -> object:
        async def outcome() -> tuple[object, BaseException | None]:
            try:
                return await awaitable, None
            except BaseException as error:
                # An exit or an interrupt would end the loop.
                return None, error

        future = asyncio.run_coroutine_threadsafe(outcome(), _event_loop())
        self._awaited.add(future)
        result, error = future.result()
        self._awaited.discard(future)
        if error:
            raise error
        return result

    def _keep_exchanging(self) -> None:
        path, pause = route("callers", self.id), _SHORTEST_PAUSE
        try:
            for beat in count(1):
                if self._closed.wait(pause):
                    break
                sent = self._message(beat)
                body = sent.model_dump_json(exclude_defaults=True).encode()
                found = self._app.send("PUT", path, body=body, retry_seconds=600)
                has_news = self._take(OpenCalls.model_validate_json(found))
                pause = _SHORTEST_PAUSE if has_news else min(1.3 * pause, _LONGEST_PAUSE)
            self._app.send("DELETE", path)
        except Exception as error:
            self._raised = error

    def _message(self, beat: int) -> TakenCalls:
        with self._lock:
            message = TakenCalls(beat=beat, calls=self._taken)
        size = 0
        for id_, returned in message.calls.items():
            if size > _MOST_MESSAGE_CHARACTERS:
                message.calls[id_] = None
            size += len(str(returned))
        return message

    def _take(self, found: OpenCalls) -> bool:
        with self._lock:
            earlier, self._taken = self._taken, {id_: self._taken.get(id_) for id_ in found.calls}
        for id_, call in found.calls.items():
            if call and id_ not in earlier:
                self._served[call.model].calls.put((id_, call))
        return earlier.keys() != found.calls.keys()


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


_STARTING = threading.Lock()


def _event_loop() -> asyncio.AbstractEventLoop:
    """A notebook's is held up by the cell. This one lasts, as the connections made on it do."""
    with _STARTING:
        return _loop()

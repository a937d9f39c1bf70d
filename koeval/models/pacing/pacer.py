"""The queue in front of a deployment, shared by every run and shard in this process."""

import asyncio
import contextlib
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator

from koeval.models.model import Attempt
from koeval.models.pacing.governor import Governor
from koeval.models.pacing.presence import (
    POST_SECONDS,
    URGENT_POST_SECONDS,
    URGENT_POSTS,
    Ceilings,
    PresenceBoard,
)
from koeval.models.pacing.ticket import Ticket

# A new worker waits for its peers' next post, with half as long again for storage to answer.
_JOINING_SECONDS = 1.5 * POST_SECONDS
# A worker stays on the board between one activity and the next, so that it need not join again.
_LINGER_SECONDS = 2
# A worker whose queue is empty for a moment keeps its share of the pace.
_DEMAND_SECONDS = POST_SECONDS / 2
# The pace can change during a wait, so a wait is worked out again at least this often.
_RECHECK_SECONDS = POST_SECONDS / 2
_EPOCH = time.time() - time.monotonic()


def _steady_time() -> float:
    """Unix time, so that workers can compare it, but from a clock that never jumps."""
    return _EPOCH + time.monotonic()


class Pacer:
    def __init__(
        self,
        deployment: str,
        board: PresenceBoard,
        clock: Callable[[], float] = _steady_time,
        is_gentle: bool = False,
    ) -> None:
        self.now = clock
        self.governor = Governor(uuid.uuid4().hex, is_gentle)
        self._deployment = deployment
        self._board = board
        self._users: list[Ceilings] = []
        self._waiting: deque[tuple[int, asyncio.Future[Ticket]]] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self._exchanging: asyncio.Task[None] | None = None
        # One request is released in each turn of the event loop. A busy worker would otherwise
        # admit hundreds, and send them all into a rate limit before it reads the first refusal.
        self._has_released = False
        self._open_at = float("inf")
        self._wanted_at = self._served_at = 0.0

    @contextlib.contextmanager
    def serving(self, ceilings: Ceilings) -> Iterator[None]:
        """Hold `ceilings` for the whole deployment while inside."""
        self._users.append(ceilings)
        self.governor.ceilings = Ceilings.lowest(self._users)
        if self._exchanging is None or self._exchanging.done():
            self._wanted_at = self.now()
            self._exchanging = asyncio.create_task(self._keep_posting())
        try:
            yield
        finally:
            self._users.remove(ceilings)
            self._served_at = self.now()
            if self._users:
                self.governor.ceilings = Ceilings.lowest(self._users)

    async def admit(self, tokens: int) -> Ticket:
        """Wait for a turn. Every ticket must be handed back to `settle`."""
        turn: asyncio.Future[Ticket] = asyncio.get_running_loop().create_future()
        self._waiting.append((tokens, turn))
        self._release()
        try:
            return await turn
        except asyncio.CancelledError:
            if turn.done() and not turn.cancelled():
                self.settle(turn.result(), None)
            raise

    def settle(self, ticket: Ticket, attempt: Attempt | None, first_try: bool = False) -> None:
        self.governor.settle(ticket, attempt, first_try, self.now())
        self._release()

    async def close(self) -> None:
        if self._exchanging and not self._exchanging.done():
            self._exchanging.cancel()
            await asyncio.wait([self._exchanging])
            await self._exchange(serving=False)

    def _release(self) -> None:
        if self._timer:
            self._timer.cancel()
        while self._waiting:
            tokens, turn = self._waiting[0]
            if not turn.cancelled():
                if self._has_released:
                    return
                now = self._wanted_at = self.now()
                if wait := max(self._open_at - now, 0) or self.governor.wait(now):
                    loop = asyncio.get_running_loop()
                    self._timer = loop.call_later(min(wait, _RECHECK_SECONDS), self._release)
                    return
                turn.set_result(self.governor.send(tokens, now))
                self._has_released = True
                asyncio.get_running_loop().call_soon(self._next_turn)
            self._waiting.popleft()

    def _next_turn(self) -> None:
        self._has_released = False
        self._release()

    async def _keep_posting(self) -> None:
        while self._users:
            # A new worker gives its peers the time to notice it and lower their shares.
            has_peers = await self._exchange(serving=True)
            self._open_at = self.now() + (_JOINING_SECONDS if has_peers else 0)
            while self._users or self.now() - self._served_at < _LINGER_SECONDS:
                self._release()
                for _ in range(URGENT_POSTS):
                    await asyncio.sleep(URGENT_POST_SECONDS)
                    if self.governor.should_post_soon(self.now()):
                        break
                await self._exchange(serving=True)
            self._open_at = float("inf")
            await self._exchange(serving=False)

    async def _exchange(self, serving: bool) -> bool:
        now = self.now()
        has_demand = bool(self._waiting) or now - self._wanted_at < _DEMAND_SECONDS
        own = self.governor.presence(serving, has_demand, now)
        peers = await self._board.exchange(self._deployment, own)
        # While the board is down, the shares stay as they were.
        return peers is not None and self.governor.update_peers(peers, self.now())

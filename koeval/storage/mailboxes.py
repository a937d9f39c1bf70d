"""The two blobs through which the app's instances reach one caller of Python functions."""

from collections.abc import Collection, Mapping
from datetime import timedelta

from koeval.models.calls import Call, OpenCalls, TakenCalls
from koeval.storage.blobs import Blobs
from koeval.storage.records import now

_FOLDER = "callers/"
_ABANDONED_AFTER = timedelta(days=1)


class Mailbox:
    def __init__(self, blobs: Blobs, caller: str) -> None:
        self._blobs = blobs
        self._open, self._taken = (f"{_FOLDER}{caller}/{name}.json" for name in ("open", "taken"))

    async def open_calls(self) -> OpenCalls:
        return OpenCalls.model_validate_json(await self._blobs.find(self._open) or "{}")

    async def change_open(self, put: Mapping[str, Call | None], ended: Collection[str]) -> None:
        """By ETag, since each instance has calls of its own there."""
        while True:
            content, etag = await self._blobs.find_with_etag(self._open) or (b"{}", None)
            calls = {**OpenCalls.model_validate_json(content).calls, **put}
            left = OpenCalls(calls={id_: call for id_, call in calls.items() if id_ not in ended})
            if await self._blobs.swap(self._open, left.model_dump_json().encode(), etag):
                return

    async def taken_calls(self) -> TakenCalls:
        return TakenCalls.model_validate_json(await self._blobs.find(self._taken) or "{}")

    async def put_taken(self, taken: TakenCalls) -> None:
        content = taken.model_dump_json(exclude_defaults=True).encode()
        await self._blobs.put_replies(self._taken, content)

    async def remove(self) -> None:
        """Also those of callers that were killed."""
        for name in (self._open, self._taken):
            await self._blobs.delete(name)
        await self._blobs.delete_older(_FOLDER, now() - _ABANDONED_AFTER)

"""A run's replies: one table per run, one partition per shard, one row per request.

With a table of its own, a run is deleted in one call, and a late activity has nowhere to write.
Rows stay small: the longer replies of one write go into one blob, a pack, which their rows name.
"""

import asyncio
import contextlib
import dataclasses
import hashlib
import json
from collections.abc import AsyncIterator, Mapping
from typing import Any

from azure.data.tables import TableTransactionError
from azure.data.tables.aio import TableServiceClient
from pydantic import TypeAdapter

from koeval.phrases import say
from koeval.replies import Reply
from koeval.scores import Score
from koeval.storage import format1
from koeval.storage.account import create_if_missing
from koeval.storage.blobs import Blobs, DiskFullError
from koeval.storage.entries import StoredReply
from koeval.storage.formats import FORMAT, check_format
from koeval.storage.inserts import try_insert

Row = dict[str, Any]

TABLE_PREFIX = "koevalanswers"
_BATCH_ROWS = 100
# The most text in a row. Azurite keeps every row in memory, and all of them in one file.
_ROW_CHARACTERS = 400
# A failure has a key of its own, so it never stands in the way of the answer.
_FAILED = "-failed"
_DEFAULTS = dataclasses.asdict(Reply())
# A table has no lists, so these are stored as JSON.
_TUPLES = [name for name, default in _DEFAULTS.items() if default == ()]
_PLAIN_FIELDS = ("scorer_version", "retry_cap", "attempt", "is_rejected", "scorer")
_SCORE = TypeAdapter(Score)
_ENTRIES = TypeAdapter(dict[int, StoredReply])


class AnswerTable:
    def __init__(self, service: TableServiceClient, blobs: Blobs, uid: str) -> None:
        self._table = service.get_table_client(TABLE_PREFIX + uid)
        self._blobs = blobs
        self._folder = f"runs/{uid}/rows/"

    async def create(self) -> None:
        await create_if_missing(self._table.create_table())

    async def drop(self) -> None:
        # The table goes last: while it is there, an interrupted drop is found and repeated.
        await self._blobs.delete_all(self._folder)
        await self._table.delete_table()

    async def add(
        self, shard: int, entries: Mapping[int, StoredReply], question_ids: Mapping[int, str]
    ) -> bool:
        """Store entries by their keys. False if some had rows already: those stand."""
        fields = {key: _fields(entry) for key, entry in entries.items()}
        too_long = (key for key, each in fields.items() if _characters(each) > _ROW_CHARACTERS)
        if long := {key: entries[key] for key in too_long}:
            content = await asyncio.to_thread(_dump, long)
            pack = f"{shard}-{hashlib.sha256(content).hexdigest()[:32]}.json"
            await self._blobs.put_replies(self._folder + pack, content)
            fields |= {key: {"pack": pack} for key in long}
        rows = [
            _row(shard, key, entry, question_ids[key]) | fields[key]
            for key, entry in entries.items()
        ]
        return all([await self._submit(shard, batch) for batch in _batches(rows)])

    async def read(self, shard: int) -> dict[int, StoredReply]:
        """Each request's reply, or its last failure where it has no reply."""
        # Rows first: a fold writes its blob before it drops them.
        return await self._with_folded(shard, await self._query(shard))

    async def put_results(self, shard: int, scorer_version: int, content: bytes) -> None:
        # They can be made again from the rows, so they can be done without.
        with contextlib.suppress(DiskFullError):
            name = self._folder + _results(shard, scorer_version)
            await self._blobs.put(name, content, replace=False)

    async def find_results(self, shard: int, scorer_version: int) -> bytes | None:
        return await self._blobs.find(self._folder + _results(shard, scorer_version))

    async def shards_with_rows(self) -> AsyncIterator[int]:
        key = ""
        while True:
            later = self._table.query_entities(
                "PartitionKey gt @key", parameters={"key": key}, results_per_page=1
            )
            if (row := await anext(later, None)) is None:
                return
            key = row["PartitionKey"]
            yield int(key)

    async def fold(self, shard: int) -> int:
        """Replace a shard's rows and packs with one blob. Returns how many rows went.

        Nothing else may be writing to the shard.
        """
        rows = await self._query(shard)
        await self.absorb(shard, rows)
        for batch in _batches(rows):
            keys = ({name: row[name] for name in ("PartitionKey", "RowKey")} for row in batch)
            await self._table.submit_transaction([("delete", key) for key in keys])
        # By prefix, since a pack whose rows were all refused is named by none.
        await self._blobs.delete_all(f"{self._folder}{shard}-")
        return len(rows)

    async def absorb(self, shard: int, rows: list[Row]) -> None:
        """See that a blob holds what these rows do."""
        content = _dump(await self._with_folded(shard, rows))
        await self._blobs.put(self._folder + _folded(shard), content)

    async def _with_folded(self, shard: int, rows: list[Row]) -> dict[int, StoredReply]:
        folded = await self._blobs.find(self._folder + _folded(shard))
        entries = _ENTRIES.validate_json(folded or "{}")
        packs: dict[str, dict[int, StoredReply]] = {}
        for row in rows:
            check_format(row.get("format"), say("storage.answer", "An answer"))
            key = int(row["RowKey"].removesuffix(_FAILED))
            if key in entries and entries[key].reply.ending != "failed":
                continue
            if name := row.get("pack"):
                if name not in packs:
                    packs[name] = _ENTRIES.validate_json(await self._blobs.get(self._folder + name))
                entries[key] = packs[name][key]
            elif "blob" in row:
                entries[key] = format1.read_reply(await self._blobs.get(row["blob"]))
            else:
                entries[key] = _entry(row)
        return entries

    async def _query(self, shard: int, select: list[str] | None = None) -> list[Row]:
        rows = self._table.query_entities(
            "PartitionKey eq @key", parameters={"key": f"{shard:05d}"}, select=select
        )
        return [row async for row in rows]

    async def _submit(self, shard: int, rows: list[Row]) -> bool:
        only_answers = not any(row["RowKey"].endswith(_FAILED) for row in rows)
        if only_answers and await try_insert(self._table, rows):
            return True
        count = len(rows)
        while rows:
            try:
                await self._table.submit_transaction(
                    [
                        ("upsert" if row["RowKey"].endswith(_FAILED) else "create", row)
                        for row in rows
                    ]
                )
                break
            except TableTransactionError as error:
                if error.status_code != 409:
                    raise
                # The error names only the first conflict, so look up all of them at once.
                stored = {row["RowKey"] for row in await self._query(shard, ["RowKey"])}
                rest = [
                    row
                    for row in rows
                    if row["RowKey"] not in stored or row["RowKey"].endswith(_FAILED)
                ]
                if len(rest) == len(rows):
                    raise
                rows = rest
        return len(rows) == count


def _results(shard: int, scorer_version: int) -> str:
    """Those of an earlier format are not found, and so are made again from the rows."""
    return f"results-{shard}-v{scorer_version}-f{FORMAT}.jsonl.gz"


def _folded(shard: int) -> str:
    return f"folded-{shard}.json"


def _dump(entries: dict[int, StoredReply]) -> bytes:
    return _ENTRIES.dump_json(entries, exclude_defaults=True)


def _row(shard: int, key: int, entry: StoredReply, question_id: str) -> Row:
    return {
        "PartitionKey": f"{shard:05d}",
        "RowKey": f"{key:05d}{_FAILED if entry.reply.ending == 'failed' else ''}",
        "format": FORMAT,
        # Only for someone who looks at the table.
        "question": question_id[:_ROW_CHARACTERS],
    }


def _fields(entry: StoredReply) -> Row:
    # Defaults are left out: every property costs CPU on both sides.
    reply = entry.reply
    fields = {n: v for n, default in _DEFAULTS.items() if (v := getattr(reply, n)) != default}
    if "detail" in fields:
        # It may be a phrase, and the SDK takes no subclass of str.
        fields["detail"] = str.__str__(fields["detail"])
    fields |= {
        name: json.dumps(fields[name], ensure_ascii=False) for name in _TUPLES if name in fields
    }
    if entry.prompt:
        fields["prompt"] = json.dumps(entry.prompt, ensure_ascii=False)
    fields |= {name: value for name in _PLAIN_FIELDS if (value := getattr(entry, name))}
    if entry.score:
        fields["score"] = _SCORE.dump_json(entry.score, exclude_defaults=True).decode()
    return fields


def _entry(row: Row) -> StoredReply:
    fields = {name: row[name] for name in _DEFAULTS if name in row}
    fields |= {name: _as_tuples(json.loads(row[name])) for name in _TUPLES if name in row}
    score = _SCORE.validate_json(row["score"]) if "score" in row else None
    prompt = json.loads(row.get("prompt", "null"))
    return StoredReply(
        Reply(**fields), prompt, score, **{n: row[n] for n in _PLAIN_FIELDS if n in row}
    )


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value


def _characters(fields: Row) -> int:
    return sum(len(value) for value in fields.values() if isinstance(value, str))


def _batches(rows: list[Row]) -> list[list[Row]]:
    return [rows[at : at + _BATCH_ROWS] for at in range(0, len(rows), _BATCH_ROWS)]

"""A batch run's open jobs. Each step is noted here before the service hears of it."""

import uuid
from typing import Any, Literal

from pydantic import BaseModel, Field, model_validator

from koeval.config.prices import Price
from koeval.replies import Role
from koeval.storage.blobs import Blobs
from koeval.storage.records import Problem, Run

Stage = Literal[
    "uploading",  # its file may exist, and no job does
    "uploaded",
    "creating",  # a job may exist: the service has no idempotency key to tell by
    "submitted",
    "done",  # only its files are left
]


class Job(BaseModel):
    name: str = Field(default_factory=lambda: f"koeval-{uuid.uuid4().hex}.jsonl")
    role: Role
    # Where it was sent. No other host can tell that it does not exist.
    host: str
    # No other job asks anything of these until this one is done, so nothing is asked twice.
    shards: list[int] = []
    requests: int = 0
    tokens: int = 0
    worst_cost: float = 0
    # When it was sent. None stands for the run's first.
    price: Price | None = None
    parameters: dict[str, object] = {}
    stage: Stage = "uploading"
    # When it reached that stage.
    since: float = 0
    file_id: str | None = None
    job_id: str | None = None
    result_ids: list[str] = []
    # The run has stopped once because the job, or replies that it billed, could not be found.
    is_reported_missing: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_format_2(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return {"role": "judge" if fields.get("for_judge") else "model", **fields}


class BatchAttempt(BaseModel):
    """What `resume` forgets."""

    number: int = 0
    # Shards with nothing more to ask.
    settled: set[int] = set()
    # For each shard, the jobs that brought it nothing.
    fruitless: dict[int, int] = {}
    # No new job is begun. The run ends with this once the open ones are done.
    problem: Problem | None = None
    # For each job, the looks that did not find it or found fewer replies than it has billed.
    short_reads: dict[str, int] = {}
    # Jobs that this attempt no longer looks for.
    set_aside: set[str] = set()
    # The size of a job, once the queue has been full, and when it first and last was.
    most_tokens: int | None = None
    full_since: float | None = None
    not_before: float = 0
    # Steps that met a fault of the service since one last followed a job without any.
    faults: int = 0
    has_followed_a_job: bool = False


class Ledger(BaseModel):
    # Counts the saves, so that the cost cap's account can tell an older copy from a newer.
    revision: int = 0
    jobs: list[Job] = []
    # The worst case of requests that were billed and whose replies never came.
    lost_cost: float = 0
    attempt: BatchAttempt = Field(default_factory=BatchAttempt)

    @property
    def followed(self) -> list[Job]:
        return [job for job in self.jobs if job.name not in self.attempt.set_aside]


class OvertakenError(Exception):
    """Another copy of the activity changed the ledger first."""


class LedgerFile:
    """One activity's copy. Each save stands only if nothing else was saved since it was read."""

    ledger: Ledger

    def __init__(self, blobs: Blobs, run: Run) -> None:
        self._blobs = blobs
        self._name = f"{run.folder}batch.json"
        self._etag: str | None = None
        self._saved = b""

    async def read(self) -> Ledger:
        self._saved, self._etag = await self._blobs.find_with_etag(self._name) or (b"{}", None)
        self.ledger = Ledger.model_validate_json(self._saved)
        return self.ledger

    async def save(self) -> None:
        if self.ledger.model_dump_json().encode() != self._saved:
            self.ledger.revision += 1
            content = self.ledger.model_dump_json().encode()
            self._etag = await self._blobs.swap(self._name, content, self._etag)
            if self._etag is None:
                raise OvertakenError
            self._saved = content

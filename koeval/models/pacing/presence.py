"""What the workers that share a deployment tell each other."""

from collections.abc import Iterable, Sequence
from typing import Protocol, Self

from pydantic import BaseModel, Field

from koeval.models.faults import Unit
from koeval.models.pacing.quota import Quota
from koeval.models.pacing.ticket import Accepted

# Twice in the shortest window. Each post costs one write and one query of a table.
POST_SECONDS = 0.5
# Around a rate limit, when a peer that has not heard of it goes on drawing refusals.
URGENT_POSTS = 5
URGENT_POST_SECONDS = POST_SECONDS / URGENT_POSTS
MOST_CONCURRENCY = 2048


class Ceilings(BaseModel):
    """The user's ceilings for a deployment. Of those in force, the lowest holds for all."""

    concurrency: int | None = Field(
        None,
        ge=1,
        le=MOST_CONCURRENCY,
        description="Most requests in flight to the deployment. By default 512, or 8 to a service.",
    )
    rpm: float | None = Field(
        None, ge=1, le=1e7, description="Most requests a minute to the deployment."
    )
    tpm: float | None = Field(
        None, ge=100, le=1e10, description="Most tokens a minute: prompts plus max_tokens."
    )

    @classmethod
    def lowest(cls, several: Iterable["Ceilings"]) -> Self:
        rows = [ceilings.model_dump() for ceilings in several]
        return cls(
            **{
                name: min((row[name] for row in rows if row[name]), default=None)
                for name in Ceilings.model_fields
            }
        )


class Presence(BaseModel):
    worker: str
    at: float
    serving: bool
    # Whether it has requests waiting to go, and so needs a share of the pace.
    has_demand: bool
    # The most requests that it may have in flight until its next post.
    claim: int
    ceilings: Ceilings
    quotas: dict[Unit, Quota]
    paused_until: float
    # Whether it is waiting for a rate limit to end.
    throttled: bool
    # What the endpoint accepted from it in the windows that end at `accepted_at`.
    accepted: Accepted
    accepted_at: float


class PresenceBoard(Protocol):
    async def exchange(self, deployment: str, own: Presence) -> Sequence[Presence] | None:
        """Post a worker's presence, and then read the others'. None if that fails."""

"""What a wire format must do: send a prompt, and read the response."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterable, Mapping
from dataclasses import dataclass
from typing import Any

from koeval.models.auth import Auth
from koeval.models.base import Endpoint
from koeval.models.faults import Fault
from koeval.models.headers import overridden
from koeval.models.model import Parameters
from koeval.models.wires import chat_format, errors
from koeval.phrases import say
from koeval.replies import Prompt, Reply

CONNECT_SECONDS = 10
# Once decompressed. That is over a million Korean characters, even if each is escaped.
MOST_RESPONSE_BYTES = 8 * 2**20


@dataclass(frozen=True, slots=True)
class Exchange:
    status: int
    # Looked up by lower-case name.
    headers: Mapping[str, str]
    body: bytes


class ResponseTooLargeError(Exception):
    def __init__(self, status: int, limit: int) -> None:
        super().__init__(
            say(
                "model.http_body_over",
                "HTTP {status} with a body over the limit of {limit:.0f} MiB",
                status=status,
                limit=limit / 2**20,
            )
        )
        self.status = status


async def read_body(
    chunks: AsyncIterable[bytes], status: int, limit: int = MOST_RESPONSE_BYTES
) -> bytes:
    """Stops at the limit, so that the rest is neither received nor decompressed."""
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > limit:
            # The traceback would keep it alive.
            body.clear()
            raise ResponseTooLargeError(status, limit)
    return bytes(body)


class Wire(ABC):
    # Whether it can send a prompt with continuations.
    has_completions = False
    # Whether its replies can hold log-probabilities.
    has_logprobs = True
    # Whether it sends a prompt's tools, and the calls and results among its messages.
    has_tools = False

    def __init__(self, endpoint: Endpoint, auth: Auth) -> None:
        self.endpoint = endpoint
        self.auth = auth

    @abstractmethod
    async def send(self, prompt: Prompt, parameters: Parameters) -> Exchange:
        """Make one request, with no retry. Raise `ConnectionError` if no response comes.

        The body is read with `read_body`, which limits its size.
        """

    @abstractmethod
    async def close(self) -> None: ...

    async def signed(self, headers: Mapping[str, str] | None = None) -> dict[str, str]:
        """A request's headers, with the key or token and the endpoint's further headers."""
        return overridden({**await self.auth.headers(), **(headers or {})}, self.endpoint.headers)

    def read(self, document: Any) -> Reply | Fault | None:
        """The reply in a 200's JSON, or None if it holds none."""
        return chat_format.read_reply(document)

    def classify(self, response: errors.ErrorResponse) -> Reply | Fault:
        """What a response means in which `read` found no reply, or whose status is not 200."""
        return errors.classify(response, self.endpoint, self.auth.remedy)

    def translate(self, parameters: Parameters) -> dict[str, Any]:
        """A run's parameters, under the names that this format gives them."""
        return dict(parameters)

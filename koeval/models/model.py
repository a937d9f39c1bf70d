"""A model that can be asked: one request in, one classified result out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from koeval.config.options import token_cap
from koeval.models.faults import Fault
from koeval.replies import Prompt, Reply

Parameters = Mapping[str, Any]

# Kept among a run's parameters, so that every worker and every resume takes the same route.
API = "api"
_LEAST_OUTPUT_TOKENS = 16


@dataclass(frozen=True, slots=True)
class Attempt:
    result: Reply | Fault
    headers: Mapping[str, str] = field(default_factory=dict)
    # The JSON that a reply was read from, for `doctor`.
    document: Any = field(default=None, repr=False, compare=False)


class Model(Protocol):
    def translate(self, parameters: Parameters) -> dict[str, Any]: ...

    async def ask(self, prompt: Prompt, parameters: Parameters) -> Attempt: ...

    async def close(self) -> None: ...


# How a run's parameters change when the model refuses them.
# Only what koeval sends unasked is changed. Anything else that is refused stops the run.
def without(parameters: Parameters, refused: str) -> dict[str, Any]:
    """Equal to `parameters` if they have been adapted already, or cannot be."""
    if refused == API:
        return for_responses(parameters)
    rest = {name: value for name, value in parameters.items() if name != refused}
    if refused == "max_tokens" and refused in parameters:
        rest["max_completion_tokens"] = parameters[refused]
    return rest


def for_responses(parameters: Parameters) -> dict[str, Any]:
    too_low = 0 < token_cap(parameters) < _LEAST_OUTPUT_TOKENS
    caps = parameters.keys() & {"max_tokens", "max_completion_tokens"} if too_low else ()
    return {**parameters, **dict.fromkeys(caps, _LEAST_OUTPUT_TOKENS), API: "responses"}


def asks_for_responses(parameters: Parameters) -> bool:
    return parameters.get(API) == "responses"

"""A model behind a wire: times each request, keeps keys out of the result, and reads it."""

import asyncio
import json
import re
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import aiohttp

from koeval.config.network_faults import NetworkError, network_error
from koeval.config.options import token_cap
from koeval.errors import SettingsError
from koeval.models.auth import TokenError
from koeval.models.faults import Fault, FaultKind
from koeval.models.model import API, Attempt, Parameters
from koeval.models.secrets import Secret, hide_all, hide_echoes
from koeval.models.wires.base import Exchange, ResponseTooLargeError, Wire
from koeval.models.wires.chat_format import read_reply
from koeval.models.wires.completions_format import cannot_echo, read_likelihoods
from koeval.models.wires.errors import ErrorResponse
from koeval.models.wires.refusals import (
    LOGPROBS,
    no_logprobs,
    no_tools,
    refuses_tools,
    wants_logprobs,
)
from koeval.models.wires.token_counts import with_estimates
from koeval.phrases import edited, say
from koeval.replies import Prompt, Reply
from koeval.text import storable

# A larger body takes long enough to read that other requests would notice.
_LARGE_BODY_BYTES = 256 * 1024


class RemoteModel:
    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        self._endpoint_secrets = wire.endpoint.secrets
        # Parsed JSON can take 30 times its size, so large bodies are read one at a time.
        self._reading_large = asyncio.Lock()

    def translate(self, parameters: Parameters) -> dict[str, Any]:
        return self.wire.translate(parameters)

    async def ask(self, prompt: Prompt, parameters: Parameters) -> Attempt:
        if prompt.continuations and not self.wire.has_completions:
            return Attempt(
                cannot_echo(say("model.provider_no", "This provider has no completions route"))
            )
        if wants_logprobs(parameters) and not self.wire.has_logprobs:
            return Attempt(
                no_logprobs(
                    say(
                        "model.provider_format_no",
                        "This provider's format has no log-probabilities",
                    )
                )
            )
        if prompt.has_tools and not self.wire.has_tools:
            lack = say("model.no_tools", "This endpoint's format has no tool calls")
            return Attempt(no_tools(lack))
        started = time.monotonic()
        try:
            exchange = await self.wire.send(prompt, parameters)
        except ResponseTooLargeError as error:
            if error.status != 200:
                return Attempt(
                    self.wire.classify(ErrorResponse(error.status, {}, None, str(error)))
                )
            # Not a fault to retry: it was probably billed, and would be again.
            unread = Reply(ending="failed", detail=str(error))
            return Attempt(with_estimates(unread, prompt, token_cap(parameters), latency=None))
        except OSError as error:
            return Attempt(self._no_response(error))
        except NetworkError as error:
            return Attempt(_network_fault(error))
        except SettingsError as error:
            cause = self.clean(error.cause)
            return Attempt(Fault("fatal", cause, code="access", remedy=error.remedy))
        latency = time.monotonic() - started
        if len(exchange.body) < _LARGE_BODY_BYTES:
            return self.read(exchange, prompt, parameters, latency)
        async with self._reading_large:
            return await asyncio.to_thread(self.read, exchange, prompt, parameters, latency)

    def read(
        self, exchange: Exchange, prompt: Prompt, parameters: Parameters, latency: float | None
    ) -> Attempt:
        secrets = self._secrets()

        def without_echoes(text: str) -> str:
            return storable(hide_echoes(text, secrets, prompt))

        text = exchange.body.decode("utf-8-sig", "replace")
        document = _parse(text, without_echoes)
        result = self._reply_in(exchange.status, document, prompt)
        if isinstance(result, Reply):
            # Where the arguments came as an object, a key and its label were two texts until now.
            calls = (c | {"arguments": without_echoes(c["arguments"])} for c in result.tool_calls)
            result = replace(result, tool_calls=tuple(calls)) if result.tool_calls else result
            return Attempt(
                with_estimates(result, prompt, token_cap(parameters), latency),
                exchange.headers,
                document,
            )
        if result:
            return Attempt(replace(result, message=self.clean(result.message)))
        headers = {name.lower(): without_echoes(value) for name, value in exchange.headers.items()}
        text = (
            without_echoes(text) if document is None else json.dumps(document, ensure_ascii=False)
        )
        response = ErrorResponse(exchange.status, headers, document, text, parameters)
        is_about_tools = prompt.has_tools and refuses_tools(response.said)
        verdict = no_tools(response.message) if is_about_tools else self.wire.classify(response)
        if prompt.continuations and isinstance(verdict, Fault) and _rules_out_echo(verdict):
            verdict = cannot_echo(verdict.message)
        # Only now, since a secret such as `context` may be a word that the verdict rests on.
        if isinstance(verdict, Reply):
            return Attempt(replace(verdict, detail=self.clean(verdict.detail)), headers)
        return Attempt(replace(verdict, message=self.clean(verdict.message)), headers)

    def _no_response(self, error: OSError) -> Fault:
        endpoint = self.wire.endpoint
        # An error of Entra ID's is about another host, and has been explained already.
        is_explained = isinstance(error, TokenError)
        if not is_explained and (found := network_error(error, endpoint.network, endpoint.url)):
            return _network_fault(found)
        message = self.clean(say("model.no_response", "No response: {error}", error=error), 500)
        return Fault("transient", message, billed=not is_explained and _was_sent(error))

    def _reply_in(self, status: int, document: Any, prompt: Prompt) -> Reply | Fault | None:
        if status == 200:
            return (
                read_likelihoods(document, prompt)
                if prompt.continuations
                else self.wire.read(document)
            )
        # Some Foundry models send a blocked completion with status 400.
        blocked = read_reply(document) if status == 400 else None
        return blocked if blocked and blocked.ending == "filtered" else None

    async def close(self) -> None:
        await self.wire.close()

    def clean(self, text: str, most: int | None = None) -> str:
        """An error's words, fit to be shown."""
        return edited(text, storable(hide_all(text, self._secrets()))[:most])

    def _secrets(self) -> list[Secret]:
        return [*map(Secret, self.wire.auth.secrets), *self._endpoint_secrets]


def _parse(text: str, clean: Callable[[str], str]) -> Any:
    """Its texts are cleaned before any is cut short, so that no part of a key gets through."""
    try:
        document = json.loads(text)
        # JSON escapes can hide a key, or half a character.
        return _cleaned(document, clean) if "\\" in text or clean(text) != text else document
    except (ValueError, RecursionError):
        return None


def _cleaned(value: Any, clean: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {clean(name): _cleaned(each, clean) for name, each in value.items()}
    if isinstance(value, list):
        return [_cleaned(each, clean) for each in value]
    return clean(value) if isinstance(value, str) else value


def _network_fault(error: NetworkError) -> Fault:
    kind: FaultKind = "fatal" if error.is_lasting else "transient"
    return Fault(kind, error.cause, code=error.code, remedy=error.remedy)


def _was_sent(error: BaseException | None) -> bool:
    """Every client here runs on aiohttp, whose error says whether it had connected."""
    while error and not isinstance(error, aiohttp.ClientError):
        error = error.__cause__ or error.__context__
    unconnected = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)
    return error is not None and not isinstance(error, unconnected)


def _rules_out_echo(fault: Fault) -> bool:
    refused = fault.kind in ("rejected", "unsupported") and fault.ending == "failed"
    about_the_route = re.search(
        r"echo|logprob|support|chat model|completion operation|prompt.{0,60}(string|array)",
        fault.message,
        re.IGNORECASE,
    )
    return (
        fault.code == "unknown_model"
        or fault.parameter in (API, LOGPROBS)
        or "HTTP 501" in fault.message
        or bool(refused and about_the_route)
    )

"""A user's own JSON API, as its settings describe it."""

import contextlib
import uuid
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from koeval.errors import SettingsError
from koeval.models.auth import BEARER, KeyAuth
from koeval.models.base import Endpoint
from koeval.models.error_notices import ERROR_NOTICE, is_error_notice
from koeval.models.faults import Fault
from koeval.models.model import Attempt, Parameters
from koeval.models.wires.base import Exchange
from koeval.models.wires.body_template import BodyTemplate
from koeval.models.wires.chat_format import prompt_fields
from koeval.models.wires.errors import ErrorResponse
from koeval.models.wires.http import JsonWire
from koeval.models.wires.remote import RemoteModel
from koeval.models.wires.reply_paths import PARTS, ReplyPaths
from koeval.phrases import say
from koeval.replies import Prompt, Reply

# An agent may take many steps over one case.
LEAST_TIMEOUT_SECONDS = 120
PARAMETERS = {"temperature", "max_tokens", "reasoning_effort"}
# The placeholders that are not a case's columns.
OWN_NAMES = {"question", "messages", "history", "system", "tools", "model", "uuid", *PARAMETERS}


def body_of(endpoint: Endpoint) -> BodyTemplate:
    return BodyTemplate.parse(endpoint.variable("BODY"), endpoint.options["BODY"])


def paths_of(endpoint: Endpoint) -> ReplyPaths:
    paths = {part: endpoint.options[part] for part in PARTS if part in endpoint.options}
    return ReplyPaths.parse(paths, endpoint.variables)


class ApplicationWire(JsonWire):
    has_logprobs = False
    has_tools = True

    def __init__(self, endpoint: Endpoint) -> None:
        auth = KeyAuth(endpoint, BEARER)
        auth.remedy = say(
            "application.check_key",
            "Check the key in {headers}, or in {key} if the service takes a bearer token.",
            headers=endpoint.variable("HEADERS"),
            key=endpoint.variable("KEY"),
        )
        super().__init__(endpoint, auth)
        self._body, self._paths = body_of(endpoint), paths_of(endpoint)
        self._names = self._body.names

    def translate(self, parameters: Parameters) -> dict[str, Any]:
        return with_a_place(parameters, self._names)

    async def send(self, prompt: Prompt, parameters: Parameters) -> Exchange:
        check_places(self.endpoint, self._names, prompt)
        if missing := [name for name in self.endpoint.columns if name not in prompt.inputs]:
            cause = say(
                "application.no_column",
                "{variable} has {placeholder}, and the run's cases have no such column.",
                variable=self.endpoint.variable("BODY"),
                placeholder=braced(missing[0]),
            )
            raise SettingsError(cause, say("private.start_new_run", "Start a new run."))
        own = {"model": self.endpoint.model, "uuid": str(uuid.uuid4()), **parameters}
        values = dict.fromkeys(PARAMETERS) | _values(prompt) | own
        exchange = await self.post("", self._body.filled(values, prompt.inputs))
        # Some frameworks answer every POST with 201.
        status = 200 if exchange.status == 201 else exchange.status
        return Exchange(status, exchange.headers, _in_utf8(exchange.body))

    def read(self, document: Any) -> Reply | Fault | None:
        return None if document is None else self._paths.read(document)

    def classify(self, response: ErrorResponse) -> Reply | Fault:
        status, variable = response.status, self.endpoint.variable
        remedy = say(
            "application.check_request",
            "Check {url}, {headers} and {body}.",
            url=variable("URL"),
            headers=variable("HEADERS"),
            body=variable("BODY"),
        )
        if status < 300 and (response.document is None or status != 200):
            message = say(
                "application.not_json",
                "The response is not an answer in one JSON document (HTTP {status}, {kind})",
                status=status,
                kind=response.headers.get("content-type", "-")[:60],
            )
            remedy = say(
                "application.no_stream",
                "Give the URL of a route that answers in JSON, and turn off any streaming in "
                "{variable}.",
                variable=variable("BODY"),
            )
            return Fault("rejected", message, billed=True, code="request_refused", remedy=remedy)
        found = super().classify(response)
        if isinstance(found, Reply) or found.kind == "throttled":
            return found
        if found.kind == "transient":
            return replace(found, billed=status not in (408, 425, 503))
        # A firewall's 403, or a 404 for an unknown order, may be about one case alone.
        if found.kind != "fatal" or status in (403, 404):
            return replace(found, kind="rejected", code="request_refused", remedy=remedy)
        return replace(found, remedy=remedy) if found.code == "unknown_model" else found


class ApplicationModel(RemoteModel):
    async def ask(self, prompt: Prompt, parameters: Parameters) -> Attempt:
        attempt = await super().ask(prompt, parameters)
        if not (isinstance(attempt.result, Reply) and is_error_notice(attempt.result, prompt)):
            return attempt
        remedy = say("run.check_endpoint", "Check the endpoint.")
        return Attempt(
            Fault("rejected", ERROR_NOTICE, billed=True, code="request_refused", remedy=remedy)
        )


def with_a_place(parameters: Parameters, names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if name in PARAMETERS & {*names}}


def check_places(endpoint: Endpoint, names: Collection[str], prompt: Prompt) -> None:
    if "messages" not in names:
        values = _values(prompt)
        for name in ("system", "history"):
            if values[name] and name not in names:
                raise no_place(endpoint, name)


def no_place(endpoint: Endpoint, name: str) -> SettingsError:
    cause = say(
        "application.no_place",
        "{variable} has no {placeholder}, so that part of the request would not be sent.",
        variable=endpoint.variable("BODY"),
        placeholder=braced(name),
    )
    remedy = say(
        "application.add_place", "Add the placeholder, or take that part out of the run or the set."
    )
    return SettingsError(cause, remedy)


def braced(name: str) -> str:
    return "{{" + name + "}}"


def _values(prompt: Prompt) -> dict[str, Any]:
    fields = prompt_fields(prompt)
    messages = fields["messages"]
    turns = [each for each in messages if each["role"] != "system"]
    return {
        # After a tool's result, the user has said nothing new.
        "question": turns.pop()["content"] if turns and turns[-1]["role"] == "user" else "",
        "messages": messages,
        "history": turns,
        "system": "\n\n".join(each["content"] for each in messages if each["role"] == "system"),
        "tools": fields.get("tools", []),
    }


def _in_utf8(body: bytes) -> bytes:
    """Older Korean services write EUC-KR, whatever charset they name."""
    for encoding in ("utf-8", "cp949"):
        with contextlib.suppress(UnicodeError):
            return body.decode(encoding).encode()
    return body

"""A user's own JSON API, as its settings describe it."""

from collections.abc import Mapping
from typing import Any

from koeval.errors import SettingsError, some
from koeval.models.auth import BEARER, KeyAuth
from koeval.models.base import Endpoint
from koeval.models.faults import Fault
from koeval.models.model import Parameters
from koeval.models.wires.base import Exchange
from koeval.models.wires.body_template import BodyTemplate
from koeval.models.wires.chat_format import prompt_fields
from koeval.models.wires.http import JsonWire
from koeval.models.wires.reply_paths import PARTS, ReplyPaths
from koeval.phrases import say
from koeval.replies import Prompt, Reply

# The placeholders that are not a case's columns.
OWN_NAMES = {
    *("question", "messages", "history", "system", "tools", "model"),
    *("temperature", "max_tokens", "reasoning_effort"),
}


def body_of(endpoint: Endpoint) -> BodyTemplate:
    return BodyTemplate.parse(endpoint.variable("BODY"), endpoint.options["BODY"])


def paths_of(endpoint: Endpoint) -> ReplyPaths:
    paths = {part: endpoint.options[part] for part in PARTS if part in endpoint.options}
    return ReplyPaths(paths, endpoint.variables)


class ApplicationWire(JsonWire):
    has_logprobs = False
    has_tools = True

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint, KeyAuth(endpoint, BEARER))
        self.body = body_of(endpoint)
        self.paths = paths_of(endpoint)
        self._names = self.body.names

    def translate(self, parameters: Parameters) -> dict[str, Any]:
        return {name: value for name, value in parameters.items() if name in self._names}

    async def send(self, prompt: Prompt, parameters: Parameters) -> Exchange:
        self.check(prompt)
        values = dict.fromkeys(OWN_NAMES) | self._values(prompt) | dict(parameters)
        return await self.post("", self.body.filled(values, prompt.inputs))

    def read(self, document: Any) -> Reply | Fault | None:
        return None if document is None else self.paths.read(document)

    def check(self, prompt: Prompt) -> None:
        variable = self.endpoint.variable("BODY")
        if missing := [name for name in self.endpoint.columns if name not in prompt.inputs]:
            cause = say(
                "application.no_column",
                "{variable} has {names}, and the cases have no such column.",
                variable=variable,
                names=some(map(_braced, missing)),
            )
            remedy = say("application.add_column", "Add the column, or correct the placeholder.")
            raise SettingsError(cause, remedy)
        values = self._values(prompt)
        for name in () if "messages" in self._names else ("system", "history"):
            if values[name] and name not in self._names:
                raise no_place(variable, name)

    def _values(self, prompt: Prompt) -> Mapping[str, Any]:
        fields = prompt_fields(prompt)
        messages = fields["messages"]
        turns = [each for each in messages if each["role"] != "system"]
        asked = turns.pop()["content"] if turns and turns[-1]["role"] == "user" else ""
        return {
            "question": prompt.inputs.get("question", asked),
            "messages": messages,
            "history": turns,
            "system": "\n\n".join(each["content"] for each in messages if each["role"] == "system"),
            "tools": fields.get("tools", []),
            "model": self.endpoint.model,
        }


def no_place(variable: str, name: str) -> SettingsError:
    cause = say(
        "application.no_place",
        "{variable} has no {placeholder}, so that part of the request would not be sent.",
        variable=variable,
        placeholder=_braced(name),
    )
    remedy = say(
        "application.add_place", "Add the placeholder, or take that part out of the run or the set."
    )
    return SettingsError(cause, remedy)


def _braced(name: str) -> str:
    return "{{" + name + "}}"

"""The user's application as a Python function, which their own process calls."""

import re
from typing import Any

from koeval.errors import InputError
from koeval.models.base import Credential, Endpoint, EndpointSettings, Provider
from koeval.models.faults import Fault
from koeval.models.model import Attempt, Model, Parameters
from koeval.phrases import say
from koeval.questions import ANY_COLUMN
from koeval.replies import Prompt


def is_function(model: str) -> bool:
    return model.startswith("function:")


def only_from_python(model: str) -> InputError:
    return InputError(
        say(
            "function.not_here",
            "{model} is a Python function, so only a program that has it can ask it.",
            model=model,
        ),
        say(
            "function.give_it",
            "In Python, give the function itself: client.run(set, model=function) or "
            "client.resume(run, model=function).",
        ),
    )


class Functions(Provider):
    def endpoint(self, settings: EndpointSettings, model: str) -> Endpoint:
        if not re.fullmatch(r"\w[\w .@-]{0,199}", model):
            raise only_from_python(f"function:{model[:60]}")
        return Endpoint(self.name, self.name, model, columns=(ANY_COLUMN,))

    def connect(self, endpoint: Endpoint, credential: Credential) -> Model:
        return AbsentFunction(endpoint.label)


class AbsentFunction:
    """A run that has a caller asks through `koeval.runs.relay` instead."""

    def __init__(self, label: str) -> None:
        self.label = label

    def translate(self, parameters: Parameters) -> dict[str, Any]:
        return {}

    async def ask(self, prompt: Prompt, parameters: Parameters) -> Attempt:
        error = only_from_python(self.label)
        return Attempt(Fault("fatal", error.cause, code="request_refused", remedy=error.remedy))

    async def close(self) -> None:
        """There is no connection to close."""


PROVIDER = Functions(name="function", variables={}, is_application=True)

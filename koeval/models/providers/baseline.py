"""Guessers that read nothing. A model's score means something only above theirs."""

import random
from typing import Any

from koeval.errors import InputError, suggest
from koeval.models.base import Credential, Endpoint, EndpointSettings, Provider
from koeval.models.model import Attempt, Model, Parameters
from koeval.phrases import say
from koeval.questions import LETTERS
from koeval.replies import Prompt, Reply

_NAMES = ["random", "longest", "echo", *(f"constant-{letter}" for letter in LETTERS)]
_NO_IDEA = "잘 모르겠습니다."


class Baselines(Provider):
    def endpoint(self, settings: EndpointSettings, model: str) -> Endpoint:
        for name in _NAMES:
            if model.lower() == name.lower():
                return Endpoint(self.name, self.name, name)
        raise InputError(
            say("model.no_baseline", "There is no baseline {model!r}.", model=model),
            suggest(model, _NAMES),
        )

    def connect(self, endpoint: Endpoint, credential: Credential) -> Model:
        return Baseline(endpoint.model)


class Baseline:
    def __init__(self, name: str) -> None:
        self._name = name

    def translate(self, parameters: Parameters) -> dict[str, Any]:
        return {}

    async def ask(self, prompt: Prompt, parameters: Parameters) -> Attempt:
        guess = self._guess(prompt)
        logprobs = tuple(
            0.0 if letter == guess else -1000.0 for letter in LETTERS[: len(prompt.continuations)]
        )
        return Attempt(Reply("" if logprobs else guess, logprobs=logprobs, served_model=self._name))

    async def close(self) -> None:
        """There is no connection to close."""

    def _guess(self, prompt: Prompt) -> str:
        asked = prompt.messages[-1]["content"]
        if prompt.verdict_form:
            score = random.Random(asked).randint(0, 10) if self._name == "random" else 5
            forms = prompt.verdict_form.split("|")
            return forms[score * len(forms) // 11].format(score)
        if self._name == "echo":
            return asked
        if not prompt.options:
            return _NO_IDEA
        if self._name == "longest":
            return LETTERS[prompt.options.index(max(prompt.options, key=len))]
        if self._name == "random":
            # Drawn from the prompt, so that a run gives the same result in any order.
            return random.Random(asked).choice(LETTERS[: len(prompt.options)])
        return self._name.removeprefix("constant-")


PROVIDER = Baselines(name="baseline", variables={})

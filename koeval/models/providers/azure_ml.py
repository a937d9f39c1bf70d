"""Azure ML online endpoints: serverless ones, and dedicated ones with the catalog's container."""

from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from koeval.errors import SettingsError
from koeval.models.auth import BEARER
from koeval.models.base import Credential, Endpoint, EndpointSettings
from koeval.models.entra import API_KEY, AzureProvider, key_or_entra
from koeval.models.faults import Fault
from koeval.models.model import Model, Parameters
from koeval.models.wires.base import Exchange
from koeval.models.wires.chat_format import pass_through, prompt_fields
from koeval.models.wires.documents import dig
from koeval.models.wires.http import JsonWire
from koeval.models.wires.remote import RemoteModel
from koeval.phrases import say
from koeval.replies import Prompt, Reply
from koeval.text.think_tags import split_thinking

_SCOPE = "https://ml.azure.com/.default"
_ROLE = "AzureML Data Scientist"


class AzureML(AzureProvider):
    def endpoint(self, settings: EndpointSettings, model: str) -> Endpoint:
        endpoint = super().endpoint(settings, model)
        if _kind(endpoint) not in ("dedicated", "serverless"):
            cause = say(
                "model.not_valid", "{variable} is not valid.", variable=settings.variable("TYPE")
            )
            raise SettingsError(
                cause, say("model.set_dedicated", "Set it to dedicated or serverless.")
            )
        # The host is NAME.REGION.inference.ml.azure.com, and NAME may recur in another region.
        return replace(endpoint, region=urlsplit(endpoint.url).netloc)

    def connect(self, endpoint: Endpoint, credential: Credential) -> Model:
        serverless = _kind(endpoint) == "serverless"
        headers = BEARER | API_KEY if serverless else BEARER
        auth = key_or_entra(endpoint, credential, headers, _SCOPE, _ROLE)
        return RemoteModel((_ServerlessWire if serverless else _DedicatedWire)(endpoint, auth))


def _kind(endpoint: Endpoint) -> str:
    return endpoint.options.get("TYPE", "dedicated").lower()


class _ServerlessWire(JsonWire):
    has_tools = True

    async def send(self, prompt: Prompt, parameters: Parameters) -> Exchange:
        body = {**parameters, **prompt_fields(prompt)}
        return await self.post("/chat/completions", body, pass_through(parameters))


class _DedicatedWire(JsonWire):
    has_logprobs = False

    def translate(self, parameters: Parameters) -> dict[str, Any]:
        return {"max_new_tokens" if k == "max_tokens" else k: v for k, v in parameters.items()}

    async def send(self, prompt: Prompt, parameters: Parameters) -> Exchange:
        data = {"input_string": prompt.messages, "parameters": dict(parameters)}
        # Without it, a traffic split could mix two models in one run.
        headers = {"azureml-model-deployment": self.endpoint.model}
        return await self.post("/score", {"input_data": data}, headers)

    def read(self, document: Any) -> Reply | Fault | None:
        if document == {}:
            return Reply(ending="filtered", detail="content safety")
        first = document[0] if isinstance(document, list) and document else document
        for name in ("output", "0", "generated_text"):
            if isinstance(content := dig(first, name), str):
                text, reasoning = split_thinking(content)
                return Reply(text, reasoning=reasoning)
        return Reply() if document == {"output": None} else super().read(document)


PROVIDER = AzureML(
    name="azureml",
    variables={
        "URL": "AZURE_ML_ENDPOINT_URL",
        "KEY": "AZURE_ML_API_KEY",
        "MODEL": "AZURE_ML_DEPLOYMENT_NAME",
        "HEADERS": "AZURE_ML_HEADERS",
        "TYPE": "AZURE_ML_ENDPOINT_TYPE",
        "SCOPE": "AZURE_ML_SCOPE",
    },
)

"""The user's own application, behind any JSON API."""

from dataclasses import replace
from urllib.parse import urlsplit

from koeval.errors import SettingsError
from koeval.models.base import Credential, Endpoint, EndpointSettings, Provider
from koeval.models.model import Model
from koeval.models.secrets import Secret
from koeval.models.wires.application import OWN_NAMES, ApplicationWire, body_of, paths_of
from koeval.models.wires.remote import RemoteModel
from koeval.models.wires.reply_paths import PARTS
from koeval.phrases import say


class Http(Provider):
    def endpoint(self, settings: EndpointSettings, model: str) -> Endpoint:
        endpoint = super().endpoint(settings, model or settings.get("MODEL") or "default")
        for part in ("BODY", "ANSWER"):
            if part not in endpoint.options:
                raise settings.missing(part)
        body = body_of(endpoint)
        paths_of(endpoint).check()
        columns = tuple(name for name in body.names if name not in OWN_NAMES)
        if not (columns or {"question", "messages"} & {*body.names}):
            cause = say(
                "application.no_question",
                "{variable} has no place for the question.",
                variable=settings.variable("BODY"),
            )
            remedy = say(
                "application.add_question",
                "Add {question} or {messages}.",
                question="{{question}}",
                messages="{{messages}}",
            )
            raise SettingsError(cause, remedy)
        constants = (Secret(text, name) for name, text in body.constants if text)
        pieces = (Secret(each, "path") for each in urlsplit(endpoint.url).path.split("/"))
        # Many frameworks tell /chat/ from /chat.
        slash = "/" * urlsplit(settings.get("URL") or "").path.endswith("/")
        return replace(
            endpoint,
            url=endpoint.url + slash,
            columns=columns,
            further_secrets=tuple(s for s in (*constants, *pieces) if s.is_key or s.is_unguessable),
        )

    def connect(self, endpoint: Endpoint, credential: Credential) -> Model:
        return RemoteModel(ApplicationWire(endpoint))


PROVIDER = Http(
    name="http",
    variables={
        part: f"KOEVAL_ENDPOINT_HTTP_{part}"
        for part in ("URL", "KEY", "MODEL", "HEADERS", "BODY", *PARTS)
    },
    is_application=True,
)

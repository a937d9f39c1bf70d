"""The user's own application, behind any JSON API."""

import hashlib
import json
import re
from dataclasses import replace
from urllib.parse import urlsplit

from koeval.errors import SettingsError
from koeval.models.base import Credential, Endpoint, EndpointSettings, Provider
from koeval.models.model import Model
from koeval.models.secrets import Secret, hide_all, secrets_in
from koeval.models.wires.application import (
    OWN_NAMES,
    ApplicationModel,
    ApplicationWire,
    body_of,
    paths_of,
)
from koeval.models.wires.body_template import BodyTemplate
from koeval.models.wires.reply_paths import PARTS
from koeval.phrases import say
from koeval.text.placeholders import names_in

# Narrower than for a header: a body has `keywords` and `author`, which a reply may well repeat.
_NAMES_A_KEY = re.compile(
    r"(key|token|secret|passw(or)?d|pass|auth(orization)?|credentials?|signature)$", re.IGNORECASE
)


class Http(Provider):
    def endpoint(self, settings: EndpointSettings, model: str) -> Endpoint:
        for part in ("URL", "HEADERS"):
            if names_in(settings.get(part) or ""):
                cause = say(
                    "application.only_body",
                    "{variable} has a placeholder, and only the body is filled.",
                    variable=settings.variable(part),
                )
                raise SettingsError(cause, say("run.leave_out", "Leave it out."))
        endpoint = super().endpoint(settings, model or settings.get("MODEL") or "default")
        for part in ("BODY", "ANSWER"):
            if part not in endpoint.options:
                raise settings.missing(part)
        body = body_of(endpoint)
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
        # Many frameworks tell /chat/ from /chat.
        url = endpoint.url + "/" * urlsplit(settings.get("URL") or "").path.endswith("/")
        endpoint = replace(endpoint, url=url, columns=columns, further_secrets=_keys(url, body))
        # Without the keys, so that a new key is the same service and none can be guessed from this.
        parts = [url, endpoint.query, endpoint.headers, body.document, paths_of(endpoint).paths]
        text = hide_all(
            json.dumps(parts, sort_keys=True), (s for s in endpoint.secrets if s.is_key)
        )
        return replace(
            endpoint,
            service=hashlib.sha256(text.encode()).hexdigest()[:12],
            may_act="TOOL_CALLS" in endpoint.options,
        )

    def connect(self, endpoint: Endpoint, credential: Credential) -> Model:
        return ApplicationModel(ApplicationWire(endpoint))


def _keys(url: str, body: BodyTemplate) -> tuple[Secret, ...]:
    """What the body names as a key, and whatever looks random there or in the URL's path."""
    named = ({name: text} for name, text in body.constants if _NAMES_A_KEY.search(name))
    texts = (*urlsplit(url).path.split("/"), *(text for _, text in body.constants))
    unnamed = (Secret(text, "") for text in texts if " " not in text)
    keys = (secret for each in named for secret in secrets_in(each))
    return (*keys, *(each for each in unnamed if each.is_unguessable))


PROVIDER = Http(
    name="http",
    variables={
        part: f"KOEVAL_ENDPOINT_HTTP_{part}"
        for part in ("URL", "KEY", "MODEL", "HEADERS", "BODY", *PARTS)
    },
    is_application=True,
)

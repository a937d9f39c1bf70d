"""What a provider is: it reads an endpoint from the settings, and connects to it."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, quote, urlsplit

from koeval.config.network import Network
from koeval.config.settings import Settings
from koeval.errors import InputError, SettingsError
from koeval.models.headers import parse_headers
from koeval.models.model import Model
from koeval.models.secrets import Secret, secrets_in
from koeval.phrases import joined, say

if TYPE_CHECKING:
    from azure.core.credentials_async import AsyncTokenCredential

# Gives the app's Entra ID credential, which is made only if it is asked for.
Credential = Callable[[], "AsyncTokenCredential"]

# A name goes into a URL and a header. Some servers name a model by its path.
_MODEL_NAME = re.compile(r"(?!.*\.\.)[\w@/][\w.:/@+=-]{0,199}", re.ASCII)


@dataclass(frozen=True)
class Endpoint:
    # What users call the endpoint: a provider, or a name from the settings.
    alias: str
    provider: str
    model: str
    url: str = ""
    key: str | None = field(default=None, repr=False)
    # What the URL had after its question mark.
    query: Mapping[str, str] = field(default_factory=dict, hash=False, repr=False)
    # Sent with every request, in place of any header of the same name.
    headers: Mapping[str, str] = field(default_factory=dict, hash=False, repr=False)
    network: Network = field(default_factory=Network, repr=False)
    # Whether the settings name an Entra ID credential.
    has_entra: bool = False
    # The provider's further settings that have a value, such as {"API_VERSION": "v1"}.
    options: Mapping[str, str] = field(default_factory=dict, hash=False, repr=False)
    # The variable behind each setting, for messages.
    variables: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    # Tells apart two resources of one name, where a name is unique only within a region.
    region: str = ""
    # What an application's body takes from a case, by name.
    columns: tuple[str, ...] = ()
    # The keys in its body and its URL's path.
    further_secrets: tuple[Secret, ...] = field(default=(), repr=False)
    # For an application over HTTP: a checksum of its URL, headers, body and paths.
    service: str = ""
    # It may run tools, so a request that may have reached it is not sent again.
    may_act: bool = False

    @property
    def label(self) -> str:
        return f"{self.alias}:{self.model}"

    @property
    def deployment(self) -> str:
        """Equal for all the routes and aliases that draw on one quota."""
        host = urlsplit(self.url).netloc
        # One Azure resource answers under several domains, whichever provider calls it.
        resource = host.split(".")[0] if host.endswith(".azure.com") else host
        identity = f"{resource} {self.region} {'' if self.service else self.model}".lower()
        return hashlib.sha256(identity.encode()).hexdigest()[:32]

    @property
    def secrets(self) -> list[Secret]:
        """What a request carries, apart from its key or token, that must never be shown."""
        query = {name: value for name, value in self.query.items() if name != "api-version"}
        encoded = {name: quote(value, safe="") for name, value in query.items()}
        proxy = self.network.proxy_for(self.url)
        found = [secret for each in (self.headers, query, encoded) for secret in secrets_in(each)]
        found += self.further_secrets
        return [*found, *(Secret(each, "password") for each in (proxy.secrets if proxy else ()))]

    def variable(self, part: str) -> str:
        return self.variables.get(part, "")


@dataclass(frozen=True)
class EndpointSettings:
    """The settings of one alias, looked up by part: "URL", "KEY", "MODEL" and a provider's own."""

    alias: str
    variables: Mapping[str, str]
    app: Settings
    # Every provider's public service. Each wants a key, whichever provider is pointed at it.
    public_urls: Collection[str]

    def variable(self, part: str) -> str:
        return self.variables.get(part, "")

    def get(self, part: str) -> str | None:
        return self.app.variables.get(self.variable(part))

    def missing(self, part: str, alternative: str | None = None) -> SettingsError:
        remedy = say(
            "model.set_environment",
            "Set it in the environment or .env (in Azure, in the app's settings).",
        )
        return SettingsError(
            say("model.not_set", "{variable} is not set.", variable=self.variable(part)),
            joined([remedy, alternative]),
        )


@dataclass(frozen=True, kw_only=True)
class Provider(ABC):
    # What stands before the colon in a model's name.
    name: str
    # The variable behind each part. A named endpoint has KOEVAL_ENDPOINT_<NAME>_<PART> instead.
    variables: Mapping[str, str]
    # Used when no URL is set.
    public_url: str | None = None

    # Whether `--batch` can use it, through OpenAI's files and batches routes.
    has_batches: bool = False
    # The user's own product, and not a bare model.
    is_application: bool = False

    @abstractmethod
    def connect(self, endpoint: Endpoint, credential: Credential) -> Model:
        """Import any SDK here: the provider's file is loaded by every process."""

    def endpoint(self, settings: EndpointSettings, model: str) -> Endpoint:
        """Checks the settings, with no I/O. `model` is what followed the colon, if anything."""
        url, query = _checked_url(settings, settings.get("URL") or self.default_url(settings))
        key = self.key(settings)
        if key and not re.fullmatch(r"[!-~]+", key):
            cause = say(
                "model.holds_space",
                "{variable} holds a space or a character that no key has.",
                variable=settings.variable("KEY"),
            )
            raise SettingsError(cause, say("model.copy_key_again", "Copy the key again."))
        if not key and url in settings.public_urls:
            raise settings.missing("KEY")
        further = self.variables.keys() - {"URL", "KEY", "MODEL", "HEADERS"}
        options = {part: value for part in further if (value := settings.get(part))}
        if "ROUTE" in further and (route := _checked_route(settings, url)):
            options["ROUTE"] = route
        return Endpoint(
            alias=settings.alias,
            provider=self.name,
            model=_checked_name(settings, model),
            url=url,
            key=key,
            query=query,
            headers=parse_headers(settings.variable("HEADERS"), settings.get("HEADERS")),
            network=settings.app.network,
            has_entra=settings.app.credential is not None,
            options=options,
            variables=settings.variables,
        )

    def default_url(self, settings: EndpointSettings) -> str | None:
        return self.public_url

    def wake_seconds(self, endpoint: Endpoint) -> float:
        """How long an endpoint that has scaled to zero may hold a request."""
        return 0

    def key(self, settings: EndpointSettings) -> str | None:
        """Raise `settings.missing("KEY")` if the provider cannot do without one."""
        return settings.get("KEY")


def _checked_name(settings: EndpointSettings, given: str) -> str:
    name = given or settings.get("MODEL")
    if not name:
        raise SettingsError(
            say("model.no_model_named", "No model is named for {alias}.", alias=settings.alias),
            say(
                "model.write_name_set",
                "Write {alias}:NAME, or set {variable}.",
                alias=settings.alias,
                variable=settings.variable("MODEL"),
            ),
        )
    if not _MODEL_NAME.fullmatch(name):
        raise InputError(
            say("model.not_model_name", "{name!r} is not a model's name.", name=name[:60]),
            say("model.use_up_200", "Use up to 200 ASCII letters, digits and . _ - : / @ + ="),
        )
    return name


def _checked_route(settings: EndpointSettings, url: str) -> str:
    route = settings.get("ROUTE") or ("responses" if url.endswith("/responses") else "")
    if route.lower() not in ("", "chat", "responses"):
        cause = say(
            "model.not_valid", "{variable} is not valid.", variable=settings.variable("ROUTE")
        )
        raise SettingsError(
            cause,
            say("model.set_chat_responses", "Set it to chat or responses, or leave it unset."),
        )
    return route.lower()


def _checked_url(settings: EndpointSettings, url: str | None) -> tuple[str, dict[str, str]]:
    """The URL without its query, and the query."""
    if not url:
        raise settings.missing("URL")
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or parts.username or re.search(r"[\s<>]", url):
        raise SettingsError(
            say(
                "model.not_valid_url",
                "{variable} is not a valid URL.",
                variable=settings.variable("URL"),
            ),
            say("model.write_https_host", "Write it as https://host/path, with no password."),
        )
    # A plus in a pasted key is part of the key.
    query = dict(parse_qsl(parts.query.replace("+", "%2B")))
    return f"{parts.scheme}://{parts.netloc}{parts.path}".rstrip("/"), query

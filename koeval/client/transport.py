"""Where an app is, and how requests reach it, whether it is local or deployed."""

import json
import re
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any
from urllib.parse import quote, urlsplit

from koeval.client.errors import error_from_response
from koeval.config.environment import read_variables
from koeval.errors import InputError, ServerError, SettingsError

_URL = re.compile(r"https?://([\w.-]+|\[[\da-f:]+\])(:(?P<port>\d{1,5}))?(/[\w./-]*)?", re.ASCII)
Json = dict[str, Any]
_TRANSIENT_STATUSES = (429, 502, 503, 504)
_PART_BYTES = 8 * 2**20


@dataclass(frozen=True)
class Address:
    url: str
    key: str | None = field(default=None, repr=False)


def checked_url(url: str, name: str = "KOEVAL_URL") -> str:
    """Without its `/api`. The error does not quote it, because a pasted URL may hold a key."""
    match = _URL.fullmatch(url)
    if not match or int(match["port"] or 0) > 65535:
        raise SettingsError(
            f"{name} is not an app's address.",
            "Write it as https://NAME.azurewebsites.net, and put the key in KOEVAL_KEY.",
        )
    return url.rstrip("/").removesuffix("/api")


def checked_key(key: str | None, name: str = "KOEVAL_KEY") -> str | None:
    if key and not re.fullmatch(r"[!-~]+", key):
        raise SettingsError(f"{name} holds a character that no key has.", "Copy it again.")
    return key


def deployed_address(url: str | None, key: str | None) -> Address | None:
    variables = read_variables()
    configured = variables.get("KOEVAL_URL")
    if url is not None:
        url = checked_url(url, "url")
    elif configured:
        url = checked_url(configured)
    else:
        return None
    if key is not None:
        return Address(url, checked_key(key, "key"))
    # One app's key is not sent to another.
    is_its_key = not configured or checked_url(configured) == url
    return Address(url, checked_key(variables.get("KOEVAL_KEY")) if is_its_key else None)


class Transport:
    def __init__(self, address: Address, reconnect: Callable[[], Address] | None = None) -> None:
        """`reconnect` finds the local host again when the one at `address` has ended."""
        import httpx2

        from koeval.config.http_clients import http_client
        from koeval.config.network import Network

        self.address = address
        self._reconnect = reconnect
        self.is_remote = urlsplit(address.url).hostname not in ("127.0.0.1", "localhost", "::1")
        needs_settings = self.is_remote or address.url.startswith("https")
        self._network = Network.of(read_variables() if needs_settings else {})
        # Azure itself ends a request after 230 seconds.
        timeout = httpx2.Timeout(240 if self.is_remote else None, connect=15)
        self._http = http_client(self._network, timeout=timeout)

    def json(
        self,
        method: str,
        path: str,
        query: Mapping[str, object] | None = None,
        body: bytes | Mapping[str, object] | None = None,
        retry_seconds: float = 0,
    ) -> Json:
        content = self.send(method, path, query, body, retry_seconds)
        try:
            return dict(json.loads(content))
        except (ValueError, TypeError):
            cause = f"{self.address.url} did not answer with a JSON object."
            raise ServerError(cause, "Check that KOEVAL_URL names a koeval app.") from None

    def send(
        self,
        method: str,
        path: str,
        query: Mapping[str, object] | None = None,
        body: bytes | Mapping[str, object] | None = None,
        retry_seconds: float = 0,
    ) -> bytes:
        """An app that is down or busy is tried again for `retry_seconds`."""
        import httpx2

        from koeval.config.network_faults import PROXY_LOGIN, network_error

        self.check_open()
        params = {name: str(value) for name, value in without_none(query or {}).items()}
        content = _encode(body) if isinstance(body, Mapping) else body
        deadline, reconnect = time.monotonic() + retry_seconds, self._reconnect
        while True:
            key = self.address.key
            try:
                response = self._http.request(
                    method,
                    f"{self.address.url}/api/{path}",
                    params=params,
                    content=content,
                    headers={"x-functions-key": key} if key else {},
                )
                if response.is_success:
                    return response.content
                if response.status_code == 407:
                    raise SettingsError("The proxy refused the request (HTTP 407).", PROXY_LOGIN)
                if response.status_code not in _TRANSIENT_STATUSES or time.monotonic() > deadline:
                    raise error_from_response(response.status_code, response.content)
            except httpx2.TransportError as error:
                # Any other request may have taken effect, and must not be sent twice.
                if reconnect and (method == "GET" or isinstance(error, httpx2.ConnectError)):
                    self.address, reconnect = reconnect(), None
                    continue
                blocked = network_error(error, self._network, self.address.url)
                if blocked and (blocked.is_lasting or time.monotonic() > deadline):
                    raise SettingsError(blocked.cause, blocked.remedy) from None
                if time.monotonic() > deadline:
                    cause = f"{self.address.url} did not answer ({type(error).__name__})."
                    raise SettingsError(cause, "Check KOEVAL_URL and the network.") from None
            time.sleep(2)
            # A host that is ending may still have been named as the home's.
            reconnect = self._reconnect

    def parts(self, path: str, query: Json, retry_seconds: float) -> Iterator[bytes]:
        """A file can have gigabytes, and the app holds each response in memory."""
        for start in count(0, _PART_BYTES):
            span = {"start": start, "length": _PART_BYTES}
            part = self.send("GET", path, query | span, retry_seconds=retry_seconds)
            yield part
            if len(part) < _PART_BYTES:
                return

    def check_open(self) -> None:
        if self._http.is_closed:
            raise InputError("This client is closed.", "Call koeval.connect() again.")

    def close(self) -> None:
        self._http.close()


def route(kind: str, name: str, *rest: str) -> str:
    """The name is one part of the path, whatever it holds."""
    if not name.strip("."):
        raise InputError(f"{name!r} is not a name.", "Give a run's id or a set's name.")
    return "/".join([kind, quote(name, safe="", errors="replace"), *rest])


def without_none(fields: Mapping[str, object]) -> Json:
    """What is left out takes the app's default."""
    return {name: value for name, value in fields.items() if value is not None}


def _encode(body: Mapping[str, object]) -> bytes:
    return json.dumps(dict(body), default=_as_builtin).encode()


def _as_builtin(value: Any) -> object:
    """What comes out of a DataFrame is a NumPy number or an array."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if callable(value):
        cause = "A function can only be the model of a call that waits for its runs."
        raise InputError(cause, "Give it as `model` to client.run or client.experiment.")
    cause = f"A value of type {type(value).__name__} cannot be sent."
    raise InputError(cause, "Give a text, a number, a list or a dict.")

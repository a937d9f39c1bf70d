"""Posts JSON, for a provider that needs no SDK."""

from collections.abc import Mapping
from typing import Any

import aiohttp

from koeval.config.http_sessions import http_session
from koeval.models.auth import Auth
from koeval.models.base import Endpoint
from koeval.models.wires.base import CONNECT_SECONDS, Exchange, Wire, read_body


class JsonWire(Wire):
    def __init__(self, endpoint: Endpoint, auth: Auth) -> None:
        super().__init__(endpoint, auth)
        timeout = aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS)
        # A session's cookie would carry one case's conversation into the next.
        self._session = http_session(
            endpoint.network, endpoint.url, timeout=timeout, cookie_jar=aiohttp.DummyCookieJar()
        )

    async def post(
        self, path: str, body: Any, headers: Mapping[str, str] | None = None
    ) -> Exchange:
        """`path` follows the endpoint's URL, unless that already ends with it."""
        url = self.endpoint.url.removesuffix(path) + path
        signed = await self.signed(headers)
        try:
            async with self._session.post(
                url, params=self.endpoint.query, json=body, headers=signed, allow_redirects=False
            ) as response:
                content = await read_body(response.content.iter_any(), response.status)
                return Exchange(response.status, response.headers, content)
        except aiohttp.ClientError as error:
            raise ConnectionError(f"{type(error).__name__}: {error}") from None

    async def close(self) -> None:
        await self._session.close()

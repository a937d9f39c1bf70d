"""Downloads files from GitHub at one commit, and lets through only those with the known hash."""

import hashlib
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import quote, urlsplit

from koeval.config.environment import normalized
from koeval.config.network import Network
from koeval.config.network_faults import network_error
from koeval.data.hub import TIMEOUT_SECONDS, use_writable_cache
from koeval.errors import SettingsError
from koeval.phrases import joined, say

MAX_MEGABYTES = 200
_HOST = "https://raw.githubusercontent.com"
# A company's proxy may scan a whole file before it sends the first byte.
_READ_SECONDS = 60
_RETRY = say("github.try_again", "Try again, or check the network and KOEVAL_GITHUB_URL.")


@dataclass(frozen=True)
class GitHubFiles:
    # As `owner/name`.
    repository: str
    commit: str
    # Each file's SHA-256, by its path in the repository.
    hashes: Mapping[str, str]

    def matching(self, pattern: str) -> list[str]:
        wanted = pattern.removeprefix("**/")
        return sorted(name for name in self.hashes if PurePosixPath(name).match(wanted))

    def download(self, name: str, other_remedies: str = "", offline: bool = False) -> Path:
        """Where the file is in the cache. GitHub is asked only if it is not there intact."""
        use_writable_cache()
        from huggingface_hub import constants

        path = Path(constants.HF_ASSETS_CACHE, "koeval", self.commit, name)
        try:
            if not (path.is_file() and self._is_intact(name, path.read_bytes())):
                if offline or constants.HF_HUB_OFFLINE:
                    raise SettingsError(
                        say("github.offline", "It is not in the cache, and downloads are off."),
                        say("github.go_online", "Unset HF_HUB_OFFLINE."),
                    )
                _keep(path, self._fetch(name))
            return path
        except OSError as error:
            why = say("github.no_cache", "The cache cannot be used ({why}).", why=error.strerror)
            remedy = say("github.set_cache", "Set HF_HOME to a folder that can be written.")
            fault = SettingsError(why, remedy)
        except SettingsError as error:
            fault = error
        cause = say(
            "github.failed",
            "{name} of {repository} could not be downloaded from GitHub. {cause}",
            name=PurePosixPath(name).name,
            repository=self.repository,
            cause=fault.cause,
        )
        raise SettingsError(cause, joined([fault.remedy, other_remedies or None]))

    def _is_intact(self, name: str, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.hashes[name]

    def _fetch(self, name: str) -> bytes:
        variables = normalized(os.environ)
        host = variables.get("KOEVAL_GITHUB_URL", _HOST).rstrip("/")
        url = f"{host}/{self.repository}/{self.commit}/{quote(name)}"
        content = _get(url, Network.of(variables))
        if not self._is_intact(name, content):
            raise SettingsError(
                say(
                    "github.altered",
                    "What arrived has another SHA-256, so it was cut short or altered.",
                ),
                say(
                    "github.check_proxy",
                    "Try again. If it recurs, a proxy or a mirror is sending something else.",
                ),
            )
        return content


def _get(url: str, network: Network) -> bytes:
    """A mirror's password is kept out of errors, and out of the URL that the client logs."""
    import httpx2

    from koeval.config.http_clients import http_client

    timeout, content = httpx2.Timeout(_READ_SECONDS, connect=TIMEOUT_SECONDS), bytearray()
    try:
        host, given = urlsplit(url).hostname, httpx2.URL(url)
        login = (given.username, given.password) if given.userinfo else None
        with (
            http_client(network, timeout=timeout, follow_redirects=True) as client,
            client.stream("GET", given.copy_with(userinfo=b""), auth=login) as response,
        ):
            if (status := response.status_code) != 200:
                wait = say("hub.wait_five_minutes", "Wait five minutes, and try again.")
                raise SettingsError(
                    say("github.status", "The answer was HTTP {status}.", status=status),
                    wait if status == 429 else _RETRY,
                )
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > MAX_MEGABYTES * 2**20:
                    cause = say("github.too_large", "It is over {size} MB.", size=MAX_MEGABYTES)
                    raise SettingsError(cause, _RETRY)
    except (httpx2.InvalidURL, httpx2.UnsupportedProtocol, ValueError):
        raise SettingsError(
            say("github.bad_mirror", "KOEVAL_GITHUB_URL is not an address."),
            say("github.write_mirror", "Write it as https://host/path, or unset it."),
        ) from None
    except httpx2.HTTPError as error:
        cause = say(
            "github.unreachable",
            "The connection to {host} failed or broke off.",
            host=host,
        )
        raise network_error(error, network, url) or SettingsError(cause, _RETRY) from None
    return bytes(content)


def _keep(path: Path, content: bytes) -> None:
    """Moved into place whole, so that another download or a reader never sees part of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        (draft := Path(folder, path.name)).write_bytes(content)
        try:
            draft.replace(path)
        except PermissionError:
            # Windows refuses while another download's file is being read.
            if path.read_bytes() != content:
                raise

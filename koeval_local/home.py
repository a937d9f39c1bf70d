"""KOEVAL_HOME: the folder of local data, which one process at a time owns."""

import contextlib
import hashlib
import json
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from koeval import __version__
from koeval.errors import SettingsError, some

_RELEVANT = (
    *("AZURE_", "OPENAI_", "HF_", "KOEVAL_", "ANTHROPIC_", "BEDROCK_"),
    *("AWS_BEARER_TOKEN_BEDROCK", "AWS_ENDPOINT_URL_BEDROCK", "AWS_REGION"),
)
_IRRELEVANT = ("KOEVAL_HOME", "KOEVAL_CACHE_DIR", "KOEVAL_KEY")


@dataclass(frozen=True)
class Owner:
    url: str
    pid: int
    # Whether it stays up for others, as `koeval serve` and the host of `koeval.connect()` do.
    serves: bool
    fingerprint: str
    key: str | None
    # Only for `serve` and `ui`, which never end by themselves: a checksum of each setting.
    settings: dict[str, str] | None = None

    def accepts_work(self, variables: Mapping[str, str]) -> bool:
        """Whether a program with these settings may start runs on it. Any program may read."""
        return self.serves and self.fingerprint == fingerprint(variables)


class Home:
    def __init__(self, variables: Mapping[str, str]) -> None:
        # Here, so that `--help` does not pay for it.
        from filelock import FileLock

        self.path = Path(variables.get("KOEVAL_HOME", "~/.koeval")).expanduser().resolve()
        self._note = self.path / "owner.json"
        self._lock = FileLock(self.path / "owner.lock")

    @property
    def decisions(self) -> Path:
        return self.path / "decisions"

    def reports(self, run_id: str) -> Path:
        return self.path / "reports" / run_id

    def wait_to_own(self) -> Iterator[Owner | None]:
        """Ends once this process owns the home. Until then, yields the owner after each try."""
        while not self.try_to_own():
            yield self.owner()
            time.sleep(0.1)

    def waiting_message(self, owner: Owner, variables: Mapping[str, str]) -> str:
        """Raises where the wait would never end."""
        if owner.settings is not None:
            changed = {name for name, _ in owner.settings.items() ^ checksums(variables).items()}
            raise SettingsError(
                f"`koeval serve` or `koeval ui` (process {owner.pid}) is serving {self.path} with "
                f"other settings. These differ: {some(sorted(changed))}.",
                "Restart it with the new settings, or set KOEVAL_HOME to another folder.",
            )
        doing = "is serving other settings from" if owner.serves else "is using"
        return (
            f"Waiting: process {owner.pid} {doing} {self.path}.\n"
            "Stop it, or set KOEVAL_HOME to another folder."
        )

    def try_to_own(self) -> bool:
        try:
            self.path.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._lock.acquire(timeout=0)
        except TimeoutError:
            return False
        except OSError as error:
            cause = f"{self.path} cannot be used: {error.strerror}."
            raise SettingsError(cause, "Set KOEVAL_HOME to a folder that you can write.") from None
        self._note.unlink(missing_ok=True)
        return True

    def release(self) -> None:
        self._lock.release()

    @contextlib.contextmanager
    def announcing(self, owner: Owner) -> Iterator[None]:
        # The note holds the key.
        self._note.touch(mode=0o600)
        self._note.write_text(json.dumps(asdict(owner)))
        try:
            yield
        finally:
            self._note.unlink(missing_ok=True)

    def owner(self) -> Owner | None:
        """None while the owner is starting or stopping."""
        try:
            return Owner(**json.loads(self._note.read_text()))
        except (OSError, ValueError, TypeError):
            return None


def fingerprint(variables: Mapping[str, str]) -> str:
    """Equal for two commands whose runs would go to the same endpoints with the same data."""
    return _checksum(checksums(variables))


def checksums(variables: Mapping[str, str]) -> dict[str, str]:
    relevant = {
        name: str(Path(value).expanduser().resolve()) if name == "KOEVAL_DATA_DIR" else value
        for name, value in variables.items()
        if name.startswith(_RELEVANT) and name not in _IRRELEVANT
    }
    if "KOEVAL_PLUGINS" in relevant:
        # Its paths start from there.
        relevant["the working folder"] = str(Path.cwd())
    relevant["koeval's version"] = __version__
    return {name: _checksum(value) for name, value in relevant.items()}


def _checksum(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()

"""Gathers settings from the environment, `.env` and `local.settings.json`, in that order.

It imports little, so that a command can find its home and start Azurite before anything else.
"""

# Plain English: no page shows these messages.

import io
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from koeval.errors import SettingsError
from koeval.text import decode

if TYPE_CHECKING:
    from dotenv.parser import Binding

# In double quotes, the `\n` of `C:\new` would be read as a line break.
_WINDOWS_PATH = re.compile(r'[^=]*=\s*"((?:[A-Za-z]:|\.{1,2})\\(?!\\)[^"\n]*)"')
_PROXIES = {"HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY"}
_LOCAL_HOSTS = "127.0.0.1,localhost,169.254.169.254"
_CERTIFICATES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")


def read_variables(folder: Path = Path()) -> dict[str, str]:
    """Every variable that has a value. Names are upper-cased, as Windows does anyway."""
    layers = (_local_settings(folder / "local.settings.json"), _dotenv(folder / ".env"), os.environ)
    return {name: value for layer in layers for name, value in normalized(layer).items()}


def normalized(variables: Mapping[str, str]) -> dict[str, str]:
    """`https_proxy` wins over `HTTPS_PROXY`, as it does in other programs."""
    ordered = sorted(variables.items(), key=lambda each: each[0].islower())
    return {name.upper(): value.strip() for name, value in ordered if value.strip()}


def export_for_libraries(variables: Mapping[str, str]) -> None:
    """Downloads, Azure's libraries, `az` and npm read only the environment."""
    exported = ("HF_", "AZURE_", "KOEVAL_GITHUB_URL")
    os.environ.update({k: v for k, v in variables.items() if k.startswith(exported)})
    for name in variables.keys() & _PROXIES:
        os.environ[name] = os.environ[name.lower()] = variables[name]
    # Azure's SDKs must not give a proxy their traffic to Azurite, or to a managed identity.
    if (exempt := variables.get("NO_PROXY")) != "*":
        os.environ["no_proxy"] = ",".join(filter(None, [exempt, _LOCAL_HOSTS]))
    for name in filter(variables.get, _CERTIFICATES):
        # Those programs run in other folders.
        os.environ[name] = str(Path(variables[name]).expanduser().absolute())
        os.environ.setdefault("NODE_EXTRA_CA_CERTS", os.environ[name])


def _dotenv(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    from dotenv.parser import parse_stream

    values = {}
    for entry in parse_stream(io.StringIO(decode(path.read_bytes(), path.name), newline=None)):
        if entry.error or _is_other_syntax(entry):
            # The line itself may hold a key, so only its number is given.
            text = entry.original.string
            line = entry.original.line + text[: len(text) - len(text.lstrip())].count("\n")
            raise SettingsError(
                f"Line {line} of {path.name} cannot be read.", "Write it as NAME=value."
            )
        if entry.key and entry.value:
            windows_path = _WINDOWS_PATH.match(entry.original.string)
            values[entry.key] = windows_path[1] if windows_path else entry.value
    return values


def _is_other_syntax(entry: "Binding") -> bool:
    """`NAME:value` and PowerShell's `$env:NAME=value` would pass as names that nothing reads."""
    key = entry.key or ""
    return key.lower().startswith("$env:") or (":" in key and entry.value is None)


def _local_settings(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    remedy = "Follow local.settings.sample.json."
    try:
        document = json.loads(decode(path.read_bytes(), path.name))
    except json.JSONDecodeError as error:
        cause = f"{path.name} is not valid JSON (line {error.lineno})."
        raise SettingsError(cause, remedy) from None
    values = document.get("Values", {}) if isinstance(document, dict) else None
    if not isinstance(values, dict):
        raise SettingsError(f'{path.name} has no "Values" object.', remedy)
    if document.get("IsEncrypted"):
        raise SettingsError(f"{path.name} is encrypted.", "Run `func settings decrypt`.")
    return {
        name: value if isinstance(value, str) else json.dumps(value)
        for name, value in values.items()
        if value is not None
    }

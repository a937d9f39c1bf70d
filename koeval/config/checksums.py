"""A protocol with checksums in place of the user's text, as a scores-only export holds it."""

import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any

from koeval.config.options import CAP_NAMES, Protocol

_EXTRA = "extra_body"
_TEXTS = ("system", "prompt", "judge_guidance")
# What koeval sends. Any other parameter is the user's, its name too.
_OWN = {*CAP_NAMES, "temperature", "logprobs", "top_logprobs", "echo"}
_OWN_WORDS = {"reasoning_effort", "api"}


def with_checksums(protocol: Protocol) -> Protocol:
    """Doing it twice changes nothing."""
    texts = {name: checksum_of(text) for name, text in _texts(protocol).items()}
    return _with_extra(protocol, _hidden_extra(protocol)).model_copy(update=texts)


def has_checksums(protocol: Protocol) -> bool:
    return any(map(_is_checksum, _texts(protocol).values())) or _is_hidden(extra_body_of(protocol))


def comparable(protocols: Sequence[Protocol]) -> list[Protocol]:
    """So that a text equals its checksum. The text is kept wherever one of them has it."""
    if not any(map(has_checksums, protocols)):
        return list(protocols)
    texts = {
        checksum_of(t): t for p in protocols for t in _texts(p).values() if not _is_checksum(t)
    }
    extras = [extra_body_of(each) for each in protocols]
    known = {checksum_of(extra): extra for extra in extras if extra and not _is_hidden(extra)}
    extras = [known.get(extra[_EXTRA], extra) if _is_hidden(extra) else extra for extra in extras]
    if any(map(_is_hidden, extras)):
        # Which of its fields differ cannot be told.
        extras = [_hidden_extra(each) for each in protocols]
    return [
        _with_extra(each, extra).model_copy(
            update={name: texts.get(text, text) for name, text in _texts(each).items()}
        )
        for each, extra in zip(protocols, extras, strict=True)
    ]


def guidance_checksum(protocol: Protocol) -> str | None:
    return protocol.judge_guidance and checksum_of(protocol.judge_guidance)


def _texts(protocol: Protocol) -> dict[str, str]:
    return {name: text for name in _TEXTS if (text := getattr(protocol, name))}


def checksum_of(value: object) -> str:
    if _is_checksum(value):
        return str(value)
    return f"sha256:{hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()}"


def _is_checksum(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"sha256:[0-9a-f]{64}", value))


def _is_own(name: str, value: object) -> bool:
    """An extra body can put any text under some of these names."""
    if isinstance(value, str):
        return name in _OWN_WORDS and bool(re.fullmatch(r"[a-z]{1,20}", value))
    return name in _OWN and isinstance(value, int | float)


def extra_body_of(protocol: Protocol) -> dict[str, Any]:
    return {name: value for name, value in protocol.parameters.items() if not _is_own(name, value)}


def _is_hidden(extra: dict[str, Any]) -> bool:
    return len(extra) == 1 and _is_checksum(extra.get(_EXTRA))


def _hidden_extra(protocol: Protocol) -> dict[str, Any]:
    extra = extra_body_of(protocol)
    return {_EXTRA: checksum_of(extra)} if extra and not _is_hidden(extra) else extra


def _with_extra(protocol: Protocol, extra: dict[str, Any]) -> Protocol:
    own = {name: value for name, value in protocol.parameters.items() if _is_own(name, value)}
    return protocol.model_copy(update={"parameters": own | extra})

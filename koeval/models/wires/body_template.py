"""The JSON that a user's application is sent, with `{{name}}` where a case's values go."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from koeval.errors import SettingsError
from koeval.phrases import say
from koeval.text.placeholders import fill, names_in

_MOST_CHARACTERS = 100_000
_STRING_OR_PLACEHOLDER = re.compile(r'"(?:[^"\\]|\\.)*"|\{\{([^{}"\n]*)\}\}')
# Marks a placeholder that stood outside quotes. No setting can hold this character.
_UNQUOTED = "\0"


@dataclass(frozen=True)
class BodyTemplate:
    """Parsed before it is filled, so that no value can change the body's shape."""

    document: Any

    @classmethod
    def parse(cls, variable: str, text: str) -> "BodyTemplate":
        """No error quotes the text, any part of which may be a key."""

        def quoted(found: re.Match[str]) -> str:
            is_placeholder = found[1] and names_in(found[0])
            return json.dumps(_UNQUOTED + found[0]) if is_placeholder else found[0]

        remedy = say(
            "application.write_body",
            "Write it as a JSON object with placeholders in its values: '{example}'.",
            example='{"query": "{{question}}"}',
        )
        if len(text) > _MOST_CHARACTERS:
            cause = say(
                "model.over_limit",
                "{variable} is over the limit of {most:,} characters.",
                variable=variable,
                most=_MOST_CHARACTERS,
            )
            raise SettingsError(cause, remedy)
        try:
            template = cls(json.loads(_STRING_OR_PLACEHOLDER.sub(quoted, text), strict=False))
            is_valid = not any(names_in(name) for name, _ in leaves(template.document))
        except (ValueError, RecursionError):
            is_valid = False
        if not (is_valid and isinstance(template.document, dict | list)):
            cause = say("model.not_valid_json", "{variable} is not valid JSON.", variable=variable)
            raise SettingsError(cause, remedy)
        return template

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for _, text in self._texts for name in names_in(text)))

    @property
    def constants(self) -> list[tuple[str, str]]:
        """The texts that are the same for every case, each with its field's name."""
        return [(name, text) for name, text in self._texts if not names_in(text)]

    @property
    def _texts(self) -> list[tuple[str, str]]:
        return [(name, value) for name, value in leaves(self.document) if isinstance(value, str)]

    def filled(self, values: Mapping[str, Any], columns: Mapping[str, str]) -> Any:
        """`values` keep their types. A column is text, but outside quotes it may be JSON."""
        known = {**columns, **values}

        def filled(part: Any) -> Any:
            if isinstance(part, dict):
                return {name: filled(each) for name, each in part.items()}
            if isinstance(part, list):
                return list(map(filled, part))
            if not isinstance(part, str):
                return part
            names = names_in(part)
            if part.startswith(_UNQUOTED) and names[0] not in (*values, "context"):
                return _json_or_text(columns[names[0]])
            if part.count("{{") == len(names) == 1 and not fill(part, lambda _: "").strip(
                _UNQUOTED
            ):
                return known[names[0]]
            return fill(part, lambda name: as_text(known[name]))

        return filled(self.document)


def leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Each value that holds no other, with the name of its field."""
    if isinstance(value, dict) and value:
        for field, each in value.items():
            yield from leaves(each, field)
    elif isinstance(value, list) and value:
        for each in value:
            yield from leaves(each, name)
    else:
        yield name, value


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _json_or_text(text: str) -> Any:
    try:
        value = json.loads(text)
        # Python reads NaN and 1e999, which JSON cannot carry.
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError):
        return text
    return text if isinstance(value, str) else value

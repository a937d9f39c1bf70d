"""`{{name}}` in a user's template. After a backslash it is plain text, as JSON always is."""

import re
from collections.abc import Callable

_PLACEHOLDER = re.compile(r"(\\?)\{\{ *+(?!')([^{}\"\n]*[^{}\"\s]) *\}\}")


def names_in(template: str) -> list[str]:
    return list(
        dict.fromkeys(name for escape, name in _PLACEHOLDER.findall(template) if not escape)
    )


def fill(template: str, value_of: Callable[[str], str]) -> str:
    """In one pass, so that braces in a value stay text."""
    return _PLACEHOLDER.sub(
        lambda found: found[0][1:] if found[1] else value_of(found[2]), template
    )


def escaped(text: str) -> str:
    """The template that gives just this text."""
    return _PLACEHOLDER.sub(lambda found: "\\" + found[0], text)

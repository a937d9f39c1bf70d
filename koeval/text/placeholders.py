"""`{{name}}` in a user's template."""

import re
from collections.abc import Callable

_PLACEHOLDER = re.compile(r"\{\{ *([^{}\"\n]*[^{}\"\s]) *\}\}")


def names_in(template: str) -> list[str]:
    return list(dict.fromkeys(_PLACEHOLDER.findall(template)))


def fill(template: str, value_of: Callable[[str], str]) -> str:
    """In one pass, so that braces in a value stay text."""
    return _PLACEHOLDER.sub(lambda found: value_of(found[1]), template)

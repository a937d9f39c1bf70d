"""Reads an experiment's YAML file, or a dict like it, into the body of `POST /experiments`."""

import json
import math
import re
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from koeval.client.files import MOST_TEXT_BYTES, FilePath, read_text, with_prompts
from koeval.client.transport import Json
from koeval.errors import InputError, TooLargeError
from koeval.experiments.request import MOST_VARIANTS
from koeval.text.display import setting

_SEE_THE_GUIDE = "docs/choose-a-model.md has an example."


class _Loader(yaml.SafeLoader):
    """By default the second of two equal keys wins, which would silently drop a variant."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value == "<<":
                continue
            # In braces, `a: 1,000` is `a: 1` and a key `000` with no value.
            if node.flow_style and re.fullmatch(r"\d{3}", key.value) and value.value == "":
                problem = "a number must be written without commas"
                raise yaml.MarkedYAMLError(None, None, problem, key.start_mark)
            if key.value in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value!r} is repeated", key.start_mark)
            seen.add(key.value)
            # A label such as `4.10` or `off` is kept as it is written.
            key.tag = self.DEFAULT_SCALAR_TAG
        for key, value in node.value:
            if key.value in ("name", "baseline") and isinstance(value, yaml.ScalarNode):
                value.tag = self.DEFAULT_SCALAR_TAG
        return node


def read_experiment(file: FilePath | Json) -> Json:
    """With the matrix written out as variants, and each prompt's file read."""
    if isinstance(file, dict):
        fields, folder = dict(file), Path()
    else:
        path = Path(file).expanduser()
        fields, folder = _parse(read_text(path), path.name), path.parent
    variants = dict(_mapping(fields.get("variants") or {}, "`variants`"))
    for label, options in _expand(_mapping(fields.pop("matrix", None) or {}, "`matrix`")):
        if label in variants:
            cause = f"Two variants have the label {label!r}."
            raise InputError(cause, "Take one out of the matrix, and name it under `variants`.")
        variants[label] = options
    fields["variants"] = {
        label: with_prompts(_mapping(options or {}, f"The variant {label!r}"), folder)
        for label, options in variants.items()
    }
    return with_prompts(fields, folder)


def _parse(text: str, name: str) -> Json:
    try:
        loaded = yaml.load(text, _Loader)
        # Aliases can make a short file stand for gigabytes.
        parts, size = [], 0
        for part in json.JSONEncoder(default=str, allow_nan=False).iterencode(loaded):
            parts.append(part)
            if (size := size + len(part)) > 10 * MOST_TEXT_BYTES:
                raise TooLargeError(f"The aliases in {name} make it too large.", "Use fewer.")
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{name}{line}: {error.problem}.", "Correct the YAML.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{name} is not valid YAML: {reason}.", "Correct it.") from None
    return _mapping(json.loads("".join(parts)), name)


def _mapping(value: object, what: str) -> Json:
    if not isinstance(value, dict):
        raise InputError(f"{what} must hold `name: value` pairs.", _SEE_THE_GUIDE)
    return value


def _expand(matrix: Json) -> list[tuple[str, Json]]:
    """A variant for each combination, labelled with its values."""
    for option, values in matrix.items():
        if not isinstance(values, list) or not values:
            raise InputError(f"In `matrix`, {option!r} must be a list of values.", _SEE_THE_GUIDE)
    if (size := math.prod(map(len, matrix.values()))) > MOST_VARIANTS:
        cause = f"The matrix has {size:,} variants, and the limit is {MOST_VARIANTS}."
        raise InputError(cause, "List fewer values.")
    variants = [dict(zip(matrix, values, strict=True)) for values in product(*matrix.values())]
    return [("/".join(map(_label_part, each, each.values())), each) for each in variants if each]


def _label_part(option: str, value: object) -> str:
    if option == "model" and isinstance(value, str):
        return value.partition(":")[2] or value
    if option == "model" and callable(value):
        return str(getattr(value, "__name__", type(value).__name__))
    if option in ("system_file", "prompt_file") and isinstance(value, str | Path):
        return Path(value).stem
    return f"{option}={' '.join(setting(value).split())[:30]}"

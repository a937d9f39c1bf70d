"""References that are a JSON Schema. Nothing that one refers to is ever fetched."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from koeval.phrases import say
from koeval.tasks.cases import patterns

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator

# The others are checked only if further packages are installed, which must not change a score.
_FORMATS = ("date", "email", "ipv4", "ipv6", "uuid")
_INVALID = say("task.json_schema_not", "its JSON Schema is not valid")


def is_schema(wanted: Any) -> bool:
    """An expected object may have a `type` or `items` too, so these alone are not enough."""
    if not isinstance(wanted, dict):
        return False
    if wanted.keys() & {"$schema", "$ref", "$defs", "anyOf", "oneOf", "allOf"}:
        return True
    fields, kind = wanted.get("properties"), wanted.get("type")
    if isinstance(fields, dict) and kind in ("object", ["object", "null"], None):
        is_described = bool(fields) and all(isinstance(each, dict) for each in fields.values())
        return bool(kind) or (is_described and wanted.keys() <= {"properties", "required", "title"})
    if kind == "object":
        return len(wanted) == 1 or bool(wanted.keys() & {"required", "additionalProperties"})
    return kind == "array" and (
        len(wanted) == 1
        or isinstance(wanted.get("items"), dict)
        or bool(wanted.keys() & {"minItems", "maxItems", "prefixItems", "uniqueItems"})
    )


def has_rules(schema: dict[str, Any]) -> bool:
    from jsonschema import Draft202012Validator

    return bool(schema.keys() & Draft202012Validator.VALIDATORS.keys())


def flaw(schema: dict[str, Any]) -> str | None:
    from jsonschema import SchemaError
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    if not isinstance(schema.get("$schema", ""), str):
        return _INVALID
    try:
        validator = _validator(schema)
        validator.check_schema(schema)
        resolver = Registry[Any]().resolver_with_root(DRAFT202012.create_resource(schema))
        for key, value in entries(schema):
            if key in ("$ref", "$dynamicRef") and isinstance(value, str):
                resolver.lookup(value)
            elif key == "pattern" and isinstance(value, str) and (cause := patterns.flaw(value)):
                return cause
            elif key == "patternProperties":
                # The library would match these with no limit on the time.
                return say(
                    "task.json_schema",
                    "its JSON Schema has patternProperties, so use propertyNames instead",
                )
        # A schema that is only a reference to itself never ends.
        validator.is_valid({})
    except Unresolvable:
        return say(
            "task.json_schema_ref", "its JSON Schema has a $ref to something that it does not hold"
        )
    except (SchemaError, RecursionError, ValueError):
        return _INVALID
    return None


def fault(
    schema: dict[str, Any],
    given: Any,
    name: str = "$",
    counts: Callable[["ValidationError"], bool] = lambda _: True,
) -> str | None:
    """Names the first field that breaks it, of those that `counts`. Raises `TimeoutError`."""
    from jsonschema.exceptions import best_match
    from referencing.exceptions import Unresolvable

    try:
        errors = _validator(schema).iter_errors(given)
        error = next(filter(counts, errors), None)
    except (RecursionError, OverflowError, Unresolvable):
        return "cannot be checked against the schema"
    # Under `anyOf`, the alternative that came nearest says the most.
    return None if error is None else _worded(best_match([error]), name)


def _worded(error: "ValidationError", name: str) -> str:
    path = name + "".join(f"[{n}]" if type(n) is int else f".{n}" for n in error.absolute_path)
    rule: Any = error.validator_value
    given: Any = error.instance
    if error.validator == "required" and isinstance(rule, list):
        return f"{path}.{next(each for each in rule if each not in given)} is missing"
    if error.validator == "additionalProperties" and isinstance(error.schema, dict):
        known = error.schema.get("properties", ())
        return f"{path}.{next(each for each in given if each not in known)} is not allowed"
    return f"{path} fails {error.validator or 'false'}"


def _validator(schema: dict[str, Any]) -> "Validator":
    from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators
    from referencing import Registry

    def pattern(validator: Any, wanted: str, given: Any, schema: Any) -> Iterator[ValidationError]:
        if isinstance(given, str) and patterns.search(wanted, given) is None:
            yield ValidationError("does not match")

    draft = validators.validator_for(schema, default=Draft202012Validator)
    timed = validators.extend(draft, {"pattern": pattern})  # type: ignore[no-untyped-call]
    # With `$schema`, a reference to the root would bring back the library's own `pattern`.
    rules = {key: value for key, value in schema.items() if key != "$schema"}
    made: Validator = timed(rules, registry=Registry(), format_checker=FormatChecker(_FORMATS))
    return made


def entries(node: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(node, dict):
        yield from node.items()
        node = list(node.values())
    if isinstance(node, list):
        for each in node:
            yield from entries(each)

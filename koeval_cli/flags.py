"""The flags that commands share, and those made from a request's fields.

So each option is declared once, and the app checks its value.
"""

import inspect
import json
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, ClassVar

import typer
from typer.core import TyperCommand

from koeval.client.messages import print_message
from koeval.client.transport import Json
from koeval.config.collector import collector_paused
from koeval.errors import InputError

AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
Format = Annotated[
    str | None, typer.Option("--format", help="json, md or html, in place of the table.")
]
Text = str | None
RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id.")]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Save reports in DIR/RUN, not in KOEVAL_HOME/reports/RUN."),
]
Detach = Annotated[bool, typer.Option("--detach", help="Return at once; the run goes on.")]
Sheet = Annotated[
    str | None, typer.Option(metavar="NAME", help="The sheet to read, if a workbook has several.")
]
Column = Annotated[str | None, typer.Option(metavar="NAME", help="If it has an unusual name.")]
OptionColumns = Annotated[
    str | None, typer.Option(metavar="NAMES", help="Several, by commas, or one that holds a list.")
]
AnswerFormat = Annotated[
    str | None, typer.Option(help="letter, index0, index1 or text, where the file leaves it open.")
]
_SCALARS = {"string": str, "integer": int, "number": float}
# Fields whose flag is not named after them, with the flag and what its value looks like.
_SPELLINGS = {
    "slots": ("--slot", "SLOT=SET"),
    "scorers": ("--scorer", "NAME"),
    "against": ("--against", "BASE"),
    "reuse": ("--reuse", "RUN"),
    "gate": ("--gate", "MARGIN"),
    "require": ("--require", "'NAME>=VALUE'"),
}
_GIVEN = "koeval.request"


class WarnsOfRepeats(TyperCommand):
    """Warns of an option that takes one value and was given several."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for option, count in Counter(given).items():
            if count > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                print_message(
                    f"Warning: {option.opts[0]} was given {count} times. Only the last is used."
                )
        return super().parse_args(ctx, args)


class RequestCommand(WarnsOfRepeats):
    """Has a flag for each field of a request that its function does not take itself.

    The request is imported only when this command is chosen, which keeps `koeval --help` quick.
    """

    # A class, and its module.
    request: ClassVar[str]
    module: ClassVar[str]
    _flags: "list[_Flag] | None" = None

    def get_params(self, ctx: Any) -> list[Any]:
        if self._flags is None:
            with collector_paused():
                schema = getattr(import_module(self.module), self.request).model_json_schema()
            self._flags = _flags_of(schema, skip={param.name for param in self.params})
            place = sum(param.required for param in self.params)
            self.params[place:place] = _as_params(self._flags)
        return super().get_params(ctx)

    def invoke(self, ctx: Any) -> Any:
        values = [(flag, ctx.params.pop(flag.field)) for flag in self._flags or ()]
        ctx.meta[_GIVEN] = {
            flag.field: flag.parse(value) for flag, value in values if value not in (None, (), [])
        }
        return super().invoke(ctx)


def flags_from(request: str, module: str = "koeval.runs.request") -> type[RequestCommand]:
    return type(f"{request}Command", (RequestCommand,), {"request": request, "module": module})


def given_options(ctx: typer.Context) -> Json:
    """Only what the user gave, so that every default is the app's."""
    return dict(ctx.meta[_GIVEN])


@dataclass(frozen=True)
class _Flag:
    field: str
    spelling: str
    # As Typer is to read it. The app checks the value, so that its errors are the same everywhere.
    kind: Any
    help: str
    metavar: str | None = None
    parse: Callable[[Any], object] = lambda value: value


def _flags_of(schema: Json, skip: Collection[str | None]) -> list[_Flag]:
    flags = []
    for name in (name for name in schema["properties"] if name not in skip):
        flags.append(_flag(name, schema["properties"][name]))
        # The client reads the file.
        if name in ("system", "prompt"):
            flags.append(_Flag(f"{name}_file", f"--{name}-file", str, "From a file.", "FILE"))
    return flags


def _flag(name: str, field: Json) -> _Flag:
    from koeval.config.options import flag_of

    spelling, metavar = _SPELLINGS.get(name, (flag_of(name), None))
    text, default = field.get("description", ""), field.get("default")
    if default is not None and default is not False:
        text += f"  [default: {default}]"
    choices = [each for each in field.get("anyOf", [field]) if each.get("type") != "null"]
    match choices:
        case [{"type": "boolean"}]:
            negative = "" if default is False else f"/--no-{spelling[2:]}"
            return _Flag(name, spelling + negative, bool, text)
        case [{"type": kind} as scalar] if kind in _SCALARS:
            values = "|".join(map(str, scalar.get("enum", ())))
            return _Flag(name, spelling, _SCALARS[kind], text, metavar or values or None)
        case [{"type": "array", "items": {"type": "string"}}]:
            return _Flag(name, spelling, list[str], text, metavar or "A,B,...", split_commas)
        case [{"type": "object", "additionalProperties": {"type": "string"}}]:
            return _Flag(name, spelling, list[str], text, metavar or "NAME=VALUE", _pairs)
        case _:
            return _Flag(name, spelling, str, text, "JSON", partial(_json, spelling))


def _as_params(flags: list[_Flag]) -> list[Any]:
    """Typer's public way to make options is to read them from a function's signature."""

    def holder() -> None: ...

    holder.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter(
                flag.field,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[
                    flag.kind | None,
                    typer.Option(flag.spelling, help=flag.help, metavar=flag.metavar),
                ],
            )
            for flag in flags
        ]
    )
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command()(holder)
    return list(typer.main.get_command(app).params)


def split_commas(values: list[str] | None) -> list[str] | None:
    """`--subjects a,b` is `--subjects a --subjects b`."""
    return values and [
        part.strip() for value in values for part in value.split(",") if part.strip()
    ]


def _pairs(values: list[str]) -> dict[str, str]:
    return dict(value.partition("=")[::2] for value in values)


def _json(spelling: str, text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        remedy = """Write an object, such as '{"top_p": 0.9}'."""
        raise InputError(f"{spelling} is not valid JSON: {error}.", remedy) from None

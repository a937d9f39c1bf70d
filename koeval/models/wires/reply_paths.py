"""Picks the answer, the passages and the tool calls out of an application's JSON."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from koeval.errors import SettingsError, some
from koeval.models.faults import Fault
from koeval.models.wires.body_template import as_text
from koeval.models.wires.documents import dig, tool_call
from koeval.phrases import Phrase, say
from koeval.replies import Reply, ToolCall
from koeval.text.think_tags import split_thinking

PARTS = ("ANSWER", "CONTEXT", "TOOL_CALLS")
_ARGUMENTS = ("arguments", "args", "input", "parameters")
_MOST_FIELDS = 20
_DEEPEST = 4


@dataclass(frozen=True)
class ReplyPaths:
    # By part, for those that are set.
    paths: Mapping[str, str]
    variables: Mapping[str, str]

    def check(self) -> None:
        for part, path in self.paths.items():
            try:
                jmespath.compile(path)
            except (JMESPathError, RecursionError):
                cause = say(
                    "application.not_path",
                    "{variable} is not a JMESPath expression.",
                    variable=self.variables[part],
                )
                remedy = say(
                    "application.write_path",
                    "Write it as data.answer or sources[*].text, with no $ in front. "
                    "A Korean name goes in double quotes.",
                )
                raise SettingsError(cause, remedy) from None

    def find(self, part: str, document: Any) -> Any:
        try:
            return jmespath.search(self.paths[part], document) if part in self.paths else None
        # A function, such as `join`, was given a field that is absent.
        except (JMESPathError, TypeError):
            return None

    def read(self, document: Any) -> Reply | Fault | None:
        """None if it is an error, and a fault if the paths do not fit it."""
        answer = self.find("ANSWER", document)
        found = [_call(each) for each in _listed(self.find("TOOL_CALLS", document))]
        calls = tuple(filter(None, found))
        if len(calls) < len(found):
            cause = say(
                "application.no_call_name",
                "What {variable} found is not a call with a name and arguments",
                variable=self.variables["TOOL_CALLS"],
            )
            return self._misfit(cause, document)
        # A projection, such as `parts[*].text`, gives a list even where there is one text.
        if isinstance(answer, list) and "[" in self.paths["ANSWER"] and len(answer) < 2:
            answer = answer[0] if answer else None
        if _is_error(document):
            return None
        if answer is None and not calls:
            cause = say(
                "application.no_answer",
                "The reply has neither an answer at {variable} nor a tool call",
                variable=self.variables["ANSWER"],
            )
            return self._misfit(cause, document)
        text, reasoning = split_thinking("" if answer is None else as_text(answer))
        context = tuple(map(as_text, _listed(self.find("CONTEXT", document))))
        return Reply(text, reasoning=reasoning, tool_calls=calls, context=context)

    def _misfit(self, cause: Phrase, document: Any) -> Fault:
        message = say(
            "application.its_fields",
            "{cause}. Its fields are: {fields}",
            cause=cause,
            fields=fields_of(document),
        )
        remedy = say(
            "application.correct_path",
            "Correct the path. `koeval doctor` shows what each path finds.",
        ).in_console(say("application.correct_path_setting", "Correct the path in the settings."))
        return Fault("rejected", message, code="request_refused", remedy=remedy)


def fields_of(document: Any) -> str:
    """Names alone, written as paths: a value may be a private case's answer."""
    paths = dict.fromkeys(path for path, _ in _fields(document))
    return some(paths, _MOST_FIELDS)


def _fields(value: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and value and depth < _DEEPEST:
        for name, each in value.items():
            written = name if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else f'"{name}"'
            yield from _fields(each, f"{path}.{written[:60]}".removeprefix("."), depth + 1)
    elif isinstance(value, list) and value and depth < _DEEPEST:
        for each in value[:_MOST_FIELDS]:
            yield from _fields(each, f"{path}[*]", depth + 1)
    else:
        yield path or "@", value


def _is_error(document: Any) -> bool:
    """Many services answer 200 whatever happened, with an apology where the answer would be."""
    status = str(dig(document, "status")).lower()
    has_failed = dig(document, "success") is False or status in ("error", "fail", "failed")
    return has_failed or bool(dig(document, "error") or dig(document, "errors"))


def _listed(found: Any) -> list[Any]:
    if isinstance(found, list):
        return [item for each in found for item in _listed(each)]
    return [] if found in (None, "", {}) else [found]


def _call(given: Any) -> ToolCall | None:
    inner = dig(given, "function")
    call = inner if isinstance(inner, dict) else given
    if not isinstance(name := dig(call, "name"), str):
        return None
    arguments = next((call[each] for each in _ARGUMENTS if call.get(each) is not None), {})
    return tool_call(given.get("call_id") or given.get("id"), name, arguments)

"""Picks the answer, the passages and the tool calls out of an application's JSON."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from koeval.errors import SettingsError, some
from koeval.models.faults import Fault
from koeval.models.wires.body_template import as_text, leaves
from koeval.models.wires.documents import dig
from koeval.phrases import Phrase, say
from koeval.replies import Reply, read_call
from koeval.text.think_tags import split_thinking

PARTS = ("ANSWER", "CONTEXT", "TOOL_CALLS")
_LITERAL_OR_NAME = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|`[^`]*`|(\w+)""")
# What services call these parts. One that is filled beside a path that finds nothing shows a typo.
_USUAL_NAMES = {
    "CONTEXT": re.compile(
        r"(source|doc|document|passage|chunk|citation|reference|hit)s|contexts?|출처|문서", re.I
    ),
    "TOOL_CALLS": re.compile(r"(tool|function)_?(calls?|uses?)|calls", re.I),
}
_NO_ERROR = {"", "0", "none", "null", "false", "ok", "success", "200", "[]", "{}"}
_FIELD = re.compile(r"[^\W\d]\w{0,40}")
_MOST_FIELDS = 20
_DEEPEST = 6


@dataclass(frozen=True)
class ReplyPaths:
    # By part, for those that are set.
    paths: Mapping[str, str]
    setting_of: Mapping[str, str]

    @classmethod
    def parse(cls, given: Mapping[str, str], setting_of: Mapping[str, str]) -> "ReplyPaths":
        """JMESPath wants a Korean name in double quotes, which a .env file would strip."""

        def quoted(found: re.Match[str]) -> str:
            return f'"{found[1]}"' if found[1] and not found[1].isascii() else found[0]

        paths = {part: _LITERAL_OR_NAME.sub(quoted, path) for part, path in given.items()}
        remedy = say(
            "application.write_path",
            "Write it as data.answer or sources[*].text, with no $ in front.",
        )
        for part, path in paths.items():
            try:
                jmespath.compile(path)
            except (JMESPathError, RecursionError):
                cause = say(
                    "application.not_path",
                    "{variable} is not a JMESPath expression.",
                    variable=setting_of[part],
                )
                raise SettingsError(cause, remedy) from None
        if paths.get("CONTEXT", "").startswith(f"{paths['ANSWER']}."):
            cause = say(
                "application.holds_passages",
                "{variable} names an object that holds the passages too, and not the answer alone.",
                variable=setting_of["ANSWER"],
            )
            raise SettingsError(cause, remedy)
        return cls(paths, setting_of)

    def read(self, document: Any) -> Reply | Fault | None:
        """None if it is an error, and a fault if the paths do not fit it."""
        found = {part: _search(self.paths.get(part), document) for part in PARTS}
        answer = found["ANSWER"]
        if answer is not document and _is_error(document):
            return None
        try:
            calls = tuple(map(read_call, _listed(found["TOOL_CALLS"])))
        except TypeError:
            cause = say(
                "application.no_call_name",
                "What {variable} found is not a call with a name and arguments",
                variable=self.setting_of["TOOL_CALLS"],
            )
            remedy = say(
                "application.map_calls",
                "If those are the calls, say which of their fields is which, as in `{example}`. "
                "If not, correct the path.",
                example=_call_mapping(self.paths["TOOL_CALLS"], found["TOOL_CALLS"]),
            )
            return replace(self._misfit(cause, document), remedy=remedy)
        # A path such as `parts[*].text` gives the pieces of one text.
        is_projection = re.search(r"\[[*?\]]", self.paths["ANSWER"])
        if is_projection and isinstance(answer, list):
            answer = "\n".join(map(as_text, answer)) if answer else None
        for part in _USUAL_NAMES:
            if part in self.paths and self._is_mistyped(part, found[part], document):
                cause = say(
                    "application.finds_nothing",
                    "{variable} finds nothing, though the reply seems to hold what it looks for",
                    variable=self.setting_of[part],
                )
                return self._misfit(cause, document)
        if answer is None and not calls:
            cause = say(
                "application.no_answer",
                "The reply has neither an answer at {variable} nor a tool call",
                variable=self.setting_of["ANSWER"],
            )
            return self._misfit(cause, document)
        text, reasoning = split_thinking("" if answer is None else as_text(answer))
        context = tuple(map(as_text, _listed(found["CONTEXT"])))
        return Reply(text, reasoning=reasoning, tool_calls=calls, context=context)

    def _is_mistyped(self, part: str, found: Any, document: Any) -> bool:
        path = self.paths[part]
        if found is None:
            usual, named = _USUAL_NAMES[part], path.rpartition(".")[2]
            held = (name for _, name, value in _fields(document) if value and usual.search(name))
            is_list = {name for _, name, value in _fields(document) if isinstance(value, list)}
            is_null = any(name == named for _, name, value in _fields(document) if value is None)
            return not is_null and any(name in is_list for name in held)
        # The list is there, and none of its items has the field.
        each_of = re.fullmatch(r"(.+)\[\*?\]\.[^\[|]+", path)
        is_empty = part == "CONTEXT" and found == []
        return bool(is_empty and each_of and _listed(_search(each_of[1], document)))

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
        return Fault("rejected", message, billed=True, code="request_refused", remedy=remedy)


def _call_mapping(path: str, found: Any) -> str:
    """With the call's own fields, where it has just one text and one object."""
    call = _listed(found)[0]
    fields = call.items() if isinstance(call, dict) else ()
    texts, objects = (
        [name for name, value in fields if isinstance(value, kind) and _FIELD.fullmatch(name)]
        for kind in (str, dict)
    )
    name, arguments = (*texts, *objects) if len(texts) == len(objects) == 1 else ("NAME", "ARGS")
    each = "[*]" if isinstance(found, list) and not path.endswith("]") else ""
    start = "calls[*]" if "{" in path else f"{path}{each}"
    return f"{start}.{{name: {name}, arguments: {arguments}}}"


def fields_of(document: Any) -> str:
    """Names alone, written as paths: a value may be a private case's answer."""
    fields = _fields(document)
    ends = (path for path, _, value in fields if not (value and isinstance(value, dict | list)))
    return some(dict.fromkeys(path or "@" for path in ends), _MOST_FIELDS)


def _fields(
    value: Any, path: str = "", name: str = "", depth: int = 0
) -> Iterator[tuple[str, str, Any]]:
    yield path, name, value
    if isinstance(value, dict) and depth < _DEEPEST:
        for field, each in value.items():
            # Cut whole, since half of a key would not be recognised.
            written = field if field.isidentifier() else f'"{field}"'
            inner = f"{path}.{written if len(field) < 100 else '*'}".removeprefix(".")
            yield from _fields(each, inner, field, depth + 1)
    elif isinstance(value, list) and depth < _DEEPEST:
        for each in value[:_MOST_FIELDS]:
            yield from _fields(each, f"{path}[*]", "", depth + 1)


def _search(path: str | None, document: Any) -> Any:
    try:
        return jmespath.search(path, document) if path else None
    # A function, such as `join`, was given a field that is absent.
    except (JMESPathError, TypeError):
        return None


def _is_error(document: Any) -> bool:
    """Many services answer 200 whatever happened, with an apology where the answer would be."""
    statuses = (str(dig(document, name)).lower() for name in ("status", "statusCode", "code"))
    errors = leaves([dig(document, "error"), dig(document, "errors")])
    return (
        dig(document, "success") is False
        or any(re.fullmatch(r"error|fail(ed|ure)?|[45]\d\d", each) for each in statuses)
        or any(str(value).lower() not in _NO_ERROR for _, value in errors)
    )


def _listed(found: Any) -> list[Any]:
    if isinstance(found, list):
        return [item for each in found for item in _listed(each)]
    return [] if found in (None, "", {}) else [found]

"""Fills `{{column}}` from a case: in the system prompt, the prompt template and an application."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import lru_cache

from koeval.config.options import Protocol
from koeval.data.own.names import NAMES, names_a_key, own_name
from koeval.errors import InputError, TooLargeError, suggest
from koeval.phrases import joined, say
from koeval.questions import ANY_COLUMN, Question
from koeval.replies import Prompt
from koeval.text.placeholders import fill, names_in

_MOST_CHARACTERS = 1_000_000
_PARTS = ("question", "context", "id", "choices", "category", "group")
_PART_BY_NAME = {name: part for part in _PARTS for name in NAMES[part]}


def placeholders_of(protocol: Protocol) -> list[str]:
    """All that a run fills, as they are written."""
    texts = (protocol.system, protocol.prompt) if protocol.fills_braces else ()
    in_texts = (name for text in texts for name in names_in(text or ""))
    return [name for name in (*in_texts, *(protocol.app_inputs or ())) if name != ANY_COLUMN]


def names_the_passage(protocol: Protocol) -> bool:
    return any(_part(name) == "context" for name in placeholders_of(protocol))


def used_columns(
    protocol: Protocol, headings: Collection[str], may_quote: bool = False
) -> list[str]:
    """Of a set's other columns. Refuses a placeholder that nothing fills."""
    by_key = {_key(heading): heading for heading in headings}
    used = list(headings) if ANY_COLUMN in (protocol.app_inputs or ()) else []
    for name in placeholders_of(protocol):
        if heading := by_key.get(_key(name)):
            used.append(heading)
        elif (part := _part(name)) is None:
            raise _unfilled(name, headings if may_quote else ())
        # These are no part of a case's checksum, until a run sends them.
        elif part in ("category", "group"):
            used.append(part)
    return list(dict.fromkeys(used))


def with_columns(questions: Iterable[Question], used: Collection[str]) -> list[Question]:
    """A run holds only the columns that it uses, so no other can show or tell cases apart."""

    def columns(question: Question) -> dict[str, str]:
        given = {"category": question.category, "group": question.group, **question.inputs}
        return {name: given.get(name, "") for name in used}

    return [replace(q, inputs=columns(q)) if used or q.inputs else q for q in questions]


def system_prompt(question: Question, protocol: Protocol) -> str:
    text = protocol.system or ""
    return _filled(text, _with_passage(question, protocol)) if protocol.fills_braces else text


def as_asked(question: Question, protocol: Protocol) -> Question:
    """With the template as its text, and a passage only if that is to go before the text."""
    question = _with_passage(question, protocol)
    if protocol.prompt:
        question = replace(question, text=_worded(protocol.prompt, question))
    is_placed = question.context and (
        names_the_passage(protocol) or ANY_COLUMN in (protocol.app_inputs or ())
    )
    return replace(question, context="") if is_placed else question


def places_options(question: Question, protocol: Protocol) -> bool:
    return "choices" in _parts_in(protocol.prompt or "", question)


def as_judged(question: Question, protocol: Protocol) -> Question:
    """What was asked, after the values that were sent beside it, and always with its passage."""
    named = set(map(_key, placeholders_of(protocol)))
    if not (named or protocol.prompt):
        return question
    template = protocol.prompt or ""
    beside = named - set(map(_key, names_in(template)))
    beside |= {"category", "group"} & set(map(_part, beside))
    values = "\n".join(f"{n}: {v}" for n, v in question.inputs.items() if v and _key(n) in beside)
    passage = "" if "context" in _parts_in(template, question) else question.context
    text = _worded(template, question) if template else question.text
    return replace(question, text=text, context="\n\n".join(filter(None, (values, passage))))


def with_inputs(prompt: Prompt, question: Question, protocol: Protocol) -> Prompt:
    """For an application. `question` is the user's last message. It never holds the key."""
    if protocol.app_inputs is None or not prompt.messages:
        return prompt
    last = next(each for each in reversed(prompt.messages) if each["role"] == "user")
    asked = replace(_with_passage(question, protocol), text=last["content"])
    given = ("question", "context", "id", *question.inputs, *protocol.app_inputs)
    # A function gets every column, and the category too.
    names = ("category" if name == ANY_COLUMN else name for name in given)
    return replace(prompt, inputs={name: _value(asked, name) for name in names})


def _with_passage(question: Question, protocol: Protocol) -> Question:
    return replace(question, context="") if protocol.passage == "omit" else question


def _worded(template: str, question: Question) -> str:
    """A template that leaves out the question is followed by it."""
    text = _filled(template, question)
    is_asked = any(_value(question, name) == question.text for name in names_in(template))
    return text if is_asked else f"{text}\n\n{question.text}"


def _filled(template: str, question: Question) -> str:
    size = 0

    def value_of(name: str) -> str:
        nonlocal size
        value = _value(question, name)
        if (size := size + len(value)) > _MOST_CHARACTERS:
            cause = say(
                "template.too_long",
                "A filled prompt is over {most:,} characters.",
                most=_MOST_CHARACTERS,
            )
            raise TooLargeError(cause, say("template.fewer", "Use fewer placeholders."))
        return value

    return fill(template, value_of)


def _parts_in(template: str, question: Question) -> set[str | None]:
    columns = set(map(_key, question.inputs))
    return {_part(name) for name in names_in(template) if _key(name) not in columns}


def _value(question: Question, name: str) -> str:
    for heading, value in question.inputs.items():
        if _key(heading) == _key(name):
            return value
    match _part(name):
        case "question":
            return question.text
        case "choices":
            return "\n".join(map("{}. {}".format, question.letters, question.options))
        case part:
            return str(getattr(question, part)) if part else ""


_key = lru_cache(1024)(own_name)


def _part(name: str) -> str | None:
    return _PART_BY_NAME.get(_key(name))


def _unfilled(name: str, headings: Iterable[str]) -> InputError:
    written = "{{" + name[:60] + "}}"
    if names_a_key(name):
        return InputError(
            say("template.key", "{written} would give the right answer away.", written=written),
            say(
                "template.not_the_key",
                "Leave it out. If that column is no key, head it input:{name}.",
                name=name[:60],
            ),
        )
    literal = say(
        "template.literal", "To send it as it is, write {escaped}.", escaped=f"\\{written}"
    )
    return InputError(
        say("template.unfilled", "No column of the set fills {written}.", written=written),
        joined([suggest(name, [*headings, "question", "context", "category", "id"]), literal]),
    )

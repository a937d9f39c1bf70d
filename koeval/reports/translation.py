"""Puts phrases and the templates' text into a reader's words, from the catalogue `ko.po`."""

import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from string import Formatter
from typing import TYPE_CHECKING, Literal

from koeval.benchmarks import BUILT_IN
from koeval.phrases import EITHER, JOINED, OPTION, SCORE, Phrase, say
from koeval.reports.terms import SCORES, SETTINGS
from koeval.text import fold_name

if TYPE_CHECKING:
    from babel.messages import Catalog, Message

Language = Literal["en", "ko"]

# An imported phrase may hold anything, and must not multiply as it is filled in.
_LONGEST_SEPARATOR, _MOST_GROWTH = 20, 4
# With what stands for its value, as in `--judge PROVIDER:NAME`.
FLAG = re.compile(r"(?<![\w-])--([a-z]+(?:-[a-z]+)*)(?: [A-Z][A-Z:]+\b)?")
# What pages call each option, on forms, among a run's settings and in place of a flag.
LABELS = {
    "against": say("field.against", "Baseline run"),
    "answer_column": say("field.answer_column", "Answer column"),
    "assume_same_model": say("field.assume_same_model", "Assume the same model"),
    "baseline": say("field.baseline", "The model in use today"),
    "batch": say("field.batch", "Batch"),
    "benchmark": say("field.benchmark", "Benchmark"),
    "category_column": say("field.category_column", "Category column"),
    "concurrency": say("field.concurrency", "Requests at once"),
    "context_column": say("field.context_column", "Passage column"),
    "cot": say("field.cot", "Reasoning before the answer"),
    "extra_body": say("field.extra_body", "Further fields"),
    "extractor": say("field.extractor", "Rule that reads the answer"),
    "gate": say("field.gate", "Points that it may lose"),
    "gate_on": say("field.gate_on", "What to ask"),
    "input_tokens": say("field.input_tokens", "Tokens in a request"),
    "judge": say("field.judge", "Judge"),
    "judge_guidance": say("field.judge_guidance", "Guidance for the judge"),
    "judge_max_tokens": say("field.judge_max_tokens", "Cap on the judge's reply"),
    "judge_reasoning_effort": say("field.judge_reasoning_effort", "The judge's reasoning effort"),
    "limit": say("field.limit", "Questions from each"),
    "margin": say("field.margin", "Points that another may lose"),
    "max_cost": say("field.max_cost", "Cost cap"),
    "max_tokens": say("field.max_tokens", "Cap on a reply, in tokens"),
    "name": say("field.name", "Name"),
    "option_columns": say("field.option_columns", "Option columns"),
    "output_tokens": say("field.output_tokens", "Tokens in a reply"),
    "pass_mark": say("field.pass_mark", "Pass mark"),
    "private": say("field.private", "Private"),
    "question_column": say("field.question_column", "Question column"),
    "reasoning_effort": say("field.reasoning_effort", "Reasoning effort"),
    "repeats": say("field.repeats", "Repeats"),
    "passage": say("field.passage", "The cases’ passages"),
    "replace": say("field.replace", "Replace a monitor of this name"),
    "require": say("field.require", "Requirements"),
    "requests_per_month": say("field.requests_per_month", "Requests a month"),
    "rpm": say("field.rpm", "Requests a minute"),
    "scores_only": say("field.scores_only", "scores only"),
    "scoring": say("field.scoring", "Way of scoring"),
    "seed": say("field.seed", "Random seed"),
    "reuse": say("field.reuse", "Run to reuse"),
    "sheet": say("field.sheet", "Sheet"),
    "shots": say("field.shots", "Solved examples in the prompt"),
    "shots_as_turns": say("field.shots_as_turns", "Examples as chat turns"),
    "subjects": say("field.subjects", "Categories asked"),
    "system": say("field.system", "System prompt"),
    "template": say("field.template", "Prompt template"),
    "timezone": say("field.timezone", "Time zone"),
    "top_logprobs": say("field.top_logprobs", "Likeliest tokens listed"),
    "tpm": say("field.tpm", "Tokens a minute"),
    "wordings": say("field.wordings", "Wordings of the prompt"),
}


def translate(text: str, language: Language, in_console: bool = False) -> str:
    """A plain string stays as it is. So does a stored phrase that the catalogue cannot fill."""
    if not isinstance(text, Phrase):
        return text
    said = {name: translate(each, language, in_console) for name, each in text.arguments.items()}
    if text.code == JOINED:
        return said.pop("separator", " ")[:_LONGEST_SEPARATOR].join(filter(None, said.values()))
    if text.code == EITHER:
        return said.get("console" if in_console else "terminal", text)
    if text.code == OPTION and in_console:
        return _label(said.get("name", text), language)
    if text.code == SCORE and text in SCORES:
        return translate(SCORES[text], language)
    entry = _by_code().get(text.code)
    if not entry or fields_of(str(entry.id)) != said.keys():
        return text
    wording = str((language == "ko" and entry.string) or entry.id)
    if in_console:
        wording = FLAG.sub(lambda flag: _label(flag[1].replace("-", "_"), language), wording)
    filled = fill(wording, said)
    return filled if len(filled) < len(wording) + _MOST_GROWTH * (len(text) + 100) else text


def setting_label(name: str) -> str:
    return SETTINGS.get(name) or LABELS.get(name) or name


def korean_of(english: str, context: str | None = None) -> str:
    """Of a template's text."""
    entry = catalogue().get(english, context)
    return str((entry and entry.string) or english)


def korean_category(name: str, benchmark: str | None = None) -> str:
    """A user's own set keeps its names: its `Agreement` is not the linguist's."""
    if benchmark and benchmark not in BUILT_IN:
        return name
    return _categories().get(fold_name(name), name)


def fill(wording: str, values: Mapping[str, object]) -> str:
    pieces = Formatter().parse(wording)
    return "".join(literal + (str(values[name]) if name else "") for literal, name, *_ in pieces)


def fields_of(wording: str) -> set[str]:
    return {name for _, name, *_ in Formatter().parse(wording) if name}


def _label(name: str, language: Language) -> str:
    return f"‘{translate(LABELS.get(name, name), language)}’"


@cache
def catalogue(name: str = "ko.po") -> "Catalog":
    from babel.messages.pofile import read_po

    with files("koeval.reports").joinpath(name).open("rb") as file:
        return read_po(file, abort_invalid=True)


@cache
def _by_code() -> dict[str, "Message"]:
    return {entry.context: entry for entry in catalogue() if entry.context}


@cache
def _categories() -> dict[str, str]:
    return {fold_name(str(e.id)): str(e.string) for e in catalogue("ko_categories.po") if e.id}

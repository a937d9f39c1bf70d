"""Finds which column of a user's table holds what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from koeval.config.options import flag_of
from koeval.data.own.fields import fields_of
from koeval.data.own.names import (
    ASSERTIONS,
    LAST_RESORTS,
    LISTED_CONTEXTS,
    NAMES,
    NIKL_KINDS,
    RAGAS_CONTEXTS,
    REFERENCES,
    TOOLS_REFERENCES,
    criterion_name,
    nearest_column,
    own_name,
)
from koeval.data.own.options import OPTION, hangul_labels, has_series, option_columns
from koeval.data.tables.limits import check
from koeval.data.tables.nested import cell_text, field, value_of
from koeval.data.tables.table import Table, column_key
from koeval.errors import InputError, some, suggest
from koeval.phrases import Phrase, joined, say

_REPLIES = ("답변", "a")
_PLAIN = ("answer", "answers", "답", *_REPLIES)

AnswerFormat = Literal["letter", "index0", "index1", "text"]

# With any of these, a case can do without an answer.
_IN_PLACE_OF_ANSWER = ("rubric", "scoring", "messages", "expected_call", "documents")
_KEY = re.compile(r"\(?[A-Ja-j0-9①-⑩](?:[.)번]|\.0)?")
# Other tools' columns, which hold no options though they may equal the answer.
_NO_OPTIONS = (
    *(*NAMES["answer"], *LISTED_CONTEXTS, "response", "topickeyword", "keyword", "keywords"),
    *(
        "synthesizername",
        "targetfilename",
        "targetpageno",
        "contexttype",
        "metadata",
    ),
)
# Beside `messages`, these are a system prompt or a copy.
_BESIDE_MESSAGES = ("instruction", "input")
# In an exam, these may hold a source or an explanation.
_MAYBE_PROSE = ("reference", "target", "solution", "output", "모범답안", "모범답변", "기대답변")
_ROLES = tuple(role for role in NAMES if role != "choices")
_MOST_CRITERIA, _LONGEST_CRITERION = 20, 50
_OWN_SCORES = re.compile(r"accuracy|passrate|score|turn\d+")
_NO_HEADER = say(
    "sheet.check_row_column", "Check that a row of column names stands above the questions."
)
_OF_SEVERAL = say(
    "sheet.question_of_several",
    "If several columns make it, name any one, and put them together in the run's prompt "
    "template, each as {{{{column}}}}.",
)


def choose_reference(table: Table, places: list[int]) -> int | None:
    """`places` are the columns that have a reference's name."""
    names = {place: own_name(table.header[place]) for place in places}
    keys = set(map(own_name, table.header))
    is_ragas = not keys.isdisjoint(RAGAS_CONTEXTS)
    decisive = {*TOOLS_REFERENCES, *(["reference"] if is_ragas or "userinput" in keys else [])}

    def yields(name: str, other: str) -> bool:
        if name in LAST_RESORTS:
            return other not in LAST_RESORTS
        return (name in _PLAIN and other in decisive) or (name in _REPLIES and other in REFERENCES)

    left = [n for n in places if not any(yields(names[n], other) for other in names.values())]
    # Columns that are empty, or say the same, leave nothing to ask.
    by_content: dict[tuple[str, ...], int] = {}
    for place in left if len(left) > 1 else ():
        if any(texts := tuple(cell_text(cells[place]) for _, cells in table.rows)):
            by_content.setdefault(texts, place)
    left = sorted(by_content.values()) or left[:1]
    if len(left) > 1:
        headings = some(table.header[place] for place in left)
        raise InputError(
            say(
                "sheet.column_could_right",
                "In {name}, more than one column could be the right answer: {headings}.",
                name=table.name,
                headings=headings,
            ),
            say("sheet.name_answer_column", "Name one with --answer-column, or remove the others."),
        )
    if left and is_ragas and names[left[0]] == "answer" and "response" not in keys:
        raise InputError(
            say(
                "sheet.layout_ragas_where",
                "{name} has the layout of RAGAS, where answer is what a system said.",
                name=table.name,
            ),
            say(
                "sheet.right_answer_give",
                "If it is the right answer, give --answer-column answer. If not, add ground_truth.",
            ).in_console(
                say(
                    "sheet.right_answer_write",
                    "If it is the right answer, write answer under --answer-column. If not, add "
                    "ground_truth.",
                )
            ),
        )
    return left[0] if left else None


class Mapping(BaseModel):
    """For a table whose columns or answers cannot be told by themselves."""

    model_config = ConfigDict(extra="forbid")

    sheet: str | None = Field(None, description="Of a workbook that has several.")
    question_column: str | None = None
    option_columns: str | None = Field(None, description="Several, by commas, or one with a list.")
    answer_column: str | None = None
    context_column: str | None = None
    category_column: str | None = None
    id_column: str | None = None
    scoring_column: str | None = None
    rubric_column: str | None = None
    history_column: str | None = None
    answer_format: AnswerFormat | None = None

    def given(self, role: str) -> str | None:
        return getattr(self, f"{role}_column", None)

    @property
    def columns(self) -> list[str]:
        """All that are named."""
        return [*filter(None, (*map(self.given, _ROLES), *(self.option_columns or "").split(",")))]

    def names(self, role: str) -> Sequence[str]:
        return (given,) if (given := self.given(role)) else NAMES[role]

    def is_header(self, row: Sequence[str]) -> bool:
        keys = {*map(column_key, row), *map(own_name, row)}

        def has(*roles: str) -> bool:
            names = (name for role in roles for name in self.names(role))
            return any({column_key(name), column_key(name.split(".")[0])} & keys for name in names)

        if {"q", "a"} <= keys or any(ASSERTIONS.fullmatch(cell.strip()) for cell in row):
            return True
        has_key = has("answer", *_IN_PLACE_OF_ANSWER) or any(map(criterion_name, row))
        return has("question", "messages") and has_key


@dataclass(frozen=True)
class Layout:
    question: int | None
    answer: int | None
    # One column, if it holds a list.
    options: list[int]
    context: int | None
    category: int | None
    group: int | None
    id: int | None
    scoring: int | None
    rubric: int | None
    history: int | None
    messages: int | None
    tools: int | None
    expected_call: int | None
    # Those that a retriever should find.
    documents: int | None
    # 가, 나, 다 or ㄱ, ㄴ, ㄷ, where those head the options' columns.
    labels: tuple[str, ...]
    # promptfoo's, which stand for the answer, the scoring and the rubric.
    assertions: list[int]
    # By name, and in the names' order, so that moving a column changes no case.
    criteria: dict[str, int]

    @property
    def used(self) -> set[int | None]:
        several = (*self.options, *self.assertions, *self.criteria.values())
        return {*several, *(getattr(self, role) for role in _ROLES)}


class _Columns:
    """A table's columns, by the names that the user gave or else by the usual ones."""

    def __init__(self, table: Table, mapping: Mapping) -> None:
        self._table, self._mapping = table, mapping
        self._headings = _quotable_headings(table, mapping)
        self._names = list(map(own_name, table.header))
        # A column has one role, so none that the user named is found again by its own name.
        self._taken = set(map(self._place_of, mapping.columns))

    def missing(self, what: str, flag: str) -> InputError:
        cause = say(
            "sheet.no_column_for",
            "{name} has no column for {what}.",
            name=self._table.name,
            what=what,
        )
        remedy = say("sheet.name_it", "Name it with {flag}.", flag=flag)
        header, role = self._table.header, flag.removeprefix("--").removesuffix("-column")
        for place, heading in enumerate(header[:100], 1):
            if (meant := nearest_column(heading, header)) in NAMES.get(role, ()):
                hint = say(
                    "sheet.heading_mistyped",
                    "The heading of column {place} may be mistyped. Did you mean {meant!r}?",
                    place=place,
                    meant=meant,
                )
                remedy = joined([hint, remedy])
                break
        if not self._headings:
            return InputError(cause, joined([_NO_HEADER, remedy]))
        cause = say(
            "sheet.no_column_among",
            "{name} has no column for {what}; it has {names}.",
            name=self._table.name,
            what=what,
            names=some(self._headings, 12),
        )
        return InputError(cause, remedy)

    def named(self, name: str, flag: str) -> int:
        if (place := self._place_of(name)) is None:
            cause = say(
                "sheet.no_column",
                "{name} has no column {other!r}.",
                name=self._table.name,
                other=name,
            )
            hint = suggest(name, self._headings) if self._headings else _NO_HEADER
            raise InputError(
                cause, joined([hint, say("sheet.name_it", "Name it with {flag}.", flag=flag)])
            )
        return place

    def of(self, role: str) -> int | None:
        given = self._mapping.given(role)
        return self.named(given, f"--{role}-column") if given else self.first(*NAMES[role])

    def criteria(self) -> dict[str, int]:
        named = {
            place: name
            for place, heading in enumerate(self._table.header)
            if (name := criterion_name(heading)) and place not in self._taken
        }
        remedy = say("sheet.merge_criteria", "Merge some of them.")
        check(
            len(named), _MOST_CRITERIA, say("count.criteria", "criteria"), self._table.name, remedy
        )
        places: dict[str, int] = {}
        for place, name in named.items():
            if flaw := _flaw_of_name(name, places.get(column_key(name))):
                cause = say(
                    "sheet.criterion_name",
                    "In {name}, the criterion of column {place} {flaw}.",
                    name=self._table.name,
                    place=place + 1,
                    flaw=flaw,
                )
                raise InputError(cause, say("sheet.rename_criterion", "Give it another name."))
            places[column_key(name)] = place
        return dict(sorted((name, place) for place, name in named.items()))

    def first(self, *names: str) -> int | None:
        return next((places[0] for name in names if (places := self.all(name))), None)

    def all(self, *names: str) -> list[int]:
        # It refuses two columns of one name.
        places = [self._table.column(name) for name in names]
        places += [n for name in names for n, own in enumerate(self._names) if own == name]
        return [n for n in dict.fromkeys(places) if n is not None and n not in self._taken]

    def _place_of(self, name: str) -> int | None:
        if (place := self._table.column(name)) is not None:
            return place
        fields = [n for n, own in enumerate(self._names) if own == column_key(name)]
        return fields[0] if len(fields) == 1 else None


def find_layout(table: Table, mapping: Mapping) -> Layout:
    columns = _Columns(table, mapping)
    found = {role: columns.of(role) for role in _ROLES}
    assertions = [n for n, heading in enumerate(table.header) if ASSERTIONS.fullmatch(heading)]
    # Beside B, a column called A is an option.
    is_pair = {"q", "b"} & set(map(own_name, table.header)) == {"q"}
    criteria = columns.criteria()
    if not mapping.question_column:
        if found["messages"] is not None and found["question"] in columns.all(*_BESIDE_MESSAGES):
            found["question"] = None
        elif found["question"] is None and is_pair:
            found["question"] = columns.first("q")
        elif found["question"] is None and assertions:
            found["question"] = _only_variable(table, {*found.values(), *criteria.values()})
    found["question"] = _question_within(table, found["question"], found["messages"], columns)
    if found["question"] is None and found["messages"] is None:
        error = columns.missing(say("sheet.question", "the question"), flag_of("question_column"))
        raise InputError(error.cause, joined([error.remedy, _OF_SEVERAL]))
    if mapping.option_columns:
        names = mapping.option_columns.split(",")
        options = [columns.named(name, flag_of("option_columns")) for name in names]
    else:
        options = option_columns(table, columns.first(*NAMES["choices"]))
    if options or mapping.answer_column:
        assertions = []
    if assertions:
        found["answer"] = None
    elif not mapping.answer_column:
        rivals = columns.all(*NAMES["answer"], *(["a"] if is_pair else []))
        found["answer"] = choose_reference(table, _fitting(table, rivals, options))
    _add_by_convention(table, columns, found)
    _check_context(table, found)
    has_other_key = criteria or any(found[role] is not None for role in _IN_PLACE_OF_ANSWER)
    is_open = not options and has_other_key
    if found["answer"] is None and not (is_open or assertions):
        raise columns.missing(say("sheet.answer", "the answer"), flag_of("answer_column"))
    labels = hangul_labels(table, options)
    layout = Layout(
        **found, options=options, labels=labels, assertions=assertions, criteria=criteria
    )
    if not options and _looks_like_an_exam(table, layout):
        raise columns.missing(
            say("sheet.option_such_b", "each option, such as A, B, C, D"), flag_of("option_columns")
        )
    return layout


def _flaw_of_name(name: str, namesake: int | None) -> Phrase | None:
    if _OWN_SCORES.fullmatch(column_key(name)):
        return say(
            "sheet.criterion_taken",
            "is called {name!r}, as one of koeval's own scores is",
            name=name,
        )
    if namesake is not None:
        return say("sheet.criterion_twice", "has the name of column {place}", place=namesake + 1)
    # `--require` reads a name up to such a sign.
    if len(name) > _LONGEST_CRITERION or not name.isprintable() or re.search("[<>=]", name):
        return say(
            "sheet.criterion_unfit",
            "needs a name of up to {most} visible characters, without < > or =",
            most=_LONGEST_CRITERION,
        )
    return None


def _only_variable(table: Table, used: set[int | None]) -> int | None:
    """promptfoo's variables have any names, and its own columns begin with `__`."""
    is_nested = any(heading.startswith("vars.") for heading in table.header)
    variables = [
        place
        for place, heading in enumerate(table.header)
        if (heading.startswith("vars.") if is_nested else heading[:2] not in ("", "__"))
        and place not in used
        and not ASSERTIONS.fullmatch(heading)
    ]
    return variables[0] if len(variables) == 1 else None


def _question_within(
    table: Table, place: int | None, messages: int | None, columns: _Columns
) -> int | None:
    """An object is never asked whole, since its other fields may give the answer away."""
    if place is None or not (fields := fields_of(table, place)):
        return place
    if not any(isinstance(value_of(cells[place]), dict) for _, cells in table.rows):
        return place
    by_name = {column_key(table.header[n].rpartition(".")[2]): n for n in fields}
    for name in (*NAMES["question"], "stem", "text"):
        if name in by_name:
            return by_name[name]
    if messages in fields:
        return None
    raise columns.missing(say("sheet.question", "the question"), flag_of("question_column"))


def _fitting(table: Table, rivals: list[int], options: list[int]) -> list[int]:
    """Of columns with a reference's name, those that can be one. An exam's names an option."""
    rivals = [n for n in rivals if set(rivals).isdisjoint(fields_of(table, n))]
    choices = [cells for _, cells in table.rows if any(cells[n] for n in options)]

    def points(place: int) -> bool:
        pointing = 0
        for cells in choices:
            answer = cell_text(cells[place])
            among = any(answer in cell_text(cells[n]) for n in options)
            pointing += bool(answer and (among or _KEY.fullmatch(answer)))
        return pointing > len(choices) / 2

    if len(rivals) < 2 or not choices:
        return rivals
    return [n for n in rivals if own_name(table.header[n]) not in _MAYBE_PROSE or points(n)]


def _add_by_convention(table: Table, columns: _Columns, found: dict[str, int | None]) -> None:
    """Columns whose names mean something only in one tool's layout."""
    names = {role: own_name(table.header[n]) for role, n in found.items() if n is not None}
    if "context" not in names and names.get("question") == "instruction":
        found["context"] = columns.first("input")
    if "category" not in names and names.get("answer") == "targetanswer":
        found["category"] = columns.first("domain")
    if "scoring" not in names and (kinds := columns.first("questiontype")) is not None:
        is_nikl = all(cells[kinds] in NIKL_KINDS for _, cells in table.rows)
        found["scoring"] = kinds if is_nikl else None


def _check_context(table: Table, found: dict[str, int | None]) -> None:
    if (place := found["context"]) is None:
        return
    is_parent = not {found["question"], found["answer"]}.isdisjoint(fields_of(table, place))
    values = (value_of(cells[place]) for _, cells in table.rows if isinstance(cells[place], list))
    if is_parent or any(field(value, "answer", "answers", *REFERENCES) for value in values):
        raise InputError(
            say(
                "sheet.passage_column",
                "In {name}, the passage's column holds the question or the answer as well.",
                name=table.name,
            ),
            say(
                "sheet.name_fields",
                "Name one of its fields with --context-column, as in input.passage.",
            ),
        )


def _looks_like_an_exam(table: Table, layout: Layout) -> bool:
    """Then its options were not found, and it must not pass for a set of open questions."""
    if has_series(table):
        return True
    if layout.answer is None or layout.scoring is not None:
        return False
    others = [
        place
        for place, heading in enumerate(table.header)
        if place not in layout.used
        and own_name(heading) not in _NO_OPTIONS
        and not fields_of(table, place)
    ]
    name = own_name(table.header[layout.answer])
    if name in (*TOOLS_REFERENCES, "target") and not others:
        return False
    pointing = 0
    for _, cells in table.rows:
        answer, rest = cells[layout.answer], [cells[n] for n in others if n < len(cells)]
        among_options = len(rest) > 1 and answer in rest
        in_a_list = any(isinstance(cell, list) and answer in cell for cell in rest)
        pointing += bool(answer) and bool(among_options or in_a_list or _KEY.fullmatch(str(answer)))
    return pointing > len(table.rows) / 2


def _quotable_headings(table: Table, mapping: Mapping) -> list[str]:
    """In a file with no header, a question stands in its place, and must not be shown.

    Short options look like names, and one may even be a name, so two signs are asked for.
    """
    keys = {*map(column_key, table.header), *map(own_name, table.header)}
    signs = sum(not keys.isdisjoint(map(column_key, mapping.names(role))) for role in NAMES)
    signs += any(heading.startswith("__expected") for heading in table.header)
    lettered = [key for key in keys if OPTION.fullmatch(key) and not key.isdigit()]
    return table.name_like_headings() if signs + (len(lettered) > 1) > 1 else []

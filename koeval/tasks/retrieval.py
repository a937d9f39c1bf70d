"""Whether an application found a case's document, and so which of its parts lost the case."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from koeval.config.options import Protocol
from koeval.questions import Question
from koeval.scores import Answer, Metric

# The second is the place of the first expected document among the passages, where one is there.
RETRIEVED, RANK = "retrieved", "retrieved_rank"
RANK_METRIC = Metric("", None, "low")
Stage = Literal["retrieval", "generation", "unknown"]

# The fields of a passage that name its document, and those that are about something else.
_NAMING = re.compile(
    r"(?:id|key|title|name|source|src|ur[li]|link|path|file|slug|doc|document|제목|문서|문서명|"
    r"문서번호|출처|파일|파일명|아이디)$"
)
_OF_THE_DOCUMENT = re.compile(
    r"(?:doc|document|source|file|article|parent|faq|문서)(?:id|no|num|number|seq|code|번호)$"
)
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_ASIDE = re.compile(
    r"author|user|categor|related|links|tags|query|question$|next|prev|(?:page|section)(?:id|name)"
)
# `[doc-1] ...`, `환불 규정: ...`, or a line of its own, also after a label such as `출처:`.
_HEADING = re.compile(
    r"\s*+(?:(?:출처|제목|문서|source|title|id): ?)?(?:\[([^\]\n]+)\]|#*+([^\n]+?)(?:: |\n))", re.I
)
_SENTENCE_END = re.compile(r"(?:[다요죠함음임됨]|[a-z]{3}|[)%])[.。](?:\s|$)|니다$")
# Not `1,024`, which is one number.
_LIST_OF_IDS = re.compile(r"(?!\d\d?(?:,\d{3})+$)[\w./#-]+(?: ?, ?[\w./#-]+)+", re.ASCII)
# Without spaces. A shorter text could stand in any passage, and a longer one is no title.
_SHORTEST_SENTENCE, _SHORTEST_CHUNK, _LONGEST_NAME = 10, 20, 80


class _Passage(NamedTuple):
    names: set[str]
    texts: list[str]


def retrieved(answer: Answer) -> tuple[bool, str] | None:
    """Whether an expected document is among the passages. The reason names those that are not."""
    if not (ranks := _ranks(answer)) or _gave_nothing(answer):
        return None
    missing = (each for each, rank in ranks.items() if not rank)
    shown = (each if len(each) <= _LONGEST_NAME else f"{each[:_LONGEST_NAME]}…" for each in missing)
    return any(ranks.values()), "\n".join(f"✗ {each}" for each in shown)


def _gave_nothing(answer: Answer) -> bool:
    """No answer and no passage may be any part's fault. The case is lost all the same."""
    question, replies = answer.question, [turn.reply for turn in answer.turns]
    is_empty = all(reply.is_blank and not reply.context for reply in replies)
    return is_empty and bool(question.reference or question.rubric or question.options)


def best_rank(answer: Answer) -> int | None:
    return min(filter(None, _ranks(answer).values()), default=None)


def _ranks(answer: Answer) -> dict[str, int]:
    """Of each expected document, from 1. One that was not found has 0."""
    question, turns = answer.question, (turn.reply.context for turn in answer.turns)
    passages = sorted(each for texts in turns for each in enumerate(texts, 1))
    read = [(rank, _passage(text)) for rank, text in passages]
    return {
        document: next((n for n, each in read if _holds(each, document, not question.documents)), 0)
        for document in question.documents or [question.context]
        if document.strip()
    }


def tests_a_retriever(question: Question, protocol: Protocol) -> bool:
    """A passage that is sent with the question need not be found."""
    return bool(question.documents or (question.context and protocol.passage == "omit"))


def lost_at(answers: Sequence[Answer]) -> Stage | None:
    """Of all the answers to one case. None if none of them is known to be wrong."""
    lost = (each for each in answers if each.outcome not in ("correct", "failed"))
    if not (found := {each.score.metrics.get(RETRIEVED) for each in lost}):
        return None
    return "retrieval" if found == {0} else "generation" if found == {1} else "unknown"


def _holds(passage: _Passage, document: str, is_text: bool) -> bool:
    wanted = _plain(document)
    if not passage.names.isdisjoint([wanted] if is_text else _listed_names(document)):
        return True
    if wanted in map(_plain, passage.texts):
        return True
    # A name is not looked for in a text, where it would be a mere mention.
    is_text = is_text or _is_prose(document, _LONGEST_NAME)
    return is_text and any(_overlaps(text, wanted) for text in passage.texts)


def _listed_names(cell: str) -> set[str]:
    """As a sheet has them: `12.0` for 12, and several in one cell. A title may have a comma."""
    lines = [] if _is_prose(cell, _LONGEST_NAME) and " " in cell else re.split(r"[\n;]", cell)
    listed = [line for line in lines if _LIST_OF_IDS.fullmatch(line.strip())]
    names = map(_plain, (cell, *lines, *(id_ for line in listed for id_ in line.split(","))))
    return {each for name in names for each in (name, _whole_number(name)) if each}


def _whole_number(name: str) -> str:
    return re.sub(r"^(\d+)\.0$", r"\1", name)


def _overlaps(text: str, wanted: str) -> bool:
    """As a whole run of characters: two documents from one template differ in a word or two."""
    found = _plain(text).strip(".…")
    if wanted in found:
        return True
    if not _is_prose(text, _SHORTEST_CHUNK):
        return False
    least = max(_SHORTEST_CHUNK, min(len(found), len(wanted)) // 2)
    return found in wanted or _runs_into(found, wanted, least) or _runs_into(wanted, found, least)


def _runs_into(first: str, second: str, least: int) -> bool:
    """Whether `first` ends with at least so many of the characters that `second` begins with."""
    starts = re.finditer(re.escape(second[:least]), first) if len(second) >= least else ()
    return any(second.startswith(first[each.start() :]) for each in starts)


def _is_prose(text: str, long: int) -> bool:
    size, text = len(_plain(text)), unicodedata.normalize("NFC", text).strip()
    is_sentence = size >= _SHORTEST_SENTENCE and _SENTENCE_END.search(text)
    return bool(is_sentence) or size >= long


def _passage(text: str) -> _Passage:
    try:
        parsed = json.loads(text) if text.lstrip().startswith("{") else None
        fields = list(_fields(parsed, "")) if parsed else []
    except (ValueError, RecursionError):
        fields = []
    if not fields:
        heading = _HEADING.match(text)
        names = _names(text) | (_names(heading[1] or heading[2]) if heading else set())
        return _Passage(names, [text, *([text[heading.end() :]] if heading else [])])
    # Beside the document's own, a number is that of a chunk or a row.
    has_own_id = any(_OF_THE_DOCUMENT.search(path) for path, _ in fields)
    passage = _Passage(set(), [])
    for path, value in fields:
        if _ASIDE.search(path):
            continue
        is_other = not _OF_THE_DOCUMENT.search(path) and (has_own_id or path.endswith("chunkid"))
        if not (_NAMING.search(path) or _OF_THE_DOCUMENT.search(path)):
            passage.texts.extend([value] if _is_prose(value, _SHORTEST_SENTENCE) else [])
            # Any field may hold a name. But a number there may be a score, a rank or a page.
            if len(value) <= 2 * _LONGEST_NAME and not _NUMBER.fullmatch(value.strip()):
                passage.names.update(_names(value))
        elif not (_whole_number(value).isdigit() and is_other):
            passage.names.update(_names(value))
    return passage


def _fields(value: object, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _fields(each, path + re.sub(r"[\W_]", "", _plain(name)))
    elif isinstance(value, list):
        for each in value:
            yield from _fields(each, path)
    elif isinstance(value, str | int):
        yield path, str(value)
    # An id that has been through pandas or Pinecone.
    elif isinstance(value, float) and value.is_integer():
        yield path, str(int(value))


def _names(value: str) -> set[str]:
    """`docs/refund.md#2` is also known as `docs/refund.md`, and as `refund.md`."""
    whole = _plain(value)
    document = whole if " " in value.strip() else re.sub(r"#[\w=-]+$", "", whole)
    file = re.search(r"[/\\]([^/\\]+\.[a-z]{2,4})$", document)
    return {whole, _whole_number(whole), document, *(file.groups() if file else ())}


def _plain(text: str) -> str:
    return "".join(unicodedata.normalize("NFC", text).casefold().split())

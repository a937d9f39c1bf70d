"""A question's options: their labels, their columns, and those written into its own text."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_lowercase

from koeval.data.own.names import own_name
from koeval.data.tables.table import Table, column_key
from koeval.errors import InputError
from koeval.phrases import say
from koeval.questions import LETTERS

# As `bare` leaves them, which also turns ㉮ into 가 and ㉠ into ㄱ.
HANGUL_SERIES = ("가나다라마바사아자차", unicodedata.normalize("NFKC", "ㄱㄴㄷㄹㅁㅂㅅㅇㅈㅊ"))

_PREFIX = r"(?:보기|선택지|선지|option|choice)?\(?"
# Not Q, which heads the questions beside A.
OPTION = re.compile(_PREFIX + r"([a-pr-z]|\d{1,2})[)번]?")
_HANGUL_OPTION = re.compile(_PREFIX + rf"([{''.join(HANGUL_SERIES)}])[)번]?")

# NIKL's files have a tab after each number, and some spell it and the line break as escapes.
_MARKS = (
    re.compile(r"([①-⑩])"),
    re.compile(r"(?<!\S)(\d{1,2}) ?\t"),
    re.compile(r"(?<!\S)\(?(\d{1,2})\)"),
    re.compile(r"(?<!\S)(\d{1,2})\.\s"),
)
_CIRCLED = "①②③④⑤⑥⑦⑧⑨⑩"


@dataclass(frozen=True, slots=True)
class Key:
    row: int
    # As written.
    answer: str
    options: Sequence[str]
    # The options' own, where the file gives them.
    labels: Sequence[str] = ()


def bare(answer: str) -> str:
    return unicodedata.normalize("NFKC", answer).strip("()[]. \u200b")


def number(answer: str) -> int | None:
    match = re.fullmatch(r"(\d{1,2})(?:[.,]0+)?", bare(answer), re.ASCII)
    return int(match[1]) if match and _ordinal(answer) is None else None


def by_own_label(answer: str, key: Key) -> int | None:
    found = [n for n, label in enumerate(key.labels) if bare(label).upper() == bare(answer).upper()]
    return _offered(found[0], key) if len(found) == 1 and bare(answer) else None


def by_letter(answer: str, key: Key) -> int | None:
    if (own := by_own_label(answer, key)) is not None:
        return own
    position = _place_in(LETTERS, answer, key)
    if position is None:
        position = _ordinal(answer)
    if position is not None:
        return _offered(position, key)
    # `B. 부산` or `② 부산`, where the label and the text agree.
    match = re.fullmatch(r"(\(?[A-Ja-j][.):]|[①-⑩]|\d{1,2}번)\s*([^\s①-⑩].*)", answer, re.DOTALL)
    if match and (position := by_text(match[2], key)) == by_letter(match[1].rstrip(":"), key):
        return position
    return None


def by_hangul(answer: str, key: Key) -> int | None:
    """`나`, `ㄴ`, or `나. 부산` where the label and the text agree."""
    for series in HANGUL_SERIES:
        if (position := _place_in(series, answer.removesuffix("번"), key)) is not None:
            return _offered(position, key)
    match = re.fullmatch(r"\(?(\w)[.):]\s*(\S.*)", answer, re.DOTALL)
    if match and (position := by_text(match[2], key)) is not None:
        return (
            position
            if position in (by_own_label(match[1], key), by_hangul(match[1], key))
            else None
        )
    return None


def by_index1(answer: str, key: Key) -> int | None:
    written = number(answer)
    return _offered(_ordinal(answer) if written is None else written - 1, key)


def by_index0(answer: str, key: Key) -> int | None:
    return _offered(number(answer), key)


def by_text(answer: str, key: Key) -> int | None:
    matches = matching_texts(answer, key)
    return matches[0] if len(matches) == 1 else None


def matching_texts(answer: str, key: Key) -> list[int]:
    for form in (str, lambda text: "".join(unicodedata.normalize("NFKC", text).split()).casefold()):
        wanted = form(answer)
        if matches := [n for n, option in enumerate(key.options) if form(option) == wanted]:
            return matches
    return []


def _place_in(series: str, answer: str, key: Key) -> int | None:
    mark = bare(answer).upper()
    if len(mark) != 1 or mark not in series:
        return None
    # Among options labelled A, C and D, B is not the second.
    if key.labels and all(bare(label).upper() in series for label in key.labels):
        return by_own_label(answer, key)
    return series.index(mark)


def _ordinal(answer: str) -> int | None:
    """`②` and `2번` count from 1 whatever the file's numbers do."""
    match = re.fullmatch(r"([①-⑩]|\d{1,2}(?= ?번)) ?번?\.?", answer)
    return int(unicodedata.normalize("NFKC", match[1])) - 1 if match else None


def _offered(position: int | None, key: Key) -> int | None:
    return position if position is not None and 0 <= position < len(key.options) else None


def option_columns(table: Table, listed: int | None) -> list[int]:
    # Beside other options, columns called ㄱ, ㄴ, ㄷ hold the statements that those refer to.
    if found := _series(table, OPTION):
        return _in_order(found)
    found = _series(table, _HANGUL_OPTION)
    if listed is None:
        return _in_order(found)
    if found and column_key(table.header[listed]) == "보기":
        raise InputError(
            say(
                "sheet.options_columns",
                "The options in {name} may be in 보기, or in the columns with Hangul labels.",
                name=table.name,
            ),
            say("sheet.name_theirs_option", "Name theirs with --option-columns."),
        )
    return [listed]


def has_series(table: Table) -> bool:
    return bool(_series(table, OPTION) or _series(table, _HANGUL_OPTION))


def hangul_labels(table: Table, options: list[int]) -> tuple[str, ...]:
    marks = [_HANGUL_OPTION.fullmatch(own_name(table.header[place])) for place in options]
    return tuple(mark[1] for mark in marks if mark) if all(marks) else ()


def _series(table: Table, pattern: re.Pattern[str]) -> list[dict[int, int]]:
    """For each run of headings such as A, B, C: the place of each, by its number in the run."""
    series: dict[tuple[str, str], dict[int, int]] = {}
    for place, heading in enumerate(table.header):
        if match := pattern.fullmatch(own_name(heading)):
            mark = match[1]
            alphabet = next((a for a in (ascii_lowercase, *HANGUL_SERIES) if mark in a), "")
            number = alphabet.index(mark) + 1 if alphabet else int(mark)
            found = series.setdefault((match[0][: match.start(1)], alphabet), {})
            if found.setdefault(number, place) != place:
                raise InputError(
                    say(
                        "sheet.twice",
                        "{name} has {heading!r} twice.",
                        name=table.name,
                        heading=heading,
                    ),
                    say("sheet.rename_remove", "Rename or remove one."),
                )
    return [found for found in series.values() if len(found) > 1]


def _in_order(series: list[dict[int, int]]) -> list[int]:
    if len(series) == 1:
        numbers = sorted(series[0])
        # A gap means that a column is missing, and every later letter would shift.
        if numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[-1] + 1)):
            return [series[0][number] for number in numbers]
    return []


def split_options(text: str) -> tuple[str, list[str]]:
    """The question and its options. It has none unless one series of marks runs from 1."""
    spelt = text.replace("\\n", "\n").replace("\\t", "\t") if "1\\t" in text else text
    found = []
    for mark in _MARKS:
        stem, *parts = (part.strip() for part in mark.split(spelt))
        numbers = [_CIRCLED.find(each) + 1 or int(each) for each in parts[::2]]
        options = parts[1::2]
        is_series = len(numbers) > 1 and numbers == list(range(1, len(numbers) + 1))
        # Where more text follows the last mark's line, the marks stand in a passage.
        if stem and is_series and all(options) and "\n" not in options[-1]:
            found.append((stem, options))
    return found[0] if len(found) == 1 else (text, [])


def names_an_option(key: str) -> bool:
    return bool(OPTION.fullmatch(key) or _HANGUL_OPTION.fullmatch(key))

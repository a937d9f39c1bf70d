"""The CPU time that the default Korean scores add to an answer, and how it grows with length.

    python -m perf.korean ANSWERS.jsonl...

The files are answer files of Ko-Arena-Hard.
"""

import json
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from koeval.questions import Question
from koeval.replies import Reply, Turn
from koeval.scores import DEFAULT_SCORERS, Answer, Score
from koeval.tasks.built_in_scorers import BUILT_IN_SCORERS

# Each is repeated, to make a pattern search as far as it can.
_AWKWARD = (
    *(
        "(",
        '"가',
        "“",
        "$",
        "\\[",
        "\\(",
        "`",
        " ",
        "\n",
        "a",
        "a ",
        "中",
        "가中 ",
        "가(",
        "> ",
        "*",
    ),
    *("가나다라. ", "- 항목\n", "```\n", "1 ", "영어로 ", "'", "a-", "\\[a\\b"),
)


def milliseconds(replies: Sequence[str], asked: str = "설명해 주세요.") -> float:
    question, score = Question("1", "", asked), Score(outcome="correct")
    answers = [Answer(question, (Turn([], Reply(text)),), score) for text in replies]
    start = time.process_time()
    for answer in answers:
        for name in DEFAULT_SCORERS:
            BUILT_IN_SCORERS[name].grade(answer)
    return 1000 * (time.process_time() - start) / len(answers)


def main(files: Sequence[str]) -> None:
    for file in map(Path, files):
        with file.open(encoding="utf-8") as lines:
            replies = [json.loads(line)["choices"][0]["turns"][0]["content"] for line in lines]
        length = sum(map(len, replies)) / len(replies)
        print(f"{file.stem}: {milliseconds(replies):.2f} ms, on {length:,.0f} characters")
    for unit in _AWKWARD:
        texts = ("답 中 ab " + unit * (size // len(unit)) + "끝" for size in (20_000, 80_000))
        short, long = (milliseconds([text], text) for text in texts)
        print(f"{unit!r}: {short:.0f} ms on 20,000 characters, {long:.0f} ms on 80,000")


if __name__ == "__main__":
    main(sys.argv[1:])

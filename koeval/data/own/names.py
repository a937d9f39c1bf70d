"""What users and other tools call each column and each way of scoring.

Of several columns, the first is used.
"""

import difflib
import re
import unicodedata
from collections.abc import Sequence

from koeval.data.tables.table import column_key

# Tools give these to the reference, where they keep a system's own reply under `answer`.
TOOLS_REFERENCES = ("groundtruth", "groundtruths", "generationgt", "targetanswer")
REFERENCES = (
    *("정답", "answerkey", "correctanswer", "gold", "goldanswer", "expected", "expectedanswer"),
    *("expectedoutput", "referenceanswer", "모범답안", "모범답변", "기대답변", *TOOLS_REFERENCES),
)
# These may hold anything, and count only where nothing else is the reference.
LAST_RESORTS = ("label", "solution", "output")
# Their lists are of answers that are equally right.
ALTERNATIVES = ("generationgt", "target", "answers")
RAGAS_CONTEXTS = ("contexts", "retrievedcontexts", "referencecontexts")
LISTED_CONTEXTS = (*RAGAS_CONTEXTS, "retrievalgtcontents", "documents", "passages")
# What a log calls a system's own reply and its time, and other columns that mark a file as a log.
REPLIES = (
    *("reply", "response", "completion", "prediction", "actualoutput", "modeloutput"),
    *("modelanswer", "generatedanswer", "botanswer", "응답", "모델답변", "챗봇답변"),
)
LATENCIES = ("latencyms", "responsetimems", "durationms", "latencys", "latencyseconds")
LOG_COLUMNS = (*LATENCIES, "latency", "timestamp", "ts", "requestid", "traceid", "일시", "상담일시")
# A set may have these too, as notes or to fill a placeholder.
MAYBE_LOG_COLUMNS = (
    "createdat",
    "model",
    "userid",
    "sessionid",
    "conversationid",
    "toolcalls",
    "시각",
)

NAMES = {
    "question": (
        *("question", "질문", "문제", "문항", "query", "prompt"),
        *("userinput", "instruction", "input"),
    ),
    "answer": (
        *("answer", "답", "answers", "답변", *REFERENCES),
        *("reference", "target", *LAST_RESORTS),
    ),
    "context": ("context", "지문", "passage", "paragraph", "맥락", *LISTED_CONTEXTS),
    "category": ("category", "과목", "subject", "분야", "분류", "카테고리", "metadatacategory"),
    "group": ("group", "그룹"),
    "id": ("id", "번호", "문항번호", "qid"),
    "choices": ("choices", "options", "보기", "선택지"),
    "scoring": ("scoring", "채점방식", "채점방법"),
    "rubric": ("rubric", "채점기준"),
    "history": ("history", "이전대화"),
    "messages": ("messages",),
    "tools": ("tools", "도구"),
    "expected_call": ("expectedcall", "expectedcalls", "기대호출"),
    "documents": (
        *("expecteddocuments", "expecteddocument", "expecteddocs", "expecteddoc", "정답문서"),
        *("기대문서", "retrievalgt", "referencecontextids", "expecteddocids"),
    ),
}
# Objects whose fields are a case's columns.
WRAPPERS = ("input", "inputs", "vars", "item", "conversation", "output", "outputs")

# Heads a column that only fills a placeholder, whatever else its name could mean.
INPUT = "input:"
_KEYS = (
    *(*NAMES["answer"], *NAMES["rubric"], *NAMES["scoring"], *NAMES["expected_call"]),
    *(*NAMES["documents"], "해설", "풀이", "explanation", "rationale"),
    *("targetfilename", "targetpageno"),
)

# Of promptfoo. Its underscores count, since `expected` holds a plain answer.
ASSERTIONS = re.compile(r"__expected\d*|assert", re.IGNORECASE)

_NAMES = {
    "exact": (
        *("exact", "exactmatch", "equals", "정확히일치", "정확일치", "완전일치", "일치"),
        *("단답형", "단답", "단답식"),
    ),
    "contains": ("contains", "contain", "includes", "mustcontain", "포함"),
    "regex": ("regex", "regexp", "pattern", "정규식", "정규표현식"),
    "number": ("number", "numeric", "숫자"),
    "json": ("json",),
    "schema": ("schema", "jsonschema", "스키마", "json스키마"),
    "tool": ("tool", "tools", "toolcall", "functioncall", "도구", "도구호출", "함수호출"),
    "judge": (
        *("judge", "rubric", "llm", "gradedbyamodel", "판정", "심사", "모델채점", "모델이채점"),
        *("채점모델", "서술형", "서술식", "논술형", "주관식"),
    ),
    "choice": ("choice", "multiplechoice", "객관식", "선다형"),
}
_NAMED = {name: method for method, names in _NAMES.items() for name in names}
# NIKL's `question_type`. Its 선택형 and 교정형 ask for a sentence with the reason.
NIKL_KINDS = ("선다형", "단답형", "서술형", "선택형", "교정형")


def own_name(heading: str) -> str:
    """`input.question` is a column called `question`."""
    parent, _, rest = heading.partition(".")
    key = column_key(rest)
    is_output = column_key(parent).startswith("output")
    if rest and column_key(parent) in WRAPPERS and (not is_output or key in NAMES["answer"]):
        return key
    return column_key(heading)


def nearest_column(heading: str, header: Sequence[str]) -> str | None:
    """The column that `heading` seems a slip for, of those that the sheet lacks."""
    # By jamo, since one wrong key changes a whole syllable.
    typed, taken = unicodedata.normalize("NFD", own_name(heading)[:100]), {*map(own_name, header)}
    spelled = {"documents": "expected_documents"}
    lacking = {
        unicodedata.normalize("NFD", name): spelled.get(role, role) if name.isascii() else name
        for role, names in NAMES.items()
        if taken.isdisjoint(names)
        for name in names
    }
    alike = [name for name in lacking if name[0] == typed[:1]]
    nearest = difflib.get_close_matches(typed, alike, n=1, cutoff=0.82)
    return lacking[nearest[0]] if nearest and not heading.startswith(INPUT) else None


def names_a_key(heading: str) -> bool:
    is_output = column_key(heading.partition(".")[0]) in ("output", "outputs")
    is_named = own_name(heading) in _KEYS
    return bool(is_output or is_named or criterion_name(heading) or ASSERTIONS.fullmatch(heading))


def input_name(heading: str) -> str:
    """Of a column with no role. Empty for one that may hold a key or a passage, or is a tool's."""
    name = heading.removeprefix(INPUT).strip()
    if own_name(name) != column_key(name):
        name = name.partition(".")[2]
    if own_name(name) in ("", "question", "id", *NAMES["context"]) or heading.startswith("__"):
        return ""
    return "" if names_a_key(heading) and not heading.startswith(INPUT) else name


def criterion_name(heading: str) -> str:
    """Of a column such as `채점 기준: 말투`. Empty for any other."""
    kind, _, name = unicodedata.normalize("NFKC", heading).partition(":")
    is_criterion = own_name(kind) in NAMES["rubric"] and column_key(name)
    return " ".join(name.split()) if is_criterion else ""


# What a sheet may call each way of scoring. The console's own labels are among them.
def method_named(written: str, by_nikl: bool = False) -> str | None:
    key = column_key(written)
    return _NAMED.get(key, "judge" if by_nikl and key in NIKL_KINDS else None)

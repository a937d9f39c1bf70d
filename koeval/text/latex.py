"""Text that LaTeX sets as it is written."""

import re
import unicodedata

_SPELLINGS = {
    **{each: f"\\{each}" for each in "&%$#{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    # These would join with their neighbours, or be taken for a command's option.
    "`": r"\textasciigrave{}",
    "'": "'{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    # A long name may break after these.
    "_": r"\_\allowbreak{}",
    **{each: rf"{each}\allowbreak{{}}" for each in "-/:="},
    "–": "--",
    "…": r"\ldots{}",
    "†": r"$\dagger$",
    "·": r"$\cdot$",
    "‘": "`{}",
    "’": "'{}",
    "“": "``{}",
    "”": "''{}",
}


def latex_text(text: str) -> str:
    text = unicodedata.normalize("NFC", " ".join(text.split()))
    # A word that is wider than a table's column may break.
    pieces = re.split(r"((?<![A-Za-z0-9])[A-Za-z0-9]{12}(?=[A-Za-z0-9]{2}))", text)
    return r"\allowbreak{}".join("".join(map(_character, piece)) for piece in pieces if piece)


def _character(each: str) -> str:
    """pdfLaTeX stops at a character that it has no font for, so that is given by its number."""
    if each in _SPELLINGS:
        return _SPELLINGS[each]
    is_hanja = "一" <= each <= "鿿" and bool(each.encode("euc-kr", "ignore"))
    if " " <= each <= "~" or "가" <= each <= "힣" or "ㄱ" <= each <= "ㅣ" or is_hanja:
        return each
    return f"(U+{ord(each):04X})"

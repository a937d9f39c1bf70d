"""HTML for a notebook's cell. It has no style or script, so the notebook's own hold."""

from collections.abc import Iterable, Sequence
from html import escape


def notebook_html(title: str, rows: Sequence[Sequence[str]], notes: Iterable[str]) -> str:
    """The first row is the header."""
    head, *body = (
        "<tr>" + "".join(_tag("td" if n else "th", cell) for cell in row) + "</tr>"
        for n, row in enumerate(rows)
    )
    # These classes keep MathJax from reading a formula between two dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{_tag("b", title)}</p>'
        f"<table><thead>{head}</thead><tbody>{''.join(body)}</tbody></table>"
        f"{''.join(_tag('p', note) for note in notes)}</div>"
    )


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>"

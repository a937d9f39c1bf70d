"""A sheet's other columns, which a run may fill `{{column}}` from."""

from koeval.data.own.fields import fields_of
from koeval.data.own.layout import Layout
from koeval.data.own.names import NAMES, input_name, own_name
from koeval.data.tables.nested import cell_text
from koeval.data.tables.table import Cell, Nested, Table

MOST_CELL_CHARACTERS = 50_000
MOST_CHARACTERS = 20_000_000
_LONGEST_HEADING = 100


def other_columns(table: Table, layout: Layout) -> list[int]:
    """Those that have no role, and are not empty."""
    used = layout.used
    inside = {n for place in used if place is not None for n in fields_of(table, place)}
    return [
        place
        for place in range(len(table.header))
        if place not in used | inside
        and any(place < len(cells) and cells[place] for _, cells in table.rows)
        and not fields_of(table, place)
    ]


def input_columns(table: Table, layout: Layout) -> dict[int, str]:
    """The names of those that are kept. One that is too large is left out, as it may be unused."""
    places, asked = other_columns(table, layout), layout.question
    # So that a template can name the question by its own heading.
    if asked is not None and own_name(table.header[asked]) not in NAMES["question"]:
        places.append(asked)
    found: dict[str, tuple[int, int, str]] = {}
    for place in places:
        name = input_name(table.header[place])
        if name and len(name) <= _LONGEST_HEADING:
            sizes = [len(input_text(cells[place])) for _, cells in table.rows if place < len(cells)]
            if max(sizes) <= MOST_CELL_CHARACTERS:
                # Of two with one name, a placeholder could mean either.
                key = own_name(name)
                found[key] = (MOST_CHARACTERS + 1 if key in found else sum(sizes), place, name)
    kept, total = {}, 0
    for size, place, name in sorted(found.values()):
        if (total := total + size) <= MOST_CHARACTERS:
            kept[place] = name
    return dict(sorted(kept.items()))


def input_text(cell: Cell) -> str:
    text = cell.as_json() if isinstance(cell, Nested) else cell_text(cell)
    return text.replace("\xa0", " ")

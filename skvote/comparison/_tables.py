"""Lay out a header and rows of text, for a terminal or a notebook."""

import textwrap
from html import escape

from .._utils.labels import escape_unprintable


def text_table(cells: list[list[str]], captions: list[str]) -> str:
    """Return a plain-text table, followed by its captions.

    The first and last columns are left-aligned, and the others right-aligned.
    """
    cells = [list(map(escape_unprintable, row)) for row in cells]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join(
            [name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:]), last]
        ).rstrip()
        for name, *numbers, last in cells
    ]
    wrapped = [
        textwrap.fill(escape_unprintable(text), 79, break_on_hyphens=False)
        for text in captions
    ]
    return "\n\n".join(["\n".join(lines), *wrapped])


def html_table(cells: list[list[str]], captions: list[str]) -> str:
    """Return an HTML table followed by its captions, with all text escaped."""

    def row(cells: list[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(c)}</{tag}>' for c in cells)}</tr>"

    header, body = row(cells[0], "th"), "".join(row(r, "td") for r in cells[1:])
    below = "".join(f"<p>{escape(text)}</p>" for text in captions)
    # The classes keep notebooks from typesetting a name that holds dollar signs.
    return (
        '<div class="tex2jax_ignore mathjax_ignore"><table>'
        f"<thead>{header}</thead><tbody>{body}</tbody></table>{below}</div>"
    )

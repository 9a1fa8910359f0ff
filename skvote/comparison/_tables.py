"""Lay out a header and rows of text, for a terminal or a notebook."""

import textwrap
from html import escape

from .._utils.labels import escape_unprintable

_CAPTION_WIDTH = 79  # fits a standard terminal


def text_table(cells: list[list[str]], captions: list[str]) -> str:
    """Return a plain-text table, followed by its captions.

    The first and last columns are left-aligned, and the others right-aligned.
    """
    cells = [list(map(escape_unprintable, row)) for row in cells]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for first, *numbers, last in cells:
        right_aligned = map(str.rjust, numbers, widths[1:-1])
        line = "  ".join([first.ljust(widths[0]), *right_aligned, last])
        lines.append(line.rstrip())
    paragraphs = [
        textwrap.fill(escape_unprintable(text), _CAPTION_WIDTH, break_on_hyphens=False)
        for text in captions
    ]
    return "\n\n".join(["\n".join(lines), *paragraphs])


def html_table(cells: list[list[str]], captions: list[str]) -> str:
    """Return an HTML table followed by its captions, with all text escaped."""

    def html_row(row: list[str], tag: str) -> str:
        tagged = "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
        return f"<tr>{tagged}</tr>"

    header = html_row(cells[0], "th")
    body = "".join(html_row(row, "td") for row in cells[1:])
    below = "".join(f"<p>{escape(text)}</p>" for text in captions)
    # The classes keep notebooks from typesetting a name that holds dollar signs.
    return (
        '<div class="tex2jax_ignore mathjax_ignore"><table>'
        f"<thead>{header}</thead><tbody>{body}</tbody></table>{below}</div>"
    )

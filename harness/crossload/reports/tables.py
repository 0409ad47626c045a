"""Columns of text for a terminal, aligned by rich."""

from collections.abc import Iterator, Sequence

import click

_GAP = 2
#: Wider than any table, so that rich never wraps or cuts a cell.
_UNLIMITED = 100_000


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return the lines of a table. Its texts may be styled by click, and are never markup."""
    if not rows:
        return []
    if all(text.isascii() and text.isprintable() for text in map("".join, rows)):
        # Each character is one column wide, and rich takes a minute for 100,000 rows.
        widths = [max(map(len, column)) + _GAP for column in zip(*rows, strict=True)]
        return ["".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    texts = [[Text.from_ansi(t) if "\x1b" in t else Text(t) for t in row] for row in rows]
    # With the widths given, rich need not measure each cell, which is most of its time.
    sizes = (max(text.cell_len for text in column) + _GAP for column in zip(*texts, strict=True))
    table = Table.grid(*(Column(width=width, no_wrap=True) for width in sizes))
    for row in texts:
        table.add_row(*row)
    # click drops the colours again where the output is not a terminal.
    console = Console(width=_UNLIMITED, height=1, color_system="standard", legacy_windows=False)
    return [
        "".join(s.style.render(s.text) if s.style else s.text for s in line).rstrip()
        for line in console.render_lines(table, pad=False)
    ]


def in_bands(labels: Sequence[str], rows: Sequence[Sequence[str]], width: int) -> Iterator[str]:
    """Yield a table. Columns that do not fit continue below, with the labels again."""
    room = width - max(map(_length, labels))
    bands: list[list[Sequence[str]]] = []
    left = 0
    for column in zip(*rows, strict=True):
        needed = max(map(_length, column)) + _GAP
        if needed > left:
            bands.append([])
            left = room
        bands[-1].append(column)
        left -= needed
    for band in bands:
        yield from aligned(list(zip(labels, *band, strict=True)))


def _length(text: str) -> int:
    return len(click.unstyle(text))

"""Keep the values of the user's rows out of messages."""

import functools
import re
from pathlib import Path

from crossload.portable.rows import Rows

#: A message may cut a long value short, so values are known by their start.
_KNOWN_BY = 40
_QUOTED = re.compile(r"""(?<!\w)(['"])(?=(.*?)(?:\1(?!\w)|$))""", re.MULTILINE)
_WORD = re.compile(r"[\w@+-]+(?:[./:][\w@+-]+)*")
_MOST_WORDS, _MOST_PLACES = 8, 3
#: Without quotes, a short or plain word is more likely the message's own.
_DISTINCTIVE = re.compile(r"(?=.*[A-Z\d@ ]).{5,}")
_NUMBER = re.compile(r"[+-]?\d+([.,]\d*)?(e[+-]?\d+)?")
_NO_VALUES = ("", "none", "nan", "true", "false")


class RowValues:
    def __init__(self, inputs: Path) -> None:
        self._inputs = inputs

    def hide(self, text: str) -> str:
        """Put the line and the column of each value in its place."""
        pieces, done = [], 0
        for start, end in sorted(self._spans(text), key=lambda span: (span[0], -span[1])):
            if start >= done and (places := self._places.get(_key(text[start:end]))):
                named = [f"{line}, column {column}" for column, line in places.items()]
                pieces += [text[done:start], f"<{' or '.join(named[:_MOST_PLACES])}>"]
                done = end
        return "".join([*pieces, text[done:]])

    def _spans(self, text: str) -> list[tuple[int, int]]:
        """Where a value may stand: between quotes, or as a few words."""
        words = [word.span() for word in _WORD.finditer(text)]
        phrases = (
            (start, end)
            for at, (start, _) in enumerate(words)
            for _, end in words[at : at + _MOST_WORDS]
        )
        return [
            *(quoted.span(2) for quoted in _QUOTED.finditer(text)),
            *(span for span in phrases if _DISTINCTIVE.fullmatch(text[slice(*span)])),
        ]

    @functools.cached_property
    def _places(self) -> dict[str, dict[str, str]]:
        """For each value, its first line in each column."""
        rows = Rows(self._inputs)
        if rows.is_array and rows.array().dtype.kind not in "SU":  # a message rounds its numbers
            return {}
        places: dict[str, dict[str, str]] = {}
        for value, line, column in rows.cells():
            for key in {_key(str(value)), _key(repr(str(value))[1:-1])}.difference(_NO_VALUES):
                places.setdefault(key, {}).setdefault(column, line)
        return places


def _key(value: str) -> str:
    """The same for a value and for what reading or cleaning it usually makes of it."""
    text = " ".join(value.split()).casefold()
    return repr(float(text.replace(",", "."))) if _NUMBER.fullmatch(text) else text[:_KNOWN_BY]

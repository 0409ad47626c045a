"""Pickles of plain values and arrays, such as the column names or labels beside a model."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from crossload.plugin import Identity, Library

if TYPE_CHECKING:
    from crossload.plugin import SavedFile

_DATA_NAMES = re.compile(
    r"numpy\.(ndarray|dtype|_?core\.(multiarray\.(_reconstruct|scalar)|numeric\._frombuffer))"
    r"|scipy\.sparse\.\w+\.\w+_(matrix|array)|_codecs\.encode|datetime\.\w+|decimal\.Decimal"
    r"|builtins\.(set|frozenset|bytes|bytearray|complex|range|list|dict|int|float|str)"
    r"|collections\.(OrderedDict|Counter|defaultdict|deque)"
)


class Plugin(Library):
    def identify(self, file: SavedFile) -> Identity | None:
        from crossload.plugin import PickleCase
        from crossload.portable.pickled.identity import settings_for
        from crossload.portable.pickled.storage import PickleFormat

        names = [str(name) for name in file.names()]
        if file.kind != file.PICKLE or not all(map(_DATA_NAMES.fullmatch, names)):
            return None
        storage = PickleFormat.of(file)
        requires = {name.partition(".")[0] for name in names} & {"numpy", "scipy"}
        requires.update(storage.requires)
        settings = settings_for(file, {})
        return Identity(PickleCase, settings, sorted(requires), is_generic=True)

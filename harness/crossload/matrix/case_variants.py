"""Read `Case.variants`, which makes several cases of one class."""

import ast
import re
from collections import Counter
from dataclasses import dataclass

from crossload.errors import suggest
from crossload.matrix.case_classes import (
    UNREAD,
    CaseFile,
    Lineage,
    inherited,
    literal,
    named_value,
    words_in,
)

_SHAPE = 'Write it as in variants = {"small": {"size": 2}, "large": {"size": 9}}.'


@dataclass(frozen=True)
class Variants:
    file: CaseFile
    #: The literal, and the attributes that it gives for each suffix.
    node: ast.Dict
    entries: dict[str, dict[str, ast.expr]]

    def cut_from(self, source: str) -> str:
        """The source less the literal, so that an edit to one entry leaves the others cached."""
        text = ast.get_source_segment("\n".join(self.file.lines), self.node) or ""
        rest = source.replace("\n".join(line for line in text.split("\n") if line.strip()), "", 1)
        names = ["variants"] + [
            ast.unparse(statement.targets[0])
            for statement in self.file.tree.body
            if isinstance(statement, ast.Assign) and statement.value is self.node
        ]
        # Each name occurs where it is set, and a constant once more. Any other use may read it.
        uses = sum(len(re.findall(rf"\b{re.escape(name)}\b", rest)) for name in names)
        return rest if uses < 2 * len(names) else source


def variants_of(lineage: Lineage, files: dict[str, CaseFile]) -> Variants | None:
    if not (found := inherited(lineage, "variants")):
        return None
    file, value = found
    literal(file, value)
    node = named_value(file, value)
    entries = {suffix: _items(file, entry) for suffix, entry in _items(file, node).items()}
    if not entries:  # it takes back those of a base
        return None
    assert isinstance(node, ast.Dict)
    variants = Variants(file, node, entries)
    _check_attributes(variants, lineage, files)
    return variants


def _items(file: CaseFile, node: ast.expr) -> dict[str, ast.expr]:
    if not isinstance(node, ast.Dict):
        raise file.error(node, f"`{ast.unparse(node)}` in `variants` is not a dict", _SHAPE)
    items: dict[str, ast.expr] = {}
    for key, value in zip(node.keys, node.values, strict=True):
        if not (isinstance(key, ast.Constant) and isinstance(key.value, str)):
            raise file.error(value, "a key in `variants` is not a string", _SHAPE)
        if key.value in items:
            raise file.error(
                key, f"`variants` has {key.value!r} twice, so one is lost", "Rename one of them."
            )
        items[key.value] = value
    return items


def _check_attributes(variants: Variants, lineage: Lineage, files: dict[str, CaseFile]) -> None:
    """A misspelt attribute would leave the class's own value, and test one model many times."""
    known = _words_besides(variants.node, files)
    for base in (base for item in lineage if isinstance(item, type) for base in item.__mro__):
        known |= {*vars(base), *getattr(base, "__annotations__", ())}
    for entry in variants.entries.values():
        for name, value in entry.items():
            if name in ("name", "variant", "variants"):
                raise variants.file.error(
                    value, f"a variant cannot set `{name}`", "Its name is the case's and its key."
                )
            if name.startswith("load_with_") and ast.unparse(value) != "None":
                raise variants.file.error(
                    value, f"a variant cannot define `{name}`", "Set it to None to drop it."
                )
            if name not in known and UNREAD not in lineage:
                raise variants.file.error(
                    value,
                    f"a variant sets `{name}`, which nothing uses",
                    suggest(name, sorted(word for word in known if word[0] != "_")),
                )


def _words_besides(node: ast.Dict, files: dict[str, CaseFile]) -> set[str]:
    words = sum((file.words for file in files.values()), Counter[str]())
    return set(words - words_in(node))

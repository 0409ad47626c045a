"""Compile a function that was pickled as bytecode again, from the source that gave it."""

from __future__ import annotations

import ast
import contextlib
import hashlib
import itertools
import json
import os
import sys
import warnings
from pathlib import Path
from types import CodeType
from typing import Any, Iterable, Iterator

from crossload.portable.formats import bytecode, pickle_graph
from crossload.portable.formats.pickle_graph import Call
from crossload.portable.user_code import source_of

_EXPORTED = "functions.json"
_MOST_FILES, _MOST_BYTES = 2000, 20 << 20


def export_sources(graph: Any, places: Iterable[str], folder: Path) -> None:
    """In the writer, whose compiler alone can tell. `places` are files and folders."""
    nodes = list(bytecode.code_objects(graph))
    wanted, found = set(map(key_of, nodes)), {}
    for path in (*itertools.islice(_files_in(places), _MOST_FILES), *_library_files(nodes)):
        for text in _texts_of(path) if wanted else ():
            for number, code in _numbered(_compiled(text, path.name)):
                if key_of(code) in wanted:
                    wanted.remove(key_of(code))
                    found[key_of(code)] = [path.name, text, code.co_name, number]
    if found:
        (folder / _EXPORTED).write_text(json.dumps(found), encoding="ascii")


def recompiled(node: Call, exported: Path | None) -> CodeType | None:
    """In the reader: return its code for this Python, or None if no source was found."""
    path = exported and exported / _EXPORTED
    entry = json.loads(path.read_bytes()).get(key_of(node)) if path and path.exists() else None
    if entry is None:
        return None
    file, text, name, place = entry
    codes = _numbered(_compiled(text, file))
    return next((code for number, code in codes if (code.co_name, number) == (name, place)), None)


def key_of(code: Any) -> str:
    """Of a code object, or of its pickle. Its name and its line do not count."""
    if isinstance(code, CodeType):
        parts: Any = (code.co_code, code.co_consts, code.co_names, code.co_varnames)
    else:
        start = next(at for at, item in enumerate(code.args) if isinstance(item, tuple)) - 1
        parts = code.args[start : start + 4]
    plain = [bytes(pickle_graph.as_bytes(parts[0])), *map(_plain, parts[1:])]
    return hashlib.sha256(ascii(plain).encode()).hexdigest()


def _plain(value: Any) -> Any:
    if isinstance(value, CodeType) or (
        isinstance(value, Call) and bytecode.is_code(value.function)
    ):
        return key_of(value)
    if isinstance(value, Call) and value.name.endswith(".frozenset"):
        value = frozenset(value.args[0])
    if isinstance(value, (tuple, frozenset)):
        items = [ascii(_plain(item)) for item in value]
        return items if isinstance(value, tuple) else sorted(items)
    return value if value is None or isinstance(value, (int, float, str)) else "?"


def _library_files(nodes: Iterable[Call]) -> list[Path]:
    """A library's decorator, such as scikit-learn's on `transform`, is pickled with the method."""
    texts = (item.replace("\\", "/") for node in nodes for item in node.args if type(item) is str)
    names = {text.rpartition("-packages/")[2] for text in texts if "-packages/" in text}
    paths = (Path(folder, name) for name in sorted(names) for folder in sys.path)
    return [path for path in paths if path.suffix == ".py" and path.is_file()]


def _files_in(places: Iterable[str]) -> Iterator[Path]:
    for place in places:
        yield from [Path(place)] if os.path.isfile(place) else ()
        for parent, folders, names in os.walk(place):
            is_code = (n for n in folders if n[0] != "." and not n.endswith("-packages"))
            folders[:] = sorted(is_code)
            yield from (Path(parent, n) for n in sorted(names) if n.endswith((".py", ".ipynb")))


def _texts_of(path: Path) -> list[str]:
    """Each statement, as a notebook compiles it, and the whole, in which imports count too."""
    with contextlib.suppress(OSError, SyntaxError, ValueError, KeyError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        text = source_of(path) if path.stat().st_size < _MOST_BYTES else ""
        lines = text.split("\n")
        starts = sorted(
            {
                min(one.lineno for one in (node, *getattr(node, "decorator_list", ()))) - 1
                for node in ast.parse(text).body
            }
        )
        parts = zip(starts, [*starts[1:], len(lines)])
        statements = ("\n" * start + "\n".join(lines[start:end]) for start, end in parts)
        return [*(one for one in statements if "def " in one or "lambda" in one), text]
    return []


def _compiled(text: str, name: str) -> CodeType | None:
    with contextlib.suppress(SyntaxError, ValueError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return compile(text, name, "exec", dont_inherit=True)
    return None


def _numbered(module: CodeType | None) -> Iterator[tuple[int, CodeType]]:
    """Yield each code object inside, with its number among those of its name."""

    def inside(code: CodeType) -> Iterator[CodeType]:
        for inner in (one for one in code.co_consts if isinstance(one, CodeType)):
            yield inner
            yield from inside(inner)

    counts: dict[str, int] = {}
    for code in inside(module) if module else ():
        counts[code.co_name] = counts.get(code.co_name, 0) + 1
        yield counts[code.co_name], code

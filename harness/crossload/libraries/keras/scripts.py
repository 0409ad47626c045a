"""Take classes and models from the user's code, without running what trains or saves."""

from __future__ import annotations

import ast
import functools
import re
import sys
from pathlib import Path
from typing import Any, Iterator

from crossload.libraries.keras.runtime import is_a
from crossload.portable.protocol import FileCase
from crossload.portable.user_code import Script, look_up, source_of

_NOT_RUN = re.compile(
    r"(^|_)(fit|train|save\w*|load|dump|write|plot|remove|rmtree|unlink|to_(csv|pickle|parquet))(_|$)"
    r"|^(open|input|exec|eval|system|run|main)$"
)
_MAY_BE_A_MODEL = re.compile(
    r"(\w+) *= *[\w.]*(?:Sequential|[mM]odel\w*)\(|(\w+)\.(?:save|load)_weights"
    r"|def (\w*(?:model|build|create|net)\w*)\("
)


class _ModelScript(Script):
    """Also keeps the statements that build a model: calls of layers and functions, and `add`."""

    def _is_needed(self, node: ast.stmt) -> bool:
        is_loop = isinstance(node, ast.For) and any(map(self._is_needed, node.body))
        method = getattr(node.value, "func", None) if isinstance(node, ast.Expr) else None
        owner = getattr(getattr(method, "value", None), "id", "")
        adds = getattr(method, "attr", "") == "add" and owner in self._needed
        return self._is_harmless(node) if is_loop or adds else super()._is_needed(node)

    def _is_harmless_call(self, call: ast.Call) -> bool:
        names, every = [_called(call)], list(ast.walk(ast.parse(source_of(self._path))))
        for name in names:  # it grows by what the script's own functions call
            own = (one for one in every if isinstance(one, ast.FunctionDef) and one.name == name)
            names += {_called(inner) for one in own for inner in ast.walk(one)} - {*names}
        return not any(map(_NOT_RUN.search, names))


def _called(node: ast.AST) -> str:
    function = getattr(node, "func", None)
    return str(getattr(function, "attr", getattr(function, "id", "")))


def models_of(file: FileCase) -> Iterator[Any]:
    """Yield that of --class, or else those that --script assigns or its functions return."""
    yield from [look_up(file.model_class)()] if file.model_class else ()
    for path in [Path(file.script)] if file.script else ():
        names = _MAY_BE_A_MODEL.findall(source_of(path))
        script = _ModelScript(path, {"model", *map("".join, names)})
        script.run_as_main()
        defined = dict(vars(sys.modules["__main__"]))
        yield from (one for one in defined.values() if is_a(one, "Model"))
        for make in (defined[name] for _, _, name in names if name in defined):
            takes_nothing = make.__code__.co_argcount == len(make.__defaults__ or ())
            if takes_nothing and script._is_harmless(ast.parse(f"{make.__name__}()")):
                yield from (one for one in [make()] if is_a(one, "Model"))


def custom_objects_of(file: FileCase) -> dict[str, Any]:
    """Return the classes and functions that a file names, from --script and --path."""
    main, wanted = vars(sys.modules["__main__"]), file.settings["custom"]
    found = {name: main[name] for name in file.main_names if callable(main.get(name))}
    found.update({n: look_up(f"{home}:{n}") for n, home in wanted.items() if home != "__main__"})
    for folder in (*file.first_paths, *file.paths) if wanted.keys() - found.keys() else ():
        for path in (p for p in sorted(Path(folder).rglob("*.py")) if "-packages" not in str(p)):
            found.update(_definitions_in(path, tuple(sorted(wanted.keys() - found.keys()))))
    return found


@functools.lru_cache(maxsize=None)
def _definitions_in(path: Path, names: tuple[str, ...]) -> dict[str, Any]:
    own = [
        n for n in names if re.search(rb"(?m)^(class|def) +%b\b" % n.encode(), path.read_bytes())
    ]
    if own:
        Script(path, own).run_as_main()
    return {name: one for name, one in vars(sys.modules["__main__"]).items() if name in own}

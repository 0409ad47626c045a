"""Follow the imports of the user's modules, and find those changed since git got the model."""

import ast
import functools
from collections.abc import Iterator
from pathlib import Path

from crossload.commands.user_files.last_change import last_change_of
from crossload.environments.git import text_at
from crossload.storage import display

_AT_IMPORT = (ast.Import, ast.ImportFrom, ast.Try)


def changed_since(model: Path, modules: list[str], folders: tuple[Path, ...]) -> dict[str, str]:
    """Return, for each such file, why it cannot stand for the writer's."""
    change = last_change_of(model) if modules and folders else None
    if change is None or change.is_cut_off:
        return {}
    reason = (
        f"it has changed since {change.commit[:7]}, the commit that saved the model; for the code "
        "as it was, give --writer-path DIR"
    )
    files = _changed(change.repository, change.commit, tuple(modules), folders)
    return dict.fromkeys(map(display, files), reason)


@functools.lru_cache(maxsize=256)
def _changed(
    repository: Path, commit: str, modules: tuple[str, ...], folders: tuple[Path, ...]
) -> list[Path]:
    seen, waiting, found = set(), list(modules), []
    while waiting:
        module = waiting.pop()
        path = None if module in seen else _file_of(module, folders)
        seen.add(module)
        if path is None or (tree := _parsed(path.read_bytes())) is None:
            continue
        package = module if path.name == "__init__.py" else module.rpartition(".")[0]
        waiting += _imported_by(tree, package)
        if path.is_relative_to(repository):
            before = text_at(repository, commit, path.relative_to(repository).as_posix())
            # Comments and layout change nothing.
            if before and ast.dump(_parsed(before) or ast.Pass()) != ast.dump(tree):
                found.append(path)
    return sorted(found)


@functools.lru_cache(maxsize=256)
def imports_of(modules: tuple[str, ...], folders: tuple[Path, ...]) -> frozenset[str]:
    """Return all that importing these modules imports, as far as `folders` show."""
    seen, waiting = set(), list(modules)
    while waiting:
        module = waiting.pop()
        path = None if module in seen else _file_of(module, folders)
        seen.add(module)
        if path and isinstance(tree := _parsed(path.read_bytes()), ast.Module):
            package = module if path.name == "__init__.py" else module.rpartition(".")[0]
            top = (node for node in tree.body if isinstance(node, _AT_IMPORT))
            waiting += [name for node in top for name in _imported_by(node, package)]
            waiting += [module.rpartition(".")[0]]
    return frozenset(seen - {""})


def _file_of(module: str, folders: tuple[Path, ...]) -> Path | None:
    name = module.replace(".", "/")
    paths = (folder / one for folder in folders for one in (f"{name}/__init__.py", f"{name}.py"))
    return next((path.resolve() for path in paths if name and path.is_file()), None)


def _parsed(source: str | bytes) -> ast.AST | None:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):
        return None


def _imported_by(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package.rsplit(".", node.level - 1)[0] if node.level else ""
            start = ".".join(filter(None, (above, node.module)))
            yield from (start, *(f"{start}.{alias.name}" for alias in node.names))

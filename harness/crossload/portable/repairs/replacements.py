"""Find the parts of an unrun pickle by the paths that results show, for `migrate --set`."""

from __future__ import annotations

from typing import Any, Iterator, Mapping

from crossload.portable import user_code
from crossload.portable.errors import NotMigratable, describe_error
from crossload.portable.formats import bytecode, pickle_graph
from crossload.portable.formats.pickle_graph import Call, Global
from crossload.portable.snapshot.flatten import join
from crossload.portable.unpickle import Upgrade

_CLASS = "(class)"


def replace_parts(graph: Any, settings: Mapping[str, str], upgrade: Upgrade) -> list[str]:
    """Return the paths that this file has."""
    nodes, used = dict(_nodes_by_path(graph, "", set())) if settings else {}, []
    for path, name in settings.items():
        if not isinstance(nodes.get(path), (Call, Global)):
            continue
        try:
            new = user_code.look_up(name)
        except Exception as error:
            problem = f"--set {path}={name} cannot be imported ({describe_error(error)})"
            raise NotMigratable(problem, "Give MODULE:NAME, and its folder with --path.") from None
        upgrade.replace(nodes[path], new)
        upgrade.record(f"{path} is now {name}", new, converted=[""])
        used.append(path)
    return used


def path_of_bytecode(graph: Any, code: Any) -> str:
    """Return the path of the innermost function or class that has this code object."""
    holders = (
        path
        for path, node in _nodes_by_path(graph, "", set())
        if isinstance(node, Call) and bytecode.holds_code(node)
        if any(part is code for part in pickle_graph.walk(node))
    )
    return max(holders, key=lambda path: path.count("."), default="")


def _nodes_by_path(node: Any, path: str, seen: set[int]) -> Iterator[tuple[str, Any]]:
    if not isinstance(node, (Call, Global, dict, list, tuple)):
        return
    yield path, node
    if id(node) in seen:
        return
    seen.add(id(node))
    children = dict(enumerate(node)) if isinstance(node, (list, tuple)) else None
    children = children or pickle_graph.as_dict(node) or pickle_graph.attributes_of(node) or {}
    if isinstance(node, Call) and node.is_new:
        yield join(path, _CLASS), node.function
    for key, child in children.items():
        yield from _nodes_by_path(child, join(path, key), seen)

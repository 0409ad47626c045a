"""What import-linter's contracts do not cover."""

import ast
import graphlib

from support import REPOSITORY

SOURCE = REPOSITORY / "harness"


def imported_by(node):
    """Inside functions too, but not for type checking alone."""
    if isinstance(node, ast.ImportFrom):
        yield from ((node.module, alias.name) for alias in node.names)
    elif isinstance(node, ast.Import):
        yield from ((alias.name, "") for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported_by(child)


def test_no_modules_import_each_other_in_a_circle():
    paths = {
        ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
        for path in SOURCE.rglob("*.py")
    }
    graph = {
        name: {
            f"{module}.{member}" if f"{module}.{member}" in paths else module
            for module, member in imported_by(ast.parse(path.read_bytes()))
        }
        for name, path in paths.items()
    }
    assert "crossload.portable.case" in graph["crossload.portable.pickled.case"]
    graphlib.TopologicalSorter(graph).prepare()

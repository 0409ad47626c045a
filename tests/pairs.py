"""For cases that hold pairs of values: the writer saves one of each, and the reader the other."""

import ast


def pairs_in(path, table):
    """The keys of a dict in a case file, read without importing its libraries."""
    (value,) = (
        node.value
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.Assign) and node.targets[0].id == table
    )
    return {key.value for key in value.keys}


def differing(cell):
    return {difference["name"].partition(".")[0] for difference in cell["differences"]}

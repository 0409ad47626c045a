"""The terminal output of `crossload inspect`."""

from collections.abc import Sequence

import click

from crossload.commands.inspect import InspectedField, Inspection
from crossload.portable.errors import DAMAGED
from crossload.portable.formats.saved import without_garbage_collection
from crossload.reports import tables
from crossload.reports.summary import as_text, count

_VALUE_WIDTH = 48


@without_garbage_collection()
def render(found: Inspection) -> str:
    traits = [found.kind, found.container, found.compression, found.algorithm]
    title = f"{found.file}: {', '.join(filter(None, traits))}"
    if found.holds_bytecode:
        title += "; it holds bytecode, which only the Python that wrote it can run"
    versions = [
        (name, v.version, "stated" if v.stated else f"inferred from {v.inferred_from}")
        for name, v in found.versions.items()
    ]
    tensors = [(t.name, str(list(t.shape)), t.dtype, t.device) for t in found.tensors]
    repeats = f", after {found.repeated} repeated entries are dropped" if found.repeated else ""
    unknown = ", ".join(found.unknown_modules)
    sections = {
        "Written by": _table(versions) or ["  no version is stated or can be inferred"],
        count(len(found.fields), "field"): _table([_field(field) for field in found.fields]),
        count(len(tensors), "tensor") + repeats: _table(tensors),
        "Not read, and may hold more weights": _table(list(found.left_out.items())),
        "Other modules that it needs, which you must provide": [as_text(f"  {unknown}")]
        if unknown
        else [],
        "To recreate its environment, add to matrix.toml": as_text(
            found.environment or ""
        ).splitlines(),
    }
    blocks = [
        "\n".join([click.style(heading, bold=True), *lines])
        for heading, lines in sections.items()
        if lines
    ]
    return "\n\n".join([as_text(title), *blocks])


def _field(field: InspectedField) -> tuple[str, ...]:
    value = (
        field.value if len(field.value) <= _VALUE_WIDTH else f"{field.value[: _VALUE_WIDTH - 3]}..."
    )
    notes = ["BYTECODE"] if field.bytecode else []
    if field.damage:
        notes.append(f"{'DAMAGED' if field.damage_kind == DAMAGED else 'NOT READ'}: {field.damage}")
    if modules := [module for module in field.modules if module != "builtins"]:
        notes.append(f"needs {', '.join(modules)}")
    return field.name, value, "; ".join(notes)


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    texts = [
        row if "".join(row).isprintable() else [as_text(text).replace("\n", " ") for text in row]
        for row in rows
    ]
    return [f"  {line}" for line in tables.aligned(texts)]

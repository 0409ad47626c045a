"""The terminal output of `crossload inspect`."""

from collections.abc import Sequence

import click

from crossload.commands.inspect import InspectedField, Inspection
from crossload.portable.errors import DAMAGED
from crossload.portable.formats.saved import without_garbage_collection
from crossload.reports import tables
from crossload.reports.summary import as_text, count

_VALUE_WIDTH = 48
_MOST_FIELDS, _MOST_TENSORS, _MOST_LEFT_OUT = 10, 6, 2


@without_garbage_collection()
def render(found: Inspection, is_whole: bool = False) -> str:
    """Unless `is_whole`, it keeps to one screen."""

    def table(rows: Sequence[Sequence[str]], most: int) -> list[str]:
        if is_whole or len(rows) <= most + 1:
            return _table(rows)
        return [*_table(rows[:most]), f"  and {len(rows) - most} more, which --all lists"]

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
    unknown = ", ".join(dict.fromkeys(name.partition(".")[0] for name in found.unknown_modules))
    fields = found.fields
    if not is_whole and len(fields) > _MOST_FIELDS + 1:  # those that can break come first
        fields = sorted(fields, key=lambda one: (not one.damage, not one.bytecode, not one.modules))
    sections = {
        "Written by": _table(versions) or ["  no version is stated or can be inferred"],
        count(len(found.fields), "field"): table(list(map(_field, fields)), _MOST_FIELDS),
        count(len(tensors), "tensor") + repeats: table(tensors, _MOST_TENSORS),
        "Not read, and may hold more weights": table(list(found.left_out.items()), _MOST_LEFT_OUT),
        "Other packages that it needs": [as_text(f"  {unknown}")] if unknown else [],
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
        packages = dict.fromkeys(module.partition(".")[0] for module in modules)
        notes.append(f"needs {', '.join(modules if len(modules) < 3 else packages)}")
    return field.name, value, "; ".join(notes)


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    texts = [
        row if "".join(row).isprintable() else [as_text(text).replace("\n", " ") for text in row]
        for row in rows
    ]
    return [f"  {line}" for line in tables.aligned(texts)]

"""An inspected file in a terminal."""

from collections.abc import Iterator, Sequence

import click

from crossload.files.inspection import InspectedField, Inspection
from crossload.reports.summary import as_text, count

_VALUE_WIDTH = 48


def render(found: Inspection) -> str:
    code = "; it holds bytecode, which only the Python that wrote it can run" * found.holds_bytecode
    title = f"{found.file}: {found.kind}{f', {found.algorithm}' * bool(found.algorithm)}{code}"
    versions = [
        (name, v.version, "stated" if v.stated else f"inferred from {v.inferred_from}")
        for name, v in found.versions.items()
    ]
    tensors = [(t.name, str(list(t.shape)), t.dtype, t.device) for t in found.tensors]
    repeats = f", after {found.repeated} repeated entries are dropped" * bool(found.repeated)
    unknown = ", ".join(found.unknown_modules)
    sections = {
        "Written by": list(_table(versions)) or ["  nothing that it states or implies"],
        count(len(found.fields), "field"): list(_table([_field(field) for field in found.fields])),
        count(len(tensors), "tensor") + repeats: list(_table(tensors)),
        "It also needs these modules, which only you can supply": [f"  {unknown}"] * bool(unknown),
        "To recreate its environment, add to matrix.toml": (found.environment or "").splitlines(),
    }
    blocks = [
        "\n".join([click.style(heading, bold=True), *map(as_text, lines)])
        for heading, lines in sections.items()
        if lines
    ]
    return "\n\n".join([as_text(title), *blocks])


def _field(field: InspectedField) -> tuple[str, ...]:
    value = (
        field.value if len(field.value) <= _VALUE_WIDTH else f"{field.value[: _VALUE_WIDTH - 3]}..."
    )
    notes = ["BYTECODE"] * field.bytecode + [f"DAMAGED: {field.damage}"] * bool(field.damage)
    modules = [module for module in field.modules if module != "builtins"]
    return field.name, value, "; ".join([*notes, *[f"needs {', '.join(modules)}"] * bool(modules)])


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [min(70, max(map(len, column))) for column in zip(*rows, strict=True)]
    for row in rows:
        line = "  ".join(text.ljust(width) for text, width in zip(row, widths, strict=True))
        yield f"  {line}".replace("\n", " ").rstrip()

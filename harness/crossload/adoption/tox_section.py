"""Making a project's tox configuration ask for crossload, changing nothing else in it."""

import re
from pathlib import Path
from typing import Any

import tomlkit

from crossload.storage import read_text


def with_requirement(folder: Path, requirement: str) -> tuple[Path, str | None]:
    """The file that tox reads, and its new text; None where it asks for crossload already."""
    ini, cfg, pyproject, toml = (
        folder / n for n in ("tox.ini", "setup.cfg", "pyproject.toml", "tox.toml")
    )
    if ini.exists():
        return ini, _in_ini(read_text(ini), "tox", requirement)
    if cfg.exists() and "[tox:tox]" in read_text(cfg):
        return cfg, _in_ini(read_text(cfg), "tox:tox", requirement)
    if pyproject.exists() and "tox" in (document := tomlkit.parse(read_text(pyproject))).get(
        "tool", {}
    ):
        return pyproject, _in_toml(document, document["tool"]["tox"], requirement)
    if toml.exists():
        document = tomlkit.parse(read_text(toml))
        return toml, _in_toml(document, document, requirement)
    return ini, _in_ini("", "tox", requirement)


def _in_toml(document: tomlkit.TOMLDocument, table: Any, requirement: str) -> str | None:
    if "legacy_tox_ini" in table:
        if (text := _in_ini(str(table["legacy_tox_ini"]), "tox", requirement)) is None:
            return None
        table["legacy_tox_ini"] = tomlkit.string(f"\n{text}", multiline=True)
    elif any(re.match(r"crossload\b", item) for item in table.get("requires", [])):
        return None
    elif "requires" in table:
        table["requires"].append(requirement)
    else:
        table["requires"] = [requirement]
    return tomlkit.dumps(document)


def _in_ini(text: str, section: str, requirement: str) -> str | None:
    found = re.search(rf"^([ \t]*)\[{section}\].*\n?((?:(?![ \t]*\[).*\n?)*)", text, re.MULTILINE)
    if not found:
        return f"[{section}]\nrequires =\n    {requirement}\n" + (f"\n{text}" if text else "")
    indent, body = found[1], found[2]
    if not (key := re.search(r"^[ \t]*requires[ \t]*[=:].*", body, re.MULTILINE)):
        head = text[: found.start(2)].removesuffix("\n")
        return f"{head}\n{indent}requires =\n{indent}    {requirement}\n{text[found.start(2) :]}"
    if re.search(
        r"(^[ \t]+|requires[ \t]*[=:][ \t]*)crossload\b", body[key.start() :], re.MULTILINE
    ):
        return None
    at = found.start(2) + key.end()
    return f"{text[:at]}\n{indent}    {requirement}{text[at:]}"

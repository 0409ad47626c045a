"""Add crossload to a project's tox configuration, so that all that it ran before still runs."""

import re
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from crossload.errors import BadInput
from crossload.storage import display, read_text

#: tox itself runs on older Pythons, where it must not try to install crossload.
_MARKER = "python_version >= '3.11'"
_OURS = re.compile(r"crossload(?![\w.-])")
_ENV_LIST = r"env_?list"


def tox_file(folder: Path) -> Path:
    """The file that tox reads, or the one to make."""
    if (ini := folder / "tox.ini").exists():
        return ini
    if (cfg := folder / "setup.cfg").exists() and "[tox:tox]" in read_text(cfg):
        return cfg
    if (path := folder / "pyproject.toml").exists() and "tox" in _parse(path).get("tool", {}):
        return path
    return toml if (toml := folder / "tox.toml").exists() else ini


def environment_names(path: Path) -> set[str]:
    """Each word that names one of the project's own environments, or a factor of one."""
    if not path.exists():
        return set()
    table = _table(path, _parse(path)) if path.suffix == ".toml" else {}
    ini = str(table.get("legacy_tox_ini", "")) if path.suffix == ".toml" else read_text(path)
    places = [
        *(str(table.get(key, "")) for key in ("env_list", "envlist")),
        *table.get("env", ()),
        *re.findall(r"\[testenv:(.*)]", ini),
        *re.findall(r"^[ \t]+([\w{}!,.-]+):\s", ini, re.MULTILINE),  # as in `dev: pytest`
    ]
    if listed := _setting(ini, _ENV_LIST):
        places.append(listed[0])
    return {word for place in places for word in re.findall(r"[\w.]+", place)}


def with_requirement(path: Path, requirement: str, *, replace: bool = False) -> str | None:
    """The file's new text; None if it already requires crossload, and that is to stay."""
    requirement = f"{requirement} ; {_MARKER}"
    if path.suffix != ".toml":
        section = "tox:tox" if path.name == "setup.cfg" else "tox"
        return _in_ini(read_text(path) if path.exists() else "", section, requirement, replace)
    table = _table(path, document := _parse(path))
    if "legacy_tox_ini" in table:
        if (text := _in_ini(str(table["legacy_tox_ini"]), "tox", requirement, replace)) is None:
            return None
        table["legacy_tox_ini"] = tomlkit.string(f"\n{text.lstrip(chr(10))}", multiline=True)
        return tomlkit.dumps(document)
    requires = table.setdefault("requires", [])
    if ours := [place for place, item in enumerate(requires) if _OURS.match(str(item))]:
        if not replace:
            return None
        requires[ours[0]] = requirement
        return tomlkit.dumps(document)
    requires.append(requirement)
    if "env_run_base" in table and not {"env_list", "envlist"} & {*table}:
        table["env_list"] = ["py"]
    return tomlkit.dumps(document)


def _parse(path: Path) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(read_text(path))
    except TOMLKitError as error:
        raise BadInput(
            f"{display(path)}: is not valid TOML: {error}.", "Fix the syntax error on that line."
        ) from None


def _table(path: Path, document: Any) -> Any:
    return document["tool"]["tox"] if path.name == "pyproject.toml" else document


def _setting(text: str, key: str) -> re.Match[str] | None:
    """A key's line, and the lines that continue it: those that are indented further."""
    continued = r"(?:\n(?:\1[ \t].*|[ \t]*[#;].*|[ \t]*$))*"
    return re.search(rf"^([ \t]*){key}[ \t]*[=:](.*){continued}", text, re.MULTILINE)


def _in_ini(text: str, section: str, requirement: str, replace: bool) -> str | None:
    requirement = requirement.replace("#", r"\#")  # tox would take the rest for a comment
    header = re.compile(rf"^([ \t]*)\[{section}\].*\n?((?:(?![ \t]*\[).*\n?)*)", re.MULTILINE)
    if not header.search(text):
        text = f"[{section}]\n" + (f"\n{text}" if text else "")
    found = header.search(text)
    assert found is not None
    body = found[2]
    first = re.search(r"^([ \t]*)\w", body, re.MULTILINE)
    indent = (first or found)[1]  # a key that is indented further would continue the one above
    key = _setting(body, "requires")
    ours = rf"(^[ \t]+|requires[ \t]*[=:][ \t]*){_OURS.pattern}.*"
    if key and re.search(ours, key[0], re.MULTILINE):
        if not replace:
            return None
        changed = re.sub(ours, lambda line: line[1] + requirement, key[0], flags=re.MULTILINE)
        body = body.replace(key[0], changed)
    else:
        if key:
            body = f"{body[: key.end(2)]}\n{key[1]}    {requirement}{body[key.end(2) :]}"
        else:
            body = f"{indent}requires =\n{indent}    {requirement}\n{body}"
        # With no list, a bare `tox` runs `py`. The plugin's environments would take its place.
        if "[testenv]" in text and not _setting(body, _ENV_LIST):
            body = f"{indent}env_list = py\n{body}"
    head = text[: found.start(2)].removesuffix("\n")
    return f"{head}\n{body}{text[found.end(2) :]}"

"""Turn uv.lock and poetry.lock into forms that an installer takes."""

import tomllib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from packaging.utils import canonicalize_name

from crossload.environments.uv import UvFailed, run_uv
from crossload.storage.temporary import temporary_folder

PYLOCK = "pylock.toml"


def converted(text: str, name: str) -> tuple[str, str] | None:
    """Return the name and the text of such a file, or None if this is no lock of theirs.

    The project's own packages are left out. Raise ValueError for a lock that cannot be read.
    """
    if not name.endswith(".lock") or "[[package]]" not in text:
        return None
    try:
        lock = tomllib.loads(text)
        if "content-hash" in lock.get("metadata", {}):
            return "requirements.txt", "".join(f"{line}\n" for line in _from_poetry(lock))
        return PYLOCK, _from_uv(text, lock)
    except (tomllib.TOMLDecodeError, KeyError, TypeError, AttributeError, UvFailed) as error:
        why = " ".join(str(error).split())[:300]
        raise ValueError(f"it is no valid lock of uv or Poetry ({why})") from None


def _from_uv(text: str, lock: dict[str, Any]) -> str:
    """An old lock, or one from git, has no project beside it. So one is made up."""
    import tomlkit

    own = (p for p in lock["package"] if "." in map(p["source"].get, ("virtual", "editable")))
    name = next((package["name"] for package in own), None)
    project = {"project": {"name": name, "version": "0"}} if name else {}
    with temporary_folder() as folder:
        (folder / "uv.lock").write_text(text, encoding="utf-8")
        settings = {**project, "tool": {"uv": {"workspace": {"members": []}}}}
        (folder / "pyproject.toml").write_text(tomlkit.dumps(settings), encoding="utf-8")
        options = ("--frozen", "--offline", "--quiet", "--all-packages", "--no-emit-local")
        run_uv("export", *options, f"--format={PYLOCK}", f"--output-file={PYLOCK}", cwd=folder)
        return (folder / PYLOCK).read_text(encoding="utf-8")


def _from_poetry(lock: dict[str, Any]) -> Iterator[str]:
    """Before Poetry 2, a lock has a package's markers only where others depend on it."""
    needed_if: dict[str, list[str]] = defaultdict(list)
    for package in lock["package"] if "groups" not in lock["package"][0] else ():
        for name, wanted in package.get("dependencies", {}).items():
            for one in wanted if isinstance(wanted, list) else [wanted]:
                marker = one.get("markers", "") if isinstance(one, dict) else ""
                needed_if[canonicalize_name(name)].append("" if "extra" in marker else marker)
    sources = [package.get("source", {}) for package in lock["package"]]
    indexes = (source["url"] for source in sources if source.get("type") == "legacy")
    yield from (f"--extra-index-url {url}" for url in dict.fromkeys(indexes))
    for package, source in zip(lock["package"], sources, strict=True):
        name, stated = package["name"], package.get("markers", "")
        if package.get("optional") or source.get("type") in ("directory", "file"):
            continue
        by_group = [stated.get(g, "") for g in package["groups"]] if type(stated) is dict else []
        markers = by_group or ([stated] if stated else needed_if[canonicalize_name(name)])
        wanted = f"{name}=={package['version']}"
        if source.get("type") == "git":
            below = f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else ""
            wanted = f"{name} @ git+{source['url']}@{source['resolved_reference']}{below}"
        elif source.get("type") == "url":
            wanted = f"{name} @ {source['url']}"
        condition = " or ".join(f"({one})" for one in dict.fromkeys(markers))
        yield f"{wanted} ; {condition}" if markers and all(markers) else wanted

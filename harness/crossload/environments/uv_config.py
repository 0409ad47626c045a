"""Read the user's uv configuration, keeping only the settings that cannot change a resolution.

Both lists name what is allowed, so a resolver setting that a later uv adds is left out too.
"""

import os
import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from crossload.errors import BadInput
from crossload.storage import display, read_text

Config = dict[str, Any]

_LIST_KEYS = ("index", "extra-index-url", "find-links", "allow-insecure-host")
_ALLOWED_KEYS = re.compile(
    r"index(-url|-strategy)?|extra-index-url|find-links|no-index|torch-backend|keyring-provider"
    r"|native-tls|system-certs|allow-insecure-host|(https?|no)-proxy|offline|concurrent-\w+"
    r"|cache-dir|no-cache|link-mode|compile-bytecode"
    r"|python-(preference|install-mirror|downloads(-json-url)?)"
)
_ALLOWED_VARIABLES = re.compile(
    r"UV_((DEFAULT_|EXTRA_|PROXY_)?INDEX\w*|FIND_LINKS|TORCH_BACKEND|KEYRING_PROVIDER"
    r"|CREDENTIALS_DIR|\w+_TOKEN|API_KEY|\w+_ENDPOINT_URL|PREVIEW\w*|MALWARE_CHECK\w*"
    r"|NATIVE_TLS|SYSTEM_CERTS|INSECURE_HOST|HTTP_\w+|\w+_TIMEOUT|OFFLINE|CONCURRENT_\w+"
    r"|CACHE_DIR|NO_CACHE|LINK_MODE|COMPILE_BYTECODE|ASTRAL_MIRROR_URL|(NO_)?MANAGED_PYTHON"
    r"|PYTHON_(PREFERENCE|INSTALL_DIR|INSTALL_MIRROR|DOWNLOADS\w*|CACHE_DIR|SEARCH_PATH))"
)
#: These would make uv install into, or build with, a different environment.
_TARGET_VARIABLES = ("VIRTUAL_ENV", "PYTHONPATH", "PYTHONHOME")


def allowed_variables() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name not in _TARGET_VARIABLES
        and (not name.startswith("UV_") or (value and _ALLOWED_VARIABLES.fullmatch(name)))
    }


def allowed_config(folder: Path) -> Config:
    """Merge the files that uv would read in `folder`, with uv's own precedence."""
    merged: Config = {}
    for path in _config_files(folder):
        table = _read(path) or {}
        try:
            for key, value in [*table.get("pip", {}).items(), *table.items()]:
                if key in _LIST_KEYS:
                    if not isinstance(value, list):
                        raise TypeError(f"{key} must be a list")
                    merged.setdefault(key, []).extend(_entry(key, v, path.parent) for v in value)
                elif _ALLOWED_KEYS.fullmatch(key):
                    merged.setdefault(key, _entry(key, value, path.parent))
        except (AttributeError, KeyError, TypeError) as error:
            raise BadInput(
                f"{display(path)}: invalid uv settings ({error}).",
                "Fix them. `uv pip list` shows what uv expects.",
            ) from None
    if "index" in merged:  # uv rejects a repeated name, or a second default, within one file
        merged["index"] = _without_shadowed(merged["index"])
    return merged


def _entry(key: str, value: Any, folder: Path) -> Any:
    """A value that means the same in a file that lies elsewhere."""
    if key == "index":
        kept = {k: v for k, v in value.items() if k != "exclude-newer" or v is False}
        return {**kept, "url": _entry("index-url", value["url"], folder)}
    if key in ("index-url", "extra-index-url", "find-links", "cache-dir") and "://" not in value:
        return os.path.abspath(folder / os.path.expanduser(value))
    return value


def _without_shadowed(indexes: list[Config]) -> list[Config]:
    by_name: dict[str, Config] = {}
    for index in indexes:
        if not (index.get("default") and any(kept.get("default") for kept in by_name.values())):
            by_name.setdefault(index.get("name") or index["url"], index)
    return list(by_name.values())


def _config_files(folder: Path) -> Iterator[Path]:
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        yield Path(chosen).absolute()
        return
    if _is_set("UV_NO_CONFIG"):
        return
    is_nearest = True
    for parent in (folder, *folder.parents):
        uv_toml, pyproject = parent / "uv.toml", parent / "pyproject.toml"
        table = _read(pyproject) if pyproject.is_file() else None
        is_workspace_root = table is not None and "workspace" in table
        if (is_nearest or is_workspace_root) and (uv_toml.is_file() or table is not None):
            yield uv_toml if uv_toml.is_file() else pyproject
            is_nearest = False
    if sys.platform == "win32":
        user, system = [os.environ.get("APPDATA", "")], [os.environ.get("PROGRAMDATA", "")]
    else:
        user = [os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")]
        system = [*(os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":"), "/etc"]
    for places in [user] if _is_set("UV_NO_SYSTEM_CONFIG") else [user, system]:
        files = [Path(place, "uv", "uv.toml") for place in places if place]
        yield from [file for file in files if os.path.isfile(file)][:1]


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "true", "t", "yes", "y", "on")


def _read(path: Path) -> Config | None:
    """None for a pyproject.toml without uv settings."""
    text, is_pyproject = read_text(path), path.name == "pyproject.toml"
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        if is_pyproject and "tool.uv" not in text:
            return None
        raise BadInput(
            f"{display(path)}: invalid TOML: {error}.", "Fix the syntax error on that line."
        ) from None
    return document.get("tool", {}).get("uv") if is_pyproject else document

"""Where CI and tox install crossload from. On PyPI its name is not this project's."""

import importlib.metadata
import json
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlsplit

from crossload.errors import BadInput

EXAMPLE = "git+https://HOST/PATH/crossload@COMMIT"
#: Nothing that YAML, a workflow's expressions, tox or a requirement would read as its own syntax.
_URL = re.compile(r"[a-z][a-z+]*://[\w.~:/?#@!&*+,=%-]+", re.ASCII)
_ON_GITHUB = re.compile(
    r"crossload @ git\+https://github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?@([\w./-]+)"
)


@dataclass(frozen=True)
class InstallSource:
    #: Each is a requirement, or empty where there is none that would work.
    for_workflows: str = ""
    for_tox: str = ""
    #: Whether the user named it, so that it replaces an earlier one.
    is_given: bool = False

    @property
    def action(self) -> str:
        """As `uses` names it, if crossload comes from a commit or a tag on GitHub."""
        found = _ON_GITHUB.fullmatch(self.for_workflows)
        return f"{found[1]}@{found[2]}" if found else ""


def find_source(given: str | None, project_folder: Path) -> InstallSource:
    if given is not None:
        return _given(re.sub(r"^crossload\s*@\s*", "", given.strip()), project_folder)
    text = importlib.metadata.distribution("crossload").read_text("direct_url.json")
    origin = json.loads(text or "{}")
    url = origin.get("url", "")
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"  # a branch would move under the gate
    if folder := origin.get("subdirectory"):
        url += f"#subdirectory={folder}"
    if not _URL.fullmatch(url) or _has_credentials(url):
        return InstallSource()
    is_local = urlsplit(url).scheme.endswith("file")
    return InstallSource("" if is_local else f"crossload @ {url}", f"crossload @ {url}")


def _given(text: str, project_folder: Path) -> InstallSource:
    if _URL.fullmatch(text):
        if _has_credentials(text):
            raise BadInput(
                "--source has credentials in it, which would be committed.",
                "Leave them out. git and uv can take them from the environment or from .netrc.",
            )
        return InstallSource(f"crossload @ {text}", f"crossload @ {text}", is_given=True)
    path = Path(text).resolve()
    is_package = path.name.endswith((".whl", ".tar.gz")) or (path / "pyproject.toml").is_file()
    if path.exists() and is_package and project_folder in path.parents:
        inside = quote(path.relative_to(project_folder).as_posix(), safe="/+")
        return InstallSource(
            f"crossload @ file://${{PWD}}/{inside}",  # uv expands it
            f"crossload @ file://{{tox_root}}/{inside}",
            is_given=True,
        )
    raise BadInput(
        f"--source {text!r} is neither a URL nor a package inside the project.",
        f"Give a URL such as {EXAMPLE}, or the path of a wheel that you commit. "
        "A bare name will not do: on PyPI it is not this project's.",
    )


def _has_credentials(url: str) -> bool:
    """Over SSH a user's name is part of the address; over HTTP it is often a token."""
    parts = urlsplit(url)
    return bool(parts.password or (parts.username and not parts.scheme.endswith("ssh")))

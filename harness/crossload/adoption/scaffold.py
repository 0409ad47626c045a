"""`init`: the files that a project needs, written only where there are none."""

import importlib.resources
from collections.abc import Iterator
from pathlib import Path

from packaging.version import Version

from crossload.adoption.project import Project, own_requirement, past_releases
from crossload.adoption.tox_section import with_requirement
from crossload.environments.uv import UvFailed
from crossload.matrix.definition import DEFAULT_PATH
from crossload.storage import display, write_atomically


def set_up(project: Project) -> Iterator[str]:
    """Yield a line for each thing that was done or left."""
    requirement, matrix = own_requirement(), project.folder / DEFAULT_PATH
    tox_file, tox_text = with_requirement(project.folder, requirement)
    releases: list[Version] = []
    if not matrix.exists():
        try:
            releases = past_releases(project)
        except UvFailed:
            yield "The index cannot be reached, so no past release is proposed."
    values = {
        "NAME": project.name,
        "PYTHON": project.python,
        "CROSSLOAD": requirement,
        "RELEASES": "".join(_release_entry(project, release) for release in releases),
    }
    files = {
        matrix: "matrix.toml",
        matrix.parent / "cases" / "example.py": "example.py.txt",
        project.folder / ".github" / "workflows" / "crossload.yml": "workflow.yml",
    }
    for path, template in files.items():
        if kept := _already_there(path):
            yield f"kept    {display(kept)}"
        else:
            write_atomically(path, _fill(template, values))
            yield f"wrote   {display(path)}"
    if tox_text is None:
        yield f"kept    {display(tox_file)}"
    else:
        had_crlf = (existed := tox_file.exists()) and b"\r\n" in tox_file.read_bytes()
        write_atomically(tox_file, tox_text.replace("\n", "\r\n") if had_crlf else tox_text)
        yield (
            f"added crossload to `requires` in {display(tox_file)}"
            if existed
            else f"wrote   {display(tox_file)}"
        )

    if releases:
        yield (
            f"\nThe writers are {project.name} {', '.join(map(str, releases))}, from your index. "
            "If that name is not yours there, remove them from the matrix before you run it."
        )
    if "file://" in requirement:
        yield (
            "\ntox and the workflow ask for crossload by a path on this machine. "
            "Put a URL that CI can reach in its place."
        )


def _already_there(path: Path) -> Path | None:
    if path.exists() or path.is_symlink():
        return path
    # A project with cases of its own needs no example.
    return path.parent if path.suffix == ".py" and any(path.parent.glob("*.py")) else None


def _release_entry(project: Project, release: Version) -> str:
    name = f"{project.name.replace('-', '_')}_{release.major}.{release.minor}"
    return (
        f'[[environment]]\nname = "{name}"\npython = "{project.python}"\n'
        f'packages = ["{project.name}=={release}"]\n\n'
    )


def _fill(template: str, values: dict[str, str]) -> str:
    text = (importlib.resources.files(__package__) / "templates" / template).read_text("utf-8")
    for key, value in values.items():
        text = text.replace(f"@{key}@", value)
    return text

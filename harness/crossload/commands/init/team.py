"""`init` for a repository that has trained models: its crossload.toml, and what its job watches."""

import contextlib
import glob
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from crossload.commands.init.project import find_module, read_pyproject, source_files
from crossload.commands.records.file import record_path
from crossload.commands.user_files.config import CONFIG_FILE, Config
from crossload.commands.user_files.discovery import FoundFile, find_files
from crossload.commands.user_files.known_outcomes import EXPECTED_FILE
from crossload.commands.user_files.models import Supplied, UserModel, read_model
from crossload.commands.user_files.origin import missing_packages
from crossload.environments.git import ask_git
from crossload.errors import BadInput
from crossload.matrix.definition import DEFAULT_PATH
from crossload.portable.errors import LoadError

#: The reader is built from the first of these that there is.
_LOCKS = ("uv.lock", "poetry.lock", "pylock.toml", "requirements.txt", "environment.yml")
_LOCKS_OR_LISTS = (*_LOCKS, "environment.yaml", "pyproject.toml")
#: The models there are a library's, or a tool's.
_OTHERS = ("test", "tests", "doc", "docs", "example", "examples", "golden_models", "benchmarks")
_TOOLS = (".tox", ".nox", ".dvc", "node_modules", "build", "dist")


@dataclass(frozen=True)
class Team:
    folder: Path
    models: list[UserModel]

    @property
    def lock(self) -> str:
        return next((name for name in _LOCKS_OR_LISTS if (self.folder / name).is_file()), "")

    def config(self) -> str:
        lines = [
            "# A bare `crossload record` or `crossload check` takes these models.",
            "format = 1",
        ]
        if self.lock:
            lines.append(f"requirements = {json.dumps(self.lock)}")
        if self.lock and not self.lock.startswith("environment") and not self._states_python():
            lines.append(f'python = "{self._python()}"  # the one that you deploy on')
        for folder in self._model_folders():
            paths = json.dumps(glob.escape(folder), ensure_ascii=False)
            lines += ["", "[[model]]", f"paths = {paths}  # so that no later model goes unchecked"]
        for pattern, models in self._by_pattern().items():
            lines += ["", "[[model]]", f"paths = {json.dumps(pattern, ensure_ascii=False)}"]
            lines.append('# inputs = "rows.csv"  # some real rows, which `record` keeps')
            if folders := self._code_folders(models):
                lines.append(f"path = {json.dumps(folders)}")
            if any(model.file.main_names for model in models):
                lines.append('# script = "train.py"  # it needs the script that saved it')
        return "\n".join([*lines, ""])

    def _python(self) -> str:
        """This one, or else the oldest that the project allows."""
        stated = read_pyproject(self.folder).get("project", {}).get("requires-python", "")
        minors = [f"3.{n}" for n in (sys.version_info.minor, *range(7, 20))]
        with contextlib.suppress(InvalidSpecifier):
            allowed = SpecifierSet(str(stated))
            fitting = (one for one in minors if f"{one}.0" in allowed or f"{one}.99" in allowed)
            return next(fitting, minors[0])
        return minors[0]

    def _model_folders(self) -> list[str]:
        """The folders at the top in which all that looks like a model is one of the team's."""
        paths = {model.path for model in self.models}
        tops = sorted({model.name.partition("/")[0] for model in self.models if "/" in model.name})
        return [
            top
            for top in tops
            if all(file.path in paths for file in find_files([str(self.folder / top)]).files)
        ]

    def _states_python(self) -> bool:
        return (self.folder / ".python-version").is_file()

    def _by_pattern(self) -> dict[str, list[UserModel]]:
        """A glob takes in later models too, and none of the data beside them."""
        found: dict[str, list[UserModel]] = {}
        for model in self.models:
            name = PurePosixPath(model.name)
            pattern = glob.escape(str(name))
            if model.path.is_file() and name.suffix:
                pattern = str(PurePosixPath(glob.escape(str(name.parent)), f"*{name.suffix}"))
            found.setdefault(pattern, []).append(model)
        return found

    def _code_folders(self, models: list[UserModel]) -> list[str]:
        packages = {name for model in models for name in missing_packages(model.origin)}
        return [
            folder
            for folder in ("src", ".")
            if any(
                (self.folder / folder / f"{name}.py").is_file()
                or any((self.folder / folder / name).glob("*.py"))
                for name in packages
            )
        ]

    def watched(self, config: Config | None) -> list[str]:
        """The patterns of the files that can change a verdict. `config` is the team's own."""
        names = [self.lock, "pyproject.toml", ".python-version", CONFIG_FILE, EXPECTED_FILE]
        folders = self._model_folders()
        models = [f"{glob.escape(folder)}/" for folder in folders]
        models += [one for one in self._by_pattern() if one.partition("/")[0] not in folders]
        if config:
            own = (path for entry in config.entries for path in entry.paths if "://" not in path)
            models = [Path(os.path.relpath(path, self.folder)).as_posix() for path in own]
            for settings in (config.defaults, *(entry.settings for entry in config.entries)):
                files = (one for one in settings.given().values() if isinstance(one, Path))
                inside = (one for one in files if one.is_relative_to(self.folder))
                names += [one.relative_to(self.folder).as_posix() for one in inside]
        # With their records, and all that lies in them.
        found = [*names, *(f"{pattern.rstrip('*')}**" for pattern in models)]
        has_code = any(model.runs_own_code for model in self.models)
        return list(dict.fromkeys(filter(None, [*found, "**.py" if has_code else ""])))


def team_in(folder: Path) -> Team:
    """With the models that are not ignored by git, or that have a record."""
    try:
        files = find_files([str(folder)], exclude=(*_OTHERS, *_TOOLS)).files
    except BadInput:
        files = []
    ignored = ask_git(
        folder, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"
    )
    starts = tuple(filter(None, ignored.split("\0")))
    kept = (f for f in files if not f.name.startswith(starts) or record_path(f.path).exists())
    return Team(folder, list(filter(None, map(_as_model, kept))))


def _as_model(file: FoundFile) -> UserModel | None:
    try:
        return None if file.problem else read_model(file, Supplied(uses_records=False), None)
    except LoadError:
        return None


def is_library(folder: Path) -> bool:
    """Whether the project is built into a package, or is tested as one already."""
    document = read_pyproject(folder)
    tools = document.get("tool", {})
    is_application = False in (
        tools.get("uv", {}).get("package"),
        tools.get("poetry", {}).get("package-mode"),
    )
    is_built = "build-system" in document or (folder / "setup.py").is_file()
    has_source = is_built and bool(source_files(folder, find_module(folder, folder.name)))
    return (folder / DEFAULT_PATH).exists() or (has_source and not is_application)

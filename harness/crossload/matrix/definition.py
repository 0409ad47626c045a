"""What a matrix is, and reading it from matrix.toml."""

import datetime
import os
import re
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from crossload.errors import BadInput, suggest
from crossload.matrix.toml_tables import Table
from crossload.storage import display, read_text

FORMAT = 1
DEFAULT_PATH = Path("matrix", "matrix.toml")
DEFAULT_LABEL = "default"
#: The reader of `pytest --crossload-golden`.
CURRENT = "current"
#: Starts the name of each environment that `crossload why` builds.
EXPERIMENT_PREFIX = "why+"
#: Safe in a cell's id, a glob pattern, a path and a tox environment's name.
NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]*")
NAME_RULE = "Use letters, digits and _ . + - only."

_OLDEST_PYTHON = (3, 7)
_MATRIX_KEYS = (
    "format",
    "direction",
    "require-exact",
    "timeout",
    "memory",
    "golden-models",
    "require-loaders",
    "environment",
)
_BUILD_KEYS = ("python", "packages", "as-of", "lock", "prerelease", "no-deps")
_ENVIRONMENT_KEYS = ("name", "labels", "cases", "needs", "interpreter", *_BUILD_KEYS)


@dataclass(frozen=True)
class LocalPackage:
    path: Path
    extras: str  # "" or "[a,b]"
    written: str  # as in the matrix, so the same on every machine


@dataclass(frozen=True)
class Environment:
    name: str
    labels: tuple[str, ...] = ()
    python: str = ""
    requirements: tuple[str, ...] = ()
    local_packages: tuple[LocalPackage, ...] = ()
    as_of: datetime.date | None = None
    interpreter: Path | None = None
    #: An unlocked one is resolved anew on each run, so it meets a release on the day it is out.
    is_locked: bool = True
    allows_prereleases: bool = False
    #: Installed without the packages that they ask for.
    without_dependencies: tuple[str, ...] = ()
    #: Installed last, as they are today, without moving the rest.
    additions: tuple[str, ...] = ()
    #: Programs that must be on PATH, each with how to get it.
    needs: tuple[tuple[str, str], ...] = ()
    #: Patterns of the cases that it takes part in.
    cases: tuple[str, ...] = ("*",)


@dataclass(frozen=True)
class Matrix:
    path: Path
    environments: tuple[Environment, ...]
    both_directions: bool = False
    require_exact: tuple[str, ...] = ()
    #: Fallbacks that are held to account as the native loader is.
    require_loaders: tuple[str, ...] = ()
    timeout: float = 60
    memory: int = 8 * 10**9
    golden_models: str | None = None

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def cases_folder(self) -> Path:
        return self.folder / "cases"

    @property
    def expected_path(self) -> Path:
        return self.folder / "expected.toml"

    @property
    def causes_path(self) -> Path:
        return self.folder / "causes.toml"

    @property
    def project_folder(self) -> Path:
        return self.folder.parent if self.folder.name == DEFAULT_PATH.parent.name else self.folder

    @property
    def golden_folder(self) -> Path:
        if self.golden_models is None:
            return self.project_folder / "golden_models"
        return Path(os.path.abspath(self.folder / self.golden_models))

    @property
    def results_path(self) -> Path:
        return self.project_folder / ".crossload" / "results.json"

    @property
    def own_folders(self) -> list[Path]:
        """What is crossload's, and so no part of a project that lies around it."""
        own = [
            self.path,
            self.cases_folder,
            self.expected_path,
            self.causes_path,
            self.folder / "locks",
        ]
        return [path.resolve() for path in (*own, self.golden_folder)]

    def lock_path(self, environment: Environment) -> Path:
        return self.folder / "locks" / f"{environment.name}.txt"

    def environment(self, name: str) -> Environment:
        for environment in self.environments:
            if environment.name == name:
                return environment
        raise BadInput(
            f"{display(self.path)}: has no environment {name!r}.",
            suggest(name, (environment.name for environment in self.environments)),
        )

    def labels_of(self, environment: Environment) -> tuple[str, ...]:
        if any(DEFAULT_LABEL in other.labels for other in self.environments):
            return environment.labels
        return (DEFAULT_LABEL, *environment.labels)

    def labelled(self, label: str) -> list[Environment]:
        if found := [e for e in self.environments if label in self.labels_of(e)]:
            return found
        raise BadInput(
            f"{display(self.path)}: no environment has the label {label!r}.",
            suggest(label, (label for e in self.environments for label in self.labels_of(e))),
        )


def find_matrix(given: Path | None = None) -> Path:
    """The file that was named, or else the nearest one in this folder or above it."""
    if given is not None:
        options = [given, given / DEFAULT_PATH.name, given / DEFAULT_PATH]
    else:
        options = [folder / DEFAULT_PATH for folder in (Path.cwd(), *Path.cwd().parents)]
    for option in options:
        if option.is_file():
            return Path(os.path.abspath(option))
    raise BadInput(
        f"{given or DEFAULT_PATH}: there is no such matrix file.",
        "Run this from your project's folder, or name the file with -c FILE. "
        "`crossload init` sets a project up.",
    )


def read_matrix(path: Path) -> Matrix:
    return parse_matrix(path, read_text(path))


def parse_matrix(path: Path, text: str) -> Matrix:
    table = Table.parse(path, text, newest_format=FORMAT)
    table.allow_only(_MATRIX_KEYS)
    direction = table.values.get("direction", "forward")
    if direction not in ("forward", "both"):
        raise table.wrong_value("direction", '"forward" or "both"')
    environments = [_environment(entry, path.parent) for entry in table.tables("environment")]
    if not environments:
        raise table.error(
            "has no environment", "Add an [[environment]] with a name, a python and packages."
        )
    names = [environment.name.lower() for environment in environments]  # they name files
    for position, name in enumerate(names):
        if name in names[:position]:
            raise table.error(
                f"environments {names.index(name) + 1} and {position + 1} have the same name, "
                f"{environments[position].name!r}",
                "Rename or remove one of them.",
            )
    try:
        memory = parse_size(str(table.values.get("memory", Matrix.memory)))
    except ValueError:
        raise table.wrong_value("memory", 'a size such as "4GB" or "500MB"') from None
    return Matrix(
        path=path,
        environments=tuple(environments),
        both_directions=direction == "both",
        require_exact=table.texts("require-exact"),
        require_loaders=table.texts("require-loaders"),
        timeout=_timeout(table),
        memory=memory,
        golden_models=table.get("golden-models", str, "a path in quotes"),
    )


def parse_size(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?", text.strip().lower())
    if match:
        power = "kmgt".index(match[2]) + 1 if match[2] else 0
        size = int(float(match[1]) * (1024 if match[3] else 1000) ** power)
        if size >= 10**6:  # anything less is a forgotten unit
            return size
    raise ValueError(f"{text!r} is not a size such as 4GB or 500MB")


def _timeout(table: Table) -> float:
    text = str(table.values.get("timeout", Matrix.timeout))
    if not re.fullmatch(r"\d+(\.\d+)?", text) or not float(text):
        raise table.wrong_value("timeout", "a number of seconds above 0")
    return float(text)


def _environment(table: Table, folder: Path) -> Environment:
    if isinstance(table.values.get("name"), str):
        table = Table(table.values, f"{table.where} ({table.values['name']})")
    for key in table.values.keys() & _MATRIX_KEYS:
        raise table.error(
            f"{key!r} is a setting of the whole matrix", "Move it above the first [[environment]]."
        )
    table.allow_only(_ENVIRONMENT_KEYS)
    name, labels = table.text("name"), table.texts("labels")
    for word in (name, *labels):
        if not NAME.fullmatch(word):
            raise table.error(f"{word!r} cannot be a name or a label", NAME_RULE)
    if name == CURRENT:
        raise table.error(
            f"{CURRENT!r} stands for the Python that runs pytest", "Choose another name."
        )
    cases = table.texts("cases") or ("*",)
    needs = table.get("needs", dict, 'a table such as { mpicc = "apt install libmpich-dev" }') or {}
    needed = tuple((program, str(advice)) for program, advice in needs.items())
    if "interpreter" in table.values:
        for key in table.values.keys() & _BUILD_KEYS:
            raise table.error(
                f"has both 'interpreter' and {key!r}",
                "An existing environment is never changed: remove one of the two.",
            )
        # Not resolved: a virtual environment's python is a link that leads out of it.
        interpreter = os.path.abspath(folder / os.path.expanduser(table.text("interpreter")))
        return Environment(name, labels, interpreter=Path(interpreter), needs=needed, cases=cases)
    packages = [_package(table, entry, folder) for entry in table.texts("packages")]
    bare = [_package(table, entry, folder) for entry in table.texts("no-deps")]
    if not all(isinstance(entry, str) for entry in bare):
        raise table.wrong_value("no-deps", "released packages; a path belongs in `packages`")
    return Environment(
        name,
        labels,
        without_dependencies=table.texts("no-deps"),
        needs=needed,
        cases=cases,
        python=_python(table),
        requirements=tuple(p for p in packages if isinstance(p, str)),
        local_packages=tuple(p for p in packages if isinstance(p, LocalPackage)),
        as_of=_as_of(table),
        is_locked=table.get("lock", bool, "true or false") is not False,
        allows_prereleases=table.get("prerelease", bool, "true or false") is True,
    )


def _python(table: Table) -> str:
    if "python" not in table.values:
        raise table.error(
            "has neither 'python' nor 'interpreter'",
            'Add python = "3.12", or the interpreter of an existing environment.',
        )
    version = str(table.values["python"]).strip()
    if not re.fullmatch(r"\d\.\d+(\.\d+)?", version):
        raise table.wrong_value("python", 'a version such as "3.12"')
    if tuple(map(int, version.split("."))) < _OLDEST_PYTHON:
        raise table.wrong_value("python", '"3.7" or later')
    return version


def _as_of(table: Table) -> datetime.date | None:
    if "as-of" not in table.values:
        return None
    try:
        return datetime.datetime.fromisoformat(str(table.values["as-of"]).strip()).date()
    except ValueError:
        raise table.wrong_value("as-of", "a date as year-month-day, such as 2021-09-10") from None


def _package(table: Table, entry: str, folder: Path) -> str | LocalPackage:
    location, bracket, extras = entry.partition("[")
    is_path = entry.startswith((".", "~")) or "/" in location or "\\" in location
    if "://" not in entry and (is_path or location.endswith((".whl", ".tar.gz"))):
        path = (folder / os.path.expanduser(location)).resolve()
        if not (
            path.is_file() or any((path / n).is_file() for n in ("pyproject.toml", "setup.py"))
        ):
            raise table.error(
                f"the package {entry!r} leads to {display(path)}, which is no Python project",
                "Give a folder with a pyproject.toml or setup.py, relative to the matrix file.",
            )
        return LocalPackage(path, bracket + extras, entry)
    try:
        requirement = Requirement(entry)
    except InvalidRequirement:
        raise table.error(
            f"{entry!r} is not a requirement",
            'Write one package to a string, such as "gym==0.17.3", or a path such as "../lib".',
        ) from None
    if requirement.url:
        raise table.error(
            f"{entry!r} is a URL, which a lock cannot hold",
            "Name a released version, or check the project out and give its path.",
        )
    return entry

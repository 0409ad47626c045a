"""Define a matrix, and read it from matrix.toml."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from crossload.errors import BadInput, suggest
from crossload.matrix.entries import read_entry
from crossload.matrix.environment import Environment
from crossload.matrix.release_lists import ReleaseSource, locked_releases
from crossload.matrix.toml_tables import Table
from crossload.storage import display, read_text

FORMAT = 2
DEFAULT_PATH = Path("matrix", "matrix.toml")
DEFAULT_LABEL = "default"

_MATRIX_KEYS = (
    "format",
    "direction",
    "require-exact",
    "expect-exact",
    "timeout",
    "memory",
    "golden-models",
    "golden-writers",
    "golden-budget",
    "require-loaders",
    "environment",
)


@dataclass(frozen=True)
class Matrix:
    path: Path
    environments: tuple[Environment, ...]
    both_directions: bool = False
    require_exact: tuple[str, ...] = ()
    #: Cells that must be exact, or else no worse than expected.toml says.
    expect_exact: tuple[str, ...] = ()
    #: Fallbacks that can fail a run, as the native loader can.
    require_loaders: tuple[str, ...] = ()
    timeout: float = 60
    memory: int = 8 * 10**9
    golden_models: str | None = None
    #: The most bytes that one folder of golden models may take.
    golden_budget: int | None = None
    #: For a label: patterns of the golden folders that it loads. Any other label loads them all.
    golden_writers: dict[str, tuple[str, ...]] = field(default_factory=dict, hash=False)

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
        """crossload's own files, which are not part of the project around them."""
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


def parse_matrix(path: Path, text: str, releases: ReleaseSource | None = None) -> Matrix:
    """`releases` lists those of a `from-index` factor; by default, their lock does."""
    table = Table.parse(path, text, newest_format=FORMAT)
    table.allow_only(_MATRIX_KEYS)
    direction = table.values.get("direction", "forward")
    if direction not in ("forward", "both"):
        raise table.wrong_value("direction", '"forward" or "both"')
    environments = _environments(table, path.parent, releases or locked_releases(path))
    matrix = Matrix(
        path=path,
        environments=tuple(environments),
        both_directions=direction == "both",
        require_exact=table.texts("require-exact"),
        expect_exact=table.texts("expect-exact"),
        require_loaders=table.texts("require-loaders"),
        timeout=_timeout(table),
        memory=_size(table, "memory", 10**6) or Matrix.memory,
        golden_budget=_size(table, "golden-budget", 1000),
        golden_models=table.get("golden-models", str, "a path in quotes"),
    )
    return replace(matrix, golden_writers=_golden_writers(table, matrix))


def _environments(document: Table, folder: Path, releases: ReleaseSource) -> list[Environment]:
    found: dict[str, Environment] = {}
    for number, entry in enumerate(document.tables("environment"), 1):
        for key in entry.values.keys() & _MATRIX_KEYS:
            raise entry.error(
                f"{key!r} is a setting of the whole matrix",
                "Move it above the first [[environment]].",
            )
        for environment in read_entry(entry, folder, releases):
            name = environment.name
            if (other := found.get(name.lower())) and other.entry == number:  # they name files
                raise entry.error(
                    f"two of its environments have the same name, {name!r}",
                    'Put each factor in `name`, as in "lib_{release}_py{py}", and repeat no value '
                    "or variant.",
                )
            if other:
                raise document.error(
                    f"environments {other.entry} and {number} have the same name, {name!r}",
                    "Rename or remove one of them.",
                )
            found[name.lower()] = replace(environment, entry=number)
    if not found:
        raise document.error(
            "has no environment", "Add an [[environment]] with a name, a python and packages."
        )
    return list(found.values())


def _golden_writers(document: Table, matrix: Matrix) -> dict[str, tuple[str, ...]]:
    found = document.get("golden-writers", dict, 'a table such as { default = ["v1.*"] }')
    table = Table(found or {}, f"{document.where}, golden-writers")
    labels = {label for e in matrix.environments for label in matrix.labels_of(e)}
    for label in table.values:
        if label not in labels:
            raise table.error(f"no environment has the label {label!r}", suggest(label, labels))
    return {label: table.texts(label) for label in table.values}


def _size(table: Table, key: str, least: int) -> int | None:
    try:
        return parse_size(str(table.values[key]), least) if key in table.values else None
    except ValueError:
        raise table.wrong_value(key, 'a size such as "4GB" or "500MB"') from None


def parse_size(text: str, least: int = 10**6) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?", text.strip().lower())
    if match:
        power = "kmgt".index(match[2]) + 1 if match[2] else 0
        size = int(float(match[1]) * (1024 if match[3] else 1000) ** power)
        if size >= least:  # anything less is a forgotten unit
            return size
    raise ValueError(f"{text!r} is not a size such as 4GB or 500MB")


def _timeout(table: Table) -> float:
    text = str(table.values.get("timeout", Matrix.timeout))
    if not re.fullmatch(r"\d+(\.\d+)?", text) or not float(text):
        raise table.wrong_value("timeout", "a number of seconds above 0")
    return float(text)


from crossload.matrix.environment import CURRENT as CURRENT  # MOVED  # noqa
from crossload.matrix.environment import EXPERIMENT_PREFIX as EXPERIMENT_PREFIX  # MOVED  # noqa
from crossload.matrix.environment import NAME as NAME  # MOVED  # noqa
from crossload.matrix.environment import NAME_RULE as NAME_RULE  # MOVED  # noqa
from crossload.matrix.environment import Environment as Environment  # MOVED  # noqa
from crossload.matrix.environment import LocalPackage as LocalPackage  # MOVED  # noqa

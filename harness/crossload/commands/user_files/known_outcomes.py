"""Where a project keeps its files' known outcomes, and where the last results of them lie."""

from pathlib import Path

from crossload.commands.user_files.settings import Settings
from crossload.errors import BadInput
from crossload.matrix.definition import Matrix, find_matrix
from crossload.storage import digest
from crossload.storage.own_folders import cache_folder
from crossload.verdicts.expected import ExpectedFiles
from crossload.verdicts.explaining import Causes

#: For a project that has no matrix.
EXPECTED_FILE = "crossload-expected.toml"


def project_files(settings: Settings, root: Path | None) -> tuple[ExpectedFiles, Causes]:
    """The known outcomes and causes. Those beside a matrix count, if there is one."""
    own = (root or Path.cwd()) / EXPECTED_FILE
    try:
        matrix = Matrix(find_matrix(settings.config), ())
    except BadInput:
        if settings.config:
            raise
        return ExpectedFiles(settings.expected or own), Causes()
    path = own if own.exists() else matrix.expected_path
    return ExpectedFiles(settings.expected or path), Causes(matrix.causes_path)


def last_results_path() -> Path:
    """Of `check` or `migrate` here. It lies in the store, as they write nothing unasked."""
    return cache_folder() / "last" / f"{digest(Path.cwd())}.json"

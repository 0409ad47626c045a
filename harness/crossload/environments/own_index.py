"""Check that an environment's own index is really used, and notice when its files change."""

import re
import sys
from pathlib import Path

from crossload.environments.index_settings import settings_for
from crossload.environments.interpreters import Interpreter
from crossload.environments.uv import run_uv
from crossload.errors import BadInput
from crossload.matrix.definition import Matrix
from crossload.matrix.environment import Environment
from crossload.storage import digest, display
from crossload.storage.temporary import temporary_folder

#: In place of a digest, where the index gives none.
NO_HASHES = "unknown"


def served_files(
    matrix: Matrix, environment: Environment, python: Interpreter | None, requirements: str
) -> str:
    """A digest of what that index serves: a nightly is often replaced under the same version."""
    settings = settings_for(environment, matrix.folder)
    options: list[str | Path] = ["--no-deps", "--no-header", "--no-annotate", "--quiet"]
    options += ["--generate-hashes", "--emit-index-annotation"]
    options += ["--python", python.executable if python else sys.executable]
    with temporary_folder() as scratch:
        source, resolved = Path(scratch, "wanted.in"), Path(scratch, "resolved.txt")
        source.write_text(requirements, encoding="utf-8")
        arguments = ["pip", "compile", source, "-o", resolved, *options]
        run_uv(*arguments, cwd=matrix.folder, settings=settings)
        packages = re.findall(r"(?ms)^(\w.*?)^\s*# from (\S+)", resolved.read_text("utf-8"))
    own = _bare(settings.own_index)
    if served := [files for files, index in packages if _bare(index) == own]:
        return digest(served) if all("--hash" in files for files in served) else NO_HASHES
    # uv reads a mistyped URL as an index without packages, and would install ordinary releases.
    raise BadInput(
        f"{display(matrix.path)}: none of the packages of {environment.name} comes from the index "
        f"in ${environment.index_variable}.",
        "Check the URL, which usually ends in /simple, and the names in `packages`.",
    )


def _bare(url: str) -> str:
    """As uv prints it: without a login or a default port."""
    return re.sub(r"(?<=//)[^/]*@|:(443|80)(?=/|$)", "", url).rstrip("/").lower()

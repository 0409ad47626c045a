"""On a tox that is too old for the plugin: refuse to run the matrix, and allow all else."""

import contextlib
from collections.abc import Collection
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from packaging.requirements import Requirement
from packaging.version import Version

from crossload.errors import CrossloadError
from crossload.matrix.definition import DEFAULT_LABEL, read_matrix
from crossload.matrix.environment import GOLDEN, GRID

if TYPE_CHECKING:
    from tox.session.state import State

#: The first release with the hook `tox_extend_envs`.
OLDEST_TOX = "4.29"
_COMMANDS_THAT_RUN = ("legacy", "le", "run", "r", "run-parallel", "p", "exec", "e")


def is_too_old() -> bool:
    import tox

    return Version(tox.__version__) < Version(OLDEST_TOX)


def refuse_in_tox_4(path: Path, state: "State") -> None:
    from tox.report import HandledError

    options = vars(state.conf.options)
    only_shows = any(options.get(name) for name in ("list_envs", "list_envs_all", "show_config"))
    if options["command"] not in _COMMANDS_THAT_RUN or only_shows:
        return
    if not all(map(_is_installed, state.conf.core["requires"])):
        return  # tox is about to install another tox, and hand the run over to it
    names, labels = list(options.get("env") or ()), options.get("labels") or ()
    if not (names or labels) and options.get("factors"):
        names = [name for group in options["factors"] for name in group]
    if _asks_for_matrix(path, names, labels):
        raise HandledError(_message(path))


def refuse_in_tox_3(path: Path, config: Any) -> None:
    options = config.option
    only_shows = options.listenvs or options.listenvs_all or options.showconfig or options.help
    if config.run_provision or only_shows:
        return
    if _asks_for_matrix(path, config.envlist if config.envlist_explicit else (), ()):
        raise SystemExit(f"ERROR: {_message(path)}")


def _asks_for_matrix(path: Path, names: Collection[str], labels: Collection[str]) -> bool:
    """A bare `tox` does: it must not succeed without having run the matrix."""
    own_names, own_labels = {GRID, GOLDEN, "ALL"}, {DEFAULT_LABEL}
    with contextlib.suppress(CrossloadError):
        for environment in read_matrix(path).environments:
            own_names.add(environment.name)
            own_labels.update(environment.labels)
    return bool(not (names or labels) or own_names & {*names} or own_labels & {*labels})


def _is_installed(requirement: Requirement) -> bool:
    if requirement.marker and not requirement.marker.evaluate():
        return True
    try:
        return requirement.specifier.contains(metadata.version(requirement.name), prereleases=True)
    except metadata.PackageNotFoundError:
        return False


def _message(path: Path) -> str:
    import tox

    return (
        f"{path}: crossload needs tox {OLDEST_TOX} or later to run this matrix, but this is tox "
        f"{tox.__version__}. Upgrade tox, or add tox>={OLDEST_TOX} to `requires` in its "
        "configuration, or use `crossload run`."
    )
